/**
 * A SCIM group's `members`. Adding or removing one writes the directory's entry and the user's `groups` in one commit.
 * `scimMemberEntryKind` says why the two can differ.
 */
import { MAX_MEMBERSHIPS } from '../../config/user.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import {
  type ScimGroup,
  type ScimMemberEntry,
  scimGroupKind,
  scimMemberEntryKind,
  scimUserKind,
} from '../kinds/scim.js';
import { userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { isSurelyTheirs } from './scim-matches.js';

export const EMPTY_SCIM_GROUP_JOB = 'empty-scim-group';
const MEMBERS_PER_COMMIT = 500;

/** How many of these, from the first on, go in one batch. Large users make it smaller. */
export function batchSize(store: RealmStore, members: readonly { userId: string }[]): Promise<number> {
  return store.countFitting(
    userKind,
    members.slice(0, MEMBERS_PER_COMMIT).map(({ userId }) => userId),
  );
}

function entryId(groupId: string, userId: string): string {
  return `${groupId}/${userId}`;
}

export async function isListed(store: RealmStore, groupId: string, userId: string): Promise<boolean> {
  return (await store.get(scimMemberEntryKind, entryId(groupId, userId))) !== undefined;
}

/** Those whom the directory has listed, a page at a time. */
export async function* listedUserIds(store: RealmStore, groupId: string): AsyncGenerator<string[]> {
  for await (const page of store.pages(scimMemberEntryKind, { where: { group_id: groupId } })) {
    yield page.map(({ member }) => member.userId);
  }
}

/** Lists the user, and gives them the group if the account is surely theirs. A deleted user is skipped. */
export async function addMember(
  realm: Realm,
  transaction: Transaction,
  { id: groupId, path }: ScimGroup,
  userId: string,
): Promise<void> {
  const id = entryId(groupId, userId);
  const [user, entry] = await Promise.all([
    transaction.get(userKind, userId),
    transaction.get(scimMemberEntryKind, id),
  ]);
  if (!user) return;
  if (!entry) await transaction.patch(scimMemberEntryKind, id, { member: { groupId, userId, path } });
  if (user.groups.includes(path) || !(await isSurelyTheirs(realm, transaction, user))) return;
  if (user.groups.length >= MAX_MEMBERSHIPS) {
    throw new Failure('invalid', 'too_many_groups', `The user ${userId} is in ${MAX_MEMBERSHIPS} groups already.`);
  }
  await transaction.patch(userKind, userId, { groups: { add: [path] } });
}

export async function removeMember(
  transaction: Transaction,
  { groupId, userId, path }: ScimMemberEntry,
): Promise<void> {
  const id = entryId(groupId, userId);
  const [user, entry] = await Promise.all([
    transaction.get(userKind, userId),
    transaction.get(scimMemberEntryKind, id),
  ]);
  if (entry) await transaction.delete(scimMemberEntryKind, id, { freesId: true });
  if (user?.groups.includes(path)) await transaction.patch(userKind, userId, { groups: { remove: [path] } });
}

/** Removes one batch, and tells whether it found any. */
async function removeSomeMembers(
  store: RealmStore,
  transaction: Transaction,
  where: { group_id: string } | { user_id: string },
): Promise<boolean> {
  const found = await store.find(scimMemberEntryKind, { where, limit: MEMBERS_PER_COMMIT });
  const members = found.map(({ member }) => member);
  await Promise.all(
    members.slice(0, await batchSize(store, members)).map((member) => removeMember(transaction, member)),
  );
  return found.length > 0;
}

/**
 * Empties a SCIM group and then deletes it, so that repeating an interrupted request finishes it. Each change of members
 * also writes the group's record, so a concurrent addition makes the last commit run again.
 *
 * @param alongside What else goes in the last commit.
 */
export async function dissolveGroup(
  store: RealmStore,
  id: string,
  alongside?: (transaction: Transaction) => Promise<void>,
): Promise<void> {
  let hadMembers: boolean;
  do {
    hadMembers = await store.transact(async (transaction) => {
      const group = await transaction.get(scimGroupKind, id);
      if (await removeSomeMembers(store, transaction, { group_id: id })) return true;
      if (!group) return false;
      await transaction.delete(scimGroupKind, id);
      await alongside?.(transaction);
      return false;
    });
  } while (hadMembers);
}

/** For a group of the realm that the API, a prune or another site has deleted. */
export async function dissolveGroupsOf(store: RealmStore, groupKey: string): Promise<void> {
  for (const { id } of await store.find(scimGroupKind, { where: { path: groupKey } })) await dissolveGroup(store, id);
}

/** The site that deleted a group could not remove the members that it had not heard of. */
export async function emptyDeletedGroupsSoon({ transaction }: { transaction: Transaction }): Promise<void> {
  for (const { id, before, after } of transaction.changes(scimGroupKind)) {
    if (before && !after) transaction.enqueue({ type: EMPTY_SCIM_GROUP_JOB, key: id, payload: id });
  }
}

export async function forgetProvisioningIfDeleted({ store }: Realm, userId: string): Promise<void> {
  if (await store.get(userKind, userId)) return;
  let hadGroups: boolean;
  do {
    hadGroups = await store.transact(async (transaction) => {
      if (await transaction.get(scimUserKind, userId)) await transaction.delete(scimUserKind, userId);
      return removeSomeMembers(store, transaction, { user_id: userId });
    });
  } while (hadGroups);
}
