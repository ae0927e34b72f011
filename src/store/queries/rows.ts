import { Failure } from '../../telemetry/errors.js';
import type { Engine } from '../engines/engine.js';
import { list, name, type Sql, sql } from '../engines/sql.js';
import { type AnyKind, type Fields, type Kind, type State, type View, viewOf } from '../records/kind.js';
import { countInPage, mapPage, type Page } from './page.js';

/** Sorts after every other character, in byte order. */
const LAST_CHARACTER = '\u{10FFFF}';

export interface Query<Column extends string> {
  ids?: readonly string[];
  where?: Partial<Record<Column, string>>;
  /** Matches records where any of the columns starts with the text. */
  startsWith?: { columns: readonly Column[]; text: string };
  /** Matches records whose stored form has this text anywhere. It reads them all, so it is for rare work. */
  containing?: string | undefined;
  /** Only records that have a value in this column are listed. The default is the id. */
  orderBy?: Column;
  /** The last value of the order's column on the page before. */
  after?: string | undefined;
  limit?: number;
}

/** PostgreSQL refuses a NUL, and half a surrogate pair would reach it as another character. */
const UNSTORABLE = /[\0\p{Cs}]/u;

/** For text on its way into a column. Inside a record's fields, JSON escapes any text. */
export function storable(text: string): string {
  if (!UNSTORABLE.test(text)) return text;
  throw new Failure('invalid', 'invalid_text', 'A name or an id must not contain a NUL or broken Unicode.');
}

/** What cannot be stored matches nothing. */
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

/** The two engines have no other way to find text that both spell alike. */
export function contains(column: Sql, text: string): Sql {
  return sql`replace(${column}, ${text}, '') <> ${column}`;
}

function conditions<Column extends string>({
  ids,
  where = {},
  startsWith,
  containing,
  orderBy,
  after,
}: Query<Column>): Sql[] {
  const all = Object.entries(where).map(([column, text]) => sql`${name(column)} = ${comparable(text as string)}`);
  if (ids) all.push(sql`id IN (${list([null, ...ids.map(comparable)])})`);
  if (containing !== undefined) all.push(contains(sql`fields`, containing));
  if (orderBy) all.push(sql`${name(orderBy)} IS NOT NULL`);
  if (after !== undefined) all.push(sql`${name(orderBy ?? 'id')} > ${comparable(after)}`);
  if (startsWith) all.push(anyStartsWith(startsWith.columns, startsWith.text));
  return all;
}

/** A range uses the index on both engines, and gives `%` and `_` no meaning, as LIKE would. */
export function anyStartsWith(columns: readonly string[], text: string): Sql {
  const [from, to] = [text, text + LAST_CHARACTER].map(comparable);
  const ranges = columns.map((column) => sql`${name(column)} BETWEEN ${from} AND ${to}`);
  return sql`(${list(ranges, ' OR ')})`;
}

export interface Found {
  id: string;
  fields: string;
}

function selectRecords<Column extends string>(
  table: string,
  realm: string,
  query: Query<Column>,
  now: number,
): Sql<Found> {
  const live = sql`realm = ${comparable(realm)} AND deleted = 0 AND (expires_at IS NULL OR expires_at > ${now})`;
  return sql`SELECT id, fields, ${name(query.orderBy ?? 'id')} AS place FROM ${name(table)}
    WHERE ${list([live, ...conditions(query)], ' AND ')}`;
}

export async function findRecords<Own extends Fields, Column extends string>(
  engine: Engine,
  kind: Kind<Own, Column>,
  realm: string,
  query: Query<Column>,
  now: number,
): Promise<View<Own>[]> {
  // With a bare parameter as its limit, SQLite would prepare the statement anew at each use.
  const limit = query.limit === undefined ? sql`` : sql`LIMIT ${query.limit} + 0`;
  const select = selectRecords(kind.table, realm, query, now);
  const rows = await engine.read(sql<Found>`${select} ORDER BY place ${limit}`, { realm });
  return rows.map((row) => viewOf(kind.fields, row.id, JSON.parse(row.fields)));
}

export async function findPage<Own extends Fields, Column extends string>(
  engine: Engine,
  kind: Kind<Own, Column>,
  realm: string,
  query: Query<Column> & { limit: number },
  now: number,
): Promise<Page<View<Own>>> {
  const select = selectRecords(kind.table, realm, query, now);
  const page = await engine.readPage({ select, orderBy: sql`place`, limit: query.limit }, { realm });
  return mapPage(page, (row) => viewOf(kind.fields, row.id, JSON.parse(row.fields)));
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
