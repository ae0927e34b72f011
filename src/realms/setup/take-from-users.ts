/** Takes deleted roles and groups from their users, who may be too many for one transaction. */

import { everyPage } from '../../store/queries/page.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { Turns } from '../../store/turns.js';
import { keyIn, resourceKind } from '../kinds/resources.js';
import { type User, userKind } from '../kinds/users.js';
import { dissolveGroupsOf } from '../provisioning/scim-members.js';
import { fieldFor } from '../resources/user-holders.js';

/** Other realms' requests wait while a commit is put together. */
const USERS_PER_COMMIT = 100;

const removals = new Turns();

/** It costs in proportion to the holders. @param id A deleted resource's. */
export async function takeFromUsers(store: RealmStore, id: string): Promise<void> {
  const [field, key] = [fieldFor(id), keyIn(id)];
  if (!field) return;
  // The deletion's caller and its job both come here. Side by side, each would change every user and lose half the races.
  await removals.take(`${store.realm}/${id}`, async () => {
    if (field === 'groups') await dissolveGroupsOf(store, key);
    const pages = everyPage<User>((last) =>
      store.page(userKind, { term: id, after: last?.id, limit: USERS_PER_COMMIT }),
    );
    for await (const page of pages) {
      await store.transact(async (transaction) => {
        for (const user of await Promise.all(page.map(({ id }) => transaction.get(userKind, id)))) {
          if (user?.[field].includes(key)) await transaction.patch(userKind, user.id, { [field]: { remove: [key] } });
        }
      });
    }
  });
}

/** The ids of the resources that a transaction deletes. */
export function deletedBy(transaction: Transaction): string[] {
  return transaction.changes(resourceKind).flatMap(({ id, before, after }) => (before && !after ? id : []));
}
