import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { tokenMigrationSchema } from '../../src/config/token-migration.js';
import { DAY, HOUR, MINUTE } from '../../src/config/values.js';
import { writeOwnJwt } from '../../src/crypto/jwt.js';
import { Transaction } from '../../src/store/transaction.js';
import { eventsOf } from '../audit/fixture.js';
import { client, exportFile, hashed, otp, PASSWORD, realm, runImport, SECRET, user } from '../keycloak/exports.js';
import { App, admin, browserFor, CALLBACK } from '../support/app.js';
import { bearer, queryString, send, serveEcho } from '../support/http.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { hiddenFields, type PlainBrowser } from '../support/plain-browser.js';
import { until } from '../support/processes.js';
import { startMockTokenEndpoint } from './mock-token-endpoint.js';
import { fileOf, metadataOf, type Pair, redirectQuery, requestXml, rsaPair } from './saml-app.js';

let ballast: InProcess;
let mock: Awaited<ReturnType<typeof startMockTokenEndpoint>>;
let reports: Awaited<ReturnType<typeof runImport>>;
let app: App;
let spa: App;
let samlKeys: Pair;

const appIn = (name: string, id = 'app') => new App(ballast.urls, name, id, SECRET);
const throughGateway = async (token: string, path = '/acme') =>
  (await send(ballast.urls.gateway + path, { headers: bearer(token) })).status;

beforeAll(async () => {
  mock = await startMockTokenEndpoint({ app: SECRET, bank: SECRET, partner: SECRET });
  const settings = { url: mock.url, until: new Date(Date.now() + DAY).toISOString() };
  const upstream = await serveEcho();
  samlKeys = rsaPair();
  const wiki = { saml: { metadata: fileOf(metadataOf('wiki', [samlKeys], 'https://wiki.test/acs')) } };
  const config = (loop: string) => ({
    realms: {
      acme: {
        keycloak: settings,
        accounts: { deletion: true },
        clients: { fresh: { secret: SECRET, redirectUris: [CALLBACK] }, wiki },
      },
      strict: {
        keycloak: settings,
        secondFactor: { required: true },
        clients: { bank: { stepUp: { secondFactor: true } } },
      },
      revoked: { keycloak: settings },
      loop: { keycloak: { ...settings, url: loop } },
    },
    gateway: {
      routes: ['acme', 'strict'].map((name) => ({
        path: `/${name}`,
        upstream,
        realm: name,
        clients: ['app'],
        account: ['email'],
      })),
    },
  });
  ballast = await startInProcess(config(mock.url));
  await ballast.reconfigure(config(ballast.urls.identity));
  const common = {
    components: { 'org.keycloak.keys.KeyProvider': [mock.keyProvider] },
    clients: [
      client('app', { attributes: { 'standard.token.exchange.enabled': 'true' } }),
      client('bank', { redirectUris: ['https://bank.test/in', 'https://m.bank.test/in'] }),
      client('spa', { publicClient: true }),
      client('partner', { consentRequired: true }),
      client('vault', { authenticationFlowBindingOverrides: { browser: 'otp' }, directAccessGrantsEnabled: false }),
    ],
    authenticationFlows: [
      {
        id: 'otp',
        alias: 'otp',
        authenticationExecutions: ['auth-username-password-form', 'auth-otp-form'].map((authenticator) => ({
          authenticator,
        })),
      },
    ],
    users: [
      ...['ada', 'bob', 'leaver'].map((id) => user(id, { id, realmRoles: ['offline_access'] })),
      user('otto', { id: 'otto', credentials: [hashed(), otp()] }),
      user('off', { id: 'off', enabled: false }),
      user('due', { id: 'due', requiredActions: ['UPDATE_PASSWORD'] }),
    ],
  };
  const revoked = realm('revoked', { ...common, notBefore: Math.floor(Date.now() / 1000) - 60 });
  const realms = [...['acme', 'strict', 'loop', 'plain'].map((name) => realm(name, common)), revoked];
  reports = await runImport(ballast.installation, exportFile(realms));
  [app, spa] = [appIn('acme'), new App(ballast.urls, 'acme', 'spa')];
  await until(
    'the realms are loaded',
    async () => (await appIn('revoked').passwordGrant('ada', PASSWORD)).status === 200,
  );
});

