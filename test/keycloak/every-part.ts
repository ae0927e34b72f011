/** An export with one of each part that has a table of keys, set so that planning it takes every branch that reads a key. */
import { generateKeyPairSync } from 'node:crypto';
import { client, hashed, otp, passkey, realm, SECRET, user } from './exports.js';

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

const mappers = (protocol: string, types: string[], config: object) =>
  types.map((type) => ({
    name: type,
    protocol,
    protocolMapper: `${protocol === 'saml' ? 'saml' : 'oidc'}-${type}-mapper`,
    config,
  }));

const OIDC_MAPPERS = mappers(
  'openid-connect',
  ['usermodel-attribute', 'group-membership', 'usersessionmodel-note', 'hardcoded-claim', 'role-name', 'audience'],
  {},
);
const SAML_MAPPERS = mappers('saml', ['user-attribute', 'hardcode-attribute'], {});

const provider = (providerId: string, config: object = {}) => ({
  alias: providerId,
  providerId,
  config: { clientId: 'ballast', clientSecret: SECRET, ...config },
});

const providerMapper = (type: string, config: object = {}) => ({
  name: type,
  identityProviderAlias: 'oidc',
  identityProviderMapper: `${type}-mapper`,
  config,
});

const ldapMapper = (type: string, config: object = {}) => ({ name: type, providerId: `${type}-mapper`, config });

export const EVERY_PART = realm('acme', {
  attributes: {},
  browserSecurityHeaders: {},
  bruteForceProtected: true,
  registrationAllowed: true,
  offlineSessionMaxLifespanEnabled: true,
  defaultLocale: 'de',
  smtpServer: { host: 'mail.acme.test', from: 'login@acme.test', auth: 'true', user: 'ballast', password: SECRET },
  roles: { realm: [{ name: 'staff', composites: {} }], client: { app: [{ name: 'editor' }] } },
  groups: [{ name: 'eng', subGroups: [{ name: 'web' }] }],
  scopeMappings: [{ client: 'app', roles: ['staff'] }],
  clientScopes: [{ name: 'orders', attributes: {}, protocolMappers: OIDC_MAPPERS }],
  clientTemplates: [{ name: 'old' }],
  clientPolicies: { policies: [{ name: 'strict', enabled: true }] },
  clients: [
    client('app', {
      clientTemplate: 'old',
      authenticationFlowBindingOverrides: {},
      attributes: {
        'backchannel.logout.url': 'https://app.test/logout',
        'client.use.lightweight.access.token.enabled': 'true',
      },
      protocolMappers: OIDC_MAPPERS,
    }),
    { clientId: 'ancient', frontchannelLogout: true },
    ...[{}, { 'use.jwks.url': 'true' }, { 'use.jwks.string': 'true' }].map((attributes, index) =>
      client(`signer ${index}`, { clientAuthenticatorType: 'client-jwt', attributes }),
    ),
    client('wiki', {
      protocol: 'saml',
      attributes: {
        'saml.encrypt': 'true',
        'saml.assertion.signature': 'true',
        saml_idp_initiated_sso_url_name: 'wiki',
      },
      protocolMappers: SAML_MAPPERS,
    }),
    client('crm', { protocol: 'saml', attributes: { 'saml.useMetadataDescriptorUrl': 'true' } }),
  ],
  authenticationFlows: [
    {
      alias: 'browser',
      topLevel: true,
      authenticationExecutions: [
        { authenticator: 'auth-username-password-form' },
        { flowAlias: 'staff', requirement: 'CONDITIONAL' },
      ],
    },
    {
      alias: 'staff',
      authenticationExecutions: [
        { authenticator: 'conditional-user-role', authenticatorConfig: 'staff' },
        { authenticator: 'conditional-level-of-authentication', authenticatorConfig: 'staff' },
        { authenticator: 'auth-otp-form' },
      ],
    },
  ],
  authenticatorConfig: [{ alias: 'staff', config: { condUserRole: 'staff' } }],
  requiredActions: [{ alias: 'UPDATE_PASSWORD', enabled: true }],
  userFederationProviders: [],
  identityProviders: [
    provider('oidc', {
      validateSignature: 'true',
      filteredByClaim: 'true',
      'kc.org.broker.redirect.mode.email-matches': 'true',
    }),
    provider('oauth2', { clientAuthMethod: 'private_key_jwt' }),
    provider('saml', { principalType: 'ATTRIBUTE' }),
    ...['google', 'github', 'microsoft'].map((type) => provider(type)),
  ],
  identityProviderMappers: [
    ...[
      'oidc-role-idp',
      'keycloak-oidc-role-to-role-idp',
      'saml-role-idp',
      'oidc-advanced-role-idp',
      'oidc-hardcoded-group-idp',
    ].map((type) => providerMapper(type)),
    ...['oidc-user-attribute-idp', 'oidc-username-idp', 'github-user-attribute', 'hardcoded-attribute-idp'].map(
      (type) => providerMapper(type),
    ),
  ],
  components: {
    'org.keycloak.keys.KeyProvider': [
      {
        providerId: 'rsa-generated',
        config: { privateKey: privateKey.export({ type: 'pkcs8', format: 'pem' }) },
      },
      { providerId: 'rsa', config: {} },
    ],
    'org.keycloak.userprofile.UserProfileProvider': [{ providerId: 'declarative-user-profile', config: {} }],
    'org.keycloak.storage.UserStorageProvider': [
      {
        id: 'corp',
        providerId: 'ldap',
        config: {},
        subComponents: {
          'org.keycloak.storage.ldap.mappers.LDAPStorageMapper': [
            ldapMapper('user-attribute-ldap', { 'user.model.attribute': 'email' }),
            ldapMapper('hardcoded-attribute', { 'user.model.attribute': 'enabled' }),
            ldapMapper('role-ldap', { 'use.realm.roles.mapping': 'false' }),
            ldapMapper('group-ldap'),
            ldapMapper('full-name-ldap'),
          ],
        },
      },
    ],
  },
  users: [
    user('old', { credentials: [{ hashedSaltedValue: 'AAAA' }] }),
    user('ada', {
      email: 'ada@acme.test',
      credentials: [hashed(), otp(), passkey().exported],
      federatedIdentities: [{ identityProvider: 'oidc', userId: '1' }],
    }),
  ],
});
