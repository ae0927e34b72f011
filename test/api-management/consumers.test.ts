import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { digest } from '../../src/crypto/secret.js';
import { accessToken, appOf, outcome, realmWith } from '../gateway/fixture.js';
import { admin } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { addConsumer, apiKey, metricsOf, untilKnown } from './fixture.js';

const CONSUMERS = '/realms/acme/consumers';
const HOUR = 3_600_000;
const tenants = { template: 'tenant' };

const { urls, installation, logLines } = await startInProcess({
  templates: { tenant: { tokens: { algorithm: 'ES256' } } },
  realms: {
    acme: realmWith({ roles: [{ name: 'reader' }, { name: 'editor', includes: ['reader'] }] }),
    north: tenants,
    south: tenants,
  },
  gateway: {
    defaults: { realm: 'acme', upstream: await serveEcho() },
    routes: [
      { path: '/any', consumers: ['*'], clients: ['shop'] },
      { path: '/listed', consumers: ['listed'] },
      { path: '/reading', consumers: ['*'], roles: ['reader'] },
      { path: '/users' },
      { path: '/public', auth: 'none' },
      { path: '/tenants', realm: tenants, consumers: ['*'] },
      { path: '/', host: '{realm}.example.test', realm: tenants, consumers: ['*'] },
    ],
  },
});

const call = (key: string, path = '/any', host?: string) =>
  send(urls.gateway + path, { headers: { ...apiKey(key), host } });
const outcomeOf = async (...args: Parameters<typeof call>) => outcome(await call(...args));

describe('the API', () => {
  test('a key is shown once, and only its digest is kept', async () => {
    const { key, keyId, path } = await addConsumer(urls, 'once', { rateLimit: { limit: 5, per: '1m' } });
    expect((await admin(urls, 'GET', path)).json).toEqual({
      name: 'once',
      uid: expect.any(String),
      managedBy: 'api',
      enabled: true,
      roles: [],
      rateLimit: { limit: 5, per: '1m' },
      createdAt: expect.any(String),
      keys: [{ id: keyId, createdAt: expect.any(String), expiresAt: null }],
    });
    const files = readdirSync(join(installation.folder, 'data'), { recursive: true, withFileTypes: true });
    const databases = files.filter(({ name }) => /\.db(-wal)?$/.test(name));
    const stored = databases.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1')).join();
    expect([stored.includes(digest(key)), stored.includes(key)]).toEqual([true, false]);
    expect(JSON.stringify(logLines)).not.toContain(key);
  });

  test('a repeated request makes nothing new, and does not show the key again', async () => {
    for (const [path, body] of [
      [CONSUMERS, { name: 'repeated' }],
      [`${CONSUMERS}/repeated/keys`, {}],
    ] as const) {
      const post = () => admin(urls, 'POST', path, body, { 'idempotency-key': path });
      const first = await post();
      expect(first.json.key).toEqual(expect.any(String));
      expect((await post()).json).toEqual({ ...first.json, key: null });
    }
    const reused = await admin(urls, 'POST', CONSUMERS, { name: 'other' }, { 'idempotency-key': CONSUMERS });
    expect(outcome(reused)).toBe('idempotency_key_reused');
  });

  test('of several who create one name, one succeeds', async () => {
    const replies = await Promise.all([1, 2, 3].map(() => admin(urls, 'POST', CONSUMERS, { name: 'raced' })));
    expect(replies.map(outcome).sort()).toEqual([201, 'consumer_taken', 'consumer_taken']);
  });

  test.each([
    ['POST', CONSUMERS, { name: 'a"b' }, 400],
    ['POST', CONSUMERS, { name: '*' }, 400],
    ['POST', CONSUMERS, { name: 'a', roles: ['missing'] }, 400],
    ['POST', CONSUMERS, { name: 'a', rateLimit: { limit: 0, per: '1m' } }, 400],
    ['POST', `${CONSUMERS}/missing/keys`, { overlap: '91d' }, 400],
    ['POST', `${CONSUMERS}/missing/keys`, {}, 404],
    ['PATCH', `${CONSUMERS}/missing`, {}, 404],
    ['DELETE', `${CONSUMERS}/missing`, undefined, 404],
    ['GET', '/realms/missing/consumers', undefined, 404],
  ])('%s %s with %j gets %i', async (method, path, body, status) => {
    expect((await admin(urls, method, path, body)).status).toBe(status);
  });

  test('the list comes in pages, without deleted consumers', async () => {
    await admin(urls, 'PUT', '/realms/paged', tenants);
    for (const name of ['d', 'b', 'a', 'c']) await admin(urls, 'POST', '/realms/paged/consumers', { name });
    await admin(urls, 'DELETE', '/realms/paged/consumers/b');
    const page = async (query: string) => (await admin(urls, 'GET', `/realms/paged/consumers?${query}`)).json;
    const first = await page('limit=2');
    expect(first.items).toMatchObject([{ name: 'a' }, { name: 'c' }]);
    expect(await page(`cursor=${first.next}`)).toMatchObject({ items: [{ name: 'd' }], next: null });
  });

  test('a consumer has at most ten keys, but can always replace them all', async () => {
    const { path } = await addConsumer(urls, 'hoarder');
    for (let count = 1; count < 10; count++) await admin(urls, 'POST', `${path}/keys`);
    expect(outcome(await admin(urls, 'POST', `${path}/keys`))).toBe('too_many_keys');
    expect((await admin(urls, 'POST', `${path}/keys`, { overlap: '0s' })).json.keys).toHaveLength(1);
  });
});

