import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import { temporaryFolder } from './cleanup.js';
import { reservePort } from './ports.js';
import { Program } from './processes.js';
import { type Outcome, SharedProcess } from './shared-process.js';

// The peers' tests name another Node, and a copy of the command with SQLite's binding for it.
const NODE = process.env.TEST_NODE ?? process.execPath;
export const BALLAST = resolve(process.env.TEST_BALLAST ?? 'dist/cli/main.js');

const TEST_FLAGS = [
  // A test's process ends before V8's optimizers, for JavaScript and for WebAssembly, have paid for themselves.
  ...['--no-opt', '--liftoff-only'],
  // With less room, it would collect garbage several times while it loads.
  ...['--min-semi-space-size=16', '--initial-old-space-size=256'],
  // Nor need it give memory back while it idles, or wake threads to collect when every core is busy.
  ...['--no-memory-reducer', '--single-threaded-gc'],
  ...['--require', resolve('test/support/rsa-keys.cjs')],
];

const SHARING_FLAGS = [...TEST_FLAGS, '--experimental-vm-modules'];

/** A test whose command needs Node's own module loader, to hook it, gives it the variable `TEST_PROCESSES=own`. */
function isSharing(variables: Variables): boolean {
  return (variables.TEST_PROCESSES ?? process.env.TEST_PROCESSES) === 'shared';
}

/** Node's arguments for running Ballast. A benchmark runs it as users do. */
function command(variables: Variables): string[] {
  if (!process.env.VITEST) return [BALLAST];
  return isSharing(variables)
    ? [...SHARING_FLAGS, resolve('test/support/run-cached.js'), BALLAST]
    : [...TEST_FLAGS, BALLAST];
}

/** These take over a process's signals and its exit. */
const SERVING = ['start', 'demo'];

export const SECRETS = {
  BALLAST_SECRET: 'master-key-for-tests-0123456789abcdef',
  BALLAST_ADMIN_TOKEN: 'admin-token-for-tests-0123456789abcdef',
  BALLAST_GATEWAY_SECRET: 'gateway-secret-for-tests-0123456789abcdef',
};

export interface Urls {
  identity: string;
  gateway: string;
  management: string;
}

type Variables = Record<string, string | undefined>;

/** A folder with a `ballast.yaml` on ports of its own, in which the real command runs. */
export class Installation {
  readonly folder = temporaryFolder();
  readonly file = join(this.folder, 'ballast.yaml');

  private constructor(
    readonly urls: Urls,
    readonly variables: Variables,
  ) {}

  static async create(config: object = {}, variables: Variables = SECRETS): Promise<Installation> {
    const url = async (): Promise<string> => `http://127.0.0.1:${await reservePort()}`;
    const installation = new Installation(
      { identity: await url(), gateway: await url(), management: await url() },
      variables,
    );
    installation.configure(config);
    return installation;
  }

  configure(config: { listen?: object }): void {
    const listen = Object.fromEntries(Object.entries(this.urls).map(([name, url]) => [name, new URL(url).host]));
    writeFileSync(this.file, stringify({ ...config, listen: { ...listen, ...config.listen } }));
  }

  /** Runs a command to its end. */
  run(args: string[], variables: Variables = {}): Promise<Outcome> {
    if (isSharing(variables) && !SERVING.includes(args[0] as string)) {
      const { cwd, env } = this.#options(variables);
      return SharedProcess.run({ node: NODE, flags: SHARING_FLAGS, main: BALLAST, env }, args, cwd);
    }
    const options = { ...this.#options(variables), maxBuffer: 64 * 1024 * 1024 };
    return new Promise((done) => {
      execFile(NODE, [...command(variables), ...args], options, (error, stdout, stderr) =>
        done({ code: error ? Number(error.code) : 0, stdout, stderr }),
      );
    });
  }

  spawn(args: string[], variables: Variables = {}): Program {
    return new Program(NODE, [...command(variables), ...args], this.#options(variables));
  }

  /** Runs `ballast start`, and waits until it serves. */
  async start(...args: string[]): Promise<Program> {
    const program = this.spawn(['start', ...args]);
    await program.until('Ballast listens', () => program.output.includes('"listening"'));
    return program;
  }

  #options(variables: Variables): { cwd: string; env: Variables } {
    const { PATH, TEST_STOCK, TEST_KEY_CLAIMS } = process.env;
    return { cwd: this.folder, env: { PATH, TEST_STOCK, TEST_KEY_CLAIMS, ...this.variables, ...variables } };
  }
}
