/**
 * After a move, a browser still holds Keycloak's session cookie. Ballast cannot verify it, so it signs nobody in. But it
 * names the session that this browser's apps began with, which a logout here must end too.
 */
import { readIdentityCookie } from '../connectors/old-keycloak.js';
import { receiptKind, sessionKind } from '../realms/kinds/sessions.js';
import { closeBeforeMigration, contendForSession, sessionReceipt } from '../realms/sessions/keycloak-logins.js';
import { logOut } from '../realms/sessions/sessions.js';
import type { Records } from '../store/realm-store.js';
import type { Transaction } from '../store/transaction.js';
import { deleteForeignCookie, readForeignCookie } from './cookie-jar.js';
import type { RequestContext } from './request-context.js';

const IDENTITY_COOKIE = 'KEYCLOAK_IDENTITY';

/** Up to version 25, a copy for old browsers has the suffix `_LEGACY`. */
const SESSION_COOKIES = [IDENTITY_COOKIE, 'KEYCLOAK_SESSION'].flatMap((name) => [name, `${name}_LEGACY`]);

/** The user and the session that the cookie names. Anyone can write such a cookie. */
export function readKeycloakCookie(context: RequestContext): { sub: string; sid: string } | undefined {
  return context.realm.settings.keycloak && readIdentityCookie(readForeignCookie(context, IDENTITY_COOKIE));
}

/** The id of the cookie's session, if an app has redeemed one of its tokens. A forged cookie can name no other kind. */
export async function migratedSessionOf(context: RequestContext, records: Records): Promise<string | undefined> {
  const claims = readKeycloakCookie(context);
  if (!claims) return undefined;
  const start = (await records.get(sessionKind, claims.sid))?.start;
  if (start?.userId !== claims.sub || start.offlineFrom !== undefined) return undefined;
  return (await records.get(receiptKind, sessionReceipt(claims.sid))) && claims.sid;
}

/**
 * Ends the cookie's session, in the transaction of a logout. If none of its tokens has been redeemed, Ballast has no
 * record to check the cookie against, and believes it only about the user who is signed in.
 *
 * @param userId Who is signed in to Ballast in this browser.
 */
export async function endKeycloakSession(
  context: RequestContext,
  transaction: Transaction,
  userId: string | undefined,
): Promise<void> {
  const claims = readKeycloakCookie(context);
  if (!claims) return;
  const isOwn = claims.sub === userId;
  if (isOwn) await contendForSession(transaction, claims.sid, claims.sub);
  if (await migratedSessionOf(context, transaction)) await logOut(transaction, claims.sid);
  else if (isOwn) await closeBeforeMigration(context.realm, transaction, claims.sid, claims.sub);
}

/** Keycloak hears of no logout here. After a switch back to Keycloak, its cookies would sign the user in again. */
export function deleteKeycloakCookies(context: RequestContext): void {
  if (!context.realm.settings.keycloak) return;
  for (const name of SESSION_COOKIES) {
    if (readForeignCookie(context, name) !== undefined) deleteForeignCookie(context, name);
  }
}
