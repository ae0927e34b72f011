/** Lists, makes, reads, changes and deletes roles. */
import { z } from 'zod';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { MAX_MEMBERSHIPS, roleId } from '../../config/user.js';
import { flag } from '../../keycloak/read/export-values.js';
import { isDefaultRole, showRoles, showStandInRole } from '../../keycloak/show/role.js';
import { addressable, parse } from '../../management/input.js';
import { forbidden, may } from '../../management/permissions.js';
import type { RealmCall, RealmPath } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { deleteDespiteUses } from '../../realms/resources/delete.js';
import type { Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources, readResources } from '../../realms/setup/edit.js';
import { representationOf } from '../body.js';
import { KeycloakError } from '../errors.js';
import { windowOf } from '../query.js';
import { adminRoute, Created } from '../route.js';
import { requireMayInclude } from './composites.js';
import { containerAt, permissionFor, rolesIn } from './containers.js';
import { describedBody, describedEdits } from './described.js';
import { CHECKED_LATER, CONTAINER_PATHS, ROLE_PATHS, roleAt } from './find-role.js';
import { bounded, searchQuery } from './lists.js';
import { type Container, findIn, nameIn } from './role-lists.js';

const names = z.array(roleId).max(MAX_MEMBERSHIPS);
const newRole = describedBody.extend({
  composite: flag.nullable(),
  composites: z.object({ realm: names.nullish(), client: z.record(z.string(), names).nullish() }).nullish(),
});
const inPath = z.object({ name: addressable(z.string()) });

function nameOf({ name }: z.output<typeof describedBody>): string {
  if (name) return parse(inPath, { name }).name;
  throw new KeycloakError(400, 'invalid_input', 'A role needs a name.', { error: 'role has no name' });
}

function refuseAsDefault(name: string, what: string): KeycloakError {
  const errorMessage = `${name} is default role of the realm and cannot be ${what}.`;
  return new KeycloakError(400, 'default_role', 'Every new user gets this role.', { errorMessage });
}

/** The role that stands in for `defaultRoles` has its name too. */
async function isTaken(resources: Resources, name: string): Promise<boolean> {
  if (await resources.has(roleResource.kind, name)) return true;
  return (await showStandInRole(resources, await resources.get(settingsResource)))?.name === name;
}

/** As in Keycloak, `composites` counts only beside `composite: true`. */
async function includedBy(
  resources: Resources,
  { composite, composites }: z.output<typeof newRole>,
): Promise<string[]> {
  const lists: [string | undefined, string[]][] = [
    [undefined, composites?.realm ?? []],
    ...Object.entries(composites?.client ?? {}),
  ];
  const included: string[] = [];
  for (const [client, ownNames] of composite ? lists : []) {
    for (const name of ownNames) {
      await endOfSlice();
      const role = await findIn(resources, { client }, name);
      const errorMessage = `${client === undefined ? 'Realm' : 'Client'} Role with name ${name} does not exist`;
      if (!role) throw new KeycloakError(404, 'unknown_role', 'The realm has no such role.', { errorMessage });
      included.push(role.name);
    }
  }
  return [...new Set(included)];
}

/** Those who give roles to users, themselves or through a provider's rules, may see which there are. */
function requireMayList({ caller, realm, params }: RealmCall, isBrief: boolean): void {
  const viewing = permissionFor({ client: Reflect.get(params, 'client') }, 'read');
  const enough = isBrief ? ([viewing, 'users:write', 'providers:write'] as const) : [viewing];
  if (!enough.some((permission) => may(caller, permission, realm.name))) throw forbidden();
}

async function matching(
  { realm }: RealmCall,
  resources: Resources,
  container: Container,
  search = '',
): Promise<string[]> {
  const all = await rolesIn(realm, resources, container);
  if (search === '') return all;
  const [wanted, found] = [search.toLowerCase(), [] as string[]];
  for (const name of all) {
    await endOfSlice();
    const role = realm.roleGraph.roles.get(name);
    if ([role?.identity.name, role?.description].some((text) => text?.toLowerCase().includes(wanted))) found.push(name);
  }
  return found;
}

function containerRoutes(path: RealmPath): Route[] {
  return [
    adminRoute({
      method: 'GET',
      path,
      ...CHECKED_LATER,
      query: searchQuery,
      handle: (call) =>
        readResources(call.realm, async (resources) => {
          const { search, first, max, briefRepresentation: isBrief = true } = call.query;
          requireMayList(call, isBrief);
          const found = await matching(call, resources, await containerAt(resources, call.params), search);
          // Keycloak ignores a `first` or a `max` that comes alone, and callers rely on getting every role then.
          const isPaged = search || (first !== undefined && max !== undefined);
          return showRoles(call.realm, bounded(isPaged ? found.slice(...windowOf(call.query)) : found), isBrief);
        }),
    }),
    adminRoute({
      method: 'POST',
      path,
      body: representationOf('role', newRole),
      handle: (call) =>
        editResources(call.realm, async (resources) => {
          const [container, ownName] = [await containerAt(resources, call.params), nameOf(call.body)];
          const name = nameIn(container, ownName);
          if (await isTaken(resources, name)) {
            const errorMessage = `Role with name ${ownName} already exists`;
            throw new KeycloakError(409, 'role_exists', 'The realm has a role of that name.', { errorMessage });
          }
          const includes = await includedBy(resources, call.body);
          requireMayInclude(call, includes);
          const settings = { ...describedEdits({}, call.body), includes };
          await writeResource(resources, roleResource, { name, parent: container.client }, { by: 'api', settings });
          return new Created(ownName);
        }),
    }),
  ];
}

function roleRoutes(path: RealmPath): Route[] {
  return [
    adminRoute({
      method: 'GET',
      path,
      ...CHECKED_LATER,
      handle: (call) => readResources(call.realm, async (resources) => (await roleAt(call, resources, 'read')).shown),
    }),
    adminRoute({
      method: 'PUT',
      path,
      ...CHECKED_LATER,
      body: representationOf('role', describedBody),
      handle: (call) =>
        editResources(call.realm, async (resources) => {
          const { resource, shown } = await roleAt(call, resources, 'write');
          const [ownName, settings] = [nameOf(call.body), describedEdits(shown, call.body)];
          if (ownName === shown.name && !settings) return;
          if (!resource) throw refuseAsDefault(shown.name, 'changed');
          const name = nameIn({ client: resource.parent }, ownName);
          if (name !== resource.name && (await isTaken(resources, name))) {
            throw new KeycloakError(409, 'role_exists', 'The realm has a role of that name.', { error: 'conflict' });
          }
          await writeResource(resources, roleResource, resource.name, { by: 'api', name, settings });
        }),
    }),
    adminRoute({
      method: 'DELETE',
      path,
      ...CHECKED_LATER,
      handle: (call) =>
        editResources(call.realm, async (resources) => {
          const { resource, shown } = await roleAt(call, resources, 'write');
          if (!resource || isDefaultRole(call.realm.settings, resource.name))
            throw refuseAsDefault(shown.name, 'removed');
          await deleteDespiteUses(resources, roleResource, resource);
        }),
    }),
  ];
}

export const ownRoutes: Route[] = [...CONTAINER_PATHS.flatMap(containerRoutes), ...ROLE_PATHS.flatMap(roleRoutes)];
