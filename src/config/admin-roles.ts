/** What each administrative role allows in a realm. Ballast's API and Keycloak's admin API both go by this table. */

import { clientRoleId } from './role-id.js';

/** The client whose roles these are, as in Keycloak. */
export const ADMIN_ROLES_CLIENT = 'realm-management';
/** The client through which admins' tools sign in. */
export const ADMIN_CLI = 'admin-cli';

/** The roles of the operators' realm, where those of `realm-management` mean nothing. */
export const OPERATOR_ROLE = 'operator';
export const READ_ONLY_ROLE = 'read-only';
export const ADMIN_ROLE_PREFIX = 'admin/';

export function isOperatorsRole(name: string): boolean {
  return name === OPERATOR_ROLE || name === READ_ONLY_ROLE || name.startsWith(ADMIN_ROLE_PREFIX);
}

/** `outline` is the realm's name and the names of its roles, which every admin needs in order to find their way. */
export type Permission =
  `${'users' | 'clients' | 'realm' | 'providers' | 'events'}:${'read' | 'write'}` | 'outline:read' | 'clients:create';

interface AdminRole {
  permissions: readonly Permission[];
  /** The roles that Keycloak makes it include. */
  includes?: readonly string[];
}

const PARTIAL_ROLES = {
  'view-users': { permissions: ['users:read'], includes: ['query-users', 'query-groups'] },
  'manage-users': { permissions: ['users:read', 'users:write'] },
  'view-clients': { permissions: ['clients:read'], includes: ['query-clients'] },
  'manage-clients': { permissions: ['clients:read', 'clients:write', 'clients:create'] },
  'create-client': { permissions: ['clients:create'] },
  'view-realm': { permissions: ['realm:read'] },
  'manage-realm': { permissions: ['realm:read', 'realm:write'] },
  'view-identity-providers': { permissions: ['providers:read'] },
  'manage-identity-providers': { permissions: ['providers:read', 'providers:write'] },
  'view-events': { permissions: ['events:read'] },
  'manage-events': { permissions: ['events:read', 'events:write'] },
  // In Keycloak these open only lists that fine-grained permissions fill, and features that Ballast lacks.
  'query-users': { permissions: [] },
  'query-groups': { permissions: [] },
  'query-clients': { permissions: [] },
  'query-realms': { permissions: [] },
  'view-authorization': { permissions: [] },
  'manage-authorization': { permissions: [] },
  impersonation: { permissions: [] },
} satisfies Record<string, AdminRole>;

/** By name. The role `admin/{realm}` of the operators' realm allows all of this, and the rest of the realm's API. */
export const ADMIN_ROLES: ReadonlyMap<string, AdminRole> = new Map<string, AdminRole>([
  ['realm-admin', { permissions: [], includes: Object.keys(PARTIAL_ROLES) }],
  ...Object.entries(PARTIAL_ROLES),
]);

export function adminRoleId(name: string): string {
  return clientRoleId(ADMIN_ROLES_CLIENT, name);
}

/** @param roles Names in `ADMIN_ROLES`. */
export function permissionsOf(roles: readonly string[]): Set<Permission> {
  const permissions = roles.flatMap((name) => ADMIN_ROLES.get(name)?.permissions ?? []);
  return new Set(roles.length > 0 ? [...permissions, 'outline:read'] : []);
}
