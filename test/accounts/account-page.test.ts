import { beforeAll, describe, expect, test } from 'vitest';
import { alertOf, INVALID_GRANT, isLoginPage } from '../identity/acme.js';
import { skipAhead } from '../support/in-process.js';
import {
  type Accounts,
  click,
  enrolApp,
  follow,
  formsOf,
  NEW_PASSWORD,
  PASSWORD,
  startAccounts,
  titleOf,
} from './fixture.js';

const MINUTE = 60_000;
const FIREFOX = 'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0';
let acme: Accounts;

beforeAll(async () => {
  acme = await startAccounts({ accounts: { deletion: true }, secondFactor: { roles: ['admin'] } });
});

async function owner(fields = {}) {
  const [user, browser] = [await acme.newUser(fields), acme.browser()];
  const page = await browser.signIn(acme.account, user.username, PASSWORD);
  const stored = async () => (await acme.api('GET', `/users/${user.id}`)).json;
  return { ...user, browser, page, stored, open: (path: string) => browser.open(`${acme.account}/${path}`) };
}

const isSaved = ({ text }) => text.includes('Your change is saved');

test('a name is changed with no new login, and cancelling changes nothing', async () => {
  const { browser, open, stored } = await owner({ firstName: 'Ada', lastName: 'Byron' });
  skipAhead(60 * MINUTE);
  const cancelled = await click(browser, await open('name'), 'Cancel', { firstName: 'No' });
  expect([titleOf(cancelled), isSaved(cancelled)]).toEqual(['Your account', false]);
  const form = await open('name');
  expect(alertOf(await browser.submit(form, { firstName: 'two\nlines' }))).toContain('one line');
  expect(isSaved(await browser.submit(form, { firstName: 'Augusta', lastName: '' }))).toBe(true);
  expect(await stored()).toMatchObject({ firstName: 'Augusta', lastName: null });
});

test.each(['password', 'email', 'authenticator', 'delete'])(
  '%s asks for a new login after ten minutes',
  async (path) => {
    const { username, browser, open } = await owner();
    const title = titleOf(await open(path));
    expect(title).not.toBe('Sign in');
    skipAhead(11 * MINUTE);
    const page = await open(path);
    expect(page.text).toContain('confirm that it is you');
    expect(titleOf(await browser.submit(page, { username, password: PASSWORD }))).toBe(title);
  },
);

test('a form that was left open deletes and downloads nothing after those ten minutes', async () => {
  const { browser, page, open, stored } = await owner();
  const question = await open('delete');
  skipAhead(11 * MINUTE);
  expect(isLoginPage(await click(browser, question, 'Delete my account'))).toBe(true);
  expect(isLoginPage(await click(browser, page, 'Download'))).toBe(true);
  expect((await stored()).enabled).toBe(true);
});

test('a new password keeps this browser signed in, ends the others, and is reported', async () => {
  const { username, email, browser, open } = await owner();
  const elsewhere = await acme.shop.signIn(username, PASSWORD);
  expect(isSaved(await browser.submit(await open('password'), { password: NEW_PASSWORD }))).toBe(true);
  expect(await acme.shop.refresh(elsewhere.refresh_token)).toMatchObject(INVALID_GRANT);
  expect((await acme.mail.next(email)).subject).toContain('password was changed');
});

test('a change that has begun ends with its session', async () => {
  const { username, browser, page, open } = await owner();
  const form = await open('password');
  await click(browser, page, 'Sign out');
  expect(alertOf(await browser.submit(form, { password: NEW_PASSWORD }))).toContain('start again');
  expect((await acme.shop.passwordGrant(username, PASSWORD)).status).toBe(200);
});

test('a change that another tab has ended says that it did nothing', async () => {
  const { browser, page, open } = await owner();
  const form = await open('authenticator');
  await click(browser, page, 'Sign out everywhere else');
  const after = await browser.submit(form, { code: '123456' });
  expect([titleOf(after), alertOf(after)]).toEqual(['Your account', expect.stringContaining('start again')]);
});

