import { z } from 'zod';
import { groupSchema } from '../config/realm.js';
import { texts } from '../http/reply-fields.js';
import type { GroupRecord } from '../realms/kinds/setup.js';
import type { Realm } from '../realms/realm.js';
import { once } from '../realms/receipts.js';
import type { Declarations } from '../realms/setup/declarations.js';
import { type Editing, editSetup, shrinkSetup } from '../realms/setup/edit.js';
import { addGroup, changeGroup, deleteGroup } from '../realms/setup/edit-roles.js';
import { existing, managerOf, readSetup, type Setup } from '../realms/setup/setup.js';
import { addressable, pageOf, repeatableOf, searchQuery } from './input.js';
import { listReply, managedBy } from './replies.js';
import { roleList } from './role-routes.js';
import { type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

const GROUPS = '/realms/:realm/groups';

const newGroup = groupSchema.extend({ name: addressable(groupSchema.shape.name), roles: roleList.optional() });

export const groupView = z.object({
  name: z.string().describe('Its path. In a URL, write its slashes as `%2F`.'),
  roles: texts,
  attributes: z.record(z.string(), texts),
  managedBy,
});

function find({ groups }: Setup, path: string): GroupRecord {
  return existing(groups.get(path), 'group');
}

function show(setup: Setup, path: string): z.output<typeof groupView> {
  const { roles, declaredRoles, attributes, declaredAttributes } = find(setup, path);
  return {
    name: path,
    roles: [...new Set([...roles, ...declaredRoles])].sort(),
    attributes: { ...attributes, ...declaredAttributes },
    managedBy: managerOf(setup, ['groups', path]),
  };
}

export function groupRoutes(declarations: Declarations): Route[] {
  const read = (realm: Realm): Promise<Setup> => readSetup(realm, declarations.templates);
  const editing = (realm: Realm, path: string): Editing => ({
    realm,
    templates: declarations.templates,
    part: ['groups', path],
  });
  const one = { path: `${GROUPS}/:name`, versioned: true } as const;

  return [
    route({
      method: 'GET',
      path: GROUPS,
      summary: 'List groups',
      query: searchQuery,
      reply: listReply(groupView),
      async handle({ realm, query }) {
        const setup = await read(realm);
        const page = pageOf([...setup.groups.values()], query);
        return { ...page, items: page.items.map(({ id }) => show(setup, id)) };
      },
    }),
    route({
      method: 'POST',
      path: GROUPS,
      summary: 'Make a group, and those above it',
      body: newGroup,
      example: { name: 'eng/web', attributes: { floor: '2' } },
      reply: groupView,
      creates: true,
      async handle({ realm, body: { name, ...settings }, request }) {
        const after = await editSetup(editing(realm, name), (transaction, setup) =>
          once(realm, transaction, repeatableOf(request), async () => {
            await addGroup(transaction, setup, name, settings);
            return name;
          }),
        );
        return show(after, name);
      },
    }),
    route({
      ...one,
      method: 'GET',
      summary: 'Show a group',
      reply: groupView,
      handle: async ({ realm, params, reply }) => withVersion(reply, show(await read(realm), params.name)),
    }),
    route({
      ...one,
      method: 'PATCH',
      summary: "Replace a group's roles or attributes",
      body: newGroup.omit({ name: true }),
      reply: groupView,
      async handle({ realm, params: { name }, body, request, reply }) {
        const after = await editSetup(editing(realm, name), (transaction, setup) => {
          requireVersion(request, show(setup, name));
          return changeGroup(transaction, setup, find(setup, name), body);
        });
        return withVersion(reply, show(after, name));
      },
    }),
    route({
      ...one,
      method: 'DELETE',
      summary: 'Delete a group, and take its members out',
      handle: ({ realm, params: { name }, request }) =>
        shrinkSetup(editing(realm, name), (transaction, setup) => {
          requireVersion(request, show(setup, name));
          return deleteGroup(transaction, setup, find(setup, name));
        }),
    }),
  ];
}
