/**
 * What tokens must hold after an import. claims.test.ts holds Ballast to each case, and
 * test/peers/keycloak/claims.test.ts the real Keycloak, so no case expects what Keycloak would not give.
 */
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { expect } from 'vitest';
import { attribute, EXPORT, mapper, WIKI } from '../federation/imported-realm.js';
import { type App, browserFor } from '../support/app.js';
import { client, PASSWORD, realm, user } from './exports.js';

/** A copy of JSON data with each list sorted. Keycloak keeps roles, audiences and an attribute's values in no order. */
export function sorted(value) {
  if (Array.isArray(value)) return value.toSorted();
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, sorted(item)]));
}

const claimsIn = (token: string) => sorted(decodeJwt(token));
const tokensOf = async (app: App, scope = 'openid') => (await app.passwordGrant('ada', PASSWORD, scope)).json;
const claimsOf = async (app: App, scope?: string) => claimsIn((await tokensOf(app, scope)).access_token);
const scopesOf = ({ scope }): string[] => scope.split(' ').sort();
const ownTokensOf = async (app: App, scope?: string) =>
  (await app.post('token', { grant_type: 'client_credentials', scope })).json;

const GRAPH = {
  roles: {
    realm: [
      { name: 'lead', composites: { realm: ['staff'], client: { api: ['write'] } } },
      { name: 'staff', composites: { realm: ['lead'] } },
      { name: 'unheld' },
    ],
    client: { api: [{ name: 'write', composites: { client: { api: ['read'] } } }, { name: 'read' }] },
  },
  groups: [
    {
      name: 'eng',
      realmRoles: ['staff'],
      subGroups: [
        { name: 'web/ui', realmRoles: ['designer'] },
        { name: 'ops', realmRoles: ['root'] },
      ],
    },
  ],
  users: [user('ada', { groups: ['/eng/web/ui'], clientRoles: { narrow: ['own'] } })],
};

const ROLES = realm('cases-roles', {
  ...GRAPH,
  clients: [client('app'), client('api'), client('narrow', { fullScopeAllowed: false })],
  scopeMappings: [{ client: 'narrow', roles: ['designer', 'unheld'] }],
  clientScopeMappings: { api: [{ client: 'narrow', roles: ['write'] }] },
});

const scope = (name: string, only: object, attributes = {}) => ({
  name,
  protocol: 'openid-connect',
  attributes,
  protocolMappers: [only],
});

const SCOPES = realm('cases-scopes', {
  ...GRAPH,
  clientScopes: [
    scope('roles', mapper('usermodel-realm-role', 'realm_access.roles', { multivalued: 'true' }), {
      'include.in.token.scope': 'false',
    }),
    scope('design', mapper('audience', undefined, { 'included.custom.audience': 'studio' })),
    scope('root', mapper('hardcoded-role', undefined, { role: 'root' })),
  ],
  scopeMappings: [
    { clientScope: 'design', roles: ['designer'] },
    { clientScope: 'root', roles: ['root'] },
  ],
  clients: [
    client('app', {
      fullScopeAllowed: false,
      defaultClientScopes: ['profile'],
      optionalClientScopes: ['roles', 'design', 'root'],
      protocolMappers: [mapper('audience', undefined, { 'included.client.audience': 'api' })],
    }),
    client('api'),
    client('narrow'),
  ],
});

const STOCK = realm('cases-stock', {
  attributes: { CreateDefaultClientScopes: 'true' },
  clientScopes: [{ name: 'diploma', protocol: 'oid4vc' }],
  users: [
    user('ada', { realmRoles: ['offline_access'], attributes: { level: ['7'], phoneNumber: ['123'] } }),
    user('service-account-robot', {
      id: 'robot-id',
      serviceAccountClientId: 'robot',
      realmRoles: ['worker'],
      email: 'robot@acme.test',
    }),
  ],
  clients: [
    client('app'),
    client('narrow', { fullScopeAllowed: false }),
    client('robot', { serviceAccountsEnabled: true, attributes: { 'access.token.lifespan': '42' } }),
    client('new-robot', { serviceAccountsEnabled: true, protocolMappers: [attribute('level', 'level')] }),
    client('guarded', { authorizationServicesEnabled: true }),
    client('on-request', { optionalClientScopes: ['web-origins', 'diploma'] }),
    client('typed', { attributes: { 'access.token.header.type.rfc9068': 'true' } }),
    client('light', {
      attributes: { 'client.use.lightweight.access.token.enabled': 'true' },
      protocolMappers: [
        attribute('level', 'level', { 'lightweight.claim': 'true' }),
        mapper('audience', undefined, { 'included.client.audience': 'app' }),
      ],
    }),
  ],
});

