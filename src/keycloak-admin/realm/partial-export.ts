/** A realm as Keycloak's admin console exports it: without its users, and with a mask for each secret. */
import { z } from 'zod';
import type { Permission } from '../../config/admin-roles.js';
import { clientResource, serviceAccountName } from '../../config/resources/client.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { settingsResource } from '../../config/resources/settings.js';
import { flag } from '../../keycloak/read/export-values.js';
import { MASK } from '../../keycloak/read/placeholders.js';
import { type StoredClient, scopeMappingsOf, showClientWithoutKeys } from '../../keycloak/show/client.js';
import { allScopes, type ListedScope, originalOf, showClientScope } from '../../keycloak/show/client-scope.js';
import { type GroupRepresentation, showGroup } from '../../keycloak/show/group.js';
import { showProvider } from '../../keycloak/show/provider.js';
import { showProviderMappers } from '../../keycloak/show/provider-mapper.js';
import { KEYCLOAK_VERSION, showRealm } from '../../keycloak/show/realm.js';
import { type RoleRepresentation, showRoleNames, showRoles, showStandInRole } from '../../keycloak/show/role.js';
import { may, requirePermission } from '../../management/permissions.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { userKind } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import type { Resources } from '../../realms/resources/resources.js';
import { readTotals } from '../../realms/resources/totals.js';
import { readResources } from '../../realms/setup/edit.js';
import { inByteOrder } from '../../store/queries/page.js';
import { Failure } from '../../telemetry/errors.js';
import { adminRoute, REALM } from '../route.js';

/** The reply is made in one piece, which holds the event loop. */
const MAX_RESOURCES = 10_000;
const MAX_MEGABYTES = 8;

/** Who lists these roles as its scope mappings. */
type Lister = [holder: { client: string } | { clientScope: string }, roles: string[]];

async function requireSmall({ transaction }: Resources): Promise<void> {
  const { counts, bytes } = await readTotals(transaction);
  const count = Object.values(counts).reduce((sum: number, one = 0) => sum + one, 0);
  if (count <= MAX_RESOURCES && bytes <= MAX_MEGABYTES * 1e6) return;
  const limits = `${MAX_RESOURCES} resources or ${MAX_MEGABYTES} MB`;
  throw new Failure(
    'invalid',
    'realm_too_large',
    `A realm of over ${limits} can be exported only by "ballast export".`,
  );
}

/** As `map`, with room for other requests in between. */
async function eachShown<Item, Shown>(items: Item[], show: (item: Item) => Shown | Promise<Shown>): Promise<Shown[]> {
  const shown: Shown[] = [];
  for (const item of items) {
    await endOfSlice();
    shown.push(await show(item));
  }
  return shown;
}

async function exportProviders(realm: Realm, resources: Resources): Promise<object> {
  const records = await resources.stored(providerResource);
  const providers = await eachShown(records, (record) => resources.open(providerResource, record));
  return {
    identityProviders: await eachShown(providers, (provider) => showProvider(provider)),
    identityProviderMappers: (await eachShown(providers, (provider) => showProviderMappers(realm, provider))).flat(),
  };
}

async function exportScopeMappings(realm: Realm, listers: Lister[]): Promise<object> {
  const [ofRealm, ofClients] = [[] as object[], new Map<string, object[]>()];
  await eachShown(listers, ([holder, names]) => {
    const { realmRoles, clientRoles } = showRoleNames(realm, names);
    if (realmRoles.length > 0) ofRealm.push({ ...holder, roles: realmRoles });
    for (const [client, roles] of Object.entries(clientRoles)) {
      ofClients.set(client, [...(ofClients.get(client) ?? []), { ...holder, roles }]);
    }
  });
  return { scopeMappings: ofRealm, clientScopeMappings: Object.fromEntries(ofClients) };
}

async function exportScopes(realm: Realm, scopes: ListedScope[], clients: StoredClient[]): Promise<object> {
  const forNewClients = (use: string): string[] =>
    scopes.filter((scope) => originalOf(scope).forNewClients === use).map(({ name }) => name);
  return {
    clientScopes: await eachShown(scopes, showClientScope),
    defaultDefaultClientScopes: forNewClients('default'),
    defaultOptionalClientScopes: forNewClients('optional'),
    ...(await exportScopeMappings(realm, [
      ...scopes.map(({ name, settings }): Lister => [{ clientScope: name }, settings.roles ?? []]),
      ...clients.map(({ name, settings }): Lister => [{ client: name }, scopeMappingsOf(settings)]),
    ])),
  };
}

