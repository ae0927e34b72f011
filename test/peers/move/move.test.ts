/** docs/keycloak.md from end to end, with the real Keycloak behind HAProxy. Each test goes on from the one before. */
import { text } from 'node:stream/consumers';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import type { Page } from 'playwright-core';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { DAY } from '../../../src/config/values.js';
import { addAuthenticator, withoutAutofill } from '../../accounts/in-chromium.js';
import { codeOf, findUser, PASSWORD, runImport, SECRET } from '../../keycloak/exports.js';
import { App, admin, browserFor } from '../../support/app.js';
import { onOtherSite, openTab, signIn } from '../../support/chromium.js';
import { Installation } from '../../support/command.js';
import { bearer, type Reply, send, serve, serveEcho } from '../../support/http.js';
import type { PlainBrowser } from '../../support/plain-browser.js';
import { reservePort } from '../../support/ports.js';
import { Postgres } from '../../support/postgres.js';
import { type Program, until } from '../../support/processes.js';
import { PASSWORD as DIRECTORY_PASSWORD, Slapd } from '../../support/slapd.js';
import { KeycloakServer } from '../support/keycloak.js';
import { Login, ok, verifierWithCachedKeys } from './apps.js';
import { PublicProxy, serverOf } from './proxy.js';
import { acme, directoryAt, GLOBEX, person } from './realms.js';
import { Traffic } from './traffic.js';

const NEW_PASSWORD = 'a password that came later';
const OFFLINE = { scope: 'openid offline_access' };
const HASHES = ['pbkdf2', 'pbkdf2-sha256', 'pbkdf2-sha512'];
const OTP_POLICIES = {
  otto: { algorithm: 'sha1', digits: 6, period: 30 },
  olga: { algorithm: 'sha256', digits: 8, period: 60 },
  omar: { algorithm: 'sha512', digits: 6, period: 45 },
};

// Passkeys work on localhost, and on no bare IP address.
const publicUrl = onOtherSite(`http://127.0.0.1:${await reservePort()}`);
const urls = { identity: publicUrl, gateway: publicUrl, management: publicUrl };
const logoutTokens: string[] = [];
const appUrl = await serve(async (request, response) => {
  if (request.url === '/logout') logoutTokens.push(new URLSearchParams(await text(request)).get('logout_token'));
  response.writeHead(200, { 'content-type': 'text/html' }).end('<h1>The app</h1>');
});
const upstream = await serveEcho();

const [shop, billing, api, tv] = ['shop', 'billing', 'api', 'tv'].map((id) => new App(urls, 'acme', id, SECRET));
const spa = new App(urls, 'acme', 'spa');
const portal = new App(urls, 'acme', 'portal', SECRET, `${appUrl}/callback`);
const globexShop = new App(urls, 'globex', 'shop', SECRET);

let keycloak: KeycloakServer;
let keycloakProcess: Program;
let ballast: Installation;
let ballastProcess: Program;
let proxy: PublicProxy;
let traffic = new Traffic();
let verify: Awaited<ReturnType<typeof verifierWithCachedKeys>>;
let exported: string;

const logins: Record<string, Login> = {};
const seeds: Record<string, string> = {};
const tabs: Record<string, Page> = {};
const browsers = { ada: browserFor(urls), bob: browserFor(urls) };

async function logIn(app: App, name: string, { password = PASSWORD, fields = {}, browser = browserFor(urls) } = {}) {
  return Login.from(app, await browser.signIn(app.authorizationUrl(fields), name, password));
}

async function accepts(name: string, password: string): Promise<boolean> {
  return (await shop.passwordGrant(name, password)).status === 200;
}

/** Does something in Chromium that ends at the app. */
async function logInByTab(tab: Page, act: () => Promise<unknown>): Promise<Login> {
  await tab.goto(portal.authorizationUrl());
  const [arrival] = await Promise.all([tab.waitForRequest(/\/callback\?/), act()]);
  await tab.waitForURL(arrival.url());
  return Login.from(portal, { headers: { location: arrival.url() } } as Reply);
}

const changeAcme = (settings: object) => keycloak.admin('PUT', '/realms/acme', settings);
const addToAcme = (name: string, rest?: object) => keycloak.admin('POST', '/realms/acme/users', person(name, rest));

