import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import fc from 'fast-check';
import { Registry } from 'prom-client';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { tracingSchema } from '../../src/config/tracing.js';
import { newRequestId } from '../../src/http/request-id.js';
import { createLog } from '../../src/telemetry/log.js';
import { MAX_WAITING_SPANS } from '../../src/telemetry/trace-recorder.js';
import { parseTraceparent, Tracer } from '../../src/telemetry/tracer.js';
import { deadEndpoint, delegatedRealm, passwordServer } from '../delegation/tenant.js';
import { realmWith } from '../gateway/fixture.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { Installation } from '../support/command.js';
import { type Reply, send, serve, serveEcho } from '../support/http.js';
import { type InProcess, logLineOf, startInProcess } from '../support/in-process.js';
import { type Collector, startCollector } from './collector.js';

const idOf = (reply: Reply) => reply.headers['x-request-id'] as string;

function caller(flags = '01') {
  const [traceId, spanId] = [16, 8].map((size) => randomBytes(size).toString('hex'));
  return { traceId, spanId, headers: { traceparent: `00-${traceId}-${spanId}-${flags}`, tracestate: 'vendor=keep' } };
}

let collector: Collector;
let upstream: string;
let oldSystem: string;
const askedOldSystem: unknown[] = [];

beforeAll(async () => {
  [collector, upstream] = [await startCollector(), await serveEcho()];
  oldSystem = await serve(({ headers }, response) => {
    askedOldSystem.push(headers.traceparent);
    response.end(JSON.stringify({ id: headers['x-session'], username: headers['x-session'] }));
  });
});

/** A request with an old system's session makes the gateway ask identity, which asks that system and the database. */
const acme = () => realmWith({ users: [], legacy: { header: 'X-Session', url: oldSystem } });
const routes = () => [
  { path: '/orders', realm: 'acme', upstream },
  { path: '/open', auth: 'none', upstream },
];

test('one trace runs through a worker, identity, the database, the tenant and the upstream, and is sent at shutdown', async () => {
  // Identity records nothing of its own accord, so its spans show that it follows the gateway.
  const tracing = { endpoint: collector.url, sampleRatio: 0, headers: { 'X-Team': 'blue' } };
  const identity = await startInProcess({ realms: { acme: acme() }, tracing }, 'identity');
  const gateway = await Installation.create({
    gateway: { identity: identity.urls.management, routes: routes() },
    tracing: { ...tracing, sampleRatio: 1 },
  });
  const program = await gateway.start('--role', 'gateway', '--workers', '1');
  const reply = await send(`${gateway.urls.gateway}/orders/7?page=2`, { headers: { 'x-session': 'ada' } });
  await program.stop();
  await identity.stop();

  const traceId = idOf(reply);
  const inIdentity = 'GET /orders > link legacy > POST /link/legacy';
  expect(collector.paths(traceId)).toEqual(
    expect.arrayContaining([
      'GET /orders > GET upstream',
      `${inIdentity} > outbound legacy > HTTP`,
      `${inIdentity} > SELECT users`,
      `${inIdentity} > COMMIT`,
    ]),
  );
  expect(await collector.span(traceId, 'GET /orders')).toMatchObject({
    service: 'ballast-gateway',
    kind: 'server',
    parentId: '',
    failed: false,
    attributes: { 'http.route': '/orders', 'http.response.status_code': 200, 'ballast.realm': 'acme' },
  });
  expect(await collector.span(traceId, 'COMMIT')).toMatchObject({
    service: 'ballast-identity',
    attributes: { 'db.system.name': 'sqlite', 'db.query.summary': expect.stringContaining('INSERT') },
  });
  const sentBy = async (name: string) => `00-${traceId}-${(await collector.span(traceId, name)).id}-01`;
  expect(reply.json.headers.traceparent).toBe(await sentBy('GET upstream'));
  expect(askedOldSystem).toContain(await sentBy('HTTP'));
  expect(collector.received.map(({ headers }) => headers['x-team'])).not.toContain(undefined);

  await expect.poll(() => program.output).toContain(`"requestId":"${traceId}","traceId":"${traceId}"`);
  expect(identity.logLines.find(({ path }) => path === '/link/legacy')).toMatchObject({ traceId });
});

