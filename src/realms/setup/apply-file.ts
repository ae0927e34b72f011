/** Makes the database agree with the file's realms and templates. The database picks out the realms that need work. */

import type { RealmDeclaration } from '../../config/declaration.js';
import { settingsResource } from '../../config/resources/settings.js';
import type { Config } from '../../config/schema.js';
import { templateOf, withTemplate } from '../../config/template.js';
import type { Actor } from '../../store/actor.js';
import { inByteOrder } from '../../store/queries/page.js';
import { ifChanged } from '../../store/records/fields.js';
import type { RealmQuery, Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { explain, Failure, isUnavailable } from '../../telemetry/errors.js';
import { isRechecked, scheduleRecheck } from '../federation/recheck-schedule.js';
import { DamagedRealm, requireUndamaged } from '../kinds/damaged-rows.js';
import { isDeleting, type RealmRecord, realmKind } from '../kinds/realm-record.js';
import type { Realms } from '../registry/realms.js';
import { changesIn, type DiffEntry } from '../resources/diff.js';
import { Resources } from '../resources/resources.js';
import { writeResource } from '../resources/write.js';
import { templateFingerprints, wantedByApi } from './api-declarations.js';
import { declare, type Manner, type Note, type Outcome, type Wanted } from './declare.js';
import { closeRealm, halfDeleted, hasUsers } from './deletion-steps.js';
import { GUESSED, releaseGuessed } from './guessed-template.js';
import { keptDeclaration } from './kept-declaration.js';
import { clearAway } from './remove-realm.js';

const PAGE_SIZE = 500;
/** Realms in progress, so that their keys are made side by side and their commits share a wait for the disk. */
const AT_ONCE = 8;
const MAX_ORPHANS_NAMED = 100;

export type RealmFile = Pick<Config, 'realms' | 'templates'>;

export interface ApplyOptions extends Manner {
  /** The realms that may be deleted although they have users. */
  deleteRealms?: readonly string[] | undefined;
  /** Limits the work to what an earlier run could not reach. */
  only?: Pick<FileReport, 'unreachable' | 'unavailableShards'> | undefined;
  /** No further realm is begun once it aborts. */
  signal?: AbortSignal;
}

export interface FileReport {
  /** Those with a change or a note, by name. */
  realms: (Outcome & { realm: string })[];
  /** The file's realms that clash with what is stored, and stay as they are. */
  failed: { realm: string; message: string }[];
  unreachable: { realm: string; message: string }[];
  /** These may hold more: realms that have left the file, or that follow a template. */
  unavailableShards: string[];
}

interface Stored {
  shard: Store;
  record: RealmRecord;
}

/** The work on one realm. */
interface Task {
  realm: string;
  shard: Store | undefined;
  run(): Promise<Outcome>;
}

function noted(shard: Store, message: string, changes: DiffEntry[] = []): Outcome {
  return { shard: shard.name, changes, notes: [{ message }] };
}

function placementNotes(realm: string, wanted: string | undefined, actual: string): Note[] {
  if (wanted === undefined || wanted === actual) return [];
  const command = `ballast realm move --realm ${realm.includes(' ') ? `"${realm}"` : realm} --to ${wanted}`;
  return [{ message: `It lives on the shard ${actual}, not on ${wanted}. To move it, run: ${command}` }];
}

class FileRun {
  readonly #report: FileReport = { realms: [], failed: [], unreachable: [], unavailableShards: [] };

  constructor(
    private readonly realms: Realms,
    private readonly file: RealmFile,
    private readonly options: ApplyOptions,
  ) {}

  async run(): Promise<FileReport> {
    const { file, options } = this;
    const managed = await this.#find({ containing: '"by":"file"' });
    const returned = options.prune ? await this.#find({ containing: '"by":"import"' }) : [];
    const departed = [...managed, ...returned].filter(({ record }) => !this.#isInFile(record.id));
    const unconfirmed = options.prune ? await this.#checkDeletions(departed) : new Set<string>();

    const stored = new Map(managed.map((found) => [found.record.id, found]));
    await this.#runAll([
      ...Object.entries(file.realms).map(([realm, own]) => ({
        realm,
        shard: stored.get(realm)?.shard,
        run: () => this.#declare(realm, own, stored.get(realm)),
      })),
      ...this.#tasks(departed, (found) => this.#depart(found, unconfirmed.has(found.record.id))),
      ...this.#tasks(await this.#findBehindTemplate(), (found) => this.#followTemplate(found)),
    ]);
    for (const list of [this.#report.realms, this.#report.failed, this.#report.unreachable]) {
      list.sort((first, second) => inByteOrder(first.realm, second.realm));
    }
    return this.#report;
  }

  get #actor(): Actor {
    return this.realms.shards.main.actor ?? { type: 'file' };
  }

  #isInFile(realm: string): boolean {
    return Object.hasOwn(this.file.realms, realm);
  }

  #tasks(all: Stored[], work: (found: Stored) => Promise<Outcome>): Task[] {
    return all.map((found) => ({ realm: found.record.id, shard: found.shard, run: () => work(found) }));
  }

  /** All that match, unless the query has a limit. */
  async #find(query: RealmQuery): Promise<Stored[]> {
    const { items, unavailable } = await this.realms.shards.gather(async (shard) => {
      const found: Stored[] = [];
      let after: string | undefined;
      do {
        const page = await shard.realmRecords(realmKind, { limit: PAGE_SIZE, ...query, after });
        found.push(...page.map((record) => ({ shard, record })));
        after = query.limit === undefined ? page[PAGE_SIZE - 1]?.id : undefined;
      } while (after !== undefined);
      return found;
    });
    this.#report.unavailableShards = [...new Set([...this.#report.unavailableShards, ...unavailable])];
    return items;
  }

  /** The API's realms whose template has changed, or is gone. */
  async #findBehindTemplate(): Promise<Stored[]> {
    const containing = '"by":"api"';
    const { templates } = this.file;
    const otherTemplateThan = Object.keys(templates);
    const guessed = `"template":"${GUESSED}"`;
    const found = [
      await this.#find({ containing, otherTemplateThan, lacking: [guessed], limit: MAX_ORPHANS_NAMED }),
      await this.#find({ containing: guessed, otherTemplateThan }),
    ];
    for (const [template, content] of Object.entries(templates)) {
      found.push(
        await this.#find({ containing, template, lacking: templateFingerprints(this.realms.masterKey, content) }),
      );
    }
    return found.flat().filter(({ record }) => !this.#isInFile(record.id));
  }

  /** Refuses, before anything changes, to delete users on the word of what may be the wrong file. A dry run gets the names. */
  async #checkDeletions(departed: Stored[]): Promise<Set<string>> {
    const { deleteRealms = [], dryRun } = this.options;
    const named = new Set(deleteRealms);
    const unconfirmed: string[] = [];
    for (const { shard, record } of departed.filter(({ record }) => !record.imported)) {
      if (!named.delete(record.id) && !isDeleting(record) && (await hasUsers(shard.realm(record.id)))) {
        unconfirmed.push(record.id);
      }
    }
    for (const name of named) {
      if (!this.#isInFile(name) && !(await this.realms.find(name))) continue;
      const reason = this.#isInFile(name)
        ? 'is still in the file, so --prune does not delete it'
        : 'came from an import or the API, so --prune does not delete it. "ballast realm delete" does';
      throw new Failure('invalid', 'usage', `The realm ${name} ${reason}.`);
    }
    if (dryRun || unconfirmed.length === 0) return new Set(unconfirmed);
    const message = `These realms have users and are not in this file: ${unconfirmed.join(', ')}. Nothing was changed.`;
    throw new Failure('invalid', 'realm_has_users', `${message} To delete one, add --delete-realm and its name.`);
  }

  async #runAll(all: Task[]): Promise<void> {
    const { only, progress, signal } = this.options;
    const missed = new Set(only?.unreachable.map(({ realm }) => realm));
    const tasks = all.filter(
      ({ realm, shard }) => !only || missed.has(realm) || (shard && only.unavailableShards.includes(shard.name)),
    );
    const waiting = tasks.values();
    let done = 0;
    const work = async (): Promise<void> => {
      for (const task of waiting) {
        if (signal?.aborted) return;
        await this.#runOne(task);
        progress?.(`${++done} of ${tasks.length} realms`);
      }
    };
    for (const result of await Promise.allSettled(Array.from({ length: AT_ONCE }, work))) {
      if (result.status === 'rejected') throw result.reason;
    }
  }

  async #runOne({ realm, run }: Task): Promise<void> {
    try {
      const outcome = await run().catch(async (error) => {
        // One tenant's damage must not keep identity from starting for all the others.
        if (error instanceof DamagedRealm)
          return noted(await this.realms.shards.homeFor(realm, undefined), error.message);
        throw error;
      });
      if (outcome.changes.length + outcome.notes.length > 0) this.#report.realms.push({ realm, ...outcome });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#report[isUnavailable(error) ? 'unreachable' : 'failed'].push({ realm, message: explain(error) });
    }
  }

  #write<Result>({ shard, record }: Stored, work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    const store = shard.realm(record.id).as(this.#actor);
    return this.options.dryRun ? store.dryRun(work) : store.transact(work);
  }

  async #declare(name: string, own: RealmDeclaration, stored: Stored | undefined): Promise<Outcome> {
    const { realms, options } = this;
    const declaration = withTemplate(own, templateOf(own, this.file.templates));
    // Keyed, because a declaration holds secrets.
    const fingerprints = realms.masterKey.macs('file realm', JSON.stringify(declaration));
    const source = stored?.record.source;
    const isApplied = source?.by === 'file' && fingerprints.includes(source.fingerprint ?? '') && !source.owesUsers;
    let outcome: Outcome;
    if (stored && isApplied && !options.prune) {
      // The chain of rechecks breaks if one of its jobs is given up on.
      if (isRechecked(declaration.delegate))
        await this.#write(stored, (transaction) => scheduleRecheck(transaction, realms.masterKey));
      outcome = { shard: stored.shard.name, changes: [], notes: [] };
    } else {
      const wanted = { name, declaration, source: { by: 'file', fingerprint: fingerprints[0] as string } } as const;
      outcome = await declare(realms, { ...wanted, actor: this.#actor }, options);
    }
    return { ...outcome, notes: [...outcome.notes, ...placementNotes(name, declaration.shard, outcome.shard)] };
  }

  #depart(stored: Stored, isUnconfirmed: boolean): Promise<Outcome> {
    const { id: name, imported } = stored.record;
    if (imported)
      return declare(
        this.realms,
        { name, declaration: undefined, source: { by: 'import' }, actor: this.#actor },
        this.options,
      );
    return this.options.prune ? this.#delete(stored, isUnconfirmed) : this.#disable(stored);
  }

  /** Its sessions are kept, so starting once with the wrong file signs nobody out for good. */
  async #disable(stored: Stored): Promise<Outcome> {
    const { shard, record } = stored;
    if (isDeleting(record)) return noted(shard, halfDeleted(record.id).message);
    const changes = await this.#write(stored, async (transaction) => {
      const current = await transaction.get(realmKind, record.id);
      if (current?.source?.by !== 'file' || current.source.isDeleting) return [];
      await requireUndamaged(transaction);
      const resources = Resources.of(transaction, this.realms.masterKey);
      const { layers } = await resources.get(settingsResource);
      await writeResource(resources, settingsResource, undefined, {
        by: 'file',
        settings: { ...layers.declared, enabled: false },
      });
      await transaction.patch(realmKind, record.id, { source: ifChanged({ by: 'file' }, current.source) });
      return changesIn(resources);
    });
    return noted(shard, 'The realm is no longer in the file, so it is disabled.', changes);
  }

  async #delete(stored: Stored, isUnconfirmed: boolean): Promise<Outcome> {
    const { shard, record } = stored;
    const { dryRun, progress } = this.options;
    const isClosed = await this.#write(stored, async (transaction) => {
      const current = await transaction.get(realmKind, record.id);
      if (current?.source?.by !== 'file' || current.imported) return false;
      if (!current.source.isDeleting) await closeRealm(transaction, current);
      return true;
    });
    if (!isClosed) return { shard: shard.name, changes: [], notes: [] };
    const notes: Note[] = [];
    if (isUnconfirmed) notes.push({ message: 'It has users, so deleting it needs --delete-realm and its name.' });
    if (!dryRun) {
      const show = (count: number): void => progress?.(`${record.id}: deleted ${count} records`);
      notes.push(...(await clearAway(this.realms, shard, record.id, show)));
    }
    return {
      shard: shard.name,
      changes: [{ kind: 'realm', name: record.id, action: 'deleted', settings: [] }],
      notes,
    };
  }

  async #followTemplate(stored: Stored): Promise<Outcome> {
    const { shard, record } = stored;
    const { id: name, source } = record;
    const { realms, file, options } = this;
    const unchanged = { shard: shard.name, changes: [], notes: [] };
    if (source?.by !== 'api') return unchanged;
    const own = await keptDeclaration(shard.realm(name), realms.masterKey, source.declaration);
    if (!own) return unchanged;
    const template = templateOf(own, file.templates);
    const leave = async (message: string): Promise<Outcome> => {
      if (source.template === GUESSED) {
        await this.#write(stored, (transaction) =>
          releaseGuessed(Resources.of(transaction, realms.masterKey), { own, template }),
        );
      }
      return noted(shard, message);
    };
    if (!template) return leave(`The template ${own.template} is not in the file, so the realm stays as it is.`);
    const superseded = new Error('declared anew meanwhile');
    const check: Wanted['check'] = (_, before) => {
      if (before?.source?.by !== 'api' || before.source.declaration !== source.declaration) throw superseded;
    };
    try {
      const wanted = {
        ...wantedByApi(realms.masterKey, name, own, file.templates),
        put: { own, template, isRepeated: true },
        check,
      };
      return await declare(realms, { ...wanted, actor: this.#actor }, { dryRun: options.dryRun });
    } catch (error) {
      if (error === superseded) return unchanged;
      if (!(error instanceof Failure) || error.kind !== 'conflict') throw error;
      // One tenant's clash must not keep identity from starting for all the others.
      return leave(`The realm clashes with its changed template, so it stays as it is. ${error.message}`);
    }
  }
}

/** Without `prune` nothing is deleted. A realm that cannot be applied is reported, and holds up no other. */
export function applyFile(realms: Realms, file: RealmFile, options: ApplyOptions = {}): Promise<FileReport> {
  return new FileRun(realms, file, options).run();
}
