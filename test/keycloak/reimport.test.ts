import { expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';
import { appOf, client, exportFile, PASSWORD, realm, runImport, SECRET, user } from './exports.js';

test('a plain password comes back with a realm that was deleted', async () => {
  const { installation, urls } = await startInProcess({});
  const ada = user('ada', { id: 'ada-id', credentials: [{ type: 'password', value: PASSWORD }] });
  const file = exportFile(realm('acme', { users: [ada] }));
  await runImport(installation, file);
  expect((await admin(urls, 'DELETE', '/realms/acme?withUsers=true')).status).toBeLessThan(300);
  await runImport(installation, file);
  await expect.poll(async () => (await appOf(urls, 'acme').passwordGrant('ada', PASSWORD)).status).toBe(200);
});

/** A node, and the command on its database. */
async function importing() {
  const { installation, urls } = await startInProcess({});
  const api = async (method: string, path: string, body?: object) => {
    const { status, json, text } = await admin(urls, method, `/realms/acme${path}`, body);
    expect(status, text).toBeLessThan(300);
    return json;
  };
  const file = (fields: object) => exportFile(realm('acme', { defaultSignatureAlgorithm: 'ES256', ...fields }));
  return { api, installation, file, run: async (fields: object) => (await runImport(installation, file(fields))).acme };
}

const GITHUB = { alias: 'github', providerId: 'github', config: { clientId: 'acme', clientSecret: SECRET } };

test("Keycloak's ids are kept, unless they are unfit, ambiguous or taken", async () => {
  const { api, run } = await importing();
  const roles = {
    realm: [
      { id: 'r', name: 'staff' },
      ...['one', 'two'].map((name) => ({ id: 'twin', name })),
      { id: {}, name: 'odd' },
    ],
    client: { app: [{ id: 'cr', name: 'clerk' }] },
  };
  const groups = [{ id: 'g', name: 'eng', subGroups: [{ id: 'sub', name: 'web' }] }];
  const identityProviders = [{ ...GITHUB, internalId: 'p' }];
  await run({ id: 'realm', roles, groups, identityProviders, clients: [client('app', { id: 'c' })] });
  const uidsAt = (...paths: string[]) => Promise.all(paths.map(async (path) => (await api('GET', path)).uid));
  expect(await uidsAt('/roles/staff', '/roles/app:clerk', '/groups/eng', '/groups/eng%2Fweb')).toEqual([
    'r',
    'cr',
    'g',
    'sub',
  ]);
  expect(await uidsAt('/settings', '/clients/app', '/identity-providers/github')).toEqual(['realm', 'c', 'p']);

  await run({ roles: { client: { shop: roles.client.app } }, clients: [client('shop', { id: 'c' })] });
  const own = await uidsAt('/roles/one', '/roles/two', '/roles/odd', '/clients/shop', '/roles/shop:clerk');
  expect(new Set(own.filter((uid) => /^[\da-f-]{36}$/.test(uid))).size).toBe(own.length);
});

test.each([
  ['with ids', (id: string) => id],
  ['without ids', () => undefined],
])('a later import %s follows the roles and groups that were renamed', async (_, idOf) => {
  const { api, run } = await importing();
  const staff = { id: idOf('r'), name: 'staff' };
  const eng = (...names: string[]) => ({
    id: idOf('g'),
    name: 'eng',
    subGroups: names.map((name) => ({ id: idOf(name), name, realmRoles: ['staff'] })),
  });
  await run({ roles: { realm: [staff] }, groups: [eng('web')] });
  await api('PATCH', '/roles/staff', { name: 'crew' });
  await api('PATCH', '/groups/eng', { name: 'tech/dev' });
  await api('POST', '/roles', { name: 'staff' });

  const { added } = await run({
    roles: { realm: [staff, { name: 'lead', composites: { realm: ['staff'] } }] },
    groups: [eng('web', 'ops')],
    users: [user('bob', { realmRoles: ['staff'], groups: ['/eng/web', '/eng/ops'] })],
    clients: [client('shop', { fullScopeAllowed: false })],
    scopeMappings: [{ client: 'shop', roles: ['staff'] }],
  });
  expect(added).toMatchObject({ roles: 1, groups: 1, users: 1, clients: 1 });
  const groups = (await api('GET', '/groups')).items.map(({ name, roles }) => [name, ...roles].join(' '));
  expect(groups).toEqual(['tech', 'tech/dev', 'tech/dev/ops crew', 'tech/dev/web crew']);
  const [bob] = (await api('GET', '/users?username=bob')).items;
  expect([bob.roles, bob.groups.sort()]).toEqual([['crew'], ['tech/dev/ops', 'tech/dev/web']]);
  expect((await api('GET', '/roles/lead')).includes).toEqual(['crew']);
  expect((await api('GET', '/clients/shop')).roleScope).toEqual(['crew']);
});

test("two of Keycloak's roles are never taken for one", async () => {
  const { installation, file, run } = await importing();
  await run({ roles: { realm: [{ id: 'old', name: 'staff' }] } });
  const swapped = file({
    roles: {
      realm: [
        { id: 'new', name: 'staff' },
        { id: 'old', name: 'admin' },
      ],
    },
  });
  await expect(runImport(installation, swapped)).rejects.toThrow('names one role in the export and another in Ballast');
});

test('a provider that was deleted or disabled stays so', async () => {
  const { api, run } = await importing();
  const identityProviders = [GITHUB, { ...GITHUB, alias: 'paused' }];
  await run({ identityProviders });
  await api('DELETE', '/identity-providers/github');
  await api('PATCH', '/identity-providers/paused', { enabled: false });
  const report = await run({ identityProviders: [...identityProviders, { ...GITHUB, alias: 'new' }] });
  expect(report.items.provider_setting).toContainEqual(expect.stringMatching(/github.*deleted in Ballast/));
  const { items } = await api('GET', '/identity-providers');
  expect(items.map(({ name, settings }) => `${name} ${settings.enabled}`)).toEqual(['new true', 'paused false']);
});
