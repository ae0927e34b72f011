import { beforeAll, describe, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { bearer, send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { type AdminCall, adminAs, callerWith, robot, SECRET } from './admin-api.js';

const PASSWORD = 'a password that is long enough';
const ADA = '0b9f2f5e-6d0c-4c59-9d57-3f6f3d1f7a10';
const ALLOWED = 'http://127.0.0.2:1';

const resources = {
  clients: [
    { clientId: 'reports', secret: SECRET, serviceAccountsEnabled: true, standardFlowEnabled: false },
    { clientId: 'account' },
  ],
  roles: {
    realm: [{ name: 'auditor', composites: { client: { reports: ['read'] } } }],
    client: { reports: [{ name: 'read' }] },
  },
  groups: [{ name: 'audit', realmRoles: ['auditor'], subGroups: [{ name: 'eu' }] }],
  identityProviders: [
    { alias: 'corp', providerId: 'oidc', config: { issuer: ALLOWED, clientId: 'acme', clientSecret: 'corp-secret' } },
  ],
  identityProviderMappers: [
    {
      name: 'auditors',
      identityProviderAlias: 'corp',
      identityProviderMapper: 'oidc-hardcoded-role-idp-mapper',
      config: { role: 'auditor' },
    },
  ],
  users: [
    {
      id: ADA,
      username: 'ada',
      enabled: true,
      lastName: 'Lovelace',
      email: 'ada@acme.test',
      groups: ['/audit/eu'],
      realmRoles: ['default-roles-acme'],
      credentials: [{ type: 'password', value: PASSWORD }],
    },
    { username: 'service-account-reports', serviceAccountClientId: 'reports', realmRoles: ['auditor'] },
  ],
};

let ballast: InProcess;
let boss: AdminCall;

beforeAll(async () => {
  const clients = {
    boss: robot('realm-admin'),
    settings: robot('manage-realm'),
    desk: robot('manage-realm', 'manage-users'),
    app: { grants: ['password', 'refresh_token'] },
  };
  const acme = { keycloakAdminApi: true, tokens: { algorithm: 'ES256' }, outbound: { allow: ['127.0.0.2'] }, clients };
  ballast = await startInProcess({ realms: { acme } }, 'identity');
  boss = await adminAs(ballast.urls, 'acme', 'boss');
});

function load(ifResourceExists: string, sent: object, caller = boss) {
  return caller('POST', '/partialImport', { ifResourceExists, ...sent });
}

function token(form: Record<string, string>) {
  const url = `${ballast.urls.identity}/realms/acme/protocol/openid-connect/token`;
  return send(url, { form: { client_id: 'app', ...form } });
}

async function rolesOf(id: string): Promise<string[]> {
  const { json } = await boss('GET', `/users/${id}/role-mappings/realm/composite`);
  return json.map(({ name }: { name: string }) => name);
}

describe('partialImport', () => {
  let first: { resourceName: string; id: string }[];

  test('it adds each part, and the parts may name each other', async () => {
    const { json } = await load('FAIL', resources);
    expect(json).toMatchObject({ added: 8, skipped: 0, overwritten: 0 });
    first = json.results;
    expect(first).toContainEqual({ action: 'ADDED', resourceType: 'USER', resourceName: 'ada', id: ADA });
    expect(await rolesOf(ADA)).toContain('auditor');
    expect(await rolesOf(first.at(-1)?.id ?? '')).toContain('auditor');
    expect((await boss('GET', '/roles/auditor/composites')).json).toMatchObject([{ name: 'read' }]);
  });

  test('FAIL writes nothing if one thing exists, and SKIP adds only the rest', async () => {
    const more = { roles: { realm: [{ name: 'extra' }] }, users: [{ username: 'Ada' }] };
    expect(await load('FAIL', more)).toMatchObject({
      status: 409,
      json: { errorMessage: 'User with user name ada already exists.' },
    });
    expect((await boss('GET', '/roles/extra')).status).toBe(404);
    expect((await load('SKIP', more)).json).toMatchObject({ added: 1, skipped: 1 });
    expect((await load('SKIP', resources)).json).toMatchObject({ added: 0, skipped: 8 });
  });

  test('OVERWRITE keeps every id', async () => {
    const { json } = await load('OVERWRITE', resources);
    expect(json.results).toEqual(first.map((result) => ({ ...result, action: 'OVERWRITTEN' })));
  });

  test('an overwritten user has only what was sent, and is signed out', async () => {
    const { refresh_token } = (await token({ grant_type: 'password', username: 'ada', password: PASSWORD })).json;
    expect(refresh_token).toBeDefined();
    await load('OVERWRITE', { users: [{ username: 'ada', enabled: true, email: 'ada@acme.test' }] });
    expect((await boss('GET', `/users/${ADA}`)).json).not.toHaveProperty('lastName');
    expect(await rolesOf(ADA)).not.toContain('auditor');
    expect((await token({ grant_type: 'refresh_token', refresh_token })).json.error).toBe('invalid_grant');
  });

  test.each([
    ['another id', { username: 'ada', id: ADA.replace('0b', '1c') }],
    ['only the same address', { username: 'eve', email: 'ada@acme.test' }],
  ])('a user with %s is another person, and takes no account over', async (_, user) => {
    expect((await load('OVERWRITE', { users: [user] })).status).toBe(409);
    expect((await boss('GET', `/users/${ADA}`)).json).toMatchObject({ username: 'ada', enabled: true });
  });

  test('a refusal names the item, and says what was written before it', async () => {
    const users = [{ username: 'bob' }, { username: 'carl', realmRoles: ['missing'] }];
    expect((await load('FAIL', { users })).json.errorMessage).toMatch(/^USER carl: .* added 1 .* up to USER bob/);
    const groups = [{ name: 'fine' }, { name: 'faulty', realmRoles: ['missing'] }];
    expect((await load('FAIL', { groups })).json.errorMessage).toMatch(/^GROUP faulty: .* Nothing was imported\.$/);
    expect((await boss('GET', '/group-by-path/fine')).status).toBe(404);
  });

  test("a misspelt key is refused, and does not clear a group's roles", async () => {
    const refused = await load('OVERWRITE', { groups: [{ name: 'audit', realmRole: ['auditor'] }] });
    expect(refused.json.errorMessage).toContain('the unknown key realmRole');
    expect((await boss('GET', '/group-by-path/audit')).json.realmRoles).toEqual(['auditor']);
    const roles = { realm: [{ name: 'auditor', composits: { realm: ['staff'] } }] };
    expect((await load('OVERWRITE', { roles })).json.errorMessage).toContain('the unknown key composits');
  });

  test('each part needs its own permission, and gives no admin role that the caller lacks', async () => {
    const [settings, desk] = [
      await adminAs(ballast.urls, 'acme', 'settings'),
      await adminAs(ballast.urls, 'acme', 'desk'),
    ];
    for (const part of ['clients', 'groups', 'identityProviders', 'users'] as const) {
      expect((await load('SKIP', { [part]: resources[part] }, settings)).status, part).toBe(403);
    }
    const clientRoles = { 'realm-management': ['realm-admin'] };
    for (const sent of [{ users: [{ username: 'mallory', clientRoles }] }, { groups: [{ name: 'up', clientRoles }] }]) {
      expect((await load('FAIL', sent, desk)).status).toBe(403);
    }
  });

  test('it has a limit, and takes no id that Ballast derives', async () => {
    const users = Array.from({ length: 1001 }, (_, index) => ({ username: `user${index}` }));
    expect((await load('FAIL', { users })).status).toBe(400);
    const derived = { username: 'early', id: ADA.replace('-4c59-', '-8c59-') };
    expect((await load('FAIL', { users: [derived] })).json.errorMessage).toContain('UUID');
  });
});

describe('partial-export', () => {
  const ALL = '/partial-export?exportClients=true&exportGroupsAndRoles=true';

  test('it has no secret and no person, and only the parts that the caller may read', async () => {
    const { json, text } = await boss('POST', ALL);
    for (const secret of [SECRET, 'corp-secret', 'ada@acme.test']) expect(text).not.toContain(secret);
    expect(json.groups).toMatchObject([
      { path: '/audit', realmRoles: ['auditor'], subGroups: [{ path: '/audit/eu' }] },
    ]);
    const settings = await adminAs(ballast.urls, 'acme', 'settings');
    expect((await settings('POST', ALL)).status).toBe(403);
    const { json: little } = await settings('POST', '/partial-export');
    expect([little.realm, little.identityProviders, little.clientScopes]).toEqual(['acme', undefined, undefined]);
  });

  test('it makes a realm with the same roles, groups and providers', async () => {
    const { json: exported } = await boss('POST', ALL);
    const text = JSON.stringify({ ...exported, realm: 'copy' }).replaceAll('**********', SECRET);
    const headers = bearer(SECRETS.BALLAST_ADMIN_TOKEN);
    const made = await send(`${ballast.urls.management}/admin/realms`, {
      method: 'POST',
      json: JSON.parse(text),
      headers,
    });
    expect(made.status, made.text).toBe(201);
    const { json: copy } = await callerWith(ballast.urls.management, 'copy', SECRETS.BALLAST_ADMIN_TOKEN)('POST', ALL);
    for (const part of ['groups', 'identityProviders', 'identityProviderMappers', 'users']) {
      expect(copy[part], part).toEqual(exported[part]);
    }
    expect((await admin(ballast.urls, 'GET', '/realms/copy/roles/auditor')).json.includes).toEqual(['reports:read']);
  });
});
