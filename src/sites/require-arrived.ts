import type { Records } from '../store/realm-store.js';
import type { AnyKind, Kind } from '../store/records/kind.js';
import { Failure } from '../telemetry/errors.js';

/**
 * Call this when a genuine token names a record that was not found. With several sites the record may not have been
 * replicated yet, and treating it as deleted would make the client throw its token away. So this throws "try again",
 * unless there is a tombstone.
 */
export async function requireArrived(records: Records, kind: AnyKind, id: string): Promise<void> {
  if (records.peers.length === 0) return;
  if ((await records.knows(kind, id)) && !(await records.get(kind as Kind, id))) return;
  throw new Failure(
    'unavailable',
    'not_arrived',
    'This change was made at another site and has not been replicated here yet. Try again shortly.',
  );
}