function setMock(key: 'isDown' | 'refusesClients' | 'refusesOffline' | 'readsProxyHeaders', value: boolean) {
  mock[key] = value;
  const undo = () => {
    mock[key] = !value;
  };
  onTestFinished(undo);
  return undo;
}

test("Keycloak's refresh token gives Ballast's tokens for the same iss, sub and sid", async () => {
  const authTime = Math.floor(Date.now() / 1000) - 3600;
  const old = await mock.signIn(app, 'ada', { shown: { auth_time: authTime } });
  const { json } = await app.refresh(old.refresh_token);
  const same = { iss: app.issuer, sub: 'ada', sid: old.session_state, auth_time: authTime };
  expect(decodeJwt(json.access_token)).toMatchObject({
    ...same,
    ballast: {},
    realm_access: { roles: ['offline_access'] },
  });
  expect(decodeJwt(json.id_token)).toMatchObject(same);
  setMock('isDown', true);
  expect((await app.refresh(json.refresh_token)).status).toBe(200);
  expect((await app.refresh(old.refresh_token)).status).toBe(200);
  const logins = await eventsOf(ballast.urls, 'acme', { sessionId: old.session_state });
  expect(logins).toMatchObject([{ type: 'login.succeeded', protocol: 'keycloak' }]);
  expect(reports.acme.items.sessions_kept).toEqual([expect.stringMatching(/^until /)]);
  expect(reports.plain.items.sessions).toEqual([]);
});

test('Basic credentials are passed on, and a token of Keycloak 14 names its session otherwise', async () => {
  const sid = 'session-of-version-14';
  const old = await mock.signIn(app, 'ada', { sid, more: { sid: undefined, session_state: sid } });
  const { json } = await send(app.endpoint('token'), {
    form: { grant_type: 'refresh_token', refresh_token: old.refresh_token },
    headers: { authorization: `Basic ${btoa(`app:${SECRET}`)}` },
  });
  expect(decodeJwt(json.access_token)).toMatchObject({ sid, auth_time: 0 });
});

test('parallel and repeated requests ask Keycloak once, and end nothing', async () => {
  const old = await mock.signIn(spa, 'ada');
  const before = mock.calls;
  const replies = await Promise.all(Array.from({ length: 8 }, () => spa.refresh(old.refresh_token)));
  skipAhead(MINUTE);
  replies.push(await spa.refresh(old.refresh_token));
  expect(replies.map(({ status }) => status)).toEqual(Array(9).fill(200));
  expect(new Set(replies.map(({ json }) => json.refresh_token)).size).toBe(1);
  expect(mock.calls - before).toBe(1);

  const next = await spa.refresh(replies[0].json.refresh_token);
  expect((await spa.refresh(old.refresh_token)).json.error).toBe('invalid_grant');
  expect((await spa.refresh(next.json.refresh_token)).status).toBe(200);
});

test('the apps of one Keycloak session share one session, and a logout closes it to all its tokens', async () => {
  const first = await mock.signIn(app, 'ada');
  const [second, third] = await Promise.all(
    [spa, spa].map((holder) => mock.signIn(holder, 'ada', { sid: first.session_state })),
  );
  const [one, two] = await Promise.all([app.refresh(first.refresh_token), spa.refresh(second.refresh_token)]);
  expect([one.json.session_state, two.json.session_state]).toEqual([first.session_state, first.session_state]);
  expect(await throughGateway(first.access_token)).toBe(200);
  expect((await app.userinfo(first.access_token)).json).toMatchObject({ sub: 'ada', preferred_username: 'ada' });

  const exchange = (token: string) =>
    app.post('token', {
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      subject_token_type: 'urn:ietf:params:oauth:token-type:access_token',
      subject_token: token,
    });
  const exchanged = (await exchange(first.access_token)).json.access_token;
  expect((await exchange(exchanged)).status).toBe(200);

  expect((await app.post('logout', { refresh_token: one.json.refresh_token })).status).toBe(204);
  expect((await exchange(exchanged)).status).toBe(400);
  expect((await app.refresh(first.refresh_token)).status).toBe(400);
  for (const token of [two.json, second, third]) expect((await spa.refresh(token.refresh_token)).status).toBe(400);
  expect((await app.userinfo(first.access_token)).status).toBe(401);
  await until('the gateway refuses', async () => (await throughGateway(first.access_token)) === 401);
});

