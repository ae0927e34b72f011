/** Makes the account of someone who comes from an outside provider, and keeps it up to date. It touches no other user. */
import { username as usernameSchema } from '../../config/user.js';
import { derivedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { identityKind, type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import {
  addFederatedIdentity,
  type BrokeredIdentity,
  federatedIdentityId,
  isFederatedOnly,
} from '../users/federated-identities.js';
import { isHeldByAnother, isReserved, moveNames, namesOf, userNamed } from '../users/names.js';
import { firstActions } from '../users/newcomers.js';
import { addUser, changeUser } from '../users/users.js';
import { confirmFederatedIdentity } from './federated-vouching.js';
import { findProvider } from './providers.js';

/**
 * Whether an existing account may be the same person's. It is `certain` if both have proved the same address.
 * That is a reason to ask, and never to link.
 */
export async function likenessOf(
  transaction: Transaction,
  { knownAs, email }: BrokeredIdentity,
): Promise<'certain' | 'possible' | undefined> {
  const held = email && (await userNamed(transaction, email.address, true))?.email;
  if (email?.verified && held?.verified && held.address === email.address) return 'certain';
  for (const name of [knownAs, email?.address]) {
    if (name !== undefined && (await isHeldByAnother(transaction, name))) return 'possible';
  }
  return undefined;
}

/** Derived, so that two sites which see a first login at once make one account. An earlier account's id is not reused. */
async function newAccountId(transaction: Transaction, { alias, subject }: BrokeredIdentity): Promise<string> {
  for (let earlier = 0; ; earlier++) {
    const id = derivedId('outside user', transaction.realm, alias, subject, String(earlier));
    if (!(await transaction.isTaken(userKind, id))) return id;
  }
}

/** The usernames that the brokered identity has a right to, the best first. */
async function ownNames(realm: Realm, { alias, username, email }: BrokeredIdentity): Promise<(string | undefined)[]> {
  return email?.verified && !(await findProvider(realm, alias))?.social ? [username, email.address] : [username];
}

async function freeUsername(
  realm: Realm,
  transaction: Transaction,
  brokered: BrokeredIdentity,
  id: string,
): Promise<string> {
  const { alias, subject, knownAs, email } = brokered;
  // Any name may be that of a directory's user who has yet to sign in.
  const own = realm.delegate || realm.legacy ? [] : await ownNames(realm, brokered);
  const prefixed = `${alias}.${(knownAs ?? email?.address ?? subject).replaceAll('@', '_')}`;
  for (const wish of [...own, prefixed]) {
    const name = usernameSchema.safeParse(wish).data;
    if (name === undefined || isReserved(name) || (wish === prefixed && name.includes('@'))) continue;
    if (!(await isHeldByAnother(transaction, name))) return name;
  }
  return id;
}

export async function createFederatedAccount(
  realm: Realm,
  transaction: Transaction,
  brokered: BrokeredIdentity,
): Promise<User> {
  const id = await newAccountId(transaction, brokered);
  const username = await freeUsername(realm, transaction, brokered, id);
  await addUser(realm, transaction, id, { username, requiredActions: firstActions(realm) });
  return addBrokeredIdentity(realm, transaction, id, brokered);
}

/** The caller has made sure that the account is theirs. */
export async function addBrokeredIdentity(
  realm: Realm,
  transaction: Transaction,
  userId: string,
  brokered: BrokeredIdentity,
): Promise<User> {
  const { alias, subject, knownAs, email } = brokered;
  const user = await addFederatedIdentity(transaction, { userId, alias, subject, username: knownAs ?? email?.address });
  return followProfile(
    realm,
    transaction,
    await confirmFederatedIdentity(realm, transaction, user, brokered, true),
    brokered,
  );
}

/**
 * Whether the link was made for someone at an earlier provider of this alias, who had the same subject. A provider that
 * has only moved to a new address still calls the user by the same name.
 */
export async function isIdentityOfAnother(
  records: Records,
  linked: User,
  brokered: BrokeredIdentity,
): Promise<boolean> {
  const { alias, subject, issuer, knownAs, email } = brokered;
  const federated = await records.get(identityKind, federatedIdentityId(alias, subject));
  if (!federated || (federated.issuer ?? issuer) === issuer) return false;
  const known = [federated.identity.username, linked.email?.address];
  return ![knownAs, email?.address].some((name) => name !== undefined && known.includes(name));
}

/** For each later login. */
export async function syncFederatedAccount(
  realm: Realm,
  transaction: Transaction,
  before: User,
  brokered: BrokeredIdentity,
): Promise<User> {
  const user = await confirmFederatedIdentity(realm, transaction, before, brokered);
  return (await findProvider(realm, brokered.alias))?.sync === 'first'
    ? user
    : followProfile(realm, transaction, user, brokered);
}

/** The profile follows only the first link of an account that has no login of its own. */
async function followProfile(
  realm: Realm,
  transaction: Transaction,
  before: User,
  brokered: BrokeredIdentity,
): Promise<User> {
  if (!isFederatedOnly(before) || before.identities[0] !== federatedIdentityId(brokered.alias, brokered.subject))
    return before;
  // From here on, an address that is not verified lays no claim to that name.
  const user = await transaction.patch(userKind, before.id, { origin: ifChanged('provider' as const, before.origin) });
  await moveNames(transaction, user.id, namesOf(before), namesOf(user));

  const { email, firstName, lastName } = brokered;
  const isNew = email && (email.address !== user.email?.address || (email.verified && !user.email.verified));
  if (!isNew || (await isHeldByAnother(transaction, email.address, user.id))) {
    return changeUser(realm, transaction, user, { firstName, lastName });
  }
  // Otherwise the old address would stay taken, even when it passes to someone else.
  const isRenamed =
    (await ownNames(realm, brokered)).includes(email.address) &&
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
