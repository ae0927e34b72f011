import { CallFault } from '../outbound/call-fault.js';
import { batchesOf } from '../queues/batches.js';
import { syncAccount } from '../realms/federation/delegated-users.js';
import { idOfSubject } from '../realms/federation/identity.js';
import { isRechecked, scheduleRecheck, scheduleVouching, VOUCHING } from '../realms/federation/recheck-schedule.js';
import { followPassword, isNewPassword, owesPassword } from '../realms/federation/vouching.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { Realms } from '../realms/registry/realms.js';
import { raiseUserEpoch } from '../realms/revocations/epochs.js';
import { listSessions } from '../realms/sessions/sessions.js';
import type { Log } from '../telemetry/log.js';
import type { Connectors } from './connectors.js';
import { LdapConnector, type Member } from './ldap-connector.js';
import type { Person } from './ldap-entry.js';
import { usersWithSessions } from './signed-in-users.js';
import { endForLackOfPassword, VouchingRound } from './vouching-round.js';

/** Well under any common server's limit on the entries of one search. */
const USERS_PER_SEARCH = 50;
/** Each user's groups take a search of their own, and nested ones can be slow. */
const GROUP_SEARCHES_PER_CALL = 5;

/** The delegated users who have a live session, offline ones too. */
async function* signedInUsers(realm: Realm): AsyncGenerator<User[]> {
  for await (const batch of usersWithSessions(realm, USERS_PER_SEARCH)) {
    const users: User[] = [];
    for (const user of batch) {
      if (user.delegated && (await listSessions(realm, user, undefined, 1)).length > 0) users.push(user);
    }
    if (users.length > 0) yield users;
  }
}

/**
 * An account that another type of connector made may have no directory id. Its own id then stands in, and matches no
 * entry.
 */
function directoryId({ delegated, id }: User): string {
  return idOfSubject(delegated?.subject ?? '') ?? id;
}

/** One pass over a realm's signed-in users. Only a whole, successful answer ends anyone's sessions. */
class DirectoryRound {
  constructor(
    private readonly realm: Realm,
    private readonly connector: LdapConnector,
    private readonly log: Log,
  ) {}

  async run(): Promise<void> {
    // Groups are slow to read, so a first pass without them ends the leavers' sessions sooner.
    if (this.connector.hasGroups) await this.#eachBatch((users) => this.#signOutLeavers(users));
    await this.#eachBatch(async (users) => this.#refreshAll(await this.#signOutLeavers(users)));
  }

  async #eachBatch(step: (users: User[]) => Promise<unknown>): Promise<void> {
    for await (const users of signedInUsers(this.realm)) await this.#skipIfUnreadable(() => step(users));
  }

  /** Ends the sessions of users whom the directory no longer has or has disabled. Gives the other users. */
  async #signOutLeavers(users: User[]): Promise<Map<Person, User>> {
    const found = await this.connector.findPeople(users.map(directoryId));
    if (found.some(({ id }) => id === undefined)) {
      throw new CallFault('bad_reply', 'an entry has no id that Ballast can read; see attributes.id');
    }
    const staying = new Map<Person, User>();
    for (const user of users) {
      const person = found.find(({ id }) => id === directoryId(user));
      if (!person) await this.#signOut(user, 'not_found');
      else if (person.isDisabled(this.realm.store.now)) await this.#signOut(user, 'disabled');
      else staying.set(person, user);
    }
    for (const [person, user] of staying) await this.#reviewPassword(user, person);
    return staying;
  }

  async #reviewPassword(user: User, { passwordChangedAt, hidesExpiry }: Person): Promise<void> {
    const { realm, log } = this;
    if (hidesExpiry && (await owesPassword(realm, user))) await endForLackOfPassword(realm, user, log);
    if (!isNewPassword(user, passwordChangedAt)) return;
    await realm.store.transact(async (transaction) => {
      const current = await transaction.get(userKind, user.id);
      if (current) await followPassword(transaction, current, passwordChangedAt);
    });
    if (user.passwordChangedAt !== undefined) this.#logSignOut(user, 'password_changed');
  }

  async #refreshAll(users: Map<Person, User>): Promise<void> {
    const people = [...users.keys()];
    for (const batch of batchesOf(people, GROUP_SEARCHES_PER_CALL)) {
      await this.#skipIfUnreadable(async () => {
        for (const member of await this.connector.withMemberships(batch)) {
          await this.#skipIfUnreadable(() => this.#refresh(users.get(member.person) as User, member));
        }
      });
    }
  }

  async #refresh(user: User, { person, memberships }: Member): Promise<void> {
    const identity = person.identity(memberships);
    const result = await this.realm.store.transact(async (transaction) => {
      // Someone who was deleted meanwhile must not be made anew.
      const current = await transaction.get(userKind, user.id);
      return current && syncAccount(this.realm, transaction, identity, user.id);
    });
    // The account can no longer follow its entry, and a login would be refused.
    if (result === 'name_taken') await this.#signOut(user, result);
  }

  async #signOut(user: User, reason: string): Promise<void> {
    await this.realm.store.transact((transaction) => raiseUserEpoch(transaction, user.id));
    this.#logSignOut(user, reason);
  }

  #logSignOut(user: User, reason: string): void {
    this.log.info({ realm: this.realm.name, userId: user.id, reason }, "a recheck ended a user's sessions");
  }

  /** One unreadable entry must not keep the users after it from being checked. */
  async #skipIfUnreadable(step: () => Promise<unknown>): Promise<void> {
    try {
      await step();
    } catch (err) {
      if (!(err instanceof CallFault) || err.code !== 'bad_reply') throw err;
      this.log.warn({ err, realm: this.realm.name }, 'a recheck skipped some users');
    }
  }
}

async function searchDirectory(realm: Realm, connectors: Connectors, log: Log): Promise<void> {
  const connector = isRechecked(realm.delegate) ? connectors.of(realm) : undefined;
  if (!(connector instanceof LdapConnector)) return;
  try {
    await new DirectoryRound(realm, connector, log).run();
  } catch (err) {
    if (!(err instanceof CallFault)) throw err;
    // There is no retry: the next scheduled recheck tries again.
    log.warn({ err, realm: realm.name }, 'a recheck could not ask the directory');
  }
}

/** The job that ends the sessions of users whom another system no longer vouches for, and updates the rest. */
export function recheckJob(
  realms: Realms,
  connectors: Connectors,
  log: Log,
): (name: string, payload: unknown) => Promise<void> {
  const running = new Set<string>();
  return async (name, payload) => {
    await (await realms.shards.locate(name))?.transact((transaction) => scheduleRecheck(transaction, realms.masterKey));
    const realm = await realms.find(name);
    const round = `${payload}/${name}`;
    if (!realm?.settings.enabled || running.has(round)) return;
    running.add(round);
    try {
      if (payload !== VOUCHING) await searchDirectory(realm, connectors, log);
      else if (await new VouchingRound(realm, connectors, log).run()) {
        await realm.store.transact(async (transaction) => scheduleVouching(transaction));
      }
    } finally {
      running.delete(round);
    }
  };
}
