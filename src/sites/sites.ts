import { setTimeout as pause } from 'node:timers/promises';
import type { SiteSettings } from '../config/sites.js';
import type { Timers } from '../config/timers.js';
import { SECOND } from '../config/values.js';
import type { Shards } from '../store/shards/shards.js';
import type { Log } from '../telemetry/log.js';
import { heartbeatKind } from './heartbeat.js';
import type { Replicated } from './merger.js';
import { heartbeatInterval } from './pace.js';
import { type Duty, ShardSite } from './shard-site.js';

const QUICK_TICK_MS = 100;
/**
 * How long a starting node waits to catch up before it listens. With little to catch up on, it then serves from the
 * start.
 */
const START_TIMEOUT = 5 * SECOND;

export interface SitesOptions {
  settings: SiteSettings;
  timers: Timers;
  replicated: Replicated;
  duty: Duty;
  log: Log;
}

/** This process's part in replication. It does nothing for a database that has joined no other site. */
export class Sites {
  readonly all: ShardSite[];
  readonly replicated: Replicated;
  readonly #timers: Timers;
  #settings: SiteSettings;
  #timer: NodeJS.Timeout | undefined;

  private constructor(
    readonly shards: Shards,
    { settings, timers, replicated, duty, log }: SitesOptions,
  ) {
    this.#settings = settings;
    this.#timers = timers;
    this.replicated = { ...replicated, kinds: [...replicated.kinds, heartbeatKind] };
    this.all = shards.all.map((shard) => {
      const own = shards.all.length > 1 ? (log.child({ shard: shard.name }) as Log) : log;
      return new ShardSite({
        ...this.replicated,
        shards,
        shard,
        timers,
        duty,
        settings: () => this.settings,
        log: own,
      });
    });
  }

  static async open(shards: Shards, options: SitesOptions): Promise<Sites> {
    const sites = new Sites(shards, options);
    for (const site of sites.all) {
      const { identity, journal } = site.parts.shard;
      if (!journal.isFailing) await site.inspect(identity);
    }
    sites.#tickLater();
    if (options.duty !== 'node') return sites;
    const deadline = performance.now() + START_TIMEOUT;
    await sites.until(() => !sites.all.some(({ behind }) => behind) || performance.now() > deadline);
    return sites;
  }

  get settings(): SiteSettings {
    return this.#settings;
  }

  /** A reload may replace them. Throws if they are another site's. */
  set settings(settings: SiteSettings) {
    for (const site of this.all) site.requireName(site.joined?.site, settings);
    this.#settings = settings;
  }

  async tick(): Promise<void> {
    await Promise.all(this.all.map((site) => site.tick()));
  }

  /** Ticks more often than usual, until `isDone`. */
  async until(isDone: () => boolean): Promise<void> {
    for (await this.tick(); !isDone(); await this.tick()) await pause(QUICK_TICK_MS);
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await Promise.all(this.all.map((site) => site.close()));
  }

  /** The next tick does not wait for this one, or a shard that hangs would stop the other shards' heartbeats. */
  #tickLater(): void {
    this.#timer = setTimeout(
      () => {
        void this.tick();
        this.#tickLater();
      },
      heartbeatInterval(this.#timers, this.#settings.partition),
    );
  }
}
