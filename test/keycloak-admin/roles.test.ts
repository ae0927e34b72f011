import { beforeAll, describe, expect, test } from 'vitest';
import { exportFile, realm, runImport } from '../keycloak/exports.js';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { type AdminCall, adminAs, callerWith, createdId, robot } from './admin-api.js';

let ballast: InProcess;
let call: AdminCall;
let shop: string;

beforeAll(async () => {
  const acme = {
    keycloakAdminApi: true,
    tokens: { algorithm: 'ES256' },
    roles: [{ name: 'filed', description: 'From the file', attributes: { tier: 'gold' } }],
    groups: [{ name: 'filed', roles: ['filed'] }],
    clients: {
      boss: robot('realm-admin'),
      desk: robot('manage-users'),
      apps: robot('manage-clients'),
      auditor: robot('view-realm'),
    },
  };
  ballast = await startInProcess({ realms: { acme } }, 'identity');
  call = await adminAs(ballast.urls, 'acme', 'boss');
  shop = (await own('POST', '/clients', { id: 'shop' })).json.uid;
});

function own(method: string, path: string, json?: unknown) {
  return admin(ballast.urls, method, `/realms/acme${path}`, json);
}

async function get(path: string, caller = call) {
  const { status, json, text } = await caller('GET', path);
  expect(status, text).toBe(200);
  return json;
}

async function send(method: string, path: string, json?: unknown): Promise<void> {
  const { status, text } = await call(method, path, json);
  expect(status, text).toBe(204);
}

async function namesAt(path: string, caller = call): Promise<string[]> {
  return (await get(path, caller)).map(({ name, username }) => name ?? username);
}

async function newRole(name: string, at = '/roles') {
  expect(createdId(await call('POST', at, { name }))).toBe(name);
  return get(`${at}/${encodeURIComponent(name)}`);
}

async function newGroup(name: string, parent?: string, more?: object): Promise<string> {
  return createdId(await call('POST', parent ? `/groups/${parent}/children` : '/groups', { name, ...more }));
}

async function newUser(username: string, more?: object): Promise<string> {
  return (await own('POST', '/users', { username, ...more })).json.id;
}

test.each(['/roles', '/groups'])('a misspelt key is refused at %s', async (path) => {
  expect(await call('POST', path, { name: 'typo', atributes: { floor: ['2'] } })).toMatchObject({
    status: 400,
    json: { errorMessage: expect.stringContaining('the unknown key atributes') },
  });
});

