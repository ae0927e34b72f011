/**
 * Lists and counts the records that meet some criteria, in the order of their kind's `listedBy`: their places.
 *
 * The rarest criterion gives the candidates, and the others are looked up for each. If it has few entries, they are
 * sorted. If it has many, they are likely to lie so close together in its bucket that a short walk fills the page.
 * Neither cost grows with the realm. Where the walk falls short, both ways are tried again with a larger budget.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Engine, QueryOptions } from '../engines/engine.js';
import { list, name, type Sql, sql } from '../engines/sql.js';
import { everyPage, inByteOrder, isFull, mergePages, type Page } from '../queries/page.js';
import { comparable, type Found } from '../queries/rows.js';
import { type Fields, type Kind, type View, viewOf } from '../records/kind.js';
import { firstUnindexedSql } from './backlog.js';
import { fieldsOfHit, UNINDEXED_PER_READ } from './by-term.js';
import { type Criteria, type Criterion, eachCriterion, meets } from './criteria.js';
import { readableState } from './entries.js';

/** A criterion's entries are sorted directly if it has at most this many for each record that is asked for. */
const SORTED_PER_RESULT = 10;
/**
 * The short walk reads at most this many entries for each record that is asked for. It needs room, since a place is
 * often a phrase too: the walk for "am" must pass all whose usernames start with "aa" to "al".
 */
const WALKED_PER_RESULT = 400;
const BUDGET_GROWTH = 8;
/** No statement goes through more entries, since SQLite holds the event loop meanwhile. */
const MAX_BUDGET = 20_000;

interface Position {
  place: string;
  id: string;
}

type Row = Found & Position;

interface Plan {
  rarest: Criterion;
  /** Whether it has no more entries than the budget. */
  isFew: boolean;
  budget: number;
  /** The first id that the index does not cover yet. Records from there on are read and tested one by one. */
  unindexed: string | null;
}

function beyond({ place, id }: Position, column: Sql = sql`place`): Sql {
  return sql`(${column}, id) > (${place}, ${id})`;
}

function inOrder(first: Position, second: Position): number {
  return inByteOrder(first.place, second.place) || inByteOrder(first.id, second.id);
}

/** For at least one criterion, and a kind whose records never expire. */
export class Listing<Own extends Fields> {
  readonly #options: QueryOptions;
  readonly #each: Criterion[];
  readonly #inRealm: Sql;
  readonly #entries: Sql;

  constructor(
    private readonly engine: Engine,
    private readonly kind: Kind<Own>,
    private readonly realm: string,
    private readonly criteria: Criteria,
  ) {
    this.#options = { realm, byIndex: true };
    this.#each = eachCriterion(criteria);
    this.#inRealm = sql`realm = ${comparable(realm)}`;
    this.#entries = sql`FROM terms WHERE ${this.#inRealm} AND kind = ${kind.table}`;
  }

