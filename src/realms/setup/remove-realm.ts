/** Who may delete a realm, and what must follow from that outside it. */
import { OPERATORS_REALM } from '../../config/realm.js';
import type { Actor } from '../../store/actor.js';
import type { Store } from '../../store/store.js';
import { Failure } from '../../telemetry/errors.js';
import { type RealmRecord, realmKind, roleKind } from '../kinds/setup.js';
import { ADMIN_ROLE_PREFIX, dismissAdmins } from '../operators.js';
import { type Realms, unknownRealm } from '../realms.js';
import type { Note } from './declare.js';
import { closeRealm, finishDeletion, hasUsers, isDeleting } from './delete-realm.js';

type Progress = (deleted: number) => void;

export interface Removal {
  /** The caller's word that the realm's users are to go too. */
  withUsers: boolean;
  /** How this caller gives that word. */
  option: string;
  actor?: Actor | undefined;
  /** Throws if the realm, as the transaction finds it, is not the one that the caller means. */
  check?(record: RealmRecord): void;
  progress?: Progress;
}

/** Another site may be giving the role out just now. A new generation of it leaves those holders behind too. */
async function renewAdminRole({ shards }: Realms, name: string): Promise<void> {
  const [store, role] = [await shards.locate(OPERATORS_REALM), ADMIN_ROLE_PREFIX + name];
  if (!store || store.peers.length === 0) return;
  await store.transact(async (transaction) => {
    transaction.isSummarised = true;
    if (!(await transaction.get(roleKind, role))) return transaction.release(roleKind, role);
    return transaction.skipToLife(roleKind, role, (await transaction.lifeOf(roleKind, role)) + 1);
  });
}

/** For a realm that is closed. */
export async function clearAway(realms: Realms, shard: Store, name: string, progress: Progress): Promise<Note[]> {
  const stillGiven = await dismissAdmins(realms, name);
  if (!stillGiven) await renewAdminRole(realms, name);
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
    check?.(record);
    if (!withUsers && (await hasUsers(store))) {
      throw new Failure('conflict', 'realm_has_users', `${name} has users. To delete them too, add ${option}.`);
    }
    await closeRealm(transaction, record);
  });
  return clearAway(realms, shard, name, progress);
}
