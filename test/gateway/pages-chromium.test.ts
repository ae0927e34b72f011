import { text } from 'node:stream/consumers';
import type { Page } from 'playwright-core';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { CLIENT, startCompany } from '../federation/outside-provider.js';
import { deadUpstream } from '../proxy/fixture.js';
import { admin } from '../support/app.js';
import { go, heading, leaveBy, leaveThrough, onOtherSite, openTab, press, signIn } from '../support/chromium.js';
import type { Urls } from '../support/command.js';
import { send, serve } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { addUser, PASSWORD, realmWith } from './fixture.js';

describeWith(['chromium'], "the gateway's pages", () => {
  const posts: string[] = [];
  let urls: Urls;
  /** On another site than identity, as in most setups. */
  let site: string;
  let bob: string;
  let company: Awaited<ReturnType<typeof startCompany>>;

  beforeAll(async () => {
    const upstream = await serve(async (request, response) => {
      const { method, url, headers } = request;
      if (url === '/drop') return void response.destroy();
      if (method === 'POST') posts.push(`${await text(request)} as ${headers['x-user-username']}`);
      const forms = ['notes', 'down', 'drop'].map(
        (name) => `<form method="post" action="/${name}"><button name="to" value="${name}">To ${name}</button></form>`,
      );
      response.setHeader('content-type', 'text/html');
      response.end(
        `<h1>${url} as ${headers['x-user-username']}</h1>${forms.join('')}<a href="/.ballast/logout">Leave</a>`,
      );
    });
    const defaults = { upstream, realm: 'acme', account: ['username'], whenSignedOut: 'redirect' };
    const routes = [
      { path: '/' },
      { path: '/staff', roles: ['staff'] },
      { path: '/api', whenSignedOut: 'unauthorized' },
      { path: '/down', upstream: await deadUpstream() },
    ];
    company = await startCompany();
    const rules = [{ claim: 'groups', equals: 'staff', roles: ['staff'] }];
    const corp = { type: 'oidc', issuer: company.url, ...CLIENT, displayName: 'Corp', rules };
    const realms = { acme: realmWith({ roles: [{ name: 'staff' }], identityProviders: { corp } }) };
    ({ urls } = await startInProcess({ realms, gateway: { defaults, routes } }));
    company.configure([`${urls.identity}/realms/acme/broker/corp/endpoint`]);
    site = onOtherSite(urls.gateway);
    bob = (await addUser(urls, { roles: ['staff'] })).username;
  });

  beforeEach(() => void posts.splice(0));

  const body = (tab: Page) => tab.innerText('body');

  async function visit(tab: Page, username: string, path = '/'): Promise<Page> {
    await tab.goto(site + path);
    await signIn(tab, username, PASSWORD);
    return tab;
  }

  async function secondTab(tab: Page, path: string): Promise<Page> {
    const other = await tab.context().newPage();
    await other.goto(site + path);
    return other;
  }

  describe("Ada's open form", () => {
    test.each([true, false])('is posted after she signs out in another tab only if she signs in: %s', async (isAda) => {
      const tab = await visit(await openTab(), 'ada');
      await secondTab(tab, '/.ballast/logout');
      await press(tab, 'To notes');
      await signIn(tab, isAda ? 'ada' : bob, PASSWORD);
      expect(await body(tab)).toContain(isAda ? '/notes as ada' : 'your form was not sent');
      await tab.reload();
      expect(posts).toEqual(isAda ? ['to=notes as ada'] : []);
    });

    test('is not posted for Bob after her page has polled on a revoked session', async () => {
      const user = await addUser(urls);
      const tab = await visit(await openTab(), user.username);
      await admin(urls, 'DELETE', `${user.path}/sessions`);
      await expect.poll(() => tab.evaluate(() => fetch('/poll').then(({ status }) => status))).toBe(401);
      await press(tab, 'To notes');
      await signIn(tab, bob, PASSWORD);
      expect([await body(tab), posts]).toEqual([expect.stringContaining('your form was not sent'), []]);
    });

    test('is not posted for Bob when he was the last to sign out', async () => {
      const tab = await visit(await openTab(), 'ada');
      await go(await visit(await secondTab(tab, '/.ballast/logout'), bob), 'Leave');
      await press(tab, 'To notes');
      await signIn(tab, bob, PASSWORD);
      expect([await body(tab), posts]).toEqual([expect.stringContaining('your form was not sent'), []]);
    });

    test.each([
      ['down', 'Your form was not sent.'],
      ['drop', 'Your form may not have arrived.'],
    ])('to /%s, which fails after the login, ends in: %s', async (name, note) => {
      const tab = await visit(await openTab(), 'ada');
      await secondTab(tab, '/.ballast/logout');
      await press(tab, `To ${name}`);
      await signIn(tab, 'ada', PASSWORD);
      expect(await body(tab)).toContain(note);
      expect(await tab.getByRole('link').allInnerTexts()).toEqual(['Go to the start page']);
    });
  });

  test('a fragment survives a login, with a reload and a wrong password on the way', async () => {
    const [tab, address] = [await openTab(), `${site}/app?x=1#/orders/42?tab=a%20b&c=+`];
    await tab.goto(address);
    await tab.reload();
    await signIn(tab, 'ada', 'not the password');
    await signIn(tab, 'ada', PASSWORD);
    expect(tab.url()).toBe(address);
  });

  test('the 401 page leads through the login to the same address', async () => {
    const tab = await openTab();
    await tab.goto(`${site}/api?x=1#top`);
    await go(tab, 'Sign in');
    await signIn(tab, 'ada', PASSWORD);
    expect([await heading(tab), tab.url()]).toEqual(['/api?x=1 as ada', `${site}/api?x=1#top`]);
  });

  test('"No access" says who is signed in, and lets someone else sign in', async () => {
    const tab = await visit(await openTab(), 'ada', '/staff?x=1');
    expect(await body(tab)).toContain('You are signed in as ada.');
    await press(tab, 'Sign in as someone else');
    await signIn(tab, bob, PASSWORD);
    expect(await heading(tab)).toBe(`/staff?x=1 as ${bob}`);
  });

  test("that works for a provider's user too, and keeps the fragment", async () => {
    company.people.set('guest', { preferred_username: 'guest' });
    company.people.set('clerk', { preferred_username: 'clerk', groups: ['staff'] });
    const [tab, address] = [await openTab(), `${site}/staff?x=1#/orders/42`];
    async function comeAs(person: string): Promise<void> {
      await leaveThrough(tab.getByText('Corp'));
      expect(await heading(tab)).toBe('Company');
      await tab.fill('[name=person]', person);
      await leaveBy(tab, () => tab.keyboard.press('Enter'));
    }
    await tab.goto(address);
    await comeAs('guest');
    expect(await body(tab)).toContain('You are signed in as guest.');
    await press(tab, 'Sign in as someone else');
    await comeAs('clerk');
    await expect.poll(async () => [await heading(tab), tab.url()]).toEqual(['/staff?x=1 as clerk', address]);
  });

  test('"You are signed out" leads to a login, and its reload ends no later session', async () => {
    const tab = await visit(await openTab(), 'ada');
    const old = await secondTab(tab, '/.ballast/logout');
    await go(tab, 'Leave');
    await go(tab, 'Sign in again');
    await signIn(tab, bob, PASSWORD);
    await old.reload();
    await tab.reload();
    expect([await heading(old), await heading(tab)]).toEqual(['Sign out?', `/ as ${bob}`]);
  });

  describe('with a login session and no cookie of the gateway', () => {
    async function withoutCookie(): Promise<Page> {
      const tab = await visit(await openTab(), 'ada');
      await tab.context().clearCookies({ domain: 'localhost' });
      return tab;
    }

    test('signing out ends that session', async () => {
      const tab = await withoutCookie();
      await go(tab, 'Leave');
      expect(await heading(tab)).toBe('You are signed out');
      await tab.goto(site);
      expect(await heading(tab)).toBe('Sign in');
    });

    test("another site's link to identity, with the gateway's proof, only asks", async () => {
      const { location = '' } = (await send(`${urls.gateway}/.ballast/logout`, { headers: { accept: 'text/html' } }))
        .headers;
      const tab = await withoutCookie();
      await tab.evaluate((url) => document.querySelector('a')?.setAttribute('href', url), location);
      await go(tab, 'Leave');
      expect(await heading(tab)).toBe('Sign out?');
      expect((await send(location.replace('signed-out', 'elsewhere'))).status).toBe(400);
    });
  });
});
