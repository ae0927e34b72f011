/** Lists, searches and counts a realm's users. Service accounts are left out. */
import { normalizeName } from '../../config/user.js';
import { inByteOrder, mergePages, type Page } from '../../store/queries/page.js';
import { type Criteria, meets } from '../../store/terms/criteria.js';
import { searchForm } from '../kinds/user-terms.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';

const MAX_NAMESAKES = 100;

/** A user must meet all that is given. */
export interface UserFilter {
  username?: string | undefined;
  email?: string | undefined;
  /** The user's id, or the start of one of their phrases. See `kinds/user-terms.ts`. */
  search?: string | undefined;
  /** Such as `roleTerm(key)`. Put the rarest first. */
  terms?: readonly string[] | undefined;
}

/** Mail programs copy an address as `Ada Lovelace <ada@acme.example>`, and the name there need not be the user's. */
function pastedAddress(search: string): string | undefined {
  return /<([^\s<>@]+@[^\s<>@]+)>[\s,;]*$/.exec(search)?.[1];
}

function criteriaOf({ search = '', terms = [] }: UserFilter): Criteria | undefined {
  const prefix = searchForm(pastedAddress(search) ?? search);
  return prefix || terms.length > 0 ? { prefix, terms } : undefined;
}

function isExact({ username, email }: UserFilter): boolean {
  return username !== undefined || email !== undefined;
}

/** A UUID may be pasted in capitals. Its start is no match, or "ada" and "bea" would find strangers. */
function idsIn(search = ''): string[] {
  return [...new Set([search.trim(), search.trim().toLowerCase()])].filter(Boolean);
}

function passes(user: User, { search, terms }: UserFilter): boolean {
  const criteria = criteriaOf({ terms, search: idsIn(search).includes(user.id) ? undefined : search });
  return !user.serviceAccountOf && meets(userKind, user, criteria ?? {});
}

/** Those whom the search names by id, and whom the index does not find as well. */
async function foundOnlyById({ store }: Realm, filter: UserFilter): Promise<User[]> {
  const users = await Promise.all(idsIn(filter.search).map((id) => store.get(userKind, id)));
  return users.flatMap((user) =>
    user && passes(user, filter) && !meets(userKind, user, criteriaOf(filter) ?? {}) ? user : [],
  );
}

function columnsOf({ username, email }: UserFilter): { username?: string; email?: string } {
  return {
    ...(username !== undefined && { username: normalizeName(username) }),
    ...(email !== undefined && { email: normalizeName(email) }),
  };
}

/** Reads no term. Few users share a username or an address, so the rest of the filter is tested on each. */
async function namedPage(
  realm: Realm,
  filter: UserFilter,
  after: string | undefined,
  limit: number,
): Promise<Page<User>> {
  const page = await realm.store.page(userKind, { where: columnsOf(filter), orderBy: 'username', after, limit });
  const items = page.items.filter((user) => passes(user, filter));
  return items.length > 0 || page.isLast
    ? { ...page, items }
    : namedPage(realm, filter, page.items.at(-1)?.username, limit);
}

export function inOrder(first: User, second: User): number {
  return inByteOrder(first.username, second.username) || inByteOrder(first.id, second.id);
}

/**
 * In the order of their usernames. A page may end among namesakes, all of whom `listNamesakes` gives.
 *
 * @param after The last username on the page before.
 */
export async function listUsers(
  realm: Realm,
  filter: UserFilter,
  after: string | undefined,
  limit: number,
): Promise<Page<User>> {
  const criteria = criteriaOf(filter);
  if (isExact(filter) || !criteria) return namedPage(realm, filter, after, limit);
  const [page, byId] = await Promise.all([
    realm.store.list(userKind, criteria, { after, limit }),
    foundOnlyById(realm, filter),
  ]);
  const items = byId.filter(({ username }) => inByteOrder(username, after ?? '') > 0);
  return items.length > 0 ? mergePages([page, { items, bytes: 0, isLast: true }], inOrder, limit) : page;
}

/** All who have this username and meet the filter. There are several only if sites gave it out while they were apart. */
export async function listNamesakes({ store }: Realm, filter: UserFilter, username: string): Promise<User[]> {
  const users = await store.find(userKind, { where: columnsOf({ ...filter, username }), limit: MAX_NAMESAKES });
  return users.filter((user) => passes(user, filter));
}

export async function countUsers(realm: Realm, filter: UserFilter): Promise<number> {
  const { store } = realm;
  if (isExact(filter)) {
    let count = 0;
    for await (const page of store.pages(userKind, { where: columnsOf(filter) })) {
      count += page.filter((user) => passes(user, filter)).length;
    }
    return count;
  }
  const criteria = criteriaOf(filter);
  if (!criteria) return (await store.slice(userKind, { orderBy: 'username', offset: 0, limit: 0 })).total;
  const [count, byId] = await Promise.all([store.count(userKind, criteria), foundOnlyById(realm, filter)]);
  return count + byId.length;
}
