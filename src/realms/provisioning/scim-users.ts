/** A directory's changes to users. It can read, deactivate and delete any, but `mayRename` limits whose names it changes. */
import { isDeepStrictEqual } from 'node:util';
import { email, normalizeName, username } from '../../config/user.js';
import { label } from '../../config/values.js';
import type { Records } from '../../store/realm-store.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { ENTERPRISE_USER, type ScimProfile, type ScimUser, scimUserKind } from '../kinds/scim.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { isFederatedOnly } from '../users/federated-identities.js';
import { isHeldByAnother, userNamed } from '../users/names.js';
import { addNewcomer } from '../users/newcomers.js';
import { changeUser, deleteUser } from '../users/users.js';
import { freeLeaversNames } from './scim-leavers.js';
import {
  accountFromBefore,
  accountPrefixedFor,
  addressIn,
  believesNames,
  contendFor,
  directoryLinkOf,
  recordsNamed,
} from './scim-matches.js';
import { areOthersIds } from './stable-ids.js';

const ENTERPRISE_ATTRIBUTES = ['employeeNumber', 'costCenter', 'organization', 'division', 'department'];

/** A user as the directory sees them. */
export interface Provisioned {
  user: User;
  /** Missing until the directory has written to them. */
  record: ScimUser | undefined;
  profile: ScimProfile;
}

/** What the directory says of a user. It may say nothing of whether they are active. */
export interface Provision {
  profile: ScimProfile;
  active: boolean | undefined;
}

/** What an account takes from a profile. `null` clears. */
interface AccountFields {
  username: string;
  email: string | null;
  firstName: string | null;
  lastName: string | null;
  attributes: Record<string, string[] | null>;
}

/** An invalid address or name is left out, so that the user is still provisioned. */
function accountFields(profile: ScimProfile): AccountFields {
  const work = ENTERPRISE_ATTRIBUTES.map((name) => [name, profile[ENTERPRISE_USER]?.[name]]);
  const attributes = [['title', profile.title], ...work].map(([name, text]) => [name, text ? [text] : null]);
  return {
    username: normalizeName(profile.userName),
    email: email.safeParse(addressIn(profile)).data ?? null,
    firstName: label.safeParse(profile.name?.givenName).data ?? null,
    lastName: label.safeParse(profile.name?.familyName).data ?? null,
    attributes: Object.fromEntries(attributes),
  };
}

function changedParts<Parts extends object>(before: Parts, after: Parts): Partial<Parts> {
  const changed = Object.entries(after).filter(([name, part]) => !isDeepStrictEqual(part, before[name as keyof Parts]));
  return Object.fromEntries(changed) as Partial<Parts>;
}

async function asProvisioned(realm: Realm, records: Records, user: User): Promise<Provisioned> {
  const record = await records.get(scimUserKind, user.id);
  if (record) return { user, record, profile: record.profile };
  const link = (await believesNames(realm)) ? await directoryLinkOf(realm, records, user) : undefined;
  const { firstName: givenName, lastName: familyName } = user;
  const profile = {
    userName: link?.identity.username ?? user.username,
    ...((givenName || familyName) && { name: { givenName, familyName } }),
    ...(user.email && { emails: [{ value: user.email.address, type: 'work', primary: true }] }),
  };
  return { user, record, profile };
}

/** SCIM does not show service accounts. */
export async function findProvisioned(realm: Realm, records: Records, id: string): Promise<Provisioned | undefined> {
  const user = await records.get(userKind, id);
  return user && !user.serviceAccountOf ? asProvisioned(realm, records, user) : undefined;
}

async function getProvisioned(realm: Realm, records: Records, id: string): Promise<Provisioned> {
  const found = await findProvisioned(realm, records, id);
  if (!found) throw new Failure('not-found', 'unknown_user', 'The realm has no such user.');
  return found;
}

/** The users whom SCIM shows with this `userName`, whether or not the directory has written to them. */
export async function provisionedNamed(realm: Realm, records: Records, userName: string): Promise<Provisioned[]> {
  const name = normalizeName(userName);
  const [recorded, ...accounts] = await Promise.all([
    recordsNamed(realm, name),
    userNamed(records, name, true),
    accountPrefixedFor(realm, records, name),
  ]);
  const ids = new Set([...recorded, ...accounts].flatMap((found) => found?.id ?? []));
  const all = await Promise.all([...ids].map((id) => findProvisioned(realm, records, id)));
  return all.filter((one): one is Provisioned => one !== undefined && normalizeName(one.profile.userName) === name);
}

function nameTaken(): Failure {
  return new Failure('conflict', 'username_taken', 'That userName belongs to another user.');
}

async function claimName(realm: Realm, transaction: Transaction, { userName }: ScimProfile): Promise<void> {
  const fault = username.safeParse(userName).error?.issues[0];
  if (fault) throw new BadFields('invalid_input', [{ field: 'userName', detail: fault.message }]);
  await contendFor(realm, transaction, [userName]);
  if ((await provisionedNamed(realm, transaction, userName)).length > 0) throw nameTaken();
}

