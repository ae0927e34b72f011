/** A directory and an admin work on the same groups, and neither knows of the other. */
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { totalsKind } from '../../src/realms/kinds/resources.js';
import { SqliteEngine } from '../../src/store/engines/sqlite.js';
import { admin } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';
import { adding, Directory, refusal, removing } from './directory.js';

const TENANT = { tokens: { algorithm: 'ES256' }, roles: ['provisioner', 'builder'], scim: { role: 'provisioner' } };
const BUILDERS = { name: 'scim/Builders', roles: ['builder'] };
const CROWDED = { ...TENANT, groups: ['bystander', 'scim/bystander'] };
const ballast = await startInProcess(
  { realms: { filed: { ...TENANT, groups: [BUILDERS] }, crowded: CROWDED } },
  'identity',
);
let realms = 0;

async function tenantOf(realm: string) {
  const directory = await Directory.connect(ballast.urls, realm);
  const ada = await directory.addUser();
  return {
    directory,
    ada,
    addGroup: (name: string) => directory.addGroup(name, { members: [{ value: ada.id }] }),
    groupsOf: async (user) => (await directory.account(user)).groups,
    group: (method: string, path: string, json?: object) =>
      directory.api(method, `/groups/${encodeURIComponent(path)}`, json),
  };
}

async function newTenant(more: object = {}) {
  const realm = `tenant${realms++}`;
  await admin(ballast.urls, 'PUT', `/realms/${realm}`, { ...TENANT, ...more });
  return tenantOf(realm);
}

test("the directory reads back its own list, and only the user's record makes a member", async () => {
  const { directory, ada, addGroup, groupsOf } = await newTenant();
  const [eng, bob] = [await addGroup('Eng'), await directory.addUser()];
  await directory.api('PATCH', `/users/${ada.id}`, { groups: [] });
  await directory.api('PATCH', `/users/${bob.id}`, { groups: ['scim/Eng'] });
  expect(await directory.membersOf(eng)).toEqual([ada.id]);

  await directory.call('PUT', eng.path, { displayName: 'Eng', members: [{ value: ada.id }] });
  expect([await groupsOf(ada), await groupsOf(bob)]).toEqual([[], ['scim/Eng']]);
  await directory.patch(eng.path, adding(ada), removing(bob));
  expect([await groupsOf(ada), await groupsOf(bob)]).toEqual([['scim/Eng'], []]);
});

describe('a provisioned group that an admin', () => {
  test.each(['scim/Platform', 'staff/Eng'])("renames to %s is still the directory's", async (name) => {
    const { directory, ada, addGroup, groupsOf, group } = await newTenant();
    const [eng, bob] = [await addGroup('Eng'), await directory.addUser()];
    expect((await group('PATCH', 'scim/Eng', { name, roles: ['builder'] })).status).toBe(200);
    await directory.patch(eng.path, adding(bob), removing(ada));
    expect((await directory.get(eng.path)).json).toMatchObject({ displayName: 'Eng', members: [{ value: bob.id }] });
    expect([await groupsOf(ada), await groupsOf(bob)]).toEqual([[], [name]]);
    expect(await directory.call('POST', '/Groups', { displayName: 'Eng' })).toMatchObject(refusal(409, 'uniqueness'));

    await directory.call('DELETE', eng.path);
    await addGroup('Eng');
    expect([await groupsOf(ada), await groupsOf(bob)]).toEqual([['scim/Eng'], []]);
    expect((await group('GET', 'scim/Eng')).json.roles).toEqual([]);
    expect((await group('GET', name)).json.roles).toEqual(['builder']);
  });

  test('renames is not shared with a new group of that name', async () => {
    const { ada, addGroup, groupsOf, group } = await newTenant();
    await addGroup('Eng');
    await group('PATCH', 'scim/Eng', { name: 'scim/Sales' });
    await addGroup('Sales');
    expect(await groupsOf(ada)).toEqual(['scim/Sales', 'scim/Sales (2)']);
  });

  test('deletes is made anew by the directory, with none of its roles or members', async () => {
    const { directory, ada, addGroup, groupsOf, group } = await newTenant();
    const eng = await addGroup('Eng');
    await group('PATCH', 'scim/Eng', { name: 'staff/Eng', roles: ['builder'] });
    expect((await group('DELETE', 'staff/Eng')).status).toBe(204);
    expect(await directory.patch(eng.path, adding(ada))).toMatchObject(refusal(404));
    expect((await directory.addGroup('Eng')).members).toEqual([]);
    expect([await groupsOf(ada), (await group('GET', 'scim/Eng')).json.roles]).toEqual([[], []]);
  });
});

