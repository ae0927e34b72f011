import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { expect, onTestFinished, test } from 'vitest';
import { Authenticator, claimsAfter, NEW_PASSWORD, titleOf } from '../accounts/fixture.js';
import { apiKey } from '../api-management/fixture.js';
import { configFor, rowsIn, succeed } from '../backup/fixture.js';
import { checkPassword, passwordServer } from '../delegation/tenant.js';
import { startMock } from '../federation/outside-provider.js';
import { outcome } from '../gateway/fixture.js';
import { appsOf, INVALID_GRANT, PASSWORD } from '../identity/acme.js';
import * as keycloak from '../keycloak/exports.js';
import { Directory } from '../scim/directory.js';
import { App, admin } from '../support/app.js';
import { temporaryFolder } from '../support/cleanup.js';
import { Installation, SECRETS } from '../support/command.js';
import { newSqliteDatabase, onEachEngine, type TestDatabase } from '../support/databases.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { MailServer } from '../support/mail-server.js';
import { reservePort } from '../support/ports.js';
import {
  heldFor,
  LOGIN,
  loadReleased,
  PublicBrowser,
  releasedConfig,
  releasedFile,
  SHOP,
  travelTo,
} from './released.js';
import { FILE } from './released-setups.js';

const MINUTE = 60_000;
const DEVICE_GRANT = 'urn:ietf:params:oauth:grant-type:device_code';

/** Starts on the released data, a minute after the release stopped. */
async function upgrade(database: TestDatabase) {
  const held = heldFor(database);
  const [mail, provider] = [await MailServer.start(), await startMock()];
  const deliveries: unknown[] = [];
  const config = releasedConfig({
    mail: mail.url,
    provider: provider.url,
    webhook: await serve((request, response) => response.end(String(deliveries.push(request.headers['webhook-id'])))),
    passwords: (await passwordServer(checkPassword(() => ({ id: 'd-1', email: 'dana@globex.test' })))).url,
    legacy: await serve((_, response) => response.end(JSON.stringify({ id: 'old-1', username: 'olga' }))),
    service: await serveEcho(),
  });
  await loadReleased(database);
  travelTo(held.at + MINUTE);
  const { urls, stop } = await startInProcess({ ...config, ...configFor(database) });
  onTestFinished(stop);
  const browser = (name?: string) => {
    const opened = new PublicBrowser(urls, [provider.url]);
    for (const [key, cookie] of held.cookies[name] ?? []) opened.cookies.set(key, cookie);
    return opened;
  };
  return { held, urls, mail, provider, deliveries, browser, ...appsOf(urls) };
}

type Upgraded = Awaited<ReturnType<typeof upgrade>>;

const loginUrl = (app: App, fields = {}) => app.authorizationUrl(fields).replace(app.urls.identity, LOGIN);

async function expectSameRecords({ held, urls }: Upgraded): Promise<void> {
  for (const [path, items] of Object.entries<object[]>(held.replies)) {
    const expected = items.map((item) => expect.objectContaining(item));
    expect((await admin(urls, 'GET', path)).json.items, path).toEqual(expect.arrayContaining(expected));
  }
  const directory = new Directory(urls, 'acme', held.scim.token);
  expect((await directory.get(`/Users/${held.scim.user.id}`)).json).toMatchObject(held.scim.user);
  expect((await directory.get(`/Groups/${held.scim.group.id}`)).json).toMatchObject(held.scim.group);
}

async function expectSessionsGoOn({ held, urls, browser, shop, mobile }: Upgraded): Promise<void> {
  const userAt = async (name: string) => (await browser(name).open(`${SHOP}/`)).json?.headers['x-user-username'];
  expect([await userAt('ada'), await userAt('olga')]).toEqual(['ada', 'olga']);
  expect((await send(`${urls.gateway}/api`, { headers: bearer(held.web.access_token) })).status).toBe(200);
  expect((await send(`${urls.gateway}/machines`, { headers: apiKey(held.apiKey) })).status).toBe(200);

  const { access_token } = (await shop.refresh(held.web.refresh_token)).json;
  expect(decodeProtectedHeader(access_token).kid).toBe(decodeProtectedHeader(held.web.access_token).kid);
  expect(decodeJwt(access_token)).toMatchObject({ sub: held.ids.ada, realm_access: { roles: ['staff'] } });
  const partner = new App(urls, 'acme', 'partner', 'secret-of-the-partner');
  const replies = {
    rotated: await mobile.refresh(held.rotated),
    offline: await shop.refresh(held.offline),
    brokered: await shop.refresh(held.brokered),
    consented: await partner.refresh(held.consented),
    delegated: await appsOf(urls, 'globex').shop.refresh(held.delegated),
    device: await new App(urls, 'acme', 'tv').post('token', { grant_type: DEVICE_GRANT, device_code: held.deviceCode }),
    silentLogin: await partner.redeem(await browser('ada').open(loginUrl(partner, { prompt: 'none' }))),
  };
  for (const [name, { status }] of Object.entries(replies)) expect(status, name).toBe(200);
}