test("a revocation closes the token migration to the app's earlier tokens of that login", async () => {
  const earlier = await mock.signIn(app, 'ada');
  const [later, others] = [
    await mock.signIn(app, 'ada', { sid: earlier.session_state }),
    await mock.signIn(spa, 'ada', { sid: earlier.session_state }),
  ];
  await app.post('revoke', { token: (await app.refresh(later.refresh_token)).json.refresh_token });
  expect([(await app.refresh(earlier.refresh_token)).status, (await spa.refresh(others.refresh_token)).status]).toEqual(
    [400, 200],
  );
});

test('many tokens of one session, sent together, all get that session', async () => {
  const sid = 'a-session-with-many-tabs';
  const tabs = await Promise.all(Array.from({ length: 12 }, () => mock.signIn(spa, 'ada', { sid })));
  const replies = await Promise.all(tabs.map((old) => spa.refresh(old.refresh_token)));
  expect(replies.map(({ json }) => json.session_state)).toEqual(Array(12).fill(sid));
});

test.each([
  ['an ID token hint', (old) => browserFor(app.urls).open(`${app.endpoint('logout')}?id_token_hint=${old.id_token}`)],
  ['the refresh token', (old) => app.post('logout', { refresh_token: old.refresh_token })],
  ['revocation', (old) => app.post('revoke', { token: old.refresh_token })],
])("an app that holds only Keycloak's tokens signs out by %s", async (_, signOut) => {
  const old = await mock.signIn(app, 'ada');
  expect((await signOut(old)).status).toBeLessThan(300);
  expect((await app.refresh(old.refresh_token)).json.error).toBe('invalid_grant');
});

