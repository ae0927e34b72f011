/**
 * "This was not me". A mailbox alone can put an account on hold, and do nothing else: it may be one that the user has
 * left. Undoing the changes also takes a credential from before them, which the caller of `undoChanges` has checked.
 */
import type { PasswordHash } from '../../crypto/password-hash.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { dropFactors, factorsOf } from '../credentials/factors.js';
import { type Factor, type FederatedIdentity, type User, userKind } from '../kinds/users.js';
import { preferredLanguage, writeTo } from '../mailing/outbox.js';
import type { Realm } from '../realm.js';
import { raiseUserEpoch } from '../revocations/epochs.js';
import { type Checkpoint, checkpointsOf, DISPUTE_WITHIN, isOnHold, ON_HOLD, rewindTo } from '../users/checkpoints.js';
import { federatedIdentitiesOf, removeFederatedIdentity } from '../users/federated-identities.js';
import { formerName, isHeldByAnother } from '../users/names.js';
import { changeUser } from '../users/users.js';

/** What an account has gained since a checkpoint. */
export interface Changes {
  address: string | undefined;
  factors: Factor[];
  links: FederatedIdentity[];
}

async function current(transaction: Transaction, { id }: User): Promise<User> {
  return (await transaction.get(userKind, id)) as User;
}

/** Ends all sessions, and keeps everybody out. The user has three days from the first time to undo the changes. */
export async function putOnHold(realm: Realm, transaction: Transaction, user: User, address: string): Promise<User> {
  const isRepeated = (await disputedCheckpoint(realm, transaction, user))?.address === address;
  await rewindTo(realm, transaction, user.id, address, isRepeated ? undefined : transaction.now + DISPUTE_WITHIN);
  await transaction.patch(userKind, user.id, { requiredActions: { add: [ON_HOLD] } });
  await raiseUserEpoch(transaction, user.id);
  if (!isRepeated && user.email?.address !== address) {
    await writeTo(realm, transaction, user, { topic: 'onHold', language: preferredLanguage(realm, user) });
  }
  return current(transaction, user);
}

/** The checkpoint that the user is on hold for. Once it has expired, only an operator can lift the hold. */
export async function disputedCheckpoint(realm: Realm, records: Records, user: User): Promise<Checkpoint | undefined> {
  return isOnHold(user) ? (await checkpointsOf(realm, records, user.id)).at(-1) : undefined;
}

export async function changesSince(records: Records, user: User, checkpoint: Checkpoint): Promise<Changes> {
  return {
    address: user.email?.address === checkpoint.address ? undefined : user.email?.address,
    factors: (await factorsOf(records, user)).filter(({ id }) => !checkpoint.factors.includes(id)),
    links: (await federatedIdentitiesOf(records, user)).filter(({ id }) => !checkpoint.identities.includes(id)),
  };
}

/** Lets the account be used as it is now. The link that disputed it no longer works. */
export async function liftHold(
  realm: Realm,
  transaction: Transaction,
  user: User,
  { address }: Checkpoint,
): Promise<User> {
  await rewindTo(realm, transaction, user.id, address, transaction.now);
  return transaction.patch(userKind, user.id, { requiredActions: { remove: [ON_HOLD] } });
}

/**
 * Takes the account back to the checkpoint, and lifts the hold.
 *
 * @param unguessable Replaces the password until the user has chosen one, since the thief knows the old one too.
 */
export async function undoChanges(
  realm: Realm,
  transaction: Transaction,
  held: User,
  checkpoint: Checkpoint,
  unguessable: PasswordHash,
): Promise<User> {
  const { factors, links } = await changesSince(transaction, held, checkpoint);
  await dropFactors(transaction, held.id, factors);
  for (const link of links) await removeFederatedIdentity(transaction, await current(transaction, held), link);
  await raiseUserEpoch(transaction, held.id);
  const user = await liftHold(realm, transaction, held, checkpoint);
  if (user.delegated) return user;

  const isFree = async (name: string): Promise<boolean> => !(await isHeldByAnother(transaction, name, user.id));
  const ownName = (await isFree(checkpoint.username)) ? checkpoint.username : formerName(user);
  await transaction.patch(userKind, user.id, { pendingEmail: null });
  const changes = {
    email: (await isFree(checkpoint.address)) ? checkpoint.address : null,
    emailVerified: true,
    username: user.username === user.email?.address ? ownName : undefined,
    requiredActions: user.password && [...new Set([...user.requiredActions, 'UPDATE_PASSWORD'])],
  };
  return changeUser(realm, transaction, user, changes, user.password && { hash: unguessable, isReset: true });
}
