import { createPublicKey } from 'node:crypto';
import { beforeAll, describe, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { reservePort } from '../support/ports.js';
import { type AdminCall, adminAs, callerWith, robot, SECRET, tokenOf } from './admin-api.js';

const tokens = { algorithm: 'ES256' };
const MAIL = { url: 'smtps://mail.test', user: 'postman', password: 'the-mail-password', from: 'id@acme.test' };

let ballast: InProcess;
let adminUrl: string;
let boss: AdminCall;
let operator: AdminCall;

beforeAll(async () => {
  const ci = { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles: ['operator'] };
  const realms = { ballast: { tokens, roles: ['operator'], clients: { ci } }, globex: { tokens } };
  adminUrl = `http://127.0.0.1:${await reservePort()}`;
  ballast = await startInProcess({ listen: { admin: new URL(adminUrl).host }, realms }, 'identity');
  const clients = { boss: robot('realm-admin'), desk: robot('view-users') };
  await admin(ballast.urls, 'PUT', '/realms/acme', { keycloakAdminApi: true, tokens, clients, mail: MAIL });
  boss = await adminAs(ballast.urls, 'acme', 'boss');
  operator = callerWith(ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
});

async function read(base: string, path: string, token: string) {
  return (await send(`${base}/admin${path}`, { headers: bearer(token) })).json;
}

describe('reading', () => {
  test('the server info names the version of Keycloak, and only what Ballast has', async () => {
    const info = await read(ballast.urls.identity, '/serverinfo', await tokenOf(ballast.urls, 'acme', 'desk'));
    expect(info.systemInfo.version).toMatch(/^26\./);
    expect(info.features).toContainEqual(expect.objectContaining({ name: 'AUTHORIZATION', enabled: false }));
    expect((await send(`${ballast.urls.identity}/admin/serverinfo`)).status).toBe(401);
  });

  test('a realm shows its settings in force, and no secret', async () => {
    const { json, text } = await boss('GET', '');
    expect(json).toMatchObject({ realm: 'acme', enabled: true, accessTokenLifespan: 300, failureFactor: 10 });
    expect(json.smtpServer).toMatchObject({ host: 'mail.test', port: '465', user: 'postman', password: '**********' });
    expect(text).not.toContain(MAIL.password);
    expect((await operator('GET', '')).json).toEqual(json);
  });

  test('the list has only the realms that the caller may see, and only names without view-realm', async () => {
    const own = await read(ballast.urls.identity, '/realms', await tokenOf(ballast.urls, 'acme', 'desk'));
    expect(own).toEqual([{ id: expect.any(String), realm: 'acme', enabled: true }]);
    const all = await read(ballast.urls.management, '/realms', SECRETS.BALLAST_ADMIN_TOKEN);
    expect(all).toMatchObject([{ realm: 'acme', failureFactor: 10 }, { realm: 'ballast' }, { realm: 'globex' }]);
  });
});

describe('changing the settings', () => {
  const settings = async () => (await admin(ballast.urls, 'GET', '/realms/acme/settings')).json;
  const updates = async () => (await admin(ballast.urls, 'GET', '/realms/acme/events?type=realm.updated')).json.items;

  test('sending a reply back changes nothing, even in a realm that the file manages', async () => {
    const before = await updates();
    expect((await boss('PUT', '', (await boss('GET', '')).json)).status).toBe(204);
    expect(await updates()).toEqual(before);
    const globex = callerWith(ballast.urls.management, 'globex', SECRETS.BALLAST_ADMIN_TOKEN);
    expect((await globex('PUT', '', (await globex('GET', '')).json)).status).toBe(204);
    expect(await globex('PUT', '', { displayName: 'Globex' })).toMatchObject({
      status: 409,
      json: { errorMessage: expect.stringContaining('config file') },
    });
  });

  test('what is sent reads back, and nothing else moves', async () => {
    const before = await settings();
    const sent = {
      displayName: 'Acme',
      accessTokenLifespan: 600,
      ssoSessionMaxLifespan: 86_400,
      registrationAllowed: true,
      rememberMe: true,
      failureFactor: 30,
      passwordPolicy: 'length(12)',
      defaultLocale: 'de',
    };
    expect((await boss('PUT', '', { ...sent, loginTheme: 'ignored', verifyEmail: null })).status).toBe(204);
    expect((await boss('GET', '')).json).toMatchObject(sent);
    expect(await settings()).toEqual({
      ...before,
      displayName: 'Acme',
      tokens: { ...before.tokens, accessTtl: '10m' },
      sessions: { ...before.sessions, max: '1d', rememberMe: 'ask' },
      accounts: { ...before.accounts, registration: true, minPasswordLength: 12, minAdminPasswordLength: 12 },
      lockout: { ...before.lockout, failures: 30 },
      look: { language: 'de' },
    });
  });

  test.each([
    { enabled: false },
    { attributes: { frontendUrl: 'https://login.acme.test' } },
    { smtpServer: {} },
    { webAuthnPolicyRpId: 'acme.test' },
    { eventsExpiration: 86_400 },
  ])("%j stays the operators'", async (sent) => {
    expect((await boss('PUT', '', sent)).json.error_description).toContain('Only an operator');
  });

  test.each([
    ['passwordPolicy', 'length(20) and digits(1)'],
    ['browserFlow', 'with-otp'],
    ['revokeRefreshToken', true],
    ['accessTokenLifespan', 86_400],
    ['accessTokenLifespan', -1],
    ['defaultSignatureAlgorithm', 'PS512'],
    ['realm', 'renamed'],
    ['someFutureGuard', true],
  ])('%s: %j is refused by name', async (key, value) => {
    expect(await boss('PUT', '', { [key]: value })).toMatchObject({
      status: 400,
      json: { errorMessage: expect.stringContaining(key) },
    });
  });

  test('levels of authentication are replaced by name, and one that stays keeps its age', async () => {
    const acrLevels = { gold: { secondFactor: true, maxAge: '5m' }, old: {} };
    await admin(ballast.urls, 'PATCH', '/realms/acme/settings', { acrLevels });
    expect((await boss('GET', '')).json.attributes).toEqual({ 'acr.loa.map': '{"gold":2,"old":1}' });
    await boss('PUT', '', { attributes: { 'acr.loa.map': '{"gold":2,"silver":1}' } });
    expect((await settings()).acrLevels).toEqual({ gold: acrLevels.gold, silver: { secondFactor: false } });
  });

  test('the masked mail password stays with its server, and goes to no other', async () => {
    const { smtpServer } = (await operator('GET', '')).json;
    const moved = { ...smtpServer, host: 'other.test' };
    expect((await operator('PUT', '', { smtpServer: moved })).json.errorMessage).toContain('must be sent again');
    await operator('PUT', '', { smtpServer: { ...smtpServer, from: 'new@acme.test' } });
    expect((await settings()).mail).toMatchObject({ ...MAIL, from: 'new@acme.test', password: null });
    await operator('PUT', '', { smtpServer: { ...moved, password: 'another' } });
    expect((await operator('GET', '')).json.smtpServer).toEqual(moved);
  });

  test("the events' config reaches no other setting", async () => {
    await operator('PUT', '/events/config', { eventsExpiration: 172_800, displayName: 'Other' });
    expect((await boss('GET', '/events/config')).json).toMatchObject({
      eventsEnabled: true,
      eventsExpiration: 172_800,
    });
    expect((await settings()).displayName).not.toBe('Other');
  });
});

describe('events', () => {
  let id: string;

  beforeAll(async () => {
    const password = 'a password that is long enough';
    await admin(ballast.urls, 'POST', '/realms/acme/roles', { name: 'staff' });
    await admin(ballast.urls, 'POST', '/realms/acme/clients', { id: 'cli', grants: ['password'] });
    id = (await admin(ballast.urls, 'POST', '/realms/acme/users', { username: 'ada', password })).json.id;
    await admin(ballast.urls, 'PATCH', `/realms/acme/users/${id}`, { roles: ['staff'] });
    for (const tried of ['wrong', password]) {
      const form = { grant_type: 'password', client_id: 'cli', username: 'ada', password: tried };
      await send(`${ballast.urls.identity}/realms/acme/protocol/openid-connect/token`, { form });
    }
  });

  test("logins have Keycloak's types, filters and paging", async () => {
    const list = async (query: string) => (await boss('GET', `/events?${query}`)).json;
    await expect.poll(() => list(`user=${id}`)).toHaveLength(2);
    const all = await list('');
    const failure = { type: 'LOGIN_ERROR', error: 'invalid_user_credentials', userId: id, clientId: 'cli' };
    expect(await list('type=LOGIN_ERROR&type=LOGOUT')).toMatchObject([failure]);
    expect(await list('type=LOGIN')).toMatchObject([{ sessionId: expect.any(String), details: { username: 'ada' } }]);
    expect(await list('first=1&max=1')).toEqual([all[1]]);
    expect(await list('direction=asc')).toEqual(all.toReversed());
    expect(await list(`dateFrom=${all[0].time}&dateTo=${all[0].time}`)).toEqual([all[0]]);
    expect([await list('dateTo=2020-01-01'), await list('client=other'), await list('type=OTHER')]).toEqual([
      [],
      [],
      [],
    ]);
    expect((await boss('GET', '/events?dateFrom=yesterday')).status).toBe(400);
  });

  test("an admin's changes are admin events, and a deleted resource keeps its id", async () => {
    const list = async (query: string) => (await boss('GET', `/admin-events?${query}`)).json;
    expect(await list(`resourcePath=users/${id}*`)).toMatchObject([
      { operationType: 'CREATE', resourceType: 'REALM_ROLE_MAPPING' },
      { operationType: 'CREATE', resourceType: 'USER', resourcePath: `users/${id}` },
    ]);
    const { uid } = (await admin(ballast.urls, 'POST', '/realms/acme/groups', { name: 'eng' })).json;
    await admin(ballast.urls, 'DELETE', '/realms/acme/groups/eng');
    expect(await list('resourceTypes=GROUP&operationTypes=DELETE')).toMatchObject([{ resourcePath: `groups/${uid}` }]);
  });

  test('they name the client whose service account acted', async () => {
    const [client] = (await boss('GET', '/clients?clientId=boss')).json;
    await boss('POST', '/roles', { name: 'by-boss' });
    const { json } = await boss('GET', `/admin-events?authClient=${client.id}&max=1`);
    expect(json).toMatchObject([{ resourcePath: 'roles/by-boss', authDetails: { realmId: json[0].realmId } }]);
  });

  test('nobody deletes them', async () => {
    expect((await operator('DELETE', '/events')).json.error_description).toContain('nobody can delete');
    expect((await boss('DELETE', '/admin-events')).status).toBe(403);
  });
});

test('the keys are those that the realm publishes', async () => {
  const { keys } = (await send(`${ballast.urls.identity}/realms/acme/protocol/openid-connect/certs`)).json;
  const { json } = await boss('GET', '/keys');
  expect(json).toMatchObject({ active: { ES256: keys[0].kid }, keys: [{ status: 'ACTIVE', type: 'EC', use: 'SIG' }] });
  const key = createPublicKey({ key: Buffer.from(json.keys[0].publicKey, 'base64'), format: 'der', type: 'spki' });
  expect(keys[0]).toMatchObject(key.export({ format: 'jwk' }));
});

test('a default group is one that new users join', async () => {
  const { uid } = (await admin(ballast.urls, 'POST', '/realms/acme/groups', { name: 'everyone' })).json;
  expect((await boss('PUT', `/default-groups/${uid}`)).status).toBe(204);
  expect((await boss('GET', '/default-groups')).json).toMatchObject([{ id: uid, path: '/everyone' }]);
  expect((await admin(ballast.urls, 'POST', '/realms/acme/users', { username: 'new' })).json.groups).toEqual([
    'everyone',
  ]);
  await boss('DELETE', `/default-groups/${uid}`);
  expect((await boss('GET', '')).json.defaultGroups).toBeUndefined();
  await boss('PUT', '', { defaultGroups: ['/everyone'] });
  expect((await boss('GET', '')).json.defaultGroups).toEqual(['/everyone']);
});

test('a required action is enabled if the realm has what it needs', async () => {
  const { json } = await boss('GET', '/authentication/required-actions');
  expect(json).toContainEqual(expect.objectContaining({ alias: 'VERIFY_EMAIL', enabled: true }));
  expect((await boss('GET', '/authentication/required-actions/TERMS_AND_CONDITIONS')).json.enabled).toBe(false);
});

test("logout-all ends every token, the caller's too", async () => {
  expect(await boss('POST', '/logout-all')).toMatchObject({ status: 200, json: {} });
  expect((await boss('GET', '')).status).toBe(401);
  boss = await adminAs(ballast.urls, 'acme', 'boss');
});

describe('operators', () => {
  function login(base: string, realm: string) {
    const form = { grant_type: 'client_credentials', client_id: 'ci', client_secret: SECRET };
    return send(`${base}/realms/${realm}/protocol/openid-connect/token`, { form });
  }

  test.each(['master', 'ballast'])('they get a token from the management listener, as %s', async (name) => {
    const { json } = await login(ballast.urls.management, name);
    expect((await callerWith(ballast.urls.management, 'globex', json.access_token)('GET', '')).status).toBe(200);
  });

  test('the admin listener gives tokens too, and hands on a logout', async () => {
    const { json } = await login(adminUrl, 'master');
    expect((await callerWith(adminUrl, 'globex', json.access_token)('GET', '')).status).toBe(200);
    const form = { client_id: 'ci', client_secret: SECRET, refresh_token: 'unknown' };
    const logout = await send(`${adminUrl}/realms/master/protocol/openid-connect/logout`, { form });
    expect(logout.json.error).toBe('invalid_grant');
  });

  const create = (json: object, base = ballast.urls.management, token = SECRETS.BALLAST_ADMIN_TOKEN) =>
    send(`${base}/admin/realms`, { method: 'POST', json, headers: bearer(token) });
  const operatorOf = (realm: string) => callerWith(ballast.urls.management, realm, SECRETS.BALLAST_ADMIN_TOKEN);
  const quick = { defaultSignatureAlgorithm: 'ES256' };

  test('a name makes a realm, with the admin roles and without the public API', async () => {
    const made = await create({ realm: 'named', ...quick });
    expect(made).toMatchObject({ status: 201, headers: { location: `${ballast.urls.management}/admin/realms/named` } });
    expect((await create({ realm: 'named' })).json.errorMessage).toBe('Realm named already exists');
    expect((await operatorOf('named')('GET', '')).json.enabled).toBe(false);
    await operatorOf('named')('PUT', '', { enabled: true });
    expect((await admin(ballast.urls, 'GET', '/realms/named/settings')).json).toMatchObject({ enabled: true });
    expect((await admin(ballast.urls, 'GET', '/realms/named/clients/realm-management')).status).toBe(200);
    expect((await send(`${ballast.urls.identity}/admin/realms/named`)).json.error_description).toContain('turned on');
  });

  test('a representation is imported, as the doing of the caller, and deleted with its users', async () => {
    const credentials = [{ type: 'password', value: 'a password that is long enough' }];
    const users = [{ username: 'olive', enabled: true, credentials, lastName: null }];
    const clients = [
      { clientId: 'app', publicClient: true, directAccessGrantsEnabled: true, standardFlowEnabled: false },
    ];
    expect((await create({ realm: 'whole', enabled: true, ...quick, users, clients })).status).toBe(201);
    const form = { grant_type: 'password', client_id: 'app', username: 'olive', password: credentials[0]?.value };
    const signIn = () => send(`${ballast.urls.identity}/realms/whole/protocol/openid-connect/token`, { form });
    expect((await signIn()).status).toBe(200);
    const { json } = await admin(ballast.urls, 'GET', '/realms/whole/events?type=realm.imported');
    expect(json.items).toMatchObject([{ actor: { type: 'admin-token' } }]);

    expect((await operatorOf('whole')('DELETE', '')).status).toBe(204);
    expect((await signIn()).status).toBe(404);
    expect((await operatorOf('whole')('DELETE', '')).json.error).toBe('Realm not found.');
    expect((await operatorOf('globex')('DELETE', '')).json.errorMessage).toContain('config file');
  });

  test("a deleted realm's name can be used again, and the new realm has only what was sent", async () => {
    const users = [{ id: '0b9f2f5e-6d0c-4c59-9d57-3f6f3d1f7a10', username: 'olive' }];
    const sent = { realm: 'again', id: 'again', ...quick, users, clients: [{ clientId: 'app', secret: SECRET }] };
    const again = operatorOf('again');
    await create(sent);
    expect((await again('POST', '/users', { username: 'later' })).status).toBe(201);
    expect((await again('DELETE', '')).status).toBe(204);
    expect(await create(sent)).toMatchObject({ status: 201 });
    expect((await again('GET', '/users')).json).toMatchObject([{ username: 'olive' }]);
    expect((await again('GET', '/clients?clientId=app')).json).toHaveLength(1);
  });

  test('a client that lists no scopes gets the stock ones of its own protocol', async () => {
    await create({ realm: 'stock', ...quick, clients: [{ clientId: 'app', secret: SECRET }] });
    const [client] = (await operatorOf('stock')('GET', '/clients?clientId=app')).json;
    expect(client.defaultClientScopes).toContain('profile');
    expect(client.defaultClientScopes).not.toContain('role_list');
  });

  test("a provider's config must be a map", async () => {
    const sent = { alias: 'corp', providerId: 'oidc', config: 'text' };
    expect((await boss('POST', '/identity-provider/instances', sent)).json.errorMessage).toBe('config: must be a map');
  });

  test('of two calls for one name, one makes the realm', async () => {
    const replies = await Promise.all([1, 2].map(() => create({ realm: 'twice', ...quick })));
    expect(replies.map(({ status }) => status).sort()).toEqual([201, 409]);
  });

  test.each([
    ['twitter', { identityProviders: [{ alias: 'birds', providerId: 'twitter' }] }],
    ['organizations', { organizationsEnabled: true }],
    ['users[0].username', { users: [{}] }],
    ['ballast import', { users: Array.from({ length: 2001 }, (_, index) => ({ username: `u${index}` })) }],
    ['levels deep', { groups: JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`) }],
  ])('a realm that would lose something is refused whole: %s', async (reason, sent) => {
    expect((await create({ realm: 'refused', ...quick, ...sent })).json.errorMessage).toContain(reason);
    expect((await operatorOf('refused')('GET', '')).status).toBe(404);
  });

  test("a realm's own admin makes and deletes none, and the public listener says where that works", async () => {
    const token = await tokenOf(ballast.urls, 'acme', 'boss');
    const elsewhere = { status: 403, json: { error_description: expect.stringContaining('management') } };
    expect(await create({ realm: 'mine' }, ballast.urls.identity, token)).toMatchObject(elsewhere);
    expect(await boss('DELETE', '')).toMatchObject(elsewhere);
    expect((await create({ realm: 'mine' }, ballast.urls.management, token)).status).toBe(403);
    expect((await callerWith(ballast.urls.management, 'acme', token)('DELETE', '')).status).toBe(403);
  });

  test('that listener signs nobody in to another realm, and the public one has no master', async () => {
    expect((await login(ballast.urls.management, 'acme')).status).toBe(404);
    expect((await login(ballast.urls.identity, 'master')).status).toBe(404);
  });
});
