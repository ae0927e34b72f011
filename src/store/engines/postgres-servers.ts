import type { TLSSocket } from 'node:tls';
import pg from 'pg';
import { serverUrls } from '../../config/database.js';
import { Failure } from '../../telemetry/errors.js';
import { urlForDriver } from './postgres-tls.js';

const CONNECT_TIMEOUT_MS = 3000;
const SUCCESSOR_CHECK_MS = 2000;
export const STATEMENT_TIMEOUT_MS = 5000;
/** The driver gives this error no code. */
const NO_TLS = 'The server does not support SSL connections';

/** A lost connection also fails its query, which is where it gets reported. */
export function ignore(): void {}

/** Closes without waiting long for a server that may never answer, whose socket would keep the process alive. */
export class Connection extends pg.Client {
  override end(): Promise<void>;
  override end(callback: (error: Error) => void): void;
  override end(callback?: (error: Error) => void): Promise<void> | void {
    setTimeout(() => this.connection.stream.destroy(), CONNECT_TIMEOUT_MS).unref();
    return callback ? super.end(callback) : super.end();
  }
}

export interface Server {
  url: string;
  options: pg.PoolConfig;
  /**
   * PostgreSQL's timeline, which goes up with each promotion. It is missing if the URL lists only one server, or if the
   * server does not tell.
   */
  timeline: string | undefined;
  /** Tells two servers from two addresses of one. */
  startedAt: string;
  /** Whether PgBouncer or its like stands in front, so that no state outlasts a transaction. */
  isPooled: boolean;
}

function optionsFor(url: string): pg.PoolConfig {
  const types = new pg.TypeOverrides();
  // Every bigint here is a time in milliseconds or a count, far below 2^53.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  return {
    Client: Connection,
    connectionString: urlForDriver(url),
    application_name: 'ballast',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: STATEMENT_TIMEOUT_MS,
    keepAlive: true,
    // A commit's statements are sent together, and cost one round trip between them.
    pipeline: true,
    types,
  };
}

export function hangUp(client: pg.Client): void {
  client.end().catch(ignore);
}

function tlsFailure(message: string, cause: unknown): Failure {
  return new Failure('invalid', 'database_tls', message, { cause });
}

/** Says what to do if it is TLS that fails, since the driver's own words do not. */
async function connect(options: pg.ClientConfig): Promise<Connection> {
  let client: Connection;
  try {
    client = new Connection(options).on('error', ignore);
  } catch (cause) {
    throw tlsFailure('Check sslrootcert, sslcert and sslkey in its URL.', cause);
  }
  try {
    await client.connect();
    return client;
  } catch (cause) {
    hangUp(client);
    const server = `${client.host}:${client.port}`;
    if ((client.connection.stream as TLSSocket).authorizationError) {
      const fix =
        'Use a host name that it lists, and add sslrootcert=FILE to the URL if its authority is a private one.';
      throw tlsFailure(`The certificate of ${server} is not trusted. ${fix}`, cause);
    }
    if ((cause as Error).message !== NO_TLS) throw cause;
    const fix = 'Turn it on there, or add sslmode=disable to the URL if nobody else can reach that network.';
    throw tlsFailure(`${server} offers no TLS. ${fix}`, undefined);
  }
}

/** Managed services may withhold the functions of the write-ahead log. Aurora does unless `wal_level` is `logical`. */
async function timelineOf(client: pg.Client): Promise<string | undefined> {
  try {
    return (await client.query('SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8) AS timeline')).rows[0].timeline;
  } catch (error) {
    if (error instanceof pg.DatabaseError && error.severity !== 'FATAL') return undefined;
    throw error;
  }
}

async function probe(url: string, { needsTimeline }: { needsTimeline: boolean }): Promise<Server> {
  const options = optionsFor(url);
  const client = await connect(options);
  try {
    const { rows } = await client.query<{ pid: number; isStandby: boolean; startedAt: string }>(`SELECT
      pg_backend_pid() AS pid, pg_is_in_recovery() AS "isStandby", extract(epoch FROM pg_postmaster_start_time())::text AS "startedAt"`);
    const [{ pid, isStandby, startedAt }] = rows as [(typeof rows)[number]];
    // A standby lags, and would say that a new session does not exist, or that a revoked one does.
    if (isStandby) throw new Error(`${client.host}:${client.port} is a standby`);
    const timeline = needsTimeline ? await timelineOf(client) : undefined;
    // A pooler makes up the process id that it greets its clients with.
    const isPooled = pid !== (client as pg.Client & { processID: number }).processID;
    return { url, options, timeline, startedAt, isPooled };
  } finally {
    hangUp(client);
  }
}

/** The servers that one URL lists. A former primary that has come back still takes writes, but on an earlier timeline. */
export class Servers {
  readonly #urls: string[];
  #chosen: Server | undefined;
  #latestTimeline = '';
  #nextCheck = 0;

  constructor(url: string) {
    this.#urls = serverUrls(url);
  }

  async findPrimary(): Promise<Server> {
    const probes = await Promise.allSettled(this.#urls.map((url) => this.#probe(url)));
    const primaries = probes.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    const candidates = primaries.filter((server) => !this.#isReplaced(server));
    const [latest] = candidates;
    if (
      candidates.some(({ timeline }) => !timeline) &&
      candidates.some((other) => other.startedAt !== latest?.startedAt)
    ) {
      throw new Error(
        'several servers take writes, and they do not tell which was promoted last; stop the former primary',
      );
    }
    if (latest) {
      this.#chosen = latest;
      return latest;
    }
    const faults = probes.flatMap((result) => (result.status === 'rejected' ? result.reason : []));
    if (primaries.length > 0) faults.push(new Error('the primary that answers was replaced by a promotion'));
    throw new AggregateError(faults);
  }

  /**
   * Whether another server has been seen to be promoted. A call also probes the other servers in the background, at
   * most every two seconds.
   */
  hasSuccessor(): boolean {
    if (performance.now() >= this.#nextCheck) {
      this.#nextCheck = performance.now() + SUCCESSOR_CHECK_MS;
      for (const url of this.#urls) if (url !== this.#chosen?.url) this.#probe(url).catch(ignore);
    }
    return this.#chosen !== undefined && this.#isReplaced(this.#chosen);
  }

  #isReplaced({ timeline }: Server): boolean {
    return timeline !== undefined && timeline < this.#latestTimeline;
  }

  async #probe(url: string): Promise<Server> {
    // A single address is whatever the operator has put behind it, which may be a restored copy.
    const server = await probe(url, { needsTimeline: this.#urls.length > 1 });
    if (server.timeline && server.timeline > this.#latestTimeline) this.#latestTimeline = server.timeline;
    return server;
  }
}
