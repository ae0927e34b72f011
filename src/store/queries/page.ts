/**
 * A page is bounded in rows and in bytes, since one record may take a megabyte. So a short page need not be the last:
 * only `isLast` says so.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { name, type Sql, sql } from '../engines/sql.js';

/** The row that reaches this size ends its page, so a page holds at least one row, however large. */
export const PAGE_BYTES = 4 * 1024 * 1024;

export interface Page<Item> {
  items: Item[];
  /** If false, the next page may still turn out to be empty. */
  isLast: boolean;
  /** How much was read for it. */
  bytes: number;
}

export interface PageQuery<Row> {
  /** With no ORDER BY and no LIMIT. */
  select: Sql<Row>;
  /** Columns that `select` gives. */
  orderBy: Sql;
  limit: number;
  /** The column whose size counts. The default is `fields`. */
  measured?: string;
}

/** Sorts after every other character, in byte order. So a prefix followed by it ends the range of that prefix. */
export const LAST_CHARACTER = '\u{10FFFF}';

/** The order in which both engines sort text. */
export function inByteOrder(first: string, second: string): number {
  return Buffer.compare(Buffer.from(first), Buffer.from(second));
}

export function isFull(rows: number, bytes: number, limit: number): boolean {
  return rows >= limit || bytes >= PAGE_BYTES;
}

/**
 * The page's rows, each with the `page_bytes` up to and including it. PostgreSQL knows a value's size without
 * fetching the value, so the rows that are cut off cost little.
 */
export function postgresPageSql<Row>(query: PageQuery<Row>): Sql<Row & { page_bytes: number }> {
  const { select, orderBy, limit, measured = 'fields' } = query;
  const size = sql`octet_length(${name(measured)})`;
  return sql`SELECT * FROM (
      SELECT *, sum(${size}) OVER (ORDER BY ${orderBy} ROWS UNBOUNDED PRECEDING) AS page_bytes
      FROM (${select} ORDER BY ${orderBy} LIMIT ${limit}) listed
    ) sized WHERE page_bytes - ${size} < ${PAGE_BYTES} ORDER BY ${orderBy}`;
}

export async function readPostgresPage<Row>(
  read: <Sized>(query: Sql<Sized>) => Promise<Sized[]>,
  query: PageQuery<Row>,
): Promise<Page<Row>> {
  const rows = await read(postgresPageSql(query));
  const bytes = Number(rows.at(-1)?.page_bytes ?? 0);
  const items = rows.map(({ page_bytes: _, ...row }) => row as Row);
  return { items, bytes, isLast: !isFull(items.length, bytes, query.limit) };
}

/** SQLite finds each row only when it is asked for, so stopping early is enough. */
export function readSqlitePage<Row>(
  database: { prepare(text: string): { iterate(parameters: unknown[]): Iterable<unknown> } },
  { select, orderBy, limit, measured = 'fields' }: PageQuery<Row>,
): Page<Row> {
  // With a bare parameter as its limit, SQLite would prepare the statement anew at each use.
  const { text, parameters } = sql`${select} ORDER BY ${orderBy} LIMIT ${limit} + 0`.compile(() => '?');
  const items: Row[] = [];
  let bytes = 0;
  for (const row of database.prepare(text).iterate(parameters)) {
    items.push(row as Row);
    bytes += Buffer.byteLength((row as Record<string, string>)[measured] as string);
    if (isFull(items.length, bytes, limit)) return { items, bytes, isLast: false };
  }
  return { items, bytes, isLast: true };
}

/** How many of the first items fit in a page's bytes. */
export function countInPage<Item>(items: readonly Item[], sizeOf: (item: Item) => number): number {
  let [count, bytes] = [0, 0];
  while (count < items.length && bytes < PAGE_BYTES) bytes += sizeOf(items[count++] as Item);
  return count;
}

export function mapPage<From, To>(page: Page<From>, convert: (item: From) => To): Page<To> {
  return { ...page, items: page.items.map(convert) };
}

/** The items of each page that has any. `readAfter` is given the last item of the page before. */
export async function* everyPage<Item>(
  readAfter: (last: Item | undefined) => Promise<Page<Item>>,
): AsyncGenerator<Item[]> {
  let last: Item | undefined;
  for (;;) {
    const { items, isLast } = await readAfter(last);
    if (items.length > 0) yield items;
    if (isLast) return;
    last = items.at(-1);
    // SQLite answers without yielding, so other requests would wait for the whole scan.
    await nextTurn();
  }
}

/**
 * One page from those of several sources that share an order. It ends where the first unfinished source's page does,
 * or a cursor from it would skip what that source has yet to give. An item that two sources have appears once.
 */
export function mergePages<Item>(
  pages: Page<Item>[],
  compare: (first: Item, second: Item) => number,
  limit: number,
): Page<Item> {
  const [end] = pages.flatMap(({ items, isLast }) => (isLast ? [] : items.slice(-1))).sort(compare);
  const merged = pages
    .flatMap(({ items }) => items)
    .filter((item) => end === undefined || compare(item, end) <= 0)
    .sort(compare)
    .filter((item, index, all) => index === 0 || compare(all[index - 1] as Item, item) !== 0);
  return {
    items: merged.slice(0, limit),
    isLast: end === undefined && merged.length <= limit,
    bytes: pages.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}
