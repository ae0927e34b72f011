/**
 * A user, a client and a realm each have an epoch, which their sessions and tokens carry. Raising it ends them all in
 * one write.
 */

import { type Epoch, isBehind } from '../../link/access-token.js';
import type { RealmStore } from '../../store/realm-store.js';
import { total } from '../../store/records/fields.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { realmKind } from '../kinds/realm-record.js';
import { clientEpochKind } from '../kinds/resources.js';
import type { Session } from '../kinds/sessions.js';
import { userKind } from '../kinds/users.js';
import { announceRevocation } from './revocations.js';

export const FORGET_SESSIONS_JOB = 'forget-sessions';

/** Ends all of a user's sessions and tokens in one write, even a login that is still being checked. */
export async function raiseUserEpoch(transaction: Transaction, userId: string): Promise<void> {
  if (!(await transaction.get(userKind, userId))) return;
  const { epoch } = await transaction.patch(userKind, userId, { epoch: 1 });
  await announceRevocation(transaction, { subject: 'user', id: userId, epoch });
  forgetSessionsSoon(transaction, userId, epoch);
}

/** @param userId `null` for the whole realm. */
export function forgetSessionsSoon(transaction: Transaction, userId: string | null, epoch: Epoch): void {
  transaction.enqueue({ type: FORGET_SESSIONS_JOB, key: `${userId}/${total(epoch)}`, payload: userId });
}

export async function isBehindEpochs(transaction: Transaction, { start }: Session): Promise<boolean> {
  const [user, realm] = await Promise.all([
    transaction.counts(userKind, start.userId, 'epoch'),
    transaction.counts(realmKind, transaction.realm, 'epoch'),
  ]);
  return isBehind(start.epochs.user, user) || isBehind(start.epochs.realm, realm);
}

/** Ends all of a client's tokens. */
export async function raiseClientEpoch(transaction: Transaction, id: string): Promise<void> {
  const { epoch } = await transaction.patch(clientEpochKind, id, { epoch: 1 });
  await announceRevocation(transaction, { subject: 'client', id, epoch });
}

/** Ends every session and token in the realm. */
export async function raiseRealmEpoch(realm: { name: string; store: RealmStore }): Promise<void> {
  await realm.store.transact(async (transaction) => {
    forgetSessionsSoon(transaction, null, (await transaction.patch(realmKind, realm.name, { epoch: 1 })).epoch);
  });
}

/** Ends every session and token on a shard. */
export async function raiseEveryEpoch(shard: Store): Promise<void> {
  for (const name of await shard.realmNames()) await raiseRealmEpoch({ name, store: shard.realm(name) });
}
