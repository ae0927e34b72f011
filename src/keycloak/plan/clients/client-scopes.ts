import type { ClientScope } from '../../../config/claims.js';
import { clientScopeName, MAX_MAPPERS, type Mapper } from '../../../config/claims.js';
import type { ClientSettings } from '../../../config/resources/client.js';
import type { OriginalScope } from '../../../config/resources/original.js';
import { clientScope, OFFLINE_ACCESS, OWN_MAPPERS, STANDARD_SCOPES } from '../../../realms/clients/standard-scopes.js';
import { Notices } from '../../notices.js';
import type { ExportedClient, ExportedMapper, ExportedRealm, ExportedScope } from '../../read/export-schema.js';
import { isOn, oneLine } from '../../read/export-values.js';
import type { Translation } from '../translation.js';
import {
  changesSubject,
  FOR_SERVICES,
  isLightweight,
  isOpenIdConnect,
  lightened,
  type MappedClient,
  ORGANIZATION_MAPPER,
  ORIGINS_MAPPER_TYPE,
  PROFILE_ATTRIBUTES,
  readMappers,
  targetsOf,
} from './mappers.js';
import { inheritedMappers, originalScope } from './originals.js';

const PROFILE = Object.entries(PROFILE_ATTRIBUTES).map(
  ([name, attribute]): Mapper => ({
    name,
    attribute,
    inherit: 'fallback',
    ...(name === 'updated_at' && { type: 'number' }),
  }),
);

const MICROPROFILE: Mapper[] = [
  { name: 'upn', from: 'username' },
  { name: 'groups', from: 'realmRoles' },
];

/** The scope that Keycloak adds to a client as it makes the client's service account. */
export const SERVICE_ACCOUNT = 'service_account';

const CALLER_ADDRESS: Mapper[] = [
  { name: 'clientHost', from: 'serviceAddress' },
  { name: 'clientAddress', from: 'serviceAddress' },
];

const ORIGINS_MAPPER: ExportedMapper = { protocolMapper: ORIGINS_MAPPER_TYPE, config: {} };

const ORGANIZATION = 'organization';

/** The one stock scope that is not for OpenID Connect. */
export const SAML_SCOPE = 'role_list';

/** What Keycloak makes for a file that defines no scopes. Those marked `always` are a new client's defaults. */
export const STOCK_SCOPES = [
  ...STANDARD_SCOPES.map((scope) => (scope.name === 'profile' ? { ...scope, mappers: PROFILE } : scope)),
  clientScope(OFFLINE_ACCESS, { roles: [OFFLINE_ACCESS] }),
  ...['web-origins', 'acr', 'basic', SAML_SCOPE].map((name) => clientScope(name, { always: true, listed: false })),
  clientScope('microprofile-jwt', { mappers: MICROPROFILE }),
  clientScope(ORGANIZATION),
  clientScope(SERVICE_ACCOUNT, { listed: false, mappers: CALLER_ADDRESS }),
];

/** Up to 4.5 tokens had roles, and up to 17 they had `acr`, with no scope for either. Keycloak gives such a file's clients those scopes. */
function scopesAddedByUpgrade({ keycloakVersion = '' }: ExportedRealm): string[] {
  return [
    ...(/^4\.[0-5]\./.test(keycloakVersion) ? ['roles'] : []),
    ...(/^(\d|1[0-7])\./.test(keycloakVersion) ? ['acr'] : []),
  ];
}

export function stockScopesOf(realm: ExportedRealm): ClientScope[] {
  if (!realm.clientScopes || isOn(realm.attributes.CreateDefaultClientScopes)) return STOCK_SCOPES;
  const added = [OFFLINE_ACCESS, ...scopesAddedByUpgrade(realm)];
  const isDefined = (name: string): boolean => realm.clientScopes?.some((scope) => scope.name === name) === true;
  return STOCK_SCOPES.filter(({ name }) => added.includes(name) && !isDefined(name));
}

/** The roles that the export maps to one client, scope or template. */
export function mappedRoles(
  { realm, roles }: Translation,
  sort: 'client' | 'clientScope' | 'clientTemplate',
  name: string,
): string[] {
  const byOwner = [
    [undefined, realm.scopeMappings] as const,
    ...Object.entries(realm.clientScopeMappings),
    ...Object.entries(realm.applicationScopeMappings),
  ];
  return byOwner.flatMap(([owner, mappings]) =>
    mappings.filter((mapping) => mapping[sort] === name).flatMap((mapping) => roles.idsOf(mapping.roles, owner)),
  );
}

function scopeOf(translation: Translation, client: MappedClient, scope: ExportedScope): ClientScope {
  const { name, attributes, protocolMappers } = scope;
  const text = attributes['consent.screen.text'];
  return clientScope(name, {
    // Such a word is looked up in Keycloak's theme.
    description: text?.includes('${') ? undefined : oneLine(text),
    listed: attributes['include.in.token.scope']?.toLowerCase() !== 'false',
    roles: mappedRoles(translation, 'clientScope', name),
    ...readMappers(translation, client, protocolMappers, name),
  });
}

