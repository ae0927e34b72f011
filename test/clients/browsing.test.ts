import type { Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { heading, leaveThrough, onOtherSite, openTab, press, signIn } from '../support/chromium.js';
import type { Urls } from '../support/command.js';
import { serve } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { PASSWORD, startAcme } from './acme.js';

describeWith(['chromium'], 'browsing through the gateway in Chromium', () => {
  const writes: string[] = [];
  let urls: Urls;
  let elsewhere: string;

  /** A page that names the request, with ways to write to the app and to sign out of it. */
  function showPage({ method, url }, response) {
    if (method === 'POST') writes.push(url);
    response.writeHead(200, { 'content-type': 'text/html', 'cache-control': 'no-store' }).end(`
      <h1>${method} ${url}</h1>
      <form method="post" action="${urls.gateway}/orders"><button>Order</button></form>
      <a href="${urls.gateway}/.ballast/logout">Leave</a>`);
  }

  beforeAll(async () => {
    elsewhere = await serve(showPage);
    urls = await startAcme({}, [{ path: '/', upstream: await serve(showPage), whenSignedOut: 'redirect' }]);
  });

  async function signedInTab(): Promise<Page> {
    const tab = await openTab();
    await tab.goto(`${urls.gateway}/start`);
    await signIn(tab, 'ada', PASSWORD);
    writes.length = 0;
    return tab;
  }

  test.each([
    ['the order they were opened in', [0, 1]],
    ['the opposite order', [1, 0]],
  ])('two login tabs, finished in %s, each reach their own address', async (_order, indexes) => {
    const first = await openTab();
    const tabs = [first, await first.context().newPage()];
    for (const [index, tab] of tabs.entries()) await tab.goto(`${urls.gateway}/page?tab=${index}`);
    for (const index of indexes) {
      await signIn(tabs[index], 'ada', PASSWORD);
      expect(await heading(tabs[index])).toBe(`GET /page?tab=${index}`);
    }
    for (const [index, tab] of tabs.entries()) {
      await tab.reload();
      expect(await heading(tab)).toBe(`GET /page?tab=${index}`);
    }
  });

  test('two login tabs that open at once, as in a restored window, both work', async () => {
    const first = await openTab();
    const tabs = [first, await first.context().newPage()];
    await Promise.all(tabs.map((tab, index) => tab.goto(`${urls.gateway}/page?tab=${index}`)));
    for (const tab of tabs) await signIn(tab, 'ada', PASSWORD);
    expect(await Promise.all(tabs.map(heading))).toEqual(['GET /page?tab=0', 'GET /page?tab=1']);
  });

  test('reloading a stale login tab goes on to the app', async () => {
    const stale = await openTab();
    await stale.goto(`${urls.gateway}/stale`);
    const tab = await stale.context().newPage();
    await tab.goto(urls.gateway);
    await signIn(tab, 'ada', PASSWORD);
    await stale.reload();
    expect(await heading(stale)).toBe('GET /stale');
  });

  test('Back, after signing in, goes on to the app', async () => {
    const tab = await signedInTab();
    await tab.goBack();
    expect(await heading(tab)).toBe('GET /start');
  });

  test('Back, after a wrong password and then the right one, goes on to the app', async () => {
    const tab = await openTab();
    await tab.goto(`${urls.gateway}/start`);
    await signIn(tab, 'ada', 'wrong');
    await signIn(tab, 'ada', PASSWORD);
    await tab.goBack();
    expect(await heading(tab)).toBe('GET /start');
  });

  test('Back, after signing out, asks for the password', async () => {
    const tab = await signedInTab();
    await leaveThrough(tab.getByRole('link'));
    expect(await heading(tab)).toBe('You are signed out');
    await tab.goBack();
    expect(await heading(tab)).toBe('Sign in');
  });

  test("the app's own form posts on the cookie", async () => {
    const tab = await signedInTab();
    await press(tab, 'Order');
    expect(writes).toEqual(['/orders']);
  });

  // The browser sends the cookie from another port of the same host. From another site it holds it back.
  test.each([
    ['another origin of the same site', () => elsewhere, 403],
    ['another site', () => onOtherSite(elsewhere), 401],
  ])('a form on %s cannot post to the app', async (_where, address, status) => {
    const tab = await signedInTab();
    await tab.goto(address());
    const [response] = await Promise.all([tab.waitForResponse(`${urls.gateway}/orders`), press(tab, 'Order')]);
    expect(response.status()).toBe(status);
    expect(writes).toEqual([]);
    await tab.goto(`${urls.gateway}/after`);
    expect(await heading(tab)).toBe('GET /after');
  });

  test("another site's sign-out link only asks", async () => {
    const tab = await signedInTab();
    const other = await tab.context().newPage();
    await other.goto(onOtherSite(elsewhere));
    await leaveThrough(other.getByRole('link'));
    expect(await heading(other)).toBe('Sign out?');
    await tab.reload();
    expect(await heading(tab)).toBe('GET /start');

    await press(other, 'Sign out');
    await tab.reload();
    expect(await heading(tab)).toBe('Sign in');
  });
});
