/**
 * A directory's changes to groups. Each SCIM group stands for one of the realm's groups, which it finds or makes under
 * `scim/`. So a directory that makes "Admins" gets the roles of `scim/Admins`, and never those of the realm's `Admins`.
 */

import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type GroupSettings, groupResource } from '../../config/resources/group.js';
import { normalizeName } from '../../config/user.js';
import { requireArrived } from '../../sites/require-arrived.js';
import type { Records } from '../../store/realm-store.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { resourceKind } from '../kinds/resources.js';
import { type ScimGroup, type ScimGroupProfile, scimGroupKind } from '../kinds/scim.js';
import { userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { deleteResource } from '../resources/delete.js';
import type { Resource } from '../resources/open-resource.js';
import { Resources } from '../resources/resources.js';
import { readTotals } from '../resources/totals.js';
import { writeResource } from '../resources/write.js';
import { contendFor } from './scim-matches.js';
import { addMember, batchSize, dissolveGroup, listedUserIds, removeMember } from './scim-members.js';

const SCIM_PARENT = 'scim';
/** Every identity node holds all of a realm's groups in memory. */
const MAX_GROUPS = 10_000;
/** A path has at most 255 characters, and needs room for `scim/` and a number such as " (2)". */
const MAX_STEM_LENGTH = 240;

export interface MemberChanges {
  /** Whether everyone leaves who is not in `add`. */
  replaces: boolean;
  add: ReadonlySet<string>;
  remove: ReadonlySet<string>;
}

interface Move {
  userId: string;
  joins: boolean;
}

async function getScimGroup(records: Records, id: string): Promise<ScimGroup> {
  const group = await records.get(scimGroupKind, id);
  if (!group) throw new Failure('not-found', 'unknown_group', 'The realm has no such group.');
  return group;
}

export function scimGroupsNamed({ store }: Realm, displayName: string): Promise<ScimGroup[]> {
  return store.find(scimGroupKind, { where: { name: normalizeName(displayName) } });
}

async function claimName(realm: Realm, transaction: Transaction, displayName: string): Promise<void> {
  await contendFor(realm, transaction, [`group ${displayName}`]);
  if ((await scimGroupsNamed(realm, displayName)).length > 0) {
    throw new Failure('conflict', 'group_taken', 'That displayName belongs to another group.');
  }
}

/** The path for a new SCIM group. The plain one may be in use, since a group that the directory renames keeps its path. */
async function freePath(realm: Realm, resources: Resources, displayName: string): Promise<string> {
  const stem = displayName
    .replaceAll('/', '%2F')
    .slice(0, MAX_STEM_LENGTH)
    .replace(/[\p{Cc}\p{Cs}]/gu, ' ')
    .trim();
  if (stem === '') throw new BadFields('invalid_input', [{ field: 'displayName', detail: 'must not be empty' }]);
  for (let number = 1; ; number++) {
    const path = `${SCIM_PARENT}/${stem}${number === 1 ? '' : ` (${number})`}`;
    await contendFor(realm, resources.transaction, [`path ${path}`]);
    const where = { path: await resources.keyFor(groupResource.kind, path) };
    if ((await realm.store.find(scimGroupKind, { where, limit: 1 })).length === 0) return path;
  }
}

/** Runs before the first commit, so that a request with a wrong id changes nothing. A deleted user's id is no fault. */
async function requireUsers({ store }: Realm, ids: ReadonlySet<string>): Promise<void> {
  const requireUser = async (id: string): Promise<void> => {
    const user = await store.get(userKind, id);
    if (!user) await requireArrived(store, userKind, id);
    if (user ? !user.serviceAccountOf : await store.knows(userKind, id)) return;
    throw new BadFields('unknown_member', [{ field: 'members', detail: `"${id}" is not the id of a user` }]);
  };
  for (const left = [...ids].map((userId) => ({ userId })); left.length > 0; ) {
    await Promise.all(left.splice(0, await batchSize(store, left)).map(({ userId }) => requireUser(userId)));
    // SQLite's reads never yield, and there may be 200,000.
    await nextTurn();
  }
}

/** Removals come first, so that an interrupted request leaves nobody with access that they were to lose. */
async function movesFor({ store }: Realm, groupId: string, { replaces, add, remove }: MemberChanges): Promise<Move[]> {
  const [joining, leaving] = [new Set(add), new Set(remove)];
  for await (const page of replaces ? listedUserIds(store, groupId) : []) {
    for (const userId of page) if (!joining.delete(userId)) leaving.add(userId);
  }
  return [...leaving, ...joining].map((userId) => ({ userId, joins: joining.has(userId) }));
}

/** Makes as many of the moves as fit in one commit, and returns the rest. */
async function makeMoves(realm: Realm, transaction: Transaction, groupId: string, moves: Move[]): Promise<Move[]> {
  if (moves.length === 0) return [];
  await getScimGroup(transaction, groupId);
  const group = await transaction.patch(scimGroupKind, groupId, { modifiedAt: transaction.now });
  const move = ({ userId, joins }: Move): Promise<void> =>
    joins
      ? addMember(realm, transaction, group, userId)
      : removeMember(transaction, { groupId, userId, path: group.path });
  const count = await batchSize(realm.store, moves);
  await Promise.all(moves.slice(0, count).map(move));
  return moves.slice(count);
}

/** @param writeGroup Commits together with the first of the members. */
async function writeWithMembers(
  realm: Realm,
  id: string,
  members: MemberChanges,
  writeGroup: (transaction: Transaction) => Promise<unknown>,
): Promise<ScimGroup> {
  await requireUsers(realm, members.add);
  let left = await realm.store.transact(async (transaction) => {
    await writeGroup(transaction);
    return makeMoves(realm, transaction, id, await movesFor(realm, id, members));
  });
  while (left.length > 0) left = await realm.store.transact((transaction) => makeMoves(realm, transaction, id, left));
  return getScimGroup(realm.store, id);
}

/** Gives the group's key. One that is there already, perhaps from the config file, stays as it is. */
async function findOrMakeGroup(resources: Resources, path: string): Promise<string> {
  const { transaction } = resources;
  const { counts } = await readTotals(transaction);
  const existing = await resources.find(groupResource, path);
  if (existing) {
    // A concurrent deletion would miss the SCIM group, and leave it standing for nothing.
    await transaction.hold(resourceKind, existing.record.id);
    return existing.key;
  }
  if ((counts[groupResource.kind] ?? 0) >= MAX_GROUPS) {
    throw new Failure('invalid', 'too_many_groups', `SCIM adds no group to a realm that has ${MAX_GROUPS}.`);
  }
  return (await writeResource(resources, groupResource, path, { by: 'scim' })).key;
}

export function provisionGroup(realm: Realm, profile: ScimGroupProfile, members: MemberChanges): Promise<ScimGroup> {
  const id = randomUUID();
  return writeWithMembers(realm, id, members, async (transaction) => {
    await claimName(realm, transaction, profile.displayName);
    const resources = Resources.of(transaction, realm.masterKey);
    const key = await findOrMakeGroup(resources, await freePath(realm, resources, profile.displayName));
    const { now } = transaction;
    transaction.create(scimGroupKind, id, { profile, path: key, createdAt: now, modifiedAt: now });
  });
}

/** @param change Runs again if another request got there first. */
export function reprovisionGroup(
  realm: Realm,
  id: string,
  change: (profile: ScimGroupProfile) => ScimGroupProfile,
  members: MemberChanges,
): Promise<ScimGroup> {
  return writeWithMembers(realm, id, members, async (transaction) => {
    const before = (await getScimGroup(transaction, id)).profile;
    const profile = ifChanged(change(before), before);
    if (!profile) return;
    const isRenamed = normalizeName(profile.displayName) !== normalizeName(before.displayName);
    if (isRenamed) await claimName(realm, transaction, profile.displayName);
    await transaction.patch(scimGroupKind, id, { profile, modifiedAt: transaction.now });
  });
}

/** Whether anyone but the directory has a use for a group from which the directory's members have been removed. */
async function isInUse(resources: Resources, { layers, record }: Resource<GroupSettings>): Promise<boolean> {
  // SCIM writes no layer, so any layer is the work of the file, an import or the API.
  if (record.declaredBy || Object.values(layers).some((layer) => layer !== undefined)) return true;
  // The index has the subgroups, the providers' rules and the remaining members under the group's id.
  const query = { term: record.id, limit: 1 };
  const { transaction } = resources;
  const holders = await Promise.all([
    transaction.findStored(resourceKind, query),
    transaction.findStored(userKind, query),
  ]);
  return holders.flat().length > 0;
}

/** The realm's group goes too, unless it is in use. */
export async function deprovisionGroup({ store, masterKey }: Realm, id: string): Promise<void> {
  const { path: key } = await getScimGroup(store, id);
  await dissolveGroup(store, id, async (transaction) => {
    // If another commit makes a resource name the group meanwhile, this one then runs again.
    await readTotals(transaction);
    const resources = Resources.of(transaction, masterKey);
    const group = await resources.findByKey(groupResource, key);
    if (group && !(await isInUse(resources, group))) await deleteResource(resources, groupResource, group);
  });
}
