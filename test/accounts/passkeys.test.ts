import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { checkPassword, passwordServer } from '../delegation/tenant.js';
import { INVALID_GRANT } from '../identity/acme.js';
import { expectAccessible } from '../support/accessibility.js';
import { App } from '../support/app.js';
import { go, heading, press, signIn } from '../support/chromium.js';
import { describeWith } from '../support/needs.js';
import { PASSWORD } from './fixture.js';
import { addAuthenticator, enter, type InChromium, newTab, startForChromium, withoutAutofill } from './in-chromium.js';

const SECURITY_KEY = { transport: 'usb', hasResidentKey: false, hasUserVerification: false, isUserVerified: false };

describeWith(['chromium'], 'passkeys in Chromium', () => {
  let acme: InChromium;

  beforeAll(async () => {
    acme = await startForChromium({ accounts: { registration: true } });
  });

  async function withPasskey(options = {}, realm = acme, name?: string) {
    const user = name ? { id: '', username: name, email: '' } : await realm.newUser();
    const tab = await newTab();
    await withoutAutofill(tab);
    const authenticator = await addAuthenticator(tab, options);
    await tab.goto(`${realm.account}/passkey`);
    await signIn(tab, user.username, PASSWORD);
    await press(tab, 'Create a passkey');
    await press(tab, 'I have saved them');
    const signOut = async () => {
      await tab.context().clearCookies();
      await tab.goto(realm.web.authorizationUrl());
    };
    return { ...user, tab, authenticator, signOut };
  }

  const alertIn = (tab: Page) => tab.locator('[role=alert]:visible').innerText();

  /** Changes what the page asks of the browser, as a dishonest client could. */
  function askFor(tab: Page, changes: object) {
    return tab.evaluate((changes) => {
      const get = navigator.credentials.get.bind(navigator.credentials);
      const allowCredentials = changes.id && [
        { type: 'public-key', id: Uint8Array.from(atob(changes.id), (letter) => letter.charCodeAt(0)) },
      ];
      navigator.credentials.get = ({ publicKey }) =>
        get({ publicKey: { ...publicKey, userVerification: 'discouraged', allowCredentials } });
    }, changes);
  }

  test('one signs in alone, by button or by autofill, and counts as two factors', async () => {
    const { id, email, tab, authenticator, signOut } = await withPasskey();
    expect((await acme.mail.next(email)).text).toMatch(/Passkey \(Chrome.* on \w+\)/);
    await signOut();
    await press(tab, 'Use a passkey');
    expect(await acme.claimsIn(tab)).toMatchObject({ sub: id, acr: '2', amr: ['hwk', 'mfa'] });

    const other = await newTab();
    await (await addAuthenticator(other)).add((await authenticator.credentials())[0]);
    await other.goto(acme.web.authorizationUrl());
    await other.waitForURL(/callback\?/);
    expect(await acme.claimsIn(other)).toMatchObject({ sub: id });
  });

  test('one is the second factor after a password, which no longer does alone', async () => {
    const { username, tab, signOut } = await withPasskey({ defaultBackupEligibility: true, defaultBackupState: true });
    await signOut();
    await signIn(tab, username, PASSWORD);
    await expectAccessible(tab, 'use-passkey');
    await enter(tab);
    expect(await acme.claimsIn(tab)).toMatchObject({ acr: '2', amr: ['pwd', 'swk', 'mfa'] });
    await acme.change({ clients: { script: { grants: ['password'] } } });
    expect(await new App(acme.ballast.urls, 'acme', 'script').passwordGrant(username, PASSWORD)).toMatchObject(
      INVALID_GRANT,
    );
    await acme.change({});
  });

  test('a security key without a PIN is a second factor, and never the only one', async () => {
    const { username, tab, authenticator, signOut } = await withPasskey(SECURITY_KEY);
    await signOut();
    await askFor(tab, { id: (await authenticator.credentials())[0].credentialId });
    await press(tab, 'Use a passkey');
    expect(await alertIn(tab)).toContain('not accepted');
    await signIn(tab, username, PASSWORD);
    await press(tab, 'Use a passkey');
    expect(await acme.claimsIn(tab)).toMatchObject({ acr: '2' });
  });

  test("one user's passkey is not another's second factor", async () => {
    const [victim, { tab, authenticator, signOut }] = [await withPasskey(), await withPasskey()];
    await signOut();
    await signIn(tab, victim.username, PASSWORD);
    await tab.getByRole('button', { name: 'Use a passkey' }).click();
    expect(await alertIn(tab)).toContain('No passkey was used');
    await askFor(tab, { id: (await authenticator.credentials())[0].credentialId });
    await press(tab, 'Use a passkey');
    expect(await alertIn(tab)).toContain('not accepted');
  });

  test('an answer cannot be sent twice, and malformed ones are refused', async () => {
    const { tab, signOut } = await withPasskey();
    await signOut();
    const sent = tab.waitForRequest((request) => request.method() === 'POST');
    await press(tab, 'Use a passkey');
    const [url, answer] = [(await sent).url(), new URLSearchParams((await sent).postData()).get('passkey')];
    const broken = JSON.stringify({ ...JSON.parse(answer), response: { clientDataJSON: 7 } });
    for (const passkey of [answer, broken, '', 'null', '{"id":"\\u0000"}']) {
      const reply = await tab.request.post(url, { form: { passkey }, maxRedirects: 0 });
      expect([reply.status(), await reply.text()]).toEqual([200, expect.stringContaining('was not accepted')]);
    }
  });

  test("a copy of a key that counts its uses is refused, and so is a disabled user's", async () => {
    const { id, tab, authenticator, signOut } = await withPasskey();
    const [copy] = await authenticator.credentials();
    await signOut();
    await press(tab, 'Use a passkey');
    const other = await newTab();
    await withoutAutofill(other);
    await (await addAuthenticator(other)).add(copy);
    await other.goto(acme.web.authorizationUrl());
    await press(other, 'Use a passkey');
    expect(await alertIn(other)).toContain('not accepted');

    await acme.api('PATCH', `/users/${id}`, { enabled: false });
    await signOut();
    await press(tab, 'Use a passkey');
    expect(await alertIn(tab)).toContain('disabled');
  });

  test('a removed one signs nobody in', async () => {
    const { tab, signOut } = await withPasskey();
    await go(tab, 'Add a passkey');
    await tab.getByRole('button', { name: 'Create a passkey' }).click();
    expect(await alertIn(tab)).toContain('already has a passkey');
    await press(tab, 'Cancel');
    await go(tab, 'Remove');
    await expectAccessible(tab, 'remove');
    await press(tab, 'Remove');
    await signOut();
    await press(tab, 'Use a passkey');
    expect(await alertIn(tab)).toContain('not accepted');
  });

  test('a newcomer can do without a password, and then cannot remove their only passkey', async () => {
    const tab = await newTab();
    await withoutAutofill(tab);
    await addAuthenticator(tab);
    await tab.goto(acme.web.authorizationUrl({ prompt: 'create' }));
    await enter(tab, 'keys@acme.test');
    await tab.goto((await acme.mail.next('keys@acme.test')).link);
    await press(tab, 'Continue');
    await go(tab, 'Use a passkey instead');
    await expectAccessible(tab, 'add-passkey');
    await press(tab, 'Create a passkey');
    await press(tab, 'I have saved them');
    expect(await acme.claimsIn(tab)).toMatchObject({ email_verified: true, acr: '2', amr: ['hwk', 'mfa'] });
    expect((await acme.api('GET', '/users?email=keys@acme.test')).json.items).toMatchObject([
      { passwordAlgorithm: null },
    ]);

    await tab.context().clearCookies();
    await tab.goto(acme.account);
    await press(tab, 'Use a passkey');
    await go(tab, 'Remove');
    expect(await alertIn(tab)).toContain('needs this');
  });

  test('when the realm turns them off, their holders need a recovery code', async () => {
    const { username, tab, signOut } = await withPasskey();
    await acme.change({ passkeys: { enabled: false } });
    await signOut();
    expect(await tab.getByRole('button').allInnerTexts()).toEqual(['Sign in']);
    await signIn(tab, username, PASSWORD);
    expect(await tab.getByLabel('Recovery code').isVisible()).toBe(true);
    await acme.change({});
  });

  test("a directory's user has one as a second factor only, even after the directory is taken away", async () => {
    const server = await passwordServer(checkPassword());
    const globex = await startForChromium({ delegate: { type: 'http', format: 'json', endpoints: [server.url] } });
    const { tab, signOut } = await withPasskey({}, globex, 'ada');
    await signOut();
    await signIn(tab, 'ada', PASSWORD);
    await press(tab, 'Use a passkey');
    expect(await heading(tab)).toBe('The app');

    await globex.change({ delegate: undefined });
    await signOut();
    await press(tab, 'Use a passkey');
    expect(await alertIn(tab)).toContain('not accepted');
  });
});