describe('a role', () => {
  test('keeps its description and attributes, in both APIs', async () => {
    await call('POST', '/roles', { name: 'chief / editor', description: 'Edits', attributes: { desk: ['news'] } });
    const role = await get('/roles/chief%20%2F%20editor');
    expect(role).toMatchObject({ description: 'Edits', attributes: { desk: ['news'] }, clientRole: false });
    await send('PUT', `/roles-by-id/${role.id}`, {
      name: 'chief',
      description: null,
      attributes: { floor: ['2'], desk: [] },
    });
    const { json: shown } = await own('GET', '/roles/chief');
    expect([shown.uid, shown.description, shown.attributes]).toEqual([role.id, 'Edits', { floor: ['2'] }]);
    expect(await namesAt('/roles?search=EDITS')).toEqual(['chief']);

    await own('PATCH', '/roles/chief', { description: null, attributes: {} });
    expect(await get('/roles/chief')).toEqual({ ...role, name: 'chief', description: undefined, attributes: {} });
  });

  test("is refused in Keycloak's words", async () => {
    await newRole('twice');
    await newRole('shop:posing');
    expect((await call('POST', '/roles', { name: 'twice' })).json.errorMessage).toBe(
      'Role with name twice already exists',
    );
    expect(await call('POST', '/roles', {})).toMatchObject({ status: 400, json: { error: 'role has no name' } });
    expect((await call('PUT', '/roles/twice', { name: 'filed' })).status).toBe(409);
    expect((await call('GET', `/clients/${shop}/roles/posing`)).json.error).toBe('Could not find role');
    expect((await call('GET', '/clients/none/roles')).json.error).toBe('Could not find client');
  });

  test('of the file can be sent back, but not changed', async () => {
    const filed = await get('/roles/filed');
    await send('PUT', '/roles/filed', filed);
    for (const method of ['PUT', 'DELETE']) {
      const refused = await call(method, '/roles/filed', { ...filed, description: 'Mine' });
      expect(refused).toMatchObject({ status: 409, json: { errorMessage: expect.stringContaining('config file') } });
    }
  });

  test('includes others, and is taken from all its holders when it is deleted', async () => {
    const [reader, publish] = [await newRole('reader'), await newRole('publish', `/clients/${shop}/roles`)];
    await call('POST', '/roles', { name: 'editor', composite: true, composites: { realm: ['reader'] } });
    await send('POST', '/roles/editor/composites', [publish]);
    expect(await namesAt('/roles/editor/composites')).toEqual(['reader', 'publish']);
    expect(await namesAt('/roles/editor/composites/realm')).toEqual(['reader']);
    expect(await get(`/roles/editor/composites/clients/${shop}`)).toMatchObject([
      { id: publish.id, containerId: shop },
    ]);

    const [ada, group] = [await newUser('ada', { roles: ['reader'] }), await newGroup('readers')];
    await send('POST', `/groups/${group}/role-mappings/realm`, [reader]);
    expect(await get('/roles/reader/users')).toMatchObject([{ username: 'ada', access: { manage: true } }]);
    expect(await namesAt('/roles/reader/groups')).toEqual(['readers']);
    await send('DELETE', '/roles/reader');
    await newRole('reader');
    expect(await namesAt('/roles/editor/composites')).toEqual(['publish']);
    expect([await get(`/users/${ada}/role-mappings`), await get(`/groups/${group}/role-mappings`)]).toEqual([{}, {}]);
  });

  test('needs the permission of its container', async () => {
    const [desk, apps, auditor] = await Promise.all(
      ['desk', 'apps', 'auditor'].map((id) => adminAs(ballast.urls, 'acme', id)),
    );
    const [ofRealm, ofClient] = [await newRole('plain'), await newRole('clerk', `/clients/${shop}/roles`)];
    const statuses = (method: string, path: string, json?: unknown) =>
      Promise.all([desk, apps, auditor].map(async (caller) => (await caller(method, path, json)).status));
    expect(await statuses('GET', `/roles-by-id/${ofRealm.id}`)).toEqual([403, 403, 200]);
    expect(await statuses('PUT', `/roles-by-id/${ofClient.id}`, ofClient)).toEqual([403, 204, 403]);
    expect(await statuses('GET', '/roles')).toEqual([200, 403, 200]);
    expect(await statuses('GET', '/roles?briefRepresentation=false')).toEqual([403, 403, 200]);
    expect(await statuses('GET', '/roles/plain/users')).toEqual([403, 403, 403]);
    expect(await statuses('POST', `/roles-by-id/${ofClient.id}/composites`, [ofRealm])).toEqual([403, 403, 403]);
  });
});

describe('role mappings', () => {
  test('are direct, in effect or available, and change all together or not at all', async () => {
    const at = `/clients/${(await own('POST', '/clients', { id: 'wiki' })).json.uid}`;
    const [view, edit, purge] = [
      await newRole('view', `${at}/roles`),
      await newRole('edit', `${at}/roles`),
      await newRole('purge', `${at}/roles`),
    ];
    await send('POST', `${at}/roles/edit/composites`, [view]);
    const parent = await newGroup('janitors');
    const child = await newGroup('night', parent);
    await send('POST', `/groups/${parent}/role-mappings${at}`, [purge]);
    expect(await namesAt(`/groups/${child}/role-mappings${at}/composite`)).toEqual(['purge']);

    const mappings = `/users/${await newUser('bob', { groups: ['janitors/night'] })}/role-mappings`;
    expect((await call('POST', mappings + at, [view, { ...purge, id: 'stale' }])).json.error).toBe('Role not found');
    expect((await call('POST', `${mappings}/realm`, [view])).status).toBe(404);
    await send('POST', mappings + at, [edit]);
    expect(await get(mappings)).toMatchObject({
      clientMappings: { wiki: { client: 'wiki', mappings: [{ id: edit.id }] } },
    });
    expect(await namesAt(`${mappings}${at}/composite`)).toEqual(['edit', 'purge', 'view']);
    expect(await namesAt(`${mappings}${at}/available`)).toEqual(['purge', 'view']);
    await send('DELETE', mappings + at, []);
    expect(await namesAt(mappings + at)).toEqual(['edit']);
    await send('DELETE', mappings + at);
    expect(await namesAt(mappings + at)).toEqual([]);
  });

  test("of a service account include its client's", async () => {
    const [first, second] = [await newRole('first'), await newRole('second')];
    const client = { id: 'cron', generateSecret: true, grants: ['client_credentials'], serviceAccountRoles: ['first'] };
    const mappings = `/users/${(await own('POST', '/clients', client)).json.serviceAccountId}/role-mappings/realm`;
    await send('POST', mappings, [second]);
    expect(await namesAt(mappings)).toEqual(['first', 'second']);
    await send('DELETE', mappings, [first, second]);
    expect(await namesAt(`${mappings}/composite`)).toEqual([]);
  });
});

