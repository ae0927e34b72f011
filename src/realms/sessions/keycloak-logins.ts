/**
 * How far the word of a realm's old Keycloak counts. That server hears of nothing that happens in Ballast, and goes on
 * issuing tokens. So its refresh and access tokens are judged by records that last, and not by revocations, which expire.
 */

import { tokenMigrationEnd } from '../../config/token-migration.js';
import { DAY, HOUR, MINUTE } from '../../config/values.js';
import { derivedId, digest } from '../../crypto/secret.js';
import { type AccessClaims, isBehind } from '../../link/access-token.js';
import { requireArrived } from '../../sites/require-arrived.js';
import type { Records } from '../../store/realm-store.js';
import type { AnyKind } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import type { Client } from '../clients/clients.js';
import { OFFLINE_ACCESS } from '../clients/standard-scopes.js';
import { realmKind } from '../kinds/realm-record.js';
import { type Method, receiptKind, sessionKind } from '../kinds/sessions.js';
import { type User, userKind } from '../kinds/users.js';
import { isSpent, spend } from '../limits/receipts.js';
import type { Realm } from '../realm.js';
import { plainSettings } from '../resources/realm-settings.js';
import { effectiveRoles } from '../users/account.js';
import { isWithdrawn } from './consents.js';
import { denialOf } from './grants.js';
import type { RefreshToken } from './refresh-token.js';
import { findLiveSession } from './sessions.js';

const SECOND_FACTORS: Method[] = ['otp', 'hwk', 'swk'];

/** What Keycloak's token says of how its user signed in. */
interface Shown {
  acr?: string | undefined;
  amr?: string[] | undefined;
}

/** Well past the token migration's end, which an operator may put off. */
export function receiptsEnd(realm: Realm): number {
  return tokenMigrationEnd(realm.settings) + 90 * DAY;
}

/** Keycloak's offline session shares its login's id, and outlives the login. So in Ballast it needs another. */
export function offlineSessionId({ name }: Realm, sid: string, clientId: string): string {
  return derivedId('keycloak offline session', name, sid, clientId);
}

export function sessionReceipt(sessionId: string): string {
  return `keycloak session/${sessionId}`;
}

/**
 * The reason to refuse a token of the old Keycloak, if there is one. Every revocation in Ballast counts, since those
 * logins all began earlier.
 */
export async function closedTo(
  realm: Realm,
  records: Records,
  { client, userId = '', sessionId }: { client: Client; userId: string | undefined; sessionId: string },
): Promise<string | undefined> {
  const [record, user] = await Promise.all([records.get(realmKind, realm.name), records.get(userKind, userId)]);
  if (isBehind(record && plainSettings(record).importedAt, record?.epoch)) return 'realm_revoked';
  if (isBehind({}, client.epoch)) return 'client_revoked';
  if (isBehind({}, user?.epoch)) return 'user_revoked';
  if (await isSpent(records, revokedMark(sessionId, client.id))) return 'token_revoked';
  if (await isSpent(records, logoutMark(sessionId, userId))) return 'session_ended';

  // In this order, a session that a parallel request opens meanwhile is never taken for one that has ended.
  const opened = await records.get(receiptKind, sessionReceipt(sessionId));
  const isKnown = await records.knows(sessionKind, sessionId);
  if (!isKnown) await requireIfRecent(realm, opened?.receipt, sessionKind, sessionId);
  return (opened || isKnown) && !(await findLiveSession(realm, records, sessionId)) ? 'session_ended' : undefined;
}

/** For a record that a receipt names, and that is not here. Another site's may still be on its way; an old one has expired. */
export async function requireIfRecent(
  { store }: Realm,
  receipt: { made: string } | undefined,
  kind: AnyKind,
  id: string,
): Promise<void> {
  if (receipt && store.now - Number(receipt.made) < MINUTE) await requireArrived(store, kind, id);
}

/** Keycloak names methods only if it is set up to. Its levels of authentication are Ballast's. */
function shownMethods({ amr = [], acr }: Shown): Method[] {
  const named = (['pwd', ...SECOND_FACTORS] as Method[]).filter((method) => amr.includes(method));
  const isTwo = amr.includes('mfa') || Number(acr) >= 2 || (named.includes('pwd') && named.length > 1);
  return isTwo ? [...named, 'mfa'] : named;
}

/**
 * The methods to record for a migrated login. Keycloak has already enforced its own second factor, so `device` and
 * `carried` are added to let the login go on. No claim shows them.
 */
export function methodsOf(client: Client, user: User, login: Shown): Method[] {
  const shown = shownMethods(login);
  if (shown.includes('mfa') || user.factors.length === 0) return shown;
  return [...shown, 'device', ...(client.imported?.stepUp?.secondFactor ? (['carried'] as const) : [])];
}

function revokedMark(sessionId: string, clientId: string): string {
  return `keycloak tokens ${digest(JSON.stringify([sessionId, clientId]))}`;
}

function logoutMark(sessionId: string, userId: string): string {
  return `keycloak logout ${digest(JSON.stringify([sessionId, userId]))}`;
}

/**
 * A logout and the first redemption of a session's token change different records, so both could commit at once and
 * leave the session alive. Each calls this before it reads anything. Then both write one record, and the loser runs again.
 */
export async function contendForSession(transaction: Transaction, sessionId: string, userId: string): Promise<void> {
  await spend(transaction, `keycloak race ${digest(JSON.stringify([sessionId, userId]))}`, transaction.now + HOUR);
}

/**
 * Ends a Keycloak session of which Ballast has not seen a token yet. Its owner cannot be checked now, so the mark names
 * the user and counts only for their tokens.
 */
export async function closeBeforeMigration(
  realm: Realm,
  transaction: Transaction,
  sessionId: string,
  userId: string,
): Promise<void> {
  await spend(transaction, logoutMark(sessionId, userId), receiptsEnd(realm));
}

/** Keycloak may still accept the app's earlier tokens of that login, and none of them may undo a revocation. */
export async function closeToEarlierTokens(realm: Realm, transaction: Transaction, token: RefreshToken): Promise<void> {
  if (tokenMigrationEnd(realm.settings) <= transaction.now) return;
  await spend(transaction, revokedMark(token.sessionId, token.clientId), receiptsEnd(realm));
}

/** An access token of Keycloak's passes only where its login could be migrated. */
export async function acceptsKeycloakToken(
  realm: Realm,
  client: Client,
  user: User,
  claims: AccessClaims,
): Promise<boolean> {
  const { store } = realm;
  if (realm.settings.keycloak && tokenMigrationEnd(realm.settings) <= store.now) return false;
  for (const sessionId of sessionsBehind(realm, claims)) {
    if (await closedTo(realm, store, { client, userId: user.id, sessionId })) return false;
  }
  if (user.serviceAccountOf) return true;
  if (user.requiredActions.length > 0 || (await isWithdrawn(store, user.id, client.id, {}))) return false;
  const methods = methodsOf(client, user, claims);
  return denialOf(realm, { client, roles: effectiveRoles(realm, user) }, methods) === undefined;
}

function sessionsBehind(realm: Realm, { sid, azp, scope }: AccessClaims): string[] {
  if (sid === undefined) return [];
  return scope?.split(' ').includes(OFFLINE_ACCESS) ? [sid, offlineSessionId(realm, sid, azp)] : [sid];
}
