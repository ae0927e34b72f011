import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { App, browserFor, callbackFields } from '../support/app.js';
import { send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { formAction } from '../support/plain-browser.js';
import { ACME, appsOf, CLIENTS, INVALID_GRANT, isLoginPage, PASSWORD } from './acme.js';

const PUBLIC_URL = 'https://login.example.test/auth';
const realms = {
  acme: ACME,
  globex: { ...ACME, users: [{ username: 'ada', password: 'another password' }] },
  'Ünï Corp': ACME,
  proxied: { ...ACME, publicUrl: PUBLIC_URL },
  changing: ACME,
  origins: { ...ACME, clients: { ...CLIENTS, listed: { grants: ['password'], webOrigins: ['https://listed.test'] } } },
};
const ballast = await startInProcess({ trustedProxies: ['127.0.0.1'], realms });
const { urls } = ballast;
const [acme, globex] = [appsOf(urls).shop, appsOf(urls, 'globex').shop];

describe('two realms with the same names in both', () => {
  test('keep their passwords apart', async () => {
    expect(await globex.passwordGrant('ada', PASSWORD)).toMatchObject(INVALID_GRANT);
    expect((await globex.passwordGrant('ada', 'another password')).status).toBe(200);
  });

  test("honour none of each other's tokens", async () => {
    const { access_token, refresh_token, id_token } = await acme.signIn('ada', PASSWORD);
    expect((await globex.userinfo(access_token)).status).toBe(401);
    expect(await globex.refresh(refresh_token)).toMatchObject(INVALID_GRANT);
    expect(await globex.post('logout', { refresh_token })).toMatchObject(INVALID_GRANT);
    expect((await send(`${globex.endpoint('logout')}?id_token_hint=${id_token}`)).status).toBe(400);
    for (const token of [access_token, refresh_token]) {
      expect((await globex.post('token/introspect', { token })).json).toEqual({ active: false });
      await globex.post('revoke', { token });
    }
    expect((await acme.userinfo(access_token)).status).toBe(200);
  });

  test("honour none of each other's codes, cookies and forms", async () => {
    const browser = browserFor(urls);
    const page = await browser.open(acme.authorizationUrl());
    const code = await browser.submit(page, { username: 'ada', password: PASSWORD });
    const headers = { cookie: browser.cookieHeader(acme.authorizationUrl()) };
    const form = { username: 'ada', password: 'another password' };
    expect(await globex.redeem(code, { code_verifier: acme.verifier })).toMatchObject(INVALID_GRANT);
    expect(isLoginPage(await send(globex.authorizationUrl(), { headers }))).toBe(true);
    expect((await send(formAction(page).replace('/acme/', '/globex/'), { headers, form })).status).toBe(400);
  });
});

test('a realm whose name needs escaping keeps its session', async () => {
  const { shop, mobile } = appsOf(urls, 'Ünï Corp');
  const browser = browserFor(urls);
  expect(decodeJwt((await shop.signIn('ada', PASSWORD, {}, browser)).id_token).iss).toBe(shop.issuer);
  expect(callbackFields(await browser.open(mobile.authorizationUrl()))).toHaveProperty('code');
});

test.each(['nowhere', 'ACME', 'acme%00', '__proto__'])('the realm %s is not found', async (name) => {
  expect((await send(`${urls.identity}/realms/${name}/.well-known/openid-configuration`)).status).toBe(404);
});

test.each([
  ['keeps', '/auth'],
  ['strips', ''],
])('behind a proxy that %s the path, every address comes from publicUrl and none from Host', async (_verb, path) => {
  const issuer = `${PUBLIC_URL}/realms/proxied`;
  const local = urls.identity + path;
  const { shop } = appsOf({ ...urls, identity: local }, 'proxied');
  const forged = { host: 'evil.test', 'x-forwarded-host': 'evil.test', 'x-forwarded-proto': 'http' };

  const discovery = (await send(`${shop.issuer}/.well-known/openid-configuration`, { headers: forged })).json;
  const addresses = Object.values(discovery).filter((value) => typeof value === 'string');
  expect(discovery.issuer).toBe(issuer);
  expect(addresses.filter((address) => !address.startsWith(issuer))).toEqual([]);

  const page = await send(shop.authorizationUrl(), { headers: forged });
  const [action, query] = formAction(page).split('?');
  expect(action).toBe(`${issuer}/login`);
  const back = await send(`${shop.issuer}/login?${query}`, {
    form: { username: 'ada', password: PASSWORD },
    headers: { ...forged, origin: 'https://login.example.test', cookie: page.headers['set-cookie'][0].split(';')[0] },
  });
  expect(back.headers['set-cookie'][0]).toMatch(/^__Host-ballast_sso~.*; Path=\/; HttpOnly; Secure; SameSite=None$/);
  expect(callbackFields(back).iss).toBe(issuer);
  expect(decodeJwt((await shop.redeem(back)).json.access_token).iss).toBe(issuer);
});

test.each([
  ['listed', 'https://listed.test', 'https://listed.test'],
  ['listed', 'https://app.test', undefined],
  ['shop', 'https://app.test', 'https://app.test'],
  ['shop', 'https://listed.test', undefined],
])("the client %s shares a reply with %s only if that origin is the client's own", async (id, origin, shared) => {
  const app = new App(urls, 'origins', id, CLIENTS[id]?.secret);
  const reply = await app.post('token', { grant_type: 'password', username: 'ada', password: PASSWORD }, { origin });
  expect([reply.status, reply.headers['access-control-allow-origin']]).toEqual([200, shared]);
});

test('disabling a client ends its tokens for good, and leaves the session to the others', async () => {
  const { shop, mobile } = appsOf(urls, 'changing');
  const browser = browserFor(urls);
  const tokens = await shop.signIn('ada', PASSWORD, {}, browser);
  const clients = { ...CLIENTS, shop: { ...CLIENTS.shop, enabled: false } };
  await ballast.reconfigure({ realms: { ...realms, changing: { ...ACME, clients } } });
  expect((await browser.open(shop.authorizationUrl())).status).toBe(400);
  expect((await shop.refresh(tokens.refresh_token)).json.error).toBe('invalid_client');

  await ballast.reconfigure({ realms });
  expect((await shop.userinfo(tokens.access_token)).status).toBe(401);
  expect(await shop.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
  expect((await mobile.redeem(await browser.open(mobile.authorizationUrl()))).status).toBe(200);
});