/** The names of the client's scopes, of either protocol. */
export function scopeNamesOf(realm: ExportedRealm, client: ExportedClient): { always: Set<string>; all: Set<string> } {
  const stock = stockScopesOf(realm).filter(({ name }) => name !== SAML_SCOPE || !isOpenIdConnect(client));
  const stockNames = (always: boolean): string[] =>
    stock.filter((scope) => scope.always === always && scope.name !== SERVICE_ACCOUNT).map(({ name }) => name);
  const hasOwnLists = client.defaultClientScopes !== undefined || client.optionalClientScopes !== undefined;
  const [defaults = [], optional = []] = hasOwnLists
    ? [client.defaultClientScopes, client.optionalClientScopes]
    : [
        [...stockNames(true), ...realm.defaultDefaultClientScopes],
        [...stockNames(false), ...realm.defaultOptionalClientScopes],
      ];
  const always = new Set([...defaults, ...scopesAddedByUpgrade(realm)]);
  // Keycloak's own export has the account already, and lists the scope unless an admin has taken it away.
  if (client.serviceAccountsEnabled && !(realm.keycloakVersion && hasOwnLists)) always.add(SERVICE_ACCOUNT);
  return { always, all: new Set([...always, ...optional]) };
}

/** Keycloak names such a scope in a token only if organizations are turned on. */
function isOfOrganizations(name: string, defined: ExportedScope | undefined): boolean {
  return (
    defined?.protocolMappers.some(({ protocolMapper }) => protocolMapper === ORGANIZATION_MAPPER) ??
    name === ORGANIZATION
  );
}

function definitionIn(realm: ExportedRealm, name: string): ExportedScope | undefined {
  return realm.clientScopes?.find((scope) => scope.name === name);
}

/** What one of the realm's scopes gives this client. Nothing if the realm lacks it, or has it for SAML. */
function translateScope(translation: Translation, client: MappedClient, name: string): ClientScope | undefined {
  const { realm } = translation;
  const defined = definitionIn(realm, name);
  // The scope of a verifiable credential is named in tokens, though its mappers fill only the credential.
  if (defined && !isOpenIdConnect(defined) && defined.protocol !== 'oid4vc') return undefined;
  const stock = stockScopesOf(realm).find((candidate) => candidate.name === name);
  const ofStock = stock && isLightweight(client) ? lightened(stock) : stock;
  const scope = defined ? scopeOf(translation, client, defined) : ofStock;
  const isUnlisted = isOfOrganizations(name, defined) && !realm.organizationsEnabled;
  return scope && { ...scope, listed: scope.listed && !isUnlisted };
}

/** Its mappers become attributes of each client that has it, so only its roles are left. Nothing if it is not for SAML. */
function samlScope(translation: Translation, name: string): ClientScope | undefined {
  const { realm } = translation;
  const isStock = name === SAML_SCOPE && stockScopesOf(realm).some((scope) => scope.name === name);
  const defined = definitionIn(realm, name);
  if (defined ? defined.protocol !== 'saml' : !isStock) return undefined;
  return clientScope(name, { listed: false, roles: mappedRoles(translation, 'clientScope', name) });
}

/** A SAML request names no scopes, so only the default ones count. */
export function samlScopesOf(translation: Translation, client: ExportedClient): ClientScope[] {
  return [...scopeNamesOf(translation.realm, client).always]
    .filter((name) => clientScopeName.safeParse(name).success)
    .flatMap((name) => samlScope(translation, name) ?? [])
    .map((scope) => ({ ...scope, always: true }));
}

export interface PlannedScope extends ClientScope {
  original?: OriginalScope | undefined;
}

/** Only a protocol other than OpenID Connect does not follow from a stock scope's settings. */
export function stockOriginal(name: string): OriginalScope | undefined {
  return name === SAML_SCOPE ? { protocol: 'saml', attributes: {}, forNewClients: 'default' } : undefined;
}

/** One of the realm's scopes, as it is for a client with no special settings. */
export function planClientScope(translation: Translation, name: string): PlannedScope | undefined {
  const { realm } = translation;
  const scope = samlScope(translation, name) ?? translateScope(translation, { clientId: '', attributes: {} }, name);
  const defined = definitionIn(realm, name);
  return scope && { ...scope, original: defined ? originalScope(realm, defined) : stockOriginal(name) };
}

export function planClientScopes(translation: Translation): PlannedScope[] {
  const { realm } = translation;
  const names = new Set([...(realm.clientScopes ?? []), ...stockScopesOf(realm)].map(({ name }) => name));
  // The report names what is left out under each client that loses it.
  const quiet = { ...translation, notices: new Notices() };
  return [...names]
    .filter((name) => clientScopeName.safeParse(name).success)
    .flatMap((name) => planClientScope(quiet, name) ?? []);
}

