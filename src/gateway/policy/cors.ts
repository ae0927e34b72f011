import type { Route } from '../../config/route.js';
import type { Step } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';

const OWN_HEADERS = [
  ...['X-Request-Id', 'X-Access-Token', 'X-Refresh-Token', 'WWW-Authenticate', 'Retry-After'],
  ...['RateLimit', 'RateLimit-Policy', 'RateLimit-Limit', 'RateLimit-Remaining', 'RateLimit-Reset'],
];
const PREFLIGHT_SECONDS = '3600';

/**
 * This step comes first, so that a page can read the gateway's refusals too, and because a preflight has no credential.
 */
export function answerCors({ origins, credentials, expose }: NonNullable<Route['cors']>): Step {
  const allowed = new Set(origins);
  const exposed = [...OWN_HEADERS, ...expose].join(', ');
  const isAllowed = (origin: string): boolean =>
    allowed.has('*') || allowed.has(origin) || allowed.has(origin.replace(/\/\/[\w-]+\./, '//*.'));

  return (exchange) => {
    const {
      origin,
      'access-control-request-method': method,
      'access-control-request-headers': names,
    } = exchange.request.headers;
    const isPreflight = exchange.method === 'OPTIONS' && origin !== undefined && method !== undefined;
    exchange.addedHeaders.push('vary', 'Origin');
    if (origin === undefined || !isAllowed(origin)) {
      if (isPreflight) throw new Refusal('origin_not_allowed');
      return;
    }
    exchange.isFromTrustedPage = credentials;
    exchange.addedHeaders.push('access-control-allow-origin', allowed.has('*') ? '*' : origin);
    if (credentials) exchange.addedHeaders.push('access-control-allow-credentials', 'true');
    if (!isPreflight) return void exchange.addedHeaders.push('access-control-expose-headers', exposed);

    exchange.addedHeaders.push('access-control-allow-methods', exchange.route.methods?.join(', ') ?? method);
    if (names) exchange.addedHeaders.push('access-control-allow-headers', names);
    // Under forward-auth, the other proxy would read a 2xx as permission to forward the request.
    if (exchange.asker) throw new Refusal('needs_proxy');
    exchange.send(204, { 'access-control-max-age': PREFLIGHT_SECONDS });
  };
}
