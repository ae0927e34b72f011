/** Which of a client's scopes, and which of their own roles, one user passes on to that client. */

import type { ClaimGroup, ClientScope } from '../../config/claims.js';
import type { Client } from '../clients/clients.js';
import { offeredScopes } from '../clients/offered-scopes.js';
import { OFFLINE_ACCESS } from '../clients/standard-scopes.js';
import type { Realm } from '../realm.js';
import type { Access } from './access.js';

/** As in Keycloak, a realm that has a role named `offline_access` keeps offline tokens for its holders. */
export function mayGoOffline(realm: Realm, userRoles: Set<string>): boolean {
  return !realm.roleGraph.roles.has(OFFLINE_ACCESS) || userRoles.has(OFFLINE_ACCESS);
}

function isPermitted(realm: Realm, client: Client, scope: ClientScope, userRoles: Set<string>): boolean {
  const isOffline = scope.name === OFFLINE_ACCESS;
  if (isOffline && !(client.grants.includes('refresh_token') && mayGoOffline(realm, userRoles))) return false;
  return scope.roles.length === 0 || [...realm.roleGraph.expand(scope.roles)].some((role) => userRoles.has(role));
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
