import { describe, expect, test } from 'vitest';
import { Dice } from '../../drill/dice.js';
import { rounds } from '../../drill/faults.js';
import { FAULT_KINDS, type History, SIMPLE_FAULT_KINDS, TRAFFIC_KINDS } from '../../drill/history.js';
import { check } from '../../drill/rules/rules.js';

const SLACK = 2000;
/** When each fault of the sound history strikes, at site a. Each is over 10 s later. */
const AT = {
  cut: 100_000,
  hang: 200_000,
  skew: 300_000,
  crash: 400_000,
  gatewayKill: 500_000,
  nodeKill: 600_000,
  fullDisk: 700_000,
};

const call = (from: number, outcome: string, site = 'a') => ({ from, to: from + 10, site, outcome });
const fault = (kind: string, from: number) => ({ kind, site: 'a', from, undoneAt: from + 5000, to: from + 10_000 });
const probe = (from: number, outcome: string, site: string, role = 'gateway') => ({
  ...call(from, outcome, site),
  role,
  credential: 'access token',
});

function soundHistory() {
  const fields = { lastName: 'w0', username: 'ada', enabled: true, roles: ['red'] };
  const changes = [
    { id: 'u', before: '', after: '"w0"' },
    { id: 'u', before: '"w0"', after: '"w1"' },
  ];
  const user = { ...fields, id: 'u', firstName: null, lastName: 'w1', email: null };
  const written = () => ({ users: [{ ...user }], conflicts: [], changes: [...changes] });
  return {
    faults: [
      fault('cut-link', AT.cut),
      fault('hang-tenant', AT.hang),
      fault('skew-clock', AT.skew),
      fault('stop-database', AT.crash),
      fault('kill-gateway', AT.gatewayKill),
      fault('kill-node', AT.nodeKill),
      fault('fill-disk', AT.fullDisk),
    ],
    calls: TRAFFIC_KINDS.map((traffic) => ({ traffic, ...call(900_000, 'served') })),
    revocations: [],
    spends: [{ token: 'code', tries: [call(0, 'served'), call(0, 'refused', 'b')] }],
    writes: [
      { site: 'a', fields, isAcknowledged: true },
      { site: 'b', userId: 'u', fields: { lastName: 'w1' }, isAcknowledged: true },
    ],
    restarts: [{ gateway: 'a2', wasDiskFull: false, good: call(0, 'served'), revoked: call(0, 'refused') }],
    deletions: [{ site: 'a', name: 'x', roles: ['other'], groups: [], usersInRealm: [] }],
    introductions: [
      { site: 'a', userId: 'u', username: 'ada', email: 'ada@drill.test' },
      { site: 'b', userId: 'u', username: 'ada', email: 'ada@drill.test' },
    ],
    written: { a: written(), b: written() },
    records: { a: { 'users/u': { name: 1 } }, b: { 'users/u': { name: 1 } } },
  };
}

type Doctor = (history: ReturnType<typeof soundHistory>) => unknown;

function brokenBy(doctor: Doctor, slack = SLACK): string[] {
  const history = soundHistory();
  doctor(history);
  return check(history as History, slack).flatMap(({ rule, violations }) => (violations.length > 0 ? rule : []));
}

const everywhere =
  (change): Doctor =>
  ({ written }) =>
    Object.values(written).map(change);
const wrote =
  (fields, isAcknowledged: boolean): Doctor =>
  ({ writes }) =>
    writes.push({ site: 'a', userId: 'u', fields, isAcknowledged });
const revoked =
  (at: number, probes: object[], isCommitted = true): Doctor =>
  ({ revocations }) =>
    revocations.push({ session: 's', way: 'a logout', site: 'a', at, isCommitted, probes });
const spent =
  (token: string, ...tries): Doctor =>
  ({ spends }) =>
    spends.push({ token, tries });
const spentAtBoth = (at: number, token = 'code') => spent(token, call(at, 'served'), call(at, 'served', 'b'));
const called =
  (traffic, made): Doctor =>
  ({ calls }) =>
    calls.push({ traffic, ...made });
const restarted =
  (changes: object): Doctor =>
  ({ restarts }) =>
    Object.assign(restarts[0], changes);
