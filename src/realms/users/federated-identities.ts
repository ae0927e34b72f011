/** Which account each identity at an outside provider signs in to. */
import { derivedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import { changeTo, ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { type FederatedIdentity, type Given, identityKind, type User, userKind } from '../kinds/users.js';

export const MAX_SUBJECT_LENGTH = 1024;

/** What a provider's rules give a user now. */
export interface MappedRoles {
  roles: string[];
  groups: string[];
  attributes: Record<string, string[]>;
}

/** Whom a provider has vouched for, in the realm's terms. */
export interface BrokeredIdentity {
  alias: string;
  subject: string;
  /** Whose subject it is. The alias may have stood for another provider before. */
  issuer: string;
  /** Their id in the directory behind the provider, if it tells that too. */
  objectId?: string | undefined;
  /** What the provider calls them. */
  knownAs: string | undefined;
  /** The name that they may have as a username here, if any. */
  username: string | undefined;
  email: User['email'];
  firstName: string | undefined;
  lastName: string | undefined;
  /** The key keeps its name, since it is sealed into the broker state. */
  gifts: MappedRoles;
  /** The claims that its rules read and that it left out for their length, if any. */
  withheld?: string[] | undefined;
  refreshToken?: string | undefined;
}

export type NewIdentity = Omit<FederatedIdentity['identity'], 'userId'>;

export const NO_MAPPED_ROLES: MappedRoles = { roles: [], groups: [], attributes: {} };
const NOTHING: Given = { roles: [], groups: [], attributes: [] };

export function federatedIdentityId(alias: string, subject: string): string {
  return derivedId('outside identity', alias, subject);
}

/** A link counts only while both records agree, so a removal at any site wins. */
export async function findFederatedUser(records: Records, alias: string, subject: string): Promise<User | undefined> {
  const federated = await records.get(identityKind, federatedIdentityId(alias, subject));
  const user = federated && (await records.get(userKind, federated.identity.userId));
  return federated && user?.identities.includes(federated.id) ? user : undefined;
}

/** The oldest first. */
export async function federatedIdentitiesOf(records: Records, user: User): Promise<FederatedIdentity[]> {
  const federatedIdentities = await Promise.all(user.identities.map((id) => records.get(identityKind, id)));
  return federatedIdentities.filter(
    (federated): federated is FederatedIdentity => federated?.identity.userId === user.id,
  );
}

/** An identity has one account, and an account has one identity at each provider. Adding a link again changes nothing. */
export async function addFederatedIdentity(
  transaction: Transaction,
  identity: FederatedIdentity['identity'],
): Promise<User> {
  const { userId, alias, subject } = identity;
  const holder = await findFederatedUser(transaction, alias, subject);
  if (holder?.id === userId) return holder;
  if (holder) throw new Failure('conflict', 'identity_taken', `That identity at ${alias} is linked to another user.`);
  const user = await transaction.get(userKind, userId);
  if (!user || user.serviceAccountOf) throw new Failure('not-found', 'unknown_user', 'The realm has no such user.');
  if ((await federatedIdentitiesOf(transaction, user)).some((federated) => federated.identity.alias === alias)) {
    throw new Failure('conflict', 'already_linked', `The user is linked to another identity at ${alias}.`);
  }
  const id = federatedIdentityId(alias, subject);
  await transaction.patch(identityKind, id, { identity, linkedAt: transaction.now });
  return transaction.patch(userKind, userId, { identities: { add: [id] } });
}

/** What the provider's rules gave goes with it. The caller ends the user's sessions. */
export async function removeFederatedIdentity(
  transaction: Transaction,
  user: User,
  federated: FederatedIdentity,
): Promise<void> {
  await replaceMappedRoles(transaction, user, federated, NO_MAPPED_ROLES);
  await transaction.delete(identityKind, federated.id, { freesId: true });
  await transaction.patch(userKind, user.id, { identities: { remove: [federated.id] } });
}

/** For a user who is being deleted. */
export async function dropFederatedIdentities(transaction: Transaction, user: User): Promise<void> {
  for (const { id } of await federatedIdentitiesOf(transaction, user))
    await transaction.delete(identityKind, id, { freesId: true });
}

/** Replaces what this link gave last time. What the user has from an operator, a directory or another link stays. */
export async function replaceMappedRoles(
  transaction: Transaction,
  user: User,
  federated: FederatedIdentity,
  mappedRoles: MappedRoles,
): Promise<User> {
  const others = (await federatedIdentitiesOf(transaction, user)).filter(({ id }) => id !== federated.id);
  const sort = (part: keyof Given, held: string[], wanted: string[]): { kept: string[]; given: string[] } => {
    const mine = new Set(federated.given?.[part]);
    const theirs = new Set([user.delegated, ...others.map(({ given }) => given)].flatMap((by) => by?.[part] ?? []));
    const operators = new Set(held.filter((member) => !mine.has(member) && !theirs.has(member)));
    return {
      kept: held.filter((member) => !mine.has(member) || theirs.has(member)),
      given: wanted.filter((member) => !operators.has(member)),
    };
  };
  const held = user.attributes ?? {};
  const roles = sort('roles', user.roles, mappedRoles.roles);
  const groups = sort('groups', user.groups, mappedRoles.groups);
  const names = sort('attributes', Object.keys(held), Object.keys(mappedRoles.attributes));
  const attributes = Object.fromEntries([
    ...names.kept.map((name) => [name, held[name]]),
    ...names.given.map((name) => [name, mappedRoles.attributes[name]]),
  ]);
  const given = { roles: roles.given, groups: groups.given, attributes: names.given };
  await transaction.patch(identityKind, federated.id, { given: ifChanged(given, federated.given ?? NOTHING) });
  return transaction.patch(userKind, user.id, {
    roles: changeTo([...roles.kept, ...roles.given], user.roles),
    groups: changeTo([...groups.kept, ...groups.given], user.groups),
    attributes: ifChanged(attributes, held),
  });
}

/** Such a user gets no way in of their own, since it would outlive their account at the provider. */
export function isFederatedOnly({ password, delegated, origin, identities }: User): boolean {
  return !password && !delegated && (origin === 'provider' || (origin === undefined && identities.length > 0));
}
