import { normalizeName } from '../config/user.js';
import { isBehind } from '../link/access-token.js';
import { type User, userKind } from '../realms/kinds/users.js';
import { accountName, type Ticket } from '../realms/limits/lockout.js';
import type { Realm } from '../realms/realm.js';
import type { Transaction } from '../store/transaction.js';

export interface Attempt {
  username: string;
  password: string;
  ip: string;
  /** The address whose wrong passwords are counted across accounts. Missing if no such limit applies. */
  source: string | undefined;
  /** What a browser's wrong passwords for this user are counted under, if it has signed in to the account before. */
  ownCountOf?(user: User): string | undefined;
  userAgent: string | undefined;
  /** Aborted when the caller stops waiting. */
  hangUp: AbortSignal;
}

/**
 * Only `wrong_password`, `locked_out` and `throttled` can come before the password is known to be right. The rest
 * follow the right password, or a passkey.
 */
export type LoginRefusal =
  | 'wrong_password'
  | 'locked_out'
  | 'throttled'
  | 'disabled'
  | 'on_hold'
  | 'password_expired'
  | 'password_needed'
  | 'name_taken'
  | 'second_factor_required'
  | 'action_required'
  | 'code_required'
  | 'wrong_code'
  | 'too_many_codes'
  | 'wrong_passkey';

/** The two refusals that a caller must not be able to tell apart. */
export function isWrongPassword(refusal: LoginRefusal): boolean {
  return refusal === 'wrong_password' || refusal === 'locked_out';
}

/** The password was right. This gives its account, inside the login's transaction. */
export type Proof = (transaction: Transaction) => Promise<User | LoginRefusal>;

/** Checks one attempt's password, whether Ballast or the realm's own server holds it. */
export interface PasswordVerifier {
  /** The account that is meant, if Ballast has one. */
  user: User | undefined;
  /**
   * Waits until lock-out lets one more of this account's passwords be checked.
   *
   * @param browser The count of a browser that the account knows, in place of the account's own.
   */
  admit(browser: string | undefined): Promise<Ticket | 'locked'>;
  verify(): Promise<Proof | LoginRefusal>;
  /** Takes as long as a wrong password would, and checks nothing. */
  dummyHash(): Promise<unknown>;
}

/**
 * The name under which lock-out counts failures.
 *
 * An unknown name is throttled just as an account is. It is stored as a keyed digest, since people type their passwords
 * into that field. Spaces and invisible characters are removed first, since directories ignore them.
 */
export function lockoutName(realm: Realm, user: User | undefined, name: string): string {
  if (user) return accountName(user.id);
  const bare = normalizeName(name).replace(/[\s\p{Default_Ignorable_Code_Point}]/gu, '');
  return `name/${realm.masterKey.mac('typed name', bare)}`;
}

/** Checking a password takes a while, and the user may have been reset, revoked or deleted meanwhile. */
export async function stillCurrent(transaction: Transaction, checked: User): Promise<User | undefined> {
  const current = await transaction.get(userKind, checked.id);
  return current && !isBehind(checked.epoch, current.epoch) ? current : undefined;
}
