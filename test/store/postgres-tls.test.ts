import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { urlsForLibpq } from '../../src/store/engines/postgres-tls.js';
import { sql } from '../../src/store/engines/sql.js';
import { openEngine } from '../../src/store/store.js';
import { explain } from '../../src/telemetry/errors.js';
import { succeed } from '../backup/fixture.js';
import { createAuthority } from '../support/certificates.js';
import { Installation, SECRETS } from '../support/command.js';
import { describeWith } from '../support/needs.js';
import { asRemote, Postgres, REMOTE_HOST, REMOTE_NAMES } from '../support/postgres.js';

/** Gives `TLS`, `plain`, or why it cannot connect. */
async function transportTo(postgres: string): Promise<string> {
  const engine = await openEngine({ postgres });
  try {
    await engine.connect();
    const [{ ssl }] = await engine.read(sql`SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`);
    return ssl ? 'TLS' : 'plain';
  } catch (error) {
    return explain(error);
  } finally {
    await engine.close();
  }
}

describeWith(['postgresql'], 'TLS to PostgreSQL', () => {
  const authority = createAuthority();
  let server: Postgres;
  let url: string;
  beforeAll(async () => {
    server = await Postgres.start();
    url = await server.createDatabase();
  });

  test('a remote server that offers none is refused with the remedy, unless the URL or PGSSLMODE declines', async () => {
    const refusal = /offers no TLS.*sslmode=disable/;
    expect(await transportTo(asRemote(url))).toMatch(refusal);
    expect(await transportTo(`${url}?host=${REMOTE_HOST}`)).toMatch(refusal);
    expect(await transportTo(asRemote(url, 'sslmode=prefer'))).toMatch(refusal);
    expect(await transportTo(url.replace('@', `@${REMOTE_HOST}:${server.port},`))).toBe('plain');
    for (const allowed of [url, asRemote(url, 'sslmode=disable'), asRemote(url, 'ssl=false')])
      expect(await transportTo(allowed)).toBe('plain');

    const gateway = { routes: [{ path: '/', upstream: 'http://service.test', auth: 'none' }] };
    const installation = await Installation.create({ database: asRemote(url), gateway });
    for (const command of [['start'], ['backup', 'file']])
      expect(await installation.run(command)).toMatchObject({ code: 1, stderr: expect.stringMatching(refusal) });

    vi.stubEnv('PGSSLMODE', 'disable');
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await transportTo(asRemote(url))).toBe('plain');
    expect(await transportTo(asRemote(url, 'sslmode=verify-full'))).toMatch(refusal);
  });

  test('the certificate must be from a trusted authority, and name the host', async () => {
    await server.useCertificate(authority.issue(REMOTE_NAMES));
    const untrusted = /certificate of .* is not trusted.*sslrootcert=FILE/;
    for (const options of ['', 'sslmode=require', 'sslrootcert=system', `sslrootcert=${createAuthority().ca}`])
      expect(await transportTo(asRemote(url, options)), options).toMatch(untrusted);
    expect(await transportTo(`${url}?sslrootcert=${authority.ca}`)).toMatch(untrusted);
    expect(await transportTo(asRemote(url, `sslrootcert=${authority.ca}.lost`))).toMatch(/Check sslrootcert.*ENOENT/);
    for (const options of [`sslrootcert=${authority.ca}`, 'sslmode=no-verify'])
      expect(await transportTo(asRemote(url, options)), options).toBe('TLS');
  });

  test('a node, its shards, its listener, a backup and a restore all use it with no option', async () => {
    const fresh = async () => ({
      database: asRemote(await server.createDatabase()),
      shards: { eu: { database: asRemote(await server.createDatabase()) } },
    });
    const installation = await Installation.create(await fresh(), { ...SECRETS, NODE_EXTRA_CA_CERTS: authority.ca });
    await server.set('log_connections', 'on');
    const program = await installation.start();
    const listening = "SELECT FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    await expect.poll(async () => (await server.query('postgres', listening)).rowCount).toBe(2);
    await succeed(installation, ['backup', 'file']);
    await program.stop();
    installation.configure(await fresh());
    await succeed(installation, ['restore', 'file']);
    const connections = server.log.match(/connection authorized.*application_name=ballast.*/g);
    expect(connections.length).toBeGreaterThan(8);
    expect(connections.filter((line) => !line.includes('SSL enabled'))).toEqual([]);
  });
});

test.each([
  ['db', 'sslmode=verify-full'],
  ['db?ssl=true&connect_timeout=5', 'connect_timeout=5&sslmode=verify-full'],
  ['db?options=-c%20a%3Db', 'options=-c%20a%3Db&sslmode=verify-full'],
  ['db?sslrootcert=/ca.pem', 'sslrootcert=/ca.pem&sslmode=verify-full'],
  ['db?sslrootcert=system&sslmode=require', 'sslrootcert=system&sslmode=verify-full'],
  ['db?sslmode=no-verify', 'sslmode=require'],
  ['db?sslmode=prefer&uselibpqcompat=true', 'sslmode=require'],
  ['db?ssl=0', 'sslmode=disable'],
  ['[::1]', undefined],
  ['%2Frun%2Fpostgresql', undefined],
  ['db?host=/run/postgresql', 'host=/run/postgresql'],
])('libpq is given what postgres://%s means, in its own options', (written, options) => {
  expect(urlsForLibpq(`postgres://ballast@${written}`)[0].url.split('?')[1]).toBe(options);
});