function exportClient(client: StoredClient): object {
  return { ...showClientWithoutKeys(client), secret: client.settings.secretDigest && MASK };
}

async function exportServiceAccounts(realm: Realm, clients: StoredClient[]): Promise<object[]> {
  const accounts = await eachShown(clients, async ({ name, record, settings }) => {
    const id = settings.grants?.includes('client_credentials') ? record.serviceAccountId : undefined;
    const user = id === undefined ? undefined : await realm.store.get(userKind, id);
    if (!user) return [];
    const roles = new Set([...realm.roleGraph.rolesOf(user), ...(settings.serviceAccountRoles ?? [])]);
    const groups = realm.roleGraph.groupsOf(user).map((path) => `/${path}`);
    const { enabled, attributes } = user;
    const identity = { id, username: serviceAccountName(name), serviceAccountClientId: name };
    return [{ ...identity, enabled, attributes, ...showRoleNames(realm, roles), groups }];
  });
  return accounts.flat();
}

/** @param clients Those whose roles it is to have. Keycloak refuses a file with roles of a client that the file lacks. */
async function exportRoles(realm: Realm, resources: Resources, clients: StoredClient[] | undefined): Promise<object> {
  const withComposites = (role: RoleRepresentation, includes: string[]): object => {
    const { realmRoles, clientRoles } = showRoleNames(realm, includes);
    return { ...role, composites: includes.length > 0 ? { realm: realmRoles, client: clientRoles } : undefined };
  };
  const settings = await resources.get(settingsResource);
  const standIn = await showStandInRole(resources, settings);
  const ofRealm = standIn ? [withComposites(standIn, settings.settings.defaultRoles ?? [])] : [];
  const ofClients = new Map<string, object[]>();
  const owners = new Set([undefined, ...(clients ?? []).map(({ name }) => name)]);
  const roles = [...realm.roleGraph.roles.values()].filter(({ identity }) => owners.has(identity.client));
  const names = roles.map(({ id }) => id);
  for (const [index, role] of (await showRoles(realm, names, false)).entries()) {
    await endOfSlice();
    const { identity, includes = [] } = roles[index] ?? {};
    const list = identity?.client === undefined ? ofRealm : (ofClients.get(identity.client) ?? []);
    list.push(withComposites(role, includes));
    if (identity?.client !== undefined) ofClients.set(identity.client, list);
  }
  return { realm: ofRealm, client: clients && Object.fromEntries(ofClients) };
}

async function exportGroups(realm: Realm): Promise<GroupRepresentation[]> {
  const [top, byPath] = [[] as GroupRepresentation[], new Map<string | undefined, GroupRepresentation>()];
  // A parent's path is the start of its child's, so it comes first.
  const groups = [...realm.roleGraph.groups.values()].sort((first, second) => inByteOrder(first.id, second.id));
  await eachShown(groups, (group) => {
    const shown = showGroup(realm, group, false);
    byPath.set(group.id, shown);
    (byPath.get(group.parent)?.subGroups ?? top).push(shown);
  });
  return top;
}

export const partialExportRoute = adminRoute({
  method: 'POST',
  path: `${REALM}/partial-export`,
  needs: 'realm:write',
  query: z.object({ exportClients: flag, exportGroupsAndRoles: flag }),
  isSlow: true,
  handle({ realm, caller, query: { exportClients = false, exportGroupsAndRoles = false } }) {
    if (exportClients) requirePermission(caller, 'clients:read', realm.name);
    if (exportGroupsAndRoles) requirePermission(caller, 'users:read', realm.name);
    const sees = (permission: Permission): boolean => may(caller, permission, realm.name);
    return readResources(realm, async (resources) => {
      await requireSmall(resources);
      const records = exportClients ? await resources.stored(clientResource) : [];
      const clients = await eachShown(records, (record) => resources.open(clientResource, record));
      return {
        ...(await showRealm(resources)),
        keycloakVersion: KEYCLOAK_VERSION,
        ...(sees('providers:read') && (await exportProviders(realm, resources))),
        ...(sees('clients:read') && (await exportScopes(realm, await allScopes(resources), clients))),
        ...(exportClients && { clients: await eachShown(clients, exportClient) }),
        ...(exportClients && sees('users:read') && { users: await exportServiceAccounts(realm, clients) }),
        ...(exportGroupsAndRoles && {
          roles: await exportRoles(realm, resources, exportClients ? clients : undefined),
          groups: await exportGroups(realm),
        }),
      };
    });
  },
});
