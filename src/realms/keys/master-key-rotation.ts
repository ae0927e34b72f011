/** Changes the master key while every node serves. Run again after any interruption, it carries on. */

import { setTimeout as pause } from 'node:timers/promises';
import type { MasterKey } from '../../crypto/master-key.js';
import { MAX_LAG } from '../../store/journal.js';
import { patchEach } from '../../store/patch-each.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Kind } from '../../store/records/kind.js';
import type { Shards } from '../../store/shards/shards.js';
import { settleMoves } from '../../store/shards/unfinished-moves.js';
import type { Store } from '../../store/store.js';
import { Failure } from '../../telemetry/errors.js';
import { stashKind } from '../kinds/gateways.js';
import { declarationKind, realmKind } from '../kinds/realm-record.js';
import { resourceKind } from '../kinds/resources.js';
import { sessionKind } from '../kinds/sessions.js';
import { keyKind } from '../kinds/signing-keys.js';
import { resealed } from '../kinds/stored-seals.js';
import { factorKind, identityKind } from '../kinds/users.js';

const RECORDS_PER_COMMIT = 100;

/** The fields of a record that change, if any does. */
function changesTo(
  masterKey: MasterKey,
  realm: string,
  kind: Kind,
  record: Record<string, unknown> & { id: string },
): object | undefined {
  const changes = Object.keys(kind.fields)
    .map((name) => [name, resealed(masterKey, realm, record.id, record[name])])
    .filter(([, value]) => value !== undefined);
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

function resealKind(masterKey: MasterKey, store: RealmStore, kind: Kind): Promise<number> {
  const pace = { recordsPerCommit: RECORDS_PER_COMMIT };
  return patchEach(store, kind, (record) => changesTo(masterKey, store.realm, kind, record), pace);
}

async function resealRealm(masterKey: MasterKey, shard: Store, realm: string): Promise<number> {
  let count = await shard.jobs.rewritePayloads(realm, (id, payload) => resealed(masterKey, realm, id, payload));
  for (const kind of [
    realmKind,
    resourceKind,
    declarationKind,
    keyKind,
    factorKind,
    sessionKind,
    identityKind,
    stashKind,
  ]) {
    count += await resealKind(masterKey, shard.realm(realm), kind as Kind);
  }
  return count;
}

/** Gives how many records it sealed anew, and whether there was nothing to do. */
export async function rotateMasterKey(
  { masterKey, shards }: { masterKey: MasterKey; shards: Shards },
  progress: (done: number, total: number) => void,
): Promise<{ resealed: number; wasDone: boolean }> {
  const { newest, previous } = masterKey;
  if (!previous || previous.id === newest.id) {
    const message =
      'Set BALLAST_SECRET to a new key and BALLAST_PREVIOUS_SECRET to the old one, here and on every node.';
    throw new Failure('invalid', 'missing_secret', message);
  }
  await shards.requireAll();
  // After a rotation that was finished, nodes may have dropped the old key.
  const behind = shards.all.filter(({ installation }) => installation.key_id !== newest.id);
  const isResumed = shards.all.some(({ installation }) => installation.previous_key_id);
  for (const shard of behind) await shard.recordKeys(newest.id, previous.id);
  // By then no node seals with the old key.
  await pause(2 * MAX_LAG);

  let total = 0;
  // A round that finds nothing shows that no write, and no realm that moved, slipped past the one before.
  for (let count = -1; count !== 0; total += count) {
    count = 0;
    const [moving] = (await Promise.all(shards.all.map((shard) => settleMoves(shards, shard)))).flat();
    if (moving !== undefined) {
      throw new Failure('conflict', 'realm_moving', `${moving} is being moved. Run this again once that has ended.`);
    }
    const homes = await Promise.all(
      shards.all.map(async (shard) => (await shard.realmNames()).map((realm) => ({ shard, realm }))),
    );
    for (const [index, { shard, realm }] of homes.flat().entries()) {
      count += await resealRealm(masterKey, shard, realm);
      progress(
        index + 1,
        homes.reduce((sum, { length }) => sum + length, 0),
      );
    }
  }
  for (const shard of shards.all) await shard.recordKeys(newest.id, null);
  return { resealed: total, wasDone: behind.length + total === 0 && !isResumed };
}
