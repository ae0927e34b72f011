/** A realm with `keycloakAdminApi` has admins of its own: the users and service accounts who hold its admin roles. */

import { ADMIN_CLI, ADMIN_ROLES_CLIENT, adminRolesAmong, permissionsOf } from '../../config/admin-roles.js';
import type { Realm } from '../realm.js';
import { visibleRoles } from '../sessions/granted-scopes.js';
import { accessBehind } from './claims.js';
import type { Rights } from './operator-rights.js';
import type { LiveToken } from './presented-tokens.js';

/**
 * A third party is trusted with what the user saw on the consent page, and an exchanged token is meant for one service.
 * Neither may run the realm because an admin has signed in.
 */
function isForOthers({ client, claims: { ballast }, user }: LiveToken): boolean {
  const isThirdParty = ballast?.thirdParty || (client.consent && !user.serviceAccountOf);
  return isThirdParty || ballast?.via !== undefined;
}

/**
 * The user must hold a role now. As in Keycloak, the token must also list it, unless it is `admin-cli`'s, so an app that is
 * not shown the role cannot use it. The gateway's own tokens list none.
 */
async function adminRolesIn(realm: Realm, live: LiveToken): Promise<string[]> {
  const access = await accessBehind(realm, live);
  if (live.client.id === ADMIN_CLI) return adminRolesAmong(access.roles);
  const listed = live.claims.resource_access?.[ADMIN_ROLES_CLIENT]?.roles ?? [];
  return adminRolesAmong(new Set(visibleRoles(realm, access))).filter((name) => listed.includes(name));
}

export async function ownRightsOf(realm: Realm, live: LiveToken): Promise<Rights | undefined> {
  if (!realm.settings.keycloakAdminApi) return undefined;
  const roles = isForOthers(live) ? [] : await adminRolesIn(realm, live);
  const own = { realm: realm.name, roles, permissions: permissionsOf(roles) };
  return { isOperator: false, readsAll: false, adminOf: [], own };
}
