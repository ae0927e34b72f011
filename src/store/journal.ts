import { HOUR, SECOND } from '../config/values.js';
import { isUnavailable } from '../telemetry/errors.js';
import type { Log } from '../telemetry/log.js';
import type { Clock } from './clock.js';
import {
  databaseUnavailable,
  type Engine,
  type JournalEntry,
  type JournalPage,
  type Statement,
} from './engines/engine.js';
import { isMisconfigured } from './engines/faults.js';
import { list, sql } from './engines/sql.js';
import type { AnyKind } from './records/kind.js';
import { coalesce } from './turns.js';

export const JOURNAL_RETENTION = HOUR;
/** No cache is trusted that may be further behind the database than this. */
export const MAX_LAG = SECOND;
/** An entry of this kind says that the database's format, master key or place among the sites has changed. */
export const INSTALLATION = 'installation';

/** The topic of a notification that another site's changes have arrived. */
export const INBOX_TOPIC = 'mail';

const POLL_MS = 250;
/** Where no notification arrives, change events come only from polls. */
const FAST_POLL_MS = 25;
/** Past this many entries, starting again from a snapshot is cheaper than reading them. */
const MAX_ENTRIES = 10_000;

export interface JournalReader {
  kinds: readonly AnyKind[];
  /** Gets each committed change once. It must neither write nor wait for the journal, which waits for it. */
  changed(entries: JournalEntry[]): void | Promise<void>;
  /** Changes may have been missed. Whatever was built from earlier ones must be dropped. */
  reset(): void;
  /** The journal cannot be read, so no change event will come for now. A `reset` follows when it can. */
  interrupted?(): void;
}

export function journalStatement(entries: JournalEntry[], now: number): Statement {
  const rows = entries.map(({ realm, kind, record, change }) => sql`(${now}, ${realm}, ${kind}, ${record}, ${change})`);
  return { sql: sql`INSERT INTO journal (written_at, realm, kind, record, change) VALUES ${list(rows)}` };
}

function isLasting(fault: unknown): boolean {
  return !isUnavailable(fault) || isMisconfigured(fault);
}

export interface JournalParts {
  engine: Engine;
  clock: Clock;
  log: Log;
  /** Makes sure that this program may use the database, as it is now. */
  inspect(): Promise<void>;
}

/** Follows the journal for this process. It is the only way that change events travel. */
export class Journal {
  /** How many outages there have been since the process started. */
  outages = 0;
  /** Called when a notification says that changes from another site are waiting, and at each poll while none can arrive. */
  onReplicated: () => void = () => {};
  readonly #parts: JournalParts;
  readonly #readers: JournalReader[] = [];
  #cursor: string | undefined;
  /** When the last read that succeeded began. */
  #readAt: number;
  #triedAt = 0;
  #failure: { cause: unknown } | undefined;
  #awaitingFailure: (() => void)[] = [];
  #poll: NodeJS.Timeout | undefined;

  /** Resolves once the readers have heard of everything committed before the call. It never rejects. */
  readonly catchUp = coalesce(() => this.#read());
  readonly #notify = coalesce(() =>
    this.#parts.engine.notify().catch((err) => this.#parts.log.warn({ err }, 'could not wake other nodes')),
  );

  constructor(parts: JournalParts) {
    this.#parts = parts;
    this.#readAt = parts.clock();
  }

  get isFailing(): boolean {
    return this.#failure !== undefined;
  }

  /** Why it last failed, while it is failing. */
  get fault(): unknown {
    return this.#failure?.cause;
  }

  /** Whether it fails because this process may not use the database, so that waiting will not help. */
  get isRefused(): boolean {
    return this.isFailing && isLasting(this.fault);
  }

  /** How far behind the database its readers may be. */
  get lag(): number {
    return this.#parts.clock() - this.#readAt;
  }

