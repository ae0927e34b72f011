import { LRUCache } from 'lru-cache';
import type { Account } from '../../link/contract.js';
import type { LinkClient } from './link-client.js';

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
}

/** Roles and account fields. An entry is good until the feed says that it changed, however long that takes. */
export class Accounts {
  readonly #cache = new LRUCache<string, Entry>({ max: MAX_ACCOUNTS, maxSize: MAX_CHARACTERS });

  /** @param onLoad Gets each account that identity has just sent, unless it changed on the way. */
  constructor(
    private readonly link: LinkClient,
    private readonly onLoad: (known: KnownAccount) => void,
  ) {}

  /** Requests that miss the cache at the same time share one call. */
  get(realm: string, userId: string): Entry['account'] {
    return (this.#cache.get(keyOf(realm, userId)) ?? this.#load(realm, userId)).account;
  }

  remember({ realm, userId, account }: KnownAccount): void {
    this.#cache.set(keyOf(realm, userId), { realm, userId, account }, { size: JSON.stringify(account).length });
  }

  forget(realm: string, userIds: readonly string[] | undefined): void {
    const all = (): string[] =>
      [...this.#cache.values()].filter((entry) => entry.realm === realm).map(({ userId }) => userId);
    for (const userId of userIds ?? all()) this.#cache.delete(keyOf(realm, userId));
  }

  forgetRealms(realms: ReadonlySet<string>): void {
    for (const [key, { realm }] of [...this.#cache.entries()]) if (realms.has(realm)) this.#cache.delete(key);
  }

  list(): KnownAccount[] {
    return [...this.#cache.rvalues()].filter(
      (entry): entry is KnownAccount => !((entry as Entry).account instanceof Promise),
    );
  }

  #load(realm: string, userId: string): Entry {
    const key = keyOf(realm, userId);
    const loading = { realm, userId, account: this.link.call('account', { realm, userId }) };
    this.#cache.set(key, loading, { size: 1 });
    // If the entry was forgotten meanwhile, this answer may already be stale, and is not kept.
    const isCurrent = (): boolean => this.#cache.peek(key) === loading;
    loading.account.then(
      (account) => isCurrent() && this.onLoad({ realm, userId, account }),
      () => isCurrent() && this.#cache.delete(key),
    );
    return loading;
  }
}

function keyOf(realm: string, userId: string): string {
  return `${realm}/${userId}`;
}
