import { randomUUID } from 'node:crypto';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { type NodeReport, STEP } from '../../src/link/report.js';
import { CallFault } from '../../src/outbound/call-fault.js';
import { Outbound } from '../../src/outbound/outbound.js';
import { Board } from '../../src/overview/board.js';
import { emptySeries } from '../../src/overview/series.js';
import { siteAlerts } from '../../src/overview/site-alerts.js';
import { type Findings, fleetOf, NO_SITES, workloadOf } from '../../src/overview/summary.js';
import { TenantHistory } from '../../src/overview/tenant-history.js';
import { TrafficHistory } from '../../src/overview/traffic-history.js';
import { workloadAlerts } from '../../src/overview/workload-alerts.js';
import { MAX_ERRORS } from '../../src/store/reports.js';
import { createLog } from '../../src/telemetry/log.js';
import { onEachEngine } from '../support/databases.js';
import { skipAhead } from '../support/in-process.js';
import { headlines, total } from './fixture.js';

const [SECOND, MINUTE, DAY] = [1000, 60_000, 86_400_000];
const NOW = Date.UTC(2030, 0, 1);

function reportOf(name: string, fields: Partial<NodeReport> = {}): NodeReport {
  return {
    ...{ id: randomUUID(), name, roles: ['identity'], version: '1', startedAt: NOW - DAY, at: NOW, hasStopped: false },
    ...{ unready: [], faults: [], shardsDown: [], isFeedDown: false, isRedisDown: false, missingWorkers: 0 },
    ...{ upstreamsDown: [], total: emptySeries(), routes: [], consumers: [], tenants: [], stoppedUnheard: [] },
    battery: { on: false, until: 0, setAt: 0 },
    ...fields,
  };
}

function judge(reports: NodeReport[], others: Partial<Findings> = {}) {
  const findings = {
    ...{
      now: NOW,
      own: reportOf('own'),
      site: NO_SITES,
      complete: true,
      listeningSince: 0,
      recentErrors: 0,
      lanes: [],
    },
    heard: reports.map((report) => ({ report, at: report.at })),
    ...others,
  };
  const fleet = fleetOf(findings);
  const workload = workloadOf(findings, fleet);
  const troubles = headlines({ troubles: [...siteAlerts(findings, fleet), ...workloadAlerts(workload)] });
  return { ...workload, troubles, states: fleet.nodes.map(({ name, state }) => `${name} ${state}`) };
}

test('a node is missed only if it did not say that it stops, and only once its reports could have been stored', () => {
  const at = NOW - MINUTE;
  const reports = [reportOf('lost', { at }), reportOf('left', { at, hasStopped: true })];
  expect(judge(reports)).toMatchObject({
    states: ['lost silent', 'own ready'],
    troubles: ['warning node_silent lost'],
  });
  expect(judge(reports, { listeningSince: NOW - SECOND })).toMatchObject({
    states: ['lost unknown', 'own ready'],
    troubles: [],
  });
});

test('a restart is no crash if the new process tells of a shutdown that was not stored', () => {
  const old = reportOf('node', { at: NOW - MINUTE });
  const next = (stoppedUnheard: string[]) => reportOf('node', { startedAt: NOW - SECOND, stoppedUnheard });
  expect(judge([old, next([])]).troubles).toEqual(['warning node_restarted node']);
  expect(judge([old, next([old.id])]).troubles).toEqual([]);
});

test('failures trouble a route for a minute, and stay in its chart for a quarter of an hour', () => {
  const history = new TrafficHistory();
  history.add([{ labels: { route: '/shop', status: '502' }, value: 9 }], new Map(), NOW);
  const after = (delay: number) => {
    history.add([], new Map(), NOW + delay);
    return judge([reportOf('gateway', { ...history.report(), at: NOW + delay })], { now: NOW + delay });
  };
  expect(after(STEP).troubles).toEqual(['critical service_failing /shop']);
  const later = after(MINUTE);
  expect([later.troubles, later.routes[0].errors.slice(-5)]).toEqual([[], [9, 0, 0, 0, 0]]);
  expect(after(15 * MINUTE).routes).toEqual([]);
});

test("a stopped node's traffic moves back in the chart", () => {
  const history = new TrafficHistory();
  history.add([{ labels: { route: '/shop', status: '200' }, value: 7 }], new Map(), NOW);
  const { total: all } = judge([reportOf('left', { ...history.report(), hasStopped: true })], { now: NOW + 2 * STEP });
  expect([total(all.requests), all.requests.slice(-3)]).toEqual([7, [7, 0, 0]]);
});

