import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { configSchema } from '../../src/config/schema.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { Realms } from '../../src/realms/registry/realms.js';
import { applyFile } from '../../src/realms/setup/apply-file.js';
import { listUsers } from '../../src/realms/users/user-list.js';
import { Shards } from '../../src/store/shards/shards.js';
import { App, admin } from '../support/app.js';
import { onEachEngine } from '../support/databases.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { FULL_CONFIG } from './full-config.js';

const ADA = { username: 'ada', password: 'first' };
const CLIENT = { grants: ['password', 'refresh_token'] };

onEachEngine((newDatabase) => {
  test('nodes that apply one file at once make everything once, and applying it again writes nothing', async () => {
    const database = await newDatabase();
    const open = async () => Realms.open(new Shards(await database.open()), new MasterKey(new Secret('key')), '');
    const nodes = await Promise.all([open(), open(), open()]);
    const apply = (node, config) => applyFile(node, configSchema.parse(config));

    const reports = await Promise.all(nodes.map((node) => apply(node, FULL_CONFIG)));
    const outcomes = reports.flatMap((report) => [...report.realms, ...report.failed, ...report.unreachable]);
    expect(outcomes.flatMap(({ notes }) => notes)).toEqual([]);
    expect(outcomes.flatMap(({ changes }) => changes).filter(({ kind }) => kind === 'realm')).toHaveLength(1);
    const realm = await (await open()).get('Müller');
    expect(realm.keys.keys).toHaveLength(1);
    const { items: users } = await listUsers(realm, {}, undefined, 10);
    expect(users.map((user) => [user.username, realm.roleGraph.rolesOf(user)])).toEqual([['ada', ['staff']]]);
    expect(database.logLines).toEqual([]);

    for (const config of [FULL_CONFIG, { realms: { Müller: { tokens: { algorithm: 'ES256' } } } }, {}]) {
      await apply(nodes[0], config);
      const written = await database.countRows('journal');
      await apply(nodes[1], config);
      expect(await database.countRows('journal')).toBe(written);
    }
  });
});

async function start(first: object) {
  const gateway = { routes: [{ path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['one', 'two'] }] };
  const base = { tokens: { algorithm: 'ES256' }, clients: { one: CLIENT, two: CLIENT }, users: [ADA] };
  const configFor = (acme) => ({ gateway, realms: acme ? { acme: { ...base, ...acme } } : {} });
  const { urls, reconfigure, logLines } = await startInProcess(configFor(first));
  return {
    logLines,
    one: new App(urls, 'acme', 'one'),
    two: new App(urls, 'acme', 'two'),
    apply: (acme?: object) => reconfigure(configFor(acme)),
    api: async (method, path, body?) => (await admin(urls, method, `/realms/acme${path}`, body)).json,
    atGateway: async (tokens) => (await send(urls.gateway, { headers: bearer(tokens.access_token) })).status,
  };
}

test("the file's users are never overwritten, and never brought back after a rename or a delete", async () => {
  const { one, apply, api } = await start({});
  await apply({ users: [{ ...ADA, password: 'second', firstName: 'Ada' }] });
  expect((await one.passwordGrant('ada', 'first')).status).toBe(200);
  const [ada] = (await api('GET', '/users')).items;
  expect(ada.firstName).toBeNull();

  await api('PATCH', `/users/${ada.id}`, { username: 'countess' });
  const bob = await api('POST', '/users', { username: 'bob' });
  const users = [ADA, { username: 'Bob', password: 'from the file' }];
  await apply({ users });
  expect((await api('GET', '/users')).items).toEqual([bob, { ...ada, username: 'countess' }]);

  for (const { id } of [ada, bob]) await api('DELETE', `/users/${id}`);
  await apply({ users });
  expect((await api('GET', '/users')).items).toEqual([]);
});

test('a user whose address is taken is reported, and made once it is free', async () => {
  const { apply, api, logLines } = await start({ users: [] });
  const eve = await api('POST', '/users', { username: 'eve', email: 'a@acme.test' });
  const users = [{ username: 'ada', email: 'a@acme.test' }, { username: 'bob' }];
  await apply({ users });
  expect((await api('GET', '/users')).items.map((user) => user.username)).toEqual(['bob', 'eve']);
  expect(logLines.filter((line) => line.level === 'warn')).toMatchObject([{ username: 'ada' }]);

  await api('DELETE', `/users/${eve.id}`);
  await apply({ users });
  expect((await api('GET', '/users')).items.map((user) => user.username)).toEqual(['ada', 'bob']);
});

test('a client that is taken out is disabled, and its tokens stay dead when it is put back', async () => {
  const { one, two, apply, atGateway } = await start({});
  const [ended, kept] = [
    (await one.passwordGrant('ada', 'first')).json,
    (await two.passwordGrant('ada', 'first')).json,
  ];
  expect(await atGateway(ended)).toBe(200);
  await apply({ clients: { two: CLIENT } });
  await expect.poll(() => atGateway(ended)).toBe(401);
  expect((await one.passwordGrant('ada', 'first')).json.error).toBe('invalid_client');

  await apply({});
  expect(await atGateway((await one.passwordGrant('ada', 'first')).json)).toBe(200);
  expect((await one.refresh(ended.refresh_token)).json.error).toBe('invalid_grant');
  expect([await atGateway(ended), await atGateway(kept)]).toEqual([401, 200]);
});

test('a realm that is taken out is disabled, and putting it back signs nobody out', async () => {
  const { one, apply, atGateway } = await start({});
  const tokens = (await one.passwordGrant('ada', 'first')).json;
  await apply();
  expect((await one.passwordGrant('ada', 'first')).status).toBe(404);
  await expect.poll(() => atGateway(tokens)).not.toBe(200);
  await apply({});
  await expect.poll(() => atGateway(tokens)).toBe(200);
  expect((await one.refresh(tokens.refresh_token)).status).toBe(200);
});

test('what is taken out of a role, a group or the settings stops applying', async () => {
  const { one, apply } = await start({
    tokens: { accessTtl: '1h', algorithm: 'ES256' },
    roles: ['read', 'deploy', { name: 'admin', includes: ['read'] }],
    groups: [{ name: 'eng', roles: ['deploy'] }, 'eng/web/ui'],
    users: [{ ...ADA, roles: ['admin'], groups: ['eng/web/ui'] }],
  });
  const granted = async () => {
    const { access_token, expires_in } = (await one.passwordGrant('ada', 'first')).json;
    return [decodeJwt(access_token).realm_access.roles, expires_in];
  };
  expect(await granted()).toEqual([['admin', 'deploy', 'read'], 3600]);
  await apply({});
  expect(await granted()).toEqual([['admin'], 300]);
});
