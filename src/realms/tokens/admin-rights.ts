/** A realm with `keycloakAdminApi` has admins of its own: the users and service accounts who hold its admin roles. */

import { ADMIN_ROLES, ADMIN_ROLES_CLIENT, permissionsOf } from '../../config/admin-roles.js';
import type { Realm } from '../realm.js';
import { visibleRoles } from '../sessions/granted-scopes.js';
import { accessBehind } from './claims.js';
import type { Rights } from './operator-rights.js';
import type { LiveToken } from './presented-tokens.js';

/** As in Keycloak, a role counts only if the user holds it now, and the token's client may see it. */
export async function ownRightsOf(realm: Realm, live: LiveToken): Promise<Rights | undefined> {
  if (!realm.settings.keycloakAdminApi) return undefined;
  const visible = realm.roleGraph.sort(visibleRoles(realm, await accessBehind(realm, live)));
  const roles = visible.byClient.get(ADMIN_ROLES_CLIENT)?.filter((name) => ADMIN_ROLES.has(name)) ?? [];
  const own = { realm: realm.name, roles, permissions: permissionsOf(roles) };
  return { isOperator: false, readsAll: false, adminOf: [], own };
}
