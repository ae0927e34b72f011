import { beforeAll, expect, test } from 'vitest';
import { TRIP_AT, UNRELATED_TO_TRIP } from '../../src/outbound/suspects.js';
import { bearer, send, serve } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { accessToken, appOf, CLIENT, outcome, PASSWORD } from './fixture.js';

const NAMES = Array.from({ length: UNRELATED_TO_TRIP + 1 }, (_, index) => `user${index}`);
let ballast: InProcess;
let tokensOfA: string[];
let tokenOfB: string;

beforeAll(async () => {
  const upstream = await serve(({ url }, response) =>
    url?.startsWith('/break') ? response.destroy() : response.end(),
  );
  const realm = (names: string[]) => ({
    template: 'tenant',
    users: names.map((username) => ({ username, password: PASSWORD })),
  });
  ballast = await startInProcess({
    templates: { tenant: { tokens: { algorithm: 'ES256' }, clients: { shop: CLIENT } } },
    realms: { a: realm(NAMES), b: realm(['ada']) },
    gateway: { routes: [{ path: '/', upstream, realm: { template: 'tenant' }, clients: ['shop'] }] },
  });
  tokensOfA = await Promise.all(NAMES.map((name) => accessToken(appOf(ballast.urls, 'shop', 'a'), name)));
  tokenOfB = await accessToken(appOf(ballast.urls, 'shop', 'b'));
});

const call = async (token: string, path: string) =>
  outcome(await send(ballast.urls.gateway + path, { method: 'POST', headers: bearer(token) }));

async function fail(request: (turn: number) => [token: string, path: string]): Promise<void> {
  for (let turn = 0; turn < 3 * TRIP_AT; turn++) expect(await call(...request(turn))).toMatch(/^upstream_/);
}

const anyOfA = (turn: number) => tokensOfA[turn % UNRELATED_TO_TRIP];
const burst = (token: string) => Promise.all([1, 2, 3, 4].map(() => call(token, '/fine')));

test.for<[string, (turn: number) => [string, string]]>([
  ['one caller on one path', () => [tokensOfA[0], '/break']],
  ['one caller on many paths', (turn) => [tokensOfA[0], `/break/${turn}`]],
  ['many callers on one path', (turn) => [anyOfA(turn), '/break']],
])('%s refuses nobody else, and no other path', async ([, request]) => {
  for (const token of [tokenOfB, tokensOfA[1], tokensOfA[0]]) {
    await fail(request);
    expect(await burst(token)).toEqual([200, 200, 200, 200]);
  }
});

test('a request that keeps failing is refused without reaching the service', async () => {
  await fail(() => [tokensOfA[0], '/break']);
  await expect.poll(() => call(tokensOfA[0], '/break')).toBe('upstream_down');
  expect(await call(tokenOfB, '/fine')).toBe(200);
});

test("unrelated failures refuse the tenant's new requests too, but never another tenant's", async () => {
  await fail((turn) => [anyOfA(turn), `/break/${turn}`]);
  await expect.poll(() => call(tokensOfA[UNRELATED_TO_TRIP], `/break/${crypto.randomUUID()}`)).toBe('upstream_down');
  expect(await burst(tokenOfB)).toEqual([200, 200, 200, 200]);
  expect(await call(tokensOfA[0], '/fine')).toBe(200);
});
