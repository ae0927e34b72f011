import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { App, admin, browserFor, CALLBACK } from './support/app.js';
import { Installation, SECRETS } from './support/command.js';
import { bearer, send, serveEcho } from './support/http.js';
import { describeWith } from './support/needs.js';
import { Postgres } from './support/postgres.js';
import { Relay } from './support/relay.js';

const PASSWORD = 'correct horse battery';

async function configFor(database?: string) {
  const upstream = await serveEcho();
  const route = { upstream, realm: 'acme', clients: ['shop', 'mobile'] };
  return {
    database,
    realms: {
      acme: {
        users: ['ada', 'bob'].map((username) => ({ username, email: `${username}@acme.test`, password: PASSWORD })),
        clients: {
          shop: {
            secret: 'shop-secret',
            redirectUris: [CALLBACK],
            grants: ['authorization_code', 'refresh_token', 'password'],
          },
          mobile: { redirectUris: [CALLBACK] },
        },
      },
    },
    gateway: {
      routes: [
        { path: '/', ...route, whenSignedOut: 'redirect' },
        { path: '/profile', ...route, account: ['email'] },
      ],
    },
  };
}

/** It ends with the test. Otherwise a dozen idle processes would go on polling. */
async function start(installation: Installation, ...args: string[]) {
  const program = await installation.start(...args);
  onTestFinished(() => program.stop('SIGKILL'));
  return program;
}

function mainJob(newDatabase: () => Promise<string | undefined>) {
  test('a user signs in, passes the gateway and is locked out by the command', async () => {
    const installation = await Installation.create(await configFor(await newDatabase()));
    const { urls } = installation;
    await start(installation);
    const [ada, bob] = [browserFor(urls), browserFor(urls)];
    const page = await ada.signIn(`${urls.gateway}/orders?page=2`, 'ada', PASSWORD);
    await bob.signIn(urls.gateway, 'bob', PASSWORD);
    expect(page.json).toMatchObject({ url: '/orders?page=2', headers: { 'x-user-realm': 'acme' } });

    expect(await installation.run(['revoke', '--realm', 'acme', '--user', 'Ada'])).toMatchObject({
      code: 0,
      stdout: 'Ended every session of ada in acme.\n',
    });
    await expect.poll(async () => (await ada.request(`${urls.gateway}/profile`)).status).toBe(401);
    expect((await ada.open(urls.gateway)).text).toContain('name="password"');
    expect((await bob.request(`${urls.gateway}/profile`)).status).toBe(200);
    expect((await ada.signIn(urls.gateway, 'ada', PASSWORD)).json.url).toBe('/');
  });

  test('kill -9 signs nobody out, and brings no revoked token back', async () => {
    const installation = await Installation.create(await configFor(await newDatabase()));
    const { urls } = installation;
    const first = await start(installation);
    const [shop, mobile] = [new App(urls, 'acme', 'shop', 'shop-secret'), new App(urls, 'acme', 'mobile')];
    const browser = browserFor(urls);
    const shopTokens = await shop.signIn('ada', PASSWORD, {}, browser);
    const mobileTokens = (await mobile.redeem(await browser.open(mobile.authorizationUrl()))).json;
    await browser.open(urls.gateway);
    const revoked = await shop.signIn('bob', PASSWORD);
    await shop.post('logout', { refresh_token: revoked.refresh_token });

    await first.stop('SIGKILL');
    await start(installation);

    expect((await browser.request(urls.gateway)).status).toBe(200);
    expect((await send(urls.gateway, { headers: bearer(shopTokens.access_token) })).status).toBe(200);
    expect((await shop.refresh(shopTokens.refresh_token)).status).toBe(200);
    expect((await mobile.refresh(mobileTokens.refresh_token)).status).toBe(200);
    expect((await send(urls.gateway, { headers: bearer(revoked.access_token) })).status).toBe(401);
  });

  test('gateways that run apart, with only their own secret, all hear of a revocation', async () => {
    const config = await configFor(await newDatabase());
    const identity = await Installation.create(config);
    const gatewayConfig = {
      ...config,
      database: '${ONLY_IDENTITY_KNOWS}',
      gateway: { ...config.gateway, identity: identity.urls.management },
    };
    const onlyItsSecret = { BALLAST_GATEWAY_SECRET: SECRETS.BALLAST_GATEWAY_SECRET };
    const gateways = await Promise.all([1, 2].map(() => Installation.create(gatewayConfig, onlyItsSecret)));
    await Promise.all(gateways.map((gateway) => start(gateway, '--role', 'gateway')));
    const statuses = (url: (urls: typeof identity.urls) => string, token = '') =>
      Promise.all(gateways.map(async ({ urls }) => (await send(url(urls), { headers: bearer(token) })).status));
    expect(await statuses((urls) => `${urls.management}/health/ready`)).toEqual([503, 503]);
    expect(await statuses((urls) => urls.gateway)).toEqual([503, 503]);

    await start(identity, '--role', 'identity');
    const { access_token } = await new App(identity.urls, 'acme', 'mobile').signIn('ada', PASSWORD);
    await expect.poll(() => statuses((urls) => urls.gateway, access_token)).toEqual([200, 200]);
    const browser = browserFor({ ...identity.urls, gateway: gateways[0].urls.gateway });
    await browser.signIn(gateways[0].urls.gateway, 'ada', PASSWORD);
    expect((await browser.request(gateways[1].urls.gateway)).status).toBe(200);

    const [ada] = (await admin(identity.urls, 'GET', '/realms/acme/users?username=ada')).json.items;
    await admin(identity.urls, 'PATCH', `/realms/acme/users/${ada.id}`, { enabled: false });
    await expect.poll(() => statuses((urls) => urls.gateway, access_token)).toEqual([401, 401]);
    expect((await browser.request(`${gateways[1].urls.gateway}/profile`)).status).toBe(401);
  });
}

