import { LRUCache } from 'lru-cache';
import type { Route } from '../../config/route.js';
import { bearerToken } from '../../http/bearer.js';
import { API_KEY_PREFIX } from '../../link/contract.js';
import { originOf } from '../request/arrival.js';
import { withoutOwnCookies } from '../request/cookies.js';
import type { Exchange } from '../request/exchange.js';
import { isStripped } from '../routing/route-table.js';
import { limitCaching } from './caching.js';
import { addIdentityHeaders } from './identity-headers.js';
import { hasBoundValidator, unbindValidators } from './validators.js';

/** They describe one connection, not the message (RFC 9110, section 7.6.1). */
const HOP_BY_HOP = new Set([
  ...['connection', 'keep-alive', 'proxy-connection', 'te', 'trailer', 'transfer-encoding', 'upgrade'],
  ...['proxy-authenticate', 'proxy-authorization'],
]);

/** Names that services trust to tell who is calling. */
const NAMES_CALLER =
  /^(x-user(-.*)?|x-consumer.*|x-(auth-request|webauth|authenticated)-.*|(x-)?remote-(users?|user-.*|groups?|roles?|email|name|extra-.*)|x-forwarded-(user|email|groups|preferred-username|access-token)|x-(original|rewrite)-ur[il])$/;
/** Headers that say where a request came from, or that are meant for the gateway alone. */
const NOT_FOR_SERVICES =
  /^(x-forwarded-.*|forwarded|x-real-ip|x-request-id|x-refresh-token|x-ballast-.*|host|expect|proxy)$/;
/**
 * What a CDN or a proxy that ends TLS says of the caller: its address, the host that it asked for, its certificate or
 * its login. Many frameworks believe these before `X-Forwarded-For`.
 */
const FROM_PROXIES = new RegExp(
  `^(${[
    // The address and the host.
    '(.*-)?(client|connecting)-?ip(v6)?|cf-pseudo-ipv4|http-(x-)?forwarded(-for)?|forwarded-for|remote-(addr|host)',
    'x-(originating|remote|azure-socket|appengine-user)-?(ip|addr)|x-envoy-external-address|cloudfront-viewer-address',
    'x-forwarded|x-original-(forwarded-.*|host)|x-host',
    // The certificate.
    '(x-)?(ssl|m?tls)-.*|(.*-)?client-?cert.*|x-amzn-mtls-.*|cf-cert-.*',
    '(x-)?(client|cert)-(([si]-)?(dn|cn)|subject|issuer|serial|san|fingerprint|verify|verified)(-.*)?',
    // All of these, from the plug-ins of WebLogic and of WebSphere, whose names are such as `$WSRA`.
    'wl-proxy-.*|-ws[a-z]{2}',
    // The login.
    'tailscale-.*|ngrok-auth-.*|x-(authentik|vouch|pomerium-claim|appengine-user|ms-token)-.*|oidc-claim-.*',
    'shib-.*|sm-?user(dn)?|iv-(user|groups|creds)(-l)?|oam-remote-user',
    'x-amzn-oidc-.*|x-ms-client-principal.*|x-goog-authenticated-user-.*|cf-access-authenticated-user-.*',
  ].join('|')})$`,
);
const METHOD_OVERRIDE = /^x-(http-method(-override)?|method-override)$/;
/**
 * Replaced when a form is replayed, since they describe the redirect that brought the browser back and not the form.
 */
const REPLACED_IN_REPLAY = /^(content-.*|origin|referer|sec-fetch-site|if-.*)$/;

type Treatment = 'forward' | 'drop' | 'credential' | 'cookie' | 'override' | 'length' | 'proxied';

/** CGI and its heirs turn any punctuation in a name into `_`, so `X_User.Id` reaches them as `X-User-Id` does. */
function canonical(name: string): string {
  return name.toLowerCase().replace(/[^a-z\d]/g, '-');
}

export function overridesMethod(name: string): boolean {
  return METHOD_OVERRIDE.test(canonical(name));
}

function namedBy(connection: string | undefined): string[] {
  if (connection === undefined || connection === 'keep-alive') return [];
  return connection
    .toLowerCase()
    .split(',')
    .map((name) => name.trim());
}

/** Decides which of a caller's headers a service gets. */
export class HeaderRules {
  /**
   * The identity headers of all routes. Each is dropped everywhere, since its service may be behind a public route too.
   */
  readonly #routeHeaders: Set<string>;
  /** By the name as it was sent. Clients use few, so each is judged once. */
  readonly #judged = new LRUCache<string, { name: string; treatment: Treatment }>({
    max: 1000,
    memoMethod: (sent) => ({ name: sent.toLowerCase(), treatment: this.#judge(sent.toLowerCase()) }),
  });

  /** @param trustedHeaders In lower case. The operator's proxies set them, so they pass from there and from nowhere else. */
  constructor(
    routes: readonly Route[],
    private readonly trustedHeaders: readonly string[],
  ) {
    this.#routeHeaders = new Set(routes.flatMap(({ headers }) => Object.keys(headers)).map(canonical));
  }

  namesCaller(name: string): boolean {
    return NAMES_CALLER.test(canonical(name)) || this.#routeHeaders.has(canonical(name));
  }

