import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { CLIENTS, SHOP_SECRET } from '../identity/acme.js';
import { App } from '../support/app.js';
import { openTab } from '../support/chromium.js';
import { type Reply, send, serve } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { hiddenFields, PlainBrowser } from '../support/plain-browser.js';
import { type SimpleSamlPhp, startSimpleSamlPhp } from '../support/simplesamlphp.js';

const PERSISTENT = 'urn:oasis:names:tc:SAML:2.0:nameid-format:persistent';
const STRICT = { 'validate.authnrequest': true, 'validate.logout': true, 'sign.logout': true };

/** By alias, which is also its user's name: Ballast's settings, and SimpleSAMLphp's. */
const SETUPS = {
  plain: [{}, { 'saml20.sign.response': false }],
  encrypted: [{ signRequests: true }, { ...STRICT, 'assertion.encryption': true }],
  posted: [{ signRequests: true, binding: 'post' }, STRICT],
  browser: [{}, {}],
};

let ballast: InProcess;
let idp: SimpleSamlPhp;
let shop: App;

function fieldsOf(page: Reply): Record<string, string> {
  return Object.fromEntries(
    Object.entries(hiddenFields(page)).map(([name, value]) => [name, value.replaceAll('&amp;', '&')]),
  );
}

async function signIn(alias: string, browser: PlainBrowser, fields = {}) {
  let page = await browser.open(shop.authorizationUrl({ kc_idp_hint: alias, ...fields }));
  if (fieldsOf(page).SAMLRequest) page = await browser.submit(page, fieldsOf(page));
  const wasAsked = page.text.includes('name="password"');
  if (wasAsked) page = await browser.submit(page, { ...fieldsOf(page), username: alias, password: 'secret' });
  const xml = Buffer.from(fieldsOf(page).SAMLResponse ?? '', 'base64').toString();
  expect(xml, idp.program.output).not.toBe('');
  const tokens = (await shop.redeem(await browser.submit(page, fieldsOf(page)))).json;
  return { xml, wasAsked, tokens };
}

const newBrowser = () => new PlainBrowser([ballast.urls.identity, idp.url]);

describeWith(['simplesamlphp', 'php-cli', 'php-xml', 'php-mbstring', 'chromium'], 'SimpleSAMLphp', () => {
  beforeAll(async () => {
    const aliases = Object.keys(SETUPS);
    const attributesOf = (name: string) => ({
      uid: [name],
      mail: [`${name}@uni.test`],
      givenName: ['Zoë'],
      sn: ['Ng'],
    });
    idp = await startSimpleSamlPhp(Object.fromEntries(aliases.map((name) => [`${name}:secret`, attributesOf(name)])));
    const callback = `${await serve((_, response) => response.end('Signed in'))}/callback`;
    const providerOf = (alias: string) => ({
      type: 'saml',
      metadataUrl: idp.metadataUrl,
      ownEntityId: `urn:ballast:${alias}`,
      nameIdFormat: PERSISTENT,
      ...SETUPS[alias][0],
    });
    const identityProviders = Object.fromEntries(aliases.map((alias) => [alias, providerOf(alias)]));
    const clients = { shop: { ...CLIENTS.shop, redirectUris: [callback] } };
    ballast = await startInProcess({ realms: { acme: { clients, identityProviders } } });
    shop = new App(ballast.urls, 'acme', 'shop', SHOP_SECRET, callback);
    const authproc = {
      10: { class: 'saml:PersistentNameID', attribute: 'uid' },
      20: { class: 'core:AttributeMap', 0: 'name2oid' },
    };
    for (const alias of aliases) {
      const { text } = await send(`${shop.issuer}/broker/${alias}/endpoint/descriptor`);
      idp.trust(text, { authproc, ...SETUPS[alias][1] });
    }
  });

  test.each(['plain', 'encrypted', 'posted'])('signs a user in: %s', async (alias) => {
    const { xml, tokens } = await signIn(alias, newBrowser());
    expect(xml.includes('EncryptedAssertion')).toBe(alias === 'encrypted');
    expect(decodeJwt(tokens.id_token)).toMatchObject({
      preferred_username: alias,
      email: `${alias}@uni.test`,
      name: 'Zoë Ng',
    });
  });

  test('asks for the password again only if the app wants a new login', async () => {
    const browser = newBrowser();
    await signIn('plain', browser);
    for (const [id, { path }] of browser.cookies) if (path !== '/') browser.cookies.delete(id);
    expect((await signIn('plain', browser)).wasAsked).toBe(false);
    expect((await signIn('plain', browser, { prompt: 'login' })).wasAsked).toBe(true);
  });

  test('ends the session at Ballast when the user signs out there', async () => {
    const browser = newBrowser();
    const { tokens } = await signIn('encrypted', browser);
    const done = await browser.open(
      `${idp.url}/saml2/idp/SingleLogoutService.php?ReturnTo=${idp.url}/resources/script.js`,
    );
    expect(done.url, idp.program.output).toBe(`${idp.url}/resources/script.js`);
    expect((await shop.refresh(tokens.refresh_token)).status).toBe(400);
  });

  test('signs a user in from another site, in Chromium', async () => {
    const tab = await openTab();
    await tab.goto(shop.authorizationUrl({ kc_idp_hint: 'browser' }));
    await tab.locator('#username').fill('browser');
    await tab.locator('#password').fill('secret');
    const posted = tab.waitForRequest((request) => request.method() === 'POST' && request.url().endsWith('/endpoint'));
    await tab.locator('#password').press('Enter');
    await tab.waitForURL(`${shop.redirectUri}?*`);
    expect((await (await posted).allHeaders()).origin).toBe(idp.url);
    const { json } = await shop.redeem({ headers: { location: tab.url() } } as Reply);
    expect(decodeJwt(json.id_token).preferred_username).toBe('browser');
  });
});
