import type { Delegate } from '../../config/delegate.js';
import type { IdentityProvider } from '../../config/identity-provider.js';
import { type LdapDelegate, recheckInterval } from '../../config/ldap.js';
import type { ResourceDefinition } from '../../config/resources/definition.js';
import { delegateResource } from '../../config/resources/delegate.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { DAY } from '../../config/values.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { everyPage } from '../../store/queries/page.js';
import type { PeriodicWork, Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { isUnavailable } from '../../telemetry/errors.js';
import { realmKind } from '../kinds/realm-record.js';
import { kindIn, type ResourceRecord, resourceId, resourceKind } from '../kinds/resources.js';
import { openResource } from '../resources/open-resource.js';
import { Resources } from '../resources/resources.js';
import { delegateTerm, mustVouch, providerTerm, roundInterval } from './vouching.js';

export const RECHECK_JOB = 'recheck-directory';
/** The payload of a round for the systems that cannot be searched. That of a directory's round is `null`. */
export const VOUCHING = 'vouching';
const REALMS_PER_STEP = 50;
const PROVIDERS_PER_PAGE = 100;

/** The other systems that know a realm's users. */
interface Systems {
  delegate: Delegate | undefined;
  providers: IdentityProvider[];
}

export function isRechecked(delegate: Delegate | undefined): delegate is LdapDelegate {
  return delegate?.type === 'ldap' && delegate.bindDn !== undefined;
}

/** For each of the realm's systems that must vouch for its users again, how long its word holds. */
function termsOf({ delegate, providers }: Systems): number[] {
  const terms = providers.filter((provider) => mustVouch(provider)).map(providerTerm);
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

/** A realm may have thousands of providers, so it reads them by pages and keeps only the one with the shortest term. */
async function systemsOf(resources: Resources): Promise<Systems> {
  const query = { prefix: resourceId(providerResource.kind, ''), limit: PROVIDERS_PER_PAGE };
  const pages = everyPage<ResourceRecord>(async (last) => {
    const items = await resources.transaction.findStored(resourceKind, { ...query, after: last?.id });
    return { items, isLast: items.length < query.limit, bytes: 0 };
  });
  let shortest: IdentityProvider | undefined;
  for await (const page of pages) {
    for (const record of page) {
      // Only whether a rule gives any role matters here, so keys do for names.
      const { settings } = openResource(providerResource, record, resources.seal, (_kind, key) => key);
      if (mustVouch(settings) && (!shortest || providerTerm(settings) < providerTerm(shortest))) shortest = settings;
    }
  }
  return { delegate: (await resources.find(delegateResource))?.settings, providers: shortest ? [shortest] : [] };
}

function enqueueRounds(transaction: Transaction, systems: Systems): void {
  if (isRechecked(systems.delegate)) enqueueRound(transaction, null, recheckInterval(systems.delegate));
  const terms = termsOf(systems);
  if (terms.length > 0) enqueueRound(transaction, VOUCHING, roundInterval(Math.min(...terms)));
}

/** Enqueues the realm's next rounds. It reads the records, since a stale cache must not break their chains. */
export async function scheduleRecheck(transaction: Transaction, masterKey: MasterKey): Promise<void> {
  enqueueRounds(transaction, await systemsOf(Resources.of(transaction, masterKey)));
}

/** Starts the rounds for the systems that a transaction has written. The others have theirs already. */
export async function scheduleRechecksOfChanged(resources: Resources): Promise<void> {
  const changed = resources.transaction.changes(resourceKind).flatMap(({ after }) => after ?? []);
  const settingsOf = <Settings>(definition: ResourceDefinition<Settings>): Promise<Settings[]> => {
    const own = changed.filter(({ id }) => kindIn(id) === definition.kind);
    return Promise.all(own.map(async (record) => (await resources.open(definition, record)).settings));
  };
  const [delegate] = await settingsOf(delegateResource);
  enqueueRounds(resources.transaction, { delegate, providers: await settingsOf(providerResource) });
}

/** Keeps the rounds going after the realm's last provider is removed, until its users' terms have run out. */
export function scheduleVouching(transaction: Transaction): void {
  enqueueRound(transaction, VOUCHING, roundInterval(DAY));
}

function resume(shard: Store, realm: string, masterKey: MasterKey): Promise<void> {
  return shard.realm(realm).transact(async (transaction) => {
    const systems = await systemsOf(Resources.of(transaction, masterKey));
    enqueueRounds(transaction, systems);
    const terms = termsOf(systems);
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
    const records = await shard.realmRecords(realmKind, { after, limit: REALMS_PER_STEP });
    for (const record of records) {
      await resume(shard, record.id, masterKey).catch((error) => {
        // An outage passes, but a realm that cannot be read must not hold up those after it.
        if (!isUnavailable(error)) after = record.id;
        throw error;
      });
      after = record.id;
    }
    isDone = records.length < REALMS_PER_STEP;
  };
}
