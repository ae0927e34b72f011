import { z } from 'zod';
import type { ClientScope } from '../claims.js';
import type { IdentityProvider } from '../identity-provider.js';
import { originPatternsOf } from '../origins.js';
import { CLIENT_DEFAULTS, clientId, clientSettings, declaredClient, type StatedClientSettings } from '../realm.js';
import { entityIdOf, hasReadableMetadata } from '../saml.js';
import { hasKeys } from '../token-service.js';
import { normalizeName } from '../user.js';
import { defineResource, type Refuse } from './definition.js';
import type { OriginalClient } from './original.js';
import { hasQuery, mapAt } from './paths.js';

/** One of the realm's `clientScopes`, as an imported client holds it. */
interface SharedScope extends Pick<ClientScope, 'name' | 'always'> {
  /** The reference to it. Deleting the scope removes this whole item, so no standard scope takes its place. */
  resource: string;
}

/** A client has a definition of its own for its dedicated mappers, and for a scope that gives it other claims than the rest. */
export type BaseScope = SharedScope | (ClientScope & Partial<SharedScope>);

export function hasOwnDefinition(scope: BaseScope): scope is ClientScope {
  return 'claims' in scope;
}

export interface ClientSettings extends StatedClientSettings {
  /** Set only in input. What is stored is `secretDigest`. */
  secret?: string | undefined;
  /** A confidential client with no digest cannot authenticate. */
  confidential?: boolean | undefined;
  secretDigest?: string | undefined;
  /** The secret itself, for Keycloak's admin API to show. It is stored sealed. Read it with `readableSecretOf`. */
  readableSecret?: string | undefined;
  /** When its secret was last replaced or taken away. */
  secretSetAt?: number | undefined;
  /** The scopes that an import gave it, which replace the standard ones. */
  baseScopes?: BaseScope[] | undefined;
  /** What `roleScope` becomes once it is turned on. Keycloak's admin API keeps the list and the switch apart. */
  unusedRoleScope?: string[] | undefined;
  original?: OriginalClient | undefined;
}

/** The addresses that Ballast calls. A query there may hold a key. */
const CALLED_URLS = ['jwksUrl', 'backchannelLogoutUrl', 'saml.metadataUrl'];
export const HIDDEN_QUERY = '?***';

export function withoutQuery(url: unknown): string {
  return String(url).replace(/\?.*/s, HIDDEN_QUERY);
}

/** Other kinds show `null` for a secret, but in a client's `PATCH` that removes the address. */
export function withHiddenQueries<Settings>(settings: Settings): Settings {
  return CALLED_URLS.reduce((current, at) => mapAt(current, at, withoutQuery), settings);
}

/** For a secret that an API's caller chooses. Its digest is a fast one, so the secret must be too long to guess. */
export const MIN_SECRET_LENGTH = 32;

export const SERVICE_ACCOUNT_PREFIX = 'service-account-';

/** Clients whose ids differ only in letter case give the same name. */
export function serviceAccountName(clientId: string): string {
  return normalizeName(SERVICE_ACCOUNT_PREFIX + clientId);
}

export const CLIENT_TERMS = {
  account: (username: string): string => `account ${username}`,
  /** Only an enabled client has these. */
  origin: (pattern: string): string => `origin ${pattern}`,
};

/**
 * In a merge, the secret that was set last wins, even if the other site's settings win otherwise. A replaced secret
 * never comes back.
 */
function withLatestSecret(winner: ClientSettings, all: (ClientSettings | undefined)[]): ClientSettings {
  const setAt = (client: ClientSettings | undefined): number => client?.secretSetAt ?? 0;
  const latest = all.reduce((later, client) => (setAt(client) > setAt(later) ? client : later), winner);
  if (!latest || latest.secretDigest === winner.secretDigest) return winner;
  const { confidential, secretDigest, secretSetAt } = latest;
  return { ...winner, confidential, secretDigest, secretSetAt };
}

