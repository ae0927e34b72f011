/** What apps that were written for Keycloak rely on. test/peers/keycloak/protocol.test.ts shows that Keycloak does the same. */

import { createHash, createPublicKey, X509Certificate } from 'node:crypto';
import { jwtVerify } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { App, browserFor, callbackFields } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import type { PlainBrowser } from '../support/plain-browser.js';
import { hiddenFields } from '../support/plain-browser.js';
import { ACME, appsOf, CLIENTS, PASSWORD } from './acme.js';

let urls: Urls;
let shop: App;
let browser: PlainBrowser;

beforeAll(async () => {
  const clients = { ...CLIENTS, spa: { redirectUris: ['https://spa.test/*', 'http://127.0.0.1/*'] } };
  const realms = { acme: { ...ACME, clients }, curved: { ...ACME, tokens: { algorithm: 'ES256' } } };
  ({ urls } = await startInProcess({ realms }));
  ({ shop } = appsOf(urls));
  browser = browserFor(urls);
  await shop.signIn('ada', PASSWORD, {}, browser);
});

function spaAt(address: string): App {
  return new App(urls, 'acme', 'spa', undefined, address);
}

describe('under a wildcard', () => {
  test.each([
    ['http://127.0.0.1:40123/done', 'query', 'http://127.0.0.1:40123/done?…'],
    ['https://spa.test/#/inbox', 'query', 'https://spa.test/?…#/inbox'],
    ['https://spa.test/?x=1#/inbox?y=2', 'query', 'https://spa.test/?x=1&…#/inbox?y=2'],
    ['https://spa.test/#/inbox?y=2', 'query', 'https://spa.test/?…#/inbox?y=2'],
    ['https://spa.test/#/inbox', 'fragment', 'https://spa.test/#/inbox&…'],
    ['https://spa.test/?region=CA#', 'fragment', 'https://spa.test/?region=CA#…'],
    ['https://spa.test/#/orders?state=open', 'fragment', 'https://spa.test/#/orders?state=open&…'],
  ])('%s gets a code by %s', async (address, response_mode, expected) => {
    const spa = spaAt(address);
    const { location = '' } = (await browser.open(spa.authorizationUrl({ response_mode }))).headers;
    const [answer = '', code] = /code=([^&]+)[^#]*/.exec(location) ?? [];
    expect(location.replace(answer, '…')).toBe(expected);
    const fields = { grant_type: 'authorization_code', code, redirect_uri: address, code_verifier: spa.verifier };
    expect((await spa.post('token', fields)).status).toBe(200);
  });

  test('a form is posted to the address with its fragment', async () => {
    const page = await browser.open(spaAt('https://spa.test/#/inbox').authorizationUrl({ response_mode: 'form_post' }));
    expect(page.text).toContain('action="https://spa.test/#/inbox"');
    expect(hiddenFields(page)).toHaveProperty('code');
  });

  test.each([
    ['https://spa.test/?code=planted', 'query'],
    ['https://spa.test/?x=1&%73tate=planted', 'query'],
    ['https://spa.test/?iss=https://other.test', 'query'],
    ['https://spa.test/?session_state=planted', 'fragment'],
    ['https://spa.test/?code=planted', 'form_post'],
    ['https://spa.test/#code=planted', 'query'],
    ['https://spa.test/#/inbox&code=planted', 'fragment'],
  ])('%s, which holds an answer already, is refused', async (address, response_mode) => {
    expect((await browser.open(spaAt(address).authorizationUrl({ response_mode }))).status).toBe(400);
  });
});

test('the code comes with session_state', async () => {
  const redirect = await browser.open(shop.authorizationUrl());
  expect(callbackFields(redirect).session_state).toBe((await shop.redeem(redirect)).json.session_state);
});

test('a logout by an offline token also ends the login that it came from', async () => {
  const own = browserFor(urls);
  const { refresh_token } = await shop.signIn('bob', PASSWORD, { scope: 'openid offline_access' }, own);
  expect((await shop.post('logout', { refresh_token })).status).toBe(204);
  expect(callbackFields(await own.open(shop.authorizationUrl({ prompt: 'none' }))).error).toBe('login_required');
});

test.each(['acme', 'curved'])('the realm %s describes itself, with the key that signs its tokens', async (realm) => {
  const app = appsOf(urls, realm).shop;
  const { json } = await send(app.issuer);
  expect(json).toEqual({
    realm,
    public_key: expect.any(String),
    'token-service': `${app.issuer}/protocol/openid-connect`,
    'account-service': `${app.issuer}/account`,
    'tokens-not-before': 0,
  });
  const key = createPublicKey({ key: Buffer.from(json.public_key, 'base64'), format: 'der', type: 'spki' });
  const token = (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
  expect((await jwtVerify(token, key)).payload.iss).toBe(app.issuer);
  expect((await send(`${app.issuer}-none`)).status).toBe(404);
});

test('an RSA key comes with its certificate', async () => {
  const [key] = (await send(shop.endpoint('certs'))).json.keys;
  const certificate = new X509Certificate(Buffer.from(key.x5c[0], 'base64'));
  const thumbprint = (algorithm: string) => createHash(algorithm).update(certificate.raw).digest('base64url');
  expect(key).toMatchObject({
    ...certificate.publicKey.export({ format: 'jwk' }),
    x5t: thumbprint('sha1'),
    'x5t#S256': thumbprint('sha256'),
  });
});

test.each([
  '/.well-known/oauth-authorization-server/realms/acme',
  '/realms/acme/.well-known/oauth-authorization-server',
])('discovery is also at %s', async (path) => {
  expect((await send(urls.identity + path)).json.issuer).toBe(shop.issuer);
});

test('an address may end in a slash', async () => {
  expect((await send(`${shop.issuer}/`)).json.realm).toBe('acme');
  expect((await shop.post('token/', { grant_type: 'client_credentials' })).status).toBe(200);
  expect(callbackFields(await browser.open(shop.authorizationUrl().replace('?', '/?')))).toHaveProperty('code');
  expect((await shop.post('logout/', { refresh_token: 'junk' })).json.error).toBe('invalid_grant');
});

test.each([
  ['https://spa.test', 'https://spa.test', 'true', 'private, max-age=60'],
  ['https://other.test', '*', undefined, 'public, max-age=60'],
])('a page at %s may read the keys, and send cookies if it is a client', async (origin, ...expected) => {
  const { headers } = await send(shop.endpoint('certs'), { headers: { origin } });
  const names = ['access-control-allow-origin', 'access-control-allow-credentials', 'cache-control', 'vary'];
  expect(names.map((name) => headers[name])).toEqual([...expected, 'Origin']);
});

test('a page may send a DPoP proof', async () => {
  const { headers } = await send(shop.endpoint('token'), {
    method: 'OPTIONS',
    headers: { origin: 'https://spa.test' },
  });
  expect(headers['access-control-allow-headers']).toContain('DPoP');
});

test.each([
  ['openid', 'Refresh'],
  ['openid offline_access', 'Offline'],
])(
  'introspection gives the type of a refresh token for "%s", and the scope that the app was told',
  async (asked, token_type) => {
    const { refresh_token: token, scope } = (await shop.passwordGrant('ada', PASSWORD, asked)).json;
    expect((await shop.post('token/introspect', { token })).json).toMatchObject({ active: true, token_type, scope });
  },
);
