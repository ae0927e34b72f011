import type { Timers } from '../config/timers.js';
import { SECOND } from '../config/values.js';
import { digest } from '../crypto/secret.js';
import type { Statement } from '../store/engines/engine.js';
import { type LibpqUrl, urlsForLibpq } from '../store/engines/postgres-tls.js';
import { type Sql, sql } from '../store/engines/sql.js';
import { readInstallation } from '../store/installation.js';
import type { Lease } from '../store/lease.js';
import type { Store } from '../store/store.js';
import { explain, Failure } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import { copyFrom } from './copy.js';
import type { Merger, Replicated } from './merger.js';
import { relinkPause } from './pace.js';
import type { Peer } from './peer.js';
import { identityFaults } from './prerequisites.js';
import {
  createSlot,
  dropSlots,
  readOffer,
  subscribe,
  subscriptionsTo,
  unsubscribe,
  withFirstUsable,
} from './subscription.js';

const RESTORED = sql`SELECT FROM ballast_sites.standing WHERE behind = 'restored'`;

/** `waiting`: the peer has not joined with this site. `connecting`: our PostgreSQL has yet to reach theirs. */
export type SiteLinkState = 'waiting' | 'connecting' | 'copying' | 'streaming' | 'down';

export interface SiteLinkParts extends Pick<Replicated, 'kinds'> {
  shard: Store;
  merger: Merger;
  lease: Lease;
  timers: Timers;
  signal: AbortSignal;
  log: Log;
}

interface SiteLinkRow {
  state: SiteLinkState;
  detail: string | null;
  slot: string | null;
  /** A digest of both ends as they were when the subscription was made. If it changes, there may be a gap. */
  stream: string | null;
  copies_wanted: number;
  copies_done: number;
  /** Missing if there is no subscription. */
  receiving: boolean | null;
  restored: boolean;
}

/**
 * Keeps changes coming from one peer. After a restore or a fail-over at either end, PostgreSQL would resume from a log
 * position that now means something else, and silently skip changes. So whenever there could be a gap, the subscription
 * is made anew and every record is compared.
 */
export class SiteLink {
  #isBusy = false;
  #relinkFailure: { error: unknown; at: number } | undefined;

  constructor(
    private readonly peer: Peer,
    private readonly parts: SiteLinkParts,
  ) {}

