/** Keycloak's ids for the parts of a realm, which the API goes on showing as `uid`. */
import { clientResource } from '../../config/resources/client.js';
import { clientScopeResource } from '../../config/resources/client-scope.js';
import { groupResource } from '../../config/resources/group.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { clientRoleId } from '../../config/role-id.js';
import type { ExportedGroup, ExportedRealm } from '../read/export-schema.js';
import { hasPlaceholder } from '../read/placeholders.js';

/** By kind, and then by the name in the export. */
export type Uids = Record<string, ReadonlyMap<string, string>>;

type Identified = [name: string, uid: string | undefined];

/** A file that was written by copying may give several the same id. That id tells none of them from the others. */
function unambiguous(all: Identified[]): Map<string, string> {
  const owners = new Map<string, string | undefined>();
  for (const [name, uid] of all) {
    if (uid === undefined || hasPlaceholder(uid)) continue;
    owners.set(uid, owners.has(uid) && owners.get(uid) !== name ? undefined : name);
  }
  return new Map([...owners].flatMap(([uid, name]) => (name === undefined ? [] : [[name, uid]])));
}

function groupsBelow(prefix: string, groups: ExportedGroup[]): Identified[] {
  return groups.flatMap(({ id, name, subGroups }): Identified[] => [
    [prefix + name, id],
    ...groupsBelow(`${prefix}${name}/`, subGroups),
  ]);
}

function rolesOf({ roles, defaultRole }: ExportedRealm): Identified[] {
  const ofClients = [...Object.entries(roles.client), ...Object.entries(roles.application)];
  return [
    ...[...(defaultRole ? [defaultRole] : []), ...roles.realm].map(({ id, name }): Identified => [name, id]),
    ...ofClients.flatMap(([client, own]) => own.map(({ id, name }): Identified => [clientRoleId(client, name), id])),
  ];
}

export function planUids(realm: ExportedRealm): Uids {
  return {
    [settingsResource.kind]: unambiguous([[settingsResource.kind, realm.id]]),
    [clientResource.kind]: unambiguous(realm.clients.map(({ id, clientId }) => [clientId, id])),
    [clientScopeResource.kind]: unambiguous((realm.clientScopes ?? []).map(({ id, name }) => [name, id])),
    [providerResource.kind]: unambiguous(realm.identityProviders.map(({ internalId, alias }) => [alias, internalId])),
    [roleResource.kind]: unambiguous(rolesOf(realm)),
    [groupResource.kind]: unambiguous(groupsBelow('', realm.groups)),
  };
}
