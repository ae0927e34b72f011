/** What each administrative role allows in a realm. Ballast's API and Keycloak's admin API both go by this table. */

import { clientRoleId } from './role-id.js';

/** The client whose roles these are, as in Keycloak. */
export const ADMIN_ROLES_CLIENT = 'realm-management';
export const REALM_ADMIN = 'realm-admin';
/** The client through which admins' tools sign in. */
export const ADMIN_CLI = 'admin-cli';

/** The roles of the operators' realm, where those of `realm-management` mean nothing. */
export const OPERATOR_ROLE = 'operator';
export const READ_ONLY_ROLE = 'read-only';
export const ADMIN_ROLE_PREFIX = 'admin/';

export function isOperatorsRole(name: string): boolean {
  return name === OPERATOR_ROLE || name === READ_ONLY_ROLE || name.startsWith(ADMIN_ROLE_PREFIX);
}

/** `outline` is the realm's name, which every admin may see. */
export type Permission =
  `${'users' | 'clients' | 'realm' | 'providers' | 'events'}:${'read' | 'write'}` | 'outline:read';

interface AdminRole {
  permissions: readonly Permission[];
  /** The roles that Keycloak makes it include. */
  includes?: readonly string[];
}

const PARTIAL_ROLES = {
  'view-users': { permissions: ['users:read'], includes: ['query-users', 'query-groups'] },
  'manage-users': { permissions: ['users:read', 'users:write'] },
  'view-clients': { permissions: ['clients:read'], includes: ['query-clients'] },
  'manage-clients': { permissions: ['clients:read', 'clients:write'] },
  'view-realm': { permissions: ['realm:read'] },
  'manage-realm': { permissions: ['realm:read', 'realm:write'] },
  'view-identity-providers': { permissions: ['providers:read'] },
  'manage-identity-providers': { permissions: ['providers:read', 'providers:write'] },
  'view-events': { permissions: ['events:read'] },
  'manage-events': { permissions: ['events:read', 'events:write'] },
  // In Keycloak these open only lists that fine-grained permissions fill, and features that Ballast lacks.
  'create-client': { permissions: [] },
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
  [
    REALM_ADMIN,
    {
      permissions: Object.values<AdminRole>(PARTIAL_ROLES).flatMap(({ permissions }) => permissions),
      includes: Object.keys(PARTIAL_ROLES),
    },
  ],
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

/**
 * Whether an admin may hand out a role. As in Keycloak, they may also hand out one that allows only what they may do
 * themselves, so `manage-users` can give `view-users`. Every role of `realm-management` counts as an admin role, also one
 * that Ballast has no use for.
 *
 * @param held Names in `ADMIN_ROLES`.
 * @param roleId Any role's full name.
 */
export function mayGrant(held: readonly string[], roleId: string): boolean {
  const prefix = adminRoleId('');
  const name = roleId.slice(prefix.length);
  if (!roleId.startsWith(prefix) || held.includes(name) || held.includes(REALM_ADMIN)) return true;
  if (name.startsWith('query-')) return held.length > 0;
  const [own, needed = []] = [permissionsOf(held), ADMIN_ROLES.get(name)?.permissions];
  return name !== REALM_ADMIN && needed.length > 0 && needed.every((permission) => own.has(permission));
}

/** The names in `ADMIN_ROLES` of those among these roles that are admin roles. */
export function adminRolesAmong(roleIds: ReadonlySet<string>): string[] {
  return [...ADMIN_ROLES.keys()].filter((name) => roleIds.has(adminRoleId(name)));
}