/** A call to Ballast's API about one of acme's users. */
async function manageUser(name: string, method: string, path: string, json?: object): Promise<Reply['json']> {
  const { id } = await findUser(ballast.urls, 'acme', name);
  const reply = await admin(ballast.urls, method, `/realms/acme/users/${id}${path}`, json);
  expect(reply.status).toBeLessThan(300);
  return reply.json;
}

async function applyFile(end: number): Promise<void> {
  const realm = { publicUrl, keycloak: { url: keycloak.url, until: new Date(end).toISOString() } };
  const routes = [{ path: '/orders', upstream, realm: 'acme', clients: ['shop', 'spa', 'billing'] }];
  ballast.configure({
    trustedProxies: ['127.0.0.1'],
    realms: { acme: realm, globex: realm },
    gateway: { routes },
  } as object);
  expect(await ballast.run(['apply'])).toMatchObject({ code: 0 });
}

const throughGateway = (token: string) => send(`${ballast.urls.gateway}/orders`, { headers: bearer(token) });
const introspect = async (token: string) => ok(await api.post('token/introspect', { token }));
const serviceToken = async () => ok(await billing.post('token', { grant_type: 'client_credentials' })).access_token;

/** The apps' steady work. Each login is renewed by one caller, and its access token is used by the others. */
async function steadyTasks(...names: string[]): Promise<Record<string, () => Promise<unknown>>> {
  const user = logins[names[0]];
  const { sub } = user.claims;
  const service = (await verify(await serviceToken())).sub;
  return {
    ...Object.fromEntries(names.map((name) => [`refresh of ${name}`, () => logins[name].renew()])),
    userinfo: async () => expect(ok(await shop.userinfo(user.tokens.access_token))).toMatchObject({ sub }),
    introspection: async () => expect(await introspect(user.tokens.access_token)).toMatchObject({ active: true, sub }),
    'client credentials': async () => expect(await verify(await serviceToken())).toMatchObject({ sub: service }),
    async 'API with cached keys'() {
      const roles = expect.arrayContaining(['buyer']);
      expect(await verify(user.tokens.access_token)).toMatchObject({ sub, realm_access: { roles } });
      ok(await send(api.endpoint('certs')));
    },
  };
}

beforeAll(async () => {
  const postgres = await Postgres.start({ fsync: 'off' });
  // It takes its address from the proxy's headers. The tests of ../keycloak have one whose hostname is fixed.
  const behindProxy = { KC_HOSTNAME: undefined, KC_HOSTNAME_STRICT: 'false', KC_PROXY_HEADERS: 'xforwarded' };
  keycloak = await KeycloakServer.create(await postgres.createDatabase(), behindProxy);
  ballast = await Installation.create();
  keycloakProcess = await keycloak.start();
  proxy = await PublicProxy.start(publicUrl, { keycloak: keycloak.url, ballast: ballast.urls.identity });
  await keycloak.loadRealm(acme(appUrl));
  await keycloak.loadRealm(GLOBEX);
  verify = await verifierWithCachedKeys(api);
});

afterEach(() => {
  expect(traffic.failures.splice(0)).toEqual([]);
});

