import { beforeAll, describe, expect, test } from 'vitest';
import { DAY, HOUR } from '../../src/config/values.js';
import { alertOf, CLIENTS, isLoginPage } from '../identity/acme.js';
import { App, CALLBACK, callbackFields } from '../support/app.js';
import { type Reply, serveEcho } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import type { PlainBrowser } from '../support/plain-browser.js';
import { type Accounts, click, follow, NEW_PASSWORD, PASSWORD, startAccounts, titleOf } from './fixture.js';

const HOME = 'https://app.test/';
let acme: Accounts;
let newcomers = 0;

beforeAll(async () => {
  const routes = [{ path: '/', upstream: await serveEcho(), realm: 'acme', whenSignedOut: 'redirect' }];
  const wiki = { name: 'Wiki', redirectUris: ['https://acme.test/wiki/*'], homeUrl: 'https://acme.test/wiki/start' };
  const cli = { redirectUris: ['http://127.0.0.1/done'] };
  acme = await startAccounts(
    { accounts: { registration: true }, clients: { ...CLIENTS, wiki, cli } },
    { gateway: { routes } },
  );
});

/** Where a reply leads: by a redirect, or by its button to the app. */
const where = ({ headers, text }: Reply) => headers.location ?? /href="([^"]*)">Go to the app/.exec(text)?.[1];

async function signUp(browser: PlainBrowser, start = acme.shop.authorizationUrl({ state: 'first' })) {
  const email = `newcomer${++newcomers}@acme.test`;
  await browser.submit(await follow(browser, await browser.open(start), 'Create an account'), { email });
  return { email, link: (await acme.mail.next(email)).link };
}

async function finish(browser: PlainBrowser, link: string): Promise<Reply> {
  return browser.submit(await browser.submit(await browser.open(link)), { password: NEW_PASSWORD });
}

async function signedIn(fields?: object) {
  const [user, browser] = [await acme.newUser(fields), acme.browser()];
  return { ...user, browser, page: await browser.signIn(acme.account, user.username, PASSWORD) };
}

describe('a mailed link leads to the app', () => {
  test('in another browser', async () => {
    expect(where(await finish(acme.browser(), (await signUp(acme.browser())).link))).toBe(HOME);
  });

  test('in the same one after an hour, with no answer to a request that the app has forgotten', async () => {
    const browser = acme.browser();
    const { link } = await signUp(browser);
    skipAhead(HOUR);
    expect(where(await finish(browser, link))).toBe(HOME);
    const used = await browser.open(link);
    expect(where(await follow(browser, used, 'Sign in'))).toBe(HOME);
  });

  test('that sent it, while the browser waits for another', async () => {
    const browser = acme.browser();
    const wiki = new App(acme.ballast.urls, 'acme', 'wiki', undefined, 'https://acme.test/wiki/callback');
    const { link } = await signUp(browser, wiki.authorizationUrl());
    await signUp(browser);
    expect(where(await finish(browser, link))).toBe('https://acme.test/wiki/start');
  });

  test('and behind the gateway to the very page', async () => {
    const page = `${acme.ballast.urls.gateway}/orders?id=7`;
    const browser = acme.browser();
    const account = await finish(browser, (await signUp(acme.browser(), page)).link);
    const arrived = await follow(browser, account, 'Go to the app');
    expect([arrived.status, arrived.url]).toEqual([200, page]);
  });

  test('but not to the port that a native app once listened on', async () => {
    const cli = new App(acme.ballast.urls, 'acme', 'cli', undefined, 'http://127.0.0.1:1/done');
    const { link } = await signUp(acme.browser(), cli.authorizationUrl());
    const account = await finish(acme.browser(), link);
    expect([titleOf(account), where(account)]).toEqual(['Your account', undefined]);
  });

  test('after an expired invitation is renewed, as an invitation', async () => {
    await acme.api('POST', '/invitations', { users: [{ email: 'late@acme.test' }], returnUrl: `${HOME}welcome` });
    const [{ link }, browser] = [await acme.mail.next('late@acme.test'), acme.browser()];
    skipAhead(8 * DAY);
    await click(browser, await browser.open(link), 'Send me a new link');
    const renewed = await acme.mail.next('late@acme.test');
    expect(renewed.subject).toBe('You are invited to Acme');
    expect(where(await finish(browser, renewed.link))).toBe(`${HOME}welcome`);
  });
});

