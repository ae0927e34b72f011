/** What must hold of realms and users after a merge, whatever has arrived. */

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { realmKind } from '../../src/realms/kinds/realm-record.js';
import { throttleKind } from '../../src/realms/kinds/sessions.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { clearRestOfDeletedRealm } from '../../src/realms/merging/deleted-realms.js';
import { CONTENT_KINDS } from '../../src/realms/setup/deletion-steps.js';
import { publishedUser } from '../../src/realms/users/published-user.js';
import { addUser, changeUser } from '../../src/realms/users/users.js';
import type { Transaction } from '../../src/store/transaction.js';
import type { LocalSite } from './local-site.js';
import { deliveries, openSites, RUNS, Split } from './split-realm.js';

const sites = await openSites();

test('an unverified address stays with the user who had it first, whoever is older', async () => {
  const [a] = sites;
  const split = await Split.after(sites);
  const realm = await a.realms.get(split.realm);
  const email = { address: 'nina@corp.example', verified: false };
  const write = (id: string, patch: object) =>
    split.write(a, (transaction) => transaction.patch(userKind, id, { username: id, origin: 'provider', ...patch }));
  await write('mal', { createdAt: 1 });
  await write('nina', { createdAt: 2, email });
  const written = realm.store.now;
  await expect.poll(() => realm.store.now, { interval: 1 }).toBeGreaterThan(written);
  await write('mal', { email });
  await write('late', { createdAt: 3, email });
  const users = await Promise.all((await realm.store.find(userKind)).map((user) => publishedUser(realm, user)));
  expect(users.filter((user) => user.email).map(({ id }) => id)).toEqual(['nina']);
});

/** What a kind's columns, and the steps after a merge, read. */
const CONTENTS = {
  users: (mark: string) => ({ username: mark }),
  resources: (name: string) => ({ identity: { name }, uid: name }),
  signing_keys: () => ({ pair: { algorithm: 'ES256', jwk: {}, sealedPrivateKey: '', signsFrom: 9e12 } }),
  sessions: (userId: string) => ({ start: { userId, epochs: {} } }),
  grants: (sessionId: string) => ({ terms: { sessionId } }),
  scim_users: (userName: string) => ({ profile: { userName } }),
  scim_groups: (displayName: string) => ({ profile: { displayName } }),
  scim_members: (userId: string) => ({ member: { groupId: 'x', userId } }),
  events: () => ({ event: { type: 'user.created' } }),
};

function idIn(kind: { table: string }, id: string): string {
  return kind.table === 'resources' ? `roles/${id}` : id;
}

function fill(ids: string[], mark: string) {
  return async (transaction: Transaction): Promise<void> => {
    transaction.isSummarised = true;
    for (const kind of CONTENT_KINDS) {
      for (const id of ids)
        await transaction.patch(kind, idIn(kind, id), CONTENTS[kind.table]?.(`${mark}-${id}`) ?? {});
    }
  };
}

test('a deleted realm keeps no record of any kind, and the next of its name gets none', async () => {
  const property = fc.asyncProperty(fc.nat(2), deliveries, async (remade, plan) => {
    const [a, b] = sites;
    const split = await Split.after(sites);
    const { realm } = split;
    await split.write(b, fill(['old', 'both'], 'old'));
    await split.write(b, (transaction) => transaction.patch(realmKind, realm, { suspended: true }));
    await split.remove(a);
    for (let life = 1; life <= remade; life++) {
      if (life > 1) await split.remove(a);
      await split.declare(a);
    }
    if (remade > 0) await split.write(a, fill(['new', 'both'], 'new'));
    await split.deliver(plan);
    await split.settle();

    const isReplicated = (table: string) =>
      !['logins', 'parcels', 'events', 'tallies', 'resource_totals', 'damaged_rows'].includes(table);
    for (const site of sites) {
      const store = site.shard.realm(realm);
      for (const kind of CONTENT_KINDS) {
        const records = await store.find(
          kind,
          remade > 0 ? { ids: ['old', 'both', 'new'].map((id) => idIn(kind, id)) } : {},
        );
        const isKept = remade > 0 && (site === a || isReplicated(kind.table));
        expect([kind.table, ...records.map(({ id }) => id)]).toEqual([
          kind.table,
          ...(isKept ? ['both', 'new'].map((id) => idIn(kind, id)) : []),
        ]);
        expect(JSON.stringify(records)).not.toContain('old-');
      }
      expect((await store.get(realmKind, realm))?.suspended).toBeUndefined();
    }
  });
  await fc.assert(property, { ...RUNS, numRuns: Math.ceil(RUNS.numRuns / 2) });
});

test('the job removes what is too much for one merge', async () => {
  const [a, b] = sites;
  const split = await Split.after(sites);
  const store = b.shard.realm(split.realm);
  await store.transact(async (transaction) => {
    for (let index = 0; index < 3100; index++) transaction.create(throttleKind, `old${index}`, { count: 1 });
  });
  await split.remove(a);
  await b.merge(split.realm, await a.records(split.realm));
  expect(await store.find(throttleKind, { limit: 1 })).toHaveLength(1);
  await clearRestOfDeletedRealm(b.shard, split.realm);
  expect(await store.find(throttleKind)).toEqual([]);
});

test('no site gives two users to apps under one name or address, whatever has arrived there', async () => {
  const name = fc.constantFrom('x@acme.test', 'y@acme.test', 'z');
  const write = fc.record({ site: fc.nat(2), user: fc.nat(1), username: name, email: fc.option(name) });
  const property = fc.asyncProperty(fc.array(write, { minLength: 3, maxLength: 8 }), deliveries, async (all, plan) => {
    const split = await Split.after(sites);
    for (const { site, user, username, email } of all) {
      const [realm, id] = [await sites[site].realms.get(split.realm), `user${site}${user}`];
      const writing = split.write(sites[site], async (transaction) => {
        const before = await transaction.get(userKind, id);
        if (before) await changeUser(realm, transaction, before, { username, email });
        else await addUser(realm, transaction, id, { username, email: email ?? undefined });
      });
      await writing.catch((error) => expect(error.code).toMatch(/_taken$/));
    }
    const check = async (site: LocalSite): Promise<void> => {
      const realm = await site.realms.get(split.realm);
      const users = await Promise.all((await realm.store.find(userKind)).map((user) => publishedUser(realm, user)));
      const names = users.flatMap(({ username, email }) => [...new Set([username, email?.address ?? username])]);
      expect(names).toEqual([...new Set(names)]);
    };
    await split.deliver(plan, check);
    await split.settle();
    await check(sites[0]);
  });
  await fc.assert(property, RUNS);
});
