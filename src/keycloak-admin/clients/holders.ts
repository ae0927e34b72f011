/** A client and a client scope both have protocol mappers and scope mappings, under the same calls. */
import { clientResource } from '../../config/resources/client.js';
import type { OriginalMapper } from '../../config/resources/original.js';
import { NOBODY } from '../../config/resources/paths.js';
import { scopeMappingsOf, showClient } from '../../keycloak/show/client.js';
import { originalOf } from '../../keycloak/show/client-scope.js';
import { showMapper } from '../../keycloak/show/mapper.js';
import { writeResource } from '../../realms/resources/write.js';
import type { Editing } from '../translation.js';
import { writeClient } from './client-edits.js';
import { CLIENT, clientAt, SCOPE, scopeAt } from './finding.js';
import { setScopeRoles, updateScope } from './scope-edits.js';

export interface Holder {
  protocol: string;
  mappers: OriginalMapper[];
  /** Its scope mappings. */
  roles: string[];
  /** The roles that pass without a mapping. */
  rolesBesides(): string[];
  setMappers(mappers: OriginalMapper[]): Promise<unknown>;
  setRoles(roles: string[]): Promise<unknown>;
}

export type FindHolder = (editing: Editing, id: string) => Promise<Holder>;

async function clientHolder(editing: Editing, id: string): Promise<Holder> {
  const client = await clientAt(editing.resources, id);
  const shown = showClient(client);
  const key = shown.fullScopeAllowed ? 'unusedRoleScope' : 'roleScope';
  return {
    protocol: shown.protocol,
    mappers: shown.protocolMappers ?? [],
    roles: scopeMappingsOf(client.settings),
    rolesBesides: () =>
      editing.realm.roleGraph.roles
        .values()
        .filter(({ identity }) => shown.fullScopeAllowed || identity.client === client.name)
        .map((role) => role.id),
    setMappers: (mappers) => writeClient(editing, client, { ...shown, protocolMappers: mappers.map(showMapper) }),
    setRoles: (roles) =>
      writeResource(editing.resources, clientResource, client.name, { by: 'api', settings: { [key]: roles } }),
  };
}

async function scopeHolder(editing: Editing, id: string): Promise<Holder> {
  const scope = await scopeAt(editing.resources, id);
  const { protocol, mappers = [] } = originalOf(scope);
  return {
    protocol,
    mappers,
    roles: scope.settings.roles?.filter((role) => role !== NOBODY) ?? [],
    rolesBesides: () => [],
    setMappers: (wanted) => updateScope(editing, scope, {}, wanted),
    setRoles: (roles) => setScopeRoles(editing, scope, roles),
  };
}

export const HOLDERS = [
  [CLIENT, clientHolder],
  [SCOPE, scopeHolder],
] as const satisfies [string, FindHolder][];