async function expectRevocationsHold({ held, urls, shop, mobile }: Upgraded): Promise<void> {
  for (const { access_token, refresh_token } of [held.disabled, held.signedOut]) {
    expect(outcome(await send(`${urls.gateway}/api`, { headers: bearer(access_token) }))).toBe('revoked_token');
    expect(await shop.refresh(refresh_token)).toMatchObject(INVALID_GRANT);
  }
  expect(await mobile.refresh(held.spent)).toMatchObject(INVALID_GRANT);
  for (const username of ['dave', 'gone', 'bob', 'cleo'])
    expect(await shop.passwordGrant(username, PASSWORD), username).toMatchObject(INVALID_GRANT);
}

async function expectCredentialsWork({ held, urls, provider, browser, shop }: Upgraded): Promise<void> {
  expect((await shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
  expect((await appsOf(urls, 'initech').shop.passwordGrant('ada', PASSWORD)).status).toBe(200);
  expect(await keycloak.claimsOf(keycloak.appOf(urls, 'moved'))).toMatchObject({ realm_access: { roles: ['pilot'] } });

  const bob = browser();
  const code = new Authenticator(held.totpKey).code();
  const atApp = await bob.submit(await bob.signIn(loginUrl(shop), 'bob', PASSWORD), { code });
  expect(await claimsAfter(shop, atApp)).toMatchObject({ sub: held.ids.bob, acr: '2' });

  provider.reset({ claims: { sub: 'corp-7', preferred_username: 'nina' } });
  const nina = await claimsAfter(shop, await browser().open(loginUrl(shop, { kc_idp_hint: 'corp' })));
  expect(nina.sub).toBe(held.replies['/realms/acme/users'].find(({ email }) => email === 'nina@corp.test').id);

  const fred = browser();
  const form = await fred.submit(await fred.open(held.resetLink));
  expect(titleOf(await fred.submit(form, { password: NEW_PASSWORD }))).not.toBe(titleOf(form));
  expect((await shop.passwordGrant('fred', NEW_PASSWORD)).status).toBe(200);
}

async function expectJobsRun({ mail, deliveries, browser }: Upgraded): Promise<void> {
  const invitation = await browser().open((await mail.next('ivy@acme.test')).link);
  expect(invitation.status).toBe(200);
  await expect.poll(() => new Set(deliveries).size).toBe(2);
}

onEachEngine((newDatabase) => {
  test('a database that the release of format 2 wrote opens whole, and signs nobody out or in', async () => {
    const upgraded = await upgrade(await newDatabase());
    await expectSameRecords(upgraded);
    await expectSessionsGoOn(upgraded);
    await expectRevocationsHold(upgraded);
    await expectCredentialsWork(upgraded);
    await expectJobsRun(upgraded);
  });

  test('a backup that the release of format 2 wrote restores every row', async () => {
    const [source, target] = [newSqliteDatabase(), await newDatabase()];
    await loadReleased(source);
    const installation = await Installation.create(configFor(target));
    writeFileSync(join(installation.folder, 'released'), releasedFile('sqlite.backup'));
    await succeed(installation, ['restore', 'released', '--keep-sessions']);
    await source.open(SECRETS.BALLAST_SECRET);
    expect(await rowsIn(target)).toEqual(await rowsIn(source));
  });
});

test("a provider's default that the release stored is no difference from a file that leaves it out", async () => {
  const database = newSqliteDatabase();
  writeFileSync(database.location.sqlite, releasedFile('setups.db'));
  await database.open(SECRETS.BALLAST_SECRET);
  const file = JSON.parse(JSON.stringify(FILE, (key, value) => (key === 'createUsers' ? undefined : value)));
  const installation = await Installation.create({ ...file, ...configFor(database) });
  expect((await installation.run(['apply', '--dry-run'])).stdout).toContain('Nothing to change.');
});

test('a gateway serves on the state file that the release of format 2 wrote, while identity is down', async () => {
  const held = heldFor({ location: { sqlite: '' } });
  const [dataDir, port] = [temporaryFolder(), await reservePort()];
  const file = join(dataDir, `gateway-${port}.state`);
  writeFileSync(file, releasedFile('sqlite.state'));
  utimesSync(file, new Date(held.at), new Date(held.at));
  travelTo(held.at + MINUTE);
  const routes = [{ path: '/', upstream: await serveEcho(), realm: 'acme', clients: ['shop'] }];
  const gateway = { identity: `http://127.0.0.1:${await reservePort()}`, routes };
  await startInProcess({ dataDir, listen: { gateway: `127.0.0.1:${port}` }, gateway }, 'gateway');
  const show = async ({ access_token }) =>
    outcome(await send(`http://127.0.0.1:${port}`, { headers: bearer(access_token) }));
  expect([await show(held.web), await show(held.disabled)]).toEqual([200, 'revoked_token']);
});
