/** How admins get a token, and which tokens open the API. */
import { beforeAll, describe, expect, test } from 'vitest';
import { client, codeOf, exportFile, otp, PASSWORD, realm, runImport, user } from '../keycloak/exports.js';
import { App, admin, browserFor, CALLBACK } from '../support/app.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { hiddenFields } from '../support/plain-browser.js';
import { robot, SECRET, tokenOf } from './admin-api.js';

const VIEW_USERS = 'realm-management:view-users';
const ON = { keycloakAdminApi: true, tokens: { algorithm: 'ES256' } };

let ballast: InProcess;
let realms: Record<string, object>;

function person(username: string, ...roles: string[]) {
  return { username, password: PASSWORD, roles };
}

function exchanging(audience: string) {
  return { grants: ['client_credentials', 'token_exchange'], exchange: { audiences: [audience] } };
}

beforeAll(async () => {
  const clients = {
    portal: { grants: ['password'] },
    shop: { grants: ['password'], roleScope: [] },
    partner: { consent: true, redirectUris: [CALLBACK], roleScope: [VIEW_USERS] },
    sync: { ...robot('view-users'), ...exchanging('reports') },
  };
  const users = [person('ada', VIEW_USERS), person('bob'), person('cy', VIEW_USERS), person('dee', VIEW_USERS)];
  const operators = {
    ...ON,
    secondFactor: { required: false },
    roles: ['read-only'],
    clients: {
      'realm-management': { roles: ['realm-admin'] },
      ci: { secret: SECRET, serviceAccountRoles: ['read-only'], ...exchanging('reports') },
    },
    users: [person('olga', 'read-only'), person('rex', 'realm-management:realm-admin')],
  };
  realms = {
    acme: { ...ON, clients, users, lockout: { failures: 2 } },
    closed: { ...ON, clients: { 'admin-cli': { enabled: false } } },
    plain: { tokens: ON.tokens },
    ballast: operators,
  };
  ballast = await startInProcess({ realms }, 'identity');
});

function cliOf(realmName: string): App {
  return new App(ballast.urls, realmName, 'admin-cli');
}

async function signIn(app: App, username: string): Promise<string> {
  const { json, text } = await app.passwordGrant(username, PASSWORD);
  expect(json.access_token, text).toBeDefined();
  return json.access_token;
}

async function statusWith(token: string, realmName = 'acme'): Promise<number> {
  return (await admin(ballast.urls, 'GET', `/realms/${realmName}/users`, undefined, bearer(token))).status;
}

async function exchanged(realmName: string, clientId: string): Promise<string> {
  const { json, text } = await new App(ballast.urls, realmName, clientId, SECRET).post('token', {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token: await tokenOf(ballast.urls, realmName, clientId),
    subject_token_type: 'urn:ietf:params:oauth:token-type:access_token',
  });
  expect(json.access_token, text).toBeDefined();
  return json.access_token;
}

describe('admin-cli', () => {
  test('gives admins a token, and nobody else', async () => {
    const cli = cliOf('acme');
    const { json: tokens } = await cli.passwordGrant('cy', PASSWORD);
    const { json: renewed } = await cli.refresh(tokens.refresh_token);
    expect(await statusWith(renewed.access_token)).toBe(200);
    expect((await cli.passwordGrant('bob', PASSWORD)).json.error).toBe('invalid_grant');

    const [{ id }] = (await admin(ballast.urls, 'GET', '/realms/acme/users?username=cy')).json.items;
    await admin(ballast.urls, 'DELETE', `/realms/acme/users/${id}/roles/${VIEW_USERS}`);
    expect(await statusWith(renewed.access_token)).toBe(403);
    expect((await cli.refresh(renewed.refresh_token)).json.error).toBe('invalid_grant');
  });

  test('counts wrong passwords', async () => {
    for (const guess of ['one', 'two']) await cliOf('acme').passwordGrant('dee', guess);
    expect((await cliOf('acme').passwordGrant('dee', PASSWORD)).json.error).toBe('invalid_grant');
  });

  test.each(['plain', 'closed'])('is unknown in the realm %s', async (name) => {
    expect((await cliOf(name).passwordGrant('ada', PASSWORD)).json.error).toBe('invalid_client');
  });

  test("stands in for an import's, unless that had a secret, and asks for a second factor", async () => {
    const clientRoles = { 'realm-management': ['view-users'] };
    const grace = user('grace', { clientRoles });
    const users = [user('ada', { clientRoles }), user('bob'), { ...grace, credentials: [...grace.credentials, otp()] }];
    const exported = (name: string, publicClient: boolean) =>
      realm(name, { defaultSignatureAlgorithm: 'ES256', users, clients: [client('admin-cli', { publicClient })] });
    await runImport(ballast.installation, exportFile([exported('moved', true), exported('guarded', false)]));
    await ballast.reconfigure({ realms: { ...realms, moved: ON, guarded: ON } });

    const cli = cliOf('moved');
    expect(await statusWith(await signIn(cli, 'ada'), 'moved')).toBe(200);
    for (const name of ['bob', 'grace']) expect((await cli.passwordGrant(name, PASSWORD)).status, name).toBe(400);
    const withCode = { grant_type: 'password', username: 'grace', password: PASSWORD, otp: codeOf() };
    expect((await cli.post('token', withCode)).status).toBe(200);
    expect((await cliOf('guarded').passwordGrant('ada', PASSWORD)).json.error).toBe('invalid_client');
  });

  test("serves operators in their realm, where realm-management's roles mean nothing", async () => {
    expect(await statusWith(await signIn(cliOf('ballast'), 'olga'))).toBe(200);
    expect((await cliOf('ballast').passwordGrant('rex', PASSWORD)).json.error).toBe('invalid_grant');
    expect((await admin(ballast.urls, 'GET', `/realms/ballast/roles/${VIEW_USERS}`)).status).toBe(404);
  });
});

describe("another client's token", () => {
  test('counts only if it lists the role', async () => {
    expect(await statusWith(await signIn(new App(ballast.urls, 'acme', 'portal'), 'ada'))).toBe(200);
    expect(await statusWith(await signIn(new App(ballast.urls, 'acme', 'shop'), 'ada'))).toBe(403);
  });

  test("does not count if it is a third party's", async () => {
    const [app, browser] = [new App(ballast.urls, 'acme', 'partner'), browserFor(ballast.urls)];
    const question = await browser.signIn(app.authorizationUrl(), 'ada', PASSWORD);
    const { json } = await app.redeem(await browser.submit(question, { ...hiddenFields(question), decision: 'allow' }));
    expect(await statusWith(json.access_token)).toBe(403);
  });

  test.each([
    ['acme', 'sync', 403],
    ['ballast', 'ci', 401],
  ])('does not count once it is exchanged, in %s', async (name, clientId, status) => {
    expect(await statusWith(await tokenOf(ballast.urls, name, clientId))).toBe(200);
    expect(await statusWith(await exchanged(name, clientId))).toBe(status);
  });

  test('nor does SCIM take it then', async () => {
    const { urls } = ballast;
    const sync = { ...robot(), ...exchanging('reports'), serviceAccountRoles: ['hr'] };
    await admin(urls, 'PUT', '/realms/fed', { ...ON, roles: ['hr'], scim: { role: 'hr' }, clients: { sync } });
    const statusAtScim = async (token: string) =>
      (await send(`${urls.identity}/realms/fed/scim/v2/Users`, { headers: bearer(token) })).status;
    expect(await statusAtScim(await tokenOf(urls, 'fed', 'sync'))).toBe(200);
    expect(await statusAtScim(await exchanged('fed', 'sync'))).toBe(401);
  });
});
