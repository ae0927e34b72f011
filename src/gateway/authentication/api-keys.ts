import { digest } from '../../crypto/secret.js';
import type { ConsumerProof, Exchange, Step } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { KnownRealms, ServedRealm } from '../state/known-realms.js';

/** The consumer whose API key the request carries, if it carries one. */
export function readApiKey(
  exchange: Exchange,
  realms: KnownRealms,
): { realm: ServedRealm; proof: ConsumerProof } | undefined {
  const key = exchange.request.headers['x-api-key'];
  if (key === undefined) return undefined;
  const keyDigest = digest(key as string);
  const find = (): ReturnType<KnownRealms['findApiKey']> => realms.findApiKey(keyDigest, Date.now());
  const found = find();
  if (!found)
    throw new Refusal(realms.mayLack(exchange.route, exchange.arrival.hostname) ? 'not_ready' : 'invalid_api_key');
  return { realm: found.realm, proof: { consumer: found.consumer, holds: () => find() !== undefined } };
}

export function authenticateConsumer(realms: KnownRealms): Step {
  return (exchange) => {
    const found = exchange.proof ? undefined : readApiKey(exchange, realms);
    if (!found) return;
    const { route, arrival } = exchange;
    if (!realms.serves(route, arrival.hostname, found.realm)) throw new Refusal('invalid_api_key');
    exchange.realm = found.realm;
    exchange.proof = found.proof;
    if (!route.consumers.includes(found.proof.consumer.name) && !route.consumers.includes('*')) {
      throw new Refusal('consumer_not_allowed');
    }
  };
}
