import { beforeAll, expect, test } from 'vitest';
import { PASSWORD, realmWith } from '../gateway/fixture.js';
import { heading, leaveThrough, openTab, signIn } from '../support/chromium.js';
import { serve } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';

describeWith(['chromium'], 'in Chromium', () => {
  let gateway: string;
  const on = (host: string) => gateway.replace('127.0.0.1', `${host}.acme.localhost`);

  beforeAll(async () => {
    const upstream = await serve((request, response) => {
      const { method, url, headers } = request;
      response.writeHead(200, { 'content-type': 'text/html', 'cache-control': 'no-store' }).end(`
        <h1>${method} ${url} as ${headers['x-user-username'] ?? 'nobody'}</h1>
        <a href="/.ballast/logout">Leave</a>`);
    });
    const realms = { acme: realmWith() };
    const ballast = await startInProcess({ realms });
    gateway = ballast.urls.gateway;
    await ballast.reconfigure({
      realms,
      gateway: {
        origins: [gateway, on('*')],
        cookie: { domain: 'acme.localhost' },
        defaults: { upstream, realm: 'acme', account: ['username'], whenSignedOut: 'redirect' },
        routes: [{ path: '/' }, { path: '/open', auth: 'optional' }],
      },
    });
  });

  test('one login spans the subdomains of cookie.domain, and so does the logout', async () => {
    const tab = await openTab();
    const visit = (origin: string) => tab.goto(`${origin}/open`).then(() => heading(tab));
    await tab.goto(on('shop'));
    await signIn(tab, 'ada', PASSWORD);
    expect(await visit(gateway)).toBe('GET /open as nobody');
    expect(await visit(on('wiki'))).toBe('GET /open as ada');
    await leaveThrough(tab.getByText('Leave'));
    expect(await visit(on('shop'))).toBe('GET /open as nobody');
    await tab.goto(on('shop'));
    expect(await tab.getByLabel('Password').count()).toBe(1);
  });
});
