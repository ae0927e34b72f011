/** Mail is written down in the transaction that causes it, and sent by a job. So no request waits for a mail server. */
import { HOUR, MINUTE } from '../../config/values.js';
import type { Sealer } from '../../crypto/sealer.js';
import { randomToken } from '../../crypto/secret.js';
import type { Transaction } from '../../store/transaction.js';
import { firstSpoken, type Language } from '../../wording/languages.js';
import type { Values } from '../../wording/translator.js';
import { storedSealer } from '../kinds/stored-seals.js';
import type { User } from '../kinds/users.js';
import { type Allowance, isWithin } from '../limits/throttle.js';
import type { Realm } from '../realm.js';
import type { EmailLink } from './email-links.js';

export const MAIL_JOB = 'mail';

/** Mail that a user has just asked for and is waiting for. It goes out first. */
const ANSWERS = ['reset', 'resetElsewhere', 'register', 'addressTaken', 'confirm'] as const;

export type Notice =
  | 'passwordChanged'
  | 'emailChanged'
  | 'onHold'
  | 'factorAdded'
  | 'factorRemoved'
  | 'recoveryUsed'
  | 'wrongCodes'
  | 'dataDownloaded'
  | 'accountDeleted';

/** Names the texts `mail.TOPIC.subject`, `.text` and, for a letter with a link, `.action`. */
export type Topic = (typeof ANSWERS)[number] | 'invite' | 'actions' | Notice;

export interface Letter {
  topic: Topic;
  to: string;
  language: Language;
  /** Whom to greet. */
  name?: string | undefined;
  values: Values;
  link?: EmailLink | undefined;
}

/**
 * For one topic and one recipient. The window is shorter than any link's life, so a stranger who uses up
 * someone's allowance leaves them a link that works.
 */
const LINKS: Allowance = { limit: 3, per: 15 * MINUTE };
const NOTICES: Allowance = { limit: 20, per: HOUR };

export function kindOf(topic: Topic): 'answer' | 'notice' | 'invitation' {
  if (topic === 'invite' || topic === 'actions') return 'invitation';
  return ANSWERS.some((answer) => answer === topic) ? 'answer' : 'notice';
}

export const MAIL_PRIORITY = { answer: 20, notice: 10, invitation: -10 };

function sealer(realm: Realm): Sealer<Letter> {
  return storedSealer(realm.masterKey, 'letter');
}

export function openLetter(realm: Realm, payload: unknown): Letter {
  const letter = sealer(realm).open(realm.name, payload as string);
  if (!letter) throw new Error('the master key does not open this letter');
  return letter;
}

/** Tells whether the letter will go out, which it does unless the realm has no mail or its recipient has had too many. */
export async function post(realm: Realm, transaction: Transaction, letter: Letter): Promise<boolean> {
  const { topic, to, link: emailLink } = letter;
  const kind = kindOf(topic);
  // The limit is counted for each user, and for most links also for each epoch. So links that no longer work, or that
  // are another user's, do not use it up.
  const subject = JSON.stringify([topic, to, emailLink?.purpose === 'confirm' ? emailLink.user?.id : emailLink?.user]);
  if (!realm.mail || !(await isWithin(realm, transaction, subject, kind === 'notice' ? NOTICES : LINKS))) return false;
  const payload = sealer(realm).seal(realm.name, letter);
  transaction.enqueue({ type: MAIL_JOB, key: `${topic}/${randomToken(12)}`, payload, priority: MAIL_PRIORITY[kind] });
  return true;
}

/** For mail that the user did not ask for from a browser. `locale` is the attribute that Keycloak keeps. */
export function preferredLanguage(realm: Realm, user: User): Language {
  return firstSpoken(user.attributes?.locale ?? []) ?? realm.settings.look.language;
}

/** Writes to a user at their own address, if they have one. */
export async function writeTo(
  realm: Realm,
  transaction: Transaction,
  user: User,
  letter: Pick<Letter, 'topic' | 'language' | 'link'> & { values?: Values },
): Promise<boolean> {
  if (!user.email) return false;
  const values = { username: user.username, ...letter.values };
  // Until the address is confirmed, its owner may be a stranger to whoever chose the name.
  const name = user.email.verified || letter.topic === 'invite' ? user.firstName : undefined;
  return post(realm, transaction, { ...letter, to: user.email.address, name, values });
}
