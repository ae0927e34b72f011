/** What is stored when an outside provider vouches for a linked user, and when its word runs out. */

import type { Sealer } from '../../crypto/sealer.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { about, recordEvent } from '../audit/events.js';
import { storedSealer } from '../kinds/stored-seals.js';
import { type FederatedIdentity, identityKind, type User } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import type { BrokeredIdentity } from '../users/federated-identities.js';
import {
  federatedIdentityId,
  type MappedRoles,
  NO_MAPPED_ROLES,
  replaceMappedRoles,
} from '../users/federated-identities.js';
import { providerSettings } from './providers.js';
import { isTimeToAsk, mustVouchFor, providerTerm } from './vouching.js';

function sealer({ masterKey }: Realm): Sealer<string> {
  return storedSealer(masterKey, 'provider token');
}

export function refreshTokenOf(realm: Realm, { id, refreshToken }: FederatedIdentity): string | undefined {
  return refreshToken && sealer(realm).open(`${realm.name}/${id}`, refreshToken.sealed);
}

/**
 * Some providers give a refresh token only at the first login. So an answer without one leaves the stored token in
 * place.
 */
export async function keepRefreshToken(
  realm: Realm,
  transaction: Transaction,
  { alias, subject, refreshToken }: BrokeredIdentity,
): Promise<void> {
  const federated = await transaction.get(identityKind, federatedIdentityId(alias, subject));
  if (!federated || refreshToken === undefined || !mustVouchFor(realm, await providerSettings(realm, alias), federated))
    return;
  const sealed = sealer(realm).seal(`${realm.name}/${federated.id}`, refreshToken);
  await transaction.patch(identityKind, federated.id, { refreshToken: { sealed, home: realm.store.site } });
}

/**
 * Starts a new term for the user's link, and applies the rules.
 *
 * @param isNew Whether the link has just been made.
 */
export async function confirmFederatedIdentity(
  realm: Realm,
  transaction: Transaction,
  before: User,
  brokered: BrokeredIdentity,
  isNew = false,
): Promise<User> {
  const { alias, subject, withheld = [] } = brokered;
  const federated = (await transaction.get(identityKind, federatedIdentityId(alias, subject))) as FederatedIdentity;
  const appliesRules = isNew || (await providerSettings(realm, alias))?.sync !== 'first';
  const mappedRoles = appliesRules ? brokered.gifts : federated.lapsed;
  const user = mappedRoles ? await replaceMappedRoles(transaction, before, federated, mappedRoles) : before;
  await transaction.patch(identityKind, federated.id, {
    issuer: ifChanged(brokered.issuer, federated.issuer),
    objectId: ifChanged(brokered.objectId, federated.objectId),
    vouchedAt: transaction.now,
    lapsed: federated.lapsed && null,
  });
  await keepRefreshToken(realm, transaction, brokered);
  for (const name of appliesRules ? withheld : []) {
    recordEvent(transaction, { type: 'user.claim_withheld', ...about(user), provider: alias, name });
  }
  return user;
}

/**
 * For a token exchange. The provider's token may have fewer claims than a login brings, so it is used only if the link
 * is due for a recheck and has no refresh token.
 */
export async function confirmFederatedIdentityIfDue(
  realm: Realm,
  transaction: Transaction,
  user: User,
  brokered: BrokeredIdentity,
): Promise<User> {
  const federated = (await transaction.get(
    identityKind,
    federatedIdentityId(brokered.alias, brokered.subject),
  )) as FederatedIdentity;
  const provider = await providerSettings(realm, brokered.alias);
  const isDue = federated.vouchedAt > 0 && isTimeToAsk(federated.vouchedAt, providerTerm(provider), transaction.now);
  return isDue && !federated.refreshToken ? confirmFederatedIdentity(realm, transaction, user, brokered) : user;
}

export function hasMappedRoles({ given }: FederatedIdentity): boolean {
  return Object.values(given ?? {}).some((names) => names.length > 0);
}

/** Takes back what the rules gave. It is remembered, since with `sync: first` no login would give it again. */
export async function lapseFederatedIdentity(
  transaction: Transaction,
  user: User,
  federated: FederatedIdentity,
): Promise<void> {
  if (federated.refreshToken) await transaction.patch(identityKind, federated.id, { refreshToken: null });
  if (!federated.given || !hasMappedRoles(federated)) return;
  const { roles, groups, attributes } = federated.given;
  // What an operator has taken away meanwhile must not come back.
  const lapsed: MappedRoles = {
    roles: user.roles.filter((role) => roles.includes(role)),
    groups: user.groups.filter((group) => groups.includes(group)),
    attributes: Object.fromEntries(Object.entries(user.attributes ?? {}).filter(([name]) => attributes.includes(name))),
  };
  await replaceMappedRoles(transaction, user, federated, NO_MAPPED_ROLES);
  await transaction.patch(identityKind, federated.id, { lapsed });
}
