import fc from 'fast-check';
import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { encodeHeaderValue } from '../../src/http/header-value.js';
import type { Urls } from '../support/command.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { logLineOf, startInProcess } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { accessToken, appOf, outcome, PASSWORD, realmWith, sendRaw } from './fixture.js';

let urls: Urls;
/** The same routes, at a gateway that believes its peer. */
let proxied: string;

beforeAll(async () => {
  const upstream = await serveEcho();
  const gateway = {
    origins: ['https://app.test', 'https://*.apps.test', 'http://plain.test:8000'],
    routes: [
      { path: '/', upstream, auth: 'none' },
      { path: '/', host: 'admin.test', upstream, realm: 'acme' },
      {
        path: '/named',
        upstream,
        realm: 'acme',
        clients: ['shop'],
        headers: { 'X-Old-Id': 'id', Acting_As: 'nickname' },
      },
      { path: '/private', upstream, realm: 'acme', clients: ['shop'], whenSignedOut: 'redirect' },
    ],
  };
  ({ urls } = await startInProcess({ realms: { acme: realmWith() }, gateway }));
  const behindProxy = {
    trustedProxies: ['127.0.0.1', '10.0.0.0/8'],
    gateway: { ...gateway, identity: urls.management, trustedHeaders: ['X-Forwarded-Client-Cert', 'X-Edge-Country'] },
  };
  proxied = (await startInProcess(behindProxy, 'gateway')).urls.gateway;
});

