import type { Delivery, NodeReport } from '../link/report.js';
import { within } from '../queues/deadline.js';
import type { Log } from '../telemetry/log.js';
import type { Observer } from './observer.js';

/** A process that stops does not wait longer than this for its last report to be taken. */
const FAREWELL_MS = 1000;

/** Tells whether the report was stored. */
export type Deliver = (delivery: Delivery) => Promise<boolean>;

/** Sends this process's report again and again, and keeps its exceptions until they are stored. */
export class Reporter {
  #batch: Delivery['batch'] = { number: 0, exceptions: [] };
  #sending: Promise<boolean> | undefined;
  readonly #timer: NodeJS.Timeout;
  #isFailing = false;
  #isClosed = false;

  constructor(
    private readonly observer: Observer,
    private readonly deliver: Deliver,
    interval: number,
    private readonly log: Log,
  ) {
    const tick = (): void => void this.#tick().catch((err) => log.error({ err }, 'could not make a report'));
    this.#timer = setInterval(tick, interval).unref();
    tick();
  }

  /** Reports that the process was asked to stop, so that no alert calls it silent. Tells whether that was stored. */
  async close(): Promise<boolean> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    const farewell = async (): Promise<boolean> => {
      await this.#sending;
      return this.#send({ ...(await this.observer.report(0)), hasStopped: true });
    };
    return (await within(FAREWELL_MS, farewell())) ?? false;
  }

  /** It reads the metrics even while a delivery hangs, so that requests are counted in the step in which they came. */
  async #tick(): Promise<void> {
    const report = await this.observer.report();
    if (this.#isClosed) return;
    this.#sending ??= this.#send(report).finally(() => {
      this.#sending = undefined;
    });
  }

  async #send(report: NodeReport): Promise<boolean> {
    if (this.#batch.exceptions.length === 0) {
      this.#batch = { number: this.#batch.number + 1, exceptions: this.log.exceptions.take() };
    }
    try {
      const isStored = await this.deliver({ report, batch: this.#batch });
      if (isStored) this.#batch = { ...this.#batch, exceptions: [] };
      this.#isFailing = false;
      return isStored;
    } catch (err) {
      if (!this.#isFailing && !this.#isClosed) this.log.warn({ err }, 'reports do not reach the overview');
      this.#isFailing = true;
      return false;
    }
  }
}
