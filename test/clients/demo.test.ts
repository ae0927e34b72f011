import { exec } from 'node:child_process';
import { readFileSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { metric } from '../delegation/tenant.js';
import { postOffice } from '../mail/fixture.js';
import { go, heading, openTab, press, signIn } from '../support/chromium.js';
import { temporaryFolder } from '../support/cleanup.js';
import { BALLAST, Installation } from '../support/command.js';
import { send, serveEcho } from '../support/http.js';
import { describeWith } from '../support/needs.js';
import { Program } from '../support/processes.js';

const GREETING = 'Hello, Demo User';
const OWN_PORTS = ['demo', '--config', 'ballast.yaml'];

/** As on a newcomer's machine, no secret is set. */
const newInstallation = () => Installation.create({}, {});

/** Waits for the demo's instructions, and reads them as a person would. */
async function instructionsOf(program: Program) {
  await program.until('the demo is ready', () => program.output.includes('Ctrl+C'));
  const printed = (pattern: RegExp) => program.output.match(pattern)?.[1] as string;
  return {
    program,
    address: printed(/Open +(\S+)/),
    username: printed(/Username +(\S+)/),
    password: printed(/Password +(\S+)/),
    account: printed(/Account +(\S+)/),
    console: printed(/Console +(\S+)/),
    operator: printed(/as "(.+)"/),
    mailbox: printed(/Mailbox +(\S+)/),
    isolation: printed(/go to\s+(\S+)/),
    revoke: printed(/^ +(.* revoke .*)$/m),
  };
}

async function signedInTab({ address, username, password }, path = '') {
  const tab = await openTab();
  await tab.goto(address + path);
  await signIn(tab, username, password);
  return tab;
}

async function paste(command: string, { folder }: Installation) {
  return (await promisify(exec)(command, { cwd: folder, env: { PATH: process.env.PATH } })).stdout;
}

describeWith(['chromium'], 'ballast demo in Chromium', () => {
  test('the sample app sends you to sign in, greets you by name and signs you out', async () => {
    const installation = await newInstallation();
    const demo = await instructionsOf(installation.spawn(OWN_PORTS));
    expect(demo.address).toBe(installation.urls.gateway);
    const tab = await openTab();
    await tab.goto(demo.address);
    expect(await tab.title()).toBe('Sign in · Ballast demo');

    await signIn(tab, demo.username, demo.password);
    expect(tab.url()).toBe(`${demo.address}/`);
    expect(await heading(tab)).toBe(GREETING);
    expect(await tab.getByRole('definition').allInnerTexts()).toEqual(
      expect.arrayContaining(['demo', 'Demo User', 'demo@example.com', 'staff']),
    );

    await press(tab, 'Sign out');
    expect(await heading(tab)).toBe('Sign in');
    await tab.goto(demo.address);
    expect(await heading(tab)).toBe('Sign in');

    await tab.goto(demo.console);
    await press(tab, 'Sign in');
    await signIn(tab, demo.operator, demo.password);
    expect(await heading(tab)).toBe('Overview');
  });

  test('the printed command, pasted into a shell, locks you out on the next request', async () => {
    const installation = await newInstallation();
    const file = "Ada's demo.yaml";
    renameSync(installation.file, join(installation.folder, file));
    const demo = await instructionsOf(installation.spawn(['demo', '--config', file]));
    const tab = await signedInTab(demo);
    expect(await heading(tab)).toBe(GREETING);

    expect(await paste(demo.revoke, installation)).toBe('Ended every session of demo in demo.\n');
    await tab.reload();
    expect(await heading(tab)).toBe('Sign in');
    await signIn(tab, demo.username, demo.password);
    expect(await heading(tab)).toBe(GREETING);
  });

  test('kill -9 and a restart sign nobody out', async () => {
    const installation = await newInstallation();
    const first = await instructionsOf(installation.spawn(OWN_PORTS));
    const tab = await signedInTab(first);

    await first.program.stop('SIGKILL');
    const second = await instructionsOf(installation.spawn(OWN_PORTS));
    expect(second.password).toBe(first.password);
    await tab.reload();
    expect(await heading(tab)).toBe(GREETING);

    // Without the gateway's cookie, only a session that identity still knows lets the browser in.
    await tab.context().clearCookies({ name: 'ballast_session_demo' });
    expect((await tab.reload())?.request().redirectedFrom()?.url()).toContain('/.ballast/callback');
    expect(await heading(tab)).toBe(GREETING);
  });

  // The slow tenant's burst takes six seconds, in which the next two tests run.
  test.concurrent('without JavaScript, one tenant is made slow, and a burst signs in to both', async ({ expect }) => {
    const demo = await instructionsOf((await newInstallation()).spawn(OWN_PORTS));
    const tab = await openTab({ javaScriptEnabled: false });
    await tab.goto(demo.isolation);
    await press(tab, "Make Globex's server slow");
    await press(tab, 'Send 30 logins to each');
    // The page reloads by itself until the last login has ended.
    await tab.getByRole('button', { name: 'Send 30 logins to each' }).waitFor();
    await tab.waitForLoadState();
    const shown = (name: string) => tab.getByRole('region', { name }).innerText();
    expect(await shown('Globex')).toMatch(/slow server.*30 of 30.*0 in flight, 0 queued/s);
    expect(await shown('Initech')).toMatch(/quick server.*30 of 30/s);

    await press(tab, "Make Globex's server quick");
    await go(tab, 'sign in to Globex');
    await signIn(tab, 'anyone', 'not the password');
    expect(await tab.getByRole('alert').innerText()).toContain('Wrong username or password');
    await signIn(tab, 'anyone', demo.password);
    expect(await tab.getByRole('status').innerText()).toContain("Globex's server accepted you.");
  });

  test.concurrent('--upstream puts your own app behind the login', async ({ expect }) => {
    const installation = await newInstallation();
    const demo = await instructionsOf(installation.spawn([...OWN_PORTS, '--upstream', await serveEcho()]));
    const tab = await signedInTab(demo, '/orders?page=2');
    const { url, headers } = JSON.parse(await tab.locator('pre').innerText());
    expect(url).toBe('/orders?page=2');
    expect(headers).toMatchObject({ 'x-user-name': 'Demo User', 'x-user-roles': 'staff' });
    expect(headers.cookie).toBeUndefined();
  });

  test.concurrent('a first run writes its own file, and a second demo beside it finds other ports', async ({
    expect,
  }) => {
    const [installation, neighbour] = [await newInstallation(), await newInstallation()];
    const demo = await instructionsOf(installation.spawn(['demo']));
    const other = await instructionsOf(neighbour.spawn(['demo']));
    expect(other.address).not.toBe(demo.address);
    expect(other.password).not.toBe(demo.password);

    const written = join(installation.folder, '.demo');
    expect(readFileSync(join(written, 'ballast.yaml'), 'utf8')).toContain(`gateway: ${new URL(demo.address).host}`);
    expect(statSync(join(written, 'data/demo-password')).mode & 0o777).toBe(0o600);
    expect(await heading(await signedInTab(demo))).toBe(GREETING);
    expect(await heading(await signedInTab(other))).toBe(GREETING);
    expect(await paste(demo.revoke, installation)).toBe('Ended every session of demo in demo.\n');
  });
});

test('an installed demo prints the command by its short name, and Ctrl+C stops it cleanly', async () => {
  const installation = await newInstallation();
  const bin = temporaryFolder();
  symlinkSync(BALLAST, join(bin, 'ballast'));
  const options = { cwd: installation.folder, env: { PATH: bin } };
  const demo = await instructionsOf(new Program(process.execPath, [join(bin, 'ballast'), ...OWN_PORTS], options));
  expect(demo.revoke).toBe('ballast revoke --config ballast.yaml --realm demo --user demo');
  expect((await send(demo.address)).status).toBe(401);

  await demo.program.stop('SIGINT');
  expect(demo.program.child.exitCode).toBe(0);
});

test('the demo has a host name for passkeys, and its mail reaches the printed mailbox', async () => {
  const installation = await newInstallation();
  const { account, mailbox } = await instructionsOf(installation.spawn(OWN_PORTS));
  const issuer = `http://localhost:${new URL(installation.urls.identity).port}/realms/demo`;
  expect(account).toBe(`${issuer}/account`);
  await (await postOffice(installation)).write('demo', { purpose: 'register' });
  await expect.poll(async () => (await send(mailbox)).text).toContain(`href="${issuer}/login-actions/action-token?`);
});

test('the isolation page sends one burst at a time, for no other site, and stops cleanly during one', async () => {
  const installation = await newInstallation();
  const { isolation, program } = await instructionsOf(installation.spawn(OWN_PORTS));
  const post = async (path: string, headers = {}) => (await send(isolation + path, { method: 'POST', headers })).status;
  expect(await post('burst', { origin: 'https://other.test' })).toBe(403);
  expect([await post('slow'), await post('burst'), await post('burst')]).toEqual([303, 303, 303]);
  const page = async () => (await send(isolation)).text;
  await expect.poll(page).toMatch(/Globex.*10 in flight, [1-9]\d* queued.*Initech/);
  await expect.poll(page).toMatch(/Initech.*30 of 30/);
  expect(await metric(installation, 'calls_total', { realm: 'demo-initech' })).toBe(30);

  await program.stop('SIGINT');
  expect(program.child.exitCode).toBe(0);
  expect(program.output).toMatch(/Stop with Ctrl\+C\.\n$/);
});

test.each(['localhost:3000', 'ftp://localhost', 'http://localhost:3000/app'])(
  '--upstream %s is bad usage',
  async (upstream) => {
    const { code, stderr } = await (await newInstallation()).run([...OWN_PORTS, '--upstream', upstream]);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(/^--upstream must .*\n$/) });
  },
);
