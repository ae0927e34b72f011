/** Those who run Ballast are the users and service accounts of one realm, and its roles say what they may do. */

import {
  ADMIN_CLI,
  ADMIN_ROLE_PREFIX,
  OPERATOR_ROLE,
  type Permission,
  READ_ONLY_ROLE,
} from '../../config/admin-roles.js';
import { CONSOLE_CLIENT_ID, OPERATORS_REALM } from '../../config/realm.js';
import type { Realm } from '../realm.js';
import { effectiveRoles } from '../users/account.js';
import type { LiveToken } from './presented-tokens.js';

export interface Rights {
  isOperator: boolean;
  readsAll: boolean;
  /** Names of realms. */
  adminOf: string[];
  /** Set for one of a realm's own admins. `roles` are names in `ADMIN_ROLES`. */
  own?: { realm: string; roles: string[]; permissions: ReadonlySet<Permission> } | undefined;
}

/**
 * Only tokens of the console, of `admin-cli` and of service accounts count. Any other app that operators sign in to gets
 * tokens too, and must not be able to use them on the API. Nor must the service that a token was exchanged for.
 */
export function rightsOf(realm: Realm, { user, client, claims }: LiveToken): Rights | undefined {
  const isTool = client.id === CONSOLE_CLIENT_ID || (client.id === ADMIN_CLI && realm.settings.keycloakAdminApi);
  if (!(user.serviceAccountOf ? client.id === user.serviceAccountOf : isTool) || claims.ballast?.via) return undefined;
  const roles = realm.roleGraph.sort(effectiveRoles(realm, user, client)).realm;
  const isOperator = roles.includes(OPERATOR_ROLE);
  const adminOf = roles
    .flatMap((role) => (role.startsWith(ADMIN_ROLE_PREFIX) ? role.slice(ADMIN_ROLE_PREFIX.length) : []))
    // Nobody is admin of the operators' realm, since they could give themselves any role there.
    .filter((name) => name !== OPERATORS_REALM);
  return { isOperator, readsAll: isOperator || roles.includes(READ_ONLY_ROLE), adminOf };
}
