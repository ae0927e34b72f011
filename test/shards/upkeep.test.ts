import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Secret } from '../../src/crypto/secret.js';
import { applying } from '../apply/fixture.js';
import { admin } from '../support/app.js';
import { Installation, SECRETS } from '../support/command.js';
import { serveInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { query, REALM, realmsIn, twoShards } from './fixture.js';

const [OLD, NEW] = [SECRETS.BALLAST_SECRET, 'the-next-master-key-0123456789abcdef'];
const FORWARD = { BALLAST_SECRET: NEW, BALLAST_PREVIOUS_SECRET: OLD };
const BACK = { BALLAST_SECRET: OLD, BALLAST_PREVIOUS_SECRET: NEW };
const ROTATE = ['secret', 'rotate'];

describeWith(['postgresql'], 'looking after shards', () => {
  let server: Postgres;

  beforeAll(async () => {
    server = await Postgres.start();
  });

  async function applied() {
    const realms = { acme: { ...REALM, shard: 'eu' }, other: { ...REALM, shard: 'main' } };
    const shards = await twoShards({ main: server, eu: server }, realms);
    await shards.installation.run(['apply']);
    return shards;
  }

  const keysUnder = (url: string, secret: string) =>
    query(url, 'SELECT realm FROM signing_keys WHERE strpos(fields, $1) > 0', [new Secret(secret).id]);

  async function copyRealm(from: string, to: string) {
    for (const table of ['realms', 'signing_keys']) {
      const rows = JSON.stringify(await query(from, `SELECT * FROM ${table} WHERE realm = 'other'`));
      await query(to, `INSERT INTO ${table} SELECT * FROM json_populate_recordset(NULL::${table}, $1)`, [rows]);
    }
    await query(to, "INSERT INTO fences VALUES ('other', 'arriving', 'move', 0)");
  }

  test('an empty database does not stand in for a shard, and a file that lacks one rotates no key', async () => {
    const { main, config, installation } = await applied();
    const blank = await server.createDatabase();
    installation.configure({ ...config, shards: { eu: { database: blank } } });
    const refused = await installation.run(['start']);
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('should hold the realm acme')]);
    expect(await query(blank, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);

    installation.configure({ database: main });
    expect((await installation.run(ROTATE, FORWARD)).stderr).toContain('is on the shard "eu"');
    expect(await keysUnder(main, NEW)).toEqual([]);
  });

  test('a change of master key finishes a move that was decided, and can be taken back while nodes run', async () => {
    const { main, eu, config, installation } = await applied();
    expect((await installation.run(ROTATE, BACK)).stdout).toContain('already');
    await copyRealm(main, eu);
    await query(main, "INSERT INTO fences VALUES ('other', 'left', 'move', 0)");
    expect((await installation.run(ROTATE, FORWARD)).code).toBe(0);
    expect([await realmsIn(eu), await keysUnder(eu, OLD)]).toEqual([['acme', 'other'], []]);

    const node = await Installation.create(config, { ...SECRETS, ...FORWARD });
    await serveInProcess(node);
    expect((await installation.run(ROTATE, BACK)).code).toBe(0);
    expect((await admin(node.urls, 'POST', '/realms/acme/keys', { signsIn: '0s' })).status).toBe(201);
    expect(await keysUnder(eu, NEW)).toEqual([]);
  });

  test('the copy of a move that lapsed is removed', async () => {
    const { main, eu, installation } = await applied();
    await copyRealm(main, eu);
    await query(main, "INSERT INTO fences VALUES ('other', 'leaving', 'move', 4000000000000)");
    expect((await installation.run(ROTATE, FORWARD)).stderr).toContain('other is being moved');
    await query(main, 'UPDATE fences SET until = 1');
    expect((await installation.run(ROTATE, FORWARD)).code).toBe(0);
    expect(await query(eu, "SELECT FROM signing_keys WHERE realm = 'other'")).toEqual([]);
    expect(await realmsIn(main)).toEqual(['other']);
  });

  test('a reserved shard gets no other realm, and can be retired with a deleted realm, which stays deleted', async () => {
    const { main, eu, config, installation } = await applied();
    const realms = Object.fromEntries([...'abcdef'].map((name) => [name, { tokens: REALM.tokens }]));
    const reserved = { ...config, shards: { eu: { database: eu, reserved: true } }, realms };
    await applying(installation, reserved, '--prune', '--delete-realm', 'acme', 'other');
    expect(await realmsIn(eu)).toEqual(['acme']);
    expect((await installation.run(['realm', 'move', '--realm', 'acme', '--to', 'main'])).code).toBe(0);

    installation.configure({ database: main });
    expect((await installation.run(['backup', 'all.backup'])).stdout).toContain('Backed up 6 realms');
    const restored = await Installation.create();
    await restored.run(['restore', join(installation.folder, 'all.backup')]);
    await restored.start('--no-apply');
    const { items } = (await admin(restored.urls, 'GET', '/realms')).json;
    expect(items.map(({ name }) => name)).toEqual([...'abcdef']);
  });
});