  /** Does whatever is due, unless an earlier call is still at work. It never rejects. */
  async keep(): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    let row: SiteLinkRow | undefined;
    try {
      row = await this.#read();
      if (row) await this.#report(row, await this.#mend(row));
    } catch (error) {
      if (row && !this.parts.signal.aborted) await this.#report(row, 'down', explain(error)).catch(() => {});
    }
    this.#isBusy = false;
  }

  async #read(): Promise<SiteLinkRow | undefined> {
    const { name } = this.peer;
    const [row] = await this.parts.shard.engine.read(sql<SiteLinkRow>`
      SELECT *, (SELECT EXISTS (SELECT FROM pg_stat_subscription WHERE subid = oid AND received_lsn IS NOT NULL)
                 FROM ${subscriptionsTo(name)}) AS receiving, EXISTS (${RESTORED}) AS restored
      FROM ballast_sites.links WHERE peer = ${name}`);
    return row;
  }

  async #mend(row: SiteLinkRow): Promise<SiteLinkState> {
    const { shard, kinds } = this.parts;
    const { site, incarnation } = shard.identity;
    await this.peer.check();
    // Only the current primary's URL. Given a list, PostgreSQL would stop at a proxy whose server is dead, or follow a
    // primary that was replaced.
    const urls = urlsForLibpq(this.peer.engine.primary?.url as string);
    const offer = await readOffer(this.peer.engine, site as string);
    if (!offer.isPublished) return 'waiting';
    if (row.restored && (await this.peer.engine.read(RESTORED)).length > 0) {
      // Both sites were restored, so neither knows what has been revoked since its backup.
      const message = 'It was restored too. If no other site is left, run "ballast sites repair --alone" at one.';
      throw new Failure('unavailable', 'site_behind', message);
    }

    // An upgrade at either end is a gap too: the peer replicates more kinds, or this site can read what it set aside.
    const ends = [incarnation, shard.installation.version, offer.incarnation, offer.tables, urls[0].url];
    const stream = digest(JSON.stringify(ends));
    const isWhole = row.stream === stream && row.receiving !== null && offer.slots.includes(row.slot as string);
    if (!isWhole) await this.#relink(stream, urls);

    const current = isWhole ? row : await this.#read();
    if (current && current.copies_wanted > current.copies_done) {
      await this.#copy(
        current,
        kinds.map(({ table }) => table).filter((table) => offer.tables.includes(table)),
      );
    }
    return (current === row && row.state !== 'copying' ? row : await this.#read())?.receiving
      ? 'streaming'
      : 'connecting';
  }

  async #relink(stream: string, urls: LibpqUrl[]): Promise<void> {
    const { peer } = this;
    const { shard, timers, log } = this.parts;
    const site = shard.identity.site as string;
    if (this.#relinkFailure && performance.now() - this.#relinkFailure.at < relinkPause(timers))
      throw this.#relinkFailure.error;
    try {
      const [fault] = identityFaults(peer.name, shard, await readInstallation(peer.engine));
      if (fault) throw new Failure('conflict', 'wrong_site', `${fault.fault} ${fault.fix}`);
      await this.#write(sql`slot = NULL, copies_wanted = copies_wanted + 1`, [unsubscribe(peer.name)]);
      await dropSlots(peer.engine, site);
      const slot = await createSlot(peer.engine, site);
      await withFirstUsable(urls, (url) =>
        this.#write(sql`slot = ${slot}, stream = ${stream}`, subscribe(site, peer.name, url, slot)),
      );
      log.info({ site: peer.name }, 'subscribed to another site');
    } catch (error) {
      this.#relinkFailure = { error, at: performance.now() };
      throw error;
    }
  }

  async #copy({ copies_wanted }: SiteLinkRow, tables: string[]): Promise<void> {
    const { peer } = this;
    const forget = { sql: sql`DELETE FROM ballast_sites.set_aside WHERE sender = ${peer.name}` };
    await this.#write(sql`state = 'copying', detail = NULL`, [forget]);
    let shownAt = performance.now();
    const copied = await copyFrom(peer, { ...this.parts, tables }, async (table, { compared }) => {
      this.parts.signal.throwIfAborted();
      if (performance.now() - shownAt < SECOND) return;
      shownAt = performance.now();
      await this.#write(sql`detail = ${`at ${table}, after ${compared} records`}`);
    });
    await this.#write(sql`copies_done = ${copies_wanted}, last_copy = ${JSON.stringify(copied)}`);
    this.parts.log.info({ site: peer.name, ...copied }, "compared every record with another site's");
  }

  async #report(before: SiteLinkRow, state: SiteLinkState, detail: string | null = null): Promise<void> {
    const isSettled = before.copies_done === before.copies_wanted && before.state === state && before.detail === detail;
    if (!isSettled || state === 'connecting') await this.#write(sql`state = ${state}, detail = ${detail}`);
    const { log } = this.parts;
    if (state === 'down' && before.state !== state)
      log.warn({ site: this.peer.name, detail }, 'lost the link to another site');
    if (state !== 'down' && before.state === 'down')
      log.warn({ site: this.peer.name }, 'the link to another site is back');
  }

  /**
   * The lease and the link's row are locked last, in the same order as by the reconciler. So neither is locked while a
   * new subscription waits for the peer.
   */
  async #write(changes: Sql, before: Statement[] = []): Promise<void> {
    const { shard, lease, signal } = this.parts;
    signal.throwIfAborted();
    const update = {
      sql: sql`UPDATE ballast_sites.links SET ${changes} WHERE peer = ${this.peer.name}`,
      guard: 'removed',
    };
    if (await shard.engine.commit([...before, lease.hold(), update], { isLong: before.length > 1 })) {
      throw new Failure('unavailable', 'lease_lost', 'Another node does this work now.');
    }
  }
}
