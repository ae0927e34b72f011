/** Takes deleted roles and groups from their users, who may be too many for one transaction. */
import { digest } from '../../crypto/secret.js';
import { batchesOf } from '../../store/batches.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { keyIn, kindIn, resourceKind } from '../kinds/resources.js';
import { userKind } from '../kinds/users.js';
import { dissolveGroupsOf } from '../provisioning/scim-members.js';

export const TAKE_FROM_USERS_JOB = 'take-from-users';
const USERS_PER_COMMIT = 500;

/** A user's record has a field for each of these kinds. */
export const HELD_KINDS = ['roles', 'groups'] as const;

function fieldFor(id: string): (typeof HELD_KINDS)[number] | undefined {
  return HELD_KINDS.find((kind) => kind === kindIn(id));
}

/** The job finishes the work if its caller is interrupted, and does it at the other sites. */
export function takeFromUsersSoon(transaction: Transaction, id: string): void {
  if (fieldFor(id)) transaction.enqueue({ type: TAKE_FROM_USERS_JOB, key: digest(id), payload: id });
}

/** It costs in proportion to the holders. @param id A deleted resource's. */
export async function takeFromUsers(store: RealmStore, id: string): Promise<void> {
  const [field, key] = [fieldFor(id), keyIn(id)];
  if (!field) return;
  if (field === 'groups') await dissolveGroupsOf(store, key);
  for await (const page of store.pages(userKind, { term: id })) {
    for (const batch of batchesOf(page, USERS_PER_COMMIT)) {
      await store.transact(async (transaction) => {
        for (const user of await Promise.all(batch.map(({ id }) => transaction.get(userKind, id)))) {
          if (user?.[field].includes(key)) await transaction.patch(userKind, user.id, { [field]: { remove: [key] } });
        }
      });
    }
  }
}

/** The ids of the resources that a transaction deletes. */
export function deletedBy(transaction: Transaction): string[] {
  return transaction.changes(resourceKind).flatMap(({ id, before, after }) => (before && !after ? id : []));
}