describe("a browser that still has Keycloak's cookie", () => {
  const logoutUrl = (hint?: string) => `${app.endpoint('logout')}?${queryString({ id_token_hint: hint })}`;
  const isAlive = async ({ refresh_token }) => (await app.refresh(refresh_token)).status === 200;

  const hasCookie = (browser: PlainBrowser) => /KEYCLOAK/.test(browser.cookieHeader(logoutUrl()) ?? '');

  function samlLogoutUrl() {
    const endpoint = `${app.issuer}/protocol/saml`;
    const request = requestXml('LogoutRequest', 'wiki', { Destination: endpoint }, '<saml:NameID>ada</saml:NameID>');
    return `${endpoint}?${redirectQuery(request, samlKeys)}`;
  }

  /** Runs `rival` to its end when a transaction is about to write the record whose id starts so. */
  function interrupt(idStart: string, rival: () => Promise<unknown>) {
    const { patch } = Transaction.prototype;
    const spy = vi.spyOn(Transaction.prototype, 'patch').mockImplementation(async function (kind, id, change) {
      if (id.startsWith(idStart)) {
        spy.mockRestore();
        await rival();
      }
      return patch.call(this, kind, id, change);
    });
    onTestFinished(() => spy.mockRestore());
  }

  function browserWith(claims: { sub: string; sid?: string; session_state?: string }) {
    const browser = browserFor(app.urls);
    const [name, path] = ['KEYCLOAK_IDENTITY', '/realms/acme/'];
    browser.cookies.set(path + name, {
      name,
      path,
      value: writeOwnJwt(claims, 'old', Buffer.from('not known to Ballast')),
    });
    return browser;
  }

  test.each([true, false])(
    'ends that session with its own at a logout, whether or not it was migrated (%s)',
    async (isMigrated) => {
      const old = await mock.signIn(app, 'ada');
      if (isMigrated) await app.refresh(old.refresh_token);
      const browser = browserWith({ sub: 'ada', sid: old.session_state });
      const own = await app.signIn('ada', PASSWORD, {}, browser);

      await browser.open(logoutUrl(own.id_token));
      expect([await isAlive(old), await isAlive(own)]).toEqual([false, false]);
      expect(hasCookie(browser)).toBe(false);
    },
  );

  test("signs out of both on the account page, and keeps the login's offline token", async () => {
    const old = await mock.signIn(app, 'ada');
    const offline = await mock.signIn(app, 'ada', { offline: true, sid: old.session_state });
    await app.refresh(old.refresh_token);
    const browser = browserWith({ sub: 'ada', sid: old.session_state });
    const { session_state } = await app.signIn('ada', PASSWORD, {}, browser);

    const form = { ...hiddenFields(await browser.open(`${app.issuer}/account`)), session: session_state };
    await browser.open(`${app.issuer}/account/sign-out`, { form });
    expect([await isAlive(old), await isAlive(offline)]).toEqual([false, true]);
  });

  test('is asked first if nothing shows that the user means it', async () => {
    const old = await mock.signIn(app, 'ada');
    await app.refresh(old.refresh_token);
    const browser = browserWith({ sub: 'ada', sid: old.session_state });

    const question = await browser.open(logoutUrl());
    expect(await isAlive(old)).toBe(true);
    await browser.submit(question);
    expect(await isAlive(old)).toBe(false);
  });

  test.each([
    ['OpenID Connect', () => logoutUrl()],
    ['SAML', samlLogoutUrl],
  ])('keeps the cookie until the user confirms a logout by %s, though nothing is redeemed', async (_, urlOf) => {
    const browser = browserWith({ sub: 'ada', sid: (await mock.signIn(app, 'ada')).session_state });
    const question = await browser.open(urlOf());
    expect(hasCookie(browser)).toBe(true);

    await browser.submit(await browserWith({ sub: 'bob', sid: 'another-session' }).open(urlOf()));
    expect(hasCookie(browser)).toBe(true);
    expect((await browser.submit(question)).status).toBe(200);
    expect(hasCookie(browser)).toBe(false);
  });

  test.each(['sid', 'session_state'])('is not asked if the hint names the %s in the cookie', async (claim) => {
    const old = await mock.signIn(app, 'ada');
    const browser = browserWith({ sub: 'ada', [claim]: old.session_state });
    await browser.open(logoutUrl(old.id_token));
    expect([hasCookie(browser), await isAlive(old)]).toEqual([false, false]);
  });

  test('loses the cookie when its user deletes the account', async () => {
    const browser = browserWith({ sub: 'leaver', sid: (await mock.signIn(app, 'leaver')).session_state });
    await app.signIn('leaver', PASSWORD, {}, browser);
    const question = await browser.open(`${app.issuer}/account/delete`);
    expect((await browser.submit(question, hiddenFields(question))).text).toContain('Your account is deleted');
    expect(hasCookie(browser)).toBe(false);
  });

  test('a SAML logout that is replayed changes nothing', async () => {
    const url = samlLogoutUrl();
    await browserFor(app.urls).open(url);
    const old = await mock.signIn(app, 'ada');
    const browser = browserWith({ sub: 'ada', sid: old.session_state });
    await app.signIn('ada', PASSWORD, {}, browser);

    expect((await browser.submit(await browser.open(url))).status).toBe(400);
    expect([hasCookie(browser), await isAlive(old)]).toEqual([true, true]);
  });

  test.each(['redemption', 'logout'])(
    'a redemption does not escape a logout, if the %s commits first',
    async (first) => {
      const old = await mock.signIn(app, 'ada');
      const browser = browserWith({ sub: 'ada', sid: old.session_state });
      const own = await app.signIn('ada', PASSWORD, {}, browser);
      const [redeem, logOut] = [() => app.refresh(old.refresh_token), () => browser.open(logoutUrl(own.id_token))];

      if (first === 'redemption') {
        interrupt('spent/keycloak logout', redeem);
        await logOut();
      } else {
        interrupt('keycloak session/', logOut);
        await redeem();
      }
      const { json } = await admin(ballast.urls, 'GET', '/realms/acme/users/ada/sessions');
      expect(json.items.map(({ id }) => id)).not.toContain(old.session_state);
      expect([hasCookie(browser), await isAlive(old)]).toEqual([false, false]);
    },
  );

  test("ends no session of Ballast's own by it, and none of a user whom it does not name", async () => {
    const [waiting, migrated] = [await mock.signIn(app, 'ada'), await mock.signIn(app, 'ada')];
    await app.refresh(migrated.refresh_token);
    const native = await app.signIn('ada', PASSWORD);

    for (const [sub, victim] of [
      ['ada', waiting],
      ['bob', waiting],
      ['bob', migrated],
      ['ada', native],
    ] as const) {
      const browser = browserWith({ sub, sid: victim.session_state });
      await browser.open(logoutUrl((await app.signIn('bob', PASSWORD, {}, browser)).id_token));
      expect(await isAlive(victim)).toBe(true);
    }
  });
});

