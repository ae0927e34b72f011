import { z } from 'zod';
import { roleSchema } from '../../config/realm.js';
import { clientResource } from '../../config/resources/client.js';
import { type RoleSettings, roleResource } from '../../config/resources/role.js';
import { clientRoleId } from '../../config/role-id.js';
import { MAX_MEMBERSHIPS, roleId } from '../../config/user.js';
import { name } from '../../config/values.js';
import { optionalText, texts } from '../../http/reply-fields.js';
import { roleTerm } from '../../realms/kinds/user-terms.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { readResources } from '../../realms/setup/edit.js';
import { BadFields } from '../../telemetry/errors.js';
import { addressable } from '../input.js';
import { type Route, route } from '../route.js';
import { holderList, holdersQuery, userListReply } from '../user-lists.js';
import { DESCRIBED_VIEW, descriptionChange, replacingAttributes } from './described.js';
import { COMMON_FIELDS, type Exposure, pathOf } from './exposure.js';
import { deleteRoute, patchRoute, postRoute, routesOf } from './routes.js';

export const roleList = z.array(roleId).max(MAX_MEMBERSHIPS);

const newRole = roleSchema.extend({
  name: addressable(roleSchema.shape.name),
  client: name.optional().describe('Left out: a realm role.'),
  includes: roleList.default([]),
});

const changes = z
  .strictObject({
    name: newRole.shape.name.describe("Its holders keep it under a new name. A client's role stays that client's."),
    description: descriptionChange,
    includes: roleList,
    attributes: roleSchema.shape.attributes,
  })
  .partial();

export const roleView = z.object({
  id: z.string().describe('Its name, or `client:name`.'),
  name: z.string(),
  client: optionalText,
  includes: texts,
  ...DESCRIBED_VIEW,
  ...COMMON_FIELDS,
});

const roles: Exposure<RoleSettings, z.output<typeof roleView>> = {
  definition: roleResource,
  path: pathOf(roleResource, 'id'),
  view: roleView,
  show: ({ name, ownName, parent, settings }, common) => ({
    id: name,
    name: ownName,
    client: parent ?? null,
    includes: settings.includes,
    description: settings.description ?? null,
    attributes: settings.attributes ?? {},
    ...common,
  }),
};

function idOf(client: string | undefined, ownName: string): string {
  return client === undefined ? ownName : clientRoleId(client, ownName);
}

/** `shop:r2` for a role of `shop` is most likely an id sent as a name, unless the role's name starts that way already. */
function idAfterRename({ parent, ownName }: Resource<RoleSettings>, name: string): string {
  const prefix = idOf(parent, '');
  if (!name.startsWith(prefix) || ownName.startsWith(prefix)) return idOf(parent, name);
  const detail = `is only the part after "${prefix}", so send "${name.slice(prefix.length)}"`;
  throw new BadFields('invalid_input', [{ field: 'name', detail }]);
}

export const roleRoutes: Route[] = routesOf(roles, [
  postRoute(roles, {
    summary: 'Make a role',
    body: newRole,
    async plan({ body: { name, client, ...settings } }, resources) {
      if (client !== undefined && !(await resources.has(clientResource.kind, client))) {
        throw new BadFields('unknown_client', [{ field: 'client', detail: 'the realm has no such client' }]);
      }
      return { name: idOf(client, name), parent: client, settings };
    },
  }),
  patchRoute(roles, {
    summary: 'Rename a role, or replace its description, its attributes or the roles that it includes',
    body: changes,
    edit: ({ body: { name, attributes, ...settings } }, before) => ({
      name: name && idAfterRename(before, name),
      settings: { ...settings, attributes: replacingAttributes(before, attributes) },
    }),
  }),
  deleteRoute(roles, { summary: 'Delete a role, and take it from its holders' }),
  route({
    method: 'GET',
    path: '/realms/:realm/roles/:id/holders',
    summary: 'List the users who were given a role directly',
    needs: 'users:read',
    query: holdersQuery,
    reply: userListReply,
    async handle({ realm, params, query }) {
      const { key } = await readResources(realm, (resources) => resources.get(roleResource, params.id));
      return holderList(realm, roleTerm(key), query);
    },
  }),
]);
