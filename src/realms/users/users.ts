import { randomUUID } from 'node:crypto';
import { suggestion } from '../../config/faults.js';
import { MAX_ATTRIBUTES, type NewUser, normalizeName } from '../../config/user.js';
import { type PasswordHash, schemeText } from '../../crypto/password-hash.js';
import { changeTo, ifChanged } from '../../store/records/fields.js';
import type { PatchOf } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { rulesOf } from '../credentials/factor-types.js';
import { addFactor, factorsOf, type NewFactor, ofType } from '../credentials/factors.js';
import { recordSchemes } from '../credentials/hash-schemes.js';
import { passwordLength } from '../credentials/password-rules.js';
import { isOutdated, newPasswordHash } from '../credentials/passwords.js';
import { forgivePasswords } from '../credentials/unlock.js';
import { scimUserKind } from '../kinds/scim.js';
import { factorKind, type User, userKind } from '../kinds/users.js';
import { once, type Repeatable } from '../limits/receipts.js';
import type { Realm } from '../realm.js';
import type { Collection } from '../resources/collection.js';
import { raiseUserEpoch } from '../revocations/epochs.js';
import { requirePossible } from './actions.js';
import { forgetCheckpoints, isOnHold, ON_HOLD } from './checkpoints.js';
import {
  addFederatedIdentity,
  dropFederatedIdentities,
  MAX_SUBJECT_LENGTH,
  type NewIdentity,
} from './federated-identities.js';
import { moveNames, namesOf, requireFree, userNamed } from './names.js';

/** Patches add up, and could otherwise make a record too large for a backup to hold. */
const MAX_ATTRIBUTE_MEGABYTES = 1;

/** Keycloak's names for second factors and for the steps that ask for them, as an import marks users who owe one. */
const SECOND_FACTORS = ['otp', 'webauthn', 'webauthn-passwordless', 'auth-otp-form', 'webauthn-authenticator'];

/** A merge patch (RFC 7396): what is left out stays, `null` clears, and a list replaces the one before. */
export type UserChanges = Partial<
  Omit<NewUser, 'email' | 'firstName' | 'lastName' | 'attributes' | 'requiredActions'>
> & {
  attributes?: Record<string, string[] | null> | null;
  email?: string | null;
  firstName?: string | null;
  lastName?: string | null;
  requiredActions?: string[] | undefined;
  secondFactors?: string[];
};

/** What a user may bring from another system. */
export interface Brought {
  /** In place of a `password`. */
  passwordHash?: PasswordHash | undefined;
  factors?: NewFactor[];
  identities?: NewIdentity[];
  /** Counts only for a new user. */
  createdAt?: number | undefined;
}

function existing(user: User | undefined): User {
  if (!user) throw new Failure('not-found', 'unknown_user', 'The realm has no such user.');
  return user;
}

export async function getUser(realm: Realm, id: string): Promise<User> {
  return existing(await realm.store.get(userKind, id));
}

export async function userIn(transaction: Transaction, id: string): Promise<User> {
  return existing(await transaction.get(userKind, id));
}

export function findUserByName(realm: Realm, typed: string, orEmail: boolean): Promise<User | undefined> {
  return userNamed(realm.store, normalizeName(typed), orEmail);
}

/** An operator's link. A provider that is made later must not find users waiting for it, so it has to exist. */
export async function linkIdentity(
  realm: Realm,
  transaction: Transaction,
  identity: NewIdentity & { userId: string },
): Promise<void> {
  const { alias, subject } = identity;
  if (subject === '' || subject.length > MAX_SUBJECT_LENGTH) {
    const message = `The user's id at the provider must have 1 to ${MAX_SUBJECT_LENGTH} characters.`;
    throw new Failure('invalid', 'invalid_subject', message);
  }
  if (!(await realm.identityProviders.get(alias))) {
    throw new Failure('invalid', 'no_such_provider', 'The realm has no such identity provider.');
  }
  await addFederatedIdentity(transaction, identity);
}

