import { Breaker } from './breaker.js';
import type { Requester } from './suspects.js';

/** Below this, a difference in latency is noise. */
const QUICK_MS = 100;
const SMOOTHING = 0.3;

export class Endpoint<Target> {
  inFlight = 0;
  /** A moving average over its answers, in milliseconds. */
  latency = 0;
  readonly breaker = new Breaker();

  constructor(
    readonly name: string,
    readonly target: Target,
  ) {}

  answered(startedAt: number, now: number): void {
    this.breaker.succeeded(startedAt);
    this.latency += (now - startedAt - this.latency) * (this.latency === 0 ? 1 : SMOOTHING);
  }
}

/** With the same number in flight, as when all are idle, only a clearly quicker endpoint wins. */
function isBetter(endpoint: Endpoint<unknown>, best: Endpoint<unknown>): boolean {
  if (endpoint.inFlight !== best.inFlight) return endpoint.inFlight < best.inFlight;
  return 2 * Math.max(endpoint.latency, QUICK_MS) < best.latency;
}

/** Sends each call to the endpoint with the fewest in flight, so a slow one loses its traffic without failing. */
export class Balancer<Member extends Endpoint<unknown>> {
  #turn = 0;

  constructor(readonly endpoints: readonly Member[]) {}

  /** The caller must count the call in the endpoint's `inFlight`. */
  pick(now: number, isEligible: (endpoint: Member) => boolean, requester?: Requester): Member | undefined {
    const chosen =
      this.#best((endpoint) => endpoint.breaker.isPreferred(now) && isEligible(endpoint)) ??
      this.#best((endpoint) => endpoint.breaker.state !== 'open' && isEligible(endpoint)) ??
      this.#best((endpoint) => endpoint.breaker.isAllowed(now, requester) && isEligible(endpoint));
    chosen?.breaker.began(now, requester);
    this.#turn = (this.#turn + 1) % this.endpoints.length;
    return chosen;
  }

  #best(isCandidate: (endpoint: Member) => boolean): Member | undefined {
    const { endpoints } = this;
    let best: Member | undefined;
    for (let step = 0; step < endpoints.length; step++) {
      const endpoint = endpoints[(this.#turn + step) % endpoints.length] as Member;
      if (isCandidate(endpoint) && (!best || isBetter(endpoint, best))) best = endpoint;
    }
    return best;
  }
}
