import { LRUCache } from 'lru-cache';
import { SECOND } from '../config/values.js';

/** Failures in a row after which calls are refused, even when there is no other endpoint. */
export const TRIP_AT = 10;
/**
 * While calls are refused, one trial call is let through this often. It is short, since only a trial can end the
 * refusals.
 */
export const TRIAL_INTERVAL = SECOND;
/**
 * After this many failures that share neither caller nor subject, the endpoint is a likelier cause than the callers.
 */
export const UNRELATED_TO_TRIP = 5;
/**
 * How long an unrelated failure counts. Otherwise one caller who goes on failing could prolong an outage that is over.
 */
export const UNRELATED_WINDOW = 30 * SECOND;
const MAX_REMEMBERED = 1000;
const MAX_KEY_LENGTH = 512;

/** Who makes a call, and what for. */
export interface Requester {
  tenant: string;
  /** Within the tenant: a user, a consumer, or the address that a login comes from. */
  caller: string;
  /** Such as a path, or the name that is signing in. */
  subject: string;
}

/** One caller's failures with one subject. */
interface Repeats {
  failures: number;
  triedAt: number;
}

/** One tenant's unrelated failures. */
interface Spread {
  /** The latest few. No two share a caller or a subject. */
  failures: { caller: string; subject: string; at: number }[];
  /**
   * When the last trial was, for callers who have failed and for the others. They are kept apart so that a client which
   * retries without pause cannot take every trial.
   */
  triedAt: { failed: number; others: number };
}

function callerKeyOf({ tenant, caller }: Requester): string {
  return `${tenant}\n${caller}`;
}

function keyOf(requester: Requester): string {
  return `${callerKeyOf(requester)}\n${requester.subject.slice(0, MAX_KEY_LENGTH)}`;
}

function recentFailures({ failures }: Spread, now: number): Spread['failures'] {
  return failures.filter(({ at }) => now - at < UNRELATED_WINDOW);
}

/**
 * Decides whose calls to refuse, from the calls that reached an endpoint and failed since its last success. A caller
 * may have provoked a failure, so it counts only against repeats by that caller with that subject. Only unrelated
 * failures count against other callers, and then only within the same tenant.
 */
export class Suspects {
  readonly #repeats = new LRUCache<string, Repeats>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
  readonly #failedCallers = new LRUCache<string, true>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
  readonly #spreads = new LRUCache<string, Spread>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });

  allows(requester: Requester, now: number): boolean {
    const repeats = this.#repeats.peek(keyOf(requester));
    if (repeats && repeats.failures >= TRIP_AT && now - repeats.triedAt < TRIAL_INTERVAL) return false;
    const triedAt = this.#widespread(requester, now)?.triedAt[this.#trialOf(requester)];
    return triedAt === undefined || now - triedAt >= TRIAL_INTERVAL;
  }

  /** Starts the wait for the next trial. */
  tried(requester: Requester, now: number): void {
    const [repeats, spread] = [this.#repeats.peek(keyOf(requester)), this.#widespread(requester, now)];
    if (repeats) repeats.triedAt = now;
    if (spread) spread.triedAt[this.#trialOf(requester)] = now;
  }

  /** @param wasAnswered An endpoint that answers, even with an error, is not down for others. */
  failed(requester: Requester, now: number, wasAnswered: boolean): void {
    const key = keyOf(requester);
    this.#repeats.set(key, { failures: (this.#repeats.get(key)?.failures ?? 0) + 1, triedAt: now });
    this.#failedCallers.set(callerKeyOf(requester), true);
    if (wasAnswered) return;
    const { tenant, caller } = requester;
    const subject = requester.subject.slice(0, MAX_KEY_LENGTH);
    const spread = this.#spreads.get(tenant) ?? {
      failures: [],
      triedAt: { failed: now, others: Number.NEGATIVE_INFINITY },
    };
    spread.triedAt.failed = now;
    const ofOthers = recentFailures(spread, now).filter((failure) => failure.caller !== caller);
    if (!ofOthers.some((failure) => failure.subject === subject)) {
      spread.failures = [...ofOthers, { caller, subject, at: now }].slice(-UNRELATED_TO_TRIP);
    }
    this.#spreads.set(tenant, spread);
  }

  /**
   * Which trial a requester competes for. The subject plays no part, or a failing caller could take the others' trial
   * with each new subject.
   */
  #trialOf(requester: Requester): keyof Spread['triedAt'] {
    return this.#failedCallers.has(callerKeyOf(requester)) ? 'failed' : 'others';
  }

  #widespread({ tenant }: Requester, now: number): Spread | undefined {
    const spread = this.#spreads.peek(tenant);
    return spread && recentFailures(spread, now).length >= UNRELATED_TO_TRIP ? spread : undefined;
  }
}
