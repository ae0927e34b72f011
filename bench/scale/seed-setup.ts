/** Fills realms through the store's own write path, with copies of records that the API made. */
import { MasterKey } from '../../src/crypto/master-key.js';
import { derivedId, Secret } from '../../src/crypto/secret.js';
import { conversionsWith } from '../../src/realms/conversions/all.js';
import { type ResourceRecord, resourceId, resourceKind } from '../../src/realms/kinds/resources.js';
import { userKind } from '../../src/realms/kinds/users.js';
import { firstKey } from '../../src/realms/resources/resource-keys.js';
import { keepTotals } from '../../src/realms/resources/totals.js';
import type { RealmStore } from '../../src/store/realm-store.js';
import { type Location, Store } from '../../src/store/store.js';
import type { Transaction } from '../../src/store/transaction.js';
import { createLog } from '../../src/telemetry/log.js';
import { SECRETS } from '../../test/support/command.js';

const BATCH = 1000;

export const nameOf = (number: number): string => `item-${number}`;

export function openStore(location: Location): Promise<Store> {
  const masterKey = new MasterKey(new Secret(SECRETS.BALLAST_SECRET));
  return Store.open({ location, masterKey, conversions: conversionsWith(masterKey), log: createLog('silent') });
}

async function inBatches(
  store: RealmStore,
  [from, to]: [number, number],
  add: (transaction: Transaction, number: number) => void,
): Promise<void> {
  for (let start = from; start < to; start += BATCH) {
    await store.transact(async (transaction) => {
      for (let number = start; number < Math.min(start + BATCH, to); number++) add(transaction, number);
      await keepTotals(transaction);
    });
  }
}

/** Copies number 0 until there are `count`. */
export async function seedResources(store: RealmStore, kind: string, count: number): Promise<void> {
  const idOf = (number: number): string => resourceId(kind, firstKey(nameOf(number)));
  const { edited, editedMembers } = (await store.get(resourceKind, idOf(0))) as ResourceRecord;
  await inBatches(store, [1, count], (transaction, number) =>
    transaction.create(resourceKind, idOf(number), {
      identity: { name: nameOf(number) },
      uid: derivedId('benchmark', idOf(number)),
      edited,
      editedMembers: editedMembers.length > 0 ? { add: editedMembers } : undefined,
    }),
  );
}

/** @param holders For each role, how many users get it. They lie all over the set. */
export async function seedHolders(store: RealmStore, count: number, holders: Map<string, number>): Promise<void> {
  await inBatches(store, [0, count], (transaction, number) => {
    const held = [...holders].filter(([, size], index) => ((number + index) * size) % count < size);
    transaction.create(userKind, derivedId('benchmark', String(number)), {
      username: nameOf(number),
      enabled: true,
      createdAt: transaction.now,
      roles: { add: held.map(([role]) => firstKey(role)) },
    });
  });
}
