/** One site deletes or renames a resource, and perhaps makes the name again, while another refers to it. */

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { definitionOf } from '../../src/config/resources/all.js';
import { NOBODY } from '../../src/config/resources/paths.js';
import { clientScope } from '../../src/realms/clients/standard-scopes.js';
import { keyIn, kindIn, referredIds, resourceKind } from '../../src/realms/kinds/resources.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { listConflicts } from '../../src/realms/merging/conflicts.js';
import { deleteResource } from '../../src/realms/resources/delete.js';
import type { Resources } from '../../src/realms/resources/resources.js';
import { readTotals } from '../../src/realms/resources/totals.js';
import { TAKE_FROM_USERS_JOB } from '../../src/realms/resources/user-holders.js';
import { writeResource } from '../../src/realms/resources/write.js';
import { readResources } from '../../src/realms/setup/edit.js';
import { takeFromUsers } from '../../src/realms/setup/take-from-users.js';
import { effectiveRoles } from '../../src/realms/users/account.js';
import { sql } from '../../src/store/engines/sql.js';
import { Failure } from '../../src/telemetry/errors.js';
import type { LocalSite } from './local-site.js';
import { deliveries, openSites, RUNS, Split } from './split-realm.js';

const sites = await openSites();
const [a, b, c] = sites;

const OIDC = { type: 'oidc', enabled: true, domains: [], rules: [] };
const TARGETS = { roles: {}, groups: {}, clients: {}, identityProviders: OIDC };

function write(resources: Resources, kind: string, name: unknown, change: object) {
  return writeResource(resources, definitionOf(kind), name, { by: 'api', ...change });
}

async function remove(resources: Resources, kind: string, name: string): Promise<void> {
  await deleteResource(resources, definitionOf(kind), await resources.get(definitionOf(kind), name));
}

async function give(resources: Resources, id: string, kind: string, name: string): Promise<void> {
  await resources.transaction.patch(userKind, id, {
    username: id,
    [kind]: { add: [await resources.keyFor(kind, name)] },
  });
}

async function makeAll(resources: Resources): Promise<void> {
  for (const [kind, settings] of Object.entries(TARGETS)) await write(resources, kind, 'x', { settings });
}

async function deleteAll(resources: Resources): Promise<void> {
  for (const kind of Object.keys(TARGETS)) await remove(resources, kind, 'x');
}

async function read<Result>(site: LocalSite, { realm }: Split, work: (resources: Resources) => Promise<Result>) {
  return readResources(await site.realms.get(realm), work);
}

async function runJobs(site: LocalSite, { realm }: Split): Promise<void> {
  const queued = sql`SELECT payload FROM jobs WHERE realm = ${realm} AND type = ${TAKE_FROM_USERS_JOB}`;
  for (const { payload } of await site.shard.engine.read(queued))
    await takeFromUsers(site.shard.realm(realm), JSON.parse(payload));
}

/** The ids of deleted resources that some record still holds. */
function leftBehind(site: LocalSite, split: Split): Promise<string[]> {
  return read(site, split, async (resources) => {
    const { transaction } = resources;
    const held = [
      ...(await transaction.findStored(resourceKind)).flatMap((one) => referredIds(definitionOf(kindIn(one.id)), one)),
      ...(await transaction.findStored(userKind)).flatMap((user) =>
        ['roles', 'groups'].flatMap((kind) => user[kind].map((key) => `${kind}/${key}`)),
      ),
    ];
    const verdicts = await Promise.all(held.map((id) => resources.isDeleted(id)));
    return held.filter((_, index) => verdicts[index]);
  });
}

const byUser = (kind: string) => ({
  give: (resources: Resources, id: string) => give(resources, id, kind, 'x'),
  holds: async (resources: Resources, id: string) =>
    (await resources.transaction.get(userKind, id))?.[kind].includes(await resources.keyFor(kind, 'x')),
});

const bySettings = (kind: string, settings: object, change = {}) => ({
  give: (resources: Resources, id: string) => write(resources, kind, id, { settings, ...change }),
  holds: async (resources: Resources, id: string) =>
    JSON.stringify((await resources.find(definitionOf(kind), id))?.settings ?? {}).includes('"x"'),
});

const byParent = (kind: string, separator: string) => ({
  give: (resources: Resources, id: string) =>
    write(resources, kind, { name: `x${separator}${id}`, parent: 'x' }, { settings: {} }),
  holds: (resources: Resources, id: string) => resources.has(kind, `x${separator}${id}`),
});

