/**
 * A directory can put users in a group that the realm does not have. They then hold a key that names no record: the one
 * that the group is expected to get, or in format 2 its bare name. When a group with another key takes that name, they
 * become its members. This gives them its key, by which members are listed and removed.
 */
import { groupResource } from '../../config/resources/group.js';
import { digest } from '../../crypto/secret.js';
import { batchesOf } from '../../queues/batches.js';
import { everyPage } from '../../store/queries/page.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { keyIn, kindIn, resourceId, resourceKind } from '../kinds/resources.js';
import { groupTerm } from '../kinds/user-terms.js';
import { type User, userKind } from '../kinds/users.js';
import { nameInKey, nextKey } from '../resources/resource-keys.js';
import type { Resources } from '../resources/resources.js';

export const ADMIT_AWAITING_JOB = 'admit-awaiting';

const GROUPS_PER_JOB = 100;
const USERS_PER_COMMIT = 100;

/** The ids of the groups that the transaction makes or renames, if any user came from a directory. */
export async function newlyNamedGroups({ transaction }: Resources): Promise<string[]> {
  const ids = transaction
    .changes(resourceKind)
    .flatMap(({ id, before, after }) =>
      kindIn(id) === groupResource.kind && after && after.identity.name !== before?.identity.name ? id : [],
    );
  if (ids.length === 0) return [];
  // The realm's `delegate` would not tell: such users outlast it, and `legacy` makes them too.
  return (await transaction.findStored(userKind, { orderBy: 'delegated_as', limit: 1 })).length > 0 ? ids : [];
}

export async function admitAwaitingSoon(resources: Resources): Promise<void> {
  for (const payload of batchesOf(await newlyNamedGroups(resources), GROUPS_PER_JOB)) {
    resources.transaction.enqueue({ type: ADMIT_AWAITING_JOB, key: digest(payload.join()), payload });
  }
}

async function replaceKey(transaction: Transaction, userId: string, awaited: string, key: string): Promise<void> {
  const user = await transaction.get(userKind, userId);
  const given = user?.groups.includes(awaited) ? user.delegated : undefined;
  if (!given?.groups.includes(awaited) || given.renamedGroups?.includes(awaited)) return;
  const delegated = { ...given, groups: given.groups.map((held) => (held === awaited ? key : held)) };
  if (nameInKey(key) !== nameInKey(awaited)) delegated.renamedGroups = [...(given.renamedGroups ?? []), key];
  // A login at another site knows better what the directory gives, so it wins. But a merge would drop a weak write
  // whole. The key would then look like an operator's gift, and no login would take it back.
  await transaction.backdated(() => transaction.patch(userKind, userId, { delegated }));
  await transaction.weakly(() => transaction.patch(userKind, userId, { groups: { add: [key], remove: [awaited] } }));
}

/** @param ids What `newlyNamedGroups` gave. */
export async function admitAwaiting(store: RealmStore, ids: string[]): Promise<void> {
  const { kind } = groupResource;
  for (const id of ids) {
    const name = (await store.get(resourceKind, id))?.identity.name;
    if (name === undefined) continue;
    for (const awaited of [name, await store.dryRun((transaction) => nextKey(transaction, kind, name))]) {
      if (await store.get(resourceKind, resourceId(kind, awaited))) continue;
      const pages = everyPage<User>((last) =>
        store.page(userKind, { term: groupTerm(awaited), after: last?.id, limit: USERS_PER_COMMIT }),
      );
      for await (const page of pages) {
        await store.transact((transaction) =>
          Promise.all(page.map((user) => replaceKey(transaction, user.id, awaited, keyIn(id)))),
        );
      }
    }
  }
}
