import type { Account } from '../../link/contract.js';
import type { User } from '../kinds/users.js';
import { publishedUser } from '../published-user.js';
import type { Realm } from '../realm.js';
import { needsSecondFactor } from '../sessions/assurance.js';

/** The ids of every role that the user holds: directly, through groups and through other roles. */
export function effectiveRoles({ roleGraph, clients }: Realm, user: User): Set<string> {
  const declared = clients.get(user.serviceAccountOf ?? '')?.serviceAccountRoles ?? [];
  return roleGraph.expand([...roleGraph.rolesOf(user), ...declared, ...roleGraph.ofGroups(roleGraph.groupsOf(user))]);
}

export function fullName({ firstName, lastName }: User): string | undefined {
  return [firstName, lastName].filter(Boolean).join(' ') || undefined;
}

/** The user as a gateway sees them. */
export async function accountOf(realm: Realm, stored: User): Promise<Account> {
  const user = await publishedUser(realm, stored);
  const held = effectiveRoles(realm, user);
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
  };
}
