import { decodeJwt } from 'jose';
import { SECOND } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import type { Secret } from '../../crypto/secret.js';
import type { AccessClaims } from '../../link/access-token.js';
import type { Pass } from '../../link/contract.js';
import {
  type Credential,
  CredentialCache,
  credentialOf,
  detached,
  isExpired,
  type OpenedWith,
} from '../authentication/credential.js';
import { readCookie, realmCookie, realmsHolding, setCookie } from '../request/cookies.js';
import type { Exchange } from '../request/exchange.js';
import type { Knowledge } from '../state/knowledge.js';
import type { ServedRealm } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';
import { rememberUser } from './last-user.js';

interface CookieContent extends Pass {
  openedWith: OpenedWith;
}

export interface BrowserSession extends Credential, Omit<CookieContent, 'endsAt'> {
  readonly openedWith: OpenedWith;
  readonly realm: string;
  readonly cookie: string;
  /** Shared by every request that still comes with this cookie. `null` is identity's refusal. */
  renewal?: Promise<BrowserSession | null> | undefined;
}

type Found = BrowserSession | undefined;

/** The one sealed cookie that a browser holds for each realm. */
export class BrowserSessions {
  readonly #opened = new CredentialCache<BrowserSession>();
  readonly #sealer: Sealer<CookieContent>;

  constructor(
    secret: Secret,
    private readonly link: LinkClient,
    private readonly knowledge: Knowledge,
  ) {
    this.#sealer = new Sealer(secret, 'gateway cookie');
  }

  get isIdentityDown(): boolean {
    return this.knowledge.battery.downSince !== undefined;
  }

  realmsWithCookie(exchange: Exchange): string[] {
    return realmsHolding(exchange, 'session');
  }

  /** The realms in which this browser has a session, or had one lately. */
  realmsUsed(exchange: Exchange): string[] {
    return [...realmsHolding(exchange, 'user'), ...this.realmsWithCookie(exchange)];
  }

  /** Whether the browser has a session in the realm, as far as the gateway can tell without asking identity. */
  isSignedIn(exchange: Exchange, realm: string): boolean {
    const held = this.held(exchange, realm);
    return held !== undefined && !this.knowledge.realms.find(realm)?.isRevoked(held.claims);
  }

  /** The session in the browser's cookie, live or not. */
  held(exchange: Exchange, realm: string): Found {
    const cookie = readCookie(exchange, realmCookie('session', realm));
    if (cookie === undefined) return undefined;
    const cached = this.#opened.get(cookie);
    if (cached?.realm === realm) return cached;
    const content = this.#sealer.open(realm, cookie);
    return content && this.#remember(realm, detached(cookie), content);
  }

  /** The browser's live session, renewed first if its token has expired. The cookie of an ended session is removed. */
  authenticate(exchange: Exchange, realm: ServedRealm): Found | Promise<Found> {
    const held = this.held(exchange, realm.name);
    if (!held || !(isExpired(held) || realm.isRevoked(held.claims))) return held;
    return this.keepAlive(exchange, realm, held).then((session) => {
      if (!session) this.#takeAway(exchange, held);
      else if (session !== held) this.hand(exchange, session);
      return session;
    });
  }

  /** The session itself, its successor, or nothing if it has ended. */
  async keepAlive(exchange: Exchange, realm: ServedRealm, held: BrowserSession): Promise<Found> {
    const isDue = isExpired(held) && !realm.isRevoked(held.claims);
    const session = isDue ? await this.knowledge.battery.renew(exchange, realm, held, () => this.#renew(held)) : held;
    return session && !realm.isRevoked(session.claims) ? session : undefined;
  }

  create(realm: string, content: CookieContent): BrowserSession {
    return this.#remember(realm, this.#sealer.seal(realm, content), content);
  }

  hand(exchange: Exchange, session: BrowserSession): void {
    const { realm, cookie, openedWith, endsAt = 0, endsWithBrowser } = session;
    setCookie(exchange, realmCookie('session', realm), cookie, {
      maxAge: endsWithBrowser ? undefined : Math.ceil((endsAt - Date.now()) / SECOND),
      isShared: true,
    });
    const held = this.held(exchange, realm);
    // Only browsers need their last user remembered, and only they redeem a code or send the cookie back. A program may
    // send an old system's session with each request.
    if (held || openedWith.code) rememberUser(exchange, realm, session, held);
  }

  /**
   * Signs out the cookie's session. Tells whether that leaves the browser nothing to do at identity. It does not if
   * the cookie is from an earlier session or from an old system's, or if apps must be told in frames.
   */
  async end(exchange: Exchange, realm: string): Promise<boolean> {
    const held = this.held(exchange, realm);
    if (!held) return false;
    const isComplete = await this.signOut(held);
    this.#takeAway(exchange, held);
    return isComplete && held.openedWith.legacy === undefined;
  }

  /**
   * Ends the session at identity, and so everywhere. If identity is down, the session ends at this gateway now, and at
   * identity later. Gives false if the browser should visit identity too.
   */
  async signOut({ realm, refreshToken, claims }: BrowserSession): Promise<boolean> {
    try {
      return await this.link.call('logout', { realm, refreshToken });
    } catch {
      this.knowledge.learn({ type: 'signedOut', realm, refreshToken, sessionId: claims.sid as string });
      return true;
    }
  }

  #takeAway(exchange: Exchange, held: BrowserSession): void {
    setCookie(exchange, realmCookie('session', held.realm), '', { maxAge: 0, isShared: true });
    rememberUser(exchange, held.realm, held, held);
  }

  /** The token came over the link and has been under seal since, so its signature needs no check. */
  #remember(realm: string, cookie: string, { accessToken, ...content }: CookieContent): BrowserSession {
    const credential = credentialOf('cookie', accessToken, decodeJwt<AccessClaims>(accessToken));
    const session: BrowserSession = Object.assign(credential, content, { realm, cookie, renewal: undefined });
    this.#opened.set(cookie, session);
    return session;
  }

  async #renew(held: BrowserSession): Promise<BrowserSession | null> {
    const earlier = held.renewal;
    if (earlier) {
      const renewed = await earlier;
      if (!renewed || !isExpired(renewed)) return renewed;
    }
    if (held.renewal === earlier || !held.renewal) held.renewal = this.#askForRenewal(held);
    return held.renewal;
  }

  async #askForRenewal(held: BrowserSession): Promise<BrowserSession | null> {
    try {
      const pass = await this.link.call('renew', { realm: held.realm, refreshToken: held.refreshToken });
      return pass && this.create(held.realm, { ...pass, openedWith: held.openedWith });
    } catch (error) {
      held.renewal = undefined;
      throw error;
    }
  }
}
