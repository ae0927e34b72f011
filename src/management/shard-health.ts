import { setTimeout as pause } from 'node:timers/promises';
import type { Registry } from 'prom-client';
import { SECOND } from '../config/values.js';
import type { ShardReach } from '../link/contract.js';
import { within } from '../queues/deadline.js';
import { damagedRowKind } from '../realms/kinds/damaged-rows.js';
import { WRITE_FAULTS } from '../store/engines/faults.js';
import { countJobs, type JobCounts } from '../store/jobs/job-counts.js';
import { countRealmsWith } from '../store/queries/across-realms.js';
import type { Shards } from '../store/shards/shards.js';
import type { Store } from '../store/store.js';
import { addGauge, type Labels } from '../telemetry/metrics.js';

/** A shard that hangs must not make the whole node miss its load balancer's check. */
const TIMEOUT = SECOND;
/** Anyone who reaches the listener may ask for metrics, and must not load the database by that. */
const RECOUNT_AFTER = 5 * SECOND;

/** Asks every shard. Once one has answered, the others get a moment to do so too. */
export async function reachOf({ all }: Shards): Promise<ShardReach> {
  const reached = new Set<Store>();
  const pings = all.map((shard) => shard.ping().then(() => reached.add(shard)));
  const deadline = Promise.any(pings).then(() => pause(TIMEOUT, undefined, { ref: false }));
  await Promise.race([Promise.allSettled(pings), deadline.catch(() => {})]);
  const names = (isReached: boolean): string[] =>
    all.filter((shard) => reached.has(shard) === isReached).map(({ name }) => name);
  return { reached: names(true), unreached: names(false) };
}

/** What health says of the shards, besides which of them answer. */
export function shardFaults({ all }: Shards): string[] {
  const faults = all.flatMap(({ name, journal, writeFault, clockOffset }) => {
    const subject = all.length > 1 ? `the shard ${name}` : 'the database';
    return [
      journal.isRefused && `${subject} cannot be used as this node is set up; the log says why`,
      writeFault && `${subject} takes no writes: ${WRITE_FAULTS[writeFault]}`,
      clockOffset.fault,
    ];
  });
  return [...new Set(faults.filter((fault) => typeof fault === 'string'))];
}

/** Gives a function that tells of closed realms. Only a migration closes one, so it stops asking once none is left. */
export function closedRealmFaults({ all }: Shards): () => Promise<string[]> {
  let isClear = false;
  return async () => {
    if (isClear) return [];
    const counts = await Promise.all(
      all.map((shard) =>
        within(
          TIMEOUT,
          countRealmsWith(shard, damagedRowKind).catch(() => undefined),
        ),
      ),
    );
    isClear = counts.every((count) => count === 0);
    const closed = counts.reduce((sum: number, count = 0) => sum + count, 0);
    return closed > 0 ? [`realms that a migration has closed: ${closed}; see "ballast realm reopen --help"`] : [];
  };
}

/** Gives a shard's latest counts, or nothing while it does not answer. */
function jobCounter(shard: Store): () => Promise<JobCounts | undefined> {
  let latest: JobCounts | undefined;
  let counted: Promise<unknown> | undefined;
  let staleAt = 0;
  const recount = async (): Promise<void> => {
    staleAt = Number.POSITIVE_INFINITY;
    latest = await countJobs(shard).catch(() => undefined);
    staleAt = shard.now + RECOUNT_AFTER;
  };
  return async () => {
    if (shard.journal.isFailing) return undefined;
    if (shard.now >= staleAt) counted = within(TIMEOUT, recount());
    await counted;
    return latest;
  };
}

function addJobGauges(metrics: Registry, shards: readonly Store[]): void {
  const counters = shards.map((shard) => ({ labels: { shard: shard.name }, count: jobCounter(shard) }));
  const gauge = (name: string, help: string, read: (counts: JobCounts) => number): void =>
    addGauge(metrics, { name: `ballast_jobs_${name}`, help }, async () => {
      const readings = counters.map(async ({ labels, count }): Promise<[Labels, number][]> => {
        const counts = await count();
        return counts ? [[labels, read(counts)]] : [];
      });
      return (await Promise.all(readings)).flat();
    });
  gauge('waiting', 'Jobs that are due, and that no node has taken.', ({ waiting }) => waiting);
  gauge('wait_seconds', 'How long the oldest waiting job has been due.', ({ longestWait }) => longestWait / SECOND);
  gauge('dead', 'Jobs that were given up on.', ({ dead }) => dead);
}

export function addShardGauges(metrics: Registry, { all }: Shards): void {
  const gauge = (name: string, help: string, read: (shard: Store) => number | boolean): void =>
    addGauge(metrics, { name: `ballast_shard_${name}`, help }, () =>
      all.map((shard) => [{ shard: shard.name }, Number(read(shard))]),
    );
  gauge('up', "1 while this node can read the shard's journal.", ({ journal }) => !journal.isFailing);
  gauge('lag_seconds', "Time since this node last read the shard's journal.", ({ journal }) => journal.lag / SECOND);
  gauge('outages', 'How often this node has lost the shard, since the start.', ({ journal }) => journal.outages);
  gauge('refused', '1 while the database answers, but this node may not use it.', ({ journal }) => journal.isRefused);
  gauge(
    'clock_offset_seconds',
    "How far this clock is ahead of the database's.",
    (shard) => shard.clockOffset.ahead / SECOND,
  );
  addGauge(metrics, { name: 'ballast_shard_writes_failing', help: '1 while writes fail for that cause.' }, () =>
    all.flatMap(({ name, writeFault }) =>
      Object.keys(WRITE_FAULTS).map((cause): [Labels, number] => [
        { shard: name, cause },
        Number(cause === writeFault),
      ]),
    ),
  );
  addJobGauges(metrics, all);
}
