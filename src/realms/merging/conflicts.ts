/** The values that sites wrote concurrently, as an operator sees them. */

import { timestamp } from '../../config/values.js';
import { digest } from '../../crypto/secret.js';
import { type ConflictedQuery, findConflicted, type RecordKey } from '../../store/queries/conflicted.js';
import { inByteOrder, mapPage, mergePages } from '../../store/queries/page.js';
import type { Records } from '../../store/realm-store.js';
import type { RecordConflict } from '../../store/records/join.js';
import type { Kind } from '../../store/records/kind.js';
import { siteOf } from '../../store/records/register.js';
import type { Shards } from '../../store/shards/shards.js';
import type { Store } from '../../store/store.js';
import { Failure } from '../../telemetry/errors.js';
import { REPLICATED_KINDS } from '../kinds/all.js';
import { CLASHES } from '../kinds/merge-rules.js';
import { nameKind, userKind } from '../kinds/users.js';
import { namesOf } from '../users/names.js';

export const LISTED_KINDS = REPLICATED_KINDS.filter(({ listsConflicts }) => listsConflicts) as Kind[];
const PAGE_SIZE = 200;
const ID_LENGTH = 12;
const HIDDEN = '(hidden)';
const SECRET_KEYS = ['sealed', 'secretDigest', 'digest'];

export interface Conflict {
  /** It changes with the values, so nobody resolves what they have not seen. */
  id: string;
  realm: string;
  /** The table of its record. */
  kind: string;
  record: string;
  /** What people call the record. */
  name: string;
  field: string;
  /** Which server of a realm, or which member of a set. For a set, the values say whether it belongs. */
  member?: string | undefined;
  values: { site: string; at: string; value: unknown }[];
  /** What every site reads until the conflict is resolved. */
  holds: unknown;
  decidedBy: 'safe-side' | 'policy' | 'earliest-claim';
}

export function conflictId({ realm, table, id }: RecordKey, { field, member, entries }: RecordConflict): string {
  const writes = entries.map(({ writer, at }) => [writer, at]);
  const text = digest(JSON.stringify([realm, table, id, field, member, writes]));
  // In hex, since a leading dash would read as an option.
  return Buffer.from(text, 'base64url').toString('hex').slice(0, ID_LENGTH);
}

function withoutSecrets(field: string, value: unknown): unknown {
  if (field === 'password') return value && HIDDEN;
  return JSON.parse(
    JSON.stringify(value, (key, part) => (SECRET_KEYS.includes(key) && typeof part === 'string' ? HIDDEN : part)),
  );
}

/** A claim that a rename has left behind is nobody's, and may leave no conflict. */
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

async function describe(records: Records, key: RecordKey, found: RecordConflict): Promise<Conflict | undefined> {
  const isClaim = key.table === nameKind.table;
  const username = key.table === userKind.table ? (await records.get(userKind, key.id))?.username : undefined;
  const conflict = isClaim ? await withLiveClaims(records, key.id, found) : { ...found, name: username ?? key.id };
  if (!conflict) return undefined;
  const { field, member, entries, shown, isSafeSide, name } = conflict;
  return {
    id: conflictId(key, found),
    realm: key.realm,
    kind: key.table,
    record: key.id,
    name,
    field,
    member,
    values: entries.map(({ writer, at, value }) => ({
      site: siteOf(writer),
      at: timestamp(at),
      value: withoutSecrets(field, value),
    })),
    holds: withoutSecrets(field, shown),
    decidedBy: isClaim ? 'earliest-claim' : isSafeSide ? 'safe-side' : 'policy',
  };
}

export interface ConflictPage {
  items: Conflict[];
  /** Set if there may be more. */
  last: RecordKey | undefined;
  unavailableShards: string[];
}

/** The conflicts of up to `limit` records, or of fewer if they are large. */
export async function listConflicts(shards: Shards, query: ConflictedQuery): Promise<ConflictPage> {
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
      conflicts.map((one) => describe(shard.realm(key.realm), key, one)),
    ),
  );
  const last = isLast ? undefined : records.at(-1);
  return {
    items: described.filter((conflict) => conflict !== undefined),
    last: last && { realm: last.realm, table: last.table, id: last.id },
    unavailableShards: unavailable,
  };
}

/** Every conflict. It throws if a shard is down, since a list that lacks some would look like good news. */
export async function* allConflicts(shards: Shards, realm?: string): AsyncGenerator<Conflict> {
  let after: RecordKey | undefined;
  do {
    const page = await listConflicts(shards, { realm, after, limit: PAGE_SIZE });
    const [down] = page.unavailableShards;
    if (down) throw new Failure('unavailable', 'shard_unavailable', `The shard ${down} does not answer.`);
    yield* page.items;
    after = page.last;
  } while (after);
}
