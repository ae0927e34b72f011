/** A realm with clients of each sort, as Keycloak exports it. */
import { generateKeyPairSync } from 'node:crypto';
import { selfSigned } from '../../src/crypto/certificate.js';
import { client, realm, user } from '../keycloak/exports.js';

// In memory, since this module outlives the test file that loads it first, and that file's temporary folders.
export const SIGNING_KEY = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
export const PEM = selfSigned(SIGNING_KEY, 'signer');
const BARE = PEM.replace(/-----[A-Z ]+-----|\s/g, '');

export const mapper = (type: string, claim?: string, config: object = {}) => ({
  name: claim ?? type,
  protocol: 'openid-connect',
  protocolMapper: `oidc-${type}-mapper`,
  config: { 'access.token.claim': 'true', 'id.token.claim': 'true', 'claim.name': claim, ...config },
});
export const attribute = (claim: string, name: string, config: object = {}) =>
  mapper('usermodel-attribute', claim, { 'user.attribute': name, ...config });
export const property = (claim: string, name: string, type = 'String') =>
  mapper('usermodel-property', claim, { 'user.attribute': name, 'jsonType.label': type });
export const samlMapper = (type: string, config: object) => ({
  name: `saml-${type}-mapper`,
  protocol: 'saml',
  protocolMapper: `saml-${type}-mapper`,
  config,
});

export const MAPPERS = [
  attribute('org.level', 'level', { 'jsonType.label': 'int' }),
  attribute('floor', 'floor'),
  attribute('sites', 'site', { multivalued: 'true', 'aggregate.attrs': 'true' }),
  attribute('secretly', 'level', {
    'access.token.claim': 'false',
    'id.token.claim': 'false',
    'userinfo.token.claim': 'true',
  }),
  property('verified', 'emailVerified'),
  property('surname', 'lastName'),
  mapper('group-membership', 'paths', { 'full.path': 'true' }),
  mapper('group-membership', 'teams'),
  mapper('usermodel-realm-role', 'authorities', {
    multivalued: 'true',
    'usermodel.realmRoleMapping.rolePrefix': 'ROLE_',
  }),
  mapper('usermodel-client-role', 'apps.${client_id}', { multivalued: 'true' }),
  mapper('hardcoded-claim', 'limits', { 'claim.value': '{"daily": 5}', 'jsonType.label': 'JSON' }),
  mapper('hardcoded-role', undefined, { role: 'ledger.viewer' }),
  mapper('role-name', undefined, { role: 'staff', 'new.role.name': 'employee' }),
  mapper('address', undefined, { 'user.attribute.locality': 'city' }),
  mapper('audience', undefined, { 'included.custom.audience': 'cluster', 'access.token.claim': 'false' }),
  mapper('hardcoded-claim', 'acr', { 'claim.value': '2' }),
  mapper('script-based-protocol', 'scripted'),
];

export const WIKI = {
  clientId: 'https://wiki.test/saml',
  protocol: 'saml',
  rootUrl: 'https://wiki.test',
  redirectUris: ['/saml/*'],
  attributes: {
    saml_assertion_consumer_url_post: '/saml/acs',
    saml_single_logout_service_url_redirect: '/saml/slo',
    'saml.signing.certificate': BARE,
    'saml.signing.private.key': 'never-kept',
    'saml.assertion.signature': 'true',
    'saml.encrypt': 'true',
    'saml.encryption.certificate': BARE,
    saml_force_name_id_format: 'true',
  },
  protocolMappers: [
    samlMapper('user-attribute', {
      'user.attribute': 'floor',
      'attribute.name': 'urn:floor',
      'attribute.nameformat': 'URI Reference',
    }),
    samlMapper('javascript', { 'attribute.name': 'scripted' }),
  ],
};

export const EXPORT = realm('acme', {
  defaultSignatureAlgorithm: 'ES256',
  groups: [
    {
      name: 'eng',
      attributes: { floor: ['3'], site: ['berlin', 'bonn'] },
      subGroups: [{ name: 'web/ui', attributes: { site: ['paris'] } }],
    },
  ],
  users: [
    user('ada', {
      lastName: 'Lovelace',
      email: 'ada@acme.test',
      emailVerified: true,
      groups: ['/eng/web/ui'],
      realmRoles: ['staff'],
      clientRoles: { 'my.api': ['read'] },
      attributes: { level: ['7'], city: ['London'], locale: ['en'], phoneNumber: ['123'] },
    }),
  ],
  clients: [
    client('app', { protocolMappers: MAPPERS, webOrigins: ['+'] }),
    client('renamed', { protocolMappers: [property('sub', 'username')] }),
    client('robot', {
      serviceAccountsEnabled: true,
      clientAuthenticatorType: 'client-jwt',
      attributes: { 'jwt.credential.certificate': BARE },
    }),
    client('partner', {
      consentRequired: true,
      rootUrl: 'https://partner.test',
      attributes: {
        'oauth2.device.authorization.grant.enabled': 'true',
        'require.pushed.authorization.requests': 'true',
        'standard.token.exchange.enabled': 'true',
        'backchannel.logout.url': '/logout',
      },
      protocolMappers: [
        mapper('audience', undefined, { 'included.custom.audience': 'ledger', 'id.token.claim': 'false' }),
      ],
    }),
    { clientId: 'my.api', bearerOnly: true },
    WIKI,
    {
      clientId: 'chat',
      protocol: 'saml',
      adminUrl: 'https://chat.test/acs',
      attributes: { 'saml.client.signature': 'false', saml_idp_initiated_sso_url_name: 'chat' },
      protocolMappers: [
        samlMapper('user-attribute', { 'user.attribute': 'floor', 'attribute.name': 'floor' }),
        samlMapper('group-membership', { 'attribute.name': 'member' }),
        samlMapper('role-name', { role: 'staff', 'new.role.name': 'employee' }),
        samlMapper('hardcode-role', { role: 'chatter' }),
      ],
    },
  ],
});
