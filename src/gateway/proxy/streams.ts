import { DAY, SECOND } from '../../config/values.js';
import { challengeFor, meets, shortfallOf } from '../policy/assurance.js';
import { checkCaller } from '../policy/authorization.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { Accounts } from '../state/accounts.js';
import type { Note } from '../state/notes.js';

/**
 * The longest that a signed-in stream stays open. No change event comes when a session idles out, so there must be a
 * limit.
 */
const MAX_LIFE = DAY;

/** WebSockets and event streams. They outlast the check that let them in, so each is checked again on any change event. */
export class Streams {
  readonly #open = new Map<Exchange, () => void>();
  #isDraining = false;

  constructor(private readonly accounts: Accounts) {}

  get count(): number {
    return this.#open.size;
  }

  watch(exchange: Exchange, close: () => void): void {
    const { credential, proof, response, route } = exchange;
    if (response.destroyed || this.#isDraining) return void close();
    const life = Math.min(MAX_LIFE, (credential?.endsAt ?? Number.POSITIVE_INFINITY) - Date.now());
    const deadline = credential || proof ? setTimeout(close, life).unref() : undefined;
    // No change event comes when a rotated API key's overlap ends, or when a login grows too old for its route.
    const mayLapse = proof !== undefined || (route.stepUp && route.stepUp.maxAge !== undefined);
    const lapseCheck = mayLapse ? setInterval(() => this.#check(exchange, false), SECOND).unref() : undefined;
    this.#open.set(exchange, close);
    response.on('close', () => {
      clearTimeout(deadline);
      clearInterval(lapseCheck);
      this.#open.delete(exchange);
    });
    // Change events may have come while the service was answering.
    this.#check(exchange, true);
  }

  hear(note: Note): void {
    if (!['revoked', 'realm', 'changed', 'accounts', 'dropped', 'synced'].includes(note.type)) return;
    const userIds = note.type === 'accounts' && note.userIds ? new Set(note.userIds) : undefined;
    for (const exchange of this.#open.keys()) {
      if ('realm' in note && note.realm !== exchange.realm?.name) continue;
      this.#check(exchange, note.type !== 'revoked' && (userIds?.has(exchange.credential?.claims.sub ?? '') ?? true));
    }
  }

  /** Open streams would keep a drain from ever ending. Their clients connect again, to another process. */
  closeAll(): void {
    this.#isDraining = true;
    for (const close of this.#open.values()) close();
  }

  #check(exchange: Exchange, withRoles: boolean): void {
    const { realm, credential, proof, route } = exchange;
    if (!realm || !(credential || proof)) return;
    const isLive =
      realm.isSynced &&
      realm.facts.enabled &&
      !(credential && realm.isRevoked(credential.claims)) &&
      (proof?.holds() ?? true);
    if (!isLive) this.#end(exchange, new Refusal('revoked_token'));
    else if (route.stepUp && !meets(credential, route.stepUp, Date.now()))
      this.#end(exchange, challengeFor(route.stepUp));
    else if (withRoles && route.roles) void this.#checkRoles(exchange, realm.name);
  }

  async #checkRoles(exchange: Exchange, realm: string): Promise<void> {
    const { credential, proof } = exchange;
    try {
      if (credential) exchange.account = (await this.accounts.get(realm, credential.claims.sub)) ?? undefined;
      if (proof) proof.consumer = exchange.realm?.findConsumer(proof.consumer) ?? proof.consumer;
      const shortfall = shortfallOf(exchange, exchange.route.stepUp, Date.now());
      if (shortfall) this.#end(exchange, challengeFor(shortfall));
      else checkCaller(exchange);
    } catch (error) {
      // If identity cannot be asked, the stream stays, and is checked when the feed is back.
      if (error instanceof Refusal && error.code === 'missing_role') this.#end(exchange, error);
    }
  }

  #end(exchange: Exchange, refusal: Refusal): void {
    exchange.refusal = refusal;
    this.#open.get(exchange)?.();
  }
}