describe('inbound headers', () => {
  const TRUSTED = [
    ...['x-user-id', 'x-user-roles', 'x-user-anything', 'x-consumer', 'x-consumer-id', 'x-auth-request-email'],
    ...['remote-user', 'remote-groups', 'x-remote-user', 'x-webauth-user', 'x-forwarded-user', 'x-forwarded-for'],
    ...['x-forwarded-host', 'x-forwarded-prefix', 'forwarded', 'x-real-ip', 'x-request-id', 'x-original-url', 'proxy'],
    ...['x-old-id', 'acting-as'],
  ];
  const spellings = (name: string) =>
    fc
      .tuple(
        ...[...name].map((letter) =>
          letter === '-' ? fc.constantFrom('-', '_', '.') : fc.constantFrom(letter, letter.toUpperCase()),
        ),
      )
      .map((letters) => letters.join(''));

  test('no spelling of a trusted name gets through, even on a public route, and other names do', async () => {
    const forged = fc.array(fc.constantFrom(...TRUSTED).chain(spellings), { minLength: 1 });
    const harmless = fc.constantFrom('x-username', 'x-users', 'user-agent', 'x_custom', 'x-remote', 'if-match');
    await fc.assert(
      fc.asyncProperty(forged, harmless, async (names, kept) => {
        const headers = { ...Object.fromEntries(names.map((name) => [name, 'forged'])), [kept]: 'kept' };
        const { json, text } = await send(urls.gateway, { headers });
        expect(text).not.toContain('forged');
        expect(json.headers[kept]).toBe('kept');
      }),
      { numRuns: 150 },
    );
  });

  test.each([
    ...['client-ip', 'x-client-ip', 'x_client_ip', 'true-client-ip', 'x-cluster-client-ip', 'fastly-client-ip'],
    ...['cf-connecting-ip', 'forwarded-for', 'x-forwarded', 'client-cert', 'client-cert-chain', 'x-ssl-client-dn'],
    ...['x-amzn-mtls-clientcert', 'x-arr-clientcert', 'x-azure-clientip', 'x-original-host', 'x_edge_country'],
    ...['x-ssl-verify', 'x-ssl-subject', 'x-tls-issuer', 'x-client-subject-dn', 'x-client-i-dn', 'proxy-client-ip'],
    ...['wl-proxy-client-ip', 'wl-proxy-ssl', '$wsra', 'http_x_forwarded_for', 'remote_addr', 'do-connecting-ip'],
    ...['tailscale-user-login', 'x-authentik-username', 'x-pomerium-claim-email', 'oidc_claim_sub', 'sm_user'],
  ])('%s is dropped, even from a trusted proxy', async (name) => {
    const { status, json } = await send(proxied, { headers: { [name]: 'claimed' } });
    expect([status, json.headers[name]]).toEqual([200, undefined]);
  });

  test("an app's own headers of similar names pass", async () => {
    const headers = { 'x-client-id': 'a', 'x-client-version': 'b', 'x-client-name': 'c', 'x-wsse': 'd' };
    expect((await send(proxied, { headers })).json.headers).toMatchObject(headers);
  });

  test('a trusted header passes from a trusted proxy, and from nobody else', async () => {
    const headers = { 'client-cert': 'claimed', 'x-edge-country': 'NZ', 'x-forwarded-client-cert': 'By=edge' };
    const gateway = { routes: [{ path: '/', upstream: await serveEcho(), auth: 'none' }], identity: urls.management };
    const trusting = { trustedProxies: ['10.0.0.0/8'], gateway: { ...gateway, trustedHeaders: Object.keys(headers) } };
    const direct = await send((await startInProcess(trusting, 'gateway')).urls.gateway, { headers });
    expect(Object.keys(headers).filter((name) => name in direct.json.headers)).toEqual([]);
    const passed = (await send(proxied, { headers })).json.headers;
    expect(Object.keys(headers).filter((name) => name in passed)).toEqual([
      'x-edge-country',
      'x-forwarded-client-cert',
    ]);
  });

  test("a name in a route's headers holds the user's field, or is absent, whatever the caller sends", async () => {
    const token = await accessToken(appOf(urls));
    await fc.assert(
      fc.asyncProperty(spellings('x-old-id'), spellings('acting-as'), async (id, unset) => {
        const headers = { ...bearer(token), [id]: 'forged', [unset]: 'forged', connection: id };
        const { json, text } = await send(`${urls.gateway}/named`, { headers });
        expect(text).not.toContain('forged');
        expect(json.headers['x-old-id']).toBe(decodeJwt(token).sub);
      }),
      { numRuns: 50 },
    );
  });

  test("Connection removes the caller's headers, never the gateway's", async () => {
    const token = await accessToken(appOf(urls));
    const headers = {
      ...bearer(token),
      connection: 'X-User-Id, X-Forwarded-For, X-Hop',
      'x-hop': 'hop',
      te: 'hop',
      'proxy-authorization': 'hop',
    };
    const { json, text } = await send(`${urls.gateway}/private`, { headers });
    expect(json.headers).toMatchObject({ 'x-user-id': decodeJwt(token).sub, 'x-forwarded-for': '127.0.0.1' });
    expect(text).not.toContain('hop');
  });

  test.for<[string, number, string[]]>([
    ['two hosts', 400, ['GET / HTTP/1.1', 'Host: a.test', 'Host: admin.test']],
    ['no host', 400, ['GET / HTTP/1.0']],
    ['a user in the host', 400, ['GET / HTTP/1.1', 'Host: a.test@admin.test']],
    ['an empty label in the host', 400, ['GET / HTTP/1.1', 'Host: admin.test..']],
    [
      'two credentials',
      400,
      ['GET / HTTP/1.1', 'Host: a.test', 'Authorization: Basic eDp5', 'Authorization: Bearer x'],
    ],
    ['a whole URL as the target', 400, ['GET http://admin.test/ HTTP/1.1', 'Host: a.test']],
    [
      'a length beside chunks',
      400,
      ['POST / HTTP/1.1', 'Host: a.test', 'Content-Length: 1', 'Transfer-Encoding: chunked'],
    ],
    ['another transfer coding', 400, ['POST / HTTP/1.1', 'Host: a.test', 'Transfer-Encoding: gzip, chunked']],
    ['an oversized header', 431, ['GET / HTTP/1.1', 'Host: a.test', `Cookie: ${'x'.repeat(33_000)}`]],
    ['an oversized path', 431, [`GET /${'x'.repeat(33_000)} HTTP/1.1`, 'Host: a.test']],
    ['more headers than Node reads', 431, ['GET / HTTP/1.1', 'Host: a.test', ...Array(2100).fill('a: b')]],
    ['a large header within the limit', 200, ['GET / HTTP/1.1', 'Host: a.test', `Cookie: ${'x'.repeat(30_000)}`]],
  ])('%s: %i', async ([, status, lines]) => {
    expect((await sendRaw(urls.gateway, ...lines)).slice(0, 12)).toBe(`HTTP/1.1 ${status}`);
  });
});

