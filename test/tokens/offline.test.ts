import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/config/values.js';
import { grantKind, sessionKind } from '../../src/realms/kinds/sessions.js';
import { openRealms } from '../../src/service/open-realms.js';
import { createLog } from '../../src/telemetry/log.js';
import { click } from '../accounts/fixture.js';
import { appOf, CLIENT, PASSWORD, realmWith } from '../gateway/fixture.js';
import { INVALID_GRANT } from '../identity/acme.js';
import { App, browserFor } from '../support/app.js';
import { skipAhead, startInProcess } from '../support/in-process.js';

const OFFLINE = 'openid offline_access';
const clients = {
  shop: { ...CLIENT, grants: [...CLIENT.grants, 'device_code'] },
  sync: { ...CLIENT, scopes: ['offline_access'] },
};
const realms = {
  acme: realmWith({ clients }),
  bounded: realmWith({ clients, sessions: { max: '1h' } }),
  stated: realmWith({ clients, sessions: { max: '1h', offlineMax: '2d' } }),
  ballast: realmWith({ clients: {}, secondFactor: { required: false } }),
};
const ballast = await startInProcess({ realms });
const { urls } = ballast;
const adminConsole = new App(urls, 'ballast', 'ballast-console', undefined, `${urls.management}/console/`);

function expectOrdinary({ scope, refresh_token, refresh_expires_in }) {
  expect(scope).not.toContain('offline_access');
  expect(decodeJwt(refresh_token).typ).toBe('Refresh');
  expect(refresh_expires_in).toBeGreaterThan(0);
}

test('a client that does not list offline_access gets ordinary tokens, by every grant', async () => {
  const shop = appOf(urls);
  const browser = browserFor(urls);
  await shop.signIn('ada', PASSWORD, {}, browser);
  const { device_code, verification_uri_complete } = (await shop.post('auth/device', { scope: OFFLINE })).json;
  await click(browser, await browser.open(verification_uri_complete), 'Allow');
  const replies = [
    await shop.redeem(await browser.open(shop.authorizationUrl({ scope: OFFLINE }))),
    await shop.passwordGrant('ada', PASSWORD, OFFLINE),
    await shop.post('token', { grant_type: 'urn:ietf:params:oauth:grant-type:device_code', device_code }),
  ];
  for (const { json } of replies) {
    expectOrdinary(json);
    expectOrdinary((await shop.refresh(json.refresh_token, { scope: OFFLINE })).json);
  }
});

test("so does the console, whose tokens end with the operator's logout", async () => {
  const browser = browserFor(urls);
  const tokens = await adminConsole.signIn('ada', PASSWORD, { scope: OFFLINE }, browser);
  expectOrdinary(tokens);
  await browser.open(`${adminConsole.endpoint('logout')}?id_token_hint=${tokens.id_token}`);
  expect(await adminConsole.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
});

test.each([
  ['acme', 20 * DAY, 200],
  ['bounded', 61 * MINUTE, 400],
  ['stated', DAY, 200],
  ['stated', 2 * DAY + HOUR, 400],
])('in the realm %s, an offline token that is %i ms old gets %i', async (realm, age, status) => {
  const sync = appOf(urls, 'sync', realm);
  const { refresh_token } = (await sync.passwordGrant('ada', PASSWORD, OFFLINE)).json;
  expect(decodeJwt(refresh_token).typ).toBe('Offline');
  skipAhead(age);
  expect((await sync.refresh(refresh_token)).status).toBe(status);
});

test.each([
  ['acme', 0],
  ['bounded', HOUR],
  ['stated', 2 * DAY],
])("in the realm %s, an offline token's refresh_expires_in stands for %i ms", async (realm, life) => {
  const { json } = await appOf(urls, 'sync', realm).passwordGrant('ada', PASSWORD, OFFLINE);
  expect(Math.ceil((json.refresh_expires_in * SECOND) / MINUTE) * MINUTE).toBe(life);
});

test('a stated max counts from the login, however late the offline token is asked for', async () => {
  const [sync, browser] = [appOf(urls, 'sync', 'bounded'), browserFor(urls)];
  await sync.signIn('ada', PASSWORD, {}, browser);
  skipAhead(50 * MINUTE);
  const { json } = await sync.redeem(await browser.open(sync.authorizationUrl({ scope: OFFLINE })));
  expect((await sync.refresh(json.refresh_token)).status).toBe(200);
  skipAhead(11 * MINUTE);
  expect(await sync.refresh(json.refresh_token)).toMatchObject(INVALID_GRANT);
});

/** Gives the refresh token of a login as it was stored when `offline_access` was a standard scope. */
async function storedOfflineToken(app: App, realmName: string): Promise<string> {
  const { refresh_token } = await app.signIn('ada', PASSWORD);
  const { sid, ballast: named } = decodeJwt(refresh_token);
  const { file, variables } = ballast.installation;
  const options = { publicUrl: '', duty: 'command', log: createLog('error') } as const;
  const opened = await openRealms(loadConfig(file, 'all', variables).config, variables, options);
  const { store } = await opened.realms.getEnabled(realmName);
  await store.transact(async (transaction) => {
    const [{ start }, { terms }] = [
      await transaction.get(sessionKind, sid),
      await transaction.get(grantKind, named.grant),
    ];
    await transaction.patch(sessionKind, sid, { start: { ...start, offlineFrom: 'an ended login' } });
    await transaction.patch(grantKind, named.grant, {
      terms: { ...terms, scopes: [...terms.scopes, 'offline_access'] },
    });
  });
  await opened.close();
  return refresh_token;
}

test("an offline token from before the scope had to be listed lasts as an ordinary one, but the console's ends", async () => {
  expect(await adminConsole.refresh(await storedOfflineToken(adminConsole, 'ballast'))).toMatchObject(INVALID_GRANT);
  const shop = appOf(urls, 'shop', 'stated');
  const token = await storedOfflineToken(shop, 'stated');
  expect((await shop.refresh(token)).status).toBe(200);
  skipAhead(61 * MINUTE);
  expect(await shop.refresh(token)).toMatchObject(INVALID_GRANT);
});

test('taking the scope from a client ends its offline tokens', async () => {
  const sync = appOf(urls, 'sync');
  const { refresh_token, access_token } = (await sync.passwordGrant('ada', PASSWORD, OFFLINE)).json;
  await ballast.reconfigure({ realms: { ...realms, acme: realmWith({ clients: { ...clients, sync: CLIENT } }) } });
  await expect.poll(async () => (await sync.refresh(refresh_token)).status).toBe(400);
  expect((await sync.userinfo(access_token)).status).toBe(401);
});
