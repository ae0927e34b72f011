/** The steps that bring one realm to its declaration. A dry run runs the same transaction without committing it. */
import { isDeepStrictEqual } from 'node:util';
import { ALGORITHMS, type RealmDeclaration, type Template } from '../../config/realm.js';
import type { Actor } from '../../store/actor.js';
import type { RealmStore } from '../../store/realm-store.js';
import { total } from '../../store/records/fields.js';
import type { Fields, Kind, View } from '../../store/records/kind.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { newPasswordHash } from '../credentials/passwords.js';
import { groupKind, keyKind, type RealmRecord, type RealmSource, realmKind, roleKind } from '../kinds/setup.js';
import type { Realms } from '../realms.js';
import { RoleGraph } from '../roles.js';
import { realmSettings } from '../settings.js';
import { algorithmsWithKey } from '../tokens/keys.js';
import { scheduleRecheck } from '../users/recheck-schedule.js';
import { type Applying, applyClients, applyGroups, applyRoles, applySettings } from './apply.js';
import { type Change, changesIn } from './changes.js';
import { clearRemains, halfDeleted, isDeleting } from './delete-realm.js';
import { completeSetup } from './provision.js';
import { dropHolders, type Pruned, prune } from './prune.js';
import { dueSeeds, plant, type Seed, type SeedRules } from './seed-users.js';

export interface Wanted {
  name: string;
  /** With its template. Without one, an imported realm goes back to its imported settings. */
  declaration: RealmDeclaration | undefined;
  source: RealmSource;
  /** The part that goes over the API's changes. Left out: all of it. */
  overruling?: Template | undefined;
  actor?: Actor | undefined;
  /** Throws if the realm, as the transaction finds it, is not this source's to change. */
  check?(before: RealmRecord | undefined): void;
}

export interface Manner {
  dryRun?: boolean | undefined;
  prune?: boolean | undefined;
  progress?(text: string): void;
}

/** Something that an operator should know, or see to. */
export interface Note {
  message: string;
  username?: string;
}

export interface Outcome {
  shard: string;
  changes: Change[];
  notes: Note[];
}

interface Job extends Wanted {
  realms: Realms;
  store: RealmStore;
  manner: Manner;
  /** What `clearRemains` gave. */
  cleared: number | undefined;
}

interface Setup {
  changes: Change[];
  pruned: Pruned | undefined;
  seeds: Seed[];
  rules: SeedRules;
}

async function shardFor({ shards }: Realms, { name, declaration }: Wanted, { dryRun }: Manner): Promise<Store> {
  if (!dryRun) return shards.homeFor(name, declaration?.shard);
  return (await shards.find(name))?.shard ?? shards.firstChoice(name, declaration?.shard);
}

/** As the transaction will leave them. */
async function recordsAfter<Own extends Fields>(
  { store, transaction }: Applying,
  kind: Kind<Own>,
): Promise<View<Own>[]> {
  const records = new Map<string, View<Own> | undefined>((await store.find(kind)).map((record) => [record.id, record]));
  for (const { id, after } of transaction.changes(kind)) records.set(id, after);
  return [...records.values()].filter((record) => record !== undefined);
}

