import { closeSync, type FSWatcher, mkdirSync, openSync, watch } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Failure } from '../../telemetry/errors.js';
import { type Page, type PageQuery, readSqlitePage } from '../queries/page.js';
import { SQLITE_CATALOG } from './catalogs.js';
import {
  databaseUnavailable,
  type Engine,
  type JournalEntry,
  type JournalPage,
  type Statement,
  type StoredRow,
} from './engine.js';
import { inCommitSpan, inQuerySpan, summaryOf } from './query-spans.js';
import { list, name, type Sql, sql } from './sql.js';
import { connectSqlite, explained, type SqliteConnection, useWriteAheadLog } from './sqlite-connection.js';
import type { Commit, WriterRequest, WriterResult } from './sqlite-writer.js';
import { WriteWatch } from './write-watch.js';

const MAX_WAITING_COMMITS = 20_000;
const MAX_GROUP = 500;
const NOT_OPEN = 'the database is not open';
const placeholder = (): string => '?';

export const SQLITE_DDL: Engine['ddl'] = {
  sortedText: sql`text`,
  // AUTOINCREMENT keeps ids rising after the journal is trimmed to nothing.
  journalKey: sql`id integer PRIMARY KEY AUTOINCREMENT`,
  prepare: [],
  journalIndexes: [],
  storedByKey: sql`WITHOUT ROWID`,
  dropsIndexAtOnce: false,
};

/** Reads on this thread, where they never wait for a writer, and writes on another. */
export class SqliteEngine implements Engine {
  readonly ddl = SQLITE_DDL;
  /** There is only one writer. */
  readonly holdRows = sql``;
  readonly writes = new WriteWatch();
  readonly catalog = SQLITE_CATALOG;
  /** Missing until the file has been opened. */
  #connected: { reader: SqliteConnection; writer: Worker; writerExit: Promise<void> } | undefined;
  /**
   * The commits that are not answered yet, in order. The first ones may have been sent to the writer thread already.
   */
  readonly #waiting: { commit: Commit; answer(result: WriterResult): void }[] = [];
  /** SQLite has no notifications, so processes touch and watch this file. */
  readonly #wakeFile: string;
  #watcher: FSWatcher | undefined;
  /** While this is set, commits are refused with it as the reason. */
  #stopped: string | undefined = NOT_OPEN;

  constructor(private readonly file: string) {
    this.#wakeFile = `${file}-wake`;
  }

  get isListening(): boolean {
    return this.#watcher !== undefined;
  }

