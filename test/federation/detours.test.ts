/** Logins through a provider that do not go straight: a reload, Back, a long stay, and someone else's session there. */
import { beforeAll, describe, expect, test } from 'vitest';
import { MINUTE } from '../../src/config/values.js';
import { type Accounts, claimsAfter, click, follow, startAccounts, titleOf } from '../accounts/fixture.js';
import { enter, newTab } from '../accounts/in-chromium.js';
import { alertOf, CLIENTS, isLoginPage, PASSWORD } from '../identity/acme.js';
import { expectAccessible } from '../support/accessibility.js';
import { App } from '../support/app.js';
import { go, heading, leaveBy, leaveThrough, press, signIn } from '../support/chromium.js';
import { serve } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { CLIENT, startCompany, startMock } from './outside-provider.js';

let acme: Accounts;
let company: Awaited<ReturnType<typeof startCompany>>;
let web: App;
let count = 0;

beforeAll(async () => {
  company = await startCompany();
  const appUrl = await serve((_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end('<h1>App</h1>'),
  );
  const corp = { type: 'oidc', issuer: company.url, ...CLIENT, displayName: 'Corp', domains: ['corp.test'] };
  const redirectUri = `${appUrl}/callback`;
  acme = await startAccounts({
    clients: { ...CLIENTS, web: { redirectUris: [redirectUri] } },
    identityProviders: { corp },
  });
  company.configure([`${acme.shop.issuer}/broker/corp/endpoint`]);
  web = new App(acme.ballast.urls, 'acme', 'web', undefined, redirectUri);
});

const newBrowser = () => new PlainBrowser([acme.ballast.urls.identity, company.url]);

function newPerson(claims: object = {}): string {
  const name = `person${++count}`;
  company.people.set(name, { preferred_username: name, email: `${name}@corp.test`, email_verified: true, ...claims });
  return name;
}

/** A browser whose last user has signed out of Ballast, and not of the provider. */
async function leftBy(person: string): Promise<PlainBrowser> {
  const browser = newBrowser();
  const account = await browser.submit(await browser.signIn(acme.account, `${person}@corp.test`, ''), { person });
  await click(browser, account, 'Sign out');
  return browser;
}

describe('if someone else comes back than was typed', () => {
  test('a page says so, nobody is signed in, and the provider can be asked for a new login', async () => {
    const [nina, omar] = [newPerson(), newPerson()];
    const browser = await leftBy(nina);
    const page = await browser.signIn(acme.shop.authorizationUrl(), `${omar}@corp.test`, '');
    expect(page.text).toContain(`You entered ${omar}@corp.test, but Corp signed in ${nina}@corp.test.`);
    expect(isLoginPage(await browser.open(acme.account))).toBe(true);
    expect((await newBrowser().submit(page, { accept: 'true' })).status).toBe(400);
    expect((await click(browser, page, `Sign in as ${omar}@corp.test`)).text).toContain('<h1>Company</h1>');
  });

  test('a local user who mistyped her password gets back to the form', async () => {
    const browser = await leftBy(newPerson());
    const { email } = await acme.newUser({ email: 'local@corp.test' });
    const form = await follow(
      browser,
      await browser.signIn(acme.shop.authorizationUrl(), email, 'typo'),
      'Back to sign in',
    );
    const arrived = await browser.submit(form, { username: email, password: PASSWORD });
    expect(await claimsAfter(acme.shop, arrived)).toMatchObject({ email });
    expect((await follow(browser, form, 'Corp')).text, 'the provider asks who it is').toContain('<h1>Company</h1>');
  });

  test('one who typed another address of their own goes on, and one who typed theirs is not asked', async () => {
    const nina = newPerson();
    const browser = await leftBy(nina);
    const page = await browser.signIn(acme.shop.authorizationUrl(), 'alias@corp.test', '');
    const arrived = await click(browser, page, `Continue as ${nina}@corp.test`);
    expect(await claimsAfter(acme.shop, arrived)).toMatchObject({ email: `${nina}@corp.test` });
    const again = await leftBy(nina);
    expect(titleOf(await again.signIn(acme.account, ` ${nina.toUpperCase()}@Corp.test`, ''))).toBe('Your account');
  });
});

describe('the login goes on', () => {
  async function atProvider(browser: PlainBrowser) {
    return follow(browser, await browser.open(acme.shop.authorizationUrl({ state: 'mine' })), 'Corp');
  }

  test('after a reload of the page that says it was cancelled', async () => {
    const [browser, { username }] = [newBrowser(), await acme.newUser()];
    const cancelled = await browser.submit(await atProvider(browser));
    const arrived = await browser.submit(await browser.open(cancelled.url), { username, password: PASSWORD });
    expect(arrived.headers.location).toContain('state=mine');
  });

  test('after 31 minutes at the provider', async () => {
    const browser = newBrowser();
    const page = await atProvider(browser);
    skipAhead(31 * MINUTE);
    const late = await browser.submit(page, { person: newPerson() });
    expect(alertOf(late)).toContain('interrupted');
    expect((await follow(browser, late, 'Corp')).headers.location).toContain('state=mine');
  });

  test('after a reload of the offer to link, and a wrong password there', async () => {
    const [browser, { username }] = [newBrowser(), await acme.newUser()];
    const offer = await browser.submit(await atProvider(browser), {
      person: newPerson({ preferred_username: username }),
    });
    const refused = await browser.submit(await browser.open(offer.url), { username, password: 'wrong' });
    expect((await click(browser, refused, 'I have no account here. Create one')).headers.location).toContain(
      'state=mine',
    );
  });

  test('when the offer is turned down', async () => {
    const [browser, { username }] = [newBrowser(), await acme.newUser()];
    const offer = await browser.submit(await atProvider(browser), {
      person: newPerson({ preferred_username: username }),
    });
    const question = await browser.submit(offer, { username, password: PASSWORD });
    expect((await follow(browser, question, 'Cancel')).headers.location).toContain('state=mine');
  });
});

test("an alias that comes to stand for another provider gives nobody the last one's accounts", async () => {
  const [first, second] = [await startMock(), await startMock()];
  const providerAt = ({ url }) => ({ identityProviders: { corp: { type: 'oidc', issuer: url, ...CLIENT } } });
  const globex = await startAccounts(providerAt(first));
  const comeAs = (at, claims: object) => {
    at.reset({ claims });
    const browser = new PlainBrowser([globex.ballast.urls.identity, at.url]);
    return browser.open(globex.shop.authorizationUrl({ kc_idp_hint: 'corp' }));
  };
  const { sub } = await claimsAfter(globex.shop, await comeAs(first, { sub: '1', preferred_username: 'ada' }));

  await globex.change(providerAt(second));
  expect(alertOf(await comeAs(second, { sub: '1', preferred_username: 'eve' }))).toContain(
    'Contact your administrator',
  );
  const moved = await comeAs(second, { sub: '1', preferred_username: 'ada' });
  expect(await claimsAfter(globex.shop, moved)).toMatchObject({ sub });
});

describeWith(['chromium'], 'in Chromium', () => {
  test("a reload keeps each tab's own request, Back gives the app no second answer, and the next user is asked", async () => {
    const [nina, tab] = [newPerson(), await newTab()];
    await tab.goto(web.authorizationUrl({ state: 'first' }));
    await go(tab, 'Corp');
    await leaveBy(tab, () => tab.getByRole('textbox').press('Enter'));
    const second = await tab.context().newPage();
    await second.goto(web.authorizationUrl({ state: 'second', kc_idp_hint: 'corp' }));
    await second.close();
    await tab.reload();
    await go(tab, 'Corp');
    await tab.getByRole('textbox').fill(nina);
    await leaveBy(tab, () => tab.keyboard.press('Enter'));
    expect(tab.url()).toContain('state=first');

    await leaveBy(tab, () => tab.evaluate(() => history.go(-2)));
    expect(tab.url()).toBe(new URL('/', web.redirectUri).href);

    await tab.goto(acme.account);
    await leaveThrough(tab.getByRole('button', { name: 'Sign out', exact: true }));
    await go(tab, 'Sign in again');
    await enter(tab, 'omar@corp.test');
    await tab.reload();
    expect(await heading(tab)).toBe('Is this you?');
    await expectAccessible(tab, 'broker-other-user');
    await go(tab, 'Back to sign in');
    await signIn(tab, (await acme.newUser()).username, PASSWORD);
    await press(tab, 'Sign out everywhere else');
    expect(await tab.locator('main').innerText()).not.toContain(nina);
  });
});
