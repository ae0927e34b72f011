import { LRUCache } from 'lru-cache';
import { atMost } from '../../config/cache-size.js';
import { type GatewayConfig, MAX_GRACE } from '../../config/gateway.js';
import { SECOND } from '../../config/values.js';
import { type BatterySwitch, isLater, NEVER_SWITCHED } from '../../link/battery.js';
import { within } from '../../queues/deadline.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { KnownRealm, KnownRealms } from '../state/known-realms.js';
import type { Note } from '../state/notes.js';
import type { Credential } from './credential.js';

/** How long a request waits for a renewal when the battery could let it pass instead. */
const RENEWAL_TIMEOUT = SECOND;

function grantOf({ claims }: Credential): string {
  return claims.ballast?.grant ?? claims.jti;
}

/** Lets a token pass for a while after it has expired, but only when identity could not be asked for a new one. */
export class Battery {
  settings: GatewayConfig['battery'] = { mode: 'manual', grace: 0 };
  switch = NEVER_SWITCHED;
  /** Since when the feed has been down. The feed is also down while identity has no database at all. */
  downSince: number | undefined = Date.now();
  /** How many requests the battery has let pass. */
  passes = 0;
  /** The period in which the battery let requests pass. It is kept until identity has recorded it. */
  episode: { from: number; to: number } | undefined;
  /** Grants that identity has refused to renew. The battery never revives those. */
  readonly refused = new LRUCache<string, true>({ ...atMost(100_000), ttl: MAX_GRACE });

  constructor(
    private readonly realms: KnownRealms,
    private readonly learn: (note: Note) => void,
  ) {}

  /** Whether the battery is on for at least one realm. */
  get isOn(): boolean {
    const isAnyDown = this.downSince !== undefined || this.realms.unavailable.size > 0;
    return this.switch.until > Date.now() || (this.settings.mode === 'auto' && isAnyDown);
  }

  /** Takes on `next` if it is later than the current switch, and tells whether it was. */
  adopt(next: BatterySwitch): boolean {
    if (!isLater(next, this.switch)) return false;
    this.switch = next;
    return true;
  }

  /** Whether an expired token passes without a renewal, because an outage is known. Counts the pass. */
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
    const answer = await within(RENEWAL_TIMEOUT, asked.catch(unanswered));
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
    // No session can be refreshed during an outage. So one counts as idled out only if that happened before the outage.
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