  /** @param after The place of the last record on the page before. */
  async page(after: string, limit: number): Promise<Page<View<Own>>> {
    const plan = await this.#plan(Math.min(limit * SORTED_PER_RESULT, MAX_BUDGET));
    let page = await this.#indexedPage(plan, after, limit);
    if (plan.unindexed !== null) {
      const end = page.isLast ? undefined : page.items.at(-1)?.place;
      page = mergePages([page, await firstPageOf(this.#unindexed(plan, after, end), limit)], inOrder, limit);
    }
    const items = page.items.flatMap(({ id, fields }) => {
      const state = JSON.parse(fields);
      // An entry can outlive its record, if a newer Unicode folds one of its letters in another way.
      return state.deleted ? [] : [viewOf(this.kind.fields, id, state)];
    });
    return { ...page, items };
  }

  async count(): Promise<number> {
    const plan = await this.#plan(MAX_BUDGET);
    let count = 0;
    for await (const hits of this.#stretches(plan, '')) {
      const query = sql<{ count: number }>`SELECT count(*) AS count FROM (${hits}) hits`;
      count += Number((await this.engine.read(query, this.#options))[0]?.count);
    }
    if (plan.unindexed !== null) for await (const rows of this.#unindexed(plan, '')) count += rows.length;
    return count;
  }

  /** Counts each criterion's entries, but no further than the budget. */
  async #plan(budget: number): Promise<Plan> {
    const sizes = this.#each.map(
      ({ inRange }, index) => sql`SELECT CAST(${index} AS integer) AS criterion, count(*) AS size
        FROM (SELECT 1 AS one ${this.#entries} AND ${inRange} LIMIT ${budget + 1} + 0) counted`,
    );
    const rows = await this.engine.read(
      sql<{ criterion: number; size: number; unindexed: string | null }>`
        SELECT *, ${firstUnindexedSql(this.kind, this.realm)} AS unindexed FROM (${list(sizes, ' UNION ALL ')}) sizes`,
      this.#options,
    );
    rows.sort((first, second) => first.size - second.size || first.criterion - second.criterion);
    const { criterion, size, unindexed } = rows[0] as (typeof rows)[number];
    return { rarest: this.#each[criterion] as Criterion, isFew: size <= budget, budget, unindexed };
  }

  async #indexedPage(plan: Plan, after: string, limit: number): Promise<Page<Row>> {
    if (!plan.isFew) {
      const walk = this.#walk(plan, sql`place > ${comparable(after)}`, Math.min(limit * WALKED_PER_RESULT, MAX_BUDGET));
      const near = await this.#fetch(this.#hits(plan, walk), limit);
      if (!near.isLast) return near;
    }
    const page: Page<Row> = { items: [], bytes: 0, isLast: true };
    for await (const hits of this.#stretches(plan, after)) {
      const { items, bytes } = await this.#fetch(hits, limit - page.items.length);
      page.items.push(...items);
      page.bytes += bytes;
      if (isFull(page.items.length, page.bytes, limit)) return { ...page, isLast: false };
    }
    return page;
  }

  /** Queries that together give every hit once and in order, each within a budget. */
  async *#stretches(first: Plan, after: string): AsyncGenerator<Sql> {
    let [plan, from] = [first, sql`place > ${comparable(after)}`];
    while (!plan.isFew) {
      const [end] = await this.engine.read(
        sql<Position>`${this.#walk(plan, from, 1)} OFFSET ${plan.budget}`,
        this.#options,
      );
      const within = end ? sql`${from} AND (place, id) <= (${end.place}, ${end.id})` : from;
      yield this.#hits(plan, this.#walk(plan, within));
      if (!end) return;
      from = beyond(end);
      await nextTurn();
      if (plan.budget === MAX_BUDGET) continue;
      plan = { ...(await this.#plan(Math.min(plan.budget * BUDGET_GROWTH, MAX_BUDGET))), unindexed: first.unindexed };
    }
    yield this.#hits(plan, this.#inOrder(sql`${plan.rarest.inRange} AND ${from}`));
  }

  /** The limit also keeps this a step of its own, so that only the entries which a page needs are tested further. */
  #inOrder(condition: Sql, limit: number = Number.MAX_SAFE_INTEGER): Sql {
    return sql`SELECT place, id, term ${this.#entries} AND ${condition} ORDER BY place, id LIMIT CAST(${limit} AS bigint)`;
  }

  #walk({ rarest }: Plan, within: Sql, limit?: number): Sql {
    return this.#inOrder(sql`${rarest.inBucket} AND ${within}`, limit);
  }

  /** Those candidates that meet every criterion. */
  #hits({ rarest, unindexed }: Plan, candidates: Sql): Sql {
    const others = this.#each.filter((criterion) => criterion !== rarest);
    const conditions = [
      rarest.isOwn,
      ...(unindexed === null ? [] : [sql`id < ${unindexed}`]),
      // PostgreSQL would turn an EXISTS into a join, and plan that by its statistics.
      ...others.map(({ ofHit }) => sql`(SELECT 1 ${this.#entries} AND ${ofHit} LIMIT 1) = 1`),
    ];
    return sql`SELECT DISTINCT place, id FROM (${candidates}) hit WHERE ${list(conditions, ' AND ')}`;
  }

  /** Only the page's own records are read. */
  #fetch(hits: Sql, limit: number): Promise<Page<Row>> {
    const select = sql<Row>`SELECT place, id, ${fieldsOfHit(this.kind.table, this.#inRealm)} AS fields
      FROM (${hits} ORDER BY place, id LIMIT ${limit} + 0) hit`;
    return this.engine.readPage({ select, orderBy: sql`place, id`, limit }, this.#options);
  }

  /** The matches among the records that are not indexed yet, in order, up to the place `end`. */
  async *#unindexed({ unindexed }: Plan, after: string, end?: string): AsyncGenerator<Row[]> {
    const { kind, criteria } = this;
    const place = name(kind.listedBy as string);
    const readAfter = (last: Row | undefined): Promise<Page<Row>> => {
      // The concatenation keeps the planner to the index that gives the order.
      const select = sql<Row>`SELECT ${place} AS place, id, fields FROM ${name(kind.table)}
        WHERE ${this.#inRealm} AND ${last ? beyond(last, place) : sql`${place} > ${comparable(after)}`}
        AND id || '' >= ${unindexed} ${end === undefined ? sql`` : sql`AND ${place} <= ${end}`}`;
      return this.engine.readPage({ select, orderBy: sql`place, id`, limit: UNINDEXED_PER_READ }, this.#options);
    };
    for await (const rows of everyPage(readAfter)) {
      yield rows.filter(({ id, fields }) => {
        const state = readableState(fields);
        return state && meets(kind, viewOf(kind.fields, id, state), criteria);
      });
    }
  }
}

async function firstPageOf(batches: AsyncIterable<Row[]>, limit: number): Promise<Page<Row>> {
  const page: Page<Row> = { items: [], bytes: 0, isLast: false };
  for await (const rows of batches) {
    for (const row of rows) {
      page.bytes += Buffer.byteLength(row.fields);
      if (isFull(page.items.push(row), page.bytes, limit)) return page;
    }
  }
  return { ...page, isLast: true };
}
