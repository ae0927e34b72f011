/**
 * After a move, a browser still holds Keycloak's session cookie. Ballast cannot verify it, so it signs nobody in. But it
 * names the session that this browser's apps began with, which a logout here must end too.
 */
import { readIdentityCookie } from '../connectors/old-keycloak.js';
import { receiptKind, sessionKind } from '../realms/kinds/sessions.js';
import { closeBeforeHandOver, sessionReceipt } from '../realms/sessions/keycloak-logins.js';
import { logOut } from '../realms/sessions/sessions.js';
import { deleteForeignCookie, readForeignCookie } from './cookie-jar.js';
import { browserSession } from './cookies.js';
import type { Visit } from './visit.js';

const IDENTITY_COOKIE = 'KEYCLOAK_IDENTITY';

/** Up to version 25, a copy for old browsers has the suffix `_LEGACY`. */
const SESSION_COOKIES = [IDENTITY_COOKIE, 'KEYCLOAK_SESSION'].flatMap((name) => [name, `${name}_LEGACY`]);

function claimsIn(visit: Visit): { sub: string; sid: string } | undefined {
  return visit.realm.settings.keycloak && readIdentityCookie(readForeignCookie(visit, IDENTITY_COOKIE));
}

/** The browser's Keycloak session, if it has been handed over. Anyone can write the cookie, so it names no other kind. */
export async function handedOverSessionOf(visit: Visit): Promise<string | undefined> {
  const { store } = visit.realm;
  const claims = claimsIn(visit);
  if (!claims) return undefined;
  const start = (await store.get(sessionKind, claims.sid))?.start;
  if (start?.userId !== claims.sub || start.offlineFrom !== undefined) return undefined;
  return (await store.get(receiptKind, sessionReceipt(claims.sid))) && claims.sid;
}

/** Part of each logout in a browser. It comes first, while the browser's session here still shows who the user is. */
export async function leaveKeycloak(visit: Visit): Promise<void> {
  const { realm } = visit;
  const claims = claimsIn(visit);
  if (!claims) return;
  const handedOver = await handedOverSessionOf(visit);
  const isOwn = (await browserSession(visit))?.user.id === claims.sub;
  await realm.store.transact(async (transaction) => {
    if (handedOver !== undefined) await logOut(transaction, handedOver);
    else if (isOwn) await closeBeforeHandOver(realm, transaction, claims.sid, claims.sub);
  });
  // Keycloak hears of no logout here. After a way back, its cookies would sign the user in again.
  for (const name of SESSION_COOKIES)
    if (readForeignCookie(visit, name) !== undefined) deleteForeignCookie(visit, name);
}
