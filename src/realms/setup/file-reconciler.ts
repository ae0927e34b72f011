import { SECOND } from '../../config/values.js';
import { Turns } from '../../store/turns.js';
import { Failure, isUnavailable } from '../../telemetry/errors.js';
import type { Log } from '../../telemetry/log.js';
import type { Realms } from '../registry/realms.js';
import { applyFile, type FileReport, type RealmFile } from './apply-file.js';

/** For what the journal gives no change event of, such as a full disk. */
const RETRY_PAUSE = 30 * SECOND;

/** Applies the file in a running node, and comes back to the realms that it could not reach. */
export class FileReconciler {
  readonly #turns = new Turns();
  readonly #closing = new AbortController();
  /** Without a report, all of the file is still to be applied. */
  #unfinished: { file: RealmFile; report?: FileReport } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly realms: Realms,
    private readonly log: Log,
  ) {}

  /** Throws if one of the file's realms clashes with what is stored. */
  apply(file: RealmFile): Promise<void> {
    return this.#turns.take('file', async () => {
      if (!this.#timer) await this.#watch();
      try {
        await this.#run(file);
      } catch (err) {
        if (!isUnavailable(err)) throw err;
        this.#unfinished = { file };
        this.log.warn({ err }, 'the file is applied only once the database is back');
      }
    });
  }

  close(): void {
    this.#closing.abort();
    clearInterval(this.#timer);
  }

  async #watch(): Promise<void> {
    this.#timer = setInterval(() => this.#retry(), RETRY_PAUSE).unref();
    for (const { journal } of this.realms.shards.all) {
      await journal.follow({ kinds: [], changed: () => {}, reset: () => this.#retry() });
    }
  }

  /** The other realms are left alone, since a newer file may have been applied to them from elsewhere. */
  #retry(): void {
    const retrying = this.#turns.take('file', async () => {
      if (this.#unfinished && !this.#closing.signal.aborted)
        await this.#run(this.#unfinished.file, this.#unfinished.report);
    });
    retrying.catch((err) => isUnavailable(err) || this.log.error({ err }, 'could not apply the rest of the file'));
  }

  async #run(file: RealmFile, only?: FileReport): Promise<void> {
    const report = await applyFile(this.realms, file, { only, signal: this.#closing.signal });
    for (const { realm, notes } of report.realms) {
      for (const { message, username } of notes) this.log.warn({ realm, username }, message);
    }
    const { unreachable, unavailableShards: shards, failed } = report;
    const isFinished = unreachable.length + shards.length === 0;
    this.#unfinished = isFinished ? undefined : { file, report };
    if (only && isFinished) this.log.info('applied the rest of the file');
    if (!only && !isFinished) {
      const missed = { shards, realms: unreachable.map(({ realm }) => realm), cause: unreachable[0]?.message };
      this.log.warn(missed, 'some realms are applied only once their database takes writes');
    }
    if (failed.length > 0) throw new Failure('conflict', 'not_applied', failed.map(({ message }) => message).join(' '));
  }
}
