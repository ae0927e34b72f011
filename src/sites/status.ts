import { isDeepStrictEqual } from 'node:util';
import { MAX_SITE_HEARTBEAT } from '../config/timers.js';
import { SECOND } from '../config/values.js';
import { sql } from '../store/engines/sql.js';
import type { ShardSite } from './shard-site.js';
import type { SiteLinkState } from './site-link.js';
import { type Behind, isInTouch } from './sync-state.js';

const MAX_SET_ASIDE_SHOWN = 20;
/** The reconciler writes a link's state. If it has not run for this long, the state is shown as `idle` instead. */
const MAX_RECONCILER_SILENCE = 10 * SECOND;

export interface SiteLinkStatus {
  site: string;
  shard: string;
  /** Of the link that brings that site's changes here. `idle`: no node is running here. */
  state: SiteLinkState | 'idle';
  detail: string | null;
  /** Whether heartbeats come back from it, directly or through another site. */
  inTouch: boolean;
  /** How long its next heartbeat is overdue. Missing if none has ever come. */
  lagSeconds: number | null;
  backlog: { unmerged: number; unsentBytes: number | null };
  setAside: number;
  samePartitionSettings: boolean;
}

export interface ShardStatus {
  shard: string;
  /** What a node serves, by the partition's strategy. */
  serves: 'everything' | 'reads' | 'nothing';
  behind: Behind | null;
  hasMajority: boolean;
}

export function shardStatus(site: ShardSite): ShardStatus {
  const { behind = null, hasMajority, parts } = site;
  const serves = behind || site.refusal('read') ? 'nothing' : site.refusal('write') ? 'reads' : 'everything';
  return { shard: parts.shard.name, serves, behind, hasMajority };
}

export function siteLinkStatuses({ joined, parts: { shard, settings } }: ShardSite): SiteLinkStatus[] {
  if (!joined) return [];
  const { links, heartbeats, syncState, now } = joined.survey;
  const { partition } = settings();
  const isIdle = now() - syncState.aliveAt > MAX_RECONCILER_SILENCE;
  return links.map(({ peer, state, detail, unmerged, unsentBytes, setAside }) => {
    const beat = heartbeats.get(peer);
    // Two intervals are allowed: one until the next heartbeat is sent, and one until the next survey reads it.
    const overdue = beat && Math.max(0, shard.now - beat.at - 2 * MAX_SITE_HEARTBEAT);
    return {
      site: peer,
      shard: shard.name,
      state: isIdle ? 'idle' : state,
      detail: isIdle ? null : detail,
      inTouch: beat !== undefined && isInTouch(joined.site, beat, partition, shard.now),
      lagSeconds: overdue === undefined ? null : Math.round(overdue / SECOND),
      backlog: { unmerged, unsentBytes },
      setAside,
      samePartitionSettings: !beat || isDeepStrictEqual(beat.partition, JSON.parse(JSON.stringify(partition))),
    };
  });
}

export interface SetAside {
  site: string;
  kind: string;
  realm: string;
  id: string;
  reason: string;
}

export interface SitesStatus {
  site: string | null;
  shards: ShardStatus[];
  items: SiteLinkStatus[];
  /** The first few. */
  setAside: SetAside[];
  unavailableShards: string[];
}

export async function statusOf(all: ShardSite[]): Promise<SitesStatus> {
  const joined = all.filter((site) => site.joined && !site.parts.shard.journal.isFailing);
  const first = sql<SetAside>`SELECT sender AS site, kind, realm, id, reason FROM ballast_sites.set_aside
    ORDER BY sender, kind, realm, id LIMIT ${MAX_SET_ASIDE_SHOWN}`;
  const setAside = await Promise.all(joined.map(({ parts }) => parts.shard.engine.read(first)));
  return {
    site: joined[0]?.joined?.site ?? null,
    shards: joined.map(shardStatus),
    items: joined.flatMap(siteLinkStatuses),
    setAside: setAside.flat(),
    unavailableShards: all.flatMap(({ parts: { shard } }) => (shard.journal.isFailing ? shard.name : [])),
  };
}