describe('a new address', () => {
  test('counts only once its link is used, and the old one is told', async () => {
    const { email, browser, open, stored } = await owner({ username: 'same@acme.test', email: 'same@acme.test' });
    await browser.submit(await open('email'), { email: 'Next@acme.test' });
    const confirmation = await browser.open((await acme.mail.next('next@acme.test')).link);
    expect((await stored()).email).toBe(email);
    expect(isSaved(await browser.submit(confirmation))).toBe(true);
    expect(await stored()).toMatchObject({ username: 'next@acme.test', email: 'next@acme.test', emailVerified: true });
    expect((await acme.mail.next(email)).text).toContain('changed to next@acme.test');
    expect((await acme.newUser({ email })).email).toBe(email);
  });

  test('is not confirmed by someone who only reads its mail', async () => {
    const { username, email, browser, open, stored } = await owner();
    await browser.submit(await open('email'), { email: 'victim@acme.test' });
    const { link } = await acme.mail.next('victim@acme.test');
    const victim = await owner();
    expect(isLoginPage(await victim.browser.open(link, { form: {} }))).toBe(true);
    expect((await stored()).email).toBe(email);
    await acme.browser().signIn(link, username, PASSWORD);
    expect((await stored()).email).toBe('victim@acme.test');
  });

  test('needs the second factor in another browser, and no stranger can use up its mail', async () => {
    const stranger = await owner();
    for (const _ of [1, 2, 3]) {
      await stranger.browser.submit(await stranger.open('email'), { email: 'mine@acme.test' });
      await acme.mail.next('mine@acme.test');
    }
    const { id, username, email } = await acme.newUser();
    const { browser, authenticator } = await enrolApp(acme.shop, username);
    await browser.submit(await browser.open(`${acme.account}/email`), { email: 'mine@acme.test' });
    const other = acme.browser();
    const asked = await other.signIn((await acme.mail.next('mine@acme.test')).link, username, PASSWORD);
    expect((await acme.api('GET', `/users/${id}`)).json.email).toBe(email);
    expect((await other.submit(asked, { code: authenticator.code() })).text).toContain('mine@acme.test');
  });

  test('that is taken gets the same page, and no link that would take it', async () => {
    const [{ browser, open }, holder] = [await owner(), await acme.newUser()];
    const page = await browser.submit(await open('email'), { email: holder.email });
    expect([page.status, titleOf(page)]).toEqual([200, 'Check your email']);
    expect((await acme.mail.next(holder.email)).subject).toContain('already have');
    expect(isSaved(await click(browser, page, 'Continue'))).toBe(false);
  });

  test('that is taken meanwhile makes the link out of date', async () => {
    const { browser, open } = await owner();
    await browser.submit(await open('email'), { email: 'contested@acme.test' });
    const confirmation = await browser.open((await acme.mail.next('contested@acme.test')).link);
    await acme.newUser({ username: 'contested@acme.test' });
    expect(titleOf(await browser.submit(confirmation))).toBe('This link is out of date');
  });
});

describe('signed-in devices', () => {
  test('are listed by browser, and signed out one by one or all at once', async () => {
    const { username, browser } = await owner();
    const grant = { grant_type: 'password', username, password: PASSWORD };
    const tokens = [];
    for (const agent of [FIREFOX, 'script'])
      tokens.push((await acme.shop.post('token', grant, { 'user-agent': agent })).json);
    const page = await browser.open(acme.account);
    expect(page.text).toContain('Firefox on Linux');
    expect(formsOf(page, 'Sign out')).toHaveLength(3);
    const refreshes = () =>
      Promise.all(tokens.map(async (token) => (await acme.shop.refresh(token.refresh_token)).status));

    await click(browser, page, 'Sign out', { session: tokens[0].session_state });
    expect(await refreshes()).toEqual([400, 200]);
    expect(formsOf(await click(browser, page, 'Sign out everywhere else'), 'Sign out')).toHaveLength(1);
    expect(await refreshes()).toEqual([400, 400]);
  });

  test('signing the others out does not make an old login a fresh one', async () => {
    const { browser, page, open } = await owner();
    skipAhead(11 * MINUTE);
    expect(isSaved(await click(browser, page, 'Sign out everywhere else'))).toBe(true);
    expect(isLoginPage(await open('password'))).toBe(true);
  });

  test('nor does it make a session last longer', async () => {
    const { browser, page } = await owner();
    await acme.change({ sessions: { max: '1h' } });
    skipAhead(40 * MINUTE);
    expect(isSaved(await click(browser, page, 'Sign out everywhere else'))).toBe(true);
    skipAhead(21 * MINUTE);
    expect(isLoginPage(await browser.open(acme.account))).toBe(true);
    await acme.change({});
  });

  test("never include another user's", async () => {
    const [{ browser, page }, other] = [await owner(), await acme.newUser()];
    const tokens = await acme.shop.signIn(other.username, PASSWORD);
    await click(browser, page, 'Sign out', { session: tokens.session_state });
    expect((await acme.shop.refresh(tokens.refresh_token)).status).toBe(200);
  });
});

