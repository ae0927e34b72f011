/** Serves Keycloak's admin API under `/admin`. It has no rules of its own, and translates to Ballast's operations. */

import type { FastifyInstance } from 'fastify';
import { addToLog } from '../http/api-server.js';
import { spellingsOf } from '../http/spellings.js';
import { addRoute } from '../management/api.js';
import type { Credentials } from '../management/callers.js';
import type { Route } from '../management/route.js';
import { acceptOnlyJson } from '../management/server.js';
import { Failure } from '../telemetry/errors.js';
import { shareWithApps } from './cors.js';
import { sendError } from './errors.js';
import { ADMIN_PREFIX, adminRoute } from './route.js';

/** A 404 would tell a program such as Terraform that the thing has been deleted. */
const notImplemented: Route[] = (['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const).map((method) =>
  adminRoute({
    method,
    path: '/*',
    access: 'filtered',
    needs: 'outline:read',
    async handle({ request, reply }) {
      addToLog(request, { reason: 'not_implemented' });
      reply.status(501);
      const message = "Ballast does not have this call of Keycloak's admin API.";
      return { error: 'not_implemented', errorMessage: message, error_description: message };
    },
  }),
);

/** The public listener serves only the realms that ask for it. */
function requireTurnedOn(scope: FastifyInstance, { realms }: Credentials): void {
  scope.addHook('onRequest', async ({ params }) => {
    const { realm: name } = params as { realm?: string };
    if (name === undefined || (await realms?.getEnabled(name))?.settings.keycloakAdminApi) return;
    throw new Failure('not-found', 'admin_api_off', 'This realm does not have keycloakAdminApi turned on.');
  });
}

/** No credential would help, so the caller is told where the call works. Its body is not read. */
function refuseInPublic(scope: FastifyInstance, url: string, { method }: Route): void {
  const refuse = async (): Promise<never> => {
    const message = 'Only an operator can do this, on the management or the admin listener.';
    throw new Failure('forbidden', 'operators_only', message);
  };
  scope.route({ method, url, onRequest: refuse, handler: refuse });
}

export function addKeycloakAdminApi(server: FastifyInstance, routes: Route[], credentials: Credentials): void {
  server.register(async (scope) => {
    acceptOnlyJson(scope);
    // A credential's label is sent as plain text.
    scope.addContentTypeParser('text/plain', { parseAs: 'string' }, (_request, body, done) => done(null, body));
    scope.setErrorHandler(sendError);
    if (credentials.isPublic) requireTurnedOn(scope, credentials);
    if (credentials.isPublic && credentials.realms) shareWithApps(scope, credentials.realms);
    for (const route of routes) {
      for (const url of spellingsOf(ADMIN_PREFIX + route.path)) {
        if (credentials.isPublic && route.access === 'operators') refuseInPublic(scope, url, route);
        else addRoute(scope, url, route, credentials);
      }
    }
    for (const route of notImplemented) addRoute(scope, ADMIN_PREFIX + route.path, route, credentials);
  });
}
