import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { App, admin } from '../support/app.js';
import { atEnd } from '../support/cleanup.js';
import { bearer } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { reservePort } from '../support/ports.js';

const SECRET = 'secret-of-a-service-account';

let ballast: InProcess;
let token: string;
/** The test's own server, at an address that only an operator may give. */
let inside: string;
/** Stands for a public address: the realm may reach it. Nothing here calls it. */
let allowed: string;

beforeAll(async () => {
  const port = await reservePort();
  const server = createServer((_request, response) => response.end('{"authenticated": false}'));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  atEnd(() => server.close().closeAllConnections());
  [inside, allowed] = [`http://127.0.0.1:${port}`, `http://127.0.0.2:${port}`];
  const tokens = { algorithm: 'ES256' };
  const tenant = { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles: ['admin/acme'] };
  ballast = await startInProcess({
    realms: {
      acme: { tokens, outbound: { allow: ['127.0.0.2'] }, clients: { cli: { grants: ['password'] } } },
      ballast: { tokens, roles: ['admin/acme'], clients: { tenant } },
    },
  });
  const app = new App(ballast.urls, 'ballast', 'tenant', SECRET);
  token = (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
});

const asOperator = (method: string, path: string, json?: unknown) =>
  admin(ballast.urls, method, `/realms/acme${path}`, json);
const asAdmin = (method: string, path: string, json?: unknown) =>
  admin(ballast.urls, method, `/realms/acme${path}`, json, bearer(token));

/** What becomes of an admin's save: `trusted`, `guarded`, or the field that it is refused for. */
async function outcome(method: string, path: string, json: object): Promise<string> {
  const reply = await asAdmin(method, path, json);
  if (reply.status >= 400) return `${reply.json.code} ${reply.json.errors?.[0].field}`;
  return (reply.json.settings ?? reply.json).publicOnly ? 'guarded' : 'trusted';
}

async function expectOutcomes(path: string, server: object, cases: [change: object, expected: string][]) {
  for (const [change, expected] of cases) {
    expect((await asOperator('PUT', path, server)).status).toBeLessThan(300);
    expect([change, await outcome('PUT', path, { ...server, ...change })]).toEqual([change, expected]);
  }
}

const refused = (field: string) => `address_not_allowed ${field}`;
const http = () => ({ type: 'http', endpoints: [`${inside}/a`, `${inside}/b`], headers: { 'x-tenant': 'acme' } });

test("logins go on after an admin changes the timeout of an operator's private delegate", async () => {
  await asOperator('PUT', '/delegate', http());
  expect(await outcome('PUT', '/delegate', { ...http(), timeout: '7s' })).toBe('trusted');
  expect((await new App(ballast.urls, 'acme', 'cli').passwordGrant('ada', 'wrong')).json.error).toBe('invalid_grant');
});

test('a delegate keeps its permission only while its calls reach the same thing', async () => {
  await expectOutcomes('/delegate', http(), [
    [{ endpoints: [`${inside}/b`] }, 'trusted'],
    [{ headers: { 'x-tenant': 'acme', authorization: 'Bearer new' } }, 'trusted'],
    [{ endpoints: [`${inside}/a`, `${inside}/admin`] }, refused('endpoints')],
    [{ endpoints: [`${inside}/a?tenant=globex`] }, refused('endpoints')],
    [{ endpoints: [`${inside}/a`, allowed] }, refused('endpoints')],
    [{ headers: { 'x-tenant': 'globex' } }, refused('headers')],
    [{ headers: {} }, refused('headers')],
    [{ format: 'basic' }, refused('format')],
    [{ publicOnly: true }, refused('publicOnly')],
    [{ endpoints: [allowed] }, 'guarded'],
  ]);
  expect(await outcome('PUT', '/delegate', http())).toBe(refused('endpoints'));
  await asOperator('PUT', '/delegate', http());
  await asAdmin('DELETE', '/delegate');
  expect(await outcome('PUT', '/delegate', http())).toBe(refused('endpoints'));
});

test('so does a directory', async () => {
  const bind = { bindDn: 'cn=acme', bindPassword: 'one', baseDn: 'ou=acme,dc=test' };
  await expectOutcomes('/delegate', { type: 'ldap', endpoints: [inside.replace('http', 'ldap')], ...bind }, [
    [{ bindPassword: 'two', scope: 'one' }, 'trusted'],
    [{ baseDn: 'dc=test' }, refused('baseDn')],
    [{ bindDn: 'cn=admin' }, refused('bindDn')],
    [{ groups: { baseDn: 'ou=globex,dc=test' } }, refused('groups.baseDn')],
  ]);
  await asOperator('DELETE', '/delegate');
});

test('and a directory whose tenants only filters keep apart', async () => {
  const search = { baseDn: 'ou=groups,dc=test', filter: '(&(o=acme)(member={dn}))' };
  const directory = {
    ...{ type: 'ldap', endpoints: [inside.replace('http', 'ldap')], bindTemplate: 'uid={username},dc=test' },
    ...{ baseDn: 'dc=test', scope: 'one', userFilter: '(o=acme)', groups: search, roles: [search] },
  };
  await expectOutcomes('/delegate', directory, [
    [{ groups: undefined, roles: [] }, 'trusted'],
    [{ userFilter: '(objectClass=person)' }, refused('userFilter')],
    [{ userFilter: undefined }, refused('userFilter')],
    [{ scope: 'sub' }, refused('scope')],
    [{ scope: undefined }, refused('scope')],
    [{ groups: { ...search, filter: '(|(o=globex)(member={dn}))' } }, refused('groups.filter')],
    [{ roles: [{ baseDn: search.baseDn }] }, refused('roles')],
  ]);
  await expectOutcomes('/delegate', { ...directory, userFilter: undefined }, [
    [{ vendor: 'active-directory' }, refused('userFilter')],
  ]);
  await asOperator('DELETE', '/delegate');
});

test('and an identity provider', async () => {
  const provider = { type: 'oidc', issuer: inside, clientId: 'a', clientSecret: 'known to operators alone' };
  await expectOutcomes('/identity-providers/corp', provider, [
    [{ displayName: 'Corp', clientSecret: 'new', authorizationUrl: `${allowed}/login` }, 'trusted'],
    [{ issuer: `${inside}/other` }, refused('issuer')],
    [{ jwksUrl: `${inside}/other` }, refused('jwksUrl')],
    [{ tokenUrl: allowed }, refused('tokenUrl')],
    [{ issuer: allowed, clientSecret: undefined }, 'guarded'],
  ]);
  expect((await asAdmin('GET', '/identity-providers/corp')).json.settings).not.toHaveProperty('clientSecret');
});

test('and a client', async () => {
  const saml = { acsUrls: [`${allowed}/acs`], metadataUrl: `${inside}/metadata` };
  const cases: [object, string][] = [
    [{ saml: { ...saml, nameId: 'email' } }, 'trusted'],
    [{ backchannelLogoutUrl: null }, 'trusted'],
    [{ backchannelLogoutUrl: `${inside}/other`, saml: null }, refused('backchannelLogoutUrl')],
    [{ backchannelLogoutUrl: allowed }, refused('backchannelLogoutUrl')],
    [{ saml: { ...saml, logoutUrl: `${inside}/other` } }, refused('saml.logoutUrl')],
    [{ saml: { ...saml, entityId: 'another' } }, refused('saml.entityId')],
    [{ backchannelLogoutUrl: allowed, saml: null }, 'guarded'],
  ];
  for (const [index, [change, expected]] of cases.entries()) {
    await asOperator('POST', '/clients', { id: `app${index}`, backchannelLogoutUrl: `${inside}/logout`, saml });
    expect([change, await outcome('PATCH', `/clients/app${index}`, change)]).toEqual([change, expected]);
  }
});

test('a new item at an address that the guard would block is refused', async () => {
  const webhook = { url: inside, secret: 'a'.repeat(32) };
  expect(await outcome('PUT', '/webhooks/siem', webhook)).toBe(refused('url'));
  expect(await outcome('POST', '/clients', { id: 'new', jwksUrl: inside })).toBe(refused('jwksUrl'));
});
