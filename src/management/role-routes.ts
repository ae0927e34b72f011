import { z } from 'zod';
import { roleSchema } from '../config/realm.js';
import { clientRoleId } from '../config/role-id.js';
import { MAX_MEMBERSHIPS, roleId } from '../config/user.js';
import { name } from '../config/values.js';
import { optionalText, texts } from '../http/reply-fields.js';
import type { RoleRecord } from '../realms/kinds/setup.js';
import type { Realm } from '../realms/realm.js';
import { once } from '../realms/receipts.js';
import type { Declarations } from '../realms/setup/declarations.js';
import { type Editing, editSetup, shrinkSetup } from '../realms/setup/edit.js';
import { addRole, changeRole, deleteRole } from '../realms/setup/edit-roles.js';
import { existing, managerOf, readSetup, type Setup } from '../realms/setup/setup.js';
import { addressable, pageOf, repeatableOf, searchQuery } from './input.js';
import { listReply, managedBy } from './replies.js';
import { type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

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

function find({ roles }: Setup, id: string): RoleRecord {
  return existing(roles.get(id), 'role');
}

function show(setup: Setup, id: string): z.output<typeof roleView> {
  const { identity, includes, declaredIncludes } = find(setup, id);
  return {
    id,
    name: identity.name,
    client: identity.client ?? null,
    includes: [...new Set([...includes, ...declaredIncludes])].sort(),
    managedBy: managerOf(setup, ['roles', id]),
  };
}

export function roleRoutes(declarations: Declarations): Route[] {
  const read = (realm: Realm): Promise<Setup> => readSetup(realm, declarations.templates);
  const editing = (realm: Realm, id: string): Editing => ({
    realm,
    templates: declarations.templates,
    part: ['roles', id],
  });
  const one = { path: `${ROLES}/:id`, versioned: true } as const;

  return [
    route({
      method: 'GET',
      path: ROLES,
      summary: "List the realm's roles and its clients'",
      query: searchQuery,
      reply: listReply(roleView),
      async handle({ realm, query }) {
        const setup = await read(realm);
        const page = pageOf([...setup.roles.values()], query);
        return { ...page, items: page.items.map(({ id }) => show(setup, id)) };
      },
    }),
    route({
      method: 'POST',
      path: ROLES,
      summary: 'Make a role',
      body: newRole,
      reply: roleView,
      creates: true,
      async handle({ realm, body: { includes, ...identity }, request }) {
        const id = identity.client === undefined ? identity.name : clientRoleId(identity.client, identity.name);
        const after = await editSetup(editing(realm, id), (transaction, setup) =>
          once(realm, transaction, repeatableOf(request), async () => {
            await addRole(transaction, setup, { id, identity, includes });
            return id;
          }),
        );
        return show(after, id);
      },
    }),
    route({
      ...one,
      method: 'GET',
      summary: 'Show a role',
      reply: roleView,
      handle: async ({ realm, params, reply }) => withVersion(reply, show(await read(realm), params.id)),
    }),
    route({
      ...one,
      method: 'PATCH',
      summary: 'Set the roles that a role includes',
      body: z.strictObject({ includes: roleList }),
      reply: roleView,
      async handle({ realm, params: { id }, body, request, reply }) {
        const after = await editSetup(editing(realm, id), (transaction, setup) => {
          requireVersion(request, show(setup, id));
          return changeRole(transaction, setup, find(setup, id), body.includes);
        });
        return withVersion(reply, show(after, id));
      },
    }),
    route({
      ...one,
      method: 'DELETE',
      summary: 'Delete a role, and take it from its holders',
      handle: ({ realm, params: { id }, request }) =>
        shrinkSetup(editing(realm, id), (transaction, setup) => {
          requireVersion(request, show(setup, id));
          return deleteRole(transaction, setup, find(setup, id));
        }),
    }),
  ];
}