test('a session that has idled out is not opened again', async () => {
  const more = { exp: Math.floor((Date.now() + DAY) / 1000) };
  const first = await mock.signIn(app, 'ada', { more });
  const second = await mock.signIn(app, 'ada', { sid: first.session_state, more });
  expect((await app.refresh(first.refresh_token)).status).toBe(200);
  skipAhead(12 * HOUR);
  for (const old of [first, second]) expect((await app.refresh(old.refresh_token)).status).toBe(400);
});

test('an offline token outlives its login, and not its revocation or the token migration', async () => {
  const [old, late] = await Promise.all([1, 2].map(() => mock.signIn(app, 'ada', { offline: true })));
  await send(`${app.endpoint('logout')}?id_token_hint=${old.id_token}`);
  const { json } = await app.refresh(old.refresh_token);
  expect(decodeJwt(json.refresh_token).typ).toBe('Offline');
  const sibling = await mock.signIn(app, 'ada', { offline: true, sid: old.session_state });
  skipAhead(12 * HOUR);
  expect((await app.refresh(json.refresh_token)).status).toBe(200);
  await app.post('revoke', { token: json.refresh_token });
  for (const token of [old, sibling]) expect((await app.refresh(token.refresh_token)).status).toBe(400);

  const before = mock.calls;
  skipAhead(13 * HOUR);
  expect((await app.refresh(late.refresh_token)).status).toBe(400);
  expect(mock.calls).toBe(before);
});

test("a revocation in Ballast closes the token migration, and the import's own does not", async () => {
  const bobs = await mock.signIn(app, 'bob');
  await admin(ballast.urls, 'DELETE', '/realms/acme/users/bob/sessions');
  expect((await app.refresh(bobs.refresh_token)).status).toBe(400);

  const other = appIn('revoked');
  const [first, second] = await Promise.all([1, 2].map(() => mock.signIn(other, 'ada')));
  expect((await other.refresh(first.refresh_token)).status).toBe(200);
  expect((await ballast.installation.run(['revoke', '--realm', 'revoked', '--all'])).code).toBe(0);
  expect((await other.refresh(second.refresh_token)).status).toBe(400);
});

test.each(['off', 'due', 'stranger'])('%s is not let in, and gets no session', async (sub) => {
  const old = await mock.signIn(app, sub);
  expect((await app.refresh(old.refresh_token)).json.error).toBe('invalid_grant');
  expect((await admin(ballast.urls, 'GET', `/realms/acme/users/${sub}/sessions`)).json.items ?? []).toEqual([]);
});

test('a token that Keycloak refuses is refused, also beside a redeemed one with its id', async () => {
  const [ended, good] = await Promise.all([1, 2].map(() => mock.signIn(app, 'ada')));
  mock.logOut(ended.session_state);
  expect((await app.refresh(ended.refresh_token)).json.error).toBe('invalid_grant');
  const damaged = `${good.refresh_token.slice(0, -8)}AAAAAAAA`;
  expect((await app.refresh(damaged)).json.error).toBe('invalid_grant');
  expect((await app.refresh(good.refresh_token)).status).toBe(200);
  expect((await app.refresh(damaged)).json.error).toBe('invalid_grant');
});

test("an app can introspect Keycloak's refresh token", async () => {
  const old = await mock.signIn(app, 'ada');
  const ask = async (asker: App) => (await asker.post('token/introspect', { token: old.refresh_token })).json;
  expect(await ask(appIn('acme', 'bank'))).toEqual({ active: false });
  expect(await ask(app)).toMatchObject({ active: true, sub: 'ada', sid: old.session_state });
});

