import { posix } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { originPatternsOf, patternsMatching } from '../../src/config/origins.js';
import { isRedirectAllowed } from '../../src/realms/clients/redirects.js';

const ISSUER = 'https://login.test/realms/acme';
const allows = (pattern: string, uri: string) => isRedirectAllowed([pattern], uri, ISSUER);

describe.each([
  {
    pattern: 'https://app.test/cb',
    good: ['https://app.test/cb'],
    bad: [
      'https://app.test/cb/',
      'https://app.test/CB',
      'https://app.test:443/cb',
      'http://app.test/cb',
      '/cb',
      'https://app.test/cb#',
      'https://app.test/cb#x',
    ],
  },
  {
    pattern: 'https://app.test/app/*',
    good: ['', '/', '/a/b.c', '/.well-known/x', '/a%20b', '?x=1', '/x?next=/../%2f', '#x', '/#/a/../b?c'].map(
      (end) => `https://app.test/app${end}`,
    ),
    bad: [
      ...['le', '/../x', '/..', '/%2e%2E/x', '/.%2e/x', '/..;/x', '/..%2fx', '/..%5cx', '/%252e%252e/x', '/..\\x']
        .concat([
          '/..%3f',
          '/..%23',
          '/..%20/x',
          '/.\t./x',
          '/x%0d%0aSet-Cookie:a',
          '/x\r\n',
          '/..#x',
          '/x#\r\n',
          'le#/app/',
          `/${'x'.repeat(2048)}`,
        ])
        .map((end) => `https://app.test/app${end}`),
      ...['https://user@app.test/app/', 'https://app.test@evil.test/app/', 'https://app.test:8443/app/'],
      ...['//app.test/app/', '//evil.test', '/\\evil.test'],
    ],
  },
  {
    pattern: 'https://app.test*',
    good: ['https://app.test', 'https://app.test/x'],
    bad: ['https://app.test.evil.test/', 'https://app.test@evil.test/', 'https://app.tests/', 'https://app.test:8443/'],
  },
  {
    pattern: 'http://localhost:*',
    good: ['http://localhost:3000/cb', 'http://localhost/'],
    bad: [
      'http://localhost:1@evil.test/',
      'http://localhost.evil.test/',
      'https://localhost:3000/',
      'http:localhost/cb',
    ],
  },
  {
    pattern: 'http://127.0.0.1/cb',
    good: ['http://127.0.0.1/cb', 'http://127.0.0.1:49152/cb', 'http://127.0.0.1:80/cb'],
    bad: ['http://127.0.0.1:49152/other', 'http://localhost:49152/cb', 'http://127.0.0.1:1@evil.test/cb'],
  },
  { pattern: 'http://127.0.0.180/cb', good: ['http://127.0.0.180/cb'], bad: ['http://127.0.0.1:80/cb'] },
  { pattern: 'http://[::1]/cb', good: ['http://[::1]:49152/cb'], bad: ['http://[::2]:49152/cb'] },
  { pattern: 'http://localhost/cb', good: ['http://localhost:49152/cb'], bad: ['http://localhost.evil.test:80/cb'] },
  ...['127.0.0.1', '[::1]', 'localhost'].map((host) => ({
    pattern: `http://${host}/*`,
    good: ['', '/done', '?x=1', '#x', '/#/inbox'].map((end) => `http://${host}:40123${end}`),
    bad: [
      `https://${host}:40123/`,
      `http://${host}:40123/../x`,
      `http://${host}:1@evil.test/`,
      'http://app.test:40123/',
    ],
  })),
  { pattern: 'http://127.0.0.1/app/*', good: ['http://127.0.0.1:40123/app/x'], bad: ['http://127.0.0.1:40123/x'] },
  { pattern: 'http://127.0.0.1:8000/*', good: ['http://127.0.0.1:8000/x'], bad: ['http://127.0.0.1:8001/x'] },
  { pattern: 'https://app.test/#/cb', good: [], bad: ['https://app.test/#/cb'] },
  { pattern: 'com.example.app:/*', good: ['com.example.app:/cb'], bad: ['com.example.apple:/cb'] },
  { pattern: '/app/*', good: ['https://login.test/app/x'], bad: ['/app/x', 'https://evil.test/app/x'] },
  {
    pattern: '*',
    good: ['http://localhost:3000/cb', 'https://127.0.0.1/'],
    bad: ['https://evil.test/', 'javascript://localhost/%0aalert(1)', 'com.example.app:/cb', 'http:/localhost/cb'],
  },
])('the pattern $pattern', ({ pattern, good, bad }) => {
  test('allows its own addresses', () => {
    expect(good.filter((uri) => !allows(pattern, uri))).toEqual([]);
  });

  test('refuses their look-alikes', () => {
    expect(bad.filter((uri) => allows(pattern, uri))).toEqual([]);
  });
});