function sharedScopes(translation: Translation, client: ExportedClient): ClientScope[] {
  const { realm, notices } = translation;
  const { always, all } = scopeNamesOf(realm, client);
  return [...all].flatMap((name) => {
    const [defined, scope] = [definitionIn(realm, name), translateScope(translation, client, name)];
    if (!scope) {
      if (!defined && name !== 'openid' && name !== SERVICE_ACCOUNT) notices.add('unknown_scope', name);
      return [];
    }
    if (name === ORGANIZATION && !defined && realm.organizations.length > 0) {
      notices.add('claim', client.clientId, `organization in scope ${name}: Ballast has no organizations`);
    }
    if (name !== 'openid') return { ...scope, always: always.has(name) };
    // Ballast has this scope itself, and gives an ID token only to a client that asks for it.
    return { ...scope, listed: false, ...(always.has(name) && { name: 'openid mappers', always: true }) };
  });
}

/** Templates are what Keycloak had before client scopes. */
function templateOf(realm: ExportedRealm, client: ExportedClient): ExportedScope | undefined {
  return realm.clientTemplates.find(({ name }) => name === client.clientTemplate);
}

export function ownMappers(realm: ExportedRealm, client: ExportedClient): ExportedMapper[] {
  return [...client.protocolMappers, ...inheritedMappers(realm, client)];
}

function mappersOfScopes(realm: ExportedRealm, names: Set<string>): ExportedMapper[] {
  const scopes = realm.clientScopes?.filter((scope) => names.has(scope.name) && isOpenIdConnect(scope)) ?? [];
  return scopes.flatMap((scope) => scope.protocolMappers);
}

export function hasOtherSubjects(realm: ExportedRealm, client: ExportedClient): boolean {
  const mappers = [...mappersOfScopes(realm, scopeNamesOf(realm, client).all), ...ownMappers(realm, client)];
  return mappers.filter(isOpenIdConnect).some(changesSubject);
}

/** Keycloak's adapters answer requests from other origins by this claim. @param sources The mappers that may give it. */
function allowedOrigins(client: ExportedClient, redirectUris: string[], sources: ExportedMapper[]): Mapper[] {
  const switchedOn = sources
    .filter(({ protocolMapper }) => protocolMapper === ORIGINS_MAPPER.protocolMapper)
    .flatMap((mapper) => targetsOf(mapper, client));
  const targets = FOR_SERVICES.filter((target) => switchedOn.includes(target));
  if (targets.length === 0) return [];
  const ofRedirects = redirectUris.flatMap((uri) => /^https?:\/\/[^/]+/.exec(uri)?.[0] ?? []);
  const origins = (client.webOrigins ?? ['+']).flatMap((origin) => (origin === '+' ? ofRedirects : origin || []));
  return [...new Set(origins)].map((value) => ({ name: 'allowed-origins', value, many: true, in: targets }));
}

/** The origins differ by client. So where they are always given, they go with its own mappers, and its scopes stay alike. */
function withOrigins(
  realm: ExportedRealm,
  client: ExportedClient,
  redirectUris: string[],
  scope: ClientScope,
): ClientScope {
  if (scope.always && scope.name !== OWN_MAPPERS) return scope;
  const names = scope.always ? scopeNamesOf(realm, client).always : new Set([scope.name]);
  const isStock = names.has('web-origins') && stockScopesOf(realm).some(({ name }) => name === 'web-origins');
  const sources = [...mappersOfScopes(realm, names), ...(scope.always ? ownMappers(realm, client) : [])];
  const origins = allowedOrigins(client, redirectUris, isStock ? [...sources, ORIGINS_MAPPER] : sources);
  if (origins.length === 0) return scope;
  return { ...scope, mappers: [...(scope.mappers ?? []), ...origins].slice(0, MAX_MAPPERS) };
}

/** Left out if its tokens may carry all of a user's roles. */
export function planRoleScope(translation: Translation, client: ExportedClient): string[] | undefined {
  const template = templateOf(translation.realm, client);
  const scopeTemplate = client.useTemplateScope === false ? undefined : template;
  const byDefault = !client.consentRequired && !template;
  if (scopeTemplate?.fullScopeAllowed || (client.fullScopeAllowed ?? byDefault)) return undefined;
  const ofTemplate = scopeTemplate ? mappedRoles(translation, 'clientTemplate', scopeTemplate.name) : [];
  return [...mappedRoles(translation, 'client', client.clientId), ...ofTemplate];
}

/** What goes into a client's tokens. */
export function planScopes(
  translation: Translation,
  client: ExportedClient,
  redirectUris: string[],
): Pick<ClientSettings, 'roleScope'> & { baseScopes: ClientScope[] } {
  const { realm, notices } = translation;
  const own = readMappers(translation, client, ownMappers(realm, client));
  const baseScopes = [
    ...sharedScopes(translation, client),
    clientScope(OWN_MAPPERS, { always: true, listed: false, ...own }),
  ].map((scope) => withOrigins(realm, client, redirectUris, scope));
  const withRoles = baseScopes.filter(({ claims }) => claims.includes('realmRoles'));
  if (withRoles.length > 0 && !withRoles.some(({ always }) => always)) notices.add('roles_on_request', client.clientId);
  const roleScope = planRoleScope(translation, client);
  if (client.consentRequired && !roleScope && withRoles.length > 0) {
    notices.add('third_party_roles', client.clientId);
  }
  return { baseScopes, roleScope };
}
