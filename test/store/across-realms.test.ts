import { expect, test } from 'vitest';
import { realmKind } from '../../src/realms/kinds/realm-record.js';
import { resourceKind } from '../../src/realms/kinds/resources.js';
import { idsWithTerms, realmsWithPrefix, recordsWithIds } from '../../src/store/queries/across-realms.js';
import { markUnindexed } from '../../src/store/terms/backlog.js';
import { onEachEngine } from '../support/databases.js';

onEachEngine((newDatabase) => {
  test("the feed's reads keep realms and kinds apart, and say when the index cannot answer", async () => {
    const store = await (await newDatabase()).open();
    const held = { acme: ['roles/a', 'roles/b', 'groups/a'], globex: ['roles/a', 'roles/c'] };
    for (const [realm, ids] of Object.entries(held)) {
      await store.realm(realm).transact(async (transaction) => {
        transaction.create(realmKind, realm, {});
        for (const id of ids)
          transaction.create(resourceKind, id, { identity: { name: id }, uid: id, editedMembers: { add: ['base'] } });
      });
    }
    const holders = (limit: number) =>
      idsWithTerms(store, resourceKind, 'acme', { terms: ['roles/base', 'roles/none'], prefix: 'roles/', limit });
    expect([(await holders(2))?.sort(), await holders(1)]).toEqual([['roles/a', 'roles/b'], undefined]);
    expect(await realmsWithPrefix(store, resourceKind, ['acme', 'globex'], 'groups/')).toEqual(new Set(['acme']));
    const wanted = new Map(Object.entries({ acme: ['roles/a', 'roles/c'], globex: ['roles/c'] }));
    const found = [...(await recordsWithIds(store, resourceKind, wanted))];
    expect(found.map(([realm, records]) => [realm, ...records.map(({ id }) => id)])).toEqual([
      ['acme', 'roles/a'],
      ['globex', 'roles/c'],
    ]);
    await store.engine.commit([markUnindexed(resourceKind.table)]);
    expect(await holders(2)).toBeUndefined();
  });
});
