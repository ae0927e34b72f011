/** The rules for a password that a user chooses, after NIST SP 800-63B-4, section 3.1.1.2. None is about composition. */
import { MAX_PASSWORD_LENGTH } from '../../config/user.js';
import type { User } from '../kinds/users.js';
import type { Realm } from '../realm.js';

export type PasswordFault = 'tooShort' | 'tooLong' | 'common' | 'personal';

const RUNS = [
  '0123456789',
  'abcdefghijklmnopqrstuvwxyz',
  'qwertyuiopasdfghjklzxcvbnm',
  'qwertzuiopasdfghjklyxcvbnm',
  'azertyuiopqsdfghjklmwxcvbn',
  '1qaz2wsx3edc4rfv5tgb6yhn7ujm',
  '1q2w3e4r5t6y7u8i9o0p',
].flatMap((run) => [run.repeat(10), [...run.repeat(10)].reverse().join('')]);

/** The least that must remain of a password without its repeats, or without known words such as the username. */
const MIN_OWN_LENGTH = 6;
const MIN_DIFFERENT_CHARACTERS = 4;

let commonPasswords: Promise<Set<string>> | undefined;

/** The list is loaded on first use, since most processes never need it. */
function loadCommonPasswords(): Promise<Set<string>> {
  commonPasswords ??= import('@zxcvbn-ts/language-common').then(
    ({ dictionary }) => new Set(dictionary['passwords-common']),
  );
  return commonPasswords;
}

function plain(text: string): string {
  return text.normalize('NFKC').toLowerCase().replace(/\s/g, '');
}

/** `abc` of `abcabcab`, or else the whole text. */
function repeatedPart(text: string): string {
  for (let length = 1; length <= text.length / 2; length++) {
    if (text.startsWith(text.slice(length))) return text.slice(0, length);
  }
  return text;
}

function isRun(text: string): boolean {
  return RUNS.some((run) => run.includes(text));
}

/** People stretch a common password to the length that is asked for by repeating it, or by counting after it. */
async function isCommon(password: string): Promise<boolean> {
  const common = await loadCommonPasswords();
  const part = repeatedPart(password);
  const [, word = '', digits = ''] = /^(\p{L}+)(\d+)[!.?]*$/u.exec(password) ?? [];
  const isKnown = (text: string): boolean => common.has(text) || isRun(text);
  return (
    isKnown(password) ||
    new Set(password).size < MIN_DIFFERENT_CHARACTERS ||
    part.length < MIN_OWN_LENGTH ||
    isKnown(part) ||
    (word !== '' && isKnown(word) && isRun(digits))
  );
}

function isPersonal(realm: Realm, { username, email, firstName, lastName }: User, password: string): boolean {
  const known = [
    username,
    email?.address,
    email?.address.split('@')[0],
    firstName,
    lastName,
    realm.displayName,
    realm.name,
  ]
    .map((word) => plain(word ?? ''))
    .filter((word) => word.length > 2)
    .sort((first, second) => second.length - first.length);
  const own = known.reduce((rest, word) => rest.replaceAll(word, ''), password);
  return own !== password && (own.length < MIN_OWN_LENGTH || isRun(own));
}

/** Each code point counts as one character. */
export function passwordLength(password: string): number {
  return [...password.normalize('NFC')].length;
}

export async function passwordFault(realm: Realm, user: User, password: string): Promise<PasswordFault | undefined> {
  if (password.length > MAX_PASSWORD_LENGTH) return 'tooLong';
  if (passwordLength(password) < realm.settings.accounts.minPasswordLength) return 'tooShort';
  if (await isCommon(plain(password))) return 'common';
  return isPersonal(realm, user, plain(password)) ? 'personal' : undefined;
}
