import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { set } from '../../src/store/records/fields.js';
import { defineKind } from '../../src/store/records/kind.js';
import { Backfill } from '../../src/store/terms/backfill.js';
import { markUnindexed } from '../../src/store/terms/backlog.js';
import { reindexStatements } from '../../src/store/terms/entries.js';
import { onEachEngine, type TestDatabase, thingKind } from '../support/databases.js';

const tagKind = defineKind({ table: 'receipts', fields: { tags: set() }, terms: ({ tags }) => tags });
const idsOf = (records: { id: string }[]) => records.map(({ id }) => id);

/** Ids run against names. The first 100 and those from 600 on have an address with x, so a short walk between finds none. */
function things(count: number) {
  return Array.from({ length: count }, (_, index) => {
    const name = `${'abx'[Math.floor(index / 500)]}${String(index).padStart(4, '0')}`;
    const email = index < 100 || index >= 600 ? `xyz${1500 - index}@x` : `xyw${name}@x`;
    const tags = [`half${index % 2}`, ...(index % 300 === 7 ? ['rare'] : [])];
    return { id: `id${9000 - index}`, name, email, tags };
  });
}

async function setUp(database: TestDatabase, count = 0) {
  const store = await database.open();
  const acme = store.realm('acme');
  const add = (realm: string, all: ReturnType<typeof things>) =>
    store.realm(realm).transact(async (transaction) => {
      for (const { id, tags, ...rest } of all) transaction.create(thingKind, id, { ...rest, tags: { add: tags } });
    });
  await add('acme', things(count));
  return {
    database,
    store,
    acme,
    add,
    patch: (id: string, patch: object) => acme.transact((transaction) => transaction.patch(thingKind, id, patch)),
    remove: (id: string) => acme.transact((transaction) => transaction.delete(thingKind, id)),
    found: async (term: string, more = {}) => idsOf(await acme.find(thingKind, { term, ...more })),
    entries: () => database.sql('SELECT * FROM terms ORDER BY realm, kind, term, id'),
    /** Leaves the database as an upgrade does. */
    async forgetIndex() {
      await database.sql('DELETE FROM terms');
      await store.engine.commit([markUnindexed('users')]);
      return new Backfill(store.engine, [thingKind]);
    },
  };
}

