import type { Partition } from '../config/sites.js';
import { value } from '../store/records/fields.js';
import { defineKind } from '../store/records/kind.js';

export interface Heartbeat {
  /** By its sender's clock. */
  at: number;
  /** The `at` of each other site's latest heartbeat that the sender has merged. */
  heard: Record<string, number>;
  /** These must be the same everywhere, and only a comparison can tell. */
  partition: Partition;
}

/**
 * The id is a site's name. It travels as any record does, through a third site if it must. So a heartbeat that comes
 * back in a peer's `heard` shows that changes flow both ways, and is timed by one clock.
 */
export const heartbeatKind = defineKind({
  table: 'heartbeats',
  fields: { beat: value<Heartbeat>({ rank: (beat) => [beat?.at ?? 0] }) },
});