async function addBrought(realm: Realm, transaction: Transaction, userId: string, brought: Brought): Promise<void> {
  const { passwordHash, factors = [], identities = [] } = brought;
  if (passwordHash && isOutdated(passwordHash)) await recordSchemes(transaction, [schemeText(passwordHash.scheme)]);
  for (const factor of factors) {
    const [user, { type, max }] = [await userIn(transaction, userId), rulesOf(factor)];
    if (user.serviceAccountOf) throw new Failure('invalid', 'service_account', 'A service account has no factors.');
    if (ofType(await factorsOf(transaction, user), type).length >= max) {
      throw new Failure('conflict', 'too_many_factors', `A user has at most ${max} factors of the type ${type}.`);
    }
    if (!(await addFactor(transaction, userId, factor))) {
      throw new Failure('conflict', 'factor_taken', 'A user has or had this passkey.');
    }
  }
  for (const identity of identities) await linkIdentity(realm, transaction, { ...identity, userId });
}

/** The hash of the password that an admin sets, if they set one. */
async function hashToStore(
  realm: Realm,
  password: string | undefined,
  brought: Brought,
): Promise<PasswordHash | undefined> {
  if (password === undefined) return brought.passwordHash;
  const { minAdminPasswordLength: least = 0 } = realm.settings.accounts;
  if (passwordLength(password) >= least) return newPasswordHash(realm, password);
  const detail = `Invalid password: minimum length ${least}.`;
  throw new BadFields('password_too_short', [{ field: 'password', detail }], detail);
}

export async function createUser(
  realm: Realm,
  input: NewUser,
  options: { id?: string; repeatable?: Repeatable | undefined; brought?: Brought } = {},
): Promise<User> {
  const { id = randomUUID(), repeatable, brought = {} } = options;
  requirePossible(realm, input.requiredActions);
  const password = await hashToStore(realm, input.password, brought);
  const madeId = await realm.store.transact((transaction) =>
    once(realm, transaction, repeatable, async () => {
      await addUser(realm, transaction, id, input, password, brought.createdAt);
      await addBrought(realm, transaction, id, brought);
      return id;
    }),
  );
  return getUser(realm, madeId);
}

export async function addUser(
  realm: Pick<Realm, 'settings' | 'roleGraph'>,
  transaction: Transaction,
  id: string,
  input: Omit<NewUser, 'password'>,
  password?: PasswordHash,
  since = transaction.now,
): Promise<User> {
  if (await transaction.isTaken(userKind, id)) throw new Failure('conflict', 'id_taken', 'That id is taken.');
  const defaultRoles = realm.settings.defaultRoles.filter((role) => realm.roleGraph.roles.has(role));
  const defaultGroups = realm.settings.defaultGroups.filter((group) => realm.roleGraph.groups.has(group));
  const roles = [...defaultRoles, ...(input.roles ?? [])];
  const changes = { enabled: true, ...input, roles, groups: [...defaultGroups, ...(input.groups ?? [])] };
  const createdAt = Math.max(0, Math.min(since, transaction.now));
  return write(realm, transaction, id, undefined, changes, { password, createdAt });
}

function requireKnownFactors(added: readonly string[] = []): void {
  const unknown = added.find((factor) => !SECOND_FACTORS.includes(factor));
  if (unknown === undefined) return;
  const detail = `The second factor "${unknown}" is unknown. Choose from ${SECOND_FACTORS.join(', ')}, each of which keeps the user out. To have them set one up, require CONFIGURE_TOTP.`;
  throw new BadFields('unknown_factor', [{ field: 'secondFactors', detail }], detail);
}

interface UpdateOptions {
  /** Throws if the user, as the transaction finds them, must not be changed. */
  check?: (before: User) => void;
  /** Further changes, which depend on the user as the transaction finds them. */
  changesTo?: (before: User) => Omit<UserChanges, 'password'>;
  brought?: Brought;
}

