/** A directory keeps a leaver as an inactive user, and may give their name and address to a successor. */
import { normalizeName } from '../../config/user.js';
import type { Transaction } from '../../store/transaction.js';
import { type ScimProfile, scimUserKind } from '../kinds/scim.js';
import { userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { removeFederatedIdentity } from '../users/federated-identities.js';
import { formerName, surrender, userNamed } from '../users/names.js';
import { addressIn, directoryLinkOf, recordsNamed } from './scim-matches.js';

/** A request that repeats a user must stay a conflict, or it would make a second account for one person. */
function isSomeoneElse(leaver: ScimProfile, successor: ScimProfile): boolean {
  if (leaver.externalId && successor.externalId && leaver.externalId !== successor.externalId) return true;
  // An `externalId` that is a nickname passes to the successor too.
  return normalizeName(leaver.userName) !== normalizeName(successor.userName);
}

function namesIn(profile: ScimProfile): string[] {
  return [normalizeName(profile.userName), addressIn(profile) ?? []].flat();
}

async function takeFromLeaver(
  realm: Realm,
  transaction: Transaction,
  id: string,
  name: string,
  successor: ScimProfile,
): Promise<void> {
  const [user, record] = await Promise.all([transaction.get(userKind, id), transaction.get(scimUserKind, id)]);
  if (!user || user.enabled || !record || !isSomeoneElse(record.profile, successor)) return;
  await surrender(transaction, user, [name]);
  if (normalizeName(record.profile.userName) === normalizeName(successor.userName)) {
    const profile = { ...record.profile, userName: formerName(user) };
    await transaction.patch(scimUserKind, id, { profile, modifiedAt: transaction.now });
  }
  // Where the provider's id is that very name, the successor would sign in to the leaver's account.
  const link = await directoryLinkOf(realm, transaction, user);
  if (link && normalizeName(link.identity.subject) === name) await removeFederatedIdentity(transaction, user, link);
}

/**
 * Takes the names that a profile newly asks for from the directory's inactive users. Their accounts stay.
 *
 * @param before The same user's profile so far, if they are not new.
 */
export async function freeLeaversNames(
  realm: Realm,
  transaction: Transaction,
  profile: ScimProfile,
  before?: { id: string; profile: ScimProfile },
): Promise<void> {
  const held = before ? namesIn(before.profile) : [];
  for (const name of new Set(namesIn(profile).filter((wanted) => !held.includes(wanted)))) {
    const holders = [await userNamed(transaction, name, true), ...(await recordsNamed(realm, name))];
    for (const id of new Set(holders.flatMap((holder) => holder?.id ?? []))) {
      if (id !== before?.id) await takeFromLeaver(realm, transaction, id, name, profile);
    }
  }
}
