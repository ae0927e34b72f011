/** Makes, changes and deletes client scopes, and keeps the clients that have them in step. */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { clientScopeName } from '../../config/claims.js';
import { clientResource } from '../../config/resources/client.js';
import { clientScopeResource, type ScopeSettings } from '../../config/resources/client-scope.js';
import type { OriginalMapper, ScopeUse } from '../../config/resources/original.js';
import { OPENID_CONNECT, ORIGINS_MAPPER_TYPE } from '../../keycloak/plan/clients/mappers.js';
import { type StoredClient, showClient } from '../../keycloak/show/client.js';
import {
  asListed,
  type ListedScope,
  originalOf,
  scopeNamed,
  showClientScope,
} from '../../keycloak/show/client-scope.js';
import { showMapper } from '../../keycloak/show/mapper.js';
import { importScope } from '../../keycloak/write/client-scopes.js';
import { addressable, parse, requireFileKey } from '../../management/input.js';
import { deleteDespiteUses } from '../../realms/resources/delete.js';
import { referrersOf } from '../../realms/resources/holders.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { managerOf } from '../../realms/resources/ownership.js';
import { writeResource } from '../../realms/resources/write.js';
import { Failure } from '../../telemetry/errors.js';
import { KeycloakError } from '../errors.js';
import { differences, type Editing, patched, refusal, refuseIfAny } from '../translation.js';
import { asJson, type ScopeBody, withAttributes } from './bodies.js';
import { writeClient } from './client-edits.js';
import { replacedMappers } from './mapper-lists.js';
import { translateScope } from './translation.js';

/** One transaction rewrites them all. */
const MAX_HOLDERS = 1000;

/** Without those that the file manages, which the API leaves alone. */
async function clientsWith({ resources }: Editing, scope: Resource<ScopeSettings>): Promise<StoredClient[]> {
  const holders = await referrersOf(resources, clientScopeResource.kind, scope);
  const records = holders.filter(({ definition }) => definition.kind === clientResource.kind);
  if (records.length > MAX_HOLDERS) {
    const message = `This would change over ${MAX_HOLDERS} clients at once. Take the scope from some of them first.`;
    throw new Failure('conflict', 'in_use', message);
  }
  const clients: StoredClient[] = [];
  for (const { record } of records) {
    const client = await resources.open(clientResource, record);
    if ((await managerOf(resources, client)) === 'api') clients.push(client);
  }
  return clients;
}

/** Those that a translation copies into each client: a SAML scope's, and the mapper of a client's origins. */
function copiedMappersOf(scope: ListedScope): OriginalMapper[] {
  const { protocol, mappers = [] } = originalOf(scope);
  if (protocol === 'saml') return scope.settings.roles?.length ? [] : mappers;
  return mappers.filter(({ protocolMapper }) => protocolMapper === ORIGINS_MAPPER_TYPE);
}

async function store(editing: Editing, before: ListedScope, wanted: ScopeSettings): Promise<void> {
  const { withheldFrom: _, ...settings } = wanted;
  const { protocol, mappers = [] } = settings.original ?? {};
  const isLimited = ({ roles = [] }: ScopeSettings): boolean => roles.length > 0;
  const wasSo = isLimited(before.settings) && originalOf(before).mappers?.length;
  if (protocol === 'saml' && isLimited(settings) && mappers.length > 0 && !wasSo) {
    throw refusal('protocolMappers', "Ballast cannot keep a SAML attribute for a role's holders");
  }
  const after = await writeResource(editing.resources, clientScopeResource, before.name, { by: 'api', settings });
  if (isDeepStrictEqual(copiedMappersOf(before), copiedMappersOf(asListed(after)))) return;
  for (const client of await clientsWith(editing, after)) {
    await writeClient(editing, client, { ...showClient(client) }, { formerScope: before });
  }
}

export async function createScope({ realm, resources }: Editing, body: ScopeBody): Promise<ListedScope> {
  const { name } = parse(z.object({ name: addressable(clientScopeName) }), { name: body.name });
  requireFileKey('name', name);
  if (await scopeNamed(resources, name)) {
    const message = `Client Scope ${name} already exists`;
    throw new KeycloakError(409, 'name_taken', `${message}.`, { errorMessage: message });
  }
  const protocol = body.protocol || OPENID_CONNECT;
  const attributes = withAttributes({}, body.attributes);
  const protocolMappers = replacedMappers([], body.protocolMappers ?? [], protocol);
  const { settings, objections } = translateScope(realm, { ...body, protocol, protocolMappers, attributes });
  refuseIfAny(objections);
  const change = { by: 'api', settings, uid: body.id ?? randomUUID() } as const;
  return asListed(await writeResource(resources, clientScopeResource, name, change));
}

/** As in Keycloak, it ignores the body's mappers. @param mappers Replace the scope's. */
export async function updateScope(
  editing: Editing,
  before: ListedScope,
  body: ScopeBody,
  mappers?: OriginalMapper[],
): Promise<void> {
  const shown = showClientScope(before);
  if ((body.name ?? shown.name) !== shown.name)
    throw refusal('name', 'cannot change, since apps ask for the scope by it');
  if ((body.protocol || shown.protocol) !== shown.protocol) throw refusal('protocol', 'cannot change');
  const wanted = {
    ...shown,
    ...body,
    id: shown.id,
    protocol: shown.protocol,
    attributes: withAttributes(shown.attributes, body.attributes),
    protocolMappers: mappers?.map(showMapper) ?? shown.protocolMappers,
  };
  const [from, to] = [translateScope(editing.realm, { ...shown }), translateScope(editing.realm, wanted)];
  refuseIfAny(to.objections, from.objections);
  if (isDeepStrictEqual(from.settings, to.settings)) return;
  const changes = differences(asJson(from.settings), asJson(to.settings));
  const original = { ...to.settings.original, forNewClients: originalOf(before).forNewClients };
  await store(editing, before, patched(before.settings, { ...changes, original }));
}

export async function setScopeRoles(editing: Editing, before: ListedScope, roles: string[]): Promise<void> {
  const changes = { roles: roles.length > 0 ? roles : null, original: originalOf(before) };
  await store(editing, before, patched(before.settings, changes));
}

export async function setForNewClients(editing: Editing, before: ListedScope, use?: ScopeUse): Promise<void> {
  const original = originalOf(before);
  if (original.forNewClients === use) return;
  await store(editing, before, { ...before.settings, original: { ...original, forNewClients: use } });
}

/** As in Keycloak, the clients that have it lose it. */
export async function deleteScope(editing: Editing, listed: ListedScope): Promise<void> {
  const [{ resources }, { name, settings, resource }] = [editing, listed];
  // Only a tombstone keeps a stock scope from being shown again.
  const scope = resource ?? (await importScope(resources, name, settings));
  for (const client of copiedMappersOf(listed).length > 0 ? await clientsWith(editing, scope) : []) {
    await setClientScope(editing, client, name, undefined);
  }
  await deleteDespiteUses(resources, clientScopeResource, scope);
}

/** @param use Left out: the client loses the scope. */
export async function setClientScope(
  editing: Editing,
  client: StoredClient,
  name: string,
  use: ScopeUse | undefined,
): Promise<void> {
  const shown = showClient(client);
  const list = (names: string[], own: ScopeUse): string[] => [
    ...names.filter((other) => other !== name),
    ...(use === own ? [name] : []),
  ];
  await writeClient(editing, client, {
    ...shown,
    defaultClientScopes: list(shown.defaultClientScopes, 'default'),
    optionalClientScopes: list(shown.optionalClientScopes, 'optional'),
  });
}
