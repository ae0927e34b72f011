/**
 * What users have let third parties' apps have. Codes, grants and tokens carry the epoch under which consent was given,
 * so they need no record at a site that has yet to hear of it, and a withdrawal is one increment.
 */

import type { ClientScope } from '../../config/claims.js';
import { digest } from '../../crypto/secret.js';
import { type Epoch, isBehind } from '../../link/access-token.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Client } from '../clients/clients.js';
import { type Consent, consentKind, type GivenConsent } from '../kinds/sessions.js';
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { announceRevocation, announceUnlessRecent } from '../revocations/revocations.js';
import { effectiveRoles } from '../users/account.js';
import { visibleRoles } from './granted-scopes.js';

export const NO_CONSENT = 'The user has not consented to this, or has withdrawn their consent.';

function consentId(userId: string, clientId: string): string {
  return digest(JSON.stringify([userId, clientId]));
}

function markOf(id: string, epoch: Epoch): string {
  return digest(JSON.stringify([id, Object.entries(epoch).sort()]));
}

/** Names a consent in a token. A withdrawal revokes that name, as if it were a token's own. */
export function consentMark(userId: string, clientId: string, epoch: Epoch): string {
  return markOf(consentId(userId, clientId), epoch);
}

/**
 * The consent, unless it has been withdrawn. Disabling a client also voids its consents, since its id may pass to
 * another app.
 */
function inForce(consent: Consent | undefined, client: Client): Consent['given'] {
  const given = consent?.given;
  return given && !isBehind(given.epoch, consent.epoch) && !isBehind(given.clientEpoch, client.epoch)
    ? given
    : undefined;
}

/** The ids of the roles that a third party would get with these scopes, which its user must be shown. */
export function rolesAtStake(realm: Realm, client: Client, user: User, scopes: ClientScope[]): string[] {
  return visibleRoles(realm, { client, user, roles: effectiveRoles(realm, user), scopes }).sort();
}

async function findGiven(records: Records, userId: string, client: Client): Promise<Consent['given']> {
  return inForce(await records.get(consentKind, consentId(userId, client.id)), client);
}

function agreedRolesIn({ roleGraph }: Realm, given: Consent['given']): string[] | undefined {
  return given?.roles && roleGraph.roles.namesOf(given.roles);
}

function covers(given: GivenConsent, scopes: readonly string[], roleKeys: readonly string[]): boolean {
  return (
    scopes.every((name) => given.scopes.includes(name)) && roleKeys.every((key) => given.roles?.includes(key) ?? true)
  );
}

/**
 * The epoch of the user's consent, if it covers all of these scopes and roles.
 *
 * @param roleKeys Left out where no page can ask. A role that the user has not seen is then only kept out of the token.
 */
export async function findConsent(
  records: Records,
  userId: string,
  client: Client,
  scopes: readonly ClientScope[],
  roleKeys: readonly string[] = [],
): Promise<Epoch | undefined> {
  const given = await findGiven(records, userId, client);
  return given &&
    covers(
      given,
      scopes.map(({ name }) => name),
      roleKeys,
    )
    ? given.epoch
    : undefined;
}

/** The roles that the user was shown for a third party. Where no consent here names any, its setup alone decides. */
export async function findAgreedRoles(realm: Realm, userId: string, client: Client): Promise<string[] | undefined> {
  return client.consent ? agreedRolesIn(realm, await findGiven(realm.store, userId, client)) : undefined;
}

export async function isWithdrawn(records: Records, userId: string, clientId: string, epoch: Epoch): Promise<boolean> {
  return isBehind(epoch, (await records.get(consentKind, consentId(userId, clientId)))?.epoch);
}

/** Adds to what the user has allowed before. */
export async function giveConsent(
  transaction: Transaction,
  userId: string,
  client: Client,
  scopes: readonly string[],
  roleKeys: readonly string[],
): Promise<Epoch> {
  const id = consentId(userId, client.id);
  // A deleted realm's users can be imported again, under the ids that they had.
  await transaction.revive(consentKind, id);
  const before = await transaction.get(consentKind, id);
  const epoch = await transaction.counts(consentKind, id, 'epoch');
  const earlier = inForce(before, client);
  const allowed = {
    scopes: [...new Set([...(earlier?.scopes ?? []), ...scopes])],
    roles: [...new Set([...(earlier?.roles ?? []), ...roleKeys])],
  };
  await transaction.patch(consentKind, id, {
    parties: before?.parties ? undefined : { userId, clientId: client.id },
    given: { ...allowed, epoch, clientEpoch: client.epoch, at: transaction.now },
  });
  return epoch;
}

/** Ends all of the client's tokens for this user, also those whose consent is only at another site or in Keycloak. */
export async function withdrawConsent(transaction: Transaction, userId: string, clientId: string): Promise<void> {
  const id = consentId(userId, clientId);
  await transaction.revive(consentKind, id);
  const before = await transaction.get(consentKind, id);
  const epoch = await transaction.counts(consentKind, id, 'epoch');
  const parties = before?.parties ? undefined : { userId, clientId };
  await transaction.patch(consentKind, id, { parties, given: null, epoch: 1 });
  await announceRevocation(transaction, { subject: 'token', id: markOf(id, epoch) });
}

/** The user's "Deny". It withdraws their consent, unless they were asked only because the client wants more. */
export async function denyConsent(
  transaction: Transaction,
  userId: string,
  client: Client,
  { scopes, roleKeys, isAskedAgain }: { scopes: string[]; roleKeys: string[]; isAskedAgain: boolean },
): Promise<void> {
  const given = await findGiven(transaction, userId, client);
  if (!given || isAskedAgain || covers(given, scopes, roleKeys)) await withdrawConsent(transaction, userId, client.id);
}

/**
 * After a merge that brings a withdrawal, revokes the tokens that this site issued under its own epoch. The other site
 * may never have known that epoch.
 */
export async function passOnWithdrawals({ transaction }: { transaction: Transaction }): Promise<void> {
  for (const { id, before, after } of transaction.changes(consentKind)) {
    if (!before || !after || !isBehind(before.epoch, after.epoch)) continue;
    await announceUnlessRecent(transaction, { subject: 'token', id: markOf(id, before.epoch) });
  }
}

export interface AllowedApp {
  client: Client;
  scopes: string[];
  roles: string[] | undefined;
  at: number;
}

/** There is at most one for each of the realm's clients. */
export async function allowedApps(realm: Realm, userId: string): Promise<AllowedApp[]> {
  const consents = await realm.store.find(consentKind, { where: { user_id: userId } });
  const clients = await realm.clients.stored.getEach(consents.flatMap(({ parties }) => parties?.clientId ?? []));
  const apps = consents.flatMap((consent) => {
    const client = clients.get(consent.parties?.clientId ?? '');
    const given = client && inForce(consent, client);
    return given ? { client, scopes: given.scopes, roles: agreedRolesIn(realm, given), at: given.at } : [];
  });
  return apps.sort((first, second) => second.at - first.at);
}

export async function forgetConsentsIfDeleted({ store }: Realm, userId: string): Promise<void> {
  if (await store.get(userKind, userId)) return;
  for await (const page of store.pages(consentKind, { where: { user_id: userId } })) {
    await store.transact((transaction) => Promise.all(page.map(({ id }) => transaction.delete(consentKind, id))));
  }
}
