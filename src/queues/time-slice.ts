/** Awaiting a promise that is already settled lets no other request in, so a long loop must step aside by itself. */
import { performance } from 'node:perf_hooks';
import { setImmediate as nextIteration } from 'node:timers/promises';
import { batchesOf } from './batches.js';

const SLICE_MS = 10;
const BATCH = 500;

/** When the first call in this iteration of the event loop came. */
let busySince: number | undefined;

/** To be awaited in each round of a loop that may be long. It waits only once the loop has had its slice. */
export function endOfSlice(): Promise<void> | undefined {
  if (busySince !== undefined) return performance.now() - busySince > SLICE_MS ? nextIteration() : undefined;
  busySince = performance.now();
  setImmediate(() => {
    busySince = undefined;
  });
  return undefined;
}

/** As `Promise.all` over a `map`, for lists of any length. The calls of one batch begin together, so their reads can too. */
export async function mapInSlices<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const batch of batchesOf(items, BATCH)) {
    if (results.length > 0) await endOfSlice();
    results.push(...(await Promise.all(batch.map(work))));
  }
  return results;
}