  async connect(): Promise<void> {
    if (this.#connected) return;
    const { file } = this;
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      // SQLite would make the file readable by everyone. Its side files copy this mode.
      createPrivate(file);
      await useWriteAheadLog(file);
      // Last, since it is also the sign that a database has been here.
      createPrivate(this.#wakeFile);
      this.#connected = { reader: connectSqlite(file), ...this.#startWriter() };
    } catch (error) {
      const cause = explained(error);
      throw new Failure('unavailable', 'database_unavailable', `Cannot open the database ${file}.`, { cause });
    }
  }

  /** Only a realm on PostgreSQL can move. */
  fence(): Statement[] {
    return [];
  }

  async lookUp(table: string, realm: string, id: string): Promise<StoredRow | undefined> {
    return (
      await this.read(sql<StoredRow>`SELECT revision, fields FROM ${name(table)} WHERE realm = ${realm} AND id = ${id}`)
    )[0];
  }

  read<Row>(query: Sql<Row>): Promise<Row[]> {
    return inQuerySpan(
      'sqlite',
      () => summaryOf(query),
      () => this.#read(query),
    );
  }

  readPage<Row>(query: PageQuery<Row>): Promise<Page<Row>> {
    const read = async (): Promise<Page<Row>> => {
      try {
        return readSqlitePage(this.#reader, query);
      } catch (error) {
        throw databaseUnavailable(error);
      }
    };
    return inQuerySpan('sqlite', () => summaryOf(query.select), read);
  }

  commit(statements: Statement[]): Promise<string | undefined> {
    return inCommitSpan('sqlite', statements, () => this.writes.observe(this.#commit(statements)));
  }

  async readJournal(
    cursor: string | undefined,
    kinds: readonly string[],
    limit: number,
    realm?: string,
  ): Promise<JournalPage> {
    const [last] = await this.read(sql<{ seq: number }>`SELECT seq FROM sqlite_sequence WHERE name = 'journal'`);
    const head = last?.seq ?? 0;
    const from = Number(cursor ?? head);
    if (head < from) return { cursor: String(head) };
    if (head === from) return { cursor: String(head), entries: [] };
    const entries = await this.read(sql<JournalEntry>`
      SELECT realm, kind, record, change FROM journal
      WHERE id > ${from} AND id <= ${head} AND kind IN (${list(kinds)}) AND realm = coalesce(${realm ?? null}, realm)
      ORDER BY id LIMIT ${limit}`);
    return { cursor: String(head), entries };
  }

  notify(): Promise<void> {
    return writeFile(this.#wakeFile, '.', { flag: 'r+' });
  }

  listen(wake: () => void): void {
    try {
      this.#watcher = watch(this.#wakeFile, wake).on('error', wake);
    } catch {
      // The system is out of watches, or the file could not be made. Polling still finds every change.
    }
  }

  async close(): Promise<void> {
    this.#watcher?.close();
    if (!this.#connected) return;
    const { reader, writer, writerExit } = this.#connected;
    // Commits are answered in order, so after an empty one none is left waiting.
    await this.commit([]).catch(() => {});
    writer.postMessage('close' satisfies WriterRequest);
    await writerExit;
    reader.database.close();
  }

  get #reader(): SqliteConnection {
    if (!this.#connected) throw new Error(NOT_OPEN);
    return this.#connected.reader;
  }

  #startWriter(): { writer: Worker; writerExit: Promise<void> } {
    const writer = new Worker(createRequire(import.meta.url).resolve('#sqlite-writer'), { workerData: this.file });
    this.#stopped = undefined;
    writer.on('message', (results: WriterResult[]) => {
      for (const [index, { answer }] of this.#waiting.splice(0, results.length).entries()) {
        answer(results[index] as WriterResult);
      }
      if (this.#waiting.length > 0) this.#sendGroupSoon();
    });
    writer.on('error', (error) => {
      this.#stopped = error.message;
    });
    const writerExit = new Promise((resolve) => writer.once('exit', resolve)).then(() => {
      this.#stopped ??= 'the database is closed';
      for (const { answer } of this.#waiting.splice(0)) answer({ error: this.#stopped });
    });
    return { writer, writerExit };
  }

  async #read<Row>(query: Sql<Row>): Promise<Row[]> {
    const { text, parameters } = query.compile(placeholder);
    try {
      return this.#reader.prepare(text).all(parameters) as Row[];
    } catch (error) {
      throw databaseUnavailable(error);
    }
  }

  async #commit(statements: Statement[]): Promise<string | undefined> {
    if (this.#stopped) throw databaseUnavailable(this.#stopped);
    if (this.#waiting.length >= MAX_WAITING_COMMITS) throw databaseUnavailable('too many writes wait for the disk');
    const commit: Commit = statements.map((statement) => {
      const { text, parameters } = statement.sql.compile(placeholder);
      return { text, parameters, guard: statement.guard };
    });
    if (this.#waiting.length === 0) this.#sendGroupSoon();
    const { error, code, failedGuard } = await new Promise<WriterResult>((answer) =>
      this.#waiting.push({ commit, answer }),
    );
    if (error !== undefined) throw databaseUnavailable(Object.assign(new Error(error), { code }));
    return failedGuard;
  }

  /** The group takes in whatever else commits in this turn of the event loop. */
  #sendGroupSoon(): void {
    setImmediate(() => {
      const group: WriterRequest = this.#waiting.slice(0, MAX_GROUP).map(({ commit }) => commit);
      this.#connected?.writer.postMessage(group);
    });
  }
}

/** Never opens a file that exists: closing it would drop every lock that this process holds on it. */
function createPrivate(path: string): void {
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}
