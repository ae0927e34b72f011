/** The tables that hold realms' data, as rows, for what copies them whole. */

import type { Engine, Statement } from './engines/engine.js';
import { list, name, type Sql, sql } from './engines/sql.js';
import { everyPage } from './queries/page.js';

/** Each has the key `(realm, id)`. */
export const RECORD_TABLES = [
  'realms',
  'clients',
  'signing_keys',
  'users',
  'names',
  'factors',
  'logins',
  'sessions',
  'grants',
  'failures',
  'throttles',
  'revocations',
  'receipts',
  'parcels',
  'legacy_sessions',
  'battery',
  'heartbeats',
  'events',
  'identities',
  'consents',
  'device_logins',
  'tallies',
  'scim_users',
  'scim_groups',
  'scim_members',
  'resources',
  'resource_totals',
  'declarations',
  'damaged_rows',
] as const;

export const REALM_TABLES = [...RECORD_TABLES, 'jobs'] as const;

/** Only earlier formats have these. A backup of such a database holds them too. */
export const RETIRED_TABLES = ['roles', 'groups', 'consumers'];

/** The index of terms, by each table's key. It follows from the records, so whatever copies those builds it anew. */
const INDEX_KEYS: Record<string, Sql> = { terms: sql`realm, kind, term, id, place`, unindexed: sql`realm, kind` };

/** Every table that a realm which leaves a database must be removed from. */
export const VACATED_TABLES = [...REALM_TABLES, ...Object.keys(INDEX_KEYS)];

/** The tables that are not in `REALM_TABLES`. A backup leaves them out, and a restore makes them anew. */
export const LOCAL_TABLES = [
  'installation',
  'journal',
  'leases',
  'placements',
  'fences',
  'nodes',
  'errors',
  ...Object.keys(INDEX_KEYS),
];

export type Row = { realm: string; id: string } & Record<string, string | number | null>;

export const PAGE_ROWS = 1000;

/** A table's rows, or one realm's, a bounded page at a time and in the order of their keys. */
export function rowPages(
  source: Pick<Engine, 'readPage'>,
  table: string,
  realm?: string,
  condition: Sql = sql`1 = 1`,
): AsyncGenerator<Row[]> {
  const measured = table === 'jobs' ? 'payload' : 'fields';
  return everyPage((last) => {
    const conditions = [condition];
    if (realm !== undefined) conditions.push(sql`realm = ${realm}`);
    if (last)
      conditions.push(realm === undefined ? sql`(realm, id) > (${last.realm}, ${last.id})` : sql`id > ${last.id}`);
    const select = sql<Row>`SELECT * FROM ${name(table)} WHERE ${list(conditions, ' AND ')}`;
    return source.readPage({ select, orderBy: sql`realm, id`, limit: PAGE_ROWS, measured });
  });
}

/** Takes from one row to a page of them. A row that is there already stays as it is. */
export function insertRows(table: string, rows: Row[]): Statement {
  const columns = Object.keys(rows[0] as Row);
  const values = rows.map((row) => sql`(${list(columns.map((column) => row[column]))})`);
  return {
    sql: sql`INSERT INTO ${name(table)} (${list(columns.map(name))}) VALUES ${list(values)} ON CONFLICT DO NOTHING`,
  };
}

/** Removes one page of a realm's rows. Its guard fails when there are none. */
export function removeRows(table: string, realm: string, condition: Sql = sql`1 = 1`): Statement {
  const key = INDEX_KEYS[table] ?? sql`realm, id`;
  const page = sql`SELECT ${key} FROM ${name(table)} WHERE realm = ${realm} LIMIT ${PAGE_ROWS}`;
  return {
    sql: sql`DELETE FROM ${name(table)} WHERE (${key}) IN (${page}) AND ${condition}`,
    guard: 'none left',
  };
}
