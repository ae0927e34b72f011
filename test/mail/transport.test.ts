import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { mailSchema, smtpAddress } from '../../src/config/mail.js';
import { send } from '../../src/mail/smtp.js';
import { PermanentError } from '../../src/store/jobs/job-type.js';
import { createAuthority } from '../support/certificates.js';
import { Installation } from '../support/command.js';
import { startInProcess } from '../support/in-process.js';
import { MailServer, refusal } from '../support/mail-server.js';
import { ADA, FROM, rawServer, startMailing } from './fixture.js';

const PASSWORD = 'p@ss/w#rd?%zz ü';
const MESSAGE = { from: FROM, to: ADA, raw: Buffer.from('Subject: Hello\r\n\r\nHello\r\n') };
const authority = createAuthority();
const tls = { ca: readFileSync(authority.ca, 'utf8') };

function certificate(names?: string) {
  const { cert, key } = authority.issue(names);
  return { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
}

/** Repeats a wrong password, as a careless server might. */
function onAuth({ username, password }, _session, done): void {
  if (username === 'me@acme' && password === PASSWORD) done(null, { user: username });
  else done(new Error(`${password} is wrong`));
}

function attempt(settings: object, deadlines?: Parameters<typeof send>[3]): Promise<string> {
  return send(mailSchema.parse({ from: FROM, ...settings }), MESSAGE, new AbortController().signal, deadlines).then(
    () => 'sent',
    (error) => `${error instanceof PermanentError ? 'dead' : 'retry'}: ${error.message}`,
  );
}

test.each([
  ['smtp://mail.test', {}, { port: 587, encryption: 'startTls' }],
  ['smtp://mail.test:25/', { allowPlaintext: true }, { port: 25, encryption: 'ifOffered' }],
  ['smtps://mail.test', { allowPlaintext: true }, { port: 465, encryption: 'tls' }],
  ['smtp://[::1]:25', {}, { host: '::1', encryption: 'ifOffered' }],
  ['smtp://localhost', { tls }, { encryption: 'startTls' }],
  ['smtp://a%40b:c%2F@mail.test', {}, { name: 'smtp://mail.test:587', login: { user: 'a@b', pass: 'c/' } }],
])('%s is read', (url, others, expected) => {
  expect(smtpAddress(mailSchema.parse({ url, from: FROM, ...others }))).toMatchObject(expected);
});

test.each([
  [{ url: 'mail.test' }, 'must start with smtp://'],
  [{ url: 'smtp://' }, 'must be a host'],
  [{ url: 'smtp://mail.test?ignoreTLS=true' }, 'no path or options'],
  ...['hunter2/x', '1/hunter2', 'hunter2#x', 'hunter2?x', 'hunter2%zz', 'hunter2 x'].map((password) => [
    { url: `smtp://me:${password}@mail.test` },
    'percent-encode',
  ]),
  [{ url: 'smtp://me@mail.test' }, 'needs both'],
  [{ url: 'smtp://me:hunter2@mail.test', password: 'hunter2' }, 'both in url and'],
  [{ url: 'smtp://mail.test', from: 'a,b@acme.test' }, 'plain address'],
])('%o is refused', (settings, message) => {
  const { error } = mailSchema.safeParse({ from: FROM, ...settings });
  expect(error?.message).toContain(message);
  expect(error?.message).not.toContain('hunter2');
});

test.each([false, true])('a login goes over verified TLS; from the first byte: %s', async (secure) => {
  const server = await MailServer.start({ ...certificate(), onAuth, secure });
  const inUrl = server.url.replace('//', `//me%40acme:${encodeURIComponent(PASSWORD)}@`);
  expect(await attempt({ url: inUrl, tls })).toBe('sent');
  expect(await attempt({ url: server.url, user: 'me@acme', password: PASSWORD, tls })).toBe('sent');
  expect(server.received).toHaveLength(2);
});

test('a TLS fault sends nothing, and is retried', async () => {
  const stranger = { ca: readFileSync(createAuthority().ca, 'utf8') };
  for (const [options, settings, fault] of [
    [{}, { tls }, /^retry: .*refused STARTTLS/],
    [certificate(), { tls: stranger }, /^retry: .*TLS failed/],
    [certificate('DNS:other.test'), { tls }, /^retry: .*TLS failed.*ALTNAME/],
    [{ ...certificate(), secure: true }, {}, /^retry: .*TLS failed/],
  ] as const) {
    const server = await MailServer.start(options);
    expect(await attempt({ url: server.url, ...settings })).toMatch(fault);
    expect(server.received).toEqual([]);
  }
});

test('a relay on loopback may have a certificate that nobody vouches for', async () => {
  const server = await MailServer.start({ ...certificate('DNS:other.test'), onAuth });
  expect(await attempt({ url: server.url, user: 'me@acme', password: PASSWORD })).toBe('sent');
});

test.each([
  ['onConnect', 554, 'Go away', 'retry'],
  ['onMailFrom', 550, 'Not yours', 'retry'],
  ['onRcptTo', 450, 'Greylisted', 'retry'],
  ['onRcptTo', 554, '5.7.1 Relay access denied', 'retry'],
  ['onRcptTo', 553, '5.7.1 Sender address rejected', 'retry'],
  ['onRcptTo', 530, 'Log in first', 'retry'],
  ['onRcptTo', 550, '5.1.1 User unknown in relay recipient table', 'dead'],
])('%s with %i %s: %s', async (hook, code, text, outcome) => {
  const server = await MailServer.start({ [hook]: (...args) => args.at(-1)(refusal(code, text)) });
  expect(await attempt({ url: server.url })).toMatch(new RegExp(`^${outcome}: .*${code} ${text}`));
});

test('a reply is quoted without the password or the key of a link', async () => {
  const server = await MailServer.start({ ...certificate(), onAuth });
  server.beforeAccepting = () =>
    Promise.reject(refusal(554, `${PASSWORD} sent http://x/login-actions/action-token?key=abc here`));
  expect(await attempt({ url: server.url, user: 'me@acme', password: PASSWORD })).toBe(
    `dead: ${server.url}: the server refused the message: 554 … sent http://x/login-actions/action-token?key=… here`,
  );
});

test('a server that hangs, hangs up or babbles is left', async () => {
  const silent = await rawServer();
  expect(await attempt({ url: silent.url }, { opening: 50, sending: 60_000 })).toMatch(/^retry: .*in time/);
  await expect.poll(() => silent.sockets.map(({ closed }) => closed)).toEqual([true]);

  const stuck = await MailServer.start();
  stuck.beforeAccepting = () => new Promise(() => {});
  expect(await attempt({ url: stuck.url }, { opening: 60_000, sending: 50 })).toMatch(/^retry: .*in time/);

  for (const words of ['', '220 Hello\r\n', 'HTTP/1.1 400\r\n', 'x'.repeat(100_000)]) {
    const { url } = await rawServer((socket) => socket.end(words));
    expect(await attempt({ url })).toMatch(/^retry: (?!.*in time)/);
  }
});

test('a wrong password is retried, and reaches no log, job or API', async () => {
  const server = await MailServer.start({ ...certificate(), onAuth });
  const mail = { url: server.url.replace('//', '//me:hunter2@'), from: FROM, tls };
  const { write, jobs, api, logLines } = await startMailing(mail, { realms: { acme: { mail } } });
  await write('acme', {});
  await expect.poll(() => jobs('retrying')).toMatchObject([{ lastError: expect.stringContaining('the login (535)') }]);
  const seen = [logLines, await jobs('retrying'), (await api('/realms')).json, (await api('/realms/acme')).json];
  expect(JSON.stringify(seen)).not.toContain('hunter2');
});

test('check --connect tries each mail server, and sends nothing', async () => {
  const server = await MailServer.start({ ...certificate(), onAuth });
  const mail = { url: server.url, from: FROM, user: 'me@acme', password: '${SMTP_PASSWORD}', tls };
  const realms = { acme: {}, globex: { mail: { ...mail, password: 'hunter2' } } };
  const installation = await Installation.create({ mail, realms });
  const { code, stdout } = await installation.run(['check', '--connect'], { SMTP_PASSWORD: PASSWORD });
  expect(stdout).toContain(
    `ok      *  ${server.url}\nFAILED  globex  ${server.url}  bind: the server refused the login`,
  );
  expect([code, server.received]).toEqual([1, []]);
});

test('check and start-up name the realms that need a mail server and have none', async () => {
  const accounts = { registration: true };
  const realms = { acme: { accounts }, own: { accounts, mail: { url: 'smtp://localhost', from: FROM } }, plain: {} };
  const { installation, logLines } = await startInProcess({ realms }, 'identity');
  expect(logLines.filter(({ msg }) => /mail server/.test(msg as string))).toMatchObject([{ realms: ['acme'] }]);
  const { code, stdout } = await installation.run(['check', '--json']);
  expect([code, JSON.parse(stdout).notes]).toEqual([0, [expect.stringMatching(/acme.accounts.registration.*mail/)]]);
});
