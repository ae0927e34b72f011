/**
 * What caches may do with a service's response. A service behind the gateway has no login code, so it seldom knows
 * that its answers are private, and a response that says nothing may be kept and shown to anyone (RFC 9111, 4.2.2).
 */

import type { Exchange } from '../request/exchange.js';
import { bindValidator } from './validators.js';

/** As names and values in turn, with the names in lower case. */
type Headers = string[];

export const NEVER_STORED = 'private, no-store';
const ALWAYS_REVALIDATED = 'private, no-cache';

/** Headers that tell a CDN to cache, whatever `Cache-Control` says. */
const FOR_SHARED_CACHES = /^(.*cache-control|surrogate-control|edge-control|x-accel-expires)$/;
const DIRECTIVE = /(?:[^,"]|"[^"]*")+/g;
const SHARING_DIRECTIVE = /^(public|private|s-maxage)\b/;
const CODE_OR_FONT =
  /^(text\/css|(text|application)\/(x-)?(java|ecma)script|application\/wasm|font\/|application\/(x-)?font-)/i;

function valuesOf(headers: Headers, name: string): string[] {
  const values: string[] = [];
  for (let index = 0; index < headers.length; index += 2) {
    if (headers[index] === name) values.push(headers[index + 1] as string);
  }
  return values;
}

function directivesOf(headers: Headers): string[] {
  const directives = valuesOf(headers, 'cache-control').join().toLowerCase().match(DIRECTIVE) ?? [];
  return directives.map((directive) => directive.trim()).filter((directive) => directive !== '');
}

function secondsOf(directives: string[], name: string): number | undefined {
  const stated = directives.find((directive) => directive.startsWith(`${name}=`));
  return stated === undefined ? undefined : Number(stated.slice(name.length + 1).replaceAll('"', '')) || 0;
}

/**
 * Who may show a cached copy without revalidating, by the service's headers. `no-cache` and `max-age=0` allow nobody,
 * even beside `public`: frameworks send those by default, and the Back button would show such a copy all the same.
 */
function allowedBy(headers: Headers, directives: string[]): 'anyone' | 'browser' | 'nobody' {
  if (directives.includes('no-store') || directives.includes('no-cache')) return 'nobody';
  const maxAge = secondsOf(directives, 'max-age');
  const sharedAge = secondsOf(directives, 's-maxage');
  const isShared = sharedAge === undefined ? directives.includes('public') && maxAge !== 0 : sharedAge > 0;
  if (isShared && !directives.includes('private')) return 'anyone';
  const lifetime = maxAge ?? Date.parse(valuesOf(headers, 'expires')[0] ?? '') - Date.now();
  return lifetime > 0 ? 'browser' : 'nobody';
}

/**
 * Whether this is a part of a page, such as a script, which the Back button cannot show by itself. An image that is
 * opened in a tab counts as a page.
 */
function isStaticFile(exchange: Exchange, status: number, headers: Headers): boolean {
  const [type = ''] = valuesOf(headers, 'content-type');
  // A 304 names no type. It confirms a copy that a cache was allowed to keep.
  return CODE_OR_FONT.test(type) || ((status === 304 || /^image\//i.test(type)) && !exchange.isNavigation);
}

/** The request's headers that say who is calling. */
function credentialHeaders({ realm }: Exchange): string {
  const legacy = realm?.facts.legacy?.header;
  return `Cookie, Authorization, X-Api-Key${legacy === undefined ? '' : `, ${legacy}`}`;
}

function withCacheControl(headers: Headers, value: string): Headers {
  const kept: Headers = [];
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index] as string;
    if (!FOR_SHARED_CACHES.test(name)) kept.push(name, headers[index + 1] as string);
  }
  kept.push('cache-control', value);
  return kept;
}

/** Keeps the copy in the caller's own cache, and from being shown to a later user of that browser or after a logout. */
function forCallerAlone(exchange: Exchange, status: number, headers: Headers, cacheControl: string): Headers {
  const kept = withCacheControl(headers, cacheControl);
  kept.push('vary', credentialHeaders(exchange));
  bindValidator(exchange, status, kept);
  return kept;
}

/** The service's response headers, changed so that no cache shows the response to anyone but its caller. */
export function limitCaching(exchange: Exchange, status: number, headers: Headers): Headers {
  if (exchange.isPrivate) return withCacheControl(headers, NEVER_STORED);
  if (exchange.route.auth === 'none') return headers;
  const directives = directivesOf(headers);
  const allowed = allowedBy(headers, directives);
  if (allowed === 'anyone') return headers;
  // An optional route's anonymous response is no secret, but a cache must not show it again after a login.
  if (!exchange.credential && !exchange.proof) return [...headers, 'vary', credentialHeaders(exchange)];
  if (allowed === 'browser') {
    const others = directives.filter((directive) => !SHARING_DIRECTIVE.test(directive));
    return forCallerAlone(exchange, status, headers, ['private', ...others].join(', '));
  }
  // `no-transform` is about proxies that compress, which would hold back a stream.
  const rest = directives.includes('no-transform') ? ', no-transform' : '';
  return !directives.includes('no-store') && isStaticFile(exchange, status, headers)
    ? forCallerAlone(exchange, status, headers, ALWAYS_REVALIDATED + rest)
    : withCacheControl(headers, NEVER_STORED + rest);
}
