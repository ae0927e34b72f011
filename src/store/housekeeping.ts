import { DAY, MINUTE } from '../config/values.js';
import type { Engine, StoredRow } from './engines/engine.js';
import { name, type Sql, sql } from './engines/sql.js';
import { JOURNAL_RETENTION } from './journal.js';
import type { Lease } from './lease.js';
import type { AnyKind } from './records/kind.js';
import { removeRows, VACATED_TABLES } from './tables.js';
import { reindexStatements } from './terms/entries.js';

const BATCH = 500;
const DEPARTED_ROWS_KEPT = 15 * MINUTE;

interface Litter {
  table: Sql;
  key: Sql;
  condition: Sql;
  /** Where to look for the next batch, if not in the whole table. */
  among?: Sql;
}

function litter(kinds: readonly AnyKind[], now: number): Litter[] {
  const key = sql`realm, id`;
  return [
    ...kinds.map((kind) => ({ table: name(kind.table), key, condition: sql`expires_at <= ${now}` })),
    {
      table: sql`journal`,
      key: sql`id`,
      condition: sql`written_at < ${now - JOURNAL_RETENTION}`,
      // The oldest entries have the lowest ids, which spares every write an index on `written_at`.
      among: sql`(SELECT id, written_at FROM journal ORDER BY id LIMIT ${BATCH}) oldest`,
    },
    { table: sql`jobs`, key, condition: sql`state = 'done' AND run_at < ${now - DAY}` },
    { table: sql`jobs`, key, condition: sql`state = 'dead' AND run_at < ${now - 30 * DAY}` },
  ];
}

/**
 * Removes one small batch of what has expired from each table, if this node holds the lease, and tells
 * whether it removed anything. Readers already ignore these rows, so nothing depends on when it runs.
 */
export async function sweep(engine: Engine, lease: Lease, kinds: readonly AnyKind[], now: number): Promise<boolean> {
  let removed = false;
  for (const { table, key, condition, among = table } of litter(
    kinds.filter(({ terms }) => !terms),
    now,
  )) {
    const batch = (limit: number): Sql => sql`SELECT ${key} FROM ${among} WHERE ${condition} LIMIT ${limit}`;
    if ((await engine.read(batch(1))).length === 0) continue;
    // The condition is repeated for a row that is written again while the delete waits for its lock.
    const remove = sql`DELETE FROM ${table} WHERE (${key}) IN (${batch(BATCH)}) AND ${condition}`;
    if (!(await lease.commit([{ sql: remove }]))) return false;
    removed = true;
  }
  for (const kind of kinds) if (kind.terms && (await sweepIndexed(engine, lease, kind, now))) removed = true;
  return (await sweepDeparted(engine, lease, now)) || removed;
}

/**
 * For a kind that has terms. A record's index entries must be removed with it, and are computed from the record, so it
 * is read first.
 */
async function sweepIndexed(engine: Engine, lease: Lease, kind: AnyKind, now: number): Promise<boolean> {
  const table = name(kind.table);
  const select = sql<StoredRow & { realm: string; id: string }>`SELECT * FROM ${table} WHERE expires_at <= ${now}`;
  const { items: rows } = await engine.readPage({ select, orderBy: sql`expires_at`, limit: BATCH });
  for (const { realm, id, revision, fields } of rows) {
    const remove = sql`DELETE FROM ${table} WHERE realm = ${realm} AND id = ${id} AND revision = ${revision}`;
    const unindex = reindexStatements(realm, [{ kind, id, before: JSON.parse(fields) }]);
    if (!(await lease.commit([{ sql: remove, guard: 'written again' }, ...unindex]))) return false;
  }
  return rows.length > 0;
}

/** A realm's old rows wait a while, for requests that were reading them when it moved. `until` is 0 once they are gone. */
async function sweepDeparted(engine: Engine, lease: Lease, now: number): Promise<boolean> {
  const isDue = sql`state = 'left' AND until BETWEEN 1 AND ${now - DEPARTED_ROWS_KEPT}`;
  const [departed] = await engine.read(sql<{ realm: string }>`SELECT realm FROM fences WHERE ${isDue} LIMIT 1`);
  if (!departed) return false;
  const { realm } = departed;
  // The realm may start to move back at any moment.
  const stillDue = sql`EXISTS (SELECT 1 FROM fences WHERE realm = ${realm} AND ${isDue})`;
  for (const table of VACATED_TABLES) {
    const rows = await engine.read(sql`SELECT 1 FROM ${name(table)} WHERE realm = ${realm} LIMIT 1`);
    if (rows.length > 0) return lease.commit([removeRows(table, realm, stillDue)]);
  }
  return lease.commit([{ sql: sql`UPDATE fences SET until = 0 WHERE realm = ${realm} AND ${isDue}` }]);
}
