/** Roles as Keycloak represents them. */

import { clientResource } from '../../config/resources/client.js';
import { type RoleSettings, roleResource } from '../../config/resources/role.js';
import type { Settings } from '../../config/resources/settings.js';
import { derivedId } from '../../crypto/secret.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { realmKind } from '../../realms/kinds/realm-record.js';
import { resourceId, resourceKind } from '../../realms/kinds/resources.js';
import type { Realm } from '../../realms/realm.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import type { Role } from '../../realms/roles/role-graph.js';
import type { Records } from '../../store/realm-store.js';

const DEFAULT_ROLE_PREFIX = 'default-roles-';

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

async function containerIdOf(
  store: Pick<Records, 'get'>,
  realm: string,
  clientKey: string | undefined,
): Promise<string> {
  const reading =
    clientKey === undefined
      ? store.get(realmKind, realm)
      : store.get(resourceKind, resourceId(clientResource.kind, clientKey));
  return (await reading)?.uid ?? '';
}

/**
 * In the order given. They come from the realm in memory, so a long list costs few reads.
 *
 * @param names Such as `admin` or `shop:editor`. Those that the realm lacks are left out.
 */
export async function showRoles(realm: Realm, names: Iterable<string>, isBrief = true): Promise<RoleRepresentation[]> {
  const { roles, cache } = realm.roleGraph;
  const containerIds = new Map<string | undefined, string>();
  const shown: RoleRepresentation[] = [];
  for (const name of names) {
    await endOfSlice();
    const [role, record] = [roles.get(name), cache.find(roleResource.kind, name)];
    if (!role || !record) continue;
    const { parent } = record.identity;
    const containerId = containerIds.get(parent) ?? (await containerIdOf(realm.store, realm.name, parent));
    containerIds.set(parent, containerId);
    shown.push(showRole(role, record.uid, containerId, isBrief));
  }
  return shown;
}

/** In full, as a transaction has it. */
export async function showRoleAt(
  { transaction }: Resources,
  role: Resource<RoleSettings>,
): Promise<RoleRepresentation> {
  const { name, ownName, parent, settings, record } = role;
  const containerId = await containerIdOf(transaction, transaction.realm, record.identity.parent);
  return showRole(
    { id: name, identity: { name: ownName, client: parent }, ...settings },
    record.uid,
    containerId,
    false,
  );
}

/** Keycloak gives each new user one role, which includes all else that they get. An import keeps that role. */
export function isDefaultRole({ defaultRoles = [] }: Partial<Pick<Settings, 'defaultRoles'>>, name: string): boolean {
  return name.startsWith(DEFAULT_ROLE_PREFIX) && defaultRoles.includes(name);
}

/**
 * A realm that was not imported has no such role, only the list `defaultRoles`. Admin code looks for the role, so one that
 * is not stored stands in for the list, and has its members as composites.
 */
export async function showStandInRole(
  resources: Resources,
  realm: Resource<Settings>,
): Promise<RoleRepresentation | undefined> {
  const name = DEFAULT_ROLE_PREFIX + resources.transaction.realm.toLowerCase();
  if (await resources.has(roleResource.kind, name)) return undefined;
  const role = { id: name, identity: { name }, includes: realm.settings.defaultRoles ?? [] };
  return showRole(role, derivedId('default role', realm.record.uid), realm.record.uid, false);
}

export async function showDefaultRole(
  resources: Resources,
  realm: Resource<Settings>,
): Promise<RoleRepresentation | undefined> {
  const name = realm.settings.defaultRoles?.find((one) => isDefaultRole(realm.settings, one));
  const role = name === undefined ? undefined : await resources.find(roleResource, name);
  const shown = await (role ? showRoleAt(resources, role) : showStandInRole(resources, realm));
  return shown && { ...shown, attributes: undefined };
}

export function showRoleNames({ roleGraph }: Pick<Realm, 'roleGraph'>, names: Iterable<string>): RoleNames {
  const { realm, byClient } = roleGraph.sort(names);
  return { realmRoles: realm, clientRoles: Object.fromEntries(byClient) };
}
