import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { syncBuiltinESMExports } from 'node:module';
import { beforeAll, expect, test, vi } from 'vitest';
import { mayReach } from '../../src/outbound/address-guard.js';
import { PASSWORD, usersNamed } from '../identity/acme.js';
import { App, admin, CALLBACK } from '../support/app.js';
import { atEnd } from '../support/cleanup.js';
import { bearer } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { reservePort } from '../support/ports.js';

const [INSIDE, ALLOWED] = ['127.0.0.1', '127.0.0.2'];
const SECRET = 'secret-of-a-service-account';
const REFUSED = { code: 'address_not_allowed', detail: expect.not.stringContaining(INSIDE) };

/** The fake resolver's zone. Both addresses are this test's own servers. */
const zone = {
  'inside.test': [INSIDE],
  'both.test': [INSIDE, ALLOWED],
  'turncoat.test': [ALLOWED],
  localhost: [INSIDE],
  // It has no address yet when an admin enters it.
  'later.test': undefined as string[] | undefined,
};
const connections = { [INSIDE]: 0, [ALLOWED]: 0 };

let ballast: InProcess;
let port: number;
let token: string;

beforeAll(async () => {
  const resolver = vi
    .spyOn(dns.promises, 'lookup')
    .mockImplementation(async (name) => zone[name].map((address) => ({ address, family: 4 })));
  syncBuiltinESMExports();
  atEnd(() => {
    resolver.mockRestore();
    syncBuiltinESMExports();
  });
  port = await reservePort();
  for (const address of [INSIDE, ALLOWED]) {
    const server = createServer((_request, response) =>
      response.setHeader('connection', 'close').end('{"authenticated": false}'),
    );
    await once(server.on('connection', () => connections[address]++).listen(port, address), 'listening');
    atEnd(() => server.close().closeAllConnections());
  }
  const tokens = { algorithm: 'ES256' };
  const tenant = { secret: SECRET, grants: ['client_credentials'], serviceAccountRoles: ['admin/acme'] };
  ballast = await startInProcess({
    realms: {
      acme: { tokens, outbound: { allow: [ALLOWED] }, users: usersNamed('ada') },
      ballast: { tokens, roles: ['admin/acme'], clients: { tenant } },
    },
  });
  const app = new App(ballast.urls, 'ballast', 'tenant', SECRET);
  token = (await app.post('token', { grant_type: 'client_credentials' })).json.access_token;
});

const asAdmin = (method: string, path: string, json?: unknown) =>
  admin(ballast.urls, method, `/realms/acme${path}`, json, bearer(token));
const delegateAt = (host: string) => ({ type: 'http', endpoints: [`http://${host}:${port}/`], allowPlaintext: true });

async function tryOut(path: string, server: object) {
  expect((await asAdmin('PUT', path, server)).json.settings.publicOnly).toBe(true);
  return (await asAdmin('POST', `${path}/test`)).json.endpoints[0];
}

/** An admin cannot save it. The guard must hold all the same, since a name or `outbound.allow` may change later. */
async function tryBlocked(path: string, server: object) {
  expect((await asAdmin('PUT', path, server)).json).toMatchObject(REFUSED);
  await admin(ballast.urls, 'PUT', `/realms/acme${path}`, { ...server, publicOnly: true });
  const [finding] = (await asAdmin('POST', `${path}/test`)).json.endpoints;
  await asAdmin('DELETE', path);
  return finding;
}

test('only public addresses pass, however they are written', () => {
  const closed = `0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 192.168.0.1 198.18.0.1 224.0.0.1
    255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fc00::1 fe80::1 ff02::1`;
  expect(closed.split(/\s+/).filter((address) => mayReach(address, []))).toEqual([]);
  expect(['11.0.0.1', '::ffff:11.0.0.1', '2a00::1'].every((address) => mayReach(address, []))).toBe(true);
  expect(['10.1.2.3', '10.2.0.0'].map((address) => mayReach(address, ['fc00::/7', '10.1.0.0/16']))).toEqual([
    true,
    false,
  ]);
});

