/** Keycloak's LDAP federation, as the realm's `delegate`. */
import { type LdapDelegate, ldapDelegate } from '../../../config/ldap.js';
import { isLoopback } from '../../../config/outbound.js';
import type { ExportedRealm, ExportedStorage } from '../../read/export-schema.js';
import { isOn } from '../../read/export-values.js';
import { hasPlaceholder, unsetNote } from '../../read/placeholders.js';
import { asLine, check, commaList, type Draft, secretFault } from '../drafts.js';
import type { PlannedGroup } from '../groups.js';
import type { Translation } from '../translation.js';
import { type DirectoryMappedRoles, ofClasses, readDirectoryMappers } from './directory-mappers.js';

const USER_STORAGE = 'org.keycloak.storage.UserStorageProvider';
const ID_ATTRIBUTES: Partial<Record<string, string>> = {
  ad: 'objectGUID',
  rhds: 'nsuniqueid',
  tivoli: 'uniqueidentifier',
  edirectory: 'guid',
};

export interface PlannedDirectory {
  component: ExportedStorage;
  name: string;
  /** It is written only if there are no `faults`. */
  settings: LdapDelegate | undefined;
  faults: string[];
  /** What to write in the config file in its place. */
  line: string;
  /** Set if Keycloak kept no copy of its users. Each one's id is then this and their name. */
  idPrefix: string | undefined;
  mappedRoles: DirectoryMappedRoles;
}

export function storagesOf(realm: ExportedRealm): ExportedStorage[] {
  return realm.components[USER_STORAGE] ?? [];
}

/** Ballast has one directory for each realm. It is the one that Keycloak asks first. */
function firstDirectory(realm: ExportedRealm): ExportedStorage | undefined {
  const priority = ({ config }: ExportedStorage): number => Number(config.priority) || 0;
  return storagesOf(realm)
    .filter(({ providerId, config }) => providerId === 'ldap' && isOn(config.enabled ?? 'true'))
    .sort((first, second) => priority(first) - priority(second))[0];
}

function faultsOf({ config }: ExportedStorage, isPlain: boolean, idAttribute: string): string[] {
  const unfilled = [config.connectionUrl, config.usersDn, config.bindDn].filter((text) => text && hasPlaceholder(text));
  return [
    ...secretFault('the bind credential', config.bindCredential),
    ...unfilled.map((text) => unsetNote(text as string)),
    ...(isPlain ? ['it is reached without TLS; use ldaps://, startTls, or else allowPlaintext: true'] : []),
    ...(config.authType === 'none' ? ['it is searched anonymously, which Ballast does not do'] : []),
    ...(idAttribute.toLowerCase() === 'guid' ? ["Ballast cannot read eDirectory's binary guid"] : []),
  ];
}

function noteChanges({ notices }: Translation, { config }: ExportedStorage, name: string): void {
  const changes = {
    'Ballast never writes to it, so users change their password and profile there': /WRITABLE|UNSYNCED/.test(
      config.editMode ?? '',
    ),
    'its addresses count as verified': !isOn(config.trustEmail),
    'there is no Kerberos, so users type their password': isOn(config.allowKerberosAuthentication),
  };
  for (const [change, applies] of Object.entries(changes)) if (applies) notices.add('directory_setting', name, change);
  if (isOn(config.startTls) || /ldaps:/i.test(config.connectionUrl ?? '')) notices.add('directory_trust', name);
}

export function planDirectory(
  translation: Translation,
  groups: Map<string, PlannedGroup>,
): PlannedDirectory | undefined {
  const { realm, notices } = translation;
  const component = firstDirectory(realm);
  for (const { name = 'unnamed', providerId, config } of storagesOf(realm).filter((other) => other !== component)) {
    if (!isOn(config.enabled ?? 'true')) notices.add('realm_feature', `the disabled user federation ${name}`);
    else notices.add('directory_left_out', name, providerId === 'ldap' ? 'a realm has one directory' : providerId);
  }
  if (!component) return undefined;

  const { config, name = 'ldap' } = component;
  const isActiveDirectory = config.vendor === 'ad';
  const id = config.uuidLDAPAttribute ?? ID_ATTRIBUTES[config.vendor ?? ''] ?? 'entryUUID';
  const username = config.usernameLDAPAttribute ?? (isActiveDirectory ? 'cn' : 'uid');
  const mapped = readDirectoryMappers(translation, groups, { component, name, username });
  const endpoints = config.connectionUrl?.split(/\s+/).filter(Boolean) ?? [];
  const plain = endpoints.flatMap((text) => URL.parse(text) ?? []).filter(({ protocol }) => protocol === 'ldap:');
  const isPlain = !isOn(config.startTls) && !plain.every(isLoopback);
  const classes = commaList(config.userObjectClasses ?? 'inetOrgPerson,organizationalPerson');
  const draft: Draft = {
    type: 'ldap',
    vendor: isActiveDirectory ? 'active-directory' : undefined,
    endpoints,
    // For a plain connection this is only advice, in `line`.
    startTls: (plain.length > 0 && isOn(config.startTls)) || isPlain || undefined,
    bindDn: config.bindDn,
    bindPassword: config.bindCredential,
    baseDn: config.usersDn,
    scope: config.searchScope === '1' ? 'one' : undefined,
    userFilter: ofClasses(classes, config.customUserSearchFilter),
    attributes: { ...mapped.attributes, id, username },
    groups: mapped.groups,
    roles: mapped.roles.length > 0 ? mapped.roles : undefined,
  };
  const { settings, faults } = check(ldapDelegate, draft);
  noteChanges(translation, component, name);
  return {
    component,
    name,
    settings,
    faults: [...faultsOf(component, isPlain, id), ...mapped.faults, ...faults],
    line: asLine(realm.realm, ['delegate'], draft, 'bindPassword'),
    idPrefix: component.id && !isOn(config.importEnabled ?? 'true') ? `f:${component.id}:` : undefined,
    mappedRoles: mapped.mappedRoles,
  };
}
