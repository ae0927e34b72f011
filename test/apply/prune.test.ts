import { decodeJwt } from 'jose';
import { expect, test, vi } from 'vitest';
import { configSchema } from '../../src/config/schema.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { Realms } from '../../src/realms/registry/realms.js';
import { applyFile } from '../../src/realms/setup/apply-file.js';
import { CONTENT_KINDS } from '../../src/realms/setup/deletion-steps.js';
import { listUsers } from '../../src/realms/users/user-list.js';
import { addUser, createUser } from '../../src/realms/users/users.js';
import { Shards } from '../../src/store/shards/shards.js';
import { RECORD_TABLES } from '../../src/store/tables.js';
import { exportFile, realm as keycloakRealm, runImport } from '../keycloak/exports.js';
import { App } from '../support/app.js';
import { Installation } from '../support/command.js';
import { onEachEngine } from '../support/databases.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { serveInProcess } from '../support/in-process.js';
import { ADA, apiOf, applying, ES256, PUBLIC, signIn } from './fixture.js';

const ROBOT = { secret: 'secret-of-the-robot', grants: ['client_credentials'] };
const ACME = {
  ...ES256,
  roles: ['staff', 'admin'],
  groups: [{ name: 'eng/web', roles: ['staff'] }],
  clients: { app: PUBLIC, robot: ROBOT },
  users: [{ ...ADA, roles: ['admin'], groups: ['eng/web'] }],
};

async function start() {
  const route = { path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['app', 'robot'] };
  const fileWith = (acme?: object) => ({ gateway: { routes: [route] }, realms: acme ? { acme } : {} });
  const installation = await Installation.create(fileWith(ACME));
  const { urls } = installation;
  return {
    installation,
    server: await serveInProcess(installation),
    api: apiOf(installation),
    apply: (acme: object | undefined, ...args: string[]) => applying(installation, fileWith(acme), ...args),
    asRobot: (secret: string) =>
      new App(urls, 'acme', 'robot', secret).post('token', { grant_type: 'client_credentials' }),
    atGateway: async ({ access_token }) => (await send(urls.gateway, { headers: bearer(access_token) })).status,
  };
}

test('a pruned client, role or group is gone, and starts empty when it is declared again', async () => {
  const { installation, api, apply, asRobot, atGateway } = await start();
  const old = (await asRobot(ROBOT.secret)).json;
  expect(await atGateway(old)).toBe(200);
  await api('PATCH', `/realms/acme/users/${decodeJwt(old.access_token).sub}`, { roles: ['staff'] });
  await api('POST', '/realms/acme/consumers', { name: 'cron', roles: ['admin', 'staff'] });

  const less = { ...ES256, roles: ['staff'], clients: { app: PUBLIC } };
  expect((await apply(less)).stdout).not.toContain('deleted');
  const deleted = (await apply(less, '--prune')).stdout.match(/\w+ \S+(?=: deleted)/g);
  expect(deleted.sort()).toEqual(['client robot', 'group eng', 'group eng/web', 'role admin']);

  await apply({ ...ACME, clients: { app: PUBLIC, robot: { ...ROBOT, secret: 'another-secret' } } });
  await expect.poll(async () => (await asRobot('another-secret')).status).toBe(200);
  const fresh = (await asRobot('another-secret')).json;
  expect([await atGateway(old), await atGateway(fresh), (await asRobot(ROBOT.secret)).status]).toEqual([401, 200, 401]);
  for (const tokens of [fresh, (await signIn(installation)).json]) {
    expect(decodeJwt(tokens.access_token).realm_access.roles).toEqual([]);
  }
  expect((await api('GET', '/realms/acme/consumers/cron')).roles).toEqual(['staff']);
});

test('a realm with users is deleted only by name, and nothing of it works when the name comes back', async () => {
  const { installation, api, apply, atGateway } = await start();
  const old = (await signIn(installation)).json;
  await api('POST', '/realms/acme/users', { username: 'bob' });
  await api('POST', '/realms/acme/consumers', { name: 'cron' });

  const refused = await applying(installation, { realms: { other: ES256 } }, '--prune');
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringMatching(/acme.*--delete-realm/)]);
  expect((await apply(ACME, '--prune', '--delete-realm', 'acme')).stderr).toContain('still in the file');
  expect((await apply(undefined, '--prune', '--dry-run')).stdout).toMatch(/- realm acme: deleted\n.*--delete-realm/);
  expect([await atGateway(old), (await api('GET', '/realms')).items.length]).toEqual([200, 1]);

  expect((await apply(undefined, '--prune', '--delete-realm', 'acme')).code).toBe(0);
  await expect.poll(() => atGateway(old)).not.toBe(200);
  expect((await api('GET', '/realms')).items).toEqual([]);

  await apply(ACME);
  await expect.poll(async () => atGateway((await signIn(installation)).json)).toBe(200);
  expect(decodeJwt((await signIn(installation)).json.access_token).sub).not.toBe(decodeJwt(old.access_token).sub);
  const refresh = await new App(installation.urls, 'acme', 'app').refresh(old.refresh_token);
  expect([await atGateway(old), refresh.json.error]).toEqual([401, 'invalid_grant']);
  expect((await api('POST', '/realms/acme/users', { username: 'bob' })).username).toBe('bob');
  expect((await api('POST', '/realms/acme/users', { username: 'bob' })).status).toBe(409);
  expect((await api('GET', '/realms/acme/consumers')).items).toEqual([]);
});

