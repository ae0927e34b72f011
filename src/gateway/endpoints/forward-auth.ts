import { NEVER_STORED } from '../proxy/caching.js';
import { type HeaderRules, overridesMethod } from '../proxy/forwarded-headers.js';
import { addIdentityHeaders } from '../proxy/identity-headers.js';
import { withoutOwnCookies } from '../request/cookies.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';

/** Every answer has these, empty if need be, so that a proxy which copies them always overwrites a forged one. */
const ALWAYS_ANSWERED = [
  ...['x-user-id', 'x-user-realm', 'x-user-email', 'x-user-name', 'x-user-username', 'x-user-roles', 'x-user-groups'],
  'x-consumer',
];

/** What `X-Ballast-Proxy` may say, for proxies that need another answer than the usual one. */
const NAMED_PROXIES = ['nginx', 'nginx-again', 'traefik'] as const;

/** Makes the exchange describe the request that another proxy is asking about. */
export function adoptForwardedRequest(exchange: Exchange): void {
  // Only trusted proxies may ask, since the answer holds what only a service may know, such as a user's attributes.
  if (!exchange.arrival.isProxied) throw new Refusal('untrusted_proxy');
  const { 'x-forwarded-method': method, 'x-forwarded-uri': url, 'x-ballast-proxy': proxy } = exchange.request.headers;
  exchange.asker = NAMED_PROXIES.find((name) => name === proxy) ?? 'proxy';
  if (
    typeof method !== 'string' ||
    typeof url !== 'string' ||
    !/^[A-Z-]{1,20}$/.test(method) ||
    !/^\/[!-\xff]*$/.test(url)
  ) {
    throw new Refusal('bad_forward_auth');
  }
  exchange.method = method;
  exchange.setUrl(url);
}

/** Tells the proxy to go on, and with which headers. */
export function answerForwardAuth(exchange: Exchange, rules: HeaderRules): void {
  const { request, route } = exchange;
  // A proxy can overwrite headers that it knows by name, but cannot drop all that look like them.
  const isForged = (name: string): boolean =>
    rules.namesCaller(name)
      ? !ALWAYS_ANSWERED.includes(name)
      : rules.posesAsProxy(name) || (route.methods !== undefined && overridesMethod(name));
  const forged = Object.keys(request.headers).find(isForged);
  if (forged !== undefined) throw new Refusal('forged_header', { cause: forged });
  // nginx asks again only to fetch the reply for a request that was just refused. If every check passes this time, the
  // caller is told to try again.
  if (exchange.asker === 'nginx-again') throw new Refusal('try_again');

  const list: string[] = [];
  addIdentityHeaders(list, exchange);
  const headers = Object.fromEntries(
    [...ALWAYS_ANSWERED, ...route.userHeaders.map(([name]) => name)].map((name) => [name, '']),
  );
  for (let index = 0; index < list.length; index += 2) headers[list[index] as string] = list[index + 1] as string;
  const { authorization = '', cookie = '', 'x-api-key': apiKey = '' } = request.headers;
  const kept = (name: string, value: string): string => (rules.keepsCredential(name, value, exchange) ? value : '');
  const serviceCookies = withoutOwnCookies(cookie);
  const answer = {
    authorization: kept('authorization', authorization),
    ...headers,
    'x-api-key': kept('x-api-key', apiKey as string),
    'x-ballast-cookie': serviceCookies,
    // Traefik copies a header only under its own name.
    ...(exchange.asker !== 'nginx' && { cookie: serviceCookies }),
    // The gateway never sees the response, so it suggests the strictest caching. The proxy may know better.
    ...((exchange.isPrivate || exchange.credential || exchange.proof) && { 'x-ballast-cache-control': NEVER_STORED }),
  };
  // Traefik drops a listed header that the answer lacks, but passes an empty one on. A service could take that for a user.
  const isSent = ([, value]: [string, string]): boolean => value !== '' || exchange.asker !== 'traefik';
  exchange.send(200, Object.fromEntries(Object.entries(answer).filter(isSent)));
}
