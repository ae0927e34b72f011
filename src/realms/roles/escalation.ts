/**
 * Keeps a realm's admins from becoming stronger than they are. It looks at what a transaction has changed, so it holds for
 * every API and every route. An admin may not hand out an admin role that they lack, nor take over whoever has one.
 * Nor may they take one away: they could then take over its holder, and wait for a provider or a declaration to give it back.
 */

import { isDeepStrictEqual } from 'node:util';
import { ADMIN_ROLES_CLIENT, adminRoleId, mayGrant, REALM_ADMIN } from '../../config/admin-roles.js';
import type { TokenRole } from '../../config/claims.js';
import { definitionOf } from '../../config/resources/all.js';
import { type ClientSettings, clientResource } from '../../config/resources/client.js';
import { clientScopeResource } from '../../config/resources/client-scope.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { groupResource } from '../../config/resources/group.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { referencesIn } from '../../config/resources/paths.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { Failure } from '../../telemetry/errors.js';
import type { Values } from '../kinds/layers.js';
import { realmKind } from '../kinds/realm-record.js';
import { kindIn, parentIdOf, resourceId, resourceKind, storedSettings } from '../kinds/resources.js';
import { type FederatedIdentity, identityKind, type User, userKind } from '../kinds/users.js';
import type { AnyRecord, Resource } from '../resources/open-resource.js';
import { nameInKey } from '../resources/resource-keys.js';
import type { Resources } from '../resources/resources.js';
import { HELD_KINDS } from '../resources/user-holders.js';
import { AdminReach } from './admin-reach.js';

/** These references only test who has a role. Any other that names a role or a group gives it, also one of a future kind. */
const TESTS: Record<string, readonly string[]> = {
  settings: ['secondFactor.roles', 'scim.role'],
  clients: [
    'roleScope',
    'unusedRoleScope',
    'allowedRoles',
    'baseScopes.*.roles',
    'baseScopes.*.tokenRoles.*.insteadOf',
  ],
  clientScopes: ['roles', 'tokenRoles.*.insteadOf'],
};

/** What decides who can act as a client. */
const CLIENT_CREDENTIALS = ['confidential', 'secretDigest', 'jwks', 'jwksUrl'] as const;

function added(before: readonly string[], after: readonly string[]): string[] {
  const had = new Set(before);
  return after.filter((item) => !had.has(item));
}

/** The ids of a user's roles and groups. */
function heldBy(user: Pick<User, 'roles' | 'groups'> | undefined): string[] {
  return user ? HELD_KINDS.flatMap((kind) => user[kind].map((key) => resourceId(kind, key))) : [];
}

function settingsOf(definition: AnyDefinition, record: AnyRecord | undefined): Values {
  return record ? storedSettings(definition, record) : {};
}

/** The ids of the roles and groups that a resource gives to someone. A group gives its parent too. */
function givenBy(definition: AnyDefinition, record: AnyRecord | undefined): string[] {
  const parent = record && definition.kind === groupResource.kind ? parentIdOf(record) : undefined;
  return referencesIn(definition, settingsOf(definition, record))
    .filter(
      ({ reference: { to, at } }) => HELD_KINDS.some((kind) => kind === to) && !TESTS[definition.kind]?.includes(at),
    )
    .map(({ reference, name }) => resourceId(reference.to, name))
    .concat(parent ?? []);
}

/** The admin roles that a scope or a client puts into tokens. They open nothing in Ballast, but an app may believe them. */
function shownBy(settings: Values): string[] {
  type Showing = { tokenRoles?: TokenRole[]; baseScopes?: Showing[] };
  const shown = [settings as Showing, ...((settings as Showing).baseScopes ?? [])].flatMap(
    (one) => one.tokenRoles ?? [],
  );
  return shown.flatMap(({ client, name }) => (client === ADMIN_ROLES_CLIENT ? adminRoleId(name) : []));
}

