import { beforeAll, describe, expect, test } from 'vitest';
import { alertOf, INVALID_GRANT, isLoginPage } from '../identity/acme.js';
import { admin, callbackFields } from '../support/app.js';
import { send } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import {
  type Accounts,
  claimsAfter,
  click,
  enrolApp,
  follow,
  NEW_PASSWORD,
  PASSWORD,
  setUpApp,
  startAccounts,
  titleOf,
} from './fixture.js';

const DAY = 86_400_000;
const OPEN = { defaultRoles: ['staff'], accounts: { registration: true } };
let acme: Accounts;

beforeAll(async () => {
  acme = await startAccounts(OPEN);
});

async function signUp(email: string, browser = acme.browser()) {
  const form = await follow(browser, await browser.open(acme.shop.authorizationUrl()), 'Create an account');
  return { browser, page: await browser.submit(form, { email }) };
}

async function accept(link: string, browser = acme.browser(), names = {}) {
  const page = await browser.submit(await browser.open(link), names);
  return browser.submit(page, { password: NEW_PASSWORD });
}

const usersAt = async (email: string) => (await acme.api('GET', `/users?email=${email}`)).json.items;

describe('registration', () => {
  test('is off by default, and without mail', async () => {
    const closed = await startAccounts();
    const mailless = await startAccounts(OPEN, { mail: undefined });
    for (const { shop, browser } of [closed, mailless]) {
      expect((await browser().open(shop.authorizationUrl())).text).not.toContain('Create an account');
      expect((await send(`${shop.issuer}/login-actions/registration`, { form: { email: 'a@b.test' } })).status).toBe(
        404,
      );
      expect(callbackFields(await browser().open(shop.authorizationUrl({ prompt: 'create' }))).error).toBe(
        'invalid_request',
      );
    }
  });

  test('makes the account only when the link is used, and goes on to the app', async () => {
    const { browser } = await signUp(' New@Acme.test ');
    const { link } = await acme.mail.next('new@acme.test');
    await browser.open(link);
    expect(await usersAt('new@acme.test')).toEqual([]);
    const claims = await claimsAfter(
      acme.shop,
      await accept(link, browser, { firstName: ' Nia ', lastName: '', roles: 'admin' }),
    );
    expect(claims).toMatchObject({
      preferred_username: 'new@acme.test',
      email_verified: true,
      name: 'Nia',
      amr: ['pwd'],
    });
    expect(await usersAt('new@acme.test')).toMatchObject([{ roles: ['staff'], lastName: null }]);
    expect((await acme.shop.passwordGrant('new@acme.test', NEW_PASSWORD)).status).toBe(200);
  });

  test("starts from prompt=create and from Keycloak's address, and can turn back to the login", async () => {
    for (const url of [
      acme.shop.authorizationUrl({ prompt: 'create' }),
      acme.shop.authorizationUrl().replace('/auth?', '/registrations?'),
    ]) {
      const browser = acme.browser();
      const page = await browser.open(url);
      expect(titleOf(page)).toBe('Create an account');
      expect(isLoginPage(await follow(browser, page, 'Back to sign in'))).toBe(true);
    }
  });

  test('gives nothing to a stranger who names the address first', async () => {
    const stranger = await signUp('owner@acme.test');
    const first = await acme.mail.next('owner@acme.test');
    await signUp('owner@acme.test');
    const second = await acme.mail.next('owner@acme.test');
    expect(titleOf(await accept(first.link))).toBe('Your account');
    expect(isLoginPage(await stranger.browser.open(acme.account))).toBe(true);
    expect(titleOf(await acme.browser().open(second.link))).toBe('This link is out of date');
  });

  test('that was left half done goes on after Back, or by a new link, even where resets are off', async () => {
    await acme.change({ accounts: { registration: true, passwordReset: false } });
    const { browser } = await signUp('half@acme.test');
    const { link } = await acme.mail.next('half@acme.test');
    await browser.open(link, { form: {} });
    expect(titleOf(await browser.open(link))).toBe('Choose a password');
    const invited = await acme.api('POST', '/invitations', { users: [{ email: 'half@acme.test', roles: ['admin'] }] });
    expect(invited.json.items).toMatchObject([{ invited: false }]);

    const other = acme.browser();
    await click(other, await other.open(link), 'Send me a new link');
    expect(titleOf(await accept((await acme.mail.next('half@acme.test')).link))).toBe('Your account');
    await acme.change({});
  });

  test('makes one account of two links that race', async () => {
    const links = [];
    for (const _ of [1, 2])
      links.push(await signUp('twice@acme.test').then(async () => (await acme.mail.next('twice@acme.test')).link));
    const pages = await Promise.all(links.map((link) => acme.browser().open(link, { form: {} })));
    expect(pages.map(titleOf).sort()).toEqual(['Choose a password', 'This link is out of date']);
    expect(await usersAt('twice@acme.test')).toHaveLength(1);
  });

  test('answers a taken address like any other, and tells only its owner', async () => {
    const { email } = await acme.newUser();
    const pageFor = async (address) =>
      (await signUp(address)).page.text.replace(address, '').replace(/flow=[\w-]+/, '');
    expect(await pageFor(email)).toBe(await pageFor('free@acme.test'));
    const mail = await acme.mail.next(email);
    expect(mail.subject).toBe('You already have an account at Acme');
    expect(titleOf(await acme.browser().open(mail.link))).toBe('Reset your password');
  });

  test("refuses an address that is someone's username, and mails no link to that account", async () => {
    await acme.newUser({ username: 'borrowed@acme.test' });
    await signUp('borrowed@acme.test');
    expect((await acme.mail.next('borrowed@acme.test')).link).toBe('');
  });

  test.each([
    '',
    'no-at-sign',
    'a@b.test, c@d.test',
    'a,b@c.test',
    '"x"<a@b.test>',
    'a@b.test\r\nBcc: c@d.test',
    'service-account-shop@acme.test',
  ])('refuses the address %j', async (email) => {
    const { page } = await signUp(email);
    expect([page.status, alertOf(page)]).toEqual([400, expect.stringContaining('Enter an email address')]);
  });
});

