import type { StepUp } from '../../config/accounts.js';
import { GATEWAY_CLIENT_ID } from '../../config/realm.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, randomToken, type Secret } from '../../crypto/secret.js';
import { logoutProof, redirectProof } from '../../link/contract.js';
import { splitState } from '../../link/fragment.js';
import { CALLBACK_PATH } from '../endpoints/own-addresses.js';
import { hasFactors, meets, parametersFor } from '../policy/assurance.js';
import { originOf } from '../request/arrival.js';
import { readCookie, setCookie } from '../request/cookies.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { KnownRealms } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';
import type { BrowserSession, BrowserSessions } from './browser-sessions.js';

const LOGIN_COOKIE = 'login';
/** The cookie that brings a parked form back has to last for one redirect. */
const REPLAY_SECONDS = 30;
/** The address to return to travels in `state`. A longer address loses its query. */
const MAX_RETURN_LENGTH = 4096;
/** A login this recent, by identity's clock, was made during the redirect that has just ended. */
const JUST_NOW_SECONDS = 5;

/** A login in progress. It is all in `state`, so tabs can't disturb each other and cookies don't pile up. */
interface Login {
  realm: string;
  /** A path on the origin where the login began. */
  returnTo: string;
  nonce: string;
  isRetry?: boolean;
  /** The stash id of a parked form that waits to be posted to `returnTo`. The key's name is part of the sealed format. */
  parcel?: string | undefined;
  /** What the login must meet. A user can strip that from the request to identity, but not from this sealed copy. */
  stepUp?: StepUp | undefined;
  /** Asks identity, and any provider behind it, for a new login, however recent the session there is. */
  isForced?: boolean | undefined;
  /** The URL's fragment, with its `#`. Identity's page appends it to `state`, after the sealed part. */
  fragment?: string;
}

type LoginOptions = Omit<Login, 'realm' | 'returnTo' | 'nonce'>;

/**
 * The name of the cookie that brings back the form for `url`. Each URL has its own, so tabs do not overwrite each
 * other's.
 */
export function replayCookie(url: string): string {
  return `replay_${digest(url).slice(0, 12)}`;
}

function fitsInState(path: string): boolean {
  return Buffer.byteLength(JSON.stringify(path)) <= MAX_RETURN_LENGTH;
}

/**
 * Whether a forced login could meet a step-up that this session missed. Close to `maxAge`, identity may accept a login
 * that is already too old by the gateway's clock.
 */
function mayPassIfForced(session: BrowserSession, { stepUp, isForced }: Login): boolean {
  const { iat, auth_time: signedInAt = iat } = session.claims;
  return !isForced && stepUp !== undefined && hasFactors(session, stepUp) && iat - signedInAt > JUST_NOW_SECONDS;
}

/** The gateway as an OpenID Connect client: the code flow, with the code redeemed over the link. */
export class BrowserLogin {
  readonly #sealer: Sealer<Login>;

  constructor(
    private readonly secret: Secret,
    private readonly link: LinkClient,
    private readonly realms: KnownRealms,
    private readonly sessions: BrowserSessions,
  ) {
    this.#sealer = new Sealer(secret, 'gateway login');
  }

  canReturnTo({ arrival }: Exchange, target: string): boolean {
    if (!arrival.isListed) throw new Refusal('unknown_origin');
    return fitsInState(target);
  }

  /** A secret that only this browser holds. All its tabs share it. */
  identifyBrowser(exchange: Exchange): string {
    const held = readCookie(exchange, LOGIN_COOKIE);
    if (held) return held;
    // Derived from the request's id, so that several calls during one request give the same secret.
    const fresh = this.secret.mac('browser', exchange.id);
    setCookie(exchange, LOGIN_COOKIE, fresh);
    return fresh;
  }