async function writeSetup(job: Job, transaction: Transaction, isDryRun: boolean): Promise<Setup> {
  const { name, declaration, store, manner } = job;
  const { masterKey } = job.realms;
  const before = await transaction.get(realmKind, name);
  const isReborn = isDeleting(before);
  if (isReborn && !manner.dryRun && total(before.deletions) !== job.cleared) throw halfDeleted(name);
  job.check?.(isReborn ? undefined : before);

  const { deletions } = await transaction.patch(realmKind, name, {});
  const seeds = await dueSeeds(transaction, total(deletions), declaration?.users ?? []);
  const source =
    job.source.by === 'file' && seeds.length > 0 ? { ...job.source, owesUsers: true as const } : job.source;
  const applying = { store, transaction, masterKey, declaration, source, overruling: job.overruling ?? declaration };

  const realm = await applySettings(applying);
  await scheduleRecheck(transaction, masterKey);
  await applyRoles(applying);
  await applyGroups(applying);
  const clients = await applyClients(applying);
  // Making a key is slow, and no diff shows it.
  const algorithms = isDryRun ? [...ALGORITHMS] : algorithmsWithKey(await store.find(keyKind));
  await completeSetup(transaction, masterKey, { realm, clients, algorithms });
  const pruned = manner.prune ? await prune(applying) : undefined;

  const roleGraph =
    seeds.length > 0
      ? new RoleGraph(await recordsAfter(applying, roleKind), await recordsAfter(applying, groupKind))
      : new RoleGraph([], []);
  const rules = { settings: realmSettings(realm), roleGraph };
  return { changes: changesIn(transaction, masterKey), pruned, seeds, rules };
}

/** One user who cannot be made does not stop the others. */
async function seedEach(
  { changes, seeds }: Setup,
  make: (seed: Seed) => Promise<boolean>,
): Promise<Omit<Outcome, 'shard'>> {
  const outcome: Omit<Outcome, 'shard'> = { changes: [...changes], notes: [] };
  for (const seed of seeds) {
    const { username } = seed;
    try {
      if (await make(seed)) outcome.changes.push({ kind: 'user', name: username, action: 'added', settings: [] });
    } catch (error) {
      if (!(error instanceof Failure) || error.kind !== 'conflict') throw error;
      outcome.notes.push({ message: `The user ${username} cannot be made. ${error.message}`, username });
    }
  }
  return outcome;
}

function dryRunDeclaration(job: Job): Promise<Omit<Outcome, 'shard'>> {
  return job.store.dryRun(async (transaction) => {
    const setup = await writeSetup(job, transaction, true);
    return seedEach(setup, (seed) => plant(transaction, setup.rules, seed));
  });
}

async function commit(job: Job): Promise<Omit<Outcome, 'shard'>> {
  const { realms, name, store, source, manner } = job;
  const drop = async ({ pruned }: Setup): Promise<void> =>
    pruned && dropHolders(store, pruned, (read) => manner.progress?.(`${name}: looked through ${read} users`));

  // Holders go first, so that an interruption leaves the role to be pruned again. Then those who got it meanwhile.
  if (manner.prune) await drop(await store.dryRun((transaction) => writeSetup(job, transaction, true)));
  const setup = await store.transact((transaction) => writeSetup(job, transaction, false));
  await drop(setup);

  const outcome = await seedEach(setup, async (seed) => {
    // It finds a conflict before the slow hash does.
    await store.dryRun((transaction) => plant(transaction, setup.rules, seed));
    const hash = seed.password === undefined ? undefined : await newPasswordHash(await realms.get(name), seed.password);
    return store.transact((transaction) => plant(transaction, setup.rules, seed, hash));
  });
  if (setup.seeds.length > 0 && outcome.notes.length === 0) {
    await store.transact(async (transaction) => {
      const current = (await transaction.get(realmKind, name))?.source;
      const isOwn = isDeepStrictEqual(current, { ...source, owesUsers: true });
      if (isOwn) await transaction.patch(realmKind, name, { source });
    });
  }
  return outcome;
}

/** The setup is one transaction, and each user another. Doing it again writes nothing. */
export async function declare(realms: Realms, wanted: Wanted, manner: Manner = {}): Promise<Outcome> {
  const shard = await shardFor(realms, wanted, manner);
  const cleared = manner.dryRun ? undefined : await clearRemains(shard, wanted.name);
  const job = { ...wanted, realms, store: shard.realm(wanted.name).as(wanted.actor), manner, cleared };
  return { shard: shard.name, ...(await (manner.dryRun ? dryRunDeclaration(job) : commit(job))) };
}
