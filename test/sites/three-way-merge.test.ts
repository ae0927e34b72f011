/** What the drill's two sites cannot show: three concurrent values, and changes that go through a third site. */
import { beforeAll, expect, test } from 'vitest';
import { Dice } from '../../drill/dice.js';
import { ROLES } from '../../drill/realms.js';
import { differences } from '../../drill/rules/rules.js';
import { lostWrites } from '../../drill/rules/writes.js';
import { observeWrites, Writer, watchWrites } from '../../drill/traffic/writes.js';
import { describeWith } from '../support/needs.js';
import { Clouds, startSiteServers } from '../support/sites.js';

describeWith(['postgresql'], 'random writes at three sites', () => {
  let clouds: Clouds;

  beforeAll(async () => {
    const realm = { roles: ROLES, tokens: { algorithm: 'ES256' } };
    clouds = await Clouds.running(await startSiteServers(3), { config: { realms: { sound: realm, broken: realm } } });
    for (const site of clouds.sites) await watchWrites(site);
  });

  /** Writes at every site at once, first with whole links and then after each change to them. */
  async function writeThrough(realm: string, ...changes: (() => unknown)[]) {
    const writes = [];
    const writer = new Writer(realm, writes, new Dice(1, 'writes'));
    async function burst() {
      for (let turn = 0; turn < 8; turn++) {
        await Promise.all(clouds.sites.map(({ name, urls }) => writer.write({ site: name, urls })));
      }
    }
    await burst();
    const made = { username: 'contested', lastName: 'uncontested', enabled: true };
    const { id: userId } = (await clouds.sites[0].api('POST', `/realms/${realm}/users`, made)).json;
    writes.push({ site: 'a', fields: made, isAcknowledged: true });
    await clouds.untilEqual();
    for (const change of changes) {
      change();
      await burst();
    }
    // Random writes need not meet, and these do.
    for (const site of clouds.sites) {
      const fields = { lastName: `contested at ${site.name}` };
      const { status } = await site.api('PATCH', `/realms/${realm}/users/${userId}`, fields);
      writes.push({ site: site.name, userId, fields, isAcknowledged: status === 200 });
    }
    clouds.heal();
    await clouds.untilLinked();
    await clouds.untilEqual();
    return { writes, written: await observeWrites(clouds.sites, realm), records: {} };
  }

  const silence = () => clouds.relays().map((relay) => relay.drop());

  test('lose nothing while links fail one by one', async () => {
    const [a, b, c] = clouds.sites;
    const history = await writeThrough(
      'sound',
      () => clouds.cut(a, c),
      () => clouds.cut(a, b),
      silence,
      () => clouds.heal(),
    );
    expect([...lostWrites(history), ...differences(history)]).toEqual([]);
    expect(history.written.a.conflicts).not.toEqual([]);
  });

  test("fail the drill's check when the last writer wins, although the sites agree", async () => {
    const broken = {
      NODE_OPTIONS: `--import ${new URL('last-writer-wins.mjs', import.meta.url)}`,
      TEST_PROCESSES: 'own',
    };
    await Promise.all(
      clouds.sites.map(async (site) => {
        await site.node?.stop();
        const node = site.installation.spawn(['start', '--no-apply'], broken);
        await node.until('Ballast listens', () => node.output.includes('"listening"'));
        site.node = node;
      }),
    );
    await clouds.untilLinked();
    const history = await writeThrough('broken', silence);
    expect(lostWrites(history)).toContainEqual(expect.stringContaining('lost the lastName'));
    expect(differences(history)).toEqual([]);
  });
});
