/** The timers of replication, which all follow from `timers.siteHeartbeat`. */
import type { Partition } from '../config/sites.js';
import type { Timers } from '../config/timers.js';
import { SECOND } from '../config/values.js';

/** However quick the heartbeat, a node that stalls for a moment keeps its lease. */
const MIN_LEASE_TIME = 2 * SECOND;

/**
 * Even on a perfect link, a heartbeat takes up to three intervals to come back. So a short timeout needs quicker beats.
 */
export function heartbeatInterval({ siteHeartbeat }: Timers, { timeout }: Partition): number {
  return Math.min(siteHeartbeat, timeout / 6);
}

/** When the node that merges dies, revocations from other sites wait this long. */
export function leaseTime({ siteHeartbeat }: Timers): number {
  return Math.max(MIN_LEASE_TIME, 4 * siteHeartbeat);
}

/** Between tries at subscribing. Each makes a slot at the peer, which is not cheap. */
export function relinkPause({ siteHeartbeat }: Timers): number {
  return 5 * siteHeartbeat;
}
