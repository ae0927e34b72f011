import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { atEnd } from './cleanup.js';

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

export interface Launch {
  node: string;
  flags: string[];
  main: string;
  env: Record<string, string | undefined>;
}

/**
 * A process that runs one command after another, until the end of the test file. Loading Ballast takes a command like
 * `apply` several times as long as its work. Commands that overlap, or differ in a variable, never share a process.
 */
export class SharedProcess {
  static readonly #idle = new Set<SharedProcess>();
  readonly #key: string;
  readonly #child: ChildProcess;
  readonly #closed: Promise<unknown[]>;

  /** @param cwd Where Node looks for what `NODE_OPTIONS` names. */
  private constructor(launch: Launch, cwd: string) {
    const args = [...launch.flags, resolve('test/support/command-loop.js'), launch.main];
    this.#key = JSON.stringify(launch);
    this.#child = spawn(launch.node, args, { cwd, env: launch.env, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
    this.#closed = once(this.#child, 'close').finally(() => SharedProcess.#idle.delete(this));
    atEnd(() => {
      this.#child.kill('SIGKILL');
      return this.#closed;
    });
  }

  static run(launch: Launch, args: string[], cwd: string): Promise<Outcome> {
    const key = JSON.stringify(launch);
    const shared = [...SharedProcess.#idle].find((idle) => idle.#key === key) ?? new SharedProcess(launch, cwd);
    SharedProcess.#idle.delete(shared);
    return shared.#run(args, cwd);
  }

  #run(args: string[], cwd: string): Promise<Outcome> {
    const endMark = randomUUID();
    const lastLine = new RegExp(`${endMark}(\\d+)\n$`);
    const output = { stdout: '', stderr: '' };
    return new Promise((done, fail) => {
      const finishIfEnded = (): void => {
        const end = output.stderr.endsWith(endMark) && lastLine.exec(output.stdout);
        if (!end) return;
        for (const stream of [this.#child.stdout, this.#child.stderr]) stream?.removeAllListeners('data');
        SharedProcess.#idle.add(this);
        const [stdout, stderr] = [output.stdout.slice(0, end.index), output.stderr.slice(0, -endMark.length)];
        done({ code: Number(end[1]), stdout, stderr });
      };
      for (const name of ['stdout', 'stderr'] as const) {
        this.#child[name]?.setEncoding('utf8').on('data', (text) => {
          output[name] += text;
          finishIfEnded();
        });
      }
      // A command that crashes takes the process with it.
      this.#closed.then(([code]) => done({ code: Number(code ?? 1), ...output }), fail);
      this.#child.send({ args, cwd, endMark });
    });
  }
}
