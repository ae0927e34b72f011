import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { expect, onTestFinished, test } from 'vitest';
import { click } from '../accounts/fixture.js';
import { alertOf, appsOf, CLIENTS, PASSWORD } from '../identity/acme.js';
import { Directory } from '../scim/directory.js';
import { admin } from '../support/app.js';
import { TestDatabase } from '../support/databases.js';
import { bearer, type Reply, send, serve, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { CLIENT, startCompany, startMock } from './outside-provider.js';

const HOUR = 3_600_000;
const STAFF = [{ claim: 'groups', equals: 'staff', roles: ['staff'] }];
const mock = await startMock();
const social = { type: 'oidc', issuer: mock.url, ...CLIENT, social: true, createUsers: true };

async function start(settings: object, origins: string[] = []) {
  const config = {
    realms: {
      acme: { tokens: { algorithm: 'ES256' }, clients: CLIENTS, roles: ['staff', 'provisioner'], ...settings },
    },
    gateway: {
      defaults: { realm: 'acme', upstream: await serveEcho(), clients: ['shop'] },
      routes: [{ path: '/' }, { path: '/staff', roles: ['staff'] }],
    },
  };
  const ballast = await startInProcess(config);
  // Otherwise it would run its rounds whenever a later test moves the clock.
  onTestFinished(ballast.stop);
  const { shop } = appsOf(ballast.urls);
  const database = new TestDatabase({ sqlite: join(ballast.installation.folder, 'data', 'ballast.db') });
  const sessionOf = ({ json }: Reply) => {
    const refresh = () => shop.refresh(json.refresh_token);
    const id = decodeJwt(json.access_token).sub;
    return {
      id,
      refresh,
      isLive: async () => (await refresh()).status === 200,
      roles: async () => (await admin(ballast.urls, 'GET', `/realms/acme/users/${id}`)).json.roles,
    };
  };
  const newBrowser = () => new PlainBrowser([ballast.urls.identity, mock.url, ...origins]);
  return {
    ballast,
    config,
    shop,
    database,
    sessionOf,
    newBrowser,
    async comeAs(person: string, kc_idp_hint = 'corp', scope = 'openid') {
      const browser = newBrowser();
      mock.claims = { ...mock.claims, sub: person };
      const page = await browser.open(shop.authorizationUrl({ kc_idp_hint, scope }));
      return sessionOf(await shop.redeem(page.status === 200 ? await browser.submit(page, { person }) : page));
    },
    /** Moves the clock, and waits for the rounds that then fall due. */
    async after(hours: number) {
      skipAhead(hours * HOUR);
      const waiting = "SELECT run_at FROM jobs WHERE type = 'recheck-directory' AND state = 'ready'";
      const now = Date.now();
      const isOver = async () => {
        const jobs = await database.sql(waiting);
        return jobs.length <= 1 && jobs.every(({ run_at }) => Number(run_at) > now && Number(run_at) % 60_000 === 0);
      };
      await expect.poll(isOver).toBe(true);
    },
  };
}

async function startWithCompany(settings: object = {}, givesRefreshTokens = false, more: object = {}) {
  mock.reset();
  const company = await startCompany({ givesRefreshTokens });
  const corp = { type: 'oidc', issuer: company.url, ...CLIENT, rules: STAFF, linkOthers: true, ...settings };
  const acme = await start({ identityProviders: { corp, social }, ...more }, [company.url]);
  company.configure([`${acme.shop.issuer}/broker/corp/endpoint`]);
  for (const name of ['ada', 'bob', 'cleo']) company.people.set(name, { preferred_username: name, groups: ['staff'] });
  return { ...acme, company };
}

test("sessions through a company's provider end within a day of its last word, and a social provider's go on", async () => {
  const { comeAs, after } = await startWithCompany();
  const [ada, offline] = [await comeAs('ada'), await comeAs('ada', 'corp', 'openid offline_access')];
  const [bob, stranger] = [await comeAs('bob', 'corp', 'openid offline_access'), await comeAs('eve', 'social')];
  await after(20);
  expect(await ada.isLive()).toBe(true);
  await comeAs('bob');
  await after(4);
  expect([await ada.isLive(), await offline.isLive(), await ada.roles()]).toEqual([false, false, []]);
  expect([await bob.isLive(), await bob.roles(), await stranger.isLive()]).toEqual([true, ['staff'], true]);
  expect(await (await comeAs('ada')).roles()).toEqual(['staff']);
});

test("a role that a provider's rule gave is shown as that provider's", async () => {
  const { comeAs, ballast } = await startWithCompany();
  const { json } = await admin(ballast.urls, 'GET', `/realms/acme/users/${(await comeAs('ada')).id}/roles`);
  expect(json.items).toMatchObject([{ id: 'staff', sources: [{ givenBy: [{ type: 'provider', provider: 'corp' }] }] }]);
});

test('a refresh token lets the provider vouch silently, and say what has changed', async () => {
  const { comeAs, after, company, database } = await startWithCompany({}, true);
  const [stays, moves, leaves] = [await comeAs('ada'), await comeAs('bob'), await comeAs('cleo')];
  company.people.set('bob', { groups: [] });
  company.leavers.add('cleo');
  await after(13);
  expect([await moves.roles(), await leaves.isLive()]).toEqual([[], true]);
  await after(13);
  await after(13);
  expect([await stays.isLive(), await moves.isLive(), await leaves.isLive()]).toEqual([true, true, false]);
  expect([await stays.roles(), await leaves.roles()]).toEqual([['staff'], []]);
  expect(JSON.stringify(await database.sql('SELECT fields FROM identities'))).toContain('sealed');
});

test('while the provider is down, sessions go on', async () => {
  const { comeAs, after, company } = await startWithCompany({}, true);
  const [stays, leaves] = [await comeAs('ada'), await comeAs('bob')];
  company.leavers.add('bob');
  company.state.isDown = true;
  await after(48);
  expect([await stays.isLive(), await leaves.isLive(), await leaves.roles()]).toEqual([true, true, ['staff']]);
  company.state.isDown = false;
  await after(1);
  expect([await stays.isLive(), await leaves.isLive()]).toEqual([true, false]);
});

test.each(['always', 'first'])(
  'with sync: %s, a user who keeps to another provider loses what the first gave',
  async (sync) => {
    const { comeAs, after, shop, newBrowser, ballast } = await startWithCompany({ sync });
    const { id } = await comeAs('ada');
    const browser = newBrowser();
    mock.reset({ claims: { sub: 'private', preferred_username: 'ada' } });
    const offer = await browser.open(shop.authorizationUrl({ kc_idp_hint: 'social' }));
    const toCorp = /href="([^"]*broker\/corp[^"]*)"/.exec(offer.text)[1].replaceAll('&amp;', '&');
    await click(browser, await browser.submit(await browser.open(toCorp), { person: 'ada' }), 'Link');
    const viaSocial = await comeAs('private', 'social');
    const atGateway = async (path: string) =>
      (await send(ballast.urls.gateway + path, { headers: bearer((await viaSocial.refresh()).json.access_token) }))
        .status;
    expect([viaSocial.id, await atGateway('/staff')]).toEqual([id, 200]);

    await after(24);
    await expect.poll(() => atGateway('/staff')).toBe(403);
    expect(await atGateway('/')).toBe(200);
    await comeAs('ada');
    await expect.poll(() => atGateway('/staff')).toBe(200);
  },
);

test('a social provider must vouch again only for what rests on one of its claims', async () => {
  const rules = [...STAFF, { roles: ['provisioner'] }];
  const { comeAs, after } = await start({ identityProviders: { social: { ...social, rules } } });
  mock.reset();
  const stranger = await comeAs('eve', 'social');
  mock.reset({ claims: { groups: ['staff'] } });
  const employee = await comeAs('ada', 'social');
  await after(24);
  expect([await stranger.isLive(), await stranger.roles()]).toEqual([true, ['provisioner']]);
  expect([await employee.isLive(), await employee.roles()]).toEqual([false, []]);
});

test("a token that a client exchanges counts as the provider's word", async () => {
  const exchange = { audiences: ['shop'], issuers: [{ provider: 'corp', audience: CLIENT.clientId }] };
  const { comeAs, after, shop } = await start({
    identityProviders: { corp: { ...social, social: false, rules: STAFF } },
    clients: { shop: { ...CLIENTS.shop, grants: ['authorization_code', 'refresh_token', 'token_exchange'], exchange } },
  });
  mock.reset({ claims: { groups: ['staff'] } });
  const ada = await comeAs('ada');
  await after(13);
  const reply = await shop.post('token', {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token: await mock.idToken(),
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    audience: 'shop',
  });
  expect(reply.json).toHaveProperty('access_token');
  await after(13);
  expect([await ada.isLive(), await ada.roles()]).toEqual([true, ['staff']]);
});

test('a user whom SCIM reports on needs no word from the provider', async () => {
  const { comeAs, after, ballast } = await startWithCompany({}, false, {
    scim: { role: 'provisioner', provider: 'corp' },
  });
  await (await Directory.connect(ballast.urls, 'acme')).addUser({ externalId: 'ada' });
  const [provisioned, other] = [await comeAs('ada'), await comeAs('bob')];
  await after(24);
  expect([await provisioned.isLive(), await provisioned.roles(), await other.isLive()]).toEqual([
    true,
    ['staff'],
    false,
  ]);
});

test('what a provider gave lapses after it is removed', async () => {
  const { comeAs, after, ballast, config } = await startWithCompany();
  const ada = await comeAs('ada');
  await ballast.reconfigure({ ...config, realms: { acme: { ...config.realms.acme, identityProviders: {} } } });
  await after(1);
  await after(23);
  expect([await ada.isLive(), await ada.roles()]).toEqual([false, []]);
});

test('a link with no record of a word, as an earlier version wrote it, gets a whole term', async () => {
  const { comeAs, after, database } = await startWithCompany();
  const ada = await comeAs('ada');
  await database.sql("UPDATE identities SET fields = json_remove(fields, '$.vouchedAt')");
  await after(48);
  expect([await ada.isLive(), await ada.roles()]).toEqual([true, ['staff']]);
  await after(24);
  expect(await ada.isLive()).toBe(false);
});

async function startWithPasswordServer(statusForStrangers = 200) {
  const server = { isDown: false };
  const url = await serve(async (request, response) => {
    const authenticated = JSON.parse(await text(request)).password === PASSWORD;
    response
      .writeHead(server.isDown ? 503 : authenticated ? 200 : statusForStrangers)
      .end(JSON.stringify({ authenticated }));
  });
  const acme = await start({
    delegate: { type: 'http', endpoints: [url] },
    identityProviders: { social: { ...social, createUsers: false } },
    users: [{ username: 'local', password: PASSWORD }],
  });
  const signIn = async (name: string, scope?: string) =>
    acme.sessionOf(await acme.shop.passwordGrant(name, PASSWORD, scope));
  return { ...acme, server, signIn };
}

test("a password server's users sign in again within a day, unless it is down", async () => {
  const { signIn, after, server } = await startWithPasswordServer();
  const sessions = [
    await signIn('ada'),
    await signIn('ada', 'offline_access'),
    await signIn('bob'),
    await signIn('local'),
  ];
  const live = () => Promise.all(sessions.map(({ isLive }) => isLive()));
  server.isDown = true;
  await after(24);
  expect(await live()).toEqual([true, true, true, true]);
  server.isDown = false;
  await signIn('bob');
  await after(1);
  expect(await live()).toEqual([false, false, true, true]);
});

test('a realm that has no rounds, as an earlier version left it, gets them at the next start', async () => {
  const { signIn, ballast, config, database } = await startWithPasswordServer();
  const { id } = await signIn('ada');
  await ballast.stop();
  await database.sql("DELETE FROM jobs WHERE type = 'recheck-directory'");
  await database.sql("UPDATE users SET fields = json_remove(fields, '$.vouchedAt')");
  skipAhead(48 * HOUR);

  const { urls } = await startInProcess({ ...config, dataDir: join(ballast.installation.folder, 'data') });
  const sessions = async () => (await admin(urls, 'GET', `/realms/acme/users/${id}/sessions`)).json.items;
  await expect.poll(() => database.sql('SELECT id FROM users WHERE fields LIKE \'%"vouchedAt"%\'')).toEqual([{ id }]);
  expect(await sessions()).toHaveLength(1);
  skipAhead(24 * HOUR);
  await expect.poll(sessions).toEqual([]);
});

test('a server that answers a made-up user with an error is known to work by its logins', async () => {
  const { signIn, after } = await startWithPasswordServer(404);
  const ada = await signIn('ada');
  await after(25);
  await signIn('bob');
  await after(1);
  expect(await ada.isLive()).toBe(false);
});

test('a link is no way around the password server', async () => {
  const { signIn, after, shop, newBrowser, comeAs } = await startWithPasswordServer();
  mock.reset();
  const [url, browser] = [shop.authorizationUrl({ kc_idp_hint: 'social' }), newBrowser()];
  await click(browser, await browser.signIn(url, 'ada', PASSWORD), 'Link');
  const linked = await comeAs('someone', 'social');
  await after(24);
  expect(await linked.isLive()).toBe(false);
  expect(alertOf(await newBrowser().open(url))).toContain('with your password');
  await signIn('ada');
  expect((await comeAs('someone', 'social')).id).toBe(linked.id);
});
