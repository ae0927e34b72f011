/** What is stored when an outside provider vouches for a linked user, and when its word runs out. */
import type { Sealer } from '../crypto/sealer.js';
import { ifChanged } from '../store/records/fields.js';
import type { Transaction } from '../store/transaction.js';
import { about, recordEvent } from './audit/events.js';
import { identityKind, type OutsideLink, type User } from './kinds/users.js';
import { providerSettings } from './providers.js';
import type { Realm } from './realm.js';
import { storedSealer } from './stored-seals.js';
import type { Outsider } from './users/outside-accounts.js';
import { type Gifts, NO_GIFTS, outsideLinkId, replaceGifts } from './users/outside-links.js';
import { isTimeToAsk, mustVouch, providerTerm } from './users/vouching.js';

function sealer({ masterKey }: Realm): Sealer<string> {
  return storedSealer(masterKey, 'provider token');
}

export function refreshTokenOf(realm: Realm, { id, refreshToken }: OutsideLink): string | undefined {
  return refreshToken && sealer(realm).open(`${realm.name}/${id}`, refreshToken.sealed);
}

/** Some providers give a refresh token only once, so an answer that has none leaves the one that is kept. */
export async function keepRefreshToken(
  realm: Realm,
  transaction: Transaction,
  { alias, subject, refreshToken }: Outsider,
): Promise<void> {
  const link = await transaction.get(identityKind, outsideLinkId(alias, subject));
  if (!link || refreshToken === undefined || !mustVouch(providerSettings(realm, alias), link)) return;
  const sealed = sealer(realm).seal(`${realm.name}/${link.id}`, refreshToken);
  await transaction.patch(identityKind, link.id, { refreshToken: { sealed, home: realm.store.site } });
}

/**
 * Starts a new term for the user's link, and applies the rules.
 *
 * @param isNew Whether the link has just been made.
 */
export async function confirmLink(
  realm: Realm,
  transaction: Transaction,
  before: User,
  outsider: Outsider,
  isNew = false,
): Promise<User> {
  const { alias, subject, withheld = [] } = outsider;
  const link = (await transaction.get(identityKind, outsideLinkId(alias, subject))) as OutsideLink;
  const appliesRules = isNew || providerSettings(realm, alias)?.sync !== 'first';
  const gifts = appliesRules ? outsider.gifts : link.lapsed;
  const user = gifts ? await replaceGifts(transaction, before, link, gifts) : before;
  await transaction.patch(identityKind, link.id, {
    issuer: ifChanged(outsider.issuer, link.issuer),
    objectId: ifChanged(outsider.objectId, link.objectId),
    vouchedAt: transaction.now,
    lapsed: link.lapsed && null,
  });
  await keepRefreshToken(realm, transaction, outsider);
  for (const name of appliesRules ? withheld : []) {
    recordEvent(transaction, { type: 'user.claim_withheld', ...about(user), provider: alias, name });
  }
  return user;
}

/** A token that a client exchanges may say less than a login does, so it counts only if nothing else has lately. */
export async function confirmLinkIfDue(
  realm: Realm,
  transaction: Transaction,
  user: User,
  outsider: Outsider,
): Promise<User> {
  const link = (await transaction.get(identityKind, outsideLinkId(outsider.alias, outsider.subject))) as OutsideLink;
  const provider = providerSettings(realm, outsider.alias);
  const isDue = link.vouchedAt > 0 && isTimeToAsk(link.vouchedAt, providerTerm(provider), transaction.now);
  return isDue && !link.refreshToken ? confirmLink(realm, transaction, user, outsider) : user;
}

export function hasGifts({ given }: OutsideLink): boolean {
  return Object.values(given ?? {}).some((names) => names.length > 0);
}

/** Takes back what the rules gave. It is remembered, since with `sync: first` no login would give it again. */
export async function lapseLink(transaction: Transaction, user: User, link: OutsideLink): Promise<void> {
  if (link.refreshToken) await transaction.patch(identityKind, link.id, { refreshToken: null });
  if (!link.given || !hasGifts(link)) return;
  const { roles, groups, attributes } = link.given;
  // What an operator has taken away meanwhile must not come back.
  const lapsed: Gifts = {
    roles: user.roles.filter((role) => roles.includes(role)),
    groups: user.groups.filter((group) => groups.includes(group)),
    attributes: Object.fromEntries(Object.entries(user.attributes ?? {}).filter(([name]) => attributes.includes(name))),
  };
  await replaceGifts(transaction, user, link, NO_GIFTS);
  await transaction.patch(identityKind, link.id, { lapsed });
}
