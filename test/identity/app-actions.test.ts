import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../src/config/values.js';
import { click, follow, NEW_PASSWORD, setUpApp, startAccounts, titleOf } from '../accounts/fixture.js';
import { challengeOn, SoftPasskey } from '../accounts/soft-passkey.js';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { callerWith } from '../keycloak-admin/admin-api.js';
import { App, CALLBACK, callbackFields } from '../support/app.js';
import { onOtherSite } from '../support/chromium.js';
import { SECRETS } from '../support/command.js';
import { queryString, type Reply } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { alertOf, CLIENTS, isLoginPage, PASSWORD, SHOP_SECRET } from './acme.js';

const provider = await startMock();
const acme = await startAccounts();
const identity = onOtherSite(acme.ballast.urls.identity);
const SETTINGS = {
  publicUrl: identity,
  tokens: { algorithm: 'ES256' },
  accounts: { deletion: true },
  keycloakAdminApi: true,
  clients: { ...CLIENTS, partner: { ...CLIENTS.shop, consent: true } },
  identityProviders: { corp: { type: 'oidc', issuer: provider.url, ...CLIENT, displayName: 'Corp' } },
};
await acme.change(SETTINGS);
const [shop, partner] = ['shop', 'partner'].map(
  (id) => new App({ ...acme.ballast.urls, identity }, 'acme', id, SHOP_SECRET),
);

let requests = 0;
const asking = (kc_action: string, more = {}, app = shop) =>
  app.authorizationUrl({ kc_action, state: `state${++requests}`, ...more });
const newBrowser = () => new PlainBrowser([identity, provider.url]);

async function signedIn(fields: object = {}) {
  const [browser, user] = [newBrowser(), await acme.newUser(fields)];
  await browser.signIn(shop.authorizationUrl(), user.username, PASSWORD);
  return { ...user, browser };
}

/** What the app is told, with a code that works. */
async function outcomeOf(reply: Reply, app = shop): Promise<string> {
  const { kc_action, kc_action_status } = callbackFields(reply);
  expect((await app.redeem(reply)).status).toBe(200);
  return [kc_action, kc_action_status].filter(Boolean).join(' ');
}

test.each([
  ['UPDATE_PASSWORD', 'Choose a password'],
  ['UPDATE_PROFILE', 'Your name'],
  ['UPDATE_EMAIL', 'Your email address'],
  ['CONFIGURE_TOTP', 'Set up an authenticator app'],
  ['webauthn-register', 'Add a passkey'],
  ['webauthn-register-passwordless', 'Add a passkey'],
])('%s shows its page after the login, and can be cancelled', async (action, title) => {
  const [browser, { username }] = [newBrowser(), await acme.newUser()];
  const page = await browser.signIn(asking(action, { prompt: 'login' }), username, PASSWORD);
  expect(titleOf(page)).toBe(title);
  expect(await outcomeOf(await click(browser, page, 'Cancel'))).toBe(`${action} cancelled`);
});

test.each([
  'unknown',
  '__proto__',
  'enrol',
  'TERMS_AND_CONDITIONS',
  'CONFIGURE_RECOVERY_AUTHN_CODES',
  'delete_credential:unknown',
  'idp_link:unknown',
])('%s, which this user cannot take, gives a code and an error', async (action) => {
  const [browser, { username }] = [newBrowser(), await acme.newUser()];
  expect(await outcomeOf(await browser.signIn(asking(action), username, PASSWORD))).toBe('error');
  expect(await outcomeOf(await browser.open(asking(action, { prompt: 'none' })))).toBe('error');
});

test("an app cannot offer what the realm's account page does not", async () => {
  const { browser } = await signedIn();
  await acme.change({ ...SETTINGS, accounts: { editProfile: false, changeEmail: false } });
  const outcomes = [];
  for (const action of ['UPDATE_PROFILE', 'UPDATE_EMAIL', 'delete_account'])
    outcomes.push(await outcomeOf(await browser.open(asking(action))));
  await acme.change(SETTINGS);
  expect(outcomes).toEqual(['error', 'error', 'error']);
});

test('an action needs a page, whatever status the request claims', async () => {
  const { browser } = await signedIn();
  const silent = await browser.open(asking('UPDATE_PROFILE', { prompt: 'none' }));
  expect(callbackFields(silent).error).toBe('interaction_required');
  expect(titleOf(await browser.open(asking('UPDATE_PROFILE', { kc_action_status: 'success' })))).toBe('Your name');
});

