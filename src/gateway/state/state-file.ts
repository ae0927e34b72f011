import { appendFile, constants, mkdir, open, rename, rm, stat, truncate, utimes, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { DAY, HOUR, SECOND } from '../../config/values.js';
import { Sealer } from '../../crypto/sealer.js';
import type { Secret } from '../../crypto/secret.js';
import { within } from '../../queues/deadline.js';
import { Failure } from '../../telemetry/errors.js';
import type { Log } from '../../telemetry/log.js';
import type { Knowledge } from './knowledge.js';
import type { Note } from './notes.js';

/** An older file is ignored: a gateway that was off for this long has missed too many revocations. */
const MAX_AGE = DAY;
const MIN_GROWTH_BEFORE_REWRITE = 16 * 1024 * 1024;
/** If the disk falls this far behind, the notes are dropped and the file is written anew. */
const MAX_WAITING_NOTES = 10_000;
const RETRY_INTERVAL = 5 * SECOND;
const CONTEXT = '1';

/**
 * Keeps the gateway's knowledge on disk, so that it can restart while identity is down. Each line is a sealed
 * batch of notes. New ones are appended, and when the file has doubled it is written anew from memory.
 *
 * A file that lacks a revocation would let its user back in, so one that cannot be kept up to date is removed.
 */
export class StateFile {
  /** The error code of the last write, while writes fail. */
  fault: string | undefined;
  readonly #sealer: Sealer<Note[]>;
  #waiting: Note[] = [];
  #writing: Promise<void> | undefined;
  /** How much more may be appended. */
  #room = 0;
  /** Whether the file lacks a note that may take access away. Any note may, except that of a newly loaded account. */
  #isStale = false;
  #retrying: NodeJS.Timeout | undefined;
  #touching: NodeJS.Timeout | undefined;

  constructor(
    private readonly path: string,
    secret: Secret,
    private readonly knowledge: Knowledge,
    private readonly log: Log,
  ) {
    this.#sealer = new Sealer(secret, 'gateway state');
  }

  /** Reads what an earlier run left, and from then on writes each note. */
  async restore(): Promise<void> {
    try {
      if (Date.now() - (await stat(this.path)).mtimeMs < MAX_AGE) await this.#replay();
    } catch (err) {
      if ((err as NodeJS.ErrnoException).code !== 'ENOENT') this.log.warn({ err }, 'could not read the saved state');
    }
    this.knowledge.listeners.push((note) => {
      if (this.#waiting.push(note) > MAX_WAITING_NOTES) [this.#waiting, this.#room] = [[note], 0];
      this.#isStale ||= note.type !== 'loaded';
      // While writes fail, a note that may take access away is tried at once, so that a failure removes the file. A
      // loaded account waits for the next retry.
      if (this.fault === undefined || note.type !== 'loaded') this.#writing ??= this.#write();
    });
    this.#touching = setInterval(() => {
      if (!this.#isStale) utimes(this.path, new Date(), new Date()).catch(() => {});
    }, HOUR).unref();
  }

  /** Resolves once the notes so far are in the file, or the disk has proved slow. */
  async caughtUp(): Promise<void> {
    if (this.#writing) await within(SECOND, this.#writing);
  }

  async close(): Promise<void> {
    clearInterval(this.#touching);
    await this.#writing;
    clearTimeout(this.#retrying);
  }

  async #replay(): Promise<void> {
    // Opened for writing too: a file that cannot be written could not have been made unusable either, so it may be
    // stale.
    const file = await open(this.path, 'r+');
    try {
      let isBroken = false;
      for await (const line of file.readLines({ encoding: 'latin1' })) {
        // A crash may cut the last line short. Any other bad line could hide a revocation.
        if (isBroken) {
          this.knowledge.forgetRealms();
          throw new Failure('invalid', 'bad_state', `${this.path} is damaged, or was sealed with another secret.`);
        }
        const notes = this.#sealer.open(CONTEXT, line);
        isBroken = !notes;
        for (const note of notes ?? []) this.knowledge.learn(note);
      }
    } finally {
      await file.close();
    }
  }

  async #write(): Promise<void> {
    await new Promise(setImmediate);
    clearTimeout(this.#retrying);
    try {
      do {
        const notes = this.#waiting.splice(0);
        if (this.#room <= 0) await this.#rewrite();
        else await this.#append(notes);
      } while (this.#waiting.length > 0);
      [this.fault, this.#isStale] = [undefined, false];
    } catch (err) {
      if (this.fault === undefined)
        this.log.warn({ err }, 'cannot save the state, so a restart will need identity; check dataDir');
      this.#room = 0;
      await rm(this.#draft, { force: true }).catch(() => {});
      if (this.#isStale) await this.#void();
      this.fault = (err as NodeJS.ErrnoException).code ?? 'unknown';
      this.#retrying = setTimeout(() => {
        this.#writing ??= this.#write();
      }, RETRY_INTERVAL).unref();
    }
    this.#writing = undefined;
  }

  get #draft(): string {
    return `${this.path}.new`;
  }

  /**
   * Makes the file unusable, by removing, emptying or backdating it. None of these needs free space, and each needs a
   * different right: to write the folder, to write the file, or to own it.
   */
  async #void(): Promise<void> {
    await rm(this.path, { force: true })
      .catch(() => truncate(this.path))
      .catch(() => utimes(this.path, 0, 0))
      .catch(() => {});
  }

  async #append(notes: Note[]): Promise<void> {
    const line = `${this.#sealer.seal(CONTEXT, notes)}\n`;
    this.#room -= line.length;
    await appendFile(this.path, line, { flag: constants.O_WRONLY | constants.O_APPEND });
  }

  /** Notes that come meanwhile are appended afterwards. Hearing one twice is harmless. */
  async #rewrite(): Promise<void> {
    const draft = this.#draft;
    const { knowledge } = this;
    const sealer = this.#sealer;
    let size = 0;
    function* lines(): Generator<string> {
      for (const note of knowledge.notes()) {
        const line = `${sealer.seal(CONTEXT, [note])}\n`;
        size += line.length;
        yield line;
      }
    }
    this.#room = MIN_GROWTH_BEFORE_REWRITE;
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    await writeFile(draft, lines(), { mode: 0o600, flush: true });
    await rename(draft, this.path);
    if (this.#room > 0) this.#room += size;
  }
}
