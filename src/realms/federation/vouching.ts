/**
 * Another system's word for a user holds for a term, and must then be given again. This module records when each
 * system last vouched. `connectors/vouching-round.ts` asks again, and ends what has run out.
 */
import type { Delegate } from '../../config/delegate.js';
import type { IdentityProvider } from '../../config/identity-provider.js';
import { recheckInterval } from '../../config/ldap.js';
import { isSocial } from '../../config/social-providers.js';
import { DAY, HOUR, SECOND } from '../../config/values.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { scimUserKind } from '../kinds/scim.js';
import { type FederatedIdentity, type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { raiseUserEpoch } from '../revocations/epochs.js';

const ROUNDS_PER_TERM = 48;

/** For a directory that Ballast can search, this matters only where an entry hides its expiry. */
export function delegateTerm(delegate: Delegate): number {
  if (delegate.type === 'http') return delegate.recheck ?? DAY;
  return delegate.bindDn === undefined ? recheckInterval(delegate) : 8 * HOUR;
}

/** @param provider Missing if the realm has removed it. */
export function providerTerm(provider: IdentityProvider | undefined): number {
  return provider?.recheck ?? DAY;
}

/** How often to look for users whose term is ending. */
export function roundInterval(term: number): number {
  return Math.max(SECOND, Math.floor(Math.min(term, DAY) / ROUNDS_PER_TERM));
}

/** Whether the term ends before the next round. */
export function isOverdue(vouchedAt: number, term: number, now: number): boolean {
  return now - vouchedAt > term - roundInterval(term);
}

/** Asking from halfway on leaves time to try again. */
export function isTimeToAsk(vouchedAt: number, term: number, now: number): boolean {
  return now - vouchedAt >= term / 2;
}

/**
 * Whether the provider must vouch again. A social provider does not know when someone leaves a company, so it is asked
 * only if a role or a group depends on one of its claims.
 *
 * @param given The roles and groups that it has given one user, by name. Left out: for any of its users.
 */
export function mustVouch(
  provider: IdentityProvider | undefined,
  given?: Record<'roles' | 'groups', string[]>,
): boolean {
  if (!provider || provider.recheck !== undefined || !isSocial(provider)) return true;
  const isHeld = (part: 'roles' | 'groups', ids: string[]): boolean =>
    ids.some((id) => given?.[part].includes(id) ?? true);
  return provider.rules.some(
    ({ claim, roles, groups }) => claim !== undefined && (isHeld('roles', roles) || isHeld('groups', groups)),
  );
}

export function mustVouchFor(
  { roleGraph }: Realm,
  provider: IdentityProvider | undefined,
  { given }: FederatedIdentity,
): boolean {
  const { roles = [], groups = [] } = given ?? {};
  return mustVouch(provider, { roles: roleGraph.roles.namesOf(roles), groups: roleGraph.groups.namesOf(groups) });
}

/**
 * Whether the directory will say over SCIM when this user leaves.
 *
 * @param alias The provider whose word is in question. Left out: the realm's own server.
 */
export async function isReportedByScim(realm: Realm, records: Records, user: User, alias?: string): Promise<boolean> {
  const { scim } = realm.settings;
  if (!scim || (alias !== undefined && alias !== scim.provider)) return false;
  return (await records.get(scimUserKind, user.id)) !== undefined;
}

/** The time is recorded in steps, so that most logins write no user. */
export async function recordDelegateVouch({ delegate }: Realm, transaction: Transaction, user: User): Promise<User> {
  if (!delegate || transaction.now - user.vouchedAt < roundInterval(delegateTerm(delegate)) / 2) return user;
  return transaction.patch(userKind, user.id, { vouchedAt: transaction.now });
}

/** Whether the realm's own server must accept the user's password again. A term that has no record starts now. */
export async function owesPassword(realm: Realm, user: User): Promise<boolean> {
  const { delegate, store } = realm;
  if (!delegate || !user.delegated) return false;
  if (user.vouchedAt > 0) {
    return (
      isOverdue(user.vouchedAt, delegateTerm(delegate), store.now) && !(await isReportedByScim(realm, store, user))
    );
  }
  await store.transact(async (transaction) => {
    const current = await transaction.get(userKind, user.id);
    if (current) await recordDelegateVouch(realm, transaction, current);
  });
  return false;
}

/** A replica that is behind gives an earlier time, which is no change. Active Directory gives 0 after some resets. */
export function isNewPassword({ passwordChangedAt: known }: User, changedAt: number): boolean {
  return known === undefined || changedAt > known || (changedAt === 0 && known !== 0);
}

/**
 * Ends the user's sessions if the directory has set another password. It compares the directory's times with each
 * other, and never with Ballast's clock.
 */
export async function followPassword(
  transaction: Transaction,
  user: User,
  changedAt: number | undefined,
): Promise<User> {
  if (changedAt === undefined || !isNewPassword(user, changedAt)) return user;
  if (user.passwordChangedAt !== undefined) await raiseUserEpoch(transaction, user.id);
  return transaction.patch(userKind, user.id, { passwordChangedAt: changedAt });
}
