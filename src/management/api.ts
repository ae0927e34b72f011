/** Serves routes under `/api/v1`. Each request is admitted, waits for its turn, is checked, and only then handled. */

import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { addToLog } from '../http/api-server.js';
import { takingTurns } from '../login/request-turns.js';
import { actingAs } from '../realms/realm.js';
import { admit, type Credentials } from './callers.js';
import { parse, requireBounded } from './input.js';
import { API_PREFIX, describeApi } from './openapi.js';
import type { ApiCaller, Call, Route } from './route.js';
import { MAX_BODY_BYTES } from './server.js';

/**
 * Operators queue apart from a realm's admins, so that they can always stop a realm that floods the API. Outside a
 * realm's path, an admin's calls count for the first realm that they manage.
 */
function laneOf(route: Route, { readsAll, adminOf, own }: ApiCaller, realm: string | undefined): string {
  return JSON.stringify([readsAll ? 'operators' : 'admins', realm ?? own?.realm ?? adminOf[0], route.isSlow]);
}

export function addRoute(server: FastifyInstance, url: string, route: Route, credentials: Credentials): void {
  const callers = new WeakMap<FastifyRequest, ApiCaller>();
  const realmIn = ({ params }: FastifyRequest): string | undefined => (params as { realm?: string }).realm;

  async function handle(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const { params } = request;
    const caller = callers.get(request) as ApiCaller;
    requireBounded(request.body, caller.isOperator);
    const name = route.withoutRealm ? undefined : realmIn(request);
    if (name !== undefined && route.catchesUp) await (await credentials.realms?.get(name))?.store.catchUp();
    const found = name === undefined ? undefined : await credentials.realms?.get(name);
    const realm = found && actingAs(found, caller.actor);
    const query = route.query && parse(route.query, request.query);
    const body = route.body && !route.checksBody ? parse(route.body, request.body) : undefined;
    const result = await route.handle({ params, query, body, caller, realm, request, reply } as Call);
    if (route.streams) return reply;
    if (!route.reply) return reply.status(204).send();
    if (route.creates && route.method === 'POST') reply.status(201);
    return result;
  }

  server.route({
    method: route.method,
    url,
    bodyLimit: route.maxBodyBytes ?? MAX_BODY_BYTES,
    async onRequest(request) {
      const caller = await admit(request, route, credentials);
      if (caller.actor.id) addToLog(request, { operatorId: caller.actor.id });
      callers.set(request, caller);
    },
    // The battery's switch waits for nothing.
    ...(route.access === 'emergency'
      ? { handler: handle }
      : takingTurns(handle, (request) => laneOf(route, callers.get(request) as ApiCaller, realmIn(request)))),
  });
}

export function addApi(server: FastifyInstance, routes: Route[], credentials: Credentials): void {
  for (const route of routes) addRoute(server, API_PREFIX + route.path, route, credentials);
  let document: object | undefined;
  server.get(`${API_PREFIX}/openapi.json`, async () => {
    document ??= describeApi(routes);
    return document;
  });
}
