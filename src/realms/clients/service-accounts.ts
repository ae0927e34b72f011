import type { RealmStore } from '../../store/realm-store.js';
import { type User, userKind } from '../kinds/users.js';
import type { LookUpCache } from '../resources/look-up-cache.js';

/**
 * One realm's service accounts, which are as fresh as its clients: each is read once, and dropped when the journal tells
 * of a change. So a client that acts for itself costs the database nothing.
 */
export class ServiceAccounts {
  readonly #prefix: string;

  constructor(
    private readonly store: RealmStore,
    private readonly lookUps: LookUpCache,
  ) {
    this.#prefix = lookUps.newPrefix();
  }

  async get(id: string): Promise<User | undefined> {
    this.store.requireReadable();
    const user = await this.lookUps.get(this.#prefix + id, () => this.store.get(userKind, id));
    // A new user is not announced, so an absence is not kept.
    if (!user) this.forget(id);
    return user;
  }

  forget(id: string): void {
    this.lookUps.forget(this.#prefix + id);
  }
}
