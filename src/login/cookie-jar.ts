/**
 * Reads and sets identity's cookies. Over HTTPS each has the `__Host-` prefix, so that no other host of the domain can
 * plant it. That prefix rules out a realm's path, so a cookie that belongs to one realm has the realm in its name.
 */
import { parse, serialize } from 'cookie';
import { SECOND } from '../config/values.js';
import { digest } from '../crypto/secret.js';
import type { Realm } from '../realms/realm.js';
import type { RequestContext } from './request-context.js';

export interface Cookie {
  name: string;
  /** Set if each realm has its own. Otherwise, over HTTPS, the realms of a host share the cookie. */
  isPerRealm?: boolean;
  /** Whether it comes with posts and frames of other sites. Browsers allow that only over HTTPS. */
  isCrossSite?: boolean;
}

const PER_REALM = /^__Host-ballast_[\w-]+~[\w-]{12}$/;
/** A browser sends all realms' cookies with each request, and proxies refuse a header of over 8 KB. */
const MAX_PER_REALM_COOKIES = 24;

function isSecure({ issuer }: Realm): boolean {
  return issuer.startsWith('https:');
}

export function fullName(realm: Realm, { name, isPerRealm }: Cookie): string {
  if (!isSecure(realm)) return name;
  return isPerRealm ? `__Host-${name}~${digest(realm.name).slice(0, 12)}` : `__Host-${name}`;
}

function cookiesOf({ request }: RequestContext): Record<string, string | undefined> {
  return parse(request.headers.cookie ?? '');
}

export function readCookie(context: RequestContext, cookie: Cookie): string | undefined {
  return cookiesOf(context)[fullName(context.realm, cookie)];
}

/**
 * Reads a cookie that was set before the realm's cookies had the prefix. Another host of the domain may have planted
 * it.
 */
export function readUnprefixed(context: RequestContext, { name }: Cookie): string | undefined {
  return isSecure(context.realm) ? cookiesOf(context)[name] : undefined;
}

function send({ realm, reply }: RequestContext, name: string, value: string, life?: number, isCrossSite = false): void {
  const secure = isSecure(realm);
  const options = {
    path: name.startsWith('__Host-') ? '/' : `${new URL(realm.issuer).pathname}/`,
    maxAge: life === undefined ? undefined : Math.ceil(life / SECOND),
    sameSite: secure && isCrossSite ? 'none' : 'lax',
  } as const;
  reply.header('set-cookie', serialize(name, value, { ...options, httpOnly: true, secure }));
}

/** @param life In milliseconds. Left out: until the browser closes. */
export function setCookie(context: RequestContext, cookie: Cookie, value: string, life?: number): void {
  const name = fullName(context.realm, cookie);
  send(context, name, value, life, cookie.isCrossSite);
  if (readUnprefixed(context, cookie) !== undefined) send(context, cookie.name, '', 0, cookie.isCrossSite);
  if (!PER_REALM.test(name) || life === 0) return;
  // Browsers list the oldest first (RFC 6265, section 5.4).
  const others = Object.keys(cookiesOf(context)).filter((held) => held !== name && PER_REALM.test(held));
  for (const oldest of others.slice(0, 1 - MAX_PER_REALM_COOKIES)) send(context, oldest, '', 0);
}

export function deleteCookie(context: RequestContext, cookie: Cookie): void {
  setCookie(context, cookie, '', 0);
}

/** A cookie that another server has set for the realm's path, under this very name. */
export function readForeignCookie(context: RequestContext, name: string): string | undefined {
  return cookiesOf(context)[name];
}

export function deleteForeignCookie(context: RequestContext, name: string): void {
  send(context, name, '', 0, true);
}
