import { createHash, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import {
  type Browser,
  type BrowserContextOptions,
  chromium,
  type Locator,
  type Page,
  type Route,
} from 'playwright-core';
import { atEnd } from './cleanup.js';
import { findProgram } from './processes.js';
import { RemoteTab } from './remote-tab.js';

const DISABLED_FEATURES = [
  // Each new window would load these, at four times the cost of its tab.
  ...['WebUIOmniboxPopup', 'WebUIOmniboxAimPopup', 'PreloadTopChromeWebUI', 'SpareRendererForSitePerProcess'],
  // Each new page would get a frame and a compositor of its own, which no page can tell.
  'RenderDocument',
  // This list replaces Playwright's, so it repeats those that change how pages load.
  ...['AvoidUnnecessaryBeforeUnloadCheckSync', 'DestroyProfileOnBrowserClose', 'PaintHolding'],
  ...['HttpsUpgrades', 'HttpsFirstBalancedModeAutoEnable', 'ThirdPartyStoragePartitioning'],
  ...['MediaRouter', 'OptimizationHints', 'NetworkTimeServiceQuerying', 'PreconnectToSearch'],
];

const FLAGS = [
  `--disable-features=${DISABLED_FEATURES.join(',')}`,
  '--disable-gpu',
  // Fewer processes pass fewer messages.
  ...['--in-process-gpu', '--enable-features=NetworkServiceInProcess2'],
  // No page lives long enough for V8's optimizers, or its threads for garbage, to pay for themselves.
  '--js-flags=--no-opt --no-maglev --no-memory-reducer --single-threaded-gc',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // Whatever else the browser wants to fetch for itself, it reaches nothing beyond this machine.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1',
];

let running: Promise<Browser> | undefined;

async function launch(): Promise<Browser> {
  // The shell is the same engine without the browser's windows, which cost more than the pages in them.
  const executablePath = findProgram('chromium-headless-shell') ?? findProgram('chromium');
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  atEnd(() => {
    running = undefined;
    return browser.close();
  });
  return browser;
}

/** A tab of the system's Chromium, in a new profile that shares no cookies with any other. */
export async function openTab(options?: BrowserContextOptions): Promise<Page> {
  running ??= launch();
  const profile = await (await running).newContext(options);
  return profile.newPage();
}

/**
 * A Chromium that caches as a user's does. Playwright turns the back/forward cache off, and loses track of a page that
 * it restores. And nothing is cached from a server whose certificate is merely tolerated, so this one's key is trusted.
 */
export async function openCachingChromium(certificate: string): Promise<RemoteTab> {
  const key = new X509Certificate(readFileSync(certificate)).publicKey.export({ type: 'spki', format: 'der' });
  const browser = await chromium.launch({
    executablePath: findProgram('chromium'),
    args: [...FLAGS, `--ignore-certificate-errors-spki-list=${createHash('sha256').update(key).digest('base64')}`],
    ignoreDefaultArgs: ['--disable-back-forward-cache'],
  });
  atEnd(() => browser.close());
  const tab = await browser.newPage();
  const session = await tab.context().newCDPSession(tab);
  return new RemoteTab(async (expression) => (await session.send('Runtime.evaluate', { expression })).result.value);
}

/** Does something that leaves the page, and waits until the next one has loaded. */
export async function leaveBy(tab: Page, action: () => Promise<unknown>): Promise<void> {
  // A page can be seen and used before it has loaded. Its own `load` must not be taken for the next page's.
  await tab.waitForLoadState();
  await Promise.all([tab.waitForEvent('load'), action()]);
}

/** Clicks something that leaves the page. The tab may still be on its way to the page that has it. */
export async function leaveThrough(control: Locator): Promise<void> {
  await control.waitFor();
  await leaveBy(control.page(), () => control.click());
}

export function press(tab: Page, button: string): Promise<void> {
  return leaveThrough(tab.getByRole('button', { name: button }));
}

export function go(tab: Page, link: string): Promise<void> {
  return leaveThrough(tab.getByRole('link', { name: link }));
}

/** Fills in the login page that the tab shows, or is on its way to. */
export async function signIn(tab: Page, username: string, password: string): Promise<void> {
  await tab.getByLabel('Username').fill(username);
  await tab.getByLabel('Password').fill(password);
  await press(tab, 'Sign in');
}

/** Holds back the tab's requests that fit. Gives a list that fills with them, and a function that lets all go on. */
export async function holdRequests(tab: Page, method: string, url: string) {
  const held: Route[] = [];
  let isHolding = true;
  await tab.route(url, (route) =>
    isHolding && route.request().method() === method ? held.push(route) : route.fallback(),
  );
  async function release(): Promise<void> {
    isHolding = false;
    await Promise.all(held.map((route) => route.fallback()));
  }
  return { held, release };
}

export function heading(tab: Page): Promise<string> {
  return tab.getByRole('heading', { level: 1 }).innerText();
}

/** The same server as browsers see another site: to them, `localhost` and `127.0.0.1` are unrelated. */
export function onOtherSite(url: string): string {
  return url.replace('127.0.0.1', 'localhost');
}
