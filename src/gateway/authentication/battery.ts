import { setTimeout as pause } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { atMost } from '../../config/cache-size.js';
import { type GatewayConfig, MAX_GRACE } from '../../config/gateway.js';
import { SECOND } from '../../config/values.js';
import { type BatterySwitch, isLater, NEVER_SWITCHED } from '../../link/battery.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { KnownRealm, KnownRealms } from '../state/known-realms.js';
import type { Note } from '../state/notes.js';
import type { Credential } from './credential.js';

/** How long a request waits for a renewal that it could do without. */
const RENEWAL_TIMEOUT = SECOND;

function grantOf({ claims }: Credential): string {
  return claims.ballast?.grant ?? claims.jti;
}

/** Lets a token pass for a while after it has expired, but only when identity could not be asked for a new one. */
export class Battery {
  settings: GatewayConfig['battery'] = { mode: 'manual', grace: 0 };
  switch = NEVER_SWITCHED;
  /** Since when the feed is down, which it also is while identity has no database at all. */
  downSince: number | undefined = Date.now();
  /** Requests that it has let pass. */
  passes = 0;
  /** When it let requests pass, until identity has recorded that. */
  episode: { from: number; to: number } | undefined;
  /** Grants that identity has refused to renew. The battery never revives those. */
  readonly refused = new LRUCache<string, true>({ ...atMost(100_000), ttl: MAX_GRACE });

  constructor(
    private readonly realms: KnownRealms,
    private readonly learn: (note: Note) => void,
  ) {}

  /** For any realm. */
  get isOn(): boolean {
    const isAnyDown = this.downSince !== undefined || this.realms.unavailable.size > 0;
    return this.switch.until > Date.now() || (this.settings.mode === 'auto' && isAnyDown);
  }

  /** Tells whether the switch was new. */
  adopt(next: BatterySwitch): boolean {
    if (!isLater(next, this.switch)) return false;
    this.switch = next;
    return true;
  }

  /** For an expired token that cannot be renewed in passing. Tells whether it passes. */
  carries(exchange: Exchange, realm: KnownRealm, expired: Credential): boolean {
    return this.#outageStart(realm) !== undefined && this.#covers(exchange, realm, expired) && this.#use();
  }

  /** Gives the renewal, `null` if identity refuses it, or the expired credential itself if the battery carries it. */
  async renew<Held extends Credential>(
    exchange: Exchange,
    realm: KnownRealm,
    expired: Held,
    ask: () => Promise<Held | null>,
  ): Promise<Held | null> {
    if (this.carries(exchange, realm, expired)) return expired;
    const asked = ask().then((renewed) => {
      if (!renewed && !this.refused.has(grantOf(expired))) this.learn({ type: 'refused', grants: [grantOf(expired)] });
      return renewed;
    });
    if (!this.#covers(exchange, realm, expired)) return asked;
    const unanswered = (error: unknown): undefined => {
      if (!(error instanceof Refusal)) throw error;
    };
    const answer = await Promise.race([asked.catch(unanswered), pause(RENEWAL_TIMEOUT, undefined, { ref: false })]);
    return answer === undefined && this.#use() ? expired : (answer ?? null);
  }

  #outageStart(realm: KnownRealm): number | undefined {
    return this.realms.cutOffSince(realm) ?? this.downSince;
  }

  #covers({ route }: Exchange, realm: KnownRealm, credential: Credential): boolean {
    const now = Date.now();
    const isAllowed = route?.battery !== false && (this.switch.until > now || this.settings.mode === 'auto');
    const { exp, ballast } = credential.claims;
    const [ifUnused, atLatest] = ballast?.ends ?? [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
    // A session cannot be kept from idling out during the outage, so only an earlier end counts.
    const hasEnded = ifUnused * SECOND <= (this.#outageStart(realm) ?? now) || atLatest * SECOND <= now;
    return isAllowed && !hasEnded && now < exp * SECOND + this.settings.grace && !this.refused.has(grantOf(credential));
  }

  #use(): true {
    const now = Date.now();
    this.passes++;
    this.episode = { from: this.episode?.from ?? now, to: now };
    return true;
  }
}