describe('whatever follows a registered prefix', () => {
  const pieces = [
    '/',
    '/',
    '.',
    '..',
    '%2e',
    '%2E',
    '%2f',
    '%5c',
    '%25',
    '%3f',
    '%23',
    '%0a',
    '\\',
    ';',
    '?',
    '#',
    '@',
    ':',
    '\t',
    'x',
    '80',
    'evil.test',
  ];
  const endings = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(''));
  const RUNS = { numRuns: 5000 };

  /** How browsers, servlet containers and proxies that decode before they forward would read the path. */
  function readingsOf(uri: string): string[] {
    const { origin, pathname } = new URL(uri);
    const decoded = percentDecode(pathname);
    const paths = [
      pathname,
      decoded,
      percentDecode(decoded),
      decoded.replace(/;[^/]*/g, ''),
      new URL(origin + decoded).pathname,
    ];
    return paths.map((path) => posix.normalize(`${path}/`));
  }

  test('an allowed address stays under its path, however it is read', () => {
    const staysInside = (ending) => {
      const uri = `https://app.test/app/${ending}`;
      fc.pre(allows('https://app.test/app/*', uri));
      expect(readingsOf(uri).filter((path) => !path.startsWith('/app/'))).toEqual([]);
    };
    fc.assert(fc.property(endings, staysInside), RUNS);
  });

  test.each([
    ['https://app.test*', 'https://app.test', 'app.test'],
    ['http://localhost:*', 'http://localhost:', 'localhost'],
    ['*', 'http://localhost', 'localhost'],
  ])('an address that %s allows stays on its host', (pattern, prefix, hostname) => {
    const staysOnHost = (ending) => {
      if (!allows(pattern, prefix + ending)) return;
      expect(new URL(prefix + ending)).toMatchObject({ hostname, username: '', password: '' });
    };
    fc.assert(fc.property(endings, staysOnHost), RUNS);
  });

  test('an exact pattern allows nothing longer', () => {
    const exact = 'https://app.test/cb';
    fc.assert(
      fc.property(fc.oneof(endings, fc.string({ unit: 'binary' })), (ending) => {
        expect(allows(exact, exact + ending)).toBe(ending === '');
      }),
    );
  });
});

test.each([
  [undefined, 'https://app.test', true],
  [undefined, 'http://localhost:5173', true],
  [undefined, 'https://app.test:8443', false],
  [undefined, 'https://app.test.evil.test', false],
  [undefined, 'null', false],
  [[], 'https://app.test', false],
  [['+', 'https://other.test'], 'https://other.test', true],
  [['*'], 'https://any.test', true],
  [['*'], 'null', false],
])('with the webOrigins %j, whether %s may read a reply is %s', (webOrigins, origin, isAllowed) => {
  const redirectUris = ['https://app.test/app/*', 'http://localhost:*', 'com.example.app:/cb'];
  const allowed = originPatternsOf({ webOrigins, redirectUris });
  expect(patternsMatching(origin, ISSUER).some((pattern) => allowed.includes(pattern))).toBe(isAllowed);
});