/** Whether SCIM may change the username and address. With a local admin's address, it could reset their password. */
async function mayRename(realm: Realm, records: Records, { user, record }: Provisioned): Promise<boolean> {
  if (user.delegated) return false;
  return record?.isOwn ?? (isFederatedOnly(user) && (await directoryLinkOf(realm, records, user)) !== undefined);
}

/** A directory finds users by name. It must not pass a namesake's account, or a leaver's, on to someone else. */
async function requireSamePerson(
  realm: Realm,
  records: Records,
  before: Provisioned,
  profile: ScimProfile,
): Promise<void> {
  const {
    user,
    profile: { externalId },
  } = before;
  if (profile.externalId === externalId) return;
  const link = await directoryLinkOf(realm, records, user);
  if (!areOthersIds(profile, [link?.identity.subject, link?.objectId, user.enabled ? undefined : externalId])) return;
  const message = `The user ${user.id} is someone with another id than this externalId. Rename or delete that user.`;
  throw new Failure('conflict', 'user_taken', message);
}

/** A user who returns gets back the address that they lost to a successor, if that is free again. */
async function regainedAddress(records: Records, user: User, address: string | null): Promise<string | undefined> {
  return address !== null && !user.email && !(await isHeldByAnother(records, address, user.id)) ? address : undefined;
}

/** Only what the directory has changed reaches the account, so an operator's other edits stay. */
async function write(
  realm: Realm,
  transaction: Transaction,
  before: Provisioned,
  { profile, active }: Provision,
): Promise<Provisioned> {
  await requireSamePerson(realm, transaction, before, profile);
  const { user, record } = before;
  const [old, next] = [accountFields(before.profile), accountFields(profile)];
  const { username, email, firstName, lastName, attributes } = changedParts(old, next);
  // The directory can undo only its own deactivation. A user whom an operator disabled stays disabled.
  const enabled = active === true ? record?.isDeactivated : active;
  const isDeactivated =
    enabled === undefined ? record?.isDeactivated : !enabled && (user.enabled || record?.isDeactivated);
  const address = enabled && email === undefined ? await regainedAddress(transaction, user, next.email) : email;
  const after = await changeUser(realm, transaction, user, {
    ...((await mayRename(realm, transaction, before)) && { username, email: address }),
    firstName,
    lastName,
    attributes: attributes && (changedParts(old.attributes, attributes) as AccountFields['attributes']),
    enabled,
  });
  const changedProfile = ifChanged(profile, record?.profile);
  await transaction.patch(scimUserKind, user.id, {
    profile: changedProfile,
    isDeactivated: ifChanged(
      isDeactivated || null,
      (await transaction.get(scimUserKind, user.id))?.isDeactivated ?? null,
    ),
    modifiedAt: changedProfile || after.enabled !== user.enabled ? transaction.now : undefined,
  });
  return asProvisioned(realm, transaction, after);
}

/** Makes the user's account, or takes on the one that they have under another name. */
export function provisionUser(realm: Realm, provision: Provision): Promise<Provisioned> {
  const { profile } = provision;
  return realm.store.transact(async (transaction) => {
    await contendFor(realm, transaction, [profile.externalId]);
    await freeLeaversNames(realm, transaction, profile);
    await claimName(realm, transaction, profile);
    const earlier = await accountFromBefore(realm, transaction, profile);
    if (earlier) {
      const found = await asProvisioned(realm, transaction, earlier);
      if (found.record) throw new Failure('conflict', 'user_taken', `That person is the user ${earlier.id} already.`);
      return write(realm, transaction, found, provision);
    }
    // A user who signs in elsewhere must not set a password here, which would still work once that account is closed.
    const origin = realm.delegate || realm.settings.scim?.provider ? 'provider' : undefined;
    const user = await addNewcomer(realm, transaction, origin, { username: normalizeName(profile.userName) });
    const bare = { userName: profile.userName };
    const record = await transaction.patch(scimUserKind, user.id, {
      profile: bare,
      isOwn: true,
      modifiedAt: transaction.now,
    });
    return write(realm, transaction, { user, record, profile: bare }, provision);
  });
}

/** @param change Runs again if another request got there first. */
export function reprovisionUser(
  realm: Realm,
  id: string,
  change: (profile: ScimProfile) => Provision,
): Promise<Provisioned> {
  return realm.store.transact(async (transaction) => {
    const before = await getProvisioned(realm, transaction, id);
    const provision = change(before.profile);
    await freeLeaversNames(realm, transaction, provision.profile, { id, profile: before.profile });
    const isRenamed = normalizeName(provision.profile.userName) !== normalizeName(before.profile.userName);
    if (isRenamed) await claimName(realm, transaction, provision.profile);
    return write(realm, transaction, before, provision);
  });
}

export async function deprovisionUser(realm: Realm, id: string): Promise<void> {
  await realm.store.transact(async (transaction) => {
    await getProvisioned(realm, transaction, id);
    await deleteUser(transaction, id);
  });
}