test('a gateway that was away while a realm was deleted refuses its tokens', async () => {
  const { installation, server, apply, atGateway } = await start();
  const old = (await signIn(installation)).json;
  expect(await atGateway(old)).toBe(200);
  await server.stop();
  await apply(undefined, '--prune', '--delete-realm', 'acme');
  await serveInProcess(installation);
  await expect.poll(() => atGateway(old)).not.toBe(200);
});

test('what an import or the API made is never pruned, and a deleted name can be imported', async () => {
  const shared = { ...ES256, roles: ['both', 'own'], groups: ['both', 'own'], clients: { app: {}, own: {} } };
  const installation = await Installation.create({ realms: { before: shared, gone: shared } });
  await serveInProcess(installation);
  const api = apiOf(installation);
  const parts = { roles: { realm: [{ name: 'both' }] }, groups: [{ name: 'both' }] };
  await runImport(installation, exportFile(['before', 'after'].map((name) => keycloakRealm(name, parts))));
  for (const name of ['tenant', 'adopted']) await api('PUT', `/realms/${name}`, shared);
  await applying(installation, { realms: { before: shared, after: shared, adopted: ES256 } });
  await applying(installation, { realms: { adopted: ES256 } });

  const { realms } = JSON.parse((await installation.run(['apply', '--prune', '--json'])).stdout);
  const own = ['client own', 'role own', 'group own'];
  expect(realms.map(({ realm, changes }) => [realm, changes.map(({ kind, name }) => `${kind} ${name}`)])).toEqual([
    ['after', own],
    ['before', own],
    ['gone', ['realm gone']],
  ]);
  const { gone } = await runImport(installation, exportFile(keycloakRealm('gone', parts)));
  expect(gone.added).toMatchObject({ users: 1, clients: 1, groups: 1 });
  expect((await api('GET', '/realms/gone')).managedBy).toBe('import');
});

test('deleting a realm covers every table that holds its records', () => {
  const covered = [...CONTENT_KINDS.map(({ table }) => table), 'realms', 'battery', 'heartbeats'];
  expect(covered.sort()).toEqual(RECORD_TABLES.toSorted());
});

onEachEngine((newDatabase) => {
  test('a deletion that is cut off carries on, and neither its rest nor a late write reaches the next realm', async () => {
    const database = await newDatabase();
    const store = await database.open();
    const realms = await Realms.open(new Shards(store), new MasterKey(new Secret('key')), '');
    const apply = (file, options?) => applyFile(realms, configSchema.parse({ realms: file }), options);
    await apply({ one: ES256, two: ES256 });
    const stale = await realms.get('one');
    for (const realm of [stale, await realms.get('two')]) {
      await realm.store.transact(async (transaction) => {
        for (let index = 0; index < 600; index++)
          await addUser(realm, transaction, `${index}`, { username: `u${index}` });
      });
    }
    const progress = vi.fn((line) => {
      if (/deleted \d{3}/.test(line)) throw new Error('cut off');
    });
    await expect(apply({}, { prune: true, deleteRealms: ['one', 'two'], progress })).rejects.toThrow('cut off');
    expect(await database.countRows('users WHERE deleted = 0')).toBe(200);
    expect((await apply({})).realms[0].notes[0].message).toContain('is being deleted');

    await apply({ two: ES256 }, { prune: true });
    for (const table of RECORD_TABLES)
      expect(await database.countRows(`${table} WHERE realm = 'one' AND deleted = 0`)).toBe(0);
    expect(await database.countRows("terms WHERE realm = 'one'")).toBe(0);
    await createUser(stale, { username: 'late' });
    await Promise.all([1, 2].map(() => apply({ one: ES256, two: ES256 })));
    for (const realm of [await realms.get('one'), await realms.get('two')]) {
      expect([(await listUsers(realm, {}, undefined, 1)).items, realm.keys.keys.length]).toEqual([[], 1]);
    }
  });
});
