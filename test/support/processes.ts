import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import { atEnd } from './cleanup.js';

export { findProgram, unprivileged } from '../../src/demo/programs.js';

const MAX_KEPT_OUTPUT = 4 * 1024 * 1024;

export async function until<Value>(
  what: string,
  probe: () => Value | Promise<Value>,
  seconds = 60,
): Promise<NonNullable<Value>> {
  const begunAt = performance.now();
  const deadline = begunAt + seconds * 1000;
  for (;;) {
    const startedAt = performance.now();
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    // Probes take CPU from what they wait for. So a costly one rests longer, and so does one that has failed for long.
    await pause(Math.min(500, 20 + 3 * (performance.now() - startedAt) + (startedAt - begunAt) / 8));
  }
}

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', () => resolve(false));
  });
}

/** A child process that is stopped at the end, with what it has printed. */
export class Program {
  output = '';
  readonly child: ChildProcess;
  readonly exited: Promise<unknown>;

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    this.child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
    this.exited = once(this.child, 'close');
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text) => {
        if (this.output.length < MAX_KEPT_OUTPUT) this.output += text;
      });
    }
    atEnd(() => this.stop());
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Fails early, with the output, if the program ends first. */
  until<Value>(what: string, probe: () => Value | Promise<Value>, seconds?: number): Promise<NonNullable<Value>> {
    return until(
      what,
      async () => {
        const value = await probe();
        if (!value && !this.isRunning) throw new Error(`the program ended before ${what}:\n${this.output}`);
        return value;
      },
      seconds,
    );
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    if (this.isRunning) this.child.kill(signal);
    await this.exited;
  }
}
