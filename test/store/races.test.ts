import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { total } from '../../src/store/records/fields.js';
import { Failure } from '../../src/telemetry/errors.js';
import { Installation, SECRETS } from '../support/command.js';
import { newSqliteDatabase, noteKind, onEachEngine, thingKind } from '../support/databases.js';

const times = (count: number, task) => Promise.all(Array.from({ length: count }, (_, index) => task(index)));

onEachEngine((newDatabase) => {
  async function twoNodes() {
    const database = await newDatabase();
    const nodes = [(await database.open()).realm('acme'), (await database.open()).realm('acme')];
    return { database, nodes };
  }

  test('200 writers on one counter lose no increment', async () => {
    const { database, nodes } = await twoNodes();
    const seen = await times(200, async (index) => {
      const thing = await nodes[index % 2].transact((transaction) => transaction.patch(thingKind, 'one', { hits: 1 }));
      return total(thing.hits);
    });
    expect(new Set(seen).size).toBe(200);
    expect(total((await nodes[0].get(thingKind, 'one')).hits)).toBe(200);
    expect(await database.countRows('journal')).toBe(200);
  });

  test('of many claims on one name one wins, and the losers leave nothing behind', async () => {
    const { database, nodes } = await twoNodes();
    const won = await times(20, (index) =>
      nodes[index % 2].transact(async (transaction) => {
        if (await transaction.get(thingKind, 'ada')) return [];
        await transaction.patch(thingKind, 'ada', { tags: { add: [`user-${index}`] } });
        transaction.create(noteKind, `user-${index}`, { text: 'made' });
        transaction.enqueue({ type: 'welcome', key: String(index), payload: index });
        return [`user-${index}`];
      }),
    );
    expect(won.flat()).toHaveLength(1);
    expect((await nodes[1].get(thingKind, 'ada')).tags).toEqual(won.flat());
    expect((await nodes[1].find(noteKind)).map((note) => note.id)).toEqual(won.flat());
    expect(await database.countRows('jobs')).toBe(1);
  });

  test('writers that touch the same records or jobs in opposite orders do not deadlock', async () => {
    const { database, nodes } = await twoNodes();
    const ids = Array.from({ length: 20 }, (_, index) => `id-${index}`);
    const inBothOrders = (step) =>
      times(10, (index) =>
        nodes[index % 2].transact(async (transaction) => {
          for (const id of index % 2 ? ids : ids.toReversed()) await step(transaction, id);
        }),
      );
    await inBothOrders((transaction, id) => transaction.patch(thingKind, id, { hits: 1 }));
    await inBothOrders((transaction, key) => transaction.enqueue({ type: 'mail', key, payload: 1 }));
    expect((await nodes[0].find(thingKind)).map((thing) => total(thing.hits))).toEqual(ids.map(() => 10));
    expect(await database.countRows('jobs')).toBe(20);
  });

  test('a patch that was read before a delete does not revive the record', async () => {
    const { nodes } = await twoNodes();
    await nodes[0].transact((transaction) => transaction.patch(thingKind, 'one', { name: 'ada' }));
    await nodes[0].transact(async (transaction) => {
      await transaction.patch(thingKind, 'one', { name: 'bob' });
      await nodes[1].transact((other) => other.delete(thingKind, 'one'));
    });
    expect(await nodes[0].get(thingKind, 'one')).toBeUndefined();
  });

  test('a conflict that rests on half of another commit is not reported', async () => {
    const { nodes } = await twoNodes();
    const makeOnce = (node, meanwhile?) =>
      node.transact(async (transaction) => {
        if (await transaction.get(noteKind, 'receipt')) return 'made before';
        await meanwhile?.();
        if (await transaction.get(thingKind, 'ada')) throw new Failure('conflict', 'taken', 'Taken.');
        await transaction.patch(noteKind, 'receipt', {});
        await transaction.patch(thingKind, 'ada', {});
        return 'made';
      });
    expect(await makeOnce(nodes[0], () => makeOnce(nodes[1]))).toBe('made before');
  });

  test('a writer that always loses gives up as unavailable', async () => {
    const { nodes } = await twoNodes();
    const losing = nodes[0].transact(async (transaction) => {
      await transaction.patch(noteKind, 'one', { text: 'loser' });
      await nodes[1].transact((other) => other.patch(noteKind, 'one', { text: 'winner' }));
    });
    await expect(losing).rejects.toMatchObject({ kind: 'unavailable', code: 'write_contention' });
    expect((await nodes[0].get(noteKind, 'one')).text).toBe('winner');
  });

  test('processes that all migrate an empty database at once agree on it', async () => {
    const database = await newDatabase();
    const { sqlite, postgres } = database.location;
    const place = postgres ? { database: postgres } : { dataDir: dirname(sqlite) };
    const names = ['a', 'b', 'c', 'd'];
    const installations = await times(4, (index) => Installation.create({ ...place, realms: { [names[index]]: {} } }));
    const results = await Promise.all(installations.map((installation) => installation.run(['apply'])));
    expect(results).toMatchObject(names.map(() => ({ code: 0 })));
    expect((await (await database.open(SECRETS.BALLAST_SECRET)).realmNames()).sort()).toEqual(names);
  });

  test('of two first starts with different master keys, one is refused', async () => {
    const database = await newDatabase();
    const results = await Promise.allSettled([database.open('one'), database.open('two')]);
    expect(results.map((result) => result.reason?.code ?? 'opened').sort()).toEqual(['opened', 'wrong_master_key']);
  });

  test('a database from a newer version is refused, and left as it is', async () => {
    const database = await newDatabase();
    await database.open();
    await database.sql('UPDATE installation SET version = 999');
    await expect(database.open()).rejects.toThrow(/has format 999, .* Upgrade Ballast/);
    expect(await database.sql('SELECT version FROM installation')).toEqual([{ version: 999 }]);
  });
});

test('a fresh SQLite file that another process is setting up is waited for', async () => {
  const database = newSqliteDatabase();
  const other = new Sqlite(database.location.sqlite);
  other.exec('BEGIN IMMEDIATE');
  const opening = database.open();
  other.close();
  await expect((await opening).realmNames()).resolves.toEqual([]);
});

test("SQLite's files are for their owner alone", async () => {
  const database = newSqliteDatabase();
  await database.open();
  const modes = ['', '-wal', '-shm', '-wake'].map((suffix) => statSync(database.location.sqlite + suffix).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o600, 0o600]);
});
