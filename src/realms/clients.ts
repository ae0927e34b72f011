import type { DeclaredScope } from '../config/claims.js';
import { type CLIENT_DEFAULTS, CONSOLE_CLIENT_ID, GATEWAY_CLIENT_ID } from '../config/realm.js';
import { type ClientSettings, withClientDefaults } from '../config/resources/client.js';
import { hasKeys } from '../config/token-service.js';
import { derivedId, digest, sameSecret } from '../crypto/secret.js';
import type { Epoch } from '../link/access-token.js';
import type { Collection } from './resources/collection.js';

export const SERVICE_ACCOUNT_PREFIX = 'service-account-';

export type Client = Omit<ClientSettings, 'postLogoutRedirectUris'> &
  Omit<typeof CLIENT_DEFAULTS, 'postLogoutRedirectUris'> & {
    id: string;
    epoch: Epoch;
    postLogoutRedirectUris: string[];
    serviceAccountId?: string | undefined;
    /** What Keycloak had, if it came from there. */
    imported?: ClientSettings | undefined;
    /** Those of its realm's `clientScopes` that it can get. */
    realmScopes?: Record<string, DeclaredScope> | undefined;
  };

/** With the defaults, and as if none of its tokens had ever been ended. */
export function clientOf(id: string, stated: ClientSettings): Client {
  const settings = withClientDefaults(stated);
  if (hasKeys(settings)) settings.confidential = true;
  return { postLogoutRedirectUris: settings.redirectUris, ...settings, id, epoch: {} };
}

/** A realm's clients, with Ballast's own. */
export class Clients {
  constructor(
    private readonly stored: Collection<Client>,
    private readonly builtIn: Client[],
  ) {}

  get(id: string): Client | undefined {
    return this.builtIn.find((client) => client.id === id) ?? this.stored.get(id);
  }

  has(id: string): boolean {
    return this.get(id) !== undefined;
  }

  values(): Client[] {
    return [...this.stored.values(), ...this.builtIn];
  }
}

/** It has no secret, so it can redeem its codes over the link alone. */
export const GATEWAY_CLIENT = clientOf(GATEWAY_CLIENT_ID, { confidential: true, requirePkce: true, baseScopes: [] });

/** Part of the operators' realm. Its addresses are this process's, so nothing is stored of it. */
export function consoleClient(origins: string[]): Client {
  const redirectUris = origins.map((origin) => `${origin}/console/`);
  // The API reads roles from the database. In the token, those of an admin of many realms would only make it too large.
  return clientOf(CONSOLE_CLIENT_ID, { name: 'Ballast console', redirectUris, roleScope: [] });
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
