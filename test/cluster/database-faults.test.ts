import { decodeJwt } from 'jose';
import pg from 'pg';
import { beforeAll, test } from 'vitest';
import { appsOf } from '../identity/acme.js';
import { admin } from '../support/app.js';
import { atEnd } from '../support/cleanup.js';
import { serveEcho } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { Relay } from '../support/relay.js';
import { atGateway, databaseName, healthOf, Node, REALM, tokensOf, withStandby } from './fixture.js';

async function startWithStandby() {
  const primary = await Postgres.start();
  const own = await primary.createDatabase();
  const standby = await primary.addStandby();
  const config = { database: withStandby(own, standby), realms: { acme: REALM } };
  const { urls, installation } = await Node.start(config, 'identity');
  return { primary, standby, own, urls, installation };
}

// These mostly wait for deadlines, so they run side by side.
describeWith(['postgresql'], 'a node whose database misbehaves', () => {
  let postgres: Postgres;

  beforeAll(async () => {
    postgres = await Postgres.start();
  });

  test.concurrent('answers 503 while its packets are dropped, and then recovers', async ({ expect }) => {
    const relay = await Relay.start(postgres.port);
    const database = relay.inFrontOf(await postgres.createDatabase());
    const { urls, program } = await Node.start({ database, realms: { acme: REALM } }, 'identity');
    const { shop } = appsOf(urls);
    const { refresh_token } = await tokensOf(shop);
    relay.delay(50);
    expect((await shop.refresh(refresh_token)).status).toBe(200);

    relay.drop();
    const replies = await Promise.all(Array.from({ length: 30 }, () => shop.refresh(refresh_token)));
    for (const reply of replies) expect(reply).toMatchObject({ status: 503, headers: { 'retry-after': '5' } });
    expect(await healthOf(urls, 'identity')).toMatchObject({ ready: false });
    relay.heal();
    await expect.poll(async () => (await shop.refresh(refresh_token)).status).toBe(200);

    relay.drop();
    await program.stop();
    expect(program.child.exitCode).toBe(0);
  });

  test.concurrent("serves other realms while one's rows are locked, and its statements end", async ({ expect }) => {
    const database = await postgres.createDatabase();
    const routes = [{ path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['shop'] }];
    const { urls, installation } = await Node.start({
      database,
      realms: { acme: REALM, globex: REALM },
      gateway: { routes },
    });
    const [acme, globex] = ['acme', 'globex'].map((realm) => appsOf(urls, realm).shop);
    const [ada, bob] = [await tokensOf(acme), await tokensOf(acme, 'bob')];
    const locker = new pg.Client(database).on('error', () => {});
    await locker.connect();
    atEnd(() => locker.end());
    const { sub } = decodeJwt(ada.access_token);
    await locker.query(`BEGIN; SELECT FROM users WHERE realm = 'acme' AND id = '${sub}' FOR UPDATE`);
    await locker.query(`SELECT FROM sessions WHERE realm = 'acme' AND user_id = '${sub}' FOR UPDATE`);
    const blocked = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
    const countBlocked = async () => (await postgres.query(databaseName(database), blocked)).rowCount;

    const rename = () => admin(urls, 'PATCH', `/realms/acme/users/${sub}`, { firstName: 'Blocked' });
    // The API lets only four of a realm's calls in at a time, so the rest are logouts.
    const logOut = () => acme.post('logout', { refresh_token: ada.refresh_token });
    const stuck = Promise.all([...Array.from({ length: 4 }, rename), ...Array.from({ length: 26 }, logOut)]);
    // A realm's share of the ten connections.
    await expect.poll(countBlocked).toBe(6);
    expect((await globex.refresh((await tokensOf(globex)).refresh_token)).status).toBe(200);
    expect(await countBlocked()).toBeLessThanOrEqual(6);
    expect((await installation.run(['revoke', '--realm', 'acme', '--user', 'bob'])).code).toBe(0);
    await expect.poll(() => atGateway(urls, bob)).toBe('revoked_token');

    expect(new Set((await stuck).map(({ status }) => status))).toEqual(new Set([503]));
    await expect.poll(countBlocked).toBe(0);
    await locker.query('ROLLBACK');
    expect((await admin(urls, 'GET', `/realms/acme/users/${sub}`)).json.firstName).toBeNull();
    expect((await rename()).status).toBe(200);
  });

  test.concurrent('follows a promotion even if the former primary runs on', async ({ expect }) => {
    const { standby, own, urls } = await startWithStandby();
    await standby.promote();
    const create = (username: string) => admin(urls, 'POST', '/realms/acme/users', { username });
    // The former primary waits in vain for its standby, so whatever is acknowledged is on the new one.
    const early = await create('early');
    await expect.poll(async () => (await create('late')).status).toBe(201);
    const { rows } = await standby.query(databaseName(own), 'SELECT username FROM users');
    const names = rows.map(({ username }) => username);
    expect(names).toContain('late');
    expect(early.status).toBe(names.includes('early') ? 201 : 503);
  });

  test.concurrent('uses neither a standby alone, nor a primary that has been replaced', async ({ expect }) => {
    const { primary, standby, own, urls, installation } = await startWithStandby();
    const { shop } = appsOf(urls);
    const { refresh_token } = await tokensOf(shop);
    const status = async () => (await shop.refresh(refresh_token)).status;
    async function expectRefused(server: Postgres): Promise<void> {
      const sessions = `SELECT sessions FROM pg_stat_database WHERE datname = '${databaseName(own)}'`;
      const count = async () => Number((await server.query('postgres', sessions)).rows[0].sessions);
      const before = await count();
      await expect.poll(count).toBeGreaterThan(before + 2);
      expect([await status(), (await healthOf(urls, 'identity')).ready]).toEqual([503, false]);
    }

    await primary.crash();
    await expectRefused(standby);
    const command = await installation.run(['revoke', '--realm', 'acme', '--all']);
    expect(command).toMatchObject({ code: 1, stderr: expect.stringContaining('is a standby') });
    await standby.promote();
    await expect.poll(status).toBe(200);

    await primary.resume();
    await standby.crash();
    await expectRefused(primary);
    await standby.resume();
    await expect.poll(status).toBe(200);
  });
});