test('a new password needs a recent login, and a new name does not', async () => {
  const { browser, username } = await signedIn();
  skipAhead(11 * MINUTE);
  const named = await browser.submit(await browser.open(asking('UPDATE_PROFILE')), { firstName: 'Ada', lastName: 'L' });
  expect(await outcomeOf(named)).toBe('UPDATE_PROFILE success');

  const again = await browser.open(asking('UPDATE_PASSWORD'));
  expect(isLoginPage(again)).toBe(true);
  const page = await browser.submit(again, { username, password: PASSWORD });
  expect(await outcomeOf(await browser.submit(page, { password: NEW_PASSWORD }))).toBe('UPDATE_PASSWORD success');
  expect((await shop.passwordGrant(username, NEW_PASSWORD)).status).toBe(200);
});

test('an action that the admin requires as well cannot be cancelled', async () => {
  const [browser, { username }] = [newBrowser(), await acme.newUser({ requiredActions: ['UPDATE_PROFILE'] })];
  const page = await browser.signIn(asking('UPDATE_PROFILE'), username, PASSWORD);
  expect(titleOf(await browser.submit(page, { cancel: 'true' }))).toBe('Your name');
});

test('a second tab does not answer the app again, and says that its form did nothing', async () => {
  const { browser } = await signedIn();
  const url = asking('UPDATE_PROFILE');
  const page = await browser.open(url);
  expect(await outcomeOf(await click(browser, page, 'Cancel'))).toBe('UPDATE_PROFILE cancelled');
  expect((await browser.open(page.url)).headers.location).toBe(new URL('/', CALLBACK).href);
  const late = await browser.submit(page, { firstName: 'Late', lastName: 'Comer' });
  expect([alertOf(late), late.text.includes('Go to the app')]).toEqual([expect.stringContaining('Nothing more'), true]);
});

test('the status outlasts the consent page, in a pushed request', async () => {
  const { browser } = await signedIn();
  const fields = Object.fromEntries(new URL(asking('UPDATE_PROFILE', {}, partner)).searchParams);
  const { request_uri } = (await partner.post('ext/par/request', fields)).json;
  const page = await browser.open(`${partner.endpoint('auth')}?${queryString({ client_id: 'partner', request_uri })}`);
  const question = await browser.submit(page, { firstName: 'Ada', lastName: 'L' });
  expect(await outcomeOf(await click(browser, question, 'Allow'), partner)).toBe('UPDATE_PROFILE success');
});

test('a new address counts once it is confirmed', async () => {
  const { browser, username } = await signedIn();
  const email = `new.${username}@acme.test`;
  await browser.submit(await browser.open(asking('UPDATE_EMAIL')), { email });
  const confirmed = await click(browser, await browser.open((await acme.mail.next(email)).link), 'Confirm');
  expect(await outcomeOf(confirmed)).toBe('UPDATE_EMAIL success');
  expect(await outcomeOf(await browser.open(asking('VERIFY_EMAIL')))).toBe('VERIFY_EMAIL success');
});

test('a user sets up an app, gets new recovery codes, and removes the app', async () => {
  const { browser, id, username } = await signedIn();
  const { after, authenticator } = await setUpApp(browser, await browser.open(asking('CONFIGURE_TOTP')));
  expect(await outcomeOf(after)).toBe('CONFIGURE_TOTP success');
  const codes = await browser.open(asking('CONFIGURE_RECOVERY_AUTHN_CODES'));
  expect(await outcomeOf(await browser.submit(codes))).toBe('CONFIGURE_RECOVERY_AUTHN_CODES success');

  const factors = async () => (await acme.api('GET', `/users/${id}/factors`)).json.items;
  const asOperator = callerWith(acme.ballast.urls.management, 'acme', SECRETS.BALLAST_ADMIN_TOKEN);
  const listed = (await asOperator('GET', `/users/${id}/credentials`)).json;
  const [ofPassword, removal] = ['password', 'otp'].map(
    (wanted) => `delete_credential:${listed.find(({ type }) => type === wanted).id}`,
  );
  expect(await outcomeOf(await browser.open(asking(ofPassword)))).toBe('error');
  expect(await outcomeOf(await (await signedIn()).browser.open(asking(removal)))).toBe('error');
  const cancelled = await follow(browser, await browser.open(asking(removal)), 'Cancel');
  expect(await outcomeOf(cancelled)).toBe('delete_credential cancelled');
  const challenge = await browser.signIn(asking(removal, { prompt: 'login' }), username, PASSWORD);
  const removed = await click(browser, await browser.submit(challenge, { code: authenticator.next() }), 'Remove');
  expect(await outcomeOf(removed)).toBe('delete_credential success');
  expect(await factors()).toEqual([]);
});

