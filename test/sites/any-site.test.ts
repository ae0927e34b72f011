import { decodeJwt, exportJWK, generateKeyPair, SignJWT } from 'jose';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { Peer } from '../../src/sites/peer.js';
import { click, enrolApp, follow, titleOf } from '../accounts/fixture.js';
import { addConsumer, apiKey } from '../api-management/fixture.js';
import { batteryApi } from '../battery/fixture.js';
import { checkPassword, delegatedRealm, passwordServer, statusCounts } from '../delegation/tenant.js';
import { alertOf, appsOf, CLIENTS, INVALID_GRANT, isLoginPage, PASSWORD } from '../identity/acme.js';
import { App, callbackFields } from '../support/app.js';
import { bearer, type Reply, send } from '../support/http.js';
import { until } from '../support/processes.js';
import type { Site } from '../support/sites.js';
import { atEach, eventsAt, passes, patiently, REALM, startAcme } from './acme.js';

const directory = await passwordServer(checkPassword());
const shopKey = await generateKeyPair('ES256');
const thirdParty = {
  ...CLIENTS.shop,
  consent: true,
  jwks: [await exportJWK(shopKey.publicKey)],
  grants: [...CLIENTS.shop.grants, 'device_code'],
};
const acme = await startAcme({
  partners: { ...REALM, clients: { shop: thirdParty } },
  crowd: delegatedRealm([directory.url]),
  named: { ...REALM, sessions: { rememberMe: 'ask', max: '1h', rememberMeMax: '30d' }, acrLevels: { silver: {} } },
  brief: { ...REALM, tokens: { algorithm: 'ES256', accessTtl: '1s' } },
});
const { clouds, shop, browserAt, knownUser, codeAt, converge } = acme;
const { sites } = clouds;
const [a, b, c] = sites;
const OFFLINE = { scope: 'openid offline_access' };
const files = await addConsumer(a.urls, 'files');

async function valetKey() {
  const json = { method: 'GET', path: '/files/a', singleUse: true };
  const { url } = (await send(`${a.urls.gateway}/.ballast/valet-keys`, { headers: files.headers, json })).json;
  return (site: Site) => browserAt(site).request(url);
}

/** After a split, that may be later than replication. Until then, what a login needs works once at each site. */
async function untilHomeAnswers() {
  for (const site of [b, c]) {
    const probe = await valetKey();
    await patiently(() => probe(site));
  }
}

