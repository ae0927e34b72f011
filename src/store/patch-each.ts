import { batchesOf } from '../queues/batches.js';
import type { RealmStore } from './realm-store.js';
import type { Fields, Kind, Patch, View } from './records/kind.js';

export interface Pace {
  recordsPerCommit: number;
  /** Told after each page how many records have been read. */
  progress?: ((read: number) => void) | undefined;
}

/**
 * Reads every record of a kind, a page at a time, and patches those for which `patchOf` gives a patch. It asks again
 * inside the transaction, since a record may have changed since its page was read. Gives how many it picked out.
 */
export async function patchEach<Own extends Fields>(
  store: RealmStore,
  kind: Kind<Own>,
  patchOf: (record: View<Own>) => Patch<Own> | undefined,
  { recordsPerCommit, progress }: Pace,
): Promise<number> {
  let read = 0;
  let picked = 0;
  for await (const page of store.pages(kind)) {
    const due = page.filter(patchOf);
    for (const batch of batchesOf(due, recordsPerCommit)) {
      await store.transact(async (transaction) => {
        for (const record of await Promise.all(batch.map(({ id }) => transaction.get(kind, id)))) {
          const patch = record && patchOf(record);
          if (record && patch) await transaction.patch(kind, record.id, patch);
        }
      });
    }
    picked += due.length;
    read += page.length;
    progress?.(read);
  }
  return picked;
}