  /**
   * Throws while the journal cannot be read. Whoever went on would mix what the database says with caches that have
   * missed its change events, or would wait for a server that is known not to answer.
   */
  requireFollowing(): void {
    if (this.#failure) throw databaseUnavailable(this.#failure.cause);
  }

  /**
   * If the caches may be stale, as after the process was paused, waits until they have caught up or the journal has
   * failed.
   */
  untilCurrent(): Promise<void> | undefined {
    if (this.#failure || Math.abs(this.lag) < MAX_LAG) return undefined;
    return Promise.race([this.catchUp(), new Promise<void>((resolve) => this.#awaitingFailure.push(resolve))]);
  }

  /** Readers hear of a change in the order they were added. */
  async follow(reader: JournalReader): Promise<void> {
    const { engine, clock } = this.#parts;
    if (this.#cursor === undefined && !this.#failure) {
      this.#readAt = clock();
      const { cursor } = await engine.readJournal(undefined, [], 1);
      this.#cursor ??= cursor;
    }
    this.#readers.push(reader);
    if (this.#poll) return;
    this.#pollWhenDue();
    engine.listen((topic) => (topic === INBOX_TOPIC ? this.onReplicated() : this.catchUp()));
  }

  /** For a reader that keeps its own cursor. It gets no entries if some may be missing, or if there are `limit` or more. */
  async since(cursor: string | undefined, kinds: readonly AnyKind[], limit: number): Promise<JournalPage> {
    this.requireFollowing();
    const page = await this.#parts.engine.readJournal(
      cursor,
      kinds.map(({ table }) => table),
      limit,
    );
    return page.entries && page.entries.length < limit ? page : { cursor: page.cursor };
  }

  /** Called after a commit that this process and the others must hear of at once. */
  async announce(): Promise<void> {
    await Promise.all([this.#notify(), this.catchUp()]);
  }

  /** Nothing more is served from this database until a read succeeds. */
  fail(err: unknown): void {
    if (!this.#failure) this.outages++;
    // A database may come back as one that this process must not use, and then waiting no longer helps.
    if (!this.#failure || (!this.isRefused && isLasting(err))) {
      this.#parts.log.error({ err }, 'cannot read the journal; logins get 503 until the database is back');
    }
    this.#failure = { cause: err };
    for (const resolve of this.#awaitingFailure.splice(0)) resolve();
    for (const reader of this.#readers) reader.interrupted?.();
  }

  async close(): Promise<void> {
    clearTimeout(this.#poll);
    this.#readers.length = 0;
    await this.catchUp();
  }

  /** It sleeps until a poll is due, since waking up is much of what an idle node costs. */
  #pollWhenDue(): void {
    const { engine } = this.#parts;
    const untilDue = (): number =>
      engine.isListening || this.#failure ? this.#triedAt + POLL_MS - performance.now() : 0;
    const poll = (): void => {
      if (untilDue() <= 0) {
        void this.catchUp();
        if (!engine.isListening) this.onReplicated();
      }
      this.#pollWhenDue();
    };
    this.#poll = setTimeout(poll, Math.max(FAST_POLL_MS, Math.ceil(untilDue())));
  }

  async #read(): Promise<void> {
    if (this.#readers.length === 0) return;
    const { engine, clock, log, inspect } = this.#parts;
    this.#triedAt = performance.now();
    try {
      if (this.#failure) await engine.connect().then(inspect);
      const startedAt = clock();
      const kinds = [...new Set(this.#readers.flatMap((reader) => reader.kinds.map((kind) => kind.table)))];
      const { cursor, entries } = await engine.readJournal(this.#cursor, [...kinds, INSTALLATION], MAX_ENTRIES);
      // After an outage this may be another server, and after a long pause the entries may be trimmed.
      const mayHaveGap = this.#failure !== undefined || startedAt - this.#readAt > JOURNAL_RETENTION / 2;
      const installationChanged = entries?.some(({ kind }) => kind === INSTALLATION);
      const isWhole = entries !== undefined && entries.length < MAX_ENTRIES && !mayHaveGap && !installationChanged;
      if (!isWhole) await inspect();

      if (this.#failure) log.warn('the database is answering again');
      this.#failure = undefined;
      this.#cursor = cursor;
      if (!isWhole || !(await this.#deliver(entries))) for (const reader of this.#readers) reader.reset();
      this.#readAt = startedAt;
      this.#awaitingFailure = [];
    } catch (err) {
      this.fail(err);
    }
  }

  /** Tells whether every reader took its entries. */
  async #deliver(entries: JournalEntry[]): Promise<boolean> {
    try {
      for (const reader of this.#readers) {
        const own = entries.filter((entry) => reader.kinds.some((kind) => kind.table === entry.kind));
        if (own.length > 0) await reader.changed(own);
      }
      return true;
    } catch (err) {
      this.#parts.log.error({ err }, 'could not pass on a change, so caches start afresh');
      return false;
    }
  }
}
