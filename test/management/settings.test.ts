import { decodeJwt, decodeProtectedHeader } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { realmSettingsSchema } from '../../src/config/realm.js';
import { CLIENTS, SHOP_SECRET } from '../identity/acme.js';
import { exportFile, realm, runImport } from '../keycloak/exports.js';
import { App } from '../support/app.js';
import { Installation, type Urls } from '../support/command.js';
import { send } from '../support/http.js';
import { MailServer } from '../support/mail-server.js';
import { adminApiOf, apiOf, ES256, newTenant, operatorsRealm, refusal } from './tenants.js';

const MAIL = { url: 'smtp://127.0.0.1:1', user: 'sender', password: 'secret-of-mail', from: 'login@acme.test' };
const LEGACY = { cookie: 'old', url: 'http://127.0.0.1:1/who', headers: { 'X-Key': 'secret-of-legacy' } };
const FILE = {
  templates: { customer: { ...ES256, sessions: { idle: '2d' } } },
  realms: { acme: { ...ES256, displayName: 'Acme', mail: MAIL }, ballast: operatorsRealm('managed') },
};

let installation: Installation;
let urls: Urls;
beforeAll(async () => {
  installation = await Installation.create(FILE);
  urls = installation.urls;
  await installation.start();
});

async function tokenOf(name: string): Promise<string> {
  const shop = new App(urls, name, 'shop', SHOP_SECRET);
  return (await shop.post('token', { grant_type: 'client_credentials' })).json.access_token;
}

test('every setting is shown as the file writes it, and the reply can be sent back without changing anything', async () => {
  const legacy = { ...LEGACY, url: ['http://127.0.0.1:1/who?key=secret-of-the-query', 'http://127.0.0.1:2/who'] };
  const { api } = await newTenant(urls, { mail: MAIL, legacy, lockout: { wait: '120s' } });
  const { json, text, headers } = await api('GET', '/settings');
  expect(json).toMatchObject({
    uid: expect.any(String),
    managedBy: 'api',
    managedKeys: [],
    enabled: true,
    tokens: { algorithm: 'ES256', accessTtl: '5m' },
    lockout: { wait: '2m', failures: 10 },
    audit: { retention: '90d' },
    mail: { ...MAIL, password: null },
    legacy: { url: [null, legacy.url[1]], headers: { 'X-Key': null }, recheck: '1m' },
  });
  expect(text).not.toContain('secret-of');

  const realmVersion = (await api('GET', '')).headers.etag;
  const again = await api('PATCH', '/settings', json, { 'if-match': headers.etag });
  expect([again.json, again.headers.etag]).toEqual([json, headers.etag]);
  expect((await api('GET', '')).headers.etag).toBe(realmVersion);
});

test('a patch changes what it names at any depth, and takes effect at once', async () => {
  const wording = { en: { 'signIn.title': 'Hello' }, de: { 'signIn.title': 'Hallo' } };
  const { name, api } = await newTenant(urls, { clients: CLIENTS, look: { accent: '#123456', wording } });
  const before = await api('GET', '/settings');
  const patch = { tokens: { accessTtl: '7m', algorithm: 'RS256' }, look: { wording: { de: null } } };
  expect((await api('PATCH', '/settings', patch)).json).toEqual({
    ...before.json,
    tokens: patch.tokens,
    look: { language: 'en', accent: '#123456', wording: { en: wording.en } },
  });
  const token = await tokenOf(name);
  const { exp, iat } = decodeJwt(token);
  const { keys } = (await send(`${urls.identity}/realms/${name}/protocol/openid-connect/certs`)).json;
  expect(exp - iat).toBe(420);
  expect(keys).toContainEqual(expect.objectContaining({ alg: 'RS256', kid: decodeProtectedHeader(token).kid }));
  expect((await api('PATCH', '/settings', {}, { 'if-match': before.headers.etag })).status).toBe(412);

  const cleared = (await api('PATCH', '/settings', { tokens: { accessTtl: null }, look: null })).json;
  expect([cleared.tokens, cleared.look]).toEqual([{ accessTtl: '5m', algorithm: 'RS256' }, { language: 'en' }]);
  await api('PATCH', '/settings', { publicUrl: 'https://login.acme.test/' });
  expect(decodeJwt(await tokenOf(name)).iss).toBe(`https://login.acme.test/realms/${name}`);
});

