/** The cookies that hold a browser's session, its users' trust in it, and its own random id. */
import { Sealer } from '../crypto/sealer.js';
import { digest, randomToken } from '../crypto/secret.js';
import type { Assurance } from '../realms/credentials/assurance.js';
import { trustToken } from '../realms/credentials/trusted-devices.js';
import type { Session } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { endsWithBrowser, findLiveSession, latestEnd, type SignedIn } from '../realms/sessions/sessions.js';
import { type Cookie, deleteCookie, fullName, readCookie, readUnprefixed, setCookie } from './cookie-jar.js';
import { deleteKeycloakCookies } from './keycloak-cookie.js';
import { rememberAccount } from './known-browser.js';
import type { Origin } from './origin.js';
import type { RequestContext } from './request-context.js';

/** Apps on other sites post to identity's endpoints, and load them in frames. */
const SESSION_COOKIE: Cookie = { name: 'ballast_sso', isPerRealm: true, isCrossSite: true };
const BROWSER_COOKIE: Cookie = { name: 'ballast_browser' };

interface HeldSession {
  sessionId: string;
  assurance: Assurance;
  /** Set if the cookie was given no lifetime, which a browser does not tell the server. */
  endsWithBrowser?: true | undefined;
}

function sessionSealer(realm: Realm): Sealer<HeldSession> {
  return new Sealer(realm.masterKey, 'session cookie');
}

/** A value that was sealed for the prefixed name does not open under the bare one, where another host could plant it. */
function sealingContext(realm: Realm): string {
  const name = fullName(realm, SESSION_COOKIE);
  return name === SESSION_COOKIE.name ? realm.name : `${name} ${realm.name}`;
}

function openSessionCookie(context: RequestContext): HeldSession | undefined {
  const { realm } = context;
  const held = readCookie(context, SESSION_COOKIE);
  return held
    ? sessionSealer(realm).open(sealingContext(realm), held)
    : sessionSealer(realm).open(realm.name, readUnprefixed(context, SESSION_COOKIE) ?? '');
}

export function browserSessionId(context: RequestContext): string | undefined {
  return openSessionCookie(context)?.sessionId;
}

/** Who is signed in to the realm in this browser. */
export async function browserSession(context: RequestContext): Promise<SignedIn | undefined> {
  const cookie = openSessionCookie(context);
  const live = cookie && (await findLiveSession(context.realm, context.realm.store, cookie.sessionId));
  if (!live) return undefined;
  const signedIn = { ...live, assurance: cookie.assurance };
  // A cookie that lacks the prefix, or is under a master key that is about to be removed, is set anew.
  const isOutdated = !readCookie(context, SESSION_COOKIE)?.startsWith(context.realm.masterKey.current.id);
  // So is one from before the realm stopped remembering such logins.
  const lastsTooLong = !cookie.endsWithBrowser && endsWithBrowser(context.realm, live.session.start);
  if (isOutdated || lastsTooLong) rememberSession(context, signedIn);
  return signedIn;
}

export function rememberSession(context: RequestContext, { session, assurance, user }: SignedIn): void {
  const { realm } = context;
  const held = {
    sessionId: session.id,
    assurance,
    endsWithBrowser: endsWithBrowser(realm, session.start) || undefined,
  };
  const life = held.endsWithBrowser ? undefined : latestEnd(realm, session.start) - realm.store.now;
  setCookie(context, SESSION_COOKIE, sessionSealer(realm).seal(sealingContext(realm), held), life);
  rememberAccount(context, user);
}

export function forgetSession(context: RequestContext): void {
  deleteCookie(context, SESSION_COOKIE);
  deleteKeycloakCookies(context);
}

/** Several users may trust one browser. */
function trustCookie(userId: string): Cookie {
  return { name: `ballast_trust_${digest(userId).slice(0, 8)}`, isPerRealm: true };
}

export function rememberTrust(context: RequestContext, { start, device }: Session): void {
  const { realm } = context;
  const life = realm.settings.secondFactor.trustDevice;
  if (device && life > 0) setCookie(context, trustCookie(start.userId), trustToken(realm, device, start), life);
}

/** Where a user's login comes from, with what the browser holds. */
export function originOf(context: RequestContext, user: User): Omit<Origin, 'via'> {
  const { ip, headers } = context.request;
  const trust = trustCookie(user.id);
  // A planted trust cookie gains an attacker nothing, since it works only for the user to whom it was issued.
  const trustToken = readCookie(context, trust) ?? readUnprefixed(context, trust);
  return { ip, userAgent: headers['user-agent'], sessionId: browserSessionId(context), trustToken };
}

const newBrowsers = new WeakMap<RequestContext, string>();

/**
 * Returns this browser's id, and sets one if needed. A login works only in the browser where it began. All tabs share
 * the id.
 */
export function identifyBrowser(context: RequestContext): string {
  let secret = readCookie(context, BROWSER_COOKIE) || newBrowsers.get(context);
  if (!secret) {
    secret = randomToken();
    newBrowsers.set(context, secret);
    setCookie(context, BROWSER_COOKIE, secret);
  }
  return digest(secret);
}
