import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { issuerOf, liveSessions, PASSWORD, startAcme } from '../clients/acme.js';
import { App, admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { bearer, send, serveEcho } from '../support/http.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { reservePort } from '../support/ports.js';
import { startOauth2Proxy } from './support/oauth2-proxy.js';

const SECRET = 'proxy+secret/with:signs=';

/** The second is its provider for Keycloak, which also reads the access token. */
describe.each(['oidc', 'keycloak-oidc'])('oauth2-proxy with --provider=%s', (provider) => {
  let urls: Urls;
  let site: string;

  beforeAll(async () => {
    const port = await reservePort();
    site = `http://127.0.0.1:${port}`;
    const grants = ['authorization_code', 'refresh_token', 'password'];
    urls = await startAcme({ proxy: { secret: SECRET, redirectUris: [`${site}/oauth2/callback`], grants } });
    await startOauth2Proxy(port, {
      provider,
      'oidc-issuer-url': issuerOf(urls),
      'client-id': 'proxy',
      'client-secret': SECRET,
      'redirect-url': `${site}/oauth2/callback`,
      'code-challenge-method': 'S256',
      upstream: await serveEcho(),
      'skip-provider-button': true,
      'pass-access-token': true,
      'skip-jwt-bearer-tokens': true,
      // Its clock counts whole seconds, so it refreshes about once a second.
      'cookie-refresh': '1ms',
      'backend-logout-url': `${issuerOf(urls)}/protocol/openid-connect/logout?id_token_hint={id_token}`,
      ...(provider === 'keycloak-oidc' && { 'allowed-role': 'staff' }),
    });
  });

  const claimsOf = (page) => decodeJwt(page.json.headers['x-forwarded-access-token']);

  async function signedIn(username = 'ada') {
    const browser = new PlainBrowser([site, urls.identity]);
    return { browser, page: await browser.signIn(`${site}/orders?page=2`, username, PASSWORD) };
  }

  test('signs in, and tells the app who it is', async () => {
    const { page } = await signedIn();
    expect(page.json).toMatchObject({
      url: '/orders?page=2',
      headers: { 'x-forwarded-email': 'ada@acme.test', 'x-forwarded-preferred-username': 'ada' },
    });
  });

  test('refreshes within one session, and lets go when that has ended', async () => {
    const { browser, page } = await signedIn();
    const { sub, sid, jti } = claimsOf(page);
    const now = async () => claimsOf(await browser.request(`${site}/`));
    await expect.poll(async () => (await now()).jti).not.toBe(jti);
    expect((await now()).sid).toBe(sid);

    await admin(urls, 'DELETE', `/realms/acme/users/${sub}/sessions/${sid}`);
    await expect.poll(async () => (await browser.request(`${site}/`)).status).toBe(302);
  });

  test('signs out, which ends the session in Ballast', async () => {
    const { browser, page } = await signedIn();
    await browser.request(`${site}/oauth2/sign_out`);
    expect(await liveSessions(urls)).not.toContain(claimsOf(page).sid);
  });

  test("takes an app's access token", async () => {
    const { access_token } = (await new App(urls, 'acme', 'proxy', SECRET).passwordGrant('ada', PASSWORD)).json;
    const { json } = await send(`${site}/orders`, { headers: bearer(access_token) });
    expect(json.headers['x-forwarded-email']).toBe('ada@acme.test');
  });

  if (provider === 'keycloak-oidc') {
    test('refuses a user without the role', async () => {
      const bob = { username: 'bob', email: 'bob@acme.test', emailVerified: true, password: PASSWORD };
      expect((await admin(urls, 'POST', '/realms/acme/users', bob)).status).toBe(201);
      expect((await signedIn('bob')).page.status).toBe(403);
    });
  }
});
