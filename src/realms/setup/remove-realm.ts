/** Who may delete a realm, and what must follow from that outside it. */

import { OPERATORS_REALM } from '../../config/realm.js';
import type { Actor } from '../../store/actor.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { type RealmRecord, realmKind } from '../kinds/setup.js';
import { dismissAdmins } from '../operators.js';
import { type Realms, unknownRealm } from '../realms.js';
import type { Note } from './declare.js';
import { closeRealm, finishDeletion, hasUsers, isDeleting } from './delete-realm.js';

type Progress = (deleted: number) => void;

export interface Removal {
  /** Whether the caller has confirmed that the realm's users are to be deleted too. */
  withUsers: boolean;
  /** The flag or parameter with which this caller confirms that, for the error message. */
  option: string;
  actor?: Actor | undefined;
  /** Throws if the realm, as the transaction finds it, is not the one that the caller means. */
  check?(transaction: Transaction, record: RealmRecord): Promise<void>;
  progress?: Progress;
}

/** For a realm that is closed. */
export async function clearAway(realms: Realms, shard: Store, name: string, progress: Progress): Promise<Note[]> {
  const stillGiven = await dismissAdmins(realms, name);
  await finishDeletion(shard, name, progress);
  return stillGiven
    ? [{ message: `A declaration gives ${stillGiven}, which opens any later realm of this name.` }]
    : [];
}

function refuseIfNeeded({ id, source }: RealmRecord): void {
  if (id === OPERATORS_REALM) {
    throw new Failure('conflict', 'in_use', `The realm ${id} holds the operators. Delete those one by one.`);
  }
  if (source?.by === 'file' && source.fingerprint !== undefined) {
    const message = `The config file declares ${id}. Take it out, and run "ballast apply" first.`;
    throw new Failure('conflict', 'managed_by_file', message);
  }
}

/** Deletes a realm that the file does not declare, or finishes a deletion that was cut off. */
export async function removeRealm(realms: Realms, name: string, removal: Removal): Promise<Note[]> {
  const { withUsers, option, actor, check, progress = () => {} } = removal;
  const shard = (await realms.shards.find(name))?.shard;
  if (!shard) throw unknownRealm();
  const store = shard.realm(name).as(actor);
  await store.transact(async (transaction) => {
    const record = await transaction.get(realmKind, name);
    if (!record) throw unknownRealm();
    if (isDeleting(record)) return;
    refuseIfNeeded(record);
    await check?.(transaction, record);
    if (!withUsers && (await hasUsers(store))) {
      throw new Failure('conflict', 'realm_has_users', `${name} has users. To delete them too, add ${option}.`);
    }
    await closeRealm(transaction, record);
  });
  return clearAway(realms, shard, name, progress);
}
