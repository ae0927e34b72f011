/** The roles that a role includes. */
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { showRoles } from '../../keycloak/show/role.js';
import { requirePermission } from '../../management/permissions.js';
import type { RealmCall, RealmPath } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import type { Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources, readResources } from '../../realms/setup/edit.js';
import { requireFewEnough } from '../../realms/users/memberships.js';
import { windowOf } from '../query.js';
import { adminRoute } from '../route.js';
import { containerAt, permissionFor, within } from './containers.js';
import { CHECKED_LATER, type FoundRole, ROLE_PATHS, roleAt } from './find-role.js';
import { searchQuery } from './lists.js';
import { withRoles } from './mappings.js';
import { roleList, rolesListed } from './role-lists.js';

/** As in Keycloak, only someone who manages a role may put it into another. */
export function requireMayInclude({ caller, realm }: RealmCall, names: readonly string[]): void {
  for (const name of names) {
    const client = realm.roleGraph.roles.get(name)?.identity.client;
    requirePermission(caller, permissionFor({ client }, 'write'), realm.name);
  }
}

async function setIncludes(resources: Resources, role: FoundRole, includes: string[]): Promise<void> {
  if (includes.length === role.includes.length) return;
  requireFewEnough('role', roleResource, role.includes, includes);
  if (role.resource)
    await writeResource(resources, roleResource, role.resource.name, { by: 'api', settings: { includes } });
  else await writeResource(resources, settingsResource, undefined, { by: 'api', settings: { defaultRoles: includes } });
}

function routesAt(path: RealmPath): Route[] {
  const ofOneContainer = (suffix: string): Route =>
    adminRoute({
      method: 'GET',
      path: `${path}/${suffix}` as RealmPath,
      ...CHECKED_LATER,
      handle: (call) =>
        readResources(call.realm, async (resources) => {
          const { includes } = await roleAt(call, resources, 'read');
          const container = await containerAt(resources, { client: Reflect.get(call.params, 'owner') });
          return showRoles(call.realm, within(call.realm, container, includes));
        }),
    });
  const changeRoute = (method: 'POST' | 'DELETE'): Route =>
    adminRoute({
      method,
      path,
      ...CHECKED_LATER,
      body: roleList,
      handle: (call) =>
        editResources(call.realm, async (resources) => {
          const role = await roleAt(call, resources, 'write');
          const listed = await rolesListed(resources, call.body);
          if (method === 'POST') requireMayInclude(call, listed);
          await setIncludes(resources, role, withRoles(role.includes, listed, method));
        }),
    });
  return [
    adminRoute({
      method: 'GET',
      path,
      ...CHECKED_LATER,
      query: searchQuery,
      async handle(call) {
        const { realm, query } = call;
        const { includes } = await readResources(realm, (resources) => roleAt(call, resources, 'read'));
        const search = query.search?.toLowerCase() ?? '';
        const fits = (name: string): boolean =>
          !!realm.roleGraph.roles.get(name)?.identity.name.toLowerCase().includes(search);
        return showRoles(realm, includes.filter(fits).slice(...windowOf(query)));
      },
    }),
    ofOneContainer('realm'),
    ofOneContainer('clients/:owner'),
    changeRoute('POST'),
    changeRoute('DELETE'),
  ];
}

export const compositeRoutes: Route[] = ROLE_PATHS.flatMap((path) => routesAt(`${path}/composites`));
