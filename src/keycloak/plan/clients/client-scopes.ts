import { MAX_MAPPERS, type Mapper } from '../../../config/claims.js';
import type { ClientLayer, ClientScope } from '../../../realms/kinds/setup.js';
import { clientScope, OFFLINE_ACCESS, OWN_MAPPERS, STANDARD_SCOPES } from '../../../realms/tokens/scopes.js';
import type { ExportedClient, ExportedMapper, ExportedRealm, ExportedScope } from '../../read/export-schema.js';
import { isOn, oneLine } from '../../read/export-values.js';
import type { Translation } from '../plan.js';
import { changesSubject, isOpenIdConnect, PROFILE_ATTRIBUTES, readMappers, targetsOf } from './mappers.js';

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
  { name: 'groups', from: 'realmRoles', in: ['accessToken', 'idToken', 'introspection'] },
];

/** What Keycloak gives a client with a service account. */
const SERVICE_ACCOUNT: Mapper[] = [
  { name: 'clientHost', from: 'serviceAddress' },
  { name: 'clientAddress', from: 'serviceAddress' },
];

/** What Keycloak makes for a file that defines no scopes. Those marked `always` are a new client's defaults. */
const STOCK_SCOPES = [
  ...STANDARD_SCOPES.map((scope) => (scope.name === 'profile' ? { ...scope, mappers: PROFILE } : scope)),
  clientScope(OFFLINE_ACCESS),
  ...['web-origins', 'acr', 'basic', 'role_list'].map((name) => clientScope(name, { always: true, listed: false })),
  clientScope('microprofile-jwt', { mappers: MICROPROFILE }),
  clientScope('organization'),
];

/** Up to 4.5, tokens had roles with no scope for them. Keycloak gives such a file's clients that scope. */
function predatesRolesScope({ keycloakVersion = '' }: ExportedRealm): boolean {
  return /^4\.[0-5]\./.test(keycloakVersion);
}

export function stockScopesOf(realm: ExportedRealm): ClientScope[] {
  if (!realm.clientScopes || isOn(realm.attributes.CreateDefaultClientScopes)) return STOCK_SCOPES;
  const added = [OFFLINE_ACCESS, ...(predatesRolesScope(realm) ? ['roles'] : [])];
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

function scopeOf(translation: Translation, client: ExportedClient, scope: ExportedScope): ClientScope {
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
  const stock = stockScopesOf(realm);
  const stockNames = (always: boolean): string[] =>
    stock.filter((scope) => scope.always === always).map(({ name }) => name);
  const hasOwnLists = client.defaultClientScopes !== undefined || client.optionalClientScopes !== undefined;
  const [defaults = [], optional = []] = hasOwnLists
    ? [client.defaultClientScopes, client.optionalClientScopes]
    : [
        [...stockNames(true), ...realm.defaultDefaultClientScopes],
        [...stockNames(false), ...realm.defaultOptionalClientScopes],
      ];
  const always = new Set([...defaults, ...(predatesRolesScope(realm) ? ['roles'] : [])]);
  return { always, all: new Set([...always, ...optional]) };
}

function sharedScopes(translation: Translation, client: ExportedClient): ClientScope[] {
  const { realm, notices } = translation;
  const stock = stockScopesOf(realm);
  const { always, all } = scopeNamesOf(realm, client);
  return [...all].flatMap((name) => {
    const defined = realm.clientScopes?.find((scope) => scope.name === name);
    if (defined && !isOpenIdConnect(defined)) return [];
    const scope = defined ? scopeOf(translation, client, defined) : stock.find((candidate) => candidate.name === name);
    if (!scope) {
      if (name !== 'openid' && name !== 'service_account') notices.add('unknown_scope', name);
      return [];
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
  const inherited = client.useTemplateMappers === false ? undefined : templateOf(realm, client)?.protocolMappers;
  return [...client.protocolMappers, ...(inherited ?? [])];
}

function mappersWith(realm: ExportedRealm, client: ExportedClient, names: Set<string>): ExportedMapper[] {
  const scopes = realm.clientScopes?.filter((scope) => names.has(scope.name) && isOpenIdConnect(scope)) ?? [];
  return [...scopes.flatMap((scope) => scope.protocolMappers), ...ownMappers(realm, client)].filter(isOpenIdConnect);
}

export function hasOtherSubjects(realm: ExportedRealm, client: ExportedClient): boolean {
  return mappersWith(realm, client, scopeNamesOf(realm, client).all).some(changesSubject);
}

/** Keycloak's adapters answer requests from other origins by this claim. */
function allowedOrigins(realm: ExportedRealm, client: ExportedClient, redirectUris: string[]): Mapper[] {
  const { always } = scopeNamesOf(realm, client);
  const isStock = always.has('web-origins') && stockScopesOf(realm).some(({ name }) => name === 'web-origins');
  const isMapped = mappersWith(realm, client, always).some(
    (mapper) =>
      mapper.protocolMapper === 'oidc-allowed-origins-mapper' && targetsOf(mapper, client).includes('accessToken'),
  );
  if (!isStock && !isMapped) return [];
  const ofRedirects = redirectUris.flatMap((uri) => /^https?:\/\/[^/]+/.exec(uri)?.[0] ?? []);
  const origins = (client.webOrigins ?? ['+']).flatMap((origin) => (origin === '+' ? ofRedirects : origin || []));
  const targets: Mapper['in'] = ['accessToken', 'introspection'];
  return [...new Set(origins)].map((value) => ({ name: 'allowed-origins', value, many: true, in: targets }));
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
): Pick<ClientLayer, 'roleScope'> & { baseScopes: ClientScope[] } {
  const { realm, notices } = translation;
  const own = readMappers(translation, client, ownMappers(realm, client));
  const hasStockAccount = client.serviceAccountsEnabled && !realm.clientScopes && client.protocolMappers.length === 0;
  const mappers = [
    ...(own.mappers ?? []),
    ...(hasStockAccount ? SERVICE_ACCOUNT : []),
    ...allowedOrigins(realm, client, redirectUris),
  ].slice(0, MAX_MAPPERS);
  const baseScopes = [
    ...sharedScopes(translation, client),
    clientScope(OWN_MAPPERS, { always: true, listed: false, ...own, mappers }),
  ];
  const withRoles = baseScopes.filter(({ claims }) => claims.includes('realmRoles'));
  if (withRoles.length > 0 && !withRoles.some(({ always }) => always)) notices.add('roles_on_request', client.clientId);
  const roleScope = planRoleScope(translation, client);
  if (client.consentRequired && !roleScope && withRoles.length > 0) {
    notices.add('third_party_roles', client.clientId);
  }
  return { baseScopes, roleScope };
}
