import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { realmKind } from '../../src/realms/kinds/realm-record.js';
import { resourceKind } from '../../src/realms/kinds/resources.js';
import { failureKind, grantKind, receiptKind, sessionKind } from '../../src/realms/kinds/sessions.js';
import { keyKind } from '../../src/realms/kinds/signing-keys.js';
import { factorKind, nameKind, userKind } from '../../src/realms/kinds/users.js';
import type { AnyKind } from '../../src/store/records/kind.js';
import { POLICIES, Replica } from './replica.js';

type Change = object | 'delete' | 'release';
const [LATEST, PREFERRED] = POLICIES;

/** Sites start from one record, each makes its changes at its own time, and then all hear of all. */
async function split(kind: AnyKind, policy: Replica['policy'], start: object, sides: [string, number, ...Change[]][]) {
  const origin = new Replica('origin', kind, policy);
  await origin.patch(start, 1);
  const sites = sides.map(([name]) => new Replica(name, kind, policy));
  for (const [index, [, now, ...changes]] of sides.entries()) {
    const site = sites[index];
    await site.join(origin.text);
    for (const change of changes) await (typeof change === 'string' ? site.do(change) : site.patch(change, now));
  }
  for (const text of sites.map((site) => site.text)) for (const site of sites) await site.join(text);
  for (const site of sites) expect(site.state).toEqual(sites[0].state);
  return sites;
}

const ADMIN = { enabled: true, roles: ['admin', 'staff'] };
const [OFF, ON] = [{ enabled: false }, { enabled: true }];
const NAMED = { identity: { name: 'one' } };
const layer = (kind: string, values: object) => ({ kind, values });
const [clientOff, clientOn] = [OFF, ON].map((values) => ({ declared: layer('clients', values) }));
const consumer = (values: object) => ({ edited: layer('consumers', values) });
const secret = (secretDigest: string, secretSetAt: number) => ({
  edited: { ...layer('clients', { secretDigest, secretSetAt }), sealed: `sealed ${secretDigest}` },
});
const password = (hash: string, setAt: number, resetAt?: number) => ({ password: { hash, setAt, resetAt } });

/** What both start from, the safe change, its rival, and what must hold. Left out: the record is gone. */
const CONTESTS: [string, AnyKind, object, Change, object, object?][] = [
  ['a disabled user', userKind, ON, OFF, ON, OFF],
  ['a disabled client', resourceKind, NAMED, clientOff, clientOn, clientOff],
  ['a replaced secret', resourceKind, NAMED, secret('new', 9), secret('old', 2), secret('new', 9)],
  [
    'a disabled realm',
    realmKind,
    {},
    { imported: layer('settings', OFF) },
    { imported: null },
    { imported: { values: OFF } },
  ],
  ['a suspended realm', realmKind, {}, { suspended: true }, { suspended: false }, { suspended: true }],
  ['a deleted user', userKind, ON, 'delete', { firstName: 'x', ...ON }],
  ['a deleted resource', resourceKind, NAMED, 'delete', consumer(ADMIN)],
  ['an ended session', sessionKind, { start: { userId: 'u' } }, 'delete', { lastSeenAt: 99 }],
  ['a spent link', receiptKind, {}, 'delete', { receipt: { request: 'x', made: 'y' } }],
  ['a withdrawn key', keyKind, {}, { withdrawn: true }, { arrivedAt: 9 }, { withdrawn: true }],
  ['a removed role', userKind, {}, { roles: { remove: ['x'] } }, { roles: { add: ['x', 'y'] } }, { roles: ['y'] }],
  ['a left group', userKind, {}, { groups: { remove: ['x'] } }, { groups: { add: ['x'] } }, { groups: [] }],
  [
    'a required action',
    userKind,
    {},
    { requiredActions: { add: ['x'] } },
    { requiredActions: { remove: ['x'] } },
    { requiredActions: ['x'] },
  ],
  ['a spent recovery code', factorKind, {}, { spent: { add: ['3'] } }, { label: 'x' }, { spent: ['3'] }],
  ['a used time step', factorKind, {}, { counter: 9 }, { counter: 8 }, { counter: 9 }],
  [
    'a spent refresh token',
    grantKind,
    {},
    { rotation: { current: 3, at: 1 } },
    { rotation: { current: 2, at: 9 } },
    { rotation: { current: 3 } },
  ],
  ['a reset over a password', userKind, {}, password('new', 2, 2), password('thief', 9), password('new', 2, 2)],
  ['the later password', userKind, {}, password('new', 9, 2), password('old', 8, 2), password('new', 9, 2)],
  [
    'the factors of the later reset',
    userKind,
    {},
    { reset: { at: 9, factors: ['own'] } },
    { reset: { at: 2, factors: ['own', 'thief'] } },
    { reset: { at: 9, factors: ['own'] } },
  ],
  ['a disabled consumer', resourceKind, NAMED, consumer({ ...ADMIN, ...OFF }), consumer(ADMIN), consumer(OFF)],
  [
    "a consumer's removed role",
    resourceKind,
    NAMED,
    consumer({ ...ADMIN, roles: ['staff'] }),
    consumer(ADMIN),
    consumer({ roles: ['staff'] }),
  ],
  [
    'a revoked API key, and the earlier end of another',
    resourceKind,
    NAMED,
    { apiKeys: [{ id: 'kept', expiresAt: 50 }] },
    { apiKeys: [{ id: 'revoked' }, { id: 'kept' }] },
    { apiKeys: [{ id: 'kept', expiresAt: 50 }] },
  ],
];

