/** What becomes of each key of a realm's components: its keys, user federations, user profile and registration policies. */
import type { Written } from '../../../config/as-written.js';
import {
  breaks,
  changes,
  DERIVED,
  FOR_CONSOLE,
  harmless,
  INTERNAL_ID,
  type Inner,
  otherThan,
  type Table,
  textOf,
  translated,
} from './rules.js';

const LEFT_OUT = harmless('*', 'The report names the whole component as left out.');
const FOR_WRITING = 'It matters only for writing to the directory, and the report says that Ballast never does.';

function component(config: Inner, subComponents: Inner = {}): Table {
  return {
    ...translated('name providerId'),
    ...translated('config', config),
    ...translated('subComponents', subComponents),
    ...harmless('id parentId', INTERNAL_ID),
    ...harmless('subType providerType', DERIVED),
  };
}

const KEY = component({
  ...translated('privateKey ecdsaPrivateKey eddsaPrivateKey certificate kid algorithm keyUse active enabled priority'),
  ...harmless('secret secretSize ecdh*', 'Keycloak uses such a key only for itself.'),
  ...harmless('keySize ecdsa* eddsa* ecGenerateCertificate', 'It follows from the private key.'),
  ...harmless('keystore* keyAlias keyPassword', 'The report says that the private key is not in the export.'),
});

const LDAP_CONFIG: Table = {
  ...translated(`
    enabled priority vendor connectionUrl startTls authType bindDn bindCredential usersDn searchScope userObjectClasses
    customUserSearchFilter usernameLDAPAttribute uuidLDAPAttribute editMode importEnabled trustEmail
    allowKerberosAuthentication`),
  ...breaks('useKerberosForPasswordAuthentication', 'passwords that Kerberos checks'),
  ...breaks('referral', "following the directory's referrals", otherThan('ignore')),
  ...changes('enableLdapPasswordPolicy', "asking for a new password when the directory's policy wants one"),
  ...harmless(
    'rdnLDAPAttribute relativeCreateDn syncRegistrations usePasswordModifyExtendedOp validatePasswordPolicy',
    FOR_WRITING,
  ),
  ...harmless(
    `fullSyncPeriod changedSyncPeriod batchSizeForSync lastSync* removeInvalidUsersEnabled cachePolicy eviction*
    maxLifespan cacheInvalidBefore`,
    'Ballast reads an entry at each login, and keeps no copy of the directory.',
  ),
  ...harmless(
    'connectionPooling* connectionTimeout connectionTrace readTimeout pagination maxConditions useTruststoreSpi debug',
    "It tunes Keycloak's own connections.",
  ),
  ...harmless(
    'kerberosRealm serverPrincipal keyTab krbPrincipalAttribute',
    'It is a detail of Kerberos, which the report names if it is on.',
  ),
};

const LDAP_MAPPER_CONFIG: Table = {
  ...translated(`
    user.model.attribute ldap.attribute is.binary.attribute write.only attribute.value mode
    groups.dn groups.path groups.ldap.filter group.name.ldap.attribute group.object.classes preserve.group.inheritance
    roles.dn roles.ldap.filter role.name.ldap.attribute role.object.classes use.realm.roles.mapping client.id
    membership.ldap.attribute membership.attribute.type membership.user.ldap.attribute user.roles.retrieve.strategy`),
  ...breaks('mapped.group.attributes', "groups' attributes from the directory"),
  ...harmless(
    `read.only is.mandatory.in.ldap attribute.default.value attribute.force.default ldap.attribute.*
    groups.relative.create.dn roles.relative.create.dn`,
    FOR_WRITING,
  ),
  ...harmless(
    `always.read.value.from.ldap always.read.enabled.value.from.ldap ldap.password.policy.hints.enabled
    drop.non.existing.groups.during.sync ignore.missing.groups`,
    'Ballast reads an entry at each login, and keeps no copy of the directory.',
  ),
  ...harmless(
    'binary.attribute.decoder decode.group.uuid.attribute',
    'The report names each binary or group attribute.',
  ),
  ...harmless('memberof.ldap.attribute', 'Ballast finds the same groups by their members.'),
  ...harmless('ldap.full.name.attribute', 'The report says that names are not split from it.'),
};

const LDAP_MAPPER_TYPES = /^((user-attribute|full-name|group|role)-ldap|hardcoded(-ldap)?-attribute|msad-.*)-mapper$/;

const LDAP_MAPPER = component((_, { providerId }) =>
  LDAP_MAPPER_TYPES.test(textOf(providerId)) ? LDAP_MAPPER_CONFIG : LEFT_OUT,
);

const LDAP: Table = {
  ...component(LDAP_CONFIG, translated('org.keycloak.storage.ldap.mappers.LDAPStorageMapper', LDAP_MAPPER)),
  ...translated('id'),
};

const STOCK_ATTRIBUTES = ['username', 'email', 'firstName', 'lastName'];

function profileAttribute({ name }: Written): Table {
  const isOwn = !STOCK_ATTRIBUTES.includes(textOf(name));
  const isForUsers = (roles: unknown): boolean => textOf(roles).split(',').includes('user');
  return {
    ...translated('name'),
    ...changes('permissions', 'an attribute that users edit', (given) => isOwn && isForUsers(Object(given).edit)),
    ...breaks('required', 'an attribute that users must fill in', (given, { permissions }) => {
      const { roles = [] } = Object(given);
      return isOwn && isForUsers(Object(permissions).edit) && (textOf(roles) === '' || isForUsers(roles));
    }),
    ...breaks('defaultValue', 'a default value for an attribute'),
    ...harmless('validations multivalued', 'Ballast has limits of its own for what is entered.'),
    ...harmless('displayName annotations group selector', "It only arranges Keycloak's forms."),
  };
}

const USER_PROFILE: Table = {
  ...component({
    ...translated('kc.user.profile.config config-piece-0', {
      ...translated('unmanagedAttributePolicy'),
      ...translated('attributes', profileAttribute),
      ...harmless('groups', "It only arranges Keycloak's forms."),
    }),
    ...changes('config-piece-*', 'a user profile that is written in several pieces'),
    ...harmless('config-pieces-count', DERIVED),
  }),
  ...harmless('name providerId', 'Keycloak has only one sort of user profile.'),
};

/** The stock policies refuse everyone, since they trust no host. */
const REGISTRATION_POLICY: Table = {
  ...harmless('id name providerId subType subComponents', FOR_CONSOLE),
  ...translated('config', {
    ...breaks('trusted-hosts', 'clients that register themselves'),
    ...harmless('*', 'It only limits the clients that register themselves.'),
  }),
};

export const COMPONENTS: Table = {
  ...translated('org.keycloak.keys.KeyProvider', KEY),
  ...translated('org.keycloak.storage.UserStorageProvider', ({ providerId }) =>
    providerId === 'ldap' ? LDAP : component(LEFT_OUT, LEFT_OUT),
  ),
  ...translated('org.keycloak.userprofile.UserProfileProvider', USER_PROFILE),
  ...translated('org.keycloak.services.clientregistration.policy.ClientRegistrationPolicy', REGISTRATION_POLICY),
};
