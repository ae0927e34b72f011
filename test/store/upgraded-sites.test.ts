import { expect, test } from 'vitest';
import { TestDatabase } from '../support/databases.js';
import { serveInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Clouds, QUICK_HEARTBEAT, type Site, startSiteServers } from '../support/sites.js';
import { recordedIn, releasedFile, travelTo } from './released.js';
import { commandAnswers, FILE, readAnswers } from './released-setups.js';

const recorded = recordedIn('sites');

/** The servers that lay in the realm's record are records of their own now, and fields have other names. */
function gistOf({ realm, name, member, values, decidedBy }) {
  const writes = values.map(({ site, at }) => `${site} ${at}`);
  return JSON.stringify([realm, (member ?? name).split(/[./]/).at(-1), writes, decidedBy]);
}

async function setAsideAt(site: Site): Promise<number> {
  const { items } = (await site.api('GET', '/sites')).json;
  return items.reduce((sum, { setAside }) => sum + setAside, 0);
}

describeWith(['postgresql'], 'two sites of two shards each, which the release left in the middle of a split', () => {
  test('migrate one after the other, and end as the release did when it merged them', async () => {
    const config = { ...FILE, timers: QUICK_HEARTBEAT };
    const clouds = await Clouds.create(await startSiteServers(2), { config, shards: ['east'] });
    const [a, b] = clouds.sites as [Site, Site];
    for (const { name, databases } of [a, b]) {
      for (const [shard, postgres] of Object.entries(databases)) {
        await new TestDatabase({ postgres }).sql(releasedFile(`sites.${name}.${shard}.sql`).toString());
      }
    }
    travelTo(recorded.at);

    const first = await serveInProcess(a.installation, 'identity');
    await expect.poll(async () => (await a.api('GET', '/realms/tenant/clients/portal')).status).toBe(200);
    await expect.poll(() => setAsideAt(a)).toBeGreaterThan(0);
    expect(await b.query('SELECT version FROM installation')).toEqual([{ version: 2 }]);

    const second = await serveInProcess(b.installation, 'identity');
    await clouds.untilEqual();
    await clouds.untilLinked();
    for (const site of [a, b]) {
      await expect.poll(() => setAsideAt(site)).toBe(0);
      const { items } = (await site.api('GET', '/conflicts')).json;
      expect(items.map(gistOf).sort()).toEqual(recorded.conflicts.map(gistOf).sort());
    }
    expect(await readAnswers(b.urls, recorded.held)).toMatchObject(recorded.reads);
    expect(await commandAnswers(b.installation, b.config, [])).toEqual(recorded.commands);

    expect((await a.api('POST', '/conflicts/resolve', { site: 'a' })).json).toMatchObject({ left: [] });
    await expect.poll(async () => (await b.api('GET', '/conflicts')).json.items).toEqual([]);
    const { json } = await b.api('GET', '/realms/filed/identity-providers/unmerged');
    expect(json.settings.clientId).toBe('unmerged-a');

    // The release would take a record that has only an epoch for a client that needs no secret.
    await b.api('POST', '/realms/reborn/clients', { id: 'new', generateSecret: true });
    expect(Object.entries(await b.records()).find(([key]) => key.endsWith('/clients/reborn/new'))?.[1]).toEqual({
      isEpochOnly: true,
    });
    await Promise.all([first.stop(), second.stop()]);
  });
});
