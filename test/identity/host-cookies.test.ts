import { beforeAll, expect, test } from 'vitest';
import { createAuthority } from '../support/certificates.js';
import { heading, openTab, press, signIn } from '../support/chromium.js';
import { send } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { reservePort } from '../support/ports.js';
import { PASSWORD, usersNamed } from './acme.js';

const users = usersNamed('ada', 'mallory');

test("a browser keeps the cookies of 24 realms, so that a proxy's limit on headers is never met", async () => {
  const { urls } = await startInProcess({ realms: { acme: { publicUrl: 'https://login.acme.test' } } });
  const held = Array.from({ length: 25 }, (_, index) => `__Host-ballast_sso~${String(index).padStart(12, '0')}=x`);
  const headers = { cookie: ['__Host-ballast_session_acme=gateway', ...held].join('; '), accept: 'text/html' };
  const reply = await send(`${urls.identity}/realms/acme/account?ui_locales=de`, { headers });
  const deleted = reply.headers['set-cookie'].filter((cookie) => cookie.includes('Max-Age=0'));
  expect(deleted.map((cookie) => `${cookie.split('=')[0]}=x`)).toEqual(held.slice(0, 2));
});

describeWith(['chromium'], "identity's cookies over HTTPS", () => {
  let ballast: InProcess;
  let origin: string;
  let unprefixed: string;

  beforeAll(async () => {
    // The session that a browser had before the prefix came.
    const plain = await startInProcess({ realms: { acme: { users }, globex: { users } } });
    const browser = new PlainBrowser([plain.urls.identity]);
    await browser.signIn(`${plain.urls.identity}/realms/acme/account`, 'ada', PASSWORD);
    unprefixed = [...browser.cookies.values()].find(({ name }) => name === 'ballast_sso').value;
    await plain.stop();

    const port = await reservePort();
    origin = `https://login.acme.localhost:${port}`;
    const listen = { identity: { address: `127.0.0.1:${port}`, tls: createAuthority().issue() } };
    const dataDir = `${plain.installation.folder}/data`;
    ballast = await startInProcess(
      { publicUrl: origin, listen, dataDir, realms: { acme: { users }, globex: { users } } },
      'identity',
    );
    return () => ballast.stop();
  });

  const account = (realm = 'acme') => `${origin}/realms/${realm}/account`;
  const newTab = () => openTab({ ignoreHTTPSErrors: true });

  test("all have the prefix, each realm has its own session, and a sibling host's copy signs nobody in", async () => {
    const mallory = await newTab();
    for (const realm of ['acme', 'globex']) {
      await mallory.goto(`${account(realm)}?ui_locales=en`);
      await signIn(mallory, 'mallory', PASSWORD);
    }
    await press(mallory, 'Sign out everywhere else');
    await mallory.goto(account());
    expect(await heading(mallory)).toBe('Your account');
    const cookies = await mallory.context().cookies();
    expect(cookies.filter(({ name }) => !name.startsWith('__Host-'))).toEqual([]);

    const victim = await newTab();
    await victim.goto(origin.replace('login.', 'evil.'));
    await victim.evaluate((cookies) => {
      for (const { name, value } of cookies) {
        for (const planted of [name, name.replace(/^__Host-|~.*/g, '')]) {
          // biome-ignore lint/suspicious/noDocumentCookie: This is how a page plants one.
          document.cookie = `${planted}=${value}; Domain=acme.localhost; Path=/; Secure`;
        }
      }
    }, cookies.toReversed());
    // Chromium stores a page's cookie some time after the assignment returns.
    await expect.poll(async () => (await victim.context().cookies()).map(({ name }) => name)).toContain('ballast_sso');
    await victim.goto(account());
    expect(await heading(victim)).toBe('Sign in');
  });

  test('a session from before the prefix goes on, under the new name', async () => {
    const tab = await newTab();
    const cookie = { name: 'ballast_sso', value: unprefixed, domain: 'login.acme.localhost', path: '/realms/acme/' };
    await tab.context().addCookies([{ ...cookie, secure: true, httpOnly: true, sameSite: 'None' }]);
    await tab.goto(account());
    expect(await tab.locator('main').innerText()).toContain('ada');
    expect((await tab.context().cookies()).filter(({ name }) => !name.startsWith('__Host-'))).toEqual([]);
    await tab.reload();
    await press(tab, 'Sign out everywhere else');
    expect(await heading(tab)).toBe('Your account');
  });
});
