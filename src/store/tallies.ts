/** One row for each minute in which a realm had logins. The counts are columns, so that the database can sum them. */

import { DAY, HOUR, MINUTE } from '../config/values.js';
import { batchesOf } from '../queues/batches.js';
import { list, Sql, sql } from './engines/sql.js';
import { idBoundary, LAST_MINUTE, MINUTE_DIGITS } from './event-ids.js';
import { comparable } from './queries/rows.js';
import { ELSEWHERE } from './shards/fences.js';
import type { Store } from './store.js';

export const TALLY_LIFE = DAY + HOUR;
const REALMS_PER_STATEMENT = 200;

export interface Tally {
  logins: number;
  failures: number;
  unavailable: number;
}

export interface TallyQuery {
  /** The start of the first minute. */
  since: number;
  /** Left out: all of them. */
  realms?: readonly string[] | undefined;
}

/** A constant, written into the statement. PostgreSQL would take a parameter's type from the narrowest operand. */
function literal(number: number): Sql {
  return new Sql([String(number)], []);
}

function recountStatement(realms: string[], since: number): Sql {
  const slot = sql`substr(id, 1, ${literal(MINUTE_DIGITS)})`;
  const counted = (columns: Sql, type: string): Sql => sql`SELECT realm, ${slot} AS slot, ${columns} FROM events
    WHERE realm IN (${list(realms)}) AND type = ${type} AND id < ${idBoundary(since)} GROUP BY realm, ${slot}`;
  // Successes are many, and the index alone counts them. Failures are rationed, and one may stand for several.
  const weight = sql`sum(CAST(weight AS bigint))`;
  const parts = [
    counted(sql`count(*) AS logins, 0 AS failures, 0 AS unavailable`, 'login.succeeded'),
    counted(sql`0, ${weight}, 0`, 'login.failed'),
    counted(sql`0, 0, ${weight}`, 'login.unavailable'),
  ];
  const end = sql`(${literal(LAST_MINUTE)} - CAST(slot AS bigint)) * ${literal(MINUTE)} + ${literal(TALLY_LIFE)}`;
  return sql`INSERT INTO tallies (realm, id, revision, fields, deleted, expires_at, logins, failures, unavailable)
    SELECT realm, slot, 1, '{}', 0, ${end}, sum(logins), sum(failures), sum(unavailable)
    FROM (${list(parts, ' UNION ALL ')}) counted WHERE realm NOT IN (${ELSEWHERE})
    GROUP BY realm, slot ORDER BY realm, slot
    ON CONFLICT (realm, id) DO UPDATE SET fields = '{}', deleted = 0,
      logins = excluded.logins, failures = excluded.failures, unavailable = excluded.unavailable
    WHERE tallies.deleted = 1 OR
      tallies.logins + tallies.failures + tallies.unavailable < excluded.logins + excluded.failures + excluded.unavailable`;
}

/**
 * Counts these realms' events again, from the minute of `since` on. A count only ever replaces a lower one, so any node
 * may do this at any time, and as often as it likes.
 */
export async function recount(shard: Store, realms: readonly string[], since: number): Promise<void> {
  const from = since - (since % MINUTE);
  for (const batch of batchesOf(realms, REALMS_PER_STATEMENT)) {
    const statement = recountStatement(batch, from);
    await shard.engine.commit([{ sql: statement }], { isLong: shard.now - since > HOUR });
  }
}

const SUMS = sql`CAST(sum(logins) AS bigint) AS logins, CAST(sum(failures) AS bigint) AS failures,
  CAST(sum(unavailable) AS bigint) AS unavailable`;

function matching(shard: Store, { since, realms }: TallyQuery): Sql {
  shard.requireServing();
  // A row's expiry follows from its minute, and has an index across realms.
  const range = realms
    ? sql`realm IN (${list([null, ...realms.map(comparable)])}) AND id < ${idBoundary(since)}`
    : sql`expires_at >= ${since + TALLY_LIFE}`;
  return sql`FROM tallies WHERE ${range} AND deleted = 0 AND realm NOT IN (${ELSEWHERE})`;
}

export async function talliesByMinute(shard: Store, query: TallyQuery): Promise<(Tally & { at: number })[]> {
  return shard.engine.read(sql<Tally & { at: number }>`
    SELECT expires_at - ${literal(TALLY_LIFE)} AS at, ${SUMS} ${matching(shard, query)} GROUP BY expires_at`);
}

export async function talliesByRealm(shard: Store, query: TallyQuery): Promise<(Tally & { realm: string })[]> {
  return shard.engine.read(
    sql<Tally & { realm: string }>`SELECT realm, ${SUMS} ${matching(shard, query)} GROUP BY realm`,
  );
}
