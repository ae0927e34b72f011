import type { Partition } from '../config/sites.js';
import type { Timers } from '../config/timers.js';
import type { Statement } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import { Lease } from '../store/lease.js';
import { installationChangeEvent } from '../store/migrations.js';
import { NO_REALM } from '../store/realm-store.js';
import { DATABASE_NOW } from '../store/shards/fences.js';
import { coalesce } from '../store/turns.js';
import { isUnavailable } from '../telemetry/errors.js';
import { heartbeatKind } from './heartbeat.js';
import { mergeInbox } from './inbox.js';
import { Merger, type MergerParts } from './merger.js';
import { leaseTime } from './pace.js';
import type { Peer } from './peer.js';
import { SWEEP_RESERVATIONS } from './reservations.js';
import { equip } from './schema.js';
import { SiteLink } from './site-link.js';
import type { Survey } from './survey.js';
import { type Behind, hasCaughtUp, newlyBehind } from './sync-state.js';

export function fallBehind(reason: Behind): Statement {
  const latestReceived = sql`(SELECT last_value FROM ballast_sites.inbox_position_seq)`;
  return {
    sql: sql`UPDATE ballast_sites.standing SET behind = ${reason}, behind_since = ${DATABASE_NOW}, behind_mail = ${latestReceived}`,
  };
}

export function caughtUp(): Statement[] {
  return [
    { sql: sql`UPDATE ballast_sites.standing SET behind = NULL, behind_since = NULL` },
    installationChangeEvent(),
  ];
}

export const WANT_COPIES = sql`UPDATE ballast_sites.links SET copies_wanted = copies_wanted + 1, state = 'connecting'`;

/** The work that one node does for a shard, while it holds the lease: merging, heartbeats and the links' upkeep. */
export class SiteReconciler {
  readonly #lease: Lease;
  readonly #merger: Merger;
  readonly #links = new WeakMap<Peer, SiteLink>();
  readonly #keeping = new Set<Promise<void>>();
  readonly #stopping = new AbortController();
  #isHolder = false;
  #isEquipped = false;

  /** Merges all that has arrived. It never rejects. */
  readonly merge = coalesce(() => this.#mergeAll());

  constructor(private readonly parts: MergerParts & { timers: Timers }) {
    const { shard, timers } = parts;
    this.#lease = new Lease(shard.engine, () => shard.now, 'sites', leaseTime(timers));
    this.#merger = new Merger(parts);
  }

  async work(survey: Survey, peers: Peer[], partition: Partition): Promise<void> {
    const { shard, kinds, timers, log } = this.parts;
    const [lease, merger, signal] = [this.#lease, this.#merger, this.#stopping.signal];
    if (signal.aborted) return;
    this.#isHolder = await this.#updateSyncState(survey);
    if (!this.#isHolder) return;
    void this.merge();
    // A newer release may replicate more kinds.
    this.#isEquipped ||= await lease.commit(equip(shard.identity.site as string, [], kinds));
    for (const peer of peers) {
      const link = this.#links.get(peer) ?? new SiteLink(peer, { shard, kinds, merger, lease, timers, signal, log });
      this.#links.set(peer, link);
      const keeping: Promise<void> = link.keep().then(() => void this.#keeping.delete(keeping));
      this.#keeping.add(keeping);
    }
    await this.#beat(survey, partition);
  }

  async close(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.merge(), ...this.#keeping]);
    if (this.#isHolder && !this.parts.shard.journal.isFailing) await this.#lease.release().catch(() => {});
  }

  /**
   * Renews the lease, and notes whether the site has fallen behind or caught up. Tells whether this node holds the
   * lease.
   */
  async #updateSyncState({ syncState, links, now }: Survey): Promise<boolean> {
    const { shard, log } = this.parts;
    const { incarnation } = shard.identity;
    const alive = sql`UPDATE ballast_sites.standing SET alive_at = ${DATABASE_NOW}, incarnation = ${incarnation}
      WHERE alive_at = ${syncState.aliveAt}`;
    const statements: Statement[] = [{ sql: alive, guard: 'outdated' }, SWEEP_RESERVATIONS];
    const behind = newlyBehind(syncState, incarnation, now());
    const isCaughtUp = !behind && syncState.behind !== null && hasCaughtUp(syncState, links, now());
    if (behind) statements.push(fallBehind(behind), { sql: WANT_COPIES });
    if (isCaughtUp) statements.push(...caughtUp());
    if ((await shard.engine.commit([this.#lease.hold(), ...statements])) !== undefined) return false;
    if (behind) log.warn({ behind }, 'this site serves again once it has caught up with the others');
    if (isCaughtUp) {
      log.warn('this site has caught up');
      await shard.journal.announce();
    }
    return true;
  }

  async #beat({ heartbeats }: Survey, partition: Partition): Promise<void> {
    const { shard } = this.parts;
    const heard = Object.fromEntries([...heartbeats].map(([peer, { at }]) => [peer, at]));
    await shard
      .realm(NO_REALM)
      .transact((transaction) =>
        transaction.patch(heartbeatKind, shard.identity.site as string, { beat: { at: shard.now, heard, partition } }),
      );
  }

  async #mergeAll(): Promise<void> {
    const { shard, log } = this.parts;
    const mayMerge = (): boolean =>
      this.#isHolder && shard.identity.site !== undefined && !shard.journal.isFailing && !this.#stopping.signal.aborted;
    try {
      while (mayMerge() && (await mergeInbox(shard.engine, this.#merger)));
    } catch (err) {
      if (!isUnavailable(err)) log.error({ err }, "could not merge another site's changes");
    }
  }
}
