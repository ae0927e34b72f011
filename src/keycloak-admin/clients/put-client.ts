/** Makes and updates clients from what callers send, with the defaults that Keycloak fills in. */
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { clientId } from '../../config/realm.js';
import { clientResource } from '../../config/resources/client.js';
import type { ScopeUse } from '../../config/resources/original.js';
import { SECOND } from '../../config/values.js';
import { SERVICE_ACCOUNT } from '../../keycloak/plan/clients/client-scopes.js';
import { isLightweight, OPENID_CONNECT } from '../../keycloak/plan/clients/mappers.js';
import { clientSchema } from '../../keycloak/read/export-schema.js';
import { type ClientRepresentation, type StoredClient, showClient } from '../../keycloak/show/client.js';
import { allScopes, originalOf, scopesNamed } from '../../keycloak/show/client-scope.js';
import { showMapper } from '../../keycloak/show/mapper.js';
import { addressable, parse, requireFileKey } from '../../management/input.js';
import type { Resources } from '../../realms/resources/resources.js';
import { KeycloakError } from '../errors.js';
import { type Editing, refusal } from '../translation.js';
import { type ClientBody, clientBody, withAttributes } from './bodies.js';
import { type WantedClient, writeClient } from './client-edits.js';
import { replacedMappers } from './mapper-lists.js';
import { withProtocolDefaults } from './protocol-defaults.js';

type Start = Pick<ClientRepresentation, 'id' | 'clientId' | 'protocol' | 'attributes'> & WantedClient;

async function scopesForNewClients(resources: Resources, protocol: string, use: ScopeUse): Promise<string[]> {
  const fitting = (await allScopes(resources)).filter((scope) => {
    const original = originalOf(scope);
    return original.protocol === protocol && original.forNewClients === use;
  });
  return fitting.map(({ name }) => name);
}

/** What Keycloak gives a new client with this body, whichever way it is made. */
async function usualClient({ resources }: Editing, body: ClientBody, id: string, name: string): Promise<Start> {
  const protocol = body.protocol || OPENID_CONNECT;
  if (protocol !== OPENID_CONNECT && protocol !== 'saml') throw refusal('protocol', 'must be openid-connect or saml');
  const hasLists = (body.defaultClientScopes ?? body.optionalClientScopes) !== undefined;
  const usual = (use: ScopeUse): Promise<string[]> | string[] =>
    hasLists ? [] : scopesForNewClients(resources, protocol, use);
  const origins = (body.redirectUris ?? []).flatMap((uri) => /^https?:\/\/[^/]+/.exec(uri)?.[0] ?? []);
  return {
    id,
    clientId: name,
    protocol,
    attributes: { realm_client: 'false' },
    webOrigins: [...new Set(origins)],
    standardFlowEnabled: true,
    defaultClientScopes: await usual('default'),
    optionalClientScopes: await usual('optional'),
  };
}

function requireSupported(start: Start, wanted: WantedClient): void {
  const [before, after] = [parse(clientSchema, start), parse(clientSchema, wanted)];
  if (after.clientId !== before.clientId)
    throw refusal('clientId', 'cannot change, since tokens and secrets rest on it');
  if (after.protocol !== before.protocol) throw refusal('protocol', 'cannot change');
  if (Object.keys(after.authenticationFlowBindingOverrides).length > 0) {
    throw refusal(
      'authenticationFlowBindingOverrides',
      'Ballast has no flows. Set stepUp or allowedRoles on the client',
    );
  }
  if (after.defaultRoles.length > 0)
    throw refusal('defaultRoles', "is obsolete: add them to the realm's default roles");
  if (isLightweight(after) && !isLightweight(before)) {
    throw refusal('attributes.client.use.lightweight.access.token.enabled', 'works only for an imported client');
  }
}

