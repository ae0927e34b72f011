import {
  AndFilter,
  EqualityFilter,
  Filter,
  FilterParser,
  OrFilter,
  PresenceFilter,
  ResultCodeError,
  type SearchOptions,
} from 'ldapts';
import { isPrincipalTemplate, type Layout, type LdapDelegate, layoutOf, pathKey } from '../config/ldap.js';
import { clientRoleId } from '../config/role-id.js';
import { SECOND } from '../config/values.js';
import { CallFault } from '../outbound/call-fault.js';
import type { LdapConnection } from './ldap-connection.js';
import { attributesToRead, GUID, idFilter, type Memberships, Person, valuesOf } from './ldap-entry.js';
import { describeResult, failedStep, isResult } from './ldap-results.js';

const NO_ATTRIBUTES = '1.1';

/** RFC 4514, 2.4. */
function escapeDnValue(value: string): string {
  return value.replace(/["+,;<=>\\]|^[ #]| $/g, (character) => `\\${character.charCodeAt(0).toString(16)}`);
}

export function fillBindTemplate(template: string, username: string): string {
  return template.replace('{username}', () => (isPrincipalTemplate(template) ? username : escapeDnValue(username)));
}

/** The questions that Ballast asks of a directory. A typed name goes into a filter as a value, never as syntax. */
export class Directory {
  readonly layout: Layout;
  readonly #settings: LdapDelegate;
  readonly #userFilter: Filter;
  readonly #timeLimit: number;

  constructor(settings: LdapDelegate) {
    this.layout = layoutOf(settings);
    this.#settings = settings;
    this.#userFilter = FilterParser.parseString(this.layout.userFilter);
    this.#timeLimit = Math.ceil(settings.timeout / SECOND);
  }

  /**
   * Binds as the service account. If there is none, it reads the root entry, to see that the server answers before a
   * password is sent.
   */
  async greet(connection: LdapConnection): Promise<void> {
    const { bindDn, bindPassword = '' } = this.#settings;
    try {
      if (bindDn === undefined) await connection.search('', { scope: 'base', attributes: [NO_ATTRIBUTES] });
      else await connection.bind(bindDn, bindPassword);
    } catch (error) {
      if (!(error instanceof ResultCodeError)) throw error;
      const result = describeResult(error);
      if (isResult(error, 'busy', 'unavailable', 'other')) throw failedStep('the first request', error);
      if (bindDn !== undefined) throw new CallFault('bind', `the server refused bindDn and bindPassword: ${result}`);
    }
  }

  /** A match by username wins over a match by email address, since users can often edit their own address. */
  async findByName(connection: LdapConnection, name: string, orEmail: boolean): Promise<Person | undefined> {
    const { username, email } = this.layout.fields;
    const byUsername = await this.#holders(connection, username, name);
    if (byUsername !== 'none') return byUsername === 'several' ? undefined : byUsername;
    const person = orEmail && name.includes('@') ? await this.#onlyHolder(connection, email, name) : undefined;
    // Services know a user by the username, so two entries that share one must not both get in by address.
    const isShared =
      person?.username !== undefined && (await this.#holders(connection, username, person.username)) === 'several';
    return isShared ? undefined : person;
  }

  /** The entry that a bind with this name would authenticate. */
  findByBindName(connection: LdapConnection, bindName: string): Promise<Person | undefined> {
    return this.#namedBy(connection, bindName).catch((error) =>
      isResult(error, 'noSuchObject', 'invalidDNSyntax') ? undefined : failedUserSearch(error),
    );
  }

  /**
   * After a user's bind their entry surely exists. So "no such object" means that they may not read it, which is a
   * fault.
   */
  findOwnEntry(connection: LdapConnection, bindName: string): Promise<Person | undefined> {
    return this.#namedBy(connection, bindName).catch((error) => {
      throw failedStep("the user's read of their own entry", error);
    });
  }

  /** It sets no size limit, because ldapts would then pass off part of the answer as the whole. */
  findByIds(connection: LdapConnection, ids: string[]): Promise<Person[]> {
    const anyId = new OrFilter({ filters: ids.map((id) => idFilter(this.layout, id)) });
    return this.#users(connection, this.layout.baseDn, [anyId]).catch(failedUserSearch);
  }

  async findAnyone(connection: LdapConnection): Promise<Person | undefined> {
    const hasName = new PresenceFilter({ attribute: this.layout.fields.username });
    return (await this.#users(connection, this.layout.baseDn, [hasName], { sizeLimit: 1 }).catch(failedUserSearch))[0];
  }

  async membershipsOf(connection: LdapConnection, person: Person): Promise<Memberships> {
    const { groups, roles: searches } = this.layout;
    const names = groups ? await this.#groupNames(connection, person, groups, 'groups') : [];
    const paths = new Map(Object.entries(groups?.paths ?? {}));
    // `pathKey` escapes a star with a backslash. Settings that were stored earlier may lack that, so the plain name is
    // tried too.
    const pathOf = (name: string): string =>
      paths.get(pathKey(name)) ?? paths.get(name) ?? [groups?.under, name].filter(Boolean).join('/');
    const roles: string[] = [];
    for (const { client, ...search } of searches) {
      const found = await this.#groupNames(connection, person, search, 'roles');
      // A colon would let a realm role's name stand for a client's role.
      if (client === undefined) roles.push(...found.filter((name) => !name.includes(':')));
      else roles.push(...found.map((name) => clientRoleId(client, name)));
    }
    return { groups: names.map(pathOf), roles };
  }

  async #groupNames(
    connection: LdapConnection,
    { dn, username = '' }: Person,
    search: { baseDn: string; filter: string; name: string },
    key: keyof Memberships,
  ): Promise<string[]> {
    const filter = search.filter.replace(/\{(dn|username)\}/g, (_, part) =>
      Filter.escape(part === 'dn' ? dn : username),
    );
    try {
      const options = { filter, attributes: [search.name], timeLimit: this.#timeLimit };
      return (await connection.search(search.baseDn, options)).flatMap(
        (group) => valuesOf(group, search.name)[0] ?? [],
      );
    } catch (error) {
      throw failedStep(`the search below ${key}.baseDn`, error);
    }
  }

  /**
   * In a bind, Active Directory also accepts `sAMAccountName@domain`, but prefers a matching userPrincipalName. So only
   * an entry with exactly that userPrincipalName is sure to be the one that bound.
   */
  async #namedBy(connection: LdapConnection, bindName: string): Promise<Person | undefined> {
    const { bindTemplate = '' } = this.#settings;
    if (isPrincipalTemplate(bindTemplate)) return this.#onlyHolder(connection, 'userPrincipalName', bindName);
    return (await this.#users(connection, bindName, [], { scope: 'base' }))[0];
  }

  async #onlyHolder(connection: LdapConnection, attribute: string, value: string): Promise<Person | undefined> {
    const holder = await this.#holders(connection, attribute, value);
    return holder instanceof Person ? holder : undefined;
  }

  async #holders(connection: LdapConnection, attribute: string, value: string): Promise<Person | 'none' | 'several'> {
    try {
      const found = await this.#users(connection, this.layout.baseDn, [new EqualityFilter({ attribute, value })]);
      return found.length > 1 ? 'several' : (found[0] ?? 'none');
    } catch (error) {
      return isResult(error, 'sizeLimitExceeded') ? 'several' : failedUserSearch(error);
    }
  }

  async #users(
    connection: LdapConnection,
    base: string,
    filters: Filter[],
    options?: SearchOptions,
  ): Promise<Person[]> {
    const entries = await connection.search(base, {
      filter: new AndFilter({ filters: [this.#userFilter, ...filters] }),
      scope: this.#settings.scope ?? 'sub',
      attributes: attributesToRead(this.layout),
      explicitBufferAttributes: [GUID],
      timeLimit: this.#timeLimit,
      ...options,
    });
    // A bind under an empty name is anonymous, and some servers let it succeed with any password.
    return entries
      .filter(({ dn }) => typeof dn === 'string' && dn !== '')
      .map((entry) => new Person(entry, this.layout));
  }
}

function failedUserSearch(error: unknown): never {
  throw failedStep('the search below baseDn', error);
}
