/** The audit log as Keycloak's two lists: what users did, and what admins changed. */
import { EVENT_TYPES, type EventType } from '../../config/audit.js';
import { derivedId } from '../../crypto/secret.js';
import type { EventRecord } from '../../realms/audit/events.js';
import type { AuditEvent, SettingChange } from '../../realms/kinds/audit.js';

export interface UserEvent {
  id: string;
  time: number;
  type: string;
  realmId: string;
  clientId: string | undefined;
  userId: string | undefined;
  sessionId: string | undefined;
  ipAddress: string | undefined;
  error: string | undefined;
  details: Record<string, string | undefined>;
}

interface Operation {
  operationType: 'CREATE' | 'UPDATE' | 'DELETE' | 'ACTION';
  resourceType: string;
  resourcePath?: string | undefined;
}

export interface AdminEvent extends Operation {
  id: string;
  time: number;
  realmId: string;
  authDetails: { realmId?: string; clientId?: string | undefined; userId?: string | undefined; ipAddress?: string };
  details: Record<string, string | undefined>;
}

/** Keycloak's types for each of Ballast's. Where there are several, `isOfType` tells which an event has. */
export const USER_EVENT_TYPES: Partial<Record<EventType, string[]>> = {
  'login.succeeded': ['LOGIN'],
  'login.single_sign_on': ['LOGIN'],
  'login.failed': ['LOGIN_ERROR'],
  'login.unavailable': ['LOGIN_ERROR'],
  'login.device_approved': ['OAUTH2_DEVICE_VERIFY_USER_CODE'],
  'session.logout': ['LOGOUT'],
  'session.token_revoked': ['REVOKE_GRANT'],
  'session.token_reused': ['REFRESH_TOKEN_ERROR'],
  'client.refused': ['CLIENT_LOGIN_ERROR'],
  'user.created': ['REGISTER'],
  'user.updated': ['UPDATE_EMAIL', 'VERIFY_EMAIL', 'UPDATE_PROFILE'],
  'user.deleted': ['DELETE_ACCOUNT'],
  'credential.password_changed': ['UPDATE_PASSWORD', 'UPDATE_CREDENTIAL'],
  'credential.factor_added': ['UPDATE_CREDENTIAL'],
  'credential.factor_removed': ['REMOVE_CREDENTIAL'],
  'credential.provider_linked': ['FEDERATED_IDENTITY_LINK'],
  'credential.provider_unlinked': ['REMOVE_FEDERATED_IDENTITY'],
  'consent.given': ['GRANT_CONSENT'],
  'consent.withdrawn': ['REVOKE_GRANT'],
};

/** Keycloak's words for Ballast's reasons. Any other is shown as it is. */
const ERRORS: Record<string, string> = {
  unknown_user: 'user_not_found',
  wrong_password: 'invalid_user_credentials',
  wrong_code: 'invalid_user_credentials',
  wrong_passkey: 'invalid_user_credentials',
  locked_out: 'user_temporarily_disabled',
  too_many_codes: 'user_temporarily_disabled',
  disabled: 'user_disabled',
  action_required: 'resolve_required_actions',
};

const AUTH_METHODS: Partial<Record<NonNullable<AuditEvent['protocol']>, string>> = {
  oidc: 'openid-connect',
  password: 'openid-connect',
  device: 'openid-connect',
  saml: 'saml',
};

function isByAdmin({ actor }: AuditEvent): boolean {
  return actor !== undefined && actor.type !== 'user';
}

function isOfType({ type: own, changes = [] }: AuditEvent, type: string): boolean {
  if (own !== 'user.updated') return true;
  return changes.some(({ key, to }) => {
    if (type === 'UPDATE_EMAIL') return key === 'email';
    if (type === 'VERIFY_EMAIL') return key === 'emailVerified' && to === true;
    return /^(username$|firstName$|lastName$|attributes\.)/.test(key);
  });
}

