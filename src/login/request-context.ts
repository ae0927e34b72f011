import type { FastifyReply, FastifyRequest, RouteHandlerMethod } from 'fastify';
import ipaddr from 'ipaddr.js';
import { DAY, SECOND } from '../config/values.js';
import type { Connectors } from '../connectors/connectors.js';
import { isCrossOrigin } from '../http/cross-site.js';
import { actorOf } from '../realms/audit/events.js';
import type { User } from '../realms/kinds/users.js';
import { actingAs, type Realm } from '../realms/realm.js';
import type { Realms } from '../realms/registry/realms.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import type { Actor } from '../store/actor.js';
import { Failure, isUnavailable } from '../telemetry/errors.js';
import type { Demand } from './demand.js';

export interface IdentityParts {
  realms: Realms;
  connectors: Connectors;
}

export type ProtocolName = 'oidc' | 'device' | 'saml';

/** How an action that an app asked for has ended, in the words of Keycloak's `kc_action_status`. */
export type ActionStatus = 'success' | 'cancelled' | 'error';

/** What has happened on the pages, by the time that they hand a request back to its protocol. */
export interface Interlude {
  /** What a login there had to meet. */
  demand?: Demand | undefined;
  actionStatus?: ActionStatus | undefined;
}

/** What the pages need of a protocol, whose requests wait for a login. */
export interface WaitingRequests {
  /** Carries on with a request: after a login just now, or else from its start. */
  resume(context: RequestContext, request: string, signedIn?: SignedIn, interlude?: Interlude): Promise<FastifyReply>;
  /** Where the app that sent the request can be entered anew, if it has such an address. */
  homeOf?(realm: Realm, request: string): Promise<string | undefined>;
}

/** One request to an enabled realm. */
export interface RequestContext {
  realm: Realm;
  connectors: Connectors;
  requestsOf(protocol: ProtocolName): WaitingRequests;
  request: FastifyRequest;
  reply: FastifyReply;
}

export type ContextHandler = (context: RequestContext) => unknown;

export interface ContextOptions {
  /** Whether a request begins a login or tries one. It counts as an unavailable one if its realm cannot be loaded. */
  isLogin?(request: FastifyRequest): boolean;
}

export const LOGIN: ContextOptions = { isLogin: () => true };

/**
 * HSTS covers every port of a host. So it is not sent if the issuer has a port, since other services may share that
 * host's name.
 */
const OWNS_HTTPS_HOST = /^https:\/\/[^/:]+\//;
const ONLY_HTTPS = `max-age=${(365 * DAY) / SECOND}`;

const withContext = new WeakMap<FastifyRequest, RequestContext>();

export function contextOf(request: FastifyRequest): RequestContext | undefined {
  return withContext.get(request);
}

/** Makes a route's handler, for a path with a `:realm` in it. */
export function inRealm(
  { realms, connectors, requestsOf }: IdentityParts & Pick<RequestContext, 'requestsOf'>,
  handle: ContextHandler,
  { isLogin }: ContextOptions = {},
): RouteHandlerMethod {
  return async (request, reply) => {
    const realm = await realms.getEnabled((request.params as { realm: string }).realm).catch((error) => {
      if (isUnavailable(error) && isLogin?.(request)) realms.audit.countOutage();
      throw error;
    });
    if (OWNS_HTTPS_HOST.test(realm.issuer)) reply.header('strict-transport-security', ONLY_HTTPS);
    const visitor: Actor = {
      type: 'visitor',
      ip: request.ip,
      userAgent: request.headers['user-agent'],
      requestId: request.id,
    };
    const context = { realm: actingAs(realm, visitor), connectors, requestsOf, request, reply };
    withContext.set(request, context);
    return handle(context);
  };
}

/** From here on, what the request changes is recorded as this user's own doing. */
export function actAs(context: RequestContext, user: User): void {
  context.realm = actingAs(context.realm, { ...context.realm.store.actor, ...actorOf(user) });
}

/** Who is making a login attempt. */
export function callerOf({ request, reply }: RequestContext): {
  ip: string;
  userAgent: string | undefined;
  hangUp: AbortSignal;
} {
  const controller = new AbortController();
  const hangUp = (): void => {
    if (!reply.raw.writableEnded) controller.abort(new Failure('invalid', 'hung_up', 'The caller stopped waiting.'));
  };
  if (reply.raw.destroyed) hangUp();
  reply.raw.on('close', hangUp);
  return { ip: request.ip, userAgent: request.headers['user-agent'], hangUp: controller.signal };
}

/** The caller's address as throttles count it. One customer of IPv6 has a whole /64. */
export function sourceOf({ request: { ip } }: RequestContext): string {
  const address = ipaddr.isValid(ip) ? ipaddr.process(ip) : undefined;
  return address instanceof ipaddr.IPv6 ? address.parts.slice(0, 4).join(':') : String(address);
}

const NEARBY = ['loopback', 'private', 'uniqueLocal', 'linkLocal', 'carrierGradeNat'];

/**
 * The caller's address for a limit that blocks callers, or nothing for a private or loopback address. Such an address
 * may be a proxy that `trustedProxies` does not list, and then one stranger could use up everybody's allowance.
 */
export function publicSourceOf(context: RequestContext): string | undefined {
  const { ip } = context.request;
  return ipaddr.isValid(ip) && !NEARBY.includes(ipaddr.process(ip).range()) ? sourceOf(context) : undefined;
}

export function isForeignForm({ realm, request }: RequestContext): boolean {
  return isCrossOrigin(request.headers, new URL(realm.issuer).origin);
}

export function requireOwnForm(context: RequestContext): void {
  if (isForeignForm(context)) throw new Failure('invalid', 'foreign_form', 'This form was sent from another site.');
}
