/** Tells when the directory's user and someone who signs in are one person, whichever of them came first. */
import { isSocial } from '../../config/social-providers.js';
import { normalizeName } from '../../config/user.js';
import { MINUTE } from '../../config/values.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { providerSettings } from '../federation/providers.js';
import { type ScimProfile, type ScimUser, scimUserKind } from '../kinds/scim.js';
import { type FederatedIdentity, type User, userKind } from '../kinds/users.js';
import { type Allowance, isWithin } from '../limits/throttle.js';
import type { Realm } from '../realm.js';
import type { BrokeredIdentity } from '../users/federated-identities.js';
import { federatedIdentitiesOf, findFederatedUser } from '../users/federated-identities.js';
import { userNamed } from '../users/names.js';
import { areOthersIds } from './stable-ids.js';

const UNLIMITED: Allowance = { limit: Number.POSITIVE_INFINITY, per: MINUTE };
/** A directory may repeat an `externalId`, and two sites may give out one name at once. */
const MAX_NAMESAKES = 100;

/**
 * Makes transactions that want the same name take turns. A commit does not check the results of queries, so two could
 * both find a name free. Each therefore first writes one counter for the name, and the later one then runs again.
 */
export async function contendFor(realm: Realm, transaction: Transaction, names: (string | undefined)[]): Promise<void> {
  for (const name of names) {
    if (name !== undefined) await isWithin(realm, transaction, `scim ${normalizeName(name)}`, UNLIMITED);
  }
}

export function recordsNamed({ store }: Realm, userName: string): Promise<ScimUser[]> {
  return store.find(scimUserKind, { where: { name: normalizeName(userName) }, limit: MAX_NAMESAKES });
}

export function recordsWithExternalId({ store }: Realm, externalId: string): Promise<ScimUser[]> {
  return store.find(scimUserKind, { where: { external_id: externalId }, limit: MAX_NAMESAKES });
}

/** The profile's main address, normalised: the primary one, or else the `work` one, or else the first. */
export function addressIn({ emails = [] }: ScimProfile): string | undefined {
  const filled = emails.filter(({ value }) => value !== undefined);
  const best = filled.find(({ primary }) => primary) ?? filled.find(({ type }) => type === 'work') ?? filled[0];
  return best?.value && normalizeName(best.value);
}

/** The user's link to the directory's own identity provider. */
export async function directoryLinkOf(
  realm: Realm,
  records: Records,
  user: User,
): Promise<FederatedIdentity | undefined> {
  const alias = realm.settings.scim?.provider;
  if (alias === undefined) return undefined;
  return (await federatedIdentitiesOf(records, user)).find(({ identity }) => identity.alias === alias);
}

/** Whether the provider's usernames and ids identify the directory's users. At a social provider, anyone can pick a name. */
export async function believesNames(realm: Realm): Promise<boolean> {
  const provider = await providerSettings(realm, realm.settings.scim?.provider);
  return provider !== undefined && !isSocial(provider);
}

/** Whether the directory manages this account. That includes a user of its provider whom it has found but never written. */
export async function isProvisioned(realm: Realm, records: Records, user: User): Promise<boolean> {
  if (!realm.settings.scim) return false;
  if (await records.get(scimUserKind, user.id)) return true;
  return (await believesNames(realm)) && (await directoryLinkOf(realm, records, user)) !== undefined;
}

/** The SCIM users who match a provider's login, one list for each way to match, the most reliable first. */
async function* candidatesFor(realm: Realm, records: Records, brokered: BrokeredIdentity): AsyncGenerator<ScimUser[]> {
  const { subject, objectId, knownAs, email } = brokered;
  if (await believesNames(realm)) {
    yield recordsWithExternalId(realm, subject);
    if (objectId !== undefined && objectId !== subject) yield recordsWithExternalId(realm, objectId);
    yield recordsNamed(realm, subject);
    if (knownAs !== undefined) yield recordsNamed(realm, knownAs);
  }
  if (!email?.verified) return;
  yield recordsNamed(realm, email.address);
  const holder = await userNamed(records, email.address, true);
  const record = holder && (await records.get(scimUserKind, holder.id));
  // The address on the account may be the user's own choice.
  if (record && addressIn(record.profile) === email.address) yield [record];
}

/** The account that SCIM made for someone from the directory's provider, if it has yet to be linked. */
export async function provisionedAccountOf(
  realm: Realm,
  records: Records,
  brokered: BrokeredIdentity,
): Promise<User | undefined> {
  if (brokered.alias !== realm.settings.scim?.provider) return undefined;
  for await (const [record, rival] of candidatesFor(realm, records, brokered)) {
    if (!record) continue;
    // The first match decides. If it is refused, a less reliable one must not link the account instead.
    const isTheirs = record.isOwn && !rival && !areOthersIds(record.profile, [brokered.subject, brokered.objectId]);
    const user = isTheirs ? await records.get(userKind, record.id) : undefined;
    return user && !(await directoryLinkOf(realm, records, user)) ? user : undefined;
  }
  return undefined;
}

/** As `provisionedAccountOf`, for a first login, which must not race with the directory's request for that user. */
export async function accountAwaiting(
  realm: Realm,
  transaction: Transaction,
  brokered: BrokeredIdentity,
): Promise<User | undefined> {
  if (brokered.alias !== realm.settings.scim?.provider) return undefined;
  await contendFor(realm, transaction, [brokered.subject, brokered.knownAs, brokered.email?.address]);
  return provisionedAccountOf(realm, transaction, brokered);
}

/** A first login whose name cannot be a username, such as an unverified address, gets `alias.name`. This finds that account. */
export async function accountPrefixedFor(realm: Realm, records: Records, name: string): Promise<User | undefined> {
  if (!(await believesNames(realm))) return undefined;
  const username = normalizeName(`${realm.settings.scim?.provider}.${name.replaceAll('@', '_')}`);
  const user = await userNamed(records, username, false);
  return user && (await directoryLinkOf(realm, records, user))?.identity.username === name ? user : undefined;
}

/** The account of someone who signed in before the directory sent them. */
export async function accountFromBefore(
  realm: Realm,
  records: Records,
  profile: ScimProfile,
): Promise<User | undefined> {
  const [name, address] = [normalizeName(profile.userName), addressIn(profile)];
  const subjects = (await believesNames(realm)) ? [profile.externalId, profile.userName, name] : [];
  for (const subject of subjects) {
    const linked = subject && (await findFederatedUser(records, realm.settings.scim?.provider as string, subject));
    if (linked) return linked;
  }
  const named = await userNamed(records, name, true);
  if (named && (named.username === name || named.email?.verified)) return named;
  const prefixed = await accountPrefixedFor(realm, records, name);
  if (prefixed || address === undefined) return prefixed;
  const addressee = await userNamed(records, address, true);
  const isProved = addressee?.email?.address === address && addressee.email.verified;
  return isProved && (await directoryLinkOf(realm, records, addressee)) ? addressee : undefined;
}

/** Whether the account is surely the directory's user. A stranger may have registered under a colleague's name. */
export async function isSurelyTheirs(realm: Realm, records: Records, user: User): Promise<boolean> {
  if (user.delegated || (user.origin !== 'registration' && user.origin !== 'provider')) return true;
  const record = await records.get(scimUserKind, user.id);
  if (record?.isOwn || ((await believesNames(realm)) && (await directoryLinkOf(realm, records, user)))) return true;
  return (
    user.email?.verified === true && user.email.address === normalizeName(record?.profile.userName ?? user.username)
  );
}
