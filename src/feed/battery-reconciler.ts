import { DAY } from '../config/values.js';
import { type BatterySwitch, isLater, NEVER_SWITCHED } from '../link/battery.js';
import { batteryKind } from '../realms/kinds/gateways.js';
import { NO_REALM } from '../store/realm-store.js';
import type { Shards } from '../store/shards/shards.js';
import type { Store } from '../store/store.js';
import { coalesce } from '../store/turns.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';

const SWITCH = 'switch';
const HISTORY = 90 * DAY;
const MAX_UNRECORDED = 100;

/**
 * Identity's copy of the battery's switch. It works from memory, and is stored on every shard that answers, so that
 * any one of them carries it to the other nodes. Its history is kept on the main shard.
 */
export class BatteryReconciler {
  current = NEVER_SWITCHED;
  onChange: () => void = () => {};
  /** One for each shard. None rejects: the journal calls again when the database is back. */
  readonly #syncs: (() => Promise<void>)[] = [];
  /** The latest changes that the main shard has not taken yet. */
  #unrecorded: BatterySwitch[] = [];

  private constructor(
    private readonly main: Store,
    private readonly log: Log,
  ) {}

  static async open({ main, all }: Shards, log: Log): Promise<BatteryReconciler> {
    const reconciler = new BatteryReconciler(main, log);
    for (const shard of all) {
      const sync = coalesce(() =>
        reconciler
          .#exchange(shard)
          .catch((err) => (isUnavailable(err) ? undefined : log.error({ err }, 'could not store the battery'))),
      );
      reconciler.#syncs.push(sync);
      // A reader may not write, so these don't wait.
      await shard.journal.follow({ kinds: [batteryKind], changed: () => void sync(), reset: () => void sync() });
      await sync();
    }
    return reconciler;
  }

  offer(next: BatterySwitch): void {
    if (this.#adopt(next)) this.#unrecorded = [...this.#unrecorded, next].slice(-MAX_UNRECORDED);
  }

  /** Records that a gateway let expired tokens pass during this time. */
  async recordEpisode({ from, to }: { from: number; to: number }): Promise<void> {
    this.log.warn({ from: new Date(from), to: new Date(to) }, 'a gateway ran on the battery');
    await this.main
      .realm(NO_REALM)
      .transact((transaction) =>
        transaction.patch(batteryKind, `used/${from}`, { state: { setAt: from, until: to }, expiresAt: to + HISTORY }),
      );
  }

  #adopt(next: BatterySwitch): boolean {
    if (!isLater(next, this.current)) return false;
    this.current = next;
    this.onChange();
    for (const sync of this.#syncs) void sync();
    return true;
  }

  async #exchange(shard: Store): Promise<void> {
    const changes = shard === this.main ? this.#unrecorded : [];
    await shard.realm(NO_REALM).transact(async (transaction) => {
      const stored = (await transaction.get(batteryKind, SWITCH))?.state ?? NEVER_SWITCHED;
      this.#adopt(stored);
      if (isLater(this.current, stored)) await transaction.patch(batteryKind, SWITCH, { state: this.current });
      for (const state of changes) {
        await transaction.patch(batteryKind, `manual/${state.setAt}`, { state, expiresAt: state.setAt + HISTORY });
      }
    });
    this.#unrecorded = this.#unrecorded.filter((change) => !changes.includes(change));
  }
}