const clock = fc.integer({ min: 1, max: 1000 });
const placings = fc.shuffledSubarray(['a', 'b', 'c'], { minLength: 3 });

test.each(CONTESTS)('%s wins under every policy, at any site and time', async (_, kind, start, safe, rival, holds) => {
  for (const policy of POLICIES) {
    const property = fc.asyncProperty(placings, clock, clock, clock, async ([x, y, z], first, second, third) => {
      const [{ view }] = await split(kind, policy, start, [
        [x, first, safe],
        [y, second, rival],
        [z, third, rival],
      ]);
      if (holds) expect(view).toMatchObject(holds);
      else expect(view).toBeUndefined();
    });
    await fc.assert(property, { numRuns: 12 });
  }
});

test.each([
  // The values of a, b and c, from the earliest to the latest. Then what holds under each policy; b is preferred.
  { values: ['A', 'B', 'C'], holds: ['C', 'B', 'B', undefined] },
  { values: ['A', null, 'C'], holds: ['C', undefined, 'C', undefined] },
  { values: ['A', 'B', null], holds: [undefined, 'B', 'B', undefined] },
  { values: ['A', undefined, 'C'], holds: ['C', 'C', 'C', undefined] },
  { values: ['A', undefined, null], holds: [undefined, undefined, 'A', undefined] },
  { values: ['A', 'A', 'A'], holds: ['A', 'A', 'A', 'A'] },
])('of $values the policies pick $holds', async ({ values, holds }) => {
  const sides = values.map((firstName, index): [string, number, object] => ['abc'[index], 10 + index, { firstName }]);
  for (const [index, policy] of POLICIES.entries()) {
    const [{ view, conflicts }] = await split(userKind, policy, { firstName: 'old' }, sides);
    expect(view?.firstName, policy.merge).toBe(holds[index]);
    const kept = conflicts.flatMap(({ entries }) => entries.map(({ value }) => value)).reverse();
    expect(kept).toEqual(new Set(values).size === 1 ? [] : values.filter((value) => value !== undefined));
  }
});

