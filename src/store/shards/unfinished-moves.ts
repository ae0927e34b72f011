/** What a mover that died has left on the shard that it was copying to. */

import { sql } from '../engines/sql.js';
import type { Store } from '../store.js';
import { removeRows, VACATED_TABLES } from '../tables.js';
import { DATABASE_NOW, fenceLock } from './fences.js';
import type { Shards } from './shards.js';

interface Copy {
  realm: string;
  move: string;
}

/** Tells whether the move can no longer be decided. */
async function isOver(home: Store, { realm, move }: Copy): Promise<boolean> {
  const own = sql`realm = ${realm} AND move = ${move}`;
  const lift = sql`DELETE FROM fences WHERE ${own} AND state IN ('leaving', 'paused') AND until <= ${DATABASE_NOW}`;
  await home.engine.commit([fenceLock(realm, 'alone'), { sql: lift }]);
  return (await home.engine.read(sql`SELECT FROM fences WHERE ${own}`)).length === 0;
}

async function removeCopy(shard: Store, { realm, move }: Copy): Promise<void> {
  const stillCopy = sql`EXISTS (SELECT FROM fences WHERE realm = ${realm} AND state = 'arriving' AND move = ${move})`;
  // The realm's own row goes last, since the copy is found by it.
  for (const table of VACATED_TABLES.toReversed()) {
    while ((await shard.engine.commit([removeRows(table, realm, stillCopy)])) === undefined);
  }
}

/** Finishes each move to this shard that was decided, and removes the copy of each that lapsed. Gives those under way. */
export async function settleMoves(shards: Shards, shard: Store): Promise<string[]> {
  if (shards.all.length === 1) return [];
  const copies = await shard.engine.read(
    sql<Copy>`SELECT realm, move FROM fences WHERE state = 'arriving' AND realm IN (SELECT realm FROM realms)`,
  );
  const moving: string[] = [];
  for (const copy of copies) {
    // Looking for a realm finishes its move.
    const home = (await shards.find(copy.realm))?.shard;
    if (!home || home === shard) continue;
    if (await isOver(home, copy)) await removeCopy(shard, copy);
    else moving.push(copy.realm);
  }
  return moving;
}