describe('groups', () => {
  const tree = (groups): unknown[] =>
    groups.map(({ name, subGroups }) => (subGroups.length > 0 ? { [name]: tree(subGroups) } : name));

  test('are found by name, attribute and path, with those above them', async () => {
    const eng = await newGroup('eng');
    const web = await newGroup('web', eng, { attributes: { floor: ['3'] }, description: 'Sites' });
    await newGroup('deep-web', web);
    await newGroup('api', eng);
    expect(tree(await get('/groups?search=W*B'))).toEqual([{ eng: [{ web: ['deep-web'] }] }]);
    expect(tree(await get('/groups?search=web&exact=true'))).toEqual([{ eng: ['web'] }]);
    expect(tree(await get('/groups?search=web&populateHierarchy=false'))).toEqual(['deep-web', 'web']);
    expect(tree(await get('/groups?q=floor:3'))).toEqual([{ eng: ['web'] }]);
    expect(await get('/groups')).toContainEqual(expect.objectContaining({ id: eng, subGroupCount: 2, subGroups: [] }));
    expect(await get('/groups/count?search=web')).toEqual({ count: 2 });
    expect(await namesAt(`/groups/${eng}/children?first=1`)).toEqual(['web']);
    for (const path of ['eng/web', '%2Feng%2Fweb']) {
      expect(await get(`/group-by-path/${path}`)).toMatchObject({ id: web, parentId: eng, description: 'Sites' });
    }
    expect((await call('POST', `/groups/${eng}/children`, { name: 'api' })).status).toBe(409);
  });

  test('move with their members, and are deleted with those below', async () => {
    const [sales, world] = [await newGroup('sales'), await newGroup('world')];
    const emea = await newGroup('EU/UK', sales);
    const city = await newGroup('leeds', emea);
    const cy = await newUser('cy', { groups: ['sales/EU/UK/leeds'] });
    await send('POST', `/groups/${world}/children`, { id: emea, name: 'EU/UK' });
    await send('PUT', `/groups/${emea}`, { name: 'EU/EEA' });
    expect(await get(`/groups/${emea}`)).toMatchObject({ name: 'EU/EEA', parentId: world });
    expect((await get(`/groups/${city}`)).path).toBe('/world/EU/EEA/leeds');
    expect(await namesAt(`/groups/${city}/members`)).toEqual(['cy']);
    expect((await call('POST', `/groups/${city}/children`, { id: world, name: 'world' })).status).toBe(400);

    await send('DELETE', `/groups/${world}`);
    expect((await call('GET', `/groups/${city}`)).json.error).toBe('Could not find group by id');
    expect((await own('GET', `/users/${cy}`)).json.groups).toEqual([]);
  });
});

describe('in a realm that the file does not manage', () => {
  const operatorIn = (name: string) => callerWith(ballast.urls.management, name, SECRETS.BALLAST_ADMIN_TOKEN);

  test('a stand-in for the default role edits defaultRoles, and a declaration keeps the roles that it names', async () => {
    const declared = {
      tokens: { algorithm: 'ES256' },
      roles: ['member'],
      groups: [{ name: 'all', roles: ['member'] }],
    };
    await admin(ballast.urls, 'PUT', '/realms/globex', declared);
    const globex = operatorIn('globex');
    const { defaultRole } = await get('', globex);
    await globex('POST', `/roles-by-id/${defaultRole.id}/composites`, [await get('/roles/member', globex)]);
    expect(await namesAt('/roles/default-roles-globex/composites', globex)).toEqual(['member']);
    expect((await admin(ballast.urls, 'GET', '/realms/globex/settings')).json.defaultRoles).toEqual(['member']);
    expect((await globex('DELETE', '/roles/default-roles-globex')).status).toBe(400);
    expect((await globex('DELETE', '/roles/member')).status).toBe(409);
  });

  test('an import brings descriptions and attributes, and roles that must stay', async () => {
    const roles = { realm: [{ name: 'staff', description: 'Paid', attributes: { grade: ['4'] } }] };
    const exported = realm('moved', {
      defaultSignatureAlgorithm: 'ES256',
      roles,
      groups: [{ name: 'eng', description: 'Builds' }],
    });
    await runImport(ballast.installation, exportFile(exported));
    const moved = operatorIn('moved');
    expect(await get('/roles/staff', moved)).toMatchObject(roles.realm[0]);
    expect(await get('/groups', moved)).toMatchObject([{ description: 'Builds' }]);
    expect((await moved('DELETE', '/roles/default-roles-moved')).status).toBe(400);
    expect((await moved('DELETE', '/roles/offline_access')).status).toBe(409);
  });
});
