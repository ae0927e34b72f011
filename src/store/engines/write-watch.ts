import { SECOND } from '../../config/values.js';
import { type WriteFault, writeFaultOf } from './faults.js';

/** How long a fault is remembered. A nearly full disk still takes a small write now and then. */
const MEMORY = 20 * SECOND;
/**
 * An error that is not a full disk or the like may concern only one commit. It counts as a fault once commits have
 * failed for this long.
 */
const STREAK = 4 * SECOND;

/** Tells from its commits whether a database takes writes. Reads go on when it does not, so nothing else would show it. */
export class WriteWatch {
  #latest: { fault: WriteFault; at: number } | undefined;
  /** When the current run of failed commits began. */
  #failingSince: number | undefined;

  get fault(): WriteFault | undefined {
    return this.#latest && performance.now() - this.#latest.at < MEMORY ? this.#latest.fault : undefined;
  }

  /** Called on reconnecting. Failures from before that say nothing about the server that answers now. */
  forget(): void {
    [this.#latest, this.#failingSince] = [undefined, undefined];
  }

  async observe<Result>(commit: Promise<Result>): Promise<Result> {
    try {
      const result = await commit;
      this.#failingSince = undefined;
      if (this.#latest?.fault !== 'disk_full') this.#latest = undefined;
      return result;
    } catch (error) {
      const [fault, at] = [writeFaultOf(error), performance.now()];
      this.#failingSince ??= at;
      if (fault !== 'failing' || at - this.#failingSince >= STREAK) this.#latest = { fault, at };
      throw error;
    }
  }
}
