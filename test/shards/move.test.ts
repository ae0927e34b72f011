import { setTimeout as pause } from 'node:timers/promises';
import pg from 'pg';
import { beforeAll, test } from 'vitest';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { Store } from '../../src/store/store.js';
import { createLog } from '../../src/telemetry/log.js';
import { appsOf, INVALID_GRANT, PASSWORD } from '../identity/acme.js';
import { admin } from '../support/app.js';
import { atEnd } from '../support/cleanup.js';
import { Installation, SECRETS } from '../support/command.js';
import { serveInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { query, REALM, realmsIn, twoShards } from './fixture.js';

const MOVE = ['realm', 'move', '--realm', 'acme', '--json', '--to'];
const HELD_UP = `SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
  WHERE datname = current_database() AND locktype = 'advisory' AND objid = 1 AND NOT granted`;
/** Short enough that several requests meet each move's pause. */
const REST_MS = 10;

describeWith(['postgresql'], 'moving a realm', () => {
  let server: Postgres;

  beforeAll(async () => {
    server = await Postgres.start();
  });

  async function running() {
    const realms = { acme: { ...REALM, shard: 'main' }, other: { ...REALM, shard: 'main' } };
    const shards = await twoShards({ main: server, eu: server }, realms);
    await serveInProcess(shards.installation);
    const { shop } = shards.apps('acme');
    const { refresh_token } = await shop.signIn('ada', PASSWORD);
    const addUser = (username: string, realm = 'acme') =>
      admin(shards.installation.urls, 'POST', `/realms/${realm}/users`, { username });
    return { ...shards, addUser, refresh: () => shop.refresh(refresh_token) };
  }

  const fenceIn = async (url: string) => (await query(url, 'SELECT state FROM fences'))[0]?.state;

  /** Makes each statement that matches wait in the database, until the returned function is called. */
  async function holdUp(url: string, trigger: string) {
    const client = new pg.Client(url);
    await client.connect();
    atEnd(() => client.end());
    await client.query(`SELECT pg_advisory_lock(1);
      CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
      CREATE TRIGGER hold AFTER ${trigger} EXECUTE FUNCTION hold()`);
    return () => client.query('SELECT pg_advisory_unlock(1)');
  }

  const isHeldUp = async (url: string) => (await query(url, HELD_UP)).length > 0;

  // This and the next mostly wait for a move's timers, so they run side by side.
  test.concurrent('there and back under load on two nodes, fails no request and loses no write', async ({ expect }) => {
    const { main, eu, config, installation, addUser, refresh } = await running();
    const second = await Installation.create({ ...config, publicUrl: installation.urls.identity });
    await second.start();
    const [near, far] = [installation, second].map(({ urls }) => appsOf(urls));
    const revoked = await near.shop.signIn('ada', PASSWORD);
    await near.shop.post('logout', { refresh_token: revoked.refresh_token });
    let tokens = await near.mobile.signIn('ada', PASSWORD);

    const [made, statuses] = [[], new Set()];
    let isMoving = true;
    const repeat = async (step: (round: number) => Promise<number>) => {
      for (let round = 0; isMoving; round++) {
        statuses.add(await step(round));
        await pause(REST_MS);
      }
    };
    const load = Promise.all([
      repeat(async (round) => {
        const { status, json } = await addUser(`user${round}`);
        made.push(json.id);
        statuses.add((await admin(second.urls, 'GET', `/realms/acme/users/${json.id}`)).status);
        await admin(second.urls, 'PATCH', `/realms/acme/users/${made[0]}`, { lastName: `name${round}` });
        return status;
      }),
      repeat(async (round) => {
        const { status, json } = await (round % 2 ? near : far).mobile.refresh(tokens.refresh_token);
        tokens = json;
        return status;
      }),
    ]);
    const reports = [];
    for (const to of ['eu', 'main', 'eu']) reports.push(JSON.parse((await installation.run([...MOVE, to])).stdout));
    isMoving = false;
    await load;

    expect(reports).toMatchObject([{ from: 'main', to: 'eu' }, { from: 'eu', to: 'main' }, { moved: true }]);
    expect(statuses).toEqual(new Set([200, 201]));
    expect([await realmsIn(main), await realmsIn(eu)]).toEqual([['other'], ['acme']]);
    expect(await query(eu, 'SELECT id FROM users WHERE id = ANY ($1)', [made])).toHaveLength(made.length);
    const { json: found } = await admin(second.urls, 'GET', '/realms/acme/users?search=user&count=true');
    const { json: renamed } = await admin(second.urls, 'GET', '/realms/acme/users?search=name');
    expect([found.count, renamed.items.length]).toEqual([made.length, 1]);
    const phrases = await query(eu, "SELECT term FROM terms WHERE term LIKE '~name%'");
    expect(phrases).toEqual([{ term: `~name${made.length - 1}` }]);
    expect((await refresh()).status).toBe(200);
    expect(await far.shop.refresh(revoked.refresh_token)).toMatchObject(INVALID_GRANT);
    expect(JSON.parse((await installation.run([...MOVE, 'eu'])).stdout).moved).toBe(false);

    const masterKey = new MasterKey(new Secret(SECRETS.BALLAST_SECRET));
    const later = await Store.open({
      location: { postgres: main },
      masterKey,
      log: createLog('silent'),
      clock: () => Date.now() + 3_600_000,
    });
    while (await later.sweep([]));
    await later.close();
    expect(await query(main, 'SELECT realm FROM users UNION SELECT realm FROM terms')).toEqual([{ realm: 'other' }]);
    expect((await refresh()).status).toBe(200);
  });

  test.concurrent('a mover that dies during the pause holds up only that realm, for a while, and loses nothing', async ({
    expect,
  }) => {
    const { main, eu, installation, addUser, refresh } = await running();
    await query(main, "INSERT INTO jobs VALUES ('acme', 'later/1', 'later', 'null', 0, 'ready', 0, 0)");
    const release = await holdUp(eu, 'INSERT ON jobs');
    const mover = installation.spawn([...MOVE, 'eu']);
    await mover.until('it copies the jobs', () => isHeldUp(eu));
    expect(await fenceIn(main)).toBe('paused');
    expect(await installation.run([...MOVE, 'eu'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('being moved'),
    });
    await mover.stop('SIGKILL');
    await release();
    expect([(await addUser('bob', 'other')).status, (await refresh()).status]).toEqual([201, 200]);

    await expect.poll(async () => (await addUser('bob')).status).toBe(201);
    expect(await realmsIn(eu)).toEqual([]);
    expect((await installation.run([...MOVE, 'eu'])).code).toBe(0);
    expect(
      await query(eu, "SELECT FROM users WHERE username = 'bob' UNION ALL SELECT FROM jobs WHERE type = 'later'"),
    ).toHaveLength(2);
  });

  test('a mover that dies just after the decision is finished for by the nodes', async ({ expect }) => {
    const { main, eu, installation, addUser, refresh } = await running();
    const release = await holdUp(eu, 'DELETE ON fences');
    const mover = installation.spawn([...MOVE, 'eu']);
    await mover.until('it opens the new shard', () => isHeldUp(eu));
    await mover.stop('SIGKILL');
    expect([await fenceIn(main), await fenceIn(eu)]).toEqual(['left', 'arriving']);
    await release();
    await expect.poll(async () => (await addUser('bob')).status).toBe(201);
    expect((await refresh()).status).toBe(200);
    expect(await query(eu, "SELECT FROM users WHERE username = 'bob'")).toHaveLength(1);
  });

  test('a move that fails is undone, and a wrong name is explained', async ({ expect }) => {
    const { main, eu, installation, addUser } = await running();
    await query(eu, "ALTER TABLE sessions ADD CHECK (realm = '')");
    expect((await installation.run([...MOVE, 'eu'])).code).toBe(1);
    expect([await fenceIn(main), await query(eu, 'SELECT FROM users UNION ALL SELECT FROM terms')]).toEqual([
      undefined,
      [],
    ]);
    expect((await addUser('bob')).status).toBe(201);
    expect(await installation.run([...MOVE, 'ue'])).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('no shard'),
    });
  });
});
