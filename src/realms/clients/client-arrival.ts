import { clientResource } from '../../config/resources/client.js';
import { requireArrived } from '../../sites/require-arrived.js';
import type { Records } from '../../store/realm-store.js';
import { resourceId, resourceKind } from '../kinds/resources.js';
import { nextKey, previousKey } from '../resources/resource-keys.js';

/**
 * As `requireArrived`, for a client that a genuine token names and that was not found. Only the latest resource with
 * this id shows whether it was deleted, since the record of its epoch outlives it.
 */
export async function requireClientArrived(records: Records, id: string): Promise<void> {
  const { kind } = clientResource;
  const latestKey = previousKey(id, await nextKey(records, kind, id));
  await requireArrived(records, resourceKind, resourceId(kind, latestKey));
}