  begin(exchange: Exchange, realm: string, target: string, { fragment = '', ...options }: LoginOptions = {}): void {
    const origin = originOf(exchange.arrival);
    const returnTo = [target, target.replace(/\?.*/, '')].find((path) => this.canReturnTo(exchange, path)) ?? '/';
    const login: Login = { ...options, realm, returnTo, nonce: randomToken(12) };
    const browser = this.identifyBrowser(exchange);
    const query = new URLSearchParams({
      client_id: GATEWAY_CLIENT_ID,
      response_type: 'code',
      redirect_uri: origin + CALLBACK_PATH,
      redirect_proof: redirectProof(this.secret, origin + CALLBACK_PATH),
      code_challenge: digest(this.#verifier(browser, login)),
      code_challenge_method: 'S256',
      state: this.#sealer.seal(origin, login) + fragment,
      ...(login.stepUp && parametersFor(login.stepUp)),
      ...(login.isForced && { max_age: '0' }),
    });
    const { issuer } = this.realms.require(realm).facts;
    exchange.send(exchange.isRead ? 302 : 303, { location: `${issuer}/protocol/openid-connect/auth?${query}` });
  }

  async finish(exchange: Exchange): Promise<void> {
    const origin = originOf(exchange.arrival);
    const { sealed, fragment } = splitState(exchange.query.get('state') ?? '');
    const login = this.#sealer.open(origin, sealed);
    if (!login) throw new Refusal('login_failed');
    const { returnTo, parcel: stashId } = login;
    const code = exchange.query.get('code') ?? '';
    exchange.realm = this.realms.require(login.realm);
    const held = await this.sessions.authenticate(exchange, exchange.realm);
    // The Back button brings the code that opened the current session, and redeeming it again would look like theft.
    // Any other code may be another user's, so it is redeemed, and its session replaces the current one.
    const redeemed = held?.openedWith.code === digest(code) ? undefined : await this.#redeem(exchange, login, code);
    const session = redeemed ?? held;
    // A session that misses the step-up must not go on: its route would send it back to sign in, in an endless loop.
    if (session && (!login.stepUp || meets(session, login.stepUp, Date.now()))) {
      if (stashId) setCookie(exchange, replayCookie(returnTo), stashId, { maxAge: REPLAY_SECONDS });
      return exchange.send(303, { location: origin + returnTo + (returnTo.includes('#') ? '' : fragment) });
    }
    // The code expired, or another tab replaced the cookie. Single sign-on makes a second try invisible.
    const again = redeemed
      ? mayPassIfForced(redeemed, login) && { isForced: true }
      : !login.isRetry && { isRetry: true };
    if (again) return this.begin(exchange, login.realm, returnTo, { ...login, ...again, fragment });
    if (stashId) exchange.waitingForm = { stashId, state: 'unsent' };
    throw new Refusal(session ? 'step_up_failed' : 'login_failed', { returnTo: stashId ? '/' : returnTo });
  }

  /** Sends the browser to end its session at identity, and then back to `target`. */
  signOutAtIdentity(exchange: Exchange, realm: string, target: string): void {
    const returnUri = originOf(exchange.arrival) + (this.canReturnTo(exchange, target) ? target : '/');
    const query = new URLSearchParams({
      client_id: GATEWAY_CLIENT_ID,
      post_logout_redirect_uri: returnUri,
      redirect_proof: logoutProof(this.secret, returnUri),
    });
    const { issuer } = this.realms.require(realm).facts;
    // Identity asks the user to confirm, unless `Referer` shows that they came from this origin.
    exchange.send(303, { location: `${issuer}/protocol/openid-connect/logout?${query}`, 'referrer-policy': 'origin' });
  }

  async #redeem(exchange: Exchange, login: Login, code: string): Promise<BrowserSession | undefined> {
    const browser = readCookie(exchange, LOGIN_COOKIE);
    if (!code || !browser) return undefined;
    const pass = await this.link.call('redeem', {
      realm: login.realm,
      code,
      verifier: this.#verifier(browser, login),
      redirectUri: originOf(exchange.arrival) + CALLBACK_PATH,
    });
    if (!pass) return undefined;
    const session = this.sessions.create(login.realm, { ...pass, openedWith: { code: digest(code) } });
    this.sessions.hand(exchange, session);
    return session;
  }

  /** The PKCE verifier. It is derived from the browser's cookie, so a code is worth nothing in any other browser. */
  #verifier(browser: string, { nonce }: Login): string {
    return this.secret.mac('pkce', `${nonce} ${browser}`);
  }
}
