/** Roles as Keycloak represents them. They come from the realm in memory, so a long list costs no reads. */

import { clientResource } from '../../config/resources/client.js';
import { roleResource } from '../../config/resources/role.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { realmKind } from '../../realms/kinds/realm-record.js';
import { resourceId, resourceKind } from '../../realms/kinds/resources.js';
import type { Realm } from '../../realms/realm.js';
import type { Role } from '../../realms/roles/role-graph.js';

export interface RoleRepresentation {
  id: string;
  name: string;
  description: string | undefined;
  composite: boolean;
  clientRole: boolean;
  /** The id of its client, or of the realm. */
  containerId: string;
  attributes: Record<string, string[]> | undefined;
}

/** How a user, a group or a composite names its roles in an export. */
export interface RoleNames {
  realmRoles: string[];
  clientRoles: Record<string, string[]>;
}

/** @param isBrief Leaves out the attributes. */
export function showRole(role: Role, id: string, containerId: string, isBrief: boolean): RoleRepresentation {
  const { identity, description, includes, attributes = {} } = role;
  return {
    id,
    name: identity.name,
    description,
    composite: includes.length > 0,
    clientRole: identity.client !== undefined,
    containerId,
    attributes: isBrief ? undefined : attributes,
  };
}

async function containerIdOf({ store, name }: Realm, clientKey: string | undefined): Promise<string> {
  const reading =
    clientKey === undefined
      ? store.get(realmKind, name)
      : store.get(resourceKind, resourceId(clientResource.kind, clientKey));
  return (await reading)?.uid ?? '';
}

/** In the order given. @param names Such as `admin` or `shop:editor`. Those that the realm lacks are left out. */
export async function showRoles(realm: Realm, names: Iterable<string>, isBrief = true): Promise<RoleRepresentation[]> {
  const { roles, cache } = realm.roleGraph;
  const containerIds = new Map<string | undefined, string>();
  const shown: RoleRepresentation[] = [];
  for (const name of names) {
    await endOfSlice();
    const [role, record] = [roles.get(name), cache.find(roleResource.kind, name)];
    if (!role || !record) continue;
    const { parent } = record.identity;
    const containerId = containerIds.get(parent) ?? (await containerIdOf(realm, parent));
    containerIds.set(parent, containerId);
    shown.push(showRole(role, record.uid, containerId, isBrief));
  }
  return shown;
}

export function showRoleNames({ roleGraph }: Pick<Realm, 'roleGraph'>, names: Iterable<string>): RoleNames {
  const { realm, byClient } = roleGraph.sort(names);
  return { realmRoles: realm, clientRoles: Object.fromEntries(byClient) };
}
