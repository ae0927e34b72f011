import { expect, test } from 'vitest';
import { readEmailLink } from '../../src/realms/mailing/email-links.js';
import { LANGUAGES } from '../../src/wording/languages.js';
import { Translator } from '../../src/wording/translator.js';
import { MailServer } from '../support/mail-server.js';
import { ADA, FROM, startMailing } from './fixture.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const { say } = new Translator('en');

async function setUp(acme: object = {}, mail: object = {}) {
  const server = await MailServer.start();
  const realms = { acme: { displayName: 'Acme', ...acme } };
  return { server, ...(await startMailing({ url: server.url, ...mail }, { realms })) };
}

test('a reset has a greeting, a working link in both parts, and its expiry', async () => {
  const { server, write, realms } = await setUp({}, { replyTo: 'help@acme.test' });
  await write('acme', { purpose: 'reset', name: 'Ada' });
  const mail = await server.next(ADA);
  expect(mail).toMatchObject({ from: FROM, subject: 'Reset your Acme password', attachments: [] });
  expect(mail.headers).toMatchObject({
    from: `Acme <${FROM}>`,
    to: ADA,
    'reply-to': 'help@acme.test',
    'auto-submitted': 'auto-generated',
    'message-id': expect.stringMatching(/^<\w+@acme\.test>$/),
  });
  for (const part of [mail.text, mail.html]) {
    expect(part).toMatch(/Hello Ada,.*your account ada\..*Choose a new password.*30 minutes.*ignore/s);
  }
  expect(mail.html.split(`href="${mail.link.replace('&', '&amp;')}"`)).toHaveLength(3);
  const key = new URL(mail.link).searchParams.get('key') as string;
  expect(readEmailLink(await realms.get('acme'), key)).toMatchObject({ purpose: 'reset', address: ADA });
});

test.each([
  [{ topic: 'passwordChanged' }, false, ['mail.notYou']],
  [{ topic: 'accountDeleted' }, false, ['mail.tellAdmin']],
  [{ purpose: 'invite' }, true, []],
  [{ topic: 'addressTaken' }, false, ['mail.ignore']],
  [{ topic: 'addressTaken', purpose: 'reset' }, true, ['mail.ignore']],
] as const)('%o has a link: %s, and ends with %o', async (draft, hasLink, footers) => {
  const { server, write } = await setUp();
  await write('acme', draft);
  const { text, html, link } = await server.next(ADA);
  expect([link !== '', html.includes('href'), text.includes('works once')]).toEqual([hasLink, hasLink, hasLink]);
  expect(
    (['mail.ignore', 'mail.notYou', 'mail.tellAdmin'] as const).filter((footer) => text.includes(say(footer))),
  ).toEqual(footers);
});

test("mail comes in each language, with the realm's logo, colour and wording", async () => {
  const wording = { de: { 'mail.reset.text': 'Grüße <aus> {realm}, {username}' } };
  const look = { logo: `data:image/png;base64,${PNG}`, accent: '#ffd400', wording };
  const { server, write } = await setUp({ look });
  await write('acme', ...LANGUAGES.map((language) => ({ purpose: 'reset', language, to: `${language}@x.test` })));
  for (const language of LANGUAGES) {
    const { subject, text, html, link, attachments } = await server.next(`${language}@x.test`);
    expect(subject).toBe(new Translator(language, 'Acme').say('mail.reset.subject'));
    expect(link).toContain(`ui_locales=${language}`);
    expect(html).toMatch(
      new RegExp(`<html lang="${language}".*src="cid:logo@ballast".*background:#ffd400.*color:#000`),
    );
    expect(attachments).toMatchObject([{ contentId: '<logo@ballast>', mimeType: 'image/png', disposition: 'inline' }]);
    expect([text.includes('Grüße <aus> Acme, ada'), html.includes('<aus>')]).toEqual([language === 'de', false]);
  }
});

test('an SVG logo gives way to the name', async () => {
  const { server, write } = await setUp({ look: { logo: `data:image/svg+xml;base64,${btoa('<svg/>')}` } });
  await write('acme', {});
  const { html, attachments } = await server.next(ADA);
  expect([html.includes('<img'), html.includes('>Acme<'), attachments]).toEqual([false, true, []]);
});

test('markup and line breaks in names stay text', async () => {
  const displayName = '"A" <b@evil.test>, <i>';
  const wording = { en: { 'mail.reset.subject': '{realm}\nX-Own: 1' } };
  const { server, write } = await setUp({ displayName, look: { wording } });
  const name = '<script>x</script>\r\nBcc: eve@evil.test\r\n.\r\n';
  await write('acme', { purpose: 'reset', name, values: { username: name } });
  const { text, html, headers, subject, from } = await server.next(ADA);
  expect(text).toContain('Hello <script>x</script> Bcc: eve@evil.test . ,');
  expect(html).toContain('Hello &lt;script>');
  expect(html).not.toMatch(/<(script|i>|b@)/);
  expect(subject).toContain(`${displayName} X-Own: 1`);
  expect([from, headers.from]).toEqual([FROM, `"\\"A\\" <b@evil.test>, <i>" <${FROM}>`]);
  expect([headers.bcc, headers['x-own']]).toEqual([undefined, undefined]);
});

test('an odd address never becomes another recipient, and an unusual one arrives', async () => {
  const { server, write, jobs } = await setUp();
  const odd = ['a,b@x.test', '"x"<a@b.test>', '"a"@x.test', 'a@x.test,b', 'g:a@x.test;', 'a(b)@x.test', 'a@ｘ.test'];
  const unusual = ["o'neil+tag@x.test", 'zoë@x.test', 'a@bücher.test'];
  await write('acme', ...[...odd, ...unusual].map((to) => ({ to })));
  for (const to of unusual) await server.next(to);
  await expect.poll(() => jobs('dead')).toHaveLength(odd.length);
  expect(server.received).toHaveLength(unusual.length);
});
