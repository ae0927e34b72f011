import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../src/config/values.js';
import { click, follow, formsOf, titleOf } from '../accounts/fixture.js';
import { addUser, appOf, CLIENT, PASSWORD, realmWith, signedInBrowser } from '../gateway/fixture.js';
import { INVALID_GRANT } from '../identity/acme.js';
import { expectAccessible, watchPolicy } from '../support/accessibility.js';
import { App, admin, callbackFields } from '../support/app.js';
import { go, heading, openTab, press, signIn } from '../support/chromium.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';

const callback = `${await serve((_request, response) => response.end('the app'))}/callback`;
const thirdParty = {
  ...CLIENT,
  consent: true,
  scopes: ['orders', 'refunds'],
  audience: ['api'],
  grants: [...CLIENT.grants, 'device_code'],
  claims: [{ name: 'authorities', from: 'realmRoles' }],
};
const { urls } = await startInProcess({
  realms: {
    acme: realmWith({
      roles: ['staff', 'admin'],
      groups: [{ name: 'finance', roles: ['orders:refund'] }],
      clientScopes: { refunds: { roles: ['orders:refund'] } },
      clients: {
        shop: { ...CLIENT, audience: ['api'] },
        orders: { roles: ['refund'] },
        api: { ...CLIENT, grants: ['token_exchange'], exchange: { audiences: ['orders', 'trusted'] } },
        partner: { ...thirdParty, serviceAccountRoles: ['staff'] },
        trusted: {
          ...thirdParty,
          name: 'Trusted Reports',
          redirectUris: [...CLIENT.redirectUris, callback],
          roleScope: ['staff'],
          claims: [{ name: 'groups', from: 'groups' }],
        },
      },
    }),
  },
  gateway: {
    defaults: { realm: 'acme', upstream: await serveEcho(), clients: ['shop', 'partner', 'trusted', 'api'] },
    routes: [
      { path: '/', account: ['roles', 'groups'] },
      { path: '/refund', roles: ['orders:refund'] },
    ],
  },
});
const [shop, partner, trusted, api] = ['shop', 'partner', 'trusted', 'api'].map((id) => appOf(urls, id));

const atGateway = (token: string, path = '/') => send(urls.gateway + path, { headers: bearer(token) });
const realmRolesOf = (token: string) => decodeJwt(token).realm_access.roles;
const isAsking = (reply) => formsOf(reply, 'Allow').length === 1;

async function visitor(fields: object = { roles: ['staff', 'admin'], groups: ['finance'] }) {
  const user = await addUser(urls, fields);
  const browser = await signedInBrowser(urls, user.username);
  const ask = (app: App, query = {}) => browser.open(app.authorizationUrl(query));
  const answer = async (app: App, button: string, query = {}) => click(browser, await ask(app, query), button);
  const allow = async (app: App, query = {}) => (await app.redeem(await answer(app, 'Allow', query))).json;
  const silently = async (app: App) => callbackFields(await ask(app, { prompt: 'none' }));
  return { ...user, browser, ask, answer, allow, silently };
}

async function exchange(token: string, audience: string): Promise<string> {
  const { json } = await api.post('token', {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token_type: 'urn:ietf:params:oauth:token-type:access_token',
    subject_token: token,
    audience,
  });
  return json.access_token;
}

