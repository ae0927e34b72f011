import { beforeAll, describe, expect, test } from 'vitest';
import { Secret } from '../../src/crypto/secret.js';
import { linkToken } from '../../src/link/contract.js';
import { admin } from '../support/app.js';
import { SECRETS, type Urls } from '../support/command.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { reservePort } from '../support/ports.js';
import {
  ACCESS_TTL,
  accessToken,
  addUser,
  appOf,
  CLIENT,
  outcome,
  realmWith,
  signedInBrowser,
  startGateway,
} from './fixture.js';
import { startWire } from './wire.js';

const LINK = bearer(linkToken(new Secret(SECRETS.BALLAST_GATEWAY_SECRET)));

let ballast: InProcess;
let urls: Urls;
let gateway: { routes: object[] };

const configWith = (acme: object = {}) => ({ realms: { acme: realmWith(acme), globex: realmWith() }, gateway });

beforeAll(async () => {
  const upstream = await serveEcho();
  const route = { upstream, realm: 'acme', clients: ['shop'] };
  gateway = {
    routes: [
      { path: '/', ...route },
      { path: '/name', ...route, account: ['name'] },
      { path: '/none', upstream, auth: 'none' },
    ],
  };
  ballast = await startInProcess(configWith());
  ({ urls } = ballast);
});

/** The first lines of the feed, through `synced`. */
async function readSnapshot(realms: string[]): Promise<string> {
  const headers = { ...LINK, 'content-type': 'application/json' };
  const { body } = await fetch(`${urls.management}/link/feed`, {
    method: 'POST',
    headers,
    body: JSON.stringify({ realms, templates: [] }),
  });
  let snapshot = '';
  for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    snapshot += chunk;
    if (snapshot.includes('"synced"')) break;
  }
  return snapshot;
}

describe("identity's end", () => {
  test.for(['feed', 'redeem', 'renew', 'logout', 'account'])(
    '%s needs the right secret and a valid body',
    async (call) => {
      const status = async (headers: Record<string, string>) =>
        (await send(`${urls.management}/link/${call}`, { json: {}, headers })).status;
      const wrong = [linkToken(new Secret('another-secret-0123456789abcdef-0123')), ...Object.values(SECRETS)];
      for (const headers of [{}, ...wrong.map(bearer)]) expect(await status(headers)).toBe(401);
      expect(await status(LINK)).toBe(400);
    },
  );

  test("the link's token opens nothing else, and renews no app's token", async () => {
    expect((await send(`${urls.management}/api/v1/realms/acme/users`, { headers: LINK })).status).toBe(401);
    const { refresh_token } = await appOf(urls).signIn('ada', realmWith().users[0].password);
    const json = { realm: 'acme', refreshToken: refresh_token };
    expect((await send(`${urls.management}/link/renew`, { json, headers: LINK })).text).toBe('null');
  });

  test('the feed holds only the realms asked for, no private key, and nothing that reads as a line break', async () => {
    for (const enabled of [true, false]) {
      await ballast.reconfigure(configWith({ clients: { shop: CLIENT, 'odd\u2028name': { enabled } } }));
    }
    const snapshot = await readSnapshot(['acme']);
    expect(snapshot).not.toMatch(/globex|"d":|[\u2028\u2029]/);
    const revoked = snapshot.split('\n').find((line) => line.includes('"revoked"')) as string;
    expect(JSON.parse(revoked).revocations).toMatchObject([{ id: 'odd\u2028name' }]);
  });
});

