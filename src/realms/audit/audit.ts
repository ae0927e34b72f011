import type { EventType } from '../../config/audit.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { endOfSlice } from '../../queues/time-slice.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Shards } from '../../store/shards/shards.js';
import type { Transaction } from '../../store/transaction.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import { changeEvents } from './change-events.js';
import { type AuditSettings, dispatchEvents, eventsIn, type NewEvent, recordEvent } from './events.js';
import { FailureLog } from './failure-log.js';

export const LOGIN_RESULTS = ['success', 'failure', 'unavailable'] as const;
export type LoginResult = (typeof LOGIN_RESULTS)[number];

const RESULTS: Partial<Record<EventType, LoginResult>> = {
  'login.succeeded': 'success',
  'login.failed': 'failure',
  'login.unavailable': 'unavailable',
};

function beginsDeletion(transaction: Transaction): boolean {
  return transaction.changes(realmKind).some(({ before, after }) => before && !isDeleting(before) && isDeleting(after));
}

/** The audit log of all the realms in a process, and its count of logins. */
export class Audit {
  /** Since this process started. */
  readonly logins: Record<LoginResult, number> = { success: 0, failure: 0, unavailable: 0 };
  readonly #failures: FailureLog;

  constructor(
    private readonly shards: Shards,
    private readonly masterKey: MasterKey,
  ) {
    this.#failures = new FailureLog(shards);
  }

  /**
   * Adds a transaction's events to it, just before it commits.
   *
   * @param loaded Gives the transaction's realm, if that is in memory.
   */
  async addEvents(transaction: Transaction, loaded: () => AuditSettings | undefined): Promise<void> {
    if (beginsDeletion(transaction)) await this.#recordDeletion(transaction);
    const events = transaction.isSummarised ? [] : await changeEvents(transaction, this.masterKey);
    for (const event of events) {
      recordEvent(transaction, event);
      await endOfSlice();
    }
    await dispatchEvents(transaction, this.masterKey, loaded());
  }

  /** For a transaction that has committed. */
  countLogins(transaction: Transaction): void {
    for (const { event } of eventsIn(transaction)) if (event.type === 'login.succeeded') this.logins.success++;
  }

  /** For what anyone can cause, as often as they like. It never rejects. */
  recordFailure({ store }: { store: RealmStore }, event: NewEvent): Promise<void> {
    const result = RESULTS[event.type];
    if (result) this.logins[result]++;
    // The actor is recorded as anonymous: someone who has passed only part of a login may not be the account's owner.
    return this.#failures.record(store.as({ ...store.actor, type: 'visitor' }), event);
  }

  /** For a login to a realm that could not be loaded. It gets no event, since there may be no such realm. */
  countOutage(): void {
    this.logins.unavailable++;
  }

  close(): Promise<void> {
    return this.#failures.close();
  }

  /**
   * A realm's own log is deleted with it, so this event goes into the operators' realm. It commits before the deletion
   * does, so it may be recorded twice, but is never lost.
   */
  async #recordDeletion({ realm: name, actor }: Transaction): Promise<void> {
    const store = await this.shards.locate(OPERATORS_REALM);
    await store?.as(actor).transact(async (transaction) => recordEvent(transaction, { type: 'realm.deleted', name }));
  }
}
