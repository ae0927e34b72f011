import { type GroupSettings, groupResource } from '../../config/resources/group.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import type { Group } from '../../realms/roles/role-graph.js';
import { inByteOrder } from '../../store/queries/page.js';
import { KeycloakError } from '../errors.js';
import { REALM } from '../route.js';

export const GROUPS = `${REALM}/groups` as const;
export const GROUP = `${GROUPS}/:id` as const;

/** Keycloak lists groups by their own names. */
export function inOrder(first: Group, second: Group): number {
  return inByteOrder(first.ownName, second.ownName) || inByteOrder(first.id, second.id);
}

export function unknownGroup(error = 'Could not find group by id'): KeycloakError {
  return new KeycloakError(404, 'unknown_group', 'The realm has no such group.', { error });
}

/** @param error Keycloak's words for it, if it is missing. */
export async function groupWithId(resources: Resources, id: string, error?: string): Promise<Resource<GroupSettings>> {
  const group = await resources.findByUid(groupResource, id);
  if (group) return group;
  throw unknownGroup(error);
}
