/** The users and groups that were given a role directly. */
import { groupResource } from '../../config/resources/group.js';
import { showGroup } from '../../keycloak/show/group.js';
import { may } from '../../management/permissions.js';
import type { RealmPath } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { kindIn } from '../../realms/kinds/resources.js';
import { roleTerm } from '../../realms/kinds/user-terms.js';
import { readResources } from '../../realms/setup/edit.js';
import { inByteOrder } from '../../store/queries/page.js';
import { pagingQuery, windowOf } from '../query.js';
import { adminRoute } from '../route.js';
import { usersInWindow } from '../users/window.js';
import { CONTAINER_PATHS, roleAt } from './find-role.js';
import { bounded } from './lists.js';

const USUAL_MAX = 100;

function routesAt(path: RealmPath): Route[] {
  return [
    adminRoute({
      method: 'GET',
      path: `${path}/users` as RealmPath,
      needs: 'users:read',
      query: pagingQuery,
      async handle(call) {
        const { resource } = await readResources(call.realm, (resources) => roleAt(call, resources, 'read'));
        if (!resource) return [];
        const { realm, caller, query } = call;
        const users = await usersInWindow(realm, { terms: [roleTerm(resource.key)], withServiceAccounts: true }, query);
        const access = { manage: may(caller, 'users:write', realm.name) };
        return users.map((user) => ({ ...user, access }));
      },
    }),
    adminRoute({
      method: 'GET',
      path: `${path}/groups` as RealmPath,
      needs: 'users:read',
      query: pagingQuery,
      handle: (call) =>
        readResources(call.realm, async (resources) => {
          const { realm, query } = call;
          const { resource } = await roleAt(call, resources, 'read');
          const paths = (resource ? await resources.withTerm(resource.record.id) : [])
            .flatMap(({ id, identity }) => (kindIn(id) === groupResource.kind ? identity.name : []))
            .sort(inByteOrder);
          return bounded(paths.slice(...windowOf(query, USUAL_MAX)))
            .flatMap((name) => realm.roleGraph.groups.get(name) ?? [])
            .map((group) => showGroup(realm, group, query.briefRepresentation));
        }),
    }),
  ];
}

export const holderRoutes: Route[] = CONTAINER_PATHS.flatMap((path) => routesAt(`${path}/:role`));
