/** One site deletes, and perhaps makes the name again, while another writes. Their records then arrive in any order. */
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { realmSchema } from '../../src/config/realm.js';
import { consumerKind } from '../../src/realms/kinds/gateways.js';
import { throttleKind } from '../../src/realms/kinds/sessions.js';
import { clientKind, groupKind, realmKind, roleKind } from '../../src/realms/kinds/setup.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { clearRestOfDeletedRealm } from '../../src/realms/merging/deleted-realms.js';
import { publishedUser } from '../../src/realms/published-user.js';
import { DROP_STALE_REFERENCES_JOB, dropStaleFromUsers } from '../../src/realms/references/generations.js';
import { declare } from '../../src/realms/setup/declare.js';
import { CONTENT_KINDS } from '../../src/realms/setup/delete-realm.js';
import { removeClient } from '../../src/realms/setup/prune.js';
import { removeRealm } from '../../src/realms/setup/remove-realm.js';
import { clientScope } from '../../src/realms/tokens/scopes.js';
import { effectiveRoles } from '../../src/realms/users/account.js';
import { addUser, changeUser } from '../../src/realms/users/users.js';
import type { ReplicatedRecord } from '../../src/sites/merger.js';
import { sql } from '../../src/store/engines/sql.js';
import type { Transaction } from '../../src/store/transaction.js';
import { LocalSite } from './local-site.js';

const RUNS = { numRuns: Number(process.env.MERGE_RUNS ?? 12), seed: Number(process.env.MERGE_SEED ?? 1) };
const DECLARATION = realmSchema.parse({ tokens: { algorithm: 'ES256' } });
/** Who gets which state next, and how many in one batch. */
const deliveries = fc.array(fc.record({ to: fc.nat(2), picks: fc.array(fc.nat(), { minLength: 1, maxLength: 4 }) }), {
  maxLength: 25,
  size: 'max',
});
type Deliveries = { to: number; picks: number[] }[];

let sites: LocalSite[];
let realms = 0;
beforeAll(async () => {
  sites = await Promise.all([LocalSite.open(), LocalSite.open(), LocalSite.open()]);
});

/** A realm that every site has, and every state that any has had of its records since. */
class Split {
  readonly realm = `realm${++realms}`;
  readonly #states = new Map<string, ReplicatedRecord>();
  #shared = 0;

  static async after(setUp: (transaction: Transaction) => Promise<unknown>): Promise<Split> {
    const split = new Split();
    await split.declare(sites[0]);
    await split.write(sites[0], setUp);
    await split.settle();
    split.#shared = split.#states.size;
    return split;
  }

  async declare(site: LocalSite): Promise<void> {
    await declare(site.realms, { name: this.realm, declaration: DECLARATION, source: { by: 'file' } });
    await this.#note(site);
  }

  async remove(site: LocalSite): Promise<void> {
    await removeRealm(site.realms, this.realm, { withUsers: true, option: '' });
    await this.#note(site);
  }

  async write(site: LocalSite, work: (transaction: Transaction) => Promise<unknown>): Promise<void> {
    await site.shard.realm(this.realm).transact(work);
    await this.#note(site);
  }

  async deliver(plan: Deliveries, check: (site: LocalSite) => Promise<void> = async () => {}): Promise<void> {
    for (const { to, picks } of plan) {
      const states = [...this.#states.values()].slice(this.#shared);
      const batch = picks.flatMap((pick) => states[pick % states.length] ?? []);
      if (await sites[to].merge(this.realm, batch)) await this.#note(sites[to]);
      await check(sites[to]);
    }
  }

  /** Exchanges everything until nothing is news. The sites must then be equal. */
  async settle(): Promise<void> {
    for (let rounds = 0, hasNews = true; hasNews; rounds++) {
      expect(rounds).toBeLessThan(8);
      hasNews = false;
      for (const from of sites) {
        const records = await from.records(this.realm);
        for (const to of sites) if (to !== from && (await to.merge(this.realm, records))) hasNews = true;
      }
    }
    const parsed = async (site: LocalSite) => (await site.records(this.realm)).map(({ fields }) => JSON.parse(fields));
    const [first, ...others] = await Promise.all(sites.map(parsed));
    expect(others).toEqual([first, first]);
    await this.#note(sites[0]);
  }

  async #note(site: LocalSite): Promise<void> {
    for (const record of await site.records(this.realm)) this.#states.set(JSON.stringify(record), record);
  }
}

