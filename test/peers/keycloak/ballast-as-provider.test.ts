/** The real Keycloak signs users in through Ballast, which is set up as docs/openid-connect.md and saml.md say. */

import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { valuesIn } from '../../federation/saml-app.js';
import { findUser } from '../../keycloak/exports.js';
import { App, admin, CALLBACK } from '../../support/app.js';
import { Installation } from '../../support/command.js';
import { hiddenFields } from '../../support/plain-browser.js';
import type { Program } from '../../support/processes.js';
import { unfinishedJobs } from '../../support/unfinished-jobs.js';
import { addProvider, mapper, PASSWORD, person, Traveller } from './brokering.js';
import { keycloak } from './server.js';

const BROKER = 'as-broker';
const SECRET = 'a secret/with+odd:characters%';
/** Keycloak's names for Ballast. Each has users of its own, since Keycloak would offer to link two of one address. */
const ALIASES = ['oidc', 'saml', 'encrypted'];

const shop = new App(keycloak.urls, BROKER, 'shop', 'shop-secret');
const endpointOf = (alias: string) => `${shop.issuer}/broker/${alias}/endpoint`;
const entityIdOf = (alias: string) => (alias === 'saml' ? shop.issuer : `${shop.issuer}/${alias}`);

let installation: Installation;
let ballast: Program;
let issuer: string;

const newBrowser = () => new Traveller([installation.urls.identity, keycloak.url]);

async function signIn(alias: string, name: string) {
  const browser = newBrowser();
  const back = await browser.signIn(shop.authorizationUrl({ kc_idp_hint: alias }), `${name}-${alias}`, PASSWORD);
  expect(back.headers.location, back.text.slice(-2500) + ballast.output.slice(-2000)).toContain('code=');
  const tokens = (await shop.redeem(back)).json;
  return { browser, tokens, claims: decodeJwt(tokens.access_token) };
}

async function sessionsOf(username: string) {
  const { id } = await findUser(installation.urls, 'acme', username);
  return `/realms/acme/users/${id}/sessions`;
}

/**
 * Asks Keycloak only after Ballast has told it of the logout. A read during the logout can put the session back in its
 * cache: https://github.com/keycloak/keycloak/issues/51127
 */
async function statusOnceTold(accessToken: string) {
  await expect.poll(() => unfinishedJobs(installation.folder)).toBe(0);
  return (await shop.userinfo(accessToken)).status;
}

function acme() {
  const allowedRoles = ['member'];
  const samlClient = (alias: string, saml = {}) => ({
    allowedRoles,
    saml: { entityId: entityIdOf(alias), metadataUrl: `${endpointOf(alias)}/descriptor`, ...saml },
  });
  const users = ALIASES.flatMap((alias) => [
    person(`ada-${alias}`, { password: PASSWORD, roles: ['member', 'employee'] }),
    ...['bob', 'cat'].map((name) => person(`${name}-${alias}`, { password: PASSWORD, roles: ['member'] })),
    person(`eve-${alias}`, { password: PASSWORD }),
  ]);
  const oidc = {
    secret: SECRET,
    allowedRoles,
    claims: [{ name: 'roles', from: 'realmRoles' }],
    redirectUris: [endpointOf('oidc')],
    postLogoutRedirectUris: [`${endpointOf('oidc')}/logout_response`],
    backchannelLogoutUrl: `${shop.endpoint('logout')}/backchannel-logout`,
  };
  const clients = { oidc, saml: samlClient('saml'), encrypted: samlClient('encrypted', { encrypt: true }) };
  return { roles: ['member', 'employee'], users, clients };
}

