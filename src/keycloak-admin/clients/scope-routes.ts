/** Client scopes, and which of them a client has, or a new client gets. */
import type { ScopeUse } from '../../config/resources/original.js';
import { scopeNamesIn, showClient } from '../../keycloak/show/client.js';
import { allScopes, originalOf, scopesNamed, showClientScope } from '../../keycloak/show/client-scope.js';
import type { Route } from '../../management/route.js';
import { mapInSlices } from '../../queues/time-slice.js';
import { Failure } from '../../telemetry/errors.js';
import { adminRoute, Created, REALM } from '../route.js';
import { scopeBody } from './bodies.js';
import { CLIENT, clientAt, reading, SCOPE, scopeAt, writing } from './finding.js';
import { createScope, deleteScope, setClientScope, setForNewClients, updateScope } from './scope-edits.js';

const NOT_FOUND = 'Client scope not found';

const ownRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: `${REALM}/client-scopes`,
    handle: (call) =>
      reading(call, async ({ resources }) =>
        mapInSlices(await allScopes(resources), async (scope) => showClientScope(scope)),
      ),
  }),
  adminRoute({
    method: 'POST',
    path: `${REALM}/client-scopes`,
    body: scopeBody,
    handle: (call) => writing(call, async (editing) => new Created((await createScope(editing, call.body)).uid)),
  }),
  adminRoute({
    method: 'GET',
    path: SCOPE,
    handle: (call) => reading(call, async ({ resources }) => showClientScope(await scopeAt(resources, call.params.id))),
  }),
  adminRoute({
    method: 'PUT',
    path: SCOPE,
    body: scopeBody,
    handle: (call) =>
      writing(call, async (editing) =>
        updateScope(editing, await scopeAt(editing.resources, call.params.id), call.body),
      ),
  }),
  adminRoute({
    method: 'DELETE',
    path: SCOPE,
    handle: (call) =>
      writing(call, async (editing) => deleteScope(editing, await scopeAt(editing.resources, call.params.id))),
  }),
];

function routesOfClient(use: ScopeUse): Route[] {
  const path = `${CLIENT}/${use}-client-scopes` as const;
  const change = (method: 'PUT' | 'DELETE'): Route =>
    adminRoute({
      method,
      path: `${path}/:scopeId`,
      handle: (call) =>
        writing(call, async (editing) => {
          const client = await clientAt(editing.resources, call.params.id);
          const scope = await scopeAt(editing.resources, call.params.scopeId, NOT_FOUND);
          const hasIt = Object.values(scopeNamesIn(client.settings)).flat().includes(scope.name);
          // As in Keycloak: either path takes a scope away, and one that the client has stays in its list.
          if (method === 'DELETE') return hasIt ? setClientScope(editing, client, scope.name, undefined) : undefined;
          if (hasIt || originalOf(scope).protocol !== showClient(client).protocol) return;
          return setClientScope(editing, client, scope.name, use);
        }),
    });
  const list = adminRoute({
    method: 'GET',
    path,
    handle: (call) =>
      reading(call, async ({ resources }) => {
        const names = scopeNamesIn((await clientAt(resources, call.params.id)).settings)[use];
        return (await scopesNamed(resources, names)).map(({ uid, name }) => ({ id: uid, name }));
      }),
  });
  return [list, change('PUT'), change('DELETE')];
}

function routesOfRealm(use: ScopeUse): Route[] {
  const path = `${REALM}/default-${use}-client-scopes` as const;
  const change = (method: 'PUT' | 'DELETE'): Route =>
    adminRoute({
      method,
      path: `${path}/:scopeId`,
      needs: 'clients:write',
      handle: (call) =>
        writing(call, async (editing) => {
          const scope = await scopeAt(editing.resources, call.params.scopeId, NOT_FOUND);
          const had = originalOf(scope).forNewClients;
          if (method === 'PUT' && had && had !== use) {
            throw new Failure(
              'conflict',
              'in_use',
              `New clients get this scope as a ${had} one. Take it from that list first.`,
            );
          }
          return setForNewClients(editing, scope, method === 'PUT' ? use : undefined);
        }),
    });
  const list = adminRoute({
    method: 'GET',
    path,
    needs: 'clients:read',
    handle: (call) =>
      reading(call, async ({ resources }) =>
        (await allScopes(resources)).flatMap((scope) => {
          const { protocol, forNewClients } = originalOf(scope);
          return forNewClients === use ? { id: scope.uid, name: scope.name, protocol } : [];
        }),
      ),
  });
  return [list, change('PUT'), change('DELETE')];
}

export const scopeRoutes: Route[] = [
  ...ownRoutes,
  ...(['default', 'optional'] as const).flatMap((use) => [...routesOfClient(use), ...routesOfRealm(use)]),
];
