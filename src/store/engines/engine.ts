import { Failure, isUnavailable } from '../../telemetry/errors.js';
import type { Page, PageQuery } from '../queries/page.js';
import type { Catalog } from './catalogs.js';
import type { Sql } from './sql.js';
import type { WriteWatch } from './write-watch.js';

export interface Statement {
  sql: Sql;
  /** If this statement changes or gives no row, the whole commit is undone, and this name is the result. */
  guard?: string;
}

export interface JournalEntry {
  realm: string;
  kind: string;
  record: string;
  change: 'created' | 'changed' | 'deleted';
}

export interface JournalPage {
  cursor: string;
  /** Missing when the cursor is not from this database's past, as after a restore or a fail-over. */
  entries?: JournalEntry[];
}

/** The notification channel on PostgreSQL. */
export const CHANNEL = 'ballast_journal';

export type Wake = (topic?: string) => void;

export interface StoredRow {
  revision: number;
  fields: string;
}

/** Whose work a statement is. */
export interface QueryOptions {
  /** Realms share the connections fairly. Left out: Ballast's own work, which counts as one more realm. */
  realm?: string;
  /** Lifts the deadline to an hour, for work that grows with the database. */
  isLong?: boolean;
  /**
   * Makes PostgreSQL use indexes, and their order. Outdated statistics can make a full table look empty, and the
   * planner would then scan all of it.
   */
  byIndex?: boolean;
}

/**
 * All that differs between SQLite and PostgreSQL. There is no open-ended transaction: a commit is a
 * finished list of statements, so no lock or connection is ever held while other code runs.
 */
export interface Engine {
  /** The one of its URL's servers that it is connected to, and whether another has been promoted since. */
  readonly primary?: { url: string; isReplaced: boolean } | undefined;
  /** The pieces of DDL that the two spell differently. */
  readonly ddl: {
    sortedText: Sql;
    journalKey: Sql;
    prepare: Sql[];
    journalIndexes: Sql[];
    /** Ends the definition of a table whose rows are little more than their keys. */
    storedByKey: Sql;
    /** Whether dropping an index takes the same time whatever its size. */
    dropsIndexAtOnce: boolean;
  };
  /**
   * A suffix for a SELECT inside a commit. It locks the rows against writers until the commit ends, and skips any that
   * a writer has locked.
   */
  readonly holdRows: Sql;
  readonly catalog: Catalog;
  readonly writes: WriteWatch;
  /** The server's time in milliseconds, if it has a clock of its own. */
  readonly clock?: Sql;
  /** Finds the server that takes writes. It is called first, and again after an outage. */
  connect(): Promise<void>;
  read<Row>(query: Sql<Row>, queryOptions?: QueryOptions): Promise<Row[]>;
  /** The query's first rows, up to its limit or a page's size in bytes. */
  readPage<Row>(query: PageQuery<Row>, queryOptions?: QueryOptions): Promise<Page<Row>>;
  /** One record's row. Nearly all reads are these, so an engine may gather them. */
  lookUp(table: string, realm: string, id: string): Promise<StoredRow | undefined>;
  /** Durable, and all or nothing. Gives the name of the guard that failed, if one did. */
  commit(statements: Statement[], queryOptions?: QueryOptions): Promise<string | undefined>;
  /** What goes before a realm's writes, so that they fail with `FENCED` once it is being moved away. */
  fence(realm: string): Statement[];
  /** Up to `limit` entries of those kinds, of one realm or all, committed since `cursor`. Without one, just the present cursor. */
  readJournal(
    cursor: string | undefined,
    kinds: readonly string[],
    limit: number,
    realm?: string,
  ): Promise<JournalPage>;
  /** Wakes the journal's readers in other processes. It may be lost, so they poll as well. */
  notify(): Promise<void>;
  listen(wake: Wake): void;
  /** Whether notifications arrive at all. They do not through a pooler. */
  readonly isListening: boolean;
  close(): Promise<void>;
}

export function databaseUnavailable(cause: unknown): Failure {
  if (isUnavailable(cause)) return cause;
  return new Failure('unavailable', 'database_unavailable', 'The database is not available.', { cause });
}