const left =
  (remains: object): Doctor =>
  ({ deletions }) =>
    Object.assign(deletions[0], remains);
const introduced =
  (username: string, email?: string): Doctor =>
  ({ introductions }) =>
    introductions.push({ site: 'b', userId: 'other', username, email });

const CASES: Record<string, { breaks: Record<string, Doctor>; allows?: Record<string, Doctor> }> = {
  'No acknowledged write is lost': {
    breaks: {
      'one that was never committed': wrote({ lastName: 'w2' }, true),
      'one that was rolled back': everywhere(({ users }) => Object.assign(users[0], { lastName: 'w0' })),
      'a role that is gone': everywhere(({ users }) => Object.assign(users[0], { roles: [] })),
      'a user who is gone': everywhere(({ users }) => users.pop()),
      'a deleted user who is back': wrote(undefined, true),
    },
    allows: { 'losing one that got no answer': wrote({ lastName: 'w2' }, false) },
  },
  'No revoked session is accepted past the bound': {
    breaks: {
      'just past it': revoked(0, [probe(3001, 'served', 'b')]),
      'at once, by identity at the same site': revoked(0, [probe(1, 'served', 'a', 'identity')]),
      'within it, after a refusal': revoked(0, [probe(1, 'refused', 'b'), probe(100, 'served', 'b')]),
      'on its own side of a cut': revoked(AT.cut, [probe(AT.cut + 3001, 'served', 'a')]),
      'long after a heal': revoked(AT.cut, [probe(AT.cut + 13_001, 'served', 'b')]),
      'in a cut that came too late to matter': revoked(0, [probe(AT.cut + 1, 'served', 'b')]),
      'while a clock is off': revoked(AT.skew, [probe(AT.skew + 3001, 'served', 'b')]),
      "after a dead node's work should have been taken over": revoked(AT.nodeKill, [
        probe(AT.nodeKill + 8001, 'served', 'b'),
      ]),
      'by a gateway that had refused it, and then restarted on a full disk': revoked(AT.fullDisk, [
        probe(AT.fullDisk + 100, 'refused', 'a'),
        probe(AT.fullDisk + 6000, 'served', 'a'),
      ]),
      'while a gateway that it does not need is dead': revoked(AT.gatewayKill, [
        probe(AT.gatewayKill + 3001, 'served', 'b'),
      ]),
    },
    allows: {
      'just within it': revoked(0, [probe(3000, 'served', 'b')]),
      'across a cut, and just after the heal': revoked(AT.cut, [probe(AT.cut + 13_000, 'served', 'b')]),
      "while a dead node's work is taken over": revoked(AT.nodeKill, [probe(AT.nodeKill + 8000, 'served', 'b')]),
      "a gateway's logout that waits for identity": revoked(
        AT.crash,
        [probe(AT.crash + 9000, 'served', 'a', 'identity')],
        false,
      ),
      'a gateway that was killed before it saved the news': revoked(AT.gatewayKill - 100, [
        probe(AT.gatewayKill - 50, 'refused', 'a'),
        probe(AT.gatewayKill + 6000, 'served', 'a'),
      ]),
    },
  },
  'No token is spent twice outside a split': {
    breaks: {
      'at two linked sites': spentAtBoth(50_000),
      'while a node restarts': spentAtBoth(AT.nodeKill + 6000),
      'at one site, in a split': spent('code', call(AT.cut, 'served'), call(AT.cut, 'served')),
      'a refresh token, where its successor was used': spentAtBoth(AT.cut, 'refresh token'),
    },
    allows: {
      'once on each side of a cut': spentAtBoth(AT.cut),
      'when its home took too long': spent('code', call(0, 'served'), { ...call(0, 'served', 'b'), to: 3000 }),
    },
  },
  'No tenant is harmed by another': {
    breaks: {
      'by a 503': called('healthy tenant', call(AT.hang, 'unavailable')),
      'by a wait': called('login', { ...call(AT.hang, 'served'), to: AT.hang + 2001 }),
    },
    allows: {
      'a 503 for the tenant that hangs': called('faulty tenant', call(AT.hang, 'unavailable')),
      'a 503 for a dead database': called('healthy tenant', call(AT.crash, 'unavailable')),
    },
  },
  'Nobody is signed out': {
    breaks: {
      'even in an outage': called('refresh', call(AT.crash, 'refused')),
      'or told that their password is wrong': called('faulty tenant', call(AT.hang, 'refused')),
      'or has a code that works nowhere': spent('code', call(0, 'refused'), call(0, 'refused', 'b')),
    },
  },
  'A gateway restarts on what it saved, unless that is stale': {
    breaks: {
      'a revoked token passes': restarted({ revoked: call(0, 'served') }),
      'a revoked token passes after a full disk': restarted({ wasDiskFull: true, revoked: call(0, 'served') }),
      'a good token gets 503': restarted({ good: call(0, 'unavailable') }),
      'a good token gets 401 after a full disk': restarted({ wasDiskFull: true, good: call(0, 'refused') }),
    },
    allows: {
      '503 for both after a full disk': restarted({
        wasDiskFull: true,
        good: call(0, 'unavailable'),
        revoked: call(0, 'unavailable'),
      }),
    },
  },
  'A deletion leaves nothing behind': {
    breaks: {
      'a role that is still held': left({ roles: ['x'] }),
      'a group that still has a member': left({ groups: ['x'] }),
      "a deleted realm's user": left({ usersInRealm: ['bob'] }),
    },
  },
  'No two users reach an app under one name': {
    breaks: {
      'a username': introduced('ada'),
      'an address': introduced('bob', 'ada@drill.test'),
      "a username that is another's address": introduced('ada@drill.test'),
    },
    allows: { 'a namesake under another name, with no address': introduced('former-other') },
  },
  'All sites are equal': {
    breaks: {
      'a record that differs': ({ records }) => Object.assign(records.b, { 'users/u': { name: 2 } }),
      'a record that one lacks': ({ records }) => Object.assign(records.b, { 'grants/g': {} }),
      'a conflict that one lacks': ({ written }) => written.b.conflicts.push({ record: 'x', field: 'y', values: [] }),
    },
  },
  'Every answer is a documented one': { breaks: { 'a 500': called('write', call(AT.crash, 'unexpected')) } },
  'Everything works again': { breaks: { 'a kind of traffic that does not': ({ calls }) => calls.pop() } },
};

