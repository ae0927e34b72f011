import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { apiKey } from '../api-management/fixture.js';
import { checkPassword, passwordServer } from '../delegation/tenant.js';
import { PASSWORD } from '../identity/acme.js';
import { App } from '../support/app.js';
import { Installation, type Urls } from '../support/command.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { type Api, apiOf, ES256, make, newTenant, oneByOne, refusal } from './tenants.js';

const SECRET = 'a-secret-of-at-least-32-characters';
const APP = { id: 'app', secret: SECRET, grants: ['password', 'client_credentials'] };
const PROVIDER = { type: 'oidc', issuer: 'http://127.0.0.1:1', clientId: 'ballast' };

let urls: Urls;
beforeAll(async () => {
  const route = { upstream: await serveEcho(), realm: 'gated' };
  const installation = await Installation.create({
    realms: { acme: { ...ES256, roles: ['staff', 'other'], groups: ['eng/web'] }, gated: ES256 },
    gateway: {
      routes: [
        { ...route, path: '/who', clients: ['app'], account: ['roles', 'groups'] },
        { ...route, path: '/authors', roles: ['author'], consumers: ['partner'] },
      ],
    },
  });
  urls = installation.urls;
  await installation.start();
});

const named = (...names: string[]) => names.map((name) => ({ name }));
const read = async (api: Api, path: string) => (await api('GET', path)).json;
const namesIn = async (api: Api, path: string) => (await oneByOne(api, path)).map(({ name }) => name);
const usernamesIn = async (api: Api, path: string) => (await oneByOne(api, path)).map(({ username }) => username);

test('whatever names a role or a group follows its rename, and the old name made again inherits nothing', async () => {
  const api = apiOf(urls, 'gated');
  const [role] = await make(api, '/roles', { name: 'editor' }, { name: 'chief', includes: ['editor'] });
  const [group] = await make(api, '/groups', { name: 'press', roles: ['editor'] }, { name: 'press/desk' });
  await make(api, '/clients', { ...APP, allowedRoles: ['editor'], serviceAccountRoles: ['editor'] });
  const [{ key }] = await make(api, '/consumers', { name: 'partner', roles: ['editor'] });
  await api('PUT', '/identity-providers/corp', { ...PROVIDER, rules: [{ roles: ['editor'], groups: ['press/desk'] }] });
  await api('PUT', '/client-scopes/write', { roles: ['editor'] });
  const [ada] = await make(api, '/users', {
    username: 'ada',
    password: PASSWORD,
    roles: ['editor'],
    groups: ['press/desk'],
  });
  const signIn = async () =>
    (await new App(urls, 'gated', 'app', SECRET).passwordGrant('ada', PASSWORD)).json.access_token;
  let token = await signIn();
  const seen = async () => {
    const { headers } = (await send(`${urls.gateway}/who`, { headers: bearer(token) })).json;
    const { status } = await send(`${urls.gateway}/authors`, { headers: apiKey(key) });
    return [headers?.['x-user-roles'], headers?.['x-user-groups'], status];
  };
  await expect.poll(seen).toEqual(['editor', 'press/desk', 403]);

  expect((await api('PATCH', '/roles/editor', { name: 'author' })).json).toEqual({
    ...role,
    id: 'author',
    name: 'author',
  });
  // A bearer token opens no more than it names, so the new name needs a new token.
  await expect.poll(seen).toEqual(['', 'press/desk', 200]);
  token = await signIn();
  expect(await seen()).toEqual(['author', 'press/desk', 200]);
  expect((await api('PATCH', '/groups/press', { name: 'media/news' })).json).toEqual({
    ...group,
    name: 'media/news',
    roles: ['author'],
  });
  await expect.poll(seen).toEqual(['author', 'media/news/desk', 200]);

  expect(refusal(await api('GET', '/roles/editor'))).toEqual([404, 'unknown_role']);
  const [again] = await make(api, '/roles', { name: 'editor' });
  await make(api, '/groups', { name: 'press/desk' });
  expect(again.uid).not.toBe(role.uid);
  for (const path of ['/roles/editor/holders', '/roles/editor/references', '/groups/press%2Fdesk/members']) {
    expect((await read(api, path)).items).toEqual([]);
  }
  expect(decodeJwt(await signIn()).realm_access).toEqual({ roles: ['author'] });
  expect(await read(api, `/users/${ada.id}`)).toMatchObject({ roles: ['author'], groups: ['media/news/desk'] });
  expect(await read(api, '/clients/app')).toMatchObject({ allowedRoles: ['author'], serviceAccountRoles: ['author'] });
  expect((await read(api, '/roles/chief')).includes).toEqual(['author']);
  expect((await read(api, '/client-scopes/write')).settings).toEqual({ roles: ['author'] });
  expect((await read(api, '/identity-providers/corp')).settings.rules).toMatchObject([
    { roles: ['author'], groups: ['media/news/desk'] },
  ]);
});

