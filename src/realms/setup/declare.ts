/** The steps that bring one realm to its declaration. A dry run runs the same transaction without committing it. */

import { isDeepStrictEqual } from 'node:util';
import type { RealmDeclaration } from '../../config/declaration.js';
import { ALGORITHMS } from '../../config/realm.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { groupResource } from '../../config/resources/group.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import type { Actor } from '../../store/actor.js';
import type { RealmStore } from '../../store/realm-store.js';
import { ifChanged, total } from '../../store/records/fields.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { newPasswordHash } from '../credentials/passwords.js';
import { requireUndamaged } from '../kinds/damaged-rows.js';
import { isDeleting, type RealmRecord, type RealmSource, realmKind } from '../kinds/realm-record.js';
import type { ResourceRecord } from '../kinds/resources.js';
import type { Realms } from '../registry/realms.js';
import { ResourceCache } from '../resources/collection.js';
import { changesIn, type DiffEntry } from '../resources/diff.js';
import { realmSettings } from '../resources/realm-settings.js';
import { Resources } from '../resources/resources.js';
import { readTotals } from '../resources/totals.js';
import { RoleGraph } from '../roles/role-graph.js';
import { applyDeclaration, type Put } from './apply-declaration.js';
import { completeSetup } from './complete-setup.js';
import { clearRemains, halfDeleted } from './deletion-steps.js';
import { forgetDeclaration, keepDeclaration } from './kept-declaration.js';
import { prune } from './prune.js';
import { dueSeeds, plant, type Seed, type SeedRules } from './seed-users.js';
import { deletedBy, takeFromUsers } from './take-from-users.js';

export interface Wanted {
  name: string;
  /** With its template. Without one, an imported realm goes back to its imported settings. */
  declaration: RealmDeclaration | undefined;
  source: RealmSource;
  put?: Put | undefined;
  actor?: Actor | undefined;
  /** Throws if the realm, as the transaction finds it, is not this source's to change. */
  check?(transaction: Transaction, before: RealmRecord | undefined): Promise<void> | void;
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
  changes: DiffEntry[];
  notes: Note[];
}

interface Job extends Wanted {
  realms: Realms;
  store: RealmStore;
  manner: Manner;
  /** What `clearRemains` gave. */
  cleared: number | undefined;
}

interface WrittenSetup {
  changes: DiffEntry[];
  /** The ids of the resources that it deletes. */
  deleted: string[];
  seeds: Seed[];
  rules: SeedRules;
}

async function shardFor({ shards }: Realms, { name, declaration }: Wanted, { dryRun }: Manner): Promise<Store> {
  if (!dryRun) return shards.homeFor(name, declaration?.shard);
  return (await shards.find(name))?.shard ?? shards.firstChoice(name, declaration?.shard);
}

/** With the roles and groups as the transaction will leave them. */
async function roleGraphOf(resources: Resources, definitions: AnyDefinition[]): Promise<RoleGraph> {
  const cache = new ResourceCache(resources.seal);
  for (const definition of definitions) {
    for (const record of await resources.records(definition)) cache.set(record.id, record as ResourceRecord);
  }
  return new RoleGraph(cache);
}

async function writeSetup(job: Job, transaction: Transaction, isDryRun: boolean): Promise<WrittenSetup> {
  const { name, declaration, put, manner } = job;
  const { masterKey } = job.realms;
  await readTotals(transaction);
  const before = await transaction.get(realmKind, name);
  const isReborn = isDeleting(before);
  if (isReborn && !manner.dryRun && total(before.deletions) !== job.cleared) throw halfDeleted(name);
  if (!isReborn) await requireUndamaged(transaction);
  await job.check?.(transaction, isReborn ? undefined : before);

  const { deletions } = await transaction.patch(realmKind, name, {});
  const seeds = await dueSeeds(transaction, total(deletions), declaration?.users ?? []);
  const source =
    job.source.by === 'file' && seeds.length > 0 ? { ...job.source, owesUsers: true as const } : job.source;
  await transaction.patch(realmKind, name, { source: ifChanged(source, before?.source) });
  await forgetDeclaration(transaction, before?.source);
  if (source.by === 'api' && put) keepDeclaration(transaction, masterKey, source.declaration, put.own);

  const resources = Resources.of(transaction, masterKey);
  await applyDeclaration({ resources, declaration, put });
  if (manner.prune) await prune({ resources, declaration });
  // Making a key is slow, and no diff shows it.
  await completeSetup(resources, isDryRun ? ALGORITHMS : undefined);

  const roleGraph = await roleGraphOf(resources, seeds.length > 0 ? [roleResource, groupResource] : []);
  const rules = { settings: realmSettings(await resources.get(settingsResource)), roleGraph };
  return { changes: await changesIn(resources), deleted: deletedBy(transaction), seeds, rules };
}

/** One user who cannot be made does not stop the others. */
async function seedEach(
  { changes, seeds }: WrittenSetup,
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
  const setup = await store.transact((transaction) => writeSetup(job, transaction, false));
  for (const [index, id] of setup.deleted.entries()) {
    await takeFromUsers(store, id);
    manner.progress?.(`${name}: cleared away ${index + 1} of ${setup.deleted.length}`);
  }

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
