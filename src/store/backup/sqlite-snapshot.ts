import { existsSync } from 'node:fs';
import { databaseUnavailable } from '../engines/engine.js';
import type { Sql } from '../engines/sql.js';
import { explained, openSqlite } from '../engines/sqlite-connection.js';
import { readSqlitePage } from '../queries/page.js';
import type { Snapshot } from './snapshot.js';

/** A file that does not exist is a database with no tables, and is not created. */
export function sqliteSnapshot(file: string): Snapshot {
  const refuse = (): Promise<never> => Promise.reject(databaseUnavailable(file));
  if (!existsSync(file)) return { tables: [], read: refuse, readPage: refuse, close() {} };
  const database = openSqlite(file, { readonly: true });
  try {
    // Each page is read once, so the default 16 MB of cache would buy nothing.
    database.pragma('cache_size = -2000');
    database.exec('BEGIN');
    // The transaction's snapshot is taken at its first read.
    const listing = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";
    return {
      tables: database.prepare(listing).pluck().all() as string[],
      async read<Row>(query: Sql<Row>): Promise<Row[]> {
        const { text, parameters } = query.compile(() => '?');
        return database.prepare(text).all(parameters) as Row[];
      },
      readPage: async (query) => readSqlitePage(database, query),
      close: () => database.close(),
    };
  } catch (error) {
    database.close();
    throw explained(error);
  }
}
