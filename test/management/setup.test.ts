import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { deadEndpoint, passwordServer } from '../delegation/tenant.js';
import { CLIENTS, PASSWORD, SHOP_SECRET, usersNamed } from '../identity/acme.js';
import { App, admin, CALLBACK } from '../support/app.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const ES256 = { tokens: { algorithm: 'ES256' } };
const ROBOT = { generateSecret: true, grants: ['client_credentials'] };
const PROVIDER = { type: 'oidc', issuer: 'https://idp.test', clientId: 'ballast', clientSecret: 'secret-of-the-idp' };
const TEMPLATE = { ...ES256, roles: ['shared'], clients: { mobile: CLIENTS.mobile } };
const ACME = {
  ...ES256,
  roles: ['staff'],
  groups: ['eng/web'],
  clients: CLIENTS,
  users: usersNamed('ada'),
  identityProviders: { corp: PROVIDER },
};
const FILE = { templates: { customer: TEMPLATE }, realms: { acme: ACME } };

let ballast: InProcess;
beforeAll(async () => {
  ballast = await startInProcess(FILE);
});

function apiOf(realm: string) {
  return (method: string, path: string, json?: unknown, headers?) =>
    admin(ballast.urls, method, `/realms/${realm}${path}`, json, headers);
}
const acme = apiOf('acme');

let count = 0;
async function tenant(declaration: object = {}) {
  const name = `tenant${++count}`;
  const api = apiOf(name);
  expect((await api('PUT', '', { template: 'customer', ...declaration })).status).toBe(201);
  return { name, api };
}

const refusal = ({ status, json }) => [status, json?.code];
const grant = (realm: string, id: string, secret: string) =>
  new App(ballast.urls, realm, id, secret).post('token', { grant_type: 'client_credentials' });

test('a client works as soon as it is made, and its secret is shown once', async () => {
  const key = { 'idempotency-key': 'make-robot' };
  const body = { id: 'robot', ...ROBOT, serviceAccountRoles: ['staff'], accessTtl: '10m' };
  const made = await acme('POST', '/clients', body, key);
  expect(made).toMatchObject({ status: 201, json: { id: 'robot', managedBy: 'api', accessTtl: '10m' } });
  expect((await acme('POST', '/clients', body, key)).json).toEqual({ ...made.json, secret: null });
  expect(refusal(await acme('POST', '/clients', body))).toEqual([409, 'client_exists']);
  expect((await acme('GET', '/clients/robot')).json).toEqual({ ...made.json, secret: undefined });

  const { json: tokens } = await grant('acme', 'robot', made.json.secret);
  expect(decodeJwt(tokens.access_token)).toMatchObject({ realm_access: { roles: ['staff'] } });

  const { secret } = (await acme('POST', '/clients/robot/secret')).json;
  expect((await grant('acme', 'robot', made.json.secret)).status).toBe(401);
  expect((await acme('PATCH', '/clients/robot', { accessTtl: null })).json).not.toHaveProperty('accessTtl');
  expect((await grant('acme', 'robot', secret)).json.expires_in).toBe(300);

  expect((await acme('DELETE', '/clients/robot')).status).toBe(204);
  const again = (await acme('POST', '/clients', { id: 'robot', ...ROBOT })).json;
  expect(again.serviceAccountRoles).toEqual([]);
  const robot = new App(ballast.urls, 'acme', 'robot', again.secret);
  expect((await robot.post('token/introspect', { token: tokens.access_token })).json).toEqual({ active: false });
  expect((await grant('acme', 'robot', again.secret)).status).toBe(200);
});

