import { isDeepStrictEqual } from 'node:util';
import type { MergePolicy } from '../config/sites.js';
import { batchesOf } from '../queues/batches.js';
import { endOfSlice } from '../queues/time-slice.js';
import type { Actor } from './actor.js';
import type { Engine, JournalEntry, Statement } from './engines/engine.js';
import { list, name, opaque, Sql, sql } from './engines/sql.js';
import { enqueueStatement, jobId, type NewJob } from './jobs/jobs.js';
import { journalStatement } from './journal.js';
import { findRecords } from './queries/find.js';
import { type Query, readRow, storable } from './queries/rows.js';
import type { Counts } from './records/fields.js';
import { conflictsIn, joinStates, type RecordConflict } from './records/join.js';
import {
  type AnyKind,
  applyPatch,
  type Fields,
  isExpired,
  type Kind,
  type Patch,
  type State,
  tombstoneOf,
  type View,
  viewOf,
} from './records/kind.js';
import type { Register, Stamp } from './records/register.js';
import { Reindexing } from './terms/entries.js';

const JOURNAL_ROWS_PER_STATEMENT = 500;
const ROWS_PER_PAUSE = 100;

/** One record, as this transaction found it and as it will leave it. */
interface Slot {
  kind: AnyKind;
  id: string;
  /** Missing if there was no row. */
  stored: { revision: number; state: State } | undefined;
  /** Missing while there is no record, or only an expired one. */
  state: State | undefined;
  change?: JournalEntry['change'];
  /** What it held just after another site's copy was joined. */
  joined?: State;
  /** Whether that copy's sender must be told the result. */
  isUnknownToSender?: true;
  /** Whether the commit checks it even if it is unchanged. */
  isHeld?: true;
  /** The view that was last made of `state`, and the one of what was stored. Bulk work asks for each many times. */
  view?: [state: State, view: View<Fields>];
  storedView?: [state: State, view: View<Fields>];
}

/** One record that a transaction has changed, as it found it and as it will leave it. */
export interface Changed<Own extends Fields> {
  id: string;
  before?: View<Own>;
  after?: View<Own>;
  formerLife: number;
  life: number;
}

export interface Deletion {
  /**
   * Lets the next patch make a new record under this id. It is for ids that follow from what the record is about: a user
   * who unlinks a provider may link it again, and that link has the same id.
   */
  freesId?: boolean;
  /** A tombstone lasts as long as its record would have, or until this time if that is later. */
  until?: number;
}

/**
 * The one write path. Changes gather in memory, then commit together with their journal entries, and only
 * if no record that they change has changed since it was read. A record that is only read is not checked,
 * unless it is held.
 */
export class Transaction {
  readonly #engine: Engine;
  readonly #stamp: Stamp;
  readonly #slots = new Map<string, Slot>();
  readonly #jobs = new Map<string, Statement>();
  /** Set while patches are not to carry the usual stamp. */
  #specialStamp: Stamp | undefined;
  #firstLife = 0;
  /** Set by bulk work, such as an import, which records one event for all of its changes. */
  isSummarised = false;

  constructor(
    engine: Engine,
    readonly realm: string,
    stamp: Stamp,
    /** The other sites, which get its changes. */
    readonly peers: readonly string[] = [],
    readonly actor?: Actor,
  ) {
    this.#engine = engine;
    this.#stamp = stamp;
  }

  get now(): number {
    return this.#stamp.now;
  }

  /** The record with this transaction's changes, unless it is missing, expired or deleted. */
  async get<Own extends Fields>(kind: Kind<Own>, id: string): Promise<View<Own> | undefined> {
    const slot = await this.#slot(kind, id);
    return slot.state && !slot.state.deleted ? (viewIn(slot, slot.state) as View<Own>) : undefined;
  }

