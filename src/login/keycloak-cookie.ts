/**
 * After a move, a browser still holds Keycloak's session cookie. Ballast cannot verify it, so it signs nobody in. But it
 * names the session that this browser's apps began with, which a logout here must end too.
 */
import { decodeJwt } from 'jose';
import { z } from 'zod';
import { receiptKind, sessionKind } from '../realms/kinds/sessions.js';
import { sessionReceipt } from '../realms/sessions/keycloak-logins.js';
import { deleteForeignCookie, readForeignCookie } from './cookie-jar.js';
import type { Visit } from './visit.js';

const IDENTITY_COOKIE = 'KEYCLOAK_IDENTITY';

/** Up to version 25, a copy for old browsers has the suffix `_LEGACY`. */
const SESSION_COOKIES = [IDENTITY_COOKIE, 'KEYCLOAK_SESSION'].flatMap((name) => [name, `${name}_LEGACY`]);

const identityClaims = z.object({ sub: z.string(), sid: z.string().regex(/^[\w-]{8,100}$/) });

function claimsIn(visit: Visit): z.output<typeof identityClaims> | undefined {
  try {
    return identityClaims.parse(decodeJwt(readForeignCookie(visit, IDENTITY_COOKIE) ?? ''));
  } catch {
    return undefined;
  }
}

/**
 * The id of the session that this browser had at Keycloak. Anyone can write such a cookie, so it counts only for a session
 * that was handed over for the user whom it names, or for one that has yet to be, if that user is signed in here.
 */
export async function keycloakSessionOf(visit: Visit, signedInUserId?: string): Promise<string | undefined> {
  const { settings, store } = visit.realm;
  const claims = settings.keycloak && claimsIn(visit);
  if (!claims) return undefined;
  const { sub, sid } = claims;
  const session = await store.get(sessionKind, sid);
  if (!session) return sub === signedInUserId ? sid : undefined;
  return session.start.userId === sub && (await store.get(receiptKind, sessionReceipt(sid))) ? sid : undefined;
}

/** Keycloak hears of no logout here. After a way back, its cookies would sign the last user in again. */
export function forgetKeycloakSession(visit: Visit): void {
  const held = SESSION_COOKIES.filter((name) => readForeignCookie(visit, name) !== undefined);
  if (visit.realm.settings.keycloak) for (const name of held) deleteForeignCookie(visit, name);
}