describe('on Keycloak', () => {
  test('users sign in: to two apps at once, and for offline access', async () => {
    logins.ada = await logIn(shop, 'ada', { browser: browsers.ada });
    logins.adaInSpa = await Login.from(spa, await browsers.ada.open(spa.authorizationUrl()));
    logins.bob = await logIn(shop, 'bob', { browser: browsers.bob });
    logins.bobInSpa = await Login.from(spa, await browsers.bob.open(spa.authorizationUrl()));
    logins.offline = await logIn(spa, 'cat', { fields: OFFLINE });
    logins.rarelyUsed = await logIn(shop, 'cat', { fields: OFFLINE });
    logins.forgotten = await logIn(shop, 'cat', { fields: OFFLINE });
    expect(logins.adaInSpa.claims.sid).toBe(logins.ada.claims.sid);
    expect(decodeJwt(logins.offline.tokens.refresh_token).typ).toBe('Offline');
  });

  test.each(Object.entries(OTP_POLICIES))('%s enrols an authenticator under %j', async (name, policy) => {
    const { algorithm, digits, period } = policy;
    await changeAcme({
      otpPolicyType: 'totp',
      otpPolicyAlgorithm: `Hmac${algorithm.toUpperCase()}`,
      otpPolicyDigits: digits,
      otpPolicyPeriod: period,
      otpPolicyLookAheadWindow: 1,
      otpPolicyInitialCounter: 0,
    });
    await addToAcme(name, { requiredActions: ['CONFIGURE_TOTP'] });
    const browser = browserFor(urls);
    const page = await browser.signIn(shop.authorizationUrl(), name, PASSWORD);
    seeds[name] = /name="totpSecret" value="(\w+)"/.exec(page.text)[1];
    const form = { totpSecret: seeds[name], totp: codeOf(seeds[name], policy), userLabel: 'Phone' };
    logins[name] = await Login.from(shop, await browser.submit(page, form));
    expect(logins[name].server).toBe('keycloak');
  });

  test.each(['kim', 'pia'])('%s registers a passkey', async (name) => {
    const tab = await openTab();
    tab.setDefaultTimeout(120_000);
    await addAuthenticator(tab);
    await withoutAutofill(tab);
    tabs[name] = tab;
    logins[name] = await logInByTab(tab, async () => {
      await tab.locator('#username').fill(name);
      await tab.locator('#password').fill(PASSWORD);
      await tab.locator('#kc-login').click();
      await tab.waitForURL(/required-action/);
      await tab.locator('#registerWebAuthn').click();
    });
    expect(logins[name].claims.preferred_username).toBe(name);
  });

  test('older passwords have other hashes', async () => {
    for (const algorithm of HASHES) {
      await changeAcme({ passwordPolicy: `hashAlgorithm(${algorithm}) and hashIterations(1000)` });
      const { location } = (await addToAcme(algorithm)).headers;
      const [stored] = (await keycloak.admin('GET', `${location.split('/admin')[1]}/credentials`)).json;
      expect(JSON.parse(stored.credentialData)).toMatchObject({ algorithm });
    }
    await changeAcme({ passwordPolicy: '' });
  });

  test("the other tenant's users are in a directory", async () => {
    const slapd = await Slapd.start();
    await slapd.addPerson('gus', { mail: 'gus@example.test' });
    await keycloak.admin('POST', '/realms/globex/components', directoryAt(slapd.url));
    logins.gus = await logIn(globexShop, 'gus', { password: DIRECTORY_PASSWORD });
    expect(logins.gus.server).toBe('keycloak');
  });
});

