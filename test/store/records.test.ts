import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { changeTo, set, total, value } from '../../src/store/records/fields.js';
import { noteKind, onEachEngine, thingKind } from '../support/databases.js';

const member = fc.constantFrom('a', 'b', '', '__proto__', 'constructor', '李', '\0', '"');
const patches = fc.record(
  {
    name: fc.option(fc.constantFrom('ada', '', 'Günther', "'; --")),
    tags: fc.record({ add: fc.array(member), remove: fc.array(member) }, { requiredKeys: [] }),
    hits: fc.nat(1000),
    peak: fc.maxSafeNat(),
    spent: fc.constant(true),
  },
  { requiredKeys: [] },
);

/** What a list of patches means, with no history kept. */
function model(history) {
  const tags = new Set<string>();
  for (const patch of history) {
    for (const tag of patch.tags?.add ?? []) tags.add(tag);
    for (const tag of patch.tags?.remove ?? []) tags.delete(tag);
  }
  return {
    name: history.findLast((patch) => patch.name !== undefined)?.name ?? undefined,
    tags: [...tags].sort(),
    hits: history.reduce((sum, patch) => sum + (patch.hits ?? 0), 0),
    peak: Math.max(...history.map((patch) => patch.peak ?? 0)),
    spent: history.some((patch) => patch.spent),
  };
}

describe('fields', () => {
  test('a write is stamped after all that it has seen, whatever the clocks say', () => {
    const stamps = fc.array(fc.record({ writer: fc.constantFrom('a', 'b', 'c'), now: fc.nat(20) }));
    fc.assert(
      fc.property(stamps, (history) => {
        const field = value<number>();
        let stored: ReturnType<typeof field.write> | undefined;
        for (const [index, stamp] of history.entries()) {
          const seen = Object.values(stored?.seen ?? {});
          stored = field.write(stored, index, stamp);
          expect(field.read(stored)).toBe(index);
          expect(stored.values[0].at).toBeGreaterThan(Math.max(stamp.now - 1, ...seen));
        }
      }),
    );
  });

  test('changeTo turns any set into any other', () => {
    fc.assert(
      fc.property(fc.array(member), fc.array(member), (current, wanted) => {
        const [field, stamp] = [set(), { writer: 'a', now: 1 }];
        const before = field.write(undefined, { add: current }, stamp);
        const after = field.write(before, changeTo(wanted, current) ?? {}, stamp);
        expect(new Set(field.read(after))).toEqual(new Set(wanted));
        expect(changeTo(wanted, field.read(after))).toBeUndefined();
      }),
    );
  });
});

