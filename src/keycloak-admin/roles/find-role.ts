/** The three paths that lead to a role: its name in the realm, its name in a client, and its id. */
import { type RoleSettings, roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { type RoleRepresentation, showRoleAt, showStandInRole } from '../../keycloak/show/role.js';
import { requirePermission } from '../../management/permissions.js';
import type { RealmCall, RealmPath } from '../../management/resources/exposure.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { REALM } from '../route.js';
import { containerAt, permissionFor } from './containers.js';
import { findIn, unknownRole } from './role-lists.js';

export const CONTAINER_PATHS: RealmPath[] = [`${REALM}/roles`, `${REALM}/clients/:client/roles`];
export const ROLE_PATHS: RealmPath[] = [
  ...CONTAINER_PATHS.map((path): RealmPath => `${path}/:role`),
  `${REALM}/roles-by-id/:id`,
];

/** Which permission a role's calls need depends on its container, so `roleAt` checks that. */
export const CHECKED_LATER = { needs: 'outline:read' } as const;

export interface FoundRole {
  shown: RoleRepresentation;
  includes: string[];
  /** Missing for the role that stands in for `defaultRoles`. */
  resource?: Resource<RoleSettings>;
}

async function find(resources: Resources, params: { id?: string; role?: string }): Promise<FoundRole | undefined> {
  const { id, role: name = '' } = params;
  const container = await containerAt(resources, params);
  const resource = await (id ? resources.findByUid(roleResource, id) : findIn(resources, container, name));
  if (resource) return { resource, shown: await showRoleAt(resources, resource), includes: resource.settings.includes };
  const settings = await resources.get(settingsResource);
  const shown = container.client === undefined ? await showStandInRole(resources, settings) : undefined;
  const isMeant = shown && (id ? shown.id === id : shown.name === name);
  return isMeant ? { shown, includes: settings.settings.defaultRoles ?? [] } : undefined;
}

/** The role that the call's path names, if the caller may do this with it. */
export async function roleAt(call: RealmCall, resources: Resources, action: 'read' | 'write'): Promise<FoundRole> {
  const params = call.params as { id?: string; client?: string };
  const require = (client: string | undefined): void =>
    requirePermission(call.caller, permissionFor({ client }, action), call.realm.name);
  // A name must not be told from an unknown one by those who may not see it.
  if (!params.id) require(params.client);
  const found = await find(resources, params);
  if (!found) throw unknownRole(params.id ? 'Could not find role with id' : 'Could not find role');
  require(found.resource?.parent);
  return found;
}
