/** The transactions in which the API reads and changes a realm's resources. */
import type { Transaction } from '../../store/transaction.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import { inEditTurn } from '../limits/realm-turns.js';
import type { Realm } from '../realm.js';
import { unknownRealm } from '../registry/realms.js';
import { Resources } from '../resources/resources.js';
import { readTotals } from '../resources/totals.js';
import { admitAwaiting, newlyNamedGroups } from './awaited-groups.js';
import { completeSetup } from './complete-setup.js';
import { deletedBy, takeFromUsers } from './take-from-users.js';

type Work<Result> = (resources: Resources) => Promise<Result>;
type Place = Pick<Realm, 'store' | 'masterKey'>;

/** It reads the database and not the cache, so it shows a change that another node made a moment ago. */
export function readResources<Result>({ store, masterKey }: Place, work: Work<Result>): Promise<Result> {
  return store.dryRun((transaction) => work(Resources.of(transaction, masterKey)));
}

/** `work` runs again if any resource changes meanwhile. Whatever it deletes is taken from its users before this ends. */
export async function editResources<Result>({ store, masterKey }: Place, work: Work<Result>): Promise<Result> {
  async function edit(transaction: Transaction): Promise<{ result: Result; deleted: string[]; named: string[] }> {
    await readTotals(transaction);
    const record = await transaction.get(realmKind, store.realm);
    if (!record || isDeleting(record)) throw unknownRealm();
    const resources = Resources.of(transaction, masterKey);
    const result = await work(resources);
    await completeSetup(resources);
    return { result, deleted: deletedBy(transaction), named: await newlyNamedGroups(resources) };
  }
  const { result, deleted, named } = await inEditTurn(store.realm, () => store.transact(edit));
  for (const id of deleted) await takeFromUsers(store, id);
  await admitAwaiting(store, named);
  return result;
}
