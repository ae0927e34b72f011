/** The routes that a kind gets from its definition alone. Groups stand in for a new kind, without their own routes. */
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { groupResource } from '../../src/config/resources/group.js';
import { addApi } from '../../src/management/api.js';
import { usualExposure } from '../../src/management/resources/exposure.js';
import { routesOf } from '../../src/management/resources/routes.js';
import { createManagementServer } from '../../src/management/server.js';
import { openRealms } from '../../src/service/open-realms.js';
import { createLog } from '../../src/telemetry/log.js';
import { Installation, SECRETS } from '../support/command.js';
import { apiOf, ES256, refusal } from './tenants.js';

async function serveUsualRoutes() {
  const installation = await Installation.create({ realms: { acme: { ...ES256, roles: ['a'], groups: ['fixed'] } } });
  await installation.run(['apply']);
  const log = createLog('silent');
  const { config } = loadConfig(installation.file, 'database', SECRETS);
  const { realms, close } = await openRealms(config, SECRETS, { publicUrl: '', duty: 'command', log });
  const server = createManagementServer({ log, trustedProxies: [] });
  onTestFinished(() => server.close().then(close));
  const definition = { ...groupResource, secrets: [{ at: 'attributes.pin' }] };
  addApi(server, routesOf(usualExposure(definition)), { adminToken: SECRETS.BALLAST_ADMIN_TOKEN, realms });
  const management = await server.listen({ host: '127.0.0.1', port: 0 });
  return apiOf({ ...installation.urls, management }, 'acme');
}

test('a definition is enough to make, list, show, patch, rename and delete', async () => {
  const api = await serveUsualRoutes();
  const made = await api('POST', '/groups', { name: 'eng', roles: ['a'], attributes: { pin: '1234', floor: '2' } });
  const shown = { name: 'eng', uid: expect.any(String), managedBy: 'api', roles: ['a'] };
  expect([made.status, made.json]).toEqual([201, { ...shown, attributes: { pin: null, floor: ['2'] } }]);
  expect(refusal(await api('POST', '/groups', { name: 'eng' }))).toEqual([409, 'group_exists']);
  expect((await api('GET', '/groups')).json.items).toMatchObject([made.json, { name: 'fixed', managedBy: 'file' }]);

  const read = { 'if-match': (await api('GET', '/groups/eng')).headers.etag };
  expect((await api('PATCH', '/groups/eng', { attributes: { pin: '4321' } }, read)).json).toEqual(made.json);
  expect((await api('DELETE', '/groups/eng', undefined, read)).status).toBe(412);
  expect((await api('PATCH', '/groups/eng', { ...made.json, name: 'dev', attributes: { floor: null } })).json).toEqual({
    ...made.json,
    name: 'dev',
    attributes: { pin: null },
  });
  expect((await api('PATCH', '/groups/dev', { roles: null })).json.roles).toEqual([]);
  expect(refusal(await api('PATCH', '/groups/dev', { colour: 'red' }))).toEqual([400, 'invalid_input']);
  expect(refusal(await api('PATCH', '/groups/fixed', { roles: ['a'] }))).toEqual([409, 'managed_by_file']);
  expect((await api('DELETE', '/groups/dev')).status).toBe(204);
  expect(refusal(await api('GET', '/groups/dev'))).toEqual([404, 'unknown_group']);
});
