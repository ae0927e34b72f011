/** A realm's `clientScopes`, and the two forms that a scope has: as the file writes it, and as tokens are made from it. */
import type { ClientScope, DeclaredScope } from '../../config/claims.js';
import type { ScopeSettings } from '../../config/resources/client-scope.js';
import type { Resource } from '../resources/open-resource.js';
import { clientScope } from './standard-scopes.js';

export interface RealmScope {
  definition: DeclaredScope;
  /** Whether the file or the API states it. If not, it is as an import left it. */
  isStated: boolean;
  /** Keycloak has scopes for SAML clients too. No request can ask for one. */
  isForSaml: boolean;
  /** See `ScopeSettings`. */
  withheldFrom: ReadonlySet<string>;
}

export function realmScopeFrom({ settings, layers }: Resource<ScopeSettings>): RealmScope {
  const { withheldFrom, original, ...definition } = settings;
  return {
    definition,
    isStated: (layers.declared ?? layers.edited) !== undefined,
    isForSaml: original?.protocol === 'saml',
    withheldFrom: new Set(withheldFrom),
  };
}

export function fromDeclaration(name: string, declared: DeclaredScope): ClientScope {
  const { includes = [], claims, listed = true, roles = [], audience = [], ...rest } = declared;
  return clientScope(name, { ...rest, listed, roles, audience, claims: includes, mappers: claims });
}

/** The reverse of `fromDeclaration`. It leaves out every key that has its default. */
export function toDeclaration(scope: ClientScope): DeclaredScope {
  const { description, listed, roles, audience, idAudience, claims, mappers, tokenRoles } = scope;
  const all = {
    description,
    listed: listed && undefined,
    roles,
    audience,
    idAudience,
    includes: claims,
    claims: mappers,
    tokenRoles,
  };
  const isStated = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value !== undefined);
  return Object.fromEntries(Object.entries(all).filter(([, value]) => isStated(value)));
}
