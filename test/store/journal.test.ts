import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOUR } from '../../src/config/values.js';
import { newSqliteDatabase, noteKind, onEachEngine, thingKind } from '../support/databases.js';

const INSERT = 'INSERT INTO journal (written_at, realm, kind, record, change)';

/** Gives a list that fills with what a reader hears. */
async function follow(store, kinds = [thingKind]) {
  const heard: string[] = [];
  await store.journal.follow({
    kinds,
    changed: (entries) => heard.push(...entries.map(({ realm, record, change }) => `${change} ${realm}/${record}`)),
    reset: () => heard.push('reset'),
  });
  return heard;
}

/** Leaves notifications and `catchUp` as the only ways to hear. */
function stopPolling() {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
}

function touch(store, id: string, kind = thingKind) {
  return store.realm('acme').transact((transaction) => transaction.patch(kind, id, { expiresAt: 2 ** 50 }));
}

function bothEngines(newDatabase) {
  test("a write resolves after this process's readers have heard of it, each of its own kinds", async () => {
    const store = await (await newDatabase()).open();
    await touch(store, 'earlier');
    const [things, notes] = [await follow(store), await follow(store, [noteKind])];
    await touch(store, 'note', noteKind);
    await touch(store, 'one');
    await touch(store, 'one');
    await store.realm('acme').transact((transaction) => transaction.delete(thingKind, 'one'));
    expect(things).toEqual(['created acme/one', 'changed acme/one', 'deleted acme/one']);
    expect(notes).toEqual(['created acme/note']);
  });

  test('under eight writers in two processes, every reader hears each change once', async () => {
    const database = await newDatabase();
    const stores = [await database.open(), await database.open()];
    const readers = [await follow(stores[0]), await follow(stores[1])];
    const expected: string[] = [];
    await Promise.all(
      Array.from({ length: 8 }, async (_, writer) => {
        for (let round = 0; round < 30; round++) {
          await touch(stores[writer % 2], `${writer}-${round}`);
          expected.push(`created acme/${writer}-${round}`);
        }
      }),
    );
    await Promise.all(stores.map((store) => store.journal.catchUp()));
    for (const heard of readers) expect(heard.sort()).toEqual(expected.sort());
  });

  test('a write wakes another process without a poll', async () => {
    stopPolling();
    const database = await newDatabase();
    const [writer, reader] = [await database.open(), await database.open()];
    const heard = await follow(reader);
    for (const id of ['one', 'two', 'three']) {
      await touch(writer, id);
      await expect.poll(() => heard.at(-1)).toBe(`created acme/${id}`);
    }
  });

  test('a change whose notification is lost is found by polling', async () => {
    const database = await newDatabase();
    const heard = await follow(await database.open());
    await database.sql(`${INSERT} VALUES (0, 'acme', 'users', 'quiet', 'created')`);
    await expect.poll(() => heard).toEqual(['created acme/quiet']);
  });

  const flood = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10001)
    ${INSERT} SELECT 0, 'acme', 'users', 'flood', 'changed' FROM n`;

  test.each([
    ['more changes than are worth reading', (database) => database.sql(flood)],
    ['a pause in which entries could be trimmed', (database) => (database.now += HOUR)],
  ])('after %s, readers are reset once and carry on', async (_what, cause) => {
    const database = await newDatabase();
    const store = await database.open();
    const heard = await follow(store);
    await cause(database);
    await store.journal.catchUp();
    await touch(store, 'after');
    expect(heard).toEqual(['reset', 'created acme/after']);
  });

  test('when a reader fails, the write still succeeds and no reader is left with a gap', async () => {
    const store = await (await newDatabase()).open();
    const changed = vi.fn().mockRejectedValueOnce(new Error('broken'));
    await store.journal.follow({ kinds: [thingKind], changed, reset() {} });
    const heard = await follow(store);
    await touch(store, 'one');
    await store.journal.catchUp();
    await touch(store, 'two');
    expect(heard).toEqual(['reset', 'created acme/two']);
  });
}

onEachEngine(bothEngines, (newDatabase, server) => {
  test('two transactions that commit out of id order are both heard', async () => {
    const database = await newDatabase();
    const store = await database.open();
    const heard = await follow(store);
    const slow = new pg.Client(database.location.postgres);
    await slow.connect();
    await slow.query(`BEGIN; ${INSERT} VALUES (0, 'acme', 'users', 'slow', 'created')`);
    await touch(store, 'quick');
    await touch(store, 'quicker');
    expect(heard).toEqual(['created acme/quick', 'created acme/quicker']);
    await slow.query('COMMIT');
    await slow.end();
    await store.journal.catchUp();
    await store.journal.catchUp();
    expect(heard.slice(2)).toEqual(['created acme/slow']);
  });

  test('an outage is logged once; then readers are reset, and are woken again', async () => {
    stopPolling();
    const database = await newDatabase();
    const [writer, reader] = [await database.open(), await database.open()];
    const heard = await follow(reader);
    await server().crash();
    await reader.journal.catchUp();
    await reader.journal.catchUp();
    await expect(touch(writer, 'lost')).rejects.toMatchObject({ code: 'database_unavailable' });
    expect(database.logLines.map((line) => line.level)).toEqual(['error']);

    await server().resume();
    await expect.poll(() => heard).toEqual(['reset']);
    await touch(writer, 'after');
    await expect.poll(() => heard).toEqual(['reset', 'created acme/after']);
  });
});

test('a SQLite database that goes back in time resets its readers', async () => {
  const database = newSqliteDatabase();
  const store = await database.open();
  const heard = await follow(store);
  await touch(store, 'one');
  await database.sql('DELETE FROM journal');
  await database.sql('DELETE FROM sqlite_sequence');
  await store.journal.catchUp();
  await touch(store, 'two');
  expect(heard).toEqual(['created acme/one', 'reset', 'created acme/two']);
});
