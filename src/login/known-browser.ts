/**
 * OWASP's device cookies. A browser that has signed in to an account has its own count of wrong passwords for it, so
 * neither a stranger's guesses at that account nor a neighbour's at others can keep it out.
 */
import { DAY } from '../config/values.js';
import { randomToken, sameSecret } from '../crypto/secret.js';
import { browserName, EARLIER_BROWSERS } from '../realms/credentials/lockout.js';
import type { User } from '../realms/kinds/users.js';
import { total } from '../store/records/fields.js';
import { type Cookie, deleteCookie, readCookie, setCookie } from './cookie-jar.js';
import type { Visit } from './visit.js';

/** The browser's id, and then an entry `EPOCH-TAG` for each account, the latest first. Dots part them. */
const KNOWN_COOKIE: Cookie = { name: 'ballast_known' };
const KNOWN_FOR = 365 * DAY;
const MAX_ACCOUNTS = 20;
const ID_BYTES = 12;
const TAG_LENGTH = 16;

/** How many passwords in a row this browser was refused. It only chooses a text, so it need not be sealed. */
const REFUSALS_COOKIE: Cookie = { name: 'ballast_refusals' };

function readKnown(visit: Visit): { id: string; entries: string[] } {
  const [id = '', ...entries] = readCookie(visit, KNOWN_COOKIE)?.split('.', 1 + MAX_ACCOUNTS) ?? [];
  return /^[\w-]{16}$/.test(id) ? { id, entries } : { id: randomToken(ID_BYTES), entries: [] };
}

/** One for each master key, the current one first. */
function entriesFor({ realm }: Visit, id: string, user: User, epoch: number): string[] {
  const macs = realm.masterKey.macs('known browser', JSON.stringify([realm.name, id, user.id, epoch]));
  return macs.map((mac) => `${epoch}-${mac.slice(0, TAG_LENGTH)}`);
}

function epochOf(entry: string): number {
  return Number.parseInt(entry, 10);
}

function isFor(visit: Visit, id: string, user: User, entry: string): boolean {
  return entriesFor(visit, id, user, epochOf(entry)).some((expected) => sameSecret(entry, expected));
}

/**
 * What this browser's wrong passwords for the user are counted under, if it has signed in to that account. Whoever once
 * had the password could collect any number of such cookies, so those from before the user's sessions were last ended
 * share one count.
 */
export function ownCountOf(visit: Visit, user: User): string | undefined {
  const { id, entries } = readKnown(visit);
  const entry = entries.find((held) => isFor(visit, id, user, held));
  if (entry === undefined) return undefined;
  return browserName(user.id, epochOf(entry) >= total(user.epoch) ? id : EARLIER_BROWSERS);
}

export function rememberAccount(visit: Visit, user: User): void {
  const { id, entries } = readKnown(visit);
  const [own] = entriesFor(visit, id, user, total(user.epoch));
  const others = entries.filter((entry) => !isFor(visit, id, user, entry)).slice(0, MAX_ACCOUNTS - 1);
  setCookie(visit, KNOWN_COOKIE, [id, own, ...others].join('.'), KNOWN_FOR);
  if (readCookie(visit, REFUSALS_COOKIE) !== undefined) deleteCookie(visit, REFUSALS_COOKIE);
}

/** Counts a refused password, and tells whether this browser alone has had enough for a lock-out. No account is asked. */
export function hasFailedOften(visit: Visit): boolean {
  const { failures, maxWait } = visit.realm.settings.lockout;
  const count = (Number(readCookie(visit, REFUSALS_COOKIE)) || 0) + 1;
  setCookie(visit, REFUSALS_COOKIE, String(count), maxWait);
  return count >= failures;
}