describe('on SQLite', () => mainJob(async () => undefined));

describeWith(['postgresql'], 'on PostgreSQL', () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await Postgres.start();
  });

  mainJob(() => postgres.createDatabase());

  test('with the database down, logins get 503 and tokens still pass; then all recovers', async () => {
    const installation = await Installation.create(await configFor(await postgres.createDatabase()));
    const { urls } = installation;
    await start(installation);
    const shop = new App(urls, 'acme', 'shop', 'shop-secret');
    const [ada, bob] = [await shop.signIn('ada', PASSWORD), await shop.signIn('bob', PASSWORD)];
    const through = (path: string, tokens) => send(urls.gateway + path, { headers: bearer(tokens.access_token) });
    await through('/profile', ada);

    await postgres.crash();
    const outage = { status: 503, headers: { 'retry-after': '5' }, json: { error: 'temporarily_unavailable' } };
    expect(await shop.passwordGrant('ada', PASSWORD)).toMatchObject(outage);
    expect(await shop.refresh(ada.refresh_token)).toMatchObject(outage);
    expect(await shop.userinfo(ada.access_token)).toMatchObject(outage);
    const page = await browserFor(urls).signIn(urls.gateway, 'ada', PASSWORD);
    expect(page.status).toBe(503);
    expect(page.text).toContain('value="ada"');
    expect((await through('/', bob)).status).toBe(200);
    expect((await through('/profile', ada)).json.headers['x-user-email']).toBe('ada@acme.test');
    expect((await through('/profile', bob)).json).toMatchObject({ status: 503, code: 'identity_unavailable' });
    expect((await send(shop.endpoint('certs'))).status).toBe(200);
    expect((await send(`${urls.management}/health/live`)).status).toBe(200);
    expect((await send(`${urls.management}/health/ready`)).status).toBe(200);
    expect((await send(`${urls.management}/health/ready?role=all`)).status).toBe(503);
    expect((await send(`${urls.management}/health/ready?role=gateway`)).status).toBe(200);

    await postgres.resume();
    await expect.poll(async () => (await shop.refresh(ada.refresh_token)).status).toBe(200);
    expect((await shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
    expect((await installation.run(['revoke', '--realm', 'acme', '--all'])).code).toBe(0);
    await expect.poll(async () => (await through('/', bob)).status).toBe(401);
  });

  test('a gateway leaves an identity node that has lost its database, and so still hears of revocations', async () => {
    const config = { ...(await configFor(await postgres.createDatabase())), publicUrl: 'https://login.test' };
    const relay = await Relay.start(postgres.port);
    const cutOff = await Installation.create({
      ...config,
      database: relay.inFrontOf(config.database),
    });
    const healthy = await Installation.create(config);
    const identity = [cutOff.urls.management, healthy.urls.management];
    const gateway = await Installation.create({ gateway: { ...config.gateway, identity } });
    await Promise.all([cutOff, healthy].map((node) => start(node, '--role', 'identity')));
    await start(gateway, '--role', 'gateway');
    const shop = new App(healthy.urls, 'acme', 'shop', 'shop-secret');
    const { access_token } = (await shop.passwordGrant('ada', PASSWORD)).json;
    const status = async () => (await send(gateway.urls.gateway, { headers: bearer(access_token) })).status;
    expect(await status()).toBe(200);

    relay.cut();
    await healthy.run(['revoke', '--realm', 'acme', '--user', 'ada']);
    await expect.poll(status).toBe(401);
  });
});
