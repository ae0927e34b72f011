import { ALGORITHMS } from '../../config/realm.js';
import { delegateResource } from '../../config/resources/delegate.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { PasswordHash } from '../../crypto/password-hash.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { recordEvent } from '../../realms/audit/events.js';
import { requireUndamaged } from '../../realms/kinds/damaged-rows.js';
import { type RealmRecord, realmKind } from '../../realms/kinds/realm-record.js';
import { keyKind } from '../../realms/kinds/signing-keys.js';
import type { Realms } from '../../realms/registry/realms.js';
import type { Resources } from '../../realms/resources/resources.js';
import { completeSetup } from '../../realms/setup/complete-setup.js';
import { clearRemainsOfDeleted, requireUndeleted } from '../../realms/setup/deletion-steps.js';
import { readResources } from '../../realms/setup/edit.js';
import type { Actor } from '../../store/actor.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Notice } from '../notice-log.js';
import type { RealmPlan } from '../plan/plan.js';
import type { Progress } from '../progress.js';
import { settle } from '../settled/settle.js';
import type { Counterparts } from './counterparts.js';
import { MAX_LISTED_HOLDERS, settleNames } from './names.js';
import { hashPlainPasswords } from './plain-passwords.js';
import { lackingSettings, noteMissingMail, type SharedSettings } from './prerequisites.js';
import { isImported } from './settings.js';
import { writeRules, writeWaysIn } from './setup.js';
import { chooseSchemes, type Terms, writeUsers } from './users.js';
import { account, emptyTally, type RealmResource, realmIn, startWriting, type Tally, type Writing } from './writing.js';

export interface RealmReport extends Tally {
  realm: string;
  /** Whether nothing blocks the move. */
  ready: boolean;
  notices: Notice[];
}

type Sources = Pick<Terms, 'directory' | 'providers'>;

export interface WriteOptions {
  dryRun: boolean;
  shared: SharedSettings;
  progress: Progress;
  /** Left out: the process's own. */
  actor?: Actor;
  /** For a process that also signs users in, whose hashes take turns. Left out: all cores hash. */
  hash?(password: string): Promise<PasswordHash>;
  /** Runs in the transaction of the first write, and throws if the realm must not be written. */
  check?(transaction: Transaction): Promise<void>;
}

/**
 * Adds what the realm lacks: its rules, then its users in batches, then the ways in. Each transaction leaves a safe
 * state, and does nothing that was done before, so a second run finishes an interrupted one.
 */
export async function writeRealm(
  realms: Realms,
  plan: RealmPlan,
  { dryRun, shared, progress, actor, hash, check }: WriteOptions,
): Promise<RealmReport> {
  const { masterKey } = realms;
  const store = dryRun
    ? ((await realms.shards.locate(plan.name)) ?? realms.shards.main.realm(plan.name))
    : await placeRealm(realms, plan.name, actor);
  const { before, realm, sources, dryRunWriting } = await dryRunSetup(store, plan, masterKey);
  const total = emptyTally();
  const step = async (work: (writing: Writing) => Promise<void>, known?: Counterparts): Promise<Writing> => {
    const attempt = async (transaction: Transaction): Promise<Writing> => {
      transaction.isSummarised = true;
      await requireUndeleted(transaction, realm.record);
      const writing = await startWriting(transaction, plan, masterKey, known);
      await work(writing);
      return writing;
    };
    const writing = await (dryRun ? store.dryRun(attempt) : store.transact(attempt));
    account(total, writing);
    return writing;
  };

  if (dryRun) account(total, dryRunWriting);
  const { counterparts } = dryRun ? dryRunWriting : await step((writing) => begin(writing, realm.record, check));

  const schemes = chooseSchemes(realm.record, plan.roster);
  const isResumed = before?.imported !== undefined && !isImported(before);
  const hasMail = shared.mail || realm.settings.mail !== undefined;
  const lacking = lackingSettings(realm, shared);
  const followsDeletion = !isImported(before) && Object.keys(realm.record.deletions).length > 0;
  const terms: Terms = { realm, schemes, lacking, isResumed, followsDeletion, ...sources };
  let done = 0;
  for (const batch of plan.batches()) {
    await endOfSlice();
    const hashed = dryRun ? new Map() : await hashPlainPasswords(store, batch, hash);
    await step((writing) => writeUsers(writing, terms, batch, hashed), counterparts);
    done += batch.length;
    progress(dryRun ? 'comparing users' : 'writing users', done, plan.roster.size);
  }

  if (!dryRun) {
    for (const names of plan.roster.sharedNames(MAX_LISTED_HOLDERS)) {
      await step(({ transaction }) => settleNames(transaction, names), counterparts);
    }
    await step(async (writing) => {
      writing.counterparts.dropMissing();
      await completeSetup(writing.resources, await writeWaysIn(writing, await store.find(keyKind)));
      recordImport(writing, total);
    });
  }
  if (!hasMail) noteMissingMail(plan, realm);
  await readResources({ store, masterKey }, (resources) => settle(resources, plan, realm, hasMail));
  const notices = plan.log.list();
  return { realm: plan.name, ready: notices.every(({ level }) => level !== 'action'), ...total, notices };
}

