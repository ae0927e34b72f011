import { DAY } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { PeriodicWork, Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { keyKind } from '../kinds/signing-keys.js';
import { once, type Repeatable, spend } from '../limits/receipts.js';
import { type PlainSettings, plainSettings } from '../resources/realm-settings.js';
import { tokenHorizon } from '../revocations/revocations.js';
import { addKey, algorithmsInUse, generateKey, type KeyInfo, KeyRing } from './signing-keys.js';

/** Longer than apps cache the published keys. */
const LEAD = DAY;
const REALMS_PER_ROUND = 100;
/** Every gateway holds them all, and each RSA key costs a certificate, and an attempt at each encrypted assertion. */
const MAX_PUBLISHED_KEYS = 40;

/** The realm whose keys change. */
interface KeyOwner {
  name: string;
  settings: PlainSettings;
  keys: KeyRing;
  masterKey: MasterKey;
  store: RealmStore;
}

async function deleteRetired(transaction: Transaction, { keys }: KeyRing): Promise<void> {
  for (const { kid, retiresAt = Infinity } of keys) {
    if (retiresAt <= transaction.now) await transaction.delete(keyKind, kid);
  }
}

/** Publishes a successor for each key in use. They sign after `lead`, which gives apps time to fetch them. */
export async function rotateKeys(realm: KeyOwner, lead: number, repeatable?: Repeatable): Promise<void> {
  const algorithms = await algorithmsInUse(realm.store, realm.settings);
  await realm.store.transact((transaction) =>
    once(realm, transaction, repeatable, async () => {
      if (realm.keys.published(transaction.now).length + algorithms.length > MAX_PUBLISHED_KEYS) {
        const message = `A realm publishes at most ${MAX_PUBLISHED_KEYS} keys. Withdraw some first.`;
        throw new Failure('conflict', 'too_many_keys', message);
      }
      for (const algorithm of algorithms) {
        await addKey(transaction, realm.masterKey, await generateKey(realm.name, algorithm), transaction.now + lead);
      }
      await deleteRetired(transaction, realm.keys);
      return '';
    }),
  );
}

async function rotateIfOld(masterKey: MasterKey, shard: Store, record: RealmRecord): Promise<void> {
  const settings = plainSettings(record);
  const store = shard.realm(record.id);
  const ring = new KeyRing(record.id, masterKey, await store.find(keyKind), tokenHorizon(record), store.peers);
  const isOld = ({ signsFrom }: KeyInfo): boolean =>
    signsFrom + (settings.tokens.keyRotation ?? Infinity) - LEAD <= store.now;
  if (!ring.keys.some(isOld)) return;
  const newest = (await algorithmsInUse(store, settings)).flatMap(
    (algorithm) => ring.keys.find((key) => key.algorithm === algorithm) ?? [],
  );
  for (const { kid, algorithm } of newest.filter(isOld)) {
    const successor = await generateKey(record.id, algorithm);
    await store.transact(async (transaction) => {
      // A node may get the lease back after another has done this.
      if (!(await spend(transaction, `successor of ${kid}`, transaction.now + 2 * LEAD))) return;
      await addKey(transaction, masterKey, successor, transaction.now + LEAD);
      await deleteRetired(transaction, ring);
    }, shard.lease);
  }
}

/** Gives one shard's periodic work. Each round looks at the next few of the realms that set `keyRotation`. */
export function keyRotation(masterKey: MasterKey): PeriodicWork {
  let after: string | undefined;
  return async (shard) => {
    const { items: records, isLast } = await shard.realmPage(realmKind, {
      containing: '"keyRotation":',
      after,
      limit: REALMS_PER_ROUND,
    });
    after = isLast ? undefined : records.at(-1)?.id;
    if (records.length === 0 || !(await shard.lease.commit([]))) return;
    for (const record of records) await rotateIfOld(masterKey, shard, record);
  };
}

/** For a key that has leaked: every token that it signed stops passing at once. */
export async function withdrawKey(realm: KeyOwner, kid: string): Promise<void> {
  const { now } = realm.store;
  const key = realm.keys.keys.find((candidate) => candidate.kid === kid);
  if (!key) throw new Failure('not-found', 'unknown_key', 'The realm has no such key.');
  const isInUse = (await algorithmsInUse(realm.store, realm.settings)).includes(key.algorithm);
  const due = realm.keys.keys.find(({ algorithm, signsFrom }) => algorithm === key.algorithm && signsFrom <= now);
  if (isInUse && (due ?? realm.keys.current(key.algorithm, now)) === key) {
    throw new Failure('conflict', 'key_in_use', 'This key is signing. Rotate with "signsIn": "0s" first.');
  }
  await realm.store.transact(async (transaction) => {
    // A key that has signed stays as a record, because it dates the retirement of the one before it.
    if (key.signsFrom > now) await transaction.delete(keyKind, kid);
    else await transaction.patch(keyKind, kid, { withdrawn: true });
  });
}
