/** Pages by position, for a protocol that has no cursors. */
import type { Engine } from '../engines/engine.js';
import { name, sql } from '../engines/sql.js';
import { comparable } from './rows.js';

export interface Slice<Column extends string> {
  /** Only records that have a value in this column are counted. A deleted one has none. */
  orderBy: Column;
  offset: number;
  limit: number;
}

/** Counting and skipping read the column's index alone, so the table's records must never expire. */
export async function sliceRows(
  engine: Engine,
  table: string,
  realm: string,
  { orderBy, offset, limit }: Slice<string>,
): Promise<{ total: number; ids: string[] }> {
  const listed = sql`FROM ${name(table)} WHERE realm = ${comparable(realm)} AND ${name(orderBy)} IS NOT NULL`;
  const page = sql<{ id: string }>`SELECT id ${listed} ORDER BY ${name(orderBy)}, id LIMIT ${limit} OFFSET ${offset}`;
  const [[counted], rows] = await Promise.all([
    engine.read(sql<{ total: number }>`SELECT count(*) AS total ${listed}`, { realm }),
    engine.read(page, { realm }),
  ]);
  return { total: Number(counted?.total), ids: rows.map(({ id }) => id) };
}

/** The column's value that lies `count` records beyond `after`, unless there are fewer. It reads only the index. */
export async function valueAhead(
  engine: Engine,
  table: string,
  realm: string,
  { orderBy, after, count }: { orderBy: string; after: string; count: number },
): Promise<string | undefined> {
  const column = name(orderBy);
  const query = sql<{ place: string }>`SELECT ${column} AS place FROM ${name(table)}
    WHERE realm = ${comparable(realm)} AND ${column} > ${comparable(after)} ORDER BY place LIMIT 1 OFFSET ${count - 1}`;
  return (await engine.read(query, { realm }))[0]?.place;
}
