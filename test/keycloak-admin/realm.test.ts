import { beforeAll, describe, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { type AdminCall, adminAs, callerWith, robot, SECRET, tokenOf } from './admin-api.js';

const tokens = { algorithm: 'ES256' };
const MAIL = { url: 'smtps://mail.test', user: 'postman', password: 'the-mail-password', from: 'id@acme.test' };

let ballast: InProcess;
let boss: AdminCall;
let operator: AdminCall;

beforeAll(async () => {
  const ci = { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles: ['operator'] };
  const realms = { ballast: { tokens, roles: ['operator'], clients: { ci } }, globex: { tokens } };
  ballast = await startInProcess({ realms }, 'identity');
  const clients = { boss: robot('realm-admin'), desk: robot('view-users') };
  await admin(ballast.urls, 'PUT', '/realms/acme', { keycloakAdminApi: true, tokens, clients, mail: MAIL });
  boss = await adminAs(ballast.urls, 'acme', 'boss');
  operator = callerWith(ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
});

async function read(base: string, path: string, token: string) {
  return (await send(`${base}/admin${path}`, { headers: bearer(token) })).json;
}

describe('reading', () => {
  test('the server info names the version of Keycloak, and only what Ballast has', async () => {
    const info = await read(ballast.urls.identity, '/serverinfo', await tokenOf(ballast.urls, 'acme', 'desk'));
    expect(info.systemInfo.version).toMatch(/^26\./);
    expect(info.features).toContainEqual(expect.objectContaining({ name: 'AUTHORIZATION', enabled: false }));
    expect((await send(`${ballast.urls.identity}/admin/serverinfo`)).status).toBe(401);
  });

  test('a realm shows its settings in force, and no secret', async () => {
    const { json, text } = await boss('GET', '');
    expect(json).toMatchObject({ realm: 'acme', enabled: true, accessTokenLifespan: 300, failureFactor: 10 });
    expect(json.smtpServer).toMatchObject({ host: 'mail.test', port: '465', user: 'postman', password: '**********' });
    expect(text).not.toContain(MAIL.password);
    expect((await operator('GET', '')).json).toEqual(json);
  });

  test('the list has only the realms that the caller may see, and only names without view-realm', async () => {
    const own = await read(ballast.urls.identity, '/realms', await tokenOf(ballast.urls, 'acme', 'desk'));
    expect(own).toEqual([{ id: expect.any(String), realm: 'acme', enabled: true }]);
    const all = await read(ballast.urls.management, '/realms', SECRETS.BALLAST_ADMIN_TOKEN);
    expect(all).toMatchObject([{ realm: 'acme', failureFactor: 10 }, { realm: 'ballast' }, { realm: 'globex' }]);
  });
});

describe('operators', () => {
  function login(base: string, realm: string) {
    const form = { grant_type: 'client_credentials', client_id: 'ci', client_secret: SECRET };
    return send(`${base}/realms/${realm}/protocol/openid-connect/token`, { form });
  }

  test.each(['master', 'ballast'])('they get a token from the management listener, as %s', async (name) => {
    const { json } = await login(ballast.urls.management, name);
    expect((await callerWith(ballast.urls.management, 'globex', json.access_token)('GET', '')).status).toBe(200);
  });

  test('that listener signs nobody in to another realm, and the public one has no master', async () => {
    expect((await login(ballast.urls.management, 'acme')).status).toBe(404);
    expect((await login(ballast.urls.identity, 'master')).status).toBe(404);
  });
});
