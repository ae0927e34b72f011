import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { clientResource } from '../../src/config/resources/client.js';
import type { AnyDefinition } from '../../src/config/resources/definition.js';
import { groupResource } from '../../src/config/resources/group.js';
import { providerResource } from '../../src/config/resources/identity-provider.js';
import { roleResource } from '../../src/config/resources/role.js';
import { readOwnFacts } from '../../src/feed/realm-facts.js';
import { resourceKind } from '../../src/realms/kinds/resources.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { deleteByApi } from '../../src/realms/resources/delete.js';
import { managerOf } from '../../src/realms/resources/ownership.js';
import { writeResource } from '../../src/realms/resources/write.js';
import { applyFile } from '../../src/realms/setup/apply-file.js';
import { editResources, readResources } from '../../src/realms/setup/edit.js';
import { removeRealm } from '../../src/realms/setup/remove-realm.js';
import { reopenRealm } from '../../src/realms/setup/reopen-realm.js';
import { setMembership } from '../../src/realms/users/memberships.js';
import { openRealms } from '../../src/service/open-realms.js';
import { createLog } from '../../src/telemetry/log.js';
import { configFor, succeed } from '../backup/fixture.js';
import { Installation } from '../support/command.js';
import { newSqliteDatabase } from '../support/databases.js';
import { releasedFile } from './released.js';
import { APP, FILE } from './released-setups.js';

/** Migrates what the release wrote, and applies no file. @param changes SQL for the old format. */
async function upgraded(...changes: string[]) {
  const database = newSqliteDatabase();
  writeFileSync(database.location.sqlite, releasedFile('setups.db'));
  for (const change of changes) await database.sql(change);
  const installation = await Installation.create();
  const configOf = (file: object) => {
    installation.configure({ ...file, ...configFor(database) });
    return loadConfig(installation.file, 'all', installation.variables).config;
  };
  const logged: object[] = [];
  const log = createLog('error', { write: (line) => logged.push(JSON.parse(line)) });
  const options = { publicUrl: FILE.publicUrl, duty: 'command', log } as const;
  const { realms, close } = await openRealms(configOf(FILE), installation.variables, options);
  onTestFinished(close);
  return { database, installation, realms, logged, apply: (file: object) => applyFile(realms, configOf(file)) };
}

const breakSeal = (realm: string, place: string) => {
  const path = `'$.${place}.values[0].value.sealed'`;
  return `UPDATE realms SET fields = json_set(fields, ${path}, 'damaged') WHERE realm = '${realm}'`;
};

test('a damaged row is named and kept, and closes only its own realm, also after a restore', async () => {
  const { database, installation, realms, logged, apply } = await upgraded(
    "UPDATE roles SET fields = substr(fields, 1, 20) WHERE realm = 'imported' AND id = 'staff'",
    `UPDATE clients SET fields = '{"base":{}}' WHERE realm = 'imported' AND id = 'api'`,
    "UPDATE realms SET fields = 'null' WHERE realm = 'delegated'",
    breakSeal('tenant', 'edited.delegate'),
    breakSeal('left', 'declared'),
  );
  const damaged = [
    { realm: 'delegated', table: 'realms', id: 'delegated' },
    { realm: 'imported', table: 'clients', id: 'api' },
    { realm: 'imported', table: 'roles', id: 'staff' },
    { realm: 'left', table: 'realms', id: 'left' },
    { realm: 'tenant', table: 'realms', id: 'tenant' },
  ];
  expect(logged).toMatchObject(damaged);
  const [{ fields }] = await database.sql("SELECT fields FROM damaged_rows WHERE id = 'roles/staff'");
  expect(JSON.parse(fields).text.values[0].value).toBe('{"identity":{"values');
  expect(await database.countRows("resources WHERE realm = 'tenant' AND type = 'delegate'")).toBe(1);

  const closed = ['delegated', 'imported', 'left', 'tenant'];
  const report = await apply({ ...FILE, realms: { ...FILE.realms, imported: { roles: ['staff'] } } });
  expect(report).toMatchObject({ failed: [], unreachable: [] });
  const skipped = report.realms.filter(({ notes }) => notes[0]?.message.includes('is closed'));
  expect(skipped.map(({ realm }) => realm)).toEqual(closed);
  for (const name of closed) await expect(realms.get(name)).rejects.toThrow(`${name} is closed`);
  expect((await realms.get('filed')).roleGraph.roles.has('staff')).toBe(true);
  const facts = await readOwnFacts(realms, realms.shards.main, [...closed, 'filed']);
  expect([...facts].flatMap(([name, { enabled }]) => (enabled ? name : []))).toEqual(['filed']);

  const target = newSqliteDatabase();
  await succeed(installation, ['backup', join(installation.folder, 'file')]);
  installation.configure(configFor(target));
  await succeed(installation, ['restore', 'file']);
  expect(await target.countRows('damaged_rows')).toBe(damaged.length);

  // As if another site had sent its copy.
  const store = realms.shards.main.realm('imported');
  await store.transact((transaction) =>
    transaction.patch(resourceKind, 'roles/staff', { identity: { name: 'staff' }, uid: 'staff' }),
  );
  expect(await reopenRealm(store, realms.masterKey, false)).toMatchObject({
    kept: ['roles/staff'],
    deleted: expect.arrayContaining(['clients/api']),
  });
  expect((await realms.get('imported')).roleGraph.expand(['lead'])).toEqual(new Set(['lead', 'staff']));
  for (const name of ['left', 'tenant']) await removeRealm(realms, name, { withUsers: true, option: '' });
  expect(await database.sql('SELECT realm FROM damaged_rows WHERE deleted = 0')).toEqual([{ realm: 'delegated' }]);
});

