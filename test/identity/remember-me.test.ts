import { parseSetCookie } from 'cookie';
import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../src/config/values.js';
import { enrolApp, NEW_PASSWORD, startAccounts } from '../accounts/fixture.js';
import { addAuthenticator, newTab, withoutAutofill } from '../accounts/in-chromium.js';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { planOf } from '../keycloak/exports.js';
import { expectAccessible } from '../support/accessibility.js';
import { App, callbackFields } from '../support/app.js';
import { go, heading, onOtherSite, press, signIn } from '../support/chromium.js';
import { type Reply, type Sending, serve, serveEcho } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { CLIENTS, isLoginPage, PASSWORD } from './acme.js';

const TIMES = { idle: '30m', max: '10h', rememberMeIdle: '7d', rememberMeMax: '30d' };
const TICKED = { rememberMe: 'on' };

const provider = await startMock();
const appUrl = await serve((_, response) => response.setHeader('content-type', 'text/html').end('<h1>The app</h1>'));
const acme = await startAccounts(
  {
    tokens: { algorithm: 'ES256' },
    sessions: { rememberMe: 'ask', ...TIMES },
    clients: { ...CLIENTS, web: { redirectUris: [`${appUrl}/`] } },
    identityProviders: { corp: { type: 'oidc', issuer: provider.url, ...CLIENT, displayName: 'Corp' } },
  },
  { gateway: { routes: [{ path: '/', realm: 'acme', upstream: await serveEcho() }] } },
);
const { shop, ballast } = acme;
const { urls } = ballast;
const VIA_GATEWAY = `${urls.gateway}/.ballast/login?realm=acme`;

class ClosableBrowser extends PlainBrowser {
  readonly #lasts = new Map<string, boolean>();

  constructor() {
    super([urls.identity, urls.gateway, provider.url]);
  }

  override async request(url: string, sending?: Sending): Promise<Reply> {
    const reply = await super.request(url, sending);
    for (const header of reply.headers['set-cookie'] ?? []) {
      const { name, maxAge } = parseSetCookie(header);
      this.#lasts.set(name, maxAge !== undefined);
    }
    return reply;
  }

