import { beforeAll, expect, test } from 'vitest';
import { accessToken, addUser, appOf, outcome, PASSWORD, realmWith } from '../gateway/fixture.js';
import { admin } from '../support/app.js';
import { Installation } from '../support/command.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { hangUp } from './signals.js';

describeWith(['postgresql'], 'a start while the database is down', () => {
  let server: Postgres;
  let routes: object[];
  beforeAll(async () => {
    server = await Postgres.start();
    const upstream = await serveEcho();
    routes = [
      { path: '/public', upstream, auth: 'none' },
      { path: '/private', upstream, realm: 'acme', clients: ['shop'] },
    ];
  });

  test('serves on the saved state, takes a reload and the battery, and identity joins later', async () => {
    const config = { database: await server.createDatabase(), realms: { acme: realmWith() }, gateway: { routes } };
    const installation = await Installation.create(config);
    const { urls } = installation;
    const shop = appOf(urls);
    const visit = async (path: string, token?: string) =>
      outcome(await send(urls.gateway + path, { headers: token ? bearer(token) : {} }));
    const readiness = async (query: string) => (await send(`${urls.management}/health/ready${query}`)).status;
    const first = await installation.start();
    const leaver = await addUser(urls);
    const [kept, revoked] = [await accessToken(shop), await accessToken(shop, leaver.username)];
    await admin(urls, 'PATCH', leaver.path, { enabled: false });
    await expect.poll(() => visit('/private', revoked)).toBe('revoked_token');
    await first.stop();
    await server.crash();

    const program = await installation.start();
    expect([await visit('/public'), await visit('/private', kept)]).toEqual([200, 200]);
    expect(await visit('/private', revoked)).toBe('revoked_token');
    expect([await readiness(''), await readiness('?role=identity')]).toEqual([200, 503]);
    expect((await shop.passwordGrant('ada', PASSWORD)).status).toBe(503);
    expect((await admin(urls, 'PUT', '/battery', {})).json).toMatchObject({ on: true });
    expect((await admin(urls, 'GET', '/status')).json.troubles[0]).toMatchObject({ code: 'database_down' });

    installation.configure({
      ...config,
      realms: { acme: realmWith(), globex: realmWith() },
      gateway: { routes: [...routes, { ...routes[0], path: '/sorry' }] },
    });
    expect(await hangUp(program)).not.toContain('not reloaded');
    expect(await visit('/sorry')).toBe(200);

    await server.resume();
    await expect
      .poll(async () => (await appOf(urls, 'shop', 'globex').passwordGrant('ada', PASSWORD)).status)
      .toBe(200);
    expect(await visit('/private', await accessToken(shop))).toBe(200);
    expect(await visit('/private', revoked)).toBe('revoked_token');
    expect(await readiness('?role=all')).toBe(200);
    expect((await admin(urls, 'GET', '/battery')).json).toMatchObject({ on: true });
    await program.stop();
  });

  test('sets up a new database once it answers, also with identity alone', async () => {
    const database = await server.createDatabase();
    await server.crash();
    const installation = await Installation.create({ database, realms: { acme: realmWith() } });
    const program = await installation.start('--role', 'identity');
    await server.resume();
    await expect.poll(async () => (await appOf(installation.urls).passwordGrant('ada', PASSWORD)).status).toBe(200);
    await program.stop();
  });

  test('is not mistaken for one that the database refuses', async () => {
    const database = (await server.createDatabase()).replace('ballast@', 'stranger@');
    const installation = await Installation.create({
      database,
      realms: { acme: {} },
      gateway: { routes: [routes[0]] },
    });
    expect(await installation.run(['start'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('role "stranger" does not exist'),
    });
  });
});
