/** The mappers of Keycloak's LDAP federation, as the `attributes`, `groups` and `roles` of a `delegate`. */
import { attribute as attributeSchema, pathKey } from '../../../config/ldap.js';
import { groupPath } from '../../../config/user.js';
import type { ExportedComponent, ExportedStorage } from '../../read/export-schema.js';
import { isOn } from '../../read/export-values.js';
import { commaList, type Draft } from '../drafts.js';
import { groupIdOf, type PlannedGroup } from '../groups.js';
import type { Translation } from '../translation.js';

const MAPPERS = 'org.keycloak.storage.ldap.mappers.LDAPStorageMapper';
/** Ballast reads the marks of a closed account by itself. */
const NOT_NEEDED = [
  'msad-user-account-control-mapper',
  'msad-lds-user-account-control-mapper',
  'kerberos-principal-attribute-mapper',
];
const FIELDS = ['email', 'firstName', 'lastName'];

/** What an exported user can only have had from the directory, which may therefore take it away. */
export interface DirectoryMappedRoles {
  attributes: string[];
  groups: Set<string>;
  roles: Set<string>;
}

interface Mapped {
  attributes: Record<string, string>;
  groups?: Draft;
  roles: Draft[];
  mappedRoles: DirectoryMappedRoles;
  faults: string[];
}

interface Reading {
  translation: Translation;
  groups: Map<string, PlannedGroup>;
  directory: { component: ExportedStorage; name: string; username: string };
  mapped: Mapped;
}

/** Gives why the mapper is left out, if it is. */
type Reader = (reading: Reading, config: ExportedComponent['config']) => string | undefined;

/** As in Keycloak, an entry needs every one of the classes. */
export function ofClasses(classes: string[], ...more: (string | undefined)[]): string {
  return `(&${[...classes.map((name) => `(objectClass=${name})`), ...more.map((filter) => filter?.trim())].join('')})`;
}

/** The search for a user's groups, or why there can be none. Group and role mappers differ only in their keys' names. */
function searchOf({ directory }: Reading, config: ExportedComponent['config'], noun: string): Draft | string {
  if (config.mode?.toUpperCase() === 'IMPORT') return 'it applied only when Keycloak first saw a user';
  const byName = config['membership.attribute.type'] === 'UID';
  const nameAttribute = config['membership.user.ldap.attribute'] ?? directory.username;
  if (byName && nameAttribute.toLowerCase() !== directory.username.toLowerCase()) {
    return `its members are listed by ${nameAttribute}`;
  }
  const inChain = config['user.roles.retrieve.strategy']?.endsWith('RECURSIVELY') ? ':1.2.840.113556.1.4.1941:' : '';
  const member = `(${config['membership.ldap.attribute'] ?? 'member'}${inChain}=${byName ? '{username}' : '{dn}'})`;
  const usualClass = directory.component.config.vendor === 'ad' ? 'group' : 'groupOfNames';
  return {
    baseDn: config[`${noun}s.dn`],
    filter: ofClasses(
      commaList(config[`${noun}.object.classes`] ?? usualClass),
      config[`${noun}s.ldap.filter`],
      member,
    ),
    name: config[`${noun}.name.ldap.attribute`],
  };
}

function isLdapOnly(config: ExportedComponent['config']): boolean {
  return config.mode?.toUpperCase() === 'LDAP_ONLY';
}

function noteKept({ translation, directory }: Reading, nouns: string): void {
  const change = `the export does not say which ${nouns} it gave; one that it takes away before a user's next login stays`;
  translation.notices.add('directory_setting', directory.name, change);
}