  restart(): this {
    for (const [key, { name }] of this.cookies) if (!this.#lasts.get(name)) this.cookies.delete(key);
    return this;
  }

  async isSignedIn(): Promise<boolean> {
    return 'code' in callbackFields(await this.open(shop.authorizationUrl({ prompt: 'none' })));
  }

  async logIn(url: string, username: string, more: object = {}): Promise<Reply> {
    return this.submit(await this.open(url), { username, password: PASSWORD, ...more });
  }
}

const isChecked = ({ text }: Reply) => /name="rememberMe" checked/.test(text);

test.each([
  ['ask', TICKED, true],
  ['ask', {}, false],
  ['never', TICKED, false],
  [undefined, {}, true],
])('with rememberMe: %s and the form %j, both cookies outlast the browser: %s', async (rememberMe, form, lasts) => {
  await acme.change({ sessions: { rememberMe, ...TIMES } });
  const [browser, { username }] = [new ClosableBrowser(), await acme.newUser()];
  expect((await browser.open(VIA_GATEWAY)).text.includes('Remember me')).toBe(rememberMe === 'ask');
  expect((await browser.logIn(VIA_GATEWAY, username, form)).status).toBe(200);
  // The gateway sets its cookie anew when it renews the token.
  skipAhead(6 * MINUTE);
  expect((await browser.request(urls.gateway)).headers['set-cookie']).toBeDefined();

  browser.restart();
  expect([(await browser.request(urls.gateway)).status === 200, await browser.isSignedIn()]).toEqual([lasts, lasts]);
  await acme.change({});
});

test('a remembered session has its own idle and maximum times, for as long as the realm asks', async () => {
  const { username } = await acme.newUser();
  const refreshTokenAfter = async (form: object) =>
    (await shop.redeem(await new ClosableBrowser().logIn(shop.authorizationUrl(), username, form))).json.refresh_token;
  const [plain, remembered] = [await refreshTokenAfter({}), await refreshTokenAfter(TICKED)];
  const hoursOf = (token: string) => Math.round(((decodeJwt(token).exp as number) * 1000 - Date.now()) / HOUR);
  expect([hoursOf(plain), hoursOf(remembered)]).toEqual([10, 720]);

  skipAhead(6 * DAY);
  expect([(await shop.refresh(plain)).status, (await shop.refresh(remembered)).status]).toEqual([400, 200]);
  await acme.change({ sessions: { rememberMe: 'never', ...TIMES } });
  expect((await shop.refresh(remembered)).status).toBe(400);
  await acme.change({});
  skipAhead(8 * DAY);
  expect((await shop.refresh(remembered)).status).toBe(400);
});

test("an offline token that is asked for late in a remembered session works, though `max` bounds the realm's", async () => {
  const [browser, { username }] = [new ClosableBrowser(), await acme.newUser()];
  await browser.logIn(shop.authorizationUrl(), username, TICKED);
  skipAhead(3 * DAY);
  const { json } = await shop.redeem(await browser.open(shop.authorizationUrl({ scope: 'offline_access' })));
  expect((await shop.refresh(json.refresh_token)).status).toBe(200);
});

describe('the choice survives', () => {
  test('a wrong password, a second factor, and the new session after a new password', async () => {
    const [browser, { username }] = [new ClosableBrowser(), await acme.newUser()];
    const { authenticator } = await enrolApp(shop, username);
    const again = await browser.logIn(shop.authorizationUrl(), username, { password: 'wrong', ...TICKED });
    expect(isChecked(again)).toBe(true);
    const challenge = await browser.submit(again, { username, password: PASSWORD, ...TICKED });
    await browser.submit(challenge, { code: authenticator.next() });
    expect(await browser.restart().isSignedIn()).toBe(true);

    await browser.submit(await browser.open(`${acme.account}/password`), { password: NEW_PASSWORD });
    expect(await browser.restart().isSignedIn()).toBe(true);
  });

  test('a new login to the same session, where the user may change it', async () => {
    const [browser, { username }] = [new ClosableBrowser(), await acme.newUser()];
    const forced = shop.authorizationUrl({ prompt: 'login' });
    const first = callbackFields(await browser.logIn(forced, username));
    expect(isChecked(await browser.open(forced))).toBe(false);
    expect(callbackFields(await browser.logIn(forced, username, TICKED)).session_state).toBe(first.session_state);
    skipAhead(DAY);
    expect(await browser.restart().isSignedIn()).toBe(true);
    expect(isChecked(await browser.open(forced))).toBe(true);
  });
});

test("unticking the box signs in even after `max`, and the gateway's lasting cookie stops working", async () => {
  const [browser, { username }] = [new ClosableBrowser(), await acme.newUser()];
  await browser.logIn(VIA_GATEWAY, username, TICKED);
  skipAhead(DAY);
  expect((await browser.request(urls.gateway)).status).toBe(200);
  const answer = await browser.logIn(shop.authorizationUrl({ prompt: 'login' }), username);
  expect([(await shop.redeem(answer)).status, await browser.isSignedIn()]).toEqual([200, true]);
  expect(await browser.restart().isSignedIn()).toBe(false);
  await expect.poll(async () => (await browser.request(urls.gateway)).status).toBe(401);
});

test('a lasting cookie from before the realm asked is replaced at its next use', async () => {
  const [browser, { username }] = [new ClosableBrowser(), await acme.newUser()];
  await acme.change({ sessions: {} });
  await browser.logIn(shop.authorizationUrl(), username);
  await acme.change({});
  expect([await browser.isSignedIn(), await browser.restart().isSignedIn()]).toEqual([true, false]);
});

test("a link to a provider from another browser's page does not tick the box", async () => {
  const page = await new ClosableBrowser().open(shop.authorizationUrl());
  const link = /href="([^"]*broker[^"]*)"/.exec(page.text)?.[1];
  const browser = new ClosableBrowser();
  expect(isLoginPage(await browser.open(`${link}&rememberMe`))).toBe(false);
  expect([await browser.isSignedIn(), await browser.restart().isSignedIn()]).toEqual([true, false]);
});

test.each([
  [{}, { rememberMe: 'never' }],
  [{ ssoSessionMaxLifespanRememberMe: 86_400 }, { rememberMe: 'never' }],
  [
    { rememberMe: true, ssoSessionIdleTimeoutRememberMe: 0, ssoSessionMaxLifespanRememberMe: 60 },
    { rememberMe: 'ask' },
  ],
  [
    { rememberMe: true, ssoSessionIdleTimeoutRememberMe: 3600, ssoSessionMaxLifespanRememberMe: 86_400 },
    { rememberMe: 'ask', rememberMeIdle: HOUR, rememberMeMax: DAY },
  ],
])('an import of %j gives %j', (fields, expected) => {
  const { rememberMe, rememberMeIdle, rememberMeMax } = planOf(fields).settings.sessions;
  expect({ rememberMe, rememberMeIdle, rememberMeMax }).toEqual(expected);
});

describeWith(['chromium'], 'in Chromium', () => {
  test('the box counts for a passkey and for a provider', async () => {
    const identity = onOtherSite(urls.identity);
    await acme.change({ publicUrl: identity });
    const web = new App({ ...urls, identity }, 'acme', 'web', undefined, `${appUrl}/`);
    const [tab, { username }] = [await newTab(), await acme.newUser()];
    await withoutAutofill(tab);
    await addAuthenticator(tab);
    await tab.goto(`${web.issuer}/account/passkey`);
    await expectAccessible(tab, 'remember-me');
    await signIn(tab, username, PASSWORD);
    await press(tab, 'Create a passkey');
    await press(tab, 'I have saved them');

    for (const leave of [() => press(tab, 'Use a passkey'), () => go(tab, 'Corp')]) {
      for (const isTicked of [true, false]) {
        await tab.context().clearCookies();
        await tab.goto(web.authorizationUrl());
        await tab.getByLabel('Remember me').check();
        await tab.getByLabel('Remember me').setChecked(isTicked);
        await leave();
        expect(await heading(tab)).toBe('The app');
        const cookie = (await tab.context().cookies()).find(({ name }) => name === 'ballast_sso');
        expect(cookie.expires > 0).toBe(isTicked);
      }
    }
  });
});
