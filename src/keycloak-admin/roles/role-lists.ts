/** The lists of roles that calls take as their body, such as `[{ "id": "…", "name": "editor" }]`. */
import { z } from 'zod';
import { type RoleSettings, roleResource } from '../../config/resources/role.js';
import { clientRoleId } from '../../config/role-id.js';
import { MAX_MEMBERSHIPS, roleId } from '../../config/user.js';
import { mapInSlices } from '../../queues/time-slice.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { KeycloakError } from '../errors.js';

export const roleList = z.array(z.object({ id: roleId.nullish(), name: roleId.nullish() })).max(MAX_MEMBERSHIPS);

export type RoleList = z.output<typeof roleList>;

/** The realm, or one of its clients. */
export interface Container {
  client: string | undefined;
}

export function nameIn({ client }: Container, ownName: string): string {
  return client === undefined ? ownName : clientRoleId(client, ownName);
}

export function unknownRole(error: string): KeycloakError {
  return new KeycloakError(404, 'unknown_role', 'The realm has no such role.', { error });
}

/** A realm role may be named `shop:editor`, and is then none of that client's. */
export async function findIn(
  resources: Resources,
  container: Container,
  ownName: string,
): Promise<Resource<RoleSettings> | undefined> {
  const role = await resources.find(roleResource, nameIn(container, ownName));
  return role?.parent === container.client ? role : undefined;
}

/**
 * Gives the roles' full names, or throws if one is unknown. Keycloak wants a role's id for some calls, its name for others,
 * and both for most. Here either will do, and whatever is sent must fit.
 *
 * @param container Left out: the roles may be anyone's, and only ids count.
 */
export function rolesListed(resources: Resources, list: RoleList, container?: Container): Promise<string[]> {
  return mapInSlices(list, async ({ id, name }) => {
    const role = id ? await resources.findByUid(roleResource, id) : undefined;
    if (!container) {
      if (role) return role.name;
      throw unknownRole('Could not find composite role');
    }
    const named = name ? await findIn(resources, container, name) : role;
    if (named && named.parent === container.client && (!id || named.key === role?.key)) return named.name;
    throw unknownRole('Role not found');
  });
}
