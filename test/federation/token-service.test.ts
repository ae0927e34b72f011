import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { decodeJwt, exportJWK, exportSPKI, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import * as oidc from 'openid-client';
import { afterAll, describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/config/values.js';
import { consentKind } from '../../src/realms/kinds/sessions.js';
import { addFederatedIdentity } from '../../src/realms/users/federated-identities.js';
import { openRealms } from '../../src/service/open-realms.js';
import { createLog } from '../../src/telemetry/log.js';
import { click, enrolApp, formsOf, titleOf } from '../accounts/fixture.js';
import { eventsOf } from '../audit/fixture.js';
import { alertOf, INVALID_GRANT, isLoginPage, PASSWORD } from '../identity/acme.js';
import { expectAccessible, watchPolicy } from '../support/accessibility.js';
import { App, admin, browserFor, CALLBACK, callbackFields } from '../support/app.js';
import { heading, openTab, press, signIn } from '../support/chromium.js';
import { Installation } from '../support/command.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';

const SECRET = 'a-secret';
const DEVICE = 'urn:ietf:params:oauth:grant-type:device_code';
const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
const ACCESS_TOKEN = 'urn:ietf:params:oauth:token-type:access_token';
const refusal = (error, status = 400) => ({ status, json: { error } });

const [own, next, stranger] = await Promise.all([1, 2, 3].map(() => generateKeyPair('ES256')));
const edwards = await generateKeyPair('Ed25519');
const jwkOf = async ({ publicKey }, kid) => ({ ...(await exportJWK(publicKey)), kid });
const published = { '/rolling': [await jwkOf(own, 'old')], '/issuer': [await jwkOf(own, 'issuer')] };
const outside = await serve(({ url }, response) => {
  response.writeHead(published[url] ? 200 : 503).end(JSON.stringify({ keys: published[url] }));
});
const provider = (keys) => ({
  type: 'oidc',
  clientId: 'ballast',
  issuer: outside + keys,
  jwksUrl: outside + keys,
  authorizationUrl: outside,
  tokenUrl: outside,
});

const web = { secret: SECRET, redirectUris: [CALLBACK], scopes: ['orders', 'billing', 'offline_access'] };
const MAPPED = [
  { name: 'authorities', from: 'realmRoles', prefix: 'ROLE_' },
  { name: 'authorities', from: 'clientRoles' },
  { name: 'org.id', value: '7' },
];
const usual = ['authorization_code', 'refresh_token'];
const acme = {
  tokens: { algorithm: 'ES256' },
  roles: ['staff', 'admin', 'nobody'],
  clientScopes: { orders: { description: 'Read your <orders>' } },
  identityProviders: { corp: provider('/issuer'), down: provider('/down') },
  clients: {
    shop: {
      ...web,
      grants: [...usual, 'password'],
      audience: ['api', 'partner'],
      roleScope: ['staff', 'ledger:read', 'api:call'],
    },
    other: { ...web, grants: ['password'], standardScopes: false, audience: ['narrow'] },
    kiosk: { ...web, grants: ['password'], audience: ['api'] },
    signer: { jwks: [await jwkOf(edwards, 'ed'), await exportSPKI(own.publicKey)], grants: ['client_credentials'] },
    rolling: { jwksUrl: `${outside}/rolling`, grants: ['client_credentials'] },
    unreachable: { jwksUrl: `${outside}/down`, grants: ['client_credentials'] },
    bank: { redirectUris: [CALLBACK], jwks: [await jwkOf(own, undefined)], requirePar: true },
    pusher: web,
    tv: { name: 'Acme TV', grants: ['device_code', 'refresh_token'] },
    console: { grants: ['device_code'], allowedRoles: ['nobody'] },
    partner: {
      ...web,
      name: 'Partner & Co',
      consent: true,
      audience: ['api'],
      grants: [...usual, 'password', 'device_code', 'token_exchange'],
      exchange: { audiences: ['ledger'] },
    },
    api: {
      ...web,
      accessTtl: '1h',
      roles: ['call'],
      claims: [{ name: 'tier', value: 'gold' }],
      grants: ['token_exchange'],
      exchange: {
        audiences: ['ledger', 'partner', 'vault'],
        issuers: ['corp', 'down'].map((alias) => ({ provider: alias, audience: 'acme-api' })),
      },
    },
    front: {
      ...web,
      grants: ['password', 'client_credentials'],
      audience: ['narrow'],
      claims: [...MAPPED, { name: 'org.pay', value: '9' }],
    },
    narrow: {
      ...web,
      grants: ['token_exchange'],
      roleScope: ['staff', 'ledger:read', 'api:call'],
      claims: [...MAPPED, { name: 'email', from: 'email' }],
      exchange: { audiences: ['ledger', 'narrow'], audienceOptional: true },
    },
    ledger: { roles: ['read', 'write'] },
    vault: { stepUp: { secondFactor: true } },
  },
};
const settings = {
  trustedProxies: ['127.0.0.1/32'],
  realms: { acme },
  gateway: {
    defaults: { realm: 'acme', upstream: await serveEcho() },
    routes: [
      { path: '/', clients: ['partner'] },
      { path: '/ledger', audience: 'ledger' },
    ],
  },
};
const ballast = await startInProcess(settings);
const { urls, installation } = ballast;
const { config } = loadConfig(installation.file, 'all', installation.variables);
const opened = await openRealms(config, installation.variables, {
  publicUrl: '',
  duty: 'command',
  log: createLog('error'),
});
afterAll(() => opened.close());
const { store } = await opened.realms.getEnabled('acme');

const [shop, other, kiosk, pusher, partner, api] = ['shop', 'other', 'kiosk', 'pusher', 'partner', 'api'].map(
  (id) => new App(urls, 'acme', id, SECRET),
);
const tv = new App(urls, 'acme', 'tv');
const { issuer } = shop;
const discover = (id, authentication) =>
  oidc.discovery(new URL(issuer), id, undefined, authentication, { execute: [oidc.allowInsecureRequests] });
const atGateway = async (token, path = '/') => (await send(urls.gateway + path, { headers: bearer(token) })).status;
const isActive = async (token) => (await api.post('token/introspect', { token })).json.active;

let users = 0;
async function newUser() {
  const roles = ['staff', 'admin', 'ledger:read', 'ledger:write', 'api:call'];
  const username = `user${++users}`;
  const user = { username, email: `${username}@acme.test`, password: PASSWORD, roles };
  return (await admin(urls, 'POST', '/realms/acme/users', user)).json;
}
const ada = await newUser();
async function signedIn({ username } = ada) {
  const browser = browserFor(urls);
  await browser.signIn(shop.authorizationUrl(), username, PASSWORD);
  return browser;
}
const exchange = (app, token, fields = {}) =>
  app.post('token', {
    grant_type: EXCHANGE,
    subject_token: token,
    subject_token_type: ACCESS_TOKEN,
    audience: 'ledger',
    ...fields,
  });
const poll = (app, { device_code }, fields = {}) => app.post('token', { grant_type: DEVICE, device_code, ...fields });
const seconds = () => Math.floor(Date.now() / SECOND);

test('the file refuses keys and policies that could not work', async () => {
  const pem = { format: 'pem', type: 'spki' };
  const weak = generateKeyPairSync('rsa', { modulusLength: 1024 }).publicKey.export(pem);
  const { privateKey } = generateKeyPairSync('ed25519');
  for (const [client, fault] of [
    [{ jwks: [weak] }, 'must be a public signing key'],
    [{ jwks: [privateKey.export({ format: 'jwk' })] }, 'must be a public signing key'],
    [{ jwks: [privateKey.export({ ...pem, type: 'pkcs8' })] }, 'must be a public signing key'],
    [{ jwks: ['missing.pem'] }, 'no such file'],
    [{ jwksUrl: 'http://app.test/keys' }, 'must start with https://'],
    [{ grants: ['token_exchange'], exchange: { audiences: ['a'] } }, 'token_exchange needs a secret'],
    [{ secret: SECRET, grants: ['token_exchange'] }, 'needs exchange.audiences'],
    [{ exchange: { audiences: ['a'], issuers: [{ provider: 'x', audience: 'y' }] } }, 'no oidc identity provider'],
  ]) {
    const { file, variables } = await Installation.create({ realms: { acme: { clients: { client } } } });
    expect(() => loadConfig(file, 'all', variables)).toThrow(fault);
  }
});

describe('private_key_jwt', () => {
  const claimsOf = (id) => ({ iss: id, sub: id, aud: issuer, jti: randomUUID(), iat: seconds(), exp: seconds() + 60 });
  const assertion = (claims = {}, { id = 'signer', key = own.privateKey, ...header } = {}) =>
    new SignJWT({ ...claimsOf(id), ...claims }).setProtectedHeader({ alg: 'ES256', ...header }).sign(key);
  const present = async (text, fields = {}) =>
    send(shop.endpoint('token'), {
      form: {
        grant_type: 'client_credentials',
        client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
        client_assertion: await text,
        ...fields,
      },
    });
  const REFUSED = refusal('invalid_client', 401);

  test('openid-client gets, introspects and revokes a token, with a PEM key or a JWK', async () => {
    for (const key of [own.privateKey, { key: edwards.privateKey, kid: 'ed' }]) {
      const client = await discover('signer', oidc.PrivateKeyJwt(key));
      const { access_token } = await oidc.clientCredentialsGrant(client);
      expect(await oidc.tokenIntrospection(client, access_token)).toMatchObject({ active: true, azp: 'signer' });
      await oidc.tokenRevocation(client, access_token);
      expect(await isActive(access_token)).toBe(false);
    }
  });

  test("what Keycloak's clients send works too", async () => {
    const older = { aud: shop.endpoint('token'), exp: seconds() + 3600 };
    expect((await present(assertion(older, { kid: 'a digest of the key' }))).status).toBe(200);
    expect((await present(assertion({ aud: [issuer], iat: undefined }))).status).toBe(200);
  });

  test.each([
    ['another key', () => assertion({}, { key: stranger.privateKey }), 'not signed'],
    ['no signature', () => new UnsecuredJWT(claimsOf('signer')).encode(), 'asymmetric'],
    ['a shared secret', () => assertion({}, { id: 'shop', alg: 'HS256', key: Buffer.from(SECRET) }), 'asymmetric'],
    ['a client with no keys', () => assertion({}, { id: 'tv' }), 'not signed'],
    ['another iss', () => assertion({ iss: 'shop' }), 'iss and sub'],
    ['another audience', () => assertion({ aud: `${issuer}2` }), 'only aud'],
    ['a second audience', () => assertion({ aud: [issuer, 'https://other.test'] }), 'only aud'],
    [
      'a type, and no issuer',
      () => assertion({ aud: shop.endpoint('token') }, { typ: 'client-authentication+jwt' }),
      'aud',
    ],
    ['no jti', () => assertion({ jti: undefined }), 'no jti'],
    ['no exp', () => assertion({ exp: undefined }), 'no exp'],
    ['a past exp', () => assertion({ exp: seconds() - 60 }), 'expired'],
    ['a far exp', () => assertion({ exp: seconds() + 86_400 }), 'lasts longer'],
    ['an old iat', () => assertion({ iat: seconds() - 600 }), 'older than'],
    ['a future nbf', () => assertion({ nbf: seconds() + 600 }), 'not valid yet'],
    ['no JWT', () => 'text', 'must be a JWT'],
  ])('an assertion with %s is refused', async (_, make, cause) => {
    const reply = await present(make());
    expect(reply).toMatchObject(REFUSED);
    expect(reply.json.error_description).toContain(cause);
  });

  test('it works once, alone, and is needed', async () => {
    const text = await assertion();
    const replies = await Promise.all([1, 2, 3].map(() => present(text)));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
    expect(await present(assertion(), { client_secret: SECRET })).toMatchObject(refusal('invalid_request'));
    expect(await new App(urls, 'acme', 'bank').post('revoke', { token: 'any' })).toMatchObject(REFUSED);
  });

  test('fetched keys roll over, and an outage is a 503', async () => {
    const signedWith = ({ privateKey }, kid) => present(assertion({}, { id: 'rolling', key: privateKey, kid }));
    expect((await signedWith(own, 'old')).status).toBe(200);
    published['/rolling'] = [await jwkOf(next, 'new')];
    skipAhead(10 * SECOND);
    expect((await signedWith(next, 'new')).status).toBe(200);
    expect(await signedWith(own, 'old')).toMatchObject(REFUSED);
    expect(await present(assertion({}, { id: 'unreachable' }))).toMatchObject(refusal('temporarily_unavailable', 503));
  });
});

describe('pushed requests', () => {
  const push = (fields = {}) =>
    pusher.post('ext/par/request', Object.fromEntries(new URL(pusher.authorizationUrl(fields)).searchParams));
  async function pushedUrl(fields = {}, client_id = 'pusher') {
    const { request_uri } = (await push(fields)).json;
    return `${pusher.endpoint('auth')}?${new URLSearchParams({ client_id, request_uri })}`;
  }
  const UNUSABLE = { status: 400, text: expect.stringContaining('request_uri has expired') };

  test('openid-client signs in, and the browser can add nothing', async () => {
    const client = await discover('bank', oidc.PrivateKeyJwt(own.privateKey));
    const url = await oidc.buildAuthorizationUrlWithPAR(client, {
      redirect_uri: CALLBACK,
      scope: 'openid',
      state: 's',
    });
    const { headers } = await browserFor(urls).signIn(`${url}&state=t&prompt=none`, ada.username, PASSWORD);
    const tokens = await oidc.authorizationCodeGrant(client, new URL(headers.location), { expectedState: 's' });
    expect(tokens.claims().sub).toBe(ada.id);
  });

  test('a slow login with a reload works, and then the request is spent', async () => {
    const [browser, url] = [browserFor(urls), await pushedUrl({ ui_locales: 'de' })];
    await browserFor(urls).open(url);
    const first = await browser.open(url);
    expect(titleOf(first)).toBe('Anmelden');
    skipAhead(HOUR);
    const answer = await browser.signIn(first.url, ada.username, PASSWORD);
    expect((await pusher.redeem(answer)).status).toBe(200);
    expect(await browser.open(first.url)).toMatchObject(UNUSABLE);
  });

  test('a request_uri is for one client, one answer and one minute', async () => {
    const [browser, url, late] = [await signedIn(), await pushedUrl(), await pushedUrl()];
    expect(await browser.open(await pushedUrl({}, 'shop'))).toMatchObject(UNUSABLE);
    expect(await browser.open(url.slice(0, -4))).toMatchObject(UNUSABLE);
    const replies = await Promise.all([browser.open(url), browser.open(url)]);
    expect(replies.map(({ status }) => status).sort()).toEqual([303, 400]);
    skipAhead(MINUTE);
    expect(await browser.open(late)).toMatchObject(UNUSABLE);
  });

  test('the push is checked, and requirePar leaves no other way', async () => {
    expect(await push()).toMatchObject({ status: 201, json: { expires_in: 60 } });
    expect(await push({ client_secret: 'wrong' })).toMatchObject(refusal('invalid_client', 401));
    for (const fields of [
      { redirect_uri: 'https://other.test/' },
      { request_uri: 'urn:x' },
      { pad: 'x'.repeat(9000) },
    ]) {
      expect(await push(fields)).toMatchObject(refusal('invalid_request'));
    }
    const forged = { client_id: 'bank', ballast_push: JSON.stringify({ id: 'mine', at: Date.now() }) };
    expect(callbackFields(await browserFor(urls).open(pusher.authorizationUrl(forged))).error).toBe('invalid_request');
  });
});

describe('the device grant', () => {
  const start = async (app = tv, fields = {}) => (await app.post('auth/device', { scope: 'openid', ...fields })).json;

  test('openid-client gets tokens once, after a code typed loosely and a login', async () => {
    const client = await discover('tv', oidc.None());
    const started = await oidc.initiateDeviceAuthorization(client, { scope: 'openid' });
    const browser = browserFor(urls);
    const user_code = started.user_code.toLowerCase().replace('-', ' ');
    const login = await browser.submit(await browser.open(started.verification_uri), { user_code });
    const question = await browser.submit(login, { username: ada.username, password: PASSWORD });
    expect(question.text).toContain(started.user_code);
    expect(titleOf(await click(browser, question, 'Allow'))).toBe('Your device is connected');

    expect(await poll(partner, started)).toMatchObject(INVALID_GRANT);
    const tokens = await oidc.pollDeviceAuthorizationGrant(client, { ...started, interval: 0.01 });
    expect(tokens.claims()).toMatchObject({ sub: ada.id, aud: 'tv' });
    expect(await poll(tv, started)).toMatchObject(INVALID_GRANT);
    expect((await tv.refresh(tokens.refresh_token)).status).toBe(200);
    expect((await browser.open(started.verification_uri_complete)).status).toBe(400);
  });

  test('a session approves nothing by itself; polls wait, slow down, and hear of denial and expiry', async () => {
    const [browser, started, forgotten] = [await signedIn(), await start(), await start()];
    const question = await browser.open(started.verification_uri_complete);
    expect(titleOf(question)).toBe('Connect Acme TV on your device?');
    await browser.submit(question, { decision: 'allow' });
    expect(await poll(tv, started)).toMatchObject(refusal('authorization_pending'));
    skipAhead(-MINUTE);
    expect(await poll(tv, started)).toMatchObject(refusal('slow_down'));
    skipAhead(MINUTE + 5 * SECOND);
    expect(await poll(tv, started)).toMatchObject(refusal('authorization_pending'));
    await click(browser, question, 'Deny');
    expect((await click(browser, question, 'Allow')).status).toBe(400);
    expect(await poll(tv, started)).toMatchObject(refusal('access_denied'));
    skipAhead(10 * MINUTE);
    expect(await poll(tv, forgotten)).toMatchObject(refusal('expired_token'));
    expect((await browser.open(forgotten.verification_uri_complete)).status).toBe(400);
  });

  test("the usual steps, the client's roles and PKCE all hold", async () => {
    const browser = await signedIn();
    const stepUp = await browser.open((await start(tv, { acr_values: '2' })).verification_uri_complete);
    expect(stepUp.url).toContain('/login-actions/step');

    const limited = new App(urls, 'acme', 'console');
    const barred = await start(limited);
    expect((await browser.open(barred.verification_uri_complete)).status).toBe(403);
    expect(await poll(limited, barred)).toMatchObject(refusal('access_denied'));
    expect(await shop.post('auth/device', {})).toMatchObject(refusal('unauthorized_client'));

    const bound = await start(tv, Object.fromEntries(new URL(tv.authorizationUrl()).searchParams));
    await click(browser, await browser.open(bound.verification_uri_complete), 'Allow');
    expect(await poll(tv, bound)).toMatchObject(INVALID_GRANT);
    const replies = await Promise.all([1, 2, 3].map(() => poll(tv, bound, { code_verifier: tv.verifier })));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 400, 400]);
  });

  test('guesses and starts are limited for each address', async () => {
    const headers = { 'x-forwarded-for': '192.0.2.7' };
    const { user_code } = await start();
    const guess = (code) => send(`${issuer}/device`, { form: { user_code: code }, headers });
    const guesses = await Promise.all(Array.from({ length: 12 }, () => guess('AAAA-AAAA')));
    expect(guesses.filter(({ status }) => status === 400)).toHaveLength(10);
    expect(alertOf(await guess(user_code))).toContain('Too many');
    expect((await send(`${issuer}/device`, { form: { user_code } })).status).toBe(303);

    for (let count = 0; count < 60; count++) await tv.post('auth/device', {}, headers);
    expect(await tv.post('auth/device', {}, headers)).toMatchObject(refusal('slow_down', 429));
  });
});

