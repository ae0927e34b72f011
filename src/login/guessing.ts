import { DAY } from '../config/values.js';
import type { User } from '../realms/kinds/users.js';
import type { CodeCount } from '../realms/limits/lockout.js';
import { isWithin } from '../realms/limits/throttle.js';
import { preferredLanguage, writeTo } from '../realms/mailing/outbox.js';
import type { Realm } from '../realms/realm.js';
import type { Transaction } from '../store/transaction.js';

/** Mails the user, at most once a day. Whoever guesses at their codes already has their password or their mailbox. */
function warn(realm: Realm, user: User): Promise<unknown> {
  return realm.store.transact(async (transaction) => {
    if (!(await isWithin(realm, transaction, `wrong codes ${user.id}`, { limit: 1, per: DAY }))) return;
    await writeTo(realm, transaction, user, { topic: 'wrongCodes', language: preferredLanguage(realm, user) });
  });
}

/**
 * Checks one of a user's codes, within the limit on guesses.
 *
 * @param check Returns `wrong` for a wrong code. For a right one, it must call `forgive` in the transaction that spends
 * the code.
 */
export async function guessCode<Result>(
  realm: Realm,
  user: User,
  count: CodeCount,
  check: (forgive: (transaction: Transaction) => Promise<void>) => Promise<Result | 'wrong'>,
): Promise<Result | 'wrong' | 'locked'> {
  const ticket = await realm.lockout.admitCode(realm, user.id, count);
  if (ticket === 'locked') return warn(realm, user).then(() => ticket);
  try {
    const result = await check(ticket.succeed);
    if (result === 'wrong') await ticket.fail();
    return result;
  } finally {
    ticket.release();
  }
}
