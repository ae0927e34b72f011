/** A realm that uses each mapper, and each feature of scopes and roles, that docs/keycloak-clients.md lists. */
import { attribute, mapper, property } from '../../federation/imported-realm.js';
import { client, realm, user } from '../../keycloak/exports.js';

const MANY = { multivalued: 'true' };
const only = (...targets: string[]) =>
  Object.fromEntries(
    ['access', 'id', 'userinfo', 'introspection'].map((each) => [`${each}.token.claim`, `${targets.includes(each)}`]),
  );
const constant = (claim: string, value: string, config: object = {}) =>
  mapper('hardcoded-claim', claim, { 'claim.value': value, ...config });
const note = (claim: string, name = claim) => mapper('usersessionmodel-note', claim, { 'user.session.note': name });
const unnamed = (name: string, type: string, config: object) => ({ ...mapper(type, undefined, config), name });

const USER_MAPPERS = [
  attribute('org.level', 'level', { 'jsonType.label': 'int' }),
  attribute('org.badge', 'badge', { 'jsonType.label': 'long' }),
  attribute('org.manager', 'manager', { 'jsonType.label': 'boolean' }),
  attribute('desk', 'desk', { 'jsonType.label': 'JSON' }),
  attribute('https://acme\\.test/tags', 'tags', MANY),
  attribute('codes', 'codes', { ...MANY, 'jsonType.label': 'int' }),
  attribute('floor', 'floor'),
  attribute('nearest', 'site', MANY),
  attribute('sites', 'site', { ...MANY, 'aggregate.attrs': 'true' }),
  attribute('login', 'username'),
  attribute('mails', 'email', MANY),
  attribute('absent', 'absent', MANY),
  attribute('verified_attribute', 'emailVerified', { 'jsonType.label': 'boolean' }),
  attribute('id_attribute', 'id'),
  property('uid', 'id'),
  property('verified', 'emailVerified'),
  property('surname', 'lastName'),
  property('since', 'createdTimestamp', 'long'),
  property('since_text', 'createdTimestamp'),
  mapper('full-name'),
  mapper('address', undefined, { 'user.attribute.locality': 'city' }),
  mapper('group-membership', 'paths', { 'full.path': 'true' }),
  mapper('group-membership', 'teams', { 'full.path': 'false' }),
];

const ROLE_MAPPERS = [
  mapper('usermodel-realm-role', 'authorities', { ...MANY, 'usermodel.realmRoleMapping.rolePrefix': 'ROLE_' }),
  mapper('usermodel-realm-role', 'realm_access.roles', MANY),
  mapper('usermodel-client-role', 'resource_access.${client_id}.roles', MANY),
  mapper('usermodel-client-role', 'apps.${client_id}', MANY),
  mapper('usermodel-client-role', 'flat', { ...MANY, 'usermodel.clientRoleMapping.rolePrefix': '${client_id}:' }),
  mapper('usermodel-client-role', 'ledger', { ...MANY, 'usermodel.clientRoleMapping.clientId': 'ledger' }),
  mapper('usermodel-client-role', 'single', { 'usermodel.clientRoleMapping.clientId': 'my.api' }),
  unnamed('added', 'hardcoded-role', { role: 'ledger.viewer' }),
  unnamed('added to the realm', 'hardcoded-role', { role: 'guest' }),
  unnamed('renamed', 'role-name', { role: 'staff', 'new.role.name': 'employee' }),
  unnamed('moved', 'role-name', { role: 'ledger.write', 'new.role.name': 'bookkeeper' }),
];

const CONSTANTS = [
  constant('text', 'gold'),
  constant('count', '5', { 'jsonType.label': 'int' }),
  constant('flag', 'true', { 'jsonType.label': 'boolean' }),
  constant('limits', '{"daily": [5]}', { 'jsonType.label': 'JSON' }),
  ...['access', 'id', 'userinfo', 'introspection'].map((target) => constant(`in_${target}`, 'yes', only(target))),
  unnamed('custom', 'audience', { 'included.custom.audience': 'cluster' }),
  unnamed('client', 'audience', { 'included.client.audience': 'my.api', 'id.token.claim': 'false' }),
  unnamed('disabled', 'audience', { 'included.client.audience': 'retired' }),
  note('clientId', 'client_id'),
  note('identity_provider'),
  mapper('amr'),
];

/** Ballast has none of these, so the import's report must name each. */
const LOST = [
  note('signed_in_at', 'AUTH_TIME'),
  constant('in_response', 'yes', { ...only(), 'access.tokenResponse.claim': 'true' }),
  property('enabled', 'enabled'),
];

const STOCK_DEFAULTS = ['basic', 'acr', 'profile', 'email', 'roles', 'web-origins'];

const scope = (name: string, protocolMappers: object[], attributes = {}) => ({
  name,
  protocol: 'openid-connect',
  attributes,
  protocolMappers,
});
const robot = (clientId: string, rest: object = {}) => client(clientId, { serviceAccountsEnabled: true, ...rest });

