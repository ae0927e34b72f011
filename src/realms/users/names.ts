import { SERVICE_ACCOUNT_PREFIX } from '../../config/resources/client.js';
import { digest } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import type { Claim } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { nameKind, type User, userKind } from '../kinds/users.js';

/**
 * Stands in an address's record for holders whom an import has not listed. So the address never means the first who
 * was written, for a login or a password reset. No user's id has a control character.
 */
export const OTHERS = '\tothers';

const FORMER_PREFIX = 'former-';
const FIELDS = { username: 'asUsername', email: 'asEmail' } as const;
const PARTS = ['username', 'email'] as const;

/** The names that a user signs in with, already normalised. */
export interface Names {
  username?: string | undefined;
  email?: string | undefined;
}

type ClaimField = (typeof FIELDS)[keyof Names];
type LiveClaims = Record<keyof Names, (Claim & { user: User | undefined })[]>;

/** An outside provider may name any address, so one that is not verified keeps nobody else from having it. */
export function namesOf({ serviceAccountOf, username, email, origin }: User): Names {
  if (serviceAccountOf) return {};
  return { username, email: origin === 'provider' && !email?.verified ? undefined : email?.address };
}

/** Only service accounts have such usernames. */
export function isReserved(username: string): boolean {
  return username.startsWith(SERVICE_ACCOUNT_PREFIX);
}

/** A user whom two sites renamed at once claims both names, and has one. So each claim is checked against its user. */
async function liveClaims(records: Records, name: string): Promise<LiveClaims> {
  const record = await records.get(nameKind, digest(name));
  const check = async (part: keyof Names): Promise<LiveClaims[keyof Names]> => {
    const claims = record?.[FIELDS[part]] ?? [];
    const all = await Promise.all(
      claims.map(async (claim) => ({ ...claim, user: await records.get(userKind, claim.holder) })),
    );
    return all.filter(({ holder, user }) => holder === OTHERS || (user && namesOf(user)[part] === name));
  };
  const [username, email] = await Promise.all([check('username'), check('email')]);
  return { username, email };
}

/** The ids of the users who hold `name`, the earliest first. */
export async function holdersOf(records: Records, name: string): Promise<{ asUsername: string[]; asEmail: string[] }> {
  const { username, email } = await liveClaims(records, name);
  return { asUsername: username.map(({ holder }) => holder), asEmail: email.map(({ holder }) => holder) };
}

/**
 * The user whom a name means. If two sites gave it out at once, the earlier holder keeps it. Otherwise only an import
 * can make one user's address another's username, or give two users one address. Then the username wins, and a shared
 * address means nobody.
 */
export async function userNamed(records: Records, name: string, orEmail: boolean): Promise<User | undefined> {
  const { username, email } = await liveClaims(records, name);
  const earliest = email.filter(({ site }) => site === email[0]?.site);
  return username[0]?.user ?? (orEmail && earliest.length === 1 ? earliest[0]?.user : undefined);
}

/** Whether the name means this user. Gives nothing if nobody claims it. */
export async function meansUser(records: Records, name: string, userId: string): Promise<boolean | undefined> {
  const record = await records.get(nameKind, digest(name));
  const claims = record ? [...record.asUsername, ...record.asEmail] : [];
  // Each token asks this, and one read nearly always settles it.
  if (claims.length > 0 && claims.every(({ holder }) => holder === userId)) return true;
  if ((await userNamed(records, name, true))?.id === userId) return true;
  return (await isHeldByAnother(records, name, userId)) ? false : undefined;
}

/** Whether anyone but `userId` holds the name, in either role. */
export async function isHeldByAnother(records: Records, name: string, userId?: string): Promise<boolean> {
  const { asUsername, asEmail } = await holdersOf(records, name);
  return [...asUsername, ...asEmail].some((holder) => holder !== userId);
}

export async function requireFree(transaction: Transaction, id: string, before: Names, after: Names): Promise<void> {
  for (const part of PARTS) {
    const name = after[part];
    if (name === undefined || name === before[part]) continue;
    const isForServices = part === 'username' && isReserved(name);
    if (isForServices || (await isHeldByAnother(transaction, name, id))) {
      const holder = isForServices ? 'is reserved for service accounts' : 'belongs to another user';
      throw new Failure('conflict', `${part}_taken`, `That ${part} ${holder}.`);
    }
  }
}

/**
 * Releases a user's claim. The name may then pass to another user who has it too, so the gateways are told to read that
 * account again.
 */
async function giveUp(transaction: Transaction, userId: string, name: string, field: ClaimField): Promise<void> {
  await transaction.patch(nameKind, digest(name), { [field]: { remove: [userId] } });
  const heir = await userNamed(transaction, name, true);
  if (heir) await transaction.touch(userKind, heir.id);
}

/**
 * Records that a user's names went from `before` to `after`. Usernames and addresses share one record for
 * each name, so two transactions that want a name in either role cannot both commit.
 */
export async function moveNames(transaction: Transaction, userId: string, before: Names, after: Names): Promise<void> {
  for (const part of PARTS) {
    const [from, to, field] = [before[part], after[part], FIELDS[part]];
    if (from === to) continue;
    if (from !== undefined) await giveUp(transaction, userId, from, field);
    if (to !== undefined) await transaction.patch(nameKind, digest(to), { [field]: { add: [userId] } });
  }
}

/** Gives up the claims that a user still has on these names. */
export async function dropClaims(transaction: Transaction, userId: string, names: Names): Promise<void> {
  for (const part of PARTS) {
    const name = names[part];
    const record = name === undefined ? undefined : await transaction.get(nameKind, digest(name));
    if (record?.[FIELDS[part]].some(({ holder }) => holder === userId)) {
      await moveNames(transaction, userId, { [part]: name }, {});
    }
  }
}

export function formerName({ id }: User): string {
  return FORMER_PREFIX + id;
}

/** The user who would be called this after losing their username. */
export async function userFormerlyNamed(records: Records, name: string): Promise<User | undefined> {
  return name.startsWith(FORMER_PREFIX) ? records.get(userKind, name.slice(FORMER_PREFIX.length)) : undefined;
}

/** Takes a name from a user, in whichever role they hold it, and with it any of these addresses. */
export async function surrender(
  transaction: Transaction,
  holder: User,
  [name, ...addresses]: [string, ...(string | undefined)[]],
): Promise<void> {
  const losesAddress = holder.email && [name, ...addresses].includes(holder.email.address);
  const after = await transaction.patch(userKind, holder.id, {
    username: holder.username === name ? formerName(holder) : undefined,
    email: losesAddress ? null : undefined,
    linkEpoch: losesAddress ? 1 : undefined,
  });
  await moveNames(transaction, holder.id, namesOf(holder), namesOf(after));
}