/** An operator's change. */
export async function updateUser(
  realm: Realm,
  id: string,
  given: UserChanges,
  { check, changesTo, brought = {} }: UpdateOptions = {},
): Promise<User> {
  const password = await hashToStore(realm, given.password, brought);
  return realm.store.transact(async (transaction) => {
    const before = await userIn(transaction, id);
    check?.(before);
    const changes = { ...given, ...changesTo?.(before) };
    requirePossible(realm, changeTo(changes.requiredActions ?? [], before.requiredActions)?.add);
    requireKnownFactors(changeTo(changes.secondFactors ?? [], before.secondFactors)?.add);
    const user = await changeUser(realm, transaction, before, changes, password && { hash: password, isReset: true });
    if (password && isOnHold(user)) {
      const remedy = `Check their address, factors and links, and then take ${ON_HOLD} off their required actions.`;
      throw new Failure(
        'conflict',
        'user_on_hold',
        `This user has reported a theft, and could not use the password. ${remedy}`,
      );
    }
    // The operator may be repairing a stolen account. A dispute link that was mailed to the thief's address must not
    // undo that.
    const isOverruling =
      password || user.email?.address !== before.email?.address || isOnHold(before) !== isOnHold(user);
    if (isOverruling) await forgetCheckpoints(transaction, id);
    await addBrought(realm, transaction, id, brought);
    return userIn(transaction, id);
  });
}

export interface NewPassword {
  hash: PasswordHash;
  /** Whether it is set by an operator or a mailed link, and not by someone who is signed in. */
  isReset: boolean;
}

/** The times let sites agree on which of two passwords holds, and on what a reset voids. */
function passwordFields(before: User, { hash, isReset }: NewPassword, now: number): PatchOf<typeof userKind> {
  const after = (earlier = 0): number => Math.max(now, earlier + 1);
  const reset = isReset ? { at: after(before.reset?.at), factors: before.factors } : undefined;
  return { password: { ...hash, setAt: after(before.password?.setAt), resetAt: (reset ?? before.reset)?.at }, reset };
}

/**
 * What a directory's user keeps when a password makes them local. A group that the realm lacks would no longer show,
 * and yet they would be in it once it was made.
 */
function existingGroupsOf({ roleGraph }: Realm, user: User): string[] {
  return roleGraph.groupsOf(user).filter((path) => roleGraph.groups.has(path));
}

/** Disabling the user, setting a password or adding a requirement also ends every session. */
export async function changeUser(
  realm: Realm,
  transaction: Transaction,
  before: User,
  changes: Omit<UserChanges, 'password'>,
  password?: NewPassword,
): Promise<User> {
  const { id } = before;
  if (before.serviceAccountOf && (changes.username ?? changes.email ?? password) !== undefined) {
    throw new Failure('invalid', 'service_account', 'A service account has no name or password to sign in with.');
  }
  if (realm.delegate && before.delegated && (password || (changes.username ?? before.username) !== before.username)) {
    throw new Failure('conflict', 'delegated_user', "The realm's own server keeps this user's name and password.");
  }
  const stillRequired = before.requiredActions.filter((action) => !password || action !== 'UPDATE_PASSWORD');
  const requiredActions = changes.requiredActions ?? stillRequired;
  const secondFactors = changeTo(changes.secondFactors ?? before.secondFactors, before.secondFactors);
  const isNewAddress = changes.email !== undefined && (changes.email ?? undefined) !== before.email?.address;
  const groups = changes.groups ?? (password && before.delegated ? existingGroupsOf(realm, before) : undefined);
  const user = await write(
    realm,
    transaction,
    id,
    before,
    { ...changes, groups, requiredActions },
    {
      ...(password && passwordFields(before, password, transaction.now)),
      delegated: password && null,
      pendingEmail: isNewAddress && before.pendingEmail ? null : undefined,
      secondFactors,
      linkEpoch: password || isNewAddress ? 1 : undefined,
    },
  );
  if (changes.enabled !== undefined) await overruleDirectory(transaction, id);
  if (password) await forgivePasswords(transaction, id);
  const isStricter =
    secondFactors?.add?.length || requiredActions.some((action) => !before.requiredActions.includes(action));
  if (!(password || isStricter || (before.enabled && !user.enabled))) return user;
  await raiseUserEpoch(transaction, id);
  return userIn(transaction, id);
}

/** Whoever enables or disables a user has the last word, so a directory can no longer undo its own deactivation. */
async function overruleDirectory(transaction: Transaction, id: string): Promise<void> {
  const record = await transaction.get(scimUserKind, id);
  if (record?.isDeactivated) await transaction.patch(scimUserKind, id, { isDeactivated: null });
}

