import { type ScimGroup, type ScimGroupProfile, scimGroupKind } from '../realms/kinds/scim.js';
import {
  deprovisionGroup,
  type MemberChanges,
  provisionGroup,
  reprovisionGroup,
  scimGroupsNamed,
} from '../realms/provisioning/scim-groups.js';
import { isListed, listedUserIds } from '../realms/provisioning/scim-members.js';
import type { Realm } from '../realms/realm.js';
import { type Endpoint, locationOf, metaOf } from './endpoint.js';
import { BadRequest } from './errors.js';
import { type Filter, keysOf, matches, termsIn } from './filter.js';
import { MAX_RESULTS } from './listing.js';
import { type Operation, readOperations, targetOf } from './operations.js';
import { patched } from './patch.js';
import { chainOf, GROUP, MEMBER_LOCATION, MEMBERS, USER } from './schemas.js';
import type { Selection } from './selection.js';
import { type Complex, listOf, partOf, readItem, readResource } from './values.js';

/** In one request, and in one reply. */
const MAX_MEMBERS = 200_000;

function resourceOf(realm: Realm, group: ScimGroup, userIds: string[], withLocations = false): Complex {
  const members = userIds.map((value) => (withLocations ? { value, $ref: locationOf(realm, USER, value) } : { value }));
  return { schemas: [GROUP.schema.id], id: group.id, ...group.profile, members, meta: metaOf(realm, GROUP, group) };
}

/** The members' ids, or `undefined` if there are more than `limit`. */
async function membersUpTo({ store }: Realm, { id }: ScimGroup, limit: number): Promise<string[] | undefined> {
  const userIds: string[] = [];
  for await (const page of listedUserIds(store, id)) {
    if (userIds.push(...page) > limit) return undefined;
  }
  return userIds;
}

async function show(realm: Realm, found: ScimGroup[], selection: Selection): Promise<Complex[]> {
  const resources: Complex[] = [];
  let room = MAX_MEMBERS;
  for (const group of found) {
    const userIds = selection.includes(MEMBERS) ? await membersUpTo(realm, group, room) : [];
    if (!userIds && resources.length > 0) break;
    if (!userIds) {
      throw new BadRequest('tooMany', `A reply has at most ${MAX_MEMBERS} members. Add excludedAttributes=members.`);
    }
    room -= userIds.length;
    resources.push(selection.of(resourceOf(realm, group, userIds, selection.names(MEMBERS, MEMBER_LOCATION))));
  }
  return resources;
}

/** Only the members that the filter names are looked up. */
async function groupMatches(realm: Realm, group: ScimGroup, filter: Filter): Promise<boolean> {
  const named: string[] = [];
  for (const { op, path, value } of termsIn(filter)) {
    if (!path.startsWith(MEMBERS.name)) continue;
    if (op !== 'eq') throw new BadRequest('invalidFilter', 'Members can only be compared with eq.');
    if (await isListed(realm.store, group.id, value)) named.push(value);
  }
  return matches(resourceOf(realm, group, named), filter);
}

function readProfile(body: unknown): ScimGroupProfile {
  return readResource(GROUP, body, MEMBERS) as ScimGroupProfile;
}

function tooManyMembers(): BadRequest {
  return new BadRequest('tooMany', `A request has at most ${MAX_MEMBERS} members.`);
}

function userIdsIn(value: unknown): string[] {
  const members = listOf(value);
  if (members.length > MAX_MEMBERS) throw tooManyMembers();
  return members.map((member) => {
    const userId = partOf(readItem(MEMBERS, member), 'value');
    if (userId === undefined) throw new BadRequest('invalidValue', 'Each of members must have a value.');
    return userId as string;
  });
}

function userIdsNamedBy(filter: Filter): string[] {
  const isPlain = (part: Filter): boolean => (part.op === 'or' ? part.filters.every(isPlain) : part.op === 'eq');
  const keys = isPlain(filter) ? keysOf(filter, ['value']) : undefined;
  if (!keys) throw new BadRequest('invalidFilter', 'Name members as in members[value eq "id"].');
  return keys.map(({ value }) => value);
}

/** The net effect of the operations, taken in order. A removal names its members in the path, or in the value as Entra does. */
function memberChanges(operations: Operation[]): MemberChanges {
  const [add, remove] = [new Set<string>(), new Set<string>()];
  let replaces = false;
  for (const { op, path, value } of operations) {
    const target = targetOf(GROUP, path);
    if (!target) continue;
    if (target.part || (target.filter && op !== 'remove')) {
      throw new BadRequest('invalidPath', 'A member can be added or removed, but not changed.');
    }
    if (op === 'replace' || (op === 'remove' && !target.filter && (value ?? undefined) === undefined)) {
      replaces = true;
      add.clear();
    }
    const [from, to] = op === 'remove' ? [add, remove] : [remove, add];
    for (const userId of target.filter ? userIdsNamedBy(target.filter) : userIdsIn(value)) {
      from.delete(userId);
      to.add(userId);
    }
    if (add.size + remove.size > MAX_MEMBERS) throw tooManyMembers();
  }
  return { replaces, add, remove };
}

/** With no `members` at all, they stay. Okta shows `null` for those that it has not read. */
function membersIn(body: unknown): MemberChanges {
  const value = partOf(body, MEMBERS.name) ?? undefined;
  return memberChanges(value === undefined ? [] : [{ op: 'replace', path: MEMBERS.name, value }]);
}

const isOfMembers = ({ path }: Operation): boolean => chainOf(GROUP, path.split('[', 1)[0] as string)?.[0] === MEMBERS;
const idsOf = (found: ScimGroup[]): string[] => found.map(({ id }) => id);

export const groups: Endpoint<ScimGroup> = {
  type: GROUP,
  // Okta sends every member in each PUT.
  maxBodyBytes: 16 * 1024 * 1024,
  lookUps: {
    displayName: async (realm, name) => idsOf(await scimGroupsNamed(realm, name)),
    externalId: async ({ store }, externalId) =>
      idsOf(await store.find(scimGroupKind, { where: { external_id: externalId }, limit: MAX_RESULTS })),
  },
  slice: ({ store }, offset, limit) => store.slice(scimGroupKind, { orderBy: 'path', offset, limit }),
  find: ({ store }, id) => store.get(scimGroupKind, id),
  matches: groupMatches,
  show,
  create: (realm, body) => provisionGroup(realm, readProfile(body), membersIn(body)),
  replace(realm, id, body) {
    const profile = readProfile(body);
    return reprovisionGroup(realm, id, () => profile, membersIn(body));
  },
  async patch(realm, id, body) {
    const operations = readOperations(body);
    const others = operations.filter((operation) => !isOfMembers(operation));
    const members = memberChanges(operations.filter(isOfMembers));
    await reprovisionGroup(realm, id, (profile) => readProfile(patched(GROUP, profile, others)), members);
    // The reply is a 204. One with the group would have to read every member, after a change of only one.
    return undefined;
  },
  delete: deprovisionGroup,
};
