import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { issuerOf, liveSessions, PASSWORD, startAcme } from '../../clients/acme.js';
import { App, admin } from '../../support/app.js';
import type { Urls } from '../../support/command.js';
import { bearer, send } from '../../support/http.js';
import { PlainBrowser } from '../../support/plain-browser.js';
import { reservePort } from '../../support/ports.js';
import { isListening, Program } from '../../support/processes.js';
import { installed } from '../support/installed.js';

/** Its signs must survive the form encoding inside HTTP Basic (RFC 6749, section 2.3.1). */
const SECRET = 'spring+secret/with:signs=';

let urls: Urls;
let site: string;

async function startShop(port: number): Promise<void> {
  const issuerUri = issuerOf(urls);
  const oauth2 = {
    client: {
      registration: { acme: { clientId: 'shop', clientSecret: SECRET, scope: 'openid,profile' } },
      provider: { acme: { issuerUri, userNameAttribute: 'preferred_username' } },
    },
    resourceserver: {
      jwt: {
        issuerUri,
        audiences: 'orders',
        principalClaimName: 'preferred_username',
        authoritiesClaimExpressions: "['realm_access']['roles']",
        authorityPrefix: 'ROLE_',
      },
    },
  };
  const properties = { server: { address: '127.0.0.1', port }, spring: { security: { oauth2 } } };
  const classPath = `${installed('spring', 'classes')}:${installed('spring', 'lib')}/*`;
  const shop = new Program(installed('java'), ['-XX:TieredStopAtLevel=1', '-cp', classPath, 'Shop'], {
    env: { SPRING_APPLICATION_JSON: JSON.stringify(properties) },
  });
  await shop.until('Spring listens', () => isListening(port), 180);
}

beforeAll(async () => {
  const port = await reservePort();
  site = `http://127.0.0.1:${port}`;
  urls = await startAcme({
    shop: {
      secret: SECRET,
      redirectUris: [`${site}/login/oauth2/code/acme`],
      postLogoutRedirectUris: [`${site}/bye`],
      backchannelLogoutUrl: `${site}/logout/connect/back-channel/acme`,
      audience: ['orders'],
      // Under a minute, so that Spring renews it at each request.
      accessTtl: '50s',
    },
    other: { grants: ['password', 'refresh_token'] },
  });
  await startShop(port);
});

async function signedIn() {
  const browser = new PlainBrowser([site, urls.identity]);
  const [name, accessToken] = (await browser.signIn(`${site}/account`, 'ada', PASSWORD)).text.split(' ');
  return { browser, name, accessToken, sid: decodeJwt(accessToken).sid };
}

const refresh = async (browser: PlainBrowser) => (await browser.request(`${site}/account`)).text.split(' ')[1];
const callApi = (path: string, token: string) => send(`${site}/api/${path}`, { headers: bearer(token) });

test('the client signs in, and refreshes again and again within one session', async () => {
  const { browser, name, sid } = await signedIn();
  const [first, second] = [await refresh(browser), await refresh(browser)].map(decodeJwt);

  expect(name).toBe('ada');
  expect([first.sid, second.sid]).toEqual([sid, sid]);
  expect(second.jti).not.toBe(first.jti);
});

test("the resource server reads the realm's roles, and sees a new one after a refresh", async () => {
  const { browser, accessToken } = await signedIn();
  expect(await callApi('orders', accessToken)).toMatchObject({ status: 200, text: 'ada' });
  expect((await callApi('admin', accessToken)).status).toBe(403);

  await admin(urls, 'PATCH', `/realms/acme/users/${decodeJwt(accessToken).sub}`, { roles: ['staff', 'admin'] });
  expect((await callApi('admin', await refresh(browser))).status).toBe(200);
});

test("the resource server refuses another app's tokens, and a refresh token", async () => {
  const { access_token, id_token, refresh_token } = (
    await new App(urls, 'acme', 'other').passwordGrant('ada', PASSWORD)
  ).json;
  for (const token of [access_token, id_token, refresh_token])
    expect((await callApi('orders', token)).status).toBe(401);
});

test('signing out of the app ends the session in Ballast, with no question', async () => {
  const { browser, sid } = await signedIn();
  const form = await browser.open(`${site}/logout`);
  const [, _csrf] = /name="_csrf"[^>]* value="([^"]+)"/.exec(form.text) ?? [];

  expect((await browser.submit(form, { _csrf })).text).toBe('Signed out');
  expect(await liveSessions(urls)).not.toContain(sid);
});

test('a logout at Ballast reaches the app by the back channel, and ends that session alone', async () => {
  const [leaving, staying] = [await signedIn(), await signedIn()];
  // This page asks nothing of Ballast, so only the back channel can close it.
  const status = async ({ browser }) => (await browser.request(`${site}/nowhere`)).status;
  expect(await status(leaving)).toBe(404);

  await admin(urls, 'DELETE', `/realms/acme/users/${decodeJwt(leaving.accessToken).sub}/sessions/${leaving.sid}`);
  await expect.poll(() => status(leaving)).toBe(302);
  expect(await status(staying)).toBe(404);
});
