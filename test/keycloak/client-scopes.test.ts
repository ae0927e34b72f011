import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { clientResource } from '../../src/config/resources/client.js';
import { MasterKey } from '../../src/crypto/master-key.js';
import { Secret } from '../../src/crypto/secret.js';
import { Resources } from '../../src/realms/resources/resources.js';
import { writeResource } from '../../src/realms/resources/write.js';
import { App, admin } from '../support/app.js';
import { SECRETS } from '../support/command.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { claimsOf, client, exportFile, planOf, realm, runImport, user } from './exports.js';

let ballast: InProcess;

beforeAll(async () => {
  ballast = await startInProcess({});
});

function scope(name: string, value: string) {
  const config = { 'claim.name': `of_${name}`, 'claim.value': value, 'access.token.claim': 'true' };
  return { id: `${name}-id`, name, protocolMappers: [{ protocolMapper: 'oidc-hardcoded-claim-mapper', config }] };
}

function holder(id: string, rest: object = {}) {
  return client(id, { publicClient: true, defaultClientScopes: ['profile', 'plan'], ...rest });
}

const EXPORT = {
  defaultSignatureAlgorithm: 'ES256',
  roles: { realm: [{ name: 'staff' }] },
  users: [user('ada', { realmRoles: ['staff'] }), user('bob')],
  clientScopes: [scope('profile', 'kc'), scope('plan', 'gold'), scope('spare', 'x'), { name: 'xml', protocol: 'saml' }],
  scopeMappings: [{ clientScope: 'plan', roles: ['staff'] }],
  clients: [holder('app'), holder('light', { attributes: { 'client.use.lightweight.access.token.enabled': 'true' } })],
};

function inRealm(name: string) {
  const call = (method: string, path: string, body?: object) =>
    admin(ballast.urls, method, `/realms/${name}${path}`, body);
  const api = async (method: string, path: string, body?: object) => {
    const { status, json, text } = await call(method, path, body);
    expect(status, text).toBeLessThan(300);
    return json;
  };
  return {
    call,
    api,
    async run(fields: object = {}) {
      const reports = await runImport(ballast.installation, exportFile(realm(name, { ...EXPORT, ...fields })));
      // A write through the API brings the node up to all that has been committed.
      await api('POST', '/groups', { name: crypto.randomUUID() });
      return reports[name];
    },
    make: (id: string, defaultScopes: string[]) => api('POST', '/clients', { id, grants: ['password'], defaultScopes }),
    claims: (id: string, username?: string) => claimsOf(new App(ballast.urls, name, id), username),
    holders: async (scope: string) =>
      (await api('GET', `/client-scopes/${scope}/references`)).items.map(({ name }) => name),
  };
}

test('the API shows imported scopes, and a change reaches every client that has one', async () => {
  const { api, run, claims, holders } = inRealm('shown');
  await run();
  const names = (await api('GET', '/client-scopes')).items.map(({ name }) => name);
  expect(names).toEqual(['offline_access', 'plan', 'profile', 'spare', 'xml']);
  expect(await holders('plan')).toEqual(['app', 'light']);
  expect((await claims('app')).of_plan).toBe('gold');
  expect(await claims('light')).not.toHaveProperty('of_plan');

  await api('PATCH', '/roles/staff', { name: 'crew' });
  const { uid, settings } = await api('GET', '/client-scopes/plan');
  expect([uid, settings.roles]).toEqual(['plan-id', ['crew']]);
  expect((await claims('app')).of_plan).toBe('gold');
  expect(await claims('app', 'bob')).not.toHaveProperty('of_plan');

  await api('PUT', '/client-scopes/plan', { ...settings, claims: [{ name: 'of_plan', value: 'tin' }] });
  await run();
  expect([(await claims('app')).of_plan, (await claims('light')).of_plan]).toEqual(['tin', 'tin']);
});

test('a scope can be deleted once no client has it, and no import brings it back', async () => {
  const { api, call, run, claims } = inRealm('deleted');
  await run();
  await api('DELETE', '/clients/app');
  const { status, text } = await call('DELETE', '/client-scopes/plan');
  expect([status, text]).toEqual([409, expect.stringContaining('clients.light')]);
  await api('PATCH', '/clients/light', { standardScopes: false });
  await api('DELETE', '/client-scopes/plan');

  const { items } = await run({ clients: [holder('late')] });
  expect(items.deleted_scope).toEqual(['late (plan)']);
  expect((await call('GET', '/client-scopes/plan')).status).toBe(404);
  await api('PATCH', '/clients/light', { standardScopes: null });
  for (const id of ['late', 'light']) expect((await claims(id)).scope).toBe('openid profile');
});

test('a client that Ballast made gets an imported scope that it lists, unless it did so before the import', async () => {
  const { api, run, make, claims } = inRealm('mixed');
  await api('PUT', '', { tokens: { algorithm: 'ES256' } });
  await make('early', ['plan']);
  await run();
  await make('late', ['plan', 'profile']);
  expect(await claims('early')).not.toHaveProperty('of_plan');
  const late = await claims('late');
  expect(late).toMatchObject({ of_plan: 'gold', preferred_username: 'ada' });
  expect(late).not.toHaveProperty('of_profile');

  const { stdout } = await ballast.installation.run(['export', '--realm', 'mixed']);
  const { clients, clientScopes } = parse(stdout).realms.mixed;
  const mapped = (id: string) => clients[id].defaultScopes.flatMap((name) => clientScopes[name]?.claims ?? []);
  expect([mapped('early'), mapped('late')]).toMatchObject([[], [{ name: 'of_plan' }]]);

  const { settings } = await api('GET', '/client-scopes/plan');
  await api('PUT', '/client-scopes/plan', settings);
  expect((await claims('early')).of_plan).toBe('gold');
});

test('a later import leaves a scope as it is, and gives a new client what it had in Keycloak', async () => {
  const { run, claims } = inRealm('changed');
  await run();
  await run({ clientScopes: [scope('plan', 'silver')], clients: [holder('app'), holder('late')] });
  expect([(await claims('app')).of_plan, (await claims('late')).of_plan]).toEqual(['gold', 'silver']);
});

test('a client that holds copies of its scopes works, and shares them from the next import on', async () => {
  const { run, claims, holders } = inRealm('copied');
  await run({ clientScopes: [], clients: [] });
  await ballast.writeBehind('copied', async (transaction) => {
    const resources = Resources.of(transaction, new MasterKey(new Secret(SECRETS.BALLAST_SECRET)));
    await writeResource(resources, clientResource, 'app', { by: 'import', settings: planOf(EXPORT).clients[0].base });
  });
  const expected = { of_plan: 'gold', of_profile: 'kc', scope: 'openid profile plan' };
  expect(await claims('app')).toMatchObject(expected);
  await run();
  expect(await holders('plan')).toEqual(['app', 'light']);
  expect(await claims('app')).toMatchObject(expected);
});
