/**
 * With several sites, a code or a refresh token carries what it needs of its session. So another site can serve it
 * before replication has arrived, or during a split. A copy only fills a gap: it never beats a tombstone or an epoch.
 */

import { compactEpoch } from '../../link/access-token.js';
import type { Transaction } from '../../store/transaction.js';
import { grantKind, type Session, type SessionCopy, sessionKind } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';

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
