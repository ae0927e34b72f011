import { normalizeName } from '../config/user.js';
import { LdapConnector } from '../connectors/ldap-connector.js';
import { findDelegatedUser, syncAccount } from '../realms/federation/delegated-users.js';
import { type Identity, idOfSubject } from '../realms/federation/identity.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { Transaction } from '../store/transaction.js';
import type { RequestContext } from './request-context.js';

/** Gives the account, inside the token migration's transaction. */
type Account = (transaction: Transaction) => Promise<User | undefined>;

/**
 * The account that Keycloak knew as `sub`. A directory's user is looked up in LDAP in two cases. If Keycloak kept no
 * copy of them, they were in no export, and have no account yet. If their imported account lacks the id of their LDAP
 * entry, the next recheck would sign them out.
 */
export async function accountOfOldLogin({ realm, connectors }: RequestContext, sub: string): Promise<Account> {
  const known = await realm.store.get(userKind, sub);
  const connector = connectors.of(realm);
  const name = known ? unmatchedName(known) : nameInId(realm, sub);
  if (name === undefined || !(connector instanceof LdapConnector) || !connector.canSearch) {
    return async (transaction) => {
      const user = await transaction.get(userKind, sub);
      return user?.serviceAccountOf ? undefined : user;
    };
  }
  const identity = await lookUp(connector, name);
  const holder = identity && (await findDelegatedUser(realm, identity.subject));
  return async (transaction) => {
    if (!identity || (holder && holder.id !== sub)) return undefined;
    const user = await syncAccount(realm, transaction, identity, sub);
    return user !== 'name_taken' && user.id === sub ? user : undefined;
  };
}

function unmatchedName({ delegated, username }: User): string | undefined {
  return delegated && idOfSubject(delegated.subject) === undefined ? username : undefined;
}

function nameInId(realm: Realm, sub: string): string | undefined {
  const prefix = realm.settings.directoryIdPrefix;
  return prefix !== undefined && sub.startsWith(prefix) ? normalizeName(sub.slice(prefix.length)) : undefined;
}

async function lookUp(connector: LdapConnector, name: string): Promise<Identity | undefined> {
  const candidate = await connector.identify(name, undefined, connector.destination.callDeadline());
  const id = idOfSubject(candidate?.subject ?? '');
  const people = id === undefined ? [] : await connector.findPeople([id]);
  const [member] = await connector.withMemberships(people.filter((person) => !person.isDisabled(Date.now())));
  const identity = member?.person.identity(member.memberships);
  return identity?.username === name ? identity : undefined;
}
