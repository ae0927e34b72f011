/** The guard is in the commit, so these use whichever API says a thing most briefly. */
import { beforeAll, describe, expect, test } from 'vitest';
import { identityKind } from '../../src/realms/kinds/users.js';
import { firstKey } from '../../src/realms/resources/resource-keys.js';
import { federatedIdentityId } from '../../src/realms/users/federated-identities.js';
import { otp } from '../keycloak/exports.js';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, type Reply, send, serve } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { adminAs, callerWith, createdId, robot, SECRET, tokenOf } from './admin-api.js';

const STRONG = 'realm-management:manage-events';
const PAGE = 'https://portal.test';
const SERVER = await serve((_request, response) => response.writeHead(404).end());
const PROVIDER = { type: 'oidc', issuer: SERVER, clientId: 'acme', clientSecret: SECRET };

let ballast: InProcess;
let token: string;
const ids: Record<string, string> = {};

/** The deputy has most admin roles, but not `STRONG`. */
beforeAll(async () => {
  ballast = await startInProcess({}, 'identity');
  const deputy = robot('manage-users', 'manage-clients', 'manage-realm', 'manage-identity-providers');
  const clients = { deputy, boss: robot('realm-admin'), desk: { ...robot('manage-users'), webOrigins: [PAGE] } };
  await made('PUT', '', {
    keycloakAdminApi: true,
    tokens: { algorithm: 'ES256' },
    outbound: { allow: ['127.0.0.1'] },
    clients,
  });
  for (const name of ['plain', 'spare', 'directory']) await made('POST', '/roles', { name });
  await made('POST', '/roles', { name: 'ops', includes: [STRONG] });
  await made('POST', '/groups', { name: 'admins', roles: ['ops'] });
  for (const name of ['admins/night', 'staff']) await made('POST', '/groups', { name });
  ids.root = (await made('POST', '/users', { username: 'root', groups: ['admins/night'] })).id;
  ids.ada = (await made('POST', '/users', { username: 'ada' })).id;
  await made('POST', '/clients', { id: 'cron', ...robot(), serviceAccountRoles: ['ops'] });
  await made('POST', '/clients', { id: 'app', ...robot() });
  await made('PUT', '/client-scopes/posing', { tokenRoles: [{ client: 'realm-management', name: 'manage-events' }] });
  await made('PUT', '/identity-providers/corp', { ...PROVIDER, rules: [{ groups: ['admins'], roles: ['spare'] }] });
  await made('PATCH', '/settings', { scim: { role: 'directory' } });
  token = await tokenOf(ballast.urls, 'acme', 'deputy');
});

async function made(method: string, path: string, json: object) {
  const reply = await admin(ballast.urls, method, `/realms/acme${path}`, json);
  expect(reply.status, reply.text).toBeLessThan(300);
  return reply.json;
}

/** @param path `{ada}` stands for that user's id. */
function asDeputy(method: string, path: string, json?: object, given = token): Promise<Reply> {
  const filled = path.replace(/\{(\w+)\}/, (_, name) => ids[name]);
  return admin(ballast.urls, method, `/realms/acme${filled}`, json, bearer(given));
}

type Case = [what: string, method: string, path: string, json?: object];