describe('an account that holds an unconfirmed address', () => {
  test("is lost to the squatter when the address's owner resets it", async () => {
    const { username, email } = await acme.newUser({ emailVerified: false });
    const squatter = acme.browser();
    await squatter.submit(await squatter.signIn(`${acme.account}/email`, username, PASSWORD), {
      email: 'squatter@evil.test',
    });
    const wayOut = (await acme.mail.next('squatter@evil.test')).link;
    await signUp(email);
    await accept((await acme.mail.next(email)).link);
    expect(titleOf(await squatter.open(wayOut))).toBe('This link is out of date');
    expect(isLoginPage(await squatter.open(acme.account))).toBe(true);
    expect(await acme.shop.passwordGrant(username, PASSWORD)).toMatchObject(INVALID_GRANT);
  });

  test("never gets it confirmed by the owner's clicks, if the squatter has a factor", async () => {
    const { id, username, email } = await acme.newUser({ emailVerified: false });
    const { browser: squatter } = await enrolApp(acme.shop, username);
    await acme.mail.next(email);
    await squatter.open(`${acme.account}/confirm-email`);
    expect(isLoginPage(await acme.browser().open((await acme.mail.next(email)).link, { form: {} }))).toBe(true);
    await acme.askForReset(email);
    expect(titleOf(await accept((await acme.mail.next(email)).link))).toBe('Confirm that it is you');
    expect((await acme.api('GET', `/users/${id}`)).json.emailVerified).toBe(false);
  });
});