/** A leaver who is disabled may lose their names, since that lets nobody in. */
function changesWayIn(before: User, after: User): boolean {
  const differs = (key: keyof User): boolean => !isDeepStrictEqual(before[key], after[key]);
  if ((['password', 'factors', 'secondFactors', 'identities'] as const).some(differs)) return true;
  if ((['email', 'pendingEmail'] as const).some((key) => after[key] && differs(key))) return true;
  return after.enabled && (!before.enabled || differs('username'));
}

function changesCredentials(before: AnyRecord, after: AnyRecord): boolean {
  const [was, is] = [settingsOf(clientResource, before), settingsOf(clientResource, after)];
  const actsForItself = ({ enabled, grants }: Partial<ClientSettings>): boolean =>
    enabled !== false && !!grants?.includes('client_credentials');
  if (before.serviceAccountId !== after.serviceAccountId || (actsForItself(is) && !actsForItself(was))) return true;
  return CLIENT_CREDENTIALS.some((key) => !isDeepStrictEqual(was[key], is[key]));
}

class Guard {
  readonly #now: AdminReach;
  readonly #before: AdminReach;

  constructor(
    private readonly resources: Resources,
    private readonly held: readonly string[],
  ) {
    const { transaction } = resources;
    this.#now = new AdminReach(transaction, transaction.realm, held);
    this.#before = new AdminReach(transaction.asFound, transaction.realm, held);
  }

  async checkUser(before: User | undefined, after: User): Promise<void> {
    await this.#checkChange(heldBy(before), heldBy(after));
    if (!before || !changesWayIn(before, after)) return;
    // What has lapsed comes back with the user's next login through the provider.
    const { asFound } = this.resources.transaction;
    const links = await Promise.all(before.identities.map((id) => asFound.get(identityKind, id)));
    const held = [before, ...links.map((link) => link?.lapsed)].flatMap(heldBy);
    await this.#requireHeld(held, `The user ${before.username} has`);
  }

  /** The account gets what the rules give to that identity, as soon as its owner signs in. */
  async checkNewLink({ identity: { alias } }: FederatedIdentity): Promise<void> {
    const provider = await this.resources.find(providerResource, alias);
    await this.#requireBehind(givenBy(providerResource, provider?.record), `The rules of ${alias} give`);
  }

  async checkSettings(before: AnyRecord | undefined, after: AnyRecord): Promise<void> {
    await this.#checkGifts(settingsResource, before, after);
    const [was, is] = [before, after].map((record) => settingsOf(settingsResource, record).scim);
    // It says who may provision users, and whose logins land in the accounts that were provisioned.
    if (!isDeepStrictEqual(was, is)) this.#require([adminRoleId(REALM_ADMIN)], 'Changing scim needs');
  }

  async checkResource(id: string, before: AnyRecord | undefined, after: AnyRecord | undefined): Promise<void> {
    const definition = definitionOf(kindIn(id));
    const { kind } = definition;
    const isRenamed = before && before.identity.name !== after?.identity.name;
    if (isRenamed && kind === roleResource.kind) this.#require([before.identity.name], 'That would remove');
    if (!after) return HELD_KINDS.some((held) => held === kind) ? this.#checkChange([id], []) : undefined;
    await this.#checkGifts(definition, before, after);
    // The new name may be an admin role's, or one that a directory gives to its users.
    if (isRenamed) await this.#requireBehind([id], 'The new name would lead to');
    if (kind === clientResource.kind) await this.#checkClient(before, after);
    if (kind === providerResource.kind && before) await this.#checkProvider(before, after);
  }

  async requireAsStrongAs(client: AnyRecord): Promise<void> {
    const account = await this.resources.transaction.asFound.get(userKind, client.serviceAccountId ?? '');
    const ids = [...givenBy(clientResource, client), ...heldBy(account)];
    await this.#requireHeld(ids, `The service account of ${client.identity.name} has`);
  }

