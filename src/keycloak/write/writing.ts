import { type Settings, settingsResource } from '../../config/resources/settings.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { RealmRecord } from '../../realms/kinds/realm-record.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { Resources } from '../../realms/resources/resources.js';
import type { Transaction } from '../../store/transaction.js';
import { Notices } from '../notices.js';
import type { RealmPlan } from '../plan/plan.js';
import { Counterparts } from './counterparts.js';

type Counts = Record<'users' | 'clients' | 'roles' | 'groups' | 'keys', number>;

export interface Tally {
  added: Counts & { factors: number; links: number; secrets: number };
  /** In Ballast already, or deleted there, and left as they are. */
  present: Counts;
}

/** One attempt at one transaction. It starts afresh if another writer makes the transaction run again. */
export interface Writing extends Tally {
  transaction: Transaction;
  resources: Resources;
  plan: RealmPlan;
  counterparts: Counterparts;
  masterKey: MasterKey;
  notices: Notices;
  /** The ids of the factors that it has added. */
  factorIds: string[];
}

/** A realm's settings, with its own record. */
export type RealmResource = Resource<Settings> & { record: RealmRecord };

export async function realmIn(resources: Resources): Promise<RealmResource | undefined> {
  return (await resources.find(settingsResource)) as RealmResource | undefined;
}

export function emptyTally(): Tally {
  const none = { users: 0, clients: 0, roles: 0, groups: 0, keys: 0 };
  return { added: { ...none, factors: 0, links: 0, secrets: 0 }, present: none };
}

/** @param known Left out: they are looked up, which reads all of the realm's resources. */
export async function startWriting(
  transaction: Transaction,
  plan: RealmPlan,
  masterKey: MasterKey,
  known?: Counterparts,
): Promise<Writing> {
  const resources = Resources.of(transaction, masterKey);
  return {
    transaction,
    resources,
    plan,
    counterparts: known ?? (await Counterparts.find(resources, plan)),
    masterKey,
    notices: new Notices(),
    factorIds: [],
    ...emptyTally(),
  };
}

/** Takes over what an attempt did, once it has committed. */
export function account(total: Tally, { plan, notices, factorIds, added, present }: Writing): void {
  for (const key of Object.keys(added) as (keyof Tally['added'])[]) total.added[key] += added[key];
  for (const key of Object.keys(present) as (keyof Counts)[]) total.present[key] += present[key];
  plan.log.add(notices.entries);
  for (const id of factorIds) plan.roster.claimFactor(id);
}
