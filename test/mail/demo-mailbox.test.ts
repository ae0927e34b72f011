import { createTransport } from 'nodemailer';
import { expect, onTestFinished, test } from 'vitest';
import { DemoMailbox } from '../../src/demo/mailbox.js';
import { go, heading, openTab } from '../support/chromium.js';
import { send } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { ADA, FROM, startMailing } from './fixture.js';

async function setUp() {
  const mailbox = await DemoMailbox.start();
  onTestFinished(() => mailbox.close());
  const deliver = (mail: object) => createTransport(mailbox.smtpUrl).sendMail({ from: FROM, to: ADA, ...mail });
  return { mailbox, deliver };
}

test('the mailbox keeps the newest 50, and refuses a huge mail', async () => {
  const { mailbox, deliver } = await setUp();
  await deliver({ subject: 'Oldest' });
  for (const _ of [1, 2]) await Promise.all(Array.from({ length: 25 }, () => deliver({ subject: 'Filler' })));
  await deliver({ subject: 'Newest' });
  await expect(deliver({ text: 'word '.repeat(200_000) })).rejects.toMatchObject({ responseCode: 552 });
  const { text } = await send(mailbox.url);
  expect(text.match(/Oldest|Filler|Newest/g)).toEqual(['Newest', ...Array(49).fill('Filler')]);
  expect((await send(`${mailbox.url}1`)).status).toBe(404);
});

test('the mailbox answers no other host name or site', async () => {
  const { mailbox } = await setUp();
  const status = async (headers: object) => (await send(mailbox.url, { headers })).status;
  expect(await status({ host: `other.test:${new URL(mailbox.url).port}` })).toBe(403);
  expect(await status({ origin: 'https://other.test' })).toBe(403);
  expect(await status({ 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'no-cors' })).toBe(403);
  expect(await status({ 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate' })).toBe(200);
});

describeWith(['chromium'], 'the mailbox in Chromium', () => {
  test('a mail shows up by itself, and its button leads to Ballast', async () => {
    const { mailbox } = await setUp();
    const { write, urls } = await startMailing({ url: mailbox.smtpUrl });
    const tab = await openTab();
    await tab.goto(mailbox.url);
    await write('acme', { purpose: 'reset', name: '<b>Ada</b>' });
    const link = await tab.getByRole('link', { name: 'Follow its link' }).getAttribute('href');
    expect(link).toContain(`${urls.identity}/realms/acme/login-actions/action-token?`);
    await go(tab, 'Reset your acme password');
    expect(await tab.locator('body').innerText()).toContain('Hello <b>Ada</b>,');
    const asked = tab.waitForRequest(link as string);
    await tab.getByRole('link', { name: 'Choose a new password' }).click();
    expect((await asked).isNavigationRequest()).toBe(true);
  });

  test("a mail's markup runs nothing", async () => {
    const { mailbox, deliver } = await setUp();
    const html = "<h1>Before</h1><script>document.querySelector('h1').textContent = 'After'</script>";
    await deliver({ subject: '<i>Hi</i>', html });
    const tab = await openTab();
    await tab.goto(mailbox.url);
    await go(tab, '<i>Hi</i>');
    expect(await heading(tab)).toBe('Before');
  });
});
