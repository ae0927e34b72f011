/** Reads groups: one, a level of the tree, or those that a search finds. */
import { z } from 'zod';
import { groupResource } from '../../config/resources/group.js';
import { flag } from '../../keycloak/read/export-values.js';
import { type GroupRepresentation, showGroup } from '../../keycloak/show/group.js';
import { may } from '../../management/permissions.js';
import type { RealmCall } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { resourceId, resourceKind, TERMS } from '../../realms/kinds/resources.js';
import { groupTerm } from '../../realms/kinds/user-terms.js';
import type { Realm } from '../../realms/realm.js';
import type { Group } from '../../realms/roles/role-graph.js';
import { readResources } from '../../realms/setup/edit.js';
import { hasInOrder, pagingQuery, pairsIn, windowOf } from '../query.js';
import { bounded, searchQuery } from '../roles/lists.js';
import { adminRoute, REALM } from '../route.js';
import { usersInWindow } from '../users/window.js';
import { GROUP, GROUPS, groupWithId, inOrder, unknownGroup } from './find-group.js';

const USUAL_MAX_CHILDREN = 10;
const MAX_Q_LENGTH = 4096;

const levelQuery = searchQuery.extend({ exact: flag, subGroupsCount: flag });
const treeQuery = levelQuery.extend({ q: z.string().max(MAX_Q_LENGTH).optional(), populateHierarchy: flag });

type TreeQuery = z.output<typeof treeQuery>;
type Test = (group: Group) => boolean;

/** What the caller may do with a group. */
export function accessOf({ caller, realm }: RealmCall): object {
  const manage = may(caller, 'users:write', realm.name);
  return { view: true, viewMembers: true, manageMembers: manage, manage, manageMembership: manage };
}

async function countChildren({ store, roleGraph }: Realm, { id: path }: Group): Promise<number> {
  const term = TERMS.childOf(resourceId(groupResource.kind, roleGraph.groups.keyOf(path) ?? ''));
  let count = 0;
  for await (const page of store.pages(resourceKind, { term })) count += page.length;
  return count;
}

async function shown(call: RealmCall, group: Group, isBrief: boolean, isCounted = true): Promise<GroupRepresentation> {
  const { realm } = call;
  await endOfSlice();
  const subGroupCount = isCounted ? await countChildren(realm, group) : undefined;
  return { ...showGroup(realm, group, isBrief), subGroupCount, access: accessOf(call) };
}

/** A search is for any part of a group's own name, and `*` stands for any text. */
function byName({ search = '', exact }: Pick<TreeQuery, 'search' | 'exact'>): Test {
  if (exact && search !== '') return ({ ownName }) => ownName === search;
  const parts = ['', ...search.toLowerCase().split('*')];
  return ({ ownName }) => hasInOrder(ownName.toLowerCase(), parts);
}

function byAttributes(q: string): Test {
  const pairs = [...new Map(pairsIn(q))];
  return ({ attributes = {} }) =>
    pairs.every(([name, value]) => Object.hasOwn(attributes, name) && attributes[name]?.includes(value));
}

function isTop({ parent }: Group): boolean {
  return parent === undefined;
}

/** Every group is in memory. @param paths Left out: those of all. */
async function matching({ roleGraph: { groups } }: Realm, test: Test, paths = groups.keys()): Promise<Group[]> {
  const found: Group[] = [];
  for (const path of paths) {
    await endOfSlice();
    const group = groups.get(path);
    if (group && test(group)) found.push(group);
  }
  return found.sort(inOrder);
}

/** The groups with all those above them. */
function withAncestors({ roleGraph }: Realm, found: Group[]): Group[] {
  const all = new Set(found);
  // A set's iterator also visits what is added along the way.
  for (const { parent } of all) {
    const above = roleGraph.groups.get(parent ?? '');
    if (above) all.add(above);
  }
  return [...all].sort(inOrder);
}

async function listGroups(call: RealmCall, query: TreeQuery): Promise<GroupRepresentation[]> {
  const { search, q, populateHierarchy = true, briefRepresentation: isBrief = true, subGroupsCount } = query;
  const test = q ? byAttributes(q) : search === undefined ? isTop : byName(query);
  const found = (await matching(call.realm, test)).slice(...windowOf(query));
  const groups = bounded(populateHierarchy ? withAncestors(call.realm, found) : found);
  const byPath = new Map<string | undefined, GroupRepresentation>();
  for (const group of groups) byPath.set(group.id, await shown(call, group, isBrief, subGroupsCount));
  const top: GroupRepresentation[] = [];
  for (const { id, parent } of groups) {
    const siblings = (populateHierarchy && byPath.get(parent)?.subGroups) || top;
    siblings.push(byPath.get(id) as GroupRepresentation);
  }
  return top;
}

export const treeRoutes: Route[] = [
  adminRoute({ method: 'GET', path: GROUPS, query: treeQuery, handle: (call) => listGroups(call, call.query) }),
  adminRoute({
    method: 'GET',
    path: `${GROUPS}/count`,
    query: searchQuery.extend({ top: flag }),
    async handle({ realm, query: { search, top } }) {
      const test = search === undefined ? top && isTop : byName({ search });
      return { count: test ? (await matching(realm, test)).length : realm.roleGraph.groups.size };
    },
  }),
  adminRoute({
    method: 'GET',
    path: GROUP,
    async handle(call) {
      const { name } = await readResources(call.realm, (resources) => groupWithId(resources, call.params.id));
      const group = call.realm.roleGraph.groups.get(name);
      if (!group) throw unknownGroup();
      return shown(call, group, false);
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${REALM}/group-by-path/*`,
    async handle(call) {
      const path: string = Reflect.get(call.params, '*');
      const { groups } = call.realm.roleGraph;
      const group = groups.get(path.replace(/^\/|\/$/g, ''));
      if (!group) throw unknownGroup('Group path does not exist');
      return { ...(await shown(call, group, false)), access: undefined };
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${GROUP}/children`,
    query: levelQuery,
    async handle(call) {
      const { realm, params, query } = call;
      const records = await readResources(realm, async (resources) =>
        resources.childrenOf((await groupWithId(resources, params.id)).record.id),
      );
      const paths = records.map(({ identity }) => identity.name);
      const found = (await matching(realm, byName(query), paths)).slice(...windowOf(query, USUAL_MAX_CHILDREN));
      const children: GroupRepresentation[] = [];
      for (const group of bounded(found)) {
        children.push(await shown(call, group, query.briefRepresentation ?? false, query.subGroupsCount));
      }
      return children;
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${GROUP}/members`,
    query: pagingQuery,
    async handle({ realm, params, query }) {
      const { key } = await readResources(realm, (resources) => groupWithId(resources, params.id));
      return usersInWindow(realm, { terms: [groupTerm(key)], withServiceAccounts: true }, query);
    },
  }),
];
