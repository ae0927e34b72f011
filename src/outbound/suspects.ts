import { LRUCache } from 'lru-cache';
import { SECOND } from '../config/values.js';

/** Failures in a row after which calls are refused, even when there is no other endpoint. */
export const TRIP_AT = 10;
/** Short, because until a trial succeeds the calls that it stands for are refused. */
export const TRIAL_INTERVAL = SECOND;
/** Failures that share neither caller nor subject, after which the endpoint is the likelier cause. */
export const UNRELATED_TO_TRIP = 5;
const MAX_REMEMBERED = 1000;
const MAX_KEY_LENGTH = 512;

/** Who makes a call, and what for. */
export interface Requester {
  tenant: string;
  /** Within the tenant: a user, a consumer, or the name that is signing in. */
  caller: string;
  /** Such as a path. */
  subject: string;
}

/** One caller's failures with one subject. */
interface Repeats {
  failures: number;
  triedAt: number;
}

/** One tenant's unrelated failures. */
interface Spread {
  callers: Set<string>;
  subjects: Set<string>;
  /** Those who have not failed yet get a trial of their own, which a client that retries without pause cannot take. */
  triedAt: { failed: number; others: number };
}

function keyOf({ tenant, caller, subject }: Requester): string {
  return `${tenant}\n${caller}\n${subject.slice(0, MAX_KEY_LENGTH)}`;
}

/**
 * The calls that reached an endpoint and failed, since its last success. Each may have failed by its own fault, so it
 * counts against its own repeats alone. Only unrelated failures count against others, and then within their tenant.
 */
export class Suspects {
  readonly #repeats = new LRUCache<string, Repeats>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
  readonly #spreads = new LRUCache<string, Spread>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });

  allows(requester: Requester, now: number): boolean {
    const repeats = this.#repeats.peek(keyOf(requester));
    if (repeats && repeats.failures >= TRIP_AT && now - repeats.triedAt < TRIAL_INTERVAL) return false;
    const triedAt = this.#widespread(requester)?.triedAt[repeats ? 'failed' : 'others'];
    return triedAt === undefined || now - triedAt >= TRIAL_INTERVAL;
  }

  /** Starts the wait for the next trial. */
  tried(requester: Requester, now: number): void {
    const [repeats, spread] = [this.#repeats.peek(keyOf(requester)), this.#widespread(requester)];
    if (repeats) repeats.triedAt = now;
    if (spread) spread.triedAt[repeats ? 'failed' : 'others'] = now;
  }

  /** @param wasAnswered An endpoint that answers, even with an error, is not down for others. */
  failed(requester: Requester, now: number, wasAnswered: boolean): void {
    const key = keyOf(requester);
    this.#repeats.set(key, { failures: (this.#repeats.get(key)?.failures ?? 0) + 1, triedAt: now });
    if (wasAnswered) return;
    const { tenant, caller } = requester;
    const subject = requester.subject.slice(0, MAX_KEY_LENGTH);
    const spread = this.#spreads.get(tenant) ?? {
      callers: new Set(),
      subjects: new Set(),
      triedAt: { failed: now, others: Number.NEGATIVE_INFINITY },
    };
    spread.triedAt.failed = now;
    if (spread.callers.size < UNRELATED_TO_TRIP && !spread.callers.has(caller) && !spread.subjects.has(subject)) {
      spread.callers.add(caller);
      spread.subjects.add(subject);
    }
    this.#spreads.set(tenant, spread);
  }

  #widespread({ tenant }: Requester): Spread | undefined {
    const spread = this.#spreads.peek(tenant);
    return spread && spread.callers.size >= UNRELATED_TO_TRIP ? spread : undefined;
  }
}