test('any value or list survives as a header, and can be read back', () => {
  const text = fc.string({
    unit: fc.oneof(
      fc.constantFrom(' ', ',', '%', '\r', '\n', '\t', '2', 'C'),
      fc.string({ unit: 'binary', maxLength: 1 }),
    ),
  });
  fc.assert(
    fc.property(text, fc.array(text, { minLength: 1 }), (value, list) => {
      for (const header of [encodeHeaderValue(value), encodeHeaderValue(list)])
        expect(header).toMatch(/^(?! )[ -~]*(?<! )$/);
      expect(decodeURIComponent(encodeHeaderValue(value))).toBe(value);
      expect(
        encodeHeaderValue(list)
          .split(',')
          .map((item) => decodeURIComponent(item.trim())),
      ).toEqual(list);
    }),
  );
});

describe('hosts and origins', () => {
  test.for(['admin.test', 'ADMIN.test', 'admin.test.', 'admin.test:8443', 'admin.test.:80'])(
    "%s takes its host's route",
    async (host) => {
      expect(outcome(await send(urls.gateway, { headers: { host } }))).toBe('signed_out');
    },
  );

  test.for([
    ['app.test', 'https://app.test'],
    ['app.test:443', 'https://app.test'],
    ['one.apps.test', 'https://one.apps.test'],
    ['plain.test:8000', 'http://plain.test:8000'],
    ...['plain.test', 'apps.test', '.apps.test', 'a.b.apps.test', 'evilapps.test', 'app.test:8443', '[::1]'].map(
      (host) => [host, undefined],
    ),
  ])('a login on %s returns to %s', async ([host, origin]) => {
    const { status, headers } = await send(`${urls.gateway}/private`, { headers: { host, accept: 'text/html' } });
    const callback = headers.location && new URL(headers.location).searchParams.get('redirect_uri');
    expect([status, callback]).toEqual(origin ? [302, `${origin}/.ballast/callback`] : [400, undefined]);
  });

  test('over HTTPS the cookies are Secure and bound to the host, and no other name counts', async () => {
    const browser = new PlainBrowser([urls.identity]);
    const headers = { host: 'app.test' };
    const begun = await browser.request(`${urls.gateway}/private`, { headers });
    const callback = (await browser.signIn(begun.headers.location as string, 'ada', PASSWORD)).headers
      .location as string;
    const atGateway = callback.replace('https://app.test', urls.gateway);
    expect((await browser.request(atGateway, { headers: { host: 'one.apps.test' } })).status).toBe(400);
    const finished = await browser.request(atGateway, { headers });
    expect(finished.headers.location).toBe('https://app.test/private');
    const bound = expect.stringMatching(
      /^__Host-ballast_\w+=[\w.-]+;( Max-Age=\d+;)? Path=\/; HttpOnly; Secure; SameSite=Lax$/,
    );
    expect([begun, finished].map(({ headers }) => headers['set-cookie'])).toEqual([[bound], [bound, bound]]);
    const cookie = browser.cookieHeader(urls.gateway) as string;
    const get = (sent: string) => send(`${urls.gateway}/private`, { headers: { ...headers, cookie: sent } });
    const { json } = await get(cookie);
    expect([json.headers['x-user-realm'], json.headers.cookie]).toEqual(['acme', undefined]);
    expect(outcome(await get(cookie.replaceAll('__Host-', '')))).toBe('signed_out');
  });
});

