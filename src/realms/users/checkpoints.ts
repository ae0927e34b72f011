/**
 * What an account was like before its user, or a thief, changed how it is reached. For a few days, the notice of such a
 * change has a link with which the account's address can dispute it. `disputes.ts` has what follows from that.
 */
import { DAY } from '../../config/values.js';
import type { Sealer } from '../../crypto/sealer.js';
import { digest, randomToken } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { stashKind } from '../kinds/gateways.js';
import { storedSealer } from '../kinds/stored-seals.js';
import type { User } from '../kinds/users.js';
import type { Realm } from '../realm.js';

export const DISPUTE_WITHIN = 3 * DAY;
/** For this much longer, a move back to a checkpoint's address is known to be a return. */
const REMEMBERED_FOR = 90 * DAY;
/** Each is for another address. The earliest are kept, so that a thief cannot push the owner's out. */
const MAX_CHECKPOINTS = 10;

/** Stands among a user's required actions while a dispute is open. Until then, nobody signs in as usual. */
export const ON_HOLD = 'CHANGES_DISPUTED';

/**
 * One checkpoint covers a whole run of changes. Otherwise a thief could set a password first, and the next checkpoint
 * would take that for the owner's.
 */
export interface Checkpoint extends Pick<User, 'username' | 'password' | 'factors' | 'identities'> {
  id: string;
  /** The verified address that the account had. */
  address: string;
  at: number;
  until: number;
}

function sealer(realm: Realm): Sealer<Checkpoint[]> {
  return storedSealer(realm.masterKey, 'checkpoints');
}

function stashId(userId: string): string {
  return `checkpoints/${digest(userId)}`;
}

export function isOnHold({ requiredActions }: User): boolean {
  return requiredActions.includes(ON_HOLD);
}

export function hasCredential({ password, delegated, factors, identities }: User): boolean {
  return Boolean(password || delegated) || factors.length + identities.length > 0;
}

/** The earliest first, including those that can no longer be disputed. */
async function storedCheckpoints(realm: Realm, records: Records, userId: string): Promise<Checkpoint[]> {
  const stashed = await records.get(stashKind, stashId(userId));
  const all = (stashed && sealer(realm).open(realm.name, stashed.sealed)) ?? [];
  return all.filter(({ until }) => until + REMEMBERED_FOR > realm.store.now);
}

/** Those that can still be disputed, the earliest first. */
export async function checkpointsOf(realm: Realm, records: Records, userId: string): Promise<Checkpoint[]> {
  return (await storedCheckpoints(realm, records, userId)).filter(({ until }) => until > realm.store.now);
}

async function save(realm: Realm, transaction: Transaction, userId: string, checkpoints: Checkpoint[]): Promise<void> {
  const kept = checkpoints.map((one) => (one.until > transaction.now ? one : { ...one, password: undefined }));
  const expiresAt = Math.max(...kept.map(({ until }) => until)) + REMEMBERED_FOR;
  await transaction.patch(stashKind, stashId(userId), { sealed: sealer(realm).seal(realm.name, kept), expiresAt });
}

/** Voids the links of all notices so far. */
export async function forgetCheckpoints(transaction: Transaction, userId: string): Promise<void> {
  if (await transaction.get(stashKind, stashId(userId)))
    await transaction.delete(stashKind, stashId(userId), { freesId: true });
}

/**
 * Voids the checkpoints of all addresses that came after this one, since any of them may be a thief's. Tells whether the
 * account had the address lately.
 *
 * @param until From now on, the end of this address's own checkpoint. Left out: as it is.
 */
export async function rewindTo(
  realm: Realm,
  transaction: Transaction,
  userId: string,
  address: string,
  until?: number,
): Promise<boolean> {
  const all = await storedCheckpoints(realm, transaction, userId);
  const index = all.findIndex((checkpoint) => checkpoint.address === address);
  const own = all[index];
  if (own) await save(realm, transaction, userId, [...all.slice(0, index), { ...own, until: until ?? own.until }]);
  return own !== undefined;
}

/** Gives the checkpoint that a change to this user falls under, unless nobody could dispute and then undo it. */
export async function recordCheckpoint(
  realm: Realm,
  transaction: Transaction,
  before: User,
): Promise<Checkpoint | undefined> {
  const { id, email, username, password, factors, identities } = before;
  if (!realm.mail || !email?.verified || !hasCredential(before)) return undefined;

  const [{ address }, { now }] = [email, transaction];
  const all = await storedCheckpoints(realm, transaction, id);
  const others = all.filter((checkpoint) => checkpoint.address !== address);
  if (others.length >= MAX_CHECKPOINTS) return undefined;
  const running = all.find((checkpoint) => checkpoint.address === address && checkpoint.until > now);
  const start = running ?? { id: randomToken(12), address, username, password, factors, identities, at: now };
  const checkpoint = { ...start, until: now + DISPUTE_WITHIN };
  await save(realm, transaction, id, [...others, checkpoint]);
  return checkpoint;
}
