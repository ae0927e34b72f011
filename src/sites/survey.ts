/** All that one shard's database knows of the sites, in one query. */
import type { Engine } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import { NO_REALM } from '../store/realm-store.js';
import { viewOf } from '../store/records/kind.js';
import { DATABASE_NOW } from '../store/shards/fences.js';
import type { Copied } from './copy.js';
import { type Heartbeat, heartbeatKind } from './heartbeat.js';
import type { SiteLinkState } from './site-link.js';
import { slotsOf } from './subscription.js';
import type { SiteLinkProgress, SyncState } from './sync-state.js';

export interface SiteLinkSurvey extends SiteLinkProgress {
  peer: string;
  state: SiteLinkState;
  detail: string | null;
  lastCopy: Copied | null;
  /**
   * How many changes have arrived and wait to be merged. It may be too high: other peers' changes in between count too.
   */
  unmerged: number;
  /** The write-ahead log that the peer has yet to confirm. Missing if it has no slot here, or has lost it. */
  unsentBytes: number | null;
  setAside: number;
}

export interface Survey {
  syncState: SyncState;
  links: SiteLinkSurvey[];
  /** Of each peer that has ever sent one. */
  heartbeats: Map<string, Heartbeat>;
  /** The database's time now, counted on from the query. A fixed time would make an old survey look fresh. */
  now(): number;
}

type Row = SyncState & { now: number; links: (SiteLinkSurvey & { heartbeat: string | null })[] | null };

export async function readSurvey(engine: Engine): Promise<Survey> {
  const position = sql`SELECT position FROM ballast_sites.inbox WHERE sender = peer ORDER BY position`;
  const links = sql`
    SELECT peer, state, detail, last_copy::json AS "lastCopy",
      copies_done = copies_wanted AS "isCopied", copies_done > 0 AS "wasEverCopied",
      state IN ('down', 'waiting') AS "isOutOfReach",
      coalesce((${position} LIMIT 1) <= behind_mail, false) AS "hasOldBacklog",
      coalesce((${position} DESC LIMIT 1) - (${position} LIMIT 1) + 1, 0) AS unmerged,
      (SELECT max(pg_current_wal_lsn() - confirmed_flush_lsn) FROM ${slotsOf(sql`peer`)} AND wal_status <> 'lost') AS "unsentBytes",
      (SELECT count(*) FROM ballast_sites.set_aside WHERE sender = peer) AS "setAside",
      (SELECT fields FROM heartbeats WHERE realm = ${NO_REALM} AND id = peer AND deleted = 0) AS heartbeat
    FROM ballast_sites.links ORDER BY peer`;
  const [row] = await engine.read(
    sql<Row>`
    SELECT incarnation, alive_at AS "aliveAt", behind, behind_since AS "behindSince", ${DATABASE_NOW} AS now,
      (SELECT json_agg(link) FROM (${links}) link) AS links
    FROM ballast_sites.standing`,
    { byIndex: true },
  );
  const [{ now, links: found, ...syncState }, readAt] = [row as Row, Date.now()];
  const heartbeats = new Map<string, Heartbeat>();
  for (const { peer, heartbeat } of found ?? []) {
    if (heartbeat) heartbeats.set(peer, viewOf(heartbeatKind.fields, peer, JSON.parse(heartbeat)).beat);
  }
  return { syncState, links: found ?? [], heartbeats, now: () => now + Date.now() - readAt };
}