/** As in Keycloak, a name that no scope of the client's protocol has is dropped, and `service_account` follows its switch. */
async function scopeLists(
  { resources }: Editing,
  start: Start,
  body: ClientBody,
): Promise<Pick<WantedClient, 'defaultClientScopes' | 'optionalClientScopes'>> {
  const { defaultClientScopes: always = start.defaultClientScopes, serviceAccountsEnabled } = body;
  const { optionalClientScopes: optional = start.optionalClientScopes } = body;
  const [had, has] = [start, { ...start, ...body }].map(
    (one) => parse(clientSchema, one).serviceAccountsEnabled === true,
  );
  const follows = serviceAccountsEnabled !== undefined && had !== has;
  const defaults = follows
    ? [...(has ? [SERVICE_ACCOUNT] : []), ...always.filter((name) => name !== SERVICE_ACCOUNT)]
    : always;
  const fitting = (await scopesNamed(resources, [...defaults, ...optional]))
    .filter((scope) => originalOf(scope).protocol === start.protocol)
    .map(({ name }) => name);
  const known = new Set([...start.defaultClientScopes, ...start.optionalClientScopes, ...fitting]);
  return {
    defaultClientScopes: [...new Set(defaults)].filter((name) => known.has(name)),
    optionalClientScopes: [...new Set(optional)].filter((name) => known.has(name) && !defaults.includes(name)),
  };
}

async function overlay(
  editing: Editing,
  before: StoredClient | undefined,
  start: Start,
  { secret, ...body }: ClientBody,
): Promise<StoredClient> {
  const current = before ? (showClient(before).protocolMappers ?? []) : [];
  const mappers = body.protocolMappers && replacedMappers(current, body.protocolMappers, start.protocol);
  const wanted = {
    ...start,
    ...body,
    id: start.id,
    clientId: body.clientId ?? start.clientId,
    protocol: body.protocol || start.protocol,
    notBefore: 0,
    attributes: withAttributes(start.attributes, body.attributes),
    protocolMappers: mappers?.map(showMapper) ?? start.protocolMappers,
    ...(await scopeLists(editing, start, body)),
  };
  requireSupported(start, wanted);
  // A new client has no earlier tokens to refuse.
  if ((parse(clientSchema, { ...wanted, ...body }).notBefore ?? 0) * SECOND > (before ? 0 : editing.realm.store.now)) {
    throw refusal('notBefore', "must be 0. To end a client's tokens, disable it and enable it again");
  }
  return writeClient(editing, before, wanted, { secret });
}

async function addClient(editing: Editing, body: ClientBody): Promise<StoredClient> {
  const id = body.id ?? randomUUID();
  const name = parse(z.object({ clientId: addressable(clientId) }), { clientId: body.clientId ?? id }).clientId;
  requireFileKey('clientId', name);
  if (await editing.resources.has(clientResource.kind, name)) {
    const message = `Client ${name} already exists`;
    throw new KeycloakError(409, 'name_taken', `${message}.`, { errorMessage: message });
  }
  return overlay(editing, undefined, await usualClient(editing, body, id, name), body);
}

export function createClient(editing: Editing, body: ClientBody): Promise<StoredClient> {
  return addClient(editing, withProtocolDefaults(body));
}

/** Changes what the body has, and leaves the rest. As in Keycloak, only their own calls change the lists of scopes. */
export function updateClient(editing: Editing, before: StoredClient, sent: ClientBody): Promise<StoredClient> {
  const { defaultClientScopes: _, optionalClientScopes: __, ...body } = sent;
  return overlay(editing, before, { ...showClient(before) }, body);
}

/**
 * Makes a client, or replaces the one with its `clientId`. What the representation leaves out then goes back to Keycloak's
 * default, but the client keeps its id, its roles, its service account and, unless another is sent, its secret.
 *
 * @param representation Yet to be checked.
 */
export async function putClient(editing: Editing, representation: unknown): Promise<StoredClient> {
  const body = parse(clientBody, representation);
  const before = body.clientId === undefined ? undefined : await editing.resources.find(clientResource, body.clientId);
  if (!before) return addClient(editing, body);
  const protocol = body.protocol || OPENID_CONNECT;
  if (protocol !== showClient(before).protocol) throw refusal('protocol', 'cannot change');
  return overlay(editing, before, await usualClient(editing, body, before.record.uid, before.name), body);
}
