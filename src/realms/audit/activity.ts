/**
 * The dashboard's counts. The journal says in which realms and minutes there were events, and those minutes are counted
 * again. Adding to the counts instead would need each entry to be read exactly once, which no cursor can promise across
 * a fail-over. A login itself touches no shared row.
 */
import { HOUR, MINUTE, SECOND } from '../../config/values.js';
import type { JournalEntry } from '../../store/engines/engine.js';
import { minuteOf } from '../../store/event-ids.js';
import { JOURNAL_RETENTION } from '../../store/journal.js';
import { NO_REALM } from '../../store/realm-store.js';
import type { Shards } from '../../store/shards/shards.js';
import type { Store } from '../../store/store.js';
import { recount, TALLY_LIFE, type Tally, talliesByMinute, talliesByRealm } from '../../store/tallies.js';
import { eventKind, tallyKind } from '../kinds/audit.js';
import { realmKind } from '../kinds/realm-record.js';

export const TALLY_PAUSE = 2 * SECOND;
const MAX_ENTRIES = 20_000;
/** An event bears the time at which its transaction began, by the clock of its own node. */
const MAX_LATENESS = 5 * MINUTE;
const TOP_REALMS = 10;

/** The realms to count again, by the minute to start from. */
function staleSince(entries: JournalEntry[], now: number): Map<number, string[]> {
  const earliest = new Map<string, number>();
  for (const { realm, kind, record, change } of entries) {
    if (change === 'deleted') continue;
    // A realm that arrives from another shard brings events that are not in this one's journal.
    const since = kind === realmKind.table ? now - HOUR : minuteOf(record);
    earliest.set(realm, Math.min(since, earliest.get(realm) ?? since));
  }
  const stale = new Map([...earliest.values()].map((since): [number, string[]] => [since, []]));
  for (const [realm, since] of earliest) stale.get(since)?.push(realm);
  return stale;
}

/** One round, which every node runs. They share a bookmark, so one usually does the work, and none needs a lease. */
export async function keepTallies(shard: Store): Promise<void> {
  const { now } = shard;
  const { writer } = shard.identity;
  const store = shard.realm(NO_REALM);
  // A restore may put several shards into one database.
  const id = `bookmark/${shard.name}`;
  const last = (await store.get(tallyKind, id))?.bookmark;
  if (last && Math.abs(now - last.at) < TALLY_PAUSE / 2) return;
  const isUsable = last?.writer === writer && now - last.at < JOURNAL_RETENTION / 2;
  const { cursor, entries } = await shard.journal.since(
    isUsable ? last.cursor : undefined,
    [eventKind, realmKind],
    MAX_ENTRIES,
  );

  if (isUsable && entries) {
    // Even with nothing to count it moves on now and then, or each round would read past more of other kinds.
    if (entries.length === 0 && now - last.at < MINUTE) return;
    for (const [since, realms] of staleSince(entries, now)) await recount(shard, realms, since);
  } else {
    // The cursor is unusable, as after a restore. The tallies are still right up to the bookmark's time, so counting
    // starts there.
    const since = Math.max(Math.min(last?.at ?? 0, now) - MAX_LATENESS, now - TALLY_LIFE);
    await recount(shard, await shard.realmNames(), since);
  }
  await store.transact((transaction) => transaction.patch(tallyKind, id, { bookmark: { cursor, writer, at: now } }));
}

export interface Activity {
  minutes: (Tally & { at: number })[];
  total: Tally;
  busiest: (Tally & { realm: string })[];
  failing: (Tally & { realm: string })[];
  unavailableShards: string[];
}

function sum(tallies: Tally[]): Tally {
  const of = (key: keyof Tally): number => tallies.reduce((total, tally) => total + tally[key], 0);
  return { logins: of('logins'), failures: of('failures'), unavailable: of('unavailable') };
}

function top<Item>(items: Item[], score: (item: Item) => number): Item[] {
  return items
    .filter((item) => score(item) > 0)
    .sort((first, second) => score(second) - score(first))
    .slice(0, TOP_REALMS);
}

/** @param realms Left out: all of them. */
export async function activityOf(shards: Shards, minutes: number, realms?: readonly string[]): Promise<Activity> {
  const since = (Math.floor(shards.main.now / MINUTE) - minutes + 1) * MINUTE;
  const { items, unavailable } = await shards.gather(async (shard) => [
    await Promise.all([talliesByMinute(shard, { since, realms }), talliesByRealm(shard, { since, realms })]),
  ]);
  const byMinute = items.flatMap(([rows]) => rows);
  const byRealm = items.flatMap(([, rows]) => rows);
  const series = Array.from({ length: minutes }, (_, index) => {
    const at = since + index * MINUTE;
    return { at, ...sum(byMinute.filter((row) => row.at === at)) };
  });
  return {
    minutes: series,
    total: sum(series),
    busiest: top(byRealm, ({ logins, failures, unavailable }) => logins + failures + unavailable),
    failing: top(byRealm, ({ failures, unavailable }) => failures + unavailable),
    unavailableShards: unavailable,
  };
}
