import { bearerToken } from '../../http/bearer.js';
import type { BrowserSessions } from '../browser/browser-sessions.js';
import type { Exchange, Step } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { KnownRealms, ServedRealm } from '../state/known-realms.js';
import type { BearerTokens } from './bearer-tokens.js';
import type { Credential } from './credential.js';
import type { LegacySessions } from './legacy-sessions.js';

/** Finds the realm that a request is for, and the user in it: by bearer token, cookie or an old system's session. */
export class Users {
  constructor(
    private readonly realms: KnownRealms,
    private readonly bearers: BearerTokens,
    private readonly sessions: BrowserSessions,
    private readonly legacy: LegacySessions,
  ) {}

  /** A bad bearer token is refused even on an optional route, so that its client learns to refresh it. */
  readonly authenticate: Step = (exchange) => {
    if (exchange.proof?.valet) return undefined;
    const token = bearerToken(exchange.request.headers.authorization);
    const realm =
      exchange.realm ??
      this.realms.ofRoute(exchange.route, exchange.arrival.hostname) ??
      this.#chosenBy(exchange, token);
    if (!realm) return undefined;
    if (!realm.facts.enabled) {
      if (exchange.route.auth === 'optional' && token === undefined) return undefined;
      throw new Refusal('realm_disabled');
    }
    exchange.realm = realm;
    const use = (credential: Credential | undefined): void => {
      exchange.credential = credential;
    };
    const found =
      token === undefined ? this.inBrowser(exchange, realm) : this.bearers.authenticate(exchange, token, realm);
    return found instanceof Promise ? found.then(use) : use(found);
  };

  inBrowser(exchange: Exchange, realm: ServedRealm): Credential | undefined | Promise<Credential | undefined> {
    return realm.facts.legacy ? this.legacy.authenticate(exchange, realm) : this.sessions.authenticate(exchange, realm);
  }

  /** Tells whether the browser's session at identity is known to have ended. */
  async signOut(exchange: Exchange, name: string): Promise<boolean> {
    const hasEnded = await this.sessions.end(exchange, name);
    const realm = this.realms.find(name);
    if (realm) await this.legacy.end(exchange, realm);
    return hasEnded;
  }

  /** Picks the realm by the token or the cookie. That is needed on a template's route whose host names no realm. */
  #chosenBy(exchange: Exchange, token: string | undefined): ServedRealm | undefined {
    if (!this.realms.isReady) throw new Refusal('not_ready');
    const isServed = (realm: ServedRealm | undefined): boolean =>
      realm !== undefined && this.realms.serves(exchange.route, exchange.arrival.hostname, realm);
    if (token === undefined) {
      const names = this.sessions.realmsWithCookie(exchange);
      // Browsers list the newest cookie last. A cookie that cannot be unsealed must not hide another realm's.
      const chosen = names
        .map((name) => this.realms.find(name))
        .findLast((realm) => realm?.facts.enabled && isServed(realm) && this.sessions.held(exchange, realm.name));
      const isUnheardOf = (name: string): boolean => !this.realms.find(name) && !!this.sessions.held(exchange, name);
      if (!chosen && !this.realms.isComplete && names.some(isUnheardOf)) throw new Refusal('not_ready');
      return chosen;
    }
    const issuer = this.bearers.claimedIssuer(token);
    const realm = this.realms.findByIssuer(issuer);
    if (!realm && issuer !== undefined && !this.realms.isComplete) throw new Refusal('not_ready');
    if (!isServed(realm)) throw new Refusal('invalid_token');
    return realm;
  }
}
