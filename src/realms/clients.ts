import type { DeclaredScope } from '../config/claims.js';
import { CLIENT_DEFAULTS, CONSOLE_CLIENT_ID, GATEWAY_CLIENT_ID } from '../config/realm.js';
import { hasKeys } from '../config/token-service.js';
import { normalizeName } from '../config/user.js';
import { derivedId, digest, sameSecret } from '../crypto/secret.js';
import type { Epoch } from '../link/access-token.js';
import type { Transaction } from '../store/transaction.js';
import { type ClientLayer, type ClientRecord, clientKind } from './kinds/setup.js';
import { userKind } from './kinds/users.js';

export const SERVICE_ACCOUNT_PREFIX = 'service-account-';

export type Client = Omit<ClientLayer, 'postLogoutRedirectUris'> &
  Omit<typeof CLIENT_DEFAULTS, 'postLogoutRedirectUris'> & {
    id: string;
    epoch: Epoch;
    postLogoutRedirectUris: string[];
    serviceAccountId?: string | undefined;
    /** Its realm's `clientScopes`. */
    realmScopes?: Record<string, DeclaredScope> | undefined;
  };

type Layers = Partial<Pick<ClientRecord, 'base' | 'declared' | 'edited' | 'suspended'>>;

/** What was imported, under what is declared, under what the API has changed. */
export function statedSettings({ base, declared, edited, suspended }: Layers): ClientLayer {
  const layered = { ...base, ...declared, ...edited, ...(suspended && { enabled: false }) };
  return Object.fromEntries(Object.entries(layered).filter(([, value]) => value !== null));
}

export function clientOf(record: Layers & Pick<ClientRecord, 'id' | 'epoch'> & { serviceAccountId?: string }): Client {
  const stated = statedSettings(record);
  const settings = { ...CLIENT_DEFAULTS, ...stated };
  if (settings.saml) settings.grants = stated.grants ?? [];
  if (hasKeys(settings)) settings.confidential = true;
  const { id, epoch, serviceAccountId } = record;
  return { postLogoutRedirectUris: settings.redirectUris, ...settings, id, epoch, serviceAccountId };
}

/** It has no secret, so it can redeem its codes over the link alone. */
export const GATEWAY_CLIENT = clientOf({
  id: GATEWAY_CLIENT_ID,
  base: { confidential: true, requirePkce: true, baseScopes: [] },
  epoch: {},
});

/** Part of the operators' realm. Its addresses are this process's, so nothing is stored of it. */
export function consoleClient(origins: string[]): Client {
  const redirectUris = origins.map((origin) => `${origin}/console/`);
  // The API reads roles from the database. In the token, those of an admin of many realms would only make it too large.
  return clientOf({ id: CONSOLE_CLIENT_ID, base: { name: 'Ballast console', redirectUris, roleScope: [] }, epoch: {} });
}

export const NOT_ALLOWED = 'The user has none of the roles that this client is limited to.';

/** Whether a user with these roles may use the client. */
export function isAllowed({ allowedRoles }: Client, roles: ReadonlySet<string>): boolean {
  return allowedRoles?.some((role) => roles.has(role)) ?? true;
}

/** A fast digest is enough for a random secret, and a client proves its secret on every call. */
export function secretDigest(realm: string, clientId: string, secret: string): string {
  return digest(JSON.stringify([realm, clientId, secret]));
}

export function secretMatches(realm: string, client: Client, secret: string): boolean {
  return client.secretDigest !== undefined && sameSecret(secretDigest(realm, client.id, secret), client.secretDigest);
}

/** Derived, so that two sites make one account. An imported account keeps Keycloak's id instead. */
export function serviceAccountIdOf(realm: string, clientId: string): string {
  return derivedId('service account', realm, clientId);
}

/** Gives a client that may use `client_credentials` the account that its tokens name. */
export async function ensureServiceAccount(transaction: Transaction, record: ClientRecord): Promise<void> {
  if (record.serviceAccountId !== undefined || !clientOf(record).grants.includes('client_credentials')) return;
  const id = serviceAccountIdOf(transaction.realm, record.id);
  const account = {
    username: normalizeName(SERVICE_ACCOUNT_PREFIX + record.id),
    enabled: true,
    serviceAccountOf: record.id,
  };
  await transaction.weakly(() => transaction.patch(userKind, id, { ...account, createdAt: transaction.now }));
  await transaction.patch(clientKind, record.id, { serviceAccountId: id });
}
