import { request } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, type Reply, send } from '../support/http.js';
import { type InProcess, logLineOf, startInProcess } from '../support/in-process.js';
import { adminAs, callerWith, createdId, robot, tokenOf } from './admin-api.js';

let ballast: InProcess;

beforeAll(async () => {
  const clients = {
    boss: robot('realm-admin'),
    desk: robot('manage-users'),
    viewer: robot('view-users'),
    auditor: robot('view-clients', 'view-realm'),
  };
  const on = { keycloakAdminApi: true, outbound: { allow: ['127.0.0.1'] }, clients };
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

test("one realm's slow calls hold up its own, and no other realm's", async () => {
  const [acme, globex] = [await adminAs(ballast.urls, 'acme', 'boss'), await adminAs(ballast.urls, 'globex', 'boss')];
  const headers = { ...bearer(await tokenOf(ballast.urls, 'acme', 'boss')), 'content-type': 'application/json' };
  const unfinished = Array.from({ length: 4 }, () =>
    request(`${ballast.urls.identity}/admin/realms/acme/users`, { method: 'POST', headers }).on('error', () => {}),
  );
  for (const upload of unfinished) upload.write('{');

  const tenCallsOfGlobex = async () => {
    for (let call = 0; call < 10; call++) expect((await globex('GET', '/users/count')).status).toBe(200);
    return 'globex';
  };
  let waiting: Promise<Reply> | undefined;
  const firstToFinish = () => {
    waiting = acme('GET', '/users/count');
    return Promise.race([waiting.then(() => 'acme'), tenCallsOfGlobex()]);
  };
  await expect.poll(firstToFinish).toBe('globex');
  for (const upload of unfinished) upload.destroy();
  expect((await waiting)?.status).toBe(200);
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

test('a call that Ballast lacks says so in JSON, and is no error in the log', async () => {
  const boss = await adminAs(ballast.urls, 'acme', 'boss');
  const reply = await boss('GET', '/workflows');
  expect(reply).toMatchObject({ status: 501, json: { error: 'not_implemented' } });
  await expect.poll(() => logLineOf(ballast, reply)).toMatchObject({ level: 'info', reason: 'not_implemented' });
  expect((await send(`${ballast.urls.identity}/admin/realms/acme/workflows`)).status).toBe(401);
});

test("a role's references leave out what the caller may not read", async () => {
  await admin(ballast.urls, 'POST', '/realms/acme/roles', { name: 'feed' });
  await admin(ballast.urls, 'POST', '/realms/acme/consumers', { name: 'partner', roles: ['feed'] });
  await admin(ballast.urls, 'POST', '/realms/acme/clients', { id: 'reader', roleScope: ['feed'] });
  const headers = bearer(await tokenOf(ballast.urls, 'acme', 'auditor'));
  const { json } = await admin(ballast.urls, 'GET', '/realms/acme/roles/feed/references', undefined, headers);
  expect(json.items).toMatchObject([{ kind: 'clients', name: 'reader' }]);
});

test("a key in a client's address is only for those who manage clients, and in no export", async () => {
  const [boss, auditor] = [await adminAs(ballast.urls, 'acme', 'boss'), await adminAs(ballast.urls, 'acme', 'auditor')];
  const url = `${ballast.urls.identity}/out?key=hush`;
  const id = createdId(await boss('POST', '/clients', { attributes: { 'backchannel.logout.url': url } }));
  expect((await boss('GET', `/clients/${id}`)).text).toContain(url);
  const exported = await boss('POST', '/partial-export?exportClients=true');
  for (const { text } of [await auditor('GET', `/clients/${id}`), await auditor('GET', '/clients'), exported]) {
    expect(text).toContain('/out?***');
    expect(text).not.toContain('hush');
  }
  expect((await auditor('GET', `/clients?q=${encodeURIComponent(`backchannel.logout.url:${url}`)}`)).json).toEqual([]);
});

test.each([
  ['levels deep', { more: JSON.parse(`${'['.repeat(100)}${']'.repeat(100)}`) }],
  ['keys in a map', Object.fromEntries(Array.from({ length: 5001 }, (_, index) => [`k${index}`, 1]))],
])('no call of either API takes a body of too many %s', async (limit, body) => {
  const token = await tokenOf(ballast.urls, 'acme', 'boss');
  const refused = { status: 400, text: expect.stringContaining(limit) };
  for (const path of ['/users', '/clients', '/client-scopes']) {
    expect(await callerWith(ballast.urls.identity, 'acme', token)('POST', path, body)).toMatchObject(refused);
  }
  expect(await admin(ballast.urls, 'POST', '/realms/acme/users', body, bearer(token))).toMatchObject(refused);
});
