/**
 * OWASP's device cookies. A browser that has signed in to an account has its own count of wrong passwords for it, so
 * neither a stranger's guesses at that account nor a neighbour's at others can keep it out.
 */
import { DAY } from '../config/values.js';
import { randomToken, sameSecret } from '../crypto/secret.js';
import type { User } from '../realms/kinds/users.js';
import { browserName, EARLIER_BROWSERS } from '../realms/limits/lockout.js';
import { total } from '../store/records/fields.js';
import { type Cookie, deleteCookie, readCookie, setCookie } from './cookie-jar.js';
import type { RequestContext } from './request-context.js';

/** The browser's id, and then an entry `EPOCH-TAG` for each account, the latest first, separated by dots. */
const KNOWN_COOKIE: Cookie = { name: 'ballast_known' };
const KNOWN_FOR = 365 * DAY;
const MAX_ACCOUNTS = 20;
const ID_BYTES = 12;
const TAG_LENGTH = 16;

/** How many passwords in a row this browser was refused. It only chooses a text, so it need not be sealed. */
const REFUSALS_COOKIE: Cookie = { name: 'ballast_refusals' };

function readKnown(context: RequestContext): { id: string; entries: string[] } {
  const [id = '', ...entries] = readCookie(context, KNOWN_COOKIE)?.split('.', 1 + MAX_ACCOUNTS) ?? [];
  return /^[\w-]{16}$/.test(id) ? { id, entries } : { id: randomToken(ID_BYTES), entries: [] };
}

/** One for each master key, the current one first. */
function entriesFor({ realm }: RequestContext, id: string, user: User, epoch: number): string[] {
  const macs = realm.masterKey.macs('known browser', JSON.stringify([realm.name, id, user.id, epoch]));
  return macs.map((mac) => `${epoch}-${mac.slice(0, TAG_LENGTH)}`);
}

function epochOf(entry: string): number {
  return Number.parseInt(entry, 10);
}

function isFor(context: RequestContext, id: string, user: User, entry: string): boolean {
  return entriesFor(context, id, user, epochOf(entry)).some((expected) => sameSecret(entry, expected));
}

/**
 * The name of this browser's own count of wrong passwords, if it has signed in to the user's account before. Someone
 * who once had the password could collect any number of such cookies. So all cookies from before the user's sessions
 * were last ended share one count.
 */
export function ownCountOf(context: RequestContext, user: User): string | undefined {
  const { id, entries } = readKnown(context);
  const entry = entries.find((held) => isFor(context, id, user, held));
  if (entry === undefined) return undefined;
  return browserName(user.id, epochOf(entry) >= total(user.epoch) ? id : EARLIER_BROWSERS);
}

export function rememberAccount(context: RequestContext, user: User): void {
  const { id, entries } = readKnown(context);
  const [own] = entriesFor(context, id, user, total(user.epoch));
  const others = entries.filter((entry) => !isFor(context, id, user, entry)).slice(0, MAX_ACCOUNTS - 1);
  setCookie(context, KNOWN_COOKIE, [id, own, ...others].join('.'), KNOWN_FOR);
  if (readCookie(context, REFUSALS_COOKIE) !== undefined) deleteCookie(context, REFUSALS_COOKIE);
}

/**
 * Counts a refused password, and tells whether this browser alone has failed often enough for a lock-out. It reads no
 * account, so it reveals none.
 */
export function hasFailedOften(context: RequestContext): boolean {
  const { failures, maxWait } = context.realm.settings.lockout;
  const count = (Number(readCookie(context, REFUSALS_COOKIE)) || 0) + 1;
  setCookie(context, REFUSALS_COOKIE, String(count), maxWait);
  return count >= failures;
}
