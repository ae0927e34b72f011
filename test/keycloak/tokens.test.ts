import { createHash, generateKeyPairSync } from 'node:crypto';
import { decodeJwt, decodeProtectedHeader, jwtVerify, SignJWT } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { bearer, send, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { appOf, claimsOf, client, exportFile, PASSWORD, planOf, realm, runImport, SECRET, user } from './exports.js';

const rsa = (modulusLength = 2048) => generateKeyPairSync('rsa', { modulusLength });
const [first, second, third] = [rsa(), rsa(), rsa()];
const curve = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const der = ({ privateKey }, type = 'pkcs1') => privateKey.export({ type, format: 'der' }).toString('base64');
const kidOf = ({ publicKey }) =>
  createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest('base64url');
const provider = (providerId: string, config: object) => ({
  providerId,
  config: Object.fromEntries(Object.entries(config).map(([key, value]) => [key, [String(value)]])),
});
const withKeys = (...providers: object[]) => ({ components: { 'org.keycloak.keys.KeyProvider': providers } });
const mapper = (type: string, config: object) => ({
  protocolMapper: `oidc-${type}-mapper`,
  config: { 'access.token.claim': 'true', ...config },
});

const graph = {
  roles: {
    realm: [
      { name: 'lead', composites: { realm: ['staff'], client: { api: ['write'] } } },
      { name: 'staff', composites: { realm: ['lead'] } },
      { name: 'unheld' },
    ],
    client: { api: [{ name: 'write', composites: { client: { api: ['read'] } } }] },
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
  users: [user('ada', { groups: ['/eng/web~/ui'], clientRoles: { narrow: ['own'] } })],
};

let ballast: InProcess;
let reports: Awaited<ReturnType<typeof runImport>>;

beforeAll(async () => {
  const upstream = await serveEcho();
  const routes = ['keys', 'revoked'].map((name) => ({ path: `/${name}`, upstream, realm: name, clients: ['app'] }));
  ballast = await startInProcess({ realms: { keys: {} }, gateway: { routes } });
  const realms = [
    realm('roles', {
      ...graph,
      clients: [client('app'), client('api'), client('narrow', { fullScopeAllowed: false })],
      scopeMappings: [{ client: 'narrow', roles: ['designer', 'unheld'] }],
      clientScopeMappings: { api: [{ client: 'narrow', roles: ['write'] }] },
    }),
    realm('scopes', {
      ...graph,
      clientScopes: [
        {
          name: 'roles',
          attributes: { 'include.in.token.scope': 'false' },
          protocolMappers: [mapper('usermodel-realm-role', { 'claim.name': 'realm_access.roles' })],
        },
        { name: 'design', protocolMappers: [mapper('audience', { 'included.custom.audience': 'studio' })] },
        { name: 'root', protocolMappers: [mapper('hardcoded-role', { role: 'root' })] },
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
          protocolMappers: [mapper('audience', { 'included.client.audience': 'api' })],
        }),
      ],
    }),
    {
      realm: 'ancient',
      enabled: true,
      privateKey: der(first),
      roles: { application: { app: [{ name: 'admin', composites: { application: { app: ['user'] } } }] } },
      users: [user('ada', { applicationRoles: { app: ['admin'] } })],
      applications: [{ name: 'app', secret: SECRET, directGrantsOnly: true }],
      oauthClients: [{ name: 'partner', secret: SECRET }],
    },
    realm(
      'keys',
      withKeys(
        provider('rsa-generated', { privateKey: der(first), priority: 200, active: false }),
        provider('rsa-enc-generated', { privateKey: der(third), priority: 300 }),
        provider('rsa', { privateKey: der(third), priority: 300, enabled: false }),
        provider('rsa', { privateKey: der(third), priority: 300, algorithm: 'PS256' }),
        provider('rsa', { privateKey: der(rsa(1024)), priority: 300 }),
        provider('rsa', { privateKey: 'AAAA', priority: 300 }),
        provider('rsa', { privateKey: second.privateKey.export({ type: 'pkcs8', format: 'pem' }), priority: 100 }),
      ),
    ),
    realm('curve', {
      defaultSignatureAlgorithm: 'ES256',
      ...withKeys(provider('ecdsa-generated', { ecdsaPrivateKey: der(curve, 'pkcs8'), kid: 'mine' })),
    }),
    realm('passive', withKeys(provider('rsa', { privateKey: der(first), active: false }))),
    realm('revoked', { privateKey: der(first), notBefore: Math.floor(Date.now() / 1000) }),
    realm('limits', {
      accessTokenLifespan: '86400',
      clients: [client('app'), client('bank', { attributes: { 'client.session.idle.timeout': '600' } })],
      bruteForceProtected: true,
      failureFactor: 2,
    }),
  ];
  reports = await runImport(ballast.installation, exportFile(realms));
});