describe('a site that has not heard of a session', () => {
  async function unheardLogin(fields = {}) {
    const user = await knownUser();
    clouds.cut(a);
    const browser = browserAt(a);
    return { user, browser, tokens: await shop(a).signIn(user.username, PASSWORD, fields, browser) };
  }
  const isActive = async (site: Site, token: string) =>
    (await shop(site).post('token/introspect', { token })).json.active;
  const logoutUrl = (hint?: string) => shop(b).endpoint('logout') + (hint ? `?id_token_hint=${hint}` : '');

  test('answers userinfo and introspection, and its gateway takes the token and the cookie', async () => {
    const { user, tokens } = await unheardLogin();
    const browser = await acme.gatewayLogin(a, user.username);
    expect((await shop(b).userinfo(tokens.access_token)).json).toMatchObject({ sub: user.id, email: user.email });
    expect([await isActive(b, tokens.access_token), await isActive(b, tokens.refresh_token)]).toEqual([true, true]);
    expect([await passes(b, tokens.access_token), await passes(b, browser, '/profile')]).toEqual([true, true]);
    expect((await b.api('GET', `${user.path}/sessions`)).json.items).toEqual([]);
  });

  test("renews a gateway's cookie", async () => {
    const { username } = await knownUser('brief');
    clouds.cut(a);
    const browser = await acme.gatewayLogin(a, username, 'brief');
    const first = browser.cookieHeader(b.urls.gateway);
    await until('the cookie is renewed', async () => {
      expect((await browser.at(b).request(`${b.urls.gateway}/brief`)).status).toBe(200);
      return browser.cookieHeader(b.urls.gateway) !== first;
    });
  });

  test('keeps it remembered, and keeps the name of its level', async () => {
    const { username } = await knownUser('named');
    clouds.cut(a);
    const [atA, atB] = [a, b].map(({ urls }) => appsOf(urls, 'named').shop);
    const browser = browserAt(a);
    const form = { username, password: PASSWORD, rememberMe: 'on' };
    const { json } = await atA.redeem(await browser.submit(await browser.open(atA.authorizationUrl()), form));
    const renewed = (await atB.refresh(json.refresh_token)).json;
    expect(decodeJwt(renewed.access_token).acr).toBe('silver');
    expect(renewed.refresh_expires_in).toBeGreaterThan(3600);
  });

  test('ends it for good, in each way that an app or a browser can ask', async () => {
    const { username } = await knownUser();
    clouds.cut(a);
    const ways = [
      (tokens) => shop(b).post('revoke', { token: tokens.refresh_token }),
      (tokens) => shop(b).post('logout', { refresh_token: tokens.refresh_token }),
      (tokens) => browserAt(b).open(logoutUrl(tokens.id_token)),
      async (_, browser) => browser.submit(await browser.at(b).open(logoutUrl())),
    ];
    const ended = [];
    for (const end of ways) {
      const browser = browserAt(a);
      const tokens = await shop(a).signIn(username, PASSWORD, {}, browser);
      expect((await end(tokens, browser)).status).toBeLessThan(300);
      expect(await shop(b).refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
      expect((await shop(b).userinfo(tokens.access_token)).status).toBe(401);
      ended.push(tokens);
    }
    await converge();
    for (const site of sites) {
      for (const { refresh_token, access_token } of ended) {
        expect(await shop(site).refresh(refresh_token)).toMatchObject(INVALID_GRANT);
        await expect.poll(() => passes(site, access_token)).toBe(false);
      }
    }
  });

  test('lets an offline token outlive a logout, and ends its session when it is revoked', async () => {
    const { user, browser, tokens } = await unheardLogin(OFFLINE);
    const revoked = await shop(a).signIn(user.username, PASSWORD, OFFLINE);
    await send(logoutUrl(tokens.id_token));
    await shop(b).post('revoke', { token: revoked.refresh_token });
    await converge();
    expect(isLoginPage(await browser.open(shop(a).authorizationUrl()))).toBe(true);
    expect((await shop(c).refresh(tokens.refresh_token)).status).toBe(200);
    const listed = (await c.api('GET', `${user.path}/sessions`)).json.items.map(({ id }) => id);
    expect([tokens, revoked].map(({ session_state }) => listed.includes(session_state))).toEqual([true, false]);
  });
});

test("a gateway's cookie stays far below 4 KB, even for a user whom every site has signed out", async () => {
  const { username, path } = await knownUser();
  await atEach(sites, (site) => site.api('DELETE', `${path}/sessions`));
  await converge();
  const browser = await acme.gatewayLogin(a, username);
  expect(await passes(b, browser)).toBe(true);
  expect(browser.cookieHeader(a.urls.gateway).length).toBeLessThan(2600);
});

describe('what works only once', () => {
  /** Each is made at a, its home, and gives a way to spend it at any site. */
  const TOKENS = {
    async 'reset link'() {
      const link = await acme.resetLink(a, await knownUser());
      return (site: Site) => browserAt(site).open(link, { form: {} });
    },
    async 'recovery code'() {
      const { username } = await knownUser();
      const { codes } = await enrolApp(shop(a), username);
      await converge();
      const forms = await atEach(sites, async (site) => {
        const browser = browserAt(site);
        const page = await browser.signIn(shop(site).authorizationUrl(), username, PASSWORD);
        const form = await follow(browser, page, 'recovery code');
        return () => browser.submit(form, { code: codes[0] });
      });
      return (site: Site) => forms[sites.indexOf(site)]();
    },
    'valet key': valetKey,
  };
  /** A wrong recovery code gets its form again, with an alert. */
  const verdictOf = (reply: Reply) => {
    if (reply.status >= 500) return reply.status;
    return reply.status < 400 && !alertOf(reply) ? 'works' : 'refused';
  };
  async function oneOfEach() {
    const made = [];
    for (const make of Object.values(TOKENS)) made.push(await make());
    return made;
  }

  test.each([
    ['its home and another site', [a, b]],
    ['two other sites', [b, c]],
  ])('works exactly once when raced at %s', async (_, rivals) => {
    await untilHomeAnswers();
    const tokens = await oneOfEach();
    const code = await codeAt(a, (await knownUser()).username);
    clouds.delay(200);
    for (const spend of [...tokens, (site: Site) => shop(site).redeem(code)]) {
      expect((await atEach(rivals, spend)).map(verdictOf).sort()).toEqual(['refused', 'works']);
    }
  });

  test('a code whose second use is refused before its first has been written still works once, and then ends', async () => {
    await untilHomeAnswers();
    const code = await codeAt(a, (await knownUser()).username);
    const blocker = new pg.Client(b.databases.main);
    await blocker.connect();
    await blocker.query('BEGIN; LOCK grants IN EXCLUSIVE MODE');
    const first = shop(b).redeem(code);
    await expect
      .poll(() => b.query("SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'"))
      .not.toEqual([]);
    expect(verdictOf(await shop(c).redeem(code))).toBe('refused');
    await blocker.end();
    const { status, json } = await first;
    expect(status).toBe(200);
    for (const site of [a, b, c])
      await expect.poll(async () => (await shop(site).refresh(json.refresh_token)).status).toBe(400);
  });

  test('a node that has just started asks the home, though it has yet to connect to it', async () => {
    const token = { realm: 'acme', id: 'at the start', home: 'a', until: Date.now() + 600_000 };
    const peers = ['b', 'c'].map((site) => new Peer('a', a.databases.main, site));
    const answers = [await peers[0].reserve(token), await peers[1].reserve(token)];
    await Promise.all(peers.map((peer) => peer.close()));
    expect(answers).toEqual([true, false]);
  });

  test('waits for a home that is cut off, and works after the heal', async () => {
    const tokens = await oneOfEach();
    clouds.cut(a);
    for (const spend of tokens) expect((await spend(b)).status).toBe(503);
    clouds.heal();
    for (const spend of tokens) {
      expect(verdictOf(await patiently(() => spend(b)))).toBe('works');
      expect(verdictOf(await spend(a))).toBe('refused');
    }
  });

  test('a code works without its home, and one that is spent twice ends its session at the heal', async () => {
    const { id, username } = await knownUser();
    clouds.cut();
    const [once, twice] = [await codeAt(a, username), await codeAt(a, username)];
    const honest = await shop(b).redeem(once);
    const rivals = await atEach([b, c], (site) => shop(site).redeem(twice));
    expect(statusCounts([honest, ...rivals])).toEqual({ 200: 3 });
    await converge();
    for (const site of sites) {
      expect((await shop(site).refresh(honest.json.refresh_token)).status).toBe(200);
      for (const { json } of rivals) {
        expect(await shop(site).refresh(json.refresh_token)).toMatchObject(INVALID_GRANT);
        await expect.poll(() => passes(site, json.access_token)).toBe(false);
      }
    }
    const sessionId = rivals[0].json.session_state;
    expect((await atEach(sites, (site) => eventsAt(site))).flat()).toContainEqual(
      expect.objectContaining({ type: 'merge.code_spent_twice', userId: id, sessionId }),
    );
    expect((await a.api('GET', `/realms/acme/users/${id}/sessions`)).json.items).toHaveLength(1);
  });

  test("is not taken for spent twice when its home's reply is lost", async () => {
    await untilHomeAnswers();
    const valetKey = await TOKENS['valet key']();
    const code = await codeAt(a, (await knownUser()).username);
    const reserved = async () => (await a.query('SELECT FROM ballast_sites.spends')).length;
    const before = await reserved();
    // Home is held up until the link has gone silent, so it has the questions, and its answers go nowhere.
    const home = new pg.Client(a.databases.main);
    await home.connect();
    await home.query('BEGIN; LOCK ballast_sites.spends IN SHARE MODE');
    const asking = Promise.all([shop(b).redeem(code), valetKey(b)]);
    const waiting =
      "SELECT FROM pg_stat_activity WHERE wait_event = 'relation' AND query ~ 'INSERT INTO ballast_sites.spends'";
    await until('home has both questions', async () => (await a.query(waiting)).length === 2);
    b.relays.get('a').drop();
    await home.query('COMMIT').finally(() => home.end());
    const [redeemed, refused] = await asking;
    expect([redeemed.status, refused.status]).toEqual([200, 503]);
    await expect.poll(reserved).toBe(before + 2);

    await converge();
    expect((await patiently(() => valetKey(b))).status).toBe(200);
    for (const site of sites) expect((await shop(site).refresh(redeemed.json.refresh_token)).status).toBe(200);
  });
});

describe('what travels', () => {
  test("a consumer's key opens every gateway, and closes them all when it is disabled", async () => {
    const { key, path } = await addConsumer(b.urls, 'billing');
    const statuses = () =>
      atEach(sites, async ({ urls }) => (await send(urls.gateway, { headers: apiKey(key) })).status);
    await expect.poll(statuses).toEqual([200, 200, 200]);
    await c.api('PATCH', path, { enabled: false });
    await expect.poll(statuses).toEqual([401, 401, 401]);
  });

  test("a deleted client's tokens are refused at every site, and not taken for those of one that is on its way", async () => {
    const { username } = await knownUser();
    await a.api('POST', '/realms/acme/clients', { id: 'gone', grants: ['password', 'refresh_token'] });
    const appAt = ({ urls }: Site) => new App(urls, 'acme', 'gone');
    const tokens = (await appAt(a).passwordGrant(username, PASSWORD, 'openid')).json;
    expect((await a.api('DELETE', '/realms/acme/clients/gone')).status).toBe(204);
    await converge();
    const statuses = async (site: Site) => {
      const app = appAt(site);
      const replies = [
        await send(app.endpoint('userinfo'), { headers: bearer(tokens.access_token) }),
        await app.refresh(tokens.refresh_token),
        await send(`${app.endpoint('logout')}?id_token_hint=${tokens.id_token}`),
      ];
      return replies.map(({ status }) => status);
    };
    await expect.poll(() => atEach(sites, statuses)).toEqual(sites.map(() => [401, 401, 400]));
  });

  test('the battery is switched at every gateway', async () => {
    const positions = () =>
      atEach(sites, async ({ urls }) => (await send(`${urls.management}/health/ready`)).json.roles.gateway.battery.on);
    await batteryApi(a.urls, 'PUT');
    await expect.poll(positions).toEqual([true, true, true]);
    await batteryApi(c.urls, 'DELETE');
    await expect.poll(positions).toEqual([false, false, false]);
  });

  test("an offline session is listed, and can be ended, at any site, and a gateway hears of a user's change", async () => {
    const { username, path } = await knownUser();
    const tokens = await shop(a).signIn(username, PASSWORD, OFFLINE);
    const browser = await acme.gatewayLogin(c, username);
    const account = async () => JSON.stringify((await browser.request(`${c.urls.gateway}/profile`)).json.headers);
    expect(await account()).toContain(`${username}@acme.test`);
    await a.api('PATCH', path, { email: 'moved@acme.test' });
    await expect.poll(account).toContain('moved@acme.test');

    await converge();
    expect(await passes(c, tokens.access_token)).toBe(true);
    expect((await b.api('DELETE', `${path}/sessions/${tokens.session_state}`)).status).toBe(204);
    await expect.poll(() => atEach(sites, (site) => passes(site, tokens.access_token))).toEqual([false, false, false]);
  });

  test('a login in progress, its mail and the events stay, and the login starts again at another site', async () => {
    const user = await knownUser();
    const { authenticator } = await enrolApp(shop(a), user.username);
    const browser = browserAt(a);
    const asked = await browser.signIn(shop(a).authorizationUrl(), user.username, PASSWORD);
    await acme.mail.next(user.email);
    await a.api('PATCH', (await knownUser()).path, { enabled: false });
    await converge();
    const logins = await atEach(sites, (site) =>
      site.query('SELECT FROM logins WHERE deleted = 0 AND strpos(fields, $1) > 0', [user.id]),
    );
    expect(logins.map(({ length }) => length)).toEqual([1, 0, 0]);
    expect(acme.mail.received.filter(({ to }) => to === user.email)).toHaveLength(1);
    const ids = (await atEach(sites, (site) => eventsAt(site))).flat().map(({ id }) => id);
    expect([ids.length > 0, new Set(ids).size]).toEqual([true, ids.length]);

    const again = await browser.at(b).submit(asked, { code: authenticator.code() });
    expect(isLoginPage(again)).toBe(true);
    const askedAgain = await browser.submit(again, { username: user.username, password: PASSWORD });
    expect(titleOf(askedAgain)).toBe(titleOf(asked));
    const { json } = await shop(c).redeem(await browser.submit(askedAgain, { code: authenticator.code() }));
    expect(decodeJwt(json.id_token)).toMatchObject({ sub: user.id, acr: '2' });
  });
});

describe('the token service', () => {
  const app = acme.appOf('shop', 'partners');
  const poll = (site: Site, { device_code }) =>
    patiently(() =>
      app(site).post('token', { grant_type: 'urn:ietf:params:oauth:grant-type:device_code', device_code }),
    );

  test('an assertion works at one site only', async () => {
    await untilHomeAnswers();
    const client_assertion = await new SignJWT({ iss: 'shop', sub: 'shop', aud: app(a).issuer, jti: 'once' })
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('4m')
      .sign(shopKey.privateKey);
    const client_assertion_type = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
    const form = { grant_type: 'client_credentials', client_assertion_type, client_assertion };
    const replies = await atEach(sites, (site) => send(app(site).endpoint('token'), { form }));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
  });

  test('a pushed request and a fresh consent work at sites that have heard of neither', async () => {
    const { username } = await knownUser('partners');
    clouds.cut();
    const fields = Object.fromEntries(new URL(app(a).authorizationUrl()).searchParams);
    const { request_uri } = (await app(a).post('ext/par/request', fields)).json;
    const browser = browserAt(b);
    const url = `${app(b).endpoint('auth')}?${new URLSearchParams({ client_id: 'shop', request_uri })}`;
    const answer = await click(browser, await browser.signIn(url, username, PASSWORD), 'Allow');
    const tokens = (await app(c).redeem(answer)).json;
    expect((await app(a).refresh(tokens.refresh_token)).status).toBe(200);
  });

  test('a device starts at one site, is approved at another, and gets its tokens once', async () => {
    const { username } = await knownUser('partners');
    clouds.cut(a);
    const started = (await app(a).post('auth/device', {})).json;
    expect((await poll(c, started)).json.error).toBe('authorization_pending');
    const browser = browserAt(b);
    await click(browser, await browser.signIn(started.verification_uri_complete, username, PASSWORD), 'Allow');
    await converge();
    await untilHomeAnswers();
    const replies = await atEach(sites, (site) => poll(site, started));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 400, 400]);
  });

  test('a withdrawal beats consent that was given later, across a split', async () => {
    const { username } = await knownUser('partners');
    const browser = browserAt(a);
    await click(browser, await browser.signIn(app(a).authorizationUrl(), username, PASSWORD), 'Allow');
    await converge();
    clouds.cut(a);
    await click(browser, await browser.open(`${app(a).issuer}/account`), 'Withdraw access');
    const question = await browser.at(b).open(app(b).authorizationUrl({ scope: 'openid orders' }));
    const tokens = (await app(b).redeem(await click(browser, question, 'Allow'))).json;
    expect((await app(b).userinfo(tokens.access_token)).status).toBe(200);
    await converge();
    for (const site of sites) {
      expect((await app(site).userinfo(tokens.access_token)).status).toBe(401);
      expect(await app(site).refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
      const silent = await browser.at(site).open(app(site).authorizationUrl({ prompt: 'none' }));
      expect(callbackFields(silent).error).toBe('consent_required');
    }
  });
});