describe('a login that was under way at the switch', () => {
  const redeem = (holder: App, code: string, fields = {}) =>
    holder.post('token', {
      grant_type: 'authorization_code',
      code,
      redirect_uri: CALLBACK,
      code_verifier: holder.verifier,
      ...fields,
    });

  test("Keycloak's code gives Ballast's tokens, with the app's nonce", async () => {
    const sid = 'session-of-a-code';
    const { json } = await redeem(spa, await mock.issueCode(spa, 'ada', { sid, shown: { nonce: 'n-1' } }));
    expect(decodeJwt(json.id_token)).toMatchObject({ iss: spa.issuer, sub: 'ada', sid, nonce: 'n-1' });
    expect(decodeJwt(json.access_token)).toHaveProperty('ballast');
    setMock('isDown', true);
    expect((await spa.refresh(json.refresh_token)).status).toBe(200);
  });

  test('a code for offline access gives an offline token', async () => {
    const { json } = await redeem(app, await mock.issueCode(app, 'ada', { offline: true }));
    expect(decodeJwt(json.refresh_token).typ).toBe('Offline');
  });

  test('a code for offline access that Keycloak does not allow is refused, and is no outage', async () => {
    setMock('refusesOffline', true);
    expect((await redeem(app, await mock.issueCode(app, 'ada', { offline: true }))).json.error).toBe('invalid_grant');
  });

  test('a code that comes again ends its grant, unless its sender lacks the verifier', async () => {
    const code = await mock.issueCode(spa, 'ada');
    const { json } = await redeem(spa, code);
    expect((await redeem(spa, code, { code_verifier: app.verifier })).json.error).toBe('invalid_grant');
    expect((await spa.userinfo(json.access_token)).status).toBe(200);
    expect((await redeem(spa, code)).json.error).toBe('invalid_grant');
    expect((await spa.userinfo(json.access_token)).status).toBe(401);
  });

  test.each(['off', 'due', 'stranger'])('the code of %s is refused', async (sub) => {
    expect((await redeem(app, await mock.issueCode(app, sub))).json.error).toBe('invalid_grant');
  });

  test("another client's code is refused, and an outage is no refusal", async () => {
    expect((await redeem(app, await mock.issueCode(spa, 'ada'))).json.error).toBe('invalid_grant');
    const code = await mock.issueCode(app, 'ada');
    const undo = setMock('isDown', true);
    expect((await redeem(app, code)).status).toBe(503);
    undo();
    await until('the code works', async () => (await redeem(app, code)).status === 200);
  });

  test("only a code of Keycloak's form is sent there, for an imported client, with PKCE, and in time", async () => {
    const code = await mock.issueCode(spa, 'ada');
    const before = mock.calls;
    const replies = [
      await redeem(spa, 'a.b.c'),
      await redeem(spa, code, { code_verifier: undefined }),
      await redeem(appIn('acme', 'fresh'), code),
      await redeem(appIn('plain'), code),
    ];
    skipAhead(DAY);
    replies.push(await redeem(spa, code));
    expect(replies.map(({ json }) => json.error)).toEqual(Array(5).fill('invalid_grant'));
    expect(mock.calls).toBe(before);
  });

  test.each([
    ['bank', JSON.stringify({ ru: 'https://m.bank.test/in' }), 'https://m.bank.test/'],
    ['bank', JSON.stringify({ ru: 'https://other.test/in' }), 'https://bank.test/'],
    ['bank', 'no JSON', 'https://bank.test/'],
    ['unknown', JSON.stringify({ ru: 'https://other.test/in' }), '/realms/acme/account'],
  ])("Keycloak's form for %s with %s leads on to %s", async (client_id, data, onward) => {
    const query = queryString({ client_id, client_data: Buffer.from(data).toString('base64url') });
    const form = { username: 'ada', password: PASSWORD };
    const page = await send(`${app.issuer}/login-actions/authenticate?${query}`, { form });
    expect(page.text).toContain('Please start again.');
    expect(page.text).toContain(`${onward}"`);
  });
});

