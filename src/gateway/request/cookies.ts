import querystring from 'node:querystring';
import { serialize } from 'cookie';
import type { Exchange } from './exchange.js';
import { Refusal } from './refusal.js';

const MAX_COOKIE_BYTES = 4096;

/** Matches identity's cookies too: on one host name, such as localhost, browsers send them to every port. */
const OWN_COOKIE = /^\s*(__Host-|__Secure-)?ballast_/;

/**
 * With `__Host-`, browsers refuse a cookie of that name from a sibling subdomain or over plain HTTP. A cookie that
 * spans a domain can only have `__Secure-`, which guards against plain HTTP alone.
 */
function prefixOf({ arrival }: Exchange): string {
  if (arrival.scheme !== 'https') return 'ballast_';
  return arrival.cookieDomain === undefined ? '__Host-ballast_' : '__Secure-ballast_';
}

/** Any cookie, by its whole name, and as it was sent. */
export function readForeignCookie({ request }: Exchange, name: string): string | undefined {
  const { cookie = '' } = request.headers;
  for (let at = cookie.indexOf(name); at !== -1; at = cookie.indexOf(name, at + 1)) {
    const start = at + name.length + 1;
    const isFirst = at === 0 || cookie[at - 1] === ';' || (cookie[at - 1] === ' ' && cookie[at - 2] === ';');
    if (!isFirst || cookie[start - 1] !== '=') continue;
    const end = cookie.indexOf(';', start);
    return cookie.slice(start, end === -1 ? undefined : end);
  }
  return undefined;
}

export function readCookie(exchange: Exchange, name: string): string | undefined {
  return readForeignCookie(exchange, prefixOf(exchange) + name);
}

/** A browser holds one cookie of each of these kinds for a realm. */
type RealmCookie = 'session' | 'user';

export function realmCookie(kind: RealmCookie, realm: string): string {
  return `${kind}_${encodeURIComponent(realm)}`;
}

/** The realms for which the browser holds this kind of cookie. */
export function realmsHolding(exchange: Exchange, kind: RealmCookie): string[] {
  const prefix = prefixOf(exchange) + realmCookie(kind, '');
  const names = exchange.request.headers.cookie?.split(';').map((pair) => pair.trim().split('=', 1)[0] ?? '') ?? [];
  return names.filter((name) => name.startsWith(prefix)).map((name) => querystring.unescape(name.slice(prefix.length)));
}

/**
 * Without `maxAge`, the cookie lasts until the browser closes. With 0, it is removed.
 *
 * @param options.isShared Whether it spans `cookie.domain`.
 */
export function setCookie(
  exchange: Exchange,
  name: string,
  value: string,
  options: { maxAge?: number; isShared?: boolean } = {},
): void {
  const { arrival, addedHeaders } = exchange;
  const fullName = prefixOf(exchange) + name;
  // A browser would silently drop a larger cookie, and then be sent to sign in again and again.
  if (fullName.length + value.length > MAX_COOKIE_BYTES) throw new Refusal('cookie_too_large');
  // Some proxies pass on only the first Set-Cookie, so a cookie that is set again replaces the earlier one.
  const earlier = addedHeaders.findIndex((text, index) => index % 2 === 1 && text.startsWith(`${fullName}=`));
  if (earlier !== -1) addedHeaders.splice(earlier - 1, 2);
  const domain = options.isShared ? arrival.cookieDomain : undefined;
  const secure = arrival.scheme === 'https';
  exchange.addPrivateHeader(
    'set-cookie',
    serialize(fullName, value, { path: '/', domain, httpOnly: true, sameSite: 'lax', secure, maxAge: options.maxAge }),
  );
}

/** The service's own cookies, byte for byte. Parsing and writing them again could change them. */
export function withoutOwnCookies(header: string): string {
  if (!header.includes('ballast_')) return header;
  return header
    .split(';')
    .filter((pair) => !OWN_COOKIE.test(pair))
    .join(';')
    .trim();
}