test('of 240 codes, each is redeemed at a second site and refreshed at a third, 80 ms away', {
  timeout: 240_000,
}, async () => {
  const app = acme.appOf('shop', 'crowd');
  const names = Array.from({ length: 40 }, (_, index) => `member${index}`);
  for (const name of names) await app(a).passwordGrant(name, PASSWORD);
  await converge();
  clouds.delay(80);
  const replies: Reply[] = [];
  /** Each user goes twice through the three orders of the sites. */
  async function signInOften(name: string, index: number) {
    for (let round = index; round < index + 6; round++) {
      const [first, second, third] = [0, 1, 2].map((step) => sites[(round + step) % 3]);
      const redeemed = await app(second).redeem(await codeAt(first, name, app));
      replies.push(redeemed, await app(third).refresh(redeemed.json.refresh_token));
    }
  }
  await Promise.all(names.map(signInOften));
  expect(statusCounts(replies)).toEqual({ 200: 480 });
  expect(new Set(replies.map(({ json }) => json.session_state)).size).toBe(240);
  await converge();
  expect(await atEach(sites, (site) => eventsAt(site, 'crowd'))).toEqual([[], [], []]);
});

test('when a whole site is killed, its users stay signed in at the others', async () => {
  const app = acme.appOf('mobile', 'brief');
  const { username } = await knownUser('brief');
  const browser = await acme.gatewayLogin(a, username, 'brief');
  const tokens = (await app(a).redeem(await browser.open(app(a).authorizationUrl()))).json;
  await converge();
  const unspent = await browser.open(app(a).authorizationUrl());
  const cookie = browser.cookieHeader(a.urls.gateway);
  await a.crash();

  expect((await app(c).redeem(unspent)).status).toBe(200);
  expect((await app(c).refresh(tokens.refresh_token)).status).toBe(200);
  expect(callbackFields(await browser.at(b).open(app(b).authorizationUrl({ prompt: 'none' })))).toHaveProperty('code');
  await until('the cookie is renewed', async () => {
    expect((await browser.request(`${b.urls.gateway}/brief`)).status).toBe(200);
    return browser.cookieHeader(b.urls.gateway) !== cookie;
  });
});
