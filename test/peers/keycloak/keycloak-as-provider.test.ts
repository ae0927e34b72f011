/** Ballast signs users in through the real Keycloak, set up as docs/identity-providers.md and saml-providers.md say. */

import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { rsaPair, valuesIn } from '../../federation/saml-app.js';
import { App, admin, CALLBACK } from '../../support/app.js';
import { Installation } from '../../support/command.js';
import type { Reply } from '../../support/http.js';
import { hiddenFields } from '../../support/plain-browser.js';
import type { Program } from '../../support/processes.js';
import { CHEAP_HASHES, importClient, keyProvider, mapper, PASSWORD, person, Traveller } from './brokering.js';
import { keycloak } from './server.js';

const CORP = 'as-provider';
const ISSUER = `${keycloak.url}/realms/${CORP}`;
const SECRET = 'a secret/with+odd:characters%';
const PROTOCOLS = ['oidc', 'saml'] as const;

let installation: Installation;
let ballast: Program;
/** Ballast has a realm for each protocol, so that each meets Keycloak's users for the first time. */
let apps: Record<string, App>;

const newBrowser = () => new Traveller([installation.urls.identity, keycloak.url]);
const startUrl = (protocol: string, fields = {}) => apps[protocol].authorizationUrl({ kc_idp_hint: 'corp', ...fields });

async function signIn(protocol: string, username: string, browser = newBrowser(), fields = {}) {
  const back = await browser.signIn(startUrl(protocol, fields), username, PASSWORD);
  expect(back.headers.location, ballast.output.slice(-2000)).toContain('code=');
  const tokens = (await apps[protocol].redeem(back)).json;
  return { browser, tokens, claims: decodeJwt(tokens.access_token) };
}

async function logLineOf({ headers }: Reply) {
  const find = () => ballast.output.match(new RegExp(`.*"${headers['x-request-id']}".*\\n`))?.[0];
  return JSON.parse(await ballast.until("the request's line in the log", find));
}

async function idOf(collection: string, query: Record<string, string>): Promise<string> {
  return (await keycloak.admin('GET', `/realms/${CORP}/${collection}?${new URLSearchParams(query)}`)).json[0].id;
}

function realmOf(provider: object, rolesClaim: string) {
  const rules = [
    { claim: rolesClaim, equals: 'employee', roles: ['staff'] },
    { claim: 'unit', attribute: 'unit' },
  ];
  const shop = { secret: SECRET, redirectUris: [CALLBACK], claims: [{ name: 'unit', attribute: 'unit' }] };
  return { roles: ['staff'], clients: { shop }, identityProviders: { corp: { ...provider, rules } } };
}

beforeAll(async () => {
  const oidc = { type: 'oidc', issuer: ISSUER, clientId: 'ballast', clientSecret: SECRET };
  const saml = { type: 'saml', metadataUrl: `${ISSUER}/protocol/saml/descriptor` };
  installation = await Installation.create({
    realms: { 'via-oidc': realmOf(oidc, 'realm_access.roles'), 'via-saml': realmOf(saml, 'Role') },
  });
  apps = Object.fromEntries(PROTOCOLS.map((name) => [name, new App(installation.urls, `via-${name}`, 'shop', SECRET)]));
  const account = { enabled: true, credentials: [{ type: 'password', value: PASSWORD }] };
  const inIdToken = { 'id.token.claim': 'true' };
  const corp = {
    realm: CORP,
    components: { 'org.keycloak.keys.KeyProvider': [keyProvider('rsa', rsaPair())] },
    passwordPolicy: CHEAP_HASHES,
    enabled: true,
    roles: { realm: [{ name: 'employee' }] },
    groups: [{ name: 'employees', realmRoles: ['employee'] }],
    users: [
      person('ada', { ...account, realmRoles: ['employee'], attributes: { unit: ['Forschung & Entwicklung'] } }),
      person('bob', account),
      person('cat', account),
    ],
    clients: [
      {
        clientId: 'ballast',
        secret: SECRET,
        redirectUris: [`${apps.oidc.issuer}/broker/corp/endpoint`],
        protocolMappers: [
          mapper('openid-connect', 'oidc-usermodel-realm-role-mapper', {
            ...inIdToken,
            'claim.name': 'realm_access.roles',
            multivalued: 'true',
          }),
          mapper('openid-connect', 'oidc-usermodel-attribute-mapper', {
            ...inIdToken,
            'user.attribute': 'unit',
            'claim.name': 'unit',
          }),
        ],
      },
    ],
  };
  [ballast] = await Promise.all([installation.start(), keycloak.loadRealm(corp)]);
  // Keycloak's predefined X500 mappers, and one for an attribute.
  const oids = { email: '1.2.840.113549.1.9.1', firstName: '2.5.4.42', lastName: '2.5.4.4' };
  const friendlyNames = { email: 'email', firstName: 'givenName', lastName: 'surname' };
  const protocolMappers = [
    ...Object.entries(oids).map(([field, oid]) =>
      mapper('saml', 'saml-user-property-mapper', {
        'user.attribute': field,
        'attribute.name': `urn:oid:${oid}`,
        'friendly.name': friendlyNames[field],
      }),
    ),
    mapper('saml', 'saml-user-attribute-mapper', { 'user.attribute': 'unit', 'attribute.name': 'unit' }),
  ];
  const metadataUrl = `${apps.saml.issuer}/broker/corp/endpoint/descriptor`;
  await importClient(CORP, metadataUrl, (client) => ({ ...client, protocolMappers }));
});