  async #checkGifts(definition: AnyDefinition, before: AnyRecord | undefined, after: AnyRecord): Promise<void> {
    this.#require(
      added(shownBy(settingsOf(definition, before)), shownBy(settingsOf(definition, after))),
      'Tokens would show',
    );
    // Ballast makes a missing `realm-admin` again, in anyone's edit of the settings. Nobody holds a new role.
    const isRemade =
      !before && definition.kind === roleResource.kind && after.identity.name === adminRoleId(REALM_ADMIN);
    if (!isRemade) await this.#checkChange(givenBy(definition, before), givenBy(definition, after));
  }

  /** @param before Like `after`, the ids of the roles and groups that someone has, or that something gives. */
  async #checkChange(before: string[], after: string[]): Promise<void> {
    await this.#requireBehind(added(before, after), 'That would grant');
    // A directory must always be able to take away what a leaver had.
    if (this.resources.transaction.actor?.type === 'scim') return;
    await this.#requireHeld(added(after, before), 'That would take away');
  }

  async #checkClient(before: AnyRecord | undefined, after: AnyRecord): Promise<void> {
    if (!before || changesCredentials(before, after)) {
      for (const record of before ? [before, after] : [after]) await this.requireAsStrongAs(record);
    }
    const scopesOf = (record: AnyRecord | undefined): string[] =>
      referencesIn(clientResource, settingsOf(clientResource, record))
        .filter(({ reference }) => reference.to === clientScopeResource.kind)
        .map(({ reference, name }) => (reference.isOptional ? name : nameInKey(name)));
    for (const name of added(scopesOf(before), scopesOf(after))) {
      const scope = await this.resources.find(clientScopeResource, name);
      this.#require(shownBy({ ...scope?.settings }), 'Tokens would show');
    }
  }

  /** Whoever sets up a provider decides whom its rules hold for. So it can only be disabled or deleted. */
  async #checkProvider(before: AnyRecord, after: AnyRecord): Promise<void> {
    // Opened settings lack the roles and groups that are deleted, so tidying up after one shows as no change.
    const { settings: was } = await this.resources.open(providerResource, before);
    const { settings: is } = await this.resources.open(providerResource, after);
    if (isDeepStrictEqual({ ...was, enabled: was.enabled && is.enabled }, is)) return;
    await this.#requireHeld(givenBy(providerResource, before), `The rules of ${before.identity.name} give`);
  }

  #require(roles: (string | undefined)[], subject: string): void {
    const role = roles.find((one) => one !== undefined && !mayGrant(this.held, one));
    if (role !== undefined)
      throw new Failure('forbidden', 'role_not_held', `${subject} the role ${role}, which you lack.`);
  }

  async #requireBehind(ids: string[], subject: string): Promise<void> {
    this.#require([await this.#now.lackingBehind(ids)], subject);
  }

  /** What the same transaction takes away counts too, since the holder may get it back. */
  async #requireHeld(ids: string[], subject: string): Promise<void> {
    this.#require([await this.#before.lackingBehind(ids)], subject);
  }
}

/** Nothing for an operator, who is not limited, and for a `realm-admin`, who lacks no role. */
function guardOf(resources: Resources): Guard | undefined {
  const held = resources.transaction.actor?.adminRoles;
  return held && !held.includes(REALM_ADMIN) ? new Guard(resources, held) : undefined;
}

/** For a transaction that is about to commit. */
export async function refuseEscalation(resources: Resources): Promise<void> {
  const { transaction } = resources;
  const guard = guardOf(resources);
  if (!guard) return;
  for (const { before, after } of transaction.changes(realmKind)) if (after) await guard.checkSettings(before, after);
  for (const { id, before, after } of transaction.changes(resourceKind)) {
    await endOfSlice();
    await guard.checkResource(id, before, after);
  }
  for (const { before, after } of transaction.changes(userKind)) {
    await endOfSlice();
    if (after) await guard.checkUser(before, after);
  }
  for (const { before, after } of transaction.changes(identityKind)) {
    if (after && after.identity.userId !== before?.identity.userId) await guard.checkNewLink(after);
  }
}

/** For a call that reveals a client's secret. It throws if the service account has an admin role that the caller lacks. */
export async function requireAsStrongAs(resources: Resources, { record }: Pick<Resource, 'record'>): Promise<void> {
  await guardOf(resources)?.requireAsStrongAs(record);
}
