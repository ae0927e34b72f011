import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { appsOf, CLIENTS, isLoginPage, PASSWORD, usersNamed } from '../identity/acme.js';
import { expectAccessible, watchPolicy } from '../support/accessibility.js';
import { startApache } from '../support/apache.js';
import { admin } from '../support/app.js';
import { onOtherSite, openTab } from '../support/chromium.js';
import { type Reply, send, serve, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { formAction, hiddenFields, PlainBrowser } from '../support/plain-browser.js';
import { reservePort } from '../support/ports.js';
import {
  certificatesIn,
  fileOf,
  metadataOf,
  redirectQuery,
  requestXml,
  rsaPair,
  valuesIn,
  verifyWithXmlsec,
  xmlIn,
  xmlInUrl,
  xmlsec1,
} from './saml-app.js';

const PARTS = ['apache2', 'libapache2-mod-auth-mellon', 'xmlsec1', 'chromium'] as const;

describeWith([...PARTS], 'Apache with mod_auth_mellon', () => {
  let ballast: InProcess;
  let site: string;
  let others: string;
  let endpoint: string;
  let descriptor: string;
  let pair: ReturnType<typeof rsaPair>;
  const loggedOut: unknown[] = [];
  const visited: string[] = [];

  beforeAll(async () => {
    const [port, echo] = [await reservePort(), await serveEcho()];
    site = `http://127.0.0.1:${port}`;
    pair = rsaPair();
    others = await serve(async (request, response) => {
      const { pathname, href } = new URL(request.url, others);
      const form = new URLSearchParams(await text(request));
      const isBrowser = request.headers['sec-fetch-dest'] !== undefined;
      if (pathname === '/shop') loggedOut.push(decodeJwt(form.get('logout_token')).sid);
      if (pathname === '/hung' && isBrowser) return;
      if (pathname === '/posted' && isBrowser) {
        const [InResponseTo] = valuesIn(atob(form.get('SAMLRequest')), 'LogoutRequest', 'ID');
        const answer = redirectQuery(
          requestXml('LogoutResponse', 'posted', { InResponseTo }),
          undefined,
          {},
          'SAMLResponse',
        );
        visited.push(pathname);
        response.writeHead(303, { location: `${endpoint}?${answer}` });
      }
      if (pathname === '/form') {
        response.writeHead(200, { 'content-type': 'text/html' });
        response.write(
          `<form method="post" action="${endpoint}"><button name="SAMLRequest" value="${btoa(xmlInUrl(href))}">Go</button></form>`,
        );
      }
      response.end();
    });
    const metadata = {
      wiki: fileOf(
        metadataOf(`${site}/wiki`, [pair], `${site}/wiki/mellon/postResponse`, {
          SOAP: `${site}/wiki/mellon/logout`,
          'HTTP-Redirect': `${site}/wiki/mellon/logout`,
        }),
      ),
      blog: fileOf(
        metadataOf(`${site}/blog`, [pair], `${site}/blog/mellon/postResponse`, {
          'HTTP-Redirect': `${site}/blog/mellon/logout`,
        }),
      ),
    };
    const other = (name: string, logoutBinding: string) => ({
      saml: { acsUrls: [`${others}/acs`], idpInitiatedName: name, logoutUrl: `${others}/${name}`, logoutBinding },
    });
    const clients = {
      // Mellon looks at only the first of the sessions that share a NameID, and these tests leave several.
      wiki: {
        saml: {
          metadata: metadata.wiki,
          nameId: 'transient',
          encrypt: true,
          idpInitiatedName: 'wiki',
          relayState: '/wiki/home',
        },
      },
      blog: { saml: { metadata: metadata.blog, nameId: 'email' } },
      shop: { ...CLIENTS.shop, backchannelLogoutUrl: `${others}/shop` },
      hung: other('hung', 'redirect'),
      posted: other('posted', 'post'),
    };
    const users = [{ ...usersNamed('ada')[0], emailVerified: true }];
    const gateway = { routes: [{ path: '/', upstream: echo, realm: 'acme', whenSignedOut: 'redirect' }] };
    ballast = await startInProcess({ realms: { acme: { users, clients } }, gateway });
    endpoint = `${ballast.urls.identity}/realms/acme/protocol/saml`;
    descriptor = (await send(`${endpoint}/descriptor`)).text;
    await startApache(
      port,
      [
        ...['auth_mellon', 'headers'].map(
          (name) => `LoadModule ${name}_module /usr/lib/apache2/modules/mod_${name}.so`,
        ),
        'MellonLockFile mellon.lock',
        'ProxyPassMatch ^/[a-z]+/mellon/ !',
        `ProxyPass / ${echo}/`,
        'RequestHeader set x-name-id %{MELLON_NAME_ID}e',
        'RequestHeader set x-email %{MELLON_email}e',
        ...Object.entries(metadata).flatMap(([app, file]) => [
          `<Location /${app}>`,
          '  AuthType Mellon',
          '  Require valid-user',
          '  MellonEnable auth',
          `  MellonVariable ${app}`,
          `  MellonEndpointPath /${app}/mellon`,
          `  MellonSPMetadataFile ${file}`,
          `  MellonSPPrivateKeyFile ${pair.key}`,
          `  MellonSPCertFile ${pair.cert}`,
          `  MellonIdPMetadataFile ${fileOf(descriptor)}`,
          // Its test cookie would be SameSite=None, which a browser takes only over HTTPS.
          '  SetEnvIf Host . MELLON_DISABLE_SAMESITE',
          '</Location>',
        ]),
        'LoadModule setenvif_module /usr/lib/apache2/modules/mod_setenvif.so',
      ].sort((a, b) => Number(b.startsWith('LoadModule')) - Number(a.startsWith('LoadModule'))),
    );
  });

  const newBrowser = () => new PlainBrowser([site, ballast.urls.identity, ballast.urls.gateway]);
  const carryOn = (browser: PlainBrowser, page: Reply) => browser.open(formAction(page), { form: hiddenFields(page) });
  const isIn = async (browser: PlainBrowser, url: string) => (await browser.request(url)).status === 200;

  async function signInEverywhere() {
    const browser = newBrowser();
    await carryOn(browser, await browser.signIn(`${site}/wiki/`, 'ada', PASSWORD));
    const blog = await carryOn(browser, await browser.open(`${site}/blog/`));
    expect(blog.json.headers['x-name-id']).toBe('ada@acme.test');
    const { shop } = appsOf(ballast.urls);
    const tokens = (await shop.redeem(await browser.open(shop.authorizationUrl()))).json;
    await browser.open(`${ballast.urls.gateway}/`);
    const places = [`${site}/wiki/`, `${site}/blog/`, `${ballast.urls.gateway}/`];
    // With a copy of the cookies, so that a session counts as ended only if its server has ended it.
    const cookie = browser.cookieHeader(site);
    const sessions = () =>
      Promise.all(places.map(async (url) => (await send(url, { headers: { cookie } })).status === 200));
    expect(await sessions()).toEqual([true, true, true]);
    return { browser, tokens, sessions, ...decodeJwt(tokens.id_token) };
  }

  test('signs in with an encrypted assertion, which xmlsec1 verifies and decrypts too', async () => {
    const browser = newBrowser();
    const page = await browser.signIn(`${site}/wiki/page?a=1`, 'ada', PASSWORD);
    const [certificate] = certificatesIn(descriptor);
    verifyWithXmlsec(xmlIn(page), 'Response', certificate);
    const plain = xmlsec1('--decrypt', ['--privkey-pem', pair.key], xmlIn(page));
    verifyWithXmlsec(plain, 'Assertion', certificate);
    expect((await carryOn(browser, page)).json).toMatchObject({
      url: '/wiki/page?a=1',
      headers: { 'x-name-id': valuesIn(plain, 'NameID')[0], 'x-email': 'ada@acme.test' },
    });
  });

  test('takes a login that starts at Ballast', async () => {
    const browser = newBrowser();
    await browser.request(`${site}/wiki/mellon/login?ReturnTo=/wiki/`);
    const page = await browser.signIn(`${endpoint}/clients/wiki`, 'ada', PASSWORD);
    expect((await carryOn(browser, page)).json.url).toBe('/wiki/home');
    expect(await isIn(browser, `${site}/wiki/`)).toBe(true);
  });

  type Session = Awaited<ReturnType<typeof signInEverywhere>>;

  test.each<[string, (session: Session) => Promise<unknown>]>([
    [
      'at mellon',
      async ({ browser }) =>
        expect((await browser.open(`${site}/blog/mellon/logout?ReturnTo=/bye`)).json.url).toBe('/bye'),
    ],
    [
      'at an OpenID Connect app',
      ({ browser, tokens }) =>
        browser.open(`${appsOf(ballast.urls).shop.endpoint('logout')}?id_token_hint=${tokens.id_token}`),
    ],
    ['by an operator', ({ sub }) => admin(ballast.urls, 'DELETE', `/realms/acme/users/${sub}/sessions`)],
  ])('one logout %s ends the session in mellon, the OpenID Connect app and the gateway', async (_, logOut) => {
    const session = await signInEverywhere();
    await logOut(session);
    await expect.poll(session.sessions).toEqual([false, false, false]);
    await expect.poll(() => loggedOut).toContain(session.sid);
    expect(isLoginPage(await session.browser.open(`${site}/wiki/`))).toBe(true);
  });

  test('in Chromium, a post from another site finds the session, and a logout gets past an app that hangs', async () => {
    const tab = await openTab();
    // The page's wait runs out only when the test says so.
    await tab.addInitScript(
      'const later = setTimeout; setTimeout = (run, ms) => ms === 5000 ? void (window.giveUp = run) : later(run, ms)',
    );
    const enter = async (start: string, end: string) => {
      await tab.goto(start, { waitUntil: 'commit' });
      await tab.waitForURL(end);
    };
    const signIn = async () => {
      await tab.goto(`${site}/wiki/`);
      await tab.getByLabel('Username').fill('ada');
      await tab.getByLabel('Password').fill(PASSWORD);
      await tab.getByRole('button', { name: 'Sign in' }).click();
      await tab.waitForURL(`${site}/wiki/`);
    };
    await signIn();
    await tab.goto(`${onOtherSite(others)}/form?${redirectQuery(requestXml('AuthnRequest', 'posted', {}))}`);
    await tab.getByRole('button').click();
    await tab.waitForURL(`${others}/acs`);
    await enter(`${site}/blog/`, `${site}/blog/`);
    await enter(`${site}/wiki/mellon/logout?ReturnTo=/bye`, `${site}/bye`);
    expect(visited).toEqual(['/posted']);

    await signIn();
    for (const app of ['hung', 'posted']) await enter(`${endpoint}/clients/${app}`, `${others}/acs`);
    await tab.goto(`${site}/wiki/mellon/logout?ReturnTo=/bye`, { waitUntil: 'commit' });
    await expect.poll(() => visited).toEqual(['/posted', '/posted']);
    await expect.poll(() => tab.evaluate('typeof giveUp')).toBe('function');
    await tab.evaluate('setTimeout(giveUp)');
    await tab.waitForURL(`${site}/bye`);
  });

  test('the page of a logout works without JavaScript, and is accessible', async () => {
    const { browser } = await signInEverywhere();
    const page = await browser.open(`${site}/wiki/mellon/logout?ReturnTo=/bye`);
    const next = /<a id="next"[^>]* href="([^"]*)"/.exec(page.text)[1].replaceAll('&amp;', '&');
    expect((await browser.open(next)).json.url).toBe('/bye');

    const tab = await openTab();
    await watchPolicy(tab);
    const body = page.text.replace(/<script>.*<\/script>/s, '');
    await tab.route(page.url, (route) =>
      route.fulfill({
        body,
        headers: {
          'content-type': 'text/html',
          'content-security-policy': String(page.headers['content-security-policy']),
        },
      }),
    );
    await tab.goto(page.url);
    await expectAccessible(tab, 'saml-signing-out');
  });
});
