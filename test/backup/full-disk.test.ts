import { chownSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, type TestContext, test } from 'vitest';
import { metricsOf } from '../api-management/fixture.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { headlines, overviewOf } from '../status/fixture.js';
import { admin } from '../support/app.js';
import { BALLAST, Installation, SECRETS } from '../support/command.js';
import { TestDatabase } from '../support/databases.js';
import { bearer, type Reply, send, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { Program, unprivileged } from '../support/processes.js';
import { pad, REALM, rowsIn, sqliteOf, succeed } from './fixture.js';
import { SmallDisk } from './small-disk.js';

const MAX_ROUNDS = 300;
const UNAVAILABLE = { status: 503, headers: { 'retry-after': expect.any(String) } };

function smallDisk({ skip }: TestContext): SmallDisk {
  return SmallDisk.mount() ?? skip('a full disk: skipped; mounting a tmpfs needs root');
}

/** Fills the disk under a running Ballast, restarts it there, and makes room again. */
async function outliveFullDisk(disk: SmallDisk, storage: object): Promise<void> {
  const routes = [{ path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['shop'] }];
  const installation = await Installation.create({ ...storage, realms: { acme: REALM }, gateway: { routes } });
  const { urls } = installation;
  const { shop } = appsOf(urls);
  let program = await installation.start();
  const tokens = (await shop.passwordGrant('ada', PASSWORD)).json;
  const acknowledged = ['ada'];
  let count = 0;
  async function addUser(): Promise<Reply> {
    const username = `user${count++}`;
    const reply = await admin(urls, 'POST', '/realms/acme/users', {
      username,
      attributes: { note: ['x'.repeat(200)] },
    });
    if (reply.status === 201) acknowledged.push(username);
    else expect(reply).toMatchObject(UNAVAILABLE);
    return reply;
  }
  async function expectReads(): Promise<void> {
    await expect
      .poll(async () => (await send(urls.gateway, { headers: bearer(tokens.access_token) })).status)
      .toBe(200);
    expect((await shop.userinfo(tokens.access_token)).status).toBe(200);
    expect((await send(`${urls.management}/health/ready`)).status).toBe(200);
    const { items } = (await admin(urls, 'GET', '/realms/acme/users?limit=1000')).json;
    expect(items.map(({ username }: { username: string }) => username).sort()).toEqual(acknowledged.toSorted());
  }

  disk.fill(256 * 1024);
  // Several at once, so that the disk runs out in the middle of a group of commits.
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const replies = await Promise.all(Array.from({ length: 4 }, addUser));
    if (replies.every(({ status }) => status === 503)) break;
  }
  expect(acknowledged.length).toBeGreaterThan(1);
  // A smaller write may still fit in a page that has room.
  let login = await shop.passwordGrant('ada', PASSWORD);
  for (let round = 0; round < MAX_ROUNDS && login.status === 200; round++)
    login = await shop.passwordGrant('ada', PASSWORD);
  expect(login).toMatchObject(UNAVAILABLE);
  await expect.poll(() => program.output).toMatch(/disk is full|No space left/);
  await expect.poll(async () => (await installation.run(['status'])).stdout).toMatch(/CRITICAL .* its disk is full/);
  expect((await send(`${urls.management}/health/ready?role=identity`)).json).toMatchObject({
    status: 'ready',
    degraded: ['identity: the database takes no writes: its disk is full'],
  });
  expect(await metricsOf(urls)).toContain('ballast_shard_writes_failing{shard="main",cause="disk_full"} 1');
  await expectReads();

  await program.stop('SIGKILL');
  program = await installation.start();
  await expectReads();

  disk.makeRoom();
  expect((await addUser()).status).toBe(201);
  expect((await shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
  expect((await shop.refresh(tokens.refresh_token)).status).toBe(200);
  await expectReads();
  await program.stop();
}

test('a full disk under SQLite refuses writes, serves reads, and loses nothing', async (context) => {
  const disk = smallDisk(context);
  await outliveFullDisk(disk, { dataDir: disk.folder });
  const database = new TestDatabase({ sqlite: join(disk.folder, 'ballast.db') });
  expect(await database.sql('PRAGMA integrity_check')).toEqual([{ integrity_check: 'ok' }]);
});

test('the gateway starts where the disk has no room to open SQLite, and identity joins when there is', async (context) => {
  const routes = [{ path: '/', upstream: await serveEcho(), auth: 'none' }];
  const disk = smallDisk(context);
  const installation = await Installation.create({
    dataDir: disk.folder,
    realms: { acme: REALM },
    gateway: { routes },
  });
  const login = async () => (await appsOf(installation.urls).shop.passwordGrant('ada', PASSWORD)).status;
  await succeed(installation, ['apply']);
  disk.fill();
  const program = await installation.start();
  expect([(await send(installation.urls.gateway)).status, await login()]).toEqual([200, 503]);
  expect(headlines(await overviewOf(installation.urls))).toContain('critical database_full main');
  disk.makeRoom();
  await expect.poll(login).toBe(200);
  await program.stop();
});

test('a log on the full disk stops neither requests nor a shutdown, and catches up when there is room', async (context) => {
  const disk = smallDisk(context);
  const installation = await Installation.create({ dataDir: disk.folder, realms: { acme: REALM } });
  const log = join(disk.folder, 'log');
  const program = new Program(process.execPath, [BALLAST, 'start'], {
    cwd: installation.folder,
    env: SECRETS,
    stdio: ['ignore', openSync(log, 'a'), 'pipe'],
  });
  context.onTestFinished(() => program.stop('SIGKILL'));
  await program.until('Ballast listens', () => readFileSync(log, 'utf8').includes('"listening"'));
  /** Causes more lines than the log's last block has room for, and gives the last request's id. */
  async function overflow(): Promise<string> {
    disk.fill();
    const replies: Reply[] = [];
    while (replies.length < 200) replies.push(await send(appsOf(installation.urls).shop.endpoint('certs')));
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
    return replies.at(-1)?.headers['x-request-id'] as string;
  }

  const requestId = await overflow();
  disk.makeRoom();
  await expect.poll(() => readFileSync(log, 'utf8')).toContain(requestId);
  await overflow();
  await program.stop();
  expect([program.child.exitCode, program.output]).toEqual([0, '']);
});

describeWith(['postgresql'], 'on PostgreSQL', () => {
  test('a full disk refuses writes, serves reads, and loses nothing', async (context) => {
    const disk = smallDisk(context);
    const owner = unprivileged();
    if (owner) chownSync(disk.folder, owner.uid, owner.gid);
    const server = await Postgres.start();
    const url = await server.createDatabase();
    await server.query('postgres', `CREATE TABLESPACE small LOCATION '${disk.folder}'`);
    await server.query('postgres', `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET TABLESPACE small`);
    await outliveFullDisk(disk, { database: url });

    const database = new TestDatabase({ postgres: url });
    await database.sql('CREATE EXTENSION amcheck');
    const indexes = await database.sql(`SELECT bt_index_check(oid, true) FROM pg_class
      WHERE relkind = 'i' AND relnamespace = 'public'::regnamespace`);
    expect(indexes.length).toBeGreaterThan(0);
  });
});

test('a backup onto a full disk keeps the one before, and a restore onto one can be run again', async (context) => {
  const disk = smallDisk(context);
  const { installation, stop } = await startInProcess({ realms: { acme: REALM } });
  await stop();
  await pad(sqliteOf(installation), 10_000);
  const file = join(disk.folder, 'nightly');
  await succeed(installation, ['backup', file]);
  const before = readFileSync(file);
  disk.fill(64 * 1024);
  const noSpace = { code: 1, stderr: expect.stringMatching(/Cannot back up to .*nightly.*no space left.*\n$/) };
  expect(await installation.run(['backup', file])).toMatchObject(noSpace);
  expect(readdirSync(disk.folder).sort()).toEqual(['filler', 'nightly']);
  expect(readFileSync(file).equals(before)).toBe(true);

  disk.makeRoom();
  disk.fill(1024 * 1024);
  installation.configure({ dataDir: disk.folder });
  const stopped = { code: 1, stderr: expect.stringMatching(/The restore stopped.*disk is full/) };
  expect(await installation.run(['restore', file])).toMatchObject(stopped);
  disk.makeRoom();
  expect((await installation.run(['start'])).stderr).toContain('restore that has not finished');
  await succeed(installation, ['restore', file, '--keep-sessions']);
  const restored = new TestDatabase({ sqlite: join(disk.folder, 'ballast.db') });
  expect(await rowsIn(restored)).toEqual(await rowsIn(sqliteOf(installation)));
  disk.fill();
  expect((await installation.run(['start'])).stderr).toMatch(/Cannot open the database .*its disk is full/);
});