const READERS: Record<string, Reader> = {
  'user-attribute-ldap-mapper'({ mapped }, config) {
    const { 'user.model.attribute': name = '', 'ldap.attribute': from } = config;
    if (name === 'username') return undefined;
    if (name === 'enabled') mapped.faults.push(`its attribute ${from} decides who is enabled; say so in userFilter`);
    if (['', 'id', 'enabled', 'emailVerified'].includes(name)) return `Ballast cannot read ${name} from a directory`;
    if (isOn(config['is.binary.attribute'])) return 'the attribute is binary';
    if (!attributeSchema.safeParse(from).success) return 'the attribute has no valid name, or may hold a secret';
    const field = FIELDS.find((known) => known.toLowerCase() === name.toLowerCase());
    mapped.attributes[field ?? name] = from as string;
    if (!field) mapped.mappedRoles.attributes.push(name);
    return undefined;
  },

  'full-name-ldap-mapper'({ translation, directory }, config) {
    if (isOn(config['write.only'])) return undefined;
    translation.notices.add('directory_setting', directory.name, 'names are not split from the full name');
    return undefined;
  },

  'hardcoded-attribute-mapper'({ mapped }, config) {
    if (config['user.model.attribute'] === 'enabled' && !isOn(config['attribute.value'])) {
      mapped.faults.push('its users start out disabled');
    }
    return config['user.model.attribute'] === 'emailVerified' ? undefined : 'new users do not get the attribute';
  },

  'group-ldap-mapper'(reading, config) {
    const { mapped, groups } = reading;
    const search = mapped.groups ? 'a directory has one search for groups' : searchOf(reading, config, 'group');
    if (typeof search === 'string') return search;
    const under = groupIdOf(config['groups.path'] ?? '') || undefined;
    const below = [...groups.values()].filter(({ id }) => under === undefined || id.startsWith(`${under}/`));
    const nameOf = ({ id, parent }: PlannedGroup): string => id.slice(parent === undefined ? 0 : parent.length + 1);
    // Keycloak then copies the directory's tree, and finds a group in it by its name alone.
    const isTree = isOn(config['preserve.group.inheritance']);
    const holders = new Map<string, number>();
    for (const group of below) holders.set(nameOf(group), (holders.get(nameOf(group)) ?? 0) + 1);
    const nested = below
      .filter((group) => isTree && group.parent !== under && holders.get(nameOf(group)) === 1)
      .filter(({ id }) => groupPath.safeParse(id).success);
    const paths =
      nested.length > 0 ? Object.fromEntries(nested.map((group) => [pathKey(nameOf(group)), group.id])) : undefined;
    mapped.groups = { ...search, under, paths };
    if (under === undefined && !isLdapOnly(config)) noteKept(reading, 'groups');
    else for (const { id } of below) mapped.mappedRoles.groups.add(id);
    return undefined;
  },

  'role-ldap-mapper'(reading, config) {
    const { mapped, translation } = reading;
    const search = searchOf(reading, config, 'role');
    if (typeof search === 'string') return search;
    const isOfRealm = isOn(config['use.realm.roles.mapping'] ?? 'true');
    const client = isOfRealm ? undefined : config['client.id'];
    if (!isOfRealm && client === undefined) return 'it names no client';
    mapped.roles.push({ ...search, client });
    const { roles } = translation;
    const own = roles.all().filter(({ id, identity }) => identity.client === client && id !== roles.defaultRole);
    if (isLdapOnly(config)) for (const { id } of own) mapped.mappedRoles.roles.add(id);
    else noteKept(reading, 'roles');
    return undefined;
  },

  /** It only wrote to the directory. */
  'hardcoded-ldap-attribute-mapper': () => undefined,
};

export function readDirectoryMappers(
  translation: Translation,
  groups: Map<string, PlannedGroup>,
  directory: Reading['directory'],
): Mapped {
  const mappedRoles = { attributes: [], groups: new Set<string>(), roles: new Set<string>() };
  const mapped: Mapped = { attributes: {}, roles: [], mappedRoles, faults: [] };
  for (const { name = 'unnamed', providerId, config } of directory.component.subComponents[MAPPERS] ?? []) {
    if (NOT_NEEDED.includes(providerId)) continue;
    const read = Object.hasOwn(READERS, providerId) ? READERS[providerId] : undefined;
    const cause = read ? read({ translation, groups, directory, mapped }, config) : providerId;
    if (cause) translation.notices.add('source_mapper', `${name} of ${directory.name}`, cause);
  }
  return mapped;
}
