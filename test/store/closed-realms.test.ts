/** The ways out for a realm that a migration has closed, as an operator takes them. */
import { expect, test } from 'vitest';
import { apiKey } from '../api-management/fixture.js';
import { configFor, succeed } from '../backup/fixture.js';
import { exportFile, realm } from '../keycloak/exports.js';
import { admin } from '../support/app.js';
import { Installation } from '../support/command.js';
import { onEachEngine } from '../support/databases.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { serveInProcess } from '../support/in-process.js';
import { heldFor, loadReleased, releasedConfig, travelTo } from './released.js';

const NOWHERE = 'http://127.0.0.1:9';
const UNUSED = { mail: 'smtp://127.0.0.1:9', webhook: NOWHERE, passwords: NOWHERE, provider: NOWHERE, legacy: NOWHERE };

const DAMAGED = [
  ['roles', 'acme', 'staff'],
  ['groups', 'acme', 'scim'],
  ['clients', 'acme', 'shop'],
  ['clients', 'globex', 'shop'],
  ['realms', 'initech', 'initech'],
];

onEachEngine((newDatabase) => {
  test('a closed realm is reopened without what was damaged, or deleted', async () => {
    const database = await newDatabase();
    const held = heldFor(database);
    await loadReleased(database);
    for (const [table, realm, id] of DAMAGED) {
      await database.sql(`UPDATE "${table}" SET fields = '{"cut' WHERE realm = '${realm}' AND id = '${id}'`);
    }
    const file = releasedConfig({ ...UNUSED, service: await serveEcho() });
    const installation = await Installation.create({ ...file, ...configFor(database) });
    travelTo(held.at);
    const { urls, stop } = await serveInProcess(installation);
    const get = (path: string) => admin(urls, 'GET', `/realms/${path}`);
    const atGateway = async (path: string, headers: Record<string, string>) =>
      (await send(urls.gateway + path, { headers })).status;
    const refusalOf = async (...args: string[]) =>
      JSON.parse((await installation.run([...args, '--json'])).stdout).faults[0].message;

    const overview = async () => (await admin(urls, 'GET', '/overview')).text;
    expect(await overview()).toContain('realms that a migration has closed: 3');
    expect(await refusalOf('import', 'keycloak', exportFile(realm('acme')))).toContain('ballast realm reopen');
    expect(await refusalOf('realm', 'reopen', '--realm', 'initech')).toContain('stays closed');
    const deleted = ['clients/shop', 'groups/scim', 'roles/staff', 'groups/scim/Sales'];
    const reopen = ['realm', 'reopen', '--realm', 'acme'];
    expect(await succeed(installation, [...reopen, '--dry-run'])).toMatchObject({ deleted });
    expect([(await get('acme/users')).status, (await get('moved/users')).status]).toEqual([500, 200]);
    expect(await atGateway('/machines', apiKey(held.apiKey))).not.toBe(200);

    expect(await succeed(installation, reopen)).toMatchObject({ deleted });
    await expect.poll(() => atGateway('/machines', apiKey(held.apiKey))).toBe(200);
    await succeed(installation, ['apply']);
    await expect.poll(async () => (await get('acme/groups/people')).json.roles).toEqual(['staff']);
    expect((await get('acme/clients/shop')).status).toBe(200);
    expect((await get(`acme/users/${held.ids.ada}`)).json).toMatchObject({ roles: [], groups: ['people'] });
    expect(await atGateway('/api', bearer(held.web.access_token))).toBe(401);

    for (const name of ['globex', 'initech']) {
      await succeed(installation, ['realm', 'delete', '--realm', name, '--with-users']);
    }
    expect(await database.countRows('damaged_rows WHERE deleted = 0')).toBe(0);
    await expect.poll(overview).not.toContain('has closed');
    await stop();
  });
});
