import { z } from 'zod';
import { groupSchema } from '../../config/realm.js';
import { type GroupSettings, groupResource } from '../../config/resources/group.js';
import { texts } from '../../http/reply-fields.js';
import { groupTerm } from '../../realms/kinds/user-terms.js';
import { readResources } from '../../realms/setup/edit.js';
import { addressable } from '../input.js';
import { type Route, route } from '../route.js';
import { holderList, holdersQuery, userListReply } from '../user-lists.js';
import { DESCRIBED_VIEW, descriptionChange, replacingAttributes } from './described.js';
import { COMMON_FIELDS, type Exposure, pathOf } from './exposure.js';
import { newPath } from './group-paths.js';
import { roleList } from './roles.js';
import { deleteRoute, patchRoute, postRoute, routesOf } from './routes.js';

const newGroup = groupSchema.extend({ name: addressable(groupSchema.shape.name), roles: roleList.optional() });

const changes = newGroup.extend({
  name: newGroup.shape.name
    .optional()
    .describe('A new path renames or moves it, with its members and the groups below.'),
  description: descriptionChange,
});

export const groupView = z.object({
  name: z.string().describe('Its path. In a URL, write its slashes as `%2F`.'),
  roles: texts,
  ...DESCRIBED_VIEW,
  ...COMMON_FIELDS,
});

const groups: Exposure<GroupSettings, z.output<typeof groupView>> = {
  definition: groupResource,
  path: pathOf(groupResource),
  view: groupView,
  show: ({ name, settings: { roles, description = null, attributes = {} } }, common) => ({
    name,
    roles,
    description,
    attributes,
    ...common,
  }),
};

export const groupRoutes: Route[] = routesOf(groups, [
  postRoute(groups, {
    summary: 'Make a group, and those above it',
    body: newGroup,
    example: { name: 'eng/web', attributes: { floor: '2' } },
    plan: async ({ body: { name, ...settings }, request }, resources) => ({
      name: await newPath(resources, name, request.body),
      settings,
    }),
  }),
  patchRoute(groups, {
    summary: 'Rename or move a group, or replace its description, roles or attributes',
    body: changes,
    edit: async ({ body: { name, attributes, ...settings }, request }, before, resources) => ({
      name: name && (await newPath(resources, name, request.body)),
      settings: { ...settings, attributes: replacingAttributes(before, attributes) },
    }),
  }),
  deleteRoute(groups, { summary: 'Delete a group, and take its members out' }),
  route({
    method: 'GET',
    path: '/realms/:realm/groups/:name/members',
    summary: "List a group's direct members",
    query: holdersQuery,
    reply: userListReply,
    async handle({ realm, params, query }) {
      const { key } = await readResources(realm, (resources) => resources.get(groupResource, params.name));
      return holderList(realm, groupTerm(key), query);
    },
  }),
]);