describe('with one trusted caller behind a proxy, and nothing else sampled', () => {
  const [TRUSTED, STRANGER] = [{ 'x-forwarded-for': '10.1.2.3' }, { 'x-forwarded-for': '203.0.113.9' }];
  const TOKEN = 'POST /realms/:realm/protocol/openid-connect/token';
  const from = { stranger: caller(), unsampled: caller('00'), sampled: caller(), down: caller(), login: caller() };
  const replies: Record<string, Reply> = {};
  let ballast: InProcess;

  // Stopping sends every span, so that one which is missing afterwards was never recorded.
  beforeAll(async () => {
    const dead = await deadEndpoint();
    ballast = await startInProcess({
      trustedProxies: ['127.0.0.1'],
      tracing: { endpoint: collector.url, sampleRatio: 0, trustedCallers: ['10.0.0.0/8'], serviceName: 'login' },
      realms: { acme: acme(), globex: delegatedRealm([dead, (await passwordServer()).url]) },
      gateway: { routes: [...routes(), { path: '/down', auth: 'none', upstream: new URL(dead).origin }] },
    });
    const { urls } = ballast;
    const get = (path: string, headers: object) => send(urls.gateway + path, { headers: { ...headers } });
    const login = (headers: object) =>
      appsOf(urls, 'globex').shop.post(
        'token',
        { grant_type: 'password', username: 'ada', password: PASSWORD },
        { ...headers },
      );
    replies.login = await login({ ...TRUSTED, ...from.login.headers });
    replies.stranger = await get('/orders', { ...STRANGER, ...from.stranger.headers, 'x-session': 'eve' });
    replies.strangerLogin = await login({ ...STRANGER, ...from.stranger.headers });
    replies.strangerLink = await send(`${urls.management}/link/shards`, { json: {}, headers: from.stranger.headers });
    replies.unsampled = await get('/open', { ...TRUSTED, ...from.unsampled.headers });
    replies.sampled = await get('/open', { ...TRUSTED, ...from.sampled.headers });
    replies.malformed = await get('/open', { ...TRUSTED, traceparent: '00-nonsense', tracestate: 'vendor=keep' });
    replies.down = await get('/down', { ...TRUSTED, ...from.down.headers });
    await ballast.stop();
  });

  test("a stranger's trace id is kept, but it can force sampling neither here nor at the upstream", () => {
    const { traceId } = from.stranger;
    expect([replies.stranger, replies.strangerLogin, replies.strangerLink].map(({ status }) => status)).toEqual([
      200, 200, 401,
    ]);
    expect(collector.ofTrace(traceId)).toEqual([]);
    expect(replies.stranger.json.headers.traceparent).toMatch(new RegExp(`^00-${traceId}-[\\da-f]{16}-00$`));
    expect(replies.stranger.json.headers.tracestate).toBeUndefined();
  });

  test("a trusted caller's decision is followed, and its state is passed on", async () => {
    expect(collector.ofTrace(from.unsampled.traceId)).toEqual([]);
    expect(replies.unsampled.json.headers.traceparent).toMatch(/-00$/);
    expect(await collector.span(from.sampled.traceId, 'GET /open')).toMatchObject({
      parentId: from.sampled.spanId,
      service: 'login-gateway',
    });
    expect(replies.sampled.json.headers.tracestate).toBe('vendor=keep');
  });

  test('a malformed traceparent starts a new trace', () => {
    const { traceparent, tracestate } = replies.malformed.json.headers;
    expect([parseTraceparent(traceparent)?.traceId, tracestate]).toEqual([idOf(replies.malformed), undefined]);
  });

  test('a failure is marked with its code, and each try at a tenant has a span', () => {
    const faults = ({ traceId }: { traceId: string }, name: string) =>
      collector
        .ofTrace(traceId)
        .filter((span) => span.name === name)
        .map(({ failed, attributes }) => [failed, attributes['error.type'] ?? attributes['ballast.outcome']]);
    expect(faults(from.down, 'GET /down')).toEqual([[true, 'upstream_failed']]);
    expect(faults(from.down, 'GET upstream')).toEqual([[true, 'upstream_failed']]);
    expect(collector.paths(from.login.traceId)).toContain(`${TOKEN} > outbound passwords > HTTP`);
    expect(faults(from.login, 'HTTP')).toEqual([
      [true, 'connect'],
      [false, 'accepted'],
    ]);
  });

  test('log lines carry the trace id, whether or not it is sampled or the request refused', () => {
    for (const name of ['stranger', 'sampled', 'down', 'login'] as const) {
      expect(logLineOf(ballast, replies[name])).toMatchObject({ traceId: from[name].traceId });
    }
    expect(ballast.logLines.find(({ path }) => path === '/link/legacy')).toMatchObject({
      traceId: from.stranger.traceId,
    });
  });
});

