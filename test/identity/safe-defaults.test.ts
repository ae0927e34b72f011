import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../src/config/values.js';
import { titleOf } from '../accounts/fixture.js';
import { answer, passwordServer } from '../delegation/tenant.js';
import { App, browserFor, CALLBACK, callbackFields } from '../support/app.js';
import { send } from '../support/http.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { alertOf, appsOf, CLIENTS, isLoginPage, PASSWORD, usersNamed } from './acme.js';

const LONG_SECRET = 's'.repeat(32);
const PLAIN = 'http://app.test/callback';
const LOOPBACK = 'http://127.0.0.1/callback';
const tokens = { algorithm: 'ES256' };
const users = usersNamed('ada');
const tenant = await passwordServer((response, asked) =>
  answer({ authenticated: JSON.parse(asked.body).password === PASSWORD })(response, asked),
);

const { urls, reconfigure } = await startInProcess({
  trustedProxies: ['127.0.0.1'],
  realms: {
    acme: {
      tokens,
      users,
      lockout: { perAddress: 2 },
      clients: {
        ...CLIENTS,
        cli: { grants: ['password'] },
        released: { redirectUris: [CALLBACK], requirePkce: false },
        exempt: { redirectUris: [CALLBACK], allowWithoutPkce: true },
        overruled: { redirectUris: [CALLBACK], allowWithoutPkce: true, requirePkce: true },
        robot: { secret: LONG_SECRET, grants: ['client_credentials'] },
      },
    },
    plain: { tokens, clients: { cli: { grants: ['password'] } }, delegate: { type: 'http', endpoints: [tenant.url] } },
    secure: {
      tokens,
      publicUrl: 'https://login.acme.test',
      clients: {
        plain: { redirectUris: [PLAIN, LOOPBACK] },
        excused: { redirectUris: [PLAIN], allowPlaintext: true },
        wiki: { saml: { acsUrls: [PLAIN], idpInitiatedName: 'wiki' } },
      },
    },
    ballast: { tokens, users },
  },
});
const { shop } = appsOf(urls);
const from = (address: string) => ({ 'x-forwarded-for': address });

describe('a public client without PKCE', () => {
  const NO_PKCE = { code_challenge: undefined, code_challenge_method: undefined };
  const exempt = new App(urls, 'acme', 'exempt');

  test.each(['mobile', 'released', 'overruled'])('is refused, as %s is', async (clientId) => {
    const reply = await browserFor(urls).open(new App(urls, 'acme', clientId).authorizationUrl(NO_PKCE));
    expect(callbackFields(reply).error).toBe('invalid_request');
  });

  test('gets tokens if it is exempt, and is still held to any PKCE that it uses', async () => {
    const browser = browserFor(urls);
    const bare = await browser.signIn(exempt.authorizationUrl(NO_PKCE), 'ada', PASSWORD);
    const outcome = async (asked: object, code_verifier?: string) => {
      const { status, json } = await exempt.redeem(await browser.open(exempt.authorizationUrl({ ...asked })), {
        code_verifier,
      });
      return json.error ?? status;
    };
    expect((await exempt.redeem(bare, { code_verifier: undefined })).status).toBe(200);
    expect(await outcome({}, exempt.verifier)).toBe(200);
    expect(await outcome({})).toBe('invalid_grant');
    expect(await outcome({}, 'w'.repeat(43))).toBe('invalid_grant');
    expect(await outcome(NO_PKCE, exempt.verifier)).toBe('invalid_grant');
    for (const half of [{ code_challenge_method: 'plain' }, { code_challenge: undefined }]) {
      expect(callbackFields(await browser.open(exempt.authorizationUrl(half))).error).toBe('invalid_request');
    }
  });
});