/** Each way in which a record can come to name `x`, and whether it still does. */
const WAYS = {
  "a user's role": byUser('roles'),
  "a user's group": byUser('groups'),
  composite: bySettings('roles', { includes: ['x'] }),
  "a group's role": bySettings('groups', { roles: ['x'] }),
  "a group's declared role": bySettings('groups', { roles: ['x'] }, { by: 'put' }),
  'a child group': byParent('groups', '/'),
  "a client's role": byParent('roles', ':'),
  "a service account's role": bySettings('clients', { serviceAccountRoles: ['x'] }),
  "a client's roleScope": bySettings('clients', { roleScope: ['x'] }),
  'a trusted issuer': bySettings('clients', { exchange: { issuers: [{ provider: 'x' }] } }, { by: 'put' }),
  "an imported scope's role": bySettings(
    'clients',
    { baseScopes: [clientScope('pay', { roles: ['x'] })] },
    { by: 'import' },
  ),
  "a scope's role": bySettings('clientScopes', { roles: ['x'] }),
  "a rule's role": bySettings('identityProviders', { ...OIDC, rules: [{ roles: ['x'], groups: [] }] }),
  "a rule's group": bySettings('identityProviders', { ...OIDC, rules: [{ roles: [], groups: ['x'] }] }),
  "a consumer's role": bySettings('consumers', { enabled: true, roles: ['x'], createdAt: 1 }),
};
const NAMES = Object.keys(WAYS);
const idOf = (prefix: string, way: string) => `${prefix}${NAMES.indexOf(way)}`;

function giving(prefix: string, ways: string[]) {
  return async (resources: Resources) => {
    for (const way of ways) await WAYS[way].give(resources, idOf(prefix, way));
  };
}

function holding(site: LocalSite, split: Split, prefix: string): Promise<string[]> {
  return read(site, split, async (resources) => {
    const verdicts = await Promise.all(NAMES.map((way) => WAYS[way].holds(resources, idOf(prefix, way))));
    return NAMES.filter((_, index) => verdicts[index]);
  });
}

test('a deleted resource takes along all that named it, and nothing that names the next', async () => {
  const story = fc.record({ stale: fc.subarray(NAMES), fresh: fc.subarray(NAMES), remade: fc.nat(2) });
  const property = fc.asyncProperty(story, deliveries, async ({ stale, fresh, remade }, plan) => {
    const split = await Split.after(sites, makeAll);
    await split.edit(b, giving('stale', stale));
    await split.edit(b, (resources) => write(resources, 'settings', undefined, { settings: { defaultRoles: ['x'] } }));
    expect(await holding(b, split, 'stale')).toEqual(stale);
    const oldKey = (await b.realms.get(split.realm)).roleGraph.roles.keyOf('x');
    const steps = [[deleteAll], [deleteAll, makeAll], [deleteAll, makeAll, deleteAll, makeAll]][remade];
    for (const step of steps) await split.edit(a, step);
    const kept = remade > 0 ? fresh : [];
    await split.edit(a, giving('fresh', kept));

    await split.deliver(plan, async (site) => {
      const realm = await site.realms.get(split.realm);
      const user = await realm.store.get(userKind, idOf('stale', "a user's role"));
      if (user && realm.roleGraph.roles.keyOf('x') !== oldKey) expect(effectiveRoles(realm, user).has('x')).toBe(false);
    });
    await split.settle();
    if (remade === 0) await split.edit(b, makeAll);

    expect([await holding(b, split, 'stale'), await holding(b, split, 'fresh')]).toEqual([[], kept]);
    expect((await b.realms.get(split.realm)).settings.defaultRoles).toEqual([]);
    await runJobs(b, split);
    expect(await leftBehind(b, split)).toEqual([]);
  });
  await fc.assert(property, RUNS);
});

test('a scope or scim that loses its last role is for nobody, and a second factor stays required', async () => {
  const split = await Split.after(sites, makeAll);
  await split.edit(b, async (resources) => {
    await write(resources, 'clientScopes', 'pay', { settings: { roles: ['x'] } });
    await write(resources, 'clientScopes', 'open', { settings: { tokenRoles: [{ name: 'boss', insteadOf: 'x' }] } });
    await write(resources, 'settings', undefined, {
      settings: { scim: { role: 'x' }, secondFactor: { roles: ['x'] } },
    });
  });
  for (const step of [deleteAll, makeAll]) await split.edit(a, step);
  await split.settle();
  const { settings, clientScopes } = await b.realms.get(split.realm);
  await expect(split.edit(b, (resources) => write(resources, 'roles', NOBODY, { settings: {} }))).rejects.toThrow(
    'NUL',
  );
  const scopes = ['pay', 'open'].map((name) => clientScopes.get(name).definition);
  expect(scopes).toEqual([{ roles: [NOBODY] }, { tokenRoles: [] }]);
  expect([settings.scim.role, settings.secondFactor.roles]).toEqual([NOBODY, ['x']]);
});

