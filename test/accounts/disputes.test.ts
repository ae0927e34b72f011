import { beforeAll, describe, expect, test } from 'vitest';
import { DAY } from '../../src/config/values.js';
import { checkPassword, passwordServer } from '../delegation/tenant.js';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { alertOf, INVALID_GRANT, isLoginPage } from '../identity/acme.js';
import { skipAhead } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { type Accounts, click, enrolApp, NEW_PASSWORD, PASSWORD, setUpApp, startAccounts, titleOf } from './fixture.js';

const THIEFS_PASSWORD = 'what the thief chose for it';
const ON_HOLD = /^This account is on hold/;

let acme: Accounts;
let provider: Awaited<ReturnType<typeof startMock>>;

beforeAll(async () => {
  provider = await startMock();
  acme = await startAccounts({ identityProviders: { corp: { type: 'oidc', issuer: provider.url, ...CLIENT } } });
});

const read = async (id: string, path = '') => (await acme.api('GET', `/users/${id}${path}`)).json;
const signIn = (name: string, password = PASSWORD) => acme.browser().signIn(acme.account, name, password);

async function signedIn(username: string): Promise<PlainBrowser> {
  const browser = new PlainBrowser([acme.ballast.urls.identity, provider.url]);
  await browser.signIn(acme.account, username, PASSWORD);
  return browser;
}

async function move(browser: PlainBrowser, email: string): Promise<void> {
  await browser.submit(await browser.open(`${acme.account}/email`), { email });
  await browser.submit(await browser.open((await acme.mail.next(email)).link));
}

/** The link in the next notice that has one. */
async function disputeLink(address: string): Promise<string> {
  for (;;) {
    const { text, link } = await acme.mail.next(address);
    if (text.includes('This was not me')) return link;
  }
}

async function dispute(link: string) {
  const browser = acme.browser();
  return { browser, page: await click(browser, await browser.open(link), 'Secure my account') };
}

describe('a thief who has the password', () => {
  test('loses the new password, factor, provider and address, once the owner shows the old password', async () => {
    const { id, username, email } = await acme.newUser();
    const thief = await signedIn(username);
    await thief.submit(await thief.open(`${acme.account}/password`), { password: THIEFS_PASSWORD });
    await setUpApp(thief, await thief.open(`${acme.account}/authenticator`));
    provider.reset({ claims: { sub: `thief-of-${id}` } });
    await click(thief, await thief.open(`${acme.account}/links/corp/add`), 'Link');
    await move(thief, `thief-${email}`);
    const link = await disputeLink(email);

    await acme.browser().open(link);
    expect(titleOf(await thief.open(acme.account)), 'opening the link does nothing').toBe('Your account');
    const { browser, page } = await dispute(link);
    expect(page.text).toMatch(/changed to thief-.*Added: Authenticator app.*Added: corp/);
    expect(isLoginPage(await thief.open(acme.account))).toBe(true);
    expect(alertOf(await signIn(username, THIEFS_PASSWORD))).toMatch(ON_HOLD);
    expect(alertOf(await thief.open(acme.shop.authorizationUrl({ kc_idp_hint: 'corp' })))).toMatch(ON_HOLD);

    expect(alertOf(await browser.submit(page, { password: THIEFS_PASSWORD }))).toContain(
      'not the password from before',
    );
    const choose = await browser.submit(page, { password: PASSWORD });
    for (const known of [PASSWORD, THIEFS_PASSWORD]) {
      expect(alertOf(await signIn(username, known))).toContain('Wrong username or password');
      expect(alertOf(await browser.submit(choose, { password: known }))).toContain('Someone else knows');
    }
    expect((await browser.submit(choose, { password: NEW_PASSWORD })).text).toContain('Your change is saved');
    expect(await read(id)).toMatchObject({ email, emailVerified: true, requiredActions: [] });
    expect([(await read(id, '/factors')).items, (await read(id, '/identities')).items]).toEqual([[], []]);
    expect((await acme.shop.passwordGrant(username, NEW_PASSWORD)).status).toBe(200);
    expect(titleOf(await acme.browser().open(link))).toBe('This link is out of date');
  });

  test("cannot use a notice to their own address against the owner's, before or after", async () => {
    const { id, username, email } = await acme.newUser();
    const thief = await signedIn(username);
    await move(thief, `first-${email}`);
    await move(thief, `second-${email}`);
    const thiefsLink = await disputeLink(`first-${email}`);
    const early = await dispute(thiefsLink);

    const owner = await dispute(await disputeLink(email));
    await early.browser.submit(early.page, { password: PASSWORD });
    expect(titleOf(await acme.browser().open(thiefsLink))).toBe('This link is out of date');
    expect(await read(id)).toMatchObject({ requiredActions: ['CHANGES_DISPUTED'] });
    await owner.browser.submit(owner.page, { password: PASSWORD });
    expect(await read(id)).toMatchObject({ email });
  });

  test('cannot take the account back from an operator who has mended it', async () => {
    const { id, username, email } = await acme.newUser();
    const thief = await signedIn(username);
    await move(thief, `first-${email}`);
    await move(thief, `second-${email}`);
    await acme.api('PATCH', `/users/${id}`, { email });
    expect(titleOf(await thief.open(await disputeLink(`first-${email}`)))).toBe('This link is out of date');
  });

  test('cannot take the account back from an owner who mended it herself, after her link had expired', async () => {
    const { username, email } = await acme.newUser();
    await move(await signedIn(username), `thief-${email}`);
    skipAhead(4 * DAY);
    const owner = await signedIn(username);
    await setUpApp(owner, await owner.open(`${acme.account}/authenticator`));
    const thiefsLink = await disputeLink(`thief-${email}`);
    await owner.submit(await owner.open(`${acme.account}/email`), { email });
    await disputeLink(email);
    await owner.submit(await owner.open((await acme.mail.next(email)).link));
    expect(await acme.mail.next(`thief-${email}`)).toMatchObject({ text: expect.stringContaining(email), link: '' });
    expect(titleOf(await acme.browser().open(thiefsLink))).toBe('This link is out of date');
  });

  test("of a directory's user is undone by the link and a login at the directory", async () => {
    const tenant = await passwordServer(checkPassword(() => ({ email: 'dana@globex.test', emailVerified: true })));
    const globex = await startAccounts({ delegate: { type: 'http', endpoints: [tenant.url] } });
    await enrolApp(globex.shop, 'dana');
    const browser = globex.browser();
    const login = await browser.submit(await browser.open((await globex.mail.next('dana@globex.test')).link));
    expect(alertOf(await globex.browser().signIn(globex.account, 'dana', PASSWORD))).toMatch(ON_HOLD);
    await click(browser, await browser.submit(login, { username: 'dana', password: PASSWORD }), 'Undo the changes');
    expect((await globex.shop.passwordGrant('dana', PASSWORD)).status).toBe(200);
  });
});

