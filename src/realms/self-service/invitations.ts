import type { NewUser } from '../../config/user.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import type { Language } from '../../wording/languages.js';
import { type User, userKind } from '../kinds/users.js';
import { newEmailLink } from '../mailing/email-links.js';
import { preferredLanguage, writeTo } from '../mailing/outbox.js';
import type { Realm } from '../realm.js';
import { requirePossible } from '../users/actions.js';
import { holdersOf } from '../users/names.js';
import { addNewcomer, isUnfinished } from '../users/newcomers.js';

export type Invitee = Omit<NewUser, 'username' | 'email' | 'password' | 'emailVerified' | 'enabled'> & {
  username?: string | undefined;
  email: string;
};

export interface InvitationOptions {
  language?: Language | undefined;
  /** Where the new user goes once they are signed in. */
  returnUrl?: string | undefined;
}

/** Makes the account and mails its link, together. Someone who has yet to accept gets a new link, and nothing else. */
export async function invite(
  realm: Realm,
  transaction: Transaction,
  invitee: Invitee,
  { language, returnUrl }: InvitationOptions,
): Promise<User> {
  const { email, username = email } = invitee;
  requirePossible(realm, invitee.requiredActions);
  const [holderId = ''] = (await holdersOf(transaction, email)).asEmail;
  const holder = await transaction.get(userKind, holderId);
  if (holder && !(isUnfinished(holder, 'invitation') && holder.username === (invitee.username ?? holder.username))) {
    throw new Failure('conflict', 'email_taken', 'That email belongs to another user.');
  }
  const user =
    holder ??
    (await addNewcomer(realm, transaction, 'invitation', { ...invitee, username, emailVerified: false }, language));
  const link = { ...newEmailLink(realm, 'invite', email, user), returnUrl };
  if (
    await writeTo(realm, transaction, user, {
      topic: 'invite',
      language: language ?? preferredLanguage(realm, user),
      link,
    })
  ) {
    return user;
  }
  throw new Failure('conflict', 'invited_too_often', 'This address was just invited several times. Try again later.');
}
