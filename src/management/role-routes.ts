import { z } from 'zod';
import { roleSchema } from '../config/realm.js';
import { clientResource } from '../config/resources/client.js';
import { type RoleSettings, roleResource } from '../config/resources/role.js';
import { clientRoleId } from '../config/role-id.js';
import { MAX_MEMBERSHIPS, roleId } from '../config/user.js';
import { name } from '../config/values.js';
import { optionalText, texts } from '../http/reply-fields.js';
import { once } from '../realms/receipts.js';
import { nameTaken } from '../realms/resources/names.js';
import { writeResource } from '../realms/resources/write.js';
import { editResources } from '../realms/setup/edit.js';
import { BadFields } from '../telemetry/errors.js';
import { addressable, repeatableOf } from './input.js';
import { managedBy } from './replies.js';
import { answer, deleteRoute, type Exposed, getCurrent, listRoute, shown, showRoute } from './resource-routes.js';
import { type Route, route } from './route.js';

const ROLES = '/realms/:realm/roles';

export const roleList = z.array(roleId).max(MAX_MEMBERSHIPS);

const newRole = roleSchema.extend({
  name: addressable(roleSchema.shape.name),
  client: name.optional().describe('Left out: a realm role.'),
  includes: roleList.default([]),
});

export const roleView = z.object({
  id: z.string().describe('Its name, or `client:name`.'),
  name: z.string(),
  client: optionalText,
  includes: texts,
  managedBy,
});

const roles: Exposed<RoleSettings, z.output<typeof roleView>> = {
  definition: roleResource,
  path: `${ROLES}/:id`,
  view: roleView,
  show: ({ name, ownName, parent, settings }, managedBy) => ({
    id: name,
    name: ownName,
    client: parent ?? null,
    includes: settings.includes,
    managedBy,
  }),
};

export const roleRoutes: Route[] = [
  listRoute(roles, "List the realm's roles and its clients'"),
  route({
    method: 'POST',
    path: ROLES,
    summary: 'Make a role',
    body: newRole,
    reply: roleView,
    creates: true,
    handle: ({ realm, body: { name: ownName, client: parent, includes }, request }) =>
      editResources(realm, async (resources) => {
        const name = parent === undefined ? ownName : clientRoleId(parent, ownName);
        await once(realm, resources.transaction, repeatableOf(request), async () => {
          if (await resources.has(roleResource.kind, name)) throw nameTaken(roleResource);
          if (parent !== undefined && !(await resources.has(clientResource.kind, parent))) {
            throw new BadFields('unknown_client', [{ field: 'client', detail: 'the realm has no such client' }]);
          }
          await writeResource(resources, roleResource, { name, parent }, { by: 'api', settings: { includes } });
          return name;
        });
        return shown(roles, resources, await resources.get(roleResource, name));
      }),
  }),
  showRoute(roles, 'Show a role'),
  route({
    method: 'PATCH',
    path: roles.path,
    summary: 'Set the roles that a role includes',
    body: z.strictObject({ includes: roleList }),
    reply: roleView,
    versioned: true,
    handle: (call) =>
      editResources(call.realm, async (resources) => {
        const { name } = await getCurrent(roles, call, resources);
        return answer(
          roles,
          call.reply,
          resources,
          await writeResource(resources, roleResource, name, { by: 'api', settings: call.body }),
        );
      }),
  }),
  deleteRoute(roles, 'Delete a role, and take it from its holders'),
];
