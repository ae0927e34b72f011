import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { releasedFile } from '../store/released.js';
import { Installation } from '../support/command.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { until } from '../support/processes.js';
import { Clouds, type Site, startSiteServers } from '../support/sites.js';
import { equipment, health, keepBusy, reload, WITH_ACME } from './operating.js';

const OTHER_KEY = { BALLAST_SECRET: 'another-master-key-0123456789abcdef' };
const CLOCK_AHEAD = { NODE_OPTIONS: '--import=data:text/javascript,{const{now}=Date;Date.now=()=>now()+6e4}' };

const fault = (site: string, message: string, fix: string) => ({
  site,
  message: expect.stringContaining(message),
  fix: expect.stringContaining(fix),
});

async function faultsOf(site: Site, variables = {}) {
  const { code, stdout } = await site.installation.run(['sites', 'join', '--json'], variables);
  expect(code).toBe(1);
  return JSON.parse(stdout).faults;
}

function listAs(site: Site, peer: string, change: (url: string) => string): void {
  const { sites } = site.config;
  site.configure({ sites: { ...sites, [peer]: { ...sites[peer], database: change(sites[peer].database) } } });
}

describeWith(['postgresql'], 'sites join', () => {
  let servers: Postgres[];
  let clouds: Clouds;

  beforeAll(async () => {
    servers = await startSiteServers(2);
  });
  afterEach(() => clouds.close());

  test('names each fault of a server, a role, a clock and a route, with its fix, and links nothing', async () => {
    const plain = await Postgres.start({ max_replication_slots: '1' });
    clouds = await Clouds.create([servers[0], plain, servers[1]]);
    const [a, b, c] = clouds.sites;
    for (const site of [a, b]) await site.query('CREATE ROLE humble LOGIN');
    await a.query('GRANT CREATE ON SCHEMA public TO humble');
    const humbly = (url: string) => url.replace('ballast@', 'humble@');
    a.configure({ database: humbly(a.databases.main) });
    listAs(a, 'b', humbly);
    clouds.cut(a, c);

    expect(await faultsOf(a, CLOCK_AHEAD)).toMatchObject([
      fault('a', 'Its clock is', 'NTP'),
      fault('a', 'humble may not create subscriptions', 'humble'),
      fault('b', 'wal_level is replica', 'SET wal_level = logical'),
      fault('b', 'would fill its disk', 'SET max_slot_wal_keep_size'),
      fault('b', 'room for 1 of its 2 links', 'max_replication_slots'),
      fault('b', 'Its clock is', 'NTP'),
      fault('b', 'humble may not replicate', 'ALTER ROLE humble REPLICATION'),
      fault('c', 'cannot be reached', 'sites.c'),
    ]);
    expect(await Promise.all(clouds.sites.map(equipment))).toEqual([[], [], []]);
  });

  test('names a peer that has another key, is this database, or has this name', async () => {
    clouds = await Clouds.create(servers);
    const [a, b] = clouds.sites;
    await b.installation.run(['apply'], OTHER_KEY);
    expect(await faultsOf(a)).toMatchObject([fault('b', 'another master key', 'BALLAST_SECRET')]);

    listAs(a, 'b', () => `${a.databases.main}?application_name=twin`);
    expect(await faultsOf(a)).toMatchObject([fault('b', 'is that of a', 'a database of its own')]);
    expect(await equipment(a)).toEqual([]);

    const [first, second] = [a.databases.main, await b.server.createDatabase()];
    listAs(a, 'b', () => second);
    b.configure({ database: second, site: 'a', sites: { a: { database: second }, b: { database: first } } });
    expect(await a.run('sites', 'join')).toMatchObject({ code: 0, copies: [{ state: 'waiting' }] });
    expect(await faultsOf(b)).toMatchObject([fault('b', 'has joined as the site a', 'a name of its own')]);
  });

  test('names a realm that is on different shards, and counts the links of shards that share a server', async () => {
    const small = await Postgres.start({ wal_level: 'logical', max_slot_wal_keep_size: '1GB', max_wal_senders: '1' });
    clouds = await Clouds.create([small, servers[1]], { shards: ['big'] });
    const [a, b] = clouds.sites;
    a.configure({ realms: { acme: { shard: 'main' } } });
    b.configure({ realms: { acme: { shard: 'big' } } });
    await Promise.all([a.run('apply'), b.run('apply')]);
    expect(await faultsOf(a)).toMatchObject([
      fault('a', 'room for 1 of its 2 links', 'max_wal_senders'),
      fault('a', 'room for 1 of its 2 links', 'max_wal_senders'),
      fault('b', 'the realm acme on the shard big, and this site has it on main', 'realm move'),
    ]);
    expect(await equipment(a)).toEqual([]);
  });

  test('copies both ways while both sites serve, waits out a lock, and can be run again', async () => {
    clouds = await Clouds.create(servers, { config: WITH_ACME });
    const [a, b] = clouds.sites;
    const listed = clouds.sites.map(({ config }) => ({ site: config.site, sites: config.sites }));
    for (const site of clouds.sites) site.configure({ site: undefined, sites: undefined });
    await Promise.all(clouds.sites.map((site) => site.start()));
    for (const site of clouds.sites) {
      await site.query(
        `INSERT INTO throttles (realm, id, revision, fields, deleted)
         SELECT 'acme', n || $1, 1, '{"deleted":true}', 1 FROM generate_series(1, 2100) n`,
        [site.name],
      );
    }
    const stop = keepBusy(a, b);

    // A writer that takes its tables in the other order would be ended as a deadlock by a join that did not yield.
    const writer = new pg.Client(a.databases.main);
    await writer.connect();
    await writer.query('BEGIN; LOCK users IN ROW EXCLUSIVE MODE');
    a.configure(listed[0]);
    const joining = a.run('sites', 'join');
    const waits = "SELECT FROM pg_locks WHERE NOT granted AND mode = 'ShareRowExclusiveLock'";
    await until('the join waits', async () => (await a.query(waits)).length);
    await writer.query('LOCK clients IN ROW EXCLUSIVE MODE; COMMIT').finally(() => writer.end());
    expect(await joining).toMatchObject({ code: 0, copies: [{ link: 'b', state: 'waiting' }] });

    await expect.poll(async () => (await health(a)).detail).toContain("this node's file does not list them");
    expect(await reload(a, { site: 'b' })).toContain('belongs to the site a');
    await reload(a, listed[0]);
    await reload(b, listed[1]);
    const joined = await b.run('sites', 'join');
    expect(joined).toMatchObject({ code: 0, copies: [{ link: 'a', state: 'streaming' }] });
    expect(joined.copies[0].changed).toBeGreaterThan(2100);
    await clouds.untilLinked();

    const before = await equipment(a);
    expect(await a.run('sites', 'join')).toMatchObject({ code: 0, copies: [{ state: 'streaming' }] });
    expect(await equipment(a)).toEqual(before);
    expect(await stop()).toEqual([]);
    const keys = Object.keys(await clouds.untilEqual());
    expect(keys.filter((key) => key.startsWith('main/throttles/'))).toHaveLength(4200);
    const [termsAtA, termsAtB] = await Promise.all(
      [a, b].map((site) => site.query('SELECT * FROM terms ORDER BY 1, 2, 3, 4')),
    );
    expect(termsAtA).toContainEqual(expect.objectContaining({ kind: 'users', term: '=enabled' }));
    expect(termsAtB).toEqual(termsAtA);
  });

  test('takes a restored backup, and keeps a password out of every log though subscribing fails', async () => {
    clouds = await Clouds.create(servers);
    const [a, b] = clouds.sites;
    const old = await Installation.create({ database: a.databases.main });
    writeFileSync(join(old.folder, 'released.backup'), releasedFile('sqlite.backup'));
    expect(await old.run(['restore', 'released.backup', '--keep-sessions'])).toMatchObject({ code: 0 });
    await a.run('sites', 'join');

    // The driver ignores an option that PostgreSQL refuses.
    listAs(b, 'a', (url) => `${url.replace('ballast@', 'ballast:hunter2@')}?unheard_of=1`);
    const failed = await b.installation.run(['sites', 'join']);
    expect(failed).toMatchObject({ code: 1, stdout: expect.stringMatching(/a: down.*unheard_of/) });
    listAs(b, 'a', (url) => url.replace('?unheard_of=1', ''));
    const joined = await b.installation.run(['sites', 'join']);
    expect(joined).toMatchObject({ code: 0, stdout: expect.stringMatching(/a: streaming.*took over \d+\.$/m) });

    await b.start();
    expect((await appsOf(b.urls, 'initech').shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
    expect(b.server.log).toContain('unheard_of');
    expect(JSON.stringify([failed, joined, b.node?.output, a.server.log, b.server.log])).not.toContain('hunter2');
  });
});
