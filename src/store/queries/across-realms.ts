/**
 * Reads for the gateways' feed, which needs the same few kinds of thousands of realms. They count as Ballast's own
 * work, so a realm that has used up its share of the connections delays no change event.
 */

import { setImmediate as nextTurn } from 'node:timers/promises';
import { batchesOf } from '../../queues/batches.js';
import { list, name, type Sql, sql } from '../engines/sql.js';
import { type AnyKind, type Fields, type Kind, type View, viewOf } from '../records/kind.js';
import { ELSEWHERE } from '../shards/fences.js';
import type { Store } from '../store.js';
import { firstUnindexedSql } from '../terms/backlog.js';
import { storedTerm } from '../terms/entries.js';
import { LAST_CHARACTER } from './page.js';
import { comparable } from './rows.js';

const PAGE_SIZE = 5000;
/** A query tries each of its ids in each of its realms. */
const IDS_PER_QUERY = 200;

export interface ListedRealm {
  name: string;
  template: string | null;
  /** If not, its rows here are only a copy, or what is left of one. */
  isHome: boolean;
}

export interface Listing {
  names: readonly string[];
  templates?: readonly string[];
  after?: string | undefined;
  limit?: number;
}

function among(column: Sql, texts: readonly string[]): Sql {
  return sql`${column} IN (${list([null, ...texts.map(comparable)])})`;
}

/** The realms that have one of the names or one of the templates, in the order of their names. */
export async function listRealms(shard: Store, listing: Listing): Promise<ListedRealm[]> {
  const { names, templates = [], after = '', limit = names.length } = listing;
  const wanted = [among(sql`realm`, names), ...(templates.length > 0 ? [among(sql`template`, templates)] : [])];
  shard.journal.requireFollowing();
  const rows = await shard.engine.read(
    sql<{ realm: string; template: string | null; home: number }>`
      SELECT realm, template, CASE WHEN realm IN (${ELSEWHERE}) THEN 0 ELSE 1 END AS home FROM realms
      WHERE deleted = 0 AND realm > ${after} AND (${list(wanted, ' OR ')}) ORDER BY realm LIMIT ${limit}`,
  );
  return rows.map(({ realm, template, home }) => ({ name: realm, template, isHome: home === 1 }));
}

export interface Selection {
  ids?: readonly string[];
  /** What their ids begin with. */
  prefix?: string;
}

function selecting({ ids, prefix }: Selection): Sql[] {
  return [
    ...(ids ? [among(sql`id`, ids)] : []),
    ...(prefix ? [sql`id BETWEEN ${prefix} AND ${prefix + LAST_CHARACTER}`] : []),
  ];
}

/** The live records of these realms, or a selection of them. Each page has them by realm. */
export async function* recordPages<Own extends Fields>(
  shard: Store,
  { table, fields }: Pick<Kind<Own>, 'table' | 'fields'>,
  realms: readonly string[],
  only: Selection = {},
): AsyncGenerator<Map<string, View<Own>[]>> {
  const live = sql`deleted = 0 AND (expires_at IS NULL OR expires_at > ${shard.now})`;
  const unread = new Set(realms);
  // A realm that a page cut short is finished by itself, since only then do both engines seek to the place.
  let cut: { realm: string; id: string } | undefined;
  while (cut || unread.size > 0) {
    const place = cut ? sql`realm = ${cut.realm} AND id > ${cut.id}` : among(sql`realm`, [...unread]);
    const select = sql<{ realm: string; id: string; fields: string }>`SELECT realm, id, fields FROM ${name(table)}
      WHERE ${list([place, live, ...selecting(only)], ' AND ')}`;
    shard.journal.requireFollowing();
    const { items: rows, isLast } = await shard.engine.readPage({ select, orderBy: sql`realm, id`, limit: PAGE_SIZE });
    const page = new Map<string, View<Own>[]>();
    for (const row of rows) {
      if (!page.has(row.realm)) page.set(row.realm, []);
      page.get(row.realm)?.push(viewOf(fields, row.id, JSON.parse(row.fields)));
      unread.delete(row.realm);
    }
    if (!cut && isLast) unread.clear();
    cut = isLast ? undefined : rows.at(-1);
    yield page;
  }
}

