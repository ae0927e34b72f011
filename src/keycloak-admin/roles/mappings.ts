/** The calls that read and change someone's roles. They are the same for each sort of holder. */
import type { Permission } from '../../config/admin-roles.js';
import { roleResource } from '../../config/resources/role.js';
import { clientRoleId } from '../../config/role-id.js';
import { type RoleRepresentation, showRoles } from '../../keycloak/show/role.js';
import { parse } from '../../management/input.js';
import { may } from '../../management/permissions.js';
import type { RealmCall, RealmPath } from '../../management/resources/exposure.js';
import type { Route } from '../../management/route.js';
import { resourceId } from '../../realms/kinds/resources.js';
import type { Realm } from '../../realms/realm.js';
import type { Resources } from '../../realms/resources/resources.js';
import { AdminReach } from '../../realms/roles/admin-reach.js';
import { readResources } from '../../realms/setup/edit.js';
import { pagingQuery } from '../query.js';
import { adminRoute } from '../route.js';
import { containerAt, rolesIn, within } from './containers.js';
import { bounded } from './lists.js';
import { type Container, roleList, rolesListed } from './role-lists.js';

/** Gives the full names of the roles that a holder is to have, from those that it has. */
export type Wanted = (resources: Resources, given: readonly string[]) => Promise<string[]>;

export interface RoleHolder {
  /** Such as `/realms/:realm/users/:id/role-mappings`. It must have no parameter named `client`. */
  path: RealmPath;
  /** Set if the holder gets the roles. `available` then lists only those that this permission lets the caller give. */
  grantedWith?: Permission;
  /** @returns The full names of the roles that it was given itself, and of all that it has in effect. */
  read(call: RealmCall, resources: Resources): Promise<{ given: readonly string[]; effective: Iterable<string> }>;
  /** Calls `wanted` inside the transaction that stores the result. */
  write(call: RealmCall, wanted: Wanted): Promise<void>;
}

const NO_CLIENT = 'Client not found';

export function withRoles(given: readonly string[], listed: readonly string[], method: 'POST' | 'DELETE'): string[] {
  const roles = new Set(given);
  for (const name of listed) roles[method === 'POST' ? 'add' : 'delete'](name);
  return [...roles];
}

async function showMappings(realm: Realm, given: readonly string[]): Promise<object> {
  const { realm: ofRealm, byClient } = realm.roleGraph.sort(given);
  const ofClients: [string, { id: string | undefined; client: string; mappings: RoleRepresentation[] }][] = [];
  for (const [client, names] of byClient) {
    const mappings = await showRoles(
      realm,
      names.map((name) => clientRoleId(client, name)),
    );
    ofClients.push([client, { id: mappings[0]?.containerId, client, mappings }]);
  }
  return {
    realmMappings: ofRealm.length > 0 ? await showRoles(realm, ofRealm) : undefined,
    clientMappings: ofClients.length > 0 ? Object.fromEntries(ofClients) : undefined,
  };
}

async function grantable(
  { realm, caller }: RealmCall,
  resources: Resources,
  permission: Permission,
  names: string[],
): Promise<string[]> {
  if (!may(caller, permission, realm.name)) return [];
  if (!caller.own) return names;
  const reach = new AdminReach(resources.transaction, realm.name, caller.own.roles);
  const ids = (some: string[]): string[] =>
    realm.roleGraph.roles.keysOf(some).map((key) => resourceId(roleResource.kind, key));
  // One walk reads the roles in batches, and usually settles it for all of them.
  if ((await reach.lackingBehind(ids(names))) === undefined) return names;
  const allowed: string[] = [];
  for (const name of names) if ((await reach.lackingBehind(ids([name]))) === undefined) allowed.push(name);
  return allowed;
}

function containerRoutes(holder: RoleHolder, path: RealmPath): Route[] {
  type Held = Awaited<ReturnType<RoleHolder['read']>>;
  type Select = (call: RealmCall, held: Held, container: Container, resources: Resources) => Promise<string[]>;
  const listRoute = (suffix: string, select: Select): Route =>
    adminRoute({
      method: 'GET',
      path: `${path}${suffix}` as RealmPath,
      query: pagingQuery,
      handle: (call) =>
        readResources(call.realm, async (resources) => {
          const held = await holder.read(call, resources);
          const names = await select(call, held, await containerAt(resources, call.params, NO_CLIENT), resources);
          return showRoles(call.realm, bounded(names), call.query.briefRepresentation);
        }),
    });
  const changeRoute = (method: 'POST' | 'DELETE'): Route =>
    adminRoute({
      method,
      path,
      handle: (call) =>
        holder.write(call, async (resources, given) => {
          const container = await containerAt(resources, call.params, NO_CLIENT);
          // As in Keycloak, a DELETE without a body takes all.
          const { body } = call.request;
          const listed =
            method === 'DELETE' && body === undefined
              ? within(call.realm, container, given)
              : await rolesListed(resources, parse(roleList, body), container);
          return withRoles(given, listed, method);
        }),
    });
  return [
    listRoute('', async ({ realm }, { given }, container) => within(realm, container, given)),
    listRoute('/composite', async ({ realm }, { effective }, container) => within(realm, container, effective)),
    listRoute('/available', async (call, { given }, container, resources) => {
      const others = bounded(withRoles(await rolesIn(call.realm, resources, container), given, 'DELETE'));
      return holder.grantedWith ? grantable(call, resources, holder.grantedWith, others) : others;
    }),
    changeRoute('POST'),
    changeRoute('DELETE'),
  ];
}

export function mappingRoutes(holder: RoleHolder): Route[] {
  const { path } = holder;
  return [
    adminRoute({
      method: 'GET',
      path,
      handle: (call) =>
        readResources(call.realm, async (resources) =>
          showMappings(call.realm, (await holder.read(call, resources)).given),
        ),
    }),
    ...containerRoutes(holder, `${path}/realm`),
    ...containerRoutes(holder, `${path}/clients/:client`),
  ];
}
