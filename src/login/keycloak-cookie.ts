/**
 * After a move, a browser still holds Keycloak's session cookie. Ballast cannot verify it, so it signs nobody in. But it
 * names the session that this browser's apps began with, which a logout here must end too.
 */
import { readIdentityCookie } from '../connectors/old-keycloak.js';
import { receiptKind, sessionKind } from '../realms/kinds/sessions.js';
import { closeBeforeMigration, sessionReceipt } from '../realms/sessions/keycloak-logins.js';
import { logOut } from '../realms/sessions/sessions.js';
import { deleteForeignCookie, readForeignCookie } from './cookie-jar.js';
import { browserSession } from './cookies.js';
import type { RequestContext } from './request-context.js';

const IDENTITY_COOKIE = 'KEYCLOAK_IDENTITY';

/** Up to version 25, a copy for old browsers has the suffix `_LEGACY`. */
const SESSION_COOKIES = [IDENTITY_COOKIE, 'KEYCLOAK_SESSION'].flatMap((name) => [name, `${name}_LEGACY`]);

function claimsIn(context: RequestContext): { sub: string; sid: string } | undefined {
  return context.realm.settings.keycloak && readIdentityCookie(readForeignCookie(context, IDENTITY_COOKIE));
}

/** The browser's Keycloak session, if it has been handed over. Anyone can write the cookie, so it names no other kind. */
export async function handedOverSessionOf(context: RequestContext): Promise<string | undefined> {
  const { store } = context.realm;
  const claims = claimsIn(context);
  if (!claims) return undefined;
  const start = (await store.get(sessionKind, claims.sid))?.start;
  if (start?.userId !== claims.sub || start.offlineFrom !== undefined) return undefined;
  return (await store.get(receiptKind, sessionReceipt(claims.sid))) && claims.sid;
}

/** Part of each logout in a browser. It comes first, while the browser's session here still shows who the user is. */
export async function leaveKeycloak(context: RequestContext): Promise<void> {
  const { realm } = context;
  const claims = claimsIn(context);
  if (!claims) return;
  const handedOver = await handedOverSessionOf(context);
  const isOwn = (await browserSession(context))?.user.id === claims.sub;
  await realm.store.transact(async (transaction) => {
    if (handedOver !== undefined) await logOut(transaction, handedOver);
    else if (isOwn) await closeBeforeMigration(realm, transaction, claims.sid, claims.sub);
  });
  // Keycloak hears of no logout here. After a way back, its cookies would sign the user in again.
  for (const name of SESSION_COOKIES)
    if (readForeignCookie(context, name) !== undefined) deleteForeignCookie(context, name);
}
