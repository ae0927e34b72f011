import { MINUTE, SECOND } from '../../config/values.js';
import { WindowCounter } from '../../queues/window-counter.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Shards } from '../../store/shards/shards.js';
import { coalesce } from '../../store/turns.js';
import { type NewEvent, recordEvent } from './events.js';

/** How many failures of one type a process records one by one in a minute. */
const RATIONS = { source: 30, realm: 100, process: 1000 };
/** More than one minute can use: the process's ration bounds how many keys each type of failure adds. */
const MAX_RATION_KEYS = 50_000;
const SUMMARY_PAUSE = 5 * SECOND;
const SUMMARIES_AT_ONCE = 50;
const SHARED_FIELDS = ['reason', 'ip', 'userId', 'username', 'clientId', 'protocol', 'provider'] as const;

interface Summary {
  realm: string;
  event: NewEvent & { count: number };
}

/**
 * Records failures without letting a flood fill the disk. Past its rations, and while the database takes no writes, it
 * only counts them, and later writes one event for many. No ration looks at the account, so the time that this takes
 * says nothing of whether there is one.
 */
export class FailureLog {
  readonly #used = new WindowCounter(MAX_RATION_KEYS);
  /** One for each realm and type, the oldest first. */
  readonly #summaries = new Map<string, Summary>();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;
  readonly #writeSome = coalesce(() => this.#writeSummaries());

  constructor(private readonly shards: Shards) {}

  /** It never rejects: whatever the caller was about to answer still holds. */
  async record(store: RealmStore, failure: NewEvent): Promise<void> {
    const event = { ...failure, ip: failure.ip ?? store.actor?.ip };
    const summarise = (): void => this.#add({ realm: store.realm, event: { ...event, count: 1 } });
    if (!this.#takeRation(store, event)) return summarise();
    await store.transact(async (transaction) => recordEvent(transaction, event)).catch(summarise);
  }

  /** Writes what is left, if the database takes it. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    do await this.#writeSome();
    while (this.#summaries.size > 0);
  }

  #takeRation({ realm, now }: RealmStore, { type, ip }: NewEvent): boolean {
    const restOfMinute = MINUTE - (now % MINUTE);
    const rations = [
      [type, RATIONS.process],
      [`${type}/${realm}`, RATIONS.realm],
      [`${type}/${realm}/${ip}`, RATIONS.source],
    ] as const;
    if (rations.some(([key, limit]) => this.#used.count(key, restOfMinute, now) >= limit)) return false;
    for (const [key] of rations) this.#used.add(key, restOfMinute, now);
    return true;
  }

  /** A summary keeps only what all of its failures have in common. */
  #add({ realm, event }: Summary): void {
    if (this.#isClosed) return;
    const key = `${event.type}/${realm}`;
    const earlier = this.#summaries.get(key)?.event;
    const shared = SHARED_FIELDS.filter((field) => !earlier || earlier[field] === event[field]);
    const fields = Object.fromEntries(shared.map((field) => [field, event[field]]));
    this.#summaries.set(key, {
      realm,
      event: { ...fields, type: event.type, count: event.count + (earlier?.count ?? 0) },
    });
    this.#writeSoon();
  }

  #writeSoon(): void {
    this.#timer ??= setTimeout(async () => {
      await this.#writeSome();
      this.#timer = undefined;
      if (this.#summaries.size > 0 && !this.#isClosed) this.#writeSoon();
    }, SUMMARY_PAUSE).unref();
  }

  async #writeSummaries(): Promise<void> {
    const due = [...this.#summaries].slice(0, SUMMARIES_AT_ONCE);
    for (const [key] of due) this.#summaries.delete(key);
    await Promise.all(due.map(([, summary]) => this.#write(summary).catch(() => this.#add(summary))));
  }

  async #write({ realm, event }: Summary): Promise<void> {
    const store = await this.shards.locate(realm);
    await store?.transact(async (transaction) => recordEvent(transaction, event));
  }
}