describe('a tracer', () => {
  async function startTracer(settings: object) {
    const [metrics, logged] = [new Registry(), [] as string[]];
    const log = createLog('info', { write: (line) => logged.push(JSON.parse(line).msg) });
    const tracer = await Tracer.start(tracingSchema.parse(settings), 'gateway', log, metrics);
    onTestFinished(() => tracer.close());
    const request = { method: 'GET', headers: caller().headers } as unknown as IncomingMessage;
    return {
      logged,
      begin: () => tracer.begin({ request, requestId: newRequestId(), ip: '203.0.113.9' }),
      async counts() {
        const { values } = await metrics.getSingleMetric('ballast_tracing_spans_total').get();
        return Object.fromEntries(values.map(({ labels, value }) => [labels.result, value]));
      },
    };
  }

  test('records its share of requests, though a stranger sends the same sampled trace id each time', async () => {
    const { begin } = await startTracer({ endpoint: collector.url, sampleRatio: '0.25' });
    const recorded = Array.from({ length: 10_000 }, begin).filter(({ recording }) => recording).length;
    // More than ten standard deviations either way.
    expect(Math.abs(recorded - 2500)).toBeLessThan(500);
  });

  test('never waits for the collector, drops what passes its limit, and logs an outage once', async () => {
    let refusals = 2;
    const endpoint = await serve((request, response) =>
      request.resume().on('end', () => response.writeHead(refusals-- > 0 ? 401 : 200).end()),
    );
    const { begin, counts, logged } = await startTracer({ endpoint, sampleRatio: 1 });
    const total = 2 * MAX_WAITING_SPANS;
    for (let made = 0; made < total; made++) begin().endRequest(() => ({}));
    await expect.poll(async () => Object.values(await counts()).reduce((sum, count) => sum + count)).toBe(total);
    expect(await counts()).toEqual({
      failed: 1024,
      exported: MAX_WAITING_SPANS - 512,
      dropped: MAX_WAITING_SPANS - 512,
    });
    expect(logged).toEqual(['the collector takes no traces', 'the collector is back']);
  });
});

test("while it is off, nothing of OpenTelemetry is loaded, no context is kept, and a caller's header passes", async () => {
  const installation = await Installation.create({ realms: { acme: acme() }, gateway: { routes: routes() } });
  const spy = join(installation.folder, 'spy.cjs');
  writeFileSync(
    spy,
    `const { AsyncLocalStorage } = require('node:async_hooks');
     const { run } = AsyncLocalStorage.prototype;
     let runs = 0;
     AsyncLocalStorage.prototype.run = function (...all) { runs++; return run.apply(this, all); };
     if (require('node:worker_threads').isMainThread) process.on('exit', () => {
       const loaded = Object.keys(require.cache).filter((file) => /@opentelemetry.(?!api\\b)/.test(file));
       console.error('spied', runs, loaded.length);
     });`,
  );
  const program = installation.spawn(['start'], { NODE_OPTIONS: `--require ${spy}` });
  await program.until('Ballast listens', () => program.output.includes('"listening"'));
  const { headers } = caller();
  const reply = await send(`${installation.urls.gateway}/orders`, { headers: { ...headers, 'x-session': 'ada' } });
  await program.stop();
  expect(reply.json.headers).toMatchObject(headers);
  expect(program.output).toContain('spied 0 0');
  expect(program.output).not.toContain('traceId');
});

test.each([
  [{ sampleRatio: 1.5 }, 'tracing.sampleRatio: must be a number between 0 and 1'],
  [{ endpoint: 'https://user:password@collector.test' }, 'tracing.endpoint: must start with http:// or https://'],
  [{ trustedCallers: ['office'] }, 'must be an IP address or a range'],
  [{ headers: { 'X-Key': 'a\nb' } }, 'must be printable ASCII'],
  [{ tls: {} }, 'tracing.tls: does nothing'],
])('%j is refused', async (setting, message) => {
  const { file } = await Installation.create({ tracing: { endpoint: 'http://collector.test:4318', ...setting } });
  expect(() => loadConfig(file, 'all', {})).toThrow(message);
});

describe('traceparent', () => {
  const hex = (length: number) => fc.stringMatching(new RegExp(`^[0-9a-f]{${length - 1}}[1-9a-f]$`));
  const valid = fc.tuple(hex(32), hex(16), hex(2));
  const SEEDED = { seed: 1, numRuns: 300 };

  test('is read back as it was written', () => {
    const property = fc.property(valid, ([traceId, spanId, flags]) => {
      const expected = { traceId, spanId, isSampled: '13579bdf'.includes(flags[1]) };
      expect(parseTraceparent(`00-${traceId}-${spanId}-${flags}`)).toEqual(expected);
      expect(parseTraceparent(`01-${traceId}-${spanId}-${flags}-more`)).toEqual(expected);
    });
    fc.assert(property, SEEDED);
  });

  test('is refused with a character too many or too few', () => {
    const property = fc.property(valid, fc.nat(54), fc.string({ minLength: 1, maxLength: 1 }), (parts, at, added) => {
      const header = `00-${parts.join('-')}`;
      expect(parseTraceparent(header.slice(0, at) + added + header.slice(at))).toBeUndefined();
      expect(parseTraceparent(header.slice(0, at) + header.slice(at + 1))).toBeUndefined();
    });
    fc.assert(property, SEEDED);
  });

  const [TRACE, SPAN] = ['ab'.repeat(16), 'cd'.repeat(8)];
  test.each([
    `ff-${TRACE}-${SPAN}-01`,
    `00-${'0'.repeat(32)}-${SPAN}-01`,
    `00-${TRACE}-${'0'.repeat(16)}-01`,
    `00-${TRACE.toUpperCase()}-${SPAN}-01`,
    `00-${TRACE}-${SPAN}-01-more`,
    `00-${TRACE}-${SPAN}-01, 00-${TRACE}-${SPAN}-01`,
  ])('%s is refused', (header) => expect(parseTraceparent(header)).toBeUndefined());
});
