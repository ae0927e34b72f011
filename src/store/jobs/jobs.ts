import { MINUTE, SECOND } from '../../config/values.js';
import { explain } from '../../telemetry/errors.js';
import type { Log } from '../../telemetry/log.js';
import type { Clock } from '../clock.js';
import type { Engine, Statement } from '../engines/engine.js';
import { list, type Sql, sql } from '../engines/sql.js';
import { storable } from '../queries/rows.js';
import { ELSEWHERE } from '../shards/fences.js';
import { removeRows, rowPages } from '../tables.js';
import { type JobPolicy, type JobType, PermanentError } from './job-type.js';

/** A job whose worker died is taken over after this long. */
const CLAIM_TIME = 5 * MINUTE;
const MAX_ERROR_LENGTH = 1000;
const RETRIED_AT_ONCE = 1000;

export interface NewJob {
  type: string;
  /** Jobs of a type with the same key run once, however often they are enqueued within a day. */
  key: string;
  payload: unknown;
  /** Which of the realm's servers it calls, if there are several. Each has a lane of its own. */
  destination?: string;
  /** Higher runs first. The default is 0. */
  priority?: number;
  /** The default is now. */
  runAt?: number;
}

/** The jobs of one type in one realm for one destination. */
export interface Lane {
  type: string;
  realm: string;
  /** Empty for jobs that name none. */
  destination: string;
}

export interface ClaimedJob extends Lane {
  id: string;
  payload: string;
  attempts: number;
}

type JobState = 'ready' | 'done' | 'dead';

export interface FailedJob extends Omit<Lane, 'destination'> {
  id: string;
  attempts: number;
  lastError: string;
  /** When it died, or when it is tried again. */
  at: number;
}

export interface FailedJobQuery {
  state: 'dead' | 'retrying';
  realm?: string | undefined;
  after?: { realm: string; id: string } | undefined;
  limit: number;
}

export function jobId({ type, key }: NewJob): string {
  return storable(`${type}/${key}`);
}

export function enqueueStatement(realm: string, job: NewJob, now: number): Statement {
  const { type, destination = '', payload = null, priority = 0, runAt = now } = job;
  return {
    sql: sql`INSERT INTO jobs (realm, id, type, destination, payload, priority, state, run_at, attempts)
      VALUES (${realm}, ${jobId(job)}, ${type}, ${storable(destination)}, ${JSON.stringify(payload)}, ${priority},
        'ready', ${runAt}, 0)
      ON CONFLICT DO NOTHING`,
  };
}

/** Rejects when `signal` aborts, whether or not `work` heeds it. */
function untilAborted(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const working = Promise.resolve(work());
    signal.addEventListener('abort', reject);
    working.then(resolve, reject).finally(() => signal.removeEventListener('abort', reject));
  });
}

/** A claim clears the error, so a job that has one is not running. */
const HAS_FAILED = sql`last_error IS NOT NULL`;

function isIn({ type, realm, destination }: Lane): Sql {
  return sql`type = ${type} AND realm = ${realm} AND destination = ${destination}`;
}

/** The table of jobs that all nodes share. */
export class Jobs {
  readonly #engine: Engine;
  readonly #clock: Clock;
  readonly #log: Log;

  constructor(engine: Engine, clock: Clock, log: Log) {
    this.#engine = engine;
    this.#clock = clock;
    this.#log = log;
  }

