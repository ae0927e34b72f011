/** Names that are easily taken for others, and replies that are edited and sent back. */
import { beforeAll, expect, test } from 'vitest';
import { clientSettings } from '../../src/config/realm.js';
import { client, exportFile, realm, runImport } from '../keycloak/exports.js';
import { Installation, type Urls } from '../support/command.js';
import { apiOf, ES256, make, newTenant, refusal } from './tenants.js';

const PROVIDER = { type: 'oidc', issuer: 'http://127.0.0.1:1', clientId: 'ballast', clientSecret: 'hush' };

let installation: Installation;
let urls: Urls;
beforeAll(async () => {
  const acme = { ...ES256, roles: ['staff'], groups: ['Sales', 'Sales / EMEA'], clients: { wiki: {} } };
  installation = await Installation.create({ realms: { acme } });
  urls = installation.urls;
  await installation.start();
});

const saying = (text: string) => ({ detail: expect.stringContaining(text) });

test('the API makes no group with a space beside a slash', async () => {
  const { api } = await newTenant(urls);
  await make(api, '/groups', { name: 'Sales' });
  for (const name of ['Sales / EMEA', 'Sales/ EMEA', 'a/b /c']) {
    for (const reply of [
      await api('POST', '/groups', { name }),
      await api('PATCH', '/groups/Sales', { name: `x/${name}` }),
      await api('PUT', '', { ...ES256, groups: [name] }),
    ]) {
      expect(reply.json).toMatchObject({ status: 400, ...saying('no space beside a slash') });
    }
  }
  expect((await api('GET', '/groups')).json.items).toHaveLength(1);
});

test('a name that exists as it is sent is not trimmed into another', async () => {
  const api = apiOf(urls, 'acme');
  const [ada] = await make(api, '/users', { username: 'ada', groups: ['Sales '], roles: ['staff '] });
  expect(ada).toMatchObject({ groups: ['Sales '], roles: ['staff'] });
  expect((await api('PATCH', `/users/${ada.id}`, ada)).json).toEqual(ada);
  const countIn = async (group: string) => (await api('GET', `/users?group=${group}`)).json.items.length;
  expect([await countIn('Sales%20'), await countIn('Sales')]).toEqual([1, 0]);
  const { json } = await api('PUT', '/identity-providers/corp', { ...PROVIDER, rules: [{ groups: ['Sales '] }] });
  expect(json.settings.rules[0].groups).toEqual(['Sales ']);
  await make(api, '/groups', { name: 'Sales / EMEA/DACH' });
});

test('what an import left can be sent back, and added to', async () => {
  const groups = [{ name: 'ops' }, { name: '/ops' }];
  const clients = [client('shop', { redirectUris: ['https://shop.test/*/back', 'dev.shop.app:*'] })];
  await runImport(installation, exportFile(realm('moved', { groups, clients })));
  const api = apiOf(urls, 'moved');
  await make(api, '/groups', { name: '/ops/night' });
  const [bo] = await make(api, '/users', { username: 'bo', groups: ['/ops', '/ops/night'] });
  expect(bo.groups).toEqual(['/ops', '/ops/night']);
  const group = (await api('GET', '/groups/%2Fops')).json;
  expect((await api('PATCH', '/groups/%2Fops', group)).json).toEqual(group);

  const shop = (await api('GET', '/clients/shop')).json;
  expect(clientSettings.shape.redirectUris.safeParse(shop.redirectUris).success).toBe(false);
  const adding = (...entries: string[]) => ({ ...shop, redirectUris: [...shop.redirectUris, ...entries] });
  const patch = async (body: object) => (await api('PATCH', '/clients/shop', body)).json;
  expect(await patch(adding('https://other.test/*/back'))).toMatchObject(
    saying(`redirectUris[${shop.redirectUris.length}]`),
  );
  expect(await patch(adding(...Array(5000).fill(shop.redirectUris[0])))).toMatchObject(saying('at most 5000'));
  expect(await patch(adding('https://shop.test/new'))).toEqual(adding('https://shop.test/new'));
});

test('nothing new gets a name that an exported file could not have', async () => {
  const { api } = await newTenant(urls);
  for (const reply of [
    await api('PUT', '/client-scopes/__proto__', {}),
    await api('PUT', '/client-scopes/a%24%7Bb', {}),
    await api('PUT', '/identity-providers/__proto__', PROVIDER),
    await api('POST', '/clients', { id: '__proto__' }),
    await apiOf(urls, '__proto__')('PUT', '', ES256),
  ]) {
    expect(reply.json).toMatchObject({ status: 400, ...saying('cannot have such a key') });
  }
});

