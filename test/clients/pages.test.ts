import type { Page } from 'playwright-core';
import { beforeAll, describe, expect, test } from 'vitest';
import { sampleApp } from '../../src/demo/sample-app.js';
import { expectAccessible, SCREENS, watchPolicy } from '../support/accessibility.js';
import { App } from '../support/app.js';
import { heading, leaveBy, openTab, press, signIn } from '../support/chromium.js';
import type { Urls } from '../support/command.js';
import { serve } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { PASSWORD, startAcme } from './acme.js';

const GREETING = 'Hello, Ada Lovelace';

describeWith(['chromium'], 'the pages in Chromium', () => {
  let urls: Urls;
  let shop: App;
  let wordy: App;

  beforeAll(async () => {
    const upstream = await serve(sampleApp);
    const redirectUris = [`${upstream}/callback`];
    const route = { upstream, whenSignedOut: 'redirect', account: ['username', 'name', 'email', 'roles'] };
    urls = await startAcme(
      { shop: { name: 'Acme Shop', redirectUris }, wordy: { name: 'W'.repeat(120), redirectUris } },
      [
        { path: '/', ...route },
        { path: '/admin', ...route, roles: ['admin'] },
      ],
    );
    [shop, wordy] = ['shop', 'wordy'].map((id) => new App(urls, 'acme', id, undefined, redirectUris[0]));
  });

  async function enter(tab: Page, url = urls.gateway, password = PASSWORD) {
    await tab.goto(url);
    await signIn(tab, 'ada', password);
  }

  async function askToSignOut(tab: Page) {
    await enter(tab);
    await tab.goto(shop.endpoint('logout'));
  }

  test.each<[string, string, (tab: Page) => Promise<unknown>]>([
    ['the login page', 'Sign in', (tab) => tab.goto(shop.authorizationUrl())],
    ['a very long app name', 'Sign in', (tab) => tab.goto(wordy.authorizationUrl())],
    ['a wrong password', 'Sign in', (tab) => enter(tab, shop.authorizationUrl(), 'wrong')],
    ['the sample app', GREETING, enter],
    ['the sign-out question', 'Sign out?', askToSignOut],
    ['the signed-out notice', 'You are signed out', (tab) => tab.goto(shop.endpoint('logout'))],
    ["identity's error notice", 'That did not work', (tab) => tab.goto(shop.authorizationUrl({ client_id: 'gone' }))],
    ["the gateway's refusal", 'No access', (tab) => enter(tab, `${urls.gateway}/admin`)],
  ])('%s passes axe-core, fits a phone and keeps to its security policy', async (_name, title, reach) => {
    const tab = await openTab();
    await watchPolicy(tab);
    await reach(tab);
    expect(await heading(tab)).toBe(title);
    await expectAccessible(tab);
  });

  test('a phone lays the page out at its own width, with fields that need no zooming', async () => {
    const tab = await openTab({ isMobile: true, viewport: SCREENS[0] });
    await tab.goto(urls.gateway);
    expect(await tab.evaluate(() => window.innerWidth)).toBe(SCREENS[0].width);
    // Safari zooms in on a field whose text is smaller.
    expect(await tab.getByLabel('Password').evaluate((field) => getComputedStyle(field).fontSize)).toBe('16px');
  });

  test('the keyboard alone signs in, and after a mistake starts at the password', async () => {
    const tab = await openTab();
    const focused = () => tab.locator(':focus').getAttribute('name');
    await tab.goto(urls.gateway);
    expect(await focused()).toBe('username');
    await tab.keyboard.type('Ada@Acme.test');
    await tab.keyboard.press('Tab');
    await tab.keyboard.type('wrong');
    await leaveBy(tab, () => tab.keyboard.press('Enter'));

    expect(await tab.getByRole('alert').innerText()).toContain('Wrong username or password');
    expect(await tab.getByLabel('Username').inputValue()).toBe('Ada@Acme.test');
    expect(await focused()).toBe('password');
    await tab.keyboard.type(PASSWORD);
    await tab.keyboard.press('Tab');
    expect(await tab.locator('button:focus').evaluate((button) => getComputedStyle(button).outlineStyle)).toBe('solid');
    await leaveBy(tab, () => tab.keyboard.press('Space'));
    expect(await heading(tab)).toBe(GREETING);
  });

  test('signing in and out needs no JavaScript', async () => {
    const tab = await openTab({ javaScriptEnabled: false });
    await enter(tab, urls.gateway, 'wrong');
    await signIn(tab, 'ada', PASSWORD);
    expect(await heading(tab)).toBe(GREETING);
    await tab.goto(shop.endpoint('logout'));
    await press(tab, 'Sign out');
    expect(await heading(tab)).toBe('You are signed out');
  });

  describe('response_mode=form_post reaches the app', () => {
    test.each([
      ['by itself, with JavaScript', true],
      ['by a button, without', false],
    ])('%s', async (_how, javaScriptEnabled) => {
      const tab = await openTab({ javaScriptEnabled });
      await enter(tab);
      const arrival = tab.waitForRequest(shop.redirectUri);
      await tab.goto(shop.authorizationUrl({ response_mode: 'form_post', state: '"<&>' }), { waitUntil: 'commit' });
      if (!javaScriptEnabled) await press(tab, 'Continue');
      expect((await arrival).postDataJSON()).toEqual({
        code: expect.any(String),
        state: '"<&>',
        iss: shop.issuer,
        session_state: expect.any(String),
      });
    });
  });
});
