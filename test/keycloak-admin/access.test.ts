import { beforeAll, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { adminAs, callerWith, robot, tokenOf } from './admin-api.js';

let ballast: InProcess;

beforeAll(async () => {
  const clients = { boss: robot('realm-admin'), desk: robot('manage-users'), viewer: robot('view-users') };
  const on = { keycloakAdminApi: true, clients };
  const off = { clients: { 'realm-management': { roles: ['realm-admin'] }, boss: robot('realm-admin') } };
  ballast = await startInProcess({ realms: { acme: on, globex: on, initech: off } }, 'identity');
});

async function newUser(realm: string, username: string): Promise<string> {
  return (await admin(ballast.urls, 'POST', `/realms/${realm}/users`, { username })).json.id;
}

test('a role of realm-management allows its own calls, and no others', async () => {
  const id = await newUser('acme', 'ada');
  const [viewer, desk] = [await adminAs(ballast.urls, 'acme', 'viewer'), await adminAs(ballast.urls, 'acme', 'desk')];
  expect(await viewer('DELETE', `/users/${id}`)).toMatchObject({ status: 403, json: { error: 'HTTP 403 Forbidden' } });
  expect((await desk('DELETE', `/users/${id}/`)).status).toBe(204);
  expect(await desk('DELETE', `/users/${id}`)).toMatchObject({ status: 404, json: { error: 'User not found' } });
});

test("it allows the same in Ballast's own API", async () => {
  const headers = bearer(await tokenOf(ballast.urls, 'acme', 'viewer'));
  const statusOf = async (method: string, path: string) =>
    (await admin(ballast.urls, method, path, undefined, headers)).status;
  expect(await statusOf('GET', '/realms/acme/users')).toBe(200);
  expect(await statusOf('POST', '/realms/acme/users')).toBe(403);
  for (const path of ['/realms/acme/clients', '/realms/acme/webhooks', '/realms/globex/users', '/realms']) {
    expect(await statusOf('GET', path), path).toBe(403);
  }
});

test('an admin reaches no other realm', async () => {
  const id = await newUser('globex', 'hank');
  const boss = callerWith(ballast.urls.identity, 'globex', await tokenOf(ballast.urls, 'acme', 'boss'));
  expect((await boss('DELETE', `/users/${id}`)).status).toBe(403);
});

test('the roles open nothing in a realm that has not turned the API on', async () => {
  const [id, token] = [await newUser('initech', 'peter'), await tokenOf(ballast.urls, 'initech', 'boss')];
  const refused = await callerWith(ballast.urls.identity, 'initech', token)('DELETE', `/users/${id}`);
  expect(refused).toMatchObject({
    status: 404,
    json: { error_description: expect.stringContaining('keycloakAdminApi') },
  });
  expect((await callerWith(ballast.urls.management, 'initech', token)('DELETE', `/users/${id}`)).status).toBe(401);
});

test('the admin token works on the management listener, and never on the public one', async () => {
  const id = await newUser('acme', 'grace');
  const at = (base: string) => callerWith(base, 'acme', SECRETS.BALLAST_ADMIN_TOKEN)('DELETE', `/users/${id}`);
  expect(await at(ballast.urls.identity)).toMatchObject({ status: 401, json: { error: 'HTTP 401 Unauthorized' } });
  expect((await at(ballast.urls.management)).status).toBe(204);
});

test('a call that Ballast lacks says so in JSON', async () => {
  const boss = await adminAs(ballast.urls, 'acme', 'boss');
  expect(await boss('GET', '/workflows')).toMatchObject({ status: 501, json: { error: 'not_implemented' } });
  expect((await send(`${ballast.urls.identity}/admin/realms/acme/workflows`)).status).toBe(401);
});
