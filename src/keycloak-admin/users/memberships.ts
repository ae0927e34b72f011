/** The groups that a user is in. */
import { z } from 'zod';
import { showGroup } from '../../keycloak/show/group.js';
import type { Route } from '../../management/route.js';
import type { Realm } from '../../realms/realm.js';
import type { Group } from '../../realms/roles/role-graph.js';
import { readResources } from '../../realms/setup/edit.js';
import { setMembership } from '../../realms/users/memberships.js';
import { getUser } from '../../realms/users/users.js';
import { groupWithId, inOrder } from '../groups/find-group.js';
import { pagingQuery, windowOf } from '../query.js';
import { adminRoute } from '../route.js';
import { USER } from './paths.js';

const groupsQuery = pagingQuery.extend({ search: z.string().toLowerCase().default('') });

/** A directory may give groups that the realm lacks, and those have no id to show. */
async function groupsOf(realm: Realm, userId: string, search: string): Promise<Group[]> {
  const { roleGraph } = realm;
  return roleGraph
    .groupsOf(await getUser(realm, userId))
    .flatMap((path) => roleGraph.groups.get(path) ?? [])
    .filter(({ ownName }) => ownName.toLowerCase().includes(search))
    .sort(inOrder);
}

function joinOrLeave(method: 'PUT' | 'DELETE'): Route {
  return adminRoute({
    method,
    path: `${USER}/groups/:groupId`,
    async handle({ realm, params }) {
      const user = await getUser(realm, params.id);
      const group = await readResources(realm, (resources) =>
        groupWithId(resources, params.groupId, 'Group not found'),
      );
      await setMembership(realm, user.id, 'groups', group.name, method === 'PUT');
    },
  });
}

export const membershipRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: `${USER}/groups`,
    query: groupsQuery,
    async handle({ realm, params, query }) {
      const groups = (await groupsOf(realm, params.id, query.search)).slice(...windowOf(query));
      return groups.map((group) => showGroup(realm, group, query.briefRepresentation));
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${USER}/groups/count`,
    query: groupsQuery,
    handle: async ({ realm, params, query }) => ({ count: (await groupsOf(realm, params.id, query.search)).length }),
  }),
  joinOrLeave('PUT'),
  joinOrLeave('DELETE'),
];
