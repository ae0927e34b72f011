import type { Registry } from 'prom-client';
import type { Labels, Sample } from '../telemetry/metrics.js';

const COUNTERS = {
  requests: 'ballast_gateway_requests_total',
} as const;

const GAUGES = {
  upstreamBreakers: 'ballast_gateway_upstream_breaker_state',
  upstreamsHealthy: 'ballast_gateway_upstream_healthy',
  feedConnected: 'ballast_gateway_feed_connected',
  redisConnected: 'ballast_gateway_redis_connected',
  certificateExpiries: 'ballast_certificate_expiry_seconds',
  stateSaved: 'ballast_gateway_state_saved',
  gatewayClockOffsets: 'ballast_gateway_clock_offset_seconds',
  shardsUp: 'ballast_shard_up',
  shardsRefused: 'ballast_shard_refused',
  writesFailing: 'ballast_shard_writes_failing',
  shardClockOffsets: 'ballast_shard_clock_offset_seconds',
} as const;

/** Each gauge as it stands, and what each counter has gained since the reading before. */
export type Reading = Record<keyof typeof COUNTERS | keyof typeof GAUGES, Sample[]>;

/**
 * Reads the few metrics that the overview shows, so that it agrees with Prometheus and costs a request nothing. Each
 * worker has its own meter, because a sum over all workers would drop when one of them restarts.
 */
export class Meter {
  readonly #totals = new Map<string, Map<string, number>>();

  constructor(private readonly registry: Registry) {}

  async read(): Promise<Reading> {
    const reading: Record<string, Sample[]> = {};
    for (const [part, name] of Object.entries(COUNTERS)) reading[part] = this.#gains(name, await this.#samples(name));
    for (const [part, name] of Object.entries(GAUGES)) reading[part] = await this.#samples(name);
    return reading as Reading;
  }

  async #samples(name: string): Promise<Sample[]> {
    const metric = await this.registry.getSingleMetric(name)?.get();
    return metric?.values.map(({ labels, value }) => ({ labels: labels as Labels, value })) ?? [];
  }

  #gains(name: string, samples: Sample[]): Sample[] {
    const before = this.#totals.get(name);
    const totals = new Map<string, number>();
    this.#totals.set(name, totals);
    return samples.flatMap(({ labels, value }) => {
      const key = Object.values(labels).join('\n');
      totals.set(key, value);
      const gain = value - (before?.get(key) ?? 0);
      return gain > 0 ? { labels, value: gain } : [];
    });
  }
}