test('every kind takes back its own reply, but no change to a read-only key', async () => {
  const { api } = await newTenant(urls);
  await make(api, '/clients', { id: 'shop', generateSecret: true, grants: ['client_credentials'], accessTtl: '1m' });
  await make(api, '/roles', { name: 'r', client: 'shop' });
  await make(api, '/groups', { name: 'g', roles: ['shop:r'], attributes: { floor: '2' } });
  await make(api, '/consumers', { name: 'c' });
  const whole = {
    '/client-scopes/s': { description: 'Old' },
    '/identity-providers/p': PROVIDER,
    '/delegate': { type: 'http', endpoints: ['http://127.0.0.1:1'], headers: { 'x-key': 'hush' } },
    '/webhooks/w': { url: 'http://127.0.0.1:1', secret: 's'.repeat(32), events: ['login.failed'] },
  };
  for (const [path, settings] of Object.entries(whole)) await api('PUT', path, settings);
  for (const path of [
    '/settings',
    '/clients/shop',
    '/roles/shop:r',
    '/groups/g',
    '/consumers/c',
    ...Object.keys(whole),
  ]) {
    const [method, before] = [path in whole ? 'PUT' : 'PATCH', await api('GET', path)];
    const after = await api(method, path, before.json);
    expect([after.status, after.json, after.headers.etag], path).toEqual([200, before.json, before.headers.etag]);
    expect((await api(method, path, { ...before.json, uid: 'other' })).json).toMatchObject(saying('uid: is read-only'));
  }

  const edit = async (method: string, path: string, changes: object) =>
    (await api(method, path, { ...(await api('GET', path)).json, ...changes })).json;
  expect(await edit('PATCH', '/roles/shop:r', { name: 'r2' })).toMatchObject({ id: 'shop:r2' });
  expect((await edit('PUT', '/client-scopes/s', { settings: { description: 'New' } })).settings.description).toBe(
    'New',
  );
  const settings = { ...PROVIDER, issuer: 'http://127.0.0.1:2', clientSecret: null };
  expect(await edit('PUT', '/identity-providers/p', { settings })).toMatchObject(saying('clientSecret'));
  const [made] = await make(api, '/clients', { id: 'wiki', secret: 's'.repeat(32) });
  expect((await api('PATCH', '/clients/wiki', made)).json).toMatchObject(saying('secret: cannot be null'));
  const declared = apiOf(urls, 'acme');
  expect((await declared('PATCH', '/clients/wiki', (await declared('GET', '/clients/wiki')).json)).status).toBe(200);
});

test("a client's reply hides the queries that Ballast sends, and sending it back keeps them", async () => {
  const { api } = await newTenant(urls);
  const [at, saml] = ['http://127.0.0.1:1/keys', { metadataUrl: 'http://127.0.0.1:1/saml?key=hush' }];
  const [{ secret: _, ...client }] = await make(api, '/clients', { id: 'shop', jwksUrl: `${at}?key=hush`, saml });
  expect(client.jwksUrl).toBe(`${at}?***`);
  const changed = await api('PATCH', '/clients/shop', { ...client, saml: { ...client.saml, entityId: 'shop' } });
  expect(changed.text + (await api('GET', '/clients')).text).not.toContain('hush');
  // The version covers the secrets, so it stays only if they were still there.
  const again = await api('PATCH', '/clients/shop', { jwksUrl: `${at}?key=hush`, saml: { ...saml, entityId: 'shop' } });
  expect([again.status, again.headers.etag]).toEqual([200, changed.headers.etag]);
  expect((await api('PATCH', '/clients/shop', { jwksUrl: `${at}2?***` })).json).toMatchObject(saying('with its query'));
  expect((await api('PATCH', '/clients/shop', { jwksUrl: null })).json).not.toHaveProperty('jwksUrl');
});

test('a refusal names its cause', async () => {
  const { api } = await newTenant(urls, { roles: ['r'] });
  await make(api, '/roles', { name: 'e' });
  await make(api, '/clients', { id: 'shop', roleScope: ['e'] });
  expect((await api('DELETE', '/roles/e')).json.detail).toBe(
    'The role "e" is still used by clients.shop.roleScope[0]. Take it out there first.',
  );
  const { detail } = (await api('PUT', '', { ...ES256, roles: ['r'], defaultRoles: ['e'] })).json;
  expect(detail).toContain('a PUT must itself declare all that it names');
  expect(detail).not.toContain('did you mean');
  for (const key of ['roles', 'delegate']) {
    expect((await api('PATCH', '/settings', { [key]: {} })).json).toMatchObject(saying(`/realms/{realm}/${key}`));
  }

  await make(api, '/roles', { name: 'r1', client: 'shop' }, { name: 'shop:read', client: 'shop' });
  expect(refusal(await api('PATCH', '/roles/shop:r1', { name: 'shop:r2' }))).toEqual([400, 'invalid_input']);
  expect((await api('PATCH', '/roles/shop:shop:read', { name: 'shop:view' })).json.id).toBe('shop:shop:view');
});

test('a switch that needs mail is accepted with a warning in a realm that has none', async () => {
  const { api } = await newTenant(urls);
  const { status, headers } = await api('PATCH', '/settings', { accounts: { registration: true } });
  expect([status, headers['ballast-warning']]).toEqual([
    200,
    expect.stringContaining('registration needs a mail server'),
  ]);
});
