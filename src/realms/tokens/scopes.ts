import type { ClaimGroup, ClientScope, DeclaredScope, Mapper } from '../../config/claims.js';
import type { ClientSettings } from '../../config/resources/client.js';
import type { Client } from '../clients.js';
import type { Realm } from '../realm.js';
import type { Access } from '../sessions/grants.js';

export const OFFLINE_ACCESS = 'offline_access';

/** The scope that holds an imported client's own mappers. No request can name it, since it has a space. */
export const OWN_MAPPERS = 'own mappers';

export function clientScope(name: string, details: Partial<ClientScope> = {}): ClientScope {
  return { name, always: false, listed: true, roles: [], claims: [], audience: [], ...details };
}

/** The parts of the `address` claim, each with the attribute that Keycloak keeps it in. */
export const ADDRESS_PARTS = {
  formatted: 'formatted',
  street_address: 'street',
  locality: 'locality',
  region: 'region',
  postal_code: 'postal_code',
  country: 'country',
};

const ADDRESS = Object.entries(ADDRESS_PARTS).map(([part, attribute]) => ({ name: `address.${part}`, attribute }));

const PHONE: Mapper[] = [
  { name: 'phone_number', attribute: 'phoneNumber', inherit: 'fallback' },
  { name: 'phone_number_verified', attribute: 'phoneNumberVerified', inherit: 'fallback', type: 'boolean' },
];

/** What Keycloak gives a new client, but for `offline_access`: anyone can add that to a request, so a client must list it. */
export const STANDARD_SCOPES: readonly ClientScope[] = [
  clientScope('profile', { always: true, claims: ['profile'] }),
  clientScope('email', { always: true, claims: ['email'] }),
  clientScope('roles', { always: true, listed: false, claims: ['realmRoles', 'clientRoles'] }),
  clientScope('address', { mappers: ADDRESS }),
  clientScope('phone', { mappers: PHONE }),
];

/** Worked out once for each loaded client. */
const offered = new WeakMap<Client, readonly ClientScope[]>();

function fromDeclaration(name: string, declared: DeclaredScope): ClientScope {
  const { includes = [], claims, listed = true, roles = [], audience = [], ...rest } = declared;
  return clientScope(name, { ...rest, listed, roles, audience, claims: includes, mappers: claims });
}

/** A name means what the realm declares, or else what was imported, or else the standard scope, or else nothing. */
function definitionOf({ realmScopes = {}, baseScopes = [] }: Client, name: string): ClientScope {
  if (Object.hasOwn(realmScopes, name)) return fromDeclaration(name, realmScopes[name] as DeclaredScope);
  return [...baseScopes, ...STANDARD_SCOPES].find((scope) => scope.name === name) ?? clientScope(name);
}

/** The definitions that a client with these settings can come to need. */
export function scopesNamedBy(client: ClientSettings, all: Realm['clientScopes']): Record<string, DeclaredScope> {
  const { baseScopes = STANDARD_SCOPES, defaultScopes = [], scopes = [] } = client;
  const names = [...baseScopes.map(({ name }) => name), ...defaultScopes, ...scopes].filter((name) => all.has(name));
  return Object.fromEntries(names.map((name) => [name, all.get(name) as DeclaredScope]));
}

/** Every scope that the client can get. */
export function offeredScopes(client: Client): readonly ClientScope[] {
  const known = offered.get(client);
  if (known) return known;
  const { defaultScopes = [], standardScopes = true } = client;
  const base = standardScopes ? (client.baseScopes ?? STANDARD_SCOPES) : [];
  const always = new Set([...base.filter((scope) => scope.always).map(({ name }) => name), ...defaultScopes]);
  const names = new Set([...base.map(({ name }) => name), ...defaultScopes, ...client.scopes]);
  // An imported `openid` scope only adds its mappers to Ballast's.
  if (!base.some(({ name }) => name === 'openid')) names.delete('openid');
  const all = [
    clientScope('openid'),
    ...[...names].map((name) => ({ ...definitionOf(client, name), always: always.has(name) })),
  ];
  offered.set(client, all);
  return all;
}

/** As in Keycloak, a realm that has a role named `offline_access` keeps offline tokens for its holders. */
export function mayGoOffline(realm: Realm, userRoles: Set<string>): boolean {
  return !realm.roleGraph.roles.has(OFFLINE_ACCESS) || userRoles.has(OFFLINE_ACCESS);
}

function isPermitted(realm: Realm, client: Client, scope: ClientScope, userRoles: Set<string>): boolean {
  const isOffline = scope.name === OFFLINE_ACCESS;
  if (isOffline && !(client.grants.includes('refresh_token') && mayGoOffline(realm, userRoles))) return false;
  return scope.roles.length === 0 || [...realm.roleGraph.expand(scope.roles)].some((role) => userRoles.has(role));
}

/** Those of the requested names that the client may ask for. Others are ignored (OpenID Connect Core, 3.1.2.1). */
export function knownScopes(client: Client, requested: readonly string[]): string[] {
  const asked = new Set(requested);
  return offeredScopes(client)
    .map((scope) => scope.name)
    .filter((name) => asked.has(name));
}

/** The scopes that this user gets through this client, now. */
export function grantedScopes(
  realm: Realm,
  client: Client,
  requested: readonly string[],
  userRoles: Set<string>,
): ClientScope[] {
  const asked = new Set(requested);
  return offeredScopes(client).filter(
    (scope) => (scope.always || asked.has(scope.name)) && isPermitted(realm, client, scope, userRoles),
  );
}

/** The scopes behind an access token. @param granted The names that its grant holds. @param claim Its `scope`. */
export function scopesBehind(
  realm: Realm,
  client: Client,
  granted: readonly string[],
  claim: string | undefined,
  userRoles: Set<string>,
): ClientScope[] {
  const listed = new Set(claim?.split(' '));
  return grantedScopes(realm, client, granted, userRoles).filter((scope) => !scope.listed || listed.has(scope.name));
}

export function releases(scopes: readonly ClientScope[], group: ClaimGroup): boolean {
  return scopes.some((scope) => scope.claims.includes(group));
}

/** The user's roles, cut down to those that the client may see. A third party sees none that it was not set up for. */
export function visibleRoles(realm: Realm, { client, user, roles, scopes, agreedRoles }: Access): string[] {
  // A service account's roles are its client's own, whoever runs it.
  const roleScope = client.roleScope ?? (client.consent && !user.serviceAccountOf ? [] : undefined);
  if (!roleScope) return [...roles];
  const own = [...roles].filter((id) => realm.roleGraph.roles.get(id)?.identity.client === client.id);
  const visible = realm.roleGraph.expand([...roleScope, ...own, ...scopes.flatMap((scope) => scope.roles)]);
  return [...roles].filter((role) => visible.has(role) && (agreedRoles?.includes(role) ?? true));
}