test('each setting that the file has can be patched and read back', async () => {
  const { api } = await newTenant(urls, { roles: ['staff'], groups: ['all'] });
  const patch = {
    enabled: false,
    displayName: 'Acme',
    publicUrl: 'https://login.acme.test',
    loginWithEmail: false,
    defaultRoles: ['staff'],
    defaultGroups: ['all'],
    tokens: { accessTtl: '7m', keyRotation: '30d' },
    sessions: { idle: '1d', max: '2d', offlineIdle: '3d', offlineMax: '4d', rememberMe: 'ask', rememberMeMax: '5d' },
    acrLevels: { gold: { secondFactor: true, maxAge: '5m' } },
    lockout: { failures: 3, wait: '2m', maxWait: '1h', perAddress: 7 },
    accounts: { registration: true, minPasswordLength: 20, termsUrl: 'https://acme.test/terms' },
    secondFactor: { required: true, roles: ['staff'], trustDevice: '1d' },
    passkeys: { enabled: false, rpId: 'acme.test' },
    keycloak: { url: 'http://127.0.0.1:1/auth', until: '2030-01-31' },
    keycloakAdminApi: true,
    keycloakAccepted: { client_feature: ['shop (implicit flow)'] },
    look: { language: 'de', accent: '#123456' },
    audit: { retention: '30d' },
    scim: { role: 'staff' },
    outbound: { allow: ['127.0.0.1/32'] },
    legacy: { cookie: LEGACY.cookie, url: [LEGACY.url] },
    mail: { url: MAIL.url, from: MAIL.from },
  };
  // A template is chosen by a PUT of the realm.
  expect([...Object.keys(patch), 'template'].sort()).toEqual(Object.keys(realmSettingsSchema.shape).sort());
  expect((await api('PATCH', '/settings', patch)).json).toMatchObject(patch);
  expect((await api('GET', '/settings')).json).toMatchObject(patch);
});

test('patches of different keys at once all hold', async () => {
  const { api } = await newTenant(urls);
  const sessions = { idle: '1d', max: '20d', offlineIdle: '3d', offlineMax: '4d', rememberMe: 'never' };
  await Promise.all(
    Object.entries(sessions).map(([key, to]) => api('PATCH', '/settings', { sessions: { [key]: to } })),
  );
  expect((await api('GET', '/settings')).json.sessions).toEqual(sessions);
});

test('a default that follows another key goes on following it, unless it is sent too', async () => {
  const accountsAfter = async (accounts: object) =>
    (await (await newTenant(urls)).api('PATCH', '/settings', { accounts })).json.accounts;
  expect(await accountsAfter({ registration: true })).toMatchObject({ deletion: true });
  expect(await accountsAfter({ registration: true, deletion: false })).toMatchObject({ deletion: false });
});

test('bad input is refused by name, and changes nothing', async () => {
  const delegate = { type: 'http', endpoints: ['http://127.0.0.1:1/check'] };
  const { api } = await newTenant(urls, { roles: ['staff'], delegate });
  const before = (await api('GET', '/settings')).json;
  for (const [patch, field, detail] of [
    [{ tokens: { accesTtl: null } }, 'tokens.accesTtl', 'did you mean "accessTtl"?'],
    [{ displayName: 'Fine', tokens: { accessTtl: '13h' } }, 'tokens.accessTtl', 'between'],
    [{ tokens: [] }, 'tokens', 'must be a map'],
    [{ clients: {} }, 'clients', 'has its own routes'],
    [{ importedAt: null }, 'importedAt', 'unknown key'],
    [null, '', 'has no value'],
    [[], '', 'must be a map'],
    [{ defaultRoles: ['staf'] }, 'defaultRoles[0]', 'did you mean "staff"?'],
    [{ accounts: { registration: true } }, 'accounts.registration', 'beside delegate'],
    [{ mail: { fromName: 'Acme' } }, 'mail.url', 'is missing'],
    [{ look: { wording: { en: { nothing: 'x' } } } }, 'look.wording.en.nothing', 'no such text'],
    [{ look: { logo: 'logo.png' } }, 'look.logo', 'data: URL'],
    [{ mail: { ...MAIL, tls: { ca: installation.file } } }, 'mail.tls.ca', 'PEM'],
    [{ publicUrl: 'https://acme.test/auth' }, 'publicUrl', 'only in the config file'],
    [{ template: 'customer' }, 'template', 'PUT'],
  ]) {
    const { status, json } = await api('PATCH', '/settings', patch);
    expect([status, json.errors?.[0]]).toEqual([400, { field, detail: expect.stringContaining(detail) }]);
  }
  expect((await api('GET', '/settings')).json).toEqual(before);
  const displayName = ['$', '{BALLAST_SECRET}'].join('');
  expect((await api('PATCH', '/settings', { displayName })).json.displayName).toBe(displayName);
});

test('a secret stays until its server changes, and must then be sent again', async () => {
  const { api } = await newTenant(urls, { mail: MAIL, legacy: LEGACY });
  const patch = (body: object) => api('PATCH', '/settings', body);
  for (const [body, field] of [
    [{ mail: { url: 'smtp://127.0.0.1:2' } }, 'mail.password'],
    [{ mail: { url: 'smtp://127.0.0.1:2', password: null } }, 'mail.password'],
    [{ mail: { allowPlaintext: true } }, 'mail.password'],
    [{ legacy: { url: 'http://127.0.0.1:2/who' } }, 'legacy.headers["X-Key"]'],
  ]) {
    expect((await patch(body)).json).toMatchObject({ code: 'secret_required', errors: [{ field }] });
  }
  expect((await patch({ mail: { fromName: 'Acme' } })).json.mail).toMatchObject({ fromName: 'Acme', password: null });
  expect((await patch({ mail: { url: 'smtp://127.0.0.1:2', password: 'another' } })).status).toBe(200);
  expect((await patch({ legacy: { headers: { 'X-Key': '' } } })).json.legacy.headers).toEqual({});

  const server = await MailServer.start();
  expect((await patch({ mail: { url: server.url, user: null, password: '' } })).json.mail).not.toHaveProperty(
    'password',
  );
  await api('POST', '/invitations', { users: [{ email: 'ada@acme.test' }] });
  expect(await server.next('ada@acme.test')).toBeDefined();
});

