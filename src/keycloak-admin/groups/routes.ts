import { groupResource } from '../../config/resources/group.js';
import { roleResource } from '../../config/resources/role.js';
import type { Route } from '../../management/route.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import { requireFewEnough } from '../../realms/users/memberships.js';
import { mappingRoutes } from '../roles/mappings.js';
import { editRoutes } from './edits.js';
import { GROUP, groupWithId } from './find-group.js';
import { treeRoutes } from './trees.js';

const roleMappingRoutes = mappingRoutes({
  path: `${GROUP}/role-mappings`,
  grantedWith: 'users:write',
  async read({ realm: { roleGraph }, params }, resources) {
    const { name, settings } = await groupWithId(resources, Reflect.get(params, 'id'));
    return { given: settings.roles, effective: roleGraph.expand(roleGraph.ofGroups([name])) };
  },
  write: ({ realm, params }, wanted) =>
    editResources(realm, async (resources) => {
      const { name, settings } = await groupWithId(resources, Reflect.get(params, 'id'));
      const roles = await wanted(resources, settings.roles);
      if (roles.length === settings.roles.length) return;
      requireFewEnough('group', roleResource, settings.roles, roles);
      await writeResource(resources, groupResource, name, { by: 'api', settings: { roles } });
    }),
});

export const groupRoutes: Route[] = [...treeRoutes, ...editRoutes, ...roleMappingRoutes];