describe('the move', () => {
  /** Logins that the switch interrupts. */
  let underWay: { callback: Reply; pages: [PlainBrowser, Reply][]; deviceCode: string };

  test('Keycloak is prepared, and exported while it serves', async () => {
    await changeAcme({ revokeRefreshToken: false });
    traffic.add(await steadyTasks('ada', 'adaInSpa', 'offline', 'otto', 'gus'));
    exported = await keycloak.export();
  });

  test('the report asks only for what a rehearsal must show', async () => {
    const { acme: report } = await runImport(ballast, exported, ['--realm', 'acme', '--dry-run']);
    expect(report.added).toMatchObject({ users: 13, factors: 5, keys: 1 });
    const blockers = report.notices.filter(({ level }) => level === 'action').map(({ code }) => code);
    expect(blockers.sort()).toEqual(['passkey_host', 'password_grant', 'pkce']);
    expect(report.items.unused_key).toBeUndefined();
    expect(report.items).toHaveProperty('sessions');
  });

  test('a rehearsal on a throwaway database signs a user in', async () => {
    const throwaway = await Installation.create();
    await runImport(throwaway, exported, ['--realm', 'acme']);
    const program = await throwaway.start();
    const dryRunWriting = await new App(throwaway.urls, 'acme', 'shop', SECRET).signIn('ada', PASSWORD);
    expect(decodeJwt(dryRunWriting.id_token).sub).toBe(logins.ada.claims.sub);
    await program.stop();
  });

  test('the realm is written in the file, and imported', async () => {
    await applyFile(Date.now() + DAY);
    ballastProcess = await ballast.start();
    const { acme: report } = await runImport(ballast, exported, ['--realm', 'acme']);
    // The dry run wrote nothing.
    expect(report).toMatchObject({
      added: { users: 13 },
      items: { sessions_kept: [expect.stringMatching(/^until /)] },
    });
    const gateway = async () => ok(await throughGateway(logins.ada.tokens.access_token));
    await until("the gateway has the realm's keys", () => gateway().catch(() => undefined));
    traffic.add({ gateway });
  });

  test('meanwhile a user arrives, a password changes, and logins begin', async () => {
    await addToAcme('lena');
    logins.lena = await logIn(shop, 'lena');
    logins.dan = await logIn(shop, 'dan');
    const password = { type: 'password', value: NEW_PASSWORD };
    await keycloak.admin('PUT', `/realms/acme/users/${logins.dan.claims.sub}/reset-password`, password);
    const openPage = async (browser = browserFor(urls)): Promise<[PlainBrowser, Reply]> => [
      browser,
      await browser.open(shop.authorizationUrl()),
    ];
    underWay = {
      callback: await browserFor(urls).signIn(spa.authorizationUrl({ nonce: 'n-1' }), 'eve', PASSWORD),
      pages: [await openPage(), await openPage()],
      deviceCode: ok(await tv.post('auth/device', {})).device_code,
    };
    expect(serverOf(underWay.callback)).toBe('keycloak');
  });

  test('the proxy switches under traffic: no request fails, and nobody is signed out', async () => {
    let isLoggingIn = true;
    traffic.add({ login: async () => isLoggingIn && logIn(spa, 'eve') });
    await traffic.around(async () => {
      await proxy.add('draining', 'acme');
      await proxy.add('moved', 'acme');
    });
    isLoggingIn = false;
    for (const name of ['ada', 'adaInSpa', 'offline', 'otto']) expect(logins[name].server).toBe('ballast');
    expect(ballastProcess.output).not.toMatch(/keycloak_unavailable|refusal/);
  });

  test('the other tenant stays on Keycloak', async () => {
    expect(logins.gus.server).toBe('keycloak');
    expect((await logIn(globexShop, 'gus', { password: DIRECTORY_PASSWORD })).server).toBe('keycloak');
  });

  test("an app that has not renewed yet goes on with Keycloak's tokens", async () => {
    const { tokens, claims } = logins.bob;
    expect(ok(await shop.userinfo(tokens.access_token))).toMatchObject({ sub: claims.sub });
    expect(await introspect(tokens.access_token)).toMatchObject({ active: true, sid: claims.sid });
    ok(await throughGateway(tokens.access_token));
    const token = tokens.refresh_token;
    expect(ok(await shop.post('token/introspect', { token }))).toMatchObject({ active: true, sid: claims.sid });
  });

  test("Keycloak's code is redeemed at Ballast", async () => {
    const login = await Login.from(spa, underWay.callback);
    expect(login).toMatchObject({ server: 'ballast', claims: { preferred_username: 'eve', nonce: 'n-1' } });
    await login.renew();
  });

  test("a login page that was open ends at Keycloak, and after the proxy's rule for that is gone, leads to the app", async () => {
    const submit = ([browser, page]: [PlainBrowser, Reply]) =>
      browser.submit(page, { username: 'eve', password: PASSWORD });
    const callback = await submit(underWay.pages[0]);
    expect([serverOf(callback), (await Login.from(shop, callback)).server]).toEqual(['keycloak', 'ballast']);

    await proxy.remove('draining', 'acme');
    const page = await submit(underWay.pages[1]);
    expect(page.text).toContain('Please start again.');
    expect(page.text).toContain('href="https://app.test/"');
  });

  test('a link that Keycloak mailed is called not valid', async () => {
    const page = await browserFor(urls).open(
      `${shop.issuer}/login-actions/action-token?key=${logins.bob.tokens.id_token}`,
    );
    expect(page.text).toContain('This link is not valid');
  });

  test('a device that was waiting is told to stop, and starts again', async () => {
    const grant_type = 'urn:ietf:params:oauth:grant-type:device_code';
    expect((await tv.post('token', { grant_type, device_code: underWay.deviceCode })).json.error).toBe('invalid_grant');
    expect(ok(await tv.post('auth/device', {})).verification_uri).toBe(`${tv.issuer}/device`);
  });

  test('a second import adds the late user, whose token then works, and takes over no password', async () => {
    expect([await logins.lena.refusal(), await accepts('lena', PASSWORD)]).toEqual(['invalid_grant', false]);
    exported = await keycloak.export();
    const { acme: report } = await runImport(ballast, exported, ['--realm', 'acme']);
    expect(report.added).toMatchObject({ users: 1, clients: 0 });
    await logins.lena.renew();
    expect((await logIn(shop, 'lena')).claims.sub).toBe(logins.lena.claims.sub);
    expect([await accepts('dan', PASSWORD), await accepts('dan', NEW_PASSWORD)]).toEqual([true, false]);
  });
});

