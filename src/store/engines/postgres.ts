import pg from 'pg';
import { HOUR } from '../../config/values.js';
import { FairQueue } from '../../queues/fair-queue.js';
import { type Page, type PageQuery, readPostgresPage } from '../queries/page.js';
import { DATABASE_NOW, respectFence } from '../shards/fences.js';
import { POSTGRES_CATALOG } from './catalogs.js';
import {
  CHANNEL,
  databaseUnavailable,
  type Engine,
  type JournalEntry,
  type JournalPage,
  type QueryOptions,
  type Statement,
  type StoredRow,
  type Wake,
} from './engine.js';
import { LookUps } from './look-ups.js';
import { PostgresListener } from './postgres-listener.js';
import { ignore, type Server, Servers, STATEMENT_TIMEOUT_MS } from './postgres-servers.js';
import { inCommitSpan, inQuerySpan, summaryOf } from './query-spans.js';
import { type Sql, sql } from './sql.js';
import { WriteWatch } from './write-watch.js';

/** One reads the journal and one notifies, so that no realm's load keeps a revocation waiting. */
const RESERVED_CONNECTIONS = 2;
/** The part of the unreserved connections that one realm may use. */
const SHARE_OF_ONE_REALM = 0.75;
const MAX_WAIT_MS = 3000;
/** An arbitrary number that names Ballast's advisory lock. */
const MIGRATION_LOCK = 0xba11a57;

/**
 * Settings go with each transaction, since a pooler keeps none for a session. The server's own limits free the locks
 * of a process that froze in the middle of a commit. Nothing is acknowledged before it is on disk, whatever its default.
 */