const MAKE = {
  role: (transaction: Transaction) => transaction.patch(roleKind, 'x', { identity: { name: 'x' } }),
  group: (transaction: Transaction) => transaction.patch(groupKind, 'x', {}),
  client: (transaction: Transaction) => transaction.patch(clientKind, 'x', { edited: {} }),
};

async function deleteAll(transaction: Transaction): Promise<void> {
  await transaction.release(roleKind, 'x');
  await transaction.release(groupKind, 'x');
  await removeClient(transaction, await transaction.get(clientKind, 'x'));
}

async function makeAll(transaction: Transaction): Promise<void> {
  for (const make of Object.values(MAKE)) await make(transaction);
}

/** Each way in which the record `id` can come to name `x`: the kind, the patch, and whether it still does. */
const WAYS = {
  "a user's role": [userKind, (id) => ({ username: id, roles: { add: ['x'] } }), ({ roles }) => roles.includes('x')],
  "a user's group": [userKind, (id) => ({ username: id, groups: { add: ['x'] } }), (u) => u.groups.includes('x')],
  composite: [roleKind, (name) => ({ identity: { name }, includes: { add: ['x'] } }), (r) => r.includes.includes('x')],
  "a group's role": [groupKind, () => ({ roles: { add: ['x'] } }), ({ roles }) => roles.includes('x')],
  "a group's declared role": [groupKind, () => ({ declaredRoles: { add: ['x'] } }), (g) => g.declaredRoles.length > 0],
  'a child group': [groupKind, () => ({ parent: 'x' }), () => true],
  "a client's role": [roleKind, (name) => ({ identity: { name, client: 'x' } }), () => true],
  "a service account's role": [
    clientKind,
    () => ({ edited: { serviceAccountRoles: ['x'] } }),
    ({ edited }) => edited.serviceAccountRoles.includes('x'),
  ],
  "a client's roleScope": [clientKind, () => ({ edited: { roleScope: ['x'] } }), (c) => c.edited.roleScope.length > 0],
  "an imported scope's role": [
    clientKind,
    () => ({ base: { baseScopes: [clientScope('pay', { roles: ['x'] })] } }),
    ({ base }) => base.baseScopes[0].roles.includes('x'),
  ],
  "a consumer's role": [
    consumerKind,
    () => ({ settings: { enabled: true, roles: ['x'], createdAt: 1 } }),
    ({ settings }) => settings.roles.includes('x'),
  ],
} as const;
const NAMES = Object.keys(WAYS);
const ways = fc.subarray(NAMES);
const idOf = (prefix: string, way: string) => `${prefix}${NAMES.indexOf(way)}`;

function giving(prefix: string, way: string) {
  const [kind, patch] = WAYS[way];
  return (transaction: Transaction) => transaction.patch(kind, idOf(prefix, way), patch(idOf(prefix, way)));
}

async function holding(site: LocalSite, realm: string, prefix: string): Promise<string[]> {
  const held: string[] = [];
  for (const [way, [kind, , holds]] of Object.entries(WAYS)) {
    const record = await site.shard.realm(realm).get(kind, idOf(prefix, way));
    if (record && holds(record)) held.push(way);
  }
  return held;
}

