/** A realm whose users came through providers moves to Ballast (docs/keycloak-federation.md). Keycloak plays those too. */
import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { rsaPair } from '../../federation/saml-app.js';
import { exportFile, runImport } from '../../keycloak/exports.js';
import { App, CALLBACK } from '../../support/app.js';
import { type InProcess, startInProcess } from '../../support/in-process.js';
import {
  addProvider,
  CHEAP_HASHES,
  importClient,
  keyProvider,
  mapper,
  PASSWORD,
  person,
  Traveller,
} from './brokering.js';
import { keycloak } from './server.js';

const [CORP, MOVED] = ['providers-corp', 'providers-moved'];
const CORP_ISSUER = `${keycloak.url}/realms/${CORP}`;
const SECRET = 'secret-for-tests';
/** Each provider's alias is its type in Keycloak. */
const ALIASES = ['oidc', 'keycloak-oidc', 'saml'];

let ballast: InProcess;
let shop: App;
/** By alias, the claims that Keycloak gave Ada before the move. */
const before: Record<string, Record<string, unknown>> = {};

async function signIn(app: App, alias: string, name: string) {
  const browser = new Traveller([ballast.urls.identity, keycloak.url]);
  const back = await browser.signIn(app.authorizationUrl({ kc_idp_hint: alias }), `${name}-${alias}`, PASSWORD);
  expect(back.headers.location, JSON.stringify(ballast.logLines.at(-1))).toContain('code=');
  const {
    sub,
    preferred_username,
    email,
    name: fullName,
    realm_access,
  } = decodeJwt((await app.redeem(back)).json.access_token);
  return { sub, preferred_username, email, fullName, roles: (realm_access as { roles: string[] }).roles.sort() };
}

/** The admin API exports no users, and masks secrets and keys. `kc.sh export`, which has them, would cost a second Keycloak. */
async function exportOfMoved() {
  const get = async (path: string) => (await keycloak.admin('GET', `/realms/${MOVED}${path}`)).json;
  const path = `/realms/${MOVED}/partial-export?exportClients=true&exportGroupsAndRoles=true`;
  const { text } = await keycloak.admin('POST', path);
  const realm = JSON.parse(text, (key, value) =>
    /^(clientS|s)ecret$/.test(key) && value === '**********' ? SECRET : value,
  );
  realm.users = [];
  for (const user of await get('/users')) {
    const roles = await get(`/users/${user.id}/role-mappings/realm`);
    const federatedIdentities = await get(`/users/${user.id}/federated-identity`);
    realm.users.push({ ...user, federatedIdentities, realmRoles: roles.map(({ name }) => name) });
  }
  return realm;
}

beforeAll(async () => {
  ballast = await startInProcess({});
  shop = new App(ballast.urls, MOVED, 'shop', SECRET);
  const oldShop = new App(keycloak.urls, MOVED, 'shop', SECRET);
  // After a real move the address stays the same. Here the two servers run side by side, so the providers know both.
  const callbacksOf = (alias: string) => [oldShop, shop].map(({ issuer }) => `${issuer}/broker/${alias}/endpoint`);
  const account = { enabled: true, credentials: [{ type: 'password', value: PASSWORD }], realmRoles: ['employee'] };
  const rolesInIdToken = mapper('openid-connect', 'oidc-usermodel-realm-role-mapper', {
    'claim.name': 'realm_access.roles',
    'id.token.claim': 'true',
    multivalued: 'true',
  });
  const corp = {
    realm: CORP,
    components: { 'org.keycloak.keys.KeyProvider': [keyProvider('rsa', rsaPair())] },
    passwordPolicy: CHEAP_HASHES,
    enabled: true,
    roles: { realm: [{ name: 'employee' }] },
    users: ALIASES.flatMap((alias) => ['ada', 'new'].map((name) => person(`${name}-${alias}`, account))),
    clients: ['oidc', 'keycloak-oidc'].map((alias) => ({
      clientId: alias,
      secret: SECRET,
      redirectUris: callbacksOf(alias),
      protocolMappers: [rolesInIdToken],
    })),
  };
  const clients = [{ clientId: 'shop', secret: SECRET, redirectUris: [CALLBACK] }];
  const components = {
    'org.keycloak.keys.KeyProvider': [keyProvider('rsa', rsaPair()), keyProvider('rsa-enc', rsaPair())],
  };
  const moved = { realm: MOVED, enabled: true, roles: { realm: [{ name: 'staff' }] }, clients, components };
  for (const realm of [corp, moved]) await keycloak.loadRealm(realm);

  const addOidc = (alias: string, roleMapper: [string, Record<string, string>]) =>
    addProvider(
      MOVED,
      { alias, providerId: alias, fromUrl: `${CORP_ISSUER}/.well-known/openid-configuration` },
      { clientId: alias, clientSecret: SECRET, clientAuthMethod: 'client_secret_post', syncMode: 'FORCE' },
      [roleMapper],
    );
  await addOidc('oidc', [
    'oidc-role-idp-mapper',
    { claim: 'realm_access.roles', 'claim.value': 'employee', role: 'staff' },
  ]);
  await addOidc('keycloak-oidc', [
    'keycloak-oidc-role-to-role-idp-mapper',
    { 'external.role': 'employee', role: 'staff' },
  ]);
  const fields = ['email', 'firstName', 'lastName'];
  await addProvider(
    MOVED,
    { alias: 'saml', providerId: 'saml', fromUrl: `${CORP_ISSUER}/protocol/saml/descriptor` },
    // The console fills in the entity id.
    { entityId: oldShop.issuer, wantAssertionsEncrypted: 'true', syncMode: 'FORCE' },
    [
      ['saml-role-idp-mapper', { 'attribute.name': 'Role', 'attribute.value': 'employee', role: 'staff' }],
      ...fields.map((field): [string, Record<string, string>] => [
        'saml-user-attribute-idp-mapper',
        { 'attribute.name': `corp.${field}`, 'user.attribute': field },
      ]),
    ],
  );
  await importClient(CORP, `${oldShop.issuer}/broker/saml/endpoint/descriptor`, (client) => ({
    ...client,
    redirectUris: callbacksOf('saml'),
    protocolMappers: fields.map((field) =>
      mapper('saml', 'saml-user-property-mapper', { 'user.attribute': field, 'attribute.name': `corp.${field}` }),
    ),
  }));

  for (const alias of ALIASES) before[alias] = await signIn(oldShop, alias, 'ada');
  await runImport(ballast.installation, exportFile({ ...(await exportOfMoved()), components }));
});

describe.each(ALIASES)('through a provider of the type %s', (alias) => {
  test('a linked user keeps their `sub`, their profile and their roles', async () => {
    expect(before[alias].roles).toContain('staff');
    expect(await signIn(shop, alias, 'ada')).toEqual(before[alias]);
  });

  test('a new user gets an account of their own, with the same roles', async () => {
    const { sub, email, roles } = await signIn(shop, alias, 'new');
    expect({ email, roles }).toEqual({ email: `new-${alias}@corp.test`, roles: before[alias].roles });
    expect(sub).not.toBe(before[alias].sub);
  });
});
