/** An admin asks a user by mail to take some actions, such as to choose a password. */
import { isPlainMailbox } from '../../config/mail.js';
import { DAY } from '../../config/values.js';
import { Failure } from '../../telemetry/errors.js';
import { about, recordEvent } from '../audit/events.js';
import type { User } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { settingChanges } from '../resources/diff.js';
import { type Action, requirePossible } from '../users/actions.js';
import { hasCredential, isOnHold } from '../users/checkpoints.js';
import { isFederatedOnly } from '../users/federated-identities.js';
import { getUser } from '../users/users.js';
import { EMAIL_LINK_LIFE, newEmailLink } from './email-links.js';
import { preferredLanguage, writeTo } from './outbox.js';

/** It must stay well below `SPENT_FOR`, or a link could be used twice. */
export const MAX_LIFESPAN = 30 * DAY;

export interface ActionMail {
  actions: readonly string[];
  /** Where the user goes afterwards. */
  returnUrl?: string | undefined;
  lifespan?: number | undefined;
}

/** A link with which the user chooses a credential stands in for their password. With any other, they must sign in. */
function givesCredential(user: User, actions: readonly string[]): boolean {
  if (user.delegated || isFederatedOnly(user)) return false;
  if (hasCredential(user)) return actions.includes('UPDATE_PASSWORD');
  const due = [...actions, ...user.requiredActions];
  return due.includes('UPDATE_PASSWORD') || due.includes('webauthn-register-passwordless');
}

/** Gives the address. Throws if the user could not get the mail, or could not follow it. */
function addressOf(user: User, actions: readonly string[]): string {
  const refusal = (code: string, message: string): Failure => new Failure('invalid', code, message);
  if (!user.email) throw refusal('no_address', 'The user has no email address.');
  if (!isPlainMailbox(user.email.address)) throw refusal('bad_address', "No mail can be sent to the user's address.");
  if (!user.enabled) throw refusal('user_disabled', 'The user is disabled.');
  if (isOnHold(user)) throw refusal('user_on_hold', 'This user has reported a theft, and could not use the link.');
  if (actions.includes('UPDATE_PASSWORD') && !givesCredential(user, actions)) {
    throw refusal('password_elsewhere', 'This user signs in at another system, and has no password here.');
  }
  return user.email.address;
}

/** The actions become required once the user follows the link, which also confirms their address. */
export async function mailActions(realm: Realm, userId: string, mail: ActionMail): Promise<void> {
  const { returnUrl, lifespan = EMAIL_LINK_LIFE.actions } = mail;
  const user = await getUser(realm, userId);
  const address = addressOf(user, mail.actions);
  if (!realm.mail) throw new Failure('conflict', 'no_mail', 'This needs a mail server. Set "mail".');
  requirePossible(realm, mail.actions);
  const actions = [...new Set(mail.actions as Action[])].filter((action) => action !== 'VERIFY_EMAIL');
  const isOnlyToConfirm = mail.actions.length > 0 && actions.length === 0;
  const purpose = givesCredential(user, actions) ? 'actions' : 'confirm';
  const link = { ...newEmailLink(realm, purpose, address, user), returnUrl, actions, lifespan };
  const topic = isOnlyToConfirm && purpose === 'confirm' ? 'confirm' : 'actions';
  await realm.store.transact(async (transaction) => {
    if (!(await writeTo(realm, transaction, user, { topic, language: preferredLanguage(realm, user), link }))) {
      throw new Failure('conflict', 'mailed_too_often', 'This user was just mailed several times. Try again later.');
    }
    const changes = settingChanges({}, { actions: [...mail.actions] });
    recordEvent(transaction, { type: 'user.actions_mailed', ...about(user), changes });
  });
}
