/** A user as Keycloak's `UserRepresentation`. */
import { mapInSlices } from '../../queues/time-slice.js';
import { factorsOf, ofType } from '../../realms/credentials/factors.js';
import type { FederatedIdentity, User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';

export interface BriefUser {
  id: string;
  username: string;
  firstName: string | undefined;
  lastName: string | undefined;
  email: string | undefined;
  emailVerified: boolean;
  enabled: boolean;
  createdTimestamp: number;
}

export interface ShownUser extends BriefUser {
  attributes: Record<string, string[]> | undefined;
  totp: boolean;
  disableableCredentialTypes: string[];
  requiredActions: string[];
  notBefore: number;
}

export interface ShownIdentity {
  identityProvider: string;
  userId: string;
  userName: string | undefined;
}

export function showBriefUser({ id, username, firstName, lastName, email, enabled, createdAt }: User): BriefUser {
  return {
    id,
    username,
    firstName,
    lastName,
    email: email?.address,
    emailVerified: email?.verified ?? false,
    enabled,
    createdTimestamp: createdAt,
  };
}

export async function showUser({ store }: Realm, user: User): Promise<ShownUser> {
  const { attributes = {}, requiredActions } = user;
  return {
    ...showBriefUser(user),
    attributes: Object.keys(attributes).length > 0 ? attributes : undefined,
    totp: ofType(await factorsOf(store, user), 'totp').length > 0,
    disableableCredentialTypes: [],
    requiredActions,
    // Ballast revokes a user's tokens by an epoch, and not by a time.
    notBefore: 0,
  };
}

export async function showUsers(realm: Realm, users: User[], isBrief = false): Promise<BriefUser[]> {
  return isBrief ? users.map(showBriefUser) : mapInSlices(users, (user) => showUser(realm, user));
}

export function showIdentity({ identity: { alias, subject, username } }: FederatedIdentity): ShownIdentity {
  return { identityProvider: alias, userId: subject, userName: username };
}
