/** SCIM 2.0 (RFC 7644): the addresses at which a directory provisions a realm's users and groups. */

import { promisify } from 'node:util';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { unroutedError } from '../http/allowed-methods.js';
import { queryOf } from '../http/form.js';
import { spellingsOf } from '../http/spellings.js';
import { takingTurns } from '../login/request-turns.js';
import { REALM } from '../login/server.js';
import { waitForTurn } from '../realms/limits/realm-turns.js';
import type { Realm } from '../realms/realm.js';
import type { Realms } from '../realms/registry/realms.js';
import { Failure } from '../telemetry/errors.js';
import { requireBoundedJson } from './bounded-json.js';
import { admit } from './caller.js';
import { resourceTypes, schemas, serviceProviderConfig } from './discovery.js';
import { BASE_PATH, type Endpoint, locationOf } from './endpoint.js';
import { MEDIA_TYPE, sendError, sendRefusal } from './errors.js';
import { groups } from './groups.js';
import { list, listResponse } from './listing.js';
import { Selection } from './selection.js';
import { users } from './users.js';
import type { Complex } from './values.js';

const ADMITTED = 'scimRealm';

const realmOf = (request: FastifyRequest): Realm => request.getDecorator<Realm>(ADMITTED);
const idOf = (request: FastifyRequest): string => (request.params as { id: string }).id;
const baseOf = (request: FastifyRequest): string => realmOf(request).issuer + BASE_PATH;

function notFound(what: string): never {
  throw new Failure('not-found', 'not_found', `There is no such ${what}.`);
}

function acceptOnlyJson(scope: FastifyInstance): void {
  const parseJson = promisify<FastifyRequest, string, unknown>(scope.getDefaultJsonParser('error', 'error'));
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser(
    ['application/scim+json', 'application/json'],
    { parseAs: 'string' },
    async (request: FastifyRequest, body: string) => {
      // A DELETE may name a type and have no body.
      if (body === '') return undefined;
      requireBoundedJson(body);
      return parseJson(request, body);
    },
  );
}

function addEndpoint<Item>(scope: FastifyInstance, endpoint: Endpoint<Item>): void {
  const { type } = endpoint;
  const [one, limit] = [`${type.endpoint}/:id`, { bodyLimit: endpoint.maxBodyBytes }];
  const show = async (request: FastifyRequest, item: Item): Promise<Complex> =>
    (await endpoint.show(realmOf(request), [item], new Selection(type, queryOf(request))))[0] as Complex;

  for (const all of spellingsOf(type.endpoint)) {
    scope.get(all, (request) => list(realmOf(request), endpoint, queryOf(request)));
    scope.post(all, limit, async (request, reply) => {
      const resource = await show(request, await endpoint.create(realmOf(request), request.body));
      reply.status(201).header('location', locationOf(realmOf(request), type, resource.id as string));
      return resource;
    });
  }
  scope.get(one, async (request) =>
    show(request, (await endpoint.find(realmOf(request), idOf(request))) ?? notFound(type.name)),
  );
  scope.put(one, limit, async (request) =>
    show(request, await endpoint.replace(realmOf(request), idOf(request), request.body)),
  );
  scope.patch(one, limit, async (request, reply) => {
    const item = await endpoint.patch(realmOf(request), idOf(request), request.body);
    return item === undefined ? reply.status(204).send() : show(request, item);
  });
  scope.delete(one, async (request, reply) => {
    await endpoint.delete(realmOf(request), idOf(request));
    return reply.status(204).send();
  });
}

function addDiscovery(scope: FastifyInstance): void {
  for (const path of spellingsOf('/ServiceProviderConfig')) {
    scope.get(path, async (request) => serviceProviderConfig(baseOf(request)));
  }
  for (const [name, describe] of Object.entries({ ResourceType: resourceTypes, Schema: schemas })) {
    for (const path of spellingsOf(`/${name}s`)) {
      scope.get(path, async (request) => listResponse(describe(baseOf(request))));
    }
    scope.get(
      `/${name}s/:id`,
      async (request) => describe(baseOf(request)).find(({ id }) => id === idOf(request)) ?? notFound(name),
    );
  }
}

export function addScim(server: FastifyInstance, realms: Realms): void {
  const addRoutes = async (scope: FastifyInstance): Promise<void> => {
    acceptOnlyJson(scope);
    scope.setErrorHandler(sendError);
    scope.decorateRequest(ADMITTED);
    // It runs before the body is read.
    scope.addHook('onRequest', async (request, reply) => {
      // Checking a token reads the database, and a stranger can ask for that.
      await waitForTurn((request.params as { realm: string }).realm);
      request.setDecorator(ADMITTED, await admit(realms, request));
      reply.type(MEDIA_TYPE);
    });
    scope.addHook('onRoute', (route) => {
      Object.assign(
        route,
        takingTurns(route.handler, (request) => `scim ${realmOf(request).name}`),
      );
    });
    addEndpoint(scope, users);
    addEndpoint(scope, groups);
    addDiscovery(scope);
    for (const path of ['/Bulk', '/Me', '/.search', '/Users/.search', '/Groups/.search']) {
      scope.all(path, (_request, reply) => sendRefusal(reply, 501, `${path} is not supported.`));
    }
    scope.all('/*', (request, reply) => sendError(unroutedError(request, reply), request, reply));
  };
  server.register(addRoutes, { prefix: REALM + BASE_PATH });
}