/** Runs `body` while Keycloak's client for Ballast has other settings. */
async function withClient(
  protocol: string,
  change: { attributes?: object; [setting: string]: unknown },
  body: () => Promise<void>,
) {
  const clientId = protocol === 'oidc' ? 'ballast' : apps[protocol].issuer;
  const path = `/realms/${CORP}/clients/${await idOf('clients', { clientId })}`;
  const { json: before } = await keycloak.admin('GET', path);
  await keycloak.admin('PUT', path, {
    ...before,
    ...change,
    attributes: { ...before.attributes, ...change.attributes },
  });
  try {
    await body();
  } finally {
    // Keycloak removes an attribute that is empty, and keeps one that is left out.
    const added = Object.keys(change.attributes ?? {}).map((name) => [name, '']);
    await keycloak.admin('PUT', path, {
      ...before,
      attributes: { ...Object.fromEntries(added), ...before.attributes },
    });
  }
}

test("Keycloak takes the realm's key in place of a secret", async () => {
  const provider = { type: 'oidc', issuer: ISSUER, clientId: 'ballast', clientAuth: 'private_key_jwt' };
  const put = await admin(installation.urls, 'PUT', '/realms/via-key', realmOf(provider, 'realm_access.roles'));
  expect(put.status, put.text).toBe(201);
  apps.key = new App(installation.urls, 'via-key', 'shop', SECRET);
  const byKey = {
    clientAuthenticatorType: 'client-jwt',
    redirectUris: [`${apps.key.issuer}/broker/corp/endpoint`],
    attributes: { 'use.jwks.url': 'true', 'jwks.url': apps.key.endpoint('certs') },
  };
  await withClient('oidc', byKey, async () => {
    expect((await signIn('key', 'bob')).claims.preferred_username).toBe('bob');
  });
});

test('`ballast check --connect` reaches Keycloak by both protocols', async () => {
  const { code, stdout, stderr } = await installation.run(['check', '--connect']);
  expect(code, stdout + stderr).toBe(0);
  expect(stdout.match(/^ok .*identityProviders\.corp$/gm)).toHaveLength(2);
});

describe.each(PROTOCOLS)('by %s', (protocol) => {
  test('the first login makes an account, the second finds it, and another user gets another', async () => {
    const { claims } = await signIn(protocol, 'ada');
    expect(claims).toMatchObject({
      preferred_username: 'ada',
      name: 'ADA Müller',
      email: 'ada@corp.test',
      // SAML cannot say that an address is verified.
      email_verified: protocol === 'oidc',
      unit: 'Forschung & Entwicklung',
      realm_access: { roles: ['staff'] },
    });
    expect((await signIn(protocol, 'ada')).claims.sub).toBe(claims.sub);
    const { claims: other } = await signIn(protocol, 'bob');
    expect(other).toMatchObject({ preferred_username: 'bob', realm_access: { roles: [] } });
    expect(other.sub).not.toBe(claims.sub);
  });

  test('a role comes and goes with the one in Keycloak', async () => {
    const [user, group] = [await idOf('users', { username: 'cat' }), await idOf('groups', { search: 'employees' })];
    const path = `/realms/${CORP}/users/${user}/groups/${group}`;
    await keycloak.admin('PUT', path);
    expect((await signIn(protocol, 'cat')).claims.realm_access).toEqual({ roles: ['staff'] });
    await keycloak.admin('DELETE', path);
    expect((await signIn(protocol, 'cat')).claims.realm_access).toEqual({ roles: [] });
  });

  test("Keycloak's session outlasts a logout at Ballast, and an app can ask for a new login", async () => {
    const { browser, tokens, claims } = await signIn(protocol, 'ada');
    const app = apps[protocol];
    await browser.open(`${app.endpoint('logout')}?id_token_hint=${tokens.id_token}`);
    expect((await app.refresh(tokens.refresh_token)).status).toBe(400);
    expect((await app.redeem(await browser.open(startUrl(protocol)))).status).toBe(200);
    // This finds no form to fill in, unless Keycloak asks for the password.
    expect((await signIn(protocol, 'ada', browser, { prompt: 'login' })).claims.sub).toBe(claims.sub);
  });

  test("a user who declines Keycloak's consent page is back at Ballast's login page", () =>
    withClient(protocol, { consentRequired: true }, async () => {
      const browser = newBrowser();
      const consent = await browser.signIn(startUrl(protocol), 'bob', PASSWORD);
      const page = await browser.submit(consent, { ...hiddenFields(consent), cancel: 'No' });
      expect(page.url).toContain(apps[protocol].issuer);
      expect(page.text).toContain('You were not signed in with corp.');
      expect(await logLineOf(page)).toMatchObject({ reason: 'provider_declined' });
    }));
});

