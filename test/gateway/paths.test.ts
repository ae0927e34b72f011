import { posix } from 'node:path';
import { unescape as unescapeLeniently } from 'node:querystring';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gatewaySchema } from '../../src/config/gateway.js';
import { RouteTable } from '../../src/gateway/routing/route-table.js';
import { send, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { outcome } from './fixture.js';

const PATHS = ['/', '/admin', '/admin/help', '/public', '/files', '/wiki'];

function tableOf(routes: { path: string; host?: string }[]): RouteTable {
  const open = routes.map((route) => ({ ...route, upstream: 'http://service.test', auth: 'none' }));
  return new RouteTable(gatewaySchema.parse({ routes: open }).routes);
}

const table = tableOf(PATHS.map((path) => ({ path })));

function matched(path: string): string | undefined {
  const route = table.match('app.test', path);
  return route === 'ambiguous' ? route : route?.path;
}

const covers = (prefix: string, path: string) => prefix === '/' || `${path}/`.startsWith(`${prefix}/`);
const longestPrefix = (path: string) =>
  PATHS.filter((prefix) => covers(prefix, path)).sort((a, b) => b.length - a.length)[0];

const decode = (path: string) => unescapeLeniently(path);
const parseAsUrl = (path: string) => URL.parse(path, 'http://service.test')?.pathname ?? path;
const eachSegment = (path: string, change: (segment: string) => string) => path.split('/').map(change).join('/');

/** Models of how servers read a path, built from Node's own parsers and not from the gateway's. */
const SERVERS: Record<string, (path: string) => string> = {
  'a plain router': (path) => path,
  'a router that ignores case': (path) => path.toLowerCase(),
  'a WHATWG parser': parseAsUrl,
  'a WHATWG parser, then decoding': (path) => decode(parseAsUrl(path)),
  'decoding, then a WHATWG parser': (path) => parseAsUrl(decode(path)),
  'a file server': (path) => posix.normalize(decode(path)),
  'two file servers in a row': (path) => posix.normalize(decode(posix.normalize(decode(path)))),
  'a servlet container': (path) => posix.normalize(decode(eachSegment(path, (segment) => segment.split(';')[0]))),
  'a router that trims segments': (path) => eachSegment(decode(path), (segment) => segment.trim()),
  'a router that normalises Unicode': (path) => decode(Buffer.from(path, 'latin1').toString()).normalize('NFKC'),
  'a Windows server': (path) => {
    const decoded = decode(path.replace(/%u00([\da-f]{2})/gi, '%$1')).replaceAll('\\', '/');
    return eachSegment(posix.normalize(decoded), (segment) => segment.replace(/[. ]+$/, '')).toLowerCase();
  },
};

test.for([
  ['/', '/'],
  ['/admin/', '/admin'],
  ['/administrator', '/'],
  ['/admin/help/x', '/admin/help'],
  ['/files/a%20b%2Fc.txt', '/files'],
  ['/wiki/C%23', '/wiki'],
  ['/wiki/What%3F', '/wiki'],
  ['/wiki/Acme_Inc.', '/wiki'],
  ['/files/100%', '/files'],
  ['/files/a;v=1//b/../c', '/files'],
  ['/files/https%3A%2F%2Fa.test%2Fb%2520c%3Fd%3D1%23e', '/files'],
  ...[
    '/public/../admin',
    '/public/%2e%2e/admin',
    '/public/%252e%252e/admin',
    '/public/..;/admin',
    '/public/..%2Fadmin',
    '/public/..\\admin',
    '//admin',
    '/Admin',
    '/%61dmin',
    '/admin;x',
    '/admin.',
    '/admin%00',
    '/admin%0a',
    '/admin%0c',
    '/ad%09min',
    '/%20admin',
    '/admin\x85',
    '/%u0061dmin',
    '/adm%C4%B1n',
    '/admin#x',
    '/admin/help/..',
    '/files/.%09./admin',
    '/files/%EF%BC%8E%E2%80%A4/admin',
    `/files/%${'25'.repeat(5000)}`,
  ].map((path) => [path, 'ambiguous']),
])('%# %j is %s', ([path, expected]) => {
  expect(matched(path)).toBe(expected);
});

test('no server reads a path that is served as lying under another route', () => {
  const word = fc.constantFrom(
    'admin',
    'admin',
    'help',
    'public',
    'x',
    '..',
    '.',
    '',
    'ADMIN',
    '%61dmin',
    '%u0061dmin',
    '%2e%2E',
    '.%2e',
    '%252e%252e',
    'ad%09min',
    '%EF%BD%81dmin',
    '\xef\xbd\x81dmin',
  );
  const noise = fc.oneof(
    { weight: 6, arbitrary: fc.constant('') },
    fc.constantFrom(';a', '.', '%20', '%0a', '%0c', '%00', '%C2%A0', '%3F', '%23', '#', '%', '%3B'),
  );
  const slash = fc.oneof(
    { weight: 4, arbitrary: fc.constant('/') },
    fc.constantFrom('//', '\\', '%2f', '%5C', '%252F'),
  );
  const paths = fc
    .array(fc.tuple(noise, word, noise, slash), { minLength: 1, maxLength: 4 })
    .map((parts) => `/${parts.flat().slice(0, -1).join('')}`);
  fc.assert(
    fc.property(paths, (path) => {
      const route = matched(path);
      fc.pre(route !== 'ambiguous');
      const disagreeing = Object.keys(SERVERS).filter((name) => longestPrefix(SERVERS[name](path)) !== route);
      expect(disagreeing).toEqual([]);
    }),
    { numRuns: 5000 },
  );
});

test('any names that a client escapes properly pass, unless they hold a dot segment', () => {
  const name = fc
    .string({ unit: fc.constantFrom(...'aB2 ./\\;#?%&+:é李ａ', '%20', '%2F'), minLength: 1, maxLength: 14 })
    .filter((text) => !text.includes('..'));
  fc.assert(
    fc.property(fc.array(name, { minLength: 1, maxLength: 3 }), (names) => {
      expect(matched(`/files/${names.map(encodeURIComponent).join('/')}`)).toBe('/files');
    }),
    { numRuns: 1000 },
  );
});

const HOSTS_BY_RANK: Record<string, (string | undefined)[]> = {
  'a.test': ['a.test', '{realm}.test', undefined],
  'c.test': ['{realm}.test', undefined],
  'c.a.test': ['{realm}.a.test', undefined],
  'c.c.test': [undefined],
  test: [undefined],
};

test("the longest path wins, and of equal ones the host's own, and then a {realm} host's", () => {
  const path = fc.array(fc.constantFrom('a', 'ab', 'b'), { maxLength: 3 }).map((segments) => `/${segments.join('/')}`);
  const routes = fc.uniqueArray(
    fc.record({ path, host: fc.constantFrom(undefined, 'a.test', 'b.test', '{realm}.test', '{realm}.a.test') }),
    {
      selector: (route) => route.host + route.path,
    },
  );
  fc.assert(
    fc.property(routes, fc.constantFrom(...Object.keys(HOSTS_BY_RANK)), path, (all, hostname, asked) => {
      const rank = ({ host }: { host?: string }) => HOSTS_BY_RANK[hostname].indexOf(host);
      const [best] = all
        .filter((route) => rank(route) !== -1 && covers(route.path, asked))
        .sort((a, b) => b.path.length - a.path.length || rank(a) - rank(b));
      expect(tableOf(all).match(hostname, asked)).toEqual(best && expect.objectContaining(best));
    }),
  );
});

test('the gateway matches without the query, and forwards the path as it came', async () => {
  const upstream = await serveEcho();
  const routes = [
    { path: '/public', upstream, auth: 'none' },
    { path: '/admin', upstream, realm: 'acme' },
  ];
  const { urls } = await startInProcess({ realms: { acme: { tokens: { algorithm: 'ES256' } } }, gateway: { routes } });
  const paths = ['/public/%2e%2e/admin', '/admin?x=.css', '/admin?/../public', '/other'];
  const replies = await Promise.all(paths.map((path) => send(urls.gateway + path)));
  expect(replies.map(outcome)).toEqual(['ambiguous_path', 'signed_out', 'signed_out', 'no_route']);
  expect((await send(`${urls.gateway}/public/a%2fb//c?../../admin`)).json.url).toBe('/public/a%2fb//c?../../admin');
});
