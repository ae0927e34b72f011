import { DAY, MINUTE } from '../../config/values.js';
import { Connection, hangUp, ignore, Servers } from '../engines/postgres-servers.js';
import { type Sql, sql } from '../engines/sql.js';
import { readPostgresPage } from '../queries/page.js';
import type { Snapshot } from './snapshot.js';

const PAGE_TIMEOUT = MINUTE;
/** One shard's snapshot idles while the others are read. The limit ends a frozen backup's hold on vacuuming. */
const IDLE_TIMEOUT = DAY;

/** All of it is one transaction, so a pooler keeps it on one server connection, and no setting outlasts it. */
const BEGINNING = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
  SET LOCAL statement_timeout = ${PAGE_TIMEOUT};
  SET LOCAL idle_in_transaction_session_timeout = ${IDLE_TIMEOUT}`;

const TABLES = sql<{ name: string }>`SELECT relname AS name FROM pg_class
  WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid) AND relnamespace <> 'pg_catalog'::regnamespace`;

export async function postgresSnapshot(url: string): Promise<Snapshot> {
  const { options } = await new Servers(url).findPrimary();
  const client = new Connection({ ...options, query_timeout: PAGE_TIMEOUT }).on('error', ignore);
  async function read<Row>(query: Sql<Row>): Promise<Row[]> {
    const { text, parameters } = query.compile((position) => `$${position}`);
    return (await client.query(text, parameters)).rows;
  }
  try {
    await client.connect();
    await client.query(BEGINNING);
    // The transaction's snapshot is taken at its first read.
    const tables = (await read(TABLES)).map(({ name }) => name);
    return { tables, read, readPage: (query) => readPostgresPage(read, query), close: () => hangUp(client) };
  } catch (error) {
    hangUp(client);
    throw error;
  }
}