  /** Whether only a proxy may set this header, and the operator has not listed it in `trustedHeaders`. */
  posesAsProxy(name: string): boolean {
    if (this.trustedHeaders.includes(name)) return false;
    const plain = canonical(name);
    return FROM_PROXIES.test(plain) || this.trustedHeaders.some((trusted) => canonical(trusted) === plain);
  }

  /**
   * Whether the service gets this header. It does get a scheme other than Bearer, and an API key that is not Ballast's.
   */
  keepsCredential(name: string, value: string, { route, credential, proof }: Exchange): boolean {
    if (name === 'x-api-key') return !value.startsWith(API_KEY_PREFIX);
    // With a valet key, the gateway does not check a bearer token. It is dropped, or the service would take it for
    // checked.
    return route.forwardToken && !proof?.valet ? credential === undefined : bearerToken(value) === undefined;
  }

  /** The caller's headers without the forged ones, and then the gateway's own, as names and values in turn. */
  forRequest(exchange: Exchange): string[] {
    const { request, arrival, route, body, id } = exchange;
    const { rawHeaders } = request;
    const hopNames = namedBy(request.headers.connection);
    const replayedType = body?.replayedType;
    const headers: string[] = [];
    for (let index = 0; index < rawHeaders.length; index += 2) {
      const { name, treatment } = this.#judged.memo(rawHeaders[index] as string);
      // Without the type that the gatekeeper checked, a service might read the body as a form.
      if (treatment === 'drop' || (hopNames.includes(name) && name !== 'content-type')) continue;
      if (replayedType !== undefined && REPLACED_IN_REPLAY.test(name)) continue;
      const value =
        treatment === 'cookie' ? withoutOwnCookies(rawHeaders[index + 1] as string) : (rawHeaders[index + 1] as string);
      if (treatment === 'forward' || this.#keeps(treatment, name, value, exchange)) headers.push(name, value);
    }
    if (replayedType !== undefined) {
      headers.push('content-type', replayedType, 'origin', originOf(arrival), 'sec-fetch-site', 'same-origin');
      headers.push('referer', originOf(arrival) + exchange.path);
    }
    headers.push('x-request-id', id, 'x-forwarded-for', arrival.forwardedFor);
    headers.push('x-forwarded-proto', arrival.scheme);
    if (arrival.knownHost !== undefined) headers.push('x-forwarded-host', arrival.knownHost);
    if (isStripped(route)) headers.push('x-forwarded-prefix', route.path);
    addIdentityHeaders(headers, exchange);
    return hasBoundValidator(exchange) ? unbindValidators(exchange, headers) : headers;
  }

  #keeps(treatment: Treatment, name: string, value: string, exchange: Exchange): boolean {
    if (treatment === 'cookie') return value !== '';
    if (treatment === 'length') return exchange.body === undefined;
    if (treatment === 'proxied') return exchange.arrival.isProxied;
    // A method override would get round the methods that a route or a valet key allows.
    if (treatment === 'override') return !exchange.route.methods && !exchange.proof?.valet;
    return this.keepsCredential(name, value, exchange);
  }

  #judge(name: string): Treatment {
    if (HOP_BY_HOP.has(name) || this.namesCaller(name)) return 'drop';
    if (this.trustedHeaders.includes(name)) return 'proxied';
    if (NOT_FOR_SERVICES.test(canonical(name)) || this.posesAsProxy(name)) return 'drop';
    if (name === 'authorization' || name === 'x-api-key') return 'credential';
    if (name === 'cookie') return 'cookie';
    if (name === 'content-length') return 'length';
    return overridesMethod(name) ? 'override' : 'forward';
  }
}

/** The head of a service's response, as the client gets it. */
export interface ResponseHead {
  headers: string[];
  length: number | undefined;
  isEventStream: boolean;
}

export function responseHead(exchange: Exchange, status: number, raw: Buffer[]): ResponseHead {
  const { id, addedHeaders, route } = exchange;
  let headers = ['x-request-id', id];
  let [length, hopNames, isEventStream]: [string | undefined, string[], boolean] = [undefined, [], false];
  for (let index = 0; index < raw.length; index += 2) {
    const name = (raw[index] as Buffer).toString('latin1').toLowerCase();
    const value = (raw[index + 1] as Buffer).toString('latin1');
    if (name === 'connection') hopNames = hopNames.concat(namedBy(value));
    if (name === 'content-type') isEventStream = value.toLowerCase().startsWith('text/event-stream');
    if (name === 'content-length') length = value;
    else if (HOP_BY_HOP.has(name) || name === 'x-request-id') continue;
    else if (!route.cors || !name.startsWith('access-control-')) headers.push(name, value);
  }
  if (hopNames.length > 0)
    headers = headers.filter((_, index, all) => !hopNames.includes(all[index - (index % 2)] as string));
  headers = limitCaching(exchange, status, headers);
  if (addedHeaders.length > 0) headers.push(...addedHeaders);
  // Last, because once Node knows the length it decodes a Content-Disposition as UTF-8, and then rejects it.
  if (length !== undefined) headers.push('content-length', length);
  return { headers, length: length === undefined ? undefined : Number(length), isEventStream };
}
