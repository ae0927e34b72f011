import { beforeAll, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { Installation, SECRETS } from '../support/command.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const USERS = '/realms/acme/users';

let ballast: InProcess;
beforeAll(async () => {
  ballast = await startInProcess({ realms: { acme: { roles: ['staff'], tokens: { algorithm: 'ES256' } } } });
});

const NAMES_A_FIELD = ['invalid_input', 'unknown_role', 'unknown_group'];
const FAULT = { field: expect.any(String), detail: expect.any(String) };

function expectProblem(reply, status: number, code: string, detail = '') {
  expect(reply.status).toBe(status);
  expect(reply.headers['content-type']).toMatch(/^application\/problem\+json/);
  expect(reply.json).toEqual({
    type: 'about:blank',
    title: expect.any(String),
    status,
    code,
    detail: expect.stringContaining(detail),
    requestId: reply.headers['x-request-id'],
    errors: NAMES_A_FIELD.includes(code) ? expect.arrayContaining([FAULT]) : undefined,
  });
}

test.each([
  ['GET', USERS],
  ['POST', USERS],
  ['PATCH', `${USERS}/1`],
  ['DELETE', `${USERS}/1/sessions`],
  ['POST', '/realms/acme/keys'],
  ['GET', '/realms/nowhere/keys'],
])('%s %s needs the admin token', async (method, path) => {
  const { BALLAST_ADMIN_TOKEN: token, BALLAST_GATEWAY_SECRET, BALLAST_SECRET } = SECRETS;
  const others = ['', token.slice(0, -1), BALLAST_GATEWAY_SECRET, BALLAST_SECRET].map((other) => `Bearer ${other}`);
  for (const authorization of [undefined, token, `Basic ${token}`, ...others]) {
    const reply = await admin(ballast.urls, method, path, undefined, { authorization });
    expectProblem(reply, 401, 'unauthorized');
    expect(reply.headers['www-authenticate']).toBe('Bearer');
  }
});

test('without an admin token an empty one opens nothing, and health is open', async () => {
  const installation = await Installation.create({}, {});
  await installation.start();
  const { urls } = installation;
  const reply = await admin(urls, 'GET', USERS, undefined, bearer(''));
  expectProblem(reply, 401, 'unauthorized', 'the right BALLAST_ADMIN_TOKEN');
  expect((await send(`${urls.management}/health/live`)).json).toEqual({ status: 'live' });
  const battery = { on: false, until: null, switchedAt: null };
  const ok = { ready: true, detail: 'ok', battery };
  const ready = await send(`${urls.management}/health/ready`);
  expect(ready.json).toEqual({
    status: 'ready',
    degraded: [],
    roles: { identity: ok, gateway: { ...ok, battery: { ...battery, mode: 'manual' } } },
  });
  expect((await send(`${urls.identity}/health/live`)).status).toBe(404);
});

test.each([
  ['/nothing', 404, 'not_found'],
  ['/realms/nowhere/users', 404, 'unknown_realm'],
  ['/realms/%00/users', 404, 'unknown_realm'],
  [`${USERS}/%00`, 404, 'unknown_user'],
  [`${USERS}/1/sessions`, 404, 'unknown_user'],
  [`${USERS}?limit=0`, 400, 'invalid_input'],
  [`${USERS}?limit=1001`, 400, 'invalid_input'],
  [`${USERS}?cursor=!`, 400, 'invalid_input'],
  [`${USERS}?search=%00`, 400, 'invalid_input'],
  [`${USERS}?usernme=ada`, 400, 'invalid_input'],
  [`${USERS}?username=a&username=b`, 400, 'invalid_input'],
])('GET %s is a %i', async (path, status, code) => {
  expectProblem(await admin(ballast.urls, 'GET', path), status, code);
});

test.each([
  ['PUT', `${USERS}?limit=1`, 'GET, HEAD, POST'],
  ['GET', '/realms/acme/clients/wiki/secret', 'POST'],
  ['QUERY', '/me', 'GET, HEAD'],
  ['OPTIONS', '/battery', 'GET, HEAD, PUT, DELETE'],
])('%s %s is a 405 that names the right methods', async (method, path, allowed) => {
  const reply = await admin(ballast.urls, method, path);
  expectProblem(reply, 405, 'method_not_allowed');
  expect(reply.headers.allow).toBe(allowed);
});

test('a body of null is not taken for an empty one', async () => {
  expectProblem(await admin(ballast.urls, 'POST', '/realms/acme/keys', null), 400, 'invalid_input', 'has no value');
});

test.each([
  [{ username: undefined }, 'invalid_input', 'username: is missing'],
  [{ username: '  ' }, 'invalid_input', 'username: must not be empty'],
  [{ username: 'a\0' }, 'invalid_input', 'control characters'],
  [{ username: 'a\uD800' }, 'invalid_input', 'control characters'],
  [{ username: 'ﷺ'.repeat(20) }, 'invalid_input', 'at most 255 characters'],
  [{ email: 'ada', enabled: 1 }, 'invalid_input', 'email: must be an email address. enabled: must be true or false'],
  [{ firstname: 'Ada' }, 'invalid_input', 'did you mean "firstName"?'],
  [{ id: 'mine' }, 'invalid_input', 'id: unknown key'],
  [{ password: 'x'.repeat(1025) }, 'invalid_input', 'password: must be at most 1024 characters'],
  [{ attributes: { a: { b: 1 } } }, 'invalid_input', 'attributes.a: must be text'],
  [{ roles: Array(5001).fill('staff') }, 'invalid_input', 'at most 5000 items'],
  [{ roles: ['staf'] }, 'unknown_role', 'did you mean "staff"?'],
  [{ groups: ['eng'] }, 'unknown_group', 'no group "eng"'],
])('bad user %# is refused, with the cause', async (user, code, detail) => {
  expectProblem(await admin(ballast.urls, 'POST', USERS, { username: 'ada', ...user }), 400, code, detail);
  expect((await admin(ballast.urls, 'GET', USERS)).json.items).toEqual([]);
});

test.each([
  ['cut short', 'application/json', '{"password": hunter2', 400, 'bad_request'],
  ['a list', 'application/json', '["hunter2"]', 400, 'invalid_input'],
  ['with a prototype', 'application/json', '{"__proto__": {}, "password": "hunter2"}', 400, 'bad_request'],
  ['with a huge key', 'application/json', `{"username": "a", "${'x'.repeat(500_000)}": 1}`, 400, 'invalid_input'],
  ['a form', 'application/x-www-form-urlencoded', 'password=hunter2', 415, 'bad_request'],
  ['over 1 MB', 'application/json', `"${'x'.repeat(1024 * 1024)}"`, 413, 'bad_request'],
])('a body that is %s is refused, and not repeated', async (_what, type, body, status, code) => {
  const headers = { ...bearer(SECRETS.BALLAST_ADMIN_TOKEN), 'content-type': type, 'content-length': `${body.length}` };
  // The server hangs up on the declared length alone, which could cut off the upload.
  const sent = status === 413 ? '' : body;
  const reply = await send(`${ballast.urls.management}/api/v1${USERS}`, { headers, body: sent });
  expectProblem(reply, status, code);
  expect(reply.text.length).toBeLessThan(5000);
  await expect.poll(() => ballast.logLines.some((line) => line.requestId === reply.json.requestId)).toBe(true);
  expect(reply.text + JSON.stringify(ballast.logLines)).not.toMatch(/hunter2|admin-token/);
});
