import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Installation, Urls } from '../test/support/command.js';
import type { Program } from '../test/support/processes.js';

const PRELOAD = { NODE_OPTIONS: `--import ${pathToFileURL(resolve('drill/clock.mjs'))}` };

/** The real command. It can be killed and started again, and has a clock of its own. */
export class BallastProcess {
  /** The latest first. */
  readonly #runs: Program[] = [];

  constructor(
    readonly name: string,
    private readonly role: 'identity' | 'gateway' | 'both',
    private readonly installation: Installation,
  ) {
    this.#writeSkew(0);
  }

  get urls(): Urls {
    return this.installation.urls;
  }

  get log(): string {
    return this.#runs.reduce((later, { output }) => output + later, '');
  }

  async start(): Promise<void> {
    const run = this.installation.spawn(this.role === 'both' ? ['start'] : ['start', '--role', this.role], PRELOAD);
    this.#runs.unshift(run);
    await run.until(`${this.name} listens`, () => run.output.includes('"listening"'));
  }

  async kill(): Promise<void> {
    await this.#runs[0]?.stop('SIGKILL');
  }

  async stop(): Promise<void> {
    await this.#runs[0]?.stop();
  }

  /** Until its next start, no file of the process can grow. Unlike a small file system, that needs no privilege. */
  fillDisk(): void {
    execFileSync('prlimit', ['--pid', String(this.#runs[0]?.child.pid), '--fsize=0']);
  }

  /** It holds through a restart. */
  async skewClock(milliseconds: number): Promise<void> {
    this.#writeSkew(milliseconds);
    const [run] = this.#runs;
    if (!run?.isRunning) return;
    let said = '';
    const listen = (text: string): void => {
      said += text;
    };
    run.child.stderr?.on('data', listen);
    run.child.kill('SIGUSR2');
    await run.until(`the clock of ${this.name} moves`, () => said.includes(`off by ${milliseconds} ms`));
    run.child.stderr?.off('data', listen);
  }

  #writeSkew(milliseconds: number): void {
    writeFileSync(join(this.installation.folder, 'clock-skew'), String(milliseconds));
  }
}
