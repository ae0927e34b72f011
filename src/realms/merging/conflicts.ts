/** The values that sites wrote concurrently, as an operator sees them. */

import { timestamp } from '../../config/values.js';
import { digest } from '../../crypto/secret.js';
import { type ConflictedQuery, findConflicted, type RecordKey } from '../../store/queries/conflicted.js';
import { inByteOrder, mapPage, mergePages } from '../../store/queries/page.js';
import type { Records } from '../../store/realm-store.js';
import type { RecordConflict } from '../../store/records/join.js';
import type { Kind } from '../../store/records/kind.js';
import { siteOf } from '../../store/records/register.js';
import type { Store } from '../../store/store.js';
import { Failure } from '../../telemetry/errors.js';
import { REPLICATED_KINDS } from '../kinds/all.js';
import { CLASHES, nameKind, userKind } from '../kinds/users.js';
import type { Realms } from '../registry/realms.js';
import { Resources } from '../resources/resources.js';
import { namesOf } from '../users/names.js';
import { type ConflictSubject, showValue, subjectOf } from './conflict-wording.js';

export const LISTED_KINDS = REPLICATED_KINDS.filter(({ listsConflicts }) => listsConflicts) as Kind[];
const PAGE_SIZE = 200;
const ID_LENGTH = 12;

type Place = Pick<Realms, 'shards' | 'masterKey'>;

export interface Conflict extends ConflictSubject {
  /** It changes with the values, so nobody resolves what they have not seen. */
  id: string;
  realm: string;
  values: { site: string; at: string; value: unknown }[];
  /** What every site reads until the conflict is resolved. */
  holds: unknown;
  decidedBy: 'safe-side' | 'policy' | 'earliest-claim';
}

/** A conflict, and the stored record that holds it. */
export interface Found {
  conflict: Conflict;
  key: RecordKey;
}

export function conflictId({ realm, table, id }: RecordKey, { field, member, entries }: RecordConflict): string {
  const writes = entries.map(({ writer, at }) => [writer, at]);
  const text = digest(JSON.stringify([realm, table, id, field, member, writes]));
  // In hex, since a leading dash would read as an option.
  return Buffer.from(text, 'base64url').toString('hex').slice(0, ID_LENGTH);
}

/** Leaves out the claims of users who no longer have the name. Gives nothing if the rest are no conflict. */
export async function withLiveClaims(
  records: Records,
  nameId: string,
  conflict: RecordConflict,
): Promise<(RecordConflict & { name: string }) | undefined> {
  const part = conflict.field === 'asUsername' ? 'username' : 'email';
  const users = await Promise.all(conflict.entries.map(({ value }) => records.get(userKind, value as string)));
  const names = users
    .map((user) => user && namesOf(user)[part])
    .map((name) => (name && digest(name) === nameId ? name : undefined));
  const entries = conflict.entries.filter((_, index) => names[index] !== undefined);
  if (!CLASHES[conflict.field as keyof typeof CLASHES](entries)) return undefined;
  return { ...conflict, entries, shown: entries[0]?.value, name: names.find(Boolean) as string };
}

async function describe(resources: Resources, key: RecordKey, stored: RecordConflict): Promise<Found[]> {
  const isClaim = key.table === nameKind.table;
  const claim = isClaim ? await withLiveClaims(resources.transaction, key.id, stored) : undefined;
  if (isClaim && !claim) return [];
  const { field, entries, shown, isSafeSide } = claim ?? stored;
  const values = await Promise.all(
    entries.map(async ({ writer, at, value }) => ({
      site: siteOf(writer),
      at: timestamp(at),
      value: await showValue(resources, key, field, value),
    })),
  );
  const conflict: Conflict = {
    id: conflictId(key, stored),
    realm: key.realm,
    ...(await subjectOf(resources, key, stored)),
    ...(claim && { name: claim.name }),
    values,
    holds: await showValue(resources, key, field, shown),
    decidedBy: isClaim ? 'earliest-claim' : isSafeSide ? 'safe-side' : 'policy',
  };
  return [{ conflict, key }];
}

export interface ConflictPage {
  items: Found[];
  /** Set if there may be more. */
  last: RecordKey | undefined;
  unavailableShards: string[];
}

/** The conflicts of up to `limit` records, or of fewer if they are large. */
export async function listConflicts({ shards, masterKey }: Place, query: ConflictedQuery): Promise<ConflictPage> {
  const { items: pages, unavailable } = await shards.gather(async (shard: Store) => [
    mapPage(await findConflicted(shard, LISTED_KINDS, query), (record) => ({ ...record, shard })),
  ]);
  const { items: records, isLast } = mergePages(
    pages,
    (a, b) => inByteOrder(a.realm, b.realm) || inByteOrder(a.table, b.table) || inByteOrder(a.id, b.id),
    query.limit,
  );
  const described = await Promise.all(
    records.flatMap(({ shard, conflicts, ...key }) =>
      conflicts.map((one) =>
        shard.realm(key.realm).dryRun((transaction) => describe(Resources.of(transaction, masterKey), key, one)),
      ),
    ),
  );
  const last = isLast ? undefined : records.at(-1);
  return {
    items: described.flat(),
    last: last && { realm: last.realm, table: last.table, id: last.id },
    unavailableShards: unavailable,
  };
}

/** Every conflict. It throws if a shard is down, since a list that lacks some would look like good news. */
export async function* allConflicts(realms: Place, realm?: string): AsyncGenerator<Found> {
  let after: RecordKey | undefined;
  do {
    const page = await listConflicts(realms, { realm, after, limit: PAGE_SIZE });
    const [down] = page.unavailableShards;
    if (down) throw new Failure('unavailable', 'shard_unavailable', `The shard ${down} does not answer.`);
    yield* page.items;
    after = page.last;
  } while (after);
}
