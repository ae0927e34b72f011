import type { FastifyReply } from 'fastify';
import { patternsMatching } from '../config/origins.js';
import type { RequestContext } from '../login/request-context.js';
import { allowsOrigin, type Client } from '../realms/clients/clients.js';
import { isUnavailable } from '../telemetry/errors.js';

export function allowOrigin(reply: FastifyReply, origin: string): FastifyReply {
  // `keycloak-js` sends its cookies along. None of these endpoints reads one.
  return reply
    .header('access-control-allow-origin', origin)
    .header('access-control-allow-credentials', 'true')
    .header('access-control-expose-headers', 'WWW-Authenticate, Retry-After')
    .header('vary', 'Origin');
}

/** Once the client is known, only its own origins may read the response. This undoes `shareWithAnyClient` for others. */
export function shareWithClient({ realm, request, reply }: RequestContext, client: Client): void {
  const { origin } = request.headers;
  if (origin === undefined) return;
  if (allowsOrigin(client, patternsMatching(origin, realm.issuer))) allowOrigin(reply, origin);
  else reply.removeHeader('access-control-allow-origin').removeHeader('access-control-allow-credentials');
}

/** Lets the request's origin read the response if any client allows that origin, and says whether one does. */
async function shareIfAllowed({ realm, request, reply }: RequestContext): Promise<boolean> {
  const { origin } = request.headers;
  if (origin === undefined || !(await realm.clients.allowOrigin(patternsMatching(origin, realm.issuer)))) return false;
  allowOrigin(reply, origin);
  return true;
}

/** As `shareIfAllowed`, but an outage only leaves the headers out, since the request may not need the database. */
export function shareWithAnyClient(context: RequestContext): Promise<boolean> {
  return shareIfAllowed(context).catch((error) => {
    if (isUnavailable(error)) return false;
    throw error;
  });
}

/** A browser refuses `*` for a request that carries cookies, so a client's own origin is named. Says whether it was. */
export async function shareWithEveryone(context: RequestContext): Promise<{ isNamed: boolean }> {
  const isNamed = await shareWithAnyClient(context);
  if (!isNamed) context.reply.header('access-control-allow-origin', '*').header('vary', 'Origin');
  return { isNamed };
}

export async function preflight(context: RequestContext): Promise<FastifyReply> {
  await shareIfAllowed(context);
  return allowMethodsAndHeaders(context.reply);
}

/** An app that adds a header to all its calls sends a preflight even for a public document. */
export async function publicPreflight(context: RequestContext): Promise<FastifyReply> {
  await shareWithEveryone(context);
  return allowMethodsAndHeaders(context.reply);
}

export function allowMethodsAndHeaders(reply: FastifyReply, methods = 'GET, POST'): FastifyReply {
  // A DPoP proof is ignored. Its sender gets a bearer token, as RFC 9449, section 5 allows.
  return reply
    .header('access-control-allow-methods', methods)
    .header('access-control-allow-headers', 'Authorization, Content-Type, Accept, X-Requested-With, DPoP')
    .header('access-control-max-age', '3600')
    .status(204)
    .send();
}
