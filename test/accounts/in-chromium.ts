import { decodeJwt } from 'jose';
import type { BrowserContextOptions, Page } from 'playwright-core';
import { watchPolicy } from '../support/accessibility.js';
import { App } from '../support/app.js';
import { leaveBy, onOtherSite, openTab } from '../support/chromium.js';
import { serve } from '../support/http.js';
import { startAccounts } from './fixture.js';

/** As `startAccounts`, on `localhost`, where passkeys work, and with an app that a browser can return to. */
export async function startForChromium(settings: object = {}) {
  const appUrl = await serve((_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end('<h1>The app</h1>'),
  );
  const acme = await startAccounts();
  const urls = { ...acme.ballast.urls, identity: onOtherSite(acme.ballast.urls.identity) };
  const redirectUri = `${appUrl}/callback`;
  const change = (more: object) =>
    acme.change({
      publicUrl: urls.identity,
      clients: { web: { name: 'Acme Shop', redirectUris: [redirectUri] } },
      ...settings,
      ...more,
    });
  await change({});
  const web = new App(urls, 'acme', 'web', undefined, redirectUri);
  return {
    ...acme,
    change,
    web,
    account: `${web.issuer}/account`,
    /** Of the ID token that the code in the tab's address is worth. */
    async claimsIn(tab: Page) {
      const redirect = { url: '', status: 303, headers: { location: tab.url() }, text: '', json: undefined };
      return decodeJwt((await web.redeem(redirect)).json.id_token);
    },
  };
}

export type InChromium = Awaited<ReturnType<typeof startForChromium>>;

export async function newTab(options?: BrowserContextOptions): Promise<Page> {
  const tab = await openTab(options);
  await watchPolicy(tab);
  return tab;
}

/** Types into whatever has the focus, and presses Enter. */
export async function enter(tab: Page, text = ''): Promise<void> {
  await tab.waitForFunction(() => document.activeElement !== document.body);
  await tab.keyboard.type(text);
  await leaveBy(tab, () => tab.keyboard.press('Enter'));
}

/** Gives the tab one of Chromium's virtual authenticators. By default it is built in, and asks for a fingerprint. */
export async function addAuthenticator(tab: Page, options: object = {}) {
  const devTools = await tab.context().newCDPSession(tab);
  await devTools.send('WebAuthn.enable');
  const { authenticatorId } = await devTools.send('WebAuthn.addVirtualAuthenticator', {
    options: {
      protocol: 'ctap2',
      transport: 'internal',
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
      ...options,
    },
  });
  return {
    credentials: async () => (await devTools.send('WebAuthn.getCredentials', { authenticatorId })).credentials,
    add: (credential) => devTools.send('WebAuthn.addCredential', { authenticatorId, credential }),
  };
}

/** A virtual authenticator picks its passkey from the autofill at once, before a test could do anything else. */
export async function withoutAutofill(tab: Page): Promise<void> {
  await tab.addInitScript(() => {
    if (window.PublicKeyCredential) PublicKeyCredential.isConditionalMediationAvailable = async () => false;
  });
}
