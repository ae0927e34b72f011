/** Works out what a changed representation changes in a client's settings, and writes only that. */
import { isDeepStrictEqual } from 'node:util';
import type { Written } from '../../config/as-written.js';
import { GRANTS } from '../../config/realm.js';
import {
  type BaseScope,
  type ClientSettings,
  clientResource,
  withClientDefaults,
} from '../../config/resources/client.js';
import { originalClient } from '../../keycloak/plan/clients/originals.js';
import {
  baseScopesOf,
  type ClientRepresentation,
  mappersOfSettings,
  type StoredClient,
  scopeMappingsOf,
  showClient,
} from '../../keycloak/show/client.js';
import { type ListedScope, scopesNamed } from '../../keycloak/show/client-scope.js';
import { showMapper } from '../../keycloak/show/mapper.js';
import { importScope } from '../../keycloak/write/client-scopes.js';
import { clientAsEntered } from '../../management/entered-addresses.js';
import { withStoredQueries } from '../../management/resources/client-changes.js';
import { withSwitch } from '../../management/resources/switch.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { OWN_MAPPERS } from '../../realms/clients/standard-scopes.js';
import { userKind } from '../../realms/kinds/users.js';
import type { Edits } from '../../realms/resources/open-resource.js';
import { writeResource } from '../../realms/resources/write.js';
import { type Editing, patched, refusal, refuseIfAny } from '../translation.js';
import { asJson } from './bodies.js';
import { secretChange } from './secrets.js';
import { differencesWithin, type Objection, type TranslatedClient, translateClient } from './translation.js';

/** A whole representation. Its other fields are checked as it is translated. */
export type WantedClient = Written &
  Pick<ClientRepresentation, 'clientId' | 'defaultClientScopes' | 'optionalClientScopes'> &
  Partial<Pick<ClientRepresentation, 'id' | 'protocolMappers'>>;

interface Further {
  /** As the caller sent it. */
  secret?: string | undefined;
  /** One of its scopes as it was before this transaction changed it. */
  formerScope?: ListedScope;
}

function namesIn({ defaultClientScopes, optionalClientScopes }: WantedClient): string[] {
  return [...defaultClientScopes, ...optionalClientScopes];
}

/** The mappers that stand for `claims` and `audience` stay there, unless one of them changes. Then all become dedicated ones. */
function splitMappers(before: StoredClient, wanted: WantedClient): [WantedClient, WantedClient, Edits<ClientSettings>] {
  const ofSettings = mappersOfSettings(before).map(showMapper);
  const without = (client: WantedClient): WantedClient => ({
    ...client,
    protocolMappers: client.protocolMappers?.filter(({ id }) => !ofSettings.some((mapper) => mapper.id === id)),
  });
  const shown = without({ ...showClient(before) });
  const stay = ofSettings.every((mapper) => wanted.protocolMappers?.some((other) => isDeepStrictEqual(mapper, other)));
  return stay ? [shown, without(wanted), {}] : [shown, wanted, { claims: null, audience: null }];
}

/** Gives the client's lists of scopes, if they change. An item that is not touched stays as it is stored. */
async function scopeChanges(
  { resources }: Editing,
  stored: ClientSettings,
  [from, to]: [WantedClient | undefined, WantedClient],
  scopes: ListedScope[],
  own: BaseScope | undefined,
): Promise<Edits<ClientSettings>> {
  const useIn = (client: WantedClient | undefined, name: string): boolean | undefined =>
    client?.defaultClientScopes.includes(name) || (client?.optionalClientScopes.includes(name) ? false : undefined);
  const names = [...(from ? namesIn(from) : []), ...namesIn(to)];
  const changed = new Set(names.filter((name) => useIn(from, name) !== useIn(to, name)));
  if (own) changed.add(own.name);
  if (changed.size === 0) return {};
  const added = scopes.filter(({ name }) => changed.has(name));
  for (const { name, settings, resource } of added) if (!resource) await importScope(resources, name, settings);
  const untouched = (list: string[] | undefined): string[] | undefined =>
    list?.some((name) => changed.has(name)) ? list.filter((name) => !changed.has(name)) : undefined;
  return {
    baseScopes: [
      ...(from ? baseScopesOf(stored) : []).filter(({ name }) => !changed.has(name)),
      ...added.map(({ name }) => ({ name, always: useIn(to, name) === true, resource: name })),
      ...(own ? [own] : []),
      // A client's own mappers win over those of its scopes.
    ].sort((first, second) => Number(first.name === OWN_MAPPERS) - Number(second.name === OWN_MAPPERS)),
    standardScopes: stored.standardScopes === false ? null : undefined,
    defaultScopes: untouched(stored.defaultScopes),
    scopes: untouched(stored.scopes),
  };
}

function ownScopeOf(translated: TranslatedClient | undefined): BaseScope | undefined {
  return translated?.settings.baseScopes?.find(({ name }) => name === OWN_MAPPERS);
}

