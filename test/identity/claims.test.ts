import { createHash } from 'node:crypto';
import { createLocalJWKSet, decodeJwt, jwtVerify } from 'jose';
import * as client from 'openid-client';
import { describe, expect, test } from 'vitest';
import { App, admin, browserFor, CALLBACK } from '../support/app.js';
import { send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { ACME, appsOf, CLIENTS, INVALID_GRANT, PASSWORD, SHOP_SECRET, usersNamed } from './acme.js';

const acme = {
  roles: [
    'staff',
    'unheld',
    { name: 'admin', includes: ['staff', 'billing:read'] },
    { name: 'yin', includes: ['yang'] },
    { name: 'yang', includes: ['yin'] },
  ],
  groups: [
    { name: 'eng', roles: ['staff'] },
    { name: 'eng/web', roles: ['shop:edit'] },
  ],
  users: [
    { ...usersNamed('ada')[0], firstName: 'Ada', lastName: 'Lövelace', roles: ['admin'] },
    { username: 'plain', password: PASSWORD },
    { username: 'cyclic', password: PASSWORD, roles: ['yin'] },
    { username: 'child', password: PASSWORD, groups: ['eng/web'] },
    { username: 'parent', password: PASSWORD, groups: ['eng'] },
    { username: 'demoted', password: PASSWORD, roles: ['staff'] },
  ],
  clients: {
    shop: { ...CLIENTS.shop, roles: ['edit'], serviceAccountRoles: ['admin'] },
    mobile: { ...CLIENTS.mobile, audience: ['api'], accessTtl: '1m' },
    billing: { secret: 'billing-secret', roles: ['read'], redirectUris: [CALLBACK], grants: ['authorization_code'] },
    cli: { grants: ['password'] },
  },
};
const { urls } = await startInProcess({ realms: { acme, curved: { ...ACME, tokens: { algorithm: 'ES256' } } } });
const { shop, mobile } = appsOf(urls);
const billing = new App(urls, 'acme', 'billing', 'billing-secret');

const idOf = async (name) => (await admin(urls, 'GET', `/realms/acme/users?username=${name}`)).json.items[0].id;
const PROFILE = {
  preferred_username: 'ada',
  name: 'Ada Lövelace',
  given_name: 'Ada',
  family_name: 'Lövelace',
  email: 'ada@acme.test',
  email_verified: true,
};

test("the tokens, userinfo and introspection carry Keycloak's claims", async () => {
  const tokens = await shop.signIn('ada', PASSWORD, { nonce: 'n-1' });
  const access = decodeJwt(tokens.access_token);
  const sub = await idOf('ada');
  const shared = {
    ...PROFILE,
    iss: shop.issuer,
    sub,
    azp: 'shop',
    sid: tokens.session_state,
    jti: expect.any(String),
    iat: expect.any(Number),
    exp: access.iat + 300,
    acr: '1',
    amr: ['pwd'],
    auth_time: expect.any(Number),
  };
  const rights = {
    typ: 'Bearer',
    aud: 'billing',
    scope: 'openid profile email',
    realm_access: { roles: ['admin', 'staff'] },
    resource_access: { billing: { roles: ['read'] } },
  };
  const at_hash = createHash('sha256').update(tokens.access_token).digest().subarray(0, 16).toString('base64url');

  expect(tokens).toMatchObject({ token_type: 'Bearer', expires_in: 300, scope: rights.scope });
  expect(access).toEqual({ ...shared, ...rights, ballast: expect.any(Object) });
  expect(decodeJwt(tokens.id_token)).toEqual({ ...shared, typ: 'ID', aud: 'shop', nonce: 'n-1', at_hash });
  expect((await shop.userinfo(tokens.access_token)).json).toEqual({ sub, ...PROFILE });
  expect((await billing.post('token/introspect', { token: tokens.access_token })).json).toEqual({
    ...shared,
    ...rights,
    active: true,
    token_type: 'Bearer',
    client_id: 'shop',
    username: 'ada',
  });
});

test('a field that the user lacks is left out', async () => {
  const { access_token } = await shop.signIn('plain', PASSWORD);
  const sub = await idOf('plain');
  expect((await shop.userinfo(access_token)).json).toEqual({ sub, preferred_username: 'plain', email_verified: false });
});

test.each([
  ['plain', [], {}],
  ['cyclic', ['yang', 'yin'], {}],
  ['child', ['staff'], { shop: { roles: ['edit'] } }],
  ['parent', ['staff'], {}],
])('the user %s has the roles of their groups and composites, and no more', async (username, roles, byClient) => {
  const { aud, realm_access, resource_access } = decodeJwt((await shop.signIn(username, PASSWORD)).access_token);
  expect([aud, realm_access, resource_access]).toEqual(['shop', { roles }, byClient]);
});

test('a refresh tells of the user as they are now, and of the same login', async () => {
  const first = await shop.signIn('demoted', PASSWORD, { nonce: 'n-1' });
  await admin(urls, 'PATCH', `/realms/acme/users/${await idOf('demoted')}`, { roles: [], firstName: 'New' });
  const second = (await shop.refresh(first.refresh_token)).json;
  const { sub, sid, aud, auth_time } = decodeJwt(first.id_token);
  expect(decodeJwt(second.access_token).realm_access).toEqual({ roles: [] });
  expect(decodeJwt(second.id_token)).toMatchObject({ sub, sid, aud, auth_time, name: 'New' });
  expect(decodeJwt(second.id_token)).not.toHaveProperty('nonce');
});

test("a client's own audience and lifetime apply", async () => {
  const tokens = await mobile.signIn('ada', PASSWORD);
  expect([decodeJwt(tokens.access_token).aud, tokens.expires_in]).toEqual([['api', 'billing'], 60]);
});

test('a client gets only the scopes that it lists', async () => {
  const scope = 'openid orders made-up';
  expect((await shop.signIn('ada', PASSWORD, { scope })).scope).toBe('openid profile email orders');
  expect((await mobile.signIn('ada', PASSWORD, { scope })).scope).toBe('openid profile email');
});

test('a client without the refresh grant gets no refresh token, online or offline', async () => {
  const tokens = await billing.signIn('ada', PASSWORD, { scope: 'openid offline_access' });
  expect(tokens).toMatchObject({ scope: 'openid profile email', refresh_expires_in: 0 });
  expect(tokens).not.toHaveProperty('refresh_token');
});

describe('client credentials', () => {
  test('give a token for the service account, with no session', async () => {
    const reply = await shop.post('token', { grant_type: 'client_credentials', scope: 'orders' });
    const claims = decodeJwt(reply.json.access_token);
    expect(reply.headers).toMatchObject({ 'cache-control': 'no-store', pragma: 'no-cache' });
    expect(claims).toMatchObject({
      client_id: 'shop',
      preferred_username: 'service-account-shop',
      scope: 'profile email orders',
      realm_access: { roles: ['admin', 'staff'] },
    });
    for (const ofPeople of ['sid', 'acr', 'amr', 'auth_time']) expect(claims).not.toHaveProperty(ofPeople);
    expect((await billing.post('token/introspect', { token: reply.json.access_token })).json.active).toBe(true);
  });

  test("do not make the client's secret a password", async () => {
    expect(await shop.passwordGrant('service-account-shop', SHOP_SECRET)).toMatchObject(INVALID_GRANT);
  });
});

test('the password grant works only where a client lists it', async () => {
  expect((await new App(urls, 'acme', 'cli').passwordGrant('ada', PASSWORD)).status).toBe(200);
  for (const app of [mobile, billing]) {
    expect((await app.passwordGrant('ada', PASSWORD)).json.error).toBe('unauthorized_client');
  }
});

test.each([
  ['acme', 'RS256'],
  ['curved', 'ES256'],
])('openid-client runs the whole flow in %s, which signs with %s', async (realm, algorithm) => {
  const app = appsOf(urls, realm).shop;
  const config = await client.discovery(new URL(app.issuer), 'shop', SHOP_SECRET, undefined, {
    execute: [client.allowInsecureRequests, client.enableNonRepudiationChecks],
  });
  const back = await browserFor(urls).signIn(app.authorizationUrl({ state: 's', nonce: 'n' }), 'ada', PASSWORD);
  const checks = { pkceCodeVerifier: app.verifier, expectedState: 's', expectedNonce: 'n', maxAge: 600 };
  const first = await client.authorizationCodeGrant(config, new URL(back.headers.location), checks);
  const { access_token, refresh_token } = await client.refreshTokenGrant(config, first.refresh_token);
  expect((await client.fetchUserInfo(config, access_token, first.claims().sub)).email).toBe('ada@acme.test');

  const { keys } = (await send(config.serverMetadata().jwks_uri)).json;
  const { protectedHeader } = await jwtVerify(access_token, createLocalJWKSet({ keys }));
  expect(protectedHeader).toEqual({ alg: algorithm, typ: 'JWT', kid: keys[0].kid });
  expect(keys.filter((key) => 'd' in key)).toEqual([]);

  await client.tokenRevocation(config, refresh_token);
  expect(await client.tokenIntrospection(config, access_token)).toEqual({ active: false });
});
