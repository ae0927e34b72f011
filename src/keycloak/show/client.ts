/** A client as Keycloak represents it. It never has the secret, which only some callers may see. */
import { type BaseScope, type ClientSettings, hasOwnDefinition, withoutQuery } from '../../config/resources/client.js';
import type { OriginalMapper, ScopeUse } from '../../config/resources/original.js';
import { USUAL_ATTRIBUTES } from '../../config/saml.js';
import { toDeclaration } from '../../realms/clients/realm-scopes.js';
import { OWN_MAPPERS, STANDARD_SCOPES } from '../../realms/clients/standard-scopes.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { OPENID_CONNECT } from '../plan/clients/mappers.js';
import { type Attributes, attributesOf, type ClientFields, fieldsOf } from './client-settings.js';
import { identified, type MapperRepresentation, mappersOfAssertion, mappersOfScope, showMapper } from './mapper.js';
import { stillHolds, withSpellings } from './spelling.js';

export type StoredClient = Resource<ClientSettings>;

export interface ClientRepresentation extends ClientFields {
  id: string;
  clientId: string;
  enabled: boolean;
  notBefore: number;
  attributes: Attributes;
  authenticationFlowBindingOverrides: Attributes;
  fullScopeAllowed: boolean;
  protocolMappers: MapperRepresentation[] | undefined;
  defaultClientScopes: string[];
  optionalClientScopes: string[];
}

/** The scopes that the client has besides those in its own lists. */
export function baseScopesOf({ standardScopes, baseScopes, saml }: ClientSettings): readonly BaseScope[] {
  if (standardScopes === false) return [];
  return baseScopes ?? (saml ? [] : STANDARD_SCOPES);
}

export function scopeNamesIn(settings: ClientSettings): Record<ScopeUse, string[]> {
  const { defaultScopes = [], scopes = [] } = settings;
  // A name with a space is that of no scope of the realm's, and holds mappers of the client's own.
  const base = baseScopesOf(settings).filter(({ name }) => !name.includes(' '));
  const always = new Set([...base.filter((scope) => scope.always).map(({ name }) => name), ...defaultScopes]);
  const all = new Set([...base.map(({ name }) => name), ...scopes]);
  return { default: [...always], optional: [...all].filter((name) => !always.has(name)) };
}

/** Those that came from an import or from Keycloak's admin API, and all of a SAML client's. */
export function dedicatedMappersOf({ settings, record }: StoredClient): OriginalMapper[] {
  const { saml, original, standardScopes } = settings;
  const isInForce = saml !== undefined || standardScopes !== false;
  if (isInForce && stillHolds(original?.mappers, saml?.attributes)) return original.mappers.value ?? [];
  const own = baseScopesOf(settings).find(({ name }) => name === OWN_MAPPERS);
  const scope = own && hasOwnDefinition(own) ? toDeclaration(own) : {};
  if (saml) return identified(record.uid, 'saml', mappersOfAssertion(saml.attributes ?? USUAL_ATTRIBUTES, scope));
  // These follow from the client's origins and a scope's mapper.
  const claims = scope.claims?.filter(({ name }) => name !== 'allowed-origins');
  return identified(record.uid, OPENID_CONNECT, mappersOfScope({ ...scope, claims }));
}

/** Those that stand for its settings `claims` and `audience`. */
export function mappersOfSettings(client: StoredClient): OriginalMapper[] {
  const { claims, audience } = client.settings;
  if (!claims?.length && !audience?.length) return [];
  const taken = dedicatedMappersOf(client).map(({ name }) => name);
  return identified(`${client.record.uid} settings`, OPENID_CONNECT, mappersOfScope({ claims, audience }), taken);
}

export function showClient(client: StoredClient): ClientRepresentation {
  const { name, settings, record } = client;
  const { enabled = true, original, roleScope, consent, grants } = settings;
  const fields = withSpellings(fieldsOf(settings), original?.fields);
  const mappers = [...dedicatedMappersOf(client), ...mappersOfSettings(client)];
  const scopes = scopeNamesIn(settings);
  return {
    id: record.uid,
    clientId: name,
    enabled,
    ...fields,
    // The file or Ballast's own API may have given it a grant since.
    bearerOnly: fields.bearerOnly && !grants?.length,
    // Ballast revokes a client's tokens by an epoch, and not by a time.
    notBefore: 0,
    attributes: withSpellings(attributesOf(settings), original?.attributes),
    authenticationFlowBindingOverrides: {},
    fullScopeAllowed: roleScope === undefined && !consent,
    protocolMappers: mappers.length > 0 ? mappers.map(showMapper) : undefined,
    defaultClientScopes: scopes.default,
    optionalClientScopes: scopes.optional,
  };
}

/** The addresses that Ballast calls. They read back as they were written, and a query there may hold a key. */
const CALLED_URLS = ['jwks.url', 'backchannel.logout.url', 'saml.metadataDescriptorUrl'];

/** For an export, and for a caller who may not see secrets. */
export function showClientWithoutKeys(client: StoredClient): ClientRepresentation {
  const shown = showClient(client);
  const hidden = CALLED_URLS.filter((key) => shown.attributes[key]).map((key) => [
    key,
    withoutQuery(shown.attributes[key]),
  ]);
  return { ...shown, attributes: { ...shown.attributes, ...Object.fromEntries(hidden) } };
}

/** The roles that Keycloak would list as the client's scope mappings. */
export function scopeMappingsOf({ roleScope, unusedRoleScope }: ClientSettings): string[] {
  return roleScope ?? unusedRoleScope ?? [];
}
