import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { configFor, OTHER_SECRET, rowsIn } from '../backup/fixture.js';
import { Installation, SECRETS } from '../support/command.js';
import { onEachEngine, type TestDatabase } from '../support/databases.js';
import { loadReleased } from './released.js';

/** How each commit of the release ends. */
const OLD_WRITE = "INSERT INTO journal (at, realm, kind, record, change) VALUES (1, 'acme', 'roles', 'x', 'created')";
const LAST_REALM = 'moved';
/** They take the first realm past one page, and fill a commit. */
const EXTRA_ROLES = 2100;

async function loadLarger(database: TestDatabase): Promise<TestDatabase> {
  await loadReleased(database);
  await database.sql(`WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ${EXTRA_ROLES})
    INSERT INTO roles (realm, id, revision, fields, deleted)
    SELECT realm, 'extra' || n, 1, fields, 0 FROM up, roles WHERE realm = 'acme' AND id = 'staff'`);
  return database;
}

/** Makes a commit hang when it comes to the last realm. The result ends that. */
async function holdUpLastRealm(database: TestDatabase): Promise<() => Promise<unknown>> {
  if ('sqlite' in database.location) {
    await database.sql(`CREATE TRIGGER endless BEFORE UPDATE ON realms WHEN OLD.realm = '${LAST_REALM}' BEGIN
      SELECT count(*) FROM (WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n FROM up) SELECT n FROM up); END`);
    return () => database.sql('DROP TRIGGER endless');
  }
  const client = new pg.Client(database.location.postgres);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; SELECT FROM realms WHERE realm = '${LAST_REALM}' FOR UPDATE`);
  return () => client.query('ROLLBACK');
}

const progressOf = async (database: TestDatabase) => (await database.sql('SELECT * FROM installation'))[0];

onEachEngine((newDatabase) => {
  test('a migration that is killed halfway, and then run by three nodes at once, ends as an undisturbed one', async () => {
    const [database, undisturbed] = [await loadLarger(await newDatabase()), await loadLarger(await newDatabase())];
    const release = await holdUpLastRealm(database);
    const installation = await Installation.create(configFor(database));
    const node = installation.spawn(['start']);
    await node.until('a realm is converted', async () => (await progressOf(database)).converted_to === 'acme');
    await node.stop('SIGKILL');
    await release();

    await expect(database.sql(OLD_WRITE)).rejects.toThrow(/column/);
    expect((await installation.run(['backup', 'file'])).stderr).toContain('to format 3 has not finished');
    expect((await installation.run(['apply', '--dry-run'])).stderr).toContain('from format 2 to 3 is due');

    await Promise.all([database, database, database, undisturbed].map((one) => one.open(SECRETS.BALLAST_SECRET)));
    expect(await progressOf(database)).toMatchObject({ version: 3, converted_to: null });
    expect(await database.countRows("resources WHERE id LIKE 'roles/extra%'")).toBe(EXTRA_ROLES);
    expect(await rowsIn(database)).toEqual(await rowsIn(undisturbed));
  });

  test('a wrong master key or a changed schema is refused while the release can still write', async () => {
    const database = await newDatabase();
    await loadReleased(database);
    await expect(database.open(OTHER_SECRET)).rejects.toMatchObject({ code: 'wrong_master_key' });
    await database.sql('ALTER TABLE roles ADD note text');
    await expect(database.open(SECRETS.BALLAST_SECRET)).rejects.toMatchObject({ code: 'wrong_schema' });
    expect(await progressOf(database)).toMatchObject({ version: 2 });
    await database.sql(OLD_WRITE);
  });
});
