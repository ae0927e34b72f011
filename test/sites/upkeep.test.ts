import { beforeAll, expect, test } from 'vitest';
import { MAX_INBOX } from '../../src/sites/schema.js';
import { describeWith } from '../support/needs.js';
import { until } from '../support/processes.js';
import { Clouds, type Site, startSiteServers } from '../support/sites.js';
import { addUser, equipment, gauges, health, keepBusy, status, untilHas, WITH_ACME } from './operating.js';

describeWith(['postgresql'], 'two linked sites', () => {
  let clouds: Clouds;
  let a: Site;
  let b: Site;

  beforeAll(async () => {
    const config = { ...WITH_ACME, partition: { timeout: '3s' } };
    clouds = await Clouds.running(await startSiteServers(2), { config });
    [a, b] = clouds.sites;
  });

  test('say how the link stands, before, during and after a cut', async () => {
    await expect
      .poll(() => a.run('sites', 'status'))
      .toMatchObject({
        code: 0,
        site: 'a',
        shards: [{ shard: 'main', serves: 'everything', behind: null }],
        items: [{ site: 'b', state: 'streaming', inTouch: true, lagSeconds: 0, setAside: 0 }],
      });
    await expect.poll(() => health(a)).toEqual({ status: 200, detail: 'ok' });
    await expect.poll(() => gauges(a)).toMatchObject({ serving: 1, link_up: 1, in_touch: 1, lag_seconds: 0 });

    clouds.cut();
    const user = await addUser(a, 'during-the-cut');
    await expect.poll(() => health(a)).toEqual({ status: 200, detail: 'out of touch with b' });
    await expect.poll(async () => (await gauges(a)).lag_seconds).toBeGreaterThan(0);
    expect(await gauges(a)).toMatchObject({ serving: 1, link_up: 0, in_touch: 0 });
    expect((await gauges(a)).unsent_bytes).toBeGreaterThan(0);
    const { code, stdout } = await a.installation.run(['sites', 'status']);
    expect(code).toBe(1);
    expect(stdout).toMatch(/b +main +down +no +\d+s +0 +[\d,]+ kB\n\nb: The site b cannot be reached/);

    clouds.heal();
    await untilHas(b, user);
    await clouds.untilLinked();
  });

  test('repair mends a record that was removed from the table, at either end', async () => {
    const [first, second] = [await addUser(a, 'lost-at-a'), await addUser(a, 'lost-at-b')];
    await untilHas(b, second);
    await a.query("DELETE FROM users WHERE username = 'lost-at-a'");
    await b.query("DELETE FROM users WHERE username = 'lost-at-b'");
    expect(await a.run('sites', 'repair')).toMatchObject({ code: 0, copies: [{ state: 'streaming' }] });
    expect((await a.api('GET', first)).status).toBe(200);
    await untilHas(b, second);
  });

  test('what cannot be merged is set aside and reported, and the rest flows on', async () => {
    await a.query(`BEGIN;
      INSERT INTO ballast_sites.mailbox VALUES
        ('a', '', 'gadgets', 'acme', 'kind', '{}'), ('a', '', 'resources', 'acme', 'field', '{"colour":1}'),
        ('a', '', 'resources', 'acme', 'roles/good', '{"deleted":true}'), ('a', '', 'resources', 'acme', 'text', 'hunter2'),
        ('a', '', 'users', 'acme', 'shape', '{"username":"hunter2"}');
      DELETE FROM ballast_sites.mailbox; COMMIT`);
    await untilHas(b, await addUser(a, 'after-the-bad-ones'));
    expect(await b.query("SELECT FROM resources WHERE id = 'roles/good'")).toHaveLength(1);
    expect((await status(b)).setAside).toMatchObject([
      { site: 'a', kind: 'gadgets', reason: 'this kind of record is from another release' },
      { id: 'field', reason: 'colour is from another release' },
      { id: 'text', reason: 'it is not JSON' },
      { id: 'shape', reason: 'username is malformed' },
    ]);
    await expect.poll(() => gauges(b)).toMatchObject({ set_aside: 4, serving: 1 });
    const shown = await b.installation.run(['sites', 'status']);
    expect(shown).toMatchObject({ code: 1, stdout: expect.stringContaining('4 records set aside') });
    expect(shown.stdout + b.node?.output).not.toContain('hunter2');
    expect(await b.run('sites', 'repair')).toMatchObject({ code: 0, setAside: [] });
  });

  test('a record that other writers keep winning holds up none that came after it', async () => {
    const busy = await addUser(a, 'busy');
    await untilHas(b, busy);
    // An update that changes no row is how a lost race looks.
    await b.query(`CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
      CREATE TRIGGER lose BEFORE UPDATE ON users FOR EACH ROW WHEN (OLD.username = 'busy') EXECUTE FUNCTION lose()`);
    try {
      expect((await a.api('PATCH', busy, { lastName: 'Late' })).status).toBe(200);
      await untilHas(b, await addUser(a, 'after-the-busy-one'));
    } finally {
      await b.query('DROP FUNCTION lose CASCADE');
    }
    await expect.poll(async () => (await b.api('GET', busy)).json.lastName).toBe('Late');
  });

  test('a peer that is away cannot fill the disk, and is repaired when it is back', async () => {
    await clouds.untilLinked();
    await a.server.set('max_slot_wal_keep_size', '1MB');
    await a.server.set('min_wal_size', '32MB');
    clouds.cut();
    const user = await addUser(a, 'in-the-lost-log');
    const [{ segment }] = await a.query('SELECT pg_walfile_name(pg_current_wal_lsn()) AS segment');
    await until('the log is gone', async () => {
      await a.query('SELECT pg_switch_wal(); CHECKPOINT');
      return (await a.query('SELECT FROM pg_ls_waldir() WHERE name = $1', [segment])).length === 0;
    });
    expect(await a.query('SELECT wal_status FROM pg_replication_slots')).toEqual([{ wal_status: 'lost' }]);
    await a.server.set('max_slot_wal_keep_size', '1GB');

    clouds.heal();
    await untilHas(b, user);
    await clouds.untilLinked();
    expect(await a.query('SELECT wal_status FROM pg_replication_slots')).toEqual([{ wal_status: 'reserved' }]);
  });

  test('with no node, changes wait in the inbox up to its limit, and none is lost past it', async () => {
    await b.node?.stop();
    const user = await addUser(a, 'dropped-from-the-inbox');
    const holdsUser = async () => (await b.query("SELECT FROM ballast_sites.inbox WHERE kind = 'users'")).length > 0;
    await until('it has arrived', holdsUser);
    await b.query('UPDATE ballast_sites.standing SET alive_at = alive_at - 11000');
    const { items } = await b.run('sites', 'status');
    expect(items[0].state).toBe('idle');
    expect(items[0].backlog.unmerged).toBeGreaterThan(1);

    await b.query("SELECT setval(pg_get_serial_sequence('ballast_sites.inbox', 'position'), $1)", [2 * MAX_INBOX - 1]);
    await expect.poll(holdsUser).toBe(false);
    await b.start();
    await untilHas(b, user);
  });

  test('removing the last peer fails no request and leaves nothing, and they can join again', async () => {
    await clouds.untilLinked();
    const stop = keepBusy(a, b);
    expect(await a.run('sites', 'remove', 'b')).toMatchObject({ code: 0, removed: ['b'], unreached: [] });
    expect(await equipment(a)).toEqual([]);
    await expect.poll(async () => (await status(b)).items).toMatchObject([{ state: 'waiting' }]);
    expect(await b.run('sites', 'remove', 'b')).toMatchObject({ code: 0, removed: ['a'] });
    expect(await stop()).toEqual([]);
    expect([await equipment(a), await equipment(b)]).toEqual([[], []]);
    expect(await health(a)).toEqual({ status: 200, detail: 'ok' });

    const user = await addUser(b, 'while-apart');
    for (const site of [a, b]) expect(await site.run('sites', 'join')).toMatchObject({ code: 0 });
    await untilHas(a, user);
    await clouds.untilEqual();
  });
});