beforeAll(async () => {
  installation = await Installation.create({ realms: { acme: acme() } });
  issuer = `${installation.urls.identity}/realms/acme`;
  const protocolMappers = [
    mapper('openid-connect', 'oidc-usermodel-attribute-mapper', {
      'user.attribute': 'known_as',
      'claim.name': 'known_as',
      'access.token.claim': 'true',
    }),
  ];
  const client = { clientId: 'shop', secret: 'shop-secret', redirectUris: [CALLBACK], protocolMappers };
  const broker = { realm: BROKER, enabled: true, roles: { realm: [{ name: 'staff' }] }, clients: [client] };
  [ballast] = await Promise.all([installation.start(), keycloak.loadRealm(broker)]);

  await addProvider(
    BROKER,
    { alias: 'oidc', providerId: 'oidc', fromUrl: `${issuer}/.well-known/openid-configuration` },
    { clientId: 'oidc', clientSecret: SECRET, clientAuthMethod: 'client_secret_post' },
    [
      ['oidc-role-idp-mapper', { claim: 'roles', 'claim.value': 'employee', role: 'staff' }],
      ['oidc-user-attribute-idp-mapper', { claim: 'preferred_username', 'user.attribute': 'known_as' }],
    ],
  );
  const attribute = (name: string, target = name): [string, Record<string, string>] => [
    'saml-user-attribute-idp-mapper',
    { 'attribute.name': name, 'user.attribute': target },
  ];
  for (const alias of ['saml', 'encrypted']) {
    await addProvider(
      BROKER,
      { alias, providerId: 'saml', fromUrl: `${issuer}/protocol/saml/descriptor` },
      alias === 'saml'
        ? {}
        : { entityId: entityIdOf(alias), wantAssertionsEncrypted: 'true', wantAssertionsSigned: 'true' },
      [
        ['saml-role-idp-mapper', { 'attribute.name': 'roles', 'attribute.value': 'employee', role: 'staff' }],
        attribute('username', 'known_as'),
        ...['email', 'firstName', 'lastName'].map((name) => attribute(name)),
      ],
    );
  }
});

describe.each(ALIASES)('by %s', (alias) => {
  test('the first login makes an account, the second finds it, and another user gets another', async () => {
    const { claims, browser } = await signIn(alias, 'ada');
    expect(claims).toMatchObject({
      known_as: `ada-${alias}`,
      email: `ada-${alias}@corp.test`,
      family_name: 'Müller',
      realm_access: { roles: expect.arrayContaining(['staff']) },
    });
    const encrypted = browser.carried.flatMap((xml) => valuesIn(xml, 'EncryptedAssertion'));
    expect(encrypted).toHaveLength(alias === 'encrypted' ? 1 : 0);
    expect((await signIn(alias, 'ada')).claims.sub).toBe(claims.sub);
    const { claims: other } = await signIn(alias, 'bob');
    expect(other).toMatchObject({
      known_as: `bob-${alias}`,
      realm_access: { roles: expect.not.arrayContaining(['staff']) },
    });
    expect(other.sub).not.toBe(claims.sub);
  });

  test('a user whom Ballast does not let in gets no account', async () => {
    const page = await newBrowser().signIn(shop.authorizationUrl({ kc_idp_hint: alias }), `eve-${alias}`, PASSWORD);
    expect(page.url).toContain(shop.issuer);
    expect(page.text).toContain(alias === 'oidc' ? 'Access denied' : 'none of the roles');
    expect((await keycloak.admin('GET', `/realms/${BROKER}/users?search=eve`)).json).toEqual([]);
  });

  test('a logout at Keycloak ends the session at Ballast, and returns to the app', async () => {
    const { browser, tokens } = await signIn(alias, 'cat');
    const query = new URLSearchParams({ id_token_hint: tokens.id_token, post_logout_redirect_uri: CALLBACK });
    const done = await browser.open(`${shop.endpoint('logout')}?${query}`);
    expect(done.headers.location, done.text + ballast.output.slice(-2000)).toBe(CALLBACK);
    expect((await admin(installation.urls, 'GET', await sessionsOf(`cat-${alias}`))).json.items).toEqual([]);
  });

  test('a logout at Ballast ends the session at Keycloak', async () => {
    const { browser, tokens } = await signIn(alias, 'cat');
    const question = await browser.open(`${issuer}/protocol/openid-connect/logout`);
    await browser.submit(question, hiddenFields(question));
    expect(await statusOnceTold(tokens.access_token)).toBe(401);
  });

  test("so does an admin's", async () => {
    const { tokens } = await signIn(alias, 'bob');
    await admin(installation.urls, 'DELETE', await sessionsOf(`bob-${alias}`));
    expect(await statusOnceTold(tokens.access_token)).toBe(401);
  });
});
