import { setTimeout as pause } from 'node:timers/promises';
import { username as usernameSchema } from '../config/user.js';
import type { Connector } from '../connectors/connector.js';
import { CallFault } from '../outbound/call-fault.js';
import { belongsTo, findDelegatedUser, nameAtServer, syncAccount } from '../realms/federation/delegated-users.js';
import { subjectOfName } from '../realms/federation/identity.js';
import { followPassword, recordDelegateVouch } from '../realms/federation/vouching.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { Failure } from '../telemetry/errors.js';
import { en } from '../wording/en.js';
import { type Attempt, lockoutName, type PasswordVerifier, stillCurrent } from './password-verifier.js';

export const DELEGATE_UNAVAILABLE = 'delegate_unavailable';

export function asUnavailable(cause: unknown): never {
  throw cause instanceof CallFault
    ? new Failure('unavailable', DELEGATE_UNAVAILABLE, en['signIn.serverDown'], { cause })
    : cause;
}

/**
 * For a user whose password the realm's own server checks.
 *
 * @param named The account that has the typed name. The server may since have given that name to someone else.
 */
export async function delegatedVerifier(
  realm: Realm,
  connector: Connector,
  named: User | undefined,
  attempt: Attempt,
): Promise<PasswordVerifier> {
  const name = usernameSchema.safeParse(attempt.username).data;
  const callDeadline = connector.destination.callDeadline(attempt.hangUp, name, attempt.source ?? attempt.ip);
  const knownAs = named && nameAtServer(named);
  const candidate =
    name === undefined ? undefined : await connector.identify(name, knownAs, callDeadline).catch(asUnavailable);
  const subject = candidate?.subject;
  const expected =
    subject === undefined || named?.delegated?.subject === subject ? named : await findDelegatedUser(realm, subject);
  const account = lockoutName(realm, expected, subject ?? attempt.username);

  const dummyHash = (): Promise<void> =>
    pause(Math.min(connector.destination.latency, callDeadline.at - performance.now()));
  return {
    user: expected,
    // Attempts on one account wait for each other, and so for the server. The wait therefore counts against the
    // server's queue and deadline.
    admit: (browser?: string) =>
      connector.destination
        .queueFor(callDeadline, () => realm.lockout.admit(realm, browser ?? account))
        .catch(asUnavailable),
    dummyHash,

    async verify() {
      // LDAP takes a bind with an empty password for an anonymous one, and lets it succeed.
      if (!candidate || attempt.password === '') return dummyHash().then(() => 'wrong_password');
      const verdict = await candidate.verify(attempt.password, attempt.ip).catch(asUnavailable);
      if (verdict.outcome === 'rejected') return verdict.reason ?? 'wrong_password';

      const { identity, passwordChangedAt } = verdict;
      const known =
        [expected, named].find((user) => user?.delegated?.subject === identity.subject) ??
        (await findDelegatedUser(realm, identity.subject)) ??
        (named && belongsTo(named, identity) ? named : undefined) ??
        // The user typed another name than their username, such as an address. Their account may still be keyed by that
        // username.
        (identity.username === name ? undefined : await findDelegatedUser(realm, subjectOfName(identity.username)));
      return async (transaction) => {
        if (known && !(await stillCurrent(transaction, known))) return 'wrong_password';
        const user = await syncAccount(realm, transaction, identity, known?.id);
        if (user === 'name_taken') return user;
        return recordDelegateVouch(realm, transaction, await followPassword(transaction, user, passwordChangedAt));
      };
    },
  };
}