test.each([INSIDE, '2130706433', '0x7f.1', '[::ffff:127.0.0.1]', 'localhost', 'inside.test'])(
  "an admin's delegate at %s is never connected to",
  async (host) => {
    const finding = await tryBlocked('/delegate', delegateAt(host));
    expect(finding).toMatchObject({ ok: false, stage: 'blocked', message: expect.not.stringContaining(INSIDE) });
    expect(connections[INSIDE]).toBe(0);
  },
);

test('nor is a directory or an identity provider there', async () => {
  for (const host of [INSIDE, 'inside.test']) {
    const bind = { bindDn: 'cn=a', bindPassword: 'b', baseDn: 'dc=test', allowPlaintext: true };
    const ldap = { type: 'ldap', endpoints: [`ldap://${host}:${port}`], ...bind };
    const oidc = { type: 'oidc', issuer: `https://${host}:${port}`, clientId: 'a' };
    expect(await tryBlocked('/delegate', ldap)).toMatchObject({ stage: 'blocked' });
    expect(await tryBlocked('/identity-providers/a', oidc)).toMatchObject({ stage: 'blocked' });
    const saml = { type: 'saml', metadataUrl: oidc.issuer };
    expect(await tryBlocked('/identity-providers/a', saml)).toMatchObject({ stage: 'blocked' });
  }
  expect(connections[INSIDE]).toBe(0);
});

test("nor is a client's logout address or a webhook, even if an operator made that client", async () => {
  const url = `https://later.test:${port}/`;
  await admin(ballast.urls, 'POST', '/realms/acme/clients', { id: 'app', redirectUris: [CALLBACK] });
  expect((await asAdmin('PATCH', '/clients/app', { name: 'App' })).json.publicOnly).toBeUndefined();
  expect((await asAdmin('PATCH', '/clients/app', { backchannelLogoutUrl: url })).json.publicOnly).toBe(true);
  await asAdmin('PUT', '/webhooks/siem', { url, secret: `whsec_${'a'.repeat(32)}` });
  zone['later.test'] = [INSIDE];
  await new App(ballast.urls, 'acme', 'app').signIn('ada', PASSWORD);
  await asAdmin('DELETE', `/users/${(await asAdmin('GET', '/users')).json.items[0].id}/sessions`);

  const blocked = async () => {
    const lists = await Promise.all(
      ['dead', 'retrying'].map((state) => admin(ballast.urls, 'GET', `/jobs?state=${state}`)),
    );
    const jobs = lists
      .flatMap(({ json }) => json.items)
      .filter(({ lastError }) => lastError.includes('outbound.allow'));
    return new Set(jobs.map(({ type }) => type)).size;
  };
  await expect.poll(blocked).toBe(2);
  await asAdmin('DELETE', '/webhooks/siem');
  expect(connections[INSIDE]).toBe(0);
});

test('of the addresses behind a name, the socket gets only those that are allowed, each time anew', async () => {
  expect(await tryOut('/delegate', delegateAt('both.test'))).toMatchObject({ ok: true });
  expect(await tryOut('/delegate', delegateAt('turncoat.test'))).toMatchObject({ ok: true });
  await asAdmin('POST', '/clients', { id: 'script', grants: ['password'] });
  const signIn = async () =>
    (await new App(ballast.urls, 'acme', 'script').passwordGrant(crypto.randomUUID(), 'x')).status;
  expect(await signIn()).toBe(400);
  zone['turncoat.test'] = [INSIDE];
  await expect.poll(signIn, { interval: 500 }).toBe(503);
  expect(connections[INSIDE]).toBe(0);
});

test("an operator's address is trusted", async () => {
  await admin(ballast.urls, 'PUT', '/realms/acme/delegate', delegateAt('inside.test'));
  expect((await asAdmin('POST', '/delegate/test')).json.ok).toBe(true);
  expect(connections[INSIDE]).toBeGreaterThan(0);
});
