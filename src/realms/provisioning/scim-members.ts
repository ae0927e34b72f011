/** Who is in a provisioned group, and what is left to clear away once a user or a group has gone. */
import { type GroupSettings, groupResource } from '../../config/resources/group.js';
import { MAX_MEMBERSHIPS } from '../../config/user.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { type ScimGroup, type ScimMember, scimGroupKind, scimMemberKind, scimUserKind } from '../kinds/scim.js';
import { userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import type { Resource } from '../resources/resource.js';
import { Resources } from '../resources/resources.js';
import { writeResource } from '../resources/write.js';
import { isSurelyTheirs } from './scim-matches.js';

export const SCIM_PARENT = 'scim';
export const EMPTY_SCIM_GROUP_JOB = 'empty-scim-group';
const MEMBERS_PER_COMMIT = 500;

/** How many of these, from the first on, go in one batch. Large users make it smaller. */
export function batchSize(store: RealmStore, members: readonly { userId: string }[]): Promise<number> {
  return store.countFitting(
    userKind,
    members.slice(0, MEMBERS_PER_COMMIT).map(({ userId }) => userId),
  );
}

function memberId(groupId: string, userId: string): string {
  return `${groupId}/${userId}`;
}

export async function isMember(store: RealmStore, groupId: string, userId: string): Promise<boolean> {
  return (await store.get(scimMemberKind, memberId(groupId, userId))) !== undefined;
}

/** The users' ids, a page at a time. */
export async function* memberPages(store: RealmStore, groupId: string): AsyncGenerator<string[]> {
  for await (const page of store.pages(scimMemberKind, { where: { group_id: groupId } })) {
    yield page.map(({ member }) => member.userId);
  }
}

/** A user who has been deleted is passed over. */
export async function addMember(
  realm: Realm,
  transaction: Transaction,
  { id: groupId, path }: ScimGroup,
  userId: string,
): Promise<void> {
  const id = memberId(groupId, userId);
  const [user, present] = await Promise.all([transaction.get(userKind, userId), transaction.get(scimMemberKind, id)]);
  if (!user) return;
  if (!present) await transaction.patch(scimMemberKind, id, { member: { groupId, userId, path } });
  if (user.groups.includes(path) || !(await isSurelyTheirs(realm, transaction, user))) return;
  if (user.groups.length >= MAX_MEMBERSHIPS) {
    throw new Failure('invalid', 'too_many_groups', `The user ${userId} is in ${MAX_MEMBERSHIPS} groups already.`);
  }
  await transaction.patch(userKind, userId, { groups: { add: [path] } });
}

export async function removeMember(transaction: Transaction, { groupId, userId, path }: ScimMember): Promise<void> {
  const id = memberId(groupId, userId);
  const [user, present] = await Promise.all([transaction.get(userKind, userId), transaction.get(scimMemberKind, id)]);
  if (present) await transaction.delete(scimMemberKind, id, { freesId: true });
  if (user?.groups.includes(path)) await transaction.patch(userKind, userId, { groups: { remove: [path] } });
}

/** Tells whether there were any. */
async function removeSomeMembers(
  store: RealmStore,
  transaction: Transaction,
  where: { group_id: string } | { user_id: string },
): Promise<boolean> {
  const found = await store.find(scimMemberKind, { where, limit: MEMBERS_PER_COMMIT });
  const members = found.map(({ member }) => member);
  await Promise.all(
    members.slice(0, await batchSize(store, members)).map((member) => removeMember(transaction, member)),
  );
  return found.length > 0;
}

/**
 * Empties a group and then deletes it, so that asking again finishes what was interrupted. Each change of its members
 * also writes the group, so none can slip in behind.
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

/** For groups of the realm that are deleted by other means than SCIM. */
export async function dissolveGroupsAt(store: RealmStore, paths: Iterable<string>): Promise<void> {
  for (const path of paths) {
    for (const { id } of await store.find(scimGroupKind, { where: { path } })) await dissolveGroup(store, id);
  }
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

/** The directory does not know the members that others add, so a group that gets one must outlive its deletion there. */
export async function adoptScimGroups(
  { roleGraph, masterKey }: Pick<Realm, 'roleGraph' | 'masterKey'>,
  transaction: Transaction,
  keys: readonly string[] = [],
): Promise<void> {
  const resources = Resources.of(transaction, masterKey);
  for (const key of keys.filter((key) => roleGraph.groups.nameOf(key)?.startsWith(`${SCIM_PARENT}/`))) {
    const group = await resources.findByKey(groupResource, key);
    if (group && isDirectorysAlone(group))
      await writeResource(resources, groupResource, group.name, { by: 'api', settings: {} });
  }
}

/** Whether nobody but the directory has made anything of the group. */
export function isDirectorysAlone({ layers, record }: Resource<GroupSettings>): boolean {
  return !record.declaredBy && Object.values(layers).every((layer) => layer === undefined);
}
