import type { AccountBasis } from '../../link/contract.js';

/** Past this many changed topics, the list is dropped, and every account that was loaded earlier counts as outdated. */
const MAX_TOPICS = 10_000;

/**
 * When each part of one realm's setup last changed. An account is compared with this when it is next used, so a change
 * costs the same however many accounts there are. Times are counts of changes, and come from `Accounts`.
 */
export class SetupChanges {
  #latest = 0;
  #everything = 0;
  #policy = { digest: '', at: 0 };
  readonly #topics = new Map<string, number>();

  /** @param policy The realm's `accountPolicy`, if that may have changed. */
  note(at: number, topics: readonly string[], policy: string | undefined): void {
    this.#latest = at;
    if (policy !== undefined) this.#policy = { digest: policy, at };
    for (const topic of topics) this.#topics.set(topic, at);
    if (this.#topics.size > MAX_TOPICS) this.noteEverything(at);
  }

  noteEverything(at: number): void {
    this.#latest = this.#everything = at;
    this.#topics.clear();
  }

  /**
   * Whether an account that was right at `since` may be wrong now.
   *
   * @param basis If it is missing, any change counts.
   */
  affect(basis: AccountBasis | undefined, since: number): boolean {
    if (this.#latest <= since) return false;
    if (!basis || this.#everything > since) return true;
    if (this.#policy.at > since && this.#policy.digest !== basis.policy) return true;
    return basis.topics.some((topic) => (this.#topics.get(topic) ?? 0) > since);
  }
}
