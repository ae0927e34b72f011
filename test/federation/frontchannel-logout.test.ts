import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { click, startAccounts } from '../accounts/fixture.js';
import { newTab } from '../accounts/in-chromium.js';
import { CLIENTS, PASSWORD, SHOP_SECRET, SIGNED_OUT } from '../identity/acme.js';
import { client, planOf } from '../keycloak/exports.js';
import { App } from '../support/app.js';
import { signIn } from '../support/chromium.js';
import { queryString, type Reply, send, serve, serveEcho } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { reservePort } from '../support/ports.js';

const told: string[] = [];
const site = await serve(({ url = '' }, response) => {
  if (url.includes('sid=')) told.push(url);
  if (!url.startsWith('/hanging')) response.setHeader('content-type', 'text/html').end('<h1>The app</h1>');
});
const framed = (frontchannelLogoutUrl: string) => ({ ...CLIENTS.shop, frontchannelLogoutUrl });
const acme = await startAccounts(
  {
    tokens: { algorithm: 'ES256' },
    accounts: { deletion: true },
    clients: {
      shop: CLIENTS.shop,
      web: { redirectUris: [`${site}/home`] },
      wiki: framed(`${site}/wiki?tenant=a%20b`),
      unused: framed(`${site}/unused`),
      hanging: framed(`${site}/hanging`),
      down: framed(`http://127.0.0.1:${await reservePort()}/`),
    },
  },
  { gateway: { routes: [{ path: '/', realm: 'acme', upstream: await serveEcho() }] } },
);
const { shop } = acme;
const { urls } = acme.ballast;
const appNamed = (id: string) => new App(urls, 'acme', id, SHOP_SECRET);
const wiki = appNamed('wiki');

const framesOn = ({ text }: Reply) =>
  [...text.matchAll(/<iframe [^>]*src="([^"]*)"/g)].map(([, src]) => src.replaceAll('&amp;', '&'));

async function signedIn(scope = 'openid') {
  const [browser, { username }] = [acme.browser(), await acme.newUser()];
  const tokens = await shop.signIn(username, PASSWORD, {}, browser);
  const { json } = await wiki.redeem(await browser.open(wiki.authorizationUrl({ scope })));
  const frame = `${site}/wiki?tenant=a%20b&${queryString({ iss: wiki.issuer, sid: decodeJwt(json.id_token).sid })}`;
  const hint = queryString({ id_token_hint: tokens.id_token, post_logout_redirect_uri: SIGNED_OUT });
  return { browser, tokens, frame, logoutUrl: `${shop.endpoint('logout')}?${hint}` };
}

type Login = Awaited<ReturnType<typeof signedIn>>;

test.each<[string, (login: Login) => Promise<Reply>]>([
  ['at another app', ({ browser, logoutUrl }) => browser.open(logoutUrl)],
  ['on the account page', async ({ browser }) => click(browser, await browser.open(acme.account), 'Sign out')],
  [
    'by deleting the account',
    async ({ browser }) => click(browser, await browser.open(`${acme.account}/delete`), 'Delete my account'),
  ],
  [
    'at the gateway',
    async ({ browser }) => {
      await browser.open(`${urls.gateway}/.ballast/login?realm=acme`);
      return browser.open(`${urls.gateway}/.ballast/logout`);
    },
  ],
  [
    "by the app's server, which then sends the browser",
    async ({ browser, tokens, logoutUrl }) => {
      await shop.post('logout', { refresh_token: tokens.refresh_token });
      expect(framesOn(await acme.browser().open(logoutUrl))).toEqual([]);
      return browser.open(logoutUrl);
    },
  ],
])('a logout %s frames the apps of that session', async (_name, logOut) => {
  const login = await signedIn();
  expect(framesOn(await logOut(login))).toEqual([login.frame]);
  expect((await shop.refresh(login.tokens.refresh_token)).status).toBe(400);
});

test('an app with an offline token is told the sid that it knows, and a reload goes on without frames', async () => {
  const { browser, logoutUrl, frame } = await signedIn('openid offline_access');
  expect(framesOn(await browser.open(logoutUrl))).toEqual([frame]);
  expect((await browser.open(logoutUrl)).headers.location).toBe(SIGNED_OUT);
});

test('discovery announces it', async () => {
  expect((await send(`${shop.issuer}/.well-known/openid-configuration`)).json).toMatchObject({
    frontchannel_logout_supported: true,
    frontchannel_logout_session_supported: true,
  });
});

test.each([
  [true, { frontchannelLogoutUrl: 'https://app.test/front' }],
  [false, { backchannelLogoutUrl: 'https://app.test/back' }],
])(
  'an import keeps the one channel that Keycloak used, with frontchannelLogout: %s',
  (frontchannelLogout, expected) => {
    const attributes = { 'frontchannel.logout.url': '/front', 'backchannel.logout.url': '/back' };
    const { clients } = planOf({
      clients: [client('app', { rootUrl: 'https://app.test', frontchannelLogout, attributes })],
    });
    const { frontchannelLogoutUrl, backchannelLogoutUrl } = clients.find(({ id }) => id === 'app').base;
    expect({ frontchannelLogoutUrl, backchannelLogoutUrl }).toEqual(expected);
  },
);

describeWith(['chromium'], 'in Chromium', () => {
  test.each([
    ['refuses the connection', 'down'],
    ['never answers', 'hanging'],
  ])('the apps are told, and one that %s does not keep the user', async (_name, dead) => {
    const web = new App(urls, 'acme', 'web', undefined, `${site}/home`);
    const [tab, { username }] = [await newTab(), await acme.newUser()];
    await tab.clock.install();
    await tab.goto(web.authorizationUrl());
    await signIn(tab, username, PASSWORD);
    let tokens: Reply['json'];
    for (const app of [appNamed(dead), wiki]) {
      const answer = await tab.request.get(app.authorizationUrl(), { maxRedirects: 0 });
      tokens = (await app.redeem({ headers: answer.headers() } as Reply)).json;
    }
    // With the page's timer stopped, only the frames can move it on.
    await tab.clock.pauseAt(Date.now() + 60_000);
    await tab.goto(`${wiki.endpoint('logout')}?id_token_hint=${tokens.id_token}`, { waitUntil: 'commit' });
    await expect.poll(() => told.filter((url) => url.startsWith('/wiki')).join()).toContain(tokens.session_state);
    if (dead === 'hanging') {
      await tab.waitForLoadState('domcontentloaded');
      await tab.clock.runFor(5000);
    }
    await tab.getByRole('link', { name: 'Sign in again' }).waitFor();
  });
});
