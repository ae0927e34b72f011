/** What apps are told once a split has healed: of namesakes, of what one side deleted, and of much-revoked users. */

import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { installationChangeEvent } from '../../src/store/migrations.js';
import { attributesIn, redirectQuery, requestXml, valuesIn, xmlIn } from '../federation/saml-app.js';
import { PASSWORD } from '../identity/acme.js';
import { App } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { Clouds, type Site, startSiteServers } from '../support/sites.js';
import { passes } from './acme.js';

const ACME = '/realms/acme';
const SECRET = 'secret-of-the-client-0123456789abcdef';
const ES256 = { tokens: { algorithm: 'ES256' } };
const cli = {
  secret: SECRET,
  grants: ['password', 'refresh_token'],
  claims: [
    { name: 'login', from: 'username' },
    { name: 'mail', from: 'email', userEditable: true },
  ],
};
const wiki = { saml: { acsUrls: ['https://wiki.test/acs'], nameId: 'username' } };

describeWith(['postgresql'], 'after a heal', () => {
  let clouds: Clouds;
  let [a, b]: Site[] = [];

  beforeAll(async () => {
    const route = { path: '/', realm: 'acme', upstream: await serveEcho(), clients: ['cli'] };
    const config = {
      realms: { acme: { ...ES256, clients: { cli, wiki } }, ballast: ES256 },
      gateway: { routes: [{ ...route, account: ['username', 'email', 'roles', 'groups'] }] },
    };
    clouds = await Clouds.running(await startSiteServers(2), { config });
    [a, b] = clouds.sites;
  });

  async function ok(site: Site, method: string, path: string, body?: unknown) {
    const { status, json, text } = await site.api(method, path, body);
    expect(status, text).toBeLessThan(300);
    return json;
  }
  const create = async (site: Site, user: object, realm = ACME): Promise<string> =>
    (await ok(site, 'POST', `${realm}/users`, { password: PASSWORD, ...user })).id;
  const appAt = (site: Site, realm = 'acme') => new App(site.urls, realm, 'cli', SECRET);
  const tokensOf = async (site: Site, name: string) => (await appAt(site).passwordGrant(name, PASSWORD)).json;
  const headersFor = async (site: Site, token: string) =>
    (await send(site.urls.gateway, { headers: bearer(token) })).json.headers;

  async function browserOf(name: string): Promise<PlainBrowser> {
    const browser = new PlainBrowser([a.urls.identity, a.urls.gateway]);
    await browser.signIn(`${a.urls.gateway}/.ballast/login?realm=acme`, name, PASSWORD);
    return browser;
  }

  /** Every username and every address that any app is given for the user who signs in as `name`. */
  async function namesGiven(name: string): Promise<{ usernames: unknown[]; addresses: unknown[] }> {
    const [app, tokens, browser] = [appAt(a), await tokensOf(a, name), await browserOf(name)];
    const introspect = async (token: string) => (await app.post('token/introspect', { token })).json;
    const [ofAccess, ofRefresh] = [await introspect(tokens.access_token), await introspect(tokens.refresh_token)];
    const userinfo = (await app.userinfo(tokens.access_token)).json;
    const claims = [decodeJwt(tokens.access_token), decodeJwt(tokens.id_token), userinfo, ofAccess];
    const headers = await headersFor(a, tokens.access_token);
    const me = (await browser.open(`${a.urls.gateway}/.ballast/me`)).json;
    const request = redirectQuery(requestXml('AuthnRequest', 'wiki', {}));
    const xml = xmlIn(await browser.open(`${a.urls.identity}/realms/acme/protocol/saml?${request}`));
    const saml = Object.fromEntries(attributesIn(xml));
    const usernames = [
      ...claims.flatMap(({ preferred_username, login }) => [preferred_username, login]),
      ...[ofAccess, ofRefresh, me, saml].map(({ username }) => username),
      ...valuesIn(xml, 'NameID'),
      headers['x-user-username'],
    ];
    const addresses = [
      ...claims.flatMap(({ email, mail }) => [email, mail]),
      ...[me.email, saml.email, headers['x-user-email']],
    ];
    return { usernames: [...new Set(usernames)], addresses: [...new Set(addresses.map((one) => one ?? undefined))] };
  }

  test('a name that two sites gave out reaches apps with one user only', async () => {
    const { late, tokens } = await clouds.apart(async () => {
      await create(b, { username: 'jsmith', email: 'john@acme.test' });
      await create(b, { username: 'first', email: 'both@acme.test' });
      await create(b, { username: 'mixed@acme.test' });
      await create(a, { username: 'second', email: 'both@acme.test' });
      await create(a, { username: 'addressee', email: 'mixed@acme.test' });
      const late = await create(a, { username: 'jsmith', email: 'jane@acme.test' });
      const tokens = { early: await tokensOf(b, 'jsmith'), late: await tokensOf(a, 'jsmith') };
      expect(await headersFor(a, tokens.late.access_token)).toMatchObject({ 'x-user-username': 'jsmith' });
      return { late, tokens };
    });

    for (const site of clouds.sites) {
      await expect.poll(() => passes(site, tokens.late.access_token)).toBe(false);
      expect((await appAt(site).refresh(tokens.late.refresh_token)).json.error).toBe('invalid_grant');
      expect(await passes(site, tokens.early.access_token)).toBe(true);
    }
    expect(await namesGiven('jane@acme.test')).toEqual({
      usernames: [`former-${late}`],
      addresses: ['jane@acme.test'],
    });
    expect(await namesGiven('jsmith')).toEqual({ usernames: ['jsmith'], addresses: ['john@acme.test'] });
    expect(await namesGiven('second')).toEqual({ usernames: ['second'], addresses: [undefined] });
    expect(await namesGiven('addressee')).toEqual({ usernames: ['addressee'], addresses: [undefined] });

    const squatter = await create(a, { username: `former-${late}` });
    const { access_token: squatting } = await tokensOf(a, `former-${late}`);
    expect(decodeJwt(squatting).preferred_username).toBe(`former-${squatter}`);

    // Both gateways have the account that now wins in their caches.
    const { access_token: token } = await tokensOf(a, 'jane@acme.test');
    await clouds.untilEqual();
    const usernameAt = async (site: Site) => (await headersFor(site, token))['x-user-username'];
    for (const site of clouds.sites) expect(await usernameAt(site)).toBe(`former-${late}`);
    const conflict = (await ok(b, 'GET', '/conflicts')).items.find(({ name }) => name === 'jsmith');
    await ok(b, 'POST', `/conflicts/${conflict.id}/resolve`, { site: 'a' });
    for (const site of clouds.sites) await expect.poll(() => usernameAt(site)).toBe('jsmith');
    await ok(b, 'POST', '/conflicts/resolve');
  });

  test('of two clients whose ids differ in case, the older one keeps the name of their service accounts', async () => {
    const names: unknown[] = [];
    for (const id of ['Robot', 'robot']) {
      await ok(a, 'POST', `${ACME}/clients`, { id, secret: SECRET, grants: ['client_credentials'] });
    }
    for (const id of ['Robot', 'robot']) {
      const reply = await new App(a.urls, 'acme', id, SECRET).post('token', { grant_type: 'client_credentials' });
      names.push(decodeJwt(reply.json.access_token).preferred_username);
    }
    expect(names).toEqual(['service-account-robot', expect.stringMatching(/^former-/)]);
  });

  test('a role or group that one site deleted is not held under the next of its name', async () => {
    const make = async (site: Site, name: string) => {
      for (const section of ['roles', 'groups']) await ok(site, 'POST', `${ACME}/${section}`, { name });
    };
    for (const name of ['later', 'at-once']) await make(a, name);
    await ok(a, 'POST', `${ACME}/clients`, { id: 'job', secret: SECRET });
    const [stale, fresh] = [await create(a, { username: 'stale' }), await create(a, { username: 'fresh' })];
    await clouds.apart(async () => {
      await ok(b, 'PATCH', `${ACME}/users/${stale}`, { roles: ['later', 'at-once'], groups: ['later', 'at-once'] });
      await ok(b, 'POST', `${ACME}/groups`, { name: 'later/child' });
      await ok(b, 'POST', `${ACME}/roles`, { name: 'run', client: 'job' });
      await ok(b, 'PATCH', `${ACME}/clients/job`, { grants: ['client_credentials'] });
      for (const path of ['roles/later', 'groups/later', 'roles/at-once', 'groups/at-once', 'clients/job']) {
        await ok(a, 'DELETE', `${ACME}/${path}`);
      }
      await make(a, 'at-once');
      await ok(a, 'PATCH', `${ACME}/users/${fresh}`, { roles: ['at-once'], groups: ['at-once'] });
    });
    await make(b, 'later');
    const records = await clouds.untilEqual();

    for (const site of clouds.sites) {
      expect(await ok(site, 'GET', `${ACME}/users/${stale}`)).toMatchObject({ roles: [], groups: [] });
      const held = async (name: string) => {
        const headers = await headersFor(site, (await tokensOf(site, name)).access_token);
        return [headers['x-user-roles'], headers['x-user-groups']];
      };
      expect(await held('stale')).toEqual(['', '']);
      await expect.poll(() => held('fresh')).toEqual(['at-once', 'at-once']);
      for (const path of ['groups/later%2Fchild', 'roles/job:run']) {
        expect((await site.api('GET', `${ACME}/${path}`)).status, path).toBe(404);
      }
      expect((await ok(site, 'GET', '/conflicts')).items).toEqual([]);
    }
    expect(JSON.stringify(records)).not.toContain('service-account-job');
    await ok(b, 'PATCH', `${ACME}/users/${stale}`, { roles: ['later'] });
    expect(decodeJwt((await tokensOf(b, 'stale')).access_token).realm_access).toEqual({ roles: ['later'] });
  });

  test('a provider that one site removed and made again gets nothing of the old one', async () => {
    const corp = `${ACME}/identity-providers/corp`;
    const provider = (clientId: string) => ({ type: 'github', clientId, clientSecret: 'secret-at-the-provider' });
    await ok(a, 'PUT', corp, provider('old'));
    await clouds.apart(async () => {
      await ok(a, 'DELETE', corp);
      await ok(a, 'PUT', corp, provider('new'));
      await ok(b, 'PUT', corp, { ...provider('old'), displayName: 'Later' });
    });
    expect((await ok(b, 'GET', corp)).settings.clientId).toBe('new');
    await ok(b, 'DELETE', corp);
  });

  test('a realm that one site deleted keeps nothing of the other, and gives nothing to the next of its name', async () => {
    const declaration = { ...ES256, clients: { cli } };
    for (const realm of ['gone', 'again']) await ok(a, 'PUT', `/realms/${realm}`, declaration);
    await ok(a, 'POST', '/realms/ballast/roles', { name: 'admin/again' });
    const admin = await clouds.apart(async () => {
      for (const realm of ['gone', 'again']) {
        await create(b, { username: 'leftover' }, `/realms/${realm}`);
        expect((await appAt(b, realm).passwordGrant('leftover', PASSWORD)).status).toBe(200);
        await ok(b, 'POST', `/realms/${realm}/clients`, { id: 'leftover' });
        await ok(a, 'DELETE', `/realms/${realm}`);
      }
      await ok(a, 'PUT', '/realms/again', declaration);
      await create(a, { username: 'newcomer' }, '/realms/again');
      return create(b, { username: 'admin', roles: ['admin/again'] }, '/realms/ballast');
    });

    for (const site of clouds.sites) {
      const live = Object.entries(await site.records()).filter(([, state]) => !state.deleted);
      expect(live.filter(([key]) => key.includes('/gone/'))).toEqual([]);
      expect(JSON.stringify(live)).not.toContain('leftover');
      expect(await site.query(`SELECT id FROM events WHERE deleted = 0 AND fields LIKE '%leftover%'`)).toEqual([]);
      expect((await ok(site, 'GET', `/realms/ballast/users/${admin}`)).roles).toEqual([]);
      await expect.poll(async () => (await appAt(site, 'again').passwordGrant('newcomer', PASSWORD)).status).toBe(200);
    }
    await create(b, { username: 'leftover' }, '/realms/again');
    await clouds.untilEqual();
    expect((await appAt(a, 'again').passwordGrant('leftover', PASSWORD)).status).toBe(200);
  });

  test("a cookie stays small after hundreds of writers have ended a user's sessions, and the next one still ends it", async () => {
    const id = await create(a, { username: 'veteran' });
    const writers = Array.from({ length: 300 }, (_, index) => [`a-site-with-long-name.${100_000 + index}`, 1]);
    const withEpoch = `fields = (left(fields, -1) || ',"epoch":' || $1 || '}')`;
    for (const [table, record] of [
      ['users', id],
      ['realms', 'acme'],
      ['clients', 'cli'],
    ]) {
      const values = [JSON.stringify(Object.fromEntries(writers)), record];
      await a.query(`UPDATE ${table} SET ${withEpoch} WHERE realm = 'acme' AND id = $2`, values);
    }
    // The statements wrote no journal, so this is what has the first site read the realm again.
    const { text, parameters } = installationChangeEvent().sql.compile((place) => `$${place}`);
    await a.query(text, parameters);
    await clouds.untilEqual();

    const [browser, tokens] = [await browserOf('veteran'), await tokensOf(a, 'veteran')];
    expect(browser.cookieHeader(a.urls.gateway).length).toBeLessThan(3500);
    expect(Math.max(tokens.access_token.length, tokens.refresh_token.length)).toBeLessThan(2000);
    await clouds.untilEqual();
    for (const holder of [browser, tokens.access_token]) await expect.poll(() => passes(b, holder)).toBe(true);

    for (const relay of clouds.relays()) relay.drop();
    const unheardOf = await tokensOf(a, 'veteran');
    expect((await appAt(b).refresh(unheardOf.refresh_token)).status).toBe(200);
    await ok(b, 'DELETE', `${ACME}/users/${id}/sessions`);
    for (const holder of [browser, tokens.access_token]) await expect.poll(() => passes(b, holder)).toBe(false);
    expect((await appAt(b).refresh(unheardOf.refresh_token)).json.error).toBe('invalid_grant');
    clouds.heal();
    for (const holder of [browser, tokens.access_token]) await expect.poll(() => passes(a, holder)).toBe(false);
  });
});
