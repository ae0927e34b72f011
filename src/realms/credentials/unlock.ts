/** Tells whether a user is locked out, and forgives their wrong passwords and codes. */

import { everyPage } from '../../store/queries/page.js';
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

const FORGIVEN_AT_ONCE = 200;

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

/** The wrong answers that count against an account now. The browsers that it knows have counts of their own. */
export async function failuresOf(
  { store }: Realm,
  userId: string,
): Promise<{ passwords: number; codes: number; lastAt: number }> {
  const names = [accountName(userId), ...CODE_COUNTS.map((count) => `${count}/${userId}`)];
  const records = await Promise.all(names.map((name) => store.get(failureKind, name)));
  const counts = records.map((record) => (record ? total(record.count) - record.baseline : 0));
  const times = records.map((record, index) => (record && counts[index] ? (record.failedAt ?? record.lastAt) : 0));
  const [passwords = 0, ...codes] = counts;
  return { passwords, codes: codes.reduce((sum, count) => sum + count, 0), lastAt: Math.max(...times) };
}

/** Forgets the failures under a name. */
async function unlock(transaction: Transaction, name: string): Promise<void> {
  const record = await transaction.get(failureKind, name);
  const baseline = record ? total(record.count) : 0;
  if (record && baseline > record.baseline) await transaction.patch(failureKind, record.id, { baseline });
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

/** As `forgiveAll`, for every user. It leaves the counts of names that nobody has, which a stranger can multiply. */
export async function forgiveEveryone({ store }: Realm): Promise<void> {
  for (const prefix of [accountName(''), ...CODE_COUNTS.map((count) => `${count}/`)]) {
    const pages = everyPage<{ id: string }>((last) =>
      store.page(failureKind, { prefix, after: last?.id, limit: FORGIVEN_AT_ONCE }),
    );
    for await (const page of pages) {
      await store.transact((transaction) => Promise.all(page.map(({ id }) => unlock(transaction, id))));
    }
  }
}
