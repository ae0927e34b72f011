/** Signing out at the gateway. It always ends at another address, so that a reload or Back signs nobody out. */

import { isCrossOrigin } from '../../http/cross-site.js';
import { signedOutPage, signOutPage } from '../../http/notice-pages.js';
import { LOGIN_PATH, LOGOUT_PATH, SIGNED_OUT_PATH, withFields } from '../endpoints/own-addresses.js';
import type { OwnParts } from '../endpoints/own-parts.js';
import { realmsMeant, returnPath } from '../endpoints/own-request.js';
import { originOf } from '../request/arrival.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';

/** Signing out of a realm at identity costs two redirects, and browsers follow at most twenty. */
const MAX_REALMS_VISITED = 8;

/**
 * A link on the app's own pages signs out at once. A link from elsewhere, or a prefetch, gets a page that asks first.
 */
export async function logout(exchange: Exchange, parts: OwnParts): Promise<void> {
  const { method, headers, url = '' } = exchange.request;
  const returnTo = returnPath(exchange);
  const isForeign = isCrossOrigin(headers, originOf(exchange.arrival));
  if (isForeign && method === 'POST') throw new Refusal('cross_site');
  if (isForeign || method === 'HEAD' || headers['sec-purpose'] !== undefined) {
    return exchange.sendPage(signOutPage(exchange.setting, url));
  }
  const { sessions, users } = parts;
  const realms = realmsMeant(exchange, parts, sessions.realmsUsed(exchange));
  const pending: string[] = [];
  for (const realm of realms) if (!(await users.signOut(exchange, realm))) pending.push(realm);
  // A script could not follow a redirect to identity, and has no page to reload.
  if (!exchange.isNavigation && returnTo === undefined) return exchange.sendPage(signedOutPage(exchange.setting));
  const canVisitIdentity = exchange.isNavigation && exchange.arrival.isListed;
  if (canVisitIdentity && sessions.isIdentityDown && pending.length === realms.length) {
    throw new Refusal('identity_unavailable');
  }
  goOn(exchange, parts, canVisitIdentity && !sessions.isIdentityDown ? pending : []);
}

/**
 * Redirects to identity's logout for the next pending realm, or else to the final address.
 *
 * @param pending The realms in which the gateway found no session to end. The browser may still have one at identity,
 * begun in another app, which would sign the user straight back in. Only the browser has that session's cookie. A realm
 * is pending too if identity has apps to tell in frames.
 */
function goOn(exchange: Exchange, { realms, login }: OwnParts, pending: string[]): void {
  const [next, ...rest] = pending.filter((name) => realms.find(name)?.facts.enabled).slice(0, MAX_REALMS_VISITED);
  const [returnTo, realm] = [returnPath(exchange), exchange.query.get('realm') ?? undefined];
  const target = (rest.length === 0 && returnTo) || withFields(SIGNED_OUT_PATH, { realm, returnTo, pending: rest });
  if (next === undefined) exchange.send(303, { location: originOf(exchange.arrival) + target });
  else login.signOutAtIdentity(exchange, next, target);
}

/** Where a logout ends. It ends no session itself. */
export function signedOut(exchange: Exchange, parts: OwnParts): void {
  const { query, setting } = exchange;
  if (query.has('pending')) return void goOn(exchange, parts, query.getAll('pending'));
  const realms = realmsMeant(exchange, parts);
  const realm = query.get('realm') ?? undefined;
  // Someone may have signed in since this tab was opened. A reload must not tell them that they are signed out.
  if (realms.some((name) => parts.sessions.isSignedIn(exchange, name))) {
    return void exchange.sendPage(signOutPage(setting, withFields(LOGOUT_PATH, { realm })));
  }
  // With several realms, the start page's route chooses one.
  const url = realms.length === 1 ? withFields(LOGIN_PATH, { realm }) : '/';
  exchange.sendPage(signedOutPage(setting, [{ label: setting.translator.say('signOut.signInAgain'), url }]));
}
