/** What a request for one of the gateway's own paths asks for. */

import { originOf } from '../request/arrival.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import { realmNameOf } from '../state/known-realms.js';
import type { OwnParts } from './own-parts.js';

/** The `returnTo` parameter, as a path on this origin. */
export function returnPath({ query, arrival }: Exchange): string | undefined {
  const asked = query.get('returnTo');
  if (asked === null) return undefined;
  const origin = originOf(arrival);
  const url = /[\p{Cc}\\]|%0[ad]/iu.test(asked) ? null : URL.parse(asked, origin);
  if (!url?.href.startsWith(`${origin}/`) || url.pathname.startsWith('//')) throw new Refusal('bad_return_address');
  return url.href.slice(origin.length);
}

/**
 * The realm that the `realm` parameter names, or else all realms of this host. Where a template's route serves many
 * realms on one host, only those for which the browser has a cookie count.
 */
export function realmsMeant(
  exchange: Exchange,
  { routes, realms, sessions }: OwnParts,
  withCookie = sessions.realmsWithCookie(exchange),
): string[] {
  const [asked, { hostname }] = [exchange.query.get('realm'), exchange.arrival];
  const candidates = asked === null ? [...withCookie].reverse() : [asked];
  const names = routes.routesOn(hostname).flatMap((route) => {
    if (typeof route.realm !== 'object') return route.realm ?? [];
    const byHost = realmNameOf(route, hostname);
    return (byHost === undefined ? candidates : [byHost]).filter((name) => {
      const realm = realms.find(name);
      return realm && realms.serves(route, hostname, realm);
    });
  });
  return [...new Set(names)].filter((name) => name === (asked ?? name));
}
