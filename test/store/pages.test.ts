import { expect, test } from 'vitest';
import { copyFrom } from '../../src/sites/copy.js';
import { recordsByRealm } from '../../src/store/queries/across-realms.js';
import { mergePages, PAGE_BYTES } from '../../src/store/queries/page.js';
import { rowPages } from '../../src/store/tables.js';
import { onEachEngine, type TestDatabase, thingKind } from '../support/databases.js';

/** Two bytes a character, so a bound that counted characters would show. */
const FILLER = 'é'.repeat(400_000);
const NAMES = Array.from({ length: 14 }, (_, index) => `thing ${String(index).padStart(2, '0')}`);
const MOST_IN_A_PAGE = Math.ceil(PAGE_BYTES / Buffer.byteLength(FILLER));

async function storeWithLargeRecords(database: TestDatabase) {
  const store = await database.open();
  for (const name of NAMES) {
    await store
      .realm('acme')
      .transact(async (transaction) => transaction.create(thingKind, name, { name, tags: { add: [FILLER] } }));
  }
  return store;
}

onEachEngine(
  (newDatabase) => {
    test('a column is searched a stretch at a time, and records without it are found apart', async () => {
      const acme = (await (await newDatabase()).open()).realm('acme');
      await acme.transact(async (transaction) => {
        for (const name of ['ada', 'bea', 'cy', 'dana', undefined])
          transaction.create(thingKind, name ?? 'none', { name });
      });
      const endAfter = (after: string) => acme.valueAhead(thingKind, { orderBy: 'username', after, count: 3 });
      expect([await endAfter(''), await endAfter('bea')]).toEqual(['cy', undefined]);
      const query = { orderBy: 'username', within: 'username', containing: 'a', upTo: 'cy' } as const;
      expect(await acme.find(thingKind, query)).toMatchObject([{ id: 'ada' }, { id: 'bea' }]);
      expect(await acme.find(thingKind, { without: 'username' })).toMatchObject([{ id: 'none' }]);
    });

    test('every way to read large records gives short pages, and loses none', async () => {
      const store = await storeWithLargeRecords(await newDatabase());
      const acme = store.realm('acme');
      async function* searched() {
        for (let after: string | undefined, isLast = false; !isLast; ) {
          const page = await acme.list(thingKind, { prefix: 'thing' }, { after, limit: 1000 });
          yield page.items;
          [after, isLast] = [page.items.at(-1)?.name, page.isLast];
        }
      }
      const scans = [
        acme.pages(thingKind),
        acme.pages(thingKind, { ids: NAMES }),
        acme.pages(thingKind, { term: FILLER }),
        rowPages(store.engine, 'users'),
        searched(),
      ];
      expect(await acme.countFitting(thingKind, ['missing', ...NAMES])).toBe(1 + MOST_IN_A_PAGE);
      for (const scan of scans) {
        const pages: string[][] = [];
        for await (const page of scan) pages.push(page.map(({ id }) => id));
        expect(pages.flat()).toEqual(NAMES);
        expect(pages[0]).toHaveLength(MOST_IN_A_PAGE);
      }
      expect((await recordsByRealm(store, thingKind, ['acme'])).get('acme')).toHaveLength(NAMES.length);
    });
  },
  (newDatabase) => {
    test("a site's repair goes on past a short page, whether or not that page differs", async () => {
      const full = await storeWithLargeRecords(await newDatabase());
      const empty = await (await newDatabase()).open();
      for (const [shard, expected] of [
        [empty, NAMES],
        [full, []],
      ] as const) {
        const merged: string[] = [];
        const merger = { merge: async (_peer, arrivals) => merged.push(...arrivals.map(({ id }) => id)) };
        const { compared } = await copyFrom(
          { name: 'b', engine: full.engine },
          { shard, merger, tables: ['users'] },
          async () => {},
        );
        expect([compared, merged]).toEqual([NAMES.length, expected]);
      }
    });
  },
);

test('following merged pages gives each item once and in order, wherever the sources cut theirs', () => {
  let seed = 7;
  const below = (bound: number) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % bound;
  };
  const ascending = (first: number, second: number) => first - second;
  const sortedSet = (items: number[]) => [...new Set(items)].sort(ascending);
  for (let round = 0; round < 300; round++) {
    const sources = [0, 1, 2].map(() => sortedSet(Array.from({ length: below(15) }, () => below(40))));
    const seen: number[] = [];
    for (let isLast = false; !isLast; ) {
      const pages = sources.map((source) => {
        const [rest, size] = [source.filter((item) => item > (seen.at(-1) ?? -1)), 1 + below(6)];
        return { items: rest.slice(0, size), isLast: rest.length < size, bytes: 0 };
      });
      const merged = mergePages(pages, ascending, 1 + below(8));
      seen.push(...merged.items);
      isLast = merged.isLast;
    }
    expect(seen).toEqual(sortedSet(sources.flat()));
  }
});