function settingChanges(
  stored: ClientSettings,
  from: ClientSettings | undefined,
  to: ClientSettings,
): Edits<ClientSettings> {
  const compared = ({ baseScopes: _, roleScope, ...rest }: ClientSettings = {}): Written =>
    asJson({ ...rest, roleScope: roleScope && [] });
  const changes: Edits<ClientSettings> = differencesWithin({ ...stored }, compared(from), compared(to));
  if (from && changes.grants) {
    const [had, was, is] = [stored, from, to].map((settings) => new Set<string>(withClientDefaults(settings).grants));
    changes.grants = GRANTS.filter((grant) => (was?.has(grant) === is?.has(grant) ? had : is)?.has(grant));
  }
  if (changes.roleScope === undefined) return changes;
  const roles = scopeMappingsOf(stored);
  if (changes.roleScope) return { ...changes, roleScope: roles, unusedRoleScope: null };
  return { ...changes, unusedRoleScope: roles.length > 0 ? roles : null };
}

/** Keycloak has a level's `maxAge` in its flows, so a translation without flows would lose it. */
function requireSameAges(
  { realm }: Editing,
  stored: ClientSettings,
  { acrLevels, stepUp }: Edits<ClientSettings>,
): void {
  const levels = Object.values(stored.acrLevels ?? realm.settings.acrLevels ?? {});
  if ((acrLevels === undefined && !stepUp) || levels.every(({ maxAge }) => maxAge === undefined)) return;
  const field = `attributes.${acrLevels === undefined ? 'minimum.acr.value' : 'acr.loa.map'}`;
  throw refusal(field, "cannot say a level's maxAge. Set acrLevels or stepUp through Ballast's own API");
}

/** An address without HTTPS works where the realm has none either, and where an admin has allowed it. */
function binding({ realm }: Editing, stored: ClientSettings, objections: Objection[]): Objection[] {
  const allowsPlaintext = stored.allowPlaintext || !realm.issuer.startsWith('https:');
  return objections.filter(({ code }) => !(code === 'plaintext_redirect' && allowsPlaintext));
}

/** As in Keycloak, a new service account starts like any new user. */
async function giveDefaults({ realm, resources }: Editing, accountId: string): Promise<void> {
  const { roleGraph, settings } = realm;
  const roles = roleGraph.roles.keysOf(settings.defaultRoles);
  const groups = roleGraph.groups.keysOf(settings.defaultGroups);
  await resources.transaction.patch(userKind, accountId, { roles: { add: roles }, groups: { add: groups } });
}

/** Makes the client, or changes it to be as wanted. */
export async function writeClient(
  editing: Editing,
  before: StoredClient | undefined,
  representation: WantedClient,
  { secret, formerScope }: Further = {},
): Promise<StoredClient> {
  const { realm, caller, resources } = editing;
  const stored = before?.settings ?? {};
  const [shown, wanted, moved] = before ? splitMappers(before, representation) : [undefined, representation, {}];
  const scopes = await scopesNamed(resources, namesIn(wanted));
  const former = await scopesNamed(resources, shown ? namesIn(shown) : []);
  await endOfSlice();
  const asBefore = former.map((scope) => (scope.name === formerScope?.name ? formerScope : scope));
  const from = shown && translateClient(realm, shown, asBefore);
  await endOfSlice();
  const to = translateClient(realm, wanted, scopes);
  refuseIfAny(binding(editing, stored, to.objections), from?.objections);

  const own = isDeepStrictEqual(ownScopeOf(from), ownScopeOf(to)) ? undefined : ownScopeOf(to);
  const edits: Edits<ClientSettings> = asJson({
    ...withStoredQueries(settingChanges(stored, from?.settings, to.settings), stored),
    ...moved,
    ...(await scopeChanges(editing, stored, [shown, wanted], scopes, own)),
    ...(await secretChange(editing, before, [from, to], secret)),
  });
  requireSameAges(editing, stored, edits);
  // An admin may disable even what the file manages, so that alone must write nothing else.
  const rest = (client: TranslatedClient | undefined): unknown => client && asJson({ ...client.client, enabled: true });
  const isOnlySwitched = Object.keys(edits).every((key) => key === 'enabled');
  if (!isOnlySwitched || !isDeepStrictEqual(rest(from), rest(to))) {
    const after = patched(stored, edits);
    edits.original = originalClient({ realm: realm.name, clientTemplates: [] }, to.client, after);
    // Such a client's dedicated mappers are not shown, and must not be forgotten while they can be turned on again.
    if (after.standardScopes === false && !after.saml) edits.original.mappers = stored.original?.mappers;
  }
  if (before && Object.keys(edits).length === 0) return before;

  const settings = await clientAsEntered(realm, caller, stored, edits);
  const change = before ? withSwitch(clientResource, before, settings) : { settings, uid: wanted.id };
  const client = await writeResource(resources, clientResource, wanted.clientId, { by: 'api', ...change });
  const { serviceAccountId } = client.record;
  if (serviceAccountId && !before?.record.serviceAccountId) await giveDefaults(editing, serviceAccountId);
  return client;
}
