/**
 * Records that an upgrade or a restore has brought are indexed while the realm serves. The table `unindexed` has a row
 * for each realm and kind that is not done: the records from `next_id` on may lack entries, so queries read them instead.
 */
import type { Engine, Statement } from '../engines/engine.js';
import { name, type Sql, sql } from '../engines/sql.js';
import { comparable } from '../queries/rows.js';
import type { AnyKind } from '../records/kind.js';

/** Puts all of a table's records in the backlog. It seeks from one realm to the next, so their number does not matter. */
export function markUnindexed(table: string): Statement {
  return {
    sql: sql`WITH RECURSIVE found (realm) AS (
        SELECT min(realm) FROM ${name(table)}
        UNION ALL
        SELECT (SELECT min(realm) FROM ${name(table)} WHERE realm > found.realm) FROM found WHERE realm IS NOT NULL)
      INSERT INTO unindexed (realm, kind, next_id) SELECT realm, ${table}, '' FROM found WHERE realm IS NOT NULL
      ON CONFLICT (realm, kind) DO UPDATE SET next_id = ''`,
  };
}

/**
 * The id of the first record that may lack entries, or NULL if all are indexed. Read it before the entries: in the
 * other order, a record that is indexed in between would be missed.
 */
export function firstUnindexedSql({ table }: AnyKind, realm: string): Sql {
  return sql`(SELECT next_id FROM unindexed WHERE realm = ${comparable(realm)} AND kind = ${table})`;
}

export async function firstUnindexed(engine: Engine, kind: AnyKind, realm: string): Promise<string | undefined> {
  const query = sql<{ id: string | null }>`SELECT ${firstUnindexedSql(kind, realm)} AS id`;
  const [first] = await engine.read(query, { realm });
  return first?.id ?? undefined;
}