describe("on Ballast's pages", () => {
  test("Keycloak's cookie signs nobody in, and the same password does", async () => {
    const login = await logIn(shop, 'ada', { browser: browsers.ada });
    expect(login).toMatchObject({ server: 'ballast', claims: { sub: logins.ada.claims.sub } });
  });

  test.each(HASHES)('a password that Keycloak hashed with %s works', async (name) => {
    expect(await accepts(name, NEW_PASSWORD)).toBe(false);
    expect((await logIn(shop, name)).claims.preferred_username).toBe(name);
  });

  test.each(Object.entries(OTP_POLICIES))("%s's authenticator is asked for, and works", async (name, policy) => {
    const browser = browserFor(urls);
    const page = await browser.signIn(shop.authorizationUrl(), name, PASSWORD);
    const login = await Login.from(shop, await browser.submit(page, { code: codeOf(seeds[name], policy) }));
    expect(login.claims).toMatchObject({ sub: logins[name].claims.sub, acr: '2' });
  });

  test.each([
    ['kim', 'after the password', (tab: Page) => signIn(tab, 'kim', PASSWORD)],
    ['pia', 'alone', async () => {}],
  ])("%s's passkey works %s", async (name, _, firstStep) => {
    const tab = tabs[name];
    const login = await logInByTab(tab, async () => {
      await firstStep(tab);
      await tab.getByRole('button', { name: 'Use a passkey' }).click();
    });
    expect(login).toMatchObject({ server: 'ballast', claims: { sub: logins[name].claims.sub, acr: '2' } });
  });

  test("a logout with Keycloak's ID token ends the session in both its apps, and tells the other", async () => {
    const { bob, bobInSpa } = logins;
    const keycloaksToken = bob.tokens.refresh_token;
    await bob.renew();
    await browsers.bob.open(`${spa.endpoint('logout')}?id_token_hint=${bobInSpa.tokens.id_token}`);
    expect([await bob.refusal(), await bobInSpa.refusal()]).toEqual(['invalid_grant', 'invalid_grant']);
    expect((await shop.refresh(keycloaksToken)).json.error).toBe('invalid_grant');
    expect(await introspect(bobInSpa.tokens.access_token)).toEqual({ active: false });
    await until('the gateway refuses', async () => (await throughGateway(bobInSpa.tokens.access_token)).status === 401);
    const notice = await until('the shop is told', () => logoutTokens[0]);
    expect(decodeJwt(notice)).toMatchObject({ iss: shop.issuer, sub: bob.claims.sub, sid: bob.claims.sid });
  });
});

describe('the way back', () => {
  let ballastsOwn: Login;

  beforeAll(async () => {
    await traffic.stop();
    ballastsOwn = await logIn(shop, 'eve');
    await admin(ballast.urls, 'POST', '/realms/acme/users', { username: 'nina', password: NEW_PASSWORD });
    await manageUser('pbkdf2', 'PATCH', '', { password: NEW_PASSWORD });
    const { items: factors } = await manageUser('olga', 'GET', '/factors');
    await manageUser('olga', 'DELETE', `/factors/${factors[0].id}`);
    await manageUser('dan', 'PATCH', '', { enabled: false });
    expect([await accepts('nina', NEW_PASSWORD), await accepts('pbkdf2', NEW_PASSWORD)]).toEqual([true, true]);
    expect([await accepts('olga', PASSWORD), await logins.dan.refusal()]).toEqual([true, 'invalid_grant']);
    await proxy.remove('moved', 'acme');
  });

  test('apps need no change', async () => {
    expect((await logIn(spa, 'eve')).server).toBe('keycloak');
    expect(await verify(await serviceToken())).not.toHaveProperty('ballast');
  });

  test("Ballast's refresh tokens are refused, and a browser that Keycloak still knows signs in without a page", async () => {
    for (const login of [logins.ada, logins.offline, ballastsOwn]) expect(await login.refusal()).toBe('invalid_grant');
    const again = await Login.from(shop, await browsers.ada.open(shop.authorizationUrl()));
    expect(again).toMatchObject({ server: 'keycloak', claims: { sid: logins.ada.claims.sid } });
    logins.adaAgain = again;
  });

  test('a browser that signed out in Ballast is not signed in again by its old cookie', async () => {
    expect((await browsers.bob.open(shop.authorizationUrl())).text).toContain('id="kc-form-login"');
  });

  test("Ballast's access tokens pass where signatures are checked", async () => {
    const verifyByKeycloaksKeys = await verifierWithCachedKeys(api);
    for (const { tokens, claims } of [logins.ada, ballastsOwn]) {
      expect(await verifyByKeycloaksKeys(tokens.access_token)).toMatchObject({ sub: claims.sub, ballast: {} });
    }
  });

  test('Keycloak itself takes them only for a login that it still has', async () => {
    const atKeycloak = async ({ tokens }: Login) => [
      (await shop.userinfo(tokens.access_token)).status,
      (await introspect(tokens.access_token)).active,
    ];
    expect(await atKeycloak(logins.ada)).toEqual([200, true]);
    expect(await atKeycloak(ballastsOwn)).toEqual([401, false]);
  });

  test('users, passwords and factors are as Keycloak had them', async () => {
    expect([await accepts('nina', NEW_PASSWORD), await accepts('olga', PASSWORD)]).toEqual([false, false]);
    expect([await accepts('pbkdf2', NEW_PASSWORD), await accepts('pbkdf2', PASSWORD)]).toEqual([false, true]);
  });

  test('users who were disabled or signed out in Ballast are still active', async () => {
    for (const login of [logins.dan, logins.bobInSpa]) {
      await login.renew();
      expect(login.server).toBe('keycloak');
    }
  });
});

