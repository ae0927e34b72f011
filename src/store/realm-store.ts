import { Failure } from '../telemetry/errors.js';
import type { Actor } from './actor.js';
import type { Clock } from './clock.js';
import type { Engine } from './engines/engine.js';
import type { Journal } from './journal.js';
import { LEASE_LOST, type Lease } from './lease.js';
import { findPage, findRecords } from './queries/find.js';
import { everyPage, type Page } from './queries/page.js';
import { countFitting, type Query, readRow } from './queries/rows.js';
import { type Slice, sliceRows, valueAhead } from './queries/slice.js';
import { type AnyKind, type Fields, isExpired, type Kind, type View, viewOf } from './records/kind.js';
import { FENCED } from './shards/fences.js';
import type { Identity, SingleUse, Site } from './site.js';
import type { Criteria } from './terms/criteria.js';
import { Listing } from './terms/listing.js';
import { Transaction } from './transaction.js';
import type { Turns } from './turns.js';

/**
 * No realm has this name. Records under it belong to the whole site, and stay usable while sites are cut off from each
 * other.
 */
export const NO_REALM = '';

const MAX_ATTEMPTS = 50;
const PAGE_SIZE = 5000;

type Outcome<Result> = { result: Result } | { contested: string };

/** Sees each transaction that `transact` runs. */
export interface CommitHook {
  /** May add to it. It runs again with each attempt. */
  beforeCommit(transaction: Transaction): Promise<void>;
  afterCommit(transaction: Transaction): void;
}

/** What every realm's store shares. */
export interface StoreParts {
  engine: Engine;
  journal: Journal;
  retries: Turns;
  identity: Identity;
  site: Site;
  clock: Clock;
  commitHook?: CommitHook;
  /** Waits for a realm whose writes are fenced, and gives the parts of the shard that it is on then. */
  afterMove(realm: string): Promise<StoreParts>;
}

/** Anything that records can be read from: the store, or a transaction with its changes. */
export type Records = Pick<RealmStore, 'get' | 'knows' | 'peers'>;

/** The records of one realm. Nothing reached through it can read or change another's. */
export class RealmStore {
  #parts: StoreParts;

  constructor(
    parts: StoreParts,
    readonly realm: string,
    readonly actor?: Actor,
  ) {
    this.#parts = parts;
  }

  /** The same records, with transactions that know on whose behalf they run. */
  as(actor: Actor | undefined): RealmStore {
    return new RealmStore(this.#parts, this.realm, actor ?? this.actor);
  }

  get now(): number {
    return this.#parts.clock();
  }

  /** This site's name, if it has others. */
  get site(): string | undefined {
    return this.#parts.identity.site;
  }

  get peers(): readonly string[] {
    return this.#parts.identity.peers;
  }

  get #engine(): Engine {
    this.requireReadable();
    return this.#parts.engine;
  }

  /** Throws if no record may be read now, not even from a cache. */
  requireReadable(): void {
    this.#parts.journal.requireFollowing();
    this.require('read');
  }

  /** Throws if this site may not read or write now: it is catching up, or is cut off and its strategy forbids it. */
  require(access: 'read' | 'write'): void {
    const refusal = this.realm === NO_REALM ? undefined : this.#parts.site.refusal(access);
    if (refusal) throw refusal;
  }

  /** Tells whether this site may spend a single-use token. Throws if the site that issued the token does not answer. */
  reserve(token: Omit<SingleUse, 'realm'>): Promise<boolean> {
    this.require('write');
    return this.#parts.site.reserve({ ...token, realm: this.realm });
  }

  /**
   * Whether the id has a record or a tombstone. If it has neither, the record may still be on its way from another
   * site.
   */
  knows(kind: AnyKind, id: string): Promise<boolean> {
    return this.#begin().knows(kind, id);
  }

