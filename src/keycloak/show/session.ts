/** A session as Keycloak's `UserSessionRepresentation`. */
import { clientResource } from '../../config/resources/client.js';
import { endOfSlice } from '../../queues/time-slice.js';
import type { Session } from '../../realms/kinds/sessions.js';
import type { User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { Resources } from '../../realms/resources/resources.js';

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

export async function showSessions(realm: Realm, user: User, sessions: Session[]): Promise<ShownSession[]> {
  const uids = await clientUids(
    realm,
    sessions.flatMap(({ clients }) => clients),
  );
  return sessions.map(({ id, start, lastSeenAt, clients }) => ({
    id,
    username: user.username,
    userId: user.id,
    ipAddress: start.ip,
    start: start.at,
    lastAccess: lastSeenAt,
    rememberMe: false,
    clients: Object.fromEntries(clients.filter((id) => uids.has(id)).map((id) => [uids.get(id), id])),
    transientUser: false,
  }));
}
