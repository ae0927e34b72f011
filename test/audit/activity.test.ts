import { expect, test } from 'vitest';
import { activityOf, keepTallies } from '../../src/realms/audit/activity.js';
import { type NewEvent, recordEvent } from '../../src/realms/audit/events.js';
import { FailureLog } from '../../src/realms/audit/failure-log.js';
import { eventKind } from '../../src/realms/kinds/audit.js';
import { realmKind } from '../../src/realms/kinds/realm-record.js';
import { Shards } from '../../src/store/shards/shards.js';
import type { Store } from '../../src/store/store.js';
import { deadEndpoint, delegatedRealm, passwordServer } from '../delegation/tenant.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { App, admin } from '../support/app.js';
import { newSqliteDatabase, onEachEngine } from '../support/databases.js';
import { bearer, send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { eventsOf, loginMetrics } from './fixture.js';

const [SECOND, MINUTE] = [1000, 60_000];
const LOGIN = { type: 'login.succeeded' } as const;

const addRealm = (shard: Store, name: string) =>
  shard.realm(name).transact((write) => write.patch(realmKind, name, {}));
const record = (shard: Store, realm: string, event: NewEvent) =>
  shard.realm(realm).transact(async (transaction) => recordEvent(transaction, event));

onEachEngine(
  (newDatabase) => {
    test('the counts are exact with two nodes at work, after a restart, and after the journal was trimmed', async () => {
      const database = await newDatabase();
      let nodes = [await database.open(), await database.open()];
      const count = async () => {
        database.now += 2 * SECOND;
        await Promise.all(nodes.map(keepTallies));
        return activityOf(new Shards(nodes[0]), 120);
      };
      for (const realm of ['acme', 'globex']) await addRealm(nodes[0], realm);
      await count();
      for (let round = 0; round < 5; round++) {
        const logins = [...nodes, ...nodes].map((node) => record(node, 'acme', LOGIN));
        await Promise.all([...logins, count()]);
      }
      database.now += MINUTE;
      await record(nodes[1], 'globex', { type: 'login.failed', count: 7 });
      await record(nodes[0], 'globex', { type: 'login.unavailable' });
      await record(nodes[0], 'globex', { type: 'user.created' });
      const activity = await count();
      expect(activity.minutes.slice(-2)).toEqual([
        { at: Date.UTC(2030, 0, 1), logins: 20, failures: 0, unavailable: 0 },
        { at: Date.UTC(2030, 0, 1, 0, 1), logins: 0, failures: 7, unavailable: 1 },
      ]);
      expect(activity).toMatchObject({
        busiest: [{ realm: 'acme' }, { realm: 'globex' }],
        failing: [{ realm: 'globex' }],
      });

      await record(nodes[0], 'acme', LOGIN);
      await database.closeStores();
      nodes = [await database.open()];
      expect((await count()).total).toEqual({ logins: 21, failures: 7, unavailable: 1 });

      await record(nodes[0], 'acme', LOGIN);
      await database.sql('DELETE FROM journal');
      database.now += 90 * MINUTE;
      expect((await count()).total).toEqual({ logins: 22, failures: 7, unavailable: 1 });
      expect((await activityOf(new Shards(nodes[0]), 120, ['globex'])).total.logins).toBe(0);
      expect((await activityOf(new Shards(nodes[0]), 60)).busiest).toEqual([]);
    });
  },
  (newDatabase, server) => {
    test('failures during an outage are recorded and counted when the database is back', async () => {
      const database = await newDatabase();
      const shard = await database.open();
      await addRealm(shard, 'acme');
      await keepTallies(shard);
      await record(shard, 'acme', LOGIN);
      const failures = new FailureLog(new Shards(shard));
      await server().crash();
      const event = { type: 'login.unavailable', reason: 'database_unavailable' } as const;
      for (const ip of ['a', 'b']) await failures.record(shard.realm('acme'), { ...event, ip });
      await server().resume();
      await failures.close();
      expect((await shard.realm('acme').find(eventKind, { where: { type: event.type } }))[0].event).toEqual({
        ...event,
        at: database.now,
        count: 2,
      });
      database.now += 2 * SECOND;
      await keepTallies(shard);
      expect((await activityOf(new Shards(shard), 1)).total).toEqual({ logins: 1, failures: 0, unavailable: 2 });
    });
  },
);

test('a flood of failures makes few events, hides no other source or realm, and is counted in full', async () => {
  const shard = await newSqliteDatabase().open();
  const failures = new FailureLog(new Shards(shard));
  const fail = (realm: string, ip: string) => failures.record(shard.realm(realm), { type: 'login.failed', ip });
  const stored = async (realm: string) => (await shard.realm(realm).find(eventKind)).map(({ event }) => event);
  for (const realm of ['acme', 'globex']) await addRealm(shard, realm);
  await Promise.all(Array.from({ length: 1000 }, () => fail('acme', 'one')));
  expect(await stored('acme')).toHaveLength(30);
  await Promise.all(Array.from({ length: 1000 }, (_, index) => fail('acme', `botnet ${index}`)));
  expect(await stored('acme')).toHaveLength(100);
  await fail('globex', 'one');
  expect(await stored('globex')).toMatchObject([{ ip: 'one' }]);

  await failures.close();
  expect((await stored('acme')).filter(({ count }) => count)).toEqual([
    { type: 'login.failed', at: shard.now, count: 1900 },
  ]);
  await keepTallies(shard);
  expect((await activityOf(new Shards(shard), 1)).total.failures).toBe(2001);
});

test('real logins reach the metric and the dashboard, where an admin sees their own realm alone', async () => {
  const robot = { secret: 'secret', grants: ['client_credentials'], serviceAccountRoles: ['admin/up'] };
  const realms = {
    ballast: { roles: ['admin/up'], clients: { robot }, tokens: { algorithm: 'ES256' } },
    up: delegatedRealm([(await passwordServer()).url]),
    down: delegatedRealm([await deadEndpoint()]),
  };
  const { urls } = await startInProcess({ realms }, 'identity');
  const login = async (realm: string, password: string) =>
    (await appsOf(urls, realm).shop.passwordGrant('ada', password)).status;
  expect(await loginMetrics(urls)).toEqual({ success: 0, failure: 0, unavailable: 0 });
  const statuses = [
    await login('up', PASSWORD),
    await login('up', PASSWORD),
    await login('up', 'wrong'),
    await login('down', PASSWORD),
  ];
  expect(statuses).toEqual([200, 200, 400, 503]);
  expect(await loginMetrics(urls)).toEqual({ success: 2, failure: 1, unavailable: 1 });

  const up = { realm: 'up', logins: 2, failures: 1, unavailable: 0 };
  const busiest = [up, { realm: 'down', logins: 0, failures: 0, unavailable: 1 }];
  await expect.poll(async () => (await admin(urls, 'GET', '/activity')).json.busiest).toEqual(busiest);
  expect(await eventsOf(urls, 'down', { type: 'login.*' })).toMatchObject([{ reason: 'delegate_unavailable' }]);

  const { json } = await new App(urls, 'ballast', 'robot', 'secret').post('token', {
    grant_type: 'client_credentials',
  });
  const asAdmin = (query: string) =>
    send(`${urls.management}/api/v1/activity${query}`, { headers: bearer(json.access_token) });
  const own = (await asAdmin('?minutes=5')).json;
  expect(own).toMatchObject({ total: { logins: 2, failures: 1, unavailable: 0 }, busiest: [up], failing: [up] });
  expect(own.minutes).toHaveLength(5);
  expect([(await asAdmin('?realm=down')).status, (await asAdmin('?realm=none')).status]).toEqual([403, 403]);
});