onEachEngine((newDatabase) => {
  async function setUp() {
    const database = await newDatabase();
    const store = await database.open();
    const acme = store.realm('acme');
    const patch = (id, change) => acme.transact((transaction) => transaction.patch(thingKind, id, change));
    const remove = (id) => acme.transact((transaction) => transaction.delete(thingKind, id));
    const found = async (query?) => (await acme.find(thingKind, query)).map((thing) => thing.id);
    const addNames = (names: string[]) =>
      acme.transact(async (transaction) => names.map((name) => transaction.create(thingKind, name, { name })));
    return { database, store, acme, patch, remove, found, addNames };
  }

  test('any history of patches, from two processes with unsteady clocks, reads as the plain model', async () => {
    const { database, acme } = await setUp();
    const nodes = [acme, (await database.open()).realm('acme')];
    const step = fc.record({ node: fc.nat(1), drift: fc.integer({ min: -5000, max: 5000 }), patch: patches });
    let runs = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 6 }), async (steps) => {
        const id = `thing-${runs++}`;
        for (const { node, drift, patch } of steps) {
          database.now += drift;
          await nodes[node].transact((transaction) => transaction.patch(thingKind, id, patch));
        }
        const { name, tags, hits, peak, spent } = await acme.get(thingKind, id);
        const expected = model(steps.map(({ patch }) => patch));
        expect({ name, tags: tags.sort(), hits: total(hits), peak, spent }).toEqual(expected);
      }),
      { numRuns: 40 },
    );
  });

  test('a transaction sees its own changes, and nobody else does until it commits', async () => {
    const { acme } = await setUp();
    await acme.transact(async (transaction) => {
      await transaction.patch(thingKind, 'one', { name: 'ada' });
      await transaction.patch(thingKind, 'one', { tags: { add: ['x'] } });
      expect(await transaction.get(thingKind, 'one')).toMatchObject({ name: 'ada', tags: ['x'] });
      expect(await acme.get(thingKind, 'one')).toBeUndefined();
    });
    expect(await acme.get(thingKind, 'one')).toMatchObject({ name: 'ada', tags: ['x'] });
  });

  test('an empty patch, a rehearsal and work that throws write nothing', async () => {
    const { database, acme, patch, found } = await setUp();
    await patch('one', { name: 'ada' });
    await patch('one', { name: undefined });
    await acme.dryRun((transaction) => transaction.patch(thingKind, 'two', {}));
    const failing = acme.transact(async (transaction) => {
      await transaction.patch(thingKind, 'three', {});
      throw new Error('changed my mind');
    });
    await expect(failing).rejects.toThrow('changed my mind');
    expect(await found()).toEqual(['one']);
    expect(await database.countRows('journal')).toBe(1);
  });

  test.each(['journal', 'jobs'])('when the write to %s fails, the whole commit is undone', async (table) => {
    const { database, acme, patch } = await setUp();
    const write = () =>
      acme.transact(async (transaction) => {
        await transaction.patch(noteKind, 'note', { text: 'hello' });
        await transaction.patch(thingKind, 'one', { name: 'bob' });
        transaction.enqueue({ type: 'mail', key: '1', payload: 1 });
      });
    const counts = () => Promise.all(['receipts', 'journal', 'jobs'].map((name) => database.countRows(name)));
    await patch('one', { name: 'ada' });
    await database.sql(`ALTER TABLE ${table} RENAME TO away`);
    await expect(write()).rejects.toMatchObject({ kind: 'unavailable' });
    await database.sql(`ALTER TABLE away RENAME TO ${table}`);
    expect((await acme.get(thingKind, 'one')).name).toBe('ada');
    expect(await counts()).toEqual([0, 1, 0]);
    await write();
    expect(await counts()).toEqual([1, 3, 1]);
  });

  test('a deleted record leaves a marker that keeps none of its contents and cannot be revived', async () => {
    const { database, acme, patch, remove, found } = await setUp();
    await patch('one', { name: 'private', email: 'private', tags: { add: ['private'] } });
    await remove('one');
    await patch('one', { name: 'private again' });
    expect(await acme.get(thingKind, 'one')).toBeUndefined();
    expect(await found()).toEqual([]);
    expect(await acme.dryRun((transaction) => transaction.isTaken(thingKind, 'one'))).toBe(true);
    expect(JSON.stringify(await database.sql('SELECT * FROM users'))).not.toContain('private');
  });

  test('a record and a marker expire when read, and the id then starts afresh', async () => {
    const { database, acme, patch, remove, found } = await setUp();
    const expiresAt = database.now + 1000;
    for (const id of ['deleted', 'kept']) await patch(id, { name: id, spent: true, expiresAt });
    await patch('kept', { expiresAt: expiresAt - 500 });
    await remove('deleted');
    database.now = expiresAt - 1;
    expect(await found()).toEqual(['kept']);
    database.now = expiresAt;
    expect(await found()).toEqual([]);
    for (const id of ['deleted', 'kept']) {
      expect(await acme.get(thingKind, id)).toBeUndefined();
      await patch(id, { peak: 1 });
      expect(await acme.get(thingKind, id)).toMatchObject({ name: undefined, spent: false, peak: 1, expiresAt: 0 });
    }
  });

  test('an expiry of 0 means never, when written as when read', async () => {
    const { acme, patch, found } = await setUp();
    await patch('one', { expiresAt: 0 });
    expect(await acme.get(thingKind, 'one')).toMatchObject({ expiresAt: 0 });
    expect(await found()).toEqual(['one']);
  });

  test('realms with the same ids and names never meet', async () => {
    const { store, acme, patch, remove } = await setUp();
    const other = store.realm('Acme');
    await patch('one', { name: 'ada', peak: 1 });
    await patch('two', { name: 'adam', email: 'ada@acme.test' });
    await other.transact((transaction) => transaction.patch(thingKind, 'one', { name: 'ada', peak: 2 }));
    expect((await acme.get(thingKind, 'one')).peak).toBe(1);
    await remove('one');
    const queries = [{}, { ids: ['one', 'two'] }, { where: { username: 'ada' } }];
    for (const query of queries) expect(await other.find(thingKind, query)).toMatchObject([{ id: 'one', peak: 2 }]);
    expect(await other.get(thingKind, 'two')).toBeUndefined();
  });

  test('look-ups follow a changed column', async () => {
    const { patch, found } = await setUp();
    await patch('one', { name: 'ada', email: 'a@x' });
    await patch('two', { name: 'bob', email: 'a@x' });
    await patch('one', { name: null });
    expect(await found({ where: { username: 'ada' } })).toEqual([]);
    expect(await found({ where: { email: 'a@x' } })).toEqual(['one', 'two']);
    expect(await found({ where: { email: 'a@x', username: 'bob' } })).toEqual(['two']);
    expect(await found({ orderBy: 'username' })).toEqual(['two']);
    expect(await found({ ids: ['two', 'three'] })).toEqual(['two']);
    expect(await found({ ids: [] })).toEqual([]);
  });

  test('no id starts with text that cannot be stored', async () => {
    const { acme, addNames } = await setUp();
    await addNames(['a']);
    expect(await acme.find(thingKind, { prefix: 'a\0' })).toEqual([]);
  });

  test('prefixes are literal, and pages come in byte order', async () => {
    const { acme, found, addNames } = await setUp();
    const letters = ['a', 'B', '%', '_', '\\', "'", ' ', 'é', '李', '\uFFFD', '😀'];
    const names = letters.flatMap((first) => [first, ...letters.map((second) => first + second)]);
    await addNames(names);
    names.sort((first, second) => Buffer.compare(Buffer.from(first), Buffer.from(second)));
    for (const text of ['b', 'a%', '__', ...letters]) {
      const { items } = await acme.list(thingKind, { prefix: text }, { limit: 100 });
      expect(items.map(({ name }) => name)).toEqual(names.filter((name) => name.startsWith(text)));
    }
    for (let start = 0; start < names.length; start += 25) {
      const page = await found({ orderBy: 'username', after: names[start - 1], limit: 25 });
      expect(page).toEqual(names.slice(start, start + 25));
    }
  });

  test.each([
    ['a NUL', 'a\0'],
    ['half a surrogate pair', 'a\uD800'],
  ])('text with %s matches nothing, and is refused as an id or in a column', async (_what, text) => {
    const { store, acme, patch, found, addNames } = await setUp();
    await addNames(['a', 'a\uFFFD']);
    for (const query of [{ ids: [text] }, { where: { username: text } }, { term: text }]) {
      expect(await found(query)).toEqual([]);
    }
    expect(await acme.get(thingKind, text)).toBeUndefined();
    expect(await store.realm(text).find(thingKind)).toEqual([]);
    await expect(patch(text, {})).rejects.toMatchObject({ kind: 'invalid' });
    await expect(patch('a', { name: text })).rejects.toMatchObject({ kind: 'invalid' });
    await patch('a', { tags: { add: [text] } });
    expect((await acme.get(thingKind, 'a')).tags).toEqual([text]);
  });

  test('a long listing comes in bounded pages that hold each record once', async () => {
    const { acme, addNames } = await setUp();
    const names = Array.from({ length: 5001 }, (_, index) => `name-${index}`);
    await addNames(names);
    const pages = [];
    for await (const page of acme.pages(thingKind)) pages.push(page.map((thing) => thing.id));
    expect(pages.map((page) => page.length)).toEqual([5000, 1]);
    expect(pages.flat()).toEqual(names.sort());
  });
});