describe("the gateway's end", () => {
  test('warm requests make no call, and those that miss together make one', async () => {
    const wire = await startWire(urls);
    const apart = (await startGateway(wire.url, gateway)).urls.gateway;
    const cookie = (await signedInBrowser(urls)).cookieHeader(apart);
    skipAhead(ACCESS_TTL);
    for (let round = 0; round < 2; round++) {
      await Promise.all(Array.from({ length: 20 }, () => send(`${apart}/name`, { headers: { cookie } })));
    }
    expect(wire.calls).toEqual(['/link/feed', '/link/renew', '/link/account']);
  });

  test('cut off, it serves on what it heard; back, it learns what it missed', async () => {
    const [wire, app] = [await startWire(urls), appOf(urls)];
    const apart = await startGateway(wire.url, gateway);
    const users = [await addUser(urls), await addUser(urls), await addUser(urls, { firstName: 'Old' })];
    const [before, during, renamed] = await Promise.all(users.map(({ username }) => accessToken(app, username)));
    const get = (path: string, token: string) => send(apart.urls.gateway + path, { headers: bearer(token) });
    await get('/name', renamed);
    await admin(urls, 'DELETE', users[0].path);
    await expect.poll(async () => outcome(await get('/', before))).toBe('revoked_token');

    wire.cut();
    await admin(urls, 'DELETE', users[1].path);
    await admin(urls, 'PATCH', users[2].path, { firstName: 'New' });
    await expect.poll(() => JSON.stringify(apart.logLines)).toContain('the feed is down');
    expect([outcome(await get('/', before)), outcome(await get('/', during))]).toEqual(['revoked_token', 200]);
    expect((await get('/name', renamed)).json.headers['x-user-name']).toBe('Old');
    expect(await get('/name', during)).toMatchObject({ status: 503, headers: { 'retry-after': '5' } });
    expect((await send(`${apart.urls.management}/health/ready`)).status).toBe(200);

    wire.isCut = false;
    await expect.poll(async () => (await get('/name', renamed)).json.headers['x-user-name']).toBe('New');
    expect([outcome(await get('/', before)), outcome(await get('/', during))]).toEqual([
      'revoked_token',
      'revoked_token',
    ]);
  });

  test('an outage during a renewal is a 503 that keeps the cookie', async () => {
    const wire = await startWire(urls);
    const apart = (await startGateway(wire.url, gateway)).urls.gateway;
    const headers = { cookie: (await signedInBrowser(urls)).cookieHeader(apart) };
    wire.cut();
    expect(outcome(await send(apart, { headers }))).toBe(200);
    skipAhead(ACCESS_TTL);
    const reply = await send(apart, { headers });
    expect([outcome(reply), reply.headers['set-cookie']]).toEqual(['identity_unavailable', undefined]);
    wire.isCut = false;
    expect(outcome(await send(apart, { headers }))).toBe(200);
  });

  test('it moves on to another node when one fails', async () => {
    const [dead, first] = [`http://127.0.0.1:${await reservePort()}`, await startWire(urls)];
    const apart = (await startGateway([dead, first.url, urls.management], gateway)).urls.gateway;
    const [user, app] = [await addUser(urls), appOf(urls)];
    const headers = bearer(await accessToken(app, user.username));
    first.cut();
    expect(outcome(await send(`${apart}/name`, { headers }))).toBe(200);
    await admin(urls, 'DELETE', user.path);
    await expect.poll(async () => outcome(await send(apart, { headers }))).toBe('revoked_token');
  });

  test('with its secret refused, it serves only open routes and says why', async () => {
    const apart = await startGateway(await serve((_, response) => response.writeHead(401).end()), gateway);
    expect(outcome(await send(apart.urls.gateway))).toBe('not_ready');
    expect(outcome(await send(`${apart.urls.gateway}/none`))).toBe(200);
    expect(JSON.stringify(apart.logLines)).toContain('BALLAST_GATEWAY_SECRET must be the same');
  });

  test("a realm's keys are not used before all of its revocations have arrived", async () => {
    const facts = (await readSnapshot(['acme'])).split('\n').find((line) => line.includes('"facts"'));
    const apart = await startGateway(await serve((_, response) => response.end(`${facts}\n`)), gateway);
    expect(outcome(await send(apart.urls.gateway, { headers: bearer(await accessToken(appOf(urls))) }))).toBe(
      'not_ready',
    );
  });

  test('a reload may add a realm', async () => {
    const apart = await startGateway(urls.management, gateway);
    const routes = [...gateway.routes, { ...gateway.routes[0], path: '/globex', realm: 'globex' }];
    await apart.reconfigure({ gateway: { identity: urls.management, routes } });
    const headers = bearer(await accessToken(appOf(urls, 'shop', 'globex')));
    await expect.poll(async () => outcome(await send(`${apart.urls.gateway}/globex`, { headers }))).toBe(200);
  });
});