describe('at the gateway', () => {
  test('a key passes only where its consumer is listed, and no service sees it', async () => {
    const [listed, unlisted] = [await addConsumer(urls, 'listed'), await addConsumer(urls, 'unlisted')];
    const { json, text } = await call(listed.key, '/listed');
    expect(json.headers).toMatchObject({ 'x-consumer': 'listed', 'x-user-realm': 'acme' });
    expect(json.headers).not.toHaveProperty('x-user-id');
    expect(text + (await call(listed.key, '/public')).text).not.toContain(listed.key);
    expect(await outcomeOf(unlisted.key, '/listed')).toBe('consumer_not_allowed');
    expect(await outcomeOf(listed.key, '/users')).toBe('signed_out');
    expect(await outcomeOf(`${listed.key}x`)).toBe('invalid_api_key');
  });

  test('a consumer may call for a user', async () => {
    const { headers } = await addConsumer(urls, 'agent');
    const { json } = await send(`${urls.gateway}/any`, {
      headers: { ...headers, ...bearer(await accessToken(appOf(urls))) },
    });
    expect(json.headers).toMatchObject({ 'x-consumer': 'agent', 'x-user-id': expect.any(String) });
  });

  test("a route's roles apply, with those that they include", async () => {
    const { key, path } = await addConsumer(urls, 'promoted');
    expect(await outcomeOf(key, '/reading')).toBe('missing_role');
    await admin(urls, 'PATCH', path, { roles: ['editor'] });
    await expect.poll(() => outcomeOf(key, '/reading')).toBe(200);
  });

  test('a key belongs to one realm, on the routes of a template too', async () => {
    const [acme, north] = [await addConsumer(urls, 'twin'), await addConsumer(urls, 'twin', {}, 'north')];
    expect((await call(north.key, '/tenants')).json.headers['x-user-realm']).toBe('north');
    expect(await outcomeOf(north.key, '/', 'north.example.test')).toBe(200);
    expect(await outcomeOf(north.key, '/', 'south.example.test')).toBe('invalid_api_key');
    expect(await outcomeOf(north.key)).toBe('invalid_api_key');
    expect(await outcomeOf(acme.key, '/tenants')).toBe('invalid_api_key');
    await admin(urls, 'DELETE', `${north.path}/keys/${north.keyId}`);
    await expect.poll(() => outcomeOf(north.key, '/tenants')).toBe('invalid_api_key');
    expect(await outcomeOf(acme.key)).toBe(200);
  });

  test('after a rotation, the old key lasts for the overlap', async () => {
    const old = await addConsumer(urls, 'rotated');
    const { key } = (await admin(urls, 'POST', `${old.path}/keys`, { overlap: '1h' })).json;
    await untilKnown(urls, key);
    expect([await outcomeOf(old.key), await outcomeOf(key)]).toEqual([200, 200]);
    skipAhead(HOUR);
    expect([await outcomeOf(old.key), await outcomeOf(key)]).toEqual(['invalid_api_key', 200]);
    expect((await admin(urls, 'GET', old.path)).json.keys).toHaveLength(1);
  });

  test('a disabled consumer is out until it is enabled', async () => {
    const { key, path } = await addConsumer(urls, 'paused');
    await admin(urls, 'PATCH', path, { enabled: false });
    await expect.poll(() => outcomeOf(key)).toBe('invalid_api_key');
    await admin(urls, 'PATCH', path, { enabled: true });
    await expect.poll(() => outcomeOf(key)).toBe(200);
  });

  test('a consumer that is made again inherits nothing', async () => {
    const old = await addConsumer(urls, 'reborn', { roles: ['reader'] });
    expect((await admin(urls, 'DELETE', old.path)).status).toBe(204);
    const { key } = await addConsumer(urls, 'reborn');
    expect([await outcomeOf(old.key), await outcomeOf(key, '/reading')]).toEqual(['invalid_api_key', 'missing_role']);
  });

  test("metrics count by route, consumer and status, in Prometheus's text format", async () => {
    const { key } = await addConsumer(urls, 'measured');
    for (const path of ['/any/1', '/any/2', '/listed', '/nowhere']) await call(key, path);
    await expect
      .poll(() => metricsOf(urls))
      .toEqual(
        expect.arrayContaining([
          '# TYPE ballast_gateway_requests_total counter',
          '# TYPE ballast_gateway_request_duration_seconds histogram',
          'ballast_gateway_requests_total{route="/any",consumer="measured",status="200"} 2',
          'ballast_gateway_requests_total{route="/listed",consumer="measured",status="403"} 1',
          'ballast_gateway_requests_total{route="",consumer="",status="404"} 1',
        ]),
      );
    const samples = (await metricsOf(urls)).filter((line) => line.startsWith('ballast_gateway_'));
    expect(samples.filter((line) => !/^\w+(\{(\w+="[^"\\]*",?)+\})? [\d.e+-]+$/.test(line))).toEqual([]);
    expect(new Set(samples.map((line) => line.split(' ')[0])).size).toBe(samples.length);
    const valuesOf = (start: string) =>
      samples
        .filter((line) => line.startsWith(`ballast_gateway_${start}{route="/any"`))
        .map((line) => Number(line.split(' ')[1]));
    const buckets = valuesOf('request_duration_seconds_bucket');
    const total = valuesOf('requests_total').reduce((sum, value) => sum + value);
    expect(buckets).toEqual(buckets.toSorted((a, b) => a - b));
    expect([buckets.at(-1), ...valuesOf('request_duration_seconds_count')]).toEqual([total, total]);
  });
});
