/** The expected claims are model-labelled, from the source of Keycloak's mappers. Keycloak was not run. */
import { createPrivateKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { decodeJwt, SignJWT } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  appOf,
  claimsOf,
  client,
  exportFile,
  PASSWORD,
  planOf,
  realm,
  runImport,
  SECRET,
  user,
} from '../keycloak/exports.js';
import { App, browserFor } from '../support/app.js';
import { createSigner } from '../support/certificates.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const signer = createSigner();
const PEM = readFileSync(signer.cert, 'utf8');
const BARE = PEM.replace(/-----[A-Z ]+-----|\s/g, '');

const mapper = (type: string, claim?: string, config: object = {}) => ({
  name: claim ?? type,
  protocolMapper: `oidc-${type}-mapper`,
  config: { 'access.token.claim': 'true', 'id.token.claim': 'true', 'claim.name': claim, ...config },
});
const attribute = (claim: string, name: string, config: object = {}) =>
  mapper('usermodel-attribute', claim, { 'user.attribute': name, ...config });
const property = (claim: string, name: string, type = 'String') =>
  mapper('usermodel-property', claim, { 'user.attribute': name, 'jsonType.label': type });
const samlMapper = (type: string, config: object) => ({
  protocol: 'saml',
  protocolMapper: `saml-${type}-mapper`,
  config,
});

