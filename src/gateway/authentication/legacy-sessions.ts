import { LRUCache } from 'lru-cache';
import { atMost } from '../../config/cache-size.js';
import { SECOND } from '../../config/values.js';
import { digest } from '../../crypto/secret.js';
import type { BrowserSession, BrowserSessions } from '../browser/browser-sessions.js';
import { readForeignCookie } from '../request/cookies.js';
import type { Exchange } from '../request/exchange.js';
import type { ServedRealm } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';

const MAX_VALUE_LENGTH = 8192;
/** How long a refusal is remembered, so that a stale cookie does not cost the old system a call for each request. */
const REFUSAL_MEMORY = 5 * SECOND;

type Found = BrowserSession | undefined;

function oldSessionOf(exchange: Exchange, { facts }: ServedRealm): string | undefined {
  if (!facts.legacy) return undefined;
  const { cookie, header = '' } = facts.legacy;
  const value = cookie === undefined ? exchange.request.headers[header] : readForeignCookie(exchange, cookie);
  return typeof value === 'string' && value !== '' && value.length <= MAX_VALUE_LENGTH ? value : undefined;
}

/** Turns an old system's session into one of Ballast's, with no login. */
export class LegacySessions {
  readonly #exchanged = new LRUCache<string, Promise<BrowserSession | null>>(atMost(100_000));
  /** A cache of its own, so that made-up values cannot push real sessions out of `#exchanged`. */
  readonly #refused = new LRUCache<string, true>({ max: 10_000, ttl: REFUSAL_MEMORY });

  constructor(
    private readonly link: LinkClient,
    private readonly sessions: BrowserSessions,
  ) {}

  authenticate(exchange: Exchange, realm: ServedRealm): Found | Promise<Found> {
    const value = oldSessionOf(exchange, realm);
    if (value === undefined) return this.sessions.authenticate(exchange, realm);
    // Ballast's cookie counts only beside the old session that it was made from. A different one may be another user's.
    const legacy = digest(value);
    const openedWith = this.sessions.held(exchange, realm.name)?.openedWith;
    const held = (openedWith?.legacy ?? legacy) === legacy ? this.sessions.authenticate(exchange, realm) : undefined;
    if (held && !(held instanceof Promise)) return held;
    return Promise.resolve(held).then(async (renewed) => {
      if (renewed) return renewed;
      const session = await this.#sessionFor(exchange, realm, value, legacy);
      if (session && realm.facts.legacy?.cookie !== undefined) this.sessions.hand(exchange, session);
      return session;
    });
  }

  /** Uses up the old session that comes with a logout. Otherwise the next request would sign in with it. */
  async end(exchange: Exchange, realm: ServedRealm): Promise<void> {
    const value = realm.facts.enabled ? oldSessionOf(exchange, realm) : undefined;
    if (value === undefined || this.sessions.held(exchange, realm.name)?.openedWith.legacy === digest(value)) return;
    const session = await this.#sessionFor(exchange, realm, value, digest(value));
    if (session) await this.sessions.signOut(session);
  }

  async #sessionFor(exchange: Exchange, realm: ServedRealm, value: string, legacy: string): Promise<Found> {
    const key = `${realm.name}/${legacy}`;
    if (this.#refused.has(key)) return undefined;
    let exchanged = this.#exchanged.get(key);
    if (!exchanged) {
      exchanged = this.link
        .call('legacy', {
          realm: realm.name,
          value,
          ip: exchange.arrival.ip,
          userAgent: exchange.request.headers['user-agent'],
        })
        .then((pass) => pass && this.sessions.create(realm.name, { ...pass, openedWith: { legacy } }));
      this.#exchanged.set(key, exchanged);
      exchanged.catch(() => this.#exchanged.delete(key));
    }
    const opened = await exchanged;
    const session = opened ? await this.sessions.keepAlive(exchange, realm, opened) : undefined;
    if (!session) {
      this.#exchanged.delete(key);
      this.#refused.set(key, true);
    } else if (session !== opened) {
      this.#exchanged.set(key, Promise.resolve(session));
    }
    return session;
  }
}