describe('the second attempt', () => {
  test('both tenants move under traffic, and whom Ballast had shut out stays out', async () => {
    const { globex: report } = await runImport(ballast, exported, ['--realm', 'globex']);
    expect(report.ready).toBe(true);
    const direct = new App(ballast.urls, 'globex', 'shop', SECRET);
    await until(
      'the realm is loaded',
      async () => (await direct.userinfo(logins.gus.tokens.access_token)).status === 200,
    );
    traffic = new Traffic();
    traffic.add(await steadyTasks('adaAgain', 'gus'));
    await traffic.around(() => Promise.all(['acme', 'globex'].map((realm) => proxy.add('moved', realm))));
    expect([logins.adaAgain.server, logins.gus.server]).toEqual(['ballast', 'ballast']);
    expect([await logins.dan.refusal(), await logins.bobInSpa.refusal()]).toEqual(['invalid_grant', 'invalid_grant']);
  });

  test("a directory's user keeps their sub", async () => {
    const login = await logIn(globexShop, 'gus', { password: DIRECTORY_PASSWORD });
    expect(login).toMatchObject({ server: 'ballast', claims: { sub: logins.gus.claims.sub } });
  });

  test('Keycloak is turned off, and only a token that never came in is lost', async () => {
    await logins.rarelyUsed.renew();
    await traffic.around(() => keycloakProcess.stop());
    await logins.rarelyUsed.renew();
    expect(await logins.forgotten.refusal()).toBe('temporarily_unavailable');

    await applyFile(Date.now() - DAY);
    await until('the hand-over has ended', async () => (await logins.forgotten.refusal()) === 'invalid_grant');
    expect(await introspect(logins.forgotten.tokens.access_token)).toEqual({ active: false });
    await traffic.around(() => logins.rarelyUsed.renew());
    await traffic.stop();
  });

  test("the signing key is replaced, which signs nobody out and ends Keycloak's power", async () => {
    const login = logins.adaAgain;
    const kidNow = () => decodeProtectedHeader(login.tokens.access_token).kid;
    const old = kidNow();
    expect((await admin(ballast.urls, 'POST', '/realms/acme/keys', { signsIn: '0s' })).status).toBe(201);
    await until('the new key signs', () => login.renew().then(() => kidNow() !== old));
    expect((await admin(ballast.urls, 'DELETE', `/realms/acme/keys/${old}`)).status).toBe(204);
    await until('the old key is gone', async () => !(await send(api.endpoint('certs'))).text.includes(old));

    const verifyByNewKeys = await verifierWithCachedKeys(api);
    await expect(verifyByNewKeys(logins.forgotten.tokens.access_token)).rejects.toThrow('no applicable key');
    await expect(verify(login.tokens.access_token)).rejects.toThrow('no applicable key');
    expect(await verifyByNewKeys(login.tokens.access_token)).toMatchObject({ sub: login.claims.sub });
  });
});
