/** An admin changes how a user signs in. Taking a way away ends the user's sessions, and they are told by mail. */
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import type { Translator } from '../../wording/translator.js';
import { factorName, removeFactor } from '../credentials/factor-types.js';
import { factorsOf } from '../credentials/factors.js';
import { forgiveCodes } from '../credentials/unlock.js';
import { findProvider } from '../federation/providers.js';
import { type Factor, type FederatedIdentity, factorKind, type User, userKind } from '../kinds/users.js';
import { preferredLanguage, writeTo } from '../mailing/outbox.js';
import { type Realm, translatorIn } from '../realm.js';
import { raiseUserEpoch } from '../revocations/epochs.js';
import { forgetCheckpoints } from '../users/checkpoints.js';
import { federatedIdentitiesOf, removeFederatedIdentity } from '../users/federated-identities.js';
import { linkIdentity, userIn } from '../users/users.js';

async function tellOfRemoval(
  realm: Realm,
  transaction: Transaction,
  user: User,
  nameOf: (translator: Translator) => string,
): Promise<void> {
  const language = preferredLanguage(realm, user);
  const values = { factor: nameOf(translatorIn(realm, language)) };
  await writeTo(realm, transaction, user, { topic: 'factorRemoved', language, values });
}

async function factorOf(transaction: Transaction, user: User, factorId: string): Promise<Factor> {
  const factor = (await factorsOf(transaction, user)).find(({ id }) => id === factorId);
  if (!factor) throw new Failure('not-found', 'unknown_factor', 'The user has no such factor.');
  return factor;
}

export function takeFactor(realm: Realm, userId: string, factorId: string): Promise<void> {
  return realm.store.transact(async (transaction) => {
    const user = await userIn(transaction, userId);
    const factor = await factorOf(transaction, user, factorId);
    await removeFactor(transaction, user, factor);
    await forgiveCodes(transaction, userId);
    await tellOfRemoval(realm, transaction, user, (translator) => factorName(translator, factor));
  });
}

export function labelFactor(realm: Realm, userId: string, factorId: string, label: string): Promise<void> {
  return realm.store.transact(async (transaction) => {
    const factor = await factorOf(transaction, await userIn(transaction, userId), factorId);
    if (factor.label !== label) await transaction.patch(factorKind, factorId, { label });
  });
}

export function takePassword(realm: Realm, userId: string): Promise<void> {
  return realm.store.transact(async (transaction) => {
    const user = await userIn(transaction, userId);
    if (!user.password) throw new Failure('not-found', 'no_password', 'The user has no password.');
    await transaction.patch(userKind, userId, { password: null, linkEpoch: 1 });
    await raiseUserEpoch(transaction, userId);
    // A dispute would bring an earlier password back.
    await forgetCheckpoints(transaction, userId);
    await tellOfRemoval(realm, transaction, user, ({ say }) => say('field.password'));
  });
}

export async function giveIdentity(realm: Realm, identity: FederatedIdentity['identity']): Promise<void> {
  await realm.store.transact((transaction) => linkIdentity(realm, transaction, identity));
}

export function takeIdentity(realm: Realm, userId: string, alias: string): Promise<void> {
  return realm.store.transact(async (transaction) => {
    const user = await userIn(transaction, userId);
    const link = (await federatedIdentitiesOf(transaction, user)).find(({ identity }) => identity.alias === alias);
    if (!link) throw new Failure('not-found', 'unknown_link', 'The user has no link to that provider.');
    await removeFederatedIdentity(transaction, user, link);
    await raiseUserEpoch(transaction, userId);
    const name = (await findProvider(realm, alias))?.displayName ?? alias;
    await tellOfRemoval(realm, transaction, user, () => name);
  });
}