test('tidying up after a deletion undoes no write that the tidying site had not heard of', async () => {
  const split = await Split.after(sites, makeAll);
  const [user, client] = ["a user's role", "a service account's role"];
  await split.edit(b, giving('one', [user, client]));
  const early = await b.records(split.realm);
  const later = { serviceAccountRoles: [], name: 'Later' };
  await split.edit(b, (resources) => write(resources, 'clients', idOf('one', client), { settings: later }));
  for (const step of [deleteAll, makeAll]) await split.edit(a, step);
  await c.merge(split.realm, await a.records(split.realm));
  await split.edit(a, giving('one', [user]));
  await c.merge(split.realm, early);
  await split.settle();
  expect(await holding(b, split, 'one')).toEqual([user]);
  expect(
    (await read(b, split, (resources) => resources.get(definitionOf('clients'), idOf('one', client)))).settings,
  ).toEqual(later);
});

test('the job takes a deleted role from users whose own records never cross the link again', async () => {
  const split = await Split.after(sites, makeAll);
  await split.edit(b, giving('stale', ["a user's role"]));
  for (const step of [deleteAll, makeAll]) await split.edit(a, step);
  await split.edit(a, giving('fresh', ["a user's role"]));
  await b.merge(split.realm, await a.records(split.realm));
  expect(await leftBehind(b, split)).toHaveLength(1);
  await runJobs(b, split);
  expect([await leftBehind(b, split), await holding(b, split, 'fresh')]).toEqual([[], ["a user's role"]]);
});

test('an assignment that meets a rename follows it, and the old name made again gets nothing', async () => {
  const renamed = ["a user's role", "a user's group", 'composite', 'a child group', "a rule's group"];
  await fc.assert(
    fc.asyncProperty(deliveries, async (plan) => {
      const split = await Split.after(sites, makeAll);
      await split.edit(b, giving('one', renamed));
      for (const change of [{ name: 'y' }, { settings: {} }]) {
        for (const kind of ['roles', 'groups']) await split.edit(a, (resources) => write(resources, kind, 'x', change));
      }
      await split.deliver(plan);
      await split.settle();
      const realm = await c.realms.get(split.realm);
      const { roles, groups } = realm.roleGraph;
      const [holder, member] = await Promise.all(['one0', 'one1'].map((id) => realm.store.get(userKind, id)));
      expect([realm.roleGraph.rolesOf(holder), realm.roleGraph.groupsOf(member), roles.get('one2').includes]).toEqual([
        ['y'],
        ['y'],
        ['y'],
      ]);
      expect([...groups.keys()].sort()).toEqual(['x', 'y', 'y/one5']);
      expect(await holding(c, split, 'one')).toEqual([]);
    }),
    RUNS,
  );
});

test('a second-factor rule keeps the last name of a renamed role that another site deletes', async () => {
  const split = await Split.after(sites, (resources) => write(resources, 'roles', 'old', { settings: {} }));
  await split.edit(a, (resources) => write(resources, 'roles', 'old', { name: 'admin' }));
  await split.settle();
  await split.edit(a, (resources) => remove(resources, 'roles', 'admin'));
  await split.edit(a, (resources) => write(resources, 'roles', 'admin', { settings: {} }));
  await split.edit(b, (resources) =>
    write(resources, 'settings', undefined, { settings: { secondFactor: { roles: ['admin'] } } }),
  );
  await split.settle();
  expect((await c.realms.get(split.realm)).settings.secondFactor.roles).toEqual(['admin']);
});

test('a deleted scope that meets an assignment is taken from the client, and not left open to everyone', async () => {
  const property = fc.asyncProperty(deliveries, async (plan) => {
    const split = await Split.after(sites, (resources) => write(resources, 'clientScopes', 'pay', { settings: {} }));
    await split.edit(a, (resources) => remove(resources, 'clientScopes', 'pay'));
    await split.edit(b, (resources) => write(resources, 'clients', 'app', { settings: { scopes: ['pay', 'plain'] } }));
    await split.deliver(plan);
    await split.settle();
    expect((await (await c.realms.get(split.realm)).clients.get('app')).scopes).toEqual(['plain']);
  });
  await fc.assert(property, { ...RUNS, numRuns: Math.ceil(RUNS.numRuns / 3) });
});

test('of settings that two sites edit, each key takes its latest value', async () => {
  const patch = (settings: object) => (resources: Resources) => write(resources, 'settings', undefined, { settings });
  const mail = { url: 'smtp://127.0.0.1:1', from: 'login@acme.test' };
  const start = { displayName: 'Old', secondFactor: { required: false }, lockout: { failures: 3 } };
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(sites, { minLength: 2 }), deliveries, async ([first, second], plan) => {
      const split = await Split.after(sites, patch(start));
      await split.edit(first, patch({ secondFactor: { required: true }, lockout: { failures: null }, mail }));
      await split.edit(second, patch({ displayName: 'New', lockout: { perAddress: 7 } }));
      await split.deliver(plan);
      await split.settle();
      const settings = {
        displayName: 'New',
        secondFactor: { required: true },
        lockout: { failures: 10, perAddress: 7 },
      };
      expect(await c.realms.get(split.realm)).toMatchObject({ settings, mail });
    }),
    { ...RUNS, numRuns: Math.ceil(RUNS.numRuns / 3) },
  );
});

