import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { validate } from '../../src/config/faults.js';
import { configSchema } from '../../src/config/schema.js';
import { App, admin } from '../support/app.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';

const [PASSWORD, SECRET] = ['correct horse', 'app-secret'];
const client = (rest: object = {}) => ({ secret: SECRET, grants: ['password', 'refresh_token'], ...rest });

const TEMPLATE = {
  tokens: { algorithm: 'ES256' },
  clientScopes: { tenant: { listed: false, claims: [{ name: 'org.id', attribute: 'tenant', type: 'number' }] } },
};

const ACME = {
  template: 'customer',
  roles: ['staff', 'admin', 'auditor'],
  groups: [
    { name: 'eng', attributes: { floor: '3', site: 'berlin' } },
    { name: 'eng/web', attributes: { site: 'paris' } },
  ],
  clientScopes: {
    billing: { audience: ['ledger'], roles: ['staff'], claims: [{ name: 'org.plan', value: 'gold' }] },
    partner: { idAudience: ['portal'] },
    audit: { roles: ['auditor'], claims: [{ name: 'audits', value: true }] },
    lying: { tokenRoles: [{ name: 'auditor' }, { name: 'employee', insteadOf: 'staff' }] },
  },
  clients: {
    api: { roles: ['read', 'write'] },
    iss: { roles: ['odd'] },
    plain: client(),
    shared: client({ scopes: ['partner'] }),
    scoped: client({ defaultScopes: ['tenant'], scopes: ['billing', 'audit', 'lying'] }),
    bare: client({ standardScopes: false, defaultScopes: ['email'] }),
    narrow: client({
      roleScope: ['staff', 'api:read'],
      claims: [
        { name: 'authorities', from: 'realmRoles', prefix: 'ROLE_' },
        { name: 'authorities', from: 'clientRoles', prefix: '{client}_' },
        { name: 'realm_access.roles', from: 'realmRoles', in: ['idToken'] },
      ],
    }),
    mapped: client({
      claims: [
        { name: 'paths', from: 'groups' },
        { name: 'teams', from: 'groupNames' },
        { name: 'https://acme\\.test/tags', attribute: 'tags', many: true },
        { name: 'tag', attribute: 'tags' },
        { name: 'notNumber', attribute: 'tags', type: 'number' },
        { name: 'inherited', attribute: 'toString' },
        { name: 'own', attribute: 'floor' },
        { name: 'floor', attribute: 'floor', inherit: 'fallback' },
        { name: 'sites', attribute: 'site', inherit: 'merge', many: true },
        { name: 'prefs', attribute: 'prefs', type: 'json' },
        { name: 'prefs.added', value: 1 },
        { name: '{client}', from: 'clientRoles' },
      ],
    }),
    placed: client({
      claims: ['accessToken', 'idToken', 'userinfo', 'introspection'].map((place) => ({
        name: `at.${place}`,
        value: true,
        in: [place],
      })),
    }),
    large: client({ claims: [{ name: 'bulk', attribute: 'bulk', many: true }] }),
  },
  users: [
    {
      username: 'ada',
      email: 'ada@acme.test',
      password: PASSWORD,
      roles: ['staff', 'admin', 'api:read', 'api:write', 'iss:odd'],
      groups: ['eng/web'],
      attributes: {
        tenant: '42',
        tags: ['a', 'b'],
        site: 'home',
        prefs: '{"__proto__":{"polluted":true},"dark":true}',
        phoneNumber: '+44 20 7946 0000',
        phoneNumberVerified: 'true',
        street: '1 Main St',
        bulk: ['x', 'y', 'z'].map((letter) => letter.repeat(8000)),
      },
    },
  ],
};

let ballast: InProcess;
const appOf = (id: string) => new App(ballast.urls, 'acme', id, SECRET);
const tokensOf = async (id: string, scope?: string) => (await appOf(id).passwordGrant('ada', PASSWORD, scope)).json;
const claimsOf = async (id: string, scope?: string) => decodeJwt((await tokensOf(id, scope)).access_token);

beforeAll(async () => {
  const route = { path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['scoped'], roles: ['auditor'] };
  ballast = await startInProcess({
    templates: { customer: TEMPLATE },
    realms: { acme: ACME },
    gateway: { routes: [route] },
  });
});

test("a refresh that asks for less keeps the ID token's audience", async () => {
  const first = await tokensOf('shared', 'openid partner');
  const narrowed = (await appOf('shared').refresh(first.refresh_token, { scope: 'openid' })).json;
  expect(narrowed.scope).toBe('openid profile email');
  for (const { id_token } of [first, narrowed]) expect(decodeJwt(id_token).aud).toEqual(['shared', 'portal']);
});

