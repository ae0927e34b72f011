/**
 * Deletes a realm in three steps: it is closed in one write, emptied a batch at a time, and then its own record goes.
 * That record says so meanwhile, so anyone can carry on after an interruption.
 */

import { settingsResource } from '../../config/resources/settings.js';
import type { RealmStore } from '../../store/realm-store.js';
import { total } from '../../store/records/fields.js';
import type { Fields, Kind, View } from '../../store/records/kind.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { eventKind, tallyKind } from '../kinds/audit.js';
import { damagedRowKind } from '../kinds/damaged-rows.js';
import { firstLifeOfNextEra } from '../kinds/eras.js';
import { legacyKind, stashKind } from '../kinds/gateways.js';
import type { Layer } from '../kinds/layers.js';
import { declarationKind, isDeleting, type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { clientEpochKind, resourceKind, totalsKind } from '../kinds/resources.js';
import { scimGroupKind, scimMemberEntryKind, scimUserKind } from '../kinds/scim.js';
import {
  consentKind,
  deviceLoginKind,
  failureKind,
  grantKind,
  loginKind,
  receiptKind,
  revocationKind,
  sessionKind,
  throttleKind,
} from '../kinds/sessions.js';
import { keyKind } from '../kinds/signing-keys.js';
import { factorKind, identityKind, nameKind, userKind } from '../kinds/users.js';

const BATCH = 500;
/** Whoever began a deletion, `apply --prune` can finish it. */
const DELETING = { by: 'file', isDeleting: true } as const;

const DISABLED: Layer = { kind: settingsResource.kind, values: { enabled: false } };

/** Kinds with unique ids. Only an import uses such an id again. */
const UNIQUE_KINDS = [
  keyKind,
  userKind,
  resourceKind,
  declarationKind,
  factorKind,
  sessionKind,
  grantKind,
  consentKind,
  deviceLoginKind,
  loginKind,
  stashKind,
  eventKind,
  scimUserKind,
  scimGroupKind,
] as Kind[];
/** Kinds whose ids follow from names, which a later realm of this name may use too. */
const NAMED_KINDS = [
  nameKind,
  identityKind,
  clientEpochKind,
  totalsKind,
  damagedRowKind,
  failureKind,
  throttleKind,
  revocationKind,
  receiptKind,
  legacyKind,
  tallyKind,
  scimMemberEntryKind,
] as Kind[];

/** All that a realm holds besides its own record. */
export const CONTENT_KINDS = [...UNIQUE_KINDS, ...NAMED_KINDS];

export function halfDeleted(realm: string): Failure {
  const message = `The realm ${realm} is being deleted. "ballast realm delete" finishes that.`;
  return new Failure('conflict', 'realm_being_deleted', message);
}

/** Service accounts do not count. */
export async function hasUsers(store: RealmStore): Promise<boolean> {
  return (await store.find(userKind, { orderBy: 'username', limit: 1 })).length > 0;
}

/** Its epoch outlives it, and so ends its tokens and links for good. */
export async function closeRealm(transaction: Transaction, record: RealmRecord): Promise<void> {
  await transaction.patch(realmKind, record.id, {
    source: DELETING,
    imported: null,
    declared: DISABLED,
    edited: null,
    declaredBy: null,
    uid: null,
    suspended: null,
    epoch: 1,
    deletions: 1,
  });
  await transaction.skipToLife(
    realmKind,
    record.id,
    firstLifeOfNextEra(await transaction.lifeOf(realmKind, record.id)),
  );
}

/** A signing key may come again with an import, unless it was withdrawn. */
function mayComeAgain(kind: Kind, record: View<Fields>): boolean {
  if (kind.table === keyKind.table) return !record.withdrawn;
  return NAMED_KINDS.includes(kind) || record.serviceAccountOf !== undefined;
}

export function removeContent(transaction: Transaction, kind: Kind, record: View<Fields>): Promise<void> {
  return transaction.delete(kind, record.id, { freesId: mayComeAgain(kind, record) });
}

/** Gives the ids of the batch, or nothing if the realm has been declared again. */
async function removeBatch(store: RealmStore, kind: Kind, after: string | undefined): Promise<string[] | undefined> {
  return store.transact(async (transaction) => {
    if (!isDeleting(await transaction.get(realmKind, store.realm))) return undefined;
    const { items: records } = await store.page(kind, { after, limit: BATCH });
    // The write keeps this batch out of the realm's next life, and tells the audit log to record nothing of it.
    if (records.length > 0) await transaction.patch(realmKind, store.realm, { source: DELETING });
    await Promise.all(records.map((record) => removeContent(transaction, kind, record)));
    return records.map(({ id }) => id);
  });
}

async function empty(shard: Store, realm: string, progress: (deleted: number) => void): Promise<void> {
  const store = shard.realm(realm);
  await shard.jobs.discard(realm);
  let deleted = 0;
  for (const kind of CONTENT_KINDS) {
    let after: string | undefined;
    do {
      const ids = await removeBatch(store, kind, after);
      if (!ids) return;
      after = ids.at(-1);
      deleted += ids.length;
      progress(deleted);
    } while (after !== undefined);
  }
}

/** For a realm that is closed. */
export async function finishDeletion(shard: Store, realm: string, progress: (deleted: number) => void): Promise<void> {
  await empty(shard, realm, progress);
  await shard.realm(realm).transact(async (transaction) => {
    if (isDeleting(await transaction.get(realmKind, realm)))
      await transaction.delete(realmKind, realm, { freesId: true });
  });
}

/**
 * Comes before a name is declared. It removes what an interrupted deletion left, and what a request that was in flight
 * wrote after a finished one. Gives the number of the deletion whose remains are gone, if there was one.
 */
export async function clearRemains(shard: Store, realm: string): Promise<number | undefined> {
  const store = shard.realm(realm);
  const recordOf = (transaction: Transaction): Promise<RealmRecord> => transaction.patch(realmKind, realm, {});
  // The deletion freed the id, so a patch revives the record, which shows what its tombstone kept.
  if (total((await store.dryRun(recordOf)).deletions) === 0) return undefined;
  const record = await store.transact(
    async (transaction) =>
      (await transaction.get(realmKind, realm)) ??
      transaction.patch(realmKind, realm, { source: DELETING, declared: DISABLED }),
  );
  if (!isDeleting(record)) return undefined;
  await empty(shard, realm, () => {});
  return total(record.deletions);
}

/** As `clearRemains`, for an import. It leaves alone a deletion that was cut off, which the import then refuses. */
export async function clearRemainsOfDeleted(shard: Store, realm: string): Promise<void> {
  if (await shard.realm(realm).get(realmKind, realm)) return;
  if ((await clearRemains(shard, realm)) !== undefined) await finishDeletion(shard, realm, () => {});
}

/** For work that takes many transactions. None of them may land in a deleted realm, or in the next one of its name. */
export async function requireUndeleted(transaction: Transaction, { id, deletions }: RealmRecord): Promise<void> {
  await transaction.hold(realmKind, id);
  if (total(await transaction.counts(realmKind, id, 'deletions')) === total(deletions)) return;
  throw new Failure('conflict', 'realm_deleted', `The realm ${id} was deleted meanwhile.`);
}
