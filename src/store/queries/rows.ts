import { Failure } from '../../telemetry/errors.js';
import type { Engine } from '../engines/engine.js';
import { list, name, type Sql, sql } from '../engines/sql.js';
import type { AnyKind, State } from '../records/kind.js';
import { countInPage, LAST_CHARACTER } from './page.js';

export interface Query<Column extends string> {
  ids?: readonly string[];
  /** What their ids begin with. `after` must then be one of those ids. */
  prefix?: string;
  where?: Partial<Record<Column, string>>;
  /** Matches records that have no value in this column. */
  without?: Column;
  /** Matches records that have this among their kind's `terms`. They come in the order of their ids. */
  term?: string | undefined;
  /** Matches records whose stored form has this text anywhere. It reads them all, so it is for rare work. */
  containing?: string | undefined;
  /** The column that `containing` looks in, if not the whole stored form. */
  within?: Column;
  /** Only records that have a value in this column are listed. The default is the id. */
  orderBy?: Column;
  /** The last value of the order's column on the page before. */
  after?: string | undefined;
  /** The last value of the order's column that may be listed. */
  upTo?: string | undefined;
  limit?: number;
}

/** PostgreSQL refuses a NUL, and half a surrogate pair would reach it as another character. */
const UNSTORABLE = /[\0\p{Cs}]/u;

/** For text on its way into a column. Inside a record's fields, JSON escapes any text. */
export function storable(text: string): string {
  if (!UNSTORABLE.test(text)) return text;
  throw new Failure('invalid', 'invalid_text', 'A name or an id must not contain a NUL or broken Unicode.');
}

/** For text in a condition. Text that cannot be stored becomes NULL, which matches no row. */
export function comparable(text: string): string | null {
  return UNSTORABLE.test(text) ? null : text;
}

export async function readRow(
  engine: Engine,
  kind: AnyKind,
  realm: string,
  id: string,
): Promise<{ revision: number; state: State } | undefined> {
  const row = UNSTORABLE.test(`${realm} ${id}`) ? undefined : await engine.lookUp(kind.table, realm, id);
  return row && { revision: row.revision, state: JSON.parse(row.fields) };
}

/** Tests for a substring with `replace`, since SQLite and PostgreSQL have no search function in common. */
export function contains(column: Sql, text: string | null): Sql {
  return sql`replace(${column}, ${text}, '') <> ${column}`;
}

function conditions<Column extends string>({
  ids,
  prefix,
  where = {},
  without,
  containing,
  within,
  orderBy,
  after,
  upTo,
}: Query<Column>): Sql[] {
  const all = Object.entries(where).map(([column, text]) => sql`${name(column)} = ${comparable(text as string)}`);
  if (without) all.push(sql`${name(without)} IS NULL`);
  if (ids) all.push(sql`id IN (${list([null, ...ids.map(comparable)])})`);
  // With two lower bounds, SQLite may start from the wrong one.
  if (prefix && after === undefined) all.push(sql`id >= ${comparable(prefix)}`);
  if (prefix) all.push(sql`id < ${comparable(prefix + LAST_CHARACTER)}`);
  if (containing !== undefined) all.push(contains(name(within ?? 'fields'), comparable(containing)));
  if (orderBy) all.push(sql`${name(orderBy)} IS NOT NULL`);
  if (after !== undefined) all.push(sql`${name(orderBy ?? 'id')} > ${comparable(after)}`);
  if (upTo !== undefined) all.push(sql`${name(orderBy ?? 'id')} <= ${comparable(upTo)}`);
  return all;
}

export interface Found {
  id: string;
  fields: string;
}

/** What a row of the record's own table must meet. The query's `term` is not part of it. */
export function recordConditions<Column extends string>(realm: string, query: Query<Column>, now: number): Sql {
  const live = sql`realm = ${comparable(realm)} AND deleted = 0 AND (expires_at IS NULL OR expires_at > ${now})`;
  return list([live, ...conditions(query)], ' AND ');
}

/** It reads only the records' sizes. */
export async function countFitting(
  engine: Engine,
  table: string,
  realm: string,
  ids: readonly string[],
): Promise<number> {
  const rows = await engine.read(
    sql<{ id: string; bytes: number }>`SELECT id, octet_length(fields) AS bytes FROM ${name(table)}
      WHERE realm = ${comparable(realm)} AND ${list(conditions({ ids }), ' AND ')}`,
    { realm },
  );
  const sizes = new Map(rows.map(({ id, bytes }) => [id, bytes]));
  return countInPage(ids, (id) => sizes.get(id) ?? 0);
}
