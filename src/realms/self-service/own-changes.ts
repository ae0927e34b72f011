import type { Transaction } from '../../store/transaction.js';
import type { Language } from '../../wording/languages.js';
import { type User, userKind } from '../kinds/users.js';
import { newEmailLink } from '../mailing/email-links.js';
import type { Asker } from '../mailing/mail-requests.js';
import { type Letter, writeTo } from '../mailing/outbox.js';
import type { Realm } from '../realm.js';
import type { Action } from '../users/actions.js';
import { recordCheckpoint, rewindTo } from '../users/checkpoints.js';
import { isReserved } from '../users/names.js';
import { changeUser, type NewPassword, type UserChanges } from '../users/users.js';

/** The change that strikes these off the user's required actions. */
function done({ requiredActions }: User, ...actions: Action[]): Pick<UserChanges, 'requiredActions'> {
  return { requiredActions: requiredActions.filter((required) => !actions.includes(required as Action)) };
}

/** This also ends all of the user's sessions, links and trusted devices. */
export async function setOwnPassword(
  realm: Realm,
  transaction: Transaction,
  before: User,
  password: NewPassword,
  language: Language,
): Promise<User> {
  // A checkpoint lets the old password undo the change. So there is none if that password was forgotten, or was chosen
  // by someone else.
  const isChosen = !password.isReset && !before.requiredActions.includes('UPDATE_PASSWORD');
  if (isChosen) await recordCheckpoint(realm, transaction, before);
  // A reset also ends the earlier checkpoint, since an intruder in the mailbox may have set the password in it.
  if (password.isReset && before.email)
    await rewindTo(realm, transaction, before.id, before.email.address, transaction.now);
  const user = await changeUser(realm, transaction, before, {}, password);
  const isNewcomer = !before.password && before.factors.length === 0;
  if (!isNewcomer) await writeTo(realm, transaction, user, { topic: 'passwordChanged', language });
  return user;
}

/** Mails a link to the user's own address. Tells whether it goes out, which it does not if too many just have. */
export function askToConfirm(
  realm: Realm,
  transaction: Transaction,
  user: User,
  { language, returnUrl }: Pick<Asker, 'language' | 'returnUrl'>,
): Promise<boolean> {
  const link = user.email && { ...newEmailLink(realm, 'confirm', user.email.address, user), returnUrl };
  return writeTo(realm, transaction, user, { topic: 'confirm', language, link });
}

/** The link that was mailed to that address no longer works. */
export async function cancelNewAddress(transaction: Transaction, userId: string): Promise<void> {
  await transaction.patch(userKind, userId, { pendingEmail: null, linkEpoch: 1 });
}

/** Tells the account's address of a new way to reach it, with a link to dispute that. Call it with the user as they were. */
export async function noticeOfChange(
  realm: Realm,
  transaction: Transaction,
  before: User,
  notice: Pick<Letter, 'language' | 'values'> & { topic: 'emailChanged' | 'factorAdded' },
): Promise<void> {
  const checkpoint = await recordCheckpoint(realm, transaction, before);
  const link = checkpoint && { ...newEmailLink(realm, 'dispute', checkpoint.address, before), id: checkpoint.id };
  await writeTo(realm, transaction, before, { ...notice, link });
}

/** The user has shown that they read mail at `address`. If it is a new one, the old one is told. */
export async function confirmAddress(
  realm: Realm,
  transaction: Transaction,
  before: User,
  address: string,
  language: Language,
): Promise<User> {
  if (before.email?.address === address) {
    // A user who must enter an address has done so only if they typed this one.
    const isEntered = before.pendingEmail === address;
    if (isEntered) await transaction.patch(userKind, before.id, { pendingEmail: null });
    const actions = isEntered ? done(before, 'VERIFY_EMAIL', 'UPDATE_EMAIL') : done(before, 'VERIFY_EMAIL');
    return changeUser(realm, transaction, before, { emailVerified: true, ...actions });
  }
  // An owner who takes the account back to their own address must not hand the thief's a link to undo that.
  const isReturn = await rewindTo(realm, transaction, before.id, address);
  const notice = { topic: 'emailChanged', language, values: { email: address } } as const;
  await (isReturn ? writeTo : noticeOfChange)(realm, transaction, before, notice);
  return changeUser(realm, transaction, before, {
    email: address,
    emailVerified: true,
    // Otherwise the old address would stay taken, even when it passes to someone else.
    username: before.username === before.email?.address && !isReserved(address) ? address : undefined,
    ...done(before, 'VERIFY_EMAIL', 'UPDATE_EMAIL'),
  });
}
