import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { realmSchema } from '../../src/config/declaration.js';
import { clientResource } from '../../src/config/resources/client.js';
import { clientScopeResource } from '../../src/config/resources/client-scope.js';
import { roleResource } from '../../src/config/resources/role.js';
import { settingsResource } from '../../src/config/resources/settings.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { needsSecondFactor } from '../../src/realms/credentials/assurance.js';
import { Realms } from '../../src/realms/registry/realms.js';
import { LookUpCache } from '../../src/realms/resources/look-up-cache.js';
import { writeResource } from '../../src/realms/resources/write.js';
import { Declarations } from '../../src/realms/setup/api-declarations.js';
import { editResources } from '../../src/realms/setup/edit.js';
import { databaseUnavailable } from '../../src/store/engines/engine.js';
import type { Sql } from '../../src/store/engines/sql.js';
import { SqliteEngine } from '../../src/store/engines/sqlite.js';
import { Shards } from '../../src/store/shards/shards.js';
import { createLog } from '../../src/telemetry/log.js';
import { App, admin } from '../support/app.js';
import { newSqliteDatabase } from '../support/databases.js';
import { send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';

const SECRET = 'a-secret';
const machine = { secret: SECRET, grants: ['client_credentials'] };
const provider = { type: 'oidc', issuer: 'https://idp.test', clientId: 'ballast' };

const { urls } = await startInProcess(
  {
    realms: {
      acme: {
        tokens: { algorithm: 'ES256' },
        clients: { warm: machine, cold: machine, shop: { redirectUris: ['https://app.test/callback'] } },
      },
    },
  },
  'identity',
);
const edit = (method: string, path: string, body?: object) => admin(urls, method, `/realms/acme${path}`, body);
const tokenFor = (id: string) => new App(urls, 'acme', id, SECRET).post('token', { grant_type: 'client_credentials' });

/** Counts the reads of resources from now on, or makes them fail. */
function watchReads(isDown = false) {
  const reads = { count: 0 };
  for (const method of ['read', 'readPage'] as const) {
    const original = SqliteEngine.prototype[method] as (...args: unknown[]) => never;
    const spy = vi.spyOn(SqliteEngine.prototype, method).mockImplementation(function (
      this: unknown,
      ...args: unknown[]
    ) {
      const query = args[0] as Sql & { select?: Sql };
      const { text } = (query.select ?? query).compile(() => '?');
      if (/FROM "?resources/.test(text)) {
        reads.count++;
        if (isDown) return Promise.reject(databaseUnavailable(new Error('down')));
      }
      return original.apply(this, args);
    });
    onTestFinished(() => spy.mockRestore());
  }
  return reads;
}

async function allowedFor(origin: string) {
  const endpoint = new App(urls, 'acme', '').endpoint('token');
  return (await send(endpoint, { method: 'OPTIONS', headers: { origin } })).headers['access-control-allow-origin'];
}

describe('a client', () => {
  test('is read once, as is a name that no client has', async () => {
    const statuses = async () => [(await tokenFor('warm')).status, (await tokenFor('made-up')).status];
    await statuses();
    const reads = watchReads();
    expect([await statuses(), reads.count]).toEqual([[200, 401], 0]);
  });

  test('that cannot be read is an outage and not unknown, while a cached one is served', async () => {
    await tokenFor('warm');
    watchReads(true);
    expect(await tokenFor('cold')).toMatchObject({ status: 503, headers: { 'retry-after': '5' } });
    expect((await send(new App(urls, 'acme', 'cold').authorizationUrl())).status).toBe(503);
    expect((await tokenFor('warm')).status).toBe(200);
    const keys = await send(new App(urls, 'acme', '').endpoint('certs'), { headers: { origin: 'https://cold.test' } });
    expect(keys).toMatchObject({ status: 200, headers: { 'access-control-allow-origin': '*' } });
  });

  test('and its origins count from the moment that it is made, changed or deleted', async () => {
    const [first, second] = ['https://first.test', 'https://second.test'];
    const state = async () => [(await tokenFor('late')).json.error, await allowedFor(first), await allowedFor(second)];
    expect(await state()).toEqual(['invalid_client', undefined, undefined]);
    await edit('POST', '/clients', { id: 'late', redirectUris: [`${first}/callback`] });
    expect(await state()).toEqual(['unauthorized_client', first, undefined]);
    await edit('PATCH', '/clients/late', { webOrigins: [second] });
    expect(await state()).toEqual(['unauthorized_client', undefined, second]);
    await edit('PATCH', '/clients/late', { enabled: false });
    expect(await state()).toEqual(['invalid_client', undefined, undefined]);
  });
});

test("the login page follows its providers' buttons", async () => {
  const buttons = async () =>
    [...(await send(new App(urls, 'acme', 'shop').authorizationUrl())).text.matchAll(/broker\/(\w+)\/login/g)].map(
      ([, alias]) => alias,
    );
  expect(await buttons()).toEqual([]);
  for (const alias of ['second', 'first']) await edit('PUT', `/identity-providers/${alias}`, provider);
  expect(await buttons()).toEqual(['first', 'second']);
  await edit('PUT', '/identity-providers/first', { ...provider, button: false });
  expect(await buttons()).toEqual(['second']);
  await edit('DELETE', '/identity-providers/second');
  expect(await buttons()).toEqual([]);
});

test('names that are made up push out neither what exists nor memory', async () => {
  const cache = new LookUpCache();
  const read = vi.fn(async () => undefined);
  await cache.get('known', async () => 'value');
  for (let index = 0; index < 25_000; index++) await cache.get(`made up ${index}`, async () => undefined);
  expect(await cache.get('known', read)).toBe('value');
  await cache.get('made up 0', read);
  expect(read).toHaveBeenCalledOnce();
});

test('a read that a change overtakes is not kept', async () => {
  const cache = new LookUpCache();
  const overtaken = cache.get('name', async () => 'old');
  cache.forget('name');
  expect([await overtaken, await cache.get('name', async () => 'new')]).toEqual(['old', 'new']);
});

describe('a request that is under way', () => {
  async function twoNodes() {
    const database = newSqliteDatabase();
    const open = async () => Realms.open(new Shards(await database.open()), new MasterKey(new Secret('key')), '');
    const [here, there] = [await open(), await open()];
    await new Declarations(here, createLog('silent')).put(
      'acme',
      realmSchema.parse({ tokens: { algorithm: 'ES256' } }),
    );
    return { here, there };
  }

  test('keeps its roles as they were, so a rename does not lift the demand for a second factor', async () => {
    const { here } = await twoNodes();
    const { key } = await editResources(await here.get('acme'), async (resources) => {
      const role = await writeResource(resources, roleResource, 'admin', { by: 'api', settings: {} });
      const secondFactor = { required: false, roles: ['admin'] };
      await writeResource(resources, settingsResource, undefined, { by: 'api', settings: { secondFactor } });
      return role;
    });
    const versions = [await here.get('acme')];
    for (const [from, name] of [
      ['admin', 'boss'],
      ['boss', 'chief'],
    ]) {
      await editResources(versions[0], (resources) =>
        writeResource(resources, roleResource, from, { by: 'api', name }),
      );
      versions.push(await here.get('acme'));
    }
    const seen = versions.map((realm) => {
      const roles = realm.roleGraph.expand(realm.roleGraph.rolesOf({ roles: [key] }));
      return [...roles, ...realm.roleGraph.roles.keys(), needsSecondFactor(realm, roles)];
    });
    expect(seen).toEqual(['admin', 'boss', 'chief'].map((name) => [name, name, true]));
  });

  test("gets another node's new client with the limits of its new scope", async () => {
    const { here, there } = await twoNodes();
    const realm = await here.get('acme');
    await editResources(await there.get('acme'), async (resources) => {
      await writeResource(resources, roleResource, 'clerk', { by: 'api', settings: {} });
      await writeResource(resources, clientScopeResource, 'pay', { by: 'api', settings: { roles: ['clerk'] } });
      await writeResource(resources, clientResource, 'shop', { by: 'api', settings: { scopes: ['pay'] } });
    });
    expect((await realm.clients.get('shop'))?.realmScopes).toEqual({ pay: { roles: ['clerk'] } });
  });
});
