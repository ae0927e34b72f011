/** The checker: a pure function of a history. docs/drill.md says the same in words. */
import { isDeepStrictEqual } from 'node:util';
import { type Call, type FaultKind, type History, overlaps, type Span, seconds, unservedSince } from '../history.js';
import { lateAcceptances, NEWS_BOUND } from './revocations.js';
import { lostWrites } from './writes.js';

/** Ballast waits this long for a token's home, or for a connection to a database, and then takes it for unreachable. */
const DEADLINE = 3000;
const SPLITTING: FaultKind[] = ['cut-link', 'silence-link', 'stop-database', 'restart-in-outage', 'clash-in-split'];

function describe(what: string, { from, site, outcome, detail }: Call): string {
  return `${seconds(from)}: ${what} at ${site} was ${outcome}${detail ? ` (${detail})` : ''}`;
}

function doubleSpends({ faults, calls, spends }: History, slack: number): string[] {
  const redemptions = [...calls.filter(({ traffic }) => traffic === 'code'), ...spends.flatMap(({ tries }) => tries)];
  // A machine so busy that a home's answer is late has made a split of its own.
  const timeouts = redemptions.filter(({ from, to }) => to - from >= DEADLINE);
  // Each node finds out by itself that the other site is back, and looks once a second.
  const splits: Span[] = [...faults.filter(({ kind }) => SPLITTING.includes(kind)), ...timeouts].map(
    ({ from, to }) => ({
      from,
      to: to + NEWS_BOUND + slack,
    }),
  );
  return spends.flatMap(({ token, tries }) => {
    const served = tries.filter(({ outcome }) => outcome === 'served');
    const sites = served.map(({ site }) => site);
    const isOncePerSite = token === 'code' && new Set(sites).size === sites.length;
    const isInSplit = served.some((call) => splits.some((split) => overlaps(split, call)));
    if (served.length < 2 || (isOncePerSite && isInSplit)) return [];
    return `${seconds(served[0]?.from ?? 0)}: a ${token} was spent at ${sites.join(' and ')}`;
  });
}

function harmToOthers({ faults, calls }: History, slack: number): string[] {
  const others = calls.filter(({ traffic }) => traffic !== 'faulty tenant');
  // A slack that allows a wait past Ballast's deadline must allow the failures that follow from it.
  const stalls = others.filter(({ from, to }) => to - from >= DEADLINE && to - from <= slack);
  const followsStall = (call: Call): boolean =>
    stalls.some(({ from, to }) => overlaps({ from, to: to + DEADLINE }, call));
  return others.flatMap((call) => {
    const during = faults.filter((fault) => overlaps(fault, call));
    if (during.length === 0 || during.some(({ kind }) => kind !== 'hang-tenant')) return [];
    const time = call.to - call.from;
    const isHarmed = time > slack || (call.outcome === 'unavailable' && !followsStall(call));
    return isHarmed ? `${describe(`while a tenant hung, a ${call.traffic} call`, call)} in ${seconds(time)}` : [];
  });
}

function signOuts({ calls, spends }: History): string[] {
  const refused = calls.filter(({ outcome }) => outcome === 'refused');
  const wasted = spends.filter(({ tries }) => tries.every(({ outcome }) => outcome === 'refused'));
  return [
    ...refused.map((call) => describe(`a good ${call.traffic} call`, call)),
    ...wasted.map(({ token, tries }) => describe(`every use of a good ${token}, the first`, tries[0] as Call)),
  ];
}

export function differences({ records, written }: Pick<History, 'records' | 'written'>): string[] {
  const [first = {}, ...others] = Object.values(records);
  const keys = new Set(Object.values(records).flatMap(Object.keys));
  const differing = [...keys].filter((key) => others.some((other) => !isDeepStrictEqual(other[key], first[key])));
  const views = Object.values(written).map(({ users, conflicts }) => JSON.stringify([users, conflicts]));
  return [
    ...differing.map((key) => `the record ${key} differs`),
    ...(new Set(views).size > 1 ? ['the API shows different users or conflicts'] : []),
  ];
}

function strangeAnswers({ calls, revocations, spends }: History): string[] {
  const all = [...calls, ...revocations.flatMap(({ probes }) => probes), ...spends.flatMap(({ tries }) => tries)];
  return all.filter(({ outcome }) => outcome === 'unexpected').map((call) => describe('an answer', call));
}

function badRestarts({ restarts }: History): string[] {
  return restarts.flatMap(({ gateway, wasDiskFull, good, revoked }) => [
    ...(revoked.outcome === 'served' ? [describe(`after ${gateway} restarted, a revoked token`, revoked)] : []),
    ...(good.outcome === 'served' || (wasDiskFull && good.outcome === 'unavailable')
      ? []
      : [describe(`after ${gateway} restarted, a good token`, good)]),
  ]);
}

function remainsOfDeletions({ deletions }: History): string[] {
  return deletions.flatMap(({ site, name, roles, groups, usersInRealm }) => [
    ...(roles.includes(name) ? [`at ${site}, the new role ${name} has a holder of the deleted one`] : []),
    ...(groups.includes(name) ? [`at ${site}, the new group ${name} has a member of the deleted one`] : []),
    ...usersInRealm.map((user) => `at ${site}, the new realm ${name} has the deleted one's user ${user}`),
  ]);
}

function sharedNames({ introductions }: History): string[] {
  const users = new Map<string, Set<string>>();
  for (const { userId, username, email = username } of introductions) {
    for (const name of [username, email]) users.set(name, (users.get(name) ?? new Set<string>()).add(userId));
  }
  return [...users].flatMap(([name, ids]) =>
    ids.size > 1 ? `apps were given ${[...ids].join(' and ')} as ${name}` : [],
  );
}

/** An installation that answered 503 to everything would break no other rule. */
function standstills(history: History): string[] {
  const recoveredAt = Math.max(0, ...history.faults.map(({ to }) => to));
  return unservedSince(history, recoveredAt).map((kind) => `no ${kind} call was served after the last fault`);
}

const RULES = {
  'No acknowledged write is lost': lostWrites,
  'No revoked session is accepted past the bound': lateAcceptances,
  'No token is spent twice outside a split': doubleSpends,
  'No tenant is harmed by another': harmToOthers,
  'Nobody is signed out': signOuts,
  'A gateway restarts on what it saved, unless that is stale': badRestarts,
  'A deletion leaves nothing behind': remainsOfDeletions,
  'No two users reach an app under one name': sharedNames,
  'All sites are equal': differences,
  'Every answer is a documented one': strangeAnswers,
  'Everything works again': standstills,
} satisfies Record<string, (history: History, slack: number) => string[]>;

export interface Verdict {
  rule: keyof typeof RULES;
  violations: string[];
}

/** @param slack The milliseconds that a busy machine may add to each bound. */
export function check(history: History, slack: number): Verdict[] {
  return Object.entries(RULES).map(([rule, find]) => ({
    rule: rule as Verdict['rule'],
    violations: find(history, slack),
  }));
}