const REFUSED: Case[] = [
  ['give it to a user', 'PUT', `/users/{ada}/roles/${STRONG}`],
  ['give a role that includes it', 'POST', '/users', { username: 'mole', roles: ['ops'] }],
  ['put a user below a group that has it', 'PUT', '/users/{ada}/groups/admins%2Fnight'],
  ['make it a default role', 'PATCH', '/settings', { defaultRoles: ['ops'] }],
  ['make its group a default one', 'PATCH', '/settings', { defaultGroups: ['admins'] }],
  ['put it into a role', 'PUT', '/roles/plain/includes/ops'],
  ['give it to a group', 'PUT', '/groups/staff/roles/ops'],
  ['move a group below one that has it', 'PATCH', '/groups/staff', { name: 'admins/staff' }],
  ['give it to a service account', 'PATCH', '/clients/app', { serviceAccountRoles: ['ops'] }],
  ["give it by a provider's rule", 'PUT', '/identity-providers/own', { ...PROVIDER, rules: [{ groups: ['admins'] }] }],
  [
    'show it in tokens',
    'PUT',
    '/client-scopes/own',
    { tokenRoles: [{ client: 'realm-management', name: 'manage-events' }] },
  ],
  ['give a client a scope that shows it', 'PATCH', '/clients/app', { defaultScopes: ['posing'] }],
  ['rename a role that includes it', 'PATCH', '/roles/ops', { name: 'everyone' }],
  ['rename it', 'PATCH', `/roles/${STRONG}`, { name: 'retired' }],
  ['take it from a user', 'DELETE', '/users/{root}/groups/admins%2Fnight'],
  ['take it from a group', 'DELETE', '/groups/admins/roles/ops'],
  ['take it from a role', 'PATCH', '/roles/ops', { includes: [] }],
  ['take it from a service account', 'PATCH', '/clients/cron', { serviceAccountRoles: [] }],
  ['move a group away from one that has it', 'PATCH', '/groups/admins%2Fnight', { name: 'night' }],
  ['delete a group that leads to it', 'DELETE', '/groups/admins%2Fnight'],
  ['link a user to a provider that gives it', 'PUT', '/users/{ada}/identities/corp', { subject: 'the-boss' }],
  ["set its holder's password", 'PATCH', '/users/{root}', { password: SECRET }],
  ['do so while taking it away', 'PATCH', '/users/{root}', { password: SECRET, groups: [] }],
  ["set its holder's address", 'PATCH', '/users/{root}', { email: 'mole@acme.test' }],
  ["replace its holder's secret", 'POST', '/clients/cron/secret'],
  ["set its holder's keys", 'PATCH', '/clients/cron', { jwksUrl: `${SERVER}/jwks` }],
  [
    'change a provider that gives it',
    'PUT',
    '/identity-providers/corp',
    { ...PROVIDER, clientId: 'own', rules: [{ groups: ['admins'] }] },
  ],
];

const ALLOWED: Case[] = [
  ['give a role that they hold', 'PUT', '/users/{ada}/roles/realm-management:manage-users'],
  ['give a role that allows no more than theirs', 'PUT', '/groups/staff/roles/realm-management:view-users'],
  ["set an equal's password", 'PATCH', '/users/{ada}', { password: SECRET }],
  ["correct a stronger user's name", 'PATCH', '/users/{root}', { firstName: 'Ruth' }],
  ['limit a client to stronger users', 'PATCH', '/clients/app', { allowedRoles: ['ops'] }],
  ['disable a stronger client', 'PATCH', '/clients/cron', { enabled: false }],
];

