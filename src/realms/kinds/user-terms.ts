/**
 * What a user can be found by. A user has one term for each role and group, and at most 443 other terms and phrases.
 * The index is worked out from these functions, so a change to what they give needs a migration that rebuilds it.
 */
import { normalizeText } from '../../config/unicode.js';
import { MAX_ATTRIBUTES, normalizeName } from '../../config/user.js';
import { MAX_NAME_LENGTH } from '../../config/values.js';

/** Of a username, an address, a first name and a last name, each. */
const MAX_WORDS = 8;
const ACCENTS = /[\u0300-\u036f]/g;
const SEPARATORS = /[\s.,_、・-]+/g;
const APOSTROPHES = /[’‘ʼʻ`´]/g;
/** Names in these scripts are written with or without a space between their parts. */
const OPTIONAL_SPACE = /(?<=[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{sc=Thai}]) /gu;

/** How people type the letters that Unicode does not split into a plain letter and an accent. */
const TYPED_AS: Record<string, string> = {
  æ: 'ae',
  ð: 'd',
  đ: 'd',
  ħ: 'h',
  ı: 'i',
  ł: 'l',
  ø: 'o',
  œ: 'oe',
  ß: 'ss',
  þ: 'th',
  // A sigma has another small letter at the end of a word, and a search may end anywhere.
  ς: 'σ',
};
const SPECIAL_LETTERS = new RegExp(`[${Object.keys(TYPED_AS).join('')}]`, 'g');

/** The part of a user that counts here. */
interface Findable {
  username: string;
  email: { address: string } | undefined;
  firstName: string | undefined;
  lastName: string | undefined;
  attributes: Record<string, string[]> | undefined;
  enabled: boolean;
  roles: string[];
  groups: string[];
}

export const roleTerm = (member: string): string => `roles/${member}`;
export const groupTerm = (member: string): string => `groups/${member}`;
export const enabledTerm = (isEnabled: boolean): string => (isEnabled ? 'enabled' : 'disabled');

/** The value's letter case does not count. */
export function attributeTerm(name: string, value: string): string {
  return `attributes/${JSON.stringify(name)}/${normalizeName(value)}`;
}

/** Without letter case and accents, and with a space or an apostrophe between the words. */
function plainWords(text: string): string {
  return normalizeText(normalizeName(text.replace(APOSTROPHES, "'")), 'NFKD')
    .replace(ACCENTS, '')
    .replace(SPECIAL_LETTERS, (letter) => TYPED_AS[letter] as string)
    .replace(SEPARATORS, ' ');
}

/** Leaves out what people may not type between words, so that "oneil" finds O'Neil and "山田太郎" finds 山田 太郎. */
function closeUp(words: string): string {
  // A name that ends in a dot, such as "J. R.", leaves two spaces before the next.
  return words.replaceAll("'", '').replace(SEPARATORS, ' ').replace(OPTIONAL_SPACE, '');
}

/** The form in which a search is compared with the phrases. */
export function searchForm(text: string): string {
  return closeUp(plainWords(text));
}

/** Each attribute's first value comes before any second one, so that a long list crowds out no other attribute. */
function indexedAttributes({ attributes = {} }: Findable): [name: string, value: string][] {
  const indexed: [string, string][] = [];
  let lists = Object.entries(attributes);
  for (let position = 0; lists.length > 0; position++) {
    lists = lists.filter(([, values]) => position < values.length);
    for (const [name, values] of lists) {
      const value = values[position] as string;
      if (value.length <= MAX_NAME_LENGTH && indexed.push([name, value]) === MAX_ATTRIBUTES) return indexed;
    }
  }
  return indexed;
}

export function userTerms(user: Findable): string[] {
  return [
    ...user.roles.map(roleTerm),
    ...user.groups.map(groupTerm),
    enabledTerm(user.enabled),
    ...indexedAttributes(user).map(([name, value]) => attributeTerm(name, value)),
  ];
}

/** "van der berg" gives itself, "der berg" and "berg". A word also starts after an apostrophe. */
function fromEachWord(text: string): string[] {
  const words = text.split(/(?<=[ '])/);
  return words.slice(0, MAX_WORDS).map((_, index) => words.slice(index).join(''));
}

/** For a username too, which may be an address. The domain counts only with its @, or "com" would find everyone. */
function addressPhrases(address: string): string[] {
  const at = address.lastIndexOf('@');
  if (at < 0) return fromEachWord(address);
  const domain = address.slice(at);
  return [domain, ...fromEachWord(address.slice(0, at)).map((start) => start + domain)];
}

/** Either name may come first, and "jan berg" finds Jan Willem van der Berg. */
function namePhrases(first: string, last: string): string[] {
  if (!first || !last) return fromEachWord(first || last);
  const [calledBy] = first.split(' ');
  return [
    ...fromEachWord(first).map((start) => `${start} ${last}`),
    ...fromEachWord(last).flatMap((start) => [`${start} ${first}`, `${calledBy} ${start}`]),
  ];
}

/** A search finds the user if one of these starts with it. */
export function userPhrases(user: Findable): string[] {
  const phrases = [
    ...addressPhrases(plainWords(user.username)),
    ...addressPhrases(plainWords(user.email?.address ?? '')),
    ...namePhrases(plainWords(user.firstName ?? ''), plainWords(user.lastName ?? '')),
    ...indexedAttributes(user).map(([, value]) => plainWords(value)),
  ]
    .map(closeUp)
    .sort();
  // A phrase with which another starts adds nothing, as a username that begins the address.
  return phrases.filter((phrase, index) => phrase !== '' && !phrases[index + 1]?.startsWith(phrase));
}
