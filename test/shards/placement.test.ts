import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { PASSWORD } from '../identity/acme.js';
import { admin } from '../support/app.js';
import { Installation } from '../support/command.js';
import { type InProcess, serveInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { REALM, realmsIn, twoShards } from './fixture.js';

async function startNode(installation: Installation): Promise<InProcess> {
  const node = await serveInProcess(installation);
  onTestFinished(node.stop);
  return node;
}

describeWith(['postgresql'], 'shards', () => {
  let servers: { main: Postgres; eu: Postgres };

  beforeAll(async () => {
    servers = { main: await Postgres.start(), eu: await Postgres.start() };
  });

  test('a realm is placed by name or by hash, and stays there when a shard is added or its key changes', async () => {
    const hashed = Object.fromEntries([...'abcdefgh'].map((name) => [name, { tokens: REALM.tokens }]));
    const realms = { ...hashed, here: { ...REALM, shard: 'main' }, there: { ...REALM, shard: 'eu' } };
    const { main, eu, config, installation, apps } = await twoShards(servers, realms);
    const first = await startNode(installation);
    const before = [await realmsIn(main), await realmsIn(eu)];
    expect(before).toEqual([expect.arrayContaining(['here']), expect.arrayContaining(['there'])]);
    expect(before.flat().sort()).toEqual(Object.keys(realms).sort());
    expect(Math.min(...before.map(({ length }) => length))).toBeGreaterThan(1);
    const tokens = await apps('there').shop.signIn('ada', PASSWORD);
    await first.stop();

    const us = await servers.main.createDatabase();
    installation.configure({
      ...config,
      shards: { ...config.shards, us: { database: us } },
      realms: { ...realms, there: { ...REALM, shard: 'us' } },
    });
    await startNode(installation);
    expect([await realmsIn(main), await realmsIn(eu), await realmsIn(us)]).toEqual([...before, []]);
    expect((await apps('there').shop.refresh(tokens.refresh_token)).status).toBe(200);

    const listed = [];
    for (let cursor = ''; cursor !== null; ) {
      const { items, next } = (await admin(installation.urls, 'GET', `/realms?limit=3${cursor && `&cursor=${cursor}`}`))
        .json;
      listed.push(...items.map(({ name }) => name));
      cursor = next;
    }
    expect(listed).toEqual(Object.keys(realms).sort());
  });

  test("a node whose file lacks a realm's shard neither denies the realm nor makes it again", async () => {
    const { main, installation } = await twoShards(servers, { there: { ...REALM, shard: 'eu' } });
    await startNode(installation);
    const behind = await Installation.create({ database: main });
    await startNode(behind);
    expect((await admin(behind.urls, 'GET', '/realms/there')).status).toBe(503);
    expect((await admin(behind.urls, 'PUT', '/realms/there', {})).status).toBe(503);
    expect((await admin(behind.urls, 'GET', '/realms/nowhere')).status).toBe(404);
    expect(await realmsIn(main)).toEqual([]);
  });

  test('URLs that are swapped or repeated are refused', async () => {
    const { main, eu, installation } = await twoShards(servers, {});
    await (await startNode(installation)).stop();
    for (const [database, other] of [
      [eu, main],
      [main, main],
    ]) {
      installation.configure({ database, shards: { eu: { database: other } } });
      expect(await installation.run(['start'])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('belongs to the shard'),
      });
    }
  });

  test.each([
    ['eu', 'there', 'here'],
    ['main', 'here', 'there'],
  ] as const)(
    'while %s is dead, only its own realms suffer, on a node that starts meanwhile too',
    async (dead, hurt, spared) => {
      const { config, installation, apps } = await twoShards(servers, {
        here: { ...REALM, shard: 'main' },
        there: { ...REALM, shard: 'eu' },
      });
      const first = await startNode(installation);
      const tokens = await apps(hurt).shop.signIn('ada', PASSWORD);
      await servers[dead].crash();
      try {
        const statuses = () =>
          Promise.all(
            [hurt, spared].map(async (realm) => (await apps(realm).shop.passwordGrant('ada', PASSWORD)).status),
          );
        expect(await statuses()).toEqual([503, 200]);
        await first.stop();
        installation.configure(config);
        await startNode(installation);
        expect(await statuses()).toEqual([503, 200]);
        expect((await admin(installation.urls, 'GET', '/realms')).json).toMatchObject({
          items: [{ name: spared }],
          unavailableShards: [dead],
        });
      } finally {
        await servers[dead].resume();
      }
      await expect.poll(async () => (await apps(hurt).shop.refresh(tokens.refresh_token)).status).toBe(200);
    },
  );
});

test.each([
  [{ shards: { eu: { database: 'postgres://db/eu' } } }, 'SQLite has no shards'],
  [{ database: 'postgres://db/a', shards: { main: { database: 'postgres://db/b' } } }, 'the shard in `database`'],
  [
    {
      database: 'postgres://db/a',
      shards: { europe: { database: 'postgres://db/b' } },
      realms: { a: { shard: 'europa' } },
    },
    '"europe"',
  ],
])('a fault in the shards is named: %#', async (config, fault) => {
  const { code, stderr } = await (await Installation.create(config)).run(['check']);
  expect([code, stderr]).toEqual([2, expect.stringContaining(fault)]);
});
