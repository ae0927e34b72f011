/**
 * One realm's setup as a configuration file. Where the file cannot express something, the export grants less access,
 * never more.
 */

import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { asWritten, isMap, type Written } from '../../config/as-written.js';
import { CLIENT_DEFAULTS, isBuiltIn } from '../../config/realm.js';
import { DEFINITIONS } from '../../config/resources/all.js';
import { clientResource } from '../../config/resources/client.js';
import { clientScopeResource } from '../../config/resources/client-scope.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { groupResource, parentPath } from '../../config/resources/group.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { hasKeys } from '../../config/token-service.js';
import { groupPath } from '../../config/user.js';
import { isFileKey, realmName } from '../../config/values.js';
import { Failure } from '../../telemetry/errors.js';
import { clientFrom } from '../clients/clients.js';
import type { Realm } from '../realm.js';
import { defaultsFor, realmSettings } from '../resources/realm-settings.js';
import type { Role } from '../roles/role-graph.js';
import { readResources } from '../setup/edit.js';
import { exportClient, isName } from './clients.js';
import { Exporting } from './exporting.js';
import { ExportedScopes } from './scopes.js';
import { Variable, type Variables } from './secrets.js';

/** A client's id is a key in the file, where `${` cannot be escaped. */
function isClientId(id: string): boolean {
  return isName(id) && isFileKey(id) && !isBuiltIn(id);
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

/** An item with nothing but a name is written as that name. */
function listItem(exporting: Exporting, definition: AnyDefinition, name: string, settings: object): unknown {
  const stated = withoutDefaults(exporting.write(definition, name, settings), { [definition.members ?? '']: [] });
  return Object.keys(stated).length > 0 ? { name, ...stated } : name;
}

/** By the client that they belong to. The realm's own are under `undefined`. */
function rolesByClient(exporting: Exporting): Map<string | undefined, unknown[]> {
  const byClient = new Map<string | undefined, unknown[]>();
  for (const { identity, description, includes, attributes } of exporting.realm.roleGraph.roles
    .values()
    .filter(isWritable)) {
    const list = byClient.get(identity.client) ?? [];
    list.push(listItem(exporting, roleResource, identity.name, { description, includes, attributes }));
    byClient.set(identity.client, list);
  }
  return byClient;
}

/** An imported name may have a slash in it, which the file would read as a parent whose roles it gets. */
function isWritableGroup(realm: Realm, path: string): boolean {
  const group = realm.roleGraph.groups.get(path);
  const fits = group !== undefined && groupPath.safeParse(path).data === path && group.parent === parentPath(path);
  return fits && (group.parent === undefined || isWritableGroup(realm, group.parent));
}

/** A rule that is left with nothing to give goes. */
async function providersOf(exporting: Exporting): Promise<Written> {
  const entries = (await exporting.resources.all(providerResource)).map(({ name, settings }) => {
    const rules = exporting
      .withKnownNames(providerResource, settings)
      .rules.filter((rule) => rule.attribute !== undefined || rule.roles.length + rule.groups.length > 0);
    return [name, exporting.write(providerResource, name, { ...settings, rules })];
  });
  return { identityProviders: Object.fromEntries(entries) };
}

function groupsOf(exporting: Exporting): Written {
  const groups = exporting.realm.roleGraph.groups.values().filter(({ id }) => exporting.groups.has(id));
  return {
    groups: groups.map(({ id, description, roles, attributes }) =>
      listItem(exporting, groupResource, id, { description, roles, attributes }),
    ),
  };
}

/** The realm's `clientScopes`, `clients` and `roles`. An imported client may have scopes of its own, and roles may lie under any. */
async function clientsOf(exporting: Exporting): Promise<Written> {
  const { realm, note } = exporting;
  const clients = new Map<string, Written>();
  const all = (await exporting.resources.all(clientResource))
    .map((resource) => clientFrom(resource, realm.clientScopes))
    .sort((first, second) => (first.id < second.id ? -1 : 1));
  const scopes = new ExportedScopes(exporting, all);
  for (const original of all) {
    if (!isClientId(original.id)) {
      note(`Client ${original.id} is left out: the file cannot write its name.`);
      continue;
    }
    const client = { ...(await exportClient(exporting, original)), ...scopes.listsOf(original) };
    const defaults = { ...CLIENT_DEFAULTS, postLogoutRedirectUris: client.redirectUris, defaultScopes: [] };
    const hasSecret = client.secretDigest !== undefined || (client.confidential && !hasKeys(client));
    const written = exporting.write(clientResource, client.id, { secret: hasSecret ? '' : undefined, ...client });
    clients.set(client.id, withoutDefaults(written, defaults));
  }
  const roles = rolesByClient(exporting);
  for (const [id, own] of roles) {
    if (id === undefined) continue;
    if (!clients.has(id)) note(`Client ${id} is disabled here: it only holds its roles.`);
    clients.set(id, { ...(clients.get(id) ?? { enabled: false }), roles: own });
  }
  const clientScopes = Object.entries(scopes.declared).map(([name, scope]) => [
    name,
    exporting.write(clientScopeResource, name, scope),
  ]);
  return {
    roles: roles.get(undefined),
    clientScopes: Object.fromEntries(clientScopes),
    clients: Object.fromEntries(clients),
  };
}

async function settingsOf(exporting: Exporting): Promise<Written> {
  const { realm, resources, note, roles } = exporting;
  const { template, directoryIdPrefix, ...stated } = realmSettings(await resources.get(settingsResource));
  const { secondFactor, accounts } = stated;
  if (directoryIdPrefix !== undefined)
    note("A directory's users get Keycloak's ids at their first login only in the imported realm.");
  if (template !== undefined)
    note(`The template ${template} is written out, so routes for it do not serve this realm.`);
  // A role that includes one that is left out would no longer need the second factor.
  const losesRole = secondFactor.roles.some((id) => realm.roleGraph.roles.has(id) && !roles.has(id));
  const settings = {
    ...stated,
    secondFactor: { ...secondFactor, required: secondFactor.required || losesRole },
    accounts: { ...accounts, registration: accounts.registration && !realm.delegate },
  };
  // A key that is written out can change another's default.
  const defaults = defaultsFor(realm.name, withoutDefaults(settings, defaultsFor(realm.name, {})));
  return withoutDefaults(
    exporting.write(settingsResource, realm.name, settings),
    asWritten(settingsResource, defaults),
  );
}

/** The section of a kind that the file can write just as it is stored. */
async function sectionOf(exporting: Exporting, definition: AnyDefinition): Promise<Written> {
  const entries = (await exporting.resources.all(definition)).map(({ name, settings }) => [
    name,
    exporting.write(definition, name, settings),
  ]);
  return { [definition.kind]: definition.name ? Object.fromEntries(entries) : entries[0]?.[1] };
}

/** The kinds in which an import can store more than the file can say. Each function gives keys of the realm. */
const TRANSLATED: Record<string, (exporting: Exporting) => Written | Promise<Written>> = {
  [settingsResource.kind]: settingsOf,
  [providerResource.kind]: providersOf,
  [groupResource.kind]: groupsOf,
  [clientResource.kind]: clientsOf,
  // `clientsOf` gives these two.
  [clientScopeResource.kind]: () => ({}),
  [roleResource.kind]: () => ({}),
};

function chooseNames({ realm, roles, groups, note }: Exporting): void {
  for (const role of realm.roleGraph.roles.values()) {
    if (isWritable(role)) roles.add(role.id);
    else note(`Role ${role.id} is left out: the file cannot write its name.`);
  }
  for (const { id } of realm.roleGraph.groups.values()) {
    if (isWritableGroup(realm, id)) groups.add(id);
    else note(`Group ${id} is left out: the file cannot write its name.`);
  }
}

async function declarationOf(exporting: Exporting): Promise<Written> {
  chooseNames(exporting);
  const declaration: Written = {};
  for (const definition of DEFINITIONS) {
    const translate = TRANSLATED[definition.kind];
    if (translate) Object.assign(declaration, await translate(exporting));
    else if (definition.section) Object.assign(declaration, await sectionOf(exporting, definition));
  }
  if (exporting.nobody) declaration.roles = [...((declaration.roles ?? []) as unknown[]), exporting.nobody];
  for (const { kind } of DEFINITIONS) {
    if (Object.keys(declaration[kind] ?? {}).length === 0) delete declaration[kind];
  }
  return declaration;
}

function escaped(value: unknown, path: (string | number)[] = []): unknown {
  if (value instanceof Variable) return `\${${value.name}}`;
  if (typeof value === 'string') return value.replaceAll('${', () => '$${');
  if (Array.isArray(value))
    return value.map((item, index) => escaped(item, [...path, Reflect.get(Object(item), 'name') ?? index]));
  if (!isMap(value)) return value;
  const unfit = Object.keys(value).find((key) => !isFileKey(key));
  if (unfit !== undefined) {
    throw new Failure(
      'conflict',
      'not_exportable',
      `The file cannot have the key "${unfit}" at ${path.join('.')}. Give that another name first.`,
    );
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, escaped(item, [...path, key])]));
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
  const { name } = realm;
  if (!realmName.safeParse(name).success) {
    throw new Failure('conflict', 'not_exportable', `The file cannot name a realm "${name}".`);
  }
  return readResources(realm, async (resources) => {
    const exporting = new Exporting(realm, resources);
    const realms = { [name]: await declarationOf(exporting) };
    const file = stringify(escaped({ realms }), { lineWidth: 0, aliasDuplicateObjects: false });
    return `${comment(name, exporting.variables, exporting.notes)}\n${file}`;
  });
}
