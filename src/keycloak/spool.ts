import Database from 'better-sqlite3';
import { openSqlite } from '../store/engines/sqlite-connection.js';
import { Failure } from '../telemetry/errors.js';

const CACHE_KIB = 4096;
const PAGE_ROWS = 250;
const PAGE_CHARACTERS = 2 * 1024 * 1024;

/** `owner` keeps apart the rows of different lists and realms. Each table is explained by the class that uses it. */
const TABLES = `
  CREATE TABLE items (owner INTEGER, line INTEGER, "column" INTEGER, text TEXT);
  CREATE INDEX items_in_order ON items (owner);

  CREATE TABLE users (owner INTEGER, id TEXT, username TEXT, email TEXT, subject TEXT, scheme TEXT, text TEXT);
  CREATE INDEX users_in_order ON users (owner);
  CREATE UNIQUE INDEX users_by_id ON users (owner, id);
  CREATE UNIQUE INDEX users_by_name ON users (owner, username);
  CREATE UNIQUE INDEX users_by_subject ON users (owner, subject) WHERE subject IS NOT NULL;
  CREATE TABLE names (owner INTEGER, name TEXT, holders INTEGER, PRIMARY KEY (owner, name)) WITHOUT ROWID;
  CREATE TABLE factors (owner INTEGER, id TEXT, PRIMARY KEY (owner, id)) WITHOUT ROWID;

  CREATE TABLE notices (owner INTEGER, code TEXT, text TEXT, entry TEXT, UNIQUE (owner, code, text));
  CREATE INDEX notices_in_order ON notices (owner, code);
`;

type Parameter = string | number | null;

/** Holds on disk all that grows with the number of users, for the length of one import. */
export class Spool {
  /** SQLite makes a nameless database private and unlinks it at once, so even a crash leaves no hashes behind. */
  readonly #database = openSqlite('');
  readonly #statements = new Map<string, Database.Statement>();
  #owners = 0;

  constructor() {
    // Nothing is ever rolled back or kept, so one open transaction serves throughout.
    this.#database.exec(`PRAGMA cache_size = -${CACHE_KIB}; ${TABLES} BEGIN;`);
  }

  newOwner(): number {
    return this.#owners++;
  }

  /** Tells whether it changed any row. */
  run(text: string, ...values: Parameter[]): boolean {
    return this.#use(text, (statement) => statement.run(values).changes > 0);
  }

  all<Row>(text: string, ...values: Parameter[]): Row[] {
    return this.#use(text, (statement) => statement.all(values) as Row[]);
  }

  /** The rows of `source`, a table and a condition, in the order that they were added. The spool is free in between. */
  *pages<Row extends { text: string }>(source: string, ...values: Parameter[]): Generator<Row[]> {
    const query = `SELECT rowid, * FROM ${source} AND rowid > ? ORDER BY rowid LIMIT ${PAGE_ROWS}`;
    for (let after = 0; ; ) {
      const page: Row[] = [];
      let characters = 0;
      this.#use(query, (statement) => {
        for (const row of statement.iterate(...values, after) as Iterable<Row & { rowid: number }>) {
          page.push(row);
          after = row.rowid;
          characters += row.text.length;
          if (characters > PAGE_CHARACTERS) break;
        }
      });
      if (page.length === 0) return;
      yield page;
    }
  }

  close(): void {
    this.#database.close();
  }

  #use<Result>(text: string, work: (statement: Database.Statement) => Result): Result {
    const statement = this.#statements.get(text) ?? this.#database.prepare(text);
    this.#statements.set(text, statement);
    try {
      return work(statement);
    } catch (cause) {
      if (!(cause instanceof Database.SqliteError)) throw cause;
      const message = "Cannot use the import's temporary file. Set TMPDIR to a folder with room for twice the export.";
      throw new Failure('unavailable', 'spool_unavailable', message, { cause });
    }
  }
}