// Keycloak refuses the made-up settings of this SAML client, and no case uses it.
const MAPPED = { ...EXPORT, realm: 'cases-mappers', clients: EXPORT.clients.filter((each) => each !== WIKI) };

export const CASE_REALMS = [ROLES, SCOPES, STOCK, MAPPED];

interface Case {
  title: string;
  realm: { realm: string };
  check(app: (clientId: string) => App): Promise<void>;
}

export const CASES: Case[] = [
  {
    title: 'a token has the roles of nested groups and of composites, cycles included',
    realm: ROLES,
    async check(app) {
      const claims = await claimsOf(app('app'));
      expect(claims.realm_access).toEqual({ roles: ['designer', 'lead', 'staff'] });
      expect(claims.resource_access).toEqual({ api: { roles: ['read', 'write'] }, narrow: { roles: ['own'] } });
      expect([scopesOf(claims), claims.preferred_username]).toEqual([['email', 'openid', 'profile'], 'ada']);
    },
  },
  {
    title: 'without full scope, a token has only the mapped roles that the user holds',
    realm: ROLES,
    async check(app) {
      const claims = await claimsOf(app('narrow'));
      expect(claims.realm_access).toEqual({ roles: ['designer'] });
      expect(claims.resource_access).toEqual({ api: { roles: ['read', 'write'] }, narrow: { roles: ['own'] } });
    },
  },
  {
    title: 'client scopes give what their mappers and role mappings say, and no more',
    realm: SCOPES,
    async check(app) {
      const plain = await claimsOf(app('app'));
      expect([plain.aud, plain.realm_access, plain.preferred_username]).toEqual(['api', undefined, undefined]);
      const full = await claimsOf(app('app'), 'openid roles design root');
      expect(full).toMatchObject({ aud: ['api', 'studio'], realm_access: { roles: ['designer'] } });
      expect(scopesOf(full)).toEqual(['design', 'openid']);
    },
  },
  {
    title: 'a token has what its mappers give',
    realm: MAPPED,
    async check(app) {
      const { access_token, id_token } = await tokensOf(app('app'), 'openid phone microprofile-jwt');
      const claims = claimsIn(access_token);
      expect(claims).toMatchObject({
        org: { level: 7 },
        floor: '3',
        sites: ['berlin', 'bonn', 'paris'],
        verified: 'true',
        surname: 'Lovelace',
        paths: ['/eng/web/ui'],
        teams: ['web/ui'],
        authorities: ['ROLE_employee'],
        apps: { 'my.api': ['read'], ledger: ['viewer'] },
        limits: { daily: 5 },
        address: { locality: 'London' },
        realm_access: { roles: ['employee'] },
        aud: ['ledger', 'my.api'],
        'allowed-origins': ['https://app.test'],
        locale: 'en',
        phone_number: '123',
        upn: 'ada',
        groups: ['employee'],
      });
      expect(claimsIn(id_token).aud).toEqual(['app', 'cluster']);
      expect(claims.secretly).toBeUndefined();
      expect((await app('app').userinfo(access_token)).json).toMatchObject({ secretly: '7', groups: ['employee'] });
    },
  },
  {
    title: 'an assertion has what its mappers give',
    realm: MAPPED,
    async check(app) {
      const { issuer, urls } = app('chat');
      const { text } = await browserFor(urls).signIn(`${issuer}/protocol/saml/clients/chat`, 'ada', PASSWORD);
      expect(text).toContain('action="https://chat.test/acs"');
      const xml = Buffer.from(/name="SAMLResponse" value="([^"]+)"/.exec(text)[1], 'base64').toString();
      const attributes = [...xml.matchAll(/<saml:Attribute Name="(\w+)"[^>]*><saml:AttributeValue[^>]*>([^<]*)/g)];
      expect(attributes.map(([, name, value]) => `${name}=${value}`).sort()).toEqual([
        ...['Role=chatter', 'Role=employee', 'Role=read'],
        ...['floor=3', 'member=web/ui'],
      ]);
    },
  },
  {
    title: 'a file that states no lifetimes gets 5 and 30 minutes',
    realm: STOCK,
    async check(app) {
      // To the nearest minute, since the clock moves on during a request.
      const { expires_in, refresh_expires_in, ...rest } = await tokensOf(app('app'));
      expect([expires_in, refresh_expires_in].map((seconds) => Math.round(seconds / 60))).toEqual([5, 30]);
      expect(rest['not-before-policy']).toBe(0);
    },
  },
  {
    title: 'a service account keeps its id and roles, or is made like a new user',
    realm: STOCK,
    async check(app) {
      const { access_token, expires_in } = await ownTokensOf(app('robot'));
      expect(expires_in).toBeCloseTo(42, -1);
      expect(claimsIn(access_token)).toMatchObject({ sub: 'robot-id', realm_access: { roles: ['worker'] } });
      expect(claimsIn((await ownTokensOf(app('new-robot'))).access_token)).toMatchObject({
        realm_access: { roles: ['default-roles-cases-stock', 'offline_access', 'uma_authorization'] },
        acr: '1',
        client_id: 'new-robot',
        clientHost: '127.0.0.1',
        clientAddress: '127.0.0.1',
      });
    },
  },
  {
    title: 'a service account gets an ID token and userinfo, if it asks for openid',
    realm: STOCK,
    async check(app) {
      expect(await ownTokensOf(app('robot'))).not.toHaveProperty('id_token');
      const { access_token, id_token } = await ownTokensOf(app('robot'), 'openid');
      const account = { sub: 'robot-id', preferred_username: 'service-account-robot' };
      expect(claimsIn(id_token)).toMatchObject({ ...account, typ: 'ID', aud: 'robot' });
      expect((await app('robot').userinfo(access_token)).json).toMatchObject(account);
    },
  },
  {
    title: 'the stock scope offline_access lets its role into a token, and organization is not named',
    realm: STOCK,
    async check(app) {
      const claims = await claimsOf(app('narrow'), 'offline_access organization');
      expect(claims.realm_access).toEqual({ roles: ['offline_access'] });
      expect(scopesOf(claims)).toEqual(['email', 'offline_access', 'profile']);
    },
  },
  {
    title: 'a client with authorization services has a service account',
    realm: STOCK,
    async check(app) {
      expect(claimsIn((await ownTokensOf(app('guarded'))).access_token).client_id).toBe('guarded');
    },
  },
  {
    title: 'the scopes of web origins and of verifiable credentials can be asked for',
    realm: STOCK,
    async check(app) {
      expect(await claimsOf(app('on-request'))).not.toHaveProperty('allowed-origins');
      const claims = await claimsOf(app('on-request'), 'web-origins diploma');
      expect(claims).toMatchObject({ scope: 'diploma', 'allowed-origins': ['https://app.test'] });
    },
  },
  {
    title: 'a refresh that asks for less narrows both tokens, and gives an ID token even without openid',
    realm: STOCK,
    async check(app) {
      const { refresh_token, id_token: first } = await tokensOf(app('app'), 'openid phone');
      expect(claimsIn(first).phone_number).toBe('123');
      const { access_token, id_token } = (await app('app').refresh(refresh_token, { scope: 'email' })).json;
      expect([access_token, id_token].map((token) => claimsIn(token).phone_number)).toEqual([undefined, undefined]);
    },
  },
  {
    title: 'a client may have its access tokens typed as RFC 9068 says',
    realm: STOCK,
    async check(app) {
      const { access_token, id_token } = await tokensOf(app('typed'));
      expect([access_token, id_token].map((token) => decodeProtectedHeader(token).typ)).toEqual(['at+jwt', 'JWT']);
      expect((await app('typed').userinfo(access_token)).status).toBe(200);
    },
  },
  {
    title: 'a lightweight token leaves its claims and audience to introspection',
    realm: STOCK,
    async check(app) {
      const { access_token: token } = await tokensOf(app('light'));
      const { level, preferred_username, realm_access, 'allowed-origins': origins } = claimsIn(token);
      expect([level, preferred_username, realm_access, origins]).toEqual(['7', undefined, undefined, undefined]);
      expect((await app('app').post('token/introspect', { token })).json).toMatchObject({
        aud: 'app',
        preferred_username: 'ada',
        realm_access: { roles: ['offline_access'] },
        'allowed-origins': ['https://app.test'],
      });
    },
  },
];
