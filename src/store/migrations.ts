import type { Engine, Statement } from './engines/engine.js';
import { list, name, type Sql, sql } from './engines/sql.js';
import { INSTALLATION, journalStatement } from './journal.js';
import { markUnindexed } from './terms/backlog.js';

type Ddl = Engine['ddl'];

/** A table of records. `expires_at` and the indexed columns repeat what is in `fields`, for look-ups. */
function recordTable({ sortedText }: Ddl, tableName: string, indexed: string[] = []): Sql[] {
  const table = name(tableName);
  return [
    sql`CREATE TABLE ${table} (
      realm ${sortedText} NOT NULL,
      id ${sortedText} NOT NULL,
      revision bigint NOT NULL,
      fields text NOT NULL,
      deleted integer NOT NULL,
      expires_at bigint,
      ${list([...indexed.map((column) => sql`${name(column)} ${sortedText}`), sql`PRIMARY KEY (realm, id)`])})`,
    sql`CREATE INDEX ${name(`${tableName}_expiry`)} ON ${table} (expires_at) WHERE expires_at IS NOT NULL`,
    ...indexed.map(
      (column) => sql`CREATE INDEX ${name(`${tableName}_${column}`)} ON ${table} (realm, ${name(column)}, id)`,
    ),
  ];
}

/** The index that `terms/` keeps. It starts empty, so that an upgrade takes no longer with many users. */
function termTables({ sortedText, storedByKey, dropsIndexAtOnce }: Ddl): Sql[] {
  return [
    sql`CREATE TABLE terms (
      realm ${sortedText} NOT NULL,
      kind ${sortedText} NOT NULL,
      term ${sortedText} NOT NULL,
      id ${sortedText} NOT NULL,
      place ${sortedText} NOT NULL,
      bucket ${sortedText},
      wide_bucket ${sortedText},
      PRIMARY KEY (realm, kind, term, id, place)) ${storedByKey}`,
    sql`CREATE INDEX terms_bucket ON terms (realm, kind, bucket, place, id, term) WHERE bucket IS NOT NULL`,
    sql`CREATE INDEX terms_wide_bucket ON terms (realm, kind, wide_bucket, place, id, term) WHERE wide_bucket IS NOT NULL`,
    sql`CREATE TABLE unindexed (
      realm ${sortedText} NOT NULL,
      kind ${sortedText} NOT NULL,
      next_id ${sortedText} NOT NULL,
      PRIMARY KEY (realm, kind))`,
    markUnindexed('users').sql,
    markUnindexed('scim_users').sql,
    // Their columns stay, since SQLite would rewrite every row to drop one.
    ...(dropsIndexAtOnce ? [sql`DROP INDEX users_first_name`, sql`DROP INDEX users_last_name`] : []),
  ];
}

/** One table for every kind of resource, so that a new kind needs no migration. */
function resourceTables(ddl: Ddl): Sql[] {
  return [
    ...recordTable(ddl, 'resources'),
    ...['type', 'name', 'lower_name'].map((column) => sql`ALTER TABLE resources ADD ${name(column)} ${ddl.sortedText}`),
    sql`ALTER TABLE resources ADD conflicted integer`,
    sql`CREATE INDEX resources_name ON resources (realm, type, name)`,
    sql`CREATE INDEX resources_conflicted ON resources (realm, id) WHERE conflicted = 1`,
    ...recordTable(ddl, 'resource_totals'),
    ...recordTable(ddl, 'declarations'),
  ];
}

