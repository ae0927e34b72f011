import { request } from 'node:http';
import { decodeJwt, generateKeyPair, SignJWT } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { startGateway } from '../gateway/fixture.js';
import { admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { send, serve, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { CUSTOMER, cookieOf, onboard, realmIn, servedAs, TENANT, tenantRoutes, tokenOf } from './fixture.js';

function suite(database: () => Promise<string | undefined>): void {
  const linkCalls: string[] = [];
  let urls: Urls;
  let apart: Urls;

  beforeAll(async () => {
    const gateway = tenantRoutes(await serveEcho());
    ({ urls } = await startInProcess({
      database: await database(),
      templates: { customer: CUSTOMER, partner: CUSTOMER },
      realms: { acme: TENANT, globex: TENANT, other: { ...TENANT, template: 'partner' } },
      gateway,
    }));
    const countingLink = await serve((incoming, response) => {
      const { url = '', method, headers } = incoming;
      linkCalls.push(url);
      const onward = request(urls.management + url, { method, headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode as number, reply.headers)),
      );
      incoming.pipe(onward.on('error', () => response.destroy()));
      response.on('close', () => onward.destroy());
    });
    apart = (await startGateway(countingLink, gateway)).urls;
  });

  test('a new realm is served with no reload, by host and by token, at both gateways', async () => {
    expect(await servedAs(apart, 'initech.app.test', 'none')).toBe('404 unknown_tenant');
    await onboard(urls, 'initech');
    const token = await tokenOf(urls, 'initech');
    for (const at of [urls, apart]) {
      expect(await servedAs(at, 'initech.app.test', token)).toBe('initech');
      expect(await servedAs(at, 'api.test', token)).toBe('initech');
    }
  });

  test.each([
    ['acme', 'globex.app.test', '401 invalid_token'],
    ['other', 'acme.app.test', '401 invalid_token'],
    ['other', 'api.test', '401 invalid_token'],
    ['other', 'other.app.test', '404 unknown_tenant'],
  ])('a token of %s on %s gets %s', async (realm, host, expected) => {
    const token = await tokenOf(urls, realm);
    await servedAs(urls, `${realm}.app.test`, token);
    expect(await servedAs(urls, host, token)).toBe(expected);
  });

  test("a tenant's cookie is worth nothing on another's host, under either name", async () => {
    const cookie = await cookieOf(urls, 'acme');
    const ask = async (host, cookie) => realmIn(await send(urls.gateway, { headers: { host, cookie } }));
    expect(await ask('acme.app.test', cookie)).toBe('acme');
    expect(await ask('globex.app.test', cookie)).toBe('401 signed_out');
    expect(await ask('globex.app.test', cookie.replace('_acme=', '_globex='))).toBe('401 signed_out');
  });

  test('on a host that tenants share, the newest cookie that opens chooses the realm', async () => {
    const [acme, globex] = [await cookieOf(urls, 'acme'), await cookieOf(urls, 'globex')];
    const stale = 'ballast_session_globex=stale';
    for (const [cookie, realm] of [
      [`${acme}; ${globex}`, 'globex'],
      [`${stale}; ${acme}`, 'acme'],
      [`${acme}; ${stale}`, 'acme'],
    ]) {
      expect(realmIn(await send(urls.gateway, { headers: { cookie } }))).toBe(realm);
      expect((await send(`${urls.gateway}/.ballast/me`, { headers: { cookie } })).json.realm).toBe(realm);
    }
  });

  test('made-up hosts, issuers, key ids and cookies cause no call to identity', async () => {
    const claims = decodeJwt(await tokenOf(urls, 'acme'));
    const { privateKey } = await generateKeyPair('ES256');
    linkCalls.length = 0;
    for (let index = 0; index < 20; index++) {
      const forge = (iss) =>
        new SignJWT({ ...claims, iss }).setProtectedHeader({ alg: 'ES256', kid: `key${index}` }).sign(privateKey);
      expect(await servedAs(apart, `made${index}.app.test`, 'none')).toBe('404 unknown_tenant');
      expect(await servedAs(apart, 'api.test', await forge(`${claims.iss}${index}`))).toBe('401 invalid_token');
      expect(await servedAs(apart, 'acme.app.test', await forge(claims.iss))).toBe('401 invalid_token');
      const headers = { cookie: `ballast_session_made${index}=up` };
      expect(realmIn(await send(apart.gateway, { headers }))).toBe('401 signed_out');
    }
    // A gateway reports every few seconds, whatever it is asked.
    expect(linkCalls.filter((call) => call !== '/link/report')).toEqual([]);
  });

  test('a realm stops being served while it is disabled, and once it leaves the template', async () => {
    await onboard(urls, 'leaver');
    const token = await tokenOf(urls, 'leaver');
    for (const [method, body, expected] of [
      ['PATCH', { enabled: false }, '401 realm_disabled'],
      ['PATCH', { enabled: true }, 'leaver'],
      ['PUT', { template: 'partner' }, '404 unknown_tenant'],
      ['PUT', { template: 'customer' }, 'leaver'],
    ] as const) {
      expect((await admin(urls, method, '/realms/leaver', body)).status).toBe(200);
      await expect.poll(() => servedAs(apart, 'leaver.app.test', token)).toBe(expected);
    }
  });

  test('of several calls that make one realm at once, one gets 201', async () => {
    const replies = await Promise.all([1, 2, 3, 4].map(() => admin(urls, 'PUT', '/realms/raced', TENANT)));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 200, 201]);
    expect((await admin(urls, 'GET', '/realms/raced/users')).json.items).toHaveLength(1);
  });

  test('the list of realms is paged by name', async () => {
    const all = (await admin(urls, 'GET', '/realms')).json;
    const first = (await admin(urls, 'GET', '/realms?limit=2')).json;
    const rest = (await admin(urls, 'GET', `/realms?cursor=${first.next}`)).json;
    expect(first.items.map(({ name }) => name)).toEqual(['acme', 'globex']);
    expect({ items: [...first.items, ...rest.items], next: rest.next }).toEqual({ items: all.items, next: null });
  });
}

describe('on SQLite', () => suite(async () => undefined));
describeWith(['postgresql'], 'on PostgreSQL', () => suite(async () => (await Postgres.start()).createDatabase()));