test('skip_if_exists asks only a user who has no passkey', async () => {
  const [browser, { username }] = [newBrowser(), await acme.newUser()];
  const action = 'webauthn-register-passwordless:skip_if_exists';
  const page = await browser.signIn(asking(action, { prompt: 'login' }), username, PASSWORD);
  const codes = await browser.submit(page, { passkey: new SoftPasskey(identity).create(challengeOn(page)) });
  expect(await outcomeOf(await browser.submit(codes))).toBe('webauthn-register-passwordless success');
  expect(await outcomeOf(await browser.open(asking(action)))).toBe('webauthn-register-passwordless success');
});

test('an action is not offered to someone whom the request does not name', async () => {
  const [named, other] = [await signedIn(), await acme.newUser()];
  const { browser } = named;
  const claims = JSON.stringify({ id_token: { sub: { value: named.id } } });
  const question = await browser.open(asking('delete_account', { claims }));
  const answer = await browser.signIn(asking('UPDATE_PASSWORD', { claims, prompt: 'login' }), other.username, PASSWORD);
  expect(callbackFields(answer).error).toBe('login_required');

  const reloaded = await browser.open(question.url);
  expect(isLoginPage(reloaded)).toBe(true);
  const again = await browser.submit(reloaded, { username: named.username, password: PASSWORD });
  expect(again.text).toContain(`This deletes ${named.username} `);
});

describe("on the account's pages", () => {
  test('the login that prompt=login asked for counts on the way back, for ten minutes', async () => {
    const { browser, username } = await signedIn();
    const question = () => browser.signIn(asking('delete_account', { prompt: 'login' }), username, PASSWORD);
    expect(await outcomeOf(await follow(browser, await question(), 'Cancel'))).toBe('delete_account cancelled');
    const leftOpen = await question();
    skipAhead(11 * MINUTE);
    expect(isLoginPage(await follow(browser, leftOpen, 'Cancel'))).toBe(true);
  });

  test('a user links a provider, or declines there or here', async () => {
    const { browser, username } = await signedIn();
    provider.reset({ callback: { error: 'access_denied' } });
    const setback = await browser.open(asking('idp_link:corp'));
    expect((await browser.open(setback.url)).headers.location).toBe(new URL('/', CALLBACK).href);
    const declined = await follow(browser, setback, 'Go to the app');
    expect(await outcomeOf(declined)).toBe('idp_link cancelled');
    provider.reset({ claims: { sub: username } });
    const cancelled = await follow(browser, await browser.open(asking('idp_link:corp')), 'Cancel');
    expect(await outcomeOf(cancelled)).toBe('idp_link cancelled');
    const offer = await browser.signIn(asking('idp_link:corp', { prompt: 'login' }), username, PASSWORD);
    const linked = await click(browser, offer, 'Link');
    expect(await outcomeOf(linked)).toBe('idp_link success');
    expect(await outcomeOf(await browser.open(asking('idp_link:corp', { prompt: 'none' })))).toBe('idp_link success');
  });

  test('a user deletes their account after a recent login with their second factor, or thinks better of it', async () => {
    const { username, id } = await acme.newUser();
    const browser = newBrowser();
    const { authenticator } = await setUpApp(
      browser,
      await browser.signIn(asking('CONFIGURE_TOTP'), username, PASSWORD),
    );
    skipAhead(11 * MINUTE);
    const challenge = await browser.signIn(asking('delete_account'), username, PASSWORD);
    const page = await browser.submit(challenge, { code: authenticator.code() });
    expect(await outcomeOf(await follow(browser, page, 'Cancel'))).toBe('delete_account cancelled');
    const gone = await click(browser, await browser.open(asking('delete_account')), 'Delete my account');
    expect([titleOf(gone), (await acme.api('GET', `/users/${id}`)).status]).toEqual(['Your account is deleted', 404]);
  });
});
