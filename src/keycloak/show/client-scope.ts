/** Client scopes as Keycloak represents them. */
import { CLAIM_TARGETS } from '../../config/claims.js';
import { clientScopeResource, type ScopeSettings } from '../../config/resources/client-scope.js';
import type { OriginalScope } from '../../config/resources/original.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { mapInSlices } from '../../queues/time-slice.js';
import { toDeclaration } from '../../realms/clients/realm-scopes.js';
import { OFFLINE_ACCESS } from '../../realms/clients/standard-scopes.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { uidOf } from '../../realms/resources/resource-keys.js';
import type { Resources } from '../../realms/resources/resources.js';
import { SAML_SCOPE, SERVICE_ACCOUNT, STOCK_SCOPES, stockOriginal } from '../plan/clients/client-scopes.js';
import { FOR_SERVICES, OPENID_CONNECT } from '../plan/clients/mappers.js';
import {
  identified,
  type MapperDraft,
  type MapperRepresentation,
  mappersOfScope,
  showMapper,
  switchesFor,
} from './mapper.js';

const { kind } = clientScopeResource;

export interface ListedScope {
  name: string;
  uid: string;
  settings: ScopeSettings;
  /** Missing for one of Keycloak's stock scopes that nothing has had to store yet. */
  resource?: Resource<ScopeSettings> | undefined;
}

export interface ScopeRepresentation {
  id: string;
  name: string;
  description: string | undefined;
  protocol: string;
  attributes: Partial<Record<string, string>>;
  protocolMappers: MapperRepresentation[] | undefined;
}

const IN_TOKENS = switchesFor(['accessToken', 'idToken', 'introspection']);
const note = (name: string, claim: string): MapperDraft => [
  name,
  'oidc-usersessionmodel-note-mapper',
  { 'user.session.note': claim === 'auth_time' ? 'AUTH_TIME' : claim, 'claim.name': claim, ...IN_TOKENS },
];

/** The mappers of stock scopes that do not follow from their claims, mostly since Ballast does their work unasked. */
const STOCK_MAPPERS = new Map<string, MapperDraft[]>([
  ['address', [['address', 'oidc-address-mapper', switchesFor(CLAIM_TARGETS)]]],
  ['web-origins', [['allowed web origins', 'oidc-allowed-origins-mapper', switchesFor(FOR_SERVICES)]]],
  ['acr', [['acr loa level', 'oidc-acr-mapper', IN_TOKENS]]],
  ['basic', [['sub', 'oidc-sub-mapper', switchesFor(FOR_SERVICES)], note('auth_time', 'auth_time')]],
  [
    SERVICE_ACCOUNT,
    [note('Client ID', 'client_id'), note('Client Host', 'clientHost'), note('Client IP Address', 'clientAddress')],
  ],
  [
    SAML_SCOPE,
    [
      [
        'role list',
        'saml-role-list-mapper',
        { single: 'false', 'attribute.nameformat': 'Basic', 'attribute.name': 'Role' },
      ],
    ],
  ],
]);

export function asListed(resource: Resource<ScopeSettings>): ListedScope {
  return { name: resource.name, uid: resource.record.uid, settings: resource.settings, resource };
}

/**
 * Admin code expects `profile`, `roles` and the rest in every realm. An imported one has stored those that it had. Any other
 * is shown them, under the ids that they get once they are stored.
 */
async function unstoredScope(resources: Resources, name: string): Promise<ListedScope | undefined> {
  const stock = STOCK_SCOPES.find((scope) => scope.name === name);
  if (!stock || (await resources.get(settingsResource)).layers.imported) return undefined;
  if (await resources.isNameDeleted(kind, name)) return undefined;
  const uid = await uidOf(resources.transaction, kind, await resources.keyFor(kind, name));
  const isForAll = name === OFFLINE_ACCESS && !(await resources.has(roleResource.kind, OFFLINE_ACCESS));
  const definition = toDeclaration(isForAll ? { ...stock, roles: [] } : stock);
  return { name, uid, settings: { ...definition, original: stockOriginal(name) } };
}

export async function scopeNamed(resources: Resources, name: string): Promise<ListedScope | undefined> {
  const resource = await resources.find(clientScopeResource, name);
  return resource ? asListed(resource) : unstoredScope(resources, name);
}

/** Those of the names that mean a scope. */
export async function scopesNamed(resources: Resources, names: Iterable<string>): Promise<ListedScope[]> {
  const found = await mapInSlices([...new Set(names)], (name) => scopeNamed(resources, name));
  return found.filter((scope) => scope !== undefined);
}

export async function scopeWithId(resources: Resources, uid: string): Promise<ListedScope | undefined> {
  const resource = await resources.findByUid(clientScopeResource, uid);
  if (resource) return asListed(resource);
  const stock = await scopesNamed(
    resources,
    STOCK_SCOPES.map(({ name }) => name),
  );
  return stock.find((scope) => scope.uid === uid);
}

/** In the order of their names. */
export async function allScopes(resources: Resources): Promise<ListedScope[]> {
  const stored = (await resources.records(clientScopeResource)).map(({ identity }) => identity.name);
  return scopesNamed(resources, [...stored, ...STOCK_SCOPES.map(({ name }) => name)].sort());
}

/** As it was written for Keycloak, or else as it would have been. */
export function originalOf({
  name,
  uid,
  settings,
  resource,
}: ListedScope): OriginalScope & Required<Pick<OriginalScope, 'mappers'>> {
  const { original, listed = true, description } = settings;
  const stock = STOCK_SCOPES.find((scope) => scope.name === name && name !== SERVICE_ACCOUNT);
  const isStated = resource?.layers.declared !== undefined || resource?.layers.edited !== undefined;
  const protocol = original?.protocol ?? OPENID_CONNECT;
  const drafts = (): MapperDraft[] => (isStated ? undefined : STOCK_MAPPERS.get(name)) ?? mappersOfScope(settings);
  const mappers = original?.mappers ?? identified(uid, protocol, drafts());
  if (original) return { ...original, mappers };
  const attributes = {
    'include.in.token.scope': String(listed),
    'display.on.consent.screen': String(listed),
    ...(description && { 'consent.screen.text': description }),
  };
  return { protocol, attributes, mappers, forNewClients: stock && (stock.always ? 'default' : 'optional') };
}

export function showClientScope(scope: ListedScope): ScopeRepresentation {
  const { description, protocol, attributes, mappers = [] } = originalOf(scope);
  const protocolMappers = mappers.length > 0 ? mappers.map(showMapper) : undefined;
  return { id: scope.uid, name: scope.name, description, protocol, attributes, protocolMappers };
}
