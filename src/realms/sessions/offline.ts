/** An offline token has a session of its own, which outlives the login that it came from. */

import type { ClientScope } from '../../config/claims.js';
import { isBuiltIn } from '../../config/realm.js';
import type { Client } from '../clients/clients.js';
import { OFFLINE_ACCESS } from '../clients/standard-scopes.js';
import type { GrantTerms, Session, SessionStart } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';
import { effectiveRoles } from '../users/account.js';
import { grantedScopes, mayGoOffline } from './granted-scopes.js';
import { type LiveSession, lifetimesOf } from './sessions.js';

export function hasOfflineScope(scopes: readonly ClientScope[]): boolean {
  return scopes.some((scope) => scope.name === OFFLINE_ACCESS);
}

export function offlineStart(realm: Realm, login: Session, now: number): SessionStart {
  const [{ max }, { offlineMax }] = [lifetimesOf(realm, login.start), realm.settings.sessions];
  // Where offline tokens may last no longer than a login, one that is asked for late must not outlast its login's limit.
  const at = offlineMax > max ? now : Math.min(now, login.start.at + max - offlineMax);
  return { ...login.start, at, offlineFrom: login.id };
}

/** Whether the client and the user of an offline session may still have it. */
export function mayStayOffline(
  realm: Realm,
  client: Client,
  { session, user }: LiveSession,
  terms: GrantTerms,
): boolean {
  const roles = effectiveRoles(realm, user);
  if (hasOfflineScope(grantedScopes(realm, client, terms.scopes, roles))) return true;
  // An app throws a refused token away. So one that it got as a standard scope lasts as an ordinary token would,
  // which gives the operator time to list the scope. The console's would open the API after a logout.
  const wasStandard = !terms.isOfflineListed && client.standardScopes !== false && !client.baseScopes;
  const isRecent = realm.store.now < session.start.at + realm.settings.sessions.max;
  return wasStandard && isRecent && !isBuiltIn(client.id) && mayGoOffline(realm, roles);
}
