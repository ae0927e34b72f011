import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { type Accounts, click, enrolApp, follow, setUpApp, startAccounts, titleOf } from '../accounts/fixture.js';
import { enter, newTab } from '../accounts/in-chromium.js';
import { eventsOf } from '../audit/fixture.js';
import { alertOf, appsOf, CLIENTS, isLoginPage, PASSWORD } from '../identity/acme.js';
import { expectAccessible } from '../support/accessibility.js';
import { App, admin, CALLBACK } from '../support/app.js';
import { go, heading, leaveBy, onOtherSite, press, signIn } from '../support/chromium.js';
import { type Reply, send, serve } from '../support/http.js';
import { logLineOf, skipAhead } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { CLIENT, startCompany } from './outside-provider.js';

let acme: Accounts;
let company: Awaited<ReturnType<typeof startCompany>>;
let callbacks: string[];
let appUrl: string;
let count = 0;
const loggedOut: unknown[] = [];

beforeAll(async () => {
  company = await startCompany();
  appUrl = await serve((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<h1>App</h1>'));
  const directory = await serve(async (request, response) => {
    const { password } = JSON.parse(await text(request));
    response.end(JSON.stringify({ authenticated: password === PASSWORD, id: 'dana', email: 'dana@globex.test' }));
  });
  const backchannelLogoutUrl = await serve(async (request, response) => {
    loggedOut.push(decodeJwt(new URLSearchParams(await text(request)).get('logout_token')).sub);
    response.end();
  });
  const corp = { type: 'oidc', issuer: company.url, ...CLIENT, displayName: 'Corp' };
  const rules = [
    { claim: 'groups', equals: 'staff', roles: ['staff'], groups: ['people'] },
    { claim: 'groups', equals: 'admins', roles: ['admin'] },
    { claim: 'org.unit', attribute: 'unit' },
  ];
  const own = {
    displayName: 'Acme',
    roles: ['staff', 'admin'],
    groups: ['people'],
    clientScopes: { email: { includes: ['email'], claims: [{ name: 'idp', from: 'provider' }] } },
    clients: { shop: { ...CLIENTS.shop, backchannelLogoutUrl }, web: { redirectUris: [`${appUrl}/`] } },
    identityProviders: {
      before: { ...corp, enabled: false, domains: ['corp.test'] },
      corp: { ...corp, domains: ['corp.test'], rules },
      partner: { ...corp, displayName: 'Partner', sync: 'first', linkOthers: true },
      closed: { ...corp, button: false, createUsers: false },
      off: { ...corp, enabled: false, domains: ['paused.test'] },
    },
  };
  const tenant = { clients: CLIENTS, identityProviders: { corp } };
  const globex = { ...tenant, delegate: { type: 'http', endpoints: [directory] } };
  acme = await startAccounts({}, { realms: { acme: own, other: tenant, globex } });
  callbacks = [
    'acme/broker/corp',
    'acme/broker/partner',
    'acme/broker/closed',
    'other/broker/corp',
    'globex/broker/corp',
  ].map((path) => `${acme.ballast.urls.identity}/realms/${path}/endpoint`);
  company.configure(callbacks);
});

const newBrowser = () => new PlainBrowser([acme.ballast.urls.identity, company.url]);
const reasonOf = (reply: Reply) => expect.poll(() => logLineOf(acme.ballast, reply)?.reason);
const isAtApp = (reply: Reply) => reply.headers.location?.startsWith(`${CALLBACK}?code=`) === true;

function newPerson(claims: object = {}): string {
  const name = `person${++count}`;
  company.people.set(name, { preferred_username: name, email: `${name}@corp.test`, email_verified: true, ...claims });
  return name;
}

function change(person: string, claims: object): void {
  company.people.set(person, { ...company.people.get(person), ...claims });
}

async function comeAs(person: string, { alias = 'corp', browser = newBrowser(), app = acme.shop } = {}) {
  return browser.submit(await browser.open(app.authorizationUrl({ kc_idp_hint: alias })), { person });
}

async function userAfter(reply: Reply, app = acme.shop) {
  const { sub } = decodeJwt((await app.redeem(reply)).json.id_token);
  return (await admin(app.urls, 'GET', `/realms/${app.issuer.split('/').at(-1)}/users/${sub}`)).json;
}

const linksOf = async ({ id }) => (await acme.api('GET', `/users/${id}/identities`)).json.items;

/** Stops where the provider sends the browser back. */
async function answerFor(browser: PlainBrowser, person: string): Promise<string> {
  const page = await browser.open(acme.shop.authorizationUrl({ kc_idp_hint: 'corp' }));
  const away = new PlainBrowser([company.url]);
  for (const [key, cookie] of browser.cookies) away.cookies.set(key, cookie);
  return (await away.submit(page, { person })).headers.location;
}

describe('choosing a provider', () => {
  test('a button makes an account at the first login, and finds it at the next', async () => {
    const [person, browser] = [newPerson({ given_name: 'Zoë', family_name: '<b>' }), newBrowser()];
    const page = await browser.open(acme.shop.authorizationUrl());
    expect(page.text.match(/Continue with \w+/g)).toEqual(['Continue with Corp', 'Continue with Partner']);
    const user = await userAfter(await browser.submit(await follow(browser, page, 'Corp'), { person }));
    expect(user).toMatchObject({ username: person, emailVerified: true, firstName: 'Zoë', lastName: '<b>' });
    expect(await linksOf(user)).toMatchObject([{ provider: 'corp', subject: person }]);

    change(person, { email: `new-${person}@corp.test`, preferred_username: 'renamed' });
    const again = await userAfter(await comeAs(person));
    expect(again).toMatchObject({ id: user.id, username: person, email: `new-${person}@corp.test` });
    const recorded = (type: string) => eventsOf(acme.ballast.urls, 'acme', { userId: user.id, type });
    expect(await recorded('login.*')).toMatchObject(Array(2).fill({ provider: 'corp', methods: ['outside'] }));
    expect(await recorded('credential.*')).toMatchObject([{ type: 'credential.provider_linked', name: person }]);
  });

  test('a claim can name the provider', async () => {
    const { json } = await acme.shop.redeem(await comeAs(newPerson(), { alias: 'partner' }));
    expect(decodeJwt(json.id_token).idp).toBe('partner');
    expect((await acme.shop.userinfo(json.access_token)).json.idp).toBe('partner');
  });

  test('a domain needs no password, and a local user there keeps theirs', async () => {
    const local = await acme.newUser({ email: 'boss@corp.test' });
    const typed = (name: string, password: string) => newBrowser().signIn(acme.shop.authorizationUrl(), name, password);
    expect(titleOf(await typed(' Someone@CORP.test', ''))).toBe('Company');
    expect(titleOf(await typed('someone@corp.test', 'filled in by the browser'))).toBe('Company');
    expect(titleOf(await typed(local.email, 'wrong'))).toBe('Company');
    expect((await userAfter(await typed(local.email, PASSWORD))).id).toBe(local.id);
    expect(isLoginPage(await typed('someone@sub.corp.test', ''))).toBe(true);
  });

  test("a disabled provider's domain is vouched for by no other", async () => {
    const user = await userAfter(await comeAs(newPerson({ email: 'boss@paused.test' })));
    expect(user.emailVerified).toBe(false);
  });

  test.each(['off', 'unknown', 'constructor', ''])('the hint "%s" gives the login page', async (kc_idp_hint) => {
    expect(isLoginPage(await newBrowser().open(acme.shop.authorizationUrl({ kc_idp_hint })))).toBe(true);
    expect((await send(`${acme.shop.issuer}/broker/${kc_idp_hint || 'x'}/endpoint`)).status).toBe(404);
  });

  test('a user who turns back can choose again', async () => {
    const browser = newBrowser();
    const page = await comeAs('', { browser });
    expect(alertOf(page)).toContain('not signed in with Corp');
    const [failure] = await eventsOf(acme.ballast.urls, 'acme', { type: 'login.failed' });
    expect(failure).toMatchObject({ provider: 'corp', reason: 'provider_declined' });
    expect(isAtApp(await browser.submit(page, { username: (await acme.newUser()).username, password: PASSWORD }))).toBe(
      true,
    );
  });
});

describe('the state', () => {
  test('works once, in its own browser, and at its own provider and realm', async () => {
    const browser = newBrowser();
    const answer = await answerFor(browser, newPerson());
    await reasonOf(await newBrowser().open(answer)).toBe('foreign_state');
    await reasonOf(await browser.open(answer.replace('/corp/', '/partner/'))).toBe('unknown_state');
    await reasonOf(await browser.open(answer.replace('/acme/', '/other/'))).toBe('unknown_state');
    const both = await Promise.all([browser.open(answer), browser.open(answer)]);
    expect(both.map(isAtApp).sort()).toEqual([false, true]);
  });

  test('expires', async () => {
    const browser = newBrowser();
    const answer = await answerFor(browser, newPerson());
    skipAhead(31 * 60_000);
    expect((await browser.open(answer)).status).toBe(400);
  });

  test('each of several tabs has its own, even if they named the browser at once', async () => {
    const [person, first, second] = [newPerson(), newBrowser(), newBrowser()];
    const answers = [await answerFor(first, person), await answerFor(second, person), await answerFor(second, person)];
    for (const [key, cookie] of second.cookies) first.cookies.set(key, cookie);
    for (const answer of answers) expect(isAtApp(await first.open(answer))).toBe(true);
  });

  test('survives a post without cookies, and only in its own browser', async () => {
    const browser = newBrowser();
    const post = async () => {
      const [url, query] = (await answerFor(browser, newPerson())).split('?');
      const reply = await send(url, { form: new URLSearchParams(query), headers: { 'sec-fetch-site': 'cross-site' } });
      expect(reply.headers['set-cookie']).toBeUndefined();
      return reply.headers.location;
    };
    await reasonOf(await newBrowser().open(await post())).toBe('foreign_state');
    const next = await post();
    expect(isAtApp(await browser.open(next))).toBe(true);
    expect((await browser.open(next)).headers.location).toBe(new URL('/', CALLBACK).href);
  });
});

describe('the steps of a login', () => {
  test('a demand for a fresh login passes over the session at the provider', async () => {
    const [person, browser] = [newPerson(), newBrowser()];
    await comeAs(person, { browser });
    const page = await browser.open(acme.shop.authorizationUrl({ kc_idp_hint: 'corp', prompt: 'login' }));
    expect(titleOf(page)).toBe('Company');
    expect(isAtApp(await browser.submit(page, { person }))).toBe(true);
  });

  test('a second factor, a required action and disabling all hold', async () => {
    const [person, browser] = [newPerson(), newBrowser()];
    const { id } = await userAfter(await comeAs(person, { browser }));
    const { authenticator } = await setUpApp(browser, await browser.open(`${acme.account}/authenticator`));
    await acme.api('PATCH', `/users/${id}`, { requiredActions: ['UPDATE_PROFILE'] });
    const other = newBrowser();
    const profile = await other.submit(await comeAs(person, { browser: other }), { code: authenticator.code() });
    expect(isAtApp(await other.submit(profile, { firstName: 'A', lastName: 'B' }))).toBe(true);
    await acme.api('PATCH', `/users/${id}`, { enabled: false });
    expect(alertOf(await comeAs(person))).toContain('disabled');
  });

  test('an account with only an outside login gains no password', async () => {
    const [person, browser] = [newPerson(), newBrowser()];
    const user = await userAfter(await comeAs(person, { browser }));
    await acme.askForReset(person);
    expect(await acme.mail.next(user.email)).toMatchObject({ link: '', text: expect.stringContaining('organisation') });
    expect(titleOf(await browser.open(`${acme.account}/password`))).toBe('Your account');
  });

  test('ending all sessions tells the apps of an outside login', async () => {
    const { id } = await userAfter(await comeAs(newPerson()));
    await acme.api('DELETE', `/users/${id}/sessions`);
    await expect.poll(() => loggedOut).toContain(id);
  });

  test("the provider's key rolls over", async () => {
    expect(isAtApp(await comeAs(newPerson()))).toBe(true);
    company.configure(callbacks);
    expect(isAtApp(await comeAs(newPerson()))).toBe(true);
  });
});

describe('accounts', () => {
  test("a local admin's address gives no access, until the admin signs in with both factors and agrees", async () => {
    const local = await acme.newUser({ roles: ['admin'], firstName: 'Local' });
    const { authenticator } = await enrolApp(acme.shop, local.username);
    const [person, browser] = [newPerson({ email: local.email, given_name: 'Other', groups: ['staff'] }), newBrowser()];
    const offer = await comeAs(person, { browser });
    expect(offer.text).toContain('not linked here yet');
    expect(offer.text).not.toContain('Create one');
    expect(isLoginPage(await browser.open(acme.shop.authorizationUrl()))).toBe(true);

    const asked = await browser.submit(offer, { username: local.username, password: PASSWORD });
    const question = await browser.submit(asked, { code: authenticator.code() });
    expect(titleOf(question)).toBe('Link Corp?');
    expect(await linksOf(local)).toEqual([]);
    const stranger = await newBrowser().signIn(question.url, (await acme.newUser()).username, PASSWORD);
    await reasonOf(stranger).toBe('foreign_state');

    const user = await userAfter(await click(browser, question, 'Link'));
    expect(user).toMatchObject({ id: local.id, firstName: 'Local', roles: ['admin', 'staff'] });
    expect((await comeAs(person)).text).toContain('name="code"');
  });

  test("someone with another user's name can have a separate account", async () => {
    const local = await acme.newUser();
    const browser = newBrowser();
    const person = newPerson({ preferred_username: local.username, email: local.email, email_verified: false });
    const user = await userAfter(
      await click(browser, await comeAs(person, { browser }), 'I have no account here. Create one'),
    );
    expect(user).toMatchObject({ username: `corp.${local.username}`, email: null });
    change(person, { email_verified: true });
    expect(await userAfter(await comeAs(person))).toMatchObject({ id: user.id, email: null });
    expect((await acme.api('GET', `/users/${local.id}`)).json).toEqual(local);
  });

  test.each([
    ['an unverified address', 'corp', { email: 'one@home.test', email_verified: false }, 'one@home.test'],
    ['an address as a username', 'corp', { preferred_username: 'two@home.test' }, 'two@home.test'],
    ['a look-alike', 'corp', { email: 'ｔhree@home.test' }, 'three@home.test'],
    ["another provider's domain", 'partner', { email: 'four@corp.test' }, 'four@corp.test'],
  ])('%s does not keep out its owner', async (_, alias, claims, email) => {
    const early = await userAfter(await comeAs(newPerson(claims), { alias }));
    expect(early.email === email && early.emailVerified).toBe(false);
    const owner = await userAfter(await comeAs(newPerson({ email })));
    expect(owner).toMatchObject({ email, emailVerified: true });
    expect(owner.id).not.toBe(early.id);
  });

  test("one tenant's provider gives no access to another tenant's user", async () => {
    const other = appsOf(acme.ballast.urls, 'other').shop;
    const [person, browser] = [newPerson(), newBrowser()];
    const there = await userAfter(await comeAs(person, { app: other }), other);
    const here = await userAfter(await comeAs(person, { browser }));
    expect(here.id).not.toBe(there.id);
    expect(isLoginPage(await browser.open(other.authorizationUrl()))).toBe(true);
  });

  test("a provider's user neither takes nor hides a directory user's name", async () => {
    const app = appsOf(acme.ballast.urls, 'globex').shop;
    const person = newPerson({ preferred_username: 'dana', email: 'dana@globex.test' });
    const outside = await userAfter(await comeAs(person, { app }), app);
    expect(outside.username).toBe('corp.dana');
    const own = await userAfter(await newBrowser().signIn(app.authorizationUrl(), 'dana@globex.test', PASSWORD), app);
    expect(own).toMatchObject({ delegated: true, email: 'dana@globex.test' });
    expect(own.id).not.toBe(outside.id);
  });

  test('without createUsers, a stranger can only link', async () => {
    const page = await comeAs(newPerson(), { alias: 'closed' });
    expect(page.text).toContain('not linked here yet');
    expect(page.text).not.toContain('Create one');
  });

  test("what rules gave goes when they stop holding, and an operator's stays", async () => {
    const person = newPerson({ groups: ['staff'], org: { unit: 'Sales' } });
    const user = await userAfter(await comeAs(person));
    expect(user).toMatchObject({ roles: ['staff'], groups: ['people'], attributes: { unit: ['Sales'] } });
    await acme.api('PATCH', `/users/${user.id}`, { roles: ['staff', 'admin'], attributes: { desk: ['7'] } });
    change(person, { groups: ['staff', 'admins'] });
    await comeAs(person);
    change(person, { groups: [], org: undefined });
    const { roles, groups, attributes } = await userAfter(await comeAs(person));
    expect({ roles, groups, attributes }).toEqual({ roles: ['admin'], groups: [], attributes: { desk: ['7'] } });
  });

  test('with sync: first, later claims change nothing', async () => {
    const person = newPerson({ given_name: 'First' });
    await comeAs(person, { alias: 'partner' });
    change(person, { given_name: 'Second' });
    expect((await userAfter(await comeAs(person, { alias: 'partner' }))).firstName).toBe('First');
  });

  test('a deleted user comes back as someone new', async () => {
    const person = newPerson();
    const [first, twin] = await Promise.all([comeAs(person).then(userAfter), comeAs(person).then(userAfter)]);
    expect(twin.id).toBe(first.id);
    await acme.api('DELETE', `/users/${first.id}`);
    expect((await userAfter(await comeAs(person))).id).not.toBe(first.id);
  });
});

describe('links', () => {
  async function offerFromAccount(person: string) {
    const [local, browser] = [await acme.newUser(), newBrowser()];
    const page = await browser.signIn(`${acme.account}/links/corp/add`, local.username, PASSWORD);
    return { local, browser, question: await browser.submit(page, { person }) };
  }

  test('an owner links, downloads, and unlinks with a fresh login', async () => {
    const person = newPerson({ groups: ['staff'] });
    const { local, browser, question } = await offerFromAccount(person);
    const account = await click(browser, question, 'Link');
    expect((await acme.mail.next(local.email)).text).toContain('Corp');
    expect((await click(browser, account, 'Download')).json.identities).toMatchObject([{ subject: person }]);

    skipAhead(11 * 60_000);
    const again = await follow(browser, account, 'Remove');
    await click(browser, await browser.submit(again, { username: local.username, password: PASSWORD }), 'Remove');
    expect(await linksOf(local)).toEqual([]);
    expect((await acme.api('GET', `/users/${local.id}`)).json.roles).toEqual([]);
  });

  test("another user's link cannot be taken, nor the last way in removed", async () => {
    const [person, browser] = [newPerson(), newBrowser()];
    const holder = await userAfter(await comeAs(person, { browser }));
    expect(alertOf((await offerFromAccount(person)).question)).toContain('another account');
    expect(alertOf(await browser.open(`${acme.account}/links/corp/remove`))).toContain('needs this');
    expect(await linksOf(holder)).toHaveLength(1);
  });

  test.each([
    ['corp', 'partner', 409],
    ['partner', 'corp', 200],
  ])('an account that %s made is offered a link to %s with %i', async (alias, other, status) => {
    const [person, browser] = [newPerson(), newBrowser()];
    await comeAs(person, { alias, browser });
    for (const key of browser.cookies.keys()) if (key.includes('_session')) browser.cookies.delete(key);
    const page = await browser.open(`${acme.account}/links/${other}/add`);
    const question = await browser.submit(page, { person: newPerson() });
    expect([question.status, alertOf(question)?.includes('cannot be linked') ?? false]).toEqual([
      status,
      status === 409,
    ]);
  });

  test('an operator removes a link, which ends the sessions', async () => {
    const [person, browser] = [newPerson(), newBrowser()];
    const user = await userAfter(await comeAs(person, { browser }));
    expect((await acme.api('DELETE', `/users/${user.id}/identities/partner`)).status).toBe(404);
    expect((await acme.api('DELETE', `/users/${user.id}/identities/corp`)).status).toBe(204);
    expect(isLoginPage(await browser.open(acme.account))).toBe(true);
    expect((await comeAs(person)).text).toContain('not linked here yet');
  });
});

describeWith(['chromium'], 'in Chromium', () => {
  test('an address leads to the provider, and its identity is linked', async () => {
    const [local, tab] = [await acme.newUser(), await newTab()];
    const web = new App(acme.ballast.urls, 'acme', 'web', undefined, `${appUrl}/`);
    await tab.goto(web.authorizationUrl());
    await expectAccessible(tab, 'broker-login');
    const person = newPerson({ preferred_username: local.username });
    await enter(tab, `${person}@corp.test`);
    await tab.getByRole('textbox').fill(person);
    await leaveBy(tab, () => tab.keyboard.press('Enter'));
    await expectAccessible(tab, 'broker-offer');
    await signIn(tab, local.username, PASSWORD);
    await expectAccessible(tab, 'broker-link');
    await press(tab, 'Link');
    expect(await heading(tab)).toBe('App');
    await tab.goto(acme.account);
    await expectAccessible(tab, 'broker-account');
    await go(tab, 'Remove');
    expect(await heading(tab)).toBe('Remove Corp?');
    await tab.context().clearCookies();
    await tab.goto(callbacks[0]);
    await expectAccessible(tab, 'broker-lost');
  });

  test('an answer that another site posts signs in', async () => {
    const [tab, away] = [await newTab(), new PlainBrowser([company.url])];
    const web = new App(acme.ballast.urls, 'acme', 'web', undefined, `${appUrl}/`);
    const departure = await tab.request.get(web.authorizationUrl({ kc_idp_hint: 'corp' }), { maxRedirects: 0 });
    const answer = await away.submit(await away.open(departure.headers().location), { person: newPerson() });
    const fields = [...new URL(answer.headers.location).searchParams].map(
      ([name, value]) => `<input name="${name}" value="${value}">`,
    );
    await tab.goto(onOtherSite(appUrl));
    await tab.setContent(`<form method="post" action="${callbacks[0]}">${fields.join('')}<button>Send</button></form>`);
    const second = tab.waitForRequest(/\/arrival\//);
    await press(tab, 'Send');
    await second;
    expect(tab.url()).toContain(`${appUrl}/?code=`);
  });
});
