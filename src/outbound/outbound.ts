import { Counter, Histogram, type Registry } from 'prom-client';
import { HOUR } from '../config/values.js';
import { type About, addGauge, type Labels, OTHER } from '../telemetry/metrics.js';
import type { Endpoint } from './balancer.js';
import { Budget } from './budget.js';
import { type CallOrigin, Destination, type DestinationLimits, type Observer } from './destination.js';

const BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
export const MAX_NAMED_ENDPOINTS = 500;
const MAX_TROUBLED_ENDPOINTS = 200;
export const MAX_NAMED_PER_REALM = 20;
const UNNAMED = { realm: OTHER, purpose: OTHER, endpoint: OTHER };
/**
 * How long an unused destination stays in the metrics. Only a call closes a breaker, so without this limit a server
 * that nobody uses any more would be shown as open for good.
 */
const SHOWN_WHILE_IDLE = HOUR;

interface Watched {
  caller: CallOrigin;
  destination: Destination;
  /** Whether the metrics have labels of its own for it. */
  isNamed: boolean;
  usedAt: number;
  /** Since the last reading. */
  outcomes: Map<string, number>;
  hasEnded: boolean;
}

/** A destination as it stands, and what its calls came to since the reading before. */
export interface DestinationReading extends Pick<Watched, 'caller' | 'destination' | 'outcomes'> {
  /** Whether a call that had left the process has ended. */
  hasEnded: boolean;
}

/** Bounds the endpoints that have labels of their own, and each realm's share of them. */
class Places {
  readonly #taken = new Set<string>();
  readonly #countsByRealm = new Map<string, number>();

  constructor(private readonly size: number) {}

  /**
   * Admits all of a destination's endpoints or none. They stay admitted, since a counter must not move to another
   * label.
   */
  admits({ realm, purpose }: CallOrigin, { endpoints }: Destination): boolean {
    const keys = endpoints.map(({ name }) => `${realm}/${purpose}/${name}`).filter((key) => !this.#taken.has(key));
    const count = (this.#countsByRealm.get(realm) ?? 0) + keys.length;
    if (count > MAX_NAMED_PER_REALM || this.#taken.size + keys.length > this.size) return false;
    for (const key of keys) this.#taken.add(key);
    this.#countsByRealm.set(realm, count);
    return true;
  }
}

function isFailing({ queued, endpoints }: Destination): boolean {
  return queued > 0 || endpoints.some(({ breaker }) => breaker.state !== 'closed');
}

/** All of a process's calls to other servers: their shared budget and their metrics. */
export class Outbound {
  readonly budget: Budget;
  readonly #watched = new Map<Destination, Watched>();
  readonly #places = new Places(MAX_NAMED_ENDPOINTS);
  readonly #calls: Counter;
  readonly #durations: Histogram;

  constructor(openFiles: number, registry: Registry) {
    this.budget = new Budget(openFiles);
    const [labelNames, registers] = [['realm', 'purpose', 'endpoint'], [registry]];
    this.#calls = new Counter({
      name: 'ballast_outbound_calls_total',
      help: 'Calls by outcome. The endpoint is empty if a call was refused before it left.',
      labelNames: [...labelNames, 'outcome'],
      registers,
    });
    this.#durations = new Histogram({
      name: 'ballast_outbound_duration_seconds',
      help: 'How long calls took, without the wait in the queue.',
      labelNames,
      buckets: BUCKETS,
      registers,
    });
    this.#addGauges(registry);
  }

  /** Makes a destination, which shows in the metrics and the readings until `forget` is called. */
  destination<Target>(
    caller: CallOrigin,
    targets: Map<string, Target>,
    limits: DestinationLimits,
  ): Destination<Target> {
    const observe: Observer = (endpoint, outcome, seconds) => {
      const labels = isNamed ? { ...caller, endpoint } : UNNAMED;
      watched.usedAt = Date.now();
      watched.outcomes.set(outcome, (watched.outcomes.get(outcome) ?? 0) + 1);
      watched.hasEnded ||= endpoint !== '';
      this.#calls.inc({ ...labels, outcome });
      if (seconds !== undefined) this.#durations.observe(labels, seconds);
    };
    const destination = new Destination(targets, limits, this.budget, observe, caller);
    const isNamed = this.#places.admits(caller, destination);
    const watched: Watched = { caller, destination, isNamed, usedAt: Date.now(), outcomes: new Map(), hasEnded: false };
    this.#watched.set(destination, watched);
    return destination;
  }

  /** Takes a closed destination out of the gauges and the readings. Calls to it still finish. */
  forget(destination: Destination): void {
    this.#watched.delete(destination);
  }

  /**
   * Every destination in use, whether or not the metrics name it. Reading resets the outcomes, so there can be only one
   * reader.
   */
  takeReadings(): DestinationReading[] {
    return this.#inUse().map((watched) => {
      const { caller, destination, outcomes, hasEnded } = watched;
      watched.outcomes = new Map();
      watched.hasEnded = false;
      return { caller, destination, outcomes, hasEnded };
    });
  }

  #inUse(): Watched[] {
    const idleSince = Date.now() - SHOWN_WHILE_IDLE;
    return [...this.#watched.values()].filter(({ destination, usedAt }) => destination.held > 0 || usedAt > idleSince);
  }

  /**
   * A failing destination gets labels of its own even past the cap, since it is the one that an operator is looking
   * for.
   */
  #shown(): Watched[] {
    const places = new Places(MAX_TROUBLED_ENDPOINTS);
    return this.#inUse().map((watched) => {
      const { caller, destination, isNamed } = watched;
      return isNamed || !isFailing(destination) ? watched : { ...watched, isNamed: places.admits(caller, destination) };
    });
  }

  #addGauges(registry: Registry): void {
    const byEndpoint = (about: About, read: (endpoint: Endpoint<unknown>) => number): void =>
      addGauge(registry, about, () =>
        this.#shown().flatMap(({ caller, destination, isNamed }) =>
          destination.endpoints.map((endpoint): [Labels, number] => [
            isNamed ? { ...caller, endpoint: endpoint.name } : UNNAMED,
            read(endpoint),
          ]),
        ),
      );
    byEndpoint({ name: 'ballast_outbound_in_flight', help: 'Calls in flight.' }, ({ inFlight }) => inFlight);
    byEndpoint(
      { name: 'ballast_outbound_breaker_state', help: '0 closed, 1 suspect, 2 open.', aggregator: 'max' },
      ({ breaker }) => breaker.level,
    );
    addGauge(registry, { name: 'ballast_outbound_queued', help: 'Calls waiting for a place.' }, () =>
      this.#shown().map(({ caller, destination, isNamed }): [Labels, number] => [
        isNamed ? caller : { realm: OTHER, purpose: OTHER },
        destination.queued,
      ]),
    );
    addGauge(registry, { name: 'ballast_outbound_budget', help: "The process's calls." }, () => [
      [{ state: 'used' }, this.budget.used],
      [{ state: 'free' }, this.budget.size - this.budget.used],
    ]);
  }
}