export async function recordsByRealm<Own extends Fields>(
  shard: Store,
  kind: Pick<Kind<Own>, 'table' | 'fields'>,
  realms: readonly string[],
  only?: Selection,
): Promise<Map<string, View<Own>[]>> {
  const all = new Map<string, View<Own>[]>();
  for await (const page of recordPages(shard, kind, realms, only)) {
    for (const [realm, records] of page) all.set(realm, all.get(realm)?.concat(records) ?? records);
  }
  return all;
}

/** The live records among these ids, both by realm. */
export async function recordsWithIds<Own extends Fields>(
  shard: Store,
  kind: Pick<Kind<Own>, 'table' | 'fields'>,
  wanted: ReadonlyMap<string, readonly string[]>,
): Promise<Map<string, View<Own>[]>> {
  const all = new Map<string, View<Own>[]>();
  const pairs = [...wanted].flatMap(([realm, ids]) => [...new Set(ids)].map((id) => ({ realm, id })));
  for (const batch of batchesOf(pairs, IDS_PER_QUERY)) {
    const [realms, ids] = [new Set(batch.map(({ realm }) => realm)), new Set(batch.map(({ id }) => id))];
    const found = await recordsByRealm(shard, kind, [...realms], { ids: [...ids] });
    for (const { realm, id } of batch) {
      const record = found.get(realm)?.find((candidate) => candidate.id === id);
      if (!record) continue;
      if (!all.has(realm)) all.set(realm, []);
      all.get(realm)?.push(record);
    }
    // SQLite answers without yielding.
    if (batch.length === IDS_PER_QUERY) await nextTurn();
  }
  return all;
}

/** The ids with this prefix that have any of the terms. Nothing if there are too many, or if the index is not whole. */
export async function idsWithTerms(
  shard: Store,
  kind: AnyKind,
  realm: string,
  { terms, prefix, limit }: { terms: readonly string[]; prefix: string; limit: number },
): Promise<string[] | undefined> {
  shard.journal.requireFollowing();
  const [backlog] = await shard.engine.read(sql<{ id: string | null }>`SELECT ${firstUnindexedSql(kind, realm)} AS id`);
  if (backlog?.id !== null) return undefined;
  const conditions = [among(sql`term`, terms.map(storedTerm)), ...selecting({ prefix })];
  const rows = await shard.engine.read(
    sql<{ id: string }>`SELECT id FROM terms WHERE realm = ${realm} AND kind = ${kind.table}
      AND ${list(conditions, ' AND ')} LIMIT ${limit} + 1`,
    { byIndex: true },
  );
  return rows.length > limit ? undefined : [...new Set(rows.map(({ id }) => id))];
}

/** Those of the realms that have a live record whose id begins so. */
export async function realmsWithPrefix(
  shard: Store,
  { table }: AnyKind,
  realms: readonly string[],
  prefix: string,
): Promise<Set<string>> {
  if (realms.length === 0) return new Set();
  shard.journal.requireFollowing();
  // Unlike EXISTS, this cannot become a join that reads all of those records.
  const first = sql`SELECT id FROM ${name(table)} own
    WHERE own.realm = realms.realm AND deleted = 0 AND ${list(selecting({ prefix }))} ORDER BY id LIMIT 1`;
  const rows = await shard.engine.read(
    sql<{ realm: string }>`SELECT realm FROM realms WHERE ${among(sql`realm`, realms)} AND (${first}) IS NOT NULL`,
    { byIndex: true },
  );
  return new Set(rows.map(({ realm }) => realm));
}

/** How many of the shard's realms have a live record of a kind that is rare. */
export async function countRealmsWith(shard: Store, { table }: AnyKind): Promise<number> {
  const [row] = await shard.engine.read(
    sql<{ count: number }>`SELECT count(DISTINCT realm) AS count FROM ${name(table)}
      WHERE deleted = 0 AND realm NOT IN (${ELSEWHERE})`,
  );
  return Number(row?.count);
}
