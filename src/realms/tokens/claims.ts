import type { ClaimTarget, ClientScope, Mapper } from '../../config/claims.js';
import type { AccessClaims } from '../../link/access-token.js';
import { offeredScopes } from '../clients/offered-scopes.js';
import type { User } from '../kinds/users.js';
import { fullName } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import type { SortedRoles } from '../roles/role-graph.js';
import type { Access } from '../sessions/access.js';
import { releases, scopesBehind, visibleRoles } from '../sessions/granted-scopes.js';
import { effectiveRoles } from '../users/account.js';
import { applyMappers, type Claims, pathOf } from './mappers.js';
import type { LiveToken } from './presented-tokens.js';

/** Who the user is, as far as the scopes tell. Access tokens, ID tokens and userinfo all carry these. */
export function profileClaims(user: User, scopes: readonly ClientScope[]): Record<string, unknown> {
  const claims: Record<string, unknown> = {};
  if (releases(scopes, 'profile')) {
    claims.preferred_username = user.username;
    claims.name = fullName(user);
    claims.given_name = user.firstName || undefined;
    claims.family_name = user.lastName || undefined;
  }
  if (releases(scopes, 'email')) {
    claims.email = user.email?.address;
    claims.email_verified = user.email?.verified ?? false;
  }
  return claims;
}

function scopeClaim(scopes: readonly ClientScope[]): string {
  return scopes
    .filter((scope) => scope.listed)
    .map((scope) => scope.name)
    .join(' ');
}

/** The roles that the client may see, under the names that its scopes give them. */
export function shownRoles(realm: Realm, access: Access): SortedRoles {
  const { scopes } = access;
  const visible = visibleRoles(realm, access);
  if (!scopes.some((scope) => scope.tokenRoles)) return realm.roleGraph.sort(visible);
  const changes = scopes
    .flatMap((scope) => scope.tokenRoles ?? [])
    .filter(({ insteadOf }) => insteadOf === undefined || visible.includes(insteadOf));
  const shown = realm.roleGraph.sort(visible.filter((id) => !changes.some(({ insteadOf }) => insteadOf === id)));
  for (const { name, client: owner } of changes) {
    const names = owner === undefined ? shown.realm : (shown.byClient.get(owner) ?? []);
    if (!names.includes(name)) names.push(name);
    if (owner !== undefined) shown.byClient.set(owner, names);
  }
  return shown;
}

/** What the token may do, and where. As in Keycloak, each other client whose roles it carries is an audience. */
export function rightsClaims(
  realm: Realm,
  access: Access,
): Pick<AccessClaims, 'aud' | 'scope' | 'realm_access' | 'resource_access'> {
  const { client, scopes } = access;
  const visible = shownRoles(realm, access);
  const clientRoles = releases(scopes, 'clientRoles') || releases(scopes, 'roleAudience') ? [...visible.byClient] : [];
  const others = clientRoles.map(([clientId]) => clientId).filter((clientId) => clientId !== client.id);
  const audience = [...new Set([...client.audience, ...scopes.flatMap((scope) => scope.audience), ...others])];
  return {
    aud: audience.length > 1 ? audience : (audience[0] ?? client.id),
    scope: scopeClaim(scopes),
    realm_access: releases(scopes, 'realmRoles') ? { roles: visible.realm } : undefined,
    resource_access: releases(scopes, 'clientRoles')
      ? Object.fromEntries(clientRoles.map(([clientId, names]) => [clientId, { roles: names }]))
      : undefined,
  };
}

const NONE: readonly Mapper[] = [];

function mappersOf({ client, scopes }: Access): readonly Mapper[] {
  if (!client.claims && !scopes.some((scope) => scope.mappers)) return NONE;
  return [...scopes.flatMap((scope) => scope.mappers ?? []), ...(client.claims ?? [])];
}

function goesInto(mapper: Mapper, target: ClaimTarget): boolean {
  return mapper.in?.includes(target) ?? true;
}

function mapped(realm: Realm, access: Access, mappers: readonly Mapper[], base: object[]): Claims | undefined {
  const claims: Claims = Object.assign({}, ...base);
  let shown: SortedRoles | undefined;
  const roles = (): SortedRoles => {
    shown ??= shownRoles(realm, access);
    return shown;
  };
  return applyMappers(claims, mappers, { access, roleGraph: realm.roleGraph, roles }) ? claims : undefined;
}

/** The claims of `base` with those that mappers add. Gives nothing if they add none. */
export function withMappedClaims(
  realm: Realm,
  access: Access,
  target: ClaimTarget,
  ...base: object[]
): Claims | undefined {
  const mappers = mappersOf(access);
  if (mappers.length === 0) return undefined;
  return mapped(
    realm,
    access,
    mappers.filter((mapper) => goesInto(mapper, target)),
    base,
  );
}

/** What a token that was presented stands for now. */
export async function accessBehind(realm: Realm, live: LiveToken): Promise<Access> {
  const { claims, client, user, session, grantScopes, agreedRoles } = live;
  const roles = effectiveRoles(realm, user, await realm.clients.get(user.serviceAccountOf));
  const scopes = scopesBehind(realm, client, grantScopes, claims.scope, roles);
  // A third party has only the scopes that the user saw, whatever it has come to get by default since.
  const isAgreed = ({ name }: ClientScope): boolean => !client.consent || !claims.sid || grantScopes.includes(name);
  return { client, user, session, roles, agreedRoles, scopes: scopes.filter(isAgreed) };
}

export function userinfoClaims(realm: Realm, access: Access): Claims {
  const profile = profileClaims(access.user, access.scopes);
  return withMappedClaims(realm, access, 'userinfo', profile) ?? profile;
}

/** The token's own claims, but for mappers that go into only one of the token and its introspection. */
export async function introspectedClaims(realm: Realm, live: LiveToken): Promise<Claims> {
  const { ballast: _, ...claims }: Claims = { ...live.claims };
  // An exchanged token stands for no more than it says.
  if (live.claims.ballast?.via) return claims;
  const differs = (mapper: Mapper): boolean => goesInto(mapper, 'accessToken') !== goesInto(mapper, 'introspection');
  const { client } = live;
  if (!client.claims?.some(differs) && !offeredScopes(client).some((scope) => scope.mappers?.some(differs))) {
    return claims;
  }
  const access = await accessBehind(realm, live);
  const mappers = mappersOf(access);
  const hidden = mappers.filter((mapper) => differs(mapper) && goesInto(mapper, 'accessToken'));
  const roots = new Set([
    ...hidden.map((mapper) => pathOf(mapper)[0]),
    ...Object.keys(mapped(realm, access, hidden, []) ?? {}),
  ]);
  const kept = Object.fromEntries(Object.entries(claims).filter(([name]) => !roots.has(name)));
  const added = mappers.filter(
    (mapper) => goesInto(mapper, 'introspection') && (differs(mapper) || roots.has(pathOf(mapper)[0])),
  );
  return mapped(realm, access, added, [kept]) ?? kept;
}
