import { describe, expect, test } from 'vitest';
import { partitionSchema } from '../../src/config/sites.js';
import { timersSchema } from '../../src/config/timers.js';
import { HOUR, MINUTE, SECOND } from '../../src/config/values.js';
import { heartbeatInterval, leaseTime, relinkPause } from '../../src/sites/pace.js';
import { hasCaughtUp, hasMajority, newlyBehind } from '../../src/sites/sync-state.js';

const NOW = 1000 * HOUR;

test.each([
  [null, 'same', 30 * SECOND, undefined],
  [null, 'same', 31 * SECOND, 'interrupted'],
  [null, 'other', 0, 'interrupted'],
  [null, 'same', 6 * MINUTE, 'away'],
  ['interrupted', 'other', HOUR, 'away'],
  ['away', 'other', 0, 'away'],
  ['restored', 'other', HOUR, 'restored'],
])('a site that was %s, in the %s incarnation after %i ms, falls behind as %s', (behind, incarnation, absence, now) => {
  const standing = { incarnation: 'same', aliveAt: NOW - absence, behind, behindSince: null };
  expect(newlyBehind(standing, incarnation, NOW)).toBe(now);
});

describe('catching up', () => {
  const LINKS = {
    copied: { isCopied: true, wasEverCopied: true, isOutOfReach: false },
    copying: { isCopied: false, wasEverCopied: true, isOutOfReach: false },
    unmerged: { isCopied: false, wasEverCopied: true, isOutOfReach: true, hasOldBacklog: true },
    down: { isCopied: false, wasEverCopied: true, isOutOfReach: true },
    unjoined: { isCopied: false, wasEverCopied: false, isOutOfReach: true },
  };

  test.each([
    ['interrupted', 'copying', 10 * SECOND, false],
    ['interrupted', 'copying', 11 * SECOND, true],
    ['interrupted', 'down', 0, true],
    ['interrupted', 'unmerged', HOUR, false],
    ['new', 'copied unjoined', HOUR, false],
    ['new', 'copied copied', 0, true],
    ['away', 'down down', HOUR, false],
    ['away', 'copied copying', HOUR, false],
    ['away', 'copied down', 0, true],
    ['away', 'unjoined', 0, true],
    ['restored', 'unjoined', HOUR, false],
    ['restored', 'copied down', 0, true],
  ])('%s, with links %s, after %i ms: %s', (behind, links, waited, isOver) => {
    const standing = { incarnation: '', aliveAt: NOW, behind, behindSince: NOW - waited };
    const progress = links.split(' ').map((name) => LINKS[name]);
    expect(hasCaughtUp(standing, progress, NOW)).toBe(isOver);
  });
});

describe('a majority', () => {
  const [FRESH, STALE] = [10 * SECOND - 1, 10 * SECOND];

  /** Each peer has the age of its echo of `site`, or `null` if it has never heard it. */
  function holds(site: string, echoes: object, preferredSite?: string): boolean {
    const partition = partitionSchema.parse({ preferredSite });
    const beats = Object.entries(echoes).map(([peer, age]) => [
      peer,
      { at: NOW, heard: age === null ? {} : { [site]: NOW - age }, partition },
    ]);
    return hasMajority(site, new Map(beats), partition, NOW);
  }

  test('is more than half, and the preferred site breaks only a tie', () => {
    expect(holds('a', { b: FRESH, c: STALE }, 'c')).toBe(true);
    expect(holds('a', { b: STALE, c: STALE }, 'a')).toBe(false);
    expect(holds('a', { b: STALE }, 'a')).toBe(true);
    expect(holds('a', { b: STALE }, 'b')).toBe(false);
    expect(holds('a', { b: FRESH, c: STALE, d: STALE }, 'b')).toBe(true);
    expect(holds('a', { b: FRESH, c: STALE, d: STALE }, 'c')).toBe(false);
  });

  test.each(['a', 'constructor'])('of %s leaves out a site that has yet to join', (site) => {
    expect(holds(site, { b: null, c: null })).toBe(true);
  });

  test.each(['3s', '10s', '5m'])(
    'outlasts the oldest echo of a perfect link twice, with a timeout of %s',
    (timeout) => {
      const partition = partitionSchema.parse({ timeout });
      expect(2 * 3 * heartbeatInterval(timersSchema.parse({}), partition)).toBeLessThanOrEqual(partition.timeout);
    },
  );
});

test.each([
  [undefined, [1000, 4000, 5000]],
  ['600ms', [600, 2400, 3000]],
  ['100ms', [100, 2000, 500]],
])('with the heartbeat %s, the other timers follow, and a lease still outlasts a stall', (siteHeartbeat, expected) => {
  const [timers, partition] = [timersSchema.parse({ siteHeartbeat }), partitionSchema.parse({})];
  expect([heartbeatInterval(timers, partition), leaseTime(timers), relinkPause(timers)]).toEqual(expected);
});