  /** The lanes of those types that have a job due, the most urgent first. */
  dueLanes(types: string[]): Promise<Lane[]> {
    return this.#engine.read(sql<Lane>`
      SELECT type, realm, destination FROM jobs
      WHERE state = 'ready' AND run_at <= ${this.#clock()} AND type IN (${list([null, ...types])}) AND ${this.#isHere()}
      GROUP BY type, realm, destination ORDER BY max(priority) DESC, min(run_at)`);
  }

  /** Takes the lane's most urgent job that is due, if it has one. */
  async claim(lane: Lane, policy: JobPolicy): Promise<ClaimedJob | undefined> {
    for (;;) {
      const [job] = await this.#engine.read(sql<ClaimedJob>`
        SELECT realm, id, type, destination, payload, attempts FROM jobs
        WHERE state = 'ready' AND ${isIn(lane)} AND run_at <= ${this.#clock()} AND ${this.#isHere()}
        ORDER BY priority DESC, run_at LIMIT 1`);
      if (!job) return undefined;
      const attempts = job.attempts + 1;
      if (attempts > policy.maxAttempts) await this.#fail(job, policy, 'its worker stopped answering');
      else if (await this.#update(job, { state: 'ready', delay: CLAIM_TIME, attempts })) return { ...job, attempts };
    }
  }

  /** Runs a job, and records how it ended. One that `signal` cuts off is due again at once, and loses no attempt. */
  async run(job: ClaimedJob, type: JobType, signal: AbortSignal): Promise<JobState> {
    const { realm, id, payload } = job;
    try {
      await untilAborted(signal, () => type.run({ realm, id, payload: JSON.parse(payload), signal }));
    } catch (err) {
      if (!signal.aborted) return this.#fail(job, type, err);
      await this.#update(job, { state: 'ready', delay: 0, attempts: job.attempts - 1 });
      return 'ready';
    }
    await this.#update(job, { state: 'done', delay: 0 });
    return 'done';
  }

  /** In the order of realm and id. */
  failed({ state, realm, after, limit }: FailedJobQuery): Promise<FailedJob[]> {
    const conditions = [
      sql`state = ${state === 'dead' ? 'dead' : 'ready'}`,
      HAS_FAILED,
      sql`realm NOT IN (${ELSEWHERE})`,
    ];
    if (realm !== undefined) conditions.push(sql`realm = ${storable(realm)}`);
    if (after) conditions.push(sql`(realm, id) > (${storable(after.realm)}, ${storable(after.id)})`);
    return this.#engine.read(sql<FailedJob>`
      SELECT realm, id, type, attempts, last_error AS "lastError", run_at AS at FROM jobs
      WHERE ${list(conditions, ' AND ')} ORDER BY realm, id LIMIT ${limit}`);
  }

  /** Makes a failed job due now, and gives a dead one all its attempts again. Tells whether there was such a job. */
  async retry(realm: string, id: string): Promise<boolean> {
    const update = sql`UPDATE jobs
      SET state = 'ready', run_at = ${this.#clock()}, attempts = CASE WHEN state = 'dead' THEN 0 ELSE attempts END
      WHERE realm = ${storable(realm)} AND id = ${storable(id)} AND ${HAS_FAILED}`;
    return (await this.#engine.commit([{ sql: update, guard: 'failed' }])) === undefined;
  }

  /** Makes the lane's failed and dead jobs due now, as if they were new. */
  async retryLane(lane: Lane): Promise<void> {
    const page = sql`SELECT id FROM jobs
      WHERE state IN ('ready', 'dead') AND ${isIn(lane)} AND ${HAS_FAILED} LIMIT ${RETRIED_AT_ONCE}`;
    const update = sql`UPDATE jobs SET state = 'ready', run_at = ${this.#clock()}, attempts = 0, last_error = NULL
      WHERE realm = ${lane.realm} AND id IN (${page}) AND ${HAS_FAILED}`;
    while ((await this.#engine.commit([{ sql: update, guard: 'none left' }])) === undefined);
  }

  /** Tells whether there was such a job. */
  async discardDead(realm: string, id: string): Promise<boolean> {
    const removal = sql`DELETE FROM jobs WHERE realm = ${storable(realm)} AND id = ${storable(id)} AND state = 'dead'`;
    return (await this.#engine.commit([{ sql: removal, guard: 'dead' }])) === undefined;
  }

  /** @param rewrite Gives a job's new payload, or nothing to leave it. */
  async rewritePayloads(realm: string, rewrite: (id: string, payload: unknown) => unknown): Promise<number> {
    let count = 0;
    for await (const rows of rowPages(this.#engine, 'jobs', realm)) {
      const updates = rows.flatMap(({ id, payload }) => {
        const next = rewrite(id, JSON.parse(payload as string));
        const same = sql`realm = ${realm} AND id = ${id} AND payload = ${payload}`;
        return next === undefined ? [] : { sql: sql`UPDATE jobs SET payload = ${JSON.stringify(next)} WHERE ${same}` };
      });
      if (updates.length > 0) await this.#engine.commit(updates);
      count += updates.length;
    }
    return count;
  }

  /** For a realm that is being deleted. */
  async discard(realm: string): Promise<void> {
    while ((await this.#engine.commit([removeRows('jobs', realm)], { realm })) === undefined);
  }

  /** A moving realm's jobs wait for its new shard, or both shards would run them. */
  #isHere(): Sql {
    return sql`realm NOT IN (${ELSEWHERE} OR (state = 'paused' AND until > ${this.#clock()}))`;
  }

  async #fail(job: ClaimedJob, { maxAttempts, maxBackOff }: JobPolicy, err: unknown): Promise<JobState> {
    const state = job.attempts >= maxAttempts || err instanceof PermanentError ? 'dead' : 'ready';
    this.#log.error({ err, realm: job.realm, job: job.id }, state === 'dead' ? 'gave up on a job' : 'a job failed');
    // The message may quote another server, so it can hold anything.
    const error = explain(err).slice(0, MAX_ERROR_LENGTH).replaceAll('\0', '');
    const delay = state === 'dead' ? 0 : Math.min(maxBackOff, SECOND * 2 ** job.attempts);
    await this.#update(job, { state, delay, error });
    return state;
  }

  /** The attempt count is the fence: a worker that lost its claim changes nothing. */
  async #update(
    job: ClaimedJob,
    next: { state: JobState; delay: number; attempts?: number; error?: string },
  ): Promise<boolean> {
    // A finished job stays only so that its key is not run again, and its payload may be personal.
    const payload = next.state === 'done' ? sql`'null'` : sql`payload`;
    const update = sql`UPDATE jobs
      SET state = ${next.state}, run_at = ${this.#clock() + next.delay}, payload = ${payload},
          attempts = ${next.attempts ?? job.attempts}, last_error = ${next.error ?? null}
      WHERE realm = ${job.realm} AND id = ${job.id} AND state = 'ready' AND attempts = ${job.attempts}`;
    return (await this.#engine.commit([{ sql: update, guard: 'claim' }])) === undefined;
  }
}