test('a deleted role, group or client takes along all that named it, and nothing that names the next', async () => {
  const story = fc.record({ stale: ways, fresh: ways, remade: fc.nat(2), earlier: fc.boolean() });
  const property = fc.asyncProperty(story, deliveries, async ({ stale, fresh, remade, earlier }, plan) => {
    const [a, b] = sites;
    const split = await Split.after(makeAll);
    const { realm } = split;
    if (earlier) {
      for (const step of [deleteAll, makeAll]) await split.write(b, step);
      await split.settle();
    }
    for (const way of stale) await split.write(b, giving('stale', way));
    await split.write(b, (transaction) => transaction.patch(realmKind, realm, { base: { defaultRoles: ['x'] } }));
    const { generation } = await b.shard.realm(realm).get(roleKind, 'x');
    const steps = [[deleteAll], [deleteAll, makeAll], [deleteAll, makeAll, deleteAll, makeAll]][remade];
    for (const step of steps) await split.write(a, step);
    const kept = remade > 0 ? fresh : [];
    for (const way of kept) await split.write(a, giving('fresh', way));

    await split.deliver(plan, async (site) => {
      const loaded = await site.realms.find(realm);
      const user = await loaded.store.get(userKind, idOf('stale', "a user's role"));
      const isNewRole = loaded.roleGraph.roles.get('x')?.generation !== generation;
      if (user && isNewRole) expect([...effectiveRoles(loaded, user)]).toEqual([]);
    });
    await split.settle();
    if (remade === 0) await split.write(b, makeAll);

    expect([await holding(b, realm, 'stale'), await holding(b, realm, 'fresh')]).toEqual([[], kept]);
    expect((await b.shard.realm(realm).get(realmKind, realm)).base.defaultRoles).toEqual([]);
  });
  await fc.assert(property, RUNS);
});

test('a scope or scim that loses its last role is for nobody, and a second factor stays required', async () => {
  const [a, b] = sites;
  const split = await Split.after(makeAll);
  const { realm } = split;
  const declared = {
    clientScopes: { pay: { roles: ['x'] }, open: { tokenRoles: [{ name: 'boss', insteadOf: 'x' }] } },
    scim: { role: 'x' },
    secondFactor: { roles: ['x'] },
  };
  await split.write(b, (transaction) => transaction.patch(realmKind, realm, { declared }));
  for (const step of [deleteAll, makeAll]) await split.write(a, step);
  await split.settle();
  const { settings } = await b.realms.get(realm);
  const [nobody] = settings.clientScopes.pay.roles;
  await expect(
    split.write(b, (transaction) => transaction.patch(roleKind, nobody, { identity: { name: nobody } })),
  ).rejects.toThrow('NUL');
  expect(settings.clientScopes).toEqual({ pay: { roles: [expect.any(String)] }, open: { tokenRoles: [] } });
  expect([settings.scim.role, settings.secondFactor.roles]).toEqual([nobody, ['x']]);
});

