import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { HOUR } from '../../src/config/values.js';
import { CATALOGUES } from '../../src/wording/languages.js';
import { expectAccessible, SCREENS } from '../support/accessibility.js';
import { App } from '../support/app.js';
import { go, heading, leaveBy, press, signIn } from '../support/chromium.js';
import { skipAhead } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { Authenticator, NEW_PASSWORD, PASSWORD } from './fixture.js';
import { enter, type InChromium, newTab, startForChromium } from './in-chromium.js';

const [PHONE] = SCREENS;

describeWith(['chromium'], 'reloads, second tabs and phones in Chromium', () => {
  let acme: InChromium;
  let tv: App;

  beforeAll(async () => {
    acme = await startForChromium({ accounts: { registration: true } });
    const web = { name: 'Acme Shop', redirectUris: [acme.web.redirectUri] };
    await acme.change({
      clients: { web, third: { ...web, consent: true }, tv: { name: 'TV', grants: ['device_code'] } },
    });
    tv = new App(acme.web.urls, 'acme', 'tv');
  });

  async function signedIn(path = '') {
    const [user, tab] = [await acme.newUser(), await newTab()];
    await tab.goto(acme.account + path);
    await signIn(tab, user.username, PASSWORD);
    return { ...user, tab };
  }

  const textOf = (tab: Page) => tab.locator('main').innerText();

  test("a thief's changes are disputed and undone, with a reload on each page", async () => {
    const { email, tab: thief } = await signedIn('/authenticator');
    const authenticator = new Authenticator(await thief.locator('.key').innerText());
    await thief.getByLabel('Code', { exact: true }).fill(authenticator.code());
    await thief.getByLabel('Name for this app').fill('<b>Burner');
    await expectAccessible(thief, 'named-app');
    await press(thief, 'Verify');
    await press(thief, 'I have saved them');
    await thief.goto(`${acme.account}/email?referrer=web`);
    await enter(thief, `thief-${email}`);
    await thief.reload();
    await expectAccessible(thief, 'waiting-address');
    await press(thief, 'Continue');
    expect(await textOf(thief)).toMatch(/Back to Acme Shop.*New email address.*Authenticator app \(<b>Burner\)/s);
    await expectAccessible(thief, 'account-waiting');

    const owner = await newTab();
    await owner.goto((await acme.mail.next(email)).link);
    await expectAccessible(owner, 'dispute');
    await press(owner, 'Secure my account');
    await owner.reload();
    await expectAccessible(owner, 'undo');
    await thief.reload();
    expect(await heading(thief)).toBe('Sign in');
    await enter(owner, PASSWORD);
    await owner.reload();
    await enter(owner, NEW_PASSWORD);
    expect(await textOf(owner)).toContain('Your change is saved');
    expect(await textOf(owner)).not.toMatch(/Burner|thief-/);
  });

  test('Download works after the login that it asks for, and a reload does not repeat it', async () => {
    const { username, tab } = await signedIn();
    skipAhead(HOUR);
    await press(tab, 'Download');
    await tab.reload();
    const downloads = [];
    tab.on('download', (file) => downloads.push(file.suggestedFilename()));
    await tab.getByLabel('Password').fill(PASSWORD);
    await tab.getByLabel('Username').fill(username);
    await tab.keyboard.press('Enter');
    await expect.poll(() => downloads).toEqual(['account.json']);
    await tab.reload();
    await expectAccessible(tab, 'download');
    await go(tab, 'Your account');
    expect(downloads).toHaveLength(1);
  });

  test('"Your device is connected" and "You are signed out" can be reloaded, and the second ends no later session', async () => {
    const { username, tab } = await signedIn();
    await tab.goto((await tv.post('auth/device', {})).json.verification_uri_complete);
    await press(tab, 'Allow');
    await tab.reload();
    expect(await heading(tab)).toBe('Your device is connected');
    await expectAccessible(tab, 'device-connected');

    await tab.goto(`${acme.web.endpoint('logout')}?client_id=web`);
    await press(tab, 'Sign out');
    await tab.reload();
    await expectAccessible(tab, 'signed-out');
    const href = await tab.getByRole('link', { name: 'Sign in again' }).getAttribute('href');
    expect(href).toBe(new URL('/', acme.web.redirectUri).href);
    const second = await tab.context().newPage();
    await second.goto(acme.account);
    await signIn(second, username, PASSWORD);
    await tab.reload();
    expect(await heading(tab)).toBe('Your account');
  });

  test('Back after the consent page gives the app no second answer', async () => {
    const { tab } = await signedIn();
    await tab.goto(
      new App(acme.web.urls, 'acme', 'third', undefined, acme.web.redirectUri).authorizationUrl({ state: 'once' }),
    );
    await press(tab, 'Allow');
    await tab.goBack();
    expect(tab.url()).toBe(new URL('/', acme.web.redirectUri).href);
  });

  test('a login page that answers a posted request can be reloaded', async () => {
    const [{ username }, tab] = [await acme.newUser(), await newTab()];
    const url = new URL(acme.web.authorizationUrl({ state: 'posted' }));
    const fields = [...url.searchParams].map(([name, value]) => `<input name="${name}" value="${value}">`);
    await tab.goto(acme.web.redirectUri);
    await tab.setContent(`<form method="post" action="${url.origin}${url.pathname}">${fields.join('')}</form>`);
    await leaveBy(tab, () => tab.evaluate(() => document.forms[0].submit()));
    await tab.reload();
    await signIn(tab, username, PASSWORD);
    expect(tab.url()).toContain('state=posted');
  });

  test('on a phone, links are as tall as a finger, and no heading breaks inside a word', async () => {
    const tab = await newTab({ viewport: PHONE });
    await tab.goto(acme.web.authorizationUrl());
    const heights = await tab.getByRole('link').evaluateAll((links) => links.map((link) => link.offsetHeight));
    expect(heights.map((height) => height >= 44)).toEqual([true, true, true]);

    const words = Object.values(CATALOGUES)
      .flatMap((catalogue) => Object.entries(catalogue))
      .filter(([key]) => /title$|^account\.(totp|passkey|recovery|data)$/i.test(key))
      .flatMap(([, text]) => text.split(/[ -]/));
    const broken = await tab.locator('h1').evaluate((title, words) => {
      const heightOf = (text) => Object.assign(title, { textContent: text }).offsetHeight;
      return words.filter((word) => heightOf(word) > heightOf('x'));
    }, words);
    expect(broken).toEqual([]);
  });
});
