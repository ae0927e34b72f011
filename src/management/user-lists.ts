/** The reply of every route that lists users. */

import { z } from 'zod';
import { toggle } from '../config/values.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { countUsers, listNamesakes, listUsers, type UserFilter } from '../realms/users/user-list.js';
import { showUser, userView } from '../realms/users/user-views.js';
import { mapPage } from '../store/queries/page.js';
import { listOf, pageQuery } from './input.js';
import { listReply } from './replies.js';

export const userListQuery = pageQuery.extend({
  count: toggle.optional().describe('Whether the reply says how many users there are on all pages.'),
});

export const userListReply = listReply(userView).extend({ count: z.int().optional() });

type UserList = z.output<typeof userListReply>;

async function pageOfUsers(realm: Realm, filter: UserFilter, limit: number, cursor?: string): Promise<UserList> {
  const show = (user: User): z.output<typeof userView> => showUser(realm, user);
  const users = await listUsers(realm, filter, cursor, limit + 1);
  const page = listOf(mapPage(users, show), limit, (user) => user.username);
  const username = page.items.at(-1)?.username;
  const following = users.items[page.items.length];
  if (page.next === null || username === undefined || (following && following.username !== username)) return page;
  // Two sites may have given out the last name. The next page begins after it, so this one must have all who claim it.
  const namesakes = await listNamesakes(realm, filter, username);
  return { ...page, items: [...page.items.filter((user) => user.username !== username), ...namesakes.map(show)] };
}

export async function userList(
  realm: Realm,
  filter: UserFilter,
  { limit, cursor, count }: z.output<typeof userListQuery>,
): Promise<UserList> {
  const page = await pageOfUsers(realm, filter, limit, cursor);
  return count ? { ...page, count: await countUsers(realm, filter) } : page;
}

export const holdersQuery = userListQuery
  .extend({ serviceAccounts: toggle.optional().describe("Lists clients' service accounts in place of users.") })
  .refine(({ serviceAccounts, count }) => !(serviceAccounts && count), {
    path: ['count'],
    error: 'cannot stand beside serviceAccounts',
  });

/** Those who have a role or a group. The index does not tell service accounts apart, so finding them reads every holder. */
export async function holderList(realm: Realm, term: string, query: z.output<typeof holdersQuery>): Promise<UserList> {
  if (!query.serviceAccounts) return userList(realm, { terms: [term] }, query);
  const { limit, cursor: after } = query;
  const page = await realm.store.page(userKind, { term, containing: '"serviceAccountOf"', after, limit: limit + 1 });
  const list = listOf(page, limit, ({ id }) => id);
  return { ...list, items: list.items.filter((user) => user.serviceAccountOf).map((user) => showUser(realm, user)) };
}