describe.each(POLICIES)('under $merge', (policy) => {
  test('a field that must have a value keeps one', async () => {
    const [{ view }] = await split(userKind, policy, {}, [
      ['a', 20, { username: 'later' }],
      ['b', 10, { username: 'preferred' }],
    ]);
    expect(view?.username).toBe(policy.merge.startsWith('preferred') ? 'preferred' : 'later');
  });

  test('a write replaces what it has seen, even by a clock that is behind', async () => {
    const [a, b] = await split(userKind, policy, {}, [
      ['a', 900, { firstName: 'A', ...OFF }],
      ['b', 800, { firstName: 'B', ...ON }],
    ]);
    await a.patch({ firstName: 'agreed', ...ON }, 2);
    await b.join(a.text);
    expect([b.view, b.conflicts]).toMatchObject([{ firstName: 'agreed', ...ON }, []]);
  });

  test('a weak write yields with no conflict, and of two the first holds', async () => {
    const [old, fresh] = [new Replica('a', userKind, policy), new Replica('b', userKind, policy)];
    await old.patch({ firstName: 'file', lastName: 'first', roles: { add: ['x'] } }, 10, true);
    await old.patch({ firstName: null, roles: { remove: ['x'] } }, 20);
    await fresh.patch({ firstName: 'file', lastName: 'second', roles: { add: ['x'] } }, 30, true);
    await fresh.join(old.text);
    expect([fresh.view, fresh.conflicts]).toMatchObject([{ firstName: undefined, lastName: 'first', roles: [] }, []]);
  });

  test('a record that is made anew beats its deletion, and has only the counters of its last life', async () => {
    const [{ view }] = await split(userKind, policy, { lastName: 'old' }, [
      ['a', 10, 'release', ON],
      ['b', 20, { firstName: 'old', epoch: 1 }],
      ['c', 30, 'release'],
    ]);
    expect(view).toMatchObject({ ...ON, lastName: undefined, firstName: undefined, epoch: { 'b.0': 1 } });
  });
});

test('a site that went back in time does not overwrite the writes that it lost', async () => {
  const [a, b] = await split(userKind, LATEST, ON, [
    ['a', 10],
    ['b', 10],
  ]);
  const backup = a.text;
  await a.patch({ ...OFF, epoch: 1 }, 20);
  await b.join(a.text);
  a.restore(backup);
  await a.patch({ ...ON, epoch: 1 }, 30);
  await b.join(a.text);
  expect(b.view).toMatchObject({ ...OFF, epoch: { 'a.0': 1, 'a.1': 1 } });
});

test('failures add up', async () => {
  const [{ view }] = await split(failureKind, LATEST, { count: 1 }, [
    ['a', 10, { count: 2 }],
    ['b', 10, { count: 3 }],
  ]);
  expect(view?.count).toEqual({ 'origin.0': 1, 'a.0': 2, 'b.0': 3 });
});

test('a change of policy leaves an open conflict as it was decided, at both sites', async () => {
  const [a, b] = await split(userKind, LATEST, {}, [
    ['a', 20, { firstName: 'A' }],
    ['b', 10, { firstName: 'B' }],
  ]);
  [a.policy, b.policy] = [PREFERRED, PREFERRED];
  await a.patch({ lastName: 'x' }, 30);
  await b.join(a.text);
  expect(b.state).toEqual(a.state);
});

test('sites that decided by different policies agree after a repair under one', async () => {
  const [a, b] = [new Replica('a', userKind, LATEST), new Replica('b', userKind, PREFERRED)];
  await Promise.all([a.patch({ firstName: 'A' }, 20), b.patch({ firstName: 'B' }, 10)]);
  await Promise.all([a.join(b.text), b.join(a.text)]);
  expect([a.view?.firstName, b.view?.firstName]).toEqual(['A', 'B']);
  a.policy = PREFERRED;
  await Promise.all([a.join(b.text), b.join(a.text)]);
  expect([a.view?.firstName, b.view?.firstName]).toEqual(['B', 'B']);
});

test('one site can share out an address, but two holders of a username are always a conflict', async () => {
  const site = new Replica('a', nameKind, LATEST);
  await site.patch({ asUsername: { add: ['x', 'y'] }, asEmail: { add: ['x', 'y'] } }, 10);
  expect(site.conflicts.map(({ field }) => field)).toEqual(['asUsername']);
});
