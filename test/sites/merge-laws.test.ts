import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { REPLICATED_KINDS } from '../../src/realms/kinds/all.js';
import { throttleKind } from '../../src/realms/kinds/sessions.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { stateSchema } from '../../src/store/records/join.js';
import type { AnyKind } from '../../src/store/records/kind.js';
import { POLICIES, Replica } from './replica.js';

/** Few values and few times, so that ties are common. */
const small = fc.integer({ min: 1, max: 4 });
const words = fc.subarray(['x', 'y', 'z']);
const word = fc.constantFrom('x', 'y', 'z');
const epoch = fc.record({ a: small, b: small }, { requiredKeys: [] });
const values = fc.record(
  { enabled: fc.boolean(), roles: words, secretDigest: word, secretSetAt: small },
  { requiredKeys: [] },
);
/** One for each kind that has merge rules of its own, and one that has none. */
const layer = (kind: string) => fc.record({ kind: fc.constant(kind), values });
const key = (id: string) => fc.record({ id: fc.constant(id), expiresAt: small }, { requiredKeys: ['id'] });

/** For the fields whose rules look inside a value. */
const VALUES: Record<string, fc.Arbitrary<unknown>> = {
  imported: layer('settings'),
  declared: layer('clients'),
  edited: layer('consumers'),
  identity: fc.record({ name: word }),
  source: fc.record(
    { by: fc.constantFrom('file', 'api'), fingerprint: word, isDeleting: fc.constant(true) },
    { requiredKeys: ['by'] },
  ),
  suspended: fc.boolean(),
  enabled: fc.boolean(),
  email: fc.record({ address: word, verified: fc.boolean() }),
  password: fc.record({ hash: word, setAt: small, resetAt: small }, { requiredKeys: ['hash'] }),
  reset: fc.record({ at: small, factors: words }),
  delegated: fc.record({ subject: word, roles: words, groups: words, attributes: words }),
  'consents.given': fc.record({ scopes: words, at: small, epoch, clientEpoch: epoch }),
  'identities.given': fc.record({ roles: words, groups: words, attributes: words }),
  rotation: fc.record({ current: small, at: small }),
  apiKeys: fc.oneof(fc.tuple(key('1')), fc.tuple(key('2')), fc.tuple(key('1'), key('2'))),
  state: fc.record({ setAt: small, until: small }),
};

/** What a kind's columns are read from. */
const REQUIRED = {
  resources: { identity: { name: 'x' } },
  sessions: { start: { userId: 'x' } },
  scim_users: { profile: { userName: 'x' } },
  scim_groups: { profile: { displayName: 'x' } },
  scim_members: { member: { groupId: 'x', userId: 'y' } },
};

function patches(kind: AnyKind): fc.Arbitrary<object> {
  const changes = Object.entries(kind.fields).map(([name, { sort }]) => {
    const given = VALUES[`${kind.table}.${name}`] ?? VALUES[name] ?? word;
    const value = fc.option(given);
    const set = fc.record({ add: words, remove: words }, { requiredKeys: [] });
    return [name, { value, set, counter: small, maximum: small, flag: fc.constant(true) }[sort]];
  });
  const patch = fc.record(Object.fromEntries(changes), { requiredKeys: [] });
  return patch.map((fields) => ({ ...fields, ...REQUIRED[kind.table] }));
}

function histories(kind: AnyKind) {
  const site = fc.nat(2);
  // Each write reads a clock of its own, so clocks differ and also run backwards.
  const write = fc.record({ site, patch: patches(kind), now: fc.integer({ min: 1, max: 12 }), weak: small });
  // Only a patch after a release can revive a record that must have a field.
  const actions = (['delete', 'release', 'revive'] as const).slice(0, REQUIRED[kind.table] ? 2 : 3);
  const steps = fc.oneof(
    { weight: 12, arbitrary: write },
    { weight: 8, arbitrary: fc.record({ site, hears: fc.nat() }) },
    { weight: 2, arbitrary: fc.record({ site, action: fc.constantFrom(...actions) }) },
    { weight: 1, arbitrary: fc.record({ site, goesBackTo: fc.nat() }) },
  );
  return fc.array(steps, { minLength: 3, maxLength: 16, size: 'max' });
}

type History = ReturnType<typeof histories> extends fc.Arbitrary<infer Steps> ? Steps : never;