function errorOf({ type, reason = '' }: AuditEvent): string {
  if (type === 'client.refused') return 'invalid_client_credentials';
  if (type === 'session.token_reused') return 'invalid_token';
  return ERRORS[reason] ?? (reason || 'unknown_error');
}

/** One of Ballast's events may be several of Keycloak's, or none. */
export function showUserEvents({ id, event }: EventRecord, realmId: string): UserEvent[] {
  const types = isByAdmin(event) ? [] : (USER_EVENT_TYPES[event.type] ?? []);
  const { at: time, clientId, userId, sessionId, ip: ipAddress, protocol } = event;
  const details = {
    auth_method: protocol && AUTH_METHODS[protocol],
    grant_type: protocol === 'password' ? protocol : undefined,
    username: event.username,
    identity_provider: event.provider,
    credential_type: event.type === 'credential.password_changed' ? 'password' : undefined,
    // One event stands for a flood of failures.
    count: event.count?.toString(),
  };
  return types
    .filter((type) => isOfType(event, type))
    .map((type) => {
      const error = type.endsWith('_ERROR') ? errorOf(event) : undefined;
      return { id: derivedId(id, type), time, type, realmId, clientId, userId, sessionId, ipAddress, error, details };
    });
}

const OPERATIONS: Record<string, Operation['operationType']> = {
  created: 'CREATE',
  updated: 'UPDATE',
  renamed: 'UPDATE',
  deleted: 'DELETE',
};

const OF_CHANGE = { added: 'CREATE', changed: 'UPDATE', removed: 'DELETE' } as const;

/** The operation, the type of resource and the path below the user's. */
const ON_USERS: Partial<Record<EventType, [Operation['operationType'], string, (event: AuditEvent) => string]>> = {
  'user.created': ['CREATE', 'USER', () => ''],
  'user.deleted': ['DELETE', 'USER', () => ''],
  'user.signed_out': ['ACTION', 'USER', () => '/logout'],
  'credential.password_changed': ['ACTION', 'USER', () => '/reset-password'],
  'credential.factor_removed': ['ACTION', 'USER', ({ name }) => `/credentials/${name}`],
  'credential.provider_linked': ['CREATE', 'USER', ({ provider }) => `/federated-identity/${provider}`],
  'credential.provider_unlinked': ['DELETE', 'USER', ({ provider }) => `/federated-identity/${provider}`],
  'consent.withdrawn': ['ACTION', 'USER', ({ clientId }) => `/consents/${clientId}`],
};

/** Ballast's types that may be an admin's doing. */
export const ADMIN_EVENT_TYPES = EVENT_TYPES.filter(
  (type) =>
    Object.hasOwn(ON_USERS, type) ||
    ['user.updated', 'user.unlocked', 'session.ended'].includes(type) ||
    /^realm\.(created|updated|imported|signed_out)$|^(client|role|group)\.(created|updated|renamed|deleted)$/.test(
      type,
    ),
);

function membershipOperations(user: string, { key, from = [], to = [] }: SettingChange): Operation[] {
  const [had, has] = [new Set(from as string[]), new Set(to as string[])];
  const sides = [
    ['CREATE', [...has].filter((name) => !had.has(name))],
    ['DELETE', [...had].filter((name) => !has.has(name))],
  ] as const;
  const operations = sides.flatMap(([operationType, names]): Operation[] => {
    const [ofRealm, ofClients] = [false, true].map((isClients) =>
      names.some((name) => name.includes(':') === isClients),
    );
    const places: [unknown, string, string][] = [
      [key === 'groups' && names.length, 'GROUP_MEMBERSHIP', 'groups'],
      [key === 'roles' && ofRealm, 'REALM_ROLE_MAPPING', 'role-mappings/realm'],
      [key === 'roles' && ofClients, 'CLIENT_ROLE_MAPPING', 'role-mappings/clients'],
    ];
    return places
      .filter(([isTouched]) => isTouched)
      .map(([, resourceType, path]) => ({ operationType, resourceType, resourcePath: `${user}/${path}` }));
  });
  // The log only names a list that is too long to keep.
  return operations.length > 0 ? operations : [{ operationType: 'UPDATE', resourceType: 'USER', resourcePath: user }];
}

