/** Goes through users in the order of their usernames, for what the index alone cannot answer. Each scan is bounded. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { endOfSlice } from '../../queues/time-slice.js';
import { inByteOrder, type Page } from '../../store/queries/page.js';
import { meets } from '../../store/terms/criteria.js';
import { Failure } from '../../telemetry/errors.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { countUsers, inOrder, listNamesakes, listUsers, type UserFilter } from './user-list.js';

const MAX_USERS_READ = 100_000;
const USERS_PER_READ = 500;
const IDS_PER_READ = 5000;
/** The database looks for a text in this many users at a time, since SQLite holds the event loop meanwhile. */
const STRETCH = 5000;
/** A stretch costs about as much as reading this many users. */
const STRETCH_COST = 250;

export interface UserScan extends UserFilter {
  /** Tested on each user who meets the filter. */
  test?: ((user: User) => boolean | Promise<boolean>) | undefined;
  /** Text that everyone who passes the test has in this column. The database then leaves out the others. */
  hint?: { within: 'username' | 'email'; containing: string } | undefined;
  /** If set, these are the only candidates, and of the filter only its `terms` count. */
  among?: User[] | undefined;
  /** Adds the service accounts that have the `terms` and pass the test. */
  withServiceAccounts?: boolean | undefined;
}

function isFiltered({ username, email, search, terms = [] }: UserFilter): boolean {
  return (username ?? email ?? search) !== undefined || terms.length > 0;
}

/** One scan, with what is left of its limit. */
class Scanner {
  #left = MAX_USERS_READ;

  constructor(
    private readonly realm: Realm,
    private readonly scan: UserScan,
  ) {}

  async *matches(firstRead: number): AsyncGenerator<User> {
    const accounts = await this.serviceAccounts();
    for await (const user of this.people(firstRead)) {
      while (accounts[0] && inOrder(accounts[0], user) < 0) yield accounts.shift() as User;
      yield user;
    }
    yield* accounts;
  }

  async serviceAccounts(): Promise<User[]> {
    const { withServiceAccounts, terms, among } = this.scan;
    const found: User[] = [];
    if (!withServiceAccounts || among) return found;
    // A service account has no claim on its username, so that column is empty.
    for await (const page of this.realm.store.pages(userKind, { without: 'username' })) {
      this.#spend(page.length);
      for (const user of page) if (meets(userKind, user, { terms }) && (await this.#passes(user))) found.push(user);
    }
    return found.sort(inOrder);
  }

  async *people(firstRead: number): AsyncGenerator<User> {
    let [after, limit] = ['', Math.min(firstRead, USERS_PER_READ)];
    for (;;) {
      const { items, isLast } = await this.#pageAfter(after, limit);
      this.#spend(isLast ? items.length : items.length || limit);
      after = items.at(-1)?.username ?? after;
      // Two sites may have given out the page's last name, and the next page begins beyond it.
      const namesakes = isLast || items.length === 0 ? [] : await listNamesakes(this.realm, this.scan, after);
      const earlier = isLast ? items : items.filter(({ username }) => inByteOrder(username, after) < 0);
      for (const user of [...earlier, ...namesakes]) if (await this.#passes(user)) yield user;
      if (isLast) return;
      limit = USERS_PER_READ;
      await nextTurn();
    }
  }

  async #passes(user: User): Promise<boolean> {
    await endOfSlice();
    return this.scan.test?.(user) ?? true;
  }

  async #pageAfter(first: string, limit: number): Promise<Page<User>> {
    const { realm, scan } = this;
    const { among, terms } = scan;
    if (among)
      return { items: among.filter((user) => meets(userKind, user, { terms })).sort(inOrder), isLast: true, bytes: 0 };
    if (!scan.hint || isFiltered(scan)) return listUsers(realm, scan, first, limit);
    for (let after = first; ; await nextTurn()) {
      const upTo = await realm.store.valueAhead(userKind, { orderBy: 'username', after, count: STRETCH });
      const page = await realm.store.page(userKind, { ...scan.hint, orderBy: 'username', after, upTo, limit });
      if (upTo === undefined) return page;
      if (page.isLast) this.#spend(STRETCH_COST);
      if (page.items.length > 0) return { ...page, isLast: false };
      after = upTo;
    }
  }

  #spend(users: number): void {
    this.#left -= users;
    if (this.#left >= 0) return;
    const message = `This would read more than ${MAX_USERS_READ} users. Ask for an exact value, or for the start of a name.`;
    throw new Failure('invalid', 'too_many_to_scan', message);
  }
}

/** With no filter, the database skips to the start by itself. */
async function* usersByPosition({ store }: Realm, start: number, end: number): AsyncGenerator<User> {
  for (let offset = start; offset < end; offset += IDS_PER_READ) {
    const { ids } = await store.slice(userKind, {
      orderBy: 'username',
      offset,
      limit: Math.min(end - offset, IDS_PER_READ),
    });
    const isLast = ids.length < IDS_PER_READ;
    while (ids.length > 0) {
      const fitting = ids.splice(0, await store.countFitting(userKind, ids.slice(0, USERS_PER_READ)));
      yield* (await store.find(userKind, { ids: fitting })).sort(inOrder);
      await nextTurn();
    }
    if (isLast) return;
  }
}

/** The matches from position `start` up to `end`. Those before them are not kept. */
export async function* scanUsers(realm: Realm, scan: UserScan, start: number, end: number): AsyncGenerator<User> {
  if (start >= end) return;
  const isPlain = !(isFiltered(scan) || scan.test || scan.among || scan.withServiceAccounts);
  if (isPlain) return yield* usersByPosition(realm, start, end);
  let position = 0;
  for await (const user of new Scanner(realm, scan).matches(end + 1)) {
    if (position++ >= start) yield user;
    if (position === end) return;
  }
}

export async function countScanned(realm: Realm, scan: UserScan): Promise<number> {
  const scanner = new Scanner(realm, scan);
  let count = (await scanner.serviceAccounts()).length;
  if (!scan.test && !scan.among) return count + (await countUsers(realm, scan));
  for await (const _ of scanner.people(USERS_PER_READ)) count++;
  return count;
}