test("settings follow a rename, a client's role stays its client's, and two names can be swapped", async () => {
  const { api } = await newTenant(urls);
  await make(api, '/clients', APP);
  const [first] = await make(api, '/roles', ...named('a', 'b'), { name: 'read', client: 'app' });
  await api('PATCH', '/settings', { defaultRoles: ['a'], secondFactor: { roles: ['app:read'] }, scim: { role: 'b' } });
  for (const [id, name] of [
    ['a', 'spare'],
    ['b', 'a'],
    ['spare', 'b'],
    ['app:read', 'view'],
  ]) {
    expect((await api('PATCH', `/roles/${id}`, { name })).status).toBe(200);
  }
  expect((await read(api, '/roles/b')).uid).toBe(first.uid);
  expect(await read(api, '/roles/app:view')).toMatchObject({ name: 'view', client: 'app' });
  expect(await read(api, '/settings')).toMatchObject({
    defaultRoles: ['b'],
    secondFactor: { roles: ['app:view'] },
    scim: { role: 'a' },
  });
  expect(await make(api, '/users', { username: 'ada' })).toMatchObject([{ roles: ['b'] }]);
});

test('a moved group takes its subtree along, and changes which roles its members inherit', async () => {
  const { api } = await newTenant(urls, { roles: ['x', 'y'] });
  await make(api, '/groups', { name: 'a', roles: ['x'] }, { name: 'b', roles: ['y'] }, { name: 'a/c/d/e' });
  const [{ id }] = await make(api, '/users', { username: 'ada', groups: ['a/c/d'] });
  for (const [from, name, roles] of [
    ['a%2Fc', 'b/c', ['y']],
    ['b%2Fc', 'top', []],
    ['top', 'a/c', ['x']],
  ]) {
    await api('PATCH', `/groups/${from}`, { name });
    expect(await namesIn(api, '/groups')).toEqual(['a', 'b', name, `${name}/d`, `${name}/d/e`].sort());
    expect(await namesIn(api, `/users/${id}/roles`)).toEqual(roles);
  }
  expect([(await api('DELETE', '/groups/b')).status, (await api('DELETE', '/groups/a')).status]).toEqual([204, 409]);
});

