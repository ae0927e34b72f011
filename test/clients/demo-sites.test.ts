import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { expectAccessible, watchPolicy } from '../support/accessibility.js';
import { heading, leaveThrough, openTab, press, signIn } from '../support/chromium.js';
import { temporaryFolder } from '../support/cleanup.js';
import { Installation } from '../support/command.js';
import { send } from '../support/http.js';
import { describeWith } from '../support/needs.js';

const LINKED = 'The sites are linked.';
const CUT = 'The link is cut.';
const TWO_STARTS_ON_A_BUSY_MACHINE = 240_000;

async function startDemo(installation: Installation) {
  const program = installation.spawn(['demo', '--sites']);
  await program.until('the demo is ready', () => program.output.includes('Ctrl+C'));
  const printed = (pattern: RegExp) => program.output.match(pattern)?.[1] as string;
  return {
    program,
    page: printed(/Open +(\S+)/),
    password: printed(/Password +(\S+)/),
    east: printed(/Site east +(\S+)/),
    west: printed(/Site west +(\S+)/),
  };
}

/** The page reloads by itself until both sites have noticed. */
async function untilStatus(tab: Page, text: string) {
  await tab.getByRole('status').filter({ hasText: text }).waitFor({ timeout: 60_000 });
  await tab.waitForLoadState();
}

async function headingAt(tab: Page, url: string) {
  await tab.goto(url);
  return heading(tab);
}

async function rename(tab: Page, account: string, firstName: string) {
  await tab.goto(account);
  await leaveThrough(tab.locator('a[aria-describedby=name]'));
  await tab.getByLabel('First name').fill(firstName);
  await press(tab, 'Save');
}

describeWith(['chromium', 'postgresql'], 'ballast demo --sites in Chromium', () => {
  test(
    'the steps on its page work, no other origin can use its switch, and it survives kill -9',
    async () => {
      // As root, the servers' files go here, since their account may not enter the installation's folder.
      const TMPDIR = temporaryFolder();
      chmodSync(TMPDIR, 0o711);
      const installation = await Installation.create({}, { TMPDIR });
      const pidFile = (site: string) => join(installation.folder, '.demo/sites/postgres', site, 'postmaster.pid');
      const runningServers = () => ['east', 'west'].filter((site) => existsSync(pidFile(site)));
      const demo = await startDemo(installation);

      const [, , , port, sockets, address] = readFileSync(pidFile('east'), 'utf8').split('\n');
      expect({ sockets, address }).toEqual({ sockets: '', address: '127.0.0.1' });
      const stranger = new pg.Client(`postgres://ballast:wrong@127.0.0.1:${port}/postgres`);
      await expect(stranger.connect()).rejects.toThrow('password authentication failed');

      for (const headers of [
        { origin: 'https://other.test' },
        { origin: demo.east, 'sec-fetch-site': 'same-site', 'sec-fetch-mode': 'navigate' },
        { host: 'other.test', 'sec-fetch-site': 'same-origin' },
      ]) {
        expect((await send(`${demo.page}cut`, { method: 'POST', headers })).status).toBe(403);
      }
      expect((await send(`${demo.page}cut`)).status).toBe(404);

      const page = await openTab();
      await watchPolicy(page);
      await page.goto(demo.page);
      await untilStatus(page, LINKED);
      const shown = (name: string) => page.getByRole('region', { name }).innerText();
      const account = async (site: string) =>
        (await page.getByRole('link', { name: `Account at ${site}` }).getAttribute('href')) as string;
      expect(await shown('Site west')).toMatch(/streaming, in touch.*Lag.*\d s.*kB to send.*to merge/s);

      // One browser, and yet a login at each: the sites share no cookie.
      const tab = await openTab();
      for (const app of [demo.east, demo.west]) {
        await tab.goto(app);
        await signIn(tab, 'demo', demo.password);
        expect(await heading(tab)).toBe('Hello, Demo User');
      }

      await press(page, 'Cut the link');
      await untilStatus(page, CUT);
      expect(await shown('Site east')).toContain('down, out of touch');
      await expectAccessible(page, 'sites-cut');
      await rename(tab, await account('east'), 'Ada');
      await rename(tab, await account('west'), 'Grace');
      await press(tab, 'Sign out everywhere else');
      await expect.poll(() => headingAt(tab, demo.east)).toBe('Hello, Ada User');

      await press(page, 'Heal the link');
      await untilStatus(page, LINKED);
      expect(await shown('Conflicts')).toMatch(/both use “Grace”.*Grace.*west.*Ada.*east/s);
      await expectAccessible(page, 'sites-conflict');
      await expect.poll(() => headingAt(tab, demo.east)).toBe('Sign in');
      await press(page, "Keep east's");
      expect(await shown('Conflicts')).toContain('None.');
      await expect.poll(() => headingAt(tab, demo.west)).toBe('Hello, Ada User');

      await press(page, 'Cut the link');
      await demo.program.stop('SIGKILL');
      await expect.poll(runningServers).toEqual([]);
      const again = await startDemo(installation);
      expect(again.password).toBe(demo.password);
      expect(await headingAt(tab, again.west)).toBe('Hello, Ada User');

      await again.program.stop('SIGINT');
      expect(again.program.child.exitCode).toBe(0);
      expect(runningServers()).toEqual([]);
      for (const { program } of [demo, again]) expect(program.output).toMatch(/^Starting[^{]*Stop with Ctrl\+C\.\n$/);
    },
    TWO_STARTS_ON_A_BUSY_MACHINE,
  );
});
