/** The reply of every call that lists users. */
import { type BriefUser, showUsers } from '../../keycloak/show/user.js';
import type { User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { scanUsers, type UserScan } from '../../realms/users/user-scan.js';
import { Failure } from '../../telemetry/errors.js';
import { type Paging, windowOf } from '../query.js';

const USUAL_MAX = 100;
const MAX_USERS = 10_000;
const MAX_ATTRIBUTE_MEGABYTES = 16;

/**
 * The users that `first` and `max` ask for, in the order of their usernames. A large `max` is refused only if that many
 * users match, since scripts often send one to mean "all".
 *
 * @param scan A `UserFilter` will do.
 */
export async function usersInWindow(realm: Realm, scan: UserScan, paging: Paging): Promise<BriefUser[]> {
  const users: User[] = [];
  let bytes = 0;
  for await (const user of scanUsers(realm, scan, ...windowOf(paging, USUAL_MAX))) {
    bytes += JSON.stringify(user.attributes ?? {}).length;
    if (users.push(user) <= MAX_USERS && bytes <= MAX_ATTRIBUTE_MEGABYTES * 1024 * 1024) continue;
    const limits = `${MAX_USERS} users and ${MAX_ATTRIBUTE_MEGABYTES} MB of attributes`;
    throw new Failure('invalid', 'list_too_long', `A list has at most ${limits}. Page through it with first and max.`);
  }
  return showUsers(realm, users, paging.briefRepresentation);
}