test('a rename is refused where it would collide, loop or be undone, and then changes nothing', async () => {
  const { api } = await newTenant(urls, { roles: ['declared'] });
  await make(api, '/roles', ...named('a', 'b', 'c'));
  await make(api, '/groups', ...named('g/h', 'taken', `long/${'x'.repeat(250)}`));
  const before = await read(api, '/groups');
  for (const [path, body, expected] of [
    ['/roles/a', { name: 'b' }, [409, 'role_exists']],
    ['/roles/a', { name: '..' }, [400, 'invalid_input']],
    ['/roles/a', { name: 'new', includes: ['none'] }, [400, 'invalid_input']],
    ['/roles/declared', { name: 'new' }, [409, 'declared']],
    ['/groups/g', { name: 'taken' }, [409, 'group_exists']],
    ['/groups/g', { name: 'g/h/i' }, [400, 'invalid_input']],
    ['/groups/long', { name: 'longer' }, [400, 'invalid_input']],
    ['/groups/none', { name: 'new' }, [404, 'unknown_group']],
  ]) {
    expect(refusal(await api('PATCH', path, body)), JSON.stringify(body)).toEqual(expected);
  }
  expect(await read(api, '/groups')).toEqual(before);
  for (const path of ['/roles/staff', '/groups/eng']) {
    expect(refusal(await apiOf(urls, 'acme')('PATCH', path, { name: 'mine' }))).toEqual([409, 'managed_by_file']);
  }
  const rivals = await Promise.all(['a', 'b', 'c'].map((id) => api('PATCH', `/roles/${id}`, { name: 'one' })));
  expect(rivals.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
});

test('a repeated POST gives what it made, under its present name', async () => {
  const { api } = await newTenant(urls);
  const post = () => api('POST', '/roles', { name: 'a' }, { 'idempotency-key': 'once' });
  const { uid } = (await post()).json;
  await api('PATCH', '/roles/a', { name: 'b' });
  await make(api, '/roles', { name: 'a' });
  expect((await post()).json).toMatchObject({ uid, name: 'b' });
});

test('members, holders and what gives a role are listed by pages', async () => {
  const { api } = await newTenant(urls, { roles: ['a'] });
  await make(api, '/roles', { name: 'b', includes: ['a'] });
  const [group] = await make(api, '/groups', { name: 'g', roles: ['a'] }, { name: 'g/h' });
  const [app] = await make(api, '/clients', { ...APP, serviceAccountRoles: ['a'], roleScope: ['a'] });
  await make(api, '/consumers', { name: 'partner', roles: ['a'] });
  await make(api, '/users', ...['cy', 'ada'].map((username) => ({ username, roles: ['a'], groups: ['g'] })), {
    username: 'bob',
    roles: ['b'],
    groups: ['g/h'],
  });
  await api('PATCH', '/settings', { defaultRoles: ['a'] });
  await api('PUT', `/users/${app.serviceAccountId}/roles/a`);

  expect(await usernamesIn(api, '/groups/g/members')).toEqual(['ada', 'cy']);
  expect(await usernamesIn(api, '/roles/a/holders')).toEqual(['ada', 'cy']);
  expect(await usernamesIn(api, '/roles/a/holders?serviceAccounts=true')).toEqual(['service-account-app']);
  expect((await read(api, '/roles/a/holders?limit=1&count=true')).count).toBe(2);
  expect(await oneByOne(api, '/roles/a/references')).toMatchObject([
    { kind: 'settings', keys: ['defaultRoles'] },
    { kind: 'clients', name: 'app', keys: ['roleScope', 'serviceAccountRoles'] },
    { kind: 'consumers', name: 'partner', keys: ['roles'] },
    { kind: 'groups', name: 'g', uid: group.uid, keys: ['roles'] },
    { kind: 'roles', name: 'b', keys: ['includes'] },
  ]);
  expect(await oneByOne(api, '/groups/g/references')).toEqual([]);
  expect(refusal(await api('GET', '/groups/none/members'))).toEqual([404, 'unknown_group']);
  expect((await read(api, `/users/${app.serviceAccountId}/roles`)).items).toMatchObject([
    { id: 'a', sources: [{ type: 'direct' }, { type: 'client', client: 'app' }] },
  ]);
});

test("a user's roles each say where they come from", async () => {
  const server = await passwordServer(checkPassword(() => ({ roles: ['told'], groups: ['eng/web'] })));
  const { name, api } = await newTenant(urls, {
    delegate: { type: 'http', endpoints: [server.url] },
    roles: ['told', 'own', { name: 'staff', includes: ['app:read'] }],
    groups: [{ name: 'eng', roles: ['staff'] }, 'eng/web', { name: 'ops', roles: ['staff'] }],
    clients: { app: { secret: SECRET, grants: ['password'], roles: [{ name: 'read', includes: ['staff'] }] } },
  });
  expect((await new App(urls, name, 'app', SECRET).passwordGrant('ada', PASSWORD)).status).toBe(200);
  const user = `/users/${(await read(api, '/users')).items[0].id}`;
  await api('PUT', `${user}/roles/own`);
  await api('PUT', `${user}/groups/ops`);
  const givenBy = [{ type: 'delegate' }];
  expect(await oneByOne(api, `${user}/roles`)).toEqual([
    { id: 'app:read', name: 'read', client: 'app', sources: [{ type: 'role', role: 'staff' }] },
    { id: 'own', name: 'own', client: null, sources: [{ type: 'direct', givenBy: [] }] },
    {
      id: 'staff',
      name: 'staff',
      client: null,
      sources: [
        { type: 'group', group: 'eng', memberOf: 'eng/web', givenBy },
        { type: 'group', group: 'ops', memberOf: 'ops', givenBy: [] },
        { type: 'role', role: 'app:read' },
      ],
    },
    { id: 'told', name: 'told', client: null, sources: [{ type: 'direct', givenBy }] },
  ]);
});

test("a provisioned group is still SCIM's after a move, and says so", async () => {
  const { name, api } = await newTenant(urls, { roles: ['directory', 'staff'], scim: { role: 'directory' } });
  const [{ key }] = await make(api, '/consumers', { name: 'entra', roles: ['directory'] });
  const scim = async (method: string, path: string, json?: object) =>
    (await send(`${urls.identity}/realms/${name}/scim/v2${path}`, { method, json, headers: bearer(key) })).json;
  const { id } = await scim('POST', '/Users', { userName: 'ada' });
  const group = await scim('POST', '/Groups', { displayName: 'Sales' });
  await api('PATCH', '/groups/scim%2FSales', { name: 'sales', roles: ['staff'] });
  await scim('PUT', `/Groups/${group.id}`, { displayName: 'Sales', members: [{ value: id }] });
  expect((await read(api, `/users/${id}/roles`)).items).toMatchObject([
    { id: 'staff', sources: [{ type: 'group', group: 'sales', givenBy: [{ type: 'scim' }] }] },
  ]);
});

test('one role or group is given or taken at a time, twice over and in parallel', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  const { api } = await newTenant(urls, { roles: names, groups: [...names, { name: 'declared', roles: ['a'] }] });
  const [{ id }] = await make(api, '/users', { username: 'ada' });
  await make(api, '/roles', { name: 'all' });
  for (const [owner, list] of [
    [`/users/${id}`, 'roles'],
    [`/users/${id}`, 'groups'],
    ['/groups/a', 'roles'],
    ['/roles/all', 'includes'],
  ]) {
    const each = async (method: string, members: string[]) => {
      const replies = await Promise.all([...members, ...members].map((one) => api(method, `${owner}/${list}/${one}`)));
      expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([204]));
      return (await read(api, owner))[list];
    };
    expect(await each('PUT', names)).toEqual(names);
    expect(await each('DELETE', ['a', 'c'])).toEqual(['b', 'd', 'e']);
    expect((await api('PUT', `${owner}/${list}/none`)).status).toBe(404);
  }
  expect(refusal(await api('PUT', '/users/none/roles/a'))).toEqual([404, 'unknown_user']);
  expect(refusal(await api('DELETE', '/groups/declared/roles/a'))).toEqual([409, 'declared']);
  expect(refusal(await apiOf(urls, 'acme')('PUT', '/roles/staff/includes/other'))).toEqual([409, 'managed_by_file']);
});

