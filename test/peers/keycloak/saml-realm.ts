/** A realm with each SAML client setting and mapper that docs/keycloak-clients.md says an import carries over. */
import type { Pair } from '../../federation/saml-app.js';
import { user } from '../../keycloak/exports.js';
import { CHEAP_HASHES, keyProvider, mapper, person } from './brokering.js';

const XMLENC = 'http://www.w3.org/2001/04/xmlenc#';

function named(name: string, format = 'Basic') {
  return { 'attribute.name': name, 'attribute.nameformat': format };
}

function fromUser(type: 'property' | 'attribute', source: string, name = source, more = {}) {
  return mapper('saml', `saml-user-${type}-mapper`, { 'user.attribute': source, ...named(name), ...more });
}

const PROFILE_MAPPERS = [
  ...['id', 'username', 'firstName'].map((field) => fromUser('property', field)),
  fromUser('property', 'lastName', 'urn:oid:2.5.4.4', {
    'attribute.nameformat': 'URI Reference',
    'friendly.name': 'sn',
  }),
  fromUser('property', 'email', 'email', { 'attribute.nameformat': 'Unspecified' }),
  fromUser('attribute', 'firstName', 'givenName'),
  ...['unit', 'phones', 'odd', 'site', 'missing'].map((name) => fromUser('attribute', name)),
  fromUser('attribute', 'unit', 'allUnits', { 'aggregate.attrs': 'true' }),
  mapper('saml', 'saml-user-attribute-mapper', { 'user.attribute': 'unit', 'attribute.name': 'withoutFormat' }),
  mapper('saml', 'saml-hardcode-attribute-mapper', { ...named('tenant'), 'attribute.value': 'acme' }),
  mapper('saml', 'saml-group-membership-mapper', { ...named('paths'), 'full.path': 'true', single: 'true' }),
  mapper('saml', 'saml-group-membership-mapper', { ...named('groups'), 'full.path': 'false', single: 'false' }),
];

const ROLE_MAPPERS = [
  mapper('saml', 'saml-role-list-mapper', {
    ...named('memberOf', 'URI Reference'),
    'friendly.name': 'roles',
    single: 'true',
  }),
  mapper('saml', 'saml-role-name-mapper', { role: 'staff', 'new.role.name': 'employee' }),
  mapper('saml', 'saml-role-name-mapper', { role: 'plain.editor', 'new.role.name': 'author' }),
  mapper('saml', 'saml-hardcode-role-mapper', { role: 'guest' }),
];