describe('consent', () => {
  const ask = (browser, fields) => browser.open(partner.authorizationUrl(fields));
  const agree = async (browser, fields) =>
    (await partner.redeem(await click(browser, await ask(browser, fields), 'Allow'))).json;
  const withdraw = async (browser) => click(browser, await browser.open(`${issuer}/account`), 'Withdraw access');

  test('openid-client gets tokens after it, and it is remembered by user and scope', async () => {
    const client = await discover('partner', oidc.ClientSecretBasic(SECRET));
    const url = oidc.buildAuthorizationUrl(client, { redirect_uri: CALLBACK, scope: 'openid orders', prompt: 'login' });
    const [browser, user] = [browserFor(urls), await newUser()];
    const question = await browser.signIn(url.href, user.username, PASSWORD);
    expect(question.text).toContain('Allow Partner &amp; Co');
    expect(question.text).toContain('Read your &lt;orders');
    const { headers } = await click(browser, question, 'Allow');
    expect((await oidc.authorizationCodeGrant(client, new URL(headers.location))).claims().sub).toBe(user.id);

    const silently = async (scope, from = browser) => callbackFields(await ask(from, { prompt: 'none', scope }));
    expect(await silently('orders')).toHaveProperty('code');
    expect((await silently('billing')).error).toBe('consent_required');
    expect((await silently('orders', await signedIn())).error).toBe('consent_required');
    await agree(browser, { scope: 'billing' });
    expect(await silently('orders billing')).toHaveProperty('code');
    expect(await agree(browser, { prompt: 'consent' })).toHaveProperty('access_token');
  });

  test("a denial, a forged post, another's page and an old page give nothing", async () => {
    const [browser, another] = [await signedIn(), await signedIn(await newUser())];
    const question = await ask(browser, { state: 's' });
    expect(callbackFields(await click(browser, question, 'Deny'))).toMatchObject({
      error: 'access_denied',
      state: 's',
    });
    const isAskedAgain = (reply) => formsOf(reply, 'Allow').length === 1;
    expect(isAskedAgain(await browser.submit(question, { decision: 'allow' }))).toBe(true);
    expect(isAskedAgain(await click(another, question, 'Allow'))).toBe(true);
    expect(isLoginPage(await click(browserFor(urls), question, 'Allow'))).toBe(true);
    skipAhead(11 * MINUTE);
    expect(isAskedAgain(await click(browser, question, 'Allow'))).toBe(true);
  });

  test('the password grant and exchange need it, and a device asks for it', async () => {
    const user = await newUser();
    const { access_token } = (await shop.passwordGrant(user.username, PASSWORD)).json;
    const ways = async () => [
      (await partner.passwordGrant(user.username, PASSWORD)).status,
      (await exchange(partner, access_token)).status,
      (await exchange(api, access_token, { audience: 'partner' })).status,
    ];
    expect(await ways()).toEqual([400, 400, 400]);
    const [browser, started] = [await signedIn(user), (await partner.post('auth/device', { scope: 'openid' })).json];
    await click(browser, await browser.open(started.verification_uri_complete), 'Allow');
    expect(await ways()).toEqual([200, 200, 200]);
    expect(await partner.passwordGrant(user.username, PASSWORD, 'orders')).toMatchObject(INVALID_GRANT);
    await withdraw(browser);
    expect(await poll(partner, started)).toMatchObject(INVALID_GRANT);
  });

  test('a withdrawal ends codes and tokens, at the gateway too, and new consent brings none back', async () => {
    const browser = await signedIn(await newUser());
    const tokens = await agree(browser, { scope: 'openid offline_access' });
    const { access_token: exchanged } = (await exchange(api, tokens.access_token)).json;
    const code = await ask(browser);
    const passing = async () => [await atGateway(tokens.access_token), await atGateway(exchanged, '/ledger')];
    expect(await passing()).toEqual([200, 200]);
    expect((await withdraw(browser)).text).not.toContain('Partner');
    const again = await agree(browser, { scope: 'openid offline_access' });
    await expect.poll(passing).toEqual([401, 401]);
    expect([await isActive(tokens.access_token), await isActive(exchanged)]).toEqual([false, false]);
    expect(await partner.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
    expect(await partner.redeem(code)).toMatchObject(INVALID_GRANT);
    const consents = await eventsOf(urls, 'acme', { type: 'consent.*', userId: decodeJwt(tokens.access_token).sub });
    expect(consents.map(({ type }) => type)).toEqual(['consent.given', 'consent.withdrawn', 'consent.given']);
    expect(await atGateway((await partner.refresh(again.refresh_token)).json.access_token)).toBe(200);
  });

  test('it goes with its user', async () => {
    const user = await newUser();
    await agree(await signedIn(user));
    const stored = () => store.find(consentKind, { where: { user_id: user.id } });
    expect(await stored()).toHaveLength(1);
    await admin(urls, 'DELETE', `/realms/acme/users/${user.id}`);
    await expect.poll(stored).toEqual([]);
  });
});

describe('token exchange', () => {
  const login = async (app = shop, { username } = ada) =>
    (await app.passwordGrant(username, PASSWORD, 'openid orders')).json;

  function disableKiosk() {
    acme.clients.kiosk.enabled = false;
    return ballast.reconfigure(settings);
  }

  test('openid-client gets a token that has no more of anything', async () => {
    const { access_token } = await login();
    const client = await discover('api', oidc.ClientSecretPost(SECRET));
    const asked = {
      subject_token: access_token,
      subject_token_type: ACCESS_TOKEN,
      audience: 'ledger',
      scope: 'orders',
    };
    const reply = await oidc.genericGrantRequest(client, EXCHANGE, asked);
    expect(reply).toMatchObject({ issued_token_type: ACCESS_TOKEN, scope: 'orders' });
    expect(reply).not.toHaveProperty('refresh_token');
    const { sub, sid, exp, acr, auth_time } = decodeJwt(access_token);
    const claims = await oidc.tokenIntrospection(client, reply.access_token);
    expect(claims).toMatchObject({ sub, sid, exp, acr, auth_time, aud: 'ledger', azp: 'api' });
    expect([claims.realm_access, claims.resource_access]).toEqual([
      { roles: ['staff'] },
      { ledger: { roles: ['read'] } },
    ]);
    expect([claims.email, claims.tier]).toEqual([undefined, undefined]);
    expect([await atGateway(reply.access_token, '/ledger'), await atGateway(reply.access_token)]).toEqual([200, 401]);
    expect(await exchange(api, reply.access_token, { scope: 'email' })).toMatchObject(refusal('invalid_scope'));
  });

  test("mapped roles, nested claims and the profile are narrowed too, and a service's scopes carry over", async () => {
    const [front, narrow] = ['front', 'narrow'].map((id) => new App(urls, 'acme', id, SECRET));
    const exchanged = async (token, fields) => (await exchange(narrow, token, fields)).json.access_token;
    const { authorities, org, aud } = decodeJwt(
      await exchanged((await login(front)).access_token, { audience: undefined }),
    );
    expect({ authorities, org, aud }).toEqual({
      authorities: ['ROLE_staff', 'read'],
      org: { id: '7' },
      aud: ['ledger', 'narrow'],
    });

    const bare = await exchanged((await login(other)).access_token);
    expect((await send(`${narrow.issuer}/account`, { headers: bearer(bare) })).json).toEqual({ id: ada.id });
    const own = await front.post('token', { grant_type: 'client_credentials', scope: 'orders' });
    expect(decodeJwt(await exchanged(own.json.access_token, { scope: 'orders' })).scope).toBe('orders');
  });

  test('whatever the policy does not name is refused', async () => {
    const tokens = await login();
    for (const [fields, error] of [
      [{ audience: 'shop' }, 'invalid_target'],
      [{ resource: 'https://ledger.test' }, 'invalid_target'],
      [{ audience: undefined }, 'invalid_request'],
      [{ audience: 'vault' }, 'invalid_request'],
      [{ scope: 'billing' }, 'invalid_scope'],
      [{ subject_token: tokens.id_token }, 'invalid_request'],
      [{ subject_token: tokens.refresh_token }, 'invalid_request'],
      [{ subject_token: (await login(other)).access_token }, 'invalid_request'],
      [{ requested_subject: 'admin' }, 'invalid_request'],
      [{ requested_token_type: 'urn:ietf:params:oauth:token-type:refresh_token' }, 'invalid_request'],
    ]) {
      expect(await exchange(api, tokens.access_token, fields), Object.keys(fields)[0]).toMatchObject(refusal(error));
    }
    expect(await exchange(shop, tokens.access_token)).toMatchObject(refusal('unauthorized_client'));
    let token = tokens.access_token;
    for (let count = 0; count < 5; count++) token = (await exchange(api, token)).json.access_token;
    expect((await exchange(api, token)).json.error_description).toContain('at most 5');
  });

  test.each([
    ['session', shop, ({ refresh_token }) => shop.post('logout', { refresh_token })],
    ['grant', shop, ({ refresh_token }) => shop.post('revoke', { token: refresh_token })],
    ['token', shop, ({ access_token }) => shop.post('revoke', { token: access_token })],
    ['client', kiosk, disableKiosk],
  ])("it dies with the subject's %s, at the gateway too", async (_, app, end) => {
    const tokens = await login(app);
    const first = (await exchange(api, tokens.access_token)).json.access_token;
    const second = (await exchange(api, first)).json.access_token;
    expect(await atGateway(second, '/ledger')).toBe(200);
    await end(tokens);
    await expect.poll(() => atGateway(second, '/ledger')).toBe(401);
    expect(await isActive(second)).toBe(false);
    expect(await exchange(api, tokens.access_token)).toMatchObject(refusal('invalid_request'));
  });

  test('it dies with a client that it passed through and that is deleted', async () => {
    const policy = { grants: ['token_exchange'], exchange: { audiences: ['api'] } };
    await admin(urls, 'POST', '/realms/acme/clients', { id: 'relay', secret: SECRET.repeat(4), ...policy });
    await admin(urls, 'POST', '/realms/acme/clients', { id: 'start', grants: ['password'], audience: ['relay'] });
    const { access_token } = await login(new App(urls, 'acme', 'start'));
    const relay = new App(urls, 'acme', 'relay', SECRET.repeat(4));
    const first = (await exchange(relay, access_token, { audience: 'api' })).json.access_token;
    const second = (await exchange(api, first)).json.access_token;
    expect(await isActive(second)).toBe(true);
    await admin(urls, 'DELETE', '/realms/acme/clients/relay');
    expect(await isActive(second)).toBe(false);
  });

  describe('from an outside issuer', () => {
    const present = async (claims, key = own.privateKey) => {
      const usual = { iss: `${outside}/issuer`, aud: 'acme-api', iat: seconds(), exp: seconds() + 120 };
      const jwt = new SignJWT({ ...usual, ...claims }).setProtectedHeader({ alg: 'ES256', kid: 'issuer' });
      return exchange(api, await jwt.sign(key), { subject_token_type: 'urn:ietf:params:oauth:token-type:jwt' });
    };
    async function linkedUser() {
      const user = await newUser();
      const link = { userId: user.id, alias: 'corp', subject: user.username };
      await store.transact((transaction) => addFederatedIdentity(transaction, link));
      return user;
    }

    test('a linked user gets a token that ends no later, in one session that can be ended', async () => {
      const user = await linkedUser();
      const outsider = { sub: user.username, exp: seconds() + 120, auth_time: seconds() - 900 };
      const { access_token } = (await present(outsider)).json;
      expect(decodeJwt(access_token)).toMatchObject({ ...outsider, sub: user.id, aud: 'ledger', acr: '1' });
      await present(outsider);
      const logins = await eventsOf(urls, 'acme', { userId: user.id, type: 'login.*' });
      expect(logins.filter(({ protocol }) => protocol === 'token_exchange')).toHaveLength(1);
      const sessions = `/realms/acme/users/${user.id}/sessions`;
      expect((await admin(urls, 'GET', sessions)).json.items).toHaveLength(1);
      await admin(urls, 'DELETE', sessions);
      await expect.poll(() => atGateway(access_token, '/ledger')).toBe(401);
    });

    test('a token opens no second session once its first has ended, and a new token does', async () => {
      const { username: sub, id } = await linkedUser();
      const outsider = { sub, iat: seconds(), exp: seconds() + 120 };
      expect((await present(outsider)).status).toBe(200);
      await admin(urls, 'DELETE', `/realms/acme/users/${id}/sessions`);
      // Signed anew, so the same claims have another signature.
      expect(await present(outsider)).toMatchObject(refusal('invalid_request'));
      expect((await present({ ...outsider, jti: 'later' })).status).toBe(200);
      expect(await present(outsider)).toMatchObject(refusal('invalid_request'));
    });

    test('a token whose session has idled out opens another, and none once that is ended', async () => {
      const { username: sub, id } = await linkedUser();
      const outsider = { sub, iat: seconds(), exp: seconds() + (20 * DAY) / SECOND };
      const first = decodeJwt((await present(outsider)).json.access_token);
      skipAhead(15 * DAY);
      const { sid } = decodeJwt((await present(outsider)).json.access_token);
      expect(sid).not.toBe(first.sid);
      expect((await admin(urls, 'DELETE', `/realms/acme/users/${id}/sessions/${sid}`)).status).toBe(204);
      expect(await present(outsider)).toMatchObject(refusal('invalid_request'));
    });

    test('nobody else does, and no step is skipped', async () => {
      const { username: sub, id } = await linkedUser();
      const REFUSED = refusal('invalid_request');
      for (const claims of [
        { sub: ada.id, email: 'user1@acme.test', email_verified: true },
        { sub, aud: 'ballast' },
        { sub, iss: 'https://other.test' },
        { sub, exp: seconds() - 5 },
        { sub, events: {} },
      ]) {
        expect(await present(claims), JSON.stringify(claims)).toMatchObject(REFUSED);
      }
      expect(await present({ sub }, stranger.privateKey)).toMatchObject(REFUSED);
      expect(await present({ sub, iss: `${outside}/down` })).toMatchObject(refusal('temporarily_unavailable', 503));
      await admin(urls, 'PATCH', `/realms/acme/users/${id}`, { enabled: false });
      expect(await present({ sub })).toMatchObject(REFUSED);

      const careful = await linkedUser();
      await enrolApp(shop, careful.username);
      expect(await present({ sub: careful.username })).toMatchObject(REFUSED);
    });
  });
});

describeWith(['chromium'], 'in Chromium', () => {
  test('a user connects a device, sees the consent page and withdraws', async () => {
    const [tab, user] = [await openTab(), await newUser()];
    const started = (await partner.post('auth/device', { scope: 'openid orders offline_access' })).json;
    await watchPolicy(tab);
    await tab.goto(started.verification_uri);
    await tab.getByLabel('Code').fill('wrong');
    await press(tab, 'Continue');
    await expectAccessible(tab, 'device-code');
    await tab.getByLabel('Code').fill(started.user_code);
    await press(tab, 'Continue');
    await signIn(tab, user.username, PASSWORD);
    await tab.reload();
    await expectAccessible(tab, 'device-approval');
    await press(tab, 'Allow');
    expect(await heading(tab)).toBe('Your device is connected');
    const { access_token } = (await poll(partner, started)).json;

    await tab.goto(partner.authorizationUrl({ scope: 'openid billing' }));
    await expectAccessible(tab, 'consent');
    await tab.goto(`${issuer}/account`);
    await expectAccessible(tab, 'account-apps');
    expect(await isActive(access_token)).toBe(true);
    await press(tab, 'Withdraw access');
    expect(await isActive(access_token)).toBe(false);
  });
});