function userUpdateOperations({ userId, changes = [] }: AuditEvent): Operation[] {
  const resourcePath = `users/${userId}`;
  return changes.flatMap((change) =>
    change.key === 'roles' || change.key === 'groups'
      ? membershipOperations(resourcePath, change)
      : { operationType: 'UPDATE', resourceType: 'USER', resourcePath },
  );
}

/** Providers and client scopes are keys of their realm's event. */
function realmUpdateOperations({ changes = [] }: AuditEvent): Operation[] {
  return changes.map(({ key, action }): Operation => {
    const alias = /^identityProviders\.(.+)$/.exec(key)?.[1];
    if (alias !== undefined) {
      const resourcePath = `identity-provider/instances/${alias}`;
      return { operationType: OF_CHANGE[action], resourceType: 'IDENTITY_PROVIDER', resourcePath };
    }
    if (!key.startsWith('clientScopes.')) return { operationType: 'UPDATE', resourceType: 'REALM' };
    return { operationType: 'UPDATE', resourceType: 'CLIENT_SCOPE', resourcePath: 'client-scopes' };
  });
}

function resourceOperation({ type, name = '', uid = name }: AuditEvent): Operation[] {
  const [noun, verb = ''] = type.split('.');
  const operationType = OPERATIONS[verb];
  if (!operationType) return [];
  if (noun === 'client') return [{ operationType, resourceType: 'CLIENT', resourcePath: `clients/${uid}` }];
  if (noun === 'group') return [{ operationType, resourceType: 'GROUP', resourcePath: `groups/${uid}` }];
  if (noun !== 'role') return [];
  if (name.includes(':')) return [{ operationType, resourceType: 'CLIENT_ROLE', resourcePath: `roles-by-id/${uid}` }];
  return [{ operationType, resourceType: 'REALM_ROLE', resourcePath: `roles/${name}` }];
}

function operationsOf(event: AuditEvent): Operation[] {
  const { type, userId, sessionId } = event;
  const onUser = ON_USERS[type];
  if (onUser) {
    const [operationType, resourceType, below] = onUser;
    return [{ operationType, resourceType, resourcePath: `users/${userId}${below(event)}` }];
  }
  switch (type) {
    case 'user.updated':
      return userUpdateOperations(event);
    case 'user.unlocked': {
      const resourcePath = `attack-detection/brute-force/users/${userId}`;
      return [{ operationType: 'DELETE', resourceType: 'USER_LOGIN_FAILURE', resourcePath }];
    }
    case 'session.ended':
      return [{ operationType: 'DELETE', resourceType: 'USER_SESSION', resourcePath: `sessions/${sessionId}` }];
    case 'realm.created':
    case 'realm.imported':
      return [{ operationType: 'CREATE', resourceType: 'REALM' }];
    case 'realm.updated':
      return realmUpdateOperations(event);
    case 'realm.signed_out':
      return [{ operationType: 'ACTION', resourceType: 'REALM', resourcePath: 'logout-all' }];
    default:
      return resourceOperation(event);
  }
}

/**
 * One of Ballast's events may be several of Keycloak's, or none.
 *
 * @param clientId The id of the realm's own client, if its service account did it.
 */
export function showAdminEvents({ id, event }: EventRecord, realmId: string, clientId?: string): AdminEvent[] {
  const { at: time, actor, ip } = event;
  const operations = isByAdmin(event) ? operationsOf(event) : [];
  const distinct = new Map(operations.map((operation) => [derivedId(id, JSON.stringify(operation)), operation]));
  const authDetails = {
    ...((actor?.type === 'admin' || clientId !== undefined) && { realmId }),
    clientId,
    userId: actor?.id,
    ...(ip && { ipAddress: ip }),
  };
  const details = { actorType: actor?.type, actorName: actor?.name, name: event.name ?? event.username };
  return [...distinct].map(([ownId, operation]) => ({ id: ownId, time, realmId, authDetails, ...operation, details }));
}
