/** Who may call which route. `config/admin-roles.ts` says which role gives which permission. */

import type { Permission } from '../config/admin-roles.js';
import type { Rights } from '../realms/tokens/operator-rights.js';
import { Failure } from '../telemetry/errors.js';
import { isUnderRealm, type Route } from './route.js';

/** By the first segment after the realm, in either API. What is not listed is only for `admin/{realm}` and operators. */
const SEGMENTS = {
  users: ['users', 'groups', 'group-by-path', 'invitations', 'sessions', 'attack-detection', 'logout-all'],
  clients: ['clients', 'client-scopes'],
  realm: ['settings', 'roles', 'roles-by-id', 'keys'],
  providers: ['identity-providers', 'identity-provider'],
  events: ['events', 'admin-events'],
};

type Guarded = Pick<Route, 'method' | 'path' | 'access' | 'needs'>;

function neededFor({ needs, method, path }: Guarded): Permission | undefined {
  if (needs) return needs;
  const segment = path.split('/')[3] ?? '';
  const area = Object.entries(SEGMENTS).find(([, segments]) => segments.includes(segment))?.[0];
  return area === undefined ? undefined : (`${area}:${method === 'GET' ? 'read' : 'write'}` as Permission);
}

export function may({ isOperator, readsAll, adminOf, own }: Rights, permission: Permission, realm: string): boolean {
  if (isOperator || adminOf.includes(realm) || (readsAll && permission.endsWith(':read'))) return true;
  return own?.realm === realm && own.permissions.has(permission);
}

export function forbidden(): Failure {
  return new Failure('forbidden', 'forbidden', 'None of your roles allows this.');
}

/** For a call that needs more than its route does, because of what it sends or asks for. */
export function requirePermission(rights: Rights, permission: Permission, realm: string): void {
  if (!may(rights, permission, realm)) throw forbidden();
}

/** @param realm The one in the path, if it has one. */
export function mayCall(rights: Rights, route: Guarded, realm: string | undefined): boolean {
  const { isOperator, readsAll, adminOf, own } = rights;
  const needed = neededFor(route);
  if (isOperator || (readsAll && (needed?.endsWith(':read') ?? route.method === 'GET'))) return true;
  if (route.access === 'filtered') return adminOf.length > 0 || (!!own && !!needed && may(rights, needed, own.realm));
  if (route.access !== undefined || !isUnderRealm(route) || realm === undefined) return false;
  return needed ? may(rights, needed, realm) : adminOf.includes(realm);
}
