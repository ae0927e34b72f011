/** What must hold behind each proxy that has a file in deploy/forward-auth/. */
import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { setUpApp } from '../accounts/fixture.js';
import { addConsumer, statusesOf } from '../api-management/fixture.js';
import { serveAsAsked } from '../gateway/as-asked.js';
import {
  ACCESS_TTL,
  accessToken,
  addUser,
  appOf,
  CLIENT,
  outcome,
  PASSWORD,
  realmWith,
  sendRaw,
} from '../gateway/fixture.js';
import { App, admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { bearer, queryString, send, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { reservePort } from '../support/ports.js';

interface ProxyUnderTest {
  /** In deploy/forward-auth/. */
  file: string;
  /** Runs the proxy on `port`, with the file's text. */
  start(port: number, text: string): Promise<unknown>;
  dropsUnderscores?: boolean;
  /** It resolves `..` and `//` before it asks, and forwards that path. */
  tidiesPaths?: boolean;
  /** Of Ballast's consent it shows the client no other header, so its file forbids all caching. */
  returnsOnlyCookies?: boolean;
}

const ROUTES = [
  { path: '/', whenSignedOut: 'redirect', account: ['email'] },
  { path: '/api', clients: ['shop', 'mobile'], consumers: ['*'] },
  { path: '/token', clients: ['shop'], forwardToken: true },
  { path: '/admin', roles: ['admin'] },
  { path: '/payouts', clients: ['shop'], stepUp: { secondFactor: true, maxAge: '10m' } },
  { path: '/public', auth: 'none' },
  { path: '/read-only', auth: 'none', methods: ['GET', 'POST'] },
  { path: '/limited', auth: 'none', rateLimit: { by: 'address', limit: 2, per: '1h' } },
  { path: '/missing', realm: 'missing' },
  { path: '/files', valet: { consumers: ['files'] } },
  { path: '/', host: 'open.test', auth: 'none' },
];
const IDENTITY_HEADERS = [
  ...['id', 'realm', 'email', 'name', 'username', 'roles', 'groups'].map((field) => `x-user-${field}`),
  'x-consumer',
];

export function forwardAuthSuite(proxy: ProxyUnderTest): void {
  const { file, start, dropsUnderscores, tidiesPaths, returnsOnlyCookies } = proxy;
  let urls: Urls;
  let site: string;

  beforeAll(async () => {
    const port = await reservePort();
    site = `http://127.0.0.1:${port}`;
    const service = await serveEcho({ 'set-cookie': 'theme=dark', 'cache-control': 'public, max-age=60' });
    const clients = {
      shop: CLIENT,
      mobile: { ...CLIENT, secret: undefined, grants: ['authorization_code', 'refresh_token'] },
    };
    ({ urls } = await startInProcess({
      trustedProxies: ['127.0.0.1'],
      realms: { acme: realmWith({ roles: [{ name: 'admin' }], clients }) },
      gateway: { origins: [site], defaults: { realm: 'acme' }, routes: ROUTES },
    }));
    await startBefore(service, port);
  });

  async function startBefore(service: string, port: number): Promise<void> {
    const text = readFileSync(`deploy/forward-auth/${file}`, 'utf8')
      .replaceAll('127.0.0.1:8000', new URL(urls.gateway).host)
      .replaceAll(/127\.0\.0\.1:3000\b/g, new URL(service).host);
    await start(port, text);
  }

  async function signIn(username = 'ada') {
    const browser = new PlainBrowser([urls.identity, site]);
    return { browser, page: await browser.signIn(`${site}/orders?page=2`, username, PASSWORD) };
  }

  test('a browser signs in, comes back to its page, and signs out', async () => {
    const { browser, page } = await signIn();
    expect(page.json).toMatchObject({
      url: '/orders?page=2',
      headers: { 'x-user-realm': 'acme', 'x-user-email': 'ada@acme.test' },
    });
    expect(page.json.headers.cookie).toBeUndefined();
    expect((await browser.request(`${site}/`)).json.headers.cookie).toBe('theme=dark');
    expect((await browser.request(`${site}/.ballast/me`)).json.username).toBe('ada');
    await browser.request(`${site}/.ballast/logout`);
    expect((await browser.request(`${site}/`)).status).toBe(302);
  });

  test('a bearer token passes with its body, and reaches only a service that asks for it', async () => {
    const user = await addUser(urls);
    const headers = { ...bearer(await accessToken(appOf(urls), user.username)), 'x-refresh-token': 'secret' };
    const { json } = await send(`${site}/api/orders`, { headers, method: 'PUT', body: 'two teas' });
    expect(json).toMatchObject({ method: 'PUT', body: 'two teas', headers: { 'x-user-id': user.id } });
    expect(json.headers).not.toHaveProperty('authorization');
    expect(json.headers).not.toHaveProperty('x-refresh-token');
    expect((await send(`${site}/token`, { headers })).json.headers.authorization).toBe(headers.authorization);
  });

  test("a consumer's key stops at the proxy, and the service's own credentials do not", async () => {
    const { headers } = await addConsumer(urls, 'billing');
    const { json } = await send(`${site}/api`, { headers });
    expect([json.headers['x-consumer'], json.headers['x-api-key']]).toEqual(['billing', undefined]);
    const own = { authorization: 'Basic YTpi', 'x-api-key': '{http.request.host}', cookie: 'a=$host; b={host}' };
    expect((await send(`${site}/public`, { headers: own })).json.headers).toMatchObject(own);
  });

  test.each([
    ['/api', 401, 'signed_out', { 'www-authenticate': 'Bearer' }],
    ['/missing', 503, 'unknown_realm', { 'retry-after': expect.stringMatching(/^\d+$/) }],
    ['/read-only', 405, 'method_not_allowed', { allow: 'GET, POST, HEAD' }],
    ['/files/a?ballast_valet=key', 501, 'needs_proxy', {}],
  ])('the client sees the real refusal of %s', async (path, status, code, headers) => {
    expect(await send(site + path, { method: 'PUT', body: 'text' })).toMatchObject({
      status,
      headers,
      json: { code },
    });
  });

  test('forged identity headers are overwritten', async () => {
    const names = [
      ...IDENTITY_HEADERS,
      'x-forwarded-for',
      'x-request-id',
      'x-real-ip',
      'forwarded',
      'x-forwarded-prefix',
      'x-ballast-proxy',
    ];
    const headers = Object.fromEntries(names.map((name) => [name, ['forged', 'forged']]));
    const { json, text } = await send(`${site}/public`, { headers });
    expect(IDENTITY_HEADERS.filter((name) => json.headers[name] !== undefined)).toEqual([]);
    expect([json.url, text.includes('forged')]).toEqual(['/public', false]);
  });

  test.each(['X-User-Plan', 'Remote-User', 'X-Consumer-Valet-Key', 'X-HTTP-Method-Override'])(
    '%s, which the proxy does not overwrite, is refused',
    async (name) => {
      expect(outcome(await send(`${site}/read-only`, { headers: { [name]: 'forged' } }))).toBe('forged_header');
    },
  );

  test('a forged header with underscores never arrives', async () => {
    const reply = await send(`${site}/public`, { headers: { X_User_Id: 'mallory' } });
    expect([outcome(reply), reply.text.includes('mallory')]).toEqual([dropsUnderscores ? 200 : 'forged_header', false]);
  });

  test("Connection can't take the user's headers off", async () => {
    const { browser } = await signIn();
    const { json } = await browser.request(`${site}/`, { headers: { connection: 'x-user-email' } });
    expect(json.headers['x-user-email']).toBe('ada@acme.test');
  });

  test("a client can't choose what is asked about", async () => {
    const claims = { 'x-forwarded-uri': '/public', 'x-forwarded-method': 'GET', 'x-forwarded-host': 'open.test' };
    expect(outcome(await send(`${site}/api`, { headers: claims }))).toBe('signed_out');
    expect((await send(`${site}/public`, { headers: { 'x-ballast-proxy': 'nginx-again' } })).status).toBe(200);
    for (const target of ['/api', `${site}/api`]) {
      expect(await sendRaw(site, `GET ${target} HTTP/1.1`, 'Host: open.test')).not.toContain('"url"');
    }
  });

  test.each(['/.ballast/auth', '/.ballast/auth?a=b', '/.ballast/%61uth', '/.ballast//auth', '/x/../.ballast/auth'])(
    '%s is not open to clients',
    async (path) => {
      const headers = { 'x-forwarded-uri': '/public', 'x-forwarded-method': 'GET' };
      expect((await send(site + path, { headers })).status).toBe(404);
    },
  );

  test.each(['/public/..;/admin', '/public%2f..%2fadmin'])('%s is ambiguous', async (path) => {
    expect(outcome(await send(site + path))).toBe('ambiguous_path');
  });

  test.each(['/public/../admin', '/public/%2e%2e/admin', '//admin'])('%s leads past no check', async (path) => {
    expect(outcome(await send(site + path))).toBe(tidiesPaths ? 'signed_out' : 'ambiguous_path');
  });

  if (tidiesPaths)
    test('the service gets the path that was asked about', async () => {
      expect((await send(`${site}/admin/../public`)).json.url).toBe('/public');
    });

  test('a cookie works for writes and WebSockets from this site alone, and within its roles', async () => {
    const { browser } = await signIn();
    const post = (origin: string) =>
      browser.request(`${site}/`, { form: { a: 'b' }, headers: { origin, accept: '*/*' } });
    expect((await post(site)).json).toMatchObject({ method: 'POST', body: 'a=b' });
    expect(outcome(await post('https://other.test'))).toBe('cross_site');
    const handshake = { connection: 'Upgrade', upgrade: 'websocket', 'sec-websocket-key': 'a2V5', accept: '*/*' };
    const open = (origin: string) => browser.request(`${site}/`, { headers: { ...handshake, origin } });
    expect((await open(site)).json.headers.upgrade).toBe('websocket');
    expect(outcome(await open('https://other.test'))).toBe('cross_site');
    expect((await browser.request(`${site}/admin`)).status).toBe(403);
  });

  test('a browser steps up and comes back to its page, and signs in again when its login is too old', async () => {
    const { username, id } = await addUser(urls);
    const { browser } = await signIn(username);
    const { after } = await setUpApp(browser, await browser.open(`${site}/payouts?page=2`));
    expect(after.json).toMatchObject({ url: '/payouts?page=2', headers: { 'x-user-id': id } });
    skipAhead(11 * 60_000);
    expect((await browser.open(`${site}/payouts`)).text).toContain('name="password"');
  });

  test('a token, a script and a form that fall short get the challenge, once', async () => {
    const { browser } = await signIn();
    for (const { status, headers } of [
      await send(`${site}/payouts`, { headers: bearer(await accessToken(appOf(urls))) }),
      await browser.request(`${site}/payouts`, { headers: { accept: '*/*' } }),
      await browser.request(`${site}/payouts`, { form: { a: 'b' }, headers: { origin: site } }),
    ]) {
      expect([status, headers['www-authenticate']]).toEqual([
        401,
        'Bearer error="insufficient_user_authentication", acr_values="2", max_age="600"',
      ]);
    }
  });

  test('a revoked user is out', async () => {
    const user = await addUser(urls);
    const { browser, page } = await signIn(user.username);
    const headers = bearer(await accessToken(appOf(urls), user.username));
    expect(page.json.headers['x-user-id']).toBe(user.id);
    await admin(urls, 'PATCH', user.path, { enabled: false });
    await expect.poll(async () => outcome(await send(`${site}/api`, { headers }))).toBe('revoked_token');
    expect((await browser.request(`${site}/`)).status).toBe(302);
  });

  test('a rate limit counts each request once, whatever address it claims', async () => {
    const request = (index: number) => send(`${site}/limited`, { headers: { 'x-forwarded-for': `192.0.2.${index}` } });
    expect((await request(9)).headers.ratelimit).toBe(returnsOnlyCookies ? undefined : '"default";r=1;t=3600');
    expect(await statusesOf(2, request)).toEqual([200, 429]);
    const { headers } = await request(8);
    expect(headers.ratelimit).toBe(`"default";r=0;t=${headers['retry-after']}`);
  });

  test("a renewed cookie arrives beside the service's own, on a response that no cache keeps", async () => {
    const { browser, page } = await signIn();
    const asUsual = returnsOnlyCookies ? 'private, no-store' : 'public, max-age=60';
    expect(page.headers).toMatchObject({ 'set-cookie': ['theme=dark'], 'cache-control': asUsual });
    skipAhead(ACCESS_TTL);
    const { status, headers } = await browser.request(`${site}/`);
    expect(status).toBe(200);
    expect(headers['set-cookie']?.map((cookie) => cookie.split('=')[0]).sort()).toEqual([
      'ballast_session_acme',
      'theme',
    ]);
    expect(headers['cache-control']).toMatch(/private, no-store$/);
    expect((await browser.request(`${site}/`)).headers['set-cookie']).toEqual(['theme=dark']);
  });

  test("no cache may show a signed-in response to another user, unless the service's own header allows it", async () => {
    const port = await reservePort();
    await startBefore(await serveAsAsked(), port);
    const user = bearer(await accessToken(appOf(urls)));
    async function cachingOf(answer: Record<string, string>, conditions = {}, path = '/api') {
      const query = queryString({ 'content-type': 'text/html', 'surrogate-control': 'max-age=9', ...answer });
      const { headers } = await send(`http://127.0.0.1:${port}${path}?${query}`, {
        headers: { ...user, ...conditions },
      });
      if (path === '/api') expect(headers).not.toHaveProperty('surrogate-control');
      return `${headers['cache-control']}${headers.vary?.includes('Cookie') ? ' by caller' : ''}`;
    }
    for (const value of ['no-cache', 'private', 'public, max-age=0']) {
      expect(await cachingOf({ 'cache-control': value })).toContain('private, no-store');
    }
    if (returnsOnlyCookies) {
      expect(await cachingOf({ 'cache-control': 'max-age=60' })).toBe('private, no-store');
      return;
    }
    expect(await cachingOf({})).toBe('private, no-store by caller');
    expect(await cachingOf({ 'cache-control': 'max-age=60' })).toMatch(
      /^(private, max-age=60|max-age=60, private) by caller$/,
    );
    expect(await cachingOf({ 'cache-control': 'public, max-age=60' })).toBe('public, max-age=60');
    expect(await cachingOf({ 'content-type': 'text/css' })).toBe('private, no-cache by caller');
    expect(await cachingOf({ etag: '"1"' }, { 'if-none-match': '"1"' })).toBe('private, no-cache by caller');
    expect(await cachingOf({}, {}, '/public')).toBe('undefined');
  });

  test.each(['client-cert', 'true-client-ip'])('%s, which the proxy would pass on, is refused', async (name) => {
    expect(outcome(await send(`${site}/public`, { headers: { [name]: 'claimed' } }))).toBe('forged_header');
  });

  test('a cookie that is renewed on a refused request still arrives', async () => {
    const { browser } = await signIn();
    skipAhead(ACCESS_TTL);
    const { status, headers } = await browser.request(`${site}/admin`);
    expect([status, headers['set-cookie']]).toEqual([403, [expect.stringMatching(/^ballast_session_acme=[^;]/)]]);
    expect((await browser.request(`${site}/`)).headers['set-cookie']).toEqual(['theme=dark']);
  });

  test("an app's renewed tokens reach it, or else its refresh token is left unspent", async () => {
    const app = new App(urls, 'acme', 'mobile');
    const tokens = await app.signIn('ada', PASSWORD);
    skipAhead(ACCESS_TTL);
    const { status, headers } = await send(`${site}/api`, {
      headers: { ...bearer(tokens.access_token), 'x-refresh-token': tokens.refresh_token },
    });
    if (returnsOnlyCookies) {
      expect([status, (await app.refresh(tokens.refresh_token)).status]).toEqual([401, 200]);
      return;
    }
    expect(headers['cache-control']).toMatch(/private, no-store$/);
    expect(headers['x-refresh-token']).toEqual(expect.any(String));
    expect((await send(`${site}/api`, { headers: bearer(headers['x-access-token'] as string) })).status).toBe(200);
  });
}