test('the group scim can be renamed but not deleted, and new groups get a new one', async () => {
  const { directory, ada, addGroup, groupsOf, group } = await newTenant();
  const eng = await addGroup('Eng');
  expect((await group('DELETE', 'scim')).json.code).toBe('in_use');
  await group('PATCH', 'scim', { name: 'entra', roles: ['builder'] });
  await addGroup('Sales');
  expect(await groupsOf(ada)).toEqual(['entra/Eng', 'scim/Sales']);
  expect((await group('GET', 'scim')).json.roles).toEqual([]);
  await directory.call('DELETE', eng.path);
  expect([(await group('GET', 'entra/Eng')).status, await groupsOf(ada)]).toEqual([404, ['scim/Sales']]);
});

test("the realm's group outlives the directory's only while someone else has a use for it", async () => {
  const { directory, addGroup, groupsOf, group } = await newTenant();
  const names = ['Joined', 'Left', 'Parent'];
  const [bob, made] = [await directory.addUser(), await Promise.all(names.map(addGroup))];
  await group('PATCH', 'scim', { name: 'entra' });
  await directory.api('PATCH', `/users/${bob.id}`, { groups: ['entra/Joined', 'entra/Left'] });
  await directory.api('PATCH', `/users/${bob.id}`, { groups: ['entra/Joined'] });
  await directory.api('POST', '/groups', { name: 'entra/Parent/child' });
  for (const { path } of made) expect((await directory.call('DELETE', path)).status).toBe(204);
  const replies = await Promise.all(names.map((name) => group('GET', `entra/${name}`)));
  expect(replies.map(({ status }) => status)).toEqual([200, 404, 200]);
  expect(await groupsOf(bob)).toEqual(['entra/Joined']);
});

test("a group that the file declares stays the file's, and a prune deletes the directory's with it", async () => {
  const { directory, ada, addGroup, groupsOf, group } = await tenantOf('filed');
  await directory.call('DELETE', (await addGroup('Builders')).path);
  const [builders, sales] = [await addGroup('Builders'), await addGroup('Sales')];
  expect(await groupsOf(ada)).toEqual(['scim/Builders', 'scim/Sales']);
  expect((await group('GET', 'scim/Builders')).json).toMatchObject({ roles: ['builder'], managedBy: 'file' });

  ballast.installation.configure({ realms: { filed: TENANT, crowded: CROWDED } });
  await ballast.installation.run(['apply', '--prune']);
  expect(await directory.get(builders.path)).toMatchObject(refusal(404));
  expect([await directory.membersOf(sales), await groupsOf(ada)]).toEqual([[ada.id], ['scim/Sales']]);
});

test.each([
  ['10000', { counts: { groups: 10_000 }, bytes: 0 }],
  ['32 MB', { counts: {}, bytes: 32e6 }],
])('a realm at its limit of %s refuses a new group as invalid, and not as a duplicate', async (limit, totals) => {
  const { directory, addGroup } = await newTenant({ groups: [BUILDERS] });
  await ballast.writeBehind(directory.realm, (transaction) =>
    transaction.patch(totalsKind, 'totals', { totals: { ...totals, checksum: 0 } }),
  );
  const reply = await directory.call('POST', '/Groups', { displayName: 'Eng' });
  expect(reply).toMatchObject(refusal(400, 'invalidValue'));
  expect(reply.json.detail).toContain(limit);
  const builders = await addGroup('Builders');
  expect(await directory.idsWhere('displayName eq "Eng" or displayName eq "Builders"', '/Groups')).toEqual([
    builders.id,
  ]);
});

test("no request reads the realm's other groups, users or members", async () => {
  const { directory, ada, addGroup } = await tenantOf('crowded');
  const bystander = await directory.addUser({ userName: 'bystander' });
  const crowded = await directory.addGroup('Crowded', { members: [{ value: bystander.id }] });
  const spies = (['read', 'readPage'] as const).map((method) => vi.spyOn(SqliteEngine.prototype, method));
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
  });

  await directory.patch(crowded.path, adding(ada));
  await directory.patch(crowded.path, removing(ada));
  await directory.get('/Groups', { filter: 'displayName eq "Crowded"', excludedAttributes: 'members' });
  await directory.call('DELETE', (await addGroup('Eng')).path);
  await directory.call('DELETE', (await directory.addUser()).path);
  // Background work reads the audit log, which names everyone.
  const isOfRealm = (query: unknown) => /\b(resources|users|terms|scim_\w+)\b/.test(JSON.stringify(query));
  const reads = spies.flatMap(({ mock }) => mock.results.filter((_, index) => isOfRealm(mock.calls[index][0])));
  const rows = JSON.stringify(await Promise.all(reads.map(({ value }) => value)));
  expect(rows).toContain(ada.id);
  expect(rows).not.toMatch(new RegExp(`bystander|${bystander.id}`));
});
