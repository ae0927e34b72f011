import { createInterface } from 'node:readline';
import { setTimeout as pause } from 'node:timers/promises';
import { MINUTE } from '../../config/values.js';
import { isLater, NEVER_SWITCHED } from '../../link/battery.js';
import type { FeedMessage, LinkRequest } from '../../link/contract.js';
import { ClockOffset } from '../../telemetry/clock-offset.js';
import { explain } from '../../telemetry/errors.js';
import type { Log } from '../../telemetry/log.js';
import type { Battery } from '../authentication/battery.js';
import type { Knowledge } from './knowledge.js';
import type { LinkClient } from './link-client.js';

const FIRST_RETRY_MS = 5;
const SLOWEST_RETRY_MS = 500;
const PRUNE_INTERVAL = 10 * MINUTE;

/** Keeps the gateway's knowledge current. While the feed is down, what was heard stays in force. */
export class FeedClient {
  /** Whether this connection's snapshot has arrived. */
  isConnected = false;
  readonly clock = new ClockOffset("identity's");
  #wanted: LinkRequest<'feed'> = { realms: [], templates: [] };
  #connection = new AbortController();
  #closed = false;
  #heardAt = performance.now();
  #failures = 0;
  #isTrading = false;
  #isSeeking = false;
  #identitySwitch = NEVER_SWITCHED;
  #awaitingSync: (() => void)[] = [];
  readonly #pruning = setInterval(() => {
    for (const realm of this.knowledge.realms.all) realm.revoked.prune(Date.now());
  }, PRUNE_INTERVAL).unref();

  constructor(
    private readonly link: LinkClient,
    private readonly knowledge: Knowledge,
    private readonly log: Log,
  ) {}

  /** Milliseconds since the last message, heartbeats included, or else since the start. */
  get silence(): number {
    return performance.now() - this.#heardAt;
  }

  /** Reconnects if `wanted` differs from what the feed follows now, and tells whether it did. */
  subscribe(wanted: LinkRequest<'feed'>): boolean {
    if (JSON.stringify(wanted) === JSON.stringify(this.#wanted)) return false;
    this.#wanted = wanted;
    this.#connection.abort();
    return true;
  }

  /** Runs until `close`. */
  async follow(): Promise<void> {
    while (!this.#closed) {
      this.#connection = new AbortController();
      const { signal } = this.#connection;
      const cause = await this.#listen(signal).then(() => 'identity closed it', explain);
      this.isConnected = false;
      if (signal.aborted) continue;
      this.knowledge.battery.downSince ??= Date.now();
      this.link.leaveFeedNode();
      if (++this.#failures === this.#toleratedFailures)
        this.log.warn({ cause }, 'the feed is down; new revocations cannot arrive');
      if (this.#failures >= this.#toleratedFailures) this.#settle();
      void this.tradeBattery();
      await pause(Math.min(SLOWEST_RETRY_MS, FIRST_RETRY_MS * 2 ** this.#failures));
    }
  }

  /** Resolves after the next whole snapshot, or once it is clear that identity is not answering. */
  nextSync(): Promise<void> {
    return new Promise((resolve) => this.#awaitingSync.push(resolve));
  }

  /**
   * Exchanges the battery's switch with identity, so that both have the later one. That works while identity has no
   * database. After a failure, the next heartbeat or retry calls this again.
   */
  async tradeBattery(): Promise<void> {
    if (this.#isTrading) return;
    const { battery } = this.knowledge;
    const episode = this.#endedEpisode;
    this.#isTrading = true;
    try {
      this.#identitySwitch = await this.link.call('battery', { current: battery.switch, episode });
      this.knowledge.learn({ type: 'battery', switch: this.#identitySwitch });
      if (battery.episode === episode) battery.episode = undefined;
    } catch {
      // Nothing is logged here, since `follow` already reports the outage.
    }
    this.#isTrading = false;
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#pruning);
    this.#connection.abort();
    this.#settle();
  }

  /** One closed connection is routine. The feed counts as down once every node has then been tried in vain. */
  get #toleratedFailures(): number {
    return this.link.nodeCount + 1;
  }

  get #endedEpisode(): Battery['episode'] {
    return this.isConnected && this.knowledge.realms.isComplete ? this.knowledge.battery.episode : undefined;
  }

  async #listen(signal: AbortSignal): Promise<void> {
    const input = await this.link.openFeed({ ...this.#wanted, takesChanges: true }, signal);
    /** The realms that this connection keeps current, each with its shard. */
    const followed = new Map<string, string | undefined>();
    try {
      for await (const line of createInterface({ input })) {
        if (signal.aborted) return;
        this.#hear(JSON.parse(line) as FeedMessage, followed);
      }
    } finally {
      input.on('error', () => {}).destroy();
    }
  }

  #hear(message: FeedMessage, followed: Map<string, string | undefined>): void {
    const { knowledge } = this;
    this.#heardAt = performance.now();
    switch (message.type) {
      case 'begin':
        followed.set(message.realm, message.shard);
        knowledge.battery.downSince = undefined;
        break;
      case 'astray':
      case 'dropped':
        followed.delete(message.realm);
        break;
      case 'stale':
        for (const [realm, shard] of followed) if (shard === message.shard) followed.delete(realm);
        break;
      case 'unavailable':
        if (!knowledge.realms.unavailable.has(message.shard))
          this.log.warn({ shard: message.shard }, "a shard is down; its realms' revocations cannot arrive");
        break;
      case 'battery':
        this.#identitySwitch = message.switch;
        break;
      case 'heartbeat':
        if (message.now !== undefined) this.clock.observe(message.now);
        break;
      case 'synced':
        this.#synced(followed, message.unavailable ?? []);
        break;
    }
    knowledge.learn(message);
    if (message.type === 'synced' || message.type === 'heartbeat') this.#catchIdentityUp();
    if (message.type === 'unavailable' || message.type === 'heartbeat') void this.#seekBetterNode();
  }

  /** Moves the feed to a node that reaches more shards, since only the current node may have lost one. */
  async #seekBetterNode(): Promise<void> {
    const { unavailable } = this.knowledge.realms;
    if (unavailable.size === 0 || !this.isConnected || this.#isSeeking) return;
    const connection = this.#connection;
    this.#isSeeking = true;
    const hasMoved = await this.link.moveFeedTo(
      ({ reached, unreached }) =>
        connection === this.#connection &&
        unreached.length < unavailable.size &&
        reached.some((shard) => unavailable.has(shard)),
    );
    this.#isSeeking = false;
    if (hasMoved) connection.abort();
  }

  /** Sends the logouts that identity missed. One that fails again is kept, and sent with the next heartbeat. */
  async #payLogouts(): Promise<void> {
    const { owedLogouts } = this.knowledge;
    for (let owed = owedLogouts.pop(); owed; owed = owedLogouts.pop()) {
      try {
        await this.link.call('logout', owed);
      } catch {
        owedLogouts.set(owed.sessionId, owed);
        return;
      }
    }
  }

  /** Tells identity what happened while it could not be reached. */
  #catchIdentityUp(): void {
    void this.#payLogouts();
    const { battery } = this.knowledge;
    if (this.#endedEpisode || isLater(battery.switch, this.#identitySwitch)) void this.tradeBattery();
  }

  #synced(followed: ReadonlyMap<string, unknown>, unavailable: string[]): void {
    const { realms, battery } = this.knowledge;
    for (const { name, shard, isSynced, facts } of realms.all) {
      const isCutOff = shard === undefined ? unavailable.length > 0 : unavailable.includes(shard);
      if (!followed.has(name) && !isCutOff) this.knowledge.learn({ type: 'dropped', realm: name });
      else if (isSynced && !facts) this.log.warn({ realm: name }, 'a route names a realm that does not exist');
    }
    for (const shard of realms.unavailable.keys()) {
      if (!unavailable.includes(shard)) this.log.warn({ shard }, 'the shard is back');
    }
    if (this.#failures >= this.#toleratedFailures) this.log.warn('the feed is back');
    battery.downSince = undefined;
    this.isConnected = true;
    this.#failures = 0;
    this.#settle();
  }

  #settle(): void {
    for (const resolve of this.#awaitingSync.splice(0)) resolve();
  }
}
