/** Lists and searches a realm's users. Service accounts are left out. */
import { normalizeName } from '../../config/user.js';
import type { Page } from '../../store/queries/page.js';
import type { Query } from '../../store/queries/rows.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';

const SEARCHED_COLUMNS = ['username', 'email', 'first_name', 'last_name'] as const;
const MAX_NAMESAKES = 100;

export interface UserFilter {
  username?: string | undefined;
  email?: string | undefined;
  /** The start of a username, an address, a first name or a last name. */
  search?: string | undefined;
}

function queryFor({ username, email, search }: UserFilter): Query<(typeof SEARCHED_COLUMNS)[number]> {
  return {
    where: {
      ...(username !== undefined && { username: normalizeName(username) }),
      ...(email !== undefined && { email: normalizeName(email) }),
    },
    ...(search && { startsWith: { columns: SEARCHED_COLUMNS, text: normalizeName(search) } }),
  };
}

/** In the order of their usernames. */
export function listUsers(
  { store }: Realm,
  filter: UserFilter,
  after: string | undefined,
  limit: number,
): Promise<Page<User>> {
  const [query, page] = [queryFor(filter), { orderBy: 'username', after, limit } as const];
  return query.startsWith && filter.username === undefined && filter.email === undefined
    ? store.search(userKind, { ...query.startsWith, ...page })
    : store.page(userKind, { ...query, ...page });
}

/** All who have the filter's `username`. There are several only if sites gave it out while they were apart. */
export function listNamesakes({ store }: Realm, filter: UserFilter): Promise<User[]> {
  return store.find(userKind, { ...queryFor(filter), limit: MAX_NAMESAKES });
}
