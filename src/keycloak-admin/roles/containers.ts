/** A role belongs to the realm or to a client, which Keycloak calls its container. */
import type { Permission } from '../../config/admin-roles.js';
import { clientResource } from '../../config/resources/client.js';
import { roleResource } from '../../config/resources/role.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { resourceId } from '../../realms/kinds/resources.js';
import type { Realm } from '../../realms/realm.js';
import type { Resources } from '../../realms/resources/resources.js';
import { inByteOrder } from '../../store/queries/page.js';
import { clientAt } from '../clients/finding.js';
import type { Container } from './role-lists.js';

/** @param params A path's, whose `client` is a client's id in the API. Without one, the container is the realm. */
export async function containerAt(resources: Resources, params: unknown, error?: string): Promise<Container> {
  const { client: uid } = params as { client?: string };
  return { client: uid === undefined ? undefined : (await clientAt(resources, uid, error)).name };
}

export function permissionFor({ client }: Container, action: 'read' | 'write'): Permission {
  return `${client === undefined ? 'realm' : 'clients'}:${action}`;
}

/** Those of the names whose roles are the container's, in order. */
export function within({ roleGraph }: Realm, { client }: Container, names: Iterable<string>): string[] {
  return [...names].filter((name) => roleGraph.roles.get(name)?.identity.client === client).sort(inByteOrder);
}

/** The full names of all the container's roles, in order. */
export async function rolesIn(realm: Realm, resources: Resources, { client }: Container): Promise<string[]> {
  if (client !== undefined) {
    const id = resourceId(clientResource.kind, await resources.keyFor(clientResource.kind, client));
    return (await resources.childrenOf(id)).map(({ identity }) => identity.name).sort(inByteOrder);
  }
  const { roles, cache } = realm.roleGraph;
  const names: string[] = [];
  for (const name of roles.keys()) {
    await endOfSlice();
    if (cache.find(roleResource.kind, name)?.identity.parent === undefined) names.push(name);
  }
  return names.sort(inByteOrder);
}
