/** A PostgreSQL server that belongs to the demo, and lives no longer than it does. */
import { type ChildProcess, execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { promisify } from 'node:util';
import { SECOND } from '../config/values.js';
import { Failure } from '../telemetry/errors.js';
import { type Account, findProgram, unprivileged } from './programs.js';

const ROLE = 'ballast';
const DRAFT = '-draft-';
const MAX_KEPT_OUTPUT = 4096;
/** How long to wait for the server of a demo that has just been killed to stop. */
const STOP_TIMEOUT = 10 * SECOND;
const RETRY_MS = 250;
/** Others may pass through the folder, and not list it. */
const PASSABLE = 0o711;

const SETTINGS = {
  listen_addresses: '127.0.0.1',
  unix_socket_directories: '',
  wal_level: 'logical',
  max_slot_wal_keep_size: '1GB',
  // So that a healed link is back at once.
  wal_retrieve_retry_interval: '500ms',
};

/** Stops the server when its standard input ends. That happens whenever the demo ends, even by `kill -9`. */
const UNTIL_INPUT_ENDS = 'exec 3<&0; { read line <&3; kill -INT $$; } >/dev/null 2>&1 & exec "$@"';

/** Where the programs are, who runs them, and where the servers keep their files. */
export interface PostgresHome {
  programs: string;
  account: Account | undefined;
  folder: string;
}

function programsFolder(): string {
  const initdb = findProgram('initdb');
  if (initdb) return dirname(realpathSync(initdb));
  const message = `The demo of two sites needs PostgreSQL 15 or newer, and found no initdb. It starts servers of its own.
  Debian, Ubuntu  sudo apt-get install postgresql
  Fedora          sudo dnf install postgresql-server
  macOS           brew install postgresql@17, and add its bin folder to PATH`;
  throw new Failure('not-found', 'no_postgres', message);
}

/**
 * Root's own folders are often closed to the account that runs PostgreSQL. The files then go in a temporary folder, and
 * `folder` is a symbolic link to it.
 */
export function postgresHome(folder: string): PostgresHome {
  const [programs, account] = [programsFolder(), unprivileged()];
  // A temporary folder may have been cleared away, and anybody may have made another of its name.
  if (statSync(folder, { throwIfNoEntry: false })?.uid !== process.getuid?.()) removeIfLink(folder);
  if (!existsSync(folder)) {
    mkdirSync(dirname(folder), { recursive: true });
    if (!account || spawnSync('test', ['-x', realpathSync(dirname(folder))], account).status === 0) mkdirSync(folder);
    else symlinkSync(mkdtempSync(join(tmpdir(), 'ballast-demo-')), folder);
    chmodSync(folder, PASSABLE);
  }
  return { programs, account, folder: realpathSync(folder) };
}

function removeIfLink(path: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) unlinkSync(path);
}

/**
 * Leaves out variables that are meant for the user's own PostgreSQL, such as PGPORT. The C locale keeps the log in
 * English.
 */
function processOptions({ account, folder }: PostgresHome): { cwd: string; env: NodeJS.ProcessEnv } & Partial<Account> {
  return { ...account, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
}

function failure({ folder }: PostgresHome, output: string): Failure {
  const message = `PostgreSQL did not start. To begin anew, delete ${folder}. It said:\n${output.trim()}`;
  return new Failure('unavailable', 'postgres_failed', message);
}

/**
 * The cluster is made in a draft folder and renamed when complete, so an interrupted run leaves nothing that the next
 * would trust.
 */
async function createCluster(home: PostgresHome, data: string, password: string): Promise<void> {
  const draft = mkdtempSync(data + DRAFT);
  const [cluster, passwordFile] = [join(draft, 'cluster'), join(draft, 'password')];
  try {
    writeFileSync(passwordFile, password, { mode: 0o600 });
    if (home.account) for (const path of [passwordFile, draft]) chownSync(path, home.account.uid, home.account.gid);
    const access = ['-U', ROLE, '-A', 'scram-sha-256', '--pwfile', passwordFile];
    const args = ['-D', cluster, ...access, '-E', 'UTF8', '--locale=C', '--no-sync'];
    await promisify(execFile)(join(home.programs, 'initdb'), args, processOptions(home)).catch((error) => {
      throw failure(home, error.stderr || error.message);
    });
    renameSync(cluster, data);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/**
 * Removes the drafts of a run that was killed. If its initdb is still writing, this may fail, and a later run tries
 * again.
 */
async function removeDrafts({ folder }: PostgresHome, name: string): Promise<void> {
  const drafts = readdirSync(folder).filter((entry) => entry.startsWith(name + DRAFT));
  await Promise.allSettled(drafts.map((draft) => rm(join(folder, draft), { recursive: true })));
}

export class DemoPostgres {
  readonly #process: ChildProcess;
  readonly #ended: Promise<unknown>;
  #output = '';

  private constructor(
    home: PostgresHome,
    data: string,
    readonly port: number,
    private readonly password: string,
  ) {
    const settings = Object.entries({ ...SETTINGS, port }).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    const command = [join(home.programs, 'postgres'), '-D', data, ...settings];
    // In a process group of its own, or Ctrl+C would stop the database while the sites are still draining.
    this.#process = spawn('/bin/sh', ['-c', UNTIL_INPUT_ENDS, 'sh', ...command], {
      ...processOptions(home),
      stdio: ['pipe', 'ignore', 'pipe'],
      detached: true,
    });
    this.#ended = once(this.#process, 'close');
  }

  static async start(home: PostgresHome, name: string, port: number, password: string): Promise<DemoPostgres> {
    const data = join(home.folder, name);
    if (!existsSync(data)) await createCluster(home, data, password);
    for (const deadline = performance.now() + STOP_TIMEOUT; performance.now() < deadline; await pause(RETRY_MS)) {
      const server = new DemoPostgres(home, data, port, password);
      if (await server.#becomesReady()) return removeDrafts(home, name).then(() => server);
      const isInUse = /"postmaster.pid" already exists|shared memory block .* is still in use/.test(server.#output);
      if (!isInUse) throw failure(home, server.#output);
    }
    throw new Failure('conflict', 'demo_running', `Another demo is using ${home.folder}. Stop that one first.`);
  }

  /** Its database, as reached through this port. */
  url(port: number = this.port): string {
    return `postgres://${ROLE}:${this.password}@127.0.0.1:${port}/postgres`;
  }

  async close(): Promise<void> {
    this.#process.stdin?.destroy();
    await this.#ended;
  }

  /** Reads the server's own log, since whatever answers at the port may be another program. */
  #becomesReady(): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#ended.then(() => resolve(false), reject);
      this.#process.stderr?.setEncoding('utf8').on('data', (text: string) => {
        this.#output = this.#output.slice(-MAX_KEPT_OUTPUT) + text;
        if (this.#output.includes('ready to accept connections')) resolve(true);
      });
    });
  }
}
