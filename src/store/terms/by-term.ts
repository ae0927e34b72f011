/** Finds the records that have a term, in the order of their ids. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Engine } from '../engines/engine.js';
import { name, type Sql, sql } from '../engines/sql.js';
import { isFull, type Page } from '../queries/page.js';
import { comparable, type Found, type Query, recordConditions } from '../queries/rows.js';
import { type Fields, type Kind, type View, viewOf } from '../records/kind.js';
import { firstUnindexed } from './backlog.js';
import { readableState, storedTerm } from './entries.js';

const MAX_INDEXED_PER_READ = 5000;
/** Each must be parsed and have its terms worked out, while other requests wait. */
export const UNINDEXED_PER_READ = 250;

/**
 * The fields of the record that `hit` names, or '' unless it meets the conditions. Whatever PostgreSQL's statistics say,
 * this seeks in the primary key: a subquery cannot become a join, and under `byIndex` only that key gives this order.
 */
export function fieldsOfHit(table: string, conditions: Sql): Sql {
  return sql`coalesce((SELECT fields FROM ${name(table)}
    WHERE ${conditions} AND id BETWEEN hit.id AND hit.id ORDER BY id LIMIT 1), '')`;
}

/** Reads on until it has `limit` records or there are no more. One page also ends at its size in bytes. */
export async function findByTerm<Own extends Fields, Column extends string>(
  engine: Engine,
  kind: Kind<Own, Column>,
  realm: string,
  { term, after, limit = Number.POSITIVE_INFINITY, ...rest }: Query<Column> & { term: string },
  now: number,
  bound: 'one page' | 'all',
): Promise<Page<View<Own>>> {
  if (rest.orderBy) throw new Error('a query by term is in the order of ids');
  const conditions = recordConditions(realm, rest, now);
  const unindexed = await firstUnindexed(engine, kind, realm);
  const read = (select: Sql<Found>, rows: number): Promise<Page<Found>> =>
    engine.readPage({ select, orderBy: sql`id`, limit: rows }, { realm, byIndex: true });
  const indexedPart = {
    read: (from: Sql) =>
      read(
        sql`SELECT id, ${fieldsOfHit(kind.table, conditions)} AS fields FROM terms hit
          WHERE realm = ${comparable(realm)} AND kind = ${kind.table} AND term = ${storedTerm(term)} ${from}
          ${unindexed === undefined ? sql`` : sql`AND id < ${unindexed}`}`,
        Math.min(limit, MAX_INDEXED_PER_READ),
      ),
    matches: () => true,
  };
  const unindexedPart = {
    read: (from: Sql) =>
      read(
        sql`SELECT id, fields FROM ${name(kind.table)} WHERE ${conditions} AND id >= ${unindexed} ${from}`,
        UNINDEXED_PER_READ,
      ),
    matches: (record: View<Own>) => [...(kind.terms?.(record) ?? [])].includes(term),
  };

  const page: Page<View<Own>> = { items: [], bytes: 0, isLast: false };
  let last = after;
  for (const part of unindexed === undefined ? [indexedPart] : [indexedPart, unindexedPart]) {
    for (;;) {
      const { items: rows, isLast } = await part.read(last === undefined ? sql`` : sql`AND id > ${comparable(last)}`);
      for (const { id, fields } of rows) {
        last = id;
        const state = fields && readableState(fields);
        const record = state && viewOf(kind.fields, id, state);
        if (!record || !part.matches(record)) continue;
        page.items.push(record);
        page.bytes += Buffer.byteLength(fields);
        if (isFull(page.items.length, bound === 'all' ? 0 : page.bytes, limit)) return page;
      }
      if (isLast) break;
      // SQLite answers without yielding.
      await nextTurn();
    }
  }
  return { ...page, isLast: true };
}