describe("an app's request is answered once", () => {
  test('when a second tab has finished the login that the first waits in', async () => {
    const { username, email } = await acme.newUser({ emailVerified: false, requiredActions: ['VERIFY_EMAIL'] });
    const browser = acme.browser();
    const waiting = await browser.signIn(acme.shop.authorizationUrl({ state: 'once' }), username, PASSWORD);
    const finished = await browser.submit(await browser.open((await acme.mail.next(email)).link));
    expect(callbackFields(finished).state).toBe('once');
    expect(where(await follow(browser, waiting, 'I have confirmed it'))).toBe(HOME);
    expect(where(await click(browser, waiting, 'Send it again'))).toBe(HOME);
  });

  test('when a password is reset soon after signing up', async () => {
    const browser = acme.browser();
    const { email, link } = await signUp(browser);
    expect(callbackFields(await finish(browser, link)).state).toBe('first');
    await acme.askForReset(email);
    expect(where(await finish(browser, (await acme.mail.next(email)).link))).toBe(HOME);
  });

  test('but again if the app sends it again', async () => {
    const { browser } = await signedIn();
    for (const _ of [1, 2])
      expect(where(await browser.open(acme.shop.authorizationUrl()))).toContain(`${CALLBACK}?code=`);
  });
});

describe('the account page', () => {
  test('leads back to its referrer, through a login and a task, and only to addresses of that app', async () => {
    const [{ username }, browser] = [await acme.newUser(), acme.browser()];
    const from = (referrer_uri: string) => `${acme.account}?${new URLSearchParams({ referrer: 'wiki', referrer_uri })}`;
    const page = await browser.signIn(from('https://acme.test/wiki/page#top'), username, PASSWORD);
    const saved = await browser.submit(await follow(browser, page, 'Add'), { firstName: 'Ada' });
    expect(saved.text).toMatch(/href="https:\/\/acme.test\/wiki\/page#top"[^>]*>Back to Wiki/);
    expect((await browser.open(from('https://evil.test/'))).text).toMatch(/wiki\/start"[^>]*>Back to Wiki/);
  });

  test.each(['the same', 'another'])('says that an address is saved which %s browser confirmed', async (which) => {
    const { username, email, browser } = await signedIn();
    const waiting = await browser.submit(await browser.open(`${acme.account}/email`), { email: `new-${email}` });
    expect(titleOf(await browser.open(waiting.url))).toBe('Check your email');
    const { link } = await acme.mail.next(`new-${email}`);
    if (which === 'another') await acme.browser().signIn(link, username, PASSWORD);
    else await browser.submit(await browser.open(link));
    const after = await click(browser, waiting, 'Continue');
    expect(after.text).toContain('Your change is saved');
    expect(after.text).not.toContain('Not confirmed');
  });

  test('shows an address that waits, which can be sent again after a new password, or cancelled', async () => {
    const { id, email, browser } = await signedIn();
    const ask = async (address: string) => {
      await browser.submit(await browser.open(`${acme.account}/email`), { email: address });
      return (await acme.mail.next(address)).link;
    };
    const [replaced, cancelled] = [await ask(`first-${email}`), await ask(`second-${email}`)];
    expect(titleOf(await browser.open(replaced))).toBe('This link is out of date');
    expect((await click(browser, await browser.open(acme.account), 'Cancel')).text).not.toContain('second-');
    for (const link of [replaced, cancelled])
      expect(titleOf(await browser.open(link))).toBe('This link is out of date');

    await ask(`new-${email}`);
    const page = await browser.submit(await browser.open(`${acme.account}/password`), { password: NEW_PASSWORD });
    expect(page.text).toContain(`new-${email}`);
    expect((await click(browser, page, 'Send it again')).text).toContain('We sent the link again');
    await browser.submit(await browser.open((await acme.mail.next(`new-${email}`)).link));
    expect((await acme.api('GET', `/users/${id}`)).json.email).toBe(`new-${email}`);
  });

  test('works in a tab that is older than a change of password', async () => {
    const { username, browser, page } = await signedIn();
    await browser.submit(await browser.open(`${acme.account}/password`), { password: NEW_PASSWORD });
    const { refresh_token } = await acme.shop.signIn(username, NEW_PASSWORD);
    expect((await click(browser, page, 'Sign out everywhere else')).text).toContain('Your change is saved');
    expect((await acme.shop.refresh(refresh_token)).status).toBe(400);
    expect(titleOf(await click(browser, page, 'Sign out'))).toBe('You are signed out');
    expect(isLoginPage(await browser.open(acme.account))).toBe(true);
  });

  test("says that it did nothing in a signed-out tab, or in the last user's", async () => {
    const [{ username, browser, page }, next] = [await signedIn(), await acme.newUser()];
    const signedOut = await click(browser, page, 'Sign out');
    const login = await click(browser, page, 'Sign out everywhere else');
    const back = await browser.submit(login, { username, password: PASSWORD });
    expect(alertOf(back)).toContain('Nothing more was changed');

    await click(browser, back, 'Sign out');
    await browser.signIn(acme.account, next.username, PASSWORD);
    expect(alertOf(await click(browser, back, 'Sign out'))).toContain('Nothing more was changed');
    expect(titleOf(await browser.open(signedOut.url))).toBe('Your account');
  });

  test('lets nobody finish a change that its user left open before signing out', async () => {
    const { username, browser, page } = await signedIn();
    skipAhead(HOUR);
    const choose = await browser.signIn(`${acme.account}/password`, username, PASSWORD);
    await click(browser, page, 'Sign out');
    expect(isLoginPage(await browser.submit(choose, { password: NEW_PASSWORD }))).toBe(true);
    expect((await acme.shop.passwordGrant(username, PASSWORD)).status).toBe(200);
  });
});

describe('a required new address', () => {
  test('is asked of an invited user', async () => {
    await acme.api('POST', '/invitations', { users: [{ email: 'temp@acme.test', requiredActions: ['UPDATE_EMAIL'] }] });
    expect(titleOf(await finish(acme.browser(), (await acme.mail.next('temp@acme.test')).link))).toBe(
      'Your email address',
    );
  });

  test('comes before confirming the wrong one', async () => {
    const requiredActions = ['VERIFY_EMAIL', 'UPDATE_EMAIL'];
    const { id, browser, page } = await signedIn({ emailVerified: false, requiredActions });
    await browser.submit(page, { email: 'right@acme.test' });
    const after = await browser.submit(await browser.open((await acme.mail.next('right@acme.test')).link));
    expect(titleOf(after)).toBe('Your account');
    expect((await acme.api('GET', `/users/${id}`)).json).toMatchObject({
      email: 'right@acme.test',
      requiredActions: [],
    });
  });
});

test.each([
  [{ requiredActions: ['CONFIGURE_OTP'] }, 'CONFIGURE_TOTP'],
  [{ requiredActions: ['CHANGES_DISPUTED'] }, 'UPDATE_PASSWORD'],
  [{ requiredActions: ['TERMS_AND_CONDITIONS'] }, 'accounts.termsUrl'],
  [{ requiredActions: ['webauthn-register'] }, 'publicUrl'],
  [{ secondFactors: ['totp'] }, 'CONFIGURE_TOTP'],
])('%j would lock a user out, and is refused with a word on %s', async (fields, remedy) => {
  const { id, username } = await acme.newUser();
  const replies = [await acme.api('PATCH', `/users/${id}`, fields)];
  if ('requiredActions' in fields) replies.push(await acme.api('POST', '/users', { username: 'never', ...fields }));
  for (const reply of replies) expect([reply.status, reply.text]).toEqual([400, expect.stringContaining(remedy)]);
  expect((await acme.shop.passwordGrant(username, PASSWORD)).status).toBe(200);
});

test.each(['a@b..com', 'a@.b.com', 'a@b.com.'])('nobody signs up as %s', async (email) => {
  const browser = acme.browser();
  const form = await browser.open(acme.shop.authorizationUrl({ prompt: 'create' }));
  expect(alertOf(await browser.submit(form, { email }))).toContain('Enter an email address');
});

test('an address under the realm that has no page leads on to the account', async () => {
  const browser = acme.browser();
  const page = await browser.open(`${acme.shop.issuer}/nothing`);
  expect([page.status, isLoginPage(await follow(browser, page, 'Your account'))]).toEqual([404, true]);
});

test('later mail is in the language that the user signed up in', async () => {
  const [browser, email] = [acme.browser(), 'greta@acme.test'];
  await browser.submit(await browser.open(acme.shop.authorizationUrl({ prompt: 'create', ui_locales: 'de' })), {
    email,
  });
  await finish(acme.browser(), (await acme.mail.next(email)).link);
  expect((await acme.api('GET', `/users?email=${email}`)).json.items[0].attributes).toEqual({ locale: ['de'] });
});
