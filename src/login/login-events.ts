/** The audit events of logins that fail. `admit` records those that succeed. */

import { about, eventsIn } from '../realms/audit/events.js';
import { eventKind, type Via } from '../realms/kinds/audit.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { endSession } from '../realms/sessions/sessions.js';
import type { Transaction } from '../store/transaction.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Purpose } from './flow.js';

type Context = Via & { provider?: string | undefined };

export function viaOf({ returnTo, clientId }: Purpose): Via {
  return { protocol: 'protocol' in returnTo ? returnTo.protocol : 'account', clientId };
}

/** Records the account and never the typed name, since people type their passwords into that field. It never throws. */
export function recordRefusal(realm: Realm, context: Context, refusal: string, user?: User): Promise<void> {
  // A realm's own server may know a user who has no account here yet.
  const reason = refusal === 'wrong_password' && !user && !realm.delegate ? 'unknown_user' : refusal;
  return realm.audit.recordFailure(realm, { type: 'login.failed', ...context, ...about(user), reason });
}

/** Nobody waits for this write, since the database may be what is unavailable. */
export function recordOutage(realm: Realm, context: Context, reason: string): void {
  void realm.audit.recordFailure(realm, { type: 'login.unavailable', ...context, reason });
}

/** Passes on the result of `attempt`, and records an outage if it fails with a 503. */
export function recordingOutage<Result>(realm: Realm, context: Context, attempt: Promise<Result>): Promise<Result> {
  return attempt.catch((error) => {
    if (isUnavailable(error)) recordOutage(realm, context, error.code);
    throw error;
  });
}

/** Undoes a login that this transaction has admitted, when the user turns out not to be allowed to use the client. */
export async function undoLogin(transaction: Transaction, sessionId: string): Promise<void> {
  await endSession(transaction, sessionId);
  for (const { id, event } of eventsIn(transaction)) {
    if (event.type === 'login.succeeded') transaction.forget(eventKind, id);
  }
}
