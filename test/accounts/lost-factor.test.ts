import { beforeAll, expect, test } from 'vitest';
import { HOUR } from '../../src/config/values.js';
import { alertOf } from '../identity/acme.js';
import { onOtherSite } from '../support/chromium.js';
import type { Reply } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { type Accounts, click, follow, NEW_PASSWORD, PASSWORD, setUpApp, startAccounts, titleOf } from './fixture.js';
import { challengeOn, SoftPasskey } from './soft-passkey.js';

let acme: Accounts;
let origin: string;
let account: string;

beforeAll(async () => {
  acme = await startAccounts();
  origin = onOtherSite(acme.ballast.urls.identity);
  account = onOtherSite(acme.account);
  await acme.change({ publicUrl: origin });
});

const newBrowser = () => new PlainBrowser([origin]);
const codesOn = (page: Reply) => [...page.text.matchAll(/<li><code>([^<]*)/g)].map(([, code]) => code);

async function withApp() {
  const [user, browser] = [await acme.newUser(), newBrowser()];
  const page = await browser.signIn(`${account}/authenticator`, user.username, PASSWORD);
  return { ...user, browser, ...(await setUpApp(browser, page)) };
}

async function useCode(username: string, code: string, browser = newBrowser()) {
  const page = await follow(browser, await browser.signIn(account, username, PASSWORD), 'recovery code');
  return browser.submit(page, { code });
}

test('the last recovery code leads to new codes, and to a new factor', async () => {
  const { username, codes } = await withApp();
  expect(alertOf(await useCode(username, 'mistyped'))).toMatch(/^That recovery code is wrong/);
  for (const code of codes.slice(1)) expect(titleOf(await useCode(username, code))).toBe('Your account');

  const browser = newBrowser();
  const fresh = await useCode(username, codes[0], browser);
  expect(fresh.text).toContain('That was your last recovery code');
  const offer = await browser.submit(fresh);
  skipAhead(HOUR / 4);
  const replaced = await setUpApp(browser, await follow(browser, offer, 'authenticator app'));
  expect(replaced.after.text).toMatch(/Authenticator app<.*Authenticator app 2<.*Unused codes: 10/);
  expect(titleOf(await useCode(username, codesOn(fresh)[0]))).toBe('Your account');
});

test('whoever then takes too long to replace it still has those codes, and may say that nothing is lost', async () => {
  const { username, codes } = await withApp();
  for (const code of codes.slice(1)) await useCode(username, code);
  const browser = newBrowser();
  const fresh = await useCode(username, codes[0], browser);
  const offer = await browser.submit(fresh);
  expect(titleOf(await useCode(username, codesOn(fresh)[0]))).toBe('Your account');
  expect(titleOf(await click(browser, offer, 'I have lost nothing'))).toBe('Your account');
});

test('someone who has lost their only passkey is shown the way in, and replaces it', async () => {
  const [email, first] = ['keyed@acme.test', newBrowser()];
  await acme.api('POST', '/invitations', { users: [{ email }] });
  const choose = await first.submit(await first.open((await acme.mail.next(email)).link));
  const create = await follow(first, choose, 'Use a passkey instead');
  const saved = await first.submit(create, { passkey: new SoftPasskey(origin).create(challengeOn(create)) });
  expect(saved.text).toContain('choose “Lost your passkey?”');
  await acme.mail.next(email);

  const browser = newBrowser();
  const lost = await follow(browser, await browser.open(account), 'Lost your passkey?');
  expect(lost.text).toContain('enter one of your recovery codes');
  await browser.submit(lost, { username: email });
  const asked = await browser.submit(await browser.open((await acme.mail.next(email)).link));
  const password = await browser.submit(await follow(browser, asked, 'recovery code'), { code: codesOn(saved)[0] });
  const again = await follow(browser, await browser.submit(password, { password: NEW_PASSWORD }), 'Set up a passkey');
  const after = await browser.submit(again, { passkey: new SoftPasskey(origin).create(challengeOn(again)) });
  expect(after.text).toMatch(/Passkey<.*Passkey 2<.*Unused codes: 9/);
});

test('a sixth app is refused before it is scanned, and one that is required is passed over', async () => {
  const { id, username, browser, authenticator } = await withApp();
  for (const _ of [2, 3, 4, 5]) await setUpApp(browser, await browser.open(`${account}/authenticator`));
  const full = await browser.open(`${account}/authenticator`);
  expect([alertOf(full), full.text.includes('<svg')]).toEqual([expect.stringContaining('Remove one first'), false]);

  await acme.api('PATCH', `/users/${id}`, { requiredActions: ['CONFIGURE_TOTP'] });
  const required = await browser.submit(await browser.signIn(account, username, PASSWORD), {
    code: authenticator.next(),
  });
  expect(titleOf(await click(browser, required, 'Continue'))).toBe('Your account');
});

test('removing the last factor says that the recovery codes go with it', async () => {
  const { browser, after } = await withApp();
  expect((await follow(browser, after, 'Remove')).text).toContain('your recovery codes will stop working too');
});