/** The format version is the number of these that have run. A released one is never edited, and a test pins it. */
const MIGRATIONS: ((ddl: Ddl) => Sql[])[] = [
  (ddl) => [
    ...recordTable(ddl, 'realms', ['template']),
    ...recordTable(ddl, 'clients'),
    ...recordTable(ddl, 'roles'),
    ...recordTable(ddl, 'groups'),
    ...recordTable(ddl, 'signing_keys'),
    ...recordTable(ddl, 'users', ['username', 'email', 'first_name', 'last_name', 'delegated_as']),
    ...recordTable(ddl, 'names'),
    ...recordTable(ddl, 'sessions', ['user_id']),
    ...recordTable(ddl, 'grants'),
    ...recordTable(ddl, 'failures'),
    ...recordTable(ddl, 'revocations'),
    ...recordTable(ddl, 'receipts'),
    ...recordTable(ddl, 'consumers', ['name']),
    ...recordTable(ddl, 'parcels'),
    ...recordTable(ddl, 'legacy_sessions'),
    ...recordTable(ddl, 'battery'),
    sql`CREATE TABLE journal (
      ${ddl.journalKey},
      at bigint NOT NULL,
      realm text NOT NULL,
      kind text NOT NULL,
      record text NOT NULL,
      change text NOT NULL)`,
    ...ddl.journalIndexes,
    sql`CREATE TABLE jobs (
      realm text NOT NULL,
      id text NOT NULL,
      type text NOT NULL,
      payload text NOT NULL,
      priority integer NOT NULL,
      state text NOT NULL,
      run_at bigint NOT NULL,
      attempts integer NOT NULL,
      last_error text,
      PRIMARY KEY (realm, id))`,
    sql`CREATE INDEX jobs_due ON jobs (state, priority DESC, run_at)`,
    sql`CREATE TABLE leases (name text PRIMARY KEY, holder text NOT NULL, expires_at bigint NOT NULL)`,
  ],
  (ddl) => [
    ...recordTable(ddl, 'factors'),
    ...recordTable(ddl, 'logins'),
    ...recordTable(ddl, 'throttles'),
    sql`DROP INDEX jobs_due`,
    sql`ALTER TABLE jobs ADD destination text NOT NULL DEFAULT ''`,
    sql`CREATE INDEX jobs_lanes ON jobs (state, type, realm, destination, priority DESC, run_at)`,
    sql`CREATE TABLE placements (realm text PRIMARY KEY, shard text NOT NULL)`,
    sql`CREATE TABLE fences (realm text PRIMARY KEY, state text NOT NULL, move text NOT NULL, until bigint NOT NULL)`,
    sql`ALTER TABLE installation ADD previous_key_id text`,
    sql`ALTER TABLE installation ADD shard text`,
    sql`ALTER TABLE installation ADD site text`,
    sql`ALTER TABLE installation ADD peers text`,
    ...recordTable(ddl, 'heartbeats'),
    ...recordTable(ddl, 'events', ['type', 'user_id']),
    sql`ALTER TABLE events ADD weight text`,
    sql`ALTER TABLE events ADD actor_id ${ddl.sortedText}`,
    sql`CREATE INDEX events_actor_id ON events (realm, actor_id, id) WHERE actor_id IS NOT NULL`,
    ...recordTable(ddl, 'tallies'),
    ...['logins', 'failures', 'unavailable'].map((column) => sql`ALTER TABLE tallies ADD ${name(column)} bigint`),
    ...recordTable(ddl, 'scim_users', ['name', 'external_id']),
    ...recordTable(ddl, 'scim_groups', ['name', 'external_id', 'path']),
    ...recordTable(ddl, 'scim_members', ['group_id', 'user_id']),
    sql`CREATE TABLE nodes (id text PRIMARY KEY, at bigint NOT NULL, batch bigint NOT NULL, report text NOT NULL)`,
    sql`CREATE TABLE errors (
      fingerprint text PRIMARY KEY,
      count bigint NOT NULL,
      first_at bigint NOT NULL,
      last_at bigint NOT NULL,
      latest text NOT NULL)`,
    ...recordTable(ddl, 'identities'),
    ...recordTable(ddl, 'consents', ['user_id']),
    ...recordTable(ddl, 'device_logins'),
    ...['realms', 'clients', 'roles', 'groups', 'users', 'names', 'consumers'].flatMap((table) => [
      sql`ALTER TABLE ${name(table)} ADD conflicted integer`,
      sql`CREATE INDEX ${name(`${table}_conflicted`)} ON ${name(table)} (realm, id) WHERE conflicted = 1`,
    ]),
    // With the username in them, a search sorts its matches without reading their rows.
    ...['email', 'first_name', 'last_name'].flatMap((column) => [
      sql`DROP INDEX ${name(`users_${column}`)}`,
      sql`CREATE INDEX ${name(`users_${column}`)} ON users (realm, ${name(column)}, username, id)`,
    ]),
  ],
  (ddl) => [
    ...termTables(ddl),
    ...resourceTables(ddl),
    ...recordTable(ddl, 'damaged_rows'),
    sql`ALTER TABLE installation ADD converted_to text`,
    // An older node notices the new format only at its next poll. Each of its commits names this column, so all fail now.
    sql`ALTER TABLE journal RENAME COLUMN at TO written_at`,
  ],
];

/** By format, for the migrations that convert records (`conversion.ts`): what runs once every realm is converted. */
const CLEAN_UPS: Record<number, Sql[]> = {
  3: [
    // Without their realm's record, these are part of a copy that was cut off. Its source still has them.
    sql`DELETE FROM clients WHERE realm NOT IN (SELECT realm FROM realms)`,
    sql`DROP INDEX clients_conflicted`,
    sql`ALTER TABLE clients DROP COLUMN conflicted`,
    ...['consumers', 'groups', 'roles'].map((table) => sql`DROP TABLE ${name(table)}`),
  ],
};

export const FORMAT = MIGRATIONS.length;

/** All that takes the schema from one format to a later one. */
export function migrationSteps(ddl: Ddl, from: number, to: number): Sql[] {
  return MIGRATIONS.slice(from, to).flatMap((migration, index) => [
    ...migration(ddl),
    ...cleanUpSteps(from + index + 1),
  ]);
}

export function cleanUpSteps(format: number): Sql[] {
  return CLEAN_UPS[format] ?? [];
}

/** Commits the statements of one step, unless `claim` changes no row because another process has taken that step. */
export async function commitStep(engine: Engine, claim: Sql, statements: Statement[]): Promise<void> {
  await engine.commit([...asStatements(engine.ddl.prepare), { sql: claim, guard: 'already run' }, ...statements], {
    isLong: true,
  });
}

export function asStatements(steps: Sql[]): Statement[] {
  return steps.map((step) => ({ sql: step }));
}

function versionChange(from: number, to: number): Sql {
  return sql`UPDATE installation SET version = ${to} WHERE version = ${from}`;
}

/** Gives an empty database the schema of a format. It has no records to convert, so that takes one commit. */
export function createSchema(engine: Engine, format: number): Promise<void> {
  return commitStep(engine, versionChange(0, format), asStatements(migrationSteps(engine.ddl, 0, format)));
}

/** Runs the next migration. If that converts records, it leaves the conversion and the clean-up to `upgrade`. */
export function migrate(engine: Engine, from: number): Promise<void> {
  const steps = MIGRATIONS[from]?.(engine.ddl) ?? [];
  if (CLEAN_UPS[from + 1]) steps.push(sql`UPDATE installation SET converted_to = ''`);
  // The event is written as this release's journal takes it, which only the last migration leaves behind.
  const events = from + 1 === FORMAT ? [installationChangeEvent()] : [];
  return commitStep(engine, versionChange(from, from + 1), [...asStatements(steps), ...events]);
}

/** Makes every running node look at the installation's row again. */
export function installationChangeEvent(): Statement {
  return journalStatement([{ realm: '', kind: INSTALLATION, record: '', change: 'changed' }], Date.now());
}
