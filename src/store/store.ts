import { existsSync } from 'node:fs';
import { setTimeout as rest } from 'node:timers/promises';
import { MAIN_SHARD } from '../config/database.js';
import { MINUTE, SECOND } from '../config/values.js';
import type { MasterKey } from '../crypto/master-key.js';
import { ClockOffset } from '../telemetry/clock-offset.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import type { Actor } from './actor.js';
import type { Clock } from './clock.js';
import type { Conversions } from './conversion.js';
import { databaseUnavailable, type Engine } from './engines/engine.js';
import { type WriteFault, writeFaultOf } from './engines/faults.js';
import { list, Sql, sql } from './engines/sql.js';
import { sweep } from './housekeeping.js';
import { type Installation, identityOf, openInstallation } from './installation.js';
import { JobRunner } from './jobs/job-runner.js';
import type { JobHandlers } from './jobs/job-type.js';
import { Jobs, type Lane } from './jobs/jobs.js';
import { Journal } from './journal.js';
import { Lease } from './lease.js';
import { installationChangeEvent } from './migrations.js';
import { everyPage, mapPage, type Page } from './queries/page.js';
import { comparable, contains, type Query, storable } from './queries/rows.js';
import { type CommitHook, RealmStore, type StoreParts } from './realm-store.js';
import { type AnyKind, type Fields, type Kind, type View, viewOf } from './records/kind.js';
import { ELSEWHERE } from './shards/fences.js';
import { ALONE, type Identity, type Site } from './site.js';
import { Backfill } from './terms/backfill.js';
import { Turns } from './turns.js';

const BACKLOG_POLL = 5 * SECOND;

export type Location = { postgres: string; connections?: number } | { sqlite: string };

export interface StoreOptions {
  location: Location;
  /** The default is the main shard. */
  shard?: string;
  /** A database that was made with another is refused. */
  masterKey: MasterKey;
  /** Needed only for a database in an earlier format. */
  conversions?: Conversions;
  log: Log;
  clock?: Clock;
  /** Opens even if the database does not answer, and then keeps trying for as long as its journal is followed. */
  mayBeDown?: boolean;
  /** Throws if the database should not be a new one. */
  refuseBlank?: (() => Promise<void>) | undefined;
}

export interface RealmQuery extends Pick<Query<never>, 'ids' | 'containing' | 'after' | 'limit'> {
  template?: string;
  /** Matches realms that have a template, and none of these. */
  otherTemplateThan?: readonly string[];
  /** Matches records whose stored form has none of these texts. */
  lacking?: readonly string[];
}

/** One small round of work, which every node runs again and again. What must happen once commits under the lease. */
export type PeriodicWork = (shard: Store) => Promise<unknown>;

/** Only the driver in use is loaded. */
export async function openEngine(location: Location): Promise<Engine> {
  return 'postgres' in location
    ? new (await import('./engines/postgres.js')).PostgresEngine(location.postgres, location.connections)
    : new (await import('./engines/sqlite.js')).SqliteEngine(location.sqlite);
}

/** One database. Records are reached through `realm`. */
export class Store {
  readonly name: string;
  readonly journal: Journal;
  readonly jobs: Jobs;
  readonly lease: Lease;
  /** This machine's clock against the database's, as of the latest pings. */
  readonly clockOffset = new ClockOffset("the database's");
  /** As it was last read. */
  installation!: Installation;
  /** On whose behalf this whole process works, if it is a command. */
  actor: Actor | undefined;
  readonly #options: StoreOptions;
  readonly #parts: StoreParts;
  readonly #timers: NodeJS.Timeout[] = [];
  #runner: JobRunner | undefined;
  #closed = false;

