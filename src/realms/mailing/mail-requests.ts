/**
 * Requests for a mailed link. A request is only written down, and a job finds out whose name it holds. So the
 * reply, and the time that it takes, are the same whether or not there is such an account.
 */
import { HOUR } from '../../config/values.js';
import type { Sealer } from '../../crypto/sealer.js';
import { randomToken } from '../../crypto/secret.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import type { Language } from '../../wording/languages.js';
import { storedSealer } from '../kinds/stored-seals.js';
import { type User, userKind } from '../kinds/users.js';
import { spend } from '../limits/receipts.js';
import { type Allowance, isWithin } from '../limits/throttle.js';
import type { Realm } from '../realm.js';
import { isOnHold } from '../users/checkpoints.js';
import { isFederatedOnly } from '../users/federated-identities.js';
import { isHeldByAnother } from '../users/names.js';
import { isUnfinished } from '../users/newcomers.js';
import { findUserByName } from '../users/users.js';
import { type EmailLink, newEmailLink, offersReset } from './email-links.js';
import { MAIL_PRIORITY, post, writeTo } from './outbox.js';

export const MAIL_REQUEST_JOB = 'mail-request';

const PER_SOURCE: Allowance = { limit: 100, per: HOUR };
/**
 * Signing up and changing one's address both send mail to an address that the caller chooses, so each has a limit of
 * its own.
 */
const REGISTRATIONS_PER_REALM: Allowance = { limit: 10_000, per: HOUR };
const NEW_ADDRESSES_PER_USER: Allowance = { limit: 10, per: HOUR };
const ANSWERED_FOR = 48 * HOUR;

export type MailRequest =
  | { type: 'reset'; name: string }
  | { type: 'register'; address: string }
  | { type: 'confirm'; link: EmailLink; username: string };

/** Who asks for a link. */
export interface Asker {
  /** Their address, as throttles count it. */
  source: string;
  language: Language;
  /** The app that they came from. */
  returnUrl?: string | undefined;
}

type Queued = MailRequest & Omit<Asker, 'source'> & { id: string };

function sealer(realm: Realm): Sealer<Queued> {
  return storedSealer(realm.masterKey, 'mail request');
}

/** Tells whether the request was taken. It is not if too many have come. */
export async function requestMail(
  realm: Realm,
  transaction: Transaction,
  request: MailRequest,
  { source, ...asker }: Asker,
): Promise<boolean> {
  const allowances: [string, Allowance][] = [[`source ${source}`, PER_SOURCE]];
  if (request.type === 'register') allowances.push(['registrations', REGISTRATIONS_PER_REALM]);
  if (request.type === 'confirm') allowances.push([`addresses ${request.link.user?.id}`, NEW_ADDRESSES_PER_USER]);
  for (const [subject, allowance] of allowances) {
    if (!(await isWithin(realm, transaction, subject, allowance))) return false;
  }
  const id = randomToken(12);
  const payload = sealer(realm).seal(realm.name, { ...request, ...asker, id });
  transaction.enqueue({ type: MAIL_REQUEST_JOB, key: id, payload, priority: MAIL_PRIORITY.answer });
  return true;
}

/** Mails a link to the address that a user wants to move to. The account page shows that address until then. */
export async function askForNewAddress(
  realm: Realm,
  transaction: Transaction,
  userId: string,
  address: string,
  asker: Asker,
): Promise<boolean> {
  const user = await transaction.get(userKind, userId);
  if (!user) return false;
  const request = {
    type: 'confirm',
    link: newEmailLink(realm, 'confirm', address, user),
    username: user.username,
  } as const;
  if (!(await requestMail(realm, transaction, request, asker))) return false;
  await transaction.patch(userKind, userId, { pendingEmail: ifChanged(address, user.pendingEmail) });
  return true;
}

/** A link with which the user chooses a password. Someone who has yet to accept their invitation gets that again. */
function resetLink(realm: Realm, user: User, { returnUrl }: Queued): EmailLink | undefined {
  const isPossible = offersReset(realm) && user.enabled && !user.delegated && !isFederatedOnly(user);
  if (!isPossible || !user.email) return undefined;
  return {
    ...newEmailLink(realm, isUnfinished(user, 'invitation') ? 'invite' : 'reset', user.email.address, user),
    returnUrl,
  };
}

async function answer(realm: Realm, transaction: Transaction, request: Queued): Promise<unknown> {
  const { language, returnUrl } = request;
  if (request.type === 'reset') {
    const user = await findUserByName(realm, request.name, true);
    if (!user?.enabled || isOnHold(user) || !offersReset(realm)) return undefined;
    const emailLink = resetLink(realm, user, request);
    const topic = emailLink?.purpose === 'invite' ? 'invite' : emailLink ? 'reset' : 'resetElsewhere';
    return writeTo(realm, transaction, user, { topic, language, link: emailLink });
  }

  const emailLink = {
    ...(request.type === 'confirm' ? request.link : newEmailLink(realm, 'register', request.address)),
    returnUrl,
  };
  const to = emailLink.address;
  if (!(await isHeldByAnother(transaction, to, emailLink.user?.id))) {
    const values = request.type === 'confirm' ? { username: request.username } : undefined;
    return post(realm, transaction, { topic: request.type, to, language, values: values ?? {}, link: emailLink });
  }
  // The address may be just the holder's username, and then its owner is someone else.
  const holder = await findUserByName(realm, to, true);
  const owner = holder?.email?.address === to ? holder : undefined;
  if (request.type === 'register' && owner && isUnfinished(owner, 'registration')) {
    return writeTo(realm, transaction, owner, {
      topic: 'register',
      language,
      link: { ...newEmailLink(realm, 'finish', to, owner), returnUrl },
    });
  }
  return post(realm, transaction, {
    topic: 'addressTaken',
    to,
    language,
    values: {},
    link: owner && resetLink(realm, owner, request),
  });
}

export async function answerMailRequest(realm: Realm, payload: unknown): Promise<void> {
  const request = sealer(realm).open(realm.name, payload as string);
  if (!request) throw new Error('the master key does not open this request');
  await realm.store.transact(async (transaction) => {
    // A job may run twice.
    if (await spend(transaction, request.id, transaction.now + ANSWERED_FOR)) await answer(realm, transaction, request);
  });
}
