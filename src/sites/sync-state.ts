/** Whether a site may serve. These are pure functions of what its database last said, and of the time. */
import type { Partition } from '../config/sites.js';
import { MINUTE, SECOND } from '../config/values.js';
import type { Heartbeat } from './heartbeat.js';

/** With no node at work for longer than this, a site compares its records before it serves again. */
const MAX_PAUSE = 30 * SECOND;
const MAX_INTERRUPTION = 5 * MINUTE;
/**
 * After a short interruption, a site waits at most this long for the comparison. A large database takes long to
 * compare, and little can have been missed.
 */
const MAX_WAIT_FOR_COMPARISON = 10 * SECOND;

/** Why a site must catch up, the gravest last. */
const REASONS = ['interrupted', 'away', 'new', 'restored'] as const;
export type Behind = (typeof REASONS)[number];

export interface SyncState {
  incarnation: string;
  /** When a node last did the site's work, by the database's clock. */
  aliveAt: number;
  behind: Behind | null;
  behindSince: number | null;
}

export interface SiteLinkProgress {
  /** Whether every record has been compared since the site fell behind. */
  isCopied: boolean;
  wasEverCopied: boolean;
  /** Whether the link is down, or its peer has not joined. */
  isOutOfReach: boolean;
  /** Whether changes are still unmerged that had arrived when the site fell behind. */
  hasOldBacklog: boolean;
}

/** Why the site has fallen behind since its sync state was written, if it has. */
export function newlyBehind(syncState: SyncState, incarnation: string, now: number): Behind | undefined {
  const absence = now - syncState.aliveAt;
  if (syncState.incarnation === incarnation && absence <= MAX_PAUSE) return undefined;
  const reason = absence > MAX_INTERRUPTION ? 'away' : 'interrupted';
  return REASONS[Math.max(REASONS.indexOf(reason), REASONS.indexOf(syncState.behind ?? reason))];
}

/** Peers that are out of reach hold a site back only after a long absence, and only if all of them are. */
export function hasCaughtUp({ behind, behindSince }: SyncState, links: SiteLinkProgress[], now: number): boolean {
  if (links.some(({ hasOldBacklog, isCopied }) => hasOldBacklog && !isCopied)) return false;
  // A new site waits for every peer, since any one of them may be new too, and have nothing to give.
  if (behind === 'new') return links.every(({ isCopied }) => isCopied);
  const hasTriedAll = links.every(({ isCopied, isOutOfReach }) => isCopied || isOutOfReach);
  if (behind === 'interrupted') return hasTriedAll || now - (behindSince ?? 0) > MAX_WAIT_FOR_COMPARISON;
  const hasMissedNothing = behind === 'away' && !links.some(({ wasEverCopied }) => wasEverCopied);
  return hasTriedAll && (hasMissedNothing || links.some(({ isCopied }) => isCopied));
}

export function isInTouch(site: string, { heard }: Heartbeat, { timeout }: Partition, now: number): boolean {
  return now - (heard[site] ?? Number.NEGATIVE_INFINITY) < timeout;
}

/**
 * @param heartbeats Of each peer that has ever sent one. A peer that has sent none has yet to join, and has no vote.
 */
export function hasMajority(
  site: string,
  heartbeats: Map<string, Heartbeat>,
  partition: Partition,
  now: number,
): boolean {
  const voters = [...heartbeats].filter(([, { heard }]) => Object.hasOwn(heard, site));
  const inTouch = voters.filter(([, beat]) => isInTouch(site, beat, partition, now)).map(([peer]) => peer);
  const [side, all] = [[site, ...inTouch], voters.length + 1];
  return 2 * side.length > all || (2 * side.length === all && side.includes(partition.preferredSite ?? ''));
}