test("a realm's admin changes the realm's own settings, and none that reach beyond it", async () => {
  const { api: operator } = await newTenant(urls, { mail: MAIL, lockout: { perAddress: 5 } }, 'managed');
  const api = await adminApiOf(urls, 'managed');
  for (const [key, patch] of Object.entries({
    // The right password gets the same answer as a wrong one.
    mail: { mail: { password: MAIL.password } },
    outbound: { outbound: { allow: ['10.0.0.0/8'] } },
    publicUrl: { publicUrl: 'https://login.acme.test' },
    legacy: { legacy: LEGACY },
    keycloak: { keycloak: { url: 'http://127.0.0.1:1', until: '2030-01-31' } },
    audit: { audit: { retention: '1d' } },
    enabled: { enabled: false },
    template: { template: 'customer' },
    'lockout.perAddress': { lockout: null },
    'passkeys.rpId': { passkeys: { rpId: 'test' } },
    'look.wording': { look: { wording: { en: { 'signIn.title': 'Hello' } } } },
  })) {
    const { status, json } = await api('PATCH', '/settings', patch);
    expect([status, json.detail]).toEqual([403, expect.stringContaining(key)]);
  }
  const wanted = { ...(await api('GET', '/settings')).json, displayName: 'Ours' };
  wanted.lockout.failures = 3;
  expect((await api('PATCH', '/settings', wanted)).json).toEqual(wanted);

  expect((await operator('PATCH', '/settings', { enabled: false })).json.enabled).toBe(false);
  await operator('PATCH', '', { enabled: true });
  expect((await api('GET', '/settings')).json.enabled).toBe(true);
});

test('the file keeps every key of its own realm', async () => {
  const api = apiOf(urls, 'acme');
  const { json } = await api('GET', '/settings');
  expect(json).toMatchObject({ managedBy: 'file', managedKeys: expect.arrayContaining(['displayName', 'lockout']) });
  for (const patch of [{ lockout: { failures: 3 } }, { enabled: false }, { mail: { password: MAIL.password } }]) {
    expect(refusal(await api('PATCH', '/settings', patch))).toEqual([409, 'managed_by_file']);
  }
  expect((await api('PATCH', '/settings', json)).status).toBe(200);
});

test('a template keeps the keys that it states, and a PUT undoes only those that it states', async () => {
  const declaration = { template: 'customer', displayName: 'Declared', lockout: { failures: 4 } };
  const { api } = await newTenant(urls, declaration);
  expect((await api('GET', '/settings')).json.managedKeys).toEqual(['sessions.idle']);
  expect((await api('PATCH', '/settings', { sessions: { idle: '1d' } })).json).toMatchObject({
    code: 'managed_by_file',
    detail: expect.stringContaining('sessions.idle'),
  });
  await api('PATCH', '/settings', { displayName: null, sessions: { max: '9d' }, lockout: { failures: 5, wait: '3m' } });
  expect((await api('GET', '')).json.displayName).toBeNull();
  await api('PUT', '', { ...ES256, ...declaration });
  expect((await api('GET', '/settings')).json).toMatchObject({
    displayName: 'Declared',
    sessions: { idle: '2d', max: '9d' },
    lockout: { failures: 4, wait: '3m' },
  });
});

test('over an import, the file keeps only the keys that it states', async () => {
  await runImport(installation, exportFile(realm('moved', { displayName: 'Imported', accessTokenLifespan: 60 })));
  const api = apiOf(urls, 'moved');
  const imported = (await api('GET', '/settings')).json;
  expect((await api('PATCH', '/settings', imported)).json).toEqual(imported);
  await api('PATCH', '/settings', { displayName: 'Edited', tokens: { accessTtl: '2m' } });

  installation.configure({ ...FILE, realms: { ...FILE.realms, moved: { tokens: { accessTtl: '3m' } } } });
  expect((await installation.run(['apply'])).code).toBe(0);
  expect(refusal(await api('PATCH', '/settings', { tokens: { accessTtl: '4m' } }))).toEqual([409, 'managed_by_file']);
  expect((await api('PATCH', '/settings', { tokens: { keyRotation: '90d' } })).json).toMatchObject({
    managedKeys: ['tokens.accessTtl'],
    displayName: 'Edited',
    tokens: { accessTtl: '3m', keyRotation: '90d' },
  });
});