/** Gives the user as they were. */
export async function deleteUser(transaction: Transaction, id: string): Promise<User> {
  const user = await userIn(transaction, id);
  if (user.serviceAccountOf) {
    throw new Failure('conflict', 'service_account', 'A service account belongs to its client. Disable it instead.');
  }
  await raiseUserEpoch(transaction, id);
  await moveNames(transaction, id, namesOf(user), {});
  for (const factorId of user.factors) await transaction.delete(factorKind, factorId);
  await dropFederatedIdentities(transaction, user);
  await forgetCheckpoints(transaction, id);
  await transaction.delete(userKind, id);
  return user;
}

async function write(
  realm: Pick<Realm, 'roleGraph'>,
  transaction: Transaction,
  id: string,
  before: User | undefined,
  changes: UserChanges,
  extra: PatchOf<typeof userKind>,
): Promise<User> {
  const { username, firstName, lastName, enabled, roles, groups, requiredActions } = changes;
  const heldRoles = roles && changeTo(keysOfKnown('role', roles, realm.roleGraph.roles), before?.roles ?? []);
  const memberships = groups && changeTo(keysOfKnown('group', groups, realm.roleGraph.groups), before?.groups ?? []);
  const user = await transaction.patch(userKind, id, {
    // Writing a value again would compete with another site's change of it.
    username: ifChanged(username, before?.username),
    email: ifChanged(emailAfter(before, changes), before?.email ?? null),
    firstName: ifChanged(firstName, before?.firstName ?? null),
    lastName: ifChanged(lastName, before?.lastName ?? null),
    attributes: ifChanged(attributesAfter(before, changes), before?.attributes ?? null),
    // `false` is written even if the user is disabled already, so that it beats an enabling at another site that has
    // not arrived yet.
    enabled: enabled && ifChanged(enabled, before?.enabled),
    roles: heldRoles,
    groups: memberships,
    requiredActions: requiredActions && changeTo(requiredActions, before?.requiredActions ?? []),
    ...extra,
  });
  const [oldNames, newNames] = [before ? namesOf(before) : {}, namesOf(user)];
  await requireFree(transaction, id, oldNames, newNames);
  await moveNames(transaction, id, oldNames, newNames);
  return user;
}

/** An operator's word verifies a new address, unless they say otherwise. Repeating the old one does not. */
function emailAfter(before: User | undefined, { email, emailVerified }: UserChanges): User['email'] | null {
  if (email === null) return null;
  if (email !== undefined && email !== before?.email?.address)
    return { address: email, verified: emailVerified ?? true };
  return before?.email && emailVerified !== undefined ? { ...before.email, verified: emailVerified } : undefined;
}

function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

function badAttributes(detail: string): BadFields {
  return new BadFields('invalid_input', [{ field: 'attributes', detail }]);
}

function attributesAfter(before: User | undefined, { attributes }: UserChanges): User['attributes'] | null {
  if (!attributes) return attributes;
  const kept = Object.entries({ ...before?.attributes, ...attributes }).filter(([, values]) => values !== null);
  if (kept.length > MAX_ATTRIBUTES) throw badAttributes(`must have at most ${MAX_ATTRIBUTES} names`);
  const after = Object.fromEntries(kept) as User['attributes'];
  // An import may have brought more, and such a user can still be trimmed.
  const room = Math.max(MAX_ATTRIBUTE_MEGABYTES * 1024 * 1024, jsonBytes(before?.attributes ?? {}));
  if (jsonBytes(after) > room) throw badAttributes(`must be at most ${MAX_ATTRIBUTE_MEGABYTES} MB in all`);
  return after;
}

/** Throws if the realm lacks one of the names. */
export function keysOfKnown(what: 'role' | 'group', names: string[], known: Collection<unknown>): string[] {
  const unknown = names.find((name) => !known.has(name));
  if (unknown === undefined) return known.keysOf(names);
  const message = `The realm has no ${what} "${unknown}"${suggestion(unknown, known.keys()) || '.'}`;
  throw new BadFields(`unknown_${what}`, [{ field: `${what}s`, detail: message }], message);
}
