import { beforeAll, expect, test } from 'vitest';
import { REALM, succeed } from '../backup/fixture.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { TestDatabase } from '../support/databases.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { Relay } from '../support/relay.js';

/** Takes away the functions of the write-ahead log, the control file and replication. */
const WITHHOLD = `DO $$ DECLARE withheld regprocedure; BEGIN
  FOR withheld IN SELECT oid FROM pg_proc WHERE proname ~ '^pg_.*(wal|lsn|control|replication|logical)' AND proname !~ '^pg_lsn'
  LOOP EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', withheld); END LOOP; END $$`;

async function managedDatabase(): Promise<{ server: Postgres; url: string }> {
  const server = await Postgres.start();
  await server.query('postgres', 'CREATE ROLE customer LOGIN');
  await server.query('postgres', 'CREATE DATABASE rented OWNER customer');
  await server.query('rented', WITHHOLD);
  return { server, url: `postgres://customer@127.0.0.1:${server.port}/rented` };
}

describeWith(['postgresql'], 'on a managed PostgreSQL', () => {
  let first: Awaited<ReturnType<typeof managedDatabase>>;
  beforeAll(async () => {
    first = await managedDatabase();
  });
  const listing = (port: number) => first.url.replace('/rented', `,127.0.0.1:${port}/rented`);

  test('a single site serves and is backed up, with one address or two for its server', async () => {
    for (const database of [first.url, listing((await Relay.start(first.server.port)).port)]) {
      const { urls, installation, stop } = await startInProcess({ database, realms: { acme: REALM } });
      expect((await appsOf(urls).shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
      if (database === first.url) await succeed(installation, ['backup', 'file']);
      await stop();
    }
  });

  test('of two servers that take writes and tell no timeline, neither is guessed', async () => {
    const { server: second } = await managedDatabase();
    const database = new TestDatabase({ postgres: listing(second.port) });
    await expect(database.open()).rejects.toMatchObject({
      cause: { message: expect.stringContaining('stop the former primary') },
    });
    await first.server.crash();
    await expect(database.open()).resolves.toBeDefined();
  });
});
