/**
 * A migration that rewrites records does so after its statements have run, a few realms to a commit. The installation's
 * `converted_to` names the last realm that is done. So any process can carry on after an interruption, and of several
 * that work at once only one commits each batch.
 */
import type { Log } from '../telemetry/log.js';
import type { Engine, Statement } from './engines/engine.js';
import { sql } from './engines/sql.js';
import { PAGE_ROWS, type Row, rowPages } from './tables.js';

/** A batch ends with the realm that takes it past this many rows. */
const BATCH_ROWS = 2 * PAGE_ROWS;
const MAX_DAMAGED_LOGGED = 100;

/** The store does not know what records mean, so this is handed in from above. */
export interface Conversion {
  /** Those that it reads besides `realms`. */
  tables: readonly string[];
  /**
   * Gives what rewrites one realm. A row that it cannot read goes to `damaged_rows`, so that it stops no other realm.
   *
   * @param rows The realm's, by table.
   */
  convert(realm: Row, rows: Record<string, Row[]>): Statement[];
}

/** By the format that each leads to. */
export type Conversions = Record<number, Conversion>;

export interface Batch {
  lastRealm: string;
  statements: Statement[];
}

/** Gives a function that takes one realm's rows at each call. The realms must be asked for in order. */
function rowsByRealm(pages: AsyncGenerator<Row[]>): (realm: string) => Promise<Row[]> {
  let page: Row[] | undefined = [];
  return async (realm) => {
    const rows: Row[] = [];
    while (page) {
      const end: number = page.findIndex((row) => row.realm !== realm);
      rows.push(...(end < 0 ? page : page.slice(0, end)));
      page = end < 0 ? (await pages.next()).value : page.slice(end);
      if (end >= 0) break;
    }
    return rows;
  };
}

/** Gives nothing once no realm is left. Rows whose realm has no record are passed over. */
export async function convertNext(engine: Engine, conversion: Conversion, after: string): Promise<Batch | undefined> {
  const hasRecord = sql`realm > ${after} AND realm IN (SELECT realm FROM realms WHERE realm > ${after})`;
  const readers = conversion.tables.map(
    (table) => [table, rowsByRealm(rowPages(engine, table, undefined, hasRecord))] as const,
  );
  const realms: Row[] = (await rowPages(engine, 'realms', undefined, sql`realm > ${after}`).next()).value ?? [];
  const converted: Statement[][] = [];
  let count = 0;
  for (const realm of realms) {
    const rows: Record<string, Row[]> = {};
    for (const [table, take] of readers) rows[table] = await take(realm.realm);
    converted.push(conversion.convert(realm, rows));
    count += Object.values(rows).reduce((sum, { length }) => sum + length, 1);
    if (count >= BATCH_ROWS) break;
  }
  const last = realms[converted.length - 1];
  return last && { lastRealm: last.realm, statements: converted.flat() };
}

export async function logDamagedRows(engine: Engine, log: Log): Promise<void> {
  const rows = await engine.read(
    sql<Row>`SELECT realm, id FROM damaged_rows WHERE deleted = 0 ORDER BY realm, id LIMIT ${MAX_DAMAGED_LOGGED}`,
  );
  for (const { realm, id } of rows) {
    const [table, record] = id.split(/\/(.*)/s);
    log.error(
      { realm, table, id: record },
      'a migration could not read this row, so its realm is closed; see "ballast realm reopen --help"',
    );
  }
}
