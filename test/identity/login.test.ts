import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../src/config/values.js';
import { App, admin, browserFor, callbackFields } from '../support/app.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { formAction, hiddenFields } from '../support/plain-browser.js';
import { ACME, alertOf, appsOf, CLIENTS, INVALID_GRANT, isLoginPage, PASSWORD, usersNamed } from './acme.js';

const acme = {
  users: [
    ...usersNamed('ada', 'bob', 'zoë'),
    { username: 'gone', password: PASSWORD, enabled: false },
    { username: 'passwordless' },
    { username: 'accented', password: 'crème brûlée' },
  ],
  clients: { ...CLIENTS, wide: { redirectUris: ['https://app.test/app/*', 'com.example.app:/callback'] } },
};
const { urls } = await startInProcess({ realms: { acme, strict: { ...ACME, loginWithEmail: false } } });
const { shop, mobile } = appsOf(urls);
const ADA = { username: 'ada', password: PASSWORD };

const identityIn = async (app, redirect) => decodeJwt((await app.redeem(redirect)).json.id_token);

describe('names', () => {
  test.each([
    ['ADA', 'ada'],
    ['  ada\t', 'ada'],
    ['Ada@ACME.test', 'ada'],
    ['ａｄａ', 'ada'],
    ['ZOË', 'zoë'],
    ['zoe\u0308', 'zoë'],
    ['ZOE\u0308@acme.test', 'zoë'],
  ])('%j signs in as %s, and cannot become a second account', async (typed, username) => {
    expect(decodeJwt((await shop.signIn(typed, PASSWORD)).id_token).preferred_username).toBe(username);
    expect((await admin(urls, 'POST', '/realms/acme/users', { username: typed })).status).toBe(409);
  });

  test.each(['ada\0', '\0', 'ad a', 'ada%', "' OR ''='", '__proto__', 'zoe', 'passwordless'])(
    '%j is refused as a wrong password is',
    async (typed) => {
      const wrong = await shop.passwordGrant('bob', 'wrong');
      await shop.passwordGrant('bob', PASSWORD);
      expect(await shop.passwordGrant(typed, PASSWORD)).toMatchObject({ status: 400, json: wrong.json });
    },
  );

  test('a realm can turn email addresses off', async () => {
    const app = appsOf(urls, 'strict').shop;
    expect(await app.passwordGrant('ada@acme.test', PASSWORD)).toMatchObject(INVALID_GRANT);
    expect((await app.passwordGrant('ada', PASSWORD)).status).toBe(200);
  });

  test('a password works in any Unicode form, but not in another case or with spaces around it', async () => {
    const statusOf = async (password) => (await shop.passwordGrant('accented', password)).status;
    const typed = ['crème brûlée'.normalize('NFD'), 'Crème brûlée', 'crème brûlée '];
    expect(await Promise.all(typed.map(statusOf))).toEqual([200, 400, 400]);
  });

  test('only the right password tells that an account is disabled', async () => {
    const alertFor = async (password) =>
      alertOf(await browserFor(urls).signIn(shop.authorizationUrl(), 'gone', password));
    expect(await alertFor('wrong')).toMatch(/^Wrong username or password/);
    expect(await alertFor(PASSWORD)).toMatch(/^This account is disabled/);
  });
});

describe('single sign-on', () => {
  test('a second client gets the same session and the time of its login', async () => {
    const browser = browserFor(urls);
    const { sub, sid, auth_time } = decodeJwt((await shop.signIn('ada', PASSWORD, {}, browser)).id_token);
    skipAhead(10 * MINUTE);
    const second = await identityIn(mobile, await browser.open(mobile.authorizationUrl()));
    expect(second).toMatchObject({ sub, sid, auth_time, aud: 'mobile' });
  });

  test.each([{ max_age: '300' }, { prompt: 'login' }])('%j asks again, and keeps the session', async (fields) => {
    const browser = browserFor(urls);
    const first = await shop.signIn('ada', PASSWORD, {}, browser);
    const before = decodeJwt(first.id_token);
    skipAhead(10 * MINUTE);
    const page = await browser.open(mobile.authorizationUrl(fields));
    expect(isLoginPage(await browser.open(formAction(page)))).toBe(true);

    const after = await identityIn(mobile, await browser.submit(page, ADA));
    expect(after.sid).toBe(before.sid);
    expect(after.auth_time).toBeGreaterThanOrEqual((before.auth_time as number) + 600);
    expect(decodeJwt((await shop.refresh(first.refresh_token)).json.id_token).auth_time).toBe(before.auth_time);
    expect(callbackFields(await browser.open(shop.authorizationUrl({ max_age: '300' })))).toHaveProperty('code');
  });

  test("signing in as another user ends the first one's session", async () => {
    const browser = browserFor(urls);
    const ada = await shop.signIn('ada', PASSWORD, {}, browser);
    await shop.signIn('bob', PASSWORD, { prompt: 'login' }, browser);
    expect(await shop.refresh(ada.refresh_token)).toMatchObject(INVALID_GRANT);
    expect((await identityIn(shop, await browser.open(shop.authorizationUrl()))).preferred_username).toBe('bob');
  });

  test('an expired id_token_hint still names its user, through the login page and back', async () => {
    const { id_token: id_token_hint } = await shop.signIn('ada', PASSWORD);
    skipAhead(10 * MINUTE);
    const browser = browserFor(urls);
    await shop.signIn('bob', PASSWORD, {}, browser);
    const page = await browser.open(shop.authorizationUrl({ id_token_hint }));
    expect(page.text).not.toContain(id_token_hint);
    expect(isLoginPage(await browser.open(formAction(page)))).toBe(true);
    expect((await identityIn(shop, await browser.submit(page, ADA))).preferred_username).toBe('ada');
  });
});

