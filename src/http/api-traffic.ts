import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Counter, Histogram, type Registry } from 'prom-client';

const BUCKETS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30];

/** Health checks, scrapes and gateways' reports, which would drown the real requests in logs, metrics and traces. */
export function isProbe(url: string): boolean {
  return url.startsWith('/health/') || url === '/metrics' || url.startsWith('/metrics?') || url === '/link/report';
}

/** The feed is left out too: it is one response that lasts for days. */
export function isMeasured({ url }: FastifyRequest): boolean {
  return !isProbe(url) && url !== '/link/feed';
}

/**
 * Counts identity's requests by their route's pattern. A pattern holds no realm and no id, so the labels are bounded.
 */
export class ApiTraffic {
  readonly #requests: Counter;
  readonly #durations: Histogram;

  constructor(registry: Registry) {
    this.#requests = new Counter({
      name: 'ballast_identity_requests_total',
      help: 'Requests to the login pages, the protocols, the link and the API. The route is empty if none matched.',
      labelNames: ['route', 'status'],
      registers: [registry],
    });
    this.#durations = new Histogram({
      name: 'ballast_identity_request_duration_seconds',
      help: "From a request's arrival to its response's end.",
      labelNames: ['route'],
      buckets: BUCKETS,
      registers: [registry],
    });
  }

  measure(server: FastifyInstance): void {
    server.addHook('onResponse', (request, reply, done) => {
      if (isMeasured(request)) {
        const route = request.routeOptions.url ?? '';
        this.#requests.inc({ route, status: reply.statusCode });
        this.#durations.observe({ route }, reply.elapsedTime / 1000);
      }
      done();
    });
  }
}