const tokensOf = async (name: string) => (await appOf(ballast.urls, name).passwordGrant('ada', PASSWORD)).json;

test('a token has the roles of nested groups and of composites, cycles included', async () => {
  const claims = await claimsOf(appOf(ballast.urls, 'roles'));
  expect(claims.realm_access).toEqual({ roles: ['designer', 'lead', 'staff'] });
  expect(claims.resource_access).toEqual({ api: { roles: ['read', 'write'] }, narrow: { roles: ['own'] } });
  expect(claims).toMatchObject({ scope: 'openid profile email', preferred_username: 'ada' });
});

test('without full scope, a token has only the mapped roles that the user holds', async () => {
  const claims = await claimsOf(appOf(ballast.urls, 'roles', 'narrow'));
  expect(claims.realm_access).toEqual({ roles: ['designer'] });
  expect(claims.resource_access).toEqual({ api: { roles: ['read', 'write'] }, narrow: { roles: ['own'] } });
});

test('client scopes give what their mappers and role mappings say, and no more', async () => {
  const app = appOf(ballast.urls, 'scopes');
  const plain = await claimsOf(app);
  expect([plain.aud, plain.realm_access, plain.preferred_username]).toEqual(['api', undefined, undefined]);
  expect(await claimsOf(app, 'ada', 'openid roles design root')).toMatchObject({
    scope: 'openid design',
    aud: ['studio', 'api'],
    realm_access: { roles: ['designer'] },
  });
  expect(reports.scopes.items.unknown_scope).toEqual(['profile']);
});

test('a file of the first versions is read under its own names', async () => {
  const { payload } = await jwtVerify((await tokensOf('ancient')).access_token, first.publicKey);
  expect(payload.resource_access).toEqual({ app: { roles: ['admin', 'user'] } });
  const partner = planOf({ oauthClients: [{ name: 'partner' }] }).clients.find(({ id }) => id === 'partner');
  expect(partner.base.consent).toBe(true);
});

test("the active key signs under Keycloak's kid, even in a realm that had a key", async () => {
  const kid = async () => decodeProtectedHeader((await tokensOf('keys')).access_token).kid;
  await expect.poll(kid).toBe(kidOf(second));
  const published = (await send(appOf(ballast.urls, 'keys').endpoint('certs'))).json.keys.map((key) => key.kid);
  expect(published).toContain(kidOf(first));
  expect(published).not.toContain(kidOf(third));
  expect(reports.keys.items.signing_key).toEqual([
    'rsa (neither RS256 nor ES256)',
    'rsa (shorter than 2048 bits)',
    'rsa (the private key is damaged)',
  ]);
  expect((await jwtVerify((await tokensOf('curve')).access_token, curve.publicKey)).protectedHeader.kid).toBe('mine');
  expect(decodeProtectedHeader((await tokensOf('passive')).access_token).kid).not.toBe(kidOf(first));
});

test("Keycloak's own tokens pass the gateway, unless it had revoked some", async () => {
  const statusOf = async (name: string, token: string) =>
    (await send(`${ballast.urls.gateway}/${name}`, { headers: bearer(token) })).status;
  const oldToken = (name: string, sub: string) =>
    new SignJWT({ typ: 'Bearer', azp: 'app', sub, iss: appOf(ballast.urls, name).issuer })
      .setProtectedHeader({ alg: 'RS256', kid: kidOf(first) })
      .setIssuedAt()
      .setExpirationTime('5m')
      .sign(first.privateKey);
  const adaIn = async (name: string) => decodeJwt((await tokensOf(name)).access_token).sub;
  await expect.poll(async () => statusOf('keys', await oldToken('keys', await adaIn('keys')))).toBe(200);
  const leaver = user('leaver', { id: 'leaver-id', enabled: false });
  await runImport(ballast.installation, exportFile(realm('keys', { users: [leaver] })));
  await expect.poll(async () => statusOf('keys', await oldToken('keys', 'leaver-id'))).toBe(401);
  const { access_token } = await tokensOf('revoked');
  await expect.poll(() => statusOf('revoked', access_token)).toBe(200);
  expect(await statusOf('revoked', await oldToken('revoked', await adaIn('revoked')))).toBe(401);
});

test("lifetimes and lock-out are Keycloak's, or stricter", async () => {
  expect(await tokensOf('roles')).toMatchObject({ expires_in: 300, refresh_expires_in: 1800 });
  expect((await tokensOf('limits')).refresh_expires_in).toBe(600);
  expect(reports.limits.items.setting).toEqual([
    'access tokens last 12h',
    'sessions.idle is 10m for the whole realm (the limit of bank)',
    'an account waits 1m after 2 wrong passwords',
  ]);
  for (const guess of ['one', 'two']) await appOf(ballast.urls, 'limits').passwordGrant('ada', guess);
  expect((await tokensOf('limits')).error).toBe('invalid_grant');
});
