import { DAY, HOUR, MINUTE, SECOND } from '../../config/values.js';
import type { RealmStore } from '../../store/realm-store.js';
import { total } from '../../store/records/fields.js';
import type { RecordOf } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { Turns } from '../../store/turns.js';
import { Failure } from '../../telemetry/errors.js';
import { failureKind } from '../kinds/sessions.js';
import type { Factor } from '../kinds/users.js';
import { CLOCK_SKEW } from './throttle.js';

/** After this long with no failure, an account starts from zero. */
const MEMORY = DAY;
const MAX_WAITING = 1000;
const MAX_WAIT = 30 * SECOND;

/** A code has only six digits, and whoever guesses at it has the password already. So its waits grow much longer. */
export const CODE_RULE: Rule = { failures: 5, wait: MINUTE, maxWait: 12 * HOUR };

export type Rule = Record<'failures' | 'wait' | 'maxWait', number>;
type Failures = RecordOf<typeof failureKind>;

/**
 * Wrong codes are counted apart from wrong passwords, and from each other. Otherwise someone who has only the
 * password could use up the guesses with which its owner would reset it.
 */
export type CodeCount = Factor['credential']['type'] | 'after-link';

interface LockoutRealm {
  name: string;
  store: RealmStore;
  settings: { lockout: Rule };
}

/** Permission to check one password or code. */
export interface Ticket {
  /** Counts a wrong guess. */
  fail(): Promise<void>;
  /** Forgets the failures that came before this attempt. */
  succeed(transaction: Transaction): Promise<void>;
  /** Must be called at the end, whatever happened. */
  release(): void;
}

/** The attempts on one account in this process. */
interface Gate {
  inFlight: number;
  waiting: number;
  /** Wakes the attempt at the head of the line. */
  wake?: (() => void) | undefined;
}

/**
 * When the wait after the last failure ends, or nothing if there have been too few failures for a wait. If that failure
 * is dated in the future, a clock was wrong and its real time is unknown. The wait is then over, and the next failure
 * starts a new one.
 */
export function endOfWait(rule: Rule, record: Failures | undefined, now: number): number | undefined {
  const excess = record ? total(record.count) - record.baseline - rule.failures : -1;
  if (!record || excess < 0) return undefined;
  const failedAt = record.failedAt ?? record.lastAt;
  if (failedAt > now + CLOCK_SKEW) return now;
  return Math.min(failedAt, now) + Math.min(rule.wait * 2 ** excess, Math.max(rule.wait, rule.maxWait));
}

/** How many attempts may be in flight at once: the failures that are left, or one after a wait. */
function allowance(rule: Rule, record: Failures | undefined, now: number): number {
  const end = endOfWait(rule, record, now);
  if (end !== undefined) return now >= end ? 1 : 0;
  return rule.failures - (record ? total(record.count) - record.baseline : 0);
}

export function accountName(userId: string): string {
  return `user/${userId}`;
}

/** The browsers that signed in before all of the user's sessions were last ended. */
export const EARLIER_BROWSERS = 'earlier';

/**
 * The name of the count for a browser that has signed in to the account. No id contains a tab, so these names sort
 * right after the account's own.
 */
export function browserName(userId: string, browser: string): string {
  return `${accountName(userId)}\t${browser}`;
}

/** The id of the user whose count this is. */
export function userOfCount(name: string): string {
  return name.slice(name.indexOf('/') + 1).replace(/\t.*/, '');
}

function tooManyAttempts(): Failure {
  return new Failure('unavailable', 'too_many_attempts', 'Too many logins for this account are waiting.');
}

/**
 * Limits guessing. Reading the count and then checking the password would let a burst of guesses all see a
 * clean record. So attempts in flight are counted as if they had failed already, and the rest wait for them.
 */
export class Lockout {
  readonly #gates = new Map<string, Gate>();
  readonly #line = new Turns();

  /** @param account Names the account, or the typed name if there is no such account. */
  async admit(realm: LockoutRealm, account: string, rule: Rule = realm.settings.lockout): Promise<Ticket | 'locked'> {
    const key = `${realm.name}/${account}`;
    const gate = this.#gates.get(key) ?? { inFlight: 0, waiting: 0 };
    if (gate.waiting >= MAX_WAITING) throw tooManyAttempts();
    this.#gates.set(key, gate);
    gate.waiting++;
    const deadline = realm.store.now + MAX_WAIT;
    try {
      const seen = await this.#line.take(key, () => this.#awaitRoom(realm, account, rule, gate, deadline));
      return seen === 'locked' ? seen : this.#ticket(realm, account, seen, () => this.#release(key, gate));
    } finally {
      gate.waiting--;
      this.#forgetIfIdle(key, gate);
    }
  }

  /** As `admit`, for a one-time code or a recovery code. */
  admitCode(realm: LockoutRealm, userId: string, count: CodeCount): Promise<Ticket | 'locked'> {
    return this.admit(realm, `${count}/${userId}`, CODE_RULE);
  }

  async #awaitRoom(
    realm: LockoutRealm,
    account: string,
    rule: Rule,
    gate: Gate,
    deadline: number,
  ): Promise<Failures | undefined | 'locked'> {
    while (realm.store.now < deadline) {
      // Read before the stored count. An attempt that fails in between is then counted twice, which is safer than not
      // at all.
      const inFlight = gate.inFlight;
      const record = await realm.store.get(failureKind, account);
      const room = allowance(rule, record, realm.store.now);
      if (room === 0) return 'locked';
      if (inFlight < room) {
        gate.inFlight++;
        return record;
      }
      if (gate.inFlight === inFlight) {
        await new Promise<void>((wake) => {
          gate.wake = wake;
        });
      }
    }
    throw tooManyAttempts();
  }

  #ticket(realm: LockoutRealm, account: string, seen: Failures | undefined, release: () => void): Ticket {
    return {
      release,
      async fail(): Promise<void> {
        await realm.store.transact((transaction) => {
          const { now } = transaction;
          return transaction.patch(failureKind, account, { count: 1, failedAt: now, expiresAt: now + MEMORY });
        });
      },
      async succeed(transaction: Transaction): Promise<void> {
        const baseline = seen ? total(seen.count) : 0;
        if (baseline === (seen?.baseline ?? 0)) return;
        const record = await transaction.get(failureKind, account);
        if (record && total(record.count) >= baseline) await transaction.patch(failureKind, account, { baseline });
      },
    };
  }

  #release(key: string, gate: Gate): void {
    gate.inFlight--;
    gate.wake?.();
    gate.wake = undefined;
    this.#forgetIfIdle(key, gate);
  }

  #forgetIfIdle(key: string, gate: Gate): void {
    if (gate.inFlight === 0 && gate.waiting === 0) this.#gates.delete(key);
  }
}