describe('an admin who lacks a role', () => {
  test.each(REFUSED)('cannot %s', async (_, method, path, json) => {
    const refused = { status: 403, json: { code: 'role_not_held', detail: expect.stringContaining(STRONG) } };
    expect(await asDeputy(method, path, json)).toMatchObject(refused);
  });

  test.each(ALLOWED)('can %s', async (_, method, path, json) => {
    const { status, text } = await asDeputy(method, path, json);
    expect(status, text).toBeLessThan(300);
  });

  test('cannot rename their own role into it', async () => {
    const operator = callerWith(ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
    const { uid } = (await admin(ballast.urls, 'GET', '/realms/acme/roles/realm-management:impersonation')).json;
    expect((await operator('DELETE', `/roles-by-id/${uid}`)).status).toBe(204);
    expect((await asDeputy('PATCH', '/roles/plain', { name: 'realm-management:impersonation' })).status).toBe(403);
  });

  test("is not offered it, and can delete an ordinary role that a stronger provider's rules give", async () => {
    const deputy = callerWith(ballast.urls.identity, 'acme', token);
    const { json: available } = await deputy('GET', `/users/${ids.ada}/role-mappings/realm/available`);
    expect(available.map(({ name }) => name)).toEqual(['directory', 'plain', 'spare']);
    const refused = await deputy('POST', `/users/${ids.ada}/role-mappings/realm`, [{ name: 'ops' }]);
    expect(refused).toMatchObject({ status: 403, json: { error_description: expect.stringContaining(STRONG) } });
    expect((await deputy('DELETE', '/roles/spare')).status).toBe(204);
  });

  test('cannot link its holder to a provider, or take their second factor', async () => {
    const operator = callerWith(ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
    const at = `/users/${createdId(await operator('POST', '/users', { username: 'eve', groups: ['/admins'], credentials: [otp()] }))}`;
    const deputy = callerWith(ballast.urls.identity, 'acme', token);
    const [factor] = (await deputy('GET', `${at}/credentials`)).json;
    expect((await deputy('DELETE', `${at}/credentials/${factor.id}`)).status).toBe(403);
    expect((await deputy('POST', `${at}/federated-identity/corp`, { userId: 'mole', userName: 'mole' })).status).toBe(
      403,
    );
    expect((await deputy('DELETE', at)).status).toBe(204);
  });

  test('cannot take over a user who gets it back with their next login', async () => {
    const { id } = await made('POST', '/users', { username: 'away' });
    await made('PUT', `/users/${id}/identities/corp`, { subject: 'away' });
    const lapsed = { roles: [], groups: [firstKey('admins')], attributes: {} };
    await ballast.writeBehind('acme', (transaction) =>
      transaction.patch(identityKind, federatedIdentityId('corp', 'away'), { lapsed }),
    );
    expect((await asDeputy('PATCH', `/users/${id}`, { password: SECRET })).status).toBe(403);
  });

  test('cannot put it into tokens by a mapper', async () => {
    const deputy = callerWith(ballast.urls.identity, 'acme', token);
    const at = `/clients/${createdId(await deputy('POST', '/clients', { clientId: 'mapped' }))}/protocol-mappers/models`;
    const mapper = (role: string) => ({
      name: role,
      protocol: 'openid-connect',
      protocolMapper: 'oidc-hardcoded-role-mapper',
      config: { role },
    });
    expect((await deputy('POST', at, mapper('plain'))).status).toBe(201);
    expect((await deputy('POST', at, mapper('realm-management.manage-events'))).status).toBe(403);
  });

  test('does not get it through SCIM', async () => {
    expect((await asDeputy('PATCH', '/settings', { scim: { role: 'plain' } })).status).toBe(403);
    await made('POST', '/clients', { id: 'apps', ...robot('manage-clients') });
    const own = { id: 'feed', ...robot(), serviceAccountRoles: ['directory'] };
    expect((await asDeputy('POST', '/clients', own, await tokenOf(ballast.urls, 'acme', 'apps'))).status).toBe(403);
    expect((await asDeputy('POST', '/clients', own)).status).toBe(201);

    const headers = bearer(await tokenOf(ballast.urls, 'acme', 'feed'));
    const scim = (method: string, path: string, json: object) =>
      send(`${ballast.urls.identity}/realms/acme/scim/v2${path}`, { method, json, headers });
    const { id } = (await scim('POST', '/Groups', { displayName: 'oncall' })).json;
    await made('PATCH', '/groups/scim%2Foncall', { roles: ['ops'] });
    const join = () =>
      scim('PATCH', `/Groups/${id}`, { Operations: [{ op: 'add', path: 'members', value: [{ value: ids.ada }] }] });
    expect((await join()).status).toBe(403);
    await made('PATCH', '/clients/feed', { serviceAccountRoles: ['directory', 'ops'] });
    expect((await join()).status).toBeLessThan(300);
    await made('PATCH', '/clients/feed', { serviceAccountRoles: ['directory'] });
    const leave = { Operations: [{ op: 'remove', path: `members[value eq "${ids.ada}"]` }] };
    expect((await scim('PATCH', `/Groups/${id}`, leave)).status).toBeLessThan(300);
  });
});

test('a realm-admin lacks no role', async () => {
  const boss = await adminAs(ballast.urls, 'acme', 'boss');
  expect((await boss('POST', `/users/${ids.root}/role-mappings/realm`, [{ name: 'ops' }])).status).toBe(204);
});

test("a page may call from an origin that its token's client allows", async () => {
  const from = (origin: string, method: string, given?: string, path = '/realms/acme/groups') =>
    send(`${ballast.urls.identity}/admin${path}`, { method, headers: { origin, ...(given && bearer(given)) } });
  const shared = {
    'access-control-allow-origin': PAGE,
    'access-control-expose-headers': expect.stringContaining('Location'),
  };
  for (const path of ['/realms/acme', '/realms/acme/groups/any', '/serverinfo']) {
    const headers = { ...shared, 'access-control-allow-methods': expect.stringContaining('DELETE') };
    expect(await from(PAGE, 'OPTIONS', undefined, path)).toMatchObject({ status: 204, headers });
  }
  expect(await from(PAGE, 'GET', await tokenOf(ballast.urls, 'acme', 'desk'))).toMatchObject({
    status: 200,
    headers: shared,
  });
  expect(await from(PAGE, 'GET')).toMatchObject({ status: 401, headers: shared });
  expect((await from(PAGE, 'GET', token)).status).toBe(403);
  expect((await from('https://stranger.test', 'OPTIONS')).headers['access-control-allow-origin']).toBeUndefined();
});
