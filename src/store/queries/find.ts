/** Answers a query: from the index of terms if it names one, and otherwise from the records' own table. */
import type { Engine } from '../engines/engine.js';
import { name, type Sql, sql } from '../engines/sql.js';
import { type Fields, type Kind, type View, viewOf } from '../records/kind.js';
import { findByTerm } from '../terms/by-term.js';
import { mapPage, type Page } from './page.js';
import { type Found, type Query, recordConditions } from './rows.js';

function selectRecords<Column extends string>(
  table: string,
  realm: string,
  query: Query<Column>,
  now: number,
): Sql<Found> {
  return sql`SELECT id, fields, ${name(query.orderBy ?? 'id')} AS place FROM ${name(table)}
    WHERE ${recordConditions(realm, query, now)}`;
}

export async function findRecords<Own extends Fields, Column extends string>(
  engine: Engine,
  kind: Kind<Own, Column>,
  realm: string,
  query: Query<Column>,
  now: number,
): Promise<View<Own>[]> {
  const { term } = query;
  if (term !== undefined) return (await findByTerm(engine, kind, realm, { ...query, term }, now, 'all')).items;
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
  const { term } = query;
  if (term !== undefined) return findByTerm(engine, kind, realm, { ...query, term }, now, 'one page');
  const select = selectRecords(kind.table, realm, query, now);
  const page = await engine.readPage({ select, orderBy: sql`place`, limit: query.limit }, { realm });
  return mapPage(page, (row) => viewOf(kind.fields, row.id, JSON.parse(row.fields)));
}
