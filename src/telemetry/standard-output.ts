import { type DestinationStream, pino } from 'pino';

const BATCH_BYTES = 65_536;
const FLUSH_MS = 100;
/** When nothing reads the log, lines past this backlog are dropped, so that requests are not. */
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;
/** How long a process that has done its work waits for the log's reader. */
const LAST_LINES_MS = 3000;
/** The same for one that crashes. */
const CRASH_LINES_MS = 500;
/** A write that has neither ended nor been turned away for this long is blocked in the kernel. */
const BLOCKED_MS = 2000;

/**
 * The log's way to standard output. It gathers lines into batches, since even a buffered write for each line shows in the
 * gateway's cost. Neither a full disk nor a reader that has stopped holds up requests, or the end of the process.
 */
export class StandardOutput implements DestinationStream {
  readonly #output = pino.destination({
    sync: false,
    maxLength: MAX_BACKLOG_BYTES,
    maxWrite: 4 * BATCH_BYTES,
    retryEAGAIN: () => this.#mayRetry(),
  });
  #batch = '';
  #isFailing = false;
  /** When the write that is under way began. */
  #writingSince: number | undefined;
  #retryUntil = Number.POSITIVE_INFINITY;

  constructor() {
    this.#output.on('error', () => {
      [this.#isFailing, this.#writingSince] = [true, undefined];
    });
    this.#output.on('write', () => {
      [this.#isFailing, this.#writingSince] = [false, performance.now()];
    });
    this.#output.on('drain', () => {
      this.#writingSince = undefined;
    });
    setInterval(() => {
      this.#flush();
      // The log's disk may be full. Lines then wait in the backlog, and an empty write tries them again.
      if (this.#isFailing) this.#output.write('');
    }, FLUSH_MS).unref();
    process.on('beforeExit', () => this.#flush()).prependListener('exit', () => this.#finish());
  }

  write(line: string): void {
    this.#batch += line;
    if (this.#batch.length >= BATCH_BYTES) this.#flush();
  }

  /** For a process with nothing left to do but write its log. Ends it soon, even if those lines are never read. */
  exitWhenWritten(): void {
    this.#flush();
    setTimeout(() => process.exit(), LAST_LINES_MS).unref();
  }

  #flush(): void {
    if (this.#batch === '') return;
    this.#writingSince ??= performance.now();
    this.#output.write(this.#batch);
    this.#batch = '';
  }

  /** Called when the reader's pipe is full. */
  #mayRetry(): boolean {
    this.#writingSince = performance.now();
    return this.#writingSince < this.#retryUntil;
  }

  /** pino's own listener comes after this one, and would try a failing write for ever. */
  #finish(): void {
    // Node waits for its threads when it exits. One that writes to a paused terminal, or a blocking pipe, never returns.
    if (performance.now() - (this.#writingSince ?? Number.POSITIVE_INFINITY) > BLOCKED_MS)
      process.kill(process.pid, 'SIGKILL');
    this.#retryUntil = performance.now() + CRASH_LINES_MS;
    try {
      this.#flush();
      if (!this.#isFailing) this.#output.flushSync();
    } catch {
      // The reader has stopped, or the stream is closed already.
    }
    this.#output.destroy();
  }
}
