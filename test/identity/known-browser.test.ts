import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../src/config/values.js';
import { admin, browserFor, CALLBACK } from '../support/app.js';
import type { Reply } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import type { PlainBrowser } from '../support/plain-browser.js';
import { alertOf, appsOf, CLIENTS, PASSWORD, usersNamed } from './acme.js';

const users = usersNamed('hounded', 'office', 'neighbour', 'clumsy', 'robbed', 'told', 'early');
const realm = { lockout: { failures: 2, perAddress: 4 }, users, clients: CLIENTS };
const { urls } = await startInProcess({ trustedProxies: ['127.0.0.1'], realms: { acme: realm } });
const { shop } = appsOf(urls);

const isIn = (reply: Reply) => reply.headers.location?.startsWith(`${CALLBACK}?code=`) === true;

async function attempt(browser: PlainBrowser, username: string, password = PASSWORD, from = '10.0.0.1') {
  const page = await browser.open(shop.authorizationUrl({ prompt: 'login' }));
  return browser.submit(page, { username, password }, { 'x-forwarded-for': from });
}

async function knownTo(username: string): Promise<PlainBrowser> {
  const browser = browserFor(urls);
  await attempt(browser, username);
  return browser;
}

async function lockOut(username: string, browser = browserFor(urls)): Promise<Reply> {
  await attempt(browser, username, 'wrong');
  return attempt(browser, username, 'wrong');
}

async function onUser(username: string, method: string, path: string) {
  const [{ id }] = (await admin(urls, 'GET', `/realms/acme/users?username=${username}`)).json.items;
  return (await admin(urls, method, `/realms/acme/users/${id}${path}`)).json;
}

describe('a browser that has signed in to an account', () => {
  test('gets in while a stranger keeps it locked, even after all its sessions were ended', async () => {
    const [own, anothers] = [await knownTo('hounded'), await knownTo('neighbour')];
    await onUser('hounded', 'DELETE', '/sessions');
    await lockOut('hounded');
    expect(isIn(await attempt(own, 'hounded'))).toBe(true);
    expect(isIn(await attempt(anothers, 'hounded'))).toBe(false);
  });

  test("gets in from an address that has used up its guesses, but not to another's account", async () => {
    const own = await knownTo('office');
    for (const name of ['a', 'b', 'c', 'd']) await attempt(browserFor(urls), name, 'wrong', '203.0.113.9');
    expect((await attempt(browserFor(urls), 'office', PASSWORD, '203.0.113.9')).status).toBe(429);
    expect((await attempt(own, 'neighbour', PASSWORD, '203.0.113.9')).status).toBe(429);
    expect(isIn(await attempt(own, 'office', PASSWORD, '203.0.113.9'))).toBe(true);
  });

  test('has a count of its own, which an operator sees and forgives', async () => {
    const own = await knownTo('clumsy');
    await lockOut('clumsy', own);
    expect(isIn(await attempt(own, 'clumsy'))).toBe(false);
    expect(isIn(await attempt(browserFor(urls), 'clumsy'))).toBe(true);
    expect((await onUser('clumsy', 'GET', '/lockout')).lockedUntil).toEqual(expect.any(String));
    await onUser('clumsy', 'DELETE', '/lockout');
    expect(isIn(await attempt(own, 'clumsy'))).toBe(true);
  });

  test('shares one count with all others that a thief collected before the sessions were ended', async () => {
    const [first, second] = [await knownTo('robbed'), await knownTo('robbed')];
    await onUser('robbed', 'DELETE', '/sessions');
    await lockOut('robbed', first);
    expect(isIn(await attempt(second, 'robbed'))).toBe(false);
  });
});

test('a browser that has failed often is told to wait, whether or not the account exists, and no other is', async () => {
  const browser = browserFor(urls);
  const [known, unknown] = [await lockOut('told', browser), await lockOut('nobody')];
  expect(alertOf(known)).toContain('Wait up to 15 minutes');
  expect(alertOf(unknown)).toBe(alertOf(known));
  expect(alertOf(await attempt(browser, 'told'))).toBe(alertOf(known));
  expect(alertOf(await attempt(browserFor(urls), 'told'))).toMatch(/^Wrong username or password/);
});

test('limits that were reached while the clock was hours ahead last no longer for it, and go on limiting', async () => {
  const guessCode = () => browserFor(urls).open(`${shop.issuer}/device?user_code=BBBB-BBBB`);
  skipAhead(3 * HOUR);
  await lockOut('early');
  for (const name of ['a', 'b', 'c', 'd']) await attempt(browserFor(urls), name, 'wrong', '203.0.113.10');
  for (let guess = 0; guess < 10; guess++) await guessCode();
  expect((await guessCode()).status).toBe(429);
  skipAhead(-3 * HOUR);

  expect(await onUser('early', 'GET', '/lockout')).toEqual({ lockedUntil: null });
  expect((await guessCode()).status).toBe(400);
  await attempt(browserFor(urls), 'early', 'wrong');
  expect(isIn(await attempt(browserFor(urls), 'early'))).toBe(false);
  skipAhead(2 * MINUTE);
  expect(isIn(await attempt(browserFor(urls), 'early', PASSWORD, '203.0.113.10'))).toBe(true);
});