test('an edit that meets the file taking a group and the settings over is undone', async () => {
  const split = await Split.after(sites, makeAll);
  await split.declareByFile(a, { groups: ['x'] });
  await split.edit(b, async (resources) => {
    await write(resources, 'groups', 'x', { settings: { roles: ['x'], attributes: { floor: ['2'] } } });
    await write(resources, 'settings', undefined, { settings: { accounts: { registration: true } } });
  });
  await split.settle();
  const { roleGraph, settings } = await b.realms.get(split.realm);
  expect([roleGraph.groups.get('x'), settings.accounts]).toMatchObject([
    { roles: [], attributes: undefined },
    { registration: false },
  ]);
});

test('a role that one admin makes and renames, while another makes its first name, is a conflict', async () => {
  const split = await Split.after(sites);
  for (const site of [a, b])
    await split.edit(site, (resources) => write(resources, 'roles', 'support', { settings: {} }));
  await split.edit(a, (resources) => write(resources, 'roles', 'support', { name: 'admin' }));
  await split.settle();
  const { items } = await listConflicts(c.realms, { realm: split.realm, limit: 10 });
  expect(items).toMatchObject([{ conflict: { kind: 'roles', field: 'name' } }]);
});

const path = fc.constantFrom('p', 'q', 'r', 'p/q', 'q/p', 'p/q/r', 'q/r');
const step = fc.record({
  site: fc.nat(2),
  verb: fc.constantFrom('make', 'make', 'move', 'move', 'move', 'delete', 'give', 'give', 'hear'),
  kind: fc.constantFrom('groups', 'groups', 'roles'),
  pick: fc.nat(),
  name: path,
});

test('whatever sites make, move, delete and give, they agree on one sound tree, and nobody has what they were not given', async () => {
  const property = fc.asyncProperty(
    fc.array(step, { minLength: 8, maxLength: 16 }),
    deliveries,
    async (steps, plan) => {
      const split = await Split.after(sites, async (resources) => {
        for (const name of ['p', 'q'])
          for (const kind of ['groups', 'roles']) await write(resources, kind, name, { settings: {} });
      });
      const given = new Set<string>();
      for (const { site, verb, kind, pick, name } of steps) {
        if (verb === 'hear') await sites[site].merge(split.realm, await sites[pick % 3].records(split.realm));
        const editing = split.edit(sites[site], async (resources) => {
          if (verb === 'make') return write(resources, kind, name, { settings: {} });
          const all = await resources.all(definitionOf(kind));
          const one = all[pick % all.length];
          if (one && verb === 'move') await write(resources, kind, one.name, { name });
          if (one && verb === 'delete') await remove(resources, kind, one.name);
          if (one && verb === 'give')
            await give(resources, 'ada', kind, one.name).then(() => given.add(one.record.uid));
        });
        await editing.catch((error) => expect(error).toBeInstanceOf(Failure));
      }
      await split.deliver(plan);
      await split.settle();
      for (const site of sites) await runJobs(site, split);
      await split.settle();

      const totals = [];
      for (const site of sites) {
        const { store, roleGraph } = await site.realms.get(split.realm);
        const records = await store.find(resourceKind);
        const names = records.map(({ id, identity }) => `${kindIn(id)} ${identity.name}`);
        expect(names).toEqual([...new Set(names)]);
        expect(names.toSorted()).toEqual(
          ['groups', 'roles'].flatMap((kind) => [...roleGraph[kind].keys()].map((name) => `${kind} ${name}`)).sort(),
        );
        for (const { identity } of records.filter(({ identity }) => identity.parent !== undefined)) {
          expect(identity.name).toBe(`${roleGraph.groups.nameOf(identity.parent)}/${identity.ownName}`);
        }
        const ada = await store.get(userKind, 'ada');
        const held = records.filter(({ id }) => ada?.[kindIn(id)].includes(keyIn(id)));
        expect(held.map(({ uid }) => uid)).toEqual(records.map(({ uid }) => uid).filter((uid) => given.has(uid)));
        expect(await leftBehind(site, split)).toEqual([]);
        const { counts, checksum } = await store.dryRun(readTotals);
        expect(counts.groups + counts.roles).toBe(records.length);
        totals.push(checksum);
      }
      expect(new Set(totals).size).toBe(1);
    },
  );
  await fc.assert(property, RUNS);
});