test('a password server that hangs is named before its first timeout, ahead of busy ones and dead webhooks', async () => {
  const [outbound, history] = [new Outbound(65_536, new Registry()), new TenantHistory()];
  const call = (realm: string, purpose: string, attempt: () => Promise<{ outcome: string }>, times = 1) => {
    const limits = { timeout: MINUTE, maxConcurrent: 5, maxQueued: 0 };
    const server = outbound.destination({ realm, purpose }, new Map([['https://server.test', null]]), limits);
    return Promise.allSettled(Array.from({ length: times }, () => server.call(server.callDeadline(), attempt)));
  };
  const [accept, fail] = [async () => ({ outcome: 'accepted' }), () => Promise.reject(new CallFault('connect', 'no'))];
  for (let index = 0; index < 1000; index++) await call(`realm${index}`, 'passwords', accept);
  for (let index = 0; index < 250; index++)
    await call(`realm${index}`, index % 2 ? 'webhooks' : 'public-apps', fail, 3);
  await call('failing', 'passwords', fail, 3);
  await call('quiet', 'passwords', fail);
  let release!: () => void;
  const hung = call('hung', 'passwords', () =>
    new Promise<void>((resolve) => {
      release = resolve;
    }).then(accept),
  );
  for (const at of [NOW - 5 * SECOND, NOW]) history.add(outbound.takeReadings(), at);
  const { troubles, tenants } = judge([reportOf('node', { tenants: history.report(NOW) })]);
  expect([...troubles.slice(0, 4), tenants.length]).toEqual([
    'critical tenant_failing failing',
    'warning tenant_failing quiet',
    'warning tenant_stalled hung',
    'warning tenant_failing realm0',
    200,
  ]);
  release();
  await hung;
});

test.each([
  [{}, []],
  [{ inTouch: false, state: 'down' }, ['warning site_out_of_touch azure']],
  [{ state: 'down' }, ['warning site_link_down azure']],
  [{ lagSeconds: 12 }, ['warning site_lagging azure']],
  [{ setAside: 1 }, ['warning site_set_aside azure']],
])('a link with %o', (fields, troubles) => {
  const link = { site: 'azure', shard: 'main', state: 'streaming', inTouch: true, lagSeconds: 0, setAside: 0 };
  const links = [{ ...link, samePartitionSettings: true, ...fields }] as never;
  expect(judge([], { site: { ...NO_SITES, links } }).troubles).toEqual(troubles);
});

test('the battery is on by the latest switch, or while any gateway runs on it by itself', () => {
  const on = reportOf('late', { battery: { on: true, until: NOW + MINUTE, setAt: 1, mode: 'auto' } });
  const off = reportOf('current', { battery: { on: false, until: 0, setAt: 2 } });
  const automatic = reportOf('cut off', { battery: { on: true, until: 0, setAt: 2, mode: 'auto' } });
  expect(judge([on]).troubles).toEqual(['warning battery_on']);
  expect(judge([on, off]).troubles).toEqual([]);
  expect(judge([automatic, off]).troubles).toEqual(['warning battery_on']);
});

onEachEngine((newDatabase) => {
  async function open() {
    const database = await newDatabase();
    const main = await database.open();
    const board = new Board({ main, all: [main] } as never, createLog('silent', { write() {} }));
    const send = (report: NodeReport, number: number, exceptions = []) =>
      board.receive({ report, batch: { number, exceptions } });
    return { database, board, send };
  }

  function group(index: number, at: number, message = 'broke') {
    const fingerprint = String(index).padStart(16, '0');
    return {
      fingerprint,
      name: 'Error',
      message,
      stack: '',
      during: '',
      requestId: null,
      count: 2,
      firstAt: at,
      lastAt: at,
    };
  }

  test('a batch that is sent twice counts once, and a group keeps the first time and the latest detail', async () => {
    const { board, send } = await open();
    const [now, one, other] = [Date.now(), reportOf('one'), reportOf('other')];
    await send(one, 1, [group(1, now, 'latest')]);
    await send(one, 1, [group(1, now, 'latest')]);
    await send(other, 1, [group(1, now - MINUTE)]);
    expect(await board.errors()).toMatchObject([
      { count: 4, firstAt: now - MINUTE, lastAt: now, message: 'latest', node: 'one' },
    ]);
  });

  test('old reports and errors are removed, and only the latest errors are kept', async () => {
    const { database, send } = await open();
    const rows = async () => [await database.countRows('nodes'), await database.countRows('errors')];
    await send(
      reportOf('one'),
      1,
      Array.from({ length: MAX_ERRORS + 5 }, (_, index) => group(index, Date.now())),
    );
    expect(await rows()).toEqual([1, MAX_ERRORS]);
    skipAhead(31 * DAY);
    await send(reportOf('other'), 1);
    expect(await rows()).toEqual([1, 0]);
  });

  test('jobs are in trouble when they died lately, keep failing or are long due', async () => {
    const { database, board } = await open();
    const now = Date.now();
    const jobs = [
      ['dead', 'dead', now, 9],
      ['dead-long-ago', 'dead', now - DAY, 9],
      ['failing', 'ready', now + MINUTE, 3],
      ['failed-once', 'ready', now + MINUTE, 1],
      ['late', 'ready', now - DAY, 0],
    ];
    for (const [type, state, at, attempts] of jobs) {
      await database.sql(`INSERT INTO jobs (realm, id, type, payload, priority, state, run_at, attempts, last_error)
        VALUES ('acme', '${type}', '${type}', 'null', 0, '${state}', ${at}, ${attempts}, 'no')`);
    }
    const { lanes } = await board.read();
    expect(judge([], { lanes }).troubles.sort()).toEqual([
      'warning jobs_dead dead',
      'warning jobs_failing failing',
      'warning jobs_overdue late',
    ]);
  });
});
