/**
 * Guards against SSRF: an address that a tenant entered must not reach the network behind Ballast. The guard checks the
 * very IP addresses that a socket connects to, so a name gains nothing by resolving differently the second time.
 */

import { isIP, type LookupFunction } from 'node:net';
import { promisify } from 'node:util';
import ipaddr from 'ipaddr.js';
import { CallFault } from './call-fault.js';
import { lookupFor, sharedLookup } from './lookup.js';

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
/** Azure's host agent, which has an address from the public range. */
const WIRE_SERVER = '168.63.129.16';

/** Without a guard, any address may be reached. `allow` has the private ranges that the realm may reach. */
export type Guard = { realm: string; allow: readonly string[] } | undefined;

export function guardOf(
  item: { publicOnly?: boolean | undefined },
  { name, settings }: { name: string; settings: { outbound?: { allow: string[] } } },
): Guard {
  return item.publicOnly ? { realm: name, allow: settings.outbound?.allow ?? [] } : undefined;
}

export function mayReach(text: string, allowed: readonly string[]): boolean {
  const address = ipaddr.process(text);
  const isIn = ([first, bits]: typeof GLOBAL_IPV6): boolean =>
    first.kind() === address.kind() && address.match(first, bits);
  const isPublic = address.kind() === 'ipv4' ? String(address) !== WIRE_SERVER : isIn(GLOBAL_IPV6);
  if (isPublic && address.range() === 'unicast') return true;
  return allowed.some((range) =>
    isIn(ipaddr.parseCIDR(range.includes('/') ? range : `${range}/${isIP(range) === 4 ? 32 : 128}`)),
  );
}

/** The message leaves out the IP address, or a tenant could learn what internal names resolve to. */
function blocked(): CallFault {
  return new CallFault('blocked', "the address is neither public nor in the realm's outbound.allow");
}

function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

/** Checks a host that is an IP address. A socket does not look those up, so `guardedLookup` would never see them. */
export function requireReachable(host: string, guard: Guard): void {
  const bare = withoutBrackets(host);
  if (guard && isIP(bare) && !mayReach(bare, guard.allow)) throw blocked();
}

export function guardedLookup(guard: Guard): LookupFunction {
  if (!guard) return sharedLookup;
  const lookup = lookupFor(guard.realm);
  return (hostname, options, done) =>
    lookup(hostname, { all: true }, (error, found) => {
      const reachable = typeof found === 'string' ? [] : found.filter(({ address }) => mayReach(address, guard.allow));
      const [first] = reachable;
      if (!first) done(error ?? blocked(), '');
      else if (options.all) done(null, reachable);
      else done(null, first.address, first.family);
    });
}

/** What the guard would say of a call to the host now. It connects to nothing. */
export async function judgeHost(host: string, guard: Guard): Promise<'reachable' | 'blocked' | 'unresolved'> {
  try {
    requireReachable(host, guard);
    if (!isIP(withoutBrackets(host))) await promisify(guardedLookup(guard))(host, {});
    return 'reachable';
  } catch (error) {
    return error instanceof CallFault ? 'blocked' : 'unresolved';
  }
}
