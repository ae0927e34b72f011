import { list, name, sql } from '../engines/sql.js';
import { conflictsIn, type RecordConflict } from '../records/join.js';
import type { AnyKind } from '../records/kind.js';
import { ELSEWHERE } from '../shards/fences.js';
import type { Store } from '../store.js';
import { mapPage, type Page } from './page.js';
import { comparable } from './rows.js';

export interface RecordKey {
  realm: string;
  table: string;
  id: string;
}

export interface ConflictedQuery {
  realm?: string | undefined;
  after?: RecordKey | undefined;
  limit: number;
}

/** The records that hold a conflict, in the order of realm, table and id. */
export async function findConflicted(
  { engine, journal }: Store,
  kinds: readonly AnyKind[],
  { realm, after, limit }: ConflictedQuery,
): Promise<Page<RecordKey & { conflicts: RecordConflict[] }>> {
  journal.requireFollowing();
  const selects = kinds.map(
    ({ table }) =>
      sql`SELECT realm, CAST(${table} AS text) AS kind, id, fields FROM ${name(table)} WHERE conflicted = 1`,
  );
  const conditions = [sql`realm NOT IN (${ELSEWHERE})`];
  if (realm !== undefined) conditions.push(sql`realm = ${comparable(realm)}`);
  if (after) conditions.push(sql`(realm, kind, id) > (${list([after.realm, after.table, after.id].map(comparable))})`);
  const select = sql<{ realm: string; kind: string; id: string; fields: string }>`
    SELECT * FROM (${list(selects, ' UNION ALL ')}) found WHERE ${list(conditions, ' AND ')}`;
  const page = await engine.readPage({ select, orderBy: sql`realm, kind, id`, limit });
  return mapPage(page, ({ realm, kind: table, id, fields }) => {
    const kind = kinds.find((candidate) => candidate.table === table) as AnyKind;
    return { realm, table, id, conflicts: conflictsIn(kind, JSON.parse(fields)) };
  });
}
