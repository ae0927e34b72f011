import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { blocksOf, read, sectionOf } from '../docs/pages.js';
import { createAuthority, type KeyPair } from '../support/certificates.js';
import { openCachingChromium } from '../support/chromium.js';
import { Installation, SECRETS } from '../support/command.js';
import { openFirefox } from '../support/firefox.js';
import { serve } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import type { RemoteTab } from '../support/remote-tab.js';
import { PASSWORD } from './fixture.js';

const LONG_AGO = 'Mon, 01 Jan 2001 00:00:00 GMT';
const PAGES = ['/inbox', '/report'];

/** A service that has never heard of caches. All but `/inbox` have a date, by which it answers any caller's revalidation. */
async function serveNaively() {
  const confirmed: string[] = [];
  const url = await serve(({ url = '', headers }, response) => {
    const user = String(headers['x-user-email']).split('@')[0];
    if (headers['if-modified-since'] === LONG_AGO) {
      confirmed.push(url);
      return void response.writeHead(304).end();
    }
    if (url !== '/inbox') response.setHeader('last-modified', LONG_AGO);
    if (url === '/me.js') response.setHeader('content-type', 'text/javascript').end(`window.scriptOf = '${user}'`);
    else
      response.setHeader('content-type', 'text/html').end(`<script src="/me.js"></script><h1>${url} of ${user}</h1>`);
  });
  return { url, confirmed };
}

/** The README's file, with other ports and a second user. */
async function startExample(tls: KeyPair | undefined) {
  const service = await serveNaively();
  const [file] = blocksOf(sectionOf(read('README.md'), 'Protect your own service'), 'yaml');
  const config = parse(file.replace('http://127.0.0.1:3000', service.url));
  config.realms.main.users.push({ username: 'bob', email: 'bob@example.com', password: PASSWORD });
  const installation = await Installation.create(config, { ...SECRETS, ADA_PASSWORD: PASSWORD });
  const listeners = Object.entries(installation.urls).map(([name, url]) => [name, { address: new URL(url).host, tls }]);
  installation.configure({ ...config, listen: Object.fromEntries(listeners) });
  await installation.start();
  return { ...service, site: installation.urls.gateway.replace('http', tls ? 'https' : 'http') };
}

describe("the README's example", () => {
  let tls: KeyPair;
  let examples: Record<string, Awaited<ReturnType<typeof startExample>>>;

  beforeAll(async () => {
    tls = createAuthority().issue();
    const [http, https] = await Promise.all([startExample(undefined), startExample(tls)]);
    examples = { http, https };
  });

  const BROWSERS = [
    ['chromium', () => openCachingChromium(tls.cert)],
    ['firefox-esr', openFirefox],
  ] as const;

  for (const [part, openBrowser] of BROWSERS) {
    describeWith([part], `in ${part}`, () => {
      let tab: RemoteTab;

      beforeAll(async () => {
        tab = await openBrowser();
      });

      test.each(['http', 'https'])('over %s, neither Back nor the next user shows a private page', async (scheme) => {
        const { site, confirmed } = examples[scheme];
        confirmed.splice(0);
        expect(await tab.open(site)).toBe('Sign in');
        expect(await tab.signIn('ada', PASSWORD)).toBe('/ of ada');
        for (const page of PAGES) expect(await tab.open(site + page)).toBe(`${page} of ada`);
        // The browser's cache is at work, and static files still profit from it.
        expect(confirmed).toContain('/me.js');

        expect(await tab.open(`${site}/.ballast/logout`)).toBe('You are signed out');
        for (const _ of PAGES) expect(await tab.leaveBy('history.back()')).toBe('Sign in');

        await tab.signIn('bob', PASSWORD);
        for (const page of PAGES) {
          expect(await tab.open(site + page)).toBe(`${page} of bob`);
          expect(await tab.evaluate('scriptOf')).toBe('bob');
        }
        await tab.open(`${site}/.ballast/logout`);
      });
    });
  }
});
