import { z } from 'zod';
import { formatFault, validate } from '../../config/faults.js';
import { MAX_VALET_TTL } from '../../config/route.js';
import { duration, formatDuration, MINUTE, origin, SECOND, toggle } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, randomToken, type Secret } from '../../crypto/secret.js';
import { compactEpoch, type Epoch, isBehind } from '../../link/access-token.js';
import type { ConsumerFacts } from '../../link/contract.js';
import { originOf } from '../request/arrival.js';
import type { Exchange, Step } from '../request/exchange.js';
import { readBody } from '../request/read-body.js';
import { Refusal } from '../request/refusal.js';
import type { RouteTable } from '../routing/route-table.js';
import type { KnownRealms, ServedRealm } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';
import { readApiKey } from './api-keys.js';

const PARAMETER = 'ballast_valet';
const IN_URL = new RegExp(`[?&]${PARAMETER}=([\\w-]*)$`);
const NONCE_LENGTH = 16;
const DEFAULT_TTL = 5 * MINUTE;

const order = z.strictObject({
  method: z
    .string()
    .toUpperCase()
    .regex(/^[A-Z-]{1,20}$/, 'must be an HTTP method'),
  /** With its query, if it has one. */
  path: z
    .string()
    .max(4096)
    .refine(
      (path) =>
        path.startsWith('/') && new URL(`http://host${path}`).href === `http://host${path}` && !path.includes('#'),
      'must be a path as a browser would send it, percent-encoded',
    ),
  origin: origin.optional(),
  for: duration(SECOND, MAX_VALET_TTL).optional(),
  singleUse: toggle.default(false),
});

/** What a valet key holds. The seal is bound to a method and a URL, so the key works for that one request only. */
interface ValetKey {
  id: string;
  realm: string;
  epoch: Epoch;
  issuer: Pick<ConsumerFacts, 'name' | 'createdAt'>;
  expiresAt: number;
  singleUse: boolean;
  /** The site that issued it, if there are several. */
  home?: string | undefined;
}

/** Hashed with a prefix, so that it cannot collide with the ids of tokens in the same list of revocations. */
function revocationId(id: string): string {
  return digest(`valet ${id}`);
}

/** Signed addresses that a service hands out, each good for one method and path without a login. */
export class ValetKeys {
  readonly #sealer: Sealer<ValetKey>;

  constructor(
    private readonly secret: Secret,
    private readonly link: LinkClient,
    private readonly realms: KnownRealms,
    private readonly home: string | undefined,
  ) {
    this.#sealer = new Sealer(secret, 'valet key');
  }

  async issue(exchange: Exchange, routes: RouteTable): Promise<void> {
    const { realm, consumer } = this.#issuer(exchange);
    const asked = await readOrder(exchange);
    const site = new URL(asked.origin ?? originOf(exchange.arrival));
    const route = routes.match(site.hostname, asked.path.replace(/\?.*/, ''));
    const valet =
      typeof route === 'object' && this.realms.serves(route, site.hostname, realm) ? route.valet : undefined;
    if (!valet?.consumers.includes(consumer.name)) throw new Refusal('valet_not_allowed');
    const ttl = asked.for ?? Math.min(DEFAULT_TTL, valet.maxTtl);
    if (ttl > valet.maxTtl)
      throw new Refusal('invalid_body', { text: `for: must be at most ${formatDuration(valet.maxTtl)}` });

    const id = this.#idOf(realm, consumer, randomToken().slice(0, NONCE_LENGTH));
    const expiresAt = Date.now() + ttl;
    const issuer = { name: consumer.name, createdAt: consumer.createdAt };
    const epoch = compactEpoch(realm.facts.epoch);
    const key = { id, realm: realm.name, epoch, issuer, expiresAt, singleUse: asked.singleUse };
    const sealed = this.#sealer.seal(`${asked.method} ${site.hostname}${asked.path}`, { ...key, home: this.home });
    const url = `${site.origin}${asked.path}${asked.path.includes('?') ? '&' : '?'}${PARAMETER}=${sealed}`;
    exchange.sendJson(201, { id, url, expiresAt: new Date(expiresAt).toISOString() });
  }

  async revoke(exchange: Exchange, id: string): Promise<void> {
    const { realm, consumer } = this.#issuer(exchange);
    if (digest(id) !== digest(this.#idOf(realm, consumer, id.slice(0, NONCE_LENGTH))))
      throw new Refusal('unknown_valet_key');
    await this.link.call('revoke', { realm: realm.name, id: revocationId(id) });
    exchange.send(204, {});
  }

  readonly authenticate: Step = (exchange) => {
    if (!exchange.url.includes(PARAMETER) || !exchange.query.has(PARAMETER)) return;
    // Under forward-auth, the other proxy would pass the key on to the service, and write it in its own log.
    if (exchange.asker) throw new Refusal('needs_proxy');
    const found = IN_URL.exec(exchange.url);
    const url = exchange.url.slice(0, found?.index);
    const key = this.#sealer.open(`${exchange.method} ${exchange.arrival.hostname}${url}`, found?.[1] ?? '');
    if (!key || key.expiresAt <= Date.now()) throw new Refusal('invalid_valet_key');
    const realm = this.realms.require(key.realm);
    const revocation = revocationId(key.id);
    const issuer = (): ConsumerFacts | undefined => {
      const isLive = realm.facts.enabled && !realm.revoked.has(revocation) && !isBehind(key.epoch, realm.facts.epoch);
      return isLive ? realm.findConsumer(key.issuer) : undefined;
    };
    const consumer = issuer();
    const { route, arrival } = exchange;
    if (
      !consumer ||
      !route.valet?.consumers.includes(consumer.name) ||
      !this.realms.serves(route, arrival.hostname, realm)
    ) {
      throw new Refusal('invalid_valet_key');
    }
    exchange.setUrl(url);
    exchange.realm = realm;
    exchange.proof = {
      consumer,
      holds: () => issuer() !== undefined,
      valet: { id: key.id, spend: () => (key.singleUse ? this.#spend(key) : undefined) },
    };
    exchange.addPrivateHeader('referrer-policy', 'no-referrer');
  };

  /** Spends a single-use key. This runs after every other check, so a refused request leaves the key unspent. */
  async #spend({ realm, id, expiresAt, home }: ValetKey): Promise<void> {
    if (!(await this.link.call('spend', { realm, id, home, until: expiresAt + 10 * MINUTE })))
      throw new Refusal('invalid_valet_key');
  }

  /**
   * A key's id holds a MAC of its issuer. So a consumer can revoke only its own keys, and cannot fill the list of
   * revocations with made-up ids.
   */
  #idOf(realm: ServedRealm, { name }: ConsumerFacts, nonce: string): string {
    return nonce + this.secret.mac('valet id', JSON.stringify([realm.name, name, nonce])).slice(0, NONCE_LENGTH);
  }

  #issuer(exchange: Exchange): { realm: ServedRealm; consumer: ConsumerFacts } {
    const found = readApiKey(exchange, this.realms);
    if (!found) throw new Refusal('invalid_api_key');
    exchange.proof = found.proof;
    return { realm: found.realm, consumer: found.proof.consumer };
  }
}

async function readOrder(exchange: Exchange): Promise<z.output<typeof order>> {
  const text = (await readBody(exchange, 16 * 1024)).toString();
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    throw new Refusal('invalid_body', { text: 'The body is not valid JSON.' });
  }
  const checked = validate(order, body);
  if (checked.faults)
    throw new Refusal('invalid_body', { text: checked.faults.map(formatFault).join('. ').slice(0, 1000) });
  return checked.value;
}