async function placeRealm({ shards }: Realms, name: string, actor: Actor | undefined): Promise<RealmStore> {
  const shard = await shards.homeFor(name);
  await clearRemainsOfDeleted(shard, name);
  return actor ? shard.realm(name).as(actor) : shard.realm(name);
}

/** One event stands for the whole run, unless that found everything there already. */
function recordImport({ transaction, added }: Writing, earlier: Tally): void {
  const changes = Object.entries(added)
    .map(([key, count]) => ({ key, action: 'added' as const, to: count + earlier.added[key as keyof typeof added] }))
    .filter(({ to }) => to > 0);
  if (changes.length > 0 || transaction.hasOwnChanges) recordEvent(transaction, { type: 'realm.imported', changes });
}

/** Finds any conflict before the first write, and gives the realm as it will be at the end. */
function dryRunSetup(
  store: RealmStore,
  plan: RealmPlan,
  masterKey: MasterKey,
): Promise<{ before: RealmRecord | undefined; realm: RealmResource; sources: Sources; dryRunWriting: Writing }> {
  return store.dryRun(async (transaction) => {
    await requireUndamaged(transaction);
    const before = await transaction.get(realmKind, plan.name);
    const dryRunWriting = await startWriting(transaction, plan, masterKey);
    const { resources } = dryRunWriting;
    const hadDirectory = await resources.has(delegateResource.kind);
    await writeRules(dryRunWriting, { isDryRun: true });
    await writeWaysIn(dryRunWriting, await store.find(keyKind));
    // Making a key is slow, and changes no report.
    await completeSetup(resources, ALGORITHMS);
    const realm = (await realmIn(resources)) as RealmResource;
    return { before, realm, sources: await sourcesOf(resources, hadDirectory), dryRunWriting };
  });
}

async function sourcesOf(resources: Resources, hadDirectory: boolean): Promise<Sources> {
  const enabled = (await resources.all(providerResource)).filter(({ settings }) => settings.enabled);
  return {
    directory: hadDirectory ? 'present' : (await resources.has(delegateResource.kind)) ? 'added' : 'none',
    providers: new Set(enabled.map(({ name }) => name)),
  };
}

async function begin(
  writing: Writing,
  { id, longestAccessTtl }: RealmRecord,
  check: WriteOptions['check'],
): Promise<void> {
  await check?.(writing.transaction);
  await writeRules(writing);
  // The revocation of a disabled user must outlast the tokens of clients that are written after them.
  const current = await writing.transaction.get(realmKind, id);
  if (longestAccessTtl > (current?.longestAccessTtl ?? 0)) {
    await writing.transaction.patch(realmKind, id, { longestAccessTtl });
  }
}
