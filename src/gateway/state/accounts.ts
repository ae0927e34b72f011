import { LRUCache } from 'lru-cache';
import type { Account } from '../../link/contract.js';
import type { LinkClient } from './link-client.js';
import { SetupChanges } from './setup-changes.js';

const MAX_ACCOUNTS = 200_000;
const MAX_CHARACTERS = 128 * 1024 * 1024;

export interface KnownAccount {
  realm: string;
  userId: string;
  /** `null` means that the user is gone or disabled. */
  account: Account | null;
}

interface Entry extends Omit<KnownAccount, 'account'> {
  account: KnownAccount['account'] | Promise<KnownAccount['account']>;
  /** The value of `#heard` when the entry was last known to be good. */
  since: number;
}

/** Roles and account fields. An entry is good until the feed says that it changed, however long that takes. */
export class Accounts {
  readonly #cache = new LRUCache<string, Entry>({ max: MAX_ACCOUNTS, maxSize: MAX_CHARACTERS });
  /** Keyed by realm. */
  readonly #changes = new Map<string, SetupChanges>();
  /** Counts the changes of all realms' setups. It serves as the clock of `SetupChanges`. */
  #heard = 0;

  /** @param onLoad Gets each account that identity has just sent, unless it changed on the way. */
  constructor(
    private readonly link: LinkClient,
    private readonly onLoad: (known: KnownAccount) => void,
  ) {}

  /** Requests that miss together share one call. */
  get(realm: string, userId: string): Entry['account'] {
    const entry = this.#cache.get(keyOf(realm, userId));
    return (entry && this.#isGood(entry) ? entry : this.#load(realm, userId)).account;
  }

  remember({ realm, userId, account }: KnownAccount): void {
    const entry = { realm, userId, account, since: this.#heard };
    this.#cache.set(keyOf(realm, userId), entry, { size: JSON.stringify(account).length });
  }

  forget(realm: string, userIds: readonly string[] | undefined): void {
    if (!userIds) this.#changesIn(realm).noteEverything(++this.#heard);
    for (const userId of userIds ?? []) this.#cache.delete(keyOf(realm, userId));
  }

  /** Outdates the accounts that have one of the topics, or another policy than this. */
  hearChange(realm: string, topics: readonly string[], policy: string | undefined): void {
    this.#changesIn(realm).note(++this.#heard, topics, policy);
  }

  forgetRealms(realms: ReadonlySet<string>): void {
    for (const [key, { realm }] of [...this.#cache.entries()]) if (realms.has(realm)) this.#cache.delete(key);
    for (const realm of realms) this.#changes.delete(realm);
  }

  list(): KnownAccount[] {
    return ([...this.#cache.rvalues()] as Entry[]).flatMap((entry) => {
      const { realm, userId, account } = entry;
      return account instanceof Promise || !this.#isGood(entry) ? [] : { realm, userId, account };
    });
  }

  #changesIn(realm: string): SetupChanges {
    const changes = this.#changes.get(realm) ?? new SetupChanges();
    this.#changes.set(realm, changes);
    return changes;
  }

  #isGood(entry: Entry): boolean {
    const { realm, account, since } = entry;
    if (since === this.#heard) return true;
    if (this.#changes.get(realm)?.affect(account instanceof Promise ? undefined : account?.basis, since)) return false;
    entry.since = this.#heard;
    return true;
  }

  #load(realm: string, userId: string): Entry {
    const key = keyOf(realm, userId);
    const loading = { realm, userId, account: this.link.call('account', { realm, userId }), since: this.#heard };
    this.#cache.set(key, loading, { size: 1 });
    // If the entry was forgotten or outdated meanwhile, this answer may already be stale, and is not kept.
    const isCurrent = (): boolean => this.#cache.peek(key) === loading;
    loading.account.then(
      (account) => isCurrent() && this.#isGood({ ...loading, account }) && this.onLoad({ realm, userId, account }),
      () => isCurrent() && this.#cache.delete(key),
    );
    return loading;
  }
}

function keyOf(realm: string, userId: string): string {
  return `${realm}/${userId}`;
}
