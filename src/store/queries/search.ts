/**
 * Finds rows where any of several columns starts with a text, in the order of one of them. No index gives that order.
 * Left to choose, a planner walks the order's index and tests each row, which reads the whole realm when the matches
 * are few or come late. So the way is chosen here.
 */
import type { Engine } from '../engines/engine.js';
import { list, name, type Sql, sql } from '../engines/sql.js';
import type { Page } from './page.js';
import { anyStartsWith, comparable, type Found } from './rows.js';

/** Up to this many matches in a column, for each that is asked for, are simply sorted. */
const SORTED_PER_RESULT = 100;
/** A walk reads at most this many rows for each that is asked for. */
const WALKED_PER_RESULT = 200;

export interface Search<Column extends string> {
  /** The index of each must hold the order's column and the id. */
  columns: readonly Column[];
  text: string;
  orderBy: Column;
  /** The last value of the order's column on the page before. */
  after: string | undefined;
  limit: number;
}

/** A deleted record has nothing in its columns, so it is never found. */
export async function searchRows(
  engine: Engine,
  table: string,
  realm: string,
  search: Search<string>,
): Promise<Page<Found>> {
  const { columns, text, orderBy, after = '', limit } = search;
  const order = name(orderBy);
  const inRealm = sql`FROM ${name(table)} WHERE realm = ${comparable(realm)}`;
  const matching = (column: string): Sql => sql`${inRealm} AND ${anyStartsWith([column], text)}`;
  /** Only the page's own rows are fetched. */
  const readPage = (hits: Sql): Promise<Page<Found>> => {
    const select = sql<Found>`SELECT id, place, (SELECT fields ${inRealm} AND id = page.id) AS fields
      FROM (${hits} ORDER BY place, id LIMIT ${limit}) page`;
    return engine.readPage({ select, orderBy: sql`place, id`, limit }, { realm });
  };

  const overflows = columns.map(
    (column) => sql`EXISTS (SELECT 1 FROM (SELECT 1 AS one ${matching(column)}
      ORDER BY ${name(column)} LIMIT 1 OFFSET ${limit * SORTED_PER_RESULT}) beyond)`,
  );
  // So many matches are likely to be dense enough that a short walk fills the page. With fewer, both engines skip the walk.
  const walk = sql`SELECT ${order} AS place, id, ${list(columns.map(name))} ${inRealm} AND (${list(overflows, ' OR ')})
    AND ${order} > ${comparable(after)} ORDER BY ${order}, id LIMIT ${limit * WALKED_PER_RESULT}`;
  const near = await readPage(sql`SELECT place, id FROM (${walk}) walk WHERE ${anyStartsWith(columns, text)}`);
  if (!near.isLast) return near;

  const firstOfEach = columns.map((column) => {
    // The concatenation hides the order's index from the planner, so the column's own is read, and nothing else.
    const place = column === orderBy ? order : sql`${order} || ''`;
    return sql`SELECT * FROM (SELECT ${place} AS place, id ${matching(column)} AND ${place} > ${comparable(after)}
      ORDER BY 1 LIMIT ${limit}) own`;
  });
  return readPage(sql`SELECT DISTINCT place, id FROM (${list(firstOfEach, ' UNION ALL ')}) hits`);
}
