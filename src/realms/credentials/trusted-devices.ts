/** A trusted device holds a sealed token, which lets one user skip their second factor there for a while. */
import { MAX_DEVICE_TRUST } from '../../config/accounts.js';
import { Sealer } from '../../crypto/sealer.js';
import { compactEpoch, isBehind } from '../../link/access-token.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { SessionStart } from '../kinds/sessions.js';
import type { User } from '../kinds/users.js';
import { isSpent, spend } from '../limits/receipts.js';
import type { Realm } from '../realm.js';

type Trust = Pick<SessionStart, 'userId' | 'at' | 'epochs'> & { id: string };

function sealer(realm: Realm): Sealer<Trust> {
  return new Sealer(realm.masterKey, 'trusted device');
}

export function trustToken(realm: Realm, id: string, { userId, epochs }: SessionStart): string {
  const compact = { realm: compactEpoch(epochs.realm), user: compactEpoch(epochs.user) };
  return sealer(realm).seal(realm.name, { id, userId, epochs: compact, at: realm.store.now });
}

/** The device's id, if the user still trusts it. Whatever ends all their sessions ends that too. */
export async function trustedDevice(
  realm: Realm,
  records: Records,
  user: User,
  token: string | undefined,
): Promise<string | undefined> {
  const trust = token === undefined ? undefined : sealer(realm).open(realm.name, token);
  if (trust?.userId !== user.id || realm.store.now - trust.at >= realm.settings.secondFactor.trustDevice)
    return undefined;
  if (isBehind(trust.epochs.user, user.epoch) || isBehind(trust.epochs.realm, realm.epoch)) return undefined;
  return (await isSpent(records, trust.id)) ? undefined : trust.id;
}

export async function distrustDevice(transaction: Transaction, id: string): Promise<void> {
  await spend(transaction, id, transaction.now + MAX_DEVICE_TRUST);
}
