import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../src/config/values.js';
import { click } from '../accounts/fixture.js';
import { startMockTokenEndpoint } from '../federation/mock-token-endpoint.js';
import { startGateway } from '../gateway/fixture.js';
import { client, exportFile, hashed, otp, PASSWORD, realm, runImport, SECRET, user } from '../keycloak/exports.js';
import { App, admin, browserFor } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { until } from '../support/processes.js';

const mock = await startMockTokenEndpoint({ app: SECRET });
const gateway = {
  routes: [{ path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['app', 'paused', 'unknown'] }],
};
const settings = {
  keycloak: { url: mock.url, until: new Date(Date.now() + DAY).toISOString() },
  roles: ['admin'],
  secondFactor: { roles: ['admin'] },
};
const ballast = await startInProcess({ realms: { acme: settings }, gateway });
const { urls } = ballast;
const exported = realm('acme', {
  components: { 'org.keycloak.keys.KeyProvider': [mock.keyProvider] },
  roles: { realm: [{ name: 'admin' }] },
  clients: [
    client('app', { attributes: { 'standard.token.exchange.enabled': 'true' } }),
    client('paused'),
    client('partner', {
      consentRequired: true,
      fullScopeAllowed: true,
      rootUrl: 'https://partner.test',
      baseUrl: '/start',
    }),
  ],
  users: [
    ...['ada', 'disabled', 'reset', 'leaver'].map((id) => user(id, { id, realmRoles: ['offline_access'] })),
    user('weak', { id: 'weak', realmRoles: ['admin'] }),
    user('otto', { id: 'otto', realmRoles: ['admin'], credentials: [hashed(), otp()] }),
    user('due', { id: 'due', requiredActions: ['UPDATE_PASSWORD'] }),
  ],
});
const reports = await runImport(ballast.installation, exportFile([exported]));
const app = new App(urls, 'acme', 'app', SECRET);
await until('the realm is loaded', async () => (await app.passwordGrant('ada', PASSWORD)).status === 200);

const api = async (method: string, path: string, json?: object) =>
  expect((await admin(urls, method, `/realms/acme${path}`, json)).status).toBeLessThan(300);
const atGateway = async (token: string, url = urls.gateway) => (await send(url, { headers: bearer(token) })).status;
const tokenOf = async (sub: string, options = {}, clientId = 'app') =>
  (await mock.signIn({ issuer: app.issuer, clientId }, sub, options)).access_token;

const NOWHERE = { gateway: 401, userinfo: 401, isActive: false, exchange: 400 };
const EVERYWHERE = { gateway: 200, userinfo: 200, isActive: true, exchange: 200 };

async function outcomesOf(token: string, gatewayUrl?: string) {
  const exchanged = await app.post('token', {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token_type: 'urn:ietf:params:oauth:token-type:access_token',
    subject_token: token,
  });
  return {
    gateway: await atGateway(token, gatewayUrl),
    userinfo: (await app.userinfo(token)).status,
    isActive: (await app.post('token/introspect', { token })).json.active,
    exchange: exchanged.status,
  };
}

test('what Ballast has ended stays ended for fresh tokens, after the revocations have expired', async () => {
  await api('PATCH', '/users/disabled', { enabled: false });
  await api('PATCH', '/users/reset', { password: 'a quite different password' });
  await api('PATCH', '/clients/paused', { enabled: false });
  const [online, offline] = [await mock.signIn(app, 'leaver'), await mock.signIn(app, 'leaver', { offline: true })];
  await app.post('logout', { refresh_token: online.refresh_token });
  await app.post('revoke', { token: offline.refresh_token });
  skipAhead(13 * HOUR);
  // It has never heard of the revocations.
  const later = await startGateway(urls.management, gateway);
  await expect.poll(async () => outcomesOf(await tokenOf('ada'), later.urls.gateway)).toEqual(EVERYWHERE);
  const tokens = [
    await tokenOf('disabled'),
    await tokenOf('reset'),
    await tokenOf('ada', {}, 'paused'),
    await tokenOf('leaver', { sid: online.session_state }),
    await tokenOf('leaver', {
      sid: online.session_state,
      shown: { sid: undefined, session_state: online.session_state },
    }),
    await tokenOf('leaver', { sid: offline.session_state, offline: true }),
  ];
  for (const token of tokens) expect(await outcomesOf(token, later.urls.gateway)).toEqual(NOWHERE);
  await later.stop();
});

test.each([
  ['a user whom Ballast lacks', 'stranger', 'app', NOWHERE],
  ['a client that Ballast lacks', 'ada', 'unknown', NOWHERE],
  ['a user who lacks a required factor', 'weak', 'app', NOWHERE],
  ['a user with a required action', 'due', 'app', NOWHERE],
  ['a user who has the required factor', 'otto', 'app', EVERYWHERE],
])('the token of %s', async (_, sub, clientId, expected) => {
  expect(await outcomesOf(await tokenOf(sub, {}, clientId))).toEqual(expected);
});

test('Deny also ends a consent that only Keycloak knew of', async () => {
  const [partner, browser] = [new App(urls, 'acme', 'partner', SECRET), browserFor(urls)];
  const old = await mock.signIn(partner, 'ada');
  expect((await partner.userinfo(old.access_token)).status).toBe(200);
  await click(browser, await browser.signIn(partner.authorizationUrl(), 'ada', PASSWORD), 'Deny');
  expect((await partner.userinfo(old.access_token)).status).toBe(401);
  expect((await partner.refresh(old.refresh_token)).json.error).toBe('invalid_grant');
});

test('no token passes after the end of the hand-over, not even one that passed before', async () => {
  skipAhead(Date.parse(settings.keycloak.until) - Date.now() - MINUTE);
  const token = await tokenOf('ada');
  expect(await outcomesOf(token)).toEqual(EVERYWHERE);
  skipAhead(MINUTE);
  for (const late of [token, await tokenOf('ada')]) expect(await outcomesOf(late)).toEqual(NOWHERE);
  expect(await atGateway((await app.passwordGrant('ada', PASSWORD)).json.access_token)).toBe(200);
});

test("the import names a third party that had all of a user's roles, and keeps where an app starts", async () => {
  expect(reports.acme.items.third_party_roles).toEqual(['partner']);
  expect((await admin(urls, 'GET', '/realms/acme/clients/partner')).text).toContain('"https://partner.test/start"');
});

test('while identity is down, a token that passed goes on passing, and a new one gets 503', async () => {
  const alone = await startGateway(urls.management, gateway);
  const [seen, unseen] = [await tokenOf('ada'), await tokenOf('ada')];
  await expect.poll(() => atGateway(seen, alone.urls.gateway)).toBe(200);
  await ballast.stop();
  skipAhead(MINUTE);
  expect([await atGateway(seen, alone.urls.gateway), await atGateway(unseen, alone.urls.gateway)]).toEqual([200, 503]);
});
