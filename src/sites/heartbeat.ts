import type { Partition } from '../config/sites.js';
import { value } from '../store/records/fields.js';
import { defineKind } from '../store/records/kind.js';

export interface Heartbeat {
  /** By its sender's clock. */
  at: number;
  /** The `at` of each other site's latest heartbeat that the sender has merged. */
  heard: Record<string, number>;
  /** The sender's `partition` settings. They must be the same at every site, so they are sent along to be compared. */
  partition: Partition;
}

/**
 * A record's id is a site's name. It is replicated like any record, through a third site if need be. So when our
 * heartbeat comes back in a peer's `heard`, changes flow both ways, and the round trip is timed by our clock alone.
 */
export const heartbeatKind = defineKind({
  table: 'heartbeats',
  fields: { beat: value<Heartbeat>({ rank: (beat) => [beat?.at ?? 0] }) },
});