const { customer } = FILE.templates;

test.each([
  ['is laid over it', { customer }, 'file'],
  ['clashes with it', { customer: { ...customer, roles: ['member', 'portal:viewer'] } }, 'file'],
  ['has left the file', {}, 'api'],
])(
  "a template's parts are protected, and the realm's own are free once the template %s",
  async (_, templates, manager) => {
    const { realms, apply } = await upgraded();
    const realm = await realms.get('tenant');
    const shared = [
      [clientResource, 'portal'],
      [providerResource, 'shared'],
      [roleResource, 'member'],
      [groupResource, 'teams'],
    ] as [AnyDefinition, string][];
    const remove = (definition: AnyDefinition, name: string) =>
      editResources(realm, async (resources) =>
        deleteByApi(resources, definition, await resources.get(definition, name)),
      );
    for (const part of shared) await expect(remove(...part)).rejects.toMatchObject({ code: 'managed_by_file' });

    expect((await apply({ ...FILE, templates })).failed).toEqual([]);
    await readResources(realm, async (resources) => {
      for (const part of shared) expect(await managerOf(resources, await resources.get(...part))).toBe(manager);
    });
    await remove(roleResource as AnyDefinition, 'dropped');
    await expect(remove(roleResource as AnyDefinition, 'owner')).rejects.toMatchObject({ code: 'declared' });
  },
);

test("a directory's users are members of a group that takes the name which they hold", async () => {
  const { realms } = await upgraded();
  const { store } = await realms.get('delegated');
  // As format 2 stored a group without a record, and as a login does now.
  const groups = ['ext', 'later\t1'];
  const delegated = { subject: '1', roles: [], groups, attributes: [] };
  const addUser = (id: string) =>
    store.transact((transaction) =>
      transaction.patch(userKind, id, { username: id, enabled: true, delegated, groups: { add: groups } }),
    );
  const write = async (name: string, change: object) =>
    editResources(await realms.get('delegated'), (resources) =>
      writeResource(resources, groupResource, name, { by: 'api', ...change }),
    );
  await addUser('ada');
  await write('first', { settings: {} });
  const made = [await write('ext', { settings: {} }), await write('first', { name: 'later' })];
  for (const { record } of made) expect(await store.find(userKind, { term: record.id })).toMatchObject([{ id: 'ada' }]);

  // The job has not come to this one yet.
  await addUser('bob');
  const realm = await realms.get('delegated');
  for (const id of ['ada', 'bob']) {
    for (const name of ['ext', 'later']) await setMembership(realm, id, 'groups', name, false);
    expect((await store.get(userKind, id))?.groups).toEqual([]);
  }
});

test('the file takes over a role that an admin of an imported realm has made or renamed', async () => {
  const { realms, apply } = await upgraded(`UPDATE roles SET id = 'shop:editor',
    fields = replace(fields, '"added"', '"shop:editor"') WHERE realm = 'imported' AND id = 'added'`);
  await editResources(await realms.get('imported'), (resources) =>
    writeResource(resources, roleResource, 'lead', { by: 'api', name: 'shop:lead' }),
  );
  const imported = { clients: { shop: { ...APP, roles: ['editor', 'lead'] } } };
  expect((await apply({ ...FILE, realms: { ...FILE.realms, imported } })).failed).toEqual([]);
  const { roleGraph } = await realms.get('imported');
  expect(roleGraph.sort(['shop:editor', 'shop:lead']).byClient.get('shop')).toEqual(['editor', 'lead']);
});
