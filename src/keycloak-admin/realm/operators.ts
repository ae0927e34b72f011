/** The calls that only an operator can make. `server.ts` keeps them off the public listener. */
import { addToLog } from '../../http/api-server.js';
import type { Route } from '../../management/route.js';
import type { Realms } from '../../realms/registry/realms.js';
import { removeRealm } from '../../realms/setup/remove-realm.js';
import { adminRoute, Created, REALM } from '../route.js';
import { sentBody } from '../translation.js';
import { createRealm } from './create-realm.js';

export function operatorRoutes(realms: Realms): Route[] {
  return [
    adminRoute({
      method: 'POST',
      path: '/realms',
      access: 'operators',
      body: sentBody,
      isSlow: true,
      async handle({ caller, body, request, reply }) {
        const { name, blockers } = await createRealm(realms, caller.actor, body);
        const notes = blockers.filter((code) => code !== 'no_users' && code !== 'realm_disabled');
        if (notes.length > 0) {
          addToLog(request, { notes });
          reply.header('ballast-warning', `an import would report ${notes.join(', ')}`);
        }
        return new Created(name);
      },
    }),
    adminRoute({
      method: 'DELETE',
      path: REALM,
      access: 'operators',
      withoutRealm: true,
      isSlow: true,
      async handle({ params, caller: { actor }, request }) {
        // Keycloak asks for no confirmation, so its clients cannot give one.
        const notes = await removeRealm(realms, params.realm, { withUsers: true, option: '', actor });
        if (notes.length > 0) addToLog(request, { notes: notes.map(({ message }) => message) });
      },
    }),
  ];
}
