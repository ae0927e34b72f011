import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { realmSchema } from '../../src/config/declaration.js';
import { withTemplate } from '../../src/config/template.js';
import { App, admin } from '../support/app.js';
import { send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { CUSTOMER, onboard, PASSWORD, TENANT } from './fixture.js';

const fileWith = (customer: object) => ({ templates: { customer }, realms: { acme: TENANT } });
let ballast: InProcess;
const api = (method: string, path: string, json?: object) => admin(ballast.urls, method, path, json);
const signIn = (realm: string, client = 'mobile', secret?: string) =>
  new App(ballast.urls, realm, client, secret).passwordGrant('ada', PASSWORD);

beforeAll(async () => {
  ballast = await startInProcess(fileWith(CUSTOMER));
});

test('the example in the docs serves a new tenant', async () => {
  const example = /```yaml\n(.*?)```/s.exec(readFileSync('docs/tenants.md', 'utf8'))?.[1] ?? '';
  const { urls } = await startInProcess(parse(example));
  await onboard(urls, 'initech');
  const { headers } = await send(urls.gateway, { headers: { host: 'initech.app.example.com', accept: 'text/html' } });
  expect(headers.location).toContain('/realms/initech/protocol/openid-connect/auth?');
  expect(headers.location).toContain(encodeURIComponent('https://initech.app.example.com/.ballast/callback'));
});

test('PUT makes a realm, and GET shows it', async () => {
  const made = await api('PUT', '/realms/shown', { ...TENANT, displayName: 'Shown' });
  const issuer = `${ballast.urls.identity}/realms/shown`;
  const shown = {
    name: 'shown',
    displayName: 'Shown',
    enabled: true,
    template: 'customer',
    issuer,
    managedBy: 'api',
    shard: 'main',
  };
  expect([made.status, made.json]).toEqual([201, shown]);
  expect((await api('GET', '/realms/shown')).json).toEqual(shown);
});

test.each([
  ['PUT', 'acme', TENANT, 409, 'The config file declares this realm'],
  ['PUT', 'bad', { template: 'custmer' }, 400, 'customer'],
  ['PUT', 'bad', { template: 'constructor' }, 400, 'no template'],
  ['PUT', 'bad', { ...TENANT, defaultRoles: ['boss'] }, 400, 'no role "boss"'],
  ['PUT', 'bad', { displayname: 'Bad' }, 400, 'displayName'],
  ['PUT', 'bad', { legacy: { header: 'Cookie', url: 'https://old.test/me' } }, 400, 'HTTP needs'],
  ['PUT', 'shown', { shard: 'eu' }, 400, 'no shard "eu"'],
  ['PATCH', 'acme', { enabled: true, displayName: 'Acme' }, 400, 'displayName'],
  ['PATCH', 'bad', { enabled: false }, 404, 'no realm'],
  ['GET', 'bad', undefined, 404, 'no realm'],
])('%s of %s with %j gets %i', async (method, realm, body, status, detail) => {
  expect((await api(method, `/realms/${realm}`, body)).json).toMatchObject({
    status,
    detail: expect.stringContaining(detail),
  });
});

test("disabling a file's realm survives a reload", async () => {
  await api('PATCH', '/realms/acme', { enabled: false });
  await ballast.reconfigure(fileWith(CUSTOMER));
  expect((await api('GET', '/realms/acme')).json).toMatchObject({ enabled: false, managedBy: 'file' });
  await api('PATCH', '/realms/acme', { enabled: true });
  expect((await signIn('acme')).status).toBe(200);
});

test('a changed template reaches file and API realms, under their own keys, and no secret is stored', async () => {
  const legacy = { cookie: 'old', url: 'https://old.test/me', headers: { 'X-Key': 'secret-for-the-old-system' } };
  const clients = { shop: { secret: 'secret-of-the-tenant' } };
  await onboard(ballast.urls, 'plain');
  await onboard(ballast.urls, 'own', { ...TENANT, tokens: { accessTtl: '7m' }, clients, legacy });
  const shop = { secret: 'secret-of-the-template', grants: ['password'] };
  await ballast.reconfigure(
    fileWith({ ...CUSTOMER, tokens: { algorithm: 'ES256', accessTtl: '2m' }, clients: { shop } }),
  );

  for (const realm of ['acme', 'plain']) {
    expect((await signIn(realm, 'shop', shop.secret)).json.expires_in).toBe(120);
    expect((await signIn(realm)).json.error).toBe('invalid_client');
  }
  expect((await signIn('own', 'shop', clients.shop.secret)).json.expires_in).toBe(420);
  expect((await signIn('own', 'shop', shop.secret)).json.error).toBe('invalid_client');

  const data = join(ballast.installation.folder, 'data');
  const files = readdirSync(data).filter((file) => file.startsWith('ballast.db'));
  const stored =
    files.map((file) => readFileSync(join(data, file), 'latin1')).join() + JSON.stringify(ballast.logLines);
  expect(stored).toContain('secretDigest');
  expect(/secret-(of|for)-the|correct horse/.exec(stored)?.[0]).toBeUndefined();
});

test('a realm that clashes with its changed template stays as it is, and holds up no other', async () => {
  await ballast.reconfigure(fileWith(CUSTOMER));
  await onboard(ballast.urls, 'clashing', { ...TENANT, roles: ['mobile:pilot'] });
  await onboard(ballast.urls, 'later');
  await ballast.reconfigure(
    fileWith({ clients: { mobile: { ...CUSTOMER.clients.mobile, roles: ['pilot'], accessTtl: '1m' } } }),
  );
  expect((await signIn('clashing')).json.expires_in).toBe(300);
  expect((await signIn('later')).json.expires_in).toBe(60);
  expect(ballast.logLines).toContainEqual(
    expect.objectContaining({ realm: 'clashing', msg: expect.stringContaining('clashes') }),
  );
});

test('a merge keeps all that the realm states, adds the rest, and changes nothing the second time', () => {
  const roles = fc.subarray(['a', 'b', 'c']);
  const optional = { requiredKeys: [] };
  const client = fc.record({ roles, requirePkce: fc.boolean(), name: fc.constantFrom('A', 'B') }, optional);
  const lockout = fc.record({ failures: fc.integer({ min: 1, max: 9 }), wait: fc.constantFrom('1m', '2m') }, optional);
  const realm = fc
    .record({ roles, lockout, clients: fc.dictionary(fc.constantFrom('web', 'app', 'toString'), client) }, optional)
    .map((stated) => realmSchema.parse(stated));
  const property = fc.property(realm, realm, (own, template) => {
    const merged = withTemplate(own, template);
    const names = [...own.roles, ...template.roles].map(({ name }) => name);
    expect(merged.roles.map(({ name }) => name)).toEqual([...new Set(names)]);
    expect({ ...merged.lockout }).toEqual({ ...template.lockout, ...own.lockout });
    for (const [id, { roles: _, ...stated }] of Object.entries(own.clients))
      expect(merged.clients[id]).toMatchObject(stated);
    expect(withTemplate(merged, template)).toEqual(merged);
  });
  fc.assert(property, { seed: 1 });
});
