/**
 * What the site's processes report of themselves. It is no realm's data and no change event, so it passes the journal by,
 * wakes no reader, and stays out of backups and away from other sites.
 */
import { DAY } from '../config/values.js';
import type { ExceptionGroup } from '../telemetry/exceptions.js';
import type { Engine, Statement } from './engines/engine.js';
import { sql } from './engines/sql.js';
import { storable } from './queries/rows.js';
import { ELSEWHERE } from './shards/fences.js';

export const MAX_NODES = 200;
export const MAX_ERRORS = 200;
const ERRORS_KEPT = 30 * DAY;
const MAX_LANES = 100;

export interface StoredReport {
  id: string;
  at: number;
  report: string;
}

export interface StoredError extends ExceptionGroup {
  node: string;
  version: string;
}

export interface FailingLane {
  realm: string;
  type: string;
  dead: number;
  retrying: number;
  overdue: number;
}

function countError({ fingerprint, count, firstAt, lastAt, ...latest }: StoredError): Statement {
  const isLater = sql`excluded.last_at >= errors.last_at`;
  return {
    sql: sql`INSERT INTO errors (fingerprint, count, first_at, last_at, latest)
      VALUES (${fingerprint}, ${count}, ${firstAt}, ${lastAt}, ${JSON.stringify(latest)})
      ON CONFLICT (fingerprint) DO UPDATE SET
        count = errors.count + excluded.count,
        first_at = CASE WHEN excluded.first_at < errors.first_at THEN excluded.first_at ELSE errors.first_at END,
        last_at = CASE WHEN ${isLater} THEN excluded.last_at ELSE errors.last_at END,
        latest = CASE WHEN ${isLater} THEN excluded.latest ELSE errors.latest END`,
  };
}

export class Reports {
  constructor(private readonly engine: Engine) {}

  /** A process has one row, however long it runs. */
  async save(node: string, at: number, report: object): Promise<void> {
    const upsert = sql`INSERT INTO nodes (id, at, batch, report) VALUES (${node}, ${at}, 0, ${JSON.stringify(report)})
      ON CONFLICT (id) DO UPDATE SET at = excluded.at, report = excluded.report`;
    await this.engine.commit([{ sql: upsert }]);
  }

  /** The latest first. */
  since(at: number): Promise<StoredReport[]> {
    return this.engine.read(sql`SELECT id, at, report FROM nodes WHERE at > ${at} ORDER BY at DESC LIMIT ${MAX_NODES}`);
  }

  /** Does nothing if this batch of the node's has been counted before. */
  async countErrors(node: string, batch: number, errors: StoredError[]): Promise<void> {
    // All nodes lock the rows in one order.
    const sorted = errors.toSorted((first, second) => first.fingerprint.localeCompare(second.fingerprint));
    await this.engine.commit([
      { sql: sql`UPDATE nodes SET batch = ${batch} WHERE id = ${node} AND batch < ${batch}`, guard: 'counted' },
      ...sorted.map(countError),
    ]);
  }

  /** The latest first. */
  async errors(now: number): Promise<StoredError[]> {
    type Row = Pick<StoredError, 'fingerprint' | 'count' | 'firstAt' | 'lastAt'> & { latest: string };
    const rows = await this.engine.read(sql<Row>`
      SELECT fingerprint, count, first_at AS "firstAt", last_at AS "lastAt", latest FROM errors
      WHERE last_at > ${now - ERRORS_KEPT} ORDER BY last_at DESC, fingerprint LIMIT ${MAX_ERRORS}`);
    return rows.map(({ latest, ...counts }) => ({ ...JSON.parse(latest), ...counts }));
  }

  async countErrorsSince(at: number): Promise<number> {
    const query = sql<{ groups: number }>`SELECT count(*) AS "groups" FROM errors WHERE last_at > ${at}`;
    return (await this.engine.read(query))[0]?.groups ?? 0;
  }

  /** Tells whether there was such a group. */
  async dismiss(fingerprint: string): Promise<boolean> {
    const remove = sql`DELETE FROM errors WHERE fingerprint = ${storable(fingerprint)}`;
    return (await this.engine.commit([{ sql: remove, guard: 'unknown' }])) === undefined;
  }

  async prune(reportsBefore: number, now: number): Promise<void> {
    const newest = sql`SELECT fingerprint FROM errors ORDER BY last_at DESC, fingerprint LIMIT ${MAX_ERRORS}`;
    await this.engine.commit([{ sql: sql`DELETE FROM nodes WHERE at <= ${reportsBefore}` }]);
    await this.engine.commit([
      { sql: sql`DELETE FROM errors WHERE last_at <= ${now - ERRORS_KEPT} OR fingerprint NOT IN (${newest})` },
    ]);
  }
}

/** The lanes of one shard with jobs that died lately, keep failing, or are long due. */
export function failingLanes(
  engine: Engine,
  { diedSince, dueBefore }: { diedSince: number; dueBefore: number },
): Promise<FailingLane[]> {
  const isDead = sql`state = 'dead' AND run_at > ${diedSince}`;
  // One failed try is ordinary.
  const isRetrying = sql`state = 'ready' AND attempts >= 3 AND last_error IS NOT NULL`;
  const isOverdue = sql`state = 'ready' AND run_at < ${dueBefore}`;
  return engine.read(sql<FailingLane>`
    SELECT realm, type, count(*) FILTER (WHERE ${isDead}) AS dead, count(*) FILTER (WHERE ${isRetrying}) AS retrying,
      count(*) FILTER (WHERE ${isOverdue}) AS overdue
    FROM jobs WHERE ((${isDead}) OR (${isRetrying}) OR (${isOverdue})) AND realm NOT IN (${ELSEWHERE})
    GROUP BY realm, type ORDER BY count(*) DESC LIMIT ${MAX_LANES}`);
}
