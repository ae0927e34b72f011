/** Action tokens: what a mailed link carries. Each is sealed, short-lived, for one purpose, and spent once. */

import { DAY, HOUR, MINUTE } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import { randomToken } from '../../crypto/secret.js';
import { compactEpoch, type Epoch, isBehind } from '../../link/access-token.js';
import { requireArrived } from '../../sites/require-arrived.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Language } from '../../wording/languages.js';
import { type User, userKind } from '../kinds/users.js';
import { isSpent, SPENT_FOR, spendEverywhere } from '../limits/receipts.js';
import { isProvisioned } from '../provisioning/scim-matches.js';
import type { Realm } from '../realm.js';
import type { Action } from '../users/actions.js';
import { checkpointsOf, DISPUTE_WITHIN, isOnHold } from '../users/checkpoints.js';
import { isFederatedOnly } from '../users/federated-identities.js';
import { isHeldByAnother } from '../users/names.js';

export const EMAIL_LINK_PATH = '/login-actions/action-token';
/**
 * `finish` is for someone who signed up, and left before they chose a password or a passkey. `actions` is an admin's link
 * with which the user chooses one.
 */
export const EMAIL_LINK_LIFE = {
  reset: 30 * MINUTE,
  register: DAY,
  finish: DAY,
  confirm: DAY,
  invite: 7 * DAY,
  actions: 12 * HOUR,
  dispute: DISPUTE_WITHIN,
};

export interface EmailLink {
  id: string;
  purpose: keyof typeof EMAIL_LINK_LIFE;
  /** Where it was sent. */
  address: string;
  realmEpoch: Epoch;
  /** Missing where there is no account yet. */
  user?: { id: string; epoch: Epoch; linkEpoch: Epoch } | undefined;
  /** The app that the user goes to once they are signed in. */
  returnUrl?: string | undefined;
  /** Set on an admin's link: what is required of the user once they follow it. */
  actions?: Action[] | undefined;
  /** Left out: the purpose's. */
  lifespan?: number | undefined;
  /** The site that sent it, if there are several. */
  home?: string | undefined;
}

export type SentEmailLink = EmailLink & { expiresAt: number };
export type EmailLinkFault = 'expired' | 'used' | 'outdated';

function sealer(realm: Realm): Sealer<SentEmailLink> {
  return new Sealer(realm.masterKey, 'action token');
}

export function offersReset({ mail, settings }: Realm): boolean {
  return mail !== undefined && settings.accounts.passwordReset;
}

/** Never beside a directory: a new account could take the name of one of its users. */
export function offersRegistration({ mail, settings, delegate }: Realm): boolean {
  return mail !== undefined && settings.accounts.registration && !delegate;
}

export function newEmailLink(realm: Realm, purpose: EmailLink['purpose'], address: string, user?: User): EmailLink {
  const holder = user && { id: user.id, epoch: compactEpoch(user.epoch), linkEpoch: compactEpoch(user.linkEpoch) };
  return {
    id: randomToken(12),
    purpose,
    address,
    realmEpoch: compactEpoch(realm.epoch),
    user: holder,
    home: realm.store.site,
  };
}

export function lifespanOf({ lifespan, purpose }: EmailLink): number {
  return lifespan ?? EMAIL_LINK_LIFE[purpose];
}

/** The link's life starts now, so call this when the mail goes out, however long that has waited. */
export function emailLinkUrl(realm: Realm, emailLink: EmailLink, language: Language): string {
  const key = sealer(realm).seal(realm.name, {
    ...emailLink,
    expiresAt: realm.store.now + lifespanOf(emailLink),
  });
  return `${realm.issuer}${EMAIL_LINK_PATH}?ui_locales=${language}&key=${key}`;
}

export function readEmailLink(realm: Realm, key: string): SentEmailLink | undefined {
  return sealer(realm).open(realm.name, key);
}

/** Whether the link's purpose still makes sense for the account and the realm as they are now. */
async function fits(realm: Realm, records: Records, emailLink: EmailLink, user: User | undefined): Promise<boolean> {
  if (emailLink.purpose === 'reset' && !offersReset(realm)) return false;
  if (!emailLink.user) return offersRegistration(realm) && !(await isHeldByAnother(records, emailLink.address));
  if (!user?.enabled || isOnHold(user)) return false;
  if (isBehind(emailLink.user.epoch, user.epoch) || isBehind(emailLink.user.linkEpoch, user.linkEpoch)) return false;
  if (emailLink.purpose !== 'confirm')
    return !user.delegated && !isFederatedOnly(user) && user.email?.address === emailLink.address;
  if (user.email?.address === emailLink.address) return true;
  const isWaiting = (user.pendingEmail ?? emailLink.address) === emailLink.address;
  const mayChange = user.requiredActions.includes('UPDATE_EMAIL') || (await mayChangeEmail(realm, records, user));
  return isWaiting && mayChange && !user.delegated && !(await isHeldByAnother(records, emailLink.address, user.id));
}

/** A provisioned user may not change their address, since the directory finds them by it. */
export async function mayChangeEmail(realm: Realm, records: Records, user: User): Promise<boolean> {
  return realm.settings.accounts.changeEmail && !(await isProvisioned(realm, records, user));
}

/**
 * A dispute link ignores the epochs, or a thief could void it by changing the account. Once the account is on hold, the
 * link also works past its expiry.
 */
async function checkDispute(
  realm: Realm,
  records: Records,
  emailLink: SentEmailLink,
): Promise<EmailLinkFault | { user: User }> {
  const user = await records.get(userKind, emailLink.user?.id ?? '');
  const checkpoints = user?.enabled ? await checkpointsOf(realm, records, user.id) : [];
  const isExpired = emailLink.expiresAt <= realm.store.now;
  if (user && checkpoints.some(({ id }) => id === emailLink.id) && (!isExpired || isOnHold(user))) return { user };
  return isExpired ? 'expired' : 'outdated';
}

/** Spends nothing. Gives the link's user, if it has one. */
export async function checkEmailLink(
  realm: Realm,
  records: Records,
  emailLink: SentEmailLink,
): Promise<EmailLinkFault | { user?: User }> {
  if (emailLink.purpose === 'dispute') return checkDispute(realm, records, emailLink);
  if (await isSpent(records, emailLink.id)) return 'used';
  if (emailLink.expiresAt <= realm.store.now) return 'expired';
  if (isBehind(emailLink.realmEpoch, realm.epoch)) return 'outdated';
  const user = emailLink.user && (await records.get(userKind, emailLink.user.id));
  if (emailLink.user && !user) await requireArrived(records, userKind, emailLink.user.id);
  return (await fits(realm, records, emailLink, user)) ? { user } : 'outdated';
}

/** Gives the link's user, with its actions among their required ones. */
export async function spendEmailLink(
  realm: Realm,
  transaction: Transaction,
  emailLink: SentEmailLink,
): Promise<EmailLinkFault | { user?: User }> {
  const checked = await checkEmailLink(realm, transaction, emailLink);
  if (typeof checked === 'string') return checked;
  const token = { id: emailLink.id, home: emailLink.home, until: transaction.now + SPENT_FOR };
  if (!(await spendEverywhere(realm, transaction, token))) return 'used';
  const { user } = checked;
  // The login asks for the password. If the user leaves before that, their old one must go on working.
  const add = emailLink.actions?.filter((action) => action !== 'UPDATE_PASSWORD') ?? [];
  return user && add.length > 0
    ? { user: await transaction.patch(userKind, user.id, { requiredActions: { add } }) }
    : checked;
}