describe('tabs', () => {
  test.each([
    ['one', 'two'],
    ['two', 'one'],
  ])('each reaches its own address, when %s is finished before %s', async (...order) => {
    const browser = browserFor(urls);
    const open = (name) =>
      browser.open(
        new App(urls, 'acme', 'wide', undefined, `https://app.test/app/${name}`).authorizationUrl({ state: name }),
      );
    const pages = { one: await open('one'), two: await open('two') };
    for (const name of order) {
      const { location } = (await browser.submit(pages[name], ADA)).headers;
      expect(location).toMatch(new RegExp(`^https://app.test/app/${name}\\?code=[\\w-]+&state=${name}&`));
    }
  });

  test.each([
    ['a reload', (browser, stale) => browser.open(stale.url)],
    ['the Back button', (browser, stale) => browser.open(formAction(stale))],
    ['its form', (browser, stale) => browser.submit(stale, ADA)],
  ])('a stale tab goes on to the app by %s, and the app gets one answer', async (_, goOn) => {
    const browser = browserFor(urls);
    const stale = await browser.open(shop.authorizationUrl({ state: 'stale' }));
    skipAhead(24 * 60 * MINUTE);
    await mobile.signIn('ada', PASSWORD, {}, browser);
    const reply = await goOn(browser, stale);
    expect(callbackFields(reply).state).toBe('stale');
    expect((await shop.redeem(reply)).status).toBe(200);
    expect((await browser.submit(stale, ADA)).headers.location).toBe('https://app.test/');
  });

  test('a wrong password keeps the name, and the next try works', async () => {
    const browser = browserFor(urls);
    const again = await browser.signIn(shop.authorizationUrl(), 'ada', 'a-wrong-password');
    expect(again.text).toContain('value="ada"');
    expect(again.text).not.toContain('a-wrong-password');
    expect((await browser.submit(again, ADA)).status).toBe(303);
  });
});

describe('the response', () => {
  const state = 'a b&c=d#é+%41';

  test.each([
    ['https://app.test/app/x?keep=a%20b&flag', 'query', '&'],
    ['https://app.test/app/x?keep=1', 'fragment', '#'],
    ['com.example.app:/callback', 'query', '?'],
  ])('to %s in the %s leaves the address as it is', async (uri, response_mode, joint) => {
    const app = new App(urls, 'acme', 'wide', undefined, uri);
    const reply = await browserFor(urls).signIn(app.authorizationUrl({ response_mode, state }), 'ada', PASSWORD);
    expect(reply.headers.location.split('code=')[0]).toBe(uri + joint);
    expect(callbackFields(reply)).toMatchObject({ state, iss: app.issuer });
    expect((await app.redeem(reply)).status).toBe(200);
  });

  test('by form_post carries a code that works', async () => {
    const page = await browserFor(urls).signIn(shop.authorizationUrl({ response_mode: 'form_post' }), 'ada', PASSWORD);
    const { code } = hiddenFields(page);
    const form = { code, redirect_uri: formAction(page), code_verifier: shop.verifier };
    expect((await shop.post('token', { grant_type: 'authorization_code', ...form })).status).toBe(200);
    expect(page.headers['cache-control']).toBe('no-store');
  });
});

describe('a login form', () => {
  test.each([
    ['that another browser was given', false, {}],
    ['posted by another site', true, { 'sec-fetch-site': 'cross-site' }],
    ['posted by a sibling subdomain', true, { 'sec-fetch-site': 'same-site' }],
    ['posted from another origin, in an older browser', true, { origin: 'https://evil.test' }],
    ['posted from a sandbox', true, { origin: 'null' }],
  ])('%s signs nobody in', async (_name, isOwnPage, headers) => {
    const browser = browserFor(urls);
    const own = await browser.open(shop.authorizationUrl());
    const page = isOwnPage ? own : await browserFor(urls).open(shop.authorizationUrl());
    expect((await browser.submit(page, ADA, headers)).status).toBe(403);
    expect(isLoginPage(await browser.open(shop.authorizationUrl()))).toBe(true);
  });

  test("works after another tab replaced the browser's cookie, if the browser vouches for it", async () => {
    const browser = browserFor(urls);
    const page = await browser.open(shop.authorizationUrl());
    browser.cookies.clear();
    expect((await browser.submit(page, ADA, { 'sec-fetch-site': 'same-origin' })).status).toBe(303);
  });

  test('cannot be framed or tampered with', async () => {
    const browser = browserFor(urls);
    const page = await browser.open(shop.authorizationUrl());
    expect(page.headers['content-security-policy']).toContain("frame-ancestors 'none'");
    expect((await browser.open(`${formAction(page)}x`, { form: ADA })).status).toBe(400);
  });
});
