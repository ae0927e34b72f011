import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { addConsumer } from '../api-management/fixture.js';
import type { Urls } from '../support/command.js';
import { bearer, queryString, send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { serveAsAsked } from './as-asked.js';
import { accessToken, addUser, appOf, realmWith, signedInBrowser } from './fixture.js';

const [NEVER, REVALIDATED] = ['private, no-store', 'private, no-cache'];
const BY_CALLER = 'Cookie, Authorization, X-Api-Key';
const DATE = 'Mon, 01 Jan 2001 00:00:00 GMT';
const IMAGE = { 'content-type': 'image/png' };
let urls: Urls;
let ada: Record<string, string>;
let bob: Record<string, string>;

beforeAll(async () => {
  const defaults = { upstream: await serveAsAsked(), realm: 'acme', clients: ['shop'], consumers: ['*'] };
  const routes = [{ path: '/' }, { path: '/optional', auth: 'optional' }, { path: '/open', auth: 'none' }];
  ({ urls } = await startInProcess({ realms: { acme: realmWith() }, gateway: { defaults, routes } }));
  ada = { cookie: (await signedInBrowser(urls)).cookieHeader(urls.gateway) as string };
  bob = bearer(await accessToken(appOf(urls), (await addUser(urls)).username));
});

const get = (answer: Record<string, string>, headers = ada, path = '/') =>
  send(`${urls.gateway}${path}?${queryString(answer)}`, { headers });

test.for([
  [{}, NEVER],
  [{ 'content-type': 'application/json', 'last-modified': DATE }, NEVER],
  [{ 'content-type': 'application/pdf' }, NEVER],
  [{ 'cache-control': 'no-cache' }, NEVER],
  [{ 'cache-control': 'private' }, NEVER],
  [{ 'cache-control': 'public, max-age=0' }, NEVER],
  [{ 'cache-control': 'no-cache, no-transform' }, `${NEVER}, no-transform`],
  [{ expires: '0' }, NEVER],
  [{ 'content-type': 'text/css' }, REVALIDATED],
  [{ 'content-type': 'font/woff2', 'cache-control': 'public, max-age=0' }, REVALIDATED],
  [{ ...IMAGE, 'cache-control': 'no-store' }, NEVER],
  [{ 'cache-control': 'Max-Age=60, immutable' }, 'private, max-age=60, immutable'],
  [{ 'cache-control': 'private="a, public", max-age=60' }, 'private, max-age=60'],
  [{ 'cache-control': 'private, s-maxage=60, max-age=5' }, 'private, max-age=5'],
  [{ expires: 'Fri, 01 Jan 2100 00:00:00 GMT' }, 'private'],
] as const)('a signed-in response with %j becomes %s, for CDNs too', async ([answer, expected]) => {
  const forCdns = { 'cdn-cache-control': 'max-age=9', 'surrogate-control': 'max-age=9', 'x-accel-expires': '9' };
  const { headers } = await get({ ...answer, ...forCdns });
  expect(headers['cache-control']).toBe(expected);
  expect(Object.keys(forCdns).filter((name) => name in headers)).toEqual([]);
  expect(headers.vary).toBe(expected.includes('no-store') ? undefined : BY_CALLER);
});

test.each(['public, max-age=60', 's-maxage=60', 'public'])(
  'a service may share its response with %s',
  async (value) => {
    const answer = { 'cache-control': value, 'cdn-cache-control': 'max-age=9', etag: '"1"' };
    expect((await get(answer)).headers).toMatchObject(answer);
  },
);

test('every kind of caller is covered, and a stranger or an open route is left to the service', async () => {
  const consumer = (await addConsumer(urls, 'billing')).headers;
  const replies = [
    get({}, bob),
    get({}, consumer),
    get({}, ada, '/optional'),
    get({}, {}, '/optional'),
    get({}, ada, '/open'),
  ];
  expect((await Promise.all(replies)).map(({ headers }) => [headers['cache-control'], headers.vary])).toEqual([
    ...Array(3).fill([NEVER, undefined]),
    [undefined, BY_CALLER],
    [undefined, undefined],
  ]);
});

test('an image is a page when it is opened in a tab', async () => {
  expect((await get(IMAGE)).headers['cache-control']).toBe(REVALIDATED);
  expect((await get(IMAGE, { ...ada, 'sec-fetch-dest': 'document' })).headers['cache-control']).toBe(NEVER);
});

describe('a stored copy', () => {
  test.for([{ etag: '"1"' }, { etag: 'W/"1"', 'last-modified': DATE }, { 'last-modified': DATE }])(
    'with %j is confirmed to its own user alone',
    async (validators) => {
      const answer = { ...IMAGE, ...validators } as Record<string, string>;
      const { headers } = await get(answer, ada, '/optional');
      const conditions = { 'if-none-match': headers.etag as string, 'if-modified-since': DATE };
      const replies = await Promise.all(
        [ada, bob, {}].map((who) => get(answer, { ...who, ...conditions }, '/optional')),
      );
      expect(replies.map(({ status }) => status)).toEqual([304, 200, 200]);
      expect(replies[0].headers['cache-control']).toBe(REVALIDATED);
      expect(replies[0].headers.etag ?? headers.etag).toBe(headers.etag);
    },
  );

  test("has a tag that reaches the service as the service's own, in every condition", async () => {
    const tags = fc.stringMatching(/^(W\/)?"[!#-~]{0,40}"$/);
    const property = fc.asyncProperty(
      tags,
      fc.constantFrom('if-match', 'if-range', 'if-none-match'),
      async (etag, name) => {
        const bound = (await get({ ...IMAGE, etag })).headers.etag as string;
        expect(bound.startsWith('W/')).toBe(etag.startsWith('W/'));
        expect(JSON.parse((await get({}, { ...ada, [name]: bound })).text)[name]).toBe(etag);
      },
    );
    await fc.assert(property, { numRuns: 30, seed: 1 });
  });

  test("that a program keeps by itself has the service's own tag", async () => {
    expect((await get({ etag: '"1"' }, bob)).headers.etag).toBe('"1"');
    expect(await get({ etag: '"1"' }, { ...bob, 'if-none-match': '"1"' })).toMatchObject({
      status: 304,
      headers: { etag: '"1"' },
    });
  });
});
