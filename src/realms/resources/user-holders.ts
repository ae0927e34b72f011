/** The kinds of resource that users hold, and the job that takes a deleted one from them (`setup/take-from-users.ts`). */
import { digest } from '../../crypto/secret.js';
import type { Transaction } from '../../store/transaction.js';
import { kindIn } from '../kinds/resources.js';

export const TAKE_FROM_USERS_JOB = 'take-from-users';

/** A user's record has a field for each of these kinds. */
export const HELD_KINDS = ['roles', 'groups'] as const;

export function fieldFor(id: string): (typeof HELD_KINDS)[number] | undefined {
  return HELD_KINDS.find((kind) => kind === kindIn(id));
}

/** The job finishes the work if its caller is interrupted, and does it at the other sites. */
export function takeFromUsersSoon(transaction: Transaction, id: string): void {
  if (fieldFor(id)) transaction.enqueue({ type: TAKE_FROM_USERS_JOB, key: digest(id), payload: id });
}