test('a sound history breaks no rule, and each rule has a case that breaks it', () => {
  expect(check(soundHistory() as History, SLACK)).toEqual(Object.keys(CASES).map((rule) => ({ rule, violations: [] })));
});

describe.each(Object.entries(CASES))('%s', (rule, { breaks, allows = {} }) => {
  test.each(Object.entries(breaks))('is broken: %s', (_, doctor) => expect(brokenBy(doctor)).toEqual([rule]));
  test.each(Object.entries(allows))('allows %s', (_, doctor) => expect(brokenBy(doctor)).toEqual([]));
});

test('a slack that allows a stall allows the 503s around it, and no others', () => {
  const stallAnd503 =
    (at: number): Doctor =>
    (history) => {
      called('login', { ...call(AT.hang, 'served'), to: AT.hang + 3000 })(history);
      called('healthy tenant', call(at, 'unavailable'))(history);
    };
  expect(brokenBy(stallAnd503(AT.hang + 6000), 20_000)).toEqual([]);
  expect(brokenBy(stallAnd503(AT.hang + 6001), 20_000)).toEqual(['No tenant is harmed by another']);
});

test('a seed fixes the faults, and each kind strikes alone first', () => {
  const plan = (seed: number) => {
    const all = rounds(new Dice(seed, 'faults'));
    return Array.from({ length: 20 }, () => all.next().value);
  };
  expect(plan(1)).toEqual(plan(1));
  expect(plan(1)).not.toEqual(plan(2));
  expect(plan(2).slice(0, FAULT_KINDS.length).flat().sort()).toEqual(FAULT_KINDS.toSorted());
  expect(SIMPLE_FAULT_KINDS).toEqual(
    expect.arrayContaining(
      plan(2)
        .filter((kinds) => kinds.length > 1)
        .flat(),
    ),
  );
});