describe('invitations', () => {
  const invite = async (users: object[], more = {}) =>
    (await acme.api('POST', '/invitations', { users, ...more })).json;

  test('make accounts that only their links open, and report each one that fails', async () => {
    const taken = await acme.newUser();
    const users = [
      { email: 'Guest@acme.test', username: 'guest', roles: ['admin'] },
      { email: taken.email },
      { email: 'x@acme.test', roles: ['nope'] },
    ];
    const { items } = await invite(users, { language: 'de', returnUrl: 'https://app.test/welcome' });
    expect(items).toMatchObject([
      { invited: true },
      { invited: false, code: 'email_taken' },
      { invited: false, code: 'unknown_role' },
    ]);
    expect(await usersAt('guest@acme.test')).toMatchObject([{ emailVerified: false, passwordAlgorithm: null }]);

    const mail = await acme.mail.next('guest@acme.test');
    expect(mail.html).toContain('lang="de"');
    expect((await accept(mail.link)).headers.location).toBe('https://app.test/welcome');
    expect(await usersAt('guest@acme.test')).toMatchObject([
      { id: items[0].id, emailVerified: true, roles: ['admin', 'staff'] },
    ]);
    expect((await invite([users[0]])).items).toMatchObject([{ invited: false }]);
  });

  test('are sent once under one Idempotency-Key', async () => {
    const body = { users: [{ email: 'once@acme.test' }] };
    const post = () =>
      admin(acme.ballast.urls, 'POST', '/realms/acme/invitations', body, { 'idempotency-key': 'batch' });
    expect((await post()).json).toEqual((await post()).json);
    await acme.drained();
    expect(acme.mail.received.filter(({ to }) => to === 'once@acme.test')).toHaveLength(1);
  });

  test('last a week, and can be sent again', async () => {
    const users = [{ email: 'slow@acme.test' }];
    const [{ id }] = (await invite(users)).items;
    const first = await acme.mail.next('slow@acme.test');
    skipAhead(7 * DAY + 1000);
    expect(titleOf(await acme.browser().open(first.link))).toBe('This link has expired');
    expect((await invite(users)).items).toMatchObject([{ id, invited: true }]);
    expect(titleOf(await accept((await acme.mail.next('slow@acme.test')).link))).toBe('Your account');
  });

  test("take the realm's terms and second factor on the way", async () => {
    await acme.change({ accounts: { termsUrl: 'https://acme.test/terms' }, secondFactor: { required: true } });
    await invite([{ email: 'strict@acme.test' }]);
    const browser = acme.browser();
    const terms = await browser.submit(await browser.open((await acme.mail.next('strict@acme.test')).link));
    expect(terms.text).toContain('href="https://acme.test/terms"');
    const enrolment = await browser.submit(await browser.submit(terms), { password: NEW_PASSWORD });
    expect(titleOf((await setUpApp(browser, enrolment)).after)).toBe('Your account');
    expect(await usersAt('strict@acme.test')).toMatchObject([
      { requiredActions: [], attributes: { terms_and_conditions: [expect.stringMatching(/^\d{10}$/)] } },
    ]);
    await acme.change({});
  });

  test('are refused whole when malformed, too many, or without mail', async () => {
    const many = Array.from({ length: 1001 }, (_, index) => ({ email: `u${index}@acme.test` }));
    for (const body of [
      { users: many },
      { users: [{ email: 'a,b@c.test' }] },
      { users: [many[0]], returnUrl: 'javascript:alert(1)' },
    ]) {
      expect((await acme.api('POST', '/invitations', body)).status).toBe(400);
    }
    const mailless = await startAccounts({}, { mail: undefined });
    expect((await mailless.api('POST', '/invitations', { users: [many[0]] })).json.code).toBe('no_mail');
  });
});

