import { readFileSync } from 'node:fs';
import jsQR from 'jsqr';
import { URI } from 'otpauth';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { expectAccessible } from '../support/accessibility.js';
import { go, heading, holdRequests, leaveBy, press, signIn } from '../support/chromium.js';
import { describeWith } from '../support/needs.js';
import { Authenticator, NEW_PASSWORD, PASSWORD } from './fixture.js';
import { enter, type InChromium, newTab, startForChromium } from './in-chromium.js';

const LOGO =
  '<svg xmlns="http://www.w3.org/2000/svg" width="48" height="48"><circle cx="24" cy="24" r="22" fill="#f5c400"/></svg>';

async function expectPage(tab: Page, title: string, name: string) {
  expect(await heading(tab)).toBe(title);
  await expectAccessible(tab, name);
}

/** What a phone's camera would read. */
async function scan(tab: Page): Promise<string> {
  const picture = await tab.getByRole('img', { name: 'QR code' }).screenshot();
  const { data, width, height } = await tab.evaluate(
    async (bytes) => {
      const image = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
      const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
      context.drawImage(image, 0, 0);
      return {
        data: [...context.getImageData(0, 0, image.width, image.height).data],
        width: image.width,
        height: image.height,
      };
    },
    [...picture],
  );
  return jsQR(Uint8ClampedArray.from(data), width, height).data;
}

async function download(tab: Page, role: 'link' | 'button'): Promise<string> {
  const [file] = await Promise.all([tab.waitForEvent('download'), tab.getByRole(role, { name: 'Download' }).click()]);
  return readFileSync(await file.path(), 'utf8');
}

