/** Makes, moves, changes and deletes groups. */
import type { z } from 'zod';
import type { Name } from '../../config/resources/definition.js';
import { type GroupSettings, groupResource } from '../../config/resources/group.js';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { showGroup } from '../../keycloak/show/group.js';
import { badInput } from '../../management/input.js';
import type { RealmCall } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { deleteDespiteUses } from '../../realms/resources/delete.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import { representationOf } from '../body.js';
import { KeycloakError } from '../errors.js';
import { describedBody, describedEdits } from '../roles/described.js';
import { adminRoute, Created } from '../route.js';
import { GROUP, GROUPS, groupWithId } from './find-group.js';
import { accessOf } from './trees.js';

const sentGroup = representationOf('group', describedBody);
type Body = z.output<typeof sentGroup>;
type Found = Resource<GroupSettings>;

function invalid(errorMessage: string): KeycloakError {
  return new KeycloakError(400, 'invalid_input', `${errorMessage}.`, { errorMessage });
}

function nameOf({ name }: Body): string {
  if (name) return name;
  throw invalid('Group name is missing');
}

/** A slash in a group's own name makes no parent, as in Keycloak. @param sort What Keycloak calls a group that is in the way. */
async function freePlace(
  resources: Resources,
  parent: string | undefined,
  ownName: string,
  sort: string,
): Promise<Name> {
  const name = parent === undefined ? ownName : `${parent}/${ownName}`;
  if (name.length > MAX_NAME_LENGTH) {
    throw badInput([{ path: ['name'], message: `would make a path of over ${MAX_NAME_LENGTH} characters` }]);
  }
  if (!(await resources.has(groupResource.kind, name))) return { name, parent };
  const errorMessage = `${sort} group named '${ownName}' already exists.`;
  throw new KeycloakError(409, 'group_exists', 'The realm has a group with that path.', { errorMessage });
}

/** With an `id`, the body names a group that is to move here, and nothing else in it counts. */
async function makeOrMove(call: RealmCall<Body>, resources: Resources, parent?: Found): Promise<Created | undefined> {
  const [{ body, realm }, sort] = [call, parent ? 'Sibling' : 'Top level'];
  const ownName = nameOf(body);
  if (body.id) {
    const moved = await groupWithId(resources, body.id, 'Could not find child by id');
    if (moved.parent === parent?.name || moved.key === parent?.key) return undefined;
    const name = await freePlace(resources, parent?.name, moved.ownName, sort);
    await writeResource(resources, groupResource, moved.name, { by: 'api', name });
    return undefined;
  }
  const place = await freePlace(resources, parent?.name, ownName, sort);
  const edits = { by: 'api', settings: describedEdits({}, body) ?? {} } as const;
  const { record, settings } = await writeResource(resources, groupResource, place, edits);
  if (!parent) return new Created(record.uid);
  const { description, attributes, roles } = settings;
  const shown = showGroup(
    realm,
    { id: place.name, parent: parent.name, ownName, description, attributes, roles },
    false,
  );
  return new Created(record.uid, { parent: '/groups', body: { ...shown, id: record.uid, access: accessOf(call) } });
}

export const editRoutes: Route[] = [
  adminRoute({
    method: 'POST',
    path: GROUPS,
    body: sentGroup,
    handle: (call) => editResources(call.realm, (resources) => makeOrMove(call, resources)),
  }),
  adminRoute({
    method: 'POST',
    path: `${GROUP}/children`,
    body: sentGroup,
    handle: (call) =>
      editResources(call.realm, async (resources) =>
        makeOrMove(call, resources, await groupWithId(resources, call.params.id)),
      ),
  }),
  adminRoute({
    method: 'PUT',
    path: GROUP,
    body: sentGroup,
    handle: ({ realm, params, body }) =>
      editResources(realm, async (resources) => {
        const group = await groupWithId(resources, params.id);
        const [ownName, settings] = [nameOf(body), describedEdits(group.settings, body)];
        if (body.id && body.id !== params.id) throw invalid('Invalid group id');
        const isRenamed = ownName !== group.ownName.trim();
        const name = isRenamed ? await freePlace(resources, group.parent, ownName, 'Sibling') : undefined;
        if (name || settings) await writeResource(resources, groupResource, group.name, { by: 'api', name, settings });
      }),
  }),
  adminRoute({
    method: 'DELETE',
    path: GROUP,
    handle: ({ realm, params }) =>
      editResources(realm, async (resources) =>
        deleteDespiteUses(resources, groupResource, await groupWithId(resources, params.id)),
      ),
  }),
];
