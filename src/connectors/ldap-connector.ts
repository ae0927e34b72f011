import { addAbortListener } from 'node:events';
import { isPrincipalTemplate, type LdapDelegate } from '../config/ldap.js';
import { randomToken } from '../crypto/secret.js';
import type { Guard } from '../outbound/address-guard.js';
import type { Call } from '../outbound/call.js';
import { CallFault, UnusableRecord } from '../outbound/call-fault.js';
import type { Attempt, CallDeadline, CallOrigin, Destination } from '../outbound/destination.js';
import type { Outbound } from '../outbound/outbound.js';
import { badReply, type Candidate, type Connector, REJECTED, type Verdict } from './connector.js';
import { type LdapConnection, LdapTarget } from './ldap-connection.js';
import { Directory, fillBindTemplate } from './ldap-directory.js';
import { type Memberships, NO_MEMBERSHIPS, type Person } from './ldap-entry.js';
import { type Rejection, rejectionOf } from './ldap-results.js';

export interface Member {
  person: Person;
  memberships: Memberships;
}

type BindResult = Rejection | ({ outcome: 'accepted' } & Member);

/**
 * Checks passwords at an LDAP directory. An entry is turned into an identity only after the call has ended. So an
 * unusable entry fails its own login, and does not open the endpoint's breaker for everyone.
 */
export class LdapConnector implements Connector {
  readonly destination: Destination<LdapTarget>;
  readonly #directory: Directory;
  readonly #closing = new AbortController();

  constructor(
    private readonly outbound: Outbound,
    caller: CallOrigin,
    private readonly settings: LdapDelegate,
    private readonly loginWithEmail: boolean,
    guard: Guard,
  ) {
    const targets = new Map(settings.endpoints.map((url) => [url, new LdapTarget(url, settings, guard)]));
    this.destination = outbound.destination(caller, targets, settings);
    this.#directory = new Directory(settings);
  }

  get hasGroups(): boolean {
    return this.settings.groups !== undefined || Boolean(this.settings.roles?.length);
  }

  /** Whether it can look a user up without their password. */
  get canSearch(): boolean {
    return this.settings.bindDn !== undefined;
  }

  async identify(
    name: string,
    knownAs: string | undefined,
    callDeadline: CallDeadline,
  ): Promise<Candidate | undefined> {
    const templated = this.#templatedName(name, knownAs);
    if (templated !== undefined && this.settings.bindDn === undefined) {
      return { verify: (password) => this.#verify(callDeadline, templated, password, undefined) };
    }
    const { person } = await this.destination.call(
      callDeadline,
      this.#attempt(async (connection) => {
        const found = await (templated === undefined
          ? this.#directory.findByName(connection, name, this.loginWithEmail)
          : this.#directory.findByBindName(connection, templated));
        return { outcome: found ? 'found' : 'not_found', person: found };
      }),
    );
    return (
      person && {
        subject: person.identity().subject,
        verify: (password) => this.#verify(callDeadline, templated ?? person.dn, password, person.id),
      }
    );
  }

  /** Those of the ids whose entries exist and match `userFilter`. */
  async findPeople(ids: string[]): Promise<Person[]> {
    return this.#inBackground((connection) => this.#directory.findByIds(connection, ids));
  }

  async withMemberships(people: Person[]): Promise<Member[]> {
    if (!this.hasGroups) return people.map((person) => ({ person, memberships: NO_MEMBERSHIPS }));
    return this.#inBackground(async (connection) => {
      const members: Member[] = [];
      for (const person of people) {
        members.push({ person, memberships: await this.#directory.membershipsOf(connection, person) });
      }
      return members;
    });
  }

