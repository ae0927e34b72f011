import { SECOND } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { total } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { throttleKind } from '../kinds/sessions.js';

/** How far the clocks of two nodes may differ. */
export const CLOCK_SKEW = 10 * SECOND;

export interface Allowance {
  limit: number;
  per: number;
}

/**
 * Counts one use of `subject`, and tells whether it is within the allowance. All nodes share the count.
 * The subject is kept as a keyed digest, since it may be a stranger's address.
 */
export async function isWithin(
  { masterKey }: { masterKey: MasterKey },
  transaction: Transaction,
  subject: string,
  { limit, per }: Allowance,
  cost = 1,
): Promise<boolean> {
  let id = masterKey.mac('throttle', subject);
  let window = await transaction.get(throttleKind, id);
  // A window that was opened while a clock was ahead cannot be shortened, so the count moves to another record.
  while (window && window.expiresAt > transaction.now + per + CLOCK_SKEW) {
    id = masterKey.mac('throttle', id);
    window = await transaction.get(throttleKind, id);
  }
  if (window && total(window.count) >= limit) return false;
  await transaction.patch(throttleKind, id, { count: cost, expiresAt: window ? undefined : transaction.now + per });
  return true;
}