test("only this realm's and this client's Keycloak refresh tokens are sent there", async () => {
  const old = await mock.signIn(app, 'ada');
  const own = (await app.passwordGrant('ada', PASSWORD)).json.refresh_token;
  const others = await Promise.all([
    mock.signIn(appIn('strict'), 'ada'),
    mock.signIn(spa, 'ada'),
    mock.signIn(app, 'ada', { more: { exp: 1 } }),
    mock.signIn(app, 'ada', { more: { cnf: { jkt: 'key' } } }),
  ]);
  const before = mock.calls;
  for (const token of ['a.b.c', old.access_token, old.id_token, `${own}x`, ...others.map((one) => one.refresh_token)]) {
    expect((await app.refresh(token)).json.error).toBe('invalid_grant');
  }
  expect((await app.refresh(old.refresh_token, { client_secret: 'wrong' })).status).toBe(401);
  expect((await appIn('plain').refresh((await mock.signIn(appIn('plain'), 'ada')).refresh_token)).status).toBe(400);
  expect(mock.calls).toBe(before);
});

test.each([
  ['isDown', true, 'the status is 502'],
  ['refusesClients', true, "the client's credentials"],
  ['readsProxyHeaders', false, 'set its hostname'],
] as const)('with %s: %s, the answer is 503, and the token works later', async (key, value, cause) => {
  const old = await mock.signIn(app, 'ada');
  const undo = setMock(key, value);
  const reply = await app.refresh(old.refresh_token);
  expect([reply.status, reply.headers['retry-after']]).toEqual([503, expect.any(String)]);
  await until('the cause is logged', () => JSON.stringify(ballast.logLines).includes(cause));
  expect(JSON.stringify(ballast.logLines)).not.toContain(old.refresh_token);
  undo();
  await until('the token works', async () => (await app.refresh(old.refresh_token)).status === 200);
});

test('a url that leads back to Ballast is an outage, and no loop', async () => {
  const looped = appIn('loop');
  expect((await looped.refresh((await mock.signIn(looped, 'ada')).refresh_token)).status).toBe(503);
  await until('the cause is logged', () => JSON.stringify(ballast.logLines).includes('leads back to Ballast'));
});

test('a user with a second factor stays signed in, with no more assurance than Keycloak showed', async () => {
  const redeem = async (clientId: string, shown = {}, sub = 'otto') => {
    const holder = appIn('strict', clientId);
    const first = await holder.refresh((await mock.signIn(holder, sub, { shown })).refresh_token);
    return first.status === 200 ? (await holder.refresh(first.json.refresh_token)).json.access_token : undefined;
  };
  for (const token of [await redeem('app'), await redeem('vault')]) {
    expect(decodeJwt(token).acr).toBe('1');
    expect(decodeJwt(token).amr).toBeUndefined();
  }
  expect(await throughGateway(await redeem('app'), '/strict')).toBe(200);
  expect(await throughGateway((await mock.signIn(appIn('strict'), 'otto')).access_token, '/strict')).toBe(200);
  // The file asks this of the client. Keycloak never did.
  expect(await redeem('bank')).toBeUndefined();
  expect(decodeJwt(await redeem('bank', { amr: ['pwd', 'otp'] }))).toMatchObject({
    acr: '2',
    amr: ['pwd', 'otp', 'mfa'],
  });
  expect(await redeem('app', {}, 'ada')).toBeUndefined();
  expect(await throughGateway((await mock.signIn(appIn('strict'), 'ada')).access_token, '/strict')).toBe(401);
});

test("a third party's app goes on under the consent that Keycloak held", async () => {
  const partner = appIn('acme', 'partner');
  const { json } = await partner.refresh((await mock.signIn(partner, 'ada')).refresh_token);
  const renewed = await partner.refresh(json.refresh_token);
  expect(decodeJwt(renewed.json.access_token)).toMatchObject({ sub: 'ada', realm_access: {} });
});

test.each([
  [{ url: 'http://old.example.com' }, 'allowPlaintext'],
  [{ url: 'https://old.example.com/realms/acme' }, 'before /realms'],
  [{ url: 'old' }, 'must start with'],
  [{ until: '30d' }, 'must be a date'],
  [{ until: '2030-01-31T18:00' }, 'with its zone'],
])('%j is a fault in the file', (given, message) => {
  const { error } = tokenMigrationSchema.safeParse({ url: 'https://old.example.com', until: '2030-01-31', ...given });
  expect(error.message).toContain(message);
});