onEachEngine(
  (newDatabase) => {
    test('terms follow each change of a record, in its own realm', async () => {
      const { acme, add, patch, remove, found, entries } = await setUp(await newDatabase());
      await patch('two', { name: 'ada', tags: { add: ['red', 'round'] } });
      await patch('one', { tags: { add: ['red'] } });
      await add('other', [{ id: 'three', name: 'ada', email: 'a@x', tags: ['red'] }]);
      expect([await found('red'), await found('re'), await found('ada')]).toEqual([['one', 'two'], [], []]);
      expect(await found('red', { after: 'one' })).toEqual(['two']);
      expect(await found('red', { where: { username: 'ada' }, limit: 1 })).toEqual(['two']);
      expect(idsOf(await acme.dryRun((transaction) => transaction.findStored(thingKind, { term: 'round' })))).toEqual([
        'two',
      ]);
      // One has no name, and so is not listed.
      expect(await acme.count(thingKind, { terms: ['red'] })).toBe(1);

      await patch('two', { name: 'bob', tags: { remove: ['red'] } });
      expect([await found('red'), await found('round')]).toEqual([['one'], ['two']]);
      expect([await acme.count(thingKind, { prefix: 'a' }), await acme.count(thingKind, { prefix: 'b' })]).toEqual([
        0, 1,
      ]);
      await Promise.all(['one', 'two'].map(remove));
      expect(new Set((await entries()).map(({ realm }) => realm))).toEqual(new Set(['other']));
    });

    test('a commit writes only the terms that changed, and a merge writes them too', async () => {
      const { acme, database, patch, found } = await setUp(await newDatabase());
      await patch('one', { name: 'ada', tags: { add: ['red'] } });
      const written = (change: object) =>
        acme.dryRun(async (transaction) => {
          await transaction.patch(thingKind, 'one', change);
          const statements = (await transaction.finish()).statements.map(({ sql }) => sql.compile(() => '?'));
          return statements
            .filter(({ text }) => text.includes(' terms '))
            .flatMap(({ parameters }) => parameters)
            .join();
        });
      expect(await written({ hits: 1, name: 'ada' })).toBe('');
      expect((await written({ tags: { add: ['blue'] } })).match(/red|blue/g)).not.toContain('red');

      const [{ fields }] = await database.sql('SELECT fields FROM users');
      await acme.transact((transaction) => transaction.join(thingKind, 'copy', JSON.parse(fields), {}));
      expect(await found('red')).toEqual(['copy', 'one']);
    });

    test('any text is a term, beside the longest id and realm name', async () => {
      const { store } = await setUp(await newDatabase());
      const noise = (length: number) => randomBytes(length).toString('base64').slice(0, length);
      const realm = store.realm(noise(400));
      const long = noise(20_000);
      const terms = ['', noise(128), noise(129), long, `${long}.`, 'a\0', 'a\uD800', 'a\uD801', 'a\uFFFD', '"\\\n'];
      const ids = terms.map(() => noise(2048));
      await realm.transact(async (transaction) =>
        terms.map((term, index) => transaction.create(tagKind, ids[index], { tags: { add: [term] } })),
      );
      for (const [index, term] of terms.entries())
        expect(idsOf(await realm.find(tagKind, { term }))).toEqual([ids[index]]);
    });

    test('an expired record is not found, and its terms are swept with it', async () => {
      const { store, acme, database, entries } = await setUp(await newDatabase());
      const tag = (id: string, expiresAt: number) =>
        acme.transact((transaction) => transaction.patch(tagKind, id, { tags: { add: ['red'] }, expiresAt }));
      await Promise.all([tag('brief', database.now + 1), tag('lasting', 0)]);
      database.now += 1;
      expect(idsOf((await acme.page(tagKind, { term: 'red', limit: 1 })).items)).toEqual(['lasting']);
      while (await store.sweep([tagKind]));
      expect([idsOf(await entries()), await database.countRows('receipts')]).toEqual([['lasting'], 1]);
    });

    test('a list gives each match once and in order, whether they are few, dense or far apart, or not indexed yet', async () => {
      const { acme, add, found, forgetIndex } = await setUp(await newDatabase(), 1100);
      await add('other', things(10));
      const all = things(1100);
      async function expectMatches(prefixes: (string | undefined)[], termLists: string[][], afters: string[]) {
        for (const prefix of prefixes) {
          for (const terms of termLists.filter((terms) => prefix || terms.length > 0)) {
            const matches = all
              .filter(({ name, email }) => [name, email].some((text) => text.startsWith(prefix ?? '')))
              .filter(({ tags }) => terms.every((term) => tags.includes(term)));
            const about = JSON.stringify({ prefix, terms });
            expect(await acme.count(thingKind, { prefix, terms }), about).toBe(matches.length);
            for (const after of afters) {
              const { items, isLast } = await acme.list(thingKind, { prefix, terms }, { after, limit: 2 });
              const rest = matches.filter(({ name }) => name > after);
              expect(idsOf(items), `${about} ${after}`).toEqual(idsOf(rest.slice(0, 2)));
              if (rest.length !== 2) expect(isLast).toBe(rest.length < 2);
            }
          }
        }
      }
      const afters = ['', 'a0098', 'x1098'];
      await expectMatches(
        [undefined, 'x', 'xyz', 'xyz14', 'xyz5', 'b05', 'y'],
        [[], ['half1'], ['half1', 'rare']],
        afters,
      );

      const backfill = await forgetIndex();
      for (let step = 0; step < 7; step++) await backfill.step();
      await expectMatches([undefined, 'xyz'], [[], ['half1', 'rare']], afters);
      const rare = idsOf(all.filter(({ tags }) => tags.includes('rare'))).sort();
      expect([await found('rare'), await found('rare', { after: rare[0], limit: 2 })]).toEqual([
        rare,
        rare.slice(1, 3),
      ]);
    });

    test('the backlog is worked off in turns, by any node, and writes no record', async () => {
      const { store, database, add, entries, forgetIndex } = await setUp(await newDatabase(), 250);
      await add('other', things(3));
      const rows = () => database.sql('SELECT realm, id, revision FROM users ORDER BY realm, id');
      const before = [await entries(), await rows(), await database.countRows('journal')];
      const backfill = await forgetIndex();
      await backfill.step();
      await backfill.step();
      expect(await database.sql('SELECT realm FROM unindexed')).toEqual([{ realm: 'acme' }]);

      const nodes = [store, await database.open()].map(({ engine }) => new Backfill(engine, [thingKind]));
      while ((await Promise.all(nodes.map((node) => node.step()))).includes(true));
      expect([await entries(), await rows(), await database.countRows('journal')]).toEqual(before);
      expect(await database.countRows('unindexed')).toBe(0);
    });

    test('a damaged record keeps no other from being found or indexed', async () => {
      const { acme, database, found, forgetIndex } = await setUp(await newDatabase(), 3);
      const backfill = await forgetIndex();
      await database.sql("UPDATE users SET fields = 'damaged' WHERE id = 'id8998'");
      const answers = async () => [await found('half0'), await acme.count(thingKind, { prefix: 'a' })];
      expect(await answers()).toEqual([['id9000'], 2]);
      while (await backfill.step());
      expect([await answers(), await database.countRows('unindexed')]).toEqual([[['id9000'], 2], 0]);
    });

    test('a record that changes between being read and being indexed keeps no old term', async () => {
      const { store, database, patch, remove, entries, forgetIndex } = await setUp(await newDatabase(), 3);
      const backfill = await forgetIndex();
      const commit = store.engine.commit.bind(store.engine);
      vi.spyOn(store.engine, 'commit').mockImplementationOnce(async (...held) => {
        await patch('id9000', { name: 'renamed', tags: { remove: ['half0'] } });
        await remove('id8999');
        return commit(...held);
      });
      while (await backfill.step());

      const kept = await entries();
      await database.sql('DELETE FROM terms');
      for (const { id, fields } of await database.sql('SELECT id, fields FROM users')) {
        await commit(reindexStatements('acme', [{ kind: thingKind, id, after: JSON.parse(fields) }]));
      }
      expect(kept).toEqual(await entries());
      expect(new Set(idsOf(kept))).toEqual(new Set(['id8998', 'id9000']));
    });
  },
  (newDatabase) => {
    test('no statement reads a whole realm that is newer than the statistics', async () => {
      const { database, acme, add, patch, found } = await setUp(await newDatabase());
      for (const table of ['users', 'terms'])
        await database.sql(`ALTER TABLE ${table} SET (autovacuum_enabled = false)`);
      for (const realm of ['one', 'two', 'three']) await add(realm, things(50));
      await database.sql('ANALYZE');
      await add('acme', things(1500));

      const sent = vi.spyOn(pg.Client.prototype, 'query');
      await patch('id8000', { name: 'renamed' });
      await found('rare');
      await acme.list(thingKind, { prefix: 'xyz', terms: ['rare'] }, { limit: 2 });
      const statements = [...sent.mock.calls];
      sent.mockRestore();

      const client = new pg.Client(database.location.postgres);
      await client.connect();
      onTestFinished(() => client.end());
      for (const [text, values] of statements) {
        if (/\b(users|terms)\b/.test(text)) {
          const { rows } = await client.query(`EXPLAIN (ANALYZE, FORMAT JSON) ${text}`, values);
          expect(
            JSON.stringify(rows).match(/"Index Name":"users_(?!pkey)\w+"|"Rows Removed by Filter":\d{3,}/g),
            text,
          ).toBeNull();
        } else await client.query(text, values);
      }
    });
  },
);
