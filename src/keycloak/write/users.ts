/** One batch of users, in one transaction. Each is written whole, with their names, factors, marks and hash scheme. */

import { type PasswordHash, schemeText } from '../../crypto/password-hash.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { MAX_SCHEMES, recordSchemes } from '../../realms/credentials/hash-schemes.js';
import { isOutdated } from '../../realms/credentials/passwords.js';
import { type RealmRecord, realmKind } from '../../realms/kinds/realm-record.js';
import { scimUserKind } from '../../realms/kinds/scim.js';
import { factorKind, type Given, identityKind, type User, userKind } from '../../realms/kinds/users.js';
import { HELD_KINDS } from '../../realms/resources/user-holders.js';
import { raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { isAction } from '../../realms/users/actions.js';
import { federatedIdentityId } from '../../realms/users/federated-identities.js';
import { holdersOf } from '../../realms/users/names.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Fields, Kind } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { CATALOGUE, type Entry, Notices } from '../notices.js';
import { DIRECTORY_MARKS } from '../plan/users/directory-users.js';
import { hashOf, type PlannedUser } from '../plan/users/planned-user.js';
import type { Enrolled, Roster } from '../plan/users/roster.js';
import { dormantUnless, isSettledForUser } from '../settled/users.js';
import { liftMarks, noteLostPasskeys, writeFactors } from './factors.js';
import { writeFederatedIdentities } from './federated-identities.js';
import { claimNames, isHeldByStranger } from './names.js';
import { noteUnmetActions } from './prerequisites.js';
import type { RealmResource, Writing } from './writing.js';

/** What holds for all of a realm's batches. */
export interface Terms {
  /** As it is once the import has ended. */
  realm: RealmResource;
  /** The hash schemes that users may keep. */
  schemes: ReadonlySet<string>;
  /** Of each required action, the setting that it needs and the realm lacks. */
  lacking: ReadonlyMap<string, string | undefined>;
  /** Whether a first import was interrupted, so that nobody has seen the report of the users that it wrote. */
  isResumed: boolean;
  /** Whether this is the first import since a realm of this name was deleted. */
  followsDeletion: boolean;
  /** Whether the realm will have a directory, and whether this import gives it that. */
  directory: 'none' | 'present' | 'added';
  /** The aliases of the providers that will be enabled. */
  providers: ReadonlySet<string>;
}

/** Where there are too many, those with the most users are taken. A second run chooses the same. */
export function chooseSchemes({ hashSchemes }: RealmRecord, roster: Roster): Set<string> {
  const wanted = roster.commonestSchemes(MAX_SCHEMES).filter((scheme) => !hashSchemes.includes(scheme));
  return new Set([...hashSchemes, ...wanted.slice(0, Math.max(0, MAX_SCHEMES - hashSchemes.length))]);
}

/** The export names roles and groups, and a user's records hold their keys. */
export function withKeys({ counterparts }: Writing, { fields, links, ...user }: PlannedUser): PlannedUser {
  const keyed = <Held extends Pick<Given, 'roles' | 'groups'>>(held: Held): Held => {
    const [roles, groups] = HELD_KINDS.map((kind) => counterparts.keysOf(kind, held[kind]));
    return { ...held, roles, groups };
  };
  return {
    ...user,
    fields: { ...keyed(fields), delegated: fields.delegated && keyed(fields.delegated) },
    links: links?.map((link) => ({ ...link, given: keyed(link.given) })),
  };
}

/** The caller goes on to `revokeDisabled`, and claims the names of a person. */
export async function addUser(
  transaction: Transaction,
  { id, fields }: PlannedUser,
  password?: PasswordHash,
): Promise<void> {
  const members = (add: string[]): { add: string[] } | undefined => (add.length > 0 ? { add } : undefined);
  await transaction.patch(userKind, id, {
    ...fields,
    password,
    roles: members(fields.roles),
    groups: members(fields.groups),
    secondFactors: members(fields.secondFactors),
    requiredActions: members(fields.requiredActions),
  });
}

/** A token that Keycloak issued before it disabled a user would pass under the imported key. */
export async function revokeDisabled(transaction: Transaction, users: PlannedUser[]): Promise<void> {
  await Promise.all(users.filter(({ fields }) => !fields.enabled).map(({ id }) => raiseUserEpoch(transaction, id)));
}

/** @param hashed The hashes of the batch's plain passwords, by user id. */
export async function writeUsers(
  writing: Writing,
  terms: Terms,
  named: Enrolled[],
  hashed: ReadonlyMap<string, PasswordHash>,
): Promise<void> {
  const { transaction, plan, notices, added } = writing;
  const batch = named.map((enrolled) => ({ ...enrolled, user: withKeys(writing, enrolled.user) }));
  await readAhead(transaction, batch);
  if (terms.followsDeletion) await Promise.all(batch.map(({ user }) => reclaimIds(transaction, user)));
  const schemes = new Set<string>();
  const written: PlannedUser[] = [];
  for (const enrolled of batch) {
    await endOfSlice();
    let { user } = enrolled;
    // A deleted user's tombstone keeps the id taken.
    if (await transaction.isTaken(userKind, user.id)) {
      await revisit(writing, terms, enrolled);
      continue;
    }
    const clash = await clashOf(writing, user);
    if (clash === 'email address' && user.fields.delegated && terms.directory !== 'none') {
      // Left out, they would sign in all the same, under a new id and with no second factor.
      notices.entries.push(addressTaken(user));
      user = { ...user, fields: { ...user.fields, email: undefined } };
    } else if (clash) {
      notices.add('user_left_out', user.fields.username, `another user in Ballast has this ${clash}`);
      continue;
    }
    const imported = lacksScheme(terms, user) ? undefined : hashOf(user);
    if (imported && terms.schemes.has(schemeText(imported.scheme))) schemes.add(schemeText(imported.scheme));
    await addUser(transaction, user, imported ?? hashed.get(user.id));
    await claimNames(transaction, plan.roster, user);
    await writeFactors(writing, user);
    await writeFederatedIdentities(writing, user, true);
    notices.entries.push(...notesOn(terms, enrolled).map((note) => dormantUnless(user.fields.enabled, note)));
    written.push(user);
  }
  added.users += written.length;
  await revokeDisabled(transaction, written);
  await recordSchemes(transaction, schemes);
}

/** Reads that are issued together share a query, and the transaction remembers them. */
async function readAhead(transaction: Transaction, batch: Enrolled[]): Promise<void> {
  const readsFor = ({ id, fields, factors, links = [] }: PlannedUser): Promise<unknown>[] => [
    ...links.map(({ alias, subject }) => transaction.knows(identityKind, federatedIdentityId(alias, subject))),
    transaction.isTaken(userKind, id),
    holdersOf(transaction, fields.username),
    ...(fields.email ? [holdersOf(transaction, fields.email.address)] : []),
    ...(factors?.carried ?? []).map((factor) => transaction.isTaken(factorKind, factor.id)),
  ];
  const realm = transaction.get(realmKind, transaction.realm);
  await Promise.all([realm, ...batch.flatMap(({ user }) => readsFor(user))]);
}

/** What the deleted realm left must not pass for a user or a factor that was deleted in this one. */
async function reclaimIds(transaction: Transaction, { id, factors }: PlannedUser): Promise<void> {
  const reclaim = async <Own extends Fields>(kind: Kind<Own>, id: string): Promise<void> => {
    if ((await transaction.isTaken(kind, id)) && !(await transaction.get(kind, id)))
      await transaction.delete(kind, id, { freesId: true });
  };
  await Promise.all([
    reclaim(userKind, id),
    reclaim(scimUserKind, id),
    ...(factors?.carried ?? []).map((factor) => reclaim(factorKind, factor.id)),
  ]);
}

async function clashOf({ transaction, plan }: Writing, { fields }: PlannedUser): Promise<string | undefined> {
  const { username, email } = fields;
  if (await isHeldByStranger(transaction, plan.roster, username, true)) return 'name';
  if (email && (await isHeldByStranger(transaction, plan.roster, email.address, false))) return 'email address';
  return undefined;
}

function lacksScheme({ schemes }: Terms, user: PlannedUser): boolean {
  const hash = hashOf(user);
  return hash !== undefined && isOutdated(hash) && !schemes.has(schemeText(hash.scheme));
}

function addressTaken({ fields }: PlannedUser): Entry {
  return { code: 'user_field', subject: fields.username, detail: 'email: another user in Ballast has it' };
}

/** All that the report says of a user who is as the export has them. */
function notesOn(terms: Terms, { user, notes }: Enrolled): Entry[] {
  const notices = new Notices();
  for (const note of notes) {
    const isKept = note.code === 'directory_user' && terms.directory !== 'none';
    notices.entries.push(isKept ? { ...note, code: 'directory_user_kept' } : note);
  }
  noteFederatedIdentities(notices, terms, user);
  if (lacksScheme(terms, user)) {
    notices.add('no_password', user.fields.username, `the realm has ${MAX_SCHEMES} hash settings already`);
  }
  noteUnmetActions(notices, terms.lacking, user);
  return notices.entries;
}

/** What an earlier import left on a user, and today's export does not explain. A later import changes none of it. */
async function leftoversOn(writing: Writing, planned: PlannedUser, current: User, notes: Entry[]): Promise<Entry[]> {
  const { username, secondFactors, delegated, email } = planned.fields;
  const notices = new Notices();
  const marks = current.secondFactors.filter((mark) => !secondFactors.includes(mark));
  if (marks.length > 0) notices.add('second_factor', username, marks.join(', '));
  const isNoted = notes.some(({ code }) => code === 'no_password');
  const hasOtherWayIn = current.identities.length + current.factors.length > 0;
  if (planned.password && !('missing' in planned.password) && !isNoted && !hasOtherWayIn) {
    notices.add('no_password', username, 'a later import sets none');
  }
  if (delegated && email && !current.email) {
    const isTaken = await isHeldByStranger(writing.transaction, writing.plan.roster, email.address, false);
    if (isTaken) notices.entries.push(addressTaken(planned));
  }
  return notices.entries;
}

function noteFederatedIdentities(
  notices: Notices,
  { providers }: Terms,
  { fields, links = [], password }: PlannedUser,
): void {
  const aliases = links.map(({ alias }) => alias);
  if (aliases.length === 0) return;
  const isStranded =
    !fields.delegated && password && 'missing' in password && !aliases.some((alias) => providers.has(alias));
  notices.add(isStranded ? 'provider_user' : 'provider_user_kept', fields.username, aliases.join(', '));
}

/** An earlier import left the directory out. What it needs of its users must hold before it lets anyone in. */
async function prepareForDirectory({ transaction, notices }: Writing, user: User, planned: PlannedUser): Promise<User> {
  const { directoryMark: mark, fields } = planned;
  if (!user.delegated || !fields.delegated) return user;
  if (mark) notices.add('directory_mark', user.username, DIRECTORY_MARKS[mark]);
  const { subject, roles, groups, attributes } = user.delegated;
  const isUnseen = roles.length + groups.length + attributes.length === 0;
  return transaction.patch(userKind, user.id, {
    delegated: isUnseen ? ifChanged({ ...fields.delegated, subject }, user.delegated) : undefined,
    secondFactors: mark && !user.secondFactors.includes(mark) ? { add: [mark] } : undefined,
  });
}

/** For a user who is in Ballast already, or was. */
async function revisit(writing: Writing, terms: Terms, enrolled: Enrolled): Promise<void> {
  const { transaction, notices, present } = writing;
  const { user } = enrolled;
  present.users++;
  const before = await transaction.get(userKind, user.id);
  if (!before) return;
  const prepared = terms.directory === 'added' ? await prepareForDirectory(writing, before, user) : before;
  const current = await liftMarks(writing, terms.realm, prepared, user);
  if (!before.serviceAccountOf) await writeFederatedIdentities(writing, user, false);
  if (await isStricter(transaction, user, current)) notices.add('stricter_in_export', current.username);
  if (terms.isResumed && user.factors?.carried.length && current.factors.length === 0) noteLostPasskeys(notices, user);
  const notes = notesOn(terms, enrolled);
  // Each run repeats the blockers that still hold. The other notes tell of writing the user, which happens once.
  for (const note of [...notes, ...(await leftoversOn(writing, user, current, notes))]) {
    const isDue =
      CATALOGUE[note.code][0] === 'action' ? !(await isSettledForUser(writing, note, user, current)) : terms.isResumed;
    if (isDue) notices.entries.push(dormantUnless(current.enabled, note));
  }
}

function isHeldBack({ enabled, secondFactors, requiredActions }: PlannedUser['fields']): boolean {
  return !enabled || secondFactors.length > 0 || !requiredActions.every(isAction);
}

/** A factor that the user removed in Ballast does not count against them, nor a mark or an action that an admin removed. */
async function isStricter(transaction: Transaction, planned: PlannedUser, current: User): Promise<boolean> {
  if (isHeldBack(current)) return false;
  const { enabled, secondFactors, requiredActions } = planned.fields;
  const hadAll = async (field: 'secondFactors' | 'requiredActions', members: string[]): Promise<boolean> => {
    const former = await transaction.allMembers(userKind, current.id, field);
    return members.every((member) => former.includes(member));
  };
  const unknownActions = requiredActions.filter((action) => !isAction(action));
  if (!enabled || !(await hadAll('secondFactors', secondFactors)) || !(await hadAll('requiredActions', unknownActions)))
    return true;
  const [factor] = planned.factors?.carried ?? [];
  return factor !== undefined && current.factors.length === 0 && !(await transaction.isTaken(factorKind, factor.id));
}
