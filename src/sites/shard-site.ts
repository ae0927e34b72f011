import { type SiteSettings, urlOf } from '../config/sites.js';
import type { Timers } from '../config/timers.js';
import type { Identity, SingleUse, Site } from '../store/site.js';
import { coalesce } from '../store/turns.js';
import { Failure, isUnavailable } from '../telemetry/errors.js';
import type { MergerParts } from './merger.js';
import { Peer } from './peer.js';
import { SiteReconciler } from './reconciler.js';
import { Reservations } from './reservations.js';
import { readSurvey, type Survey } from './survey.js';
import { type Behind, hasMajority, newlyBehind } from './sync-state.js';

export const LACKS_SITES = "the database has joined other sites, and this node's file does not list them";

/**
 * What this process is. A node serves and maintains the links. A command does neither, but a `link-command` maintains
 * them.
 */
export type Duty = 'node' | 'command' | 'link-command';

export interface ShardSiteParts extends Omit<MergerParts, 'policy'> {
  settings(): SiteSettings;
  timers: Timers;
  duty: Duty;
}

/** The last known state of a database that has joined other sites. */
export interface Joined {
  site: string;
  incarnation: string;
  survey: Survey;
}

/** One shard's place among the sites, as this process sees it. */
export class ShardSite implements Site {
  joined: Joined | undefined;
  readonly #peers = new Map<string, Peer>();
  readonly #reconciler: SiteReconciler | undefined;
  #atHome: Reservations | undefined;
  #alert: string | undefined;
  #isClosed = false;

  /** Reads the state again, and does the reconciler's work. It never rejects. */
  readonly tick = coalesce(() => this.#tick());

  constructor(readonly parts: ShardSiteParts) {
    const { shard, settings, duty } = parts;
    this.#reconciler =
      duty === 'command' ? undefined : new SiteReconciler({ ...parts, policy: () => settings().partition });
    shard.site = this;
    shard.journal.onReplicated = () => void this.#reconciler?.merge();
  }

  get behind(): Behind | undefined {
    if (!this.joined) return undefined;
    const { syncState, now } = this.joined.survey;
    return newlyBehind(syncState, this.joined.incarnation, now()) ?? syncState.behind ?? undefined;
  }

  /**
   * Whether this node's file lists no sites although the database has joined some. The node could neither reach them
   * nor merge by their policy, so it leaves the reconciler's work to another node.
   */
  get lacksSites(): boolean {
    return this.joined !== undefined && Object.keys(this.parts.settings().sites).length === 0;
  }

  get hasMajority(): boolean {
    const { joined, parts } = this;
    return !joined || hasMajority(joined.site, joined.survey.heartbeats, parts.settings().partition, parts.shard.now);
  }

  refusal(access: 'read' | 'write'): Failure | undefined {
    if (!this.joined) return undefined;
    if (this.parts.duty === 'node' && this.behind) {
      return new Failure('unavailable', 'site_behind', 'This site is catching up with the others.');
    }
    const { strategy } = this.parts.settings().partition;
    const isAllowed = strategy === 'allow-read-writes' || (strategy === 'allow-reads' && access === 'read');
    if (isAllowed || this.hasMajority) return undefined;
    const stops = strategy === 'allow-reads' ? 'takes no writes' : 'does not serve';
    return new Failure('unavailable', 'site_in_minority', `This site is cut off from the majority, so it ${stops}.`);
  }

  async reserve(token: SingleUse): Promise<boolean> {
    if (!this.joined) return true;
    const { site, survey } = this.joined;
    const { shard, settings } = this.parts;
    const sites = [site, ...survey.heartbeats.keys()].sort();
    const wanted = [token.home, settings().partition.preferredSite];
    // If the token's home was removed, or the token is too old to name one, every site must pick the same substitute.
    const home = wanted.find((name) => name === site || this.#peers.has(name ?? '')) ?? (sites[0] as string);
    this.#atHome ??= new Reservations(() => shard.engine, site);
    return (this.#peers.get(home) ?? this.#atHome).reserve(token);
  }

  /** Throws if the database has joined as `site`, and the file gives another name. */
  requireName(site: string | undefined, { site: named }: SiteSettings): void {
    if (site === undefined || named === undefined || site === named) return;
    const message = `The database of shard ${this.parts.shard.name} belongs to the site ${site}, and the file says ${named}. Check site and database.`;
    throw new Failure('conflict', 'wrong_site', message);
  }

  async inspect({ site, peers, incarnation }: Identity): Promise<void> {
    const { shard, settings } = this.parts;
    this.requireName(site, settings());
    this.joined = site === undefined ? undefined : { site, incarnation, survey: await readSurvey(shard.engine) };
    this.#followPeers(peers);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.tick();
    await this.#reconciler?.close();
    await Promise.all([...this.#peers.values()].map((peer) => peer.close()));
  }

  #followPeers(names: readonly string[]): void {
    const { shard, settings } = this.parts;
    const urlFor = (name: string): string | undefined => urlOf(settings(), name, shard.name);
    for (const [name, peer] of this.#peers) {
      if (names.includes(name) && peer.url === urlFor(name)) continue;
      this.#peers.delete(name);
      void peer.close();
    }
    for (const name of names) {
      if (!this.#peers.has(name)) this.#peers.set(name, new Peer(name, urlFor(name), this.joined?.site as string));
    }
  }

  /**
   * Logs when the alert changes. It compares with the last alert, not the last survey, since a majority is lost by time
   * passing.
   */
  #logChange(): void {
    const { duty, settings, log } = this.parts;
    const isStopped = settings().partition.strategy !== 'allow-read-writes' && !this.hasMajority;
    const alert = this.lacksSites ? LACKS_SITES : isStopped ? 'this site is cut off from the majority' : undefined;
    if (duty === 'node' && alert !== this.#alert) log.warn(alert ?? `this is resolved: ${this.#alert}`);
    this.#alert = alert;
  }

  async #tick(): Promise<void> {
    const { shard, settings, log } = this.parts;
    const { joined } = this;
    if (!joined || this.#isClosed || shard.journal.isFailing) return;
    try {
      this.#followPeers(shard.identity.peers);
      const peers = [...this.#peers.values()];
      for (const peer of peers) void peer.check();
      joined.survey = await readSurvey(shard.engine);
      this.#logChange();
      if (this.lacksSites) return;
      await this.#reconciler?.work(joined.survey, peers, settings().partition);
    } catch (err) {
      if (!isUnavailable(err)) log.error({ err }, 'could not look after the links to other sites');
    }
  }
}
