import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { admin } from '../support/app.js';
import { heading, leaveBy, onOtherSite, openTab, press, signIn } from '../support/chromium.js';
import type { Urls } from '../support/command.js';
import { bearer, send, serve, serveEcho } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { liveSessions, PASSWORD, startAcme } from './acme.js';

const ADAPTER_FOLDER = dirname(createRequire(import.meta.url).resolve('keycloak-js'));
const SILENT_PAGE = '<script>parent.postMessage(location.href, location.origin)</script>';
const [SIGNED_IN, SIGNED_OUT] = ['Signed in as ada', 'Anonymous'];

describeWith(['chromium'], 'the official keycloak-js in Chromium', () => {
  let urls: Urls;
  /** One app, at two addresses. Neither is identity's origin. */
  let sameSite: string;
  let otherSite: string;
  let initOptions: object | undefined;

  /** The heading appears once `init` has settled, so waiting for it outlasts every redirect. */
  const appPage = () => `<body><script type="module">
    import Keycloak from '/adapter/keycloak.js';
    window.keycloak = new Keycloak({ url: '${urls.identity}', realm: 'acme', clientId: 'spa' });
    keycloak.onActionUpdate = (status, action) => { window.outcome = [action, status]; };
    const state = await keycloak.init(${JSON.stringify(initOptions)}).then(
      (isSignedIn) => isSignedIn ? 'Signed in as ' + keycloak.tokenParsed.preferred_username : '${SIGNED_OUT}',
      (error) => 'Failed: ' + (error?.message ?? JSON.stringify(error)),
    );
    document.body.appendChild(document.createElement('h1')).textContent = state;
  </script>`;

  beforeAll(async () => {
    sameSite = await serve(({ url = '' }, response) => {
      const script = url.match(/^\/adapter\/([\w-]+\.js)$/)?.[1];
      response.setHeader('content-type', script ? 'text/javascript' : 'text/html');
      if (script) response.end(readFileSync(join(ADAPTER_FOLDER, script)));
      else response.end(url === '/silent' ? SILENT_PAGE : appPage());
    });
    otherSite = onOtherSite(sameSite);
    urls = await startAcme({ spa: { redirectUris: [`${sameSite}/*`, `${otherSite}/*`] } }, [
      { path: '/', upstream: await serveEcho(), clients: ['spa'] },
    ]);
  });

  async function openApp(address: string, options?: object): Promise<Page> {
    initOptions = options;
    const tab = await openTab();
    await tab.goto(address);
    return tab;
  }

  async function logIn(tab: Page) {
    await leaveBy(tab, () => tab.evaluate(() => void keycloak.login()));
    await signIn(tab, 'ada', PASSWORD);
    expect(await heading(tab)).toBe(SIGNED_IN);
  }

  const tokensOf = (tab: Page) =>
    tab.evaluate(() => ({ access: keycloak.token, refresh: keycloak.refreshToken, sessionId: keycloak.sessionId }));

  test('with its default options it signs in, refreshes, reads userinfo and signs out', async () => {
    const tab = await openApp(`${otherSite}/orders?page=2`);
    expect(await heading(tab)).toBe(SIGNED_OUT);
    await logIn(tab);
    expect(tab.url()).toBe(`${otherSite}/orders?page=2`);
    expect(await tab.evaluate(() => ['staff', 'admin'].filter((role) => keycloak.hasRealmRole(role)))).toEqual([
      'staff',
    ]);

    const first = await tokensOf(tab);
    expect(await tab.evaluate(() => keycloak.updateToken(30))).toBe(false);
    expect(await tab.evaluate(() => keycloak.updateToken(-1))).toBe(true);
    const second = await tokensOf(tab);
    expect(second.access).not.toBe(first.access);
    expect(second.refresh).not.toBe(first.refresh);
    expect(await tab.evaluate(() => keycloak.loadUserProfile())).toMatchObject({ username: 'ada', firstName: 'Ada' });
    expect(await tab.evaluate(() => keycloak.loadUserInfo())).toMatchObject({
      name: 'Ada Lovelace',
      email: 'ada@acme.test',
    });
    const throughGateway = async () => (await send(urls.gateway, { headers: bearer(second.access) })).status;
    expect(await throughGateway()).toBe(200);
    expect(await liveSessions(urls)).toContain(second.sessionId);

    await leaveBy(tab, () => tab.evaluate(() => void keycloak.logout()));
    expect(await heading(tab)).toBe(SIGNED_OUT);
    expect(await liveSessions(urls)).not.toContain(second.sessionId);
    await expect.poll(throughGateway).toBe(401);
  });

  test.each([
    ['the query response mode', { responseMode: 'query' }],
    ['signing out by POST', { logoutMethod: 'POST' }],
    ['no session frame', { checkLoginIframe: false }],
  ])('login-required, with %s', async (_name, options) => {
    const tab = await openApp(otherSite, { onLoad: 'login-required', ...options });
    await signIn(tab, 'ada', PASSWORD);
    expect(await heading(tab)).toBe(SIGNED_IN);
    const { sessionId } = await tokensOf(tab);
    expect(await liveSessions(urls)).toContain(sessionId);

    await leaveBy(tab, () => tab.evaluate(() => void keycloak.logout()));
    expect(await heading(tab)).toBe('Sign in');
    expect(await liveSessions(urls)).not.toContain(sessionId);
  });

  // Told that frames get no cookies, the adapter falls back from a silent check to a redirect, unless forbidden.
  test.each([
    ['check-sso', () => [otherSite, {}], true],
    ['silent check-sso', () => [otherSite, { silentCheckSsoRedirectUri: `${otherSite}/silent` }], true],
    [
      'silent check-sso with no fallback, on the same site,',
      () => [sameSite, { silentCheckSsoRedirectUri: `${sameSite}/silent`, silentCheckSsoFallback: false }],
      false,
    ],
  ])('%s finds the session only while there is one', async (_name, setUp, isByRedirect) => {
    const [address, options] = setUp();
    const tab = await openApp(address, { onLoad: 'check-sso', ...options });
    expect(await heading(tab)).toBe(SIGNED_OUT);
    await logIn(tab);

    const asking = tab.waitForRequest(/prompt=none/);
    await tab.reload({ waitUntil: 'commit' });
    expect((await asking).frame() === tab.mainFrame()).toBe(isByRedirect);
    expect(await heading(tab)).toBe(SIGNED_IN);

    await leaveBy(tab, () => tab.evaluate(() => void keycloak.logout()));
    expect(await heading(tab)).toBe(SIGNED_OUT);
  });

  test('an app with routes in the fragment comes back to its route', async () => {
    const tab = await openApp(`${otherSite}/#/orders/7`, { onLoad: 'login-required' });
    expect(await heading(tab)).toBe('Sign in');
    await signIn(tab, 'ada', PASSWORD);
    expect(await heading(tab)).toBe(SIGNED_IN);
    expect(tab.url()).toBe(`${otherSite}/#/orders/7`);
  });

  test('an app with routes in the fragment signs out, and comes back to its route', async () => {
    const tab = await openApp(`${otherSite}/#/orders/7`);
    expect(await heading(tab)).toBe(SIGNED_OUT);
    await logIn(tab);
    const { sessionId } = await tokensOf(tab);
    await leaveBy(tab, () => tab.evaluate(() => void keycloak.logout()));
    expect(await liveSessions(urls)).not.toContain(sessionId);
    expect(await heading(tab)).toBe(SIGNED_OUT);
    expect(tab.url()).toBe(`${otherSite}/#/orders/7`);
  });

  test('it starts an action, which outlasts a reload, and hears how it ended', async () => {
    const tab = await openApp(otherSite, { onLoad: 'login-required' });
    await signIn(tab, 'ada', PASSWORD);
    for (const [button, status] of [
      ['Cancel', 'cancelled'],
      ['Save', 'success'],
    ]) {
      await tab.getByRole('heading', { name: SIGNED_IN }).waitFor();
      await leaveBy(tab, () => tab.evaluate(() => void keycloak.login({ action: 'UPDATE_PROFILE' })));
      await tab.reload();
      await press(tab, button);
      expect(await heading(tab)).toBe(SIGNED_IN);
      expect(await tab.evaluate(() => outcome)).toEqual(['UPDATE_PROFILE', status]);
    }
  });

  test('it asks for an essential level', async () => {
    const tab = await openApp(otherSite, { onLoad: 'login-required' });
    await signIn(tab, 'ada', PASSWORD);
    expect(await heading(tab)).toBe(SIGNED_IN);
    const ask = (level: string) =>
      leaveBy(tab, () =>
        tab.evaluate((level) => void keycloak.login({ acr: { values: [level], essential: true } }), level),
      );
    await ask('unknown');
    expect(await heading(tab)).toContain('unmet_authentication_requirements');
    await ask('2');
    expect(await heading(tab)).toMatch(/^Set up/);
  });

  test('it notices at its next refresh that the session was ended', async () => {
    const tab = await openApp(otherSite);
    expect(await heading(tab)).toBe(SIGNED_OUT);
    await logIn(tab);
    const userId = await tab.evaluate(() => keycloak.subject);
    await admin(urls, 'DELETE', `/realms/acme/users/${userId}/sessions`);

    await expect(tab.evaluate(() => keycloak.updateToken(-1))).rejects.toThrow('invalid status');
    expect(await tab.evaluate(() => keycloak.authenticated)).toBe(false);
  });
});
