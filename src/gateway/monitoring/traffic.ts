import type { Registry } from 'prom-client';
import { SECOND } from '../../config/values.js';
import { addMetric, LabelCap, OTHER, type Sample } from '../../telemetry/metrics.js';
import type { ReasonCode } from '../request/refusal.js';

const BUCKET_MS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, Number.POSITIVE_INFINITY];
/** How many pairs of a consumer and a route get a label of their own in the metrics. */
export const MAX_NAMED_CONSUMERS = 500;

/** One route's figures, as plain numbers. prom-client's own counters hash their labels on each call. */
export class RouteTraffic {
  /** By consumer, and then by status. */
  readonly counts = new Map<string, Map<number, number>>();
  readonly refusals = new Map<ReasonCode, number>();
  readonly buckets = new Float64Array(BUCKET_MS.length);
  totalMs = 0;

  constructor(
    readonly route: string,
    private readonly cap: LabelCap,
  ) {}

  record(consumer: string, status: number, milliseconds: number): void {
    const byStatus = this.counts.get(consumer) ?? this.#countsForNew(consumer);
    byStatus.set(status, (byStatus.get(status) ?? 0) + 1);
    let bucket = 0;
    while (milliseconds > (BUCKET_MS[bucket] as number)) bucket++;
    (this.buckets[bucket] as number)++;
    this.totalMs += milliseconds;
  }

  recordRefusal(reason: ReasonCode): void {
    this.refusals.set(reason, (this.refusals.get(reason) ?? 0) + 1);
  }

  #countsForNew(consumer: string): Map<number, number> {
    const label = consumer === '' || this.cap.admits(`${consumer} ${this.route}`) ? consumer : OTHER;
    const byStatus = this.counts.get(label) ?? new Map();
    this.counts.set(label, byStatus);
    return byStatus;
  }
}

function* requestSamples({ route, counts }: RouteTraffic): Generator<Sample> {
  for (const [consumer, byStatus] of counts) {
    for (const [status, value] of byStatus) yield { labels: { route, consumer, status: String(status) }, value };
  }
}

function* refusalSamples({ route, refusals }: RouteTraffic): Generator<Sample> {
  for (const [reason, value] of refusals) yield { labels: { route, reason }, value };
}

function* durationSamples({ route, buckets, totalMs }: RouteTraffic, name: string): Generator<Sample> {
  let count = 0;
  for (const [index, limit] of BUCKET_MS.entries()) {
    count += buckets[index] as number;
    const le = Number.isFinite(limit) ? String(limit / SECOND) : '+Inf';
    yield { metricName: `${name}_bucket`, labels: { route, le }, value: count };
  }
  yield { metricName: `${name}_sum`, labels: { route }, value: totalMs / SECOND };
  yield { metricName: `${name}_count`, labels: { route }, value: count };
}

/** Requests by route, consumer and status. A route keeps its figures across a reload. */
export class Traffic {
  readonly #byRoute = new Map<string, RouteTraffic>();
  readonly #cap = new LabelCap(MAX_NAMED_CONSUMERS);

  constructor(registry: Registry) {
    const add = (name: string, type: 'counter' | 'histogram', help: string, samplesOf: typeof durationSamples): void =>
      addMetric(registry, { name, help }, type, () =>
        [...this.#byRoute.values()]
          .filter(({ counts }) => counts.size > 0)
          .flatMap((traffic) => [...samplesOf(traffic, name)]),
      );
    add('ballast_gateway_requests_total', 'counter', 'Requests. The route is empty if none matched.', requestSamples);
    add('ballast_gateway_refusals_total', 'counter', 'Requests that the gateway refused, by reason.', refusalSamples);
    add(
      'ballast_gateway_request_duration_seconds',
      'histogram',
      "From a request's arrival to its response's end.",
      durationSamples,
    );
  }

  of(route: string): RouteTraffic {
    const traffic = this.#byRoute.get(route) ?? new RouteTraffic(route, this.#cap);
    this.#byRoute.set(route, traffic);
    return traffic;
  }
}
