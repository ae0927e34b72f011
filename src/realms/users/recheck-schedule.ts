import type { Delegate } from '../../config/delegate.js';
import { type LdapDelegate, recheckInterval } from '../../config/ldap.js';
import { DAY } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { PeriodicWork, Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { isUnavailable } from '../../telemetry/errors.js';
import { type RealmRecord, realmKind } from '../kinds/setup.js';
import { secretSettingsOf } from '../realm.js';
import type { SecretSettings } from '../sealed-settings.js';
import { delegateTerm, mustVouch, providerTerm, roundInterval } from './vouching.js';

export const RECHECK_JOB = 'recheck-directory';
/** The payload of a round for the systems that cannot be searched. That of a directory's round is `null`. */
export const VOUCHING = 'vouching';
const REALMS_PER_STEP = 50;

export function isRechecked(delegate: Delegate | undefined): delegate is LdapDelegate {
  return delegate?.type === 'ldap' && delegate.bindDn !== undefined;
}

/** Those of the realm's systems that must vouch again. */
function termsOf({ delegate, identityProviders = {} }: SecretSettings): number[] {
  const terms = Object.values(identityProviders)
    .filter((provider) => mustVouch(provider))
    .map(providerTerm);
  return isRechecked(delegate) || !delegate ? terms : [...terms, delegateTerm(delegate)];
}

/** The key is the time slot, so all nodes and restarts share one chain. */
function enqueueRound(
  transaction: Transaction,
  payload: typeof VOUCHING | null,
  interval: number,
  slotsAhead = 1,
): void {
  const slot = (Math.floor(transaction.now / interval) + slotsAhead) * interval;
  // A round for the current slot is due now. Dated from the slot's start, it would be reported as overdue.
  const runAt = Math.max(slot, transaction.now);
  transaction.enqueue({ type: RECHECK_JOB, key: `${payload ?? ''}${slot}`, payload, runAt });
}

/** Enqueues the realm's next rounds. It reads the record, since a stale cache must not break their chains. */
export async function scheduleRecheck(transaction: Transaction, masterKey: MasterKey): Promise<void> {
  const record = await transaction.get(realmKind, transaction.realm);
  const settings = record ? secretSettingsOf(record, masterKey) : {};
  if (isRechecked(settings.delegate)) enqueueRound(transaction, null, recheckInterval(settings.delegate));
  const terms = termsOf(settings);
  if (terms.length > 0) enqueueRound(transaction, VOUCHING, roundInterval(Math.min(...terms)));
}

/** For terms that outlast the realm's last provider. */
export function scheduleVouching(transaction: Transaction): void {
  enqueueRound(transaction, VOUCHING, roundInterval(DAY));
}

async function resume(shard: Store, record: RealmRecord, masterKey: MasterKey): Promise<void> {
  const settings = secretSettingsOf(record, masterKey);
  const terms = termsOf(settings);
  if (terms.length === 0 && !isRechecked(settings.delegate)) return;
  await shard.realm(record.id).transact(async (transaction) => {
    await scheduleRecheck(transaction, masterKey);
    if (terms.length > 0) enqueueRound(transaction, VOUCHING, roundInterval(Math.min(...terms)), 0);
  });
}

/**
 * Gives one shard's periodic work, which goes through its realms once. A realm may have no chain of rounds: it may be
 * from an earlier version, or one of its jobs may have been given up on.
 */
export function resumeRechecks(masterKey: MasterKey): PeriodicWork {
  let after: string | undefined;
  let isDone = false;
  return async (shard) => {
    if (isDone) return;
    const records = await shard.realmRecords(realmKind, { containing: '"sealed":', after, limit: REALMS_PER_STEP });
    for (const record of records) {
      await resume(shard, record, masterKey).catch((error) => {
        // An outage passes, but a realm that cannot be read must not hold up those after it.
        if (!isUnavailable(error)) after = record.id;
        throw error;
      });
      after = record.id;
    }
    isDone = records.length < REALMS_PER_STEP;
  };
}
