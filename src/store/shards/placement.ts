/** What one shard knows of where a realm lives. */
import { MINUTE } from '../../config/values.js';
import { Failure } from '../../telemetry/errors.js';
import type { Statement } from '../engines/engine.js';
import { sql } from '../engines/sql.js';
import { journalStatement } from '../journal.js';
import { comparable, storable } from '../queries/rows.js';
import type { Store } from '../store.js';
import type { FenceState } from './fences.js';

export interface Presence {
  shard: Store;
  isHome: boolean;
  /** The realm may leave this shard at any moment, so a cache must ask again before each use. */
  isMoving: boolean;
  fence: { state: FenceState; move: string; until: number } | undefined;
  /** The main shard records this of each realm, before the realm is made. */
  placedOn: string | undefined;
}

interface Placement {
  realm: string;
  shard: string;
}

interface PresenceRow {
  present: number | null;
  placed_on: string | null;
  state: FenceState | null;
  move: string;
  until: number;
}

/** Clocks differ, and taking a lapsed fence for a live one only costs a look-up. */
const CLOCK_ALLOWANCE = MINUTE;

export async function presenceIn(shard: Store, realm: string): Promise<Presence> {
  shard.journal.requireFollowing();
  const key = comparable(realm);
  const rows = await shard.engine.read(
    sql<PresenceRow>`
      SELECT (SELECT 1 FROM realms WHERE realm = ${key} AND id = ${key}) AS present,
             (SELECT shard FROM placements WHERE realm = ${key}) AS placed_on, state, move, until
      FROM installation LEFT JOIN fences ON realm = ${key}`,
    // Anyone can ask for a made-up name, and all such requests together get one realm's share.
    { realm: '?' },
  );
  const [{ present, placed_on, state, move, until }] = rows as [PresenceRow];
  const isHome = present !== null && state !== 'left' && state !== 'arriving';
  const isMoving = state !== null && until + CLOCK_ALLOWANCE > shard.now;
  return {
    shard,
    isHome,
    isMoving,
    fence: state ? { state, move, until } : undefined,
    placedOn: placed_on ?? undefined,
  };
}

/** Of nodes that place one realm at once, the first decides. Gives the shard's name. */
export async function recordPlacement(main: Store, realm: string, shard: string): Promise<string> {
  main.journal.requireFollowing();
  await main.engine.commit([
    { sql: sql`INSERT INTO placements VALUES (${storable(realm)}, ${shard}) ON CONFLICT DO NOTHING` },
  ]);
  const [placed] = await main.engine.read(sql<{ shard: string }>`SELECT shard FROM placements WHERE realm = ${realm}`);
  return placed?.shard ?? shard;
}

/** Makes every node drop what it has cached of the realm, and look for it again. */
export function changeEventOf(realm: string, now: number): Statement {
  return journalStatement([{ realm, kind: 'realms', record: realm, change: 'changed' }], now);
}

/** The last step of a move. Anyone may take it, any number of times, once the old shard has let the realm go. */
export async function completeArrival(shard: Store, realm: string, move: string): Promise<void> {
  const open = sql`DELETE FROM fences WHERE realm = ${realm} AND state = 'arriving' AND move = ${move}`;
  await shard.engine.commit([{ sql: open, guard: 'arrived already' }, changeEventOf(realm, shard.now)]);
}

/** The shards that hold realms, each with one of them. */
export function shardsInUse(main: Store): Promise<Placement[]> {
  main.journal.requireFollowing();
  return main.engine.read(sql<Placement>`SELECT shard, min(realm) AS realm FROM placements GROUP BY shard`);
}

/** A wrong URL or a lost volume would otherwise make the shard's realms anew, with their first users and passwords. */
export async function refuseBlankShard(main: Store, shard: string): Promise<void> {
  const used = (await shardsInUse(main)).find((placed) => placed.shard === shard);
  if (!used) return;
  const message = `The database of shard ${shard} is empty, but should hold the realm ${used.realm}. Check its URL, or restore a backup.`;
  throw new Failure('conflict', 'shard_empty', message);
}
