/**
 * `kcadm.sh` and Keycloak's admin libraries sign in with the password grant of the public client `admin-cli`. A realm with
 * `keycloakAdminApi` has that client unasked. Keycloak's gives any user a token, and this one only admins.
 */

import { ADMIN_CLI, ADMIN_ROLES, adminRoleId, isOperatorsRole } from '../../config/admin-roles.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import type { Collection } from '../resources/collection.js';
import { type Client, clientOf } from './clients.js';

function adminRolesOf(realm: string, roles: Collection<unknown>): string[] {
  return realm === OPERATORS_REALM ? roles.keys().filter(isOperatorsRole) : [...ADMIN_ROLES.keys()].map(adminRoleId);
}

/**
 * An import disables Keycloak's own clients, which is nobody's decision. Any other `admin-cli` stays as it is: one that an
 * admin has enabled or disabled, and one that has been given a secret, other grants or roles of its own choice.
 */
function givesWay({ isDisabledByImport, confidential, grants, allowedRoles }: Client): boolean {
  return isDisabledByImport === true && !confidential && grants.includes('password') && !allowedRoles;
}

/** @param stored The realm's own client of that name. */
export function adminCli(realm: string, roles: Collection<unknown>, stored: Client | undefined): Client {
  if (stored && !givesWay(stored)) return stored;
  return {
    ...clientOf(ADMIN_CLI, {
      grants: ['password', 'refresh_token'],
      allowedRoles: adminRolesOf(realm, roles),
      // The API reads roles from the database. Without any, the token opens nothing else that asks for one.
      roleScope: [],
      accessTtl: stored?.accessTtl,
      stepUp: stored?.stepUp,
    }),
    epoch: stored?.epoch ?? {},
  };
}
