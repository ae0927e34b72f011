import { MINUTE, SECOND } from '../config/values.js';
import { type Requester, Suspects, TRIAL_INTERVAL, TRIP_AT } from './suspects.js';

export { TRIP_AT };

const FIRST_REST = 2 * SECOND;
const LONGEST_REST = 2 * MINUTE;

export type BreakerState = 'closed' | 'suspect' | 'open';

/**
 * Whose fault a failure may be. It is surely the endpoint's only if the call could not reach it. Any other failure may
 * have been provoked by the requester, who is `undefined` if anonymous.
 */
export type Cause = 'endpoint' | { requester: Requester | undefined; wasAnswered: boolean };

/** Each state as metrics and reports give it. */
export const BREAKER_LEVELS: Record<BreakerState, number> = { closed: 0, suspect: 1, open: 2 };

/**
 * A circuit breaker for one endpoint. After one failure the endpoint is suspect, and is passed over for a growing time
 * while another can serve. Only a run of failures opens the breaker, because an open one refuses calls even when there
 * is no other endpoint. It refuses everyone only if the endpoint cannot be reached. Otherwise `Suspects` decides whom.
 *
 * cockatiel's breaker does not fit: it cannot be asked without making a call, and while half-open it parks every caller
 * behind one trial, which here may hang for the whole deadline.
 */
export class Breaker {
  #failures = 0;
  /** How many of the latest failures in a row did not reach the endpoint. */
  #unreached = 0;
  #suspects: Suspects | undefined;
  /** When the last failure came, or the last trial began. */
  #since = 0;
  /** When the newest call that was answered began. */
  #knownGoodAt = 0;

  get state(): BreakerState {
    if (this.#failures === 0) return 'closed';
    return this.#failures < TRIP_AT ? 'suspect' : 'open';
  }

  get level(): number {
    return BREAKER_LEVELS[this.state];
  }

  /** Whether to use the endpoint while others could serve too. */
  isPreferred(now: number): boolean {
    return this.#failures === 0 || now - this.#since >= Math.min(LONGEST_REST, FIRST_REST * 2 ** (this.#failures - 1));
  }

  /** Whether to use the endpoint when no other can serve. */
  isAllowed(now: number, requester?: Requester): boolean {
    if (this.#failures < TRIP_AT) return true;
    if (this.#unreached >= TRIP_AT) return now - this.#since >= TRIAL_INTERVAL;
    return !requester || (this.#suspects?.allows(requester, now) ?? true);
  }

  /** Starts the wait again, so that an endpoint in doubt gets one trial at a time. */
  began(now: number, requester?: Requester): void {
    this.#since = now;
    if (requester && this.#failures >= TRIP_AT) this.#suspects?.tried(requester, now);
  }

  succeeded(startedAt: number): void {
    this.#failures = 0;
    this.#unreached = 0;
    this.#suspects = undefined;
    this.#knownGoodAt = Math.max(this.#knownGoodAt, startedAt);
  }

  failed(startedAt: number, now: number, cause: Cause = 'endpoint'): void {
    // Ignores a call that began before one that succeeded. Calls that were lost in an outage time out long after the
    // server is back.
    if (startedAt < this.#knownGoodAt) return;
    this.#since = now;
    this.#unreached = cause === 'endpoint' ? this.#unreached + 1 : 0;
    // Anonymous requests cannot open the breaker. Otherwise a stranger could take the service offline, and raise an
    // alert.
    if (cause === 'endpoint' || cause.requester || this.#failures < TRIP_AT - 1) this.#failures++;
    if (cause === 'endpoint' || !cause.requester) return;
    this.#suspects ??= new Suspects();
    this.#suspects.failed(cause.requester, now, cause.wasAnswered);
  }
}