describe('required actions', () => {
  async function pastPassword(fields: object) {
    const [user, browser] = [await acme.newUser(fields), acme.browser()];
    expect(await acme.shop.passwordGrant(user.username, PASSWORD)).toMatchObject(INVALID_GRANT);
    return { ...user, browser, page: await browser.signIn(acme.shop.authorizationUrl(), user.username, PASSWORD) };
  }

  test('a temporary password must be replaced, by another, and only once', async () => {
    const { id, username, browser, page } = await pastPassword({ requiredActions: ['UPDATE_PASSWORD'] });
    const rival = acme.browser();
    const rivalPage = await rival.signIn(acme.account, username, PASSWORD);
    expect(alertOf(await browser.submit(page, { password: PASSWORD }))).toContain('your current password');
    expect(callbackFields(await browser.submit(page, { password: NEW_PASSWORD })).code).toBeDefined();
    expect(isLoginPage(await rival.submit(rivalPage, { password: 'the thief was here too' }))).toBe(true);
    expect((await acme.api('GET', `/users/${id}`)).json.requiredActions).toEqual([]);
    expect((await acme.shop.passwordGrant(username, NEW_PASSWORD)).status).toBe(200);
  });

  test('several are taken in turn, and none can be cancelled', async () => {
    const { browser, page } = await pastPassword({ requiredActions: ['CONFIGURE_TOTP', 'UPDATE_PROFILE'] });
    expect(alertOf(await browser.submit(page, { cancel: 'true', firstName: 'Ada' }))).toContain('first and your last');
    const { after } = await setUpApp(browser, await browser.submit(page, { firstName: 'Ada', lastName: 'King' }));
    expect(await claimsAfter(acme.shop, after)).toMatchObject({ name: 'Ada King', acr: '2' });
  });

  test('one that the realm can no longer offer keeps the user out', async () => {
    await acme.change({ accounts: { termsUrl: 'https://acme.test/terms' } });
    const { username } = await acme.newUser({ requiredActions: ['TERMS_AND_CONDITIONS'] });
    await acme.change({});
    expect(alertOf(await acme.browser().signIn(acme.account, username, PASSWORD))).toContain('not fully set up');
  });

  test('an address is confirmed in the same browser, which goes on to the app', async () => {
    const { email, browser, page } = await pastPassword({ emailVerified: false, requiredActions: ['VERIFY_EMAIL'] });
    expect(titleOf(await follow(browser, page, 'I have confirmed it'))).toBe('Confirm your email address');
    await acme.mail.next(email);
    await click(browser, page, 'Send it again');
    const confirmation = await browser.open((await acme.mail.next(email)).link);
    expect(await claimsAfter(acme.shop, await browser.submit(confirmation))).toMatchObject({ email_verified: true });
  });

  test('or in another, after signing in there, and then the first goes on too', async () => {
    await acme.change({ accounts: { verifyEmail: true } });
    const { username, email, browser, page } = await pastPassword({ emailVerified: false });
    const { link } = await acme.mail.next(email);
    const someoneElse = await acme.newUser();
    await acme.browser().signIn(link, someoneElse.username, PASSWORD);
    expect(await acme.shop.passwordGrant(username, PASSWORD)).toMatchObject(INVALID_GRANT);

    expect(titleOf(await acme.browser().signIn(link, username, PASSWORD))).toBe('Your account');
    expect(await claimsAfter(acme.shop, await follow(browser, page, 'I have confirmed it'))).toMatchObject({
      email_verified: true,
    });
    expect(titleOf(await browser.open(link))).toBe('This link was already used');
    await acme.change({});
  });

  test('a new address is required, and confirmed, before the login ends', async () => {
    const { browser, page } = await pastPassword({ requiredActions: ['UPDATE_EMAIL'] });
    await browser.submit(page, { email: 'required@acme.test' });
    const confirmation = await browser.open((await acme.mail.next('required@acme.test')).link);
    expect(await claimsAfter(acme.shop, await browser.submit(confirmation))).toMatchObject({
      email: 'required@acme.test',
    });
  });
});
