/** Who may delete a realm, and what must follow from that outside it. */

import { ADMIN_ROLE_PREFIX } from '../../config/admin-roles.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import { roleResource } from '../../config/resources/role.js';
import type { Actor } from '../../store/actor.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { isDamaged } from '../kinds/damaged-rows.js';
import { isDeleting, type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { type Realms, unknownRealm } from '../registry/realms.js';
import { renewResource } from '../resources/delete.js';
import type { Note } from './declare.js';
import { closeRealm, finishDeletion, hasUsers } from './deletion-steps.js';
import { editResources } from './edit.js';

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

/**
 * Takes the role `admin/NAME` from its holders when that realm is deleted, since a later realm of the name may be
 * another customer's. The role is deleted and made again, which also voids an assignment that another site makes at the
 * same time. Gives the role's name if a declaration still grants it.
 */
async function dismissAdmins(realms: Realms, name: string): Promise<string | undefined> {
  const operators = name === OPERATORS_REALM ? undefined : await realms.find(OPERATORS_REALM);
  const role = ADMIN_ROLE_PREFIX + name;
  const isDeclared =
    operators && (await editResources(operators, (resources) => renewResource(resources, roleResource, role)));
  return isDeclared ? role : undefined;
}

/** For a realm that is closed. */
export async function clearAway(realms: Realms, shard: Store, name: string, progress: Progress): Promise<Note[]> {
  const stillGiven = await dismissAdmins(realms, name);
  await finishDeletion(shard, name, progress);
  return stillGiven
    ? [{ message: `A declaration gives ${stillGiven}, which opens any later realm of this name.` }]
    : [];
}

async function refuseIfNeeded(transaction: Transaction, { id, source }: RealmRecord): Promise<void> {
  if (id === OPERATORS_REALM) {
    throw new Failure('conflict', 'in_use', `The realm ${id} holds the operators. Delete those one by one.`);
  }
  // `apply` leaves a damaged realm alone, so it never records that one has left the file.
  if (source?.by === 'file' && source.fingerprint !== undefined && !(await isDamaged(transaction))) {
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
    await refuseIfNeeded(transaction, record);
    await check?.(transaction, record);
    if (!withUsers && (await hasUsers(store))) {
      throw new Failure('conflict', 'realm_has_users', `${name} has users. To delete them too, add ${option}.`);
    }
    await closeRealm(transaction, record);
  });
  return clearAway(realms, shard, name, progress);
}
