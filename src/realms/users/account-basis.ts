/**
 * What an account at a gateway rests on besides its user's record, so that a change drops only the accounts that it can
 * affect. An account lists its topics, the feed names those of each changed resource, and the gateway compares them.
 *
 * A topic is a name and not a key, since a directory's group means whichever group has its path, now or later.
 */
import { definitionOf } from '../../config/resources/all.js';
import { clientResource, serviceAccountName } from '../../config/resources/client.js';
import { groupResource } from '../../config/resources/group.js';
import { roleResource } from '../../config/resources/role.js';
import { digest } from '../../crypto/secret.js';
import { keyIn, kindIn, type ResourceRecord, referredIds, resourceId } from '../kinds/resources.js';
import type { User } from '../kinds/users.js';
import type { ResourceCache } from '../resources/collection.js';
import type { PlainSettings, RealmSettings } from '../resources/realm-settings.js';
import { firstKey, nameInKey } from '../resources/resource-keys.js';
import { isReserved } from './names.js';

export function isRoleOrGroup(id: string): boolean {
  return [roleResource.kind, groupResource.kind].some((kind) => kind === kindIn(id));
}

/**
 * The name in its key reaches the accounts that have it. Its present name reaches those that have yet to.
 *
 * @param record Missing if it is deleted or has not arrived. It is needed only for a role or a group.
 */
export function topicsOf(id: string, record?: ResourceRecord): string[] {
  const [kind, firstName] = [kindIn(id), nameInKey(keyIn(id))];
  if (kind === clientResource.kind) return [resourceId(kind, serviceAccountName(firstName))];
  return isRoleOrGroup(id) ? [firstName, record?.identity.name ?? firstName].map((name) => resourceId(kind, name)) : [];
}

/** @param clientRoles The keys of the roles that a service account has from its client. */
export function topicsOfUser(cache: ResourceCache, user: User, clientRoles: string[] = []): string[] {
  const { roles, groups, serviceAccountOf, username, email } = user;
  const ids = new Set([
    ...[...roles, ...clientRoles].map((key) => resourceId(roleResource.kind, key)),
    ...groups.map((key) => resourceId(groupResource.kind, key)),
  ]);
  // A set's iterator also visits what is added along the way.
  for (const id of ids) {
    const [kind, record] = [kindIn(id), cache.get(id)];
    const namesake = cache.find(kind, record?.identity.name ?? nameInKey(keyIn(id)));
    if (namesake) ids.add(namesake.id);
    for (const referred of record ? referredIds(definitionOf(kind), record) : []) {
      if (isRoleOrGroup(referred)) ids.add(referred);
    }
  }
  if (serviceAccountOf) ids.add(resourceId(clientResource.kind, firstKey(serviceAccountOf)));
  // Such a name is withheld from the user while it means some client's service account.
  const contested = [username, email?.address ?? ''].filter(isReserved);
  const topics = [...ids].flatMap((id) => topicsOf(id, cache.get(id)));
  return [...new Set([...topics, ...contested.map((name) => resourceId(clientResource.kind, name))])];
}

/** A digest of those of the realm's settings that show in its accounts. */
export function accountPolicyOf(settings: PlainSettings): string {
  // These roles are keys, so a rename changes only the topics of its holders.
  const { required, roles } = (settings as RealmSettings).secondFactor;
  return digest(JSON.stringify([required, roles]));
}
