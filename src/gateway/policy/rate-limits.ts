import type { Quota, Route } from '../../config/route.js';
import { SECOND } from '../../config/values.js';
import { networkOf } from '../request/arrival.js';
import type { Exchange, Step } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { Count, Counters } from './counters.js';

type Limit = Route['rateLimit'][number];

/** A quota, and the name under which this request counts against it. */
type Charge = [key: string, quota: Quota];

function callerOf({ realm, credential, proof, arrival }: Exchange, by: Limit['by']): string {
  const consumer = proof && `consumer/${realm?.name}/${proof.consumer.name}`;
  const user = credential && `user/${realm?.name}/${credential.claims.sub}`;
  const caller = { consumer: consumer ?? user, user: user ?? consumer, address: undefined }[by];
  return caller ?? `address/${networkOf(arrival)}`;
}

/** The key holds the limit's index, so that two limits with the same window are counted apart. */
function chargesOf(exchange: Exchange, limits: Limit[]): Charge[] {
  return limits.map((limit, index) => [
    `${exchange.route.name} ${index} ${limit.by} ${limit.per} ${callerOf(exchange, limit.by)}`,
    limit,
  ]);
}

/**
 * Adds the IETF draft's headers and their earlier, widely read forms. They describe the limit that is closest to
 * running out.
 */
function report(exchange: Exchange, charges: Charge[], counts: Count[]): void {
  const states = charges.map(([, { limit, per }], index) => {
    const { count, resetsIn } = counts[index] as Count;
    return {
      limit,
      window: Math.ceil(per / SECOND),
      left: limit - count,
      reset: Math.max(1, Math.ceil(resetsIn / SECOND)),
    };
  });
  const exceeded = states.filter(({ left }) => left < 0).sort((a, b) => b.reset - a.reset)[0];
  const { limit, window, left, reset } = exceeded ?? states.reduce((a, b) => (b.left < a.left ? b : a));
  const remaining = Math.max(0, left);
  const headers = exchange.addedHeaders;
  const fields = [
    ...['ratelimit-remaining', `${remaining}`, 'ratelimit-limit', `${limit}`, 'ratelimit-reset', `${reset}`],
    ...['ratelimit', `"default";r=${remaining};t=${reset}`, 'ratelimit-policy', `"default";q=${limit};w=${window}`],
  ];
  const earlier = headers.indexOf('ratelimit-remaining');
  if (earlier === -1) headers.push(...fields);
  else if (remaining <= Number(headers[earlier + 1])) headers.splice(earlier, fields.length, ...fields);
  if (exceeded) throw new Refusal('rate_limited', { headers: { 'retry-after': `${reset}` } });
}

export class RateLimits {
  constructor(private readonly counters: Counters) {}

  /** These count before authentication, so they hold for a flood of bad tokens too. */
  byAddress({ rateLimit }: Route): Step | undefined {
    const limits = rateLimit.filter(({ by }) => by === 'address');
    return limits.length > 0 ? (exchange) => this.#charge(exchange, chargesOf(exchange, limits)) : undefined;
  }

  /** A consumer's own limit spans all routes. */
  byCaller({ rateLimit, consumers, valet }: Route): Step | undefined {
    const limits = rateLimit.filter(({ by }) => by !== 'address');
    if (limits.length === 0 && consumers.length === 0 && !valet) return undefined;
    return (exchange) => {
      const own = exchange.proof?.consumer.rateLimit;
      const charges = chargesOf(exchange, limits);
      if (own) charges.push([`${own.per} ${callerOf(exchange, 'consumer')}`, own]);
      return this.#charge(exchange, charges);
    };
  }

  #charge(exchange: Exchange, charges: Charge[]): void | Promise<void> {
    if (charges.length === 0) return undefined;
    // nginx asks a second time to learn why a request was refused, which must not count again.
    const amount = exchange.asker === 'nginx-again' ? 0 : 1;
    const counts = charges.map(([key, { per }]) => this.counters.add(key, per, amount));
    if (counts[0] instanceof Promise) return Promise.all(counts).then((settled) => report(exchange, charges, settled));
    return report(exchange, charges, counts as Count[]);
  }
}
