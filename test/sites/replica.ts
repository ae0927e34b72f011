import type { MergePolicy } from '../../src/config/sites.js';
import type { Engine } from '../../src/store/engines/engine.js';
import { conflictsIn } from '../../src/store/records/join.js';
import { type AnyKind, type State, viewOf } from '../../src/store/records/kind.js';
import { Transaction } from '../../src/store/transaction.js';

export const POLICIES: MergePolicy[] = (['latest', 'preferred-site', 'preferred-non-null', 'remove-all'] as const).map(
  (merge) => ({ merge, preferredSite: 'b' }),
);

/** A resource's id names its kind. Other records take any id. */
const ID = 'clients/one';

/** One site's copy of one record. It goes through the real write path, and is kept as the text that a row holds. */
export class Replica {
  text: string | undefined;
  /** Whether its latest join would be replicated back to the sender too. */
  replicatesBack = false;
  #incarnation = 0;

  constructor(
    readonly site: string,
    readonly kind: AnyKind,
    public policy: MergePolicy,
  ) {}

  get state(): State | undefined {
    return this.text === undefined ? undefined : JSON.parse(this.text);
  }

  get view(): Record<string, unknown> | undefined {
    const { state } = this;
    return state && !state.deleted ? viewOf(this.kind.fields, ID, state) : undefined;
  }

  get conflicts() {
    return conflictsIn(this.kind, this.state ?? {});
  }

  patch(patch: object, now: number, isWeak = false): Promise<boolean> {
    return this.#transact(now, (transaction) => {
      const write = () => transaction.patch(this.kind as never, ID, patch);
      return isWeak ? transaction.weakly(write) : write();
    });
  }

  /** `release` is a deletion that frees the id. */
  do(action: 'delete' | 'release' | 'revive'): Promise<boolean> {
    return this.#transact(1, (transaction) =>
      action === 'revive'
        ? transaction.revive(this.kind, ID)
        : transaction.delete(this.kind, ID, { freesId: action === 'release' }),
    );
  }

  /** Tells whether it wrote the row, which would replicate it on. */
  async join(text: string | undefined, now = 1): Promise<boolean> {
    if (text === undefined) return false;
    return this.#transact(now, async (transaction) => {
      await transaction.join(this.kind, ID, JSON.parse(text), this.policy);
      this.replicatesBack = transaction.hasChangesForSender;
    });
  }

  restore(text: string | undefined): void {
    this.text = text;
    this.#incarnation++;
  }

  async #transact(now: number, work: (transaction: Transaction) => Promise<unknown>): Promise<boolean> {
    const engine = { lookUp: async () => this.text && { revision: 1, fields: this.text } } as unknown as Engine;
    const transaction = new Transaction(engine, 'acme', { writer: `${this.site}.${this.#incarnation}`, now });
    await work(transaction);
    const [write] = (await transaction.finish()).statements;
    if (!write) return false;
    this.text = write.sql.compile(String).parameters.find((value) => String(value).startsWith('{')) as string;
    return true;
  }
}
