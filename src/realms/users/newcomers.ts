/** Users who start without a credential: those who sign up, are invited, or come from a directory. */

import { randomUUID } from 'node:crypto';
import type { NewUser } from '../../config/user.js';
import type { Transaction } from '../../store/transaction.js';
import type { Language } from '../../wording/languages.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import type { Action } from './actions.js';
import { addUser } from './users.js';

/** What is required of everyone who makes their own account. */
export function firstActions({ settings }: Realm): Action[] {
  return settings.accounts.termsUrl === undefined ? [] : ['TERMS_AND_CONDITIONS'];
}

/**
 * For someone who will choose their own password or passkey, by a mailed link.
 *
 * @param language Kept for later mail, if it is not the realm's.
 */
export async function addNewcomer(
  realm: Realm,
  transaction: Transaction,
  origin: User['origin'],
  input: Omit<NewUser, 'password'>,
  language: Language = realm.settings.look.language,
): Promise<User> {
  const requiredActions = [...(input.requiredActions ?? []), ...firstActions(realm)];
  const isUsual = language === realm.settings.look.language;
  const attributes = isUsual ? input.attributes : { locale: [language], ...input.attributes };
  const { id } = await addUser(realm, transaction, randomUUID(), { ...input, attributes, requiredActions });
  return transaction.patch(userKind, id, { origin });
}

/** Whether the user came this way, and has yet to choose a credential. */
export function isUnfinished(user: User, origin: NonNullable<User['origin']>): boolean {
  return user.origin === origin && user.enabled && !user.password && user.factors.length === 0;
}
