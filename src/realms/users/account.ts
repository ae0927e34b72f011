import type { Account } from '../../link/contract.js';
import type { Client } from '../clients/clients.js';
import { needsSecondFactor } from '../credentials/assurance.js';
import type { User } from '../kinds/users.js';
import { fullName } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { topicsOfUser } from './account-basis.js';
import { publishedUser } from './published-user.js';

/**
 * The ids of every role that the user holds: directly, through groups and through other roles.
 *
 * @param client If the user may be a service account, its client, whose settings give it more roles.
 */
export function effectiveRoles({ roleGraph }: Realm, user: User, client?: Client): Set<string> {
  const declared = client?.id === user.serviceAccountOf ? client?.serviceAccountRoleKeys : undefined;
  const given = roleGraph.roles.namesOf(declared ? [...user.roles, ...declared] : user.roles);
  return roleGraph.expand([...given, ...roleGraph.ofGroups(roleGraph.groupsOf(user))]);
}

/** The user as a gateway sees them. */
export async function accountOf(realm: Realm, stored: User): Promise<Account> {
  const user = await publishedUser(realm, stored);
  const client = await realm.clients.get(user.serviceAccountOf);
  const held = effectiveRoles(realm, user, client);
  const roles = [...held].sort();
  const isRealmRole = (id: string): boolean => realm.roleGraph.roles.get(id)?.identity.client === undefined;
  return {
    username: user.username,
    email: user.email?.verified ? user.email.address : undefined,
    name: fullName(user),
    realmRoles: roles.filter(isRealmRole),
    clientRoles: roles.filter((id) => !isRealmRole(id)),
    groups: realm.roleGraph.groupsOf(user).sort(),
    attributes: user.attributes ?? {},
    needsSecondFactor: (!user.serviceAccountOf && needsSecondFactor(realm, held)) || undefined,
    hasFactor: user.factors.length > 0 || undefined,
    basis: {
      topics: topicsOfUser(realm.roleGraph.cache, stored, client?.serviceAccountRoleKeys),
      policy: realm.accountPolicy,
    },
  };
}
