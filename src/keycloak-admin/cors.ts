/**
 * Lets single-page apps call the admin API. A preflight has no token, so it cannot tell which client asks. `admit` then
 * refuses a call from an origin that the token's own client does not allow.
 */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { patternsMatching } from '../config/origins.js';
import { allowMethodsAndHeaders, allowOrigin } from '../oidc/cors.js';
import type { Realms } from '../realms/registry/realms.js';
import { ADMIN_PREFIX, REALM } from './route.js';

/** Outside a realm's path there are no clients to ask. A page without a token of its own reads only refusals there. */
async function isKnown(realms: Realms, { params }: FastifyRequest, origin: string): Promise<boolean> {
  const { realm: name } = params as { realm?: string };
  if (name === undefined) return origin !== 'null';
  const { clients, issuer } = await realms.get(name);
  return clients.allowOrigin(patternsMatching(origin, issuer));
}

export function shareWithApps(scope: FastifyInstance, realms: Realms): void {
  scope.addHook('onRequest', async (request, reply) => {
    const { origin } = request.headers;
    if (origin === undefined || !(await isKnown(realms, request, origin))) return;
    allowOrigin(reply, origin).header('access-control-expose-headers', 'Location, WWW-Authenticate, Retry-After');
  });
  for (const path of ['/*', REALM, `${REALM}/*`]) {
    scope.options(ADMIN_PREFIX + path, (_request, reply) => allowMethodsAndHeaders(reply, 'GET, POST, PUT, DELETE'));
  }
}