describe('guesses from one address', () => {
  const cli = new App(urls, 'acme', 'cli');
  const grant = async (address: string, username: string, password: string, app = cli) =>
    (await app.post('token', { grant_type: 'password', username, password }, from(address))).status;
  const spray = (address: string, count: number, app = cli) =>
    Promise.all(Array.from({ length: count }, (_, index) => grant(address, `${address}-${index}`, 'wrong', app)));

  test('are answered up to the limit, even in a burst, and then not for ten minutes', async () => {
    expect((await spray('2001:db8::1', 5)).sort()).toEqual([400, 400, 429, 429, 429]);
    expect(await grant('2001:db8::2', 'ada', PASSWORD)).toBe(429);
    const browser = browserFor(urls);
    const form = await browser.open(shop.authorizationUrl());
    const page = await browser.submit(form, { username: 'ada', password: PASSWORD }, from('2001:db8::1'));
    expect([page.status, alertOf(page)]).toEqual([429, expect.stringContaining('Too many')]);

    expect(await grant('2001:db8:1::1', 'ada', PASSWORD)).toBe(200);
    skipAhead(10 * MINUTE);
    expect(await grant('2001:db8::1', 'ada', PASSWORD)).toBe(200);
  });

  test("are not limited where the address may be everybody's", async () => {
    expect(await spray('10.0.0.1', 3)).toEqual([400, 400, 400]);
    expect(await spray('203.0.113.1', 3, shop)).toEqual([400, 400, 400]);
  });

  test('are limited to a hundred in a realm that sets no limit', async () => {
    const app = new App(urls, 'plain', 'cli');
    // Its server answers at once, so this costs no hashing.
    for (let round = 0; round < 10; round++) {
      const names = Array.from({ length: 10 }, (_, index) => `user-${round}-${index}`);
      const statuses = await Promise.all(names.map((name) => grant('203.0.113.5', name, 'wrong', app)));
      expect(new Set(statuses)).toEqual(new Set([400]));
    }
    expect(await grant('203.0.113.5', 'ada', PASSWORD, app)).toBe(429);
    expect(await grant('203.0.113.6', 'ada', PASSWORD, app)).toBe(200);
  });
});

describe("guesses at a client's secret", () => {
  const present = async (address: string, clientId: string, secret: string) =>
    (await new App(urls, 'acme', clientId, secret).post('token/introspect', { token: 'none' }, from(address))).status;
  async function guess(address: string, clientId: string, secretOf: (index: number) => string): Promise<number[]> {
    const seen = new Set<number>();
    for (let index = 0; index < 200; index++) seen.add(await present(address, clientId, secretOf(index)));
    return [...seen];
  }

  test('are limited, and keep out no client with a long one', async () => {
    expect(await guess('203.0.113.2', 'robot', String)).toEqual([401]);
    expect(await present('203.0.113.2', 'robot', 'one more')).toBe(429);
    expect(await present('203.0.113.2', 'robot', LONG_SECRET)).toBe(200);
  });

  test('keep out no client that replaces an outdated one, or that was at the address first', async () => {
    expect(await guess('203.0.113.3', 'shop', () => 'outdated')).toEqual([401]);
    expect(await present('203.0.113.3', 'shop', CLIENTS.shop.secret)).toBe(200);
    expect(await guess('203.0.113.3', 'shop', String)).toEqual([401]);
    expect(await present('203.0.113.3', 'shop', CLIENTS.shop.secret)).toBe(200);
  });
});

describe('an issuer on HTTPS', () => {
  const authorize = (clientId: string, address: string) =>
    send(new App(urls, 'secure', clientId, undefined, address).authorizationUrl());

  test('returns no code or assertion to plain HTTP, but for loopback and a client that allows it', async () => {
    const refused = { status: 400, text: expect.stringContaining('allowPlaintext') };
    expect(await authorize('plain', PLAIN)).toMatchObject(refused);
    expect(await send(`${urls.identity}/realms/secure/protocol/saml/clients/wiki`)).toMatchObject(refused);
    expect(isLoginPage(await authorize('plain', LOOPBACK))).toBe(true);
    expect(isLoginPage(await authorize('excused', PLAIN))).toBe(true);
  });

  test('tells browsers to use nothing else, as no other issuer does', async () => {
    expect((await authorize('plain', LOOPBACK)).headers['strict-transport-security']).toBe('max-age=31536000');
    expect((await send(shop.authorizationUrl())).headers['strict-transport-security']).toBeUndefined();
  });
});

test('operators need a second factor, though the file does not say so', async () => {
  const app = new App(urls, 'ballast', 'ballast-console', undefined, `${urls.management}/console/`);
  const page = await browserFor(urls).signIn(app.authorizationUrl(), 'ada', PASSWORD);
  expect(titleOf(page)).toMatch(/authenticator app/i);
});

test('a session that no browser would keep is refused, and starts no loop of logins', async () => {
  await reconfigure({
    realms: { wordy: { tokens, users, publicUrl: `${urls.identity}/${'long'.repeat(300)}` } },
    gateway: { routes: [{ path: '/', upstream: 'http://127.0.0.1:1', realm: 'wordy', whenSignedOut: 'redirect' }] },
  });
  const browser = browserFor(urls);
  await expect.poll(async () => isLoginPage(await browser.open(urls.gateway))).toBe(true);
  const page = await browser.signIn(urls.gateway, 'ada', PASSWORD);
  expect(page).toMatchObject({ status: 500, text: expect.stringContaining('too large for a cookie') });
});
