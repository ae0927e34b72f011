import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { HOUR } from '../../src/config/values.js';
import { MAX_NAMED_CONSUMERS, Traffic } from '../../src/gateway/monitoring/traffic.js';
import { addShardGauges } from '../../src/management/shard-health.js';
import { CallFault } from '../../src/outbound/call-fault.js';
import { MAX_NAMED_ENDPOINTS, MAX_NAMED_PER_REALM, Outbound } from '../../src/outbound/outbound.js';
import { PermanentError } from '../../src/store/jobs/job-type.js';
import { enqueueStatement } from '../../src/store/jobs/jobs.js';
import type { Shards } from '../../src/store/shards/shards.js';
import { gauge } from '../battery/fixture.js';
import { Installation } from '../support/command.js';
import { newSqliteDatabase } from '../support/databases.js';
import { send } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { runNext } from '../support/jobs.js';
import { reservePort } from '../support/ports.js';

async function samples(registry: Registry, name: string): Promise<string[]> {
  return (await registry.metrics()).split('\n').filter((line) => line.startsWith(name));
}

test('consumers past the cap are counted together, and no request is lost', async () => {
  const registry = new Registry();
  const route = new Traffic(registry).of('/orders');
  for (let index = 0; index < MAX_NAMED_CONSUMERS + 7; index++) route.record(`consumer${index}`, 200, 1);
  for (const consumer of ['consumer0', '']) route.record(consumer, 200, 1);
  const lines = await samples(registry, 'ballast_gateway_requests_total');
  expect(lines).toHaveLength(MAX_NAMED_CONSUMERS + 2);
  for (const [consumer, count] of Object.entries({ consumer0: 2, other: 7, '': 1 })) {
    expect(lines).toContain(
      `ballast_gateway_requests_total{route="/orders",consumer="${consumer}",status="200"} ${count}`,
    );
  }
});

test('tenants past the cap are counted together, but one in trouble is named for as long as it is used', async () => {
  const registry = new Registry();
  const outbound = new Outbound(1024, registry);
  const tenants = Array.from({ length: MAX_NAMED_ENDPOINTS + 3 }, (_, index) =>
    outbound.destination({ realm: `realm${index}`, purpose: 'passwords' }, new Map([['https://check.test', null]]), {
      timeout: HOUR,
      maxConcurrent: 1,
      maxQueued: 1,
    }),
  );
  for (const tenant of tenants) await tenant.call(tenant.callDeadline(), async () => ({ outcome: 'accepted' }));
  const calls = await samples(registry, 'ballast_outbound_calls_total');
  expect(calls).toHaveLength(MAX_NAMED_ENDPOINTS + 1);
  expect(calls.at(-1)).toBe(
    'ballast_outbound_calls_total{realm="other",purpose="other",endpoint="other",outcome="accepted"} 3',
  );

  const last = tenants.at(-1);
  await expect(last.call(last.callDeadline(), () => Promise.reject(new CallFault('connect', 'no')))).rejects.toThrow();
  const breakers = () => samples(registry, 'ballast_outbound_breaker_state');
  expect((await breakers()).slice(MAX_NAMED_ENDPOINTS)).toEqual([
    'ballast_outbound_breaker_state{realm="other",purpose="other",endpoint="other"} 0',
    `ballast_outbound_breaker_state{realm="realm${tenants.length - 1}",purpose="passwords",endpoint="https://check.test"} 1`,
  ]);
  skipAhead(2 * HOUR);
  expect(await breakers()).toEqual([]);
});

test('one realm cannot use up the labels', async () => {
  const registry = new Registry();
  const outbound = new Outbound(1024, registry);
  const limits = { timeout: HOUR, maxConcurrent: 1, maxQueued: 1 };
  const open = (realm: string, url: string) =>
    outbound.destination({ realm, purpose: 'webhooks' }, new Map([[url, null]]), limits);
  for (let index = 0; index < MAX_NAMED_ENDPOINTS; index++) open('greedy', `https://hook${index}.test`);
  open('later', 'https://hook.test');
  const lines = await samples(registry, 'ballast_outbound_in_flight');
  expect(lines).toHaveLength(MAX_NAMED_PER_REALM + 2);
  expect(lines.at(-1)).toContain('realm="later"');
});

test('jobs are counted once they are due or dead, and not while the database fails', async () => {
  const database = newSqliteDatabase();
  const store = await database.open();
  const registry = new Registry();
  addShardGauges(registry, { all: [store] } as unknown as Shards);
  const enqueue = (type: string, key: string, delay: number) =>
    enqueueStatement('acme', { type, key, payload: null, runAt: database.now + delay }, database.now);
  await store.engine.commit([
    enqueue('mail', 'due', -9000),
    enqueue('mail', 'later', 60_000),
    enqueue('doomed', 'one', 0),
  ]);
  await runNext(store.jobs, { doomed: () => Promise.reject(new PermanentError('never')) });
  expect(await samples(registry, 'ballast_jobs')).toEqual([
    'ballast_jobs_waiting{shard="main"} 1',
    'ballast_jobs_wait_seconds{shard="main"} 9',
    'ballast_jobs_dead{shard="main"} 1',
  ]);

  await database.sql('DROP TABLE jobs');
  database.now += 60_000;
  expect(await samples(registry, 'ballast_jobs')).toEqual([]);
});

test('a counter keeps what a dead worker had counted', async () => {
  const installation = await Installation.create({ gateway: { identity: `http://127.0.0.1:${await reservePort()}` } });
  const { urls } = installation;
  const program = await installation.start('--role', 'gateway', '--workers', '1');
  const workers = () =>
    [...program.output.matchAll(/"pid":(\d+),"msg":"a worker serves"/g)].map(([, pid]) => Number(pid));
  const refusals = () => gauge(urls, 'refusals_total{route="",reason="no_route"}');
  await send(urls.gateway, { headers: { connection: 'close' } });
  await expect.poll(refusals).toBe(1);

  process.kill(workers()[0], 'SIGKILL');
  await program.until('it is replaced', () => workers()[1]);
  await send(urls.gateway);
  await expect.poll(refusals).toBe(2);
  expect(await gauge(urls, 'feed_age_seconds')).toBeGreaterThan(0);
});
