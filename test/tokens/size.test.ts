import { expect, test } from 'vitest';
import {
  ACCESS_TTL,
  addUser,
  appOf,
  CLIENT,
  outcome,
  PASSWORD,
  realmWith,
  signedInBrowser,
} from '../gateway/fixture.js';
import { App, admin, browserFor, CALLBACK, callbackFields } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';

const named = (prefix: string) =>
  Array.from({ length: 1000 }, (_, index) => `${prefix}-of-one-of-many-projects-${index}`);
const [roles, adminRoles] = [named('editor'), named('admin/realm')];
const { urls } = await startInProcess({
  realms: {
    acme: realmWith({
      roles,
      users: [{ username: 'ada', password: PASSWORD, roles }],
      clients: {
        shop: { ...CLIENT, serviceAccountRoles: roles },
        narrow: { ...CLIENT, roleScope: [roles[0]] },
        wiki: { ...CLIENT, standardScopes: false, claims: [{ name: 'roles', from: 'realmRoles' }] },
        spa: { redirectUris: [CALLBACK] },
      },
    }),
    ballast: realmWith({
      secondFactor: { required: false },
      roles: adminRoles,
      users: [{ username: 'ada', password: PASSWORD, roles: adminRoles }],
    }),
  },
  gateway: {
    defaults: { realm: 'acme', upstream: await serveEcho(), clients: ['shop', 'narrow', 'spa'] },
    routes: [{ path: '/', roles: [roles[0]] }],
  },
});
const shop = appOf(urls);

test('1,000 roles give a refusal that names the remedy, and the remedy works', async () => {
  const replies = [
    await shop.passwordGrant('ada', PASSWORD),
    await shop.post('token', { grant_type: 'client_credentials' }),
  ];
  for (const { status, json } of replies) {
    expect([status, json.error_description]).toEqual([400, expect.stringMatching(/realm_access.*roleScope/)]);
  }
  const { access_token } = (await appOf(urls, 'narrow').passwordGrant('ada', PASSWORD)).json;
  expect((await send(urls.gateway, { headers: bearer(access_token) })).status).toBe(200);
});

test('a token just under the limit is accepted everywhere', async () => {
  const { username } = await addUser(urls, { roles: roles.slice(0, 450) });
  const { access_token, refresh_token } = (await shop.passwordGrant(username, PASSWORD)).json;
  expect(access_token.length).toBeGreaterThan(22 * 1024);
  const headers = { ...bearer(access_token), 'x-refresh-token': refresh_token, cookie: `other=${'x'.repeat(4000)}` };
  expect((await send(urls.gateway, { headers })).status).toBe(200);
  expect((await shop.userinfo(access_token)).status).toBe(200);
  expect((await shop.post('token/introspect', { token: access_token })).json.active).toBe(true);
  expect((await send(`${urls.management}/api/v1/realms`, { headers })).status).toBe(401);
});

test('a large ID token works as a hint, for signing in and for signing out', async () => {
  const [wiki, browser] = [appOf(urls, 'wiki'), browserFor(urls)];
  const [{ username }, another] = [await addUser(urls, { roles: roles.slice(0, 450) }), await addUser(urls)];
  const { id_token } = await wiki.signIn(username, PASSWORD);
  expect(id_token.length).toBeGreaterThan(22 * 1024);
  const hinted = wiki.authorizationUrl({ id_token_hint: id_token });
  expect(callbackFields(await browser.signIn(hinted, another.username, PASSWORD)).error).toBe('login_required');
  const tokens = (await wiki.redeem(await browser.signIn(hinted, username, PASSWORD))).json;
  await browser.open(`${wiki.endpoint('logout')}?id_token_hint=${tokens.id_token}`);
  expect((await wiki.refresh(tokens.refresh_token)).status).toBe(400);
});

test('a browser with 1,000 roles passes the gateway, and an admin of 1,000 realms gets into the console', async () => {
  expect((await (await signedInBrowser(urls)).open(urls.gateway)).status).toBe(200);
  const app = new App(urls, 'ballast', 'ballast-console', undefined, `${urls.management}/console/`);
  const { access_token } = await app.signIn('ada', PASSWORD);
  expect((await send(`${urls.management}/api/v1/realms`, { headers: bearer(access_token) })).status).toBe(200);
});

test('a renewal at the gateway that would be too large is refused, and is no outage', async () => {
  const user = await addUser(urls, { roles: [roles[0]] });
  const tokens = await new App(urls, 'acme', 'spa').signIn(user.username, PASSWORD);
  expect((await admin(urls, 'PATCH', user.path, { roles })).status).toBe(200);
  skipAhead(ACCESS_TTL);
  const headers = { ...bearer(tokens.access_token), 'x-refresh-token': tokens.refresh_token };
  expect(outcome(await send(urls.gateway, { headers }))).toBe('renewal_refused');
});
