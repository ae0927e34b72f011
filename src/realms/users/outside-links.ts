/** Which account each identity at an outside provider signs in to. */
import { derivedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import { changeTo, ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { type Given, identityKind, type OutsideLink, type User, userKind } from '../kinds/users.js';

export const MAX_SUBJECT_LENGTH = 1024;

/** What a provider's rules give a user now. */
export interface Gifts {
  roles: string[];
  groups: string[];
  attributes: Record<string, string[]>;
}

export const NO_GIFTS: Gifts = { roles: [], groups: [], attributes: {} };
const NOTHING: Given = { roles: [], groups: [], attributes: [] };

export function outsideLinkId(alias: string, subject: string): string {
  return derivedId('outside identity', alias, subject);
}

/** A link counts only while both records agree, so a removal at any site wins. */
export async function findLinkedUser(records: Records, alias: string, subject: string): Promise<User | undefined> {
  const link = await records.get(identityKind, outsideLinkId(alias, subject));
  const user = link && (await records.get(userKind, link.identity.userId));
  return link && user?.identities.includes(link.id) ? user : undefined;
}

/** The oldest first. */
export async function outsideLinksOf(records: Records, user: User): Promise<OutsideLink[]> {
  const links = await Promise.all(user.identities.map((id) => records.get(identityKind, id)));
  return links.filter((link): link is OutsideLink => link?.identity.userId === user.id);
}

/** An identity has one account, and an account has one identity at each provider. Adding a link again changes nothing. */
export async function addOutsideLink(transaction: Transaction, identity: OutsideLink['identity']): Promise<User> {
  const { userId, alias, subject } = identity;
  const holder = await findLinkedUser(transaction, alias, subject);
  if (holder?.id === userId) return holder;
  if (holder) throw new Failure('conflict', 'identity_taken', `That identity at ${alias} is linked to another user.`);
  const user = await transaction.get(userKind, userId);
  if (!user || user.serviceAccountOf) throw new Failure('not-found', 'unknown_user', 'The realm has no such user.');
  if ((await outsideLinksOf(transaction, user)).some((link) => link.identity.alias === alias)) {
    throw new Failure('conflict', 'already_linked', `The user is linked to another identity at ${alias}.`);
  }
  const id = outsideLinkId(alias, subject);
  await transaction.patch(identityKind, id, { identity, linkedAt: transaction.now });
  return transaction.patch(userKind, userId, { identities: { add: [id] } });
}

/** What the provider's rules gave goes with it. The caller ends the user's sessions. */
export async function removeOutsideLink(transaction: Transaction, user: User, link: OutsideLink): Promise<void> {
  await replaceGifts(transaction, user, link, NO_GIFTS);
  await transaction.release(identityKind, link.id);
  await transaction.patch(userKind, user.id, { identities: { remove: [link.id] } });
}

/** For a user who is being deleted. */
export async function dropOutsideLinks(transaction: Transaction, user: User): Promise<void> {
  for (const { id } of await outsideLinksOf(transaction, user)) await transaction.release(identityKind, id);
}

/** Replaces what this link gave last time. What the user has from an operator, a directory or another link stays. */
export async function replaceGifts(
  transaction: Transaction,
  user: User,
  link: OutsideLink,
  gifts: Gifts,
): Promise<User> {
  const others = (await outsideLinksOf(transaction, user)).filter(({ id }) => id !== link.id);
  const sort = (part: keyof Given, held: string[], wanted: string[]): { kept: string[]; given: string[] } => {
    const mine = new Set(link.given?.[part]);
    const theirs = new Set([user.delegated, ...others.map(({ given }) => given)].flatMap((by) => by?.[part] ?? []));
    const operators = new Set(held.filter((member) => !mine.has(member) && !theirs.has(member)));
    return {
      kept: held.filter((member) => !mine.has(member) || theirs.has(member)),
      given: wanted.filter((member) => !operators.has(member)),
    };
  };
  const held = user.attributes ?? {};
  const roles = sort('roles', user.roles, gifts.roles);
  const groups = sort('groups', user.groups, gifts.groups);
  const names = sort('attributes', Object.keys(held), Object.keys(gifts.attributes));
  const attributes = Object.fromEntries([
    ...names.kept.map((name) => [name, held[name]]),
    ...names.given.map((name) => [name, gifts.attributes[name]]),
  ]);
  const given = { roles: roles.given, groups: groups.given, attributes: names.given };
  await transaction.patch(identityKind, link.id, { given: ifChanged(given, link.given ?? NOTHING) });
  return transaction.patch(userKind, user.id, {
    roles: changeTo([...roles.kept, ...roles.given], user.roles),
    groups: changeTo([...groups.kept, ...groups.given], user.groups),
    attributes: ifChanged(attributes, held),
  });
}

/** Such a user gets no way in of their own, since it would outlive their account at the provider. */
export function isOutsideOnly({ password, delegated, origin, identities }: User): boolean {
  return !password && !delegated && (origin === 'provider' || (origin === undefined && identities.length > 0));
}
