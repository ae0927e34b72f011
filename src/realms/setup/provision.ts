import type { Algorithm } from '../../config/realm.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Transaction } from '../../store/transaction.js';
import { clientOf, ensureServiceAccount } from '../clients.js';
import { type ClientRecord, type RealmRecord, realmKind } from '../kinds/setup.js';
import { secretSettingsOf } from '../realm.js';
import { realmSettings } from '../settings.js';
import { addKey, algorithmsInUse, generateKey } from '../tokens/keys.js';
import { halfDeleted, isDeleting } from './delete-realm.js';

/**
 * The last step of writing a realm's setup, from the file or from an import. It adds what the setup implies:
 * service accounts, a key for each algorithm in use, and the longest life of a token.
 *
 * @param written.algorithms Those for which the realm has a key already.
 */
export async function completeSetup(
  transaction: Transaction,
  masterKey: MasterKey,
  written: { realm: RealmRecord; clients: ClientRecord[]; algorithms: Algorithm[] },
): Promise<void> {
  if (isDeleting(written.realm)) throw halfDeleted(written.realm.id);
  const settings = realmSettings(written.realm);
  for (const client of written.clients) await ensureServiceAccount(transaction, client);

  const uses = { settings, clients: written.clients.map(clientOf), ...secretSettingsOf(written.realm, masterKey) };
  for (const algorithm of algorithmsInUse(uses)) {
    if (written.algorithms.includes(algorithm)) continue;
    await addKey(transaction, masterKey, await generateKey(transaction.realm, algorithm), transaction.now);
  }

  const longestAccessTtl = written.clients.reduce(
    (longest, client) => Math.max(longest, clientOf(client).accessTtl ?? 0),
    settings.tokens.accessTtl,
  );
  if (longestAccessTtl > written.realm.longestAccessTtl) {
    await transaction.patch(realmKind, transaction.realm, { longestAccessTtl });
  }
}