test('an unverified address stays with the user who had it first, whoever is older', async () => {
  const [a] = sites;
  const split = await Split.after(async () => {});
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

test('tidying up after a deletion undoes no write that the tidying site had not heard of', async () => {
  const [a, b] = sites;
  const split = await Split.after(makeAll);
  const { realm } = split;
  const [user, client] = ["a user's role", "a service account's role"];
  for (const way of [user, client]) await split.write(b, giving('one', way));
  const early = await b.records(realm);
  const renamed = { edited: { serviceAccountRoles: [], name: 'Later' } };
  await split.write(b, (transaction) => transaction.patch(clientKind, idOf('one', client), renamed));
  for (const step of [deleteAll, makeAll]) await split.write(a, step);
  await sites[2].merge(realm, await a.records(realm));
  await split.write(a, giving('one', user));
  await sites[2].merge(realm, early);
  await split.settle();
  expect(await holding(b, realm, 'one')).toEqual([user]);
  expect(await b.shard.realm(realm).get(clientKind, idOf('one', client))).toMatchObject(renamed);
});

test("a request that began before a deletion gives nothing, but a directory's group needs no record", async () => {
  const [a, b] = sites;
  const split = await Split.after(makeAll);
  await split.write(a, deleteAll);
  for (const way of ["a user's role", "a user's group"]) await split.write(a, giving('late', way));
  const delegated = { subject: 'dora', roles: [], groups: ['x'], attributes: [] };
  const dora = { username: 'dora', delegated, groups: { add: ['x'] } };
  await split.write(a, (transaction) => transaction.patch(userKind, 'dora', dora));
  await split.write(a, makeAll);
  await split.settle();
  expect(await holding(b, split.realm, 'late')).toEqual([]);
  expect((await b.shard.realm(split.realm).get(userKind, 'dora')).groups).toEqual(['x']);
});

test('the job takes a deleted role from users whose own records never cross the link again', async () => {
  const [a, b] = sites;
  const split = await Split.after(makeAll);
  await split.write(b, giving('stale', "a user's role"));
  for (const step of [deleteAll, makeAll]) await split.write(a, step);
  await split.write(a, giving('fresh', "a user's role"));
  await b.merge(split.realm, await a.records(split.realm));
  const queued = sql`SELECT payload FROM jobs WHERE realm = ${split.realm} AND type = ${DROP_STALE_REFERENCES_JOB}`;
  for (const { payload } of await b.shard.engine.read(queued)) {
    await dropStaleFromUsers(b.shard.realm(split.realm), JSON.parse(payload));
  }
  const held = await Promise.all(['stale', 'fresh'].map((prefix) => holding(b, split.realm, prefix)));
  expect(held).toEqual([[], ["a user's role"]]);
});

/** What a kind's columns, and the steps after a merge, read. */
const CONTENTS = {
  users: (mark: string) => ({ username: mark }),
  roles: (name: string) => ({ identity: { name } }),
  clients: (name: string) => ({ edited: { name } }),
  signing_keys: () => ({ pair: { algorithm: 'ES256', jwk: {}, sealedPrivateKey: '', signsFrom: 9e12 } }),
  sessions: (userId: string) => ({ start: { userId, epochs: {} } }),
  grants: (sessionId: string) => ({ terms: { sessionId } }),
  scim_users: (userName: string) => ({ profile: { userName } }),
  scim_groups: (displayName: string) => ({ profile: { displayName } }),
  scim_members: (userId: string) => ({ member: { groupId: 'x', userId } }),
  events: () => ({ event: { type: 'user.created' } }),
};

function fill(ids: string[], mark: string) {
  return async (transaction: Transaction): Promise<void> => {
    transaction.isSummarised = true;
    for (const kind of CONTENT_KINDS) {
      for (const id of ids) await transaction.patch(kind, id, CONTENTS[kind.table]?.(`${mark}-${id}`) ?? {});
    }
  };
}

test('a deleted realm keeps no record of any kind, and the next of its name gets none', async () => {
  const property = fc.asyncProperty(fc.nat(2), deliveries, async (remade, plan) => {
    const [a, b] = sites;
    const split = await Split.after(async () => {});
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

    const isReplicated = (table: string) => !['logins', 'parcels', 'events', 'tallies'].includes(table);
    for (const site of sites) {
      const store = site.shard.realm(realm);
      for (const kind of CONTENT_KINDS) {
        const records = await store.find(kind, remade > 0 ? { ids: ['old', 'both', 'new'] } : {});
        const isKept = remade > 0 && (site === a || isReplicated(kind.table));
        expect([kind.table, ...records.map(({ id }) => id)]).toEqual([kind.table, ...(isKept ? ['both', 'new'] : [])]);
        expect(JSON.stringify(records)).not.toContain('old-');
      }
      expect((await store.get(realmKind, realm))?.suspended).toBeUndefined();
    }
  });
  await fc.assert(property, { ...RUNS, numRuns: Math.ceil(RUNS.numRuns / 2) });
});

test('the job removes what is too much for one merge', async () => {
  const [a, b] = sites;
  const split = await Split.after(async () => {});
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
    const split = await Split.after(async () => {});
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