/** Gives the sites, and every state that any of them has had. Each of those may still be on its way. */
async function play(kind: AnyKind, policy: Replica['policy'], history: History) {
  const sites = ['a', 'b', 'c'].map((name) => new Replica(name, kind, policy));
  const pasts = sites.map((): (string | undefined)[] => [undefined]);
  const replicated: string[] = [];
  for (const step of history) {
    const [site, past] = [sites[step.site], pasts[step.site]];
    if ('patch' in step) await site.patch(step.patch, step.now, step.weak === 1);
    else if ('hears' in step) await site.join(replicated[step.hears % replicated.length]);
    else if ('action' in step) await site.do(step.action);
    else site.restore(past[step.goesBackTo % past.length]);
    past.push(site.text);
    if (site.text && !replicated.includes(site.text)) replicated.push(site.text);
  }
  return { sites, replicated };
}

const cases = fc
  .oneof(fc.constantFrom(...REPLICATED_KINDS), fc.constantFrom(...REPLICATED_KINDS.filter((k) => k.listsConflicts)))
  .chain((kind) => fc.record({ table: fc.constant(kind.table), history: histories(kind) }));
const kindOf = (table: string) => REPLICATED_KINDS.find((kind) => kind.table === table) as AnyKind;
const picks = fc.array(fc.nat(), { minLength: 48, maxLength: 48 });
const RUNS = { numRuns: Number(process.env.MERGE_RUNS ?? 150) };

describe.each(POLICIES)('under $merge', (policy) => {
  test('any order and any repeats give one state, after which nothing is news', async () => {
    const property = fc.asyncProperty(cases, picks, async ({ table, history }, order) => {
      const { sites, replicated } = await play(kindOf(table), policy, history);
      for (const [index, site] of sites.entries()) {
        const places = order.slice(index * 16);
        const shuffled = replicated.toSorted((a, b) => places[replicated.indexOf(a)] - places[replicated.indexOf(b)]);
        for (const text of [...shuffled, ...shuffled.slice(0, index)]) await site.join(text);
      }
      const [a, b, c] = sites;
      expect([b.state, c.state]).toEqual([a.state, a.state]);
      for (const text of [...replicated, b.text, c.text]) expect(await a.join(text)).toBe(false);
      if (a.state) expect(stateSchema(a.kind).safeParse(a.state).error).toBeUndefined();
    });
    await fc.assert(property, RUNS);
  });

  test('the join is commutative, associative and idempotent', async () => {
    const property = fc.asyncProperty(cases, picks, async ({ table, history }, order) => {
      const { replicated } = await play(kindOf(table), policy, history);
      const [x, y, z] = order.map((pick) => replicated[pick % replicated.length]);
      const join = async (ours?: string, theirs?: string) => {
        const site = new Replica('d', kindOf(table), policy);
        site.restore(ours);
        await site.join(theirs);
        return site;
      };
      const [xy, yz] = [await join(x, y), await join(y, z)];
      expect((await join(y, x)).state).toEqual(xy.state);
      expect((await join(xy.text, z)).state).toEqual((await join(x, yz.text)).state);
      expect((await join(x, x)).text).toBe(x);
    });
    await fc.assert(property, RUNS);
  });
});

test('sites that pass on each change, and seldom back to its sender, fall silent even if their policies differ', async () => {
  const policies = fc.array(fc.constantFrom(...POLICIES), { minLength: 3, maxLength: 3 });
  const property = fc.asyncProperty(histories(userKind), policies, async (history, own) => {
    const { sites } = await play(userKind, own[0], history);
    for (const [index, site] of sites.entries()) {
      site.policy = own[index];
      await site.patch({ expiresAt: 100 + index }, 1);
    }
    const from = (sender: Replica, skip?: Replica) =>
      sites.filter((to) => to !== sender && to !== skip).map((to) => ({ sender, to, text: sender.text }));
    const letters = sites.flatMap((site) => from(site));
    for (const { sender, to, text } of letters) {
      if (await to.join(text)) letters.push(...from(to, to.replicatesBack ? undefined : sender));
      expect(letters.length).toBeLessThan(40);
    }
  });
  await fc.assert(property, RUNS);
});

test.each([
  ['that reaches the other site too late', 50, 150],
  ['that expires before its own site hears of the longer life', 150, 50],
])('sites agree on a record whose life one has lengthened, after a change %s', async (_, reachesA, reachesB) => {
  const [a, b] = ['a', 'b'].map((name) => new Replica(name, throttleKind, POLICIES[0]));
  await a.patch({ count: 1, expiresAt: 100 }, 1);
  await b.patch({ count: 1, expiresAt: 200 }, 1);
  const letters = [
    { sender: b, to: a, text: b.text, at: reachesA },
    { sender: a, to: b, text: a.text, at: reachesB },
  ];
  for (const { sender, to, text, at } of letters) {
    if ((await to.join(text, at)) && to.replicatesBack)
      letters.push({ sender: to, to: sender, text: to.text, at: 160 });
  }
  const both = { count: { 'a.0': 1, 'b.0': 1 }, expiresAt: 200 };
  expect([a.state, b.state]).toEqual([both, both]);
});
