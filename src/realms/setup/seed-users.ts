/** The users that a declaration lists. Each is made once. */
import type { NewUser } from '../../config/user.js';
import type { PasswordHash } from '../../crypto/password-hash.js';
import { derivedId } from '../../crypto/secret.js';
import type { Transaction } from '../../store/transaction.js';
import { userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { holdersOf } from '../users/names.js';
import { addUser } from '../users/users.js';

export type Seed = NewUser & { id: string };
export type SeedRules = Pick<Realm, 'settings' | 'roleGraph'>;

/**
 * Those that were never made. The id derives from the name, so its record or its tombstone proves that one was.
 * After a deletion of the realm it differs, since apps would take a new user for the old one of that name.
 */
export async function dueSeeds(transaction: Transaction, deletions: number, users: NewUser[]): Promise<Seed[]> {
  const life = deletions > 0 ? [String(deletions)] : [];
  const due: Seed[] = [];
  for (const user of users) {
    const id = derivedId('declared user', transaction.realm, user.username, ...life);
    if (!(await transaction.isTaken(userKind, id))) due.push({ ...user, id });
  }
  return due;
}

/** Tells whether this made the user. Throws a conflict if another user has their address. */
export async function plant(
  transaction: Transaction,
  rules: SeedRules,
  { id, password: _, ...user }: Seed,
  password?: PasswordHash,
): Promise<boolean> {
  if (await transaction.isTaken(userKind, id)) return false;
  const [holder] = (await holdersOf(transaction, user.username)).asUsername;
  // A new site makes the user too, before it has heard what has become of them.
  if (holder === undefined) await transaction.weakly(() => addUser(rules, transaction, id, user, password));
  // The user was made in another way, under another id. This tombstone keeps the file from making them again if they
  // are deleted.
  else if (holder !== id) await transaction.delete(userKind, id);
  return holder === undefined;
}
