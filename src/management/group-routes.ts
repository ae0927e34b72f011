import { z } from 'zod';
import { groupSchema } from '../config/realm.js';
import { type GroupSettings, groupResource } from '../config/resources/group.js';
import { texts } from '../http/reply-fields.js';
import { once } from '../realms/receipts.js';
import { nameTaken } from '../realms/resources/names.js';
import type { Resource } from '../realms/resources/resource.js';
import { writeResource } from '../realms/resources/write.js';
import { editResources } from '../realms/setup/edit.js';
import { addressable, repeatableOf } from './input.js';
import { managedBy } from './replies.js';
import { answer, deleteRoute, type Exposed, getCurrent, listRoute, shown, showRoute } from './resource-routes.js';
import { roleList } from './role-routes.js';
import { type Route, route } from './route.js';

const GROUPS = '/realms/:realm/groups';

const newGroup = groupSchema.extend({ name: addressable(groupSchema.shape.name), roles: roleList.optional() });

export const groupView = z.object({
  name: z.string().describe('Its path. In a URL, write its slashes as `%2F`.'),
  roles: texts,
  attributes: z.record(z.string(), texts),
  managedBy,
});

const groups: Exposed<GroupSettings, z.output<typeof groupView>> = {
  definition: groupResource,
  path: `${GROUPS}/:name`,
  view: groupView,
  show: ({ name, settings: { roles, attributes = {} } }, managedBy) => ({ name, roles, attributes, managedBy }),
};

/** The edit that leaves a group with these attributes and no others. */
function replacing(
  { settings }: Resource<GroupSettings>,
  attributes: GroupSettings['attributes'],
): GroupSettings['attributes'] {
  const cleared = Object.keys(settings.attributes ?? {}).map((name) => [name, null]);
  return attributes && { ...Object.fromEntries(cleared), ...attributes };
}

export const groupRoutes: Route[] = [
  listRoute(groups, 'List groups'),
  route({
    method: 'POST',
    path: GROUPS,
    summary: 'Make a group, and those above it',
    body: newGroup,
    example: { name: 'eng/web', attributes: { floor: '2' } },
    reply: groupView,
    creates: true,
    handle: ({ realm, body: { name, ...settings }, request }) =>
      editResources(realm, async (resources) => {
        await once(realm, resources.transaction, repeatableOf(request), async () => {
          if (await resources.has(groupResource.kind, name)) throw nameTaken(groupResource);
          await writeResource(resources, groupResource, name, { by: 'api', settings });
          return name;
        });
        return shown(groups, resources, await resources.get(groupResource, name));
      }),
  }),
  showRoute(groups, 'Show a group'),
  route({
    method: 'PATCH',
    path: groups.path,
    summary: "Replace a group's roles or attributes",
    body: newGroup.omit({ name: true }),
    reply: groupView,
    versioned: true,
    handle: (call) =>
      editResources(call.realm, async (resources) => {
        const before = await getCurrent(groups, call, resources);
        const settings = { roles: call.body.roles, attributes: replacing(before, call.body.attributes) };
        return answer(
          groups,
          call.reply,
          resources,
          await writeResource(resources, groupResource, before.name, { by: 'api', settings }),
        );
      }),
  }),
  deleteRoute(groups, 'Delete a group, and take its members out'),
];