export const FEATURES = realm('claims-features', {
  notBefore: 1_600_000_000,
  accessTokenLifespan: 600,
  ssoSessionIdleTimeout: 2400,
  attributes: { CreateDefaultClientScopes: 'true' },
  roles: {
    realm: [
      { name: 'lead', composite: true, composites: { realm: ['staff'], client: { ledger: ['write'] } } },
      ...['staff', 'designer', 'auditor', 'guest'].map((name) => ({ name })),
    ],
    client: {
      ledger: [
        { name: 'write', composite: true, composites: { client: { ledger: ['read'] } } },
        { name: 'read' },
        { name: 'viewer' },
      ],
      'my.api': [{ name: 'call' }],
      narrow: [{ name: 'own', composite: true, composites: { realm: ['auditor'] } }],
      retired: [{ name: 'old' }],
    },
  },
  groups: [
    {
      name: 'eng',
      realmRoles: ['lead'],
      attributes: { floor: ['3'], site: ['berlin', 'bonn'] },
      subGroups: [{ name: 'web', realmRoles: ['designer'], attributes: { site: ['paris'] } }],
    },
    { name: 'callers', clientRoles: { 'my.api': ['call'] } },
  ],
  defaultGroups: ['/callers'],
  clientScopes: [
    scope('tenant', [constant('tenant', 'acme')], { 'include.in.token.scope': 'false' }),
    scope('design', [unnamed('studio', 'audience', { 'included.custom.audience': 'studio' })]),
    { name: 'diploma', protocol: 'oid4vc' },
    scope('books', [constant('books', 'open')]),
  ],
  defaultDefaultClientScopes: ['tenant'],
  defaultOptionalClientScopes: ['design'],
  scopeMappings: [
    { clientScope: 'design', roles: ['designer'] },
    { client: 'narrow', roles: ['staff', 'guest'] },
    { client: 'partner', roles: ['staff'] },
  ],
  clientScopeMappings: {
    ledger: [{ clientScope: 'books', roles: ['write'] }],
    'my.api': [{ client: 'narrow', roles: ['call'] }],
  },
  users: [
    user('ada', {
      firstName: 'Ada',
      lastName: 'Lovelace',
      email: 'Ada@Acme.test',
      emailVerified: true,
      createdTimestamp: 1_600_000_000_000,
      groups: ['/eng/web', '/callers'],
      realmRoles: ['default-roles-claims-features'],
      clientRoles: { narrow: ['own'], retired: ['old'] },
      attributes: {
        ...{ level: ['7'], badge: ['9000000000'], manager: ['TRUE'], desk: ['{"row": 2}'] },
        ...{ tags: ['a', 'b'], codes: ['1', '2'], locale: ['en'], nickname: ['Countess'], updatedAt: ['1700000000'] },
        ...{ street: ['1 Mill Lane'], city: ['London'], country: ['UK'] },
        ...{ phoneNumber: ['123'], phoneNumberVerified: ['true'] },
      },
    }),
    user('Bob', { firstName: '', createdTimestamp: 1_600_000_000_000 }),
    {
      username: 'service-account-narrow',
      enabled: true,
      serviceAccountClientId: 'narrow',
      email: 'narrow@acme.test',
      groups: ['/eng'],
    },
  ],
  clients: [
    robot('stock'),
    client('spa', { publicClient: true, rootUrl: 'https://spa.test', redirectUris: ['/*'], webOrigins: ['+'] }),
    // Keycloak runs two mappers of one claim in no fixed order, so this client lacks the scope `address`.
    client('people', {
      defaultClientScopes: STOCK_DEFAULTS,
      protocolMappers: USER_MAPPERS,
      webOrigins: ['https://one.test', '*'],
    }),
    robot('roles', { protocolMappers: ROLE_MAPPERS }),
    robot('constants', { protocolMappers: CONSTANTS }),
    client('lossy', { defaultClientScopes: ['basic'], protocolMappers: LOST }),
    robot('narrow', {
      fullScopeAllowed: false,
      defaultClientScopes: STOCK_DEFAULTS,
      optionalClientScopes: ['design', 'books', 'offline_access'],
    }),
    robot('bare', { defaultClientScopes: [], optionalClientScopes: ['email', 'diploma', 'web-origins', 'tenant'] }),
    client('light', {
      attributes: {
        'client.use.lightweight.access.token.enabled': 'true',
      },
      protocolMappers: [constant('kept', 'yes', { 'lightweight.claim': 'true' }), constant('dropped', 'yes')],
    }),
    client('no-refresh', { attributes: { 'access.token.lifespan': '42', 'use.refresh.tokens': 'false' } }),
    robot('typed', {
      attributes: {
        'access.token.header.type.rfc9068': 'true',
        'token.response.type.bearer.lower-case': 'true',
        'client_credentials.use_refresh_token': 'true',
      },
    }),
    client('other-algorithm', {
      defaultClientScopes: ['basic'],
      attributes: { 'id.token.signed.response.alg': 'PS256' },
    }),
    client('guarded', {
      authorizationServicesEnabled: true,
      standardFlowEnabled: false,
      directAccessGrantsEnabled: false,
    }),
    client('partner', { consentRequired: true, fullScopeAllowed: false }),
    { clientId: 'ledger', bearerOnly: true },
    { clientId: 'my.api', bearerOnly: true },
    { clientId: 'retired', enabled: false },
  ],
});

/** What Ballast does not do as Keycloak does, and which would hide other differences in the realm above. */
export const LIMITS = realm('claims-limits', {
  ssoSessionIdleTimeout: 86_400,
  ssoSessionMaxLifespan: 172_800,
  organizationsEnabled: true,
  organizations: [{ name: 'acme', domains: [{ name: 'acme.test' }], members: [{ username: 'ada' }] }],
  users: [
    user('ada', {
      realmRoles: ['offline_access', 'staff'],
      clientRoles: { 'realm-management': ['realm-admin'] },
      attributes: { level: ['high'] },
    }),
  ],
  clients: [
    client('patient', { attributes: { 'access.token.lifespan': '86400' } }),
    client('one-role', {
      defaultClientScopes: [],
      attributes: { 'client.session.idle.timeout': '64800' },
      protocolMappers: [mapper('usermodel-realm-role', 'realm_access.roles')],
    }),
    client('mistyped', {
      protocolMappers: [attribute('level', 'level', { 'jsonType.label': 'int' })],
    }),
    // With organizations, Keycloak's login page asks for the name and the password apart.
  ].map((each) => ({ ...each, standardFlowEnabled: false })),
});
