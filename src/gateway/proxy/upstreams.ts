import type { Registry } from 'prom-client';
import type { Route } from '../../config/route.js';
import { Balancer } from '../../outbound/balancer.js';
import type { Log } from '../../telemetry/log.js';
import { addGauge } from '../../telemetry/metrics.js';
import { relayTraced } from '../monitoring/tracing.js';
import type { Step } from '../request/exchange.js';
import type { HeaderRules } from './forwarded-headers.js';
import { Relay } from './relay.js';
import type { Streams } from './streams.js';
import { Upstream } from './upstream.js';

/** The upstreams of all routes. One that a reload keeps also keeps its connections and its breaker. */
export class Upstreams {
  readonly #all = new Map<string, Upstream>();

  constructor(
    private readonly streams: Streams,
    private readonly log: Log,
    registry: Registry,
    private readonly isTraced: boolean,
  ) {
    const gauge = (
      name: string,
      help: string,
      read: (upstream: Upstream) => number,
      aggregator: 'sum' | 'min' | 'max',
    ): void =>
      addGauge(registry, { name: `ballast_gateway_upstream_${name}`, help, aggregator }, () =>
        [...this.#all.values()].map((upstream) => [{ upstream: upstream.name }, read(upstream)]),
      );
    gauge('in_flight', 'Requests in flight, streams included.', ({ inFlight }) => inFlight, 'sum');
    gauge('healthy', '0 while health checks fail.', ({ isHealthy }) => Number(isHealthy), 'min');
    gauge('breaker_state', '0 closed, 1 suspect, 2 open.', ({ breaker }) => breaker.level, 'max');
  }

  forwarderFor(route: Route, rules: HeaderRules): Step {
    const members = (route.upstream ?? []).map((origin) => {
      const upstream = this.#all.get(keyOf(origin, route)) ?? new Upstream(origin, route, this.log);
      this.#all.set(keyOf(origin, route), upstream);
      return upstream;
    });
    const balancer = new Balancer(members);
    if (!this.isTraced)
      return (exchange) => new Relay(exchange, balancer, rules.forRequest(exchange), this.streams).send();
    return (exchange) =>
      relayTraced(
        exchange,
        rules.forRequest(exchange),
        (headers) => new Relay(exchange, balancer, headers, this.streams),
      );
  }

  /** Closes the upstreams that none of these routes uses. */
  keepOnly(routes: readonly Route[]): void {
    const used = new Set(routes.flatMap((route) => route.upstream?.map((origin) => keyOf(origin, route)) ?? []));
    for (const [key, upstream] of this.#all) {
      if (used.has(key)) continue;
      upstream.close();
      this.#all.delete(key);
    }
  }
}

function keyOf(origin: string, { tls, health }: Route): string {
  return JSON.stringify([origin, tls, health]);
}