/** @param appsUrl A server that stands for all the apps, each under its client id. */
function clientsOf(appsUrl: string, app: Pair) {
  const client = (clientId: string, attributes: object = {}, rest: object = {}) => ({
    clientId,
    protocol: 'saml',
    frontchannelLogout: true,
    redirectUris: [`${appsUrl}/${clientId}/*`],
    defaultClientScopes: ['role_list'],
    attributes: {
      // Keycloak's console turns these three on, and its import does not.
      'saml.authnstatement': 'true',
      'saml.force.post.binding': 'true',
      'saml.server.signature': 'true',
      saml_assertion_consumer_url_post: `${appsUrl}/${clientId}/acs`,
      ...attributes,
    },
    ...rest,
  });
  const signing = { 'saml.client.signature': 'true', 'saml.signing.certificate': app.base64 };
  const encrypting = { 'saml.encrypt': 'true', 'saml.encryption.certificate': app.base64 };
  const logout = (clientId: string, binding: string, rest = {}) =>
    client(clientId, { ...signing, [`saml_single_logout_service_url_${binding}`]: `${appsUrl}/${clientId}/slo` }, rest);
  const noAddress = { saml_assertion_consumer_url_post: undefined };
  return [
    client('plain', { saml_single_logout_service_url_post: `${appsUrl}/plain/slo` }),
    client('profile', {}, { protocolMappers: PROFILE_MAPPERS, defaultClientScopes: [] }),
    client('roles', {}, { protocolMappers: ROLE_MAPPERS, defaultClientScopes: [] }),
    client('scoped', {}, { fullScopeAllowed: false, defaultClientScopes: ['role_list', 'unit'] }),
    client('signing', signing),
    client('bare', {}, { attributes: {}, adminUrl: `${appsUrl}/bare/saml` }),
    client('remote', {
      'saml.client.signature': 'true',
      'saml.encrypt': 'true',
      'saml.useMetadataDescriptorUrl': 'true',
      'saml.metadataDescriptorUrl': `${appsUrl}/remote/metadata`,
    }),
    client('both-signed', { 'saml.assertion.signature': 'true' }),
    client('assertion-signed', { 'saml.assertion.signature': 'true', 'saml.server.signature': 'false' }),
    client('nothing-signed', { 'saml.server.signature': 'false' }),
    client('sha512', { 'saml.signature.algorithm': 'RSA_SHA512' }),
    client('no-key-name', { 'saml.server.signature.keyinfo.xmlSigKeyInfoKeyNameTransformer': 'NONE' }),
    client('encrypted', { ...encrypting, 'saml.assertion.signature': 'true' }),
    client('encrypted-cbc', {
      ...encrypting,
      'saml.encryption.algorithm': `${XMLENC}aes128-cbc`,
      'saml.encryption.keyAlgorithm': `${XMLENC}rsa-oaep-mgf1p`,
      'saml.encryption.digestMethod': 'http://www.w3.org/2000/09/xmldsig#sha1',
    }),
    ...['email', 'persistent', 'transient'].map((format) => client(format, { saml_name_id_format: format })),
    client('forced', { saml_name_id_format: 'email', saml_force_name_id_format: 'true' }),
    client('lasting', { 'saml.assertion.lifespan': '1800' }),
    client('one-time', { 'saml.onetimeuse.condition': 'true' }),
    client('no-statement', { 'saml.authnstatement': 'false' }),
    client('redirected', {
      'saml.force.post.binding': 'false',
      saml_assertion_consumer_url_redirect: `${appsUrl}/redirected/acs`,
    }),
    client(
      'master-url',
      { ...noAddress, saml_assertion_consumer_url_redirect: `${appsUrl}/master-url/redirect` },
      { adminUrl: `${appsUrl}/master-url/saml` },
    ),
    client('portal', { saml_idp_initiated_sso_url_name: 'portal', saml_idp_initiated_sso_relay_state: '/home' }),
    client('off', {}, { enabled: false }),
    logout('by-post', 'post'),
    logout('by-redirect', 'redirect'),
    logout('back-post', 'post', { frontchannelLogout: false }),
    logout('back-soap', 'soap', { frontchannelLogout: false }),
    client('by-master-url', signing, { adminUrl: `${appsUrl}/by-master-url/slo` }),
    client('by-either', {
      ...signing,
      saml_single_logout_service_url_post: `${appsUrl}/by-either/post`,
      saml_single_logout_service_url_redirect: `${appsUrl}/by-either/redirect`,
    }),
  ];
}

export function samlRealm(realm: string, appsUrl: string, keys: { realm: Pair; app: Pair }) {
  const roleList = mapper('saml', 'saml-role-list-mapper', { ...named('Role'), single: 'false' });
  const attributes = {
    unit: ['research'],
    phones: ['1', '2'],
    odd: ['<b>&amp; "]]>\' é😀'],
    'saml.persistent.name.id.for.persistent': ['G-given-before'],
  };
  const ada = { id: '5a3a0c0e-0000-4000-8000-00000000ada1', attributes, groups: ['/eng/web', '/sales'] };
  return {
    realm,
    enabled: true,
    passwordPolicy: CHEAP_HASHES,
    keycloakVersion: '26.7.3',
    components: { 'org.keycloak.keys.KeyProvider': [keyProvider('rsa', keys.realm)] },
    roles: {
      realm: [
        { name: 'staff', composite: true, composites: { realm: ['reader'] } },
        { name: 'reader' },
        { name: 'builder' },
      ],
      client: { plain: [{ name: 'editor' }], scoped: [{ name: 'owner' }] },
    },
    groups: [
      {
        name: 'eng',
        realmRoles: ['builder'],
        attributes: { site: ['Oslo'], unit: ['engineering'] },
        subGroups: [{ name: 'web' }],
      },
      { name: 'sales' },
    ],
    users: [
      user(
        'ada',
        person('ada', { ...ada, realmRoles: ['staff'], clientRoles: { plain: ['editor'], scoped: ['owner'] } }),
      ),
      user('bob', person('bob', { id: '5a3a0c0e-0000-4000-8000-000000000b0b', emailVerified: false })),
      user('cat', person('cat', { email: undefined })),
    ],
    // Without this, Keycloak would ask the user who has no address for one.
    requiredActions: [{ alias: 'VERIFY_PROFILE', providerId: 'VERIFY_PROFILE', enabled: false }],
    clientScopes: [
      { name: 'role_list', protocol: 'saml', protocolMappers: [roleList] },
      { name: 'unit', protocol: 'saml', protocolMappers: [fromUser('attribute', 'unit')] },
    ],
    scopeMappings: [{ client: 'scoped', roles: ['reader'] }],
    clients: clientsOf(appsUrl, keys.app),
  };
}
