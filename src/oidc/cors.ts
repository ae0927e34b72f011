import type { FastifyReply } from 'fastify';
import type { RequestContext } from '../login/request-context.js';
import type { Client } from '../realms/clients.js';
import type { Realm } from '../realms/realm.js';
import { AllowedOrigins } from '../realms/redirects.js';

function allowOrigin(reply: FastifyReply, origin: string): FastifyReply {
  // `keycloak-js` sends its cookies along. None of these endpoints reads one.
  return reply
    .header('access-control-allow-origin', origin)
    .header('access-control-allow-credentials', 'true')
    .header('access-control-expose-headers', 'WWW-Authenticate, Retry-After')
    .header('vary', 'Origin');
}

/** Worked out once for each client, and for each loaded realm. */
const allowedOrigins = new WeakMap<Realm['clients'] | Client, AllowedOrigins>();

/**
 * Lets the calling page read the response if its origin is one of the client's. With no `client`, any client's origin
 * is allowed.
 */
export function shareWith({ realm, request, reply }: RequestContext, client?: Client): void {
  const { origin } = request.headers;
  if (origin === undefined) return;
  let allowed = allowedOrigins.get(client ?? realm.clients);
  if (!allowed) {
    const clients = client ? [client] : [...realm.clients.values()].filter(({ enabled }) => enabled);
    allowed = new AllowedOrigins(clients, realm.issuer);
    allowedOrigins.set(client ?? realm.clients, allowed);
  }
  if (allowed.has(origin)) {
    allowOrigin(reply, origin);
  } else {
    reply.removeHeader('access-control-allow-origin').removeHeader('access-control-allow-credentials');
  }
}

/**
 * Allows every origin. A browser refuses `*` for a request that carries cookies, so a client's origin is named instead,
 * and `isNamed` says so.
 */
export function shareWithEveryone(context: RequestContext): { isNamed: boolean } {
  const { reply } = context;
  shareWith(context);
  const isNamed = reply.hasHeader('access-control-allow-origin');
  if (!isNamed) reply.header('access-control-allow-origin', '*').header('vary', 'Origin');
  return { isNamed };
}

export function preflight(context: RequestContext): FastifyReply {
  shareWith(context);
  return allowMethodsAndHeaders(context.reply);
}

/** An app that adds a header to all its calls sends a preflight even for a public document. */
export function publicPreflight(context: RequestContext): FastifyReply {
  shareWithEveryone(context);
  return allowMethodsAndHeaders(context.reply);
}

function allowMethodsAndHeaders(reply: FastifyReply): FastifyReply {
  // A DPoP proof is ignored. Its sender gets a bearer token, as RFC 9449, section 5 allows.
  return reply
    .header('access-control-allow-methods', 'GET, POST')
    .header('access-control-allow-headers', 'Authorization, Content-Type, Accept, X-Requested-With, DPoP')
    .header('access-control-max-age', '3600')
    .status(204)
    .send();
}