function check(client: ClientSettings, refuse: Refuse): void {
  const { grants = [], exchange, saml } = client;
  const canAuthenticate = (client.secret ?? client.secretDigest) !== undefined || hasKeys(client);
  for (const grant of ['client_credentials', 'token_exchange'] as const) {
    if (grants.includes(grant) && !canAuthenticate) refuse(['grants'], `${grant} needs a secret, jwks or jwksUrl`);
  }
  if (client.consent && saml) refuse(['consent'], 'is for OpenID Connect clients: a SAML login does not ask');
  if (client.jwks && client.jwksUrl) refuse(['jwksUrl'], 'cannot stand beside jwks');
  if (grants.includes('token_exchange') && !exchange) refuse(['grants'], 'token_exchange needs exchange.audiences');
  if (exchange && !grants.includes('token_exchange')) refuse(['exchange'], 'needs token_exchange in grants');
  if (saml && !(saml.metadata ?? saml.metadataUrl ?? saml.acsUrls?.[0] ?? client.redirectUris?.[0])) {
    refuse(['saml'], 'needs metadata, metadataUrl or acsUrls');
  }
}

/** A SAML app has no grant unless it states some. */
export function withClientDefaults(stated: ClientSettings): ClientSettings & typeof CLIENT_DEFAULTS {
  return { ...CLIENT_DEFAULTS, ...(stated.saml && { grants: [] }), ...stated } as ClientSettings &
    typeof CLIENT_DEFAULTS;
}

const section = z.record(clientId, declaredClient).default({}).describe('Apps, by client id.');

export const clientResource = defineResource({
  kind: 'clients',
  noun: 'client',
  name: clientId,
  schema: clientSettings as z.ZodType<ClientSettings>,
  section,
  limit: 50_000,
  isLoadedOnDemand: true,
  references: [
    // An empty list grants nothing in these three, so a deleted role is simply removed from them.
    { at: 'roleScope', to: 'roles' },
    { at: 'serviceAccountRoles', to: 'roles' },
    { at: 'allowedRoles', to: 'roles' },
    { at: 'unusedRoleScope', to: 'roles', allowsDeletion: true },
    { at: 'baseScopes.*.roles', to: 'roles', whenDeleted: 'nobody', allowsDeletion: true },
    { at: 'baseScopes.*.tokenRoles.*.insteadOf', to: 'roles', allowsDeletion: true },
    {
      at: 'baseScopes.*.resource',
      to: 'clientScopes',
      isUnused: ({ standardScopes }: ClientSettings) => standardScopes === false,
    },
    { at: 'scopes', to: 'clientScopes', isOptional: true },
    { at: 'defaultScopes', to: 'clientScopes', isOptional: true },
    {
      at: 'exchange.issuers.*.provider',
      to: 'identityProviders',
      only: { noun: 'oidc identity provider', accepts: ({ type }: IdentityProvider) => type === 'oidc' },
    },
  ],
  whenUndeclared: 'disable',
  merge: { amend: withLatestSecret, ignoring: ['secretSetAt'], sealedFollows: 'secretDigest' },
  secrets: [
    { at: 'secret' },
    { at: 'secretDigest' },
    { at: 'readableSecret' },
    // It has those addresses too, with their queries.
    { at: 'original' },
    ...CALLED_URLS.map((at) => ({ at, when: hasQuery })),
  ],
  sealed: { only: ['readableSecret'] },
  notInFile: ['baseScopes', 'unusedRoleScope', 'original'],
  bulky: ['jwks', 'saml.metadata', 'saml.certificates', 'saml.encryptionCertificate'],
  inForce: ({ postLogoutRedirectUris, secretDigest, ...stated }) => ({
    postLogoutRedirectUris,
    ...withClientDefaults(stated),
    secret: secretDigest,
  }),
  unique({ saml, enabled = true }, id) {
    if (!saml || !enabled || !hasReadableMetadata(saml)) return [];
    const { idpInitiatedName } = saml;
    return [
      { what: 'entityId', value: entityIdOf(id, saml), path: ['saml'] },
      ...(idpInitiatedName
        ? [{ what: 'idpInitiatedName', value: idpInitiatedName, path: ['saml', 'idpInitiatedName'] }]
        : []),
    ];
  },
  terms: (client, id) => [
    CLIENT_TERMS.account(serviceAccountName(id)),
    ...(client.enabled === false ? [] : originPatternsOf(client).map(CLIENT_TERMS.origin)),
  ],
  // Few SAML apps know any algorithm but RSA.
  tokens: ({ saml, accessTtl }) => ({ algorithm: saml && 'RS256', accessTtl }),
  check,
  declaredIn: ({ clients = {} }: { clients?: z.output<typeof section> }) =>
    Object.entries(clients).map(([name, { roles: _, ...settings }]) => ({ name, settings, path: ['clients', name] })),
});
