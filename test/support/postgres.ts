import { execFile } from 'node:child_process';
import { appendFileSync, chownSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import type { KeyPair } from './certificates.js';
import { atEnd, temporaryFolder } from './cleanup.js';
import { reservePort } from './ports.js';
import { findProgram, Program, unprivileged, until } from './processes.js';

/** The resolver reads this as 127.0.0.1, but to Ballast it is a name like any other, and so stands for another machine. */
export const REMOTE_HOST = '127.1';
/** For that host's certificate. Node 26 writes the name out before it compares, though it still takes it for a name. */
export const REMOTE_NAMES = `DNS:${REMOTE_HOST},DNS:127.0.0.1`;

export function asRemote(url: string, options = ''): string {
  return `${url.replace('127.0.0.1', REMOTE_HOST)}${options && `?${options}`}`;
}

/** A test crashes the server and never the machine, so nothing is lost that has reached the kernel. */
const FOR_TESTS = { fsync: 'off' };

const run = promisify(execFile);

async function fillWith(program: string, args: string[], folder: string): Promise<void> {
  const all = ['-D', folder, '-U', 'ballast', '--no-sync', ...args];
  await run(findProgram(program) as string, all, { ...unprivileged(), cwd: folder });
}

function initialize(folder: string): Promise<void> {
  return fillWith('initdb', ['-A', 'trust', '-E', 'UTF8', '--locale=C'], folder);
}

/** How many of the stock's clusters this test file has taken. */
let taken = 0;

/**
 * Copies a cluster that `initdb` made for an earlier test file, or makes one and leaves a copy for later files.
 * A file takes each cluster only once, so its servers differ in their system identifiers, as real ones do.
 */
async function initializeFrom(stock: string, folder: string): Promise<void> {
  // One run may use several versions of PostgreSQL.
  const cluster = join(stock, `${encodeURIComponent(findProgram('initdb') as string)}-${taken++}`);
  atEnd(() => taken--);
  if (existsSync(cluster)) {
    await run('cp', ['-a', `${cluster}/.`, folder]);
    return;
  }
  await initialize(folder);
  const draft = `${cluster}.${process.pid}`;
  await run('cp', ['-a', folder, draft]);
  try {
    renameSync(draft, cluster);
  } catch (error) {
    // Another test file may have been quicker.
    if (!existsSync(cluster)) throw error;
  }
}

/** A real PostgreSQL server in a temporary folder. */
export class Postgres {
  readonly #folder = temporaryFolder();
  readonly #user = unprivileged();
  #server: Program | undefined;
  #databases = 0;

  private constructor(readonly port: number) {}

  static start(settings: Record<string, string> = {}): Promise<Postgres> {
    const stock = process.env.TEST_STOCK;
    if (!stock) return Postgres.#startFrom(initialize, settings);
    return Postgres.#startFrom((folder) => initializeFrom(stock, folder), { ...FOR_TESTS, ...settings });
  }

  static async #startFrom(fill: (folder: string) => Promise<void>, settings = {}): Promise<Postgres> {
    const postgres = new Postgres(await reservePort());
    const [folder, user] = [postgres.#folder, postgres.#user];
    if (user) chownSync(folder, user.uid, user.gid);
    await fill(folder);
    const lines = Object.entries(settings).map(([name, value]) => `${name} = '${value}'\n`);
    appendFileSync(join(folder, 'postgresql.conf'), lines.join(''));
    await postgres.resume();
    return postgres;
  }

  /** Starts a standby, without which this server then acknowledges no commit. */
  async addStandby(): Promise<Postgres> {
    const standby = await this.addAsynchronousStandby(this.port);
    await standby.set('wal_retrieve_retry_interval', '200ms');
    await this.set('synchronous_standby_names', '*');
    const synchronous = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'";
    await until('the standby is synchronous', async () => (await this.query('postgres', synchronous)).rowCount);
    return standby;
  }

  /** Starts a standby that commits do not wait for. It follows through `port`, which may be a relay's. */
  addAsynchronousStandby(port: number): Promise<Postgres> {
    const source = ['-h', '127.0.0.1', '-p', String(port), '--checkpoint=fast', '--write-recovery-conf'];
    return Postgres.#startFrom((folder) => fillWith('pg_basebackup', source, folder));
  }

  /** Stops it and copies its data directory. The result stops it again and puts the copy back. */
  async copyFolder(): Promise<() => Promise<void>> {
    const copy = join(temporaryFolder(), 'data');
    await this.crash();
    await run('cp', ['-a', this.#folder, copy]);
    await this.resume();
    return async () => {
      await this.crash();
      rmSync(this.#folder, { recursive: true });
      renameSync(copy, this.#folder);
      await this.resume();
    };
  }

  /** Offers TLS from now on. The key is copied, since PostgreSQL takes only one that is its own. */
  async useCertificate({ cert, key }: KeyPair): Promise<void> {
    const ownKey = join(this.#folder, 'server.key');
    writeFileSync(ownKey, readFileSync(key), { mode: 0o600 });
    if (this.#user) chownSync(ownKey, this.#user.uid, this.#user.gid);
    await this.set('ssl_cert_file', cert);
    await this.set('ssl', 'on');
    await until('TLS is on', async () => (await this.query('postgres', 'SHOW ssl')).rows[0].ssl === 'on');
  }

  /** Since it last started. */
  get log(): string {
    return this.#server?.output ?? '';
  }

  async promote(): Promise<void> {
    await this.query('postgres', 'SELECT pg_promote()');
  }

  /** Gives the URL of a new, empty database. */
  async createDatabase(): Promise<string> {
    const name = `test_${this.#databases++}`;
    await this.query('postgres', `CREATE DATABASE ${name}`);
    return this.#url(name);
  }

  async query(database: string, text: string): Promise<pg.QueryResult> {
    const client = new pg.Client(this.#url(database));
    try {
      await client.connect();
      return await client.query(text);
    } finally {
      await client.end();
    }
  }

  /** Stops at once, with no checkpoint, as in a crash. */
  async crash(): Promise<void> {
    await this.#server?.stop('SIGQUIT');
  }

  async resume(): Promise<void> {
    const args = ['-D', this.#folder, '-p', String(this.port), '-h', '127.0.0.1', '-k', ''];
    // As a subscriber it looks for certificates in its home.
    const env = { ...process.env, HOME: this.#folder };
    this.#server = new Program(findProgram('postgres') as string, args, { ...this.#user, cwd: this.#folder, env });
    atEnd(() => this.crash());
    await this.#server.until('PostgreSQL answers', () => this.query('postgres', 'SELECT 1').catch(() => undefined));
  }

  async set(name: string, value: string): Promise<void> {
    await this.query('postgres', `ALTER SYSTEM SET ${name} = '${value}'`);
    await this.query('postgres', 'SELECT pg_reload_conf()');
  }

  #url(database: string): string {
    return `postgres://ballast@127.0.0.1:${this.port}/${database}`;
  }
}