describe('Deny', () => {
  test.each(['openid', 'openid orders'])('on prompt=consent for "%s" withdraws the consent', async (scope) => {
    const user = await visitor();
    const tokens = await user.allow(partner);
    const question = await user.ask(partner, { prompt: 'consent', scope });
    expect(question.text).toContain('Deny takes that back');
    expect(callbackFields(await click(user.browser, question, 'Deny')).error).toBe('access_denied');
    expect((await user.silently(partner)).error).toBe('consent_required');
    expect(await partner.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
    await expect.poll(async () => (await atGateway(tokens.access_token)).status).toBe(401);
    expect((await partner.userinfo((await user.allow(partner)).access_token)).status).toBe(200);
  });

  test('of an added scope, or of a device, keeps what was allowed', async () => {
    const user = await visitor();
    const tokens = await user.allow(partner);
    const question = await user.ask(partner, { scope: 'openid orders' });
    expect(question.text).not.toContain('Deny takes that back');
    await click(user.browser, question, 'Deny');
    const device = (await partner.post('auth/device', { scope: 'openid' })).json;
    await click(user.browser, await user.browser.open(device.verification_uri_complete), 'Deny');
    expect(await user.silently(partner)).toHaveProperty('code');
    expect((await partner.refresh(tokens.refresh_token)).status).toBe(200);
  });

  test('takes back what another tab has allowed meanwhile', async () => {
    const user = await visitor();
    const question = await user.ask(partner);
    const tokens = await user.allow(partner);
    await click(user.browser, question, 'Deny');
    expect(await partner.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
  });

  test('on a page that has expired asks again, and gives no code', async () => {
    const user = await visitor();
    const question = await user.ask(partner);
    await user.allow(partner);
    skipAhead(11 * MINUTE);
    expect(isAsking(await click(user.browser, question, 'Deny'))).toBe(true);
  });
});

describe("a third party's token", () => {
  test('has no role and no group that its client was not set up for', async () => {
    const { access_token } = await (await visitor()).allow(partner);
    expect(decodeJwt(access_token)).toMatchObject({ realm_access: { roles: [] }, aud: 'api' });
    expect((await partner.userinfo(access_token)).json).not.toHaveProperty('authorities');
    for (const token of [access_token, await exchange(access_token, 'orders')]) {
      expect((await atGateway(token, '/refund')).status).toBe(403);
      expect((await atGateway(token)).json.headers).toMatchObject({ 'x-user-roles': '', 'x-user-groups': '' });
    }
  });

  test('keeps a role that is renamed, and gets none that only has the name which the page showed', async () => {
    const call = (method: string, path: string, json?: object) => admin(urls, method, `/realms/acme${path}`, json);
    await call('POST', '/roles', { name: 'shown' });
    await call('POST', '/clients', {
      ...thirdParty,
      id: 'late',
      secret: undefined,
      grants: undefined,
      roleScope: ['shown'],
    });
    const [user, late] = [await visitor({ roles: ['shown'] }), new App(urls, 'acme', 'late')];
    const tokens = await user.allow(late);
    await call('PATCH', '/roles/shown', { name: 'renamed' });
    expect(await user.silently(late)).toHaveProperty('code');

    await call('POST', '/roles', { name: 'shown' });
    await call('PATCH', '/clients/late', { roleScope: ['renamed', 'shown'] });
    await call('PUT', `/users/${user.id}/roles/shown`);
    expect(realmRolesOf((await late.refresh(tokens.refresh_token)).json.access_token)).toEqual(['renamed']);
    expect((await user.silently(late)).error).toBe('consent_required');
  });

  test('has those that the page named', async () => {
    const user = await visitor();
    const question = await user.ask(trusted, { scope: 'openid refunds' });
    expect(question.text.match(/(?<=Use your role “)[^”]*/g)).toEqual(['orders:refund', 'staff']);
    expect(question.text).toContain('See the groups');
    const { access_token } = (await trusted.redeem(await click(user.browser, question, 'Allow'))).json;
    expect((await atGateway(access_token, '/refund')).status).toBe(200);
    const { headers } = (await atGateway(access_token)).json;
    expect(headers).toMatchObject({ 'x-user-roles': 'staff', 'x-user-groups': 'finance' });
    expect((await user.browser.open(`${trusted.issuer}/account`)).text).toContain('Use your role “staff”');
  });

  test('gains a new role of its user only once they have been asked', async () => {
    const user = await visitor({});
    const { refresh_token } = await user.allow(trusted);
    expect((await admin(urls, 'PATCH', user.path, { roles: ['staff'] })).status).toBe(200);
    const rolesByEachWay = async () => [
      realmRolesOf((await trusted.refresh(refresh_token)).json.access_token),
      realmRolesOf((await trusted.passwordGrant(user.username, PASSWORD)).json.access_token),
    ];
    expect(await rolesByEachWay()).toEqual([[], []]);
    expect((await user.silently(trusted)).error).toBe('consent_required');
    await user.allow(trusted);
    expect(await rolesByEachWay()).toEqual([['staff'], ['staff']]);
  });

  test('is as narrow when a service exchanges a full token for it', async () => {
    const user = await visitor();
    await user.allow(trusted);
    const { access_token } = (await shop.passwordGrant(user.username, PASSWORD)).json;
    expect(realmRolesOf(await exchange(access_token, 'orders')).sort()).toEqual(['admin', 'staff']);
    expect(realmRolesOf(await exchange(access_token, 'trusted'))).toEqual(['staff']);
  });

  test("has its service account's roles when it acts for itself", async () => {
    const { access_token } = (await partner.post('token', { grant_type: 'client_credentials' })).json;
    expect(realmRolesOf(access_token)).toEqual(['staff']);
  });
});

test("a device's page lets another user sign in, and then asks that user", async () => {
  const [first, second] = [await visitor(), await addUser(urls)];
  const device = (await partner.post('auth/device', { scope: 'openid' })).json;
  const question = await first.browser.open(device.verification_uri_complete);
  const form = await follow(first.browser, question, 'someone else');
  const next = await first.browser.submit(form, { username: second.username, password: PASSWORD });
  expect(next.text).toContain(`You are signed in as ${second.username}`);
  expect(titleOf(next)).toContain('on your device');
});

describeWith(['chromium'], 'the consent page in a browser', () => {
  const app = new App(urls, 'acme', 'trusted', CLIENT.secret, callback);

  test('switches account, survives a reload and Back, and never answers for the next user', async () => {
    const [ada, bob] = [await addUser(urls, { roles: ['staff'] }), await visitor()];
    await bob.allow(trusted);
    const tab = await openTab();
    await watchPolicy(tab);
    await tab.goto(app.authorizationUrl({ state: 'first tab' }));
    await signIn(tab, ada.username, PASSWORD);
    await tab.reload();
    expect(await heading(tab)).toBe('Allow Trusted Reports to use your account?');
    await expectAccessible(tab, 'consent-roles');

    const other = await tab.context().newPage();
    await other.goto(app.authorizationUrl({ prompt: 'consent' }));
    await go(other, 'someone else');
    await other.reload();
    await signIn(other, bob.username, PASSWORD);
    expect(await other.innerText('main')).toContain(`You are signed in as ${bob.username}`);

    // Bob has allowed the app before, and Ada's page is still open.
    await press(tab, 'Allow');
    expect(await tab.innerText('main')).toContain(`You are signed in as ${bob.username}`);
    await expectAccessible(tab, 'consent-again');
    await press(tab, 'Deny');
    expect(tab.url()).toContain(`${callback}?error=access_denied`);
    await tab.goBack();
    await tab.waitForURL(new URL('/', callback).href);
  });
});