describeWith(['chromium'], 'the account flows in Chromium', () => {
  let acme: InChromium;

  beforeAll(async () => {
    acme = await startForChromium({
      accounts: { registration: true, termsUrl: 'https://acme.test/terms' },
      secondFactor: { roles: ['admin'], trustDevice: '30d' },
    });
  });

  test('signing up, by keyboard, in fields that a password manager knows', async () => {
    const tab = await newTab();
    await tab.goto(acme.web.authorizationUrl());
    await expectPage(tab, 'Sign in', 'sign-in');
    await go(tab, 'Create an account');
    await enter(tab, 'not an address');
    await expectPage(tab, 'Create an account', 'register');
    await tab.getByLabel('Email address').clear();
    await enter(tab, 'nia@acme.test');
    await expectPage(tab, 'Check your email', 'inbox');

    await tab.goto((await acme.mail.next('nia@acme.test')).link);
    await expectPage(tab, 'Finish your account', 'finish');
    await enter(tab, 'Nia');
    await expectPage(tab, 'Terms of use', 'terms');
    await press(tab, 'Accept');
    await enter(tab, 'passwordpassword');
    await expectPage(tab, 'Choose a password', 'password');
    expect(await tab.locator('[autocomplete=username]').inputValue()).toBe('nia@acme.test');
    await tab.getByLabel('Show the password').check();
    expect(await tab.locator('[autocomplete=new-password]').getAttribute('type')).toBe('text');
    await tab.getByLabel('New password').focus();
    await enter(tab, NEW_PASSWORD);
    expect(await acme.claimsIn(tab)).toMatchObject({ email: 'nia@acme.test', given_name: 'Nia' });
  });

  test('a reset, without JavaScript, and its link used again', async () => {
    const { username, email } = await acme.newUser();
    const [tab, other] = [await newTab({ javaScriptEnabled: false }), await newTab()];
    await tab.goto(acme.web.authorizationUrl());
    expect(await tab.getByRole('button').allInnerTexts()).toEqual(['Sign in']);
    await go(tab, 'Forgot');
    await other.goto(tab.url());
    await expectPage(other, 'Reset your password', 'forgot');
    await tab.getByLabel('Username').fill(username);
    await press(tab, 'Send the link');

    const { link } = await acme.mail.next(email);
    await other.goto(link);
    await expectPage(other, 'Reset your password', 'link');
    await tab.goto(link);
    await press(tab, 'Continue');
    await tab.getByLabel('New password').fill(NEW_PASSWORD);
    await press(tab, 'Save');
    expect(await acme.claimsIn(tab)).toMatchObject({ preferred_username: username });
    await press(other, 'Continue');
    await expectPage(other, 'This link was already used', 'used-link');
  });

  test('an invitation, a required authenticator app from its QR code, and a trusted device', async () => {
    await acme.api('POST', '/invitations', {
      users: [{ email: 'boss@acme.test', username: 'boss', roles: ['admin'] }],
    });
    const tab = await newTab();
    await tab.goto((await acme.mail.next('boss@acme.test')).link);
    await expectPage(tab, 'Welcome to Acme', 'invitation');
    await press(tab, 'Continue');
    await press(tab, 'Accept');
    await enter(tab, NEW_PASSWORD);
    await expectPage(tab, 'Protect your account', 'enrol');
    await go(tab, 'Set up an authenticator app');
    await expectPage(tab, 'Set up an authenticator app', 'totp');
    await tab.emulateMedia({ colorScheme: 'dark' });
    const scanned = URI.parse(await scan(tab));
    expect(scanned).toMatchObject({ issuer: 'Acme', label: 'boss' });
    const app = new Authenticator(scanned.secret.base32);
    await tab.getByLabel('Code', { exact: true }).fill(app.code());
    await press(tab, 'Verify');
    await expectPage(tab, 'Save your recovery codes', 'recovery-codes');
    const [code] = await tab.locator('.codes code').allInnerTexts();
    expect(await download(tab, 'link')).toContain(code);
    await press(tab, 'I have saved them');
    await expectPage(tab, 'Your account', 'account');

    const other = await newTab();
    await other.goto(acme.web.authorizationUrl());
    await signIn(other, 'boss', NEW_PASSWORD);
    await go(other, 'Use a recovery code');
    await expectPage(other, 'Confirm that it is you', 'recovery');
    await go(other, 'Use your authenticator app');
    await enter(other, '000');
    await expectPage(other, 'Confirm that it is you', 'code');
    await other.getByLabel('Do not ask').check();
    await other.getByLabel('Code').fill(app.next());
    await press(other, 'Verify');
    await other.goto(acme.web.authorizationUrl({ prompt: 'login' }));
    await signIn(other, 'boss', NEW_PASSWORD);
    expect(await acme.claimsIn(other)).toMatchObject({ acr: '1' });
  });

  test('confirming an address, then the account page from top to bottom', async () => {
    const { username, email } = await acme.newUser({ emailVerified: false, requiredActions: ['VERIFY_EMAIL'] });
    const tab = await newTab();
    await tab.goto(acme.account);
    await signIn(tab, username, PASSWORD);
    await expectPage(tab, 'Confirm your email address', 'verify');
    await tab.goto((await acme.mail.next(email)).link);
    await expectPage(tab, 'Confirm your email address', 'confirm');
    await press(tab, 'Confirm');

    await tab.goto(`${acme.account}/name`);
    await expectPage(tab, 'Your name', 'name');
    await enter(tab, 'Ada');
    expect(await tab.getByRole('status').innerText()).toBe('Your change is saved.');
    await tab.goto(`${acme.account}/email`);
    await expectPage(tab, 'Your email address', 'email');
    await enter(tab, 'moved@acme.test');
    await tab.goto((await acme.mail.next('moved@acme.test')).link);
    await press(tab, 'Confirm');
    await press(tab, 'Sign out everywhere else');
    expect(JSON.parse(await download(tab, 'button'))).toMatchObject({ firstName: 'Ada', email: 'moved@acme.test' });
    await go(tab, 'Delete account');
    await expectPage(tab, 'Delete your account?', 'delete');
    await press(tab, 'Delete my account');
    await expectPage(tab, 'Your account is deleted', 'deleted');
  });

  test('a double click sends a form once', async () => {
    const { username } = await acme.newUser();
    const tab = await newTab();
    await tab.goto(`${acme.account}/password`);
    await signIn(tab, username, PASSWORD);
    await tab.getByLabel('New password').fill(NEW_PASSWORD);
    const dropped = await tab.evaluate(() =>
      [1, 2].map(
        () => !document.forms[0].dispatchEvent(new SubmitEvent('submit', { bubbles: true, cancelable: true })),
      ),
    );
    expect(dropped).toEqual([false, true]);
    await tab.reload();
    await tab.getByLabel('New password').fill(NEW_PASSWORD);
    // The form is held back until both clicks are made. Otherwise the second could land on the next page.
    const posts = await holdRequests(tab, 'POST', '**');
    const { x, y, width, height } = await tab.getByRole('button', { name: 'Save' }).boundingBox();
    await tab.mouse.dblclick(x + width / 2, y + height / 2, { delay: 10 });
    await expect.poll(() => posts.held.length).toBe(1);
    await leaveBy(tab, posts.release);
    expect(await tab.getByRole('status').innerText()).toBe('Your change is saved.');
  });

  test.each(['de', 'es', 'fr', 'pt'])("pages in %s fit too, in a realm's own colours", async (locale) => {
    const look = { logo: `data:image/svg+xml;base64,${btoa(LOGO)}`, accent: '#f5c400', background: '#1d2b4f' };
    await acme.change({ look });
    const { username } = await acme.newUser({ firstName: 'Maximiliane', lastName: 'W'.repeat(60) });
    const tab = await newTab({ locale });
    await tab.goto(acme.account);
    expect(await tab.locator('html').getAttribute('lang')).toBe(locale);
    await expectAccessible(tab, `${locale}-sign-in`);
    await tab.locator('#username').fill(username);
    await tab.locator('#password').focus();
    await enter(tab, PASSWORD);
    await expectAccessible(tab, `${locale}-account`);
  });
});