const MAPPERS = [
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

const WIKI = {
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

const EXPORT = realm('acme', {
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
      groups: ['/eng/web~/ui'],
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

let ballast: InProcess;
let items: Record<string, string[]>;
const baseOf = (id: string, fields: object = EXPORT) => planOf(fields).clients.find((each) => each.id === id).base;

beforeAll(async () => {
  ballast = await startInProcess({});
  items = (await runImport(ballast.installation, exportFile(EXPORT))).acme.items;
});

test("a token has what Keycloak's mappers give", async () => {
  const app = appOf(ballast.urls, 'acme');
  const { access_token, id_token } = (await app.passwordGrant('ada', PASSWORD, 'openid phone microprofile-jwt')).json;
  const claims = decodeJwt(access_token);
  expect(claims).toMatchObject({
    org: { level: 7 },
    floor: '3',
    sites: ['paris', 'berlin', 'bonn'],
    verified: 'true',
    surname: 'Lovelace',
    paths: ['/eng/web/ui'],
    teams: ['web/ui'],
    authorities: ['ROLE_employee'],
    apps: { 'my.api': ['read'], ledger: ['viewer'] },
    limits: { daily: 5 },
    address: { locality: 'London' },
    realm_access: { roles: ['employee'] },
    aud: ['my.api', 'ledger'],
    'allowed-origins': ['https://app.test'],
    locale: 'en',
    phone_number: '123',
    upn: 'ada',
    groups: ['employee'],
    acr: '1',
  });
  expect(decodeJwt(id_token).aud).toEqual(['app', 'cluster']);
  expect([claims.secretly, (await app.userinfo(access_token)).json.secretly]).toEqual([undefined, '7']);
});

test('the report names each client that lost something', () => {
  expect(items.claim).toEqual([
    'app (acr: "acr" is reserved, so this mapper cannot set it)',
    'app (scripted: Ballast has no oidc-script-based-protocol-mapper)',
    'renamed (sub: "sub" is reserved, so this mapper cannot set it)',
    'https://wiki.test/saml (saml-javascript-mapper: Ballast has no saml-javascript-mapper)',
  ]);
  expect(items.client_held).toEqual(["renamed (a sub that is not the user's id)"]);
  expect(items.editable_claim).toEqual(
    expect.arrayContaining(['app (org.level, from level)', 'app (surname, from lastName)']),
  );
});

test('the user profile decides which attributes users could edit', () => {
  const profile = { attributes: [{ name: 'level', permissions: { edit: ['admin', 'user'] } }] };
  const components = {
    'org.keycloak.userprofile.UserProfileProvider': [
      { config: { 'kc.user.profile.config': [JSON.stringify(profile)] } },
    ],
  };
  const clients = [client('app', { protocolMappers: MAPPERS.slice(0, 2) })];
  const plan = planOf({ keycloakVersion: '26.0.0', components, clients });
  expect(plan.items.editable_claim).toEqual(['app (org.level, from level)']);
});

test('a client that signed JWTs still does, and its unused secret opens nothing', async () => {
  const app = new App(ballast.urls, 'acme', 'robot');
  const client_assertion = await new SignJWT({ iss: 'robot', sub: 'robot', aud: app.issuer, jti: 'once' })
    .setProtectedHeader({ alg: 'RS256', kid: 'any' })
    .setIssuedAt()
    .setExpirationTime('1m')
    .sign(createPrivateKey(readFileSync(signer.key)));
  const client_assertion_type = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
  const { json } = await app.post('token', {
    grant_type: 'client_credentials',
    client_assertion,
    client_assertion_type,
  });
  expect(decodeJwt(json.access_token)).toMatchObject({ client_id: 'robot', clientAddress: '127.0.0.1' });
  expect((await app.post('token', { grant_type: 'client_credentials', client_secret: SECRET })).status).toBe(401);
});

test('consent, pushed requests, the device grant, exchange and logout carry over', () => {
  expect(baseOf('partner')).toMatchObject({
    enabled: true,
    consent: true,
    requirePar: true,
    grants: ['authorization_code', 'device_code', 'refresh_token', 'token_exchange'],
    exchange: { audiences: ['partner', 'ledger'] },
    backchannelLogoutUrl: 'https://partner.test/logout',
  });
});

test('a SAML client keeps its addresses, certificates and attributes', () => {
  const base = baseOf(WIKI.clientId);
  expect(base).toMatchObject({ enabled: true, grants: [], redirectUris: ['https://wiki.test/saml/*'] });
  expect(base.saml).toEqual({
    acsUrls: ['https://wiki.test/saml/acs'],
    logoutUrl: 'https://wiki.test/saml/slo',
    logoutBinding: 'redirect',
    certificates: [PEM],
    requireSignedRequests: true,
    encrypt: true,
    encryptionCertificate: PEM,
    cipher: 'aes128-cbc',
    sign: 'both',
    nameId: 'username',
    attributes: [
      { name: 'Role', nameFormat: 'basic', from: 'roleNames', repeated: true },
      { name: 'urn:floor', nameFormat: 'uri', attribute: 'floor', inherit: 'fallback', repeated: false },
    ],
  });
});

test("an assertion has what Keycloak's mappers give", async () => {
  const link = `${appOf(ballast.urls, 'acme').issuer}/protocol/saml/clients/chat`;
  const { text } = await browserFor(ballast.urls).signIn(link, 'ada', PASSWORD);
  expect(text).toContain('action="https://chat.test/acs"');
  const xml = Buffer.from(/name="SAMLResponse" value="([^"]+)"/.exec(text)[1], 'base64').toString();
  const attributes = [...xml.matchAll(/<saml:Attribute Name="(\w+)"[^>]*><saml:AttributeValue>([^<]*)/g)];
  expect(attributes.map(([, name, value]) => `${name}=${value}`)).toEqual([
    ...['Role=chatter', 'Role=employee', 'Role=read'],
    ...['floor=3', 'member=web/ui'],
  ]);
});

test.each([
  ['a signing certificate', { attributes: { ...WIKI.attributes, 'saml.signing.certificate': 'AAAA' } }],
  ['an encryption certificate', { attributes: { ...WIKI.attributes, 'saml.encryption.certificate': '' } }],
  ['consent', { consentRequired: true }],
  ['its NameID', { protocolMappers: [samlMapper('user-attribute-nameid', {})] }],
])('a SAML client that would run without %s is disabled', (_, fields) => {
  expect(baseOf(WIKI.clientId, { clients: [{ ...WIKI, ...fields }] }).enabled).toBe(false);
});

test('an exported realm gives the same claims as the imported one', async () => {
  const { installation } = ballast;
  const { stdout } = await installation.run(['export', '--realm', 'acme']);
  expect(stdout).not.toMatch(/never-kept|app-secret/);
  const declared = parse(stdout.replace(/\$\{ACME_\w+\}/g, SECRET)).realms.acme;
  const users = [
    {
      username: 'ada',
      password: PASSWORD,
      lastName: 'Lovelace',
      email: 'ada@acme.test',
      roles: ['staff', 'my.api:read'],
      attributes: EXPORT.users[0].attributes,
    },
  ];
  await ballast.reconfigure({ realms: { copy: { ...declared, defaultRoles: [], users } } });
  const scope = 'openid phone address microprofile-jwt';
  const comparable = async (name: string) => {
    // The file cannot write this user's group, whose name has a slash.
    const {
      iss,
      sub,
      sid,
      jti,
      iat,
      exp,
      auth_time,
      ballast: _,
      floor,
      sites,
      paths,
      teams,
      ...rest
    } = await claimsOf(appOf(ballast.urls, name), 'ada', scope);
    return rest;
  };
  expect(await comparable('copy')).toEqual(await comparable('acme'));
});