describe('a mailbox alone', () => {
  test('removes no factor, gets no address back and resets no password', async () => {
    const { id, username, email } = await acme.newUser();
    await acme.askForReset(username);
    const reset = (await acme.mail.next(email)).link;
    await move((await enrolApp(acme.shop, username)).browser, `new-${email}`);
    const { browser, page } = await dispute(await disputeLink(email));

    for (const form of [{}, { keep: 'true' }, { password: 'a guess' }]) {
      expect(titleOf(await browser.submit(page, form))).toBe('Undo the changes');
    }
    expect(titleOf(await browser.open(reset))).toBe('This link is out of date');
    expect(await acme.shop.passwordGrant(username, PASSWORD)).toMatchObject(INVALID_GRANT);
    expect((await read(id, '/factors')).items).toHaveLength(2);
    expect(await read(id)).toMatchObject({ email: `new-${email}` });

    expect((await acme.mail.next(`new-${email}`)).subject).toBe('Your Acme account is on hold');
    expect((await acme.api('PATCH', `/users/${id}`, { password: NEW_PASSWORD })).json.code).toBe('user_on_hold');
    await acme.api('PATCH', `/users/${id}`, { requiredActions: [] });
    await browser.submit(page, { password: PASSWORD });
    expect(titleOf(await signIn(username))).toBe('Confirm that it is you');
  });

  test('needs an earlier factor if there was one, with which the user can also keep the change', async () => {
    const { id, username, email } = await acme.newUser();
    const { browser: own, authenticator } = await enrolApp(acme.shop, username);
    const expired = await disputeLink(email);
    skipAhead(4 * DAY);
    expect(titleOf(await own.open(expired))).toBe('This link has expired');
    const asked = await own.signIn(`${acme.account}/authenticator`, username, PASSWORD);
    const later = await setUpApp(own, await own.submit(asked, { code: authenticator.next() }));
    const { browser, page } = await dispute(await disputeLink(email));
    expect(alertOf(await browser.submit(page, { code: later.authenticator.next() }))).toContain('That code is wrong');

    const factor = await own.signIn(acme.account, username, PASSWORD);
    const choice = await own.submit(factor, { code: authenticator.next() });
    expect(titleOf(await click(own, choice, 'It was me. Keep them'))).toBe('Your account');
    expect((await read(id, '/factors')).items).toHaveLength(3);
  });

  test("cannot undo with a password that it set by a reset, after the owner's own", async () => {
    const { username, email } = await acme.newUser();
    const reset = async (password: string) => {
      const browser = acme.browser();
      await acme.askForReset(username);
      let link = '';
      while (!link) ({ link } = await acme.mail.next(email));
      await browser.submit(await browser.submit(await browser.open(link)), { password });
      return browser;
    };
    const intruder = await reset(THIEFS_PASSWORD);
    await intruder.submit(await intruder.open(`${acme.account}/password`), { password: 'and then this other one' });
    const owner = await reset(NEW_PASSWORD);
    await setUpApp(owner, await owner.open(`${acme.account}/authenticator`));
    const { browser, page } = await dispute(await disputeLink(email));
    expect(alertOf(await browser.submit(page, { password: THIEFS_PASSWORD }))).toContain(
      'not the password from before',
    );
  });

  test('cannot keep its link alive by pressing the button again', async () => {
    const { username, email } = await acme.newUser();
    await enrolApp(acme.shop, username);
    const link = await disputeLink(email);
    for (const _ of [1, 2]) {
      skipAhead(2 * DAY);
      await dispute(link);
    }
    skipAhead(2 * DAY);
    expect(titleOf(await acme.browser().open(link))).toBe('This link has expired');
  });

  test('that was never confirmed gets no link', async () => {
    const { username, email } = await acme.newUser({ emailVerified: false });
    await enrolApp(acme.shop, username);
    expect(await acme.mail.next(email)).toMatchObject({ subject: 'A new way to sign in to Acme', link: '' });
  });
});
