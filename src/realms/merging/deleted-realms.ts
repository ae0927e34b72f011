/** The site that deleted a realm could not remove the records that it had not heard of. See `kinds/eras.ts`. */
import { sql } from '../../store/engines/sql.js';
import type { Kind, State } from '../../store/records/kind.js';
import type { Store } from '../../store/store.js';
import { rowPages } from '../../store/tables.js';
import type { Transaction } from '../../store/transaction.js';
import { firstLifeOfEra } from '../kinds/eras.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import { CONTENT_KINDS, removeContent } from '../setup/deletion-steps.js';

export const CLEAR_DELETED_REALM_JOB = 'clear-deleted-realm';
/** A merge removes about this many itself, keys and users first. More would hold up the other realms' changes. */
const REMOVED_BY_MERGE = 2000;

type Remains = { kind: Kind; id: string }[];

/** The records from before `firstLife`, a page at a time. */
async function* remainsOf({ engine }: Store, realm: string, firstLife: number): AsyncGenerator<Remains> {
  for (const kind of CONTENT_KINDS) {
    for await (const rows of rowPages(engine, kind.table, realm, sql`deleted = 0`)) {
      const old = rows.filter(({ fields }) => ((JSON.parse(fields as string) as State).lives ?? 0) < firstLife);
      if (old.length > 0) yield old.map(({ id }) => ({ kind, id }));
    }
  }
}

async function remove(transaction: Transaction, remains: Remains, firstLife: number): Promise<void> {
  const removeIfOld = async ({ kind, id }: Remains[number]): Promise<void> => {
    const record = await transaction.get(kind, id);
    if (record && (await transaction.lifeOf(kind, id)) < firstLife) await removeContent(transaction, kind, record);
  };
  await Promise.all(remains.map(removeIfOld));
}

async function firstLifeIn(transaction: Transaction): Promise<number> {
  return firstLifeOfEra(await transaction.lifeOf(realmKind, transaction.realm));
}

/** The first step after a merge. Those that follow see nothing of an earlier era. */
export async function clearDeletedRealm({
  transaction,
  shard,
}: {
  transaction: Transaction;
  shard: Store;
}): Promise<void> {
  const { realm } = transaction;
  const firstLife = await firstLifeIn(transaction);
  if (firstLife === 0) return;
  const [change] = transaction.changes(realmKind);
  const arrived = CONTENT_KINDS.flatMap((kind) => transaction.changes(kind).map(({ id }) => ({ kind, id })));
  transaction.beginLivesAt(firstLife);
  await remove(transaction, arrived, firstLife);
  if (!change) return;

  const isNewEra = change.formerLife < firstLife;
  if (isNewEra) await shard.jobs.discard(realm);
  // While the other site is still deleting, most of what is here is about to go anyway.
  if (isDeleting(change.after) || !(isNewEra || isDeleting(change.before))) return;
  transaction.enqueue({ type: CLEAR_DELETED_REALM_JOB, key: `${firstLife}/${transaction.now}`, payload: null });
  let removed = 0;
  for await (const remains of remainsOf(shard, realm, firstLife)) {
    await remove(transaction, remains, firstLife);
    removed += remains.length;
    if (removed >= REMOVED_BY_MERGE) break;
  }
}

/** The job, for what the merge left, and for what a request that was in flight wrote afterwards. */
export async function clearRestOfDeletedRealm(shard: Store, realm: string): Promise<void> {
  const store = shard.realm(realm);
  const firstLife = await store.dryRun(firstLifeIn);
  for await (const remains of remainsOf(shard, realm, firstLife)) {
    await store.transact(async (transaction) => {
      transaction.isSummarised = true;
      await remove(transaction, remains, firstLife);
    });
  }
}
