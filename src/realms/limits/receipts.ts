import { DAY, MINUTE } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { digest } from '../../crypto/secret.js';
import type { RealmStore, Records } from '../../store/realm-store.js';
import type { SingleUse } from '../../store/site.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure, isUnavailable } from '../../telemetry/errors.js';
import { receiptKind } from '../kinds/sessions.js';

/** Far longer than any link lasts, since a letter may be sent again, with the same id, if its job failed afterwards. */
export const SPENT_FOR = 60 * DAY;

/** How long a reservation outlasts its token, to allow for clocks that differ. */
const RESERVED_FOR = 5 * MINUTE;

/** A request that its sender may repeat, with the key that names it. */
export interface Repeatable {
  key: string;
  request: string;
}

/** Runs `make` unless the same request ran in the last day, and gives the id of what was made. */
export async function once(
  { masterKey }: { masterKey: MasterKey },
  transaction: Transaction,
  repeatable: Repeatable | undefined,
  make: () => Promise<string>,
): Promise<string> {
  if (!repeatable) return make();
  const id = digest(repeatable.key);
  // Keyed, because the request may hold a password.
  const fingerprints = masterKey.macs('receipt', repeatable.request);
  const earlier = (await transaction.get(receiptKind, id))?.receipt;
  if (earlier && !fingerprints.includes(earlier.request)) {
    throw new Failure('conflict', 'idempotency_key_reused', 'This Idempotency-Key was used for another request.');
  }
  if (earlier) return earlier.made;
  const made = await make();
  await transaction.patch(receiptKind, id, {
    receipt: { request: fingerprints[0] as string, made },
    expiresAt: transaction.now + DAY,
  });
  return made;
}

export async function isSpent(records: Records, id: string): Promise<boolean> {
  return (await records.get(receiptKind, `spent/${id}`)) !== undefined;
}

/** Tells whether this is the first time that `id` is spent. Of two transactions that spend it, one commits. */
export async function spend(transaction: Transaction, id: string, until: number): Promise<boolean> {
  if (await isSpent(transaction, id)) return false;
  await transaction.patch(receiptKind, `spent/${id}`, { expiresAt: until });
  return true;
}

/** As `spend`, across all sites. It throws if the site that issued the token does not answer. */
export async function spendEverywhere(
  { store }: { store: RealmStore },
  transaction: Transaction,
  token: Omit<SingleUse, 'realm'>,
): Promise<boolean> {
  const { id, until } = token;
  return !(await isSpent(transaction, id)) && (await store.reserve(token)) && spend(transaction, id, until);
}

/**
 * For a token that a login needs. If the site that issued it does not answer, it may be spent here, so that users can
 * still sign in.
 */
export async function mayBeSpentHere(
  { store }: { store: RealmStore },
  { id, home, expiresAt }: Pick<SingleUse, 'id' | 'home'> & { expiresAt: number },
): Promise<boolean> {
  try {
    return await store.reserve({ id, home, until: expiresAt + RESERVED_FOR });
  } catch (error) {
    if (isUnavailable(error)) return true;
    throw error;
  }
}
