import { isOutdated, newPasswordHash, verifyPassword } from '../realms/credentials/passwords.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { type Attempt, lockoutName, type PasswordVerifier, stillCurrent } from './password-verifier.js';

/** For a user whose password hash Ballast holds, and for a name that has no account. */
export function localVerifier(
  realm: Realm,
  user: User | undefined,
  { username, password, hangUp }: Attempt,
): PasswordVerifier {
  const stored = user?.password;
  return {
    user,
    admit: (browser) => realm.lockout.admit(realm, browser ?? lockoutName(realm, user, username)),
    dummyHash: () => verifyPassword(realm, password, undefined, hangUp),

    async verify() {
      if (!(await verifyPassword(realm, password, stored, hangUp)) || !stored) return 'wrong_password';
      const upgraded = isOutdated(stored) ? await newPasswordHash(realm, password) : undefined;
      return async (transaction) => {
        const current = await stillCurrent(transaction, user);
        if (!current) return 'wrong_password';
        // Another login may have upgraded it already.
        return current.password?.hash === stored.hash
          ? transaction.patch(userKind, user.id, { password: upgraded && { ...stored, ...upgraded } })
          : current;
      };
    },
  };
}
