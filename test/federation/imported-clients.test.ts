import { decodeJwt, SignJWT } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { appOf, claimsOf, client, exportFile, PASSWORD, planOf, runImport, SECRET } from '../keycloak/exports.js';
import { App } from '../support/app.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { EXPORT, MAPPERS, PEM, SIGNING_KEY, samlMapper, WIKI } from './imported-realm.js';

let ballast: InProcess;
let items: Record<string, string[]>;
const baseOf = (id: string, fields: object = EXPORT) => planOf(fields).clients.find((each) => each.id === id).base;

beforeAll(async () => {
  ballast = await startInProcess({});
  items = (await runImport(ballast.installation, exportFile(EXPORT))).acme.items;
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
    .sign(SIGNING_KEY);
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
    keyName: true,
    nameId: 'username',
    attributes: [
      { name: 'Role', nameFormat: 'basic', from: 'roleNames', repeated: true },
      { name: 'urn:floor', nameFormat: 'uri', attribute: 'floor', inherit: 'fallback', repeated: false },
    ],
  });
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
