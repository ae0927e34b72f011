import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import proxyAddress from '@fastify/proxy-addr';
import ipaddr from 'ipaddr.js';
import { dropForwardedPorts } from '../../http/forwarded-for.js';
import { Refusal } from './refusal.js';

/** No label is empty: `admin.example..` would miss its host's routes here, and could still reach that host's app. */
const HOST = /^((?:[\w-]{1,63}\.){0,126}[\w-]{1,63}|\[[\da-f:.]{2,45}\])\.?(:\d{1,5})?$/;

/** Where a request came from, and the address that its sender used. */
export interface Arrival {
  ip: string;
  /** The client, and then each trusted proxy. */
  forwardedFor: string;
  scheme: string;
  /** With the port, if one was given. */
  host: string;
  hostname: string;
  /** What services are told, since they build links from it: `host` if the config names it, or else the default host. */
  knownHost: string | undefined;
  /** Whether the host is in `gateway.origins`. Only then may a browser be sent back to it. */
  isListed: boolean;
  /** Whether it came through one of `trustedProxies`. */
  isProxied: boolean;
  /** `cookie.domain`, if that covers the host. */
  cookieDomain: string | undefined;
  /** The host and the address, as JSON for the log. */
  logFields: string;
}

export function originOf({ scheme, host }: Arrival): string {
  return `${scheme}://${host}`;
}

/** What a limit by address counts as one caller. With IPv6 that is a /64, since one machine may have all of it. */
export function networkOf({ ip }: Arrival): string {
  if (!ip.includes(':') || !ipaddr.isValid(ip)) return ip.slice(0, 64);
  const address = ipaddr.process(ip);
  return address instanceof ipaddr.IPv6 ? address.parts.slice(0, 4).join(':') : address.toString();
}

/** In a list, the last item is the one that the nearest proxy wrote. */
function lastOf(header: string | string[] | undefined): string | undefined {
  return header?.toString().split(',').at(-1)?.trim().toLowerCase() || undefined;
}

/** Gives nothing for a malformed host. */
function parseHost(text: string): Pick<Arrival, 'host' | 'hostname'> | undefined {
  const [, hostname, port = ''] = HOST.exec(text) ?? [];
  return hostname === undefined
    ? undefined
    : { hostname, host: port === ':80' || port === ':443' ? hostname : hostname + port };
}

/** Decides what to believe about a request's origin. */
export class Arrivals {
  /** The schemes that each listed host is served with. A wildcard is kept as `*.rest`. */
  readonly #schemes = new Map<string, string[]>();
  /**
   * What services are told in place of an unknown host. It is a host with no routes of its own. Otherwise a request for
   * an unknown host could make a service show that host's pages without passing that host's routes.
   */
  readonly #defaultHost: string | undefined;
  readonly #isTrusted: ((address: string, hop: number) => boolean) | undefined;
  readonly #last = new WeakMap<Socket, { claims: string | undefined; arrival: Arrival }>();

  constructor(
    origins: readonly string[],
    trustedProxies: string[],
    private readonly hasRoutes: (hostname: string) => boolean,
    private readonly cookieDomain?: string,
  ) {
    for (const { host, protocol } of origins.map((origin) => new URL(origin))) {
      this.#schemes.set(host, [...(this.#schemes.get(host) ?? []), protocol.slice(0, -1)]);
    }
    this.#defaultHost = origins
      .map((origin) => new URL(origin))
      .find(({ hostname }) => !hostname.startsWith('*') && !hasRoutes(hostname))?.host;
    this.#isTrusted = trustedProxies.length > 0 ? proxyAddress.compile(trustedProxies) : undefined;
  }

  /**
   * The requests of one connection nearly always have the same host and forwarding headers, so the last result is
   * reused.
   */
  read(request: IncomingMessage, isForwardAuth: boolean): Arrival {
    const { headers, socket } = request;
    const claims = this.#isTrusted
      ? `${headers.host}\n${headers['x-forwarded-for']}\n${headers['x-forwarded-proto']}\n${headers['x-forwarded-host']}\n${isForwardAuth}`
      : headers.host;
    const last = this.#last.get(socket);
    if (last && last.claims === claims) return last.arrival;
    const arrival = this.#judge(request, isForwardAuth);
    this.#last.set(socket, { claims, arrival });
    return arrival;
  }

  #schemesOf(host: string): string[] | undefined {
    return this.#schemes.get(host) ?? this.#schemes.get(`*${host.slice(host.indexOf('.'))}`);
  }

  #judge(request: IncomingMessage, isForwardAuth: boolean): Arrival {
    const { headers } = request;
    const peer = request.socket.remoteAddress ?? '';
    const trust = this.#isTrusted?.(peer, 0) ? this.#isTrusted : undefined;
    if (trust) dropForwardedPorts(request);
    const chain = trust && proxyAddress.all(request, trust).reverse();
    const claimedScheme =
      'encrypted' in request.socket || (trust && lastOf(headers['x-forwarded-proto']) === 'https') ? 'https' : 'http';
    const direct = parseHost(headers.host?.toLowerCase() ?? '');
    const forwardedHost = trust && lastOf(headers['x-forwarded-host']);
    const claimed = forwardedHost === undefined ? direct : parseHost(forwardedHost);
    if (!claimed) throw new Refusal('bad_request');
    // A proxy may pass on its caller's X-Forwarded-Host, so `Host` is the fallback. Not so under forward-auth, where
    // the proxy sets X-Forwarded-Host itself and `Host` is not the caller's.
    const hosts = direct && !isForwardAuth ? [claimed, direct] : [claimed];
    const known = hosts.find(({ host, hostname }) => this.#schemesOf(host) || this.hasRoutes(hostname));
    const { host, hostname } = known ?? claimed;
    const schemes = this.#schemesOf(host);
    const ip = chain?.[0] ?? peer;
    return {
      ip,
      logFields: JSON.stringify({ host, ip }).slice(1, -1),
      forwardedFor: chain?.join(', ') ?? peer,
      scheme: !schemes || schemes.includes(claimedScheme) ? claimedScheme : (schemes[0] as string),
      host,
      hostname,
      knownHost: known?.host ?? this.#defaultHost,
      isListed: schemes !== undefined,
      isProxied: trust !== undefined,
      cookieDomain:
        this.cookieDomain && `.${hostname}`.endsWith(`.${this.cookieDomain}`) ? this.cookieDomain : undefined,
    };
  }
}
