/** The apps that can act for a user beyond one login: by the user's consent, or with an offline token. */
import { Failure } from '../../telemetry/errors.js';
import type { Session } from '../kinds/sessions.js';
import type { User } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { type AllowedApp, allowedApps, withdrawConsent } from './consents.js';
import { allSessions, endInBatches } from './sessions.js';

export interface LastingAccess {
  clientId: string;
  consent: AllowedApp | undefined;
  offlineSessions: Session[];
}

export async function lastingAccessOf(realm: Realm, user: User): Promise<LastingAccess[]> {
  const byClient = new Map<string, LastingAccess>();
  for (const consent of await allowedApps(realm, user.id)) {
    byClient.set(consent.client.id, { clientId: consent.client.id, consent, offlineSessions: [] });
  }
  for (const session of await allSessions(realm, user)) {
    for (const clientId of session.start.offlineFrom === undefined ? [] : session.clients) {
      const access = byClient.get(clientId) ?? { clientId, consent: undefined, offlineSessions: [] };
      access.offlineSessions.push(session);
      byClient.set(clientId, access);
    }
  }
  return [...byClient.values()];
}

/** Withdraws the consent, and ends the app's offline tokens. */
export async function endLastingAccess(realm: Realm, user: User, clientId: string): Promise<void> {
  const access = (await lastingAccessOf(realm, user)).find((one) => one.clientId === clientId);
  if (!access) throw new Failure('not-found', 'unknown_consent', 'That app has no consent and no offline token.');
  if (access.consent) await realm.store.transact((transaction) => withdrawConsent(transaction, user.id, clientId));
  await endInBatches(realm, access.offlineSessions);
}
