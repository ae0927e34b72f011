import type { Route } from '../../config/route.js';
import type { Step } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';

const SAMPLE_MS = 100;
/** One pause, such as a garbage collection, moves the average little. */
const SMOOTHING = 0.2;

/**
 * For each priority: the share of `maxInFlight` that it may fill, and the event loop's delay above which it is shed.
 */
const TOLERANCES = {
  low: { share: 0.5, lagMs: 100 },
  normal: { share: 0.9, lagMs: 1000 },
  high: { share: 1, lagMs: Number.POSITIVE_INFINITY },
};

/** How busy this process is: with requests that wait, and with its CPU. */
export class Load {
  maxInFlight = Number.POSITIVE_INFINITY;
  lagMs = 0;
  #sampledAt = performance.now();
  readonly #sampling = setInterval(() => {
    const now = performance.now();
    this.lagMs += (Math.max(0, now - this.#sampledAt - SAMPLE_MS) - this.lagMs) * SMOOTHING;
    this.#sampledAt = now;
  }, SAMPLE_MS).unref();

  /** @param inFlight Counts the requests in flight. It leaves out streams, which are idle nearly all the time. */
  constructor(private readonly inFlight: () => number) {}

  shedder(priority: Route['priority']): Step {
    const { share, lagMs } = TOLERANCES[priority];
    return () => {
      if (this.inFlight() > Math.ceil(this.maxInFlight * share) || this.lagMs > lagMs) throw new Refusal('overloaded');
    };
  }

  close(): void {
    clearInterval(this.#sampling);
  }
}
