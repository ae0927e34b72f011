import { availableParallelism } from 'node:os';
import { hashPassword, type PasswordHash } from '../../crypto/password-hash.js';
import { userKind } from '../../realms/kinds/users.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Enrolled } from '../plan/users/roster.js';

/**
 * Gives hashes by user id, for those who are not there. A deleted user counts too, whom the import may bring back.
 * It comes first, since it is slow and a transaction may run twice.
 */
export async function hashPlainPasswords(
  store: RealmStore,
  batch: Enrolled[],
  hash = hashPassword,
): Promise<Map<string, PasswordHash>> {
  const plain = batch.flatMap(({ user: { id, password } }) =>
    password && 'plain' in password ? { id, ...password } : [],
  );
  const present = await store.dryRun((transaction) =>
    Promise.all(plain.map(({ id }) => transaction.get(userKind, id))),
  );
  const hashed = new Map<string, PasswordHash>();
  const waiting = plain.filter((_, index) => !present[index]).values();
  const hashSome = async (): Promise<void> => {
    for (const { id, plain } of waiting) hashed.set(id, await hash(plain));
  };
  await Promise.all(Array.from({ length: availableParallelism() }, hashSome));
  return hashed;
}