test.each([
  ['POST', '/clients', { id: 'a', allowedRoles: ['staf'] }, 'allowedRoles[0]', 'did you mean "staff"?'],
  ['POST', '/clients', { id: 'a', grants: ['client_credentials'] }, 'grants', 'needs a secret'],
  ['POST', '/clients', { id: 'a', secret: 'short' }, 'secret', 'at least 32'],
  ['POST', '/clients', { id: 'ballast-console' }, 'id', "Ballast's own"],
  ['POST', '/clients', { id: 'a', redirectUris: ['javascript:alert(1)'] }, 'redirectUris[0]', 'script'],
  ['POST', '/clients', { id: '..' }, 'id', 'must not be . or ..'],
  ['POST', '/roles', { name: 'a', includes: ['none'] }, 'includes[0]', 'no role "none"'],
  ['POST', '/roles', { name: 'a', client: 'none' }, 'client', 'no such client'],
  ['POST', '/groups', { name: 'a//b' }, 'name', 'single slashes'],
  ['PUT', '/identity-providers/a', { ...PROVIDER, rules: [{ roles: ['x'] }] }, 'rules[0].roles[0]', 'no role "x"'],
  ['PUT', '/identity-providers/a%20b', PROVIDER, 'name', 'letters'],
  ['PUT', '/delegate', { type: 'http', endpoints: ['http://far.test/'] }, 'endpoints[0]', 'unencrypted'],
])('%s %s names the field that is wrong (%#)', async (method, path, body, field, detail) => {
  const { status, json } = await acme(method, path, body);
  expect([status, json.errors]).toEqual([400, [{ field, detail: expect.stringContaining(detail) }]]);
});

