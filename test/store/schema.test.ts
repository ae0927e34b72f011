import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { migrationSteps } from '../../src/store/migrations.js';
import { openEngine } from '../../src/store/store.js';
import { configFor } from '../backup/fixture.js';
import { Installation, SECRETS } from '../support/command.js';
import { newSqliteDatabase, onEachEngine } from '../support/databases.js';

/** Add a line for a migration when it is released. Never change one: databases in use have run those very statements. */
const RELEASED_MIGRATIONS = [
  { format: 1, sqlite: '9bb2a0d2004f948c', postgres: '09a9ca63706e27cb' },
  { format: 2, sqlite: '224c559e88a05fe7', postgres: '3c098a571331dbed' },
];

const CHANGES = [
  ['DROP TABLE consents', 'the table consents is missing'],
  ['ALTER TABLE events DROP weight', 'the column events.weight (text) is missing'],
  ['ALTER TABLE events ADD weight integer', 'the column events.weight is integer, and should be text'],
  ['ALTER TABLE sessions ADD note text', 'the column sessions.note is unknown'],
  ['DROP INDEX users_email', 'the index on users (realm, email, username, id) is missing'],
  [
    'CREATE INDEX users_email ON users (realm, email, id)',
    'the index on users (realm, email, username, id) is missing',
  ],
  ['DROP TABLE leases', 'the table leases is missing'],
  ['CREATE TABLE leases (name text NOT NULL, holder text)', 'the primary key on leases (name) is missing'],
];

onEachEngine((newDatabase) => {
  test('no released migration has changed', async () => {
    const { location } = await newDatabase();
    const { ddl } = await openEngine(location);
    for (const { format, sqlite, postgres } of RELEASED_MIGRATIONS) {
      const statements = migrationSteps(ddl, format - 1, format).map((step) => step.compile(() => '?'));
      const digest = createHash('sha256').update(JSON.stringify(statements)).digest('hex').slice(0, 16);
      expect(digest, `migration ${format}`).toBe('sqlite' in location ? sqlite : postgres);
    }
  });

  test('each way in which a schema differs is refused by name', async () => {
    const database = await newDatabase();
    await database.open();
    await database.closeStores();
    for (const [change, fault] of CHANGES) {
      await database.sql(change);
      await expect(database.open()).rejects.toMatchObject({
        code: 'wrong_schema',
        message: expect.stringContaining(fault),
      });
    }
  });

  test("an operator's own indexes and tables are left alone, as is an index under another name", async () => {
    const database = await newDatabase();
    await database.open();
    await database.sql('CREATE INDEX by_revision ON users (revision, lower(email)) WHERE deleted = 0');
    await database.sql('CREATE TABLE reports (id integer)');
    await database.sql('DROP INDEX sessions_user_id');
    await database.sql('CREATE INDEX rebuilt ON sessions (realm, user_id, id)');
    await expect(database.open()).resolves.toBeDefined();
  });
});

test('a node does not start on another schema, even with routes to serve', async () => {
  const database = newSqliteDatabase();
  await database.open(SECRETS.BALLAST_SECRET);
  await database.closeStores();
  await database.sql('ALTER TABLE events DROP weight');
  const gateway = { routes: [{ path: '/', upstream: 'http://service.test', auth: 'none' }] };
  const installation = await Installation.create({ ...configFor(database), gateway });
  expect(await installation.run(['start'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /^This database does not have the schema of format \d+: the column events.weight .*\n$/,
    ),
  });
});