test('a scope gives its claims by default or on request, and only to the holders of its roles', async () => {
  const usual = await claimsOf('scoped');
  expect([usual.scope, usual.org]).toEqual(['openid profile email', { id: 42 }]);
  const tokens = await tokensOf('scoped', 'billing audit');
  expect(decodeJwt(tokens.access_token)).toMatchObject({
    scope: 'profile email billing',
    aud: ['ledger', 'api', 'iss'],
    org: { id: 42, plan: 'gold' },
  });
  expect(decodeJwt(tokens.access_token)).not.toHaveProperty('audits');
  const narrowed = await appOf('scoped').refresh(tokens.refresh_token, { scope: 'email' });
  expect(decodeJwt(narrowed.json.access_token).org).toEqual({ id: 42 });
  expect(await claimsOf('plain', 'billing tenant')).not.toHaveProperty('org');
});

test('phone and address are given on request', async () => {
  expect(await claimsOf('plain')).not.toHaveProperty('phone_number');
  const { access_token } = await tokensOf('plain', 'openid phone address');
  expect((await appOf('plain').userinfo(access_token)).json).toMatchObject({
    phone_number: '+44 20 7946 0000',
    phone_number_verified: true,
    address: { street_address: '1 Main St' },
  });
});

test('a client without the standard scopes has only those that it lists', async () => {
  const claims = await claimsOf('bare', 'profile phone');
  expect([claims.scope, claims.preferred_username, claims.realm_access]).toEqual(['email', undefined, undefined]);
});

test("role mappers keep to the client's role scope", async () => {
  const { id_token } = await tokensOf('narrow');
  expect(decodeJwt(id_token)).toMatchObject({
    authorities: ['ROLE_staff', 'api_read'],
    realm_access: { roles: ['staff'] },
  });
});

test('a role that only a token shows opens no route', async () => {
  const { access_token } = await tokensOf('scoped', 'lying');
  expect(decodeJwt(access_token).realm_access).toEqual({ roles: ['admin', 'auditor', 'employee'] });
  expect((await send(ballast.urls.gateway, { headers: bearer(access_token) })).status).toBe(403);
});

test('mappers read groups and attributes, and reach neither a prototype nor a reserved claim', async () => {
  const claims = await claimsOf('mapped');
  expect(claims).toMatchObject({
    paths: ['/eng/web'],
    teams: ['web'],
    'https://acme.test/tags': ['a', 'b'],
    tag: 'a',
    floor: '3',
    sites: ['home', 'paris', 'berlin'],
    prefs: { dark: true, added: 1 },
    api: ['read', 'write'],
    iss: appOf('mapped').issuer,
  });
  expect(Object.keys(claims).filter((name) => ['notNumber', 'inherited', 'own'].includes(name))).toEqual([]);
  expect({}).not.toHaveProperty('polluted');
});

test('a claim goes only where its mapper says', async () => {
  const app = appOf('placed');
  const { access_token, id_token } = await tokensOf('placed');
  const places = {
    accessToken: decodeJwt(access_token),
    idToken: decodeJwt(id_token),
    userinfo: (await app.userinfo(access_token)).json,
    introspection: (await app.post('token/introspect', { token: access_token })).json,
  };
  for (const [place, claims] of Object.entries(places)) expect(claims.at).toEqual({ [place]: true });
});

test('a token over the limit is refused, by the name of its largest claim', async () => {
  expect(await tokensOf('large')).toEqual({
    error: 'invalid_request',
    error_description:
      'The token would be over the limit of 24 KB. Its largest claim is bulk. Give its mapper in: [userinfo], or shorten its value.',
  });
});

describe('a bad mapper is refused', () => {
  const reserved = ['iss', 'sub', 'aud', 'exp', 'azp', 'sid', 'typ', 'scope', 'acr', 'ballast.grant', 'client_id'];
  const names = [...reserved, 'i\\ss', 'realm_access.roles', '__proto__.x', 'a.constructor.prototype', 'toJSON'];
  test.each([
    ...names.map((name) => [{ name, attribute: 'a' }, 'is reserved']),
    [{ name: 'realm_access.roles', from: 'groupNames' }, 'is reserved'],
    [{ name: 'realm_access.roles', from: 'realmRoles', many: false }, 'is reserved'],
    [{ name: 'resource_access.api.roles', from: 'clientRoles' }, 'is reserved'],
    [{ name: 'department', from: 'lastName' }, 'set userEditable: true'],
    [{ name: 'a..b', value: 1 }, 'both sides of each dot'],
    [{ name: 'a', value: 1, attribute: 'a' }, 'exactly one'],
    [{ name: 'a', value: '{', type: 'json' }, 'is not of the type json'],
    [{ name: 'a', attribute: 'a', prefix: 'x' }, 'needs from'],
  ])('%j', (mapper, message) => {
    const { faults } = validate(configSchema, { realms: { acme: { clients: { app: { claims: [mapper] } } } } });
    expect(faults.map((fault) => fault.message)).toEqual([expect.stringContaining(message)]);
  });

  test('by the API too', async () => {
    const clientScopes = { own: { claims: [{ name: 'sub', from: 'username' }] } };
    const { status, text } = await admin(ballast.urls, 'PUT', '/realms/other', { clientScopes });
    expect([status, text]).toEqual([400, expect.stringContaining('is reserved')]);
  });
});