  /** The records without this transaction's changes. */
  get asFound(): Pick<Transaction, 'get' | 'knows' | 'peers'> {
    const stateOf = async (kind: AnyKind, id: string): Promise<State | undefined> => {
      const state = (await this.#slot(kind, id)).stored?.state;
      return state && !isExpired(state, this.now) ? state : undefined;
    };
    return {
      peers: this.peers,
      knows: async (kind, id) => (await stateOf(kind, id)) !== undefined,
      get: async (kind, id) => this.#viewIfLive(kind, id, await stateOf(kind, id)),
    };
  }

  /** The records that match, without this transaction's changes. The commit does not check them. */
  findStored<Own extends Fields, Column extends string>(
    kind: Kind<Own, Column>,
    query: Query<NoInfer<Column>> = {},
  ): Promise<View<Own>[]> {
    return findRecords(this.#engine, kind, this.realm, query, this.now);
  }

  /** Reads records in one round trip, which `get` would read one after another as each names the next. */
  async readAhead(...records: [kind: AnyKind, id: string][]): Promise<void> {
    await Promise.all(records.map(([kind, id]) => this.#slot(kind, id)));
  }

  /** Commits its changes only if nobody has changed this record meanwhile, though it changes nothing there itself. */
  async hold(kind: AnyKind, id: string): Promise<void> {
    (await this.#slot(kind, id)).isHeld = true;
  }

  /** Whether the id is in use, by a record or by the tombstone of a deleted one. */
  async isTaken(kind: AnyKind, id: string): Promise<boolean> {
    const { state } = await this.#slot(kind, id);
    return state !== undefined && !state.released;
  }

  /**
   * Whether the id has a record or a tombstone. If it has neither, the record may still be on its way from another
   * site.
   */
  async knows(kind: AnyKind, id: string): Promise<boolean> {
    return (await this.#slot(kind, id)).state !== undefined;
  }

  /** A counter of a record, or of its tombstone. */
  async counts<Own extends Fields>(kind: Kind<Own>, id: string, counter: keyof Own & string): Promise<Counts> {
    return ((await this.#slot(kind, id)).state?.[counter] ?? {}) as Counts;
  }

  /** When one of a record's plain values was last written, or 0 if it never was. */
  async writtenAt<Own extends Fields>(kind: Kind<Own>, id: string, field: keyof Own & string): Promise<number> {
    const register = (await this.#slot(kind, id)).state?.[field] as Register<unknown> | undefined;
    return register?.values[0]?.at ?? 0;
  }

  /** The members of one of a record's sets, with those that have been removed from it. */
  async allMembers<Own extends Fields>(kind: Kind<Own>, id: string, field: keyof Own & string): Promise<string[]> {
    const members = (await this.#slot(kind, id)).state?.[field] as [member: string, present: unknown][] | undefined;
    return members?.map(([member]) => member) ?? [];
  }

  /** The record's life: a generation number, which goes up each time that a deleted id is used again. */
  async lifeOf(kind: AnyKind, id: string): Promise<number> {
    return (await this.#slot(kind, id)).state?.lives ?? 0;
  }

  async conflicts(kind: AnyKind, id: string): Promise<RecordConflict[]> {
    return conflictsIn(kind, (await this.#slot(kind, id)).state ?? {});
  }

  /** Changes a record, or makes it. A deleted record stays deleted, unless it is revived or its deletion freed the id. */
  async patch<Own extends Fields>(kind: Kind<Own>, id: string, patch: Patch<Own>): Promise<View<Own>> {
    const slot = await this.#slot(kind, id);
    if (slot.state?.released) await this.revive(kind, id);
    return this.#apply(slot, patch) as View<Own>;
  }

  /** Runs `work` with patches that only fill a gap: they yield to whatever another site wrote in the same fields. */
  weakly<Result>(work: () => Promise<Result>): Promise<Result> {
    // Weak writes use a writer name of their own. Under the usual name, one would replace this site's earlier write,
    // which may have expired here and still live at another site.
    return this.#stamped({ now: this.now, writer: `${this.#stamp.writer}.weak`, weak: true }, work);
  }

  /** Runs `work` with patches that are dated just after the values they replace, so another site's later write holds. */
  backdated<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#stamped({ ...this.#stamp, now: 1 }, work);
  }

  /**
   * Makes caches read a record again although it is unchanged, because something that is derived from it has changed.
   */
  async touch(kind: AnyKind, id: string): Promise<void> {
    const slot = await this.#slot(kind, id);
    if (this.#isLive(slot.state)) slot.change ??= 'changed';
  }

  /** Moves a record on to a later life with all that it holds. That beats every concurrent change. */
  async skipToLife(kind: AnyKind, id: string, lives: number): Promise<void> {
    const slot = await this.#slot(kind, id);
    slot.state = { ...slot.state, lives };
    slot.change ??= 'changed';
  }

  /**
   * Every record that this transaction makes, before or after this call, gets at least this life. `changes` then leaves
   * out records of earlier lives.
   */
  beginLivesAt(firstLife: number): void {
    this.#firstLife = firstLife;
    for (const slot of this.#slots.values()) if (slot.change) this.#raiseIfNew(slot);
  }

  /** Joins another site's copy of a record with this site's. */
  async join(kind: AnyKind, id: string, theirs: State, policy: MergePolicy): Promise<void> {
    const slot = await this.#slot(kind, id);
    if (isExpired(theirs, this.now)) return;
    const joined = slot.state ? joinStates(kind.fields, slot.state, theirs, policy) : theirs;
    if (isDeepStrictEqual(joined, slot.state)) return;
    // Usually the sender reaches the same result by itself. But if the two copies expire at different times, one may be
    // gone before they meet there, so the result must be sent back.
    if (slot.state && slot.state.expiresAt !== theirs.expiresAt && !isDeepStrictEqual(joined, theirs)) {
      slot.isUnknownToSender = true;
    }
    slot.change = joined.deleted ? 'deleted' : slot.stored || slot.change === 'deleted' ? 'changed' : 'created';
    slot.state = slot.joined = joined;
  }

  /** How many records `join` has changed. */
  get joinedCount(): number {
    return [...this.#slots.values()].filter(({ joined }) => joined).length;
  }

  /** Whether it has changed anything other than by `join`. */
  get hasOwnChanges(): boolean {
    return [...this.#slots.values()].some(({ change, state, joined }) => change && state !== joined);
  }

  /**
   * Whether the result of the merge must be replicated back, because the sending site could not work it out by itself.
   */
  get hasChangesForSender(): boolean {
    return this.hasOwnChanges || [...this.#slots.values()].some(({ isUnknownToSender }) => isUnknownToSender);
  }

  /** Lets a deleted record's id be used again. What only ever grows, such as an epoch, goes on from where it was. */
  async revive(kind: AnyKind, id: string): Promise<void> {
    const slot = await this.#slot(kind, id);
    if (!slot.state?.deleted) return;
    const { deleted: _, released: __, lives = 0, ...kept } = slot.state;
    slot.state = { ...kept, lives: Math.max(lives + 1, this.#firstLife) };
    slot.change = 'changed';
  }

  /** Makes a record under an id that was just drawn at random, which saves looking for one. */
  create<Own extends Fields>(kind: Kind<Own>, id: string, patch: Patch<Own>): View<Own> {
    const slot: Slot = { kind, id, stored: undefined, state: undefined };
    this.#slots.set(slotKey(kind, id), slot);
    return this.#apply(slot, patch) as View<Own>;
  }

  /** Takes back a `create` of this transaction's, so that the record is never stored. */
  forget(kind: AnyKind, id: string): void {
    this.#slots.delete(slotKey(kind, id));
  }

  /**
   * Replaces the record by a tombstone, which beats any change that another site made meanwhile. Later patches do
   * nothing, so a late writer cannot bring back a user or a session.
   */
  async delete(kind: AnyKind, id: string, { freesId, until }: Deletion = {}): Promise<void> {
    const slot = await this.#slot(kind, id);
    if (slot.state?.deleted && !freesId) return;
    const tombstone = tombstoneOf(kind.fields, applyPatch({}, slot.state ?? {}, { expiresAt: until }, this.#stamp));
    slot.state = freesId ? { ...tombstone, released: true } : tombstone;
    slot.change = 'deleted';
    this.#raiseIfNew(slot);
  }

  /** Whether there is nothing to commit. */
  get isEmpty(): boolean {
    for (const { change } of this.#slots.values()) if (change) return false;
    return this.#jobs.size === 0;
  }

  hasChanged({ table }: AnyKind): boolean {
    for (const { change, kind } of this.#slots.values()) if (change && kind.table === table) return true;
    return false;
  }

  /** The records of one kind that it has changed so far. */
  changes<Own extends Fields>(kind: Kind<Own>): Changed<Own>[] {
    const changes: Changed<Own>[] = [];
    for (const slot of this.#slots.values()) {
      const { change, id, stored, state } = slot;
      if (!change || slot.kind.table !== kind.table) continue;
      const [formerLife, life] = [stored?.state.lives ?? 0, state?.lives ?? 0];
      if (life < this.#firstLife) continue;
      const before =
        formerLife >= this.#firstLife && this.#isLive(stored?.state) ? viewIn(slot, stored.state) : undefined;
      const after = this.#isLive(state) ? viewIn(slot, state) : undefined;
      changes.push({ id, before, after, formerLife, life } as Changed<Own>);
    }
    return changes;
  }

  /** The job exists if, and only if, this transaction commits. */
  enqueue(job: NewJob): void {
    const id = jobId(job);
    if (!this.#jobs.has(id)) this.#jobs.set(id, enqueueStatement(this.realm, job, this.now));
  }

  /** What the store commits, and whether the journal's readers must hear of it at once. */
  async finish(): Promise<{ statements: Statement[]; announced: boolean }> {
    const slots = inLockOrder(this.#slots);
    const changed = slots.filter((slot) => slot.change);
    const checked = changed.length > 0 ? slots.filter((slot) => slot.change || (slot.isHeld && slot.stored)) : [];
    const { realm } = this;
    const statements: Statement[] = [];
    const reindexing = new Reindexing(realm);
    for (const slot of checked) {
      const { kind, id, stored, state, change } = slot;
      statements.push({ sql: change ? this.#write(slot) : this.#lock(slot), guard: this.#nameOf(slot) });
      if (change) reindexing.add({ kind, id, before: stored?.state, after: state });
      if (statements.length % ROWS_PER_PAUSE === 0) await endOfSlice();
    }
    statements.push(...reindexing.statements());
    const entries = changed.map(({ kind, id, change = 'changed' }) => ({
      realm,
      kind: kind.table,
      record: id,
      change,
    }));
    for (const batch of batchesOf(entries, JOURNAL_ROWS_PER_STATEMENT)) {
      statements.push(journalStatement(batch, this.now));
    }
    const announced = changed.some(
      ({ kind, change }) => kind.announced === true || (kind.announced && change !== 'created'),
    );
    return { statements: statements.concat(inLockOrder(this.#jobs)), announced };
  }

  /** Names the records that another writer has changed since this transaction read them. */
  async findStale(): Promise<string[]> {
    const slots = [...this.#slots.values()];
    const rows = await Promise.all(slots.map(({ kind, id }) => readRow(this.#engine, kind, this.realm, id)));
    return slots
      .filter(({ stored }, index) => rows[index]?.revision !== stored?.revision)
      .map((slot) => this.#nameOf(slot));
  }

  #nameOf({ kind, id }: Slot): string {
    return recordName({ realm: this.realm, kind: kind.table, id });
  }

  async #slot(kind: AnyKind, id: string): Promise<Slot> {
    const key = slotKey(kind, id);
    if (!this.#slots.has(key)) {
      const row = await readRow(this.#engine, kind, this.realm, id);
      const state = row && !isExpired(row.state, this.now) ? row.state : undefined;
      if (!this.#slots.has(key)) this.#slots.set(key, { kind, id, stored: row, state });
    }
    return this.#slots.get(key) as Slot;
  }

  #apply(slot: Slot, patch: Record<string, unknown>): View<Fields> {
    const isEmpty = Object.values(patch).every((change) => change === undefined);
    if (!slot.state || !(slot.state.deleted || isEmpty)) {
      slot.change ??= slot.state ? 'changed' : 'created';
      slot.state = applyPatch(slot.kind.fields, slot.state ?? {}, patch, this.#specialStamp ?? this.#stamp);
      this.#raiseIfNew(slot);
    }
    return viewIn(slot, slot.state);
  }

  async #stamped<Result>(stamp: Stamp, work: () => Promise<Result>): Promise<Result> {
    this.#specialStamp = stamp;
    return work().finally(() => {
      this.#specialStamp = undefined;
    });
  }

  #isLive(state: State | undefined): state is State {
    return state !== undefined && !state.deleted && !isExpired(state, this.now);
  }

  #viewIfLive<Own extends Fields>(kind: Kind<Own>, id: string, state: State | undefined): View<Own> | undefined {
    return this.#isLive(state) ? viewOf(kind.fields, id, state) : undefined;
  }

  #raiseIfNew(slot: Slot): void {
    if ((slot.state?.lives ?? 0) >= this.#firstLife || slot.joined || this.#isLive(slot.stored?.state)) return;
    slot.state = { ...slot.state, lives: this.#firstLife };
  }

  /** Locks a row with an update that changes nothing, since SQLite has no `SELECT FOR UPDATE`. */
  #lock({ kind, id, stored }: Slot): Sql {
    return sql`UPDATE ${name(kind.table)} SET revision = revision
      WHERE realm = ${opaque(this.realm)} AND id = ${id} AND revision = ${stored?.revision}`;
  }

  #write(slot: Slot): Sql {
    const { kind, id, stored, state = {} } = slot;
    const before = stored && columnsOf(slot, stored.state);
    const row = [
      // Drawn from the clock, so that a row that is reaped and made again does not repeat a revision.
      ['revision', Math.max(this.now, (stored?.revision ?? 0) + 1)],
      ['fields', JSON.stringify(state)],
      // SQLite rewrites the index of every column that an update names.
      ...Object.entries(columnsOf(slot, state)).filter(([column, value]) => !before || before[column] !== value),
      ...(kind.retiredColumns ?? []).map((column) => [column, null] as const),
    ] as const;
    if (!stored) return insertion(kind, [['realm', storable(this.realm)], ['id', storable(id)], ...row]);
    const [table, columns] = [name(kind.table), list(row.map(([column]) => name(column)))];
    const values = list(row.map(([, value]) => value));
    return sql`UPDATE ${table} SET (${columns}) = (${values})
      WHERE realm = ${opaque(this.realm)} AND id = ${id} AND revision = ${stored.revision}`;
  }
}

const insertionTexts = new WeakMap<AnyKind, string[]>();

/** Every new row of a kind has the same columns, so the statement's text is put together once. */
function insertion(kind: AnyKind, row: (readonly [column: string, value: unknown])[]): Sql {
  let texts = insertionTexts.get(kind);
  if (!texts) {
    const head = sql`INSERT INTO ${name(kind.table)} (${list(row.map(([column]) => name(column)))}) VALUES (`;
    texts = [head.compile(String).text, ...row.slice(1).map(() => ', '), ') ON CONFLICT DO NOTHING'];
    insertionTexts.set(kind, texts);
  }
  return new Sql(
    texts,
    row.map(([, value]) => value),
  );
}

/** The name of a record's guard. A commit returns it if another writer changed that record first. */
export function recordName({ realm, kind, id }: { realm: string; kind: string; id: string }): string {
  return `${realm}/${kind}/${id}`;
}

/** Every transaction takes its row locks in the same order, so none deadlock. */
function inLockOrder<Item>(items: Map<string, Item>): Item[] {
  return [...items].sort(([first], [second]) => (first < second ? -1 : 1)).map(([, item]) => item);
}

function slotKey(kind: AnyKind, id: string): string {
  return `${kind.table}/${id}`;
}

/** A state is never changed in place, so its view can be kept. */
function viewIn(slot: Slot, state: State): View<Fields> {
  const kept = state === slot.stored?.state ? 'storedView' : 'view';
  if (slot[kept]?.[0] !== state) slot[kept] = [state, viewOf(slot.kind.fields, slot.id, state)];
  return slot[kept][1];
}

/** What a row repeats from its record, for look-ups. */
function columnsOf(slot: Slot, state: State): Record<string, string | number | null> {
  const { kind } = slot;
  const columns: Record<string, string | number | null> = {
    deleted: state.deleted ? 1 : 0,
    expires_at: state.expiresAt || null,
  };
  if (kind.listsConflicts) columns.conflicted = conflictsIn(kind, state).length > 0 ? 1 : null;
  const view = kind.columns && !state.deleted ? viewIn(slot, state) : undefined;
  for (const [column, fill] of Object.entries(kind.columns ?? {})) {
    const text = view && fill(view as never);
    columns[column] = text === undefined ? null : storable(text);
  }
  return columns;
}