  private constructor(
    /** For the rest of this folder. */
    readonly engine: Engine,
    options: StoreOptions,
  ) {
    const { shard = MAIN_SHARD, log, clock = () => Date.now() } = options;
    this.name = shard;
    this.journal = new Journal({ engine, clock, log, inspect: () => this.#inspect() });
    this.jobs = new Jobs(engine, clock, log);
    this.lease = new Lease(engine, clock, 'housekeeping');
    this.#options = options;
    const afterMove = (): Promise<never> => Promise.reject(databaseUnavailable('the realm is on another shard'));
    const identity = { site: undefined, peers: [], writer: '', incarnation: '' };
    this.#parts = { engine, identity, site: ALONE, clock, journal: this.journal, retries: new Turns(), afterMove };
  }

  /** Whether Ballast has ever run on this database. Asking creates nothing. */
  static async exists(location: Location): Promise<boolean> {
    if ('sqlite' in location) return existsSync(location.sqlite);
    const engine = await openEngine(location);
    try {
      await engine.connect();
      return (await engine.read(sql`SELECT 1 WHERE to_regclass('installation') IS NOT NULL`)).length > 0;
    } finally {
      await engine.close();
    }
  }

  /** Connects and migrates. */
  static async open(options: StoreOptions): Promise<Store> {
    const store = new Store(await openEngine(options.location), options);
    try {
      await store.engine.connect();
      await store.#inspect();
    } catch (error) {
      if (!options.mayBeDown || !isUnavailable(error)) return store.close().then(() => Promise.reject(error));
      store.journal.fail(error);
    }
    return store;
  }

  get now(): number {
    return this.#parts.clock();
  }

  get identity(): Identity {
    return this.#parts.identity;
  }

  get masterKey(): MasterKey {
    return this.#options.masterKey;
  }

  /** Whether what it holds can be read, and trusted. */
  get isServing(): boolean {
    return !this.journal.isFailing && !this.#parts.site.refusal('read');
  }

  /** Why it takes no writes, if it does not. One that cannot even be read counts only if its disk is the cause. */
  get writeFault(): WriteFault | undefined {
    if (!this.journal.isFailing) return this.engine.writes.fault;
    return writeFaultOf(this.journal.fault) === 'disk_full' ? 'disk_full' : undefined;
  }

  set site(site: Site) {
    this.#parts.site = site;
  }

  set commitHook(commitHook: CommitHook) {
    this.#parts.commitHook = commitHook;
  }

  realm(name: string): RealmStore {
    return new RealmStore(this.#parts, name, this.actor);
  }

  /** @param findShard Waits for a realm whose writes this shard has refused, and gives the one that takes them. */
  onFenced(findShard: (realm: string) => Promise<Store>): void {
    this.#parts.afterMove = async (realm) => (await findShard(realm)).#parts;
  }

  async realmNames({ templates }: { templates?: readonly string[] } = {}): Promise<string[]> {
    const made = templates ? [sql`template IN (${list([null, ...templates])})`] : [];
    const rows = await this.engine.read(sql<{ id: string }>`${this.#selectRealms(sql`id`, made)} ORDER BY realm`);
    return rows.map((row) => row.id);
  }

  /** The realms' own records, all in memory at once. Nothing else is ever read across realms. */
  async realmRecords<Own extends Fields>(kind: Kind<Own>, query: RealmQuery = {}): Promise<View<Own>[]> {
    const { after, limit = Number.MAX_SAFE_INTEGER } = query;
    const records: View<Own>[] = [];
    const readAfter = (last: View<Own> | undefined): Promise<Page<View<Own>>> =>
      this.realmPage(kind, { ...query, after: last?.id ?? after, limit: limit - records.length });
    for await (const page of everyPage(readAfter)) if (records.push(...page) >= limit) break;
    return records;
  }

  /** As `realmRecords`, but only as many as fit in one page. */
  async realmPage<Own extends Fields>({ fields }: Kind<Own>, query: RealmQuery): Promise<Page<View<Own>>> {
    const {
      ids,
      template,
      otherTemplateThan,
      containing,
      lacking = [],
      after,
      limit = Number.MAX_SAFE_INTEGER,
    } = query;
    const conditions = [
      ids && sql`realm IN (${list([null, ...ids.map(comparable)])})`,
      template !== undefined && sql`template = ${template}`,
      otherTemplateThan && sql`template NOT IN (${list(['', ...otherTemplateThan])})`,
      ...lacking.map((text) => sql`NOT ${contains(sql`fields`, text)}`),
      containing !== undefined && contains(sql`fields`, containing),
      after !== undefined && sql`realm > ${storable(after)}`,
    ].filter((condition) => condition instanceof Sql);
    const select = this.#selectRealms<{ id: string; fields: string }>(sql`realm, id, fields`, conditions);
    const page = await this.engine.readPage({ select, orderBy: sql`realm`, limit });
    return mapPage(page, (row) => viewOf(fields, row.id, JSON.parse(row.fields)));
  }

  requireServing(): void {
    this.journal.requireFollowing();
    const refusal = this.#parts.site.refusal('read');
    if (refusal) throw refusal;
  }

  /** Rejects unless the database answers. */
  async ping(): Promise<void> {
    this.journal.requireFollowing();
    const { clock = sql`NULL` } = this.engine;
    const [row] = await this.engine.read(sql<{ now: number | null }>`SELECT ${clock} AS now FROM installation`);
    if (row?.now) this.clockOffset.observe(row.now);
  }

  /** Records which master keys the data is under, and tells every node. */
  async recordKeys(keyId: string, previousKeyId: string | null): Promise<void> {
    const update = sql`UPDATE installation SET key_id = ${keyId}, previous_key_id = ${previousKeyId}`;
    await this.engine.commit([{ sql: update }, installationChangeEvent()]);
    await this.#inspect();
    await this.journal.announce();
  }

  /** One round of housekeeping. Tells whether there may be more to do. */
  sweep(kinds: readonly AnyKind[]): Promise<boolean> {
    return sweep(this.engine, this.lease, kinds, this.now);
  }

  /** Runs jobs and housekeeping until the store is closed. */
  startBackgroundWork(kinds: readonly AnyKind[], handlers: JobHandlers, periodic: PeriodicWork[] = []): void {
    const runner = new JobRunner(this.jobs, handlers, (error) => this.#report(error));
    this.#runner = runner;
    this.#repeat(SECOND, () => runner.poll().then(() => false));
    this.#repeat(MINUTE, () => this.sweep(kinds));
    for (const work of periodic) this.every(MINUTE, work);
  }

  /** Indexes the records that an upgrade or a restore has brought. It rests as long as it works, so requests come first. */
  startIndexing(kinds: readonly AnyKind[]): void {
    const backfill = new Backfill(this.engine, kinds);
    this.#repeat(BACKLOG_POLL, async () => {
      const began = performance.now();
      const hasMore = await backfill.step();
      if (hasMore) await rest(Math.min(performance.now() - began, SECOND));
      return hasMore;
    });
  }

  /** Runs `work` after each `pause` in which the store serves, until it is closed. */
  every(pause: number, work: PeriodicWork): void {
    this.#repeat(pause, () => work(this).then(() => false));
  }

  wakeJobs(lane: Lane): void {
    this.#runner?.wake(lane);
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const timer of this.#timers) clearTimeout(timer);
    await this.#runner?.stop();
    await this.journal.close();
    await this.engine.close();
  }

  async #inspect(): Promise<void> {
    const { masterKey, refuseBlank, conversions = {}, log } = this.#options;
    const isFirst = this.installation === undefined;
    const rules = { refuseBlank, isFirst, conversions, log };
    this.installation = await openInstallation(this.engine, masterKey, this.name, rules);
    const identity = await identityOf(this.engine, this.installation);
    await this.#parts.site.inspect(identity);
    this.#parts.identity = identity;
  }

  #selectRealms<Row>(columns: Sql, conditions: Sql[]): Sql<Row> {
    this.journal.requireFollowing();
    const all = list([sql`deleted = 0 AND realm NOT IN (${ELSEWHERE})`, ...conditions], ' AND ');
    return sql<Row>`SELECT ${columns} FROM realms WHERE ${all}`;
  }

  #report(err: unknown): void {
    // The journal's reader reports an outage, once.
    if (!isUnavailable(err)) this.#options.log.error({ err }, 'background work failed');
  }

  #repeat(pause: number, step: () => Promise<boolean>): void {
    const timer = setTimeout(async () => {
      try {
        let more = true;
        while (more && !this.#closed && this.isServing) more = await step();
      } catch (err) {
        this.#report(err);
      }
      if (!this.#closed) timer.refresh();
    }, pause);
    this.#timers.push(timer);
  }
}