function beginning(timeout: number): string {
  return `BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = ${timeout};
    SET LOCAL idle_in_transaction_session_timeout = ${2 * STATEMENT_TIMEOUT_MS};
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;
}

/**
 * JIT is off too. A plan that still needs a disabled scan or sort gets a huge cost estimate, and PostgreSQL would waste
 * time compiling it.
 */
const BY_INDEX = ['enable_seqscan', 'enable_bitmapscan', 'enable_sort', 'jit']
  .map((setting) => `; SET LOCAL ${setting} = off`)
  .join('');

export const POSTGRES_DDL: Engine['ddl'] = {
  // Byte order, as in SQLite, so that pages and prefix searches agree and can use the index.
  sortedText: sql`text COLLATE "C"`,
  journalKey: sql`id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, xid xid8 NOT NULL DEFAULT pg_current_xact_id()`,
  prepare: [sql`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`],
  journalIndexes: [sql`CREATE INDEX journal_xid ON journal (xid)`],
  storedByKey: sql``,
  dropsIndexAtOnce: true,
};

export class PostgresEngine implements Engine {
  readonly ddl = POSTGRES_DDL;
  readonly holdRows = sql`FOR SHARE SKIP LOCKED`;
  readonly writes = new WriteWatch();
  readonly clock = DATABASE_NOW;
  readonly catalog = POSTGRES_CATALOG;
  readonly fence = respectFence;
  readonly #servers: Servers;
  readonly #queue: FairQueue;
  // These reads go by primary key, so they need no deadline at the server, and no transaction to carry one.
  readonly #lookUps = new LookUps((realm, query) => this.#queue.run(realm, () => this.#query(query)));
  #connected: { server: Server; pool: pg.Pool } | undefined;
  #listener: PostgresListener | undefined;
  #wake: Wake | undefined;

  constructor(
    url: string,
    private readonly connections: number = 10,
  ) {
    this.#servers = new Servers(url);
    const concurrency = connections - RESERVED_CONNECTIONS;
    this.#queue = new FairQueue({
      concurrency,
      concurrencyPerRealm: Math.floor(concurrency * SHARE_OF_ONE_REALM),
      maxWaitingPerRealm: 10_000,
      maxWaiting: 50_000,
      maxWait: MAX_WAIT_MS,
      refusal: () => databaseUnavailable('every connection that this realm may use is busy'),
    });
  }

  get isListening(): boolean {
    return this.#listener?.isListening ?? false;
  }

  get primary(): Engine['primary'] {
    return this.#connected && { url: this.#connected.server.url, isReplaced: this.#servers.hasSuccessor() };
  }

  async connect(): Promise<void> {
    const server = await this.#servers.findPrimary().catch((error) => Promise.reject(databaseUnavailable(error)));
    // Connections from before an outage may lead nowhere, or to a server that is no longer the primary.
    this.#connected?.pool.end().catch(ignore);
    const pool = new pg.Pool({ ...server.options, max: this.connections });
    pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
    this.#connected = { server, pool };
    this.writes.forget();
    if (this.#wake) this.listen(this.#wake);
  }

  read<Row>(query: Sql<Row>, queryOptions: QueryOptions = {}): Promise<Row[]> {
    const read = (): Promise<Row[]> =>
      this.#inTransaction(queryOptions, async (run) => {
        const [{ rows }] = await Promise.all([run(query), run(sql`COMMIT`)]);
        return rows;
      });
    return inQuerySpan('postgresql', () => summaryOf(query), read);
  }

  readPage<Row>(query: PageQuery<Row>, queryOptions: QueryOptions = {}): Promise<Page<Row>> {
    return readPostgresPage((page) => this.read(page, queryOptions), query);
  }

  lookUp(table: string, realm: string, id: string): Promise<StoredRow | undefined> {
    return inQuerySpan(
      'postgresql',
      () => `SELECT ${table}`,
      () => this.#lookUps.get(table, realm, id),
    );
  }

  commit(statements: Statement[], queryOptions: QueryOptions = {}): Promise<string | undefined> {
    return inCommitSpan('postgresql', statements, () => this.writes.observe(this.#commit(statements, queryOptions)));
  }

  /**
   * Transactions commit out of id order, so reading `id > last` would miss rows. The cursor is a snapshot
   * instead, and a page is whatever is visible now that had not started, or not finished, then. It also names the
   * server's run, since a pooler or a proxy can hide a fail-over.
   */
  async readJournal(
    cursor: string | undefined,
    kinds: readonly string[],
    limit: number,
    realm?: string,
  ): Promise<JournalPage> {
    if (this.#servers.hasSuccessor()) throw databaseUnavailable('another server has been promoted');
    const [run, snapshot = null] = cursor?.split(' ') ?? [];
    const then = sql`${snapshot}::pg_snapshot`;
    const rows = await this.#query(sql<JournalEntry & { run: string; now: string; rewound: boolean; standby: boolean }>`
      SELECT extract(epoch FROM pg_postmaster_start_time())::text AS run, now::text, pg_is_in_recovery() AS standby,
             pg_snapshot_xmax(now) < pg_snapshot_xmax(${then}) AS rewound, realm, kind, record, change
      FROM pg_current_snapshot() now LEFT JOIN LATERAL (
        SELECT * FROM journal WHERE xid >= pg_snapshot_xmax(${then}) AND xid < pg_snapshot_xmax(now)
        UNION ALL
        SELECT * FROM journal WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(${then})))
      ) entry ON pg_visible_in_snapshot(entry.xid, now) AND kind = ANY (${kinds}) AND realm = coalesce(${realm}, realm)
      ORDER BY entry.id LIMIT ${limit}`);
    // The outer join gives one row even when there is no entry.
    const [first] = rows as [(typeof rows)[number]];
    if (first.standby) throw databaseUnavailable('the server is a standby');
    const next = `${first.run} ${first.now}`;
    if (first.rewound || first.run !== (run ?? first.run)) return { cursor: next };
    const entries = rows
      .filter((row) => row.kind !== null)
      .map(({ realm, kind, record, change }) => ({ realm, kind, record, change }));
    return { cursor: next, entries };
  }

  /** Sent after the commit: a NOTIFY inside a transaction makes all such commits queue on one lock. */
  async notify(): Promise<void> {
    await this.#query(sql`SELECT pg_notify(${CHANNEL}, '')`);
  }

  listen(wake: Wake): void {
    this.#wake = wake;
    this.#listener?.close();
    const server = this.#connected?.server;
    this.#listener = server && !server.isPooled ? new PostgresListener(server.options, wake) : undefined;
  }

  async close(): Promise<void> {
    this.#wake = undefined;
    this.#listener?.close();
    const pool = this.#connected?.pool;
    this.#connected = undefined;
    await pool?.end();
  }

  #commit(statements: Statement[], queryOptions: QueryOptions): Promise<string | undefined> {
    return this.#inTransaction(queryOptions, async (run) => {
      const results = await Promise.allSettled(statements.map((statement) => run(statement.sql)));
      // In order, since a statement after a failed guard ran too, and may have failed for that reason.
      for (const [index, result] of results.entries()) {
        if (result.status === 'rejected') throw result.reason;
        const { guard } = statements[index] as Statement;
        if (guard !== undefined && result.value.rowCount === 0) return run(sql`ROLLBACK`).then(() => guard);
      }
      await run(sql`COMMIT`);
      return undefined;
    });
  }

  #query<Row>(query: Sql<Row>): Promise<Row[]> {
    return this.#withClient(async (client) => (await send(client, query)).rows);
  }

  /** `work` must end the transaction. What it sends at once leaves in one packet, together with the beginning. */
  #inTransaction<Result>(
    { realm = '', isLong, byIndex }: QueryOptions,
    work: (run: (query: Sql) => Promise<pg.QueryResult>) => Promise<Result>,
  ): Promise<Result> {
    const timeout = isLong ? HOUR : STATEMENT_TIMEOUT_MS;
    return this.#queue.run(realm, () =>
      this.#withClient(async (client) => {
        const run = (query: Sql): Promise<pg.QueryResult> => send(client, query, timeout);
        const { stream } = (client as pg.PoolClient & pg.Client).connection;
        stream.cork();
        const sent = Promise.all([client.query(beginning(timeout) + (byIndex ? BY_INDEX : '')), work(run)]);
        stream.uncork();
        return (await sent)[1];
      }),
    );
  }

  async #withClient<Result>(work: (client: pg.PoolClient) => Promise<Result>): Promise<Result> {
    let client: pg.PoolClient | undefined;
    try {
      if (!this.#connected) throw new Error('not connected');
      client = await this.#connected.pool.connect();
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      // The connection may be in the middle of anything, so it is not used again.
      client?.release(true);
      throw databaseUnavailable(error);
    }
  }
}

function send(client: pg.PoolClient, query: Sql, timeout = STATEMENT_TIMEOUT_MS): Promise<pg.QueryResult> {
  const { text, parameters } = query.compile((position) => `$${position}`);
  // The pool has the usual timeout. The driver copies an object of options, which costs more than building the statement.
  if (timeout === STATEMENT_TIMEOUT_MS) return client.query(text, parameters);
  const options = { text, values: parameters, query_timeout: timeout };
  return client.query(options);
}