describe('factors', () => {
  test('one is removed after a question, with its recovery codes, and that is reported', async () => {
    const { id, username, email } = await acme.newUser();
    const { browser, after } = await enrolApp(acme.shop, username);
    await acme.mail.next(email);
    const question = await follow(browser, after, 'Remove');
    expect(titleOf(await (await owner()).browser.open(question.url))).toBe('Your account');
    expect(isSaved(await click(browser, question, 'Remove'))).toBe(true);
    expect((await acme.api('GET', `/users/${id}/factors`)).json.items).toEqual([]);
    expect((await acme.mail.next(email)).text).toContain('removed from your account');
  });

  test('the last one stays while a role requires it', async () => {
    const { id, username } = await acme.newUser();
    const { browser, after } = await enrolApp(acme.shop, username);
    const question = await follow(browser, after, 'Remove');
    await acme.api('PATCH', `/users/${id}`, { roles: ['admin'] });
    expect(alertOf(await click(browser, question, 'Remove'))).toContain('needs this');
  });

  test('new recovery codes replace the old, once they are saved', async () => {
    const { username } = await acme.newUser();
    const { browser, after, codes } = await enrolApp(acme.shop, username);
    const page = await follow(browser, after, 'Get new codes');
    const fresh = (await follow(browser, page, 'Download')).text.split('\n').slice(2, -1);
    const works = async (code: string) => {
      const other = acme.browser();
      const form = await follow(other, await other.signIn(acme.account, username, PASSWORD), 'recovery code');
      return titleOf(await other.submit(form, { code })) === 'Your account';
    };
    expect([await works(codes[0]), await works(fresh[0])]).toEqual([true, false]);
    await browser.submit(page);
    expect([await works(codes[1]), await works(fresh[0])]).toEqual([false, true]);
  });
});

test("the download holds the user's data and no secret", async () => {
  const { username } = await acme.newUser({ attributes: { team: 'web' }, roles: ['staff'] });
  const { browser, after } = await enrolApp(acme.shop, username);
  const file = await click(browser, after, 'Download');
  expect(file.headers['content-disposition']).toContain('attachment');
  expect(file.json).toMatchObject({
    username,
    roles: ['staff'],
    attributes: { team: ['web'] },
    factors: [{ type: 'totp' }, { type: 'recovery-codes' }],
    sessions: [{ ip: '127.0.0.1' }],
  });
  expect(file.text).not.toMatch(/sealed|hash|salt/);
});

test('deletion ends every session, frees the names, and is reported', async () => {
  const { id, username, email, browser, open } = await owner();
  const tokens = await acme.shop.signIn(username, PASSWORD);
  expect(titleOf(await click(browser, await open('delete'), 'Delete my account'))).toBe('Your account is deleted');
  expect(await acme.shop.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
  expect((await acme.api('GET', `/users/${id}`)).status).toBe(404);
  expect((await acme.mail.next(email)).subject).toContain('was deleted');
  expect((await acme.newUser({ username, email })).id).not.toBe(id);
});

test('no other site can press a button', async () => {
  const { browser, open, stored } = await owner();
  const [{ action, fields }] = formsOf(await open('delete'), 'Delete my account');
  const [ofAnother] = formsOf(await (await owner()).open('delete'), 'Delete my account');
  await browser.open(action, { form: {} });
  await browser.open(action, { form: ofAnother.fields });
  await browser.open(action, { form: fields, headers: { origin: 'https://evil.test' } });
  expect((await stored()).enabled).toBe(true);
});

test('what a realm turns off is neither shown nor reachable', async () => {
  const { browser, open, stored } = await owner();
  const [name, deletion] = [await open('name'), await open('delete')];
  await browser.submit(await open('email'), { email: 'too-late@acme.test' });
  const { link } = await acme.mail.next('too-late@acme.test');
  await acme.change({ accounts: { editProfile: false, changeEmail: false, deletion: false } });
  expect((await browser.open(acme.account)).text).not.toMatch(/account\/(name|email|delete)/);
  for (const path of ['name', 'email', 'delete']) expect(titleOf(await open(path))).toBe('Your account');
  await browser.submit(name, { firstName: 'Changed' });
  await click(browser, deletion, 'Delete my account');
  expect(titleOf(await browser.open(link, { form: {} }))).toBe('This link is out of date');
  expect(await stored()).toMatchObject({ firstName: null, enabled: true });
  await acme.change({});
});
