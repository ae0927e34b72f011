/**
 * Remembers who last used a browser, in a cookie that outlasts their session and signs nobody in. A page can stay open
 * after its user has signed out. If a form is then sent from it, only this cookie tells whose form it is.
 */

import { DAY, SECOND } from '../../config/values.js';
import { digest } from '../../crypto/secret.js';
import type { Credential } from '../authentication/credential.js';
import { readCookie, realmCookie, setCookie } from '../request/cookies.js';
import type { Exchange } from '../request/exchange.js';

/** How long a page is taken to stay open in a tab, after its user has gone. */
const PAGE_LIFE = 7 * DAY;
const COOKIE_VALUE = /^([\w-]+)\.(\d{1,15})\.(\d{1,15})$/;

interface LastUser {
  tag: string;
  /** Until when a page of an earlier user may still be open. */
  sharedUntil: number;
  /** When the cookie expires. */
  until: number;
}

/** Tells users apart without naming them. */
export function userTag({ claims }: Credential): string {
  return digest(`${claims.iss} ${claims.sub}`).slice(0, 16);
}

/** @param held The session in the browser's cookie, live or not. It may be from before this cookie was set. */
function lastUserOf(exchange: Exchange, realm: string, held: Credential | undefined): LastUser | undefined {
  const [, tag, sharedUntil, until] = COOKIE_VALUE.exec(readCookie(exchange, realmCookie('user', realm)) ?? '') ?? [];
  if (tag !== undefined) return { tag, sharedUntil: Number(sharedUntil), until: Number(until) };
  return held && { tag: userTag(held), sharedUntil: 0, until: 0 };
}

export function rememberUser(exchange: Exchange, realm: string, user: Credential, held: Credential | undefined): void {
  // Forward-auth keeps no forms, and some proxies pass on only one cookie.
  if (exchange.asker) return;
  const [last, tag, now] = [lastUserOf(exchange, realm, held), userTag(user), Date.now()];
  const endsAt = Math.max(now, user.endsAt ?? 0);
  if (last?.tag === tag && last.until > endsAt) return;
  const sharedUntil = last && last.tag !== tag ? now + PAGE_LIFE : (last?.sharedUntil ?? 0);
  const until = endsAt + PAGE_LIFE;
  setCookie(exchange, realmCookie('user', realm), `${tag}.${sharedUntil}.${until}`, {
    maxAge: Math.ceil((until - now) / SECOND),
    isShared: true,
  });
}

/**
 * The tag of the user whose pages the browser may have open: `null` if several users' may be, `undefined` if nobody's.
 */
export function ownerOfPages(
  exchange: Exchange,
  realm: string,
  held: Credential | undefined,
): string | null | undefined {
  const last = lastUserOf(exchange, realm, held);
  const isShared = last && (last.sharedUntil > Date.now() || (held && userTag(held) !== last.tag));
  return isShared ? null : last?.tag;
}
