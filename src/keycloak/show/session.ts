/** A session as Keycloak's `UserSessionRepresentation`. */
import { clientResource } from '../../config/resources/client.js';
import { endOfSlice } from '../../queues/time-slice.js';
import type { Session } from '../../realms/kinds/sessions.js';
import type { User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { Resources } from '../../realms/resources/resources.js';
import { participantsOf } from '../../realms/sessions/participants.js';

export interface ShownSession {
  id: string;
  username: string;
  userId: string;
  ipAddress: string;
  start: number;
  lastAccess: number;
  rememberMe: boolean;
  /** Each client's id, by its uid. */
  clients: Record<string, string>;
  transientUser: boolean;
}

/** By client id. Ballast's own clients, and deleted ones, have none. */
export function clientUids({ store, masterKey }: Realm, clientIds: string[]): Promise<Map<string, string>> {
  return store.dryRun(async (transaction) => {
    const uids = new Map<string, string>();
    for (const id of new Set(clientIds)) {
      await endOfSlice();
      const client = await Resources.of(transaction, masterKey).find(clientResource, id);
      if (client) uids.set(id, client.record.uid);
    }
    return uids;
  });
}

/** A SAML app gets no grant, and is only a participant. */
function clientsOf(session: Session): string[] {
  return [...session.clients, ...participantsOf(session).map(({ clientId }) => clientId)];
}

export async function showSessions(realm: Realm, user: User, sessions: Session[]): Promise<ShownSession[]> {
  const uids = await clientUids(realm, sessions.flatMap(clientsOf));
  return sessions.map((session) => ({
    id: session.id,
    username: user.username,
    userId: user.id,
    ipAddress: session.start.ip,
    start: session.start.at,
    lastAccess: session.lastSeenAt,
    rememberMe: session.start.rememberMe === true,
    clients: Object.fromEntries(clientsOf(session).flatMap((id) => (uids.has(id) ? [[uids.get(id), id]] : []))),
    transientUser: false,
  }));
}
