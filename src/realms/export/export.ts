/** One realm's setup as a configuration file. What the file cannot say is left out in the way that grants less. */

import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { clientAsWritten, isMap, realmAsWritten, type Written } from '../../config/as-written.js';
import { CLIENT_DEFAULTS, isBuiltIn } from '../../config/realm.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { delegateResource } from '../../config/resources/delegate.js';
import { parentPath } from '../../config/resources/group.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { mapSecrets } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import { webhookResource } from '../../config/resources/webhook.js';
import { hasKeys } from '../../config/token-service.js';
import { groupPath } from '../../config/user.js';
import { realmName } from '../../config/values.js';
import { Failure } from '../../telemetry/errors.js';
import type { Client } from '../clients.js';
import type { Realm } from '../realm.js';
import type { Role } from '../roles.js';
import { defaultsFor, type RealmSettings, realmSettings } from '../settings.js';
import { readResources } from '../setup/edit.js';
import { type Exporting, exportClient, isName } from './clients.js';
import { ExportedScopes } from './scopes.js';
import { Variable, Variables, withoutSecretUrls } from './secrets.js';

/** A key has no way to escape a variable's sign. */
function isClientId(id: string): boolean {
  return isName(id) && !id.includes('${') && !isBuiltIn(id);
}

function isWritable({ identity: { name, client } }: Role): boolean {
  return isName(name) && (client === undefined || isClientId(client));
}

function withoutDefaults(settings: Written, defaults: Written): Written {
  const entries = Object.entries(settings).flatMap(([key, value]) => {
    const usual = defaults[key];
    if (isDeepStrictEqual(value, usual)) return [];
    return [[key, isMap(value) && isMap(usual) ? withoutDefaults(value, usual) : value]];
  });
  return Object.fromEntries(entries);
}

function known({ roles }: Exporting, ...lists: string[][]): string[] {
  return [...new Set(lists.flat())].filter((id) => roles.has(id)).sort();
}

function rolesOf(exporting: Exporting, client: string | undefined): unknown[] {
  return [...exporting.realm.roleGraph.roles.values()]
    .filter(({ id, identity }) => identity.client === client && exporting.roles.has(id))
    .map(({ identity: { name }, ...role }) => {
      const includes = known(exporting, role.includes);
      return includes.length > 0 ? { name, includes } : name;
    });
}

/** An imported name may have a slash in it, which the file would read as a parent whose roles it gets. */
function isWritableGroup(realm: Realm, path: string): boolean {
  const group = realm.roleGraph.groups.get(path);
  const fits = group !== undefined && groupPath.safeParse(path).data === path && group.parent === parentPath(path);
  return fits && (group.parent === undefined || isWritableGroup(realm, group.parent));
}

