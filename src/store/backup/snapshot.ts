import type { Sql } from '../engines/sql.js';
import type { Page, PageQuery } from '../queries/page.js';

/**
 * A database as it was at one moment, on a connection of its own that cannot write. It holds up no writer.
 * It stands apart from `Engine`, since merely opening one of those creates or changes a SQLite file.
 */
export interface Snapshot {
  /** Every table, Ballast's or not. */
  readonly tables: readonly string[];
  read<Row>(query: Sql<Row>): Promise<Row[]>;
  readPage<Row>(query: PageQuery<Row>): Promise<Page<Row>>;
  close(): void;
}
