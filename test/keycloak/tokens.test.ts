import { createHash, generateKeyPairSync } from 'node:crypto';
import { decodeJwt, decodeProtectedHeader, jwtVerify, SignJWT } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { bearer, send, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { appOf, client, exportFile, PASSWORD, planOf, realm, runImport, SECRET, user } from './exports.js';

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

let ballast: InProcess;
let reports: Awaited<ReturnType<typeof runImport>>;

beforeAll(async () => {
  const upstream = await serveEcho();
  const routes = ['keys', 'revoked'].map((name) => ({ path: `/${name}`, upstream, realm: name, clients: ['app'] }));
  ballast = await startInProcess({ realms: { keys: {} }, gateway: { routes } });
  const realms = [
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
  expect((await tokensOf('limits')).refresh_expires_in).toBe(600);
  expect(reports.limits.items.setting).toEqual([
    'sessions.idle is 10m for the whole realm (the limit of bank)',
    'an account waits 1m after 2 wrong passwords',
  ]);
  for (const guess of ['one', 'two']) await appOf(ballast.urls, 'limits').passwordGrant('ada', guess);
  expect((await tokensOf('limits')).error).toBe('invalid_grant');
});