test('giving one more stops at the limit, also in parallel', async () => {
  // A directory's groups need not exist, which spares making so many.
  const groups = Array.from({ length: 4999 }, (_, index) => `g${index}`);
  const server = await passwordServer(checkPassword(() => ({ groups })));
  const { name, api } = await newTenant(urls, {
    delegate: { type: 'http', endpoints: [server.url] },
    groups: ['a', 'b'],
    clients: { app: { secret: SECRET, grants: ['password'] } },
  });
  await new App(urls, name, 'app', SECRET).passwordGrant('ada', PASSWORD);
  const [{ id }] = (await read(api, '/users')).items;
  const replies = await Promise.all(['a', 'b'].map((group) => api('PUT', `/users/${id}/groups/${group}`)));
  expect(replies.map(refusal).sort()).toEqual([
    [204, undefined],
    [409, 'too_many_groups'],
  ]);
});

test('a client scope is set, reaches tokens, and stays while a client names it', async () => {
  const { name, api } = await newTenant(urls);
  const [path, scope] = [`/client-scopes/${encodeURIComponent('api://orders/read')}`, 'api://orders/read'];
  const made = await api('PUT', path, { audience: ['orders'] }, { 'if-none-match': '*' });
  expect(made).toMatchObject({
    status: 201,
    json: { name: scope, managedBy: 'api', settings: { audience: ['orders'] } },
  });
  await make(api, '/clients', { ...APP, defaultScopes: [scope] });
  const audience = async () => {
    const { json } = await new App(urls, name, 'app', SECRET).post('token', { grant_type: 'client_credentials' });
    return [decodeJwt(json.access_token).aud].flat();
  };
  expect(await audience()).toContain('orders');
  expect((await api('PUT', path, { audience: ['billing'] })).json.uid).toBe(made.json.uid);
  expect(await audience()).toContain('billing');

  expect(refusal(await api('PUT', '/client-scopes/openid', {}))).toEqual([400, 'invalid_input']);
  expect(refusal(await api('DELETE', path))).toEqual([409, 'in_use']);
  expect(await namesIn(api, `${path}/references`)).toEqual(['app']);
  await api('PATCH', '/clients/app', { defaultScopes: null });
  expect((await api('DELETE', path)).status).toBe(204);
  expect(await namesIn(api, '/client-scopes')).toEqual([]);
});

