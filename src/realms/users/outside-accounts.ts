/** Makes the account of someone who comes from an outside provider, and keeps it up to date. It touches no other user. */
import { username as usernameSchema } from '../../config/user.js';
import { derivedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { identityKind, type User, userKind } from '../kinds/users.js';
import { confirmLink } from '../link-vouching.js';
import { findProvider } from '../providers.js';
import type { Realm } from '../realm.js';
import { isHeldByAnother, isReserved, moveNames, namesOf, userNamed } from './names.js';
import { addOutsideLink, type Gifts, isOutsideOnly, outsideLinkId } from './outside-links.js';
import { firstActions } from './self-service.js';
import { addUser, changeUser } from './users.js';

/** Whom a provider has vouched for, in the realm's terms. */
export interface Outsider {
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
  gifts: Gifts;
  /** The claims that its rules read and that it left out for their length, if any. */
  withheld?: string[] | undefined;
  refreshToken?: string | undefined;
}

/**
 * Whether an existing account may be the same person's. It is `certain` if both have proved the same address.
 * That is a reason to ask, and never to link.
 */
export async function likenessOf(
  transaction: Transaction,
  { knownAs, email }: Outsider,
): Promise<'certain' | 'possible' | undefined> {
  const held = email && (await userNamed(transaction, email.address, true))?.email;
  if (email?.verified && held?.verified && held.address === email.address) return 'certain';
  for (const name of [knownAs, email?.address]) {
    if (name !== undefined && (await isHeldByAnother(transaction, name))) return 'possible';
  }
  return undefined;
}

/** Derived, so that two sites which see a first login at once make one account. An earlier account's id is not reused. */
async function newAccountId(transaction: Transaction, { alias, subject }: Outsider): Promise<string> {
  for (let earlier = 0; ; earlier++) {
    const id = derivedId('outside user', transaction.realm, alias, subject, String(earlier));
    if (!(await transaction.isTaken(userKind, id))) return id;
  }
}

/** The usernames that the outsider has a right to, the best first. */
function ownNames(realm: Realm, { alias, username, email }: Outsider): (string | undefined)[] {
  return email?.verified && !findProvider(realm, alias)?.social ? [username, email.address] : [username];
}

async function freeUsername(realm: Realm, transaction: Transaction, outsider: Outsider, id: string): Promise<string> {
  const { alias, subject, knownAs, email } = outsider;
  // Any name may be that of a directory's user who has yet to sign in.
  const own = realm.delegate || realm.legacy ? [] : ownNames(realm, outsider);
  const prefixed = `${alias}.${(knownAs ?? email?.address ?? subject).replaceAll('@', '_')}`;
  for (const wish of [...own, prefixed]) {
    const name = usernameSchema.safeParse(wish).data;
    if (name === undefined || isReserved(name) || (wish === prefixed && name.includes('@'))) continue;
    if (!(await isHeldByAnother(transaction, name))) return name;
  }
  return id;
}

export async function createOutsideAccount(realm: Realm, transaction: Transaction, outsider: Outsider): Promise<User> {
  const id = await newAccountId(transaction, outsider);
  const username = await freeUsername(realm, transaction, outsider, id);
  await addUser(realm, transaction, id, { username, requiredActions: firstActions(realm) });
  return linkOutsider(realm, transaction, id, outsider);
}

/** The caller has made sure that the account is theirs. */
export async function linkOutsider(
  realm: Realm,
  transaction: Transaction,
  userId: string,
  outsider: Outsider,
): Promise<User> {
  const { alias, subject, knownAs, email } = outsider;
  const user = await addOutsideLink(transaction, { userId, alias, subject, username: knownAs ?? email?.address });
  return followProfile(realm, transaction, await confirmLink(realm, transaction, user, outsider, true), outsider);
}

/**
 * Whether the link was made for someone at an earlier provider of this alias, who had the same subject. A provider that
 * has only moved to a new address still calls the user by the same name.
 */
export async function isLinkOfAnother(records: Records, linked: User, outsider: Outsider): Promise<boolean> {
  const { alias, subject, issuer, knownAs, email } = outsider;
  const link = await records.get(identityKind, outsideLinkId(alias, subject));
  if (!link || (link.issuer ?? issuer) === issuer) return false;
  const known = [link.identity.username, linked.email?.address];
  return ![knownAs, email?.address].some((name) => name !== undefined && known.includes(name));
}

/** For each later login. */
export async function syncOutsideAccount(
  realm: Realm,
  transaction: Transaction,
  before: User,
  outsider: Outsider,
): Promise<User> {
  const user = await confirmLink(realm, transaction, before, outsider);
  return findProvider(realm, outsider.alias)?.sync === 'first'
    ? user
    : followProfile(realm, transaction, user, outsider);
}

/** The profile follows only the first link of an account that has no login of its own. */
async function followProfile(realm: Realm, transaction: Transaction, before: User, outsider: Outsider): Promise<User> {
  if (!isOutsideOnly(before) || before.identities[0] !== outsideLinkId(outsider.alias, outsider.subject)) return before;
  // From here on, an address that is not verified lays no claim to that name.
  const user = await transaction.patch(userKind, before.id, { origin: ifChanged('provider' as const, before.origin) });
  await moveNames(transaction, user.id, namesOf(before), namesOf(user));

  const { email, firstName, lastName } = outsider;
  const isNews = email && (email.address !== user.email?.address || (email.verified && !user.email.verified));
  if (!isNews || (await isHeldByAnother(transaction, email.address, user.id))) {
    return changeUser(realm, transaction, user, { firstName, lastName });
  }
  // Otherwise the old address would stay taken, even when it passes to someone else.
  const isRenamed =
    ownNames(realm, outsider).includes(email.address) &&
    user.username === user.email?.address &&
    !isReserved(email.address);
  return changeUser(realm, transaction, user, {
    firstName,
    lastName,
    email: email.address,
    emailVerified: email.verified,
    username: isRenamed ? email.address : undefined,
  });
}
