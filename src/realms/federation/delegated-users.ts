import { isDeepStrictEqual } from 'node:util';
import { groupResource } from '../../config/resources/group.js';
import { derivedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import { changeTo, type SetChange } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { scimUserKind } from '../kinds/scim.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { nameInKey, nextKey, numberInKey } from '../resources/resource-keys.js';
import { isFederatedOnly } from '../users/federated-identities.js';
import { formerName, holdersOf, isReserved, moveNames, namesOf, surrender, userNamed } from '../users/names.js';
import { type Identity, idOfSubject, subjectOfName } from './identity.js';

/** The account of the user whom the realm's own server knows as `subject`. */
export async function findDelegatedUser(realm: Realm, subject: string): Promise<User | undefined> {
  const [user] = await realm.store.find(userKind, { where: { delegated_as: subject }, limit: 1 });
  return user;
}

function hasId({ subject }: Identity): boolean {
  return idOfSubject(subject) !== undefined;
}

/**
 * Whether this account is the identity's. Where either has no id, the name decides: otherwise a server that
 * starts or stops giving ids would give everyone a new account, even those who are disabled.
 */
export function belongsTo({ delegated, username }: User, identity: Identity): boolean {
  if (!delegated) return false;
  if (delegated.subject === identity.subject || delegated.subject === subjectOfName(identity.username)) return true;
  return !hasId(identity) && username === identity.username;
}

/** The account's username, unless the server has given that to someone else. */
export function nameAtServer(user: User): string | undefined {
  return user.username === formerName(user) ? undefined : user.username;
}

/** The ids that a new account may get, the best first. */
function* idsFor(realm: string, { subject, spelling }: Identity, prefix: string | undefined): Generator<string> {
  if (prefix !== undefined && spelling !== undefined) yield prefix + spelling;
  for (let deletions = 0; ; deletions++) yield derivedId('delegated user', realm, subject, String(deletions));
}

/**
 * The account that SCIM made for someone whom the realm's `delegate` accepts. Users can often edit their address there,
 * so only the username counts.
 */
async function accountAwaitingName(records: Records, username: string): Promise<User | undefined> {
  const user = await userNamed(records, username, false);
  if (!user || user.delegated || user.password) return undefined;
  return (await records.get(scimUserKind, user.id))?.isOwn ? user : undefined;
}

/** Derived, so that two nodes which see a first login at once make one account. A deleted user's id is not reused. */
async function accountFor(
  realm: Realm,
  transaction: Transaction,
  identity: Identity,
): Promise<{ id: string; before?: User }> {
  const ids = idsFor(realm.name, identity, realm.settings.directoryIdPrefix);
  for (;;) {
    const id: string = ids.next().value;
    const before = await transaction.get(userKind, id);
    if (before?.delegated?.subject === identity.subject) return { id, before };
    if (await transaction.isTaken(userKind, id)) continue;
    const provisioned = await accountAwaitingName(transaction, identity.username);
    return { id: provisioned?.id ?? id, before: provisioned };
  }
}

/** The other users who hold `name`. */
async function rivalsFor(transaction: Transaction, name: string | undefined, userId: string): Promise<User[]> {
  if (name === undefined) return [];
  const { asUsername, asEmail } = await holdersOf(transaction, name);
  const ids = [...new Set([...asUsername, ...asEmail])].filter((id) => id !== userId);
  return (await Promise.all(ids.map((id) => transaction.get(userKind, id)))).filter((user) => user !== undefined);
}

/** A server that accepts either name does not say which is the username. An address does not replace a real one. */
function usernameFor({ username, email }: Identity, before: User | undefined): string {
  const current = before && nameAtServer(before);
  return username === email && current && !current.includes('@') ? current : username;
}

/** Replaces what the server gave last time, and keeps what an operator added. */
function membership(current: string[] = [], given: string[] = [], next: string[]): SetChange | undefined {
  const earlier = new Set(given);
  return changeTo([...current.filter((member) => !earlier.has(member)), ...next], current);
}

/** A directory's group need not exist in the realm. The user then holds the key that it will get if it is made. */
function groupKeys(
  { roleGraph: { groups } }: Realm,
  transaction: Transaction,
  paths: string[],
  before: User | undefined,
): Promise<string[]> {
  const awaited = before?.groups.filter((key) => groups.nameOf(key) === undefined && numberInKey(key) > 0);
  const held = new Map(awaited?.map((key) => [nameInKey(key), key]));
  return Promise.all(
    paths.map((path) => groups.keyOf(path) ?? held.get(path) ?? nextKey(transaction, groupResource.kind, path)),
  );
}

/** A patch's value for a field: nothing if it is unchanged, so that an ordinary login writes no user. */
function change<Value>(current: Value | undefined, wanted: Value | undefined): Value | null | undefined {
  return isDeepStrictEqual(current, wanted) ? undefined : (wanted ?? null);
}

/**
 * Makes the identity's account, or brings it up to date. It never touches a local user: if one holds the
 * username, the result is `name_taken`, and if any other user holds the address, the account goes without.
 *
 * @param knownId The account that the identity is known to have.
 */
export async function syncAccount(
  realm: Realm,
  transaction: Transaction,
  identity: Identity,
  knownId: string | undefined,
): Promise<User | 'name_taken'> {
  const known = knownId === undefined ? undefined : await transaction.get(userKind, knownId);
  const { id, before } = known ? { id: known.id, before: known } : await accountFor(realm, transaction, identity);
  const username = usernameFor(identity, before);

  const nameRivals = username === before?.username ? [] : await rivalsFor(transaction, username, id);
  if (nameRivals.some((rival) => !rival.delegated && !isFederatedOnly(rival)) || isReserved(username))
    return 'name_taken';
  // The server has given the name to someone else. Its last holder gets their new one when they are next seen.
  for (const rival of nameRivals) await surrender(transaction, rival, [username, identity.email]);

  const emailRivals = identity.email === before?.email?.address ? [] : await rivalsFor(transaction, identity.email, id);
  // Users can often edit their own address, so it is never taken from whoever has it.
  const address = emailRivals.length === 0 ? identity.email : undefined;

  const groups = await groupKeys(realm, transaction, identity.groups, before);
  const renamedGroups = groups.filter((key, index) => nameInKey(key) !== identity.groups[index]);
  const roles = realm.roleGraph.roles.keysOf(identity.roles);
  const defaultRoles = before ? [] : realm.roleGraph.roles.keysOf(realm.settings.defaultRoles);
  const defaultGroups = before ? [] : realm.roleGraph.groups.keysOf(realm.settings.defaultGroups);
  const given = before?.delegated;
  const subject = given && !hasId(identity) ? given.subject : identity.subject;
  const ownAttributes = Object.entries(before?.attributes ?? {}).filter(([name]) => !given?.attributes.includes(name));
  const attributes = { ...Object.fromEntries(ownAttributes), ...identity.attributes };
  const user = await transaction.patch(userKind, id, {
    delegated: change(given, {
      subject,
      roles,
      groups,
      attributes: Object.keys(identity.attributes),
      ...(renamedGroups.length > 0 && { renamedGroups }),
    }),
    username: change(before?.username, username),
    email: change(before?.email, address === undefined ? undefined : { address, verified: true }),
    firstName: change(before?.firstName, identity.firstName),
    lastName: change(before?.lastName, identity.lastName),
    attributes: change(before?.attributes ?? {}, attributes),
    roles: membership(before?.roles, given?.roles, [...defaultRoles, ...roles]),
    groups: membership(before?.groups, given?.groups, [...defaultGroups, ...groups]),
    enabled: before ? undefined : true,
    createdAt: before ? undefined : transaction.now,
  });
  await moveNames(transaction, id, before ? namesOf(before) : {}, namesOf(user));
  return user;
}