test('a rename that would loosen a rule, or move too many, is refused', async () => {
  const groups = Array.from({ length: 2001 }, (_, index) => `top/${index}`);
  const { api } = await newTenant(urls, { groups });
  await api('PUT', '', ES256);
  await make(api, '/roles', { name: 'offline_access' });
  expect(refusal(await api('PATCH', '/roles/offline_access', { name: 'offline' }))).toEqual([409, 'in_use']);
  expect(refusal(await api('PATCH', '/groups/top', { name: 'peak' }))).toEqual([409, 'too_many_below']);
  expect((await api('DELETE', '/groups/top%2F0')).status).toBe(204);
  expect((await api('PATCH', '/groups/top', { name: 'peak' })).status).toBe(200);
  expect((await api('GET', '/groups/peak%2F2000')).status).toBe(200);
});

test('a resource names at most 10,000 others', async () => {
  const { api } = await newTenant(urls, { roles: ['a'] });
  const patch = (count: number) => api('PATCH', '/settings', { defaultRoles: Array(count).fill('a') });
  expect([refusal(await patch(10_001)), refusal(await patch(10_000))]).toEqual([
    [400, 'invalid_input'],
    [200, undefined],
  ]);
});

test("a scope that leaves a declaration is taken from the API's clients, and not left open to everyone", async () => {
  const { api } = await newTenant(urls, { roles: ['editor'], clientScopes: { write: { roles: ['editor'] } } });
  await make(api, '/clients', { id: 'app', scopes: ['write', 'plain'] });
  await api('PUT', '', { ...ES256, roles: ['editor'] });
  expect((await api('GET', '/clients/app')).json.scopes).toEqual(['plain']);
  const again = () => api('PATCH', '/clients/app', { scopes: ['write'] });
  expect((await again()).json.detail).toContain('"write" was deleted');
  await api('PUT', '/client-scopes/write', {});
  expect((await again()).status).toBe(200);
});
