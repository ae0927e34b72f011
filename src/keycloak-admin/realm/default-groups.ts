/** The groups that each new user joins. They are the realm's `defaultGroups`. */
import { groupResource } from '../../config/resources/group.js';
import { settingsResource } from '../../config/resources/settings.js';
import { showGroup } from '../../keycloak/show/group.js';
import type { Route } from '../../management/route.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import { KeycloakError } from '../errors.js';
import { adminRoute, REALM } from '../route.js';

const PATH = `${REALM}/default-groups` as const;

function changeRoute(method: 'PUT' | 'DELETE'): Route {
  return adminRoute({
    method,
    path: `${PATH}/:id`,
    needs: 'realm:write',
    handle: ({ realm, params }) =>
      editResources(realm, async (resources) => {
        const group = await resources.findByUid(groupResource, params.id);
        if (!group) {
          throw new KeycloakError(404, 'unknown_group', 'The realm has no such group.', { error: 'Group not found' });
        }
        const before = (await resources.get(settingsResource)).settings.defaultGroups ?? [];
        const others = before.filter((path) => path !== group.name);
        const defaultGroups = method === 'PUT' ? [...others, group.name] : others;
        if (defaultGroups.length === before.length) return;
        await writeResource(resources, settingsResource, undefined, { by: 'api', settings: { defaultGroups } });
      }),
  });
}

export const defaultGroupRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: PATH,
    needs: 'realm:read',
    handle: async ({ realm }) =>
      realm.settings.defaultGroups
        .flatMap((path) => realm.roleGraph.groups.get(path) ?? [])
        .map((group) => showGroup(realm, group)),
  }),
  changeRoute('PUT'),
  changeRoute('DELETE'),
];
