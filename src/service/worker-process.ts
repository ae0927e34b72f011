import cluster, { type Worker } from 'node:cluster';
import { createRequire } from 'node:module';
import type { DestinationStream } from 'pino';
import { SECOND } from '../config/values.js';
import type { Note } from '../gateway/state/notes.js';
import { DRAIN_MS } from '../http/listener.js';
import { Failure } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import type { WorkerCalls, WorkerMessage, WorkerRequest } from './worker.js';

const PROGRAM = createRequire(import.meta.url).resolve('#gateway-worker');
const STOP_DEADLINE = DRAIN_MS + 5 * SECOND;
const MAX_OPEN_CALLS = 1000;

type Result<Call extends keyof WorkerCalls> = Awaited<ReturnType<WorkerCalls[Call]>>;

function workerFailure(cause: string): Failure {
  return new Failure('unavailable', 'worker_failed', 'A gateway worker failed.', { cause });
}

/** The first process's end of one worker: its calls, its log and its life. */
export class WorkerProcess {
  /** Resolves with the signal or exit code, once all of its log has been passed on. */
  readonly ended: Promise<string>;
  readonly #worker: Worker;
  /** Resolves once the worker has loaded its code. A message that is sent earlier would be lost. */
  readonly #loaded: Promise<unknown>;
  readonly #open = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  #nextId = 0;

  constructor(
    private readonly log: Log,
    private readonly onNote: (note: Note) => void,
  ) {
    cluster.setupPrimary({
      exec: PROGRAM,
      args: [],
      serialization: 'advanced',
      // Inheriting standard error would make its pipe a blocking one, and the log may go to the same pipe.
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.#worker = cluster.fork();
    this.#worker.on('error', (err) => log.warn({ err }, 'could not reach a worker'));
    this.#worker.on('message', (message: WorkerMessage) => this.#hear(message));
    this.ended = new Promise((resolve) =>
      this.#worker.process.once('close', (code, signal) => resolve(signal ?? `exit code ${code}`)),
    );
    void this.ended.then((how) => {
      for (const { reject } of this.#open.values()) reject(workerFailure(`it ended with ${how}`));
    });
    this.#loaded = Promise.race([new Promise((resolve) => this.#worker.once('message', resolve)), this.ended]);
    this.#relayLog(log.destination);
    this.#worker.process.stderr?.on('data', (chunk) => process.stderr.write(chunk));
  }

  get pid(): number | undefined {
    return this.#worker.process.pid;
  }

  async call<Call extends keyof WorkerCalls>(
    call: Call,
    argument: Parameters<WorkerCalls[Call]>[0],
  ): Promise<Result<Call>> {
    await this.#loaded;
    if (!this.#worker.isConnected()) throw workerFailure(`it ended with ${await this.ended}`);
    if (this.#open.size >= MAX_OPEN_CALLS) throw workerFailure('it is not answering');
    const request: WorkerRequest = { id: this.#nextId++, call, argument };
    const result = await new Promise((resolve, reject) => {
      this.#open.set(request.id, { resolve, reject });
      this.#worker.send(request);
    });
    return result as Result<Call>;
  }

  /** Needs no answer, so a flood of these cannot crowd out the calls. */
  tell(note: Note): void {
    if (this.#worker.isConnected()) this.#worker.send({ id: -1, call: 'hear', argument: note } satisfies WorkerRequest);
  }

  /** Lets it drain, and kills it if that takes too long. */
  async stop(): Promise<void> {
    const deadline = setTimeout(() => this.#worker.process.kill('SIGKILL'), STOP_DEADLINE);
    this.#worker.process.kill('SIGTERM');
    await this.ended;
    clearTimeout(deadline);
  }

  #hear(message: WorkerMessage): void {
    if (message === 'loaded') return;
    if ('note' in message) return void this.onNote(message.note);
    if ('exceptions' in message) {
      for (const group of message.exceptions) this.log.exceptions.merge(group);
      return;
    }
    const waiting = this.#open.get(message.id);
    this.#open.delete(message.id);
    if (message.error === undefined) waiting?.resolve(message.result);
    else waiting?.reject(workerFailure(message.error));
  }

  /** Passes the worker's log on in whole lines. One process writes for all, since a pipe interleaves large writes. */
  #relayLog(destination: DestinationStream): void {
    let unfinished = '';
    this.#worker.process.stdout?.setEncoding('utf8').on('data', (chunk: string) => {
      const text = unfinished + chunk;
      const end = text.lastIndexOf('\n') + 1;
      destination.write(text.slice(0, end));
      unfinished = text.slice(end);
    });
  }
}
