/** Keeps what a `PUT` has declared of a realm. */
import type { RealmDeclaration } from '../../config/declaration.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Sealer } from '../../crypto/sealer.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { declarationKind, type RealmSource } from '../kinds/realm-record.js';
import { storedSealer } from '../kinds/stored-seals.js';

function sealer(masterKey: MasterKey): Sealer<RealmDeclaration> {
  return storedSealer(masterKey, 'realm declaration');
}

export function keepDeclaration(
  transaction: Transaction,
  masterKey: MasterKey,
  id: string,
  own: RealmDeclaration,
): void {
  transaction.create(declarationKind, id, { sealed: sealer(masterKey).seal(transaction.realm, { ...own, users: [] }) });
}

export async function forgetDeclaration(transaction: Transaction, source: RealmSource | undefined): Promise<void> {
  if (source?.by === 'api') await transaction.delete(declarationKind, source.declaration);
}

/** Nothing if a later `PUT` has replaced it, or it has not arrived from another site yet. */
export async function keptDeclaration(
  store: RealmStore,
  masterKey: MasterKey,
  id: string,
): Promise<RealmDeclaration | undefined> {
  const record = await store.get(declarationKind, id);
  return record && sealer(masterKey).open(store.realm, record.sealed);
}
