import { clientUids, showSessions } from '../../keycloak/show/session.js';
import { shownScopes } from '../../login/scope-texts.js';
import type { Route } from '../../management/route.js';
import { raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { endLastingAccess, lastingAccessOf } from '../../realms/sessions/lasting-access.js';
import { allSessions, endSession, findLiveSession } from '../../realms/sessions/sessions.js';
import { readResources } from '../../realms/setup/edit.js';
import { getUser } from '../../realms/users/users.js';
import { Failure } from '../../telemetry/errors.js';
import { clientAt, unknownClient } from '../clients/finding.js';
import { adminRoute, REALM } from '../route.js';
import { USER } from './paths.js';

const NO_CLIENT = 'Client not found';

export const sessionRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: `${USER}/sessions`,
    async handle({ realm, params }) {
      const user = await getUser(realm, params.id);
      const sessions = (await allSessions(realm, user)).filter(({ start }) => start.offlineFrom === undefined);
      return showSessions(realm, user, sessions);
    },
  }),
  adminRoute({
    method: 'GET',
    path: `${USER}/offline-sessions/:clientUid`,
    async handle({ realm, params }) {
      const user = await getUser(realm, params.id);
      const client = await readResources(realm, (resources) => clientAt(resources, params.clientUid, NO_CLIENT));
      const access = (await lastingAccessOf(realm, user)).find(({ clientId }) => clientId === client.name);
      return showSessions(realm, user, access?.offlineSessions ?? []);
    },
  }),
  adminRoute({
    method: 'POST',
    path: `${USER}/logout`,
    async handle({ realm, params }) {
      const user = await getUser(realm, params.id);
      await realm.store.transact((transaction) => raiseUserEpoch(transaction, user.id));
    },
  }),
  adminRoute({
    method: 'DELETE',
    path: `${REALM}/sessions/:id`,
    // An offline session has an id of its own, so `isOffline` tells nothing new.
    handle: ({ realm, params }) =>
      realm.store.transact(async (transaction) => {
        if (!(await findLiveSession(realm, transaction, params.id))) {
          throw new Failure('not-found', 'unknown_session', 'The realm has no such session.');
        }
        await endSession(transaction, params.id);
      }),
  }),
  adminRoute({
    method: 'GET',
    path: `${USER}/consents`,
    async handle({ realm, params }) {
      const all = await lastingAccessOf(realm, await getUser(realm, params.id));
      const uids = await clientUids(
        realm,
        all.map(({ clientId }) => clientId),
      );
      return all.map(({ clientId, consent, offlineSessions }) => ({
        clientId,
        grantedClientScopes: consent ? shownScopes(consent) : [],
        createdDate: consent?.at,
        lastUpdatedDate: consent?.at,
        additionalGrants: offlineSessions.length > 0 ? [{ client: uids.get(clientId), key: 'Offline Token' }] : [],
      }));
    },
  }),
  adminRoute({
    method: 'DELETE',
    path: `${USER}/consents/:clientId`,
    async handle({ realm, params }) {
      const user = await getUser(realm, params.id);
      if (!(await realm.clients.get(params.clientId))) throw unknownClient(NO_CLIENT);
      await endLastingAccess(realm, user, params.clientId);
    },
  }),
];