describe('proxies in front', () => {
  const headers = {
    host: 'plain.test:8000',
    'x-forwarded-for': '192.0.2.1, 198.51.100.7, 10.1.1.1',
    'x-forwarded-proto': 'https',
    'x-forwarded-host': 'evil.test, outer.apps.test',
  };

  test('are not believed by default', async () => {
    expect((await send(urls.gateway, { headers })).json.headers).toMatchObject({
      'x-forwarded-for': '127.0.0.1',
      'x-forwarded-proto': 'http',
      'x-forwarded-host': 'plain.test:8000',
    });
  });

  test('are believed as far as they are trusted', async () => {
    expect((await send(proxied, { headers })).json.headers).toMatchObject({
      'x-forwarded-for': '198.51.100.7, 10.1.1.1, 127.0.0.1',
      'x-forwarded-proto': 'https',
      'x-forwarded-host': 'outer.apps.test',
    });
    expect(outcome(await send(proxied, { headers: { 'x-forwarded-host': 'admin.test' } }))).toBe('signed_out');
  });

  test.for([
    [{ host: 'plain.test:8000', 'x-forwarded-host': 'evil.test' }, 'plain.test:8000'],
    [{ host: 'evil.test', 'x-forwarded-host': 'evil.test' }, 'app.test'],
    [{ host: 'evil.test' }, 'app.test'],
    [{ host: 'plain.test:8000', 'x-forwarded-host': 'evil.test', 'x-forwarded-uri': '/' }, 'plain.test:8000'],
    [{ host: 'app.test', 'x-forwarded-host': 'app.test:6666' }, 'app.test'],
  ] as const)('cannot give the service a host that the config does not name: %j', async ([headers, told]) => {
    expect((await send(proxied, { headers })).json.headers['x-forwarded-host']).toBe(told);
  });

  test("X-Forwarded-Uri takes no request past its host's routes", async () => {
    const headers = { host: 'admin.test', 'x-forwarded-host': 'evil.test', 'x-forwarded-uri': '/' };
    expect(outcome(await send(proxied, { headers }))).toBe('signed_out');
  });

  test.for([
    [['http://admin.test:8000', 'http://acme.tenants.test', 'http://www.test'], 'www.test'],
    [['http://admin.test'], undefined],
  ] as const)(
    'of the origins %j, none with routes of its own stands in for an unknown host',
    async ([origins, told]) => {
      const routes = [
        { path: '/', auth: 'none' },
        { path: '/', host: 'admin.test', realm: 'acme' },
        { path: '/', host: '{realm}.tenants.test', auth: 'none' },
      ];
      const gateway = { origins, routes, defaults: { upstream: await serveEcho() }, identity: urls.management };
      const own = await startInProcess({ gateway }, 'gateway');
      const { status, json } = await send(own.urls.gateway, { headers: { host: 'nothing.invalid' } });
      expect([status, json.headers['x-forwarded-host']]).toEqual([200, told]);
    },
  );

  test.for([
    ['203.0.113.7:51000', '203.0.113.7'],
    ['[2001:db8::7]:51000', '2001:db8::7'],
    ['[2001:db8::7]', '2001:db8::7'],
    ['2001:db8::7:80', '2001:db8::7:80'],
    ['192.0.2.1, 203.0.113.7:51000, 10.1.1.1:443', '203.0.113.7, 10.1.1.1'],
  ])('may write an address as %s', async ([chain, read]) => {
    const { json } = await send(proxied, { headers: { 'x-forwarded-for': chain } });
    expect(json.headers['x-forwarded-for']).toBe(`${read}, 127.0.0.1`);
  });

  test('may write a port to identity too', async () => {
    const identity = await startInProcess({ trustedProxies: ['127.0.0.1'] }, 'identity');
    const reply = await send(identity.urls.identity, { headers: { 'x-forwarded-for': '203.0.113.7:51000' } });
    await expect.poll(() => logLineOf(identity, reply)?.ip).toBe('203.0.113.7');
  });

  test('may keep an idle connection for the 15 minutes that Cloudflare does', async () => {
    for (const url of Object.values(urls)) {
      const { headers } = await send(url, { headers: { connection: 'keep-alive' } });
      expect(Number(/timeout=(\d+)/.exec(String(headers['keep-alive']))?.[1])).toBeGreaterThan(900);
    }
  });
});
