/** Tells whether a user is locked out, and forgives their wrong passwords and codes. */

import { total } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { failureKind } from '../kinds/sessions.js';
import {
  accountName,
  browserName,
  CODE_RULE,
  type CodeCount,
  EARLIER_BROWSERS,
  endOfWait,
  type Rule,
} from '../limits/lockout.js';
import type { Realm } from '../realm.js';
import { FACTOR_RULES, FACTOR_TYPES } from './factor-types.js';

/** An operator sees and forgives the counts of so many browsers of one user. */
const MAX_BROWSERS = 100;

const CODE_COUNTS: CodeCount[] = [...FACTOR_TYPES.filter((type) => FACTOR_RULES[type].isGuessable), 'after-link'];

/** The account's count of wrong passwords, and those of the browsers that it knows. */
async function passwordCounts({ store }: Realm, userId: string): Promise<string[]> {
  const browsers = await store.find(failureKind, { prefix: browserName(userId, ''), limit: MAX_BROWSERS });
  return [accountName(userId), ...browsers.map(({ id }) => id)];
}

/** The end of the longest wait that wrong passwords or codes impose on a user now. */
export async function lockedUntil(realm: Realm, userId: string): Promise<number | undefined> {
  const { store, settings } = realm;
  const end = async (name: string, rule: Rule): Promise<number> =>
    endOfWait(rule, await store.get(failureKind, name), store.now) ?? 0;
  const ends = [
    ...(await passwordCounts(realm, userId)).map((name) => end(name, settings.lockout)),
    ...CODE_COUNTS.map((count) => end(`${count}/${userId}`, CODE_RULE)),
  ];
  const last = Math.max(...(await Promise.all(ends)));
  return last > store.now ? last : undefined;
}

/** Forgets the failures under a name. */
async function unlock(transaction: Transaction, name: string): Promise<void> {
  const record = await transaction.get(failureKind, name);
  if (record) await transaction.patch(failureKind, record.id, { baseline: total(record.count) });
}

export async function forgiveCodes(transaction: Transaction, userId: string): Promise<void> {
  for (const count of CODE_COUNTS) await unlock(transaction, `${count}/${userId}`);
}

/**
 * Called for a new password. That ends the user's sessions, so all the browsers that they had now share the count
 * `EARLIER_BROWSERS`.
 */
export async function forgivePasswords(transaction: Transaction, userId: string): Promise<void> {
  for (const name of [accountName(userId), browserName(userId, EARLIER_BROWSERS)]) await unlock(transaction, name);
}

/** Forgets all of a user's wrong passwords and codes. */
export async function forgiveAll(realm: Realm, userId: string): Promise<void> {
  const names = await passwordCounts(realm, userId);
  await realm.store.transact(async (transaction) => {
    for (const name of names) await unlock(transaction, name);
    await forgiveCodes(transaction, userId);
  });
}