describe('SAML', () => {
  test('by default, requests are signed, and the assertion comes encrypted in a signed response', async () => {
    const { browser } = await signIn('saml', 'ada');
    const response = browser.carried.at(-1);
    expect(valuesIn(response, 'Signature')).toHaveLength(1);
    expect(valuesIn(response, 'EncryptedAssertion')).toHaveLength(1);
  });

  const XMLENC = 'http://www.w3.org/2001/04/xmlenc#';
  test.each<[string, Record<string, string>]>([
    ['a plain assertion in a signed response', { 'saml.encrypt': 'false', 'saml.assertion.signature': 'false' }],
    ['a signed assertion in a plain response', { 'saml.encrypt': 'false', 'saml.server.signature': 'false' }],
    ['a signed, encrypted assertion in a plain response', { 'saml.server.signature': 'false' }],
    ['RSA with SHA-512', { 'saml.signature.algorithm': 'RSA_SHA512' }],
    ['the condition OneTimeUse', { 'saml.onetimeuse.condition': 'true' }],
    ["the key's name in an extension", { 'saml.server.signature.keyinfo.ext': 'true' }],
    [
      "earlier releases' encryption",
      {
        'saml.encryption.algorithm': `${XMLENC}aes128-cbc`,
        'saml.encryption.keyAlgorithm': `${XMLENC}rsa-oaep-mgf1p`,
        'saml.encryption.digestMethod': 'http://www.w3.org/2000/09/xmldsig#sha1',
      },
    ],
  ])('Ballast accepts %s', (_, attributes) =>
    withClient('saml', { attributes }, async () => {
      expect((await signIn('saml', 'ada')).claims.preferred_username).toBe('ada');
    }),
  );

  test.each<[string, Record<string, string>]>([
    ['unsigned', { 'saml.server.signature': 'false', 'saml.assertion.signature': 'false' }],
    ['weak_signature', { 'saml.signature.algorithm': 'RSA_SHA1' }],
    ['transient_subject', { saml_name_id_format: 'transient' }],
  ])('Ballast refuses an answer as %s', (cause, attributes) =>
    withClient('saml', { attributes }, async () => {
      const page = await newBrowser().signIn(startUrl('saml'), 'ada', PASSWORD);
      expect(page.headers.location).toBeUndefined();
      expect((await logLineOf(page)).detail).toMatch(new RegExp(`^${cause}: `));
    }),
  );

  test('a logout at Keycloak ends the session at Ballast, and Keycloak accepts the answer', async () => {
    const { browser, tokens } = await signIn('saml', 'ada');
    const question = await browser.open(`${ISSUER}/protocol/openid-connect/logout`);
    const done = await browser.submit(question, hiddenFields(question));
    expect(done.text).toContain('You are logged out');
    expect((await apps.saml.refresh(tokens.refresh_token)).status).toBe(400);
  });

  test("so does an admin's, by Keycloak's back channel", () =>
    withClient('saml', { frontchannelLogout: false }, async () => {
      const { tokens } = await signIn('saml', 'bob');
      await keycloak.admin('POST', `/realms/${CORP}/users/${await idOf('users', { username: 'bob' })}/logout`);
      expect((await apps.saml.refresh(tokens.refresh_token)).status).toBe(400);
    }));
});