test('what the file declares is shown as such, and can only be disabled, which outlasts apply', async () => {
  for (const [path, change] of [
    ['/clients/shop', { name: 'Mine' }],
    ['/roles/staff', { includes: ['staff'] }],
    ['/groups/eng%2Fweb', { roles: ['staff'] }],
    ['/identity-providers/corp', { enabled: false }],
  ]) {
    expect((await acme('GET', path)).json.managedBy).toBe('file');
    expect(refusal(await acme('PATCH', path, change))).toEqual([409, 'managed_by_file']);
    expect(refusal(await acme('DELETE', path))).toEqual([409, 'managed_by_file']);
  }
  expect(refusal(await acme('POST', '/clients/shop/secret'))).toEqual([409, 'managed_by_file']);

  const shop = new App(ballast.urls, 'acme', 'shop', SHOP_SECRET);
  const tokens = (await shop.passwordGrant('ada', PASSWORD)).json;
  await acme('POST', '/clients', { id: 'own', redirectUris: [CALLBACK] });
  await acme('POST', '/clients', { id: 'claimed', name: 'By the API' });
  await acme('PATCH', '/clients/shop', { enabled: false });
  await ballast.reconfigure({ ...FILE, realms: { acme: { ...ACME, clients: { ...CLIENTS, claimed: {} } } } });
  expect((await shop.passwordGrant('ada', PASSWORD)).status).toBe(401);
  expect((await acme('GET', '/clients/own')).json).toMatchObject({ enabled: true, managedBy: 'api' });
  expect((await acme('GET', '/clients/claimed')).json).not.toHaveProperty('name');

  await acme('PATCH', '/clients/shop', { enabled: true });
  expect((await shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
  expect((await shop.userinfo(tokens.access_token)).status).toBe(401);
});

test("changes to a tenant outlast its template's, and yield to a PUT that states the same part", async () => {
  const declaration = { clients: { web: { name: 'Declared' } }, identityProviders: { corp: PROVIDER } };
  const { api } = await tenant(declaration);
  expect(refusal(await api('PATCH', '/clients/mobile', { name: 'Mine' }))).toEqual([409, 'managed_by_file']);
  expect(refusal(await api('DELETE', '/clients/web'))).toEqual([409, 'declared']);
  await api('PATCH', '/clients/web', { name: 'Edited' });
  await api('POST', '/clients', { id: 'extra' });
  expect((await api('DELETE', '/identity-providers/corp')).status).toBe(204);

  const state = async () => [
    (await api('GET', '/clients')).json.items.map(({ id, name }) => name ?? id),
    (await api('GET', '/identity-providers')).json.items.map(({ name }) => name),
  ];
  await ballast.reconfigure({ ...FILE, templates: { customer: { ...TEMPLATE, roles: ['shared', 'new'] } } });
  expect((await api('GET', '/roles/new')).status).toBe(200);
  expect(await state()).toEqual([['extra', 'mobile', 'Edited'], []]);
  await api('PUT', '', { template: 'customer', ...declaration });
  expect(await state()).toEqual([['extra', 'mobile', 'Declared'], ['corp']]);
});

test('roles and groups reach tokens, stay while in use, and leave no holder behind', async () => {
  const { name, api } = await tenant();
  await api('POST', '/clients', { id: 'app', redirectUris: [CALLBACK] });
  await api('POST', '/roles', { name: 'write', client: 'app' });
  await api('POST', '/roles', { name: 'editor', includes: ['app:write'] });
  await api('POST', '/groups', { name: 'press/desk' });
  await api('PATCH', '/groups/press', { roles: ['editor'], attributes: { floor: '3' } });
  const user = { username: 'ada', password: PASSWORD, groups: ['press/desk'], roles: ['app:write'] };
  const { id } = (await api('POST', '/users', user)).json;
  const tokens = await new App(ballast.urls, name, 'app').signIn('ada', PASSWORD);
  expect(decodeJwt(tokens.access_token)).toMatchObject({
    realm_access: { roles: ['editor'] },
    resource_access: { app: { roles: ['write'] } },
  });
  expect((await api('GET', '/groups?search=PRE&limit=1')).json).toEqual({
    items: [
      {
        name: 'press',
        uid: expect.any(String),
        description: null,
        roles: ['editor'],
        attributes: { floor: ['3'] },
        managedBy: 'api',
      },
    ],
    next: expect.any(String),
  });

  for (const [path, user] of [
    ['/roles/editor', 'groups.press.roles'],
    ['/clients/app', 'roles.editor.includes'],
    ['/groups/press', 'press/desk'],
  ]) {
    expect((await api('DELETE', path)).json).toMatchObject({ code: 'in_use', detail: expect.stringContaining(user) });
  }
  expect((await api('GET', `/users/${id}`)).json).toMatchObject({ roles: user.roles, groups: user.groups });
  for (const path of ['/groups/press%2Fdesk', '/groups/press', '/roles/editor', '/clients/app']) {
    expect((await api('DELETE', path)).status).toBe(204);
  }
  expect((await api('GET', `/users/${id}`)).json).toMatchObject({ roles: [], groups: [] });
  expect((await api('POST', '/groups', { name: 'press' })).json).toMatchObject({ roles: [], attributes: {} });
});

test('a delegate is set, tried, used and removed, and its secrets never come back', async () => {
  const { name, api } = await tenant();
  const [server, dead] = [await passwordServer(), await deadEndpoint()];
  const delegate = { type: 'http', endpoints: [`${server.url}?key=in-query`, dead], headers: { 'X-Key': 'in-header' } };
  const made = await api('PUT', '/delegate', delegate);
  expect(made).toMatchObject({
    status: 201,
    json: { settings: { endpoints: [null, dead], headers: { 'X-Key': null }, timeout: '30s' } },
  });
  expect((await api('PUT', '/delegate', made.json.settings)).status).toBe(400);
  expect((await api('POST', '/delegate/test')).json).toEqual({
    ok: false,
    endpoints: [
      { endpoint: server.url, ok: true },
      { endpoint: dead, ok: false, stage: 'connect', message: expect.any(String) },
    ],
  });
  await new App(ballast.urls, name, 'mobile').signIn('ada', PASSWORD);
  expect(server.asked.at(-1).headers['x-key']).toBe('in-header');

  expect((await api('DELETE', '/delegate')).status).toBe(204);
  expect(refusal(await api('POST', '/delegate/test'))).toEqual([404, 'unknown_delegate']);
  expect((await acme('GET', '/identity-providers')).text).not.toContain(PROVIDER.clientSecret);
});

test('of two admins who edit what they both read, one is told', async () => {
  const { api } = await tenant({ roles: ['a', 'b'] });
  const { id } = (await api('POST', '/users', { username: 'ada' })).json;
  await api('POST', '/clients', { id: 'app' });
  await api('POST', '/groups', { name: 'eng' });
  await api('POST', '/consumers', { name: 'partner' });
  await api('PUT', '/identity-providers/corp', PROVIDER);
  for (const [method, path, changeTo] of [
    ['PATCH', `/users/${id}`, (firstName) => ({ firstName })],
    ['PATCH', `/users/${id}`, (password) => ({ password })],
    ['PATCH', '/clients/app', (name) => ({ name })],
    ['PATCH', '/roles/a', (role) => ({ includes: [role] })],
    ['PATCH', '/groups/eng', (role) => ({ roles: [role] })],
    ['PATCH', '/consumers/partner', (role) => ({ roles: [role] })],
    ['PUT', '/identity-providers/corp', (clientSecret) => ({ ...PROVIDER, clientSecret })],
    ['PUT', '', (displayName) => ({ template: 'customer', roles: ['a', 'b'], displayName })],
  ]) {
    const read = { 'if-match': (await api('GET', path)).headers.etag };
    const replies = await Promise.all(['b', 'shared'].map((value) => api(method, path, changeTo(value), read)));
    expect(replies.map(refusal).sort(), path).toEqual([
      [200, undefined],
      [412, 'changed_meanwhile'],
    ]);
    expect((await api('GET', path)).headers.etag).toBe(replies.find(({ status }) => status === 200).headers.etag);
    if (path) expect((await api('DELETE', path, undefined, read)).status).toBe(412);
  }
});

test('a replaced secret outlasts a PUT that still has the old one, and any edit moves the realm on', async () => {
  const declaration = (secret: string) => ({
    template: 'customer',
    clients: { robot: { secret, grants: ROBOT.grants } },
  });
  const { name, api } = await tenant(declaration('first'));
  const read = { 'if-match': (await api('GET', '')).headers.etag };
  const { secret } = (await api('POST', '/clients/robot/secret')).json;
  const accepted = async () =>
    (await Promise.all(['first', secret, 'third'].map((one) => grant(name, 'robot', one)))).map(({ status }) => status);
  expect((await api('PUT', '', declaration('first'), read)).status).toBe(412);
  await api('PUT', '', declaration('first'));
  expect(await accepted()).toEqual([401, 200, 401]);
  await api('PUT', '', declaration('third'));
  expect(await accepted()).toEqual([401, 401, 200]);
});

test('the file takes over what the API made under its names, and pruning leaves nothing behind', async () => {
  await acme('POST', '/roles', { name: 'boss' });
  await acme('POST', '/roles', { name: 'cli:run', includes: ['boss'] });
  await acme('POST', '/groups', { name: 'ops', roles: ['boss'] });
  await acme('POST', '/clients', { id: 'cron', ...ROBOT, serviceAccountRoles: ['cli:run'] });
  const groups = [...ACME.groups, { name: 'ops', roles: ['staff'] }];
  await ballast.reconfigure({
    ...FILE,
    realms: { acme: { ...ACME, groups, clients: { ...CLIENTS, cli: { roles: ['run'] } } } },
  });
  expect((await acme('GET', '/roles/cli:run')).json).toMatchObject({ client: 'cli', includes: [], managedBy: 'file' });
  expect((await acme('GET', '/groups/ops')).json).toMatchObject({ roles: ['staff'], managedBy: 'file' });

  ballast.installation.configure(FILE);
  expect((await ballast.installation.run(['apply', '--prune'])).code).toBe(0);
  for (const path of ['/roles/cli:run', '/groups/ops']) expect((await acme('GET', path)).status).toBe(404);
  expect((await acme('GET', '/clients/cron')).json.serviceAccountRoles).toEqual([]);
});

test('a realm takes 20 webhooks, and no more', async () => {
  const webhook = { url: await deadEndpoint(), secret: `whsec_${'a'.repeat(32)}` };
  const { api } = await tenant({
    webhooks: Object.fromEntries(Array.from({ length: 19 }, (_, n) => [`w${n}`, webhook])),
  });
  expect((await api('PUT', '/webhooks/last', webhook)).json).toMatchObject({
    origin: new URL(webhook.url).origin,
    settings: { url: null, secret: null },
  });
  expect(refusal(await api('PUT', '/webhooks/more', webhook))).toEqual([409, 'realm_full']);
});

test('realms are found by the start of their name, in any letter case', async () => {
  for (const name of ['ZED', 'Zee', 'zed-1', 'zee']) await apiOf(name)('PUT', '', ES256);
  const first = (await admin(ballast.urls, 'GET', '/realms?search=Zed&limit=1')).json;
  const second = (await admin(ballast.urls, 'GET', `/realms?search=zed&cursor=${first.next}`)).json;
  expect([first, second]).toMatchObject([{ items: [{ name: 'ZED' }] }, { items: [{ name: 'zed-1' }], next: null }]);
});