  /** The record, unless it is missing, expired or deleted. */
  async get<Own extends Fields>(kind: Kind<Own>, id: string): Promise<View<Own> | undefined> {
    const row = await readRow(this.#engine, kind, this.realm, id);
    if (!row || row.state.deleted || isExpired(row.state, this.now)) return undefined;
    return viewOf(kind.fields, id, row.state);
  }

  /** All that match, in one read. It is for records that are few or small; `page` and `pages` are for the rest. */
  async find<Own extends Fields, Column extends string>(
    kind: Kind<Own, Column>,
    query: Query<NoInfer<Column>> = {},
  ): Promise<View<Own>[]> {
    return findRecords(this.#engine, kind, this.realm, query, this.now);
  }

  /** Up to `limit` records, or fewer if they are large. */
  async page<Own extends Fields, Column extends string>(
    kind: Kind<Own, Column>,
    query: Query<NoInfer<Column>> & { limit: number },
  ): Promise<Page<View<Own>>> {
    return findPage(this.#engine, kind, this.realm, query, this.now);
  }

  /** A page of the records that meet the criteria, which must not be empty, in the order of the kind's `listedBy`. */
  async list<Own extends Fields>(
    kind: Kind<Own>,
    criteria: Criteria,
    { after = '', limit }: { after?: string | undefined; limit: number },
  ): Promise<Page<View<Own>>> {
    return new Listing(this.#engine, kind, this.realm, criteria).page(after, limit);
  }

  /** How many records `list` gives on all its pages. */
  async count<Own extends Fields>(kind: Kind<Own>, criteria: Criteria): Promise<number> {
    return new Listing(this.#engine, kind, this.realm, criteria).count();
  }

  /** How many of these records, from the first on, fit in a page. It sizes a batch that is then read or changed by id. */
  async countFitting(kind: AnyKind, ids: readonly string[]): Promise<number> {
    return countFitting(this.#engine, kind.table, this.realm, ids);
  }

  /** The ids on one page, by position, and how many there are on all. */
  slice<Own extends Fields, Column extends string>(
    kind: Kind<Own, Column>,
    slice: Slice<NoInfer<Column>>,
  ): Promise<{ total: number; ids: string[] }> {
    return sliceRows(this.#engine, kind.table, this.realm, slice);
  }

  /** Gives an `upTo` for a query that must go through no more than `count` records, or nothing if fewer are left. */
  valueAhead<Own extends Fields, Column extends string>(
    kind: Kind<Own, Column>,
    stretch: { orderBy: NoInfer<Column>; after: string; count: number },
  ): Promise<string | undefined> {
    return valueAhead(this.#engine, kind.table, this.realm, stretch);
  }

  /** Every matching record, a bounded page at a time. */
  pages<Own extends Fields, Column extends string>(
    kind: Kind<Own, Column>,
    query: Pick<Query<NoInfer<Column>>, 'ids' | 'where' | 'without' | 'term' | 'containing'> = {},
  ): AsyncGenerator<View<Own>[]> {
    return everyPage((last) => this.page(kind, { ...query, after: last?.id, limit: PAGE_SIZE }));
  }

  /**
   * Runs `work` and commits its changes, all or none. If another writer got to one of the records first,
   * `work` runs again, so it must have no other effect. When this resolves, the changes are durable and this
   * process's caches have heard of them.
   *
   * @param lease For periodic work, which commits only while this node holds it.
   */
  async transact<Result>(work: (transaction: Transaction) => Promise<Result>, lease?: Lease): Promise<Result> {
    let outcome = await this.#attempt(work, lease);
    for (let attempts = 1; 'contested' in outcome; attempts++) {
      if (attempts === MAX_ATTEMPTS) {
        throw new Failure('unavailable', 'write_contention', 'Too many changes to one record at once.');
      }
      if (outcome.contested === LEASE_LOST)
        throw new Failure('unavailable', 'lease_lost', 'Another node does this work now.');
      if (outcome.contested === FENCED) this.#parts = await this.#parts.afterMove(this.realm);
      const again = (): Promise<Outcome<Result>> => this.#attempt(work, lease);
      // The losers take turns. Retrying all at once would make n writers cost n² attempts.
      outcome = await (outcome.contested === FENCED ? again() : this.#parts.retries.take(outcome.contested, again));
    }
    return outcome.result;
  }

  /** Resolves once this process's caches have heard of everything that this realm's shard had committed. */
  catchUp(): Promise<void> {
    return this.#parts.journal.catchUp();
  }

  /** Runs `work` as `transact` would, and commits nothing. */
  async dryRun<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return work(this.#begin());
  }

  #begin(): Transaction {
    return new Transaction(
      this.#engine,
      this.realm,
      { writer: this.#parts.identity.writer, now: this.now },
      this.peers,
      this.actor,
    );
  }

  async #attempt<Result>(
    work: (transaction: Transaction) => Promise<Result>,
    lease: Lease | undefined,
  ): Promise<Outcome<Result>> {
    const { realm } = this;
    const { engine, journal, commitHook } = this.#parts;
    const transaction = this.#begin();
    let result: Result;
    try {
      result = await work(transaction);
    } catch (error) {
      // Reads share no snapshot, so a conflict may come from seeing only half of another writer's commit.
      const isConflict = error instanceof Failure && error.kind === 'conflict';
      const [stale] = isConflict ? await transaction.findStale() : [];
      if (stale === undefined) throw error;
      return { contested: stale };
    }
    if (transaction.isEmpty) return { result };
    await commitHook?.beforeCommit(transaction);
    const { statements, announced } = await transaction.finish();
    this.require('write');
    const guards = [...engine.fence(realm), ...(lease ? [lease.hold()] : [])];
    const contested = await engine.commit([...guards, ...statements], { realm });
    if (contested !== undefined) return { contested };
    commitHook?.afterCommit(transaction);
    if (announced) await journal.announce();
    return { result };
  }
}