  probe(): ReturnType<Connector['probe']> {
    return this.destination.probe(
      this.#attempt(async (connection) => {
        if (this.settings.bindDn === undefined) await this.#probeTemplate(connection);
        else await this.#probeSearch(connection);
        return { outcome: 'checked' };
      }),
    );
  }

  /** Logins in flight still finish. A recheck stops, so that it delays no shutdown and uses no old settings. */
  close(): void {
    this.outbound.forget(this.destination);
    this.#closing.abort(new CallFault('reset', 'Ballast is stopping, or the settings have changed'));
  }

  #attempt<Answer extends { outcome: string }>(
    work: (connection: LdapConnection, call: Call) => Promise<Answer>,
  ): Attempt<LdapTarget, Answer> {
    return (target, call) =>
      target.use(call, async (connection) => {
        await this.#directory.greet(connection);
        return work(connection, call);
      });
  }

  async #inBackground<Result>(work: (connection: LdapConnection) => Promise<Result>): Promise<Result> {
    const attempt = this.#attempt(async (connection, call) => {
      // The server has been reached, so the whole deadline applies from here. A batch may need that long.
      call.sending();
      return { outcome: 'rechecked', result: await work(connection) };
    });
    const { signal } = this.#closing;
    const answer = await this.destination.call(this.destination.callDeadline(signal), async (target, call) => {
      signal.throwIfAborted();
      const listener = addAbortListener(signal, () => call.cancel?.());
      return attempt(target, call).finally(() => listener[Symbol.dispose]());
    });
    return answer.result;
  }

  #templatedName(name: string, knownAs: string | undefined): string | undefined {
    const { bindTemplate } = this.settings;
    if (bindTemplate === undefined) return undefined;
    const isWhole =
      isPrincipalTemplate(bindTemplate) && name.endsWith(fillBindTemplate(bindTemplate, '').toLowerCase());
    return isWhole ? name : fillBindTemplate(bindTemplate, knownAs ?? name);
  }

  /** @param id The id of the entry that the service account found, if there is a service account. */
  async #verify(
    callDeadline: CallDeadline,
    bindName: string,
    password: string,
    id: string | undefined,
  ): Promise<Verdict> {
    // A server would take an empty password for an anonymous bind, and let it succeed.
    if (password === '') return REJECTED;
    const attempt = this.#attempt((connection, call) => this.#bindUser(connection, call, { bindName, password, id }));
    const result = await this.destination.call<BindResult>(callDeadline, attempt);
    if (result.outcome === 'rejected') return result;
    const { person, memberships } = result;
    return { outcome: 'accepted', identity: person.identity(memberships), passwordChangedAt: person.passwordChangedAt };
  }

  async #bindUser(
    connection: LdapConnection,
    call: Call,
    { bindName, password, id }: { bindName: string; password: string; id: string | undefined },
  ): Promise<BindResult> {
    const directory = this.#directory;
    // This replica may lag behind the one that was searched. A missing entry is then a fault, not a wrong password.
    const searched = id === undefined ? undefined : await directory.findByBindName(connection, bindName);
    if (searched?.id !== id) throw new UnusableRecord('it lacks the entry that the search found');

    call.sending();
    try {
      await connection.bind(bindName, password);
    } catch (error) {
      return rejectionOf(error, searched?.isDisabled(Date.now()) ?? false);
    }

    const person = searched ?? (await directory.findOwnEntry(connection, bindName));
    if (!person) return { outcome: 'rejected' };
    if (person.isDisabled(Date.now())) return { outcome: 'rejected', reason: 'disabled' };
    // A recheck reads groups as the service account, and a login must see the same ones.
    if (searched && this.hasGroups) await directory.greet(connection);
    return { outcome: 'accepted', person, memberships: await directory.membershipsOf(connection, person) };
  }

  async #probeSearch(connection: LdapConnection): Promise<void> {
    const person = await this.#directory.findAnyone(connection);
    const { username } = this.#directory.layout.fields;
    if (!person) throw badReply(`bindDn sees no entry below baseDn that matches userFilter and has a ${username}`);
    person.identity(await this.#directory.membershipsOf(connection, person));
  }

  async #probeTemplate(connection: LdapConnection): Promise<void> {
    const madeUp = this.#templatedName(`ballast-check-${Date.now()}`, undefined) as string;
    const rejection = await connection.bind(madeUp, randomToken()).catch((error) => rejectionOf(error, false));
    if (!rejection) throw badReply('it accepted a made-up user');
  }
}
