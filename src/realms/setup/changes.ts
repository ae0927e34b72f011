/** Reads off a transaction what it does to a realm's setup, in the file's own terms. */

import { isDeepStrictEqual } from 'node:util';
import { clientAsWritten, isMap, realmAsWritten, type Written } from '../../config/as-written.js';
import { CLIENT_DEFAULTS, REALM_DEFAULTS } from '../../config/realm.js';
import { type ClientSettings, clientResource } from '../../config/resources/client.js';
import { clientScopeResource } from '../../config/resources/client-scope.js';
import type { AnyDefinition, ResourceDefinition } from '../../config/resources/definition.js';
import { delegateResource } from '../../config/resources/delegate.js';
import { groupResource } from '../../config/resources/group.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { webhookResource } from '../../config/resources/webhook.js';
import { clientOf } from '../clients.js';
import { isSecretUrl } from '../export/secrets.js';
import { kindIn, resourceKind } from '../kinds/resources.js';
import { type RealmRecord, realmKind } from '../kinds/setup.js';
import type { AnyRecord, Resource } from '../resources/resource.js';
import type { Resources } from '../resources/resources.js';
import { realmSettings } from '../settings.js';
import { isDeleting } from './delete-realm.js';

/** A secret has neither `from` nor `to`. */
export interface SettingChange {
  key: string;
  action: 'added' | 'changed' | 'removed';
  from?: unknown;
  to?: unknown;
}

export interface Change {
  kind: 'realm' | 'client' | 'role' | 'group' | 'user';
  name: string;
  action: 'added' | 'changed' | 'disabled' | 'deleted';
  settings: SettingChange[];
}

/** By key, such as `tokens.accessTtl`. */
type Flat = Map<string, unknown>;

/** What may hold a secret, and what is too long to read. */
const UNSHOWN =
  /^(secret|delegate|legacy|mail|(identityProviders|webhooks)\..+|look\.logo|jwks|saml\.(metadata|certificates|encryptionCertificate))$/;

function flat(settings: Written, prefix = ''): Flat {
  const entries = Object.entries(settings).flatMap(([name, value]): [string, unknown][] => {
    const key = prefix + name;
    if (value === undefined) return [];
    // A scope that states nothing still replaces the standard one of its name.
    const isWhole =
      !isMap(value) || UNSHOWN.test(key) || (prefix === 'clientScopes.' && Object.keys(value).length === 0);
    return isWhole ? [[key, value]] : [...flat(value, `${key}.`)];
  });
  return new Map(entries);
}

function differences(before: Flat, after: Flat, isNew: boolean): SettingChange[] {
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((key): SettingChange[] => {
    const [from, to] = [before.get(key), after.get(key)];
    if (isDeepStrictEqual(from, to)) return [];
    const action = to === undefined ? 'removed' : isNew || from === undefined ? 'added' : 'changed';
    const name = key.replace(/^saml\./, '');
    const isSecret = UNSHOWN.test(key) || isSecretUrl(name, from) || isSecretUrl(name, to);
    return [isSecret ? { key, action } : { key, action, from: isNew ? undefined : from, to }];
  });
}

export function settingChanges(before: Written, after: Written): SettingChange[] {
  return differences(flat(before), flat(after), false);
}

function changeOf(
  kind: Change['kind'],
  name: string,
  before: Written | undefined,
  after: Written | undefined,
  defaults: Written,
): Change[] {
  if (!after) return [{ kind, name, action: 'deleted', settings: [] }];
  const settings = differences(flat(before ?? defaults), flat(after), !before);
  if (!before) return [{ kind, name, action: 'added', settings }];
  const others = settings.filter(({ key, to }) => key !== 'enabled' || to !== false);
  if (others.length < settings.length) return [{ kind, name, action: 'disabled', settings: others }];
  return settings.length > 0 ? [{ kind, name, action: 'changed', settings }] : [];
}

function clientSettings({ name, settings }: Resource<ClientSettings>): Written {
  const { postLogoutRedirectUris, secretDigest: secret } = settings;
  return clientAsWritten({ ...clientOf(name, settings), postLogoutRedirectUris, secret });
}

type Pair<Settings> = [before: Resource<Settings> | undefined, after: Resource<Settings> | undefined];

function changed<Settings>(resources: Resources, definition: ResourceDefinition<Settings>): Promise<Pair<Settings>[]> {
  const open = (record: AnyRecord | undefined): Promise<Resource<Settings>> | undefined =>
    record && resources.open(definition, record, 'last');
  const own = resources.transaction
    .changes(resourceKind)
    .filter(({ id, before, after }) => kindIn(id) === definition.kind && (before ?? after));
  return Promise.all(
    own.map(async ({ before, after }): Promise<Pair<Settings>> => [await open(before), await open(after)]),
  );
}

async function changesOf<Settings>(
  resources: Resources,
  definition: ResourceDefinition<Settings>,
  written: (resource: Resource<Settings>) => Written,
  defaults: Written,
): Promise<Change[]> {
  return (await changed(resources, definition)).flatMap(([before, after]) => {
    const isRenamed = before && after && before.name !== after.name;
    const [from, to] = [before, after].map((one) => one && { ...(isRenamed && { name: one.name }), ...written(one) });
    return changeOf(definition.noun as Change['kind'], (after ?? before)?.name as string, from, to, defaults);
  });
}

/** The realm's settings, with the resources that have no lines of their own. */
async function realmChanges(resources: Resources): Promise<Change[]> {
  const { transaction } = resources;
  const [own] = transaction.changes(realmKind);
  const settingsIn = async (record: RealmRecord | undefined): Promise<Written | undefined> =>
    record && { ...realmSettings(await resources.open(settingsResource, record, 'last')) };
  const from = own ? await settingsIn(isDeleting(own.before) ? undefined : own.before) : {};
  const to = own ? await settingsIn(own.after) : {};
  for (const definition of [
    delegateResource,
    providerResource,
    webhookResource,
    clientScopeResource,
  ] as AnyDefinition[]) {
    for (const pair of await changed(resources, definition)) {
      for (const [index, side] of [from, to].entries()) {
        const [resource, { kind }] = [pair[index], definition];
        if (side && resource)
          side[kind] = definition.name
            ? { ...(side[kind] as Written), [resource.name]: resource.settings }
            : resource.settings;
      }
    }
  }
  return changeOf(
    'realm',
    transaction.realm,
    from && realmAsWritten(from),
    to && realmAsWritten(to),
    realmAsWritten(REALM_DEFAULTS),
  );
}

export async function changesIn(resources: Resources): Promise<Change[]> {
  return [
    ...(await realmChanges(resources)),
    ...(await changesOf(resources, clientResource, clientSettings, CLIENT_DEFAULTS)),
    ...(await changesOf(resources, roleResource, ({ settings }) => ({ ...settings }), { includes: [] })),
    ...(await changesOf(resources, groupResource, ({ settings }) => ({ ...settings }), { roles: [] })),
  ];
}
