/**
 * The gateway, or an app's server, can end a session with no browser at hand. The session's record is then gone when the
 * browser comes to identity's logout. So the apps that only a browser can tell are kept for it, for a few minutes.
 */
import { MINUTE } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import type { Transaction } from '../../store/transaction.js';
import { stashKind } from '../kinds/gateways.js';
import { sessionKind } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';
import { awaitingBrowser, type Participant } from './participants.js';

const KEPT_FOR = 5 * MINUTE;

function appsSealer({ masterKey }: Realm): Sealer<Participant[]> {
  return new Sealer(masterKey, 'untold apps');
}

function idOf(sessionId: string): string {
  return `untold apps/${sessionId}`;
}

/** Call it before the session is ended. Tells whether there are such apps. */
export async function keepUntoldApps(realm: Realm, transaction: Transaction, sessionId: string): Promise<boolean> {
  const session = await transaction.get(sessionKind, sessionId);
  // A job tells a SAML app in the browser's place.
  const apps = session ? awaitingBrowser(session).filter(({ protocol }) => protocol === 'oidc') : [];
  if (apps.length === 0) return false;
  const sealed = appsSealer(realm).seal(realm.name, apps);
  await transaction.patch(stashKind, idOf(sessionId), { sealed, expiresAt: transaction.now + KEPT_FOR });
  return true;
}

export async function takeUntoldApps(
  realm: Realm,
  transaction: Transaction,
  sessionId: string | undefined,
): Promise<Participant[]> {
  const kept = sessionId === undefined ? undefined : await transaction.get(stashKind, idOf(sessionId));
  if (!kept) return [];
  await transaction.delete(stashKind, kept.id);
  return appsSealer(realm).open(realm.name, kept.sealed) ?? [];
}