/** Their rules give only the roles and groups that the file has. */
function providersOf({ realm, roles }: Exporting): Realm['identityProviders'] {
  const entries = Object.entries(realm.identityProviders ?? {}).map(([alias, provider]) => {
    const rules = provider.rules
      .map((rule) => ({
        ...rule,
        roles: rule.roles.filter((id) => roles.has(id)),
        groups: rule.groups.filter((path) => isWritableGroup(realm, path)),
      }))
      .filter((rule) => rule.attribute !== undefined || rule.roles.length + rule.groups.length > 0);
    return [alias, { ...provider, rules }];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function groupsOf(exporting: Exporting): unknown[] {
  return [...exporting.realm.roleGraph.groups.values()].flatMap(({ id: name, ...group }) => {
    if (!isWritableGroup(exporting.realm, name)) {
      exporting.note(`Group ${name} is left out: the file cannot write its name.`);
      return [];
    }
    const roles = known(exporting, group.roles);
    const { attributes } = group;
    return roles.length > 0 || attributes ? { name, roles: roles.length > 0 ? roles : undefined, attributes } : name;
  });
}

/** The realm's `clientScopes` and `clients`. */
async function clientsOf(exporting: Exporting, variables: Variables): Promise<Written> {
  const { realm, note } = exporting;
  const clients = new Map<string, Written>();
  const all: Client[] = [...realm.clients.values()].filter(({ id }) => !isBuiltIn(id));
  const scopes = new ExportedScopes(exporting, all);
  for (const original of all) {
    if (!isClientId(original.id)) {
      note(`Client ${original.id} is left out: the file cannot write its name.`);
      continue;
    }
    const client = { ...(await exportClient(exporting, original)), ...scopes.listsOf(original) };
    const defaults = { ...CLIENT_DEFAULTS, postLogoutRedirectUris: client.redirectUris, defaultScopes: [] };
    const hasSecret = client.secretDigest !== undefined || (client.confidential && !hasKeys(client));
    const secret = hasSecret ? variables.at('clients', client.id, 'secret') : undefined;
    const settings = withoutDefaults(clientAsWritten(client), defaults);
    clients.set(client.id, { secret, ...withoutSecretUrls(settings, variables, 'clients', client.id) });
  }
  const owners = [...realm.roleGraph.roles.values()]
    .filter(isWritable)
    .flatMap(({ identity }) => identity.client ?? []);
  for (const id of new Set(owners)) {
    if (!clients.has(id)) note(`Client ${id} is disabled here: it only holds its roles.`);
    clients.set(id, { ...(clients.get(id) ?? { enabled: false }), roles: rolesOf(exporting, id) });
  }
  return { clientScopes: scopes.declared, clients: Object.fromEntries(clients) };
}

function settingsOf(exporting: Exporting, stated: RealmSettings): Written {
  const { realm, note, roles } = exporting;
  const { template, legacy: _, mail: __, defaultRoles, secondFactor, accounts, ...others } = stated;
  if (template !== undefined)
    note(`The template ${template} is written out, so routes for it do not serve this realm.`);
  // A role that includes one that is left out would no longer need the second factor.
  const losesRole = secondFactor.roles.some((id) => realm.roleGraph.roles.has(id) && !roles.has(id));
  const settings = {
    ...others,
    defaultRoles: defaultRoles.filter((id) => roles.has(id)),
    secondFactor: {
      ...secondFactor,
      required: secondFactor.required || losesRole,
      roles: secondFactor.roles.filter((id) => roles.has(id)),
    },
    accounts: { ...accounts, registration: accounts.registration && !realm.delegate },
  };
  // A key that is written out can change another's default.
  const written = withoutDefaults(settings, defaultsFor(realm.name, {}));
  return withoutDefaults(realmAsWritten(settings), realmAsWritten(defaultsFor(realm.name, written)));
}

/** What holds credentials for other servers, with a variable in place of each secret. */
function serversOf(exporting: Exporting, { legacy, mail }: RealmSettings, variables: Variables): Written {
  const { delegate, webhooks } = exporting.realm;
  const written = realmAsWritten({ identityProviders: providersOf(exporting), webhooks, delegate, legacy, mail });
  const hide = (definition: AnyDefinition, settings: unknown, ...place: string[]): unknown =>
    mapSecrets(definition, settings, (path) => variables.at(...place, ...path.map(String)));
  for (const definition of [providerResource, webhookResource, delegateResource] as AnyDefinition[]) {
    const { kind } = definition;
    const section = written[kind] as Written | undefined;
    if (!section) continue;
    const named = Object.entries(section);
    written[kind] = definition.name
      ? Object.fromEntries(named.map(([name, own]) => [name, hide(definition, own, kind, name)]))
      : hide(definition, section, kind);
  }
  return hide(settingsResource, written) as Written;
}

function escaped(value: unknown): unknown {
  if (value instanceof Variable) return `\${${value.name}}`;
  if (typeof value === 'string') return value.replaceAll('${', () => '$${');
  if (Array.isArray(value)) return value.map(escaped);
  return isMap(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, escaped(item)])) : value;
}

function comment(name: string, variables: Variables, notes: string[]): string {
  const lines = [
    `The realm ${name}. This leaves out its users, their sessions, its signing keys and its consumers, and the`,
    'top-level mail server and routes. "ballast backup" copies all that the database holds.',
    ...(variables.meanings.size > 0 ? ['', 'Set these variables:'] : []),
    ...[...variables.meanings].map(([variable, key]) => `  ${variable}: ${key}`),
    ...(notes.length > 0 ? ['', 'Where it differs from the realm:'] : []),
    ...notes.map((note) => `  ${note}`),
  ];
  return lines.map((line) => `# ${line.replace(/\p{Cc}/gu, ' ')}`.trimEnd()).join('\n');
}

export async function exportRealm(realm: Realm): Promise<string> {
  const { name, roleGraph } = realm;
  if (!realmName.safeParse(name).success) {
    throw new Failure('conflict', 'not_exportable', `The file cannot name a realm "${name}".`);
  }
  const stated = realmSettings(await readResources(realm, (resources) => resources.get(settingsResource)));
  const [variables, notes] = [new Variables(name), [] as string[]];
  const exporting: Exporting = { realm, roles: new Set(), note: (text) => notes.push(text) };
  for (const role of roleGraph.roles.values()) {
    if (isWritable(role)) exporting.roles.add(role.id);
    else notes.push(`Role ${role.id} is left out: the file cannot write its name.`);
  }
  if (stated.directoryIdPrefix !== undefined) {
    notes.push("A directory's users get Keycloak's ids at their first login only in the imported realm.");
  }
  const declaration = {
    ...settingsOf(exporting, stated),
    ...serversOf(exporting, stated, variables),
    ...withoutDefaults(
      {
        roles: rolesOf(exporting, undefined),
        groups: groupsOf(exporting),
        ...(await clientsOf(exporting, variables)),
      },
      { roles: [], groups: [], clientScopes: {}, clients: {} },
    ),
  };
  const file = stringify(escaped({ realms: { [name]: declaration } }), { lineWidth: 0, aliasDuplicateObjects: false });
  return `${comment(name, variables, notes)}\n${file}`;
}
