import type { Registry } from 'prom-client';
import type { Route } from '../../config/route.js';
import { SECOND } from '../../config/values.js';
import { Balancer, Endpoint } from '../../outbound/balancer.js';
import { Connections } from '../../outbound/connections.js';
import type { Log } from '../../telemetry/log.js';
import { addGauge } from '../../telemetry/metrics.js';
import { relayTraced } from '../monitoring/tracing.js';
import type { Step } from '../request/exchange.js';
import type { HeaderRules } from './forwarded-headers.js';
import { Relay } from './relay.js';
import type { Streams } from './streams.js';

const CONNECT_TIMEOUT = 5 * SECOND;
const MAX_HEADER_BYTES = 64 * 1024;
const FAILED_CHECKS_TO_LEAVE = 2;

/** One server of a service: its connections, its breaker and its health. Routes that name it alike share it. */
export class Upstream extends Endpoint<Connections> {
  #failedChecks = 0;
  #checking: NodeJS.Timeout | undefined;

  constructor(origin: string, { tls, health }: Route, log: Log) {
    super(origin, new Connections(origin, { tls, connectTimeout: CONNECT_TIMEOUT, maxHeaderSize: MAX_HEADER_BYTES }));
    if (!health) return;
    const check = async (): Promise<void> => {
      const wasHealthy = this.isHealthy;
      this.#failedChecks = (await this.#answers(health)) ? 0 : this.#failedChecks + 1;
      if (wasHealthy !== this.isHealthy)
        log.warn({ upstream: origin }, wasHealthy ? 'an upstream is unhealthy' : 'an upstream is healthy again');
      // A server that has come back need not wait out its breaker.
      if (!wasHealthy && this.isHealthy) this.breaker.succeeded(performance.now());
      this.#checking?.refresh();
    };
    this.#checking = setTimeout(check, health.interval).unref();
  }

  get isHealthy(): boolean {
    return this.#failedChecks < FAILED_CHECKS_TO_LEAVE;
  }

  /** Requests in flight still finish. */
  close(): void {
    clearTimeout(this.#checking);
    this.#checking = undefined;
    this.target.close();
  }

  /** On a new connection each time, since a server may serve old ones and accept no more. */
  async #answers({ path, interval }: NonNullable<Route['health']>): Promise<boolean> {
    const connection = this.target.open();
    const deadline = setTimeout(() => connection.destroy(), Math.max(interval, SECOND)).unref();
    try {
      const { statusCode, body } = await connection.client.request({ method: 'GET', path });
      body.on('error', () => {});
      return statusCode < 400;
    } catch {
      return false;
    } finally {
      clearTimeout(deadline);
      connection.destroy();
    }
  }
}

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

  /** Closes those that none of these routes uses. */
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
