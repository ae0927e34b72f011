/**
 * With several sites, a code or a refresh token carries what it needs of its session. So another site can serve it
 * before replication has arrived, or during a split. A copy only fills a gap: it never beats a tombstone or an epoch.
 */

import { compactEpoch } from '../../link/access-token.js';
import type { Records } from '../../store/realm-store.js';
import type { AnyKind, Kind } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import {
  type GrantTerms,
  grantKind,
  type Rotation,
  type Session,
  type SessionStart,
  sessionKind,
} from '../kinds/sessions.js';
import type { Realm } from '../realm.js';

export interface SessionCopy {
  site: string;
  /** Without the address and the browser, which are large, and come with the record. */
  start: Omit<SessionStart, 'ip' | 'userAgent' | 'legacy'>;
  lastSeenAt: number;
  expiresAt: number;
  grant?: { terms: Omit<GrantTerms, 'sessionId'>; rotation: Rotation; expiresAt: number } | undefined;
}

export function copyOf({ store: { site } }: Realm, session: Session): SessionCopy | undefined {
  const { ip: _, userAgent: __, legacy, ...start } = session.start;
  // An old system's cookie is too large to carry, and without it nobody would ask that system again.
  if (site === undefined || legacy !== undefined) return undefined;
  const epochs = { realm: compactEpoch(start.epochs.realm), user: compactEpoch(start.epochs.user) };
  return { site, start: { ...start, epochs }, lastSeenAt: session.lastSeenAt, expiresAt: session.expiresAt };
}

function ifLater(carried: number, stored = 0): number | undefined {
  return carried > stored ? carried : undefined;
}

/** Takes over what the copy knows and this site does not. */
export async function adoptCopy(
  transaction: Transaction,
  { sessionId, grantId, copy }: { sessionId: string; grantId: string; copy?: SessionCopy | undefined },
): Promise<void> {
  if (!copy || !transaction.peers.includes(copy.site) || copy.expiresAt <= transaction.now) return;
  await transaction.weakly(async () => {
    const session = await transaction.get(sessionKind, sessionId);
    await transaction.patch(sessionKind, sessionId, {
      start: session ? undefined : { ...copy.start, ip: '' },
      lastSeenAt: ifLater(copy.lastSeenAt, session?.lastSeenAt),
      expiresAt: ifLater(copy.expiresAt, session?.expiresAt),
    });
    if (copy.grant && copy.grant.expiresAt > transaction.now && !(await transaction.knows(grantKind, grantId))) {
      const { terms, rotation, expiresAt } = copy.grant;
      await transaction.patch(grantKind, grantId, { terms: { ...terms, sessionId }, rotation, expiresAt });
    }
  });
  const grant = copy.grant && (await transaction.get(grantKind, grantId));
  if (grant && copy.grant && copy.grant.rotation.current > grant.rotation.current) {
    await transaction.patch(grantKind, grantId, { rotation: copy.grant.rotation });
  }
}

/**
 * Call this when a genuine token names a record that was not found. With several sites the record may not have been
 * replicated yet, and treating it as deleted would make the client throw its token away. So this throws "try again",
 * unless there is a tombstone.
 */
export async function requireArrived(records: Records, kind: AnyKind, id: string): Promise<void> {
  if (records.peers.length === 0) return;
  if ((await records.knows(kind, id)) && !(await records.get(kind as Kind, id))) return;
  throw new Failure(
    'unavailable',
    'not_arrived',
    'This change was made at another site and has not been replicated here yet. Try again shortly.',
  );
}
