/** Keycloak's ways to search for users. The index narrows the search where it can, and a test of each user decides. */
import { z } from 'zod';
import { SERVICE_ACCOUNT_PREFIX } from '../../config/resources/client.js';
import { normalizeText } from '../../config/unicode.js';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { flag } from '../../keycloak/read/export-values.js';
import { badInput, parse } from '../../management/input.js';
import { attributeTerm, enabledTerm, searchForm } from '../../realms/kinds/user-terms.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { federatedIdentitiesOf, findFederatedUser } from '../../realms/users/federated-identities.js';
import { listUsers } from '../../realms/users/user-list.js';
import type { UserScan } from '../../realms/users/user-scan.js';
import { hasInOrder, pagingQuery, pairsIn, period } from '../query.js';

const MAX_LENGTH = 4096;
const MAX_VALUES = 100;
const FIELDS = ['username', 'email', 'firstName', 'lastName'] as const;

type Field = (typeof FIELDS)[number];
type Test = NonNullable<UserScan['test']>;

const parameter = z.string().max(MAX_LENGTH).optional();

const filters = z.object({
  username: parameter,
  email: parameter,
  firstName: parameter,
  lastName: parameter,
  exact: flag,
  enabled: flag,
  emailVerified: flag,
  idpAlias: parameter,
  idpUserId: parameter,
});

const date = z.preprocess((given) => given || undefined, period.optional()).optional();

export const usersQuery = pagingQuery.extend({
  ...filters.shape,
  search: parameter,
  q: parameter,
  createdAfter: date,
  createdBefore: date,
});

type UsersQuery = z.output<typeof usersQuery>;

function fold(text: string): string {
  return normalizeText(text.toLowerCase());
}

function fieldOf(user: User, field: Field): string | undefined {
  const value = field === 'email' ? user.email?.address : user[field];
  return value === undefined ? undefined : fold(value);
}

/** All conditions must hold. */
class Conditions {
  readonly #tests: Test[] = [];
  readonly #terms: string[] = [];
  readonly #scan: UserScan = {};

