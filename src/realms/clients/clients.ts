import { ADMIN_CLI } from '../../config/admin-roles.js';
import type { DeclaredScope } from '../../config/claims.js';
import { originPatternsOf } from '../../config/origins.js';
import { type CLIENT_DEFAULTS, CONSOLE_CLIENT_ID, GATEWAY_CLIENT_ID } from '../../config/realm.js';
import {
  CLIENT_TERMS,
  type ClientSettings,
  clientResource,
  hasOwnDefinition,
  withClientDefaults,
} from '../../config/resources/client.js';
import { hasKeys } from '../../config/token-service.js';
import { sameSecret } from '../../crypto/secret.js';
import type { Epoch } from '../../link/access-token.js';
import { secretDigest } from '../kinds/client-digests.js';
import { storedSettings } from '../kinds/resources.js';
import type { Collection } from '../resources/collection.js';
import type { OnDemand } from '../resources/on-demand.js';
import type { Resource } from '../resources/open-resource.js';
import type { RealmScope } from './realm-scopes.js';
import { STANDARD_SCOPES } from './standard-scopes.js';

export type Client = Omit<ClientSettings, 'postLogoutRedirectUris'> &
  Omit<typeof CLIENT_DEFAULTS, 'postLogoutRedirectUris'> & {
    id: string;
    epoch: Epoch;
    postLogoutRedirectUris: string[];
    serviceAccountId?: string | undefined;
    /** `serviceAccountRoles` as a user's record would hold them. */
    serviceAccountRoleKeys?: string[] | undefined;
    /** What Keycloak had, if it came from there. */
    imported?: ClientSettings | undefined;
    /** Set if neither the file nor the API has had a say in that. */
    isDisabledByImport?: true;
    /** Those of its realm's `clientScopes` that it can get, and that the file or the API states. */
    realmScopes?: Record<string, DeclaredScope> | undefined;
    /** Those that it gets as an import left them. */
    importedScopes?: Record<string, DeclaredScope> | undefined;
  };

/** A client with its defaults filled in, and with an epoch that has never been raised. */
export function clientOf(id: string, stated: ClientSettings): Client {
  const settings = withClientDefaults(stated);
  if (hasKeys(settings)) settings.confidential = true;
  return { postLogoutRedirectUris: settings.redirectUris, ...settings, id, epoch: {} };
}

/** The definitions that this client can come to need. */
function scopesNamedBy(
  { key, settings }: Resource<ClientSettings>,
  all: Collection<RealmScope>,
): Pick<Client, 'realmScopes' | 'importedScopes'> {
  const { baseScopes, defaultScopes = [], scopes = [] } = settings;
  const takesImported = (name: string, { withheldFrom }: RealmScope): boolean => {
    const base = baseScopes?.find((scope) => scope.name === name);
    if (base) return !hasOwnDefinition(base);
    return !withheldFrom.has(key) && !STANDARD_SCOPES.some((scope) => scope.name === name);
  };
  const [stated, imported]: [[string, DeclaredScope][], [string, DeclaredScope][]] = [[], []];
  for (const name of [...(baseScopes ?? STANDARD_SCOPES).map(({ name }) => name), ...defaultScopes, ...scopes]) {
    const scope = all.get(name);
    if (scope?.isStated) stated.push([name, scope.definition]);
    else if (scope && takesImported(name, scope)) imported.push([name, scope.definition]);
  }
  return { realmScopes: Object.fromEntries(stated), importedScopes: Object.fromEntries(imported) };
}

/** Only Keycloak's admin API reads these two, and no cache should hold a secret in the clear. */
function forRequests({ readableSecret: _, original: __, ...settings }: ClientSettings): ClientSettings {
  return settings;
}

/** Turns a stored resource into the client that requests use. */
export function clientFrom(
  resource: Resource<ClientSettings>,
  scopes: Collection<RealmScope>,
  epoch: Epoch = {},
): Client {
  const { name, settings, layers, record } = resource;
  const isDecided = record.suspended || (layers.edited?.enabled ?? layers.declared?.enabled) !== undefined;
  return {
    ...clientOf(name, forRequests(settings)),
    ...(settings.enabled === false && !isDecided && { isDisabledByImport: true }),
    epoch,
    imported: layers.imported && forRequests(layers.imported),
    serviceAccountId: record.serviceAccountId,
    serviceAccountRoleKeys: storedSettings(clientResource, record).serviceAccountRoles as string[] | undefined,
    ...scopesNamedBy(resource, scopes),
  };
}

/** Worked out once for each loaded client. */
const originPatterns = new WeakMap<Client, Set<string>>();

/** @param patterns Those that match a request's origin. */
export function allowsOrigin(client: Client, patterns: string[]): boolean {
  const allowed = originPatterns.get(client) ?? new Set(originPatternsOf(client));
  originPatterns.set(client, allowed);
  return patterns.some((pattern) => allowed.has(pattern));
}

/** A realm's clients, with Ballast's own. A look-up that needs the database throws while that is down. */
export class Clients {
  constructor(
    readonly stored: OnDemand<Client>,
    private readonly builtIn: Client[],
    /** Gives the client `admin-cli`, from the stored one if there is any. Only a realm with the admin API has this. */
    private readonly adminCli?: (stored: Client | undefined) => Client,
  ) {}

  get(id: string | undefined): Promise<Client | undefined> {
    if (id === ADMIN_CLI && this.adminCli) return this.stored.get(id).then(this.adminCli);
    const builtIn = this.builtIn.find((client) => client.id === id);
    return builtIn ? Promise.resolve(builtIn) : this.stored.get(id);
  }

  /** Whether any enabled client allows an origin that one of the patterns matches. */
  async allowOrigin(patterns: string[]): Promise<boolean> {
    if (this.builtIn.some((client) => allowsOrigin(client, patterns))) return true;
    for (const pattern of patterns) {
      if ((await this.stored.namesWith(CLIENT_TERMS.origin(pattern), 1)).length > 0) return true;
    }
    return false;
  }

  /** The ids of the service accounts that were made with this username. */
  async accountsNamed(username: string): Promise<string[]> {
    const clients = await this.stored.getEach(await this.stored.namesWith(CLIENT_TERMS.account(username)));
    return [...clients.values()].flatMap(({ serviceAccountId }) => serviceAccountId ?? []);
  }
}

/**
 * The gateway's own client. It is confidential and has no secret, so the public token endpoint refuses it. Only the
 * gateway's link to identity redeems its codes.
 */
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

export function secretMatches(realm: string, client: Client, secret: string): boolean {
  return client.secretDigest !== undefined && sameSecret(secretDigest(realm, client.id, secret), client.secretDigest);
}
