import { MAX_GRACE } from '../../config/gateway.js';
import { SECOND } from '../../config/values.js';
import { digest } from '../../crypto/secret.js';
import type { Revocation, Revoked } from '../../link/contract.js';
import type { Records } from '../../store/realm-store.js';
import type { RecordOf } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { revocationKind } from '../kinds/sessions.js';

const RECENT = 10 * SECOND;

/** How long after now a token issued so far could still be honoured anywhere. */
export function tokenHorizon(realm: RealmRecord | undefined): number {
  return (realm?.longestAccessTtl ?? 0) + MAX_GRACE;
}

/** A revocation is a fact that never changes, so its content names it. */
function idOf(revoked: Revoked): string {
  return digest(JSON.stringify([revoked.subject, revoked.id, 'epoch' in revoked ? revoked.epoch : null]));
}

/** Tells every gateway, once the transaction commits, to refuse tokens that have not yet expired. */
export async function announceRevocation(transaction: Transaction, revoked: Revoked): Promise<void> {
  const expiresAt = transaction.now + tokenHorizon(await transaction.get(realmKind, transaction.realm));
  await transaction.patch(revocationKind, idOf(revoked), { revoked, expiresAt });
}

/**
 * For something that another site has ended. That site's own revocation is enough, unless it arrived late and would
 * expire before the tokens that were issued here meanwhile.
 */
export async function announceUnlessRecent(transaction: Transaction, revoked: Revoked): Promise<void> {
  const announced = await transaction.get(revocationKind, idOf(revoked));
  const wanted = transaction.now + tokenHorizon(await transaction.get(realmKind, transaction.realm));
  if ((announced?.expiresAt ?? 0) < wanted - RECENT) await announceRevocation(transaction, revoked);
}

export async function isTokenRevoked(records: Records, tokenId: string): Promise<boolean> {
  return (await records.get(revocationKind, idOf({ subject: 'token', id: tokenId }))) !== undefined;
}

export function revocationOf({ revoked, expiresAt }: RecordOf<typeof revocationKind>): Revocation {
  return { ...revoked, until: expiresAt };
}