  get scan(): UserScan {
    const tests = this.#tests;
    const test: Test = async (user) => {
      for (const passes of tests) if (!(await passes(user))) return false;
      return true;
    };
    return { ...this.#scan, terms: this.#terms, test: tests.length > 0 ? test : undefined };
  }

  /** Every user for whom some field starts with this is among those whom the index finds for it. */
  #startsSomeField(start: string): void {
    // The index would take an address in angle brackets out of the text.
    const isLonger = searchForm(start).length > searchForm(this.#scan.search ?? '').length;
    if (isLonger && !start.includes('<')) this.#scan.search = start;
  }

  /** `ada` is the start of a field, `*` stands for any text, and `"ada"` is a whole field. */
  word(word: string): void {
    const whole = /^"(.*)"$/.exec(word)?.[1];
    const parts = word.split('*');
    this.#startsSomeField(whole ?? parts[0] ?? '');
    if (whole === undefined && parts.every((part) => part === '')) return;
    const fits = (value: string | undefined): boolean =>
      value !== undefined && (whole === undefined ? hasInOrder(value, parts) : value === whole);
    this.#tests.push((user) => FIELDS.some((field) => fits(fieldOf(user, field))));
  }

  /** Unless it is exact, the text may be anywhere in the field, and `%` stands for any text. */
  field(field: Field, text: string, isExact: boolean): void {
    const wanted = fold(text);
    const parts = ['', ...wanted.split('%')];
    const fits = (value: string | undefined): boolean =>
      value !== undefined && (isExact ? value === wanted : hasInOrder(value, parts));
    this.#tests.push((user) => fits(fieldOf(user, field)));
    const isColumn = field === 'username' || field === 'email';
    const [longest] = parts.toSorted((first, second) => second.length - first.length);
    if (isExact && isColumn) this.#scan[field] = wanted;
    else if (isExact) this.#startsSomeField(wanted);
    else if (isColumn && longest) this.#scan.hint = { within: field, containing: longest };
  }

  attribute(name: string, text: string, isExact: boolean): void {
    const wanted = fold(text);
    const fits = (value: string): boolean => (isExact ? fold(value) === wanted : fold(value).includes(wanted));
    this.#tests.push(({ attributes = {} }) => Object.hasOwn(attributes, name) && !!attributes[name]?.some(fits));
    if (isExact && text.length <= MAX_NAME_LENGTH) this.#terms.unshift(attributeTerm(name, text));
  }

  /** Call this after `field`. Nearly everyone is enabled, so a hint narrows the search better than that term does. */
  flags({ enabled, emailVerified }: UsersQuery): void {
    if (enabled && this.#scan.hint) this.#tests.push((user) => user.enabled);
    else if (enabled !== undefined) this.#terms.push(enabledTerm(enabled));
    if (emailVerified !== undefined) this.#tests.push((user) => (user.email?.verified ?? false) === emailVerified);
  }

  /** Both ends are included. */
  created({ createdAfter, createdBefore }: UsersQuery): void {
    if (createdAfter) this.#tests.push((user) => user.createdAt >= createdAfter.start);
    if (createdBefore) this.#tests.push((user) => user.createdAt < createdBefore.end);
  }

  async identity(realm: Realm, { idpAlias, idpUserId }: UsersQuery): Promise<void> {
    if (idpAlias !== undefined && idpUserId !== undefined) {
      this.among([await findFederatedUser(realm.store, idpAlias, idpUserId)]);
    } else if (idpAlias !== undefined || idpUserId !== undefined) {
      this.#tests.push(async (user) =>
        (await federatedIdentitiesOf(realm.store, user)).some(
          ({ identity }) => identity.alias === idpAlias || identity.subject === idpUserId,
        ),
      );
    }
  }

  among(users: (User | undefined)[]): void {
    this.#scan.among = [...new Map(users.flatMap((user) => (user ? [[user.id, user]] : []))).values()];
  }
}

/** `id:`, `username:` and `email:` are followed by whole values. */
async function lookUp(realm: Realm, field: string, value: string): Promise<(User | undefined)[]> {
  if (field === 'id') return [await realm.store.get(userKind, value)];
  const accountIds = field === 'username' ? await realm.clients.accountsNamed(fold(value)) : [];
  const accounts = await Promise.all(accountIds.map((id) => realm.store.get(userKind, id)));
  return [...accounts, ...(await listUsers(realm, { [field]: value }, undefined, MAX_VALUES)).items];
}

async function bySearch(realm: Realm, search: string, query: UsersQuery): Promise<UserScan> {
  const conditions = new Conditions();
  const [, field, values = ''] = /^(id|username|email):(.*)$/s.exec(search) ?? [];
  const words = (field ? values : fold(search)).trim().split(/\s+/);
  if (words.length > MAX_VALUES) throw badInput([{ path: ['search'], message: `has over ${MAX_VALUES} words` }]);
  if (field) {
    const found: (User | undefined)[] = [];
    for (const word of words) found.push(...(await lookUp(realm, field, word)));
    conditions.among(found);
  } else {
    for (const word of words) conditions.word(word);
    conditions.flags(query);
    conditions.created(query);
  }
  return conditions.scan;
}

/** As in Keycloak, `search` overrides the other fields, and only those others find service accounts. */
export async function scanOf(realm: Realm, asked: UsersQuery): Promise<UserScan> {
  const given: UsersQuery = Object.fromEntries(Object.entries(asked).filter(([, value]) => value !== ''));
  if (given.search !== undefined) return bySearch(realm, given.search, given);
  // Keycloak would list everyone, and an app that looks for a blank address would take the first for its owner.
  const isBlank = FIELDS.some((field) => asked[field] === '') && FIELDS.every((field) => !asked[field]);
  if (asked.exact && isBlank) return { among: [] };
  const pairs = pairsIn(asked.q ?? '');
  const isParameter = ([name]: [string, string]): boolean => Object.hasOwn(filters.shape, name);
  const query = { ...given, ...parse(filters, Object.fromEntries(pairs.filter(isParameter))) };
  const conditions = new Conditions();
  for (const field of FIELDS) {
    if (query[field] !== undefined) conditions.field(field, query[field], query.exact === true);
  }
  for (const [name, value] of new Map(pairs.filter((pair) => !isParameter(pair)))) {
    conditions.attribute(name, value, query.exact !== false);
  }
  conditions.flags(query);
  conditions.created(query);
  await conditions.identity(realm, query);
  const { scan } = conditions;
  const narrowing = [...Object.keys(filters.shape), 'createdAfter', 'createdBefore'];
  const isFiltered = pairs.length > 0 || narrowing.some((name) => Reflect.get(query, name) !== undefined);
  const isPerson = query.email !== undefined || scan.username?.startsWith(SERVICE_ACCOUNT_PREFIX) === false;
  return { ...scan, withServiceAccounts: isFiltered && !isPerson };
}
