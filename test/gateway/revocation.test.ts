import fc from 'fast-check';
import { decodeJwt } from 'jose';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { RevocationList } from '../../src/gateway/state/revocation-list.js';
import type { AccessClaims } from '../../src/link/access-token.js';
import type { Revocation } from '../../src/link/contract.js';
import { admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { bearer, queryString, send, serveEcho } from '../support/http.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { accessToken, addUser, appOf, CLIENT, outcome, realmWith, signedInBrowser, startGateway } from './fixture.js';

let ballast: InProcess;
let urls: Urls;
let gateway: object;

const configure = (acme: object = {}) => ballast.reconfigure({ realms: { acme: realmWith(acme) }, gateway });

beforeAll(async () => {
  const route = { upstream: await serveEcho(), realm: 'acme', clients: ['shop'] };
  gateway = {
    routes: [
      { path: '/', ...route },
      { path: '/optional', ...route, auth: 'optional' },
    ],
  };
  ballast = await startInProcess({ realms: { acme: realmWith() }, gateway });
  ({ urls } = ballast);
});

/** A new user with a cookie and a token in one session, and a token in another. */
async function signInEverywhere() {
  const [user, app] = [await addUser(urls), appOf(urls)];
  const browser = await signedInBrowser(urls, user.username);
  const tokens = (await app.redeem(await browser.open(app.authorizationUrl()))).json;
  const credentials = {
    token: bearer(tokens.access_token),
    cookie: { cookie: browser.cookieHeader(urls.gateway) },
    otherSession: bearer(await accessToken(app, user.username)),
    otherUser: bearer(await accessToken(app)),
  };
  const refusedAt = async (url: string) => {
    const replies = await Promise.all(Object.values(credentials).map((headers) => send(url, { headers })));
    for (const { status } of replies) expect([200, 401]).toContain(status);
    return Object.keys(credentials).filter((_, index) => replies[index].status === 401);
  };
  return { user, app, browser, tokens, sid: decodeJwt(tokens.access_token).sid as string, refusedAt };
}

type Scene = Awaited<ReturnType<typeof signInEverywhere>>;

const SESSION = ['token', 'cookie'];
const USER = [...SESSION, 'otherSession'];

test.for<[string, string[], (scene: Scene) => Promise<unknown>]>([
  ['logout at the gateway', SESSION, ({ browser }) => browser.request(`${urls.gateway}/.ballast/logout`)],
  [
    'logout from an app',
    SESSION,
    ({ app, browser, tokens }) =>
      browser.request(`${app.endpoint('logout')}?${queryString({ id_token_hint: tokens.id_token })}`),
  ],
  [
    'logout by refresh token',
    SESSION,
    ({ app, tokens }) => app.post('logout', { refresh_token: tokens.refresh_token }),
  ],
  ['revoking the access token', ['token'], ({ app, tokens }) => app.post('revoke', { token: tokens.access_token })],
  ['revoking the refresh token', ['token'], ({ app, tokens }) => app.post('revoke', { token: tokens.refresh_token })],
  ['ending the session', SESSION, ({ user, sid }) => admin(urls, 'DELETE', `${user.path}/sessions/${sid}`)],
  ["ending the user's sessions", USER, ({ user }) => admin(urls, 'DELETE', `${user.path}/sessions`)],
  ['disabling the user', USER, ({ user }) => admin(urls, 'PATCH', user.path, { enabled: false })],
  ['deleting the user', USER, ({ user }) => admin(urls, 'DELETE', user.path)],
  ['a new password', USER, ({ user }) => admin(urls, 'PATCH', user.path, { password: 'another long password' })],
  [
    'disabling the client',
    ['token', 'otherSession', 'otherUser'],
    () => configure({ clients: { shop: { ...CLIENT, enabled: false } } }),
  ],
  ['disabling the realm', [...USER, 'otherUser'], () => configure({ enabled: false })],
])('%s refuses %j on the next request, and at a gateway that starts later', async ([, refused, revoke]) => {
  onTestFinished(() => configure());
  const scene = await signInEverywhere();
  expect(await scene.refusedAt(urls.gateway)).toEqual([]);
  await revoke(scene);
  expect(await scene.refusedAt(urls.gateway)).toEqual(refused);
  expect(await scene.refusedAt((await startGateway(urls.management, gateway)).urls.gateway)).toEqual(refused);
});

test('the command ends a whole realm, and a new login works', async () => {
  const { refusedAt, app } = await signInEverywhere();
  expect((await ballast.installation.run(['revoke', '--realm', 'acme', '--all'])).code).toBe(0);
  // The command is another process, which identity hears of through the journal.
  await expect.poll(() => refusedAt(urls.gateway)).toEqual([...USER, 'otherUser']);
  expect(await refusedAt((await startGateway(urls.management, gateway)).urls.gateway)).toEqual([...USER, 'otherUser']);
  expect(outcome(await send(urls.gateway, { headers: bearer(await accessToken(app)) }))).toBe(200);
});

test('enabling a user and a client again brings no token back, and new ones pass', async () => {
  const { user, app, refusedAt } = await signInEverywhere();
  for (const enabled of [false, true]) {
    await admin(urls, 'PATCH', user.path, { enabled });
    await configure({ clients: { shop: { ...CLIENT, enabled } } });
  }
  expect(await refusedAt(urls.gateway)).toEqual([...USER, 'otherUser']);
  expect(outcome(await send(urls.gateway, { headers: bearer(await accessToken(app, user.username)) }))).toBe(200);
});

test('while a realm is disabled, its users count as signed out and can sign out for good', async () => {
  const { browser, refusedAt } = await signInEverywhere();
  await configure({ enabled: false });
  const optional = await browser.request(`${urls.gateway}/optional`);
  const logout = await browser.open(`${urls.gateway}/.ballast/logout`);
  await configure();
  expect([optional.status, optional.json.headers['x-user-id'], logout.status]).toEqual([200, undefined, 200]);
  expect(await refusedAt(urls.gateway)).toEqual(SESSION);
});

describe('a revocation list', () => {
  const id = (subject: string) => fc.constantFrom(`${subject}1`, `${subject}2`, `${subject}3`);
  const epoch = fc.dictionary(fc.constantFrom('east', 'west'), fc.nat(3));
  const until = fc.integer({ min: 1, max: 9 });
  const revocation = fc.oneof(
    ...['session', 'grant', 'token'].map((subject) =>
      fc.record({ subject: fc.constant(subject), id: id(subject), until }),
    ),
    ...['user', 'client'].map((subject) => fc.record({ subject: fc.constant(subject), id: id('name'), epoch, until })),
  ) as fc.Arbitrary<Revocation>;
  const claims = fc.record({
    ...{ sid: fc.option(id('session'), { nil: undefined }), jti: id('token'), sub: id('name'), azp: id('name') },
    ballast: fc.option(fc.record({ grant: id('grant'), user: epoch, client: epoch }, { requiredKeys: [] }), {
      nil: undefined,
    }),
  }) as fc.Arbitrary<AccessClaims>;

  function ends(one: Revocation, { sid, jti, sub, azp, ballast: own }: AccessClaims): boolean {
    if (one.id !== { session: sid, grant: own?.grant, token: jti, user: sub, client: azp }[one.subject]) return false;
    return (
      !('epoch' in one) ||
      Object.entries(one.epoch).some(([writer, count]) => count > (own?.[one.subject]?.[writer] ?? 0))
    );
  }

  function listOf(revocations: Revocation[]): RevocationList {
    const list = new RevocationList();
    for (const one of revocations) list.add(one);
    return list;
  }

  test('covers a token if any one revocation does, in any order and with repeats', () => {
    fc.assert(
      fc.property(fc.array(revocation, { maxLength: 6 }), claims, (all, token) => {
        for (const order of [all, all.toReversed(), [...all, ...all]]) {
          expect(listOf(order).covers(token, {})).toBe(all.some((one) => ends(one, token)));
        }
      }),
    );
  });

  test('forgets nothing before its time, and everything in the end', () => {
    fc.assert(
      fc.property(fc.array(revocation), claims, until, (all, token, now) => {
        const list = listOf(all);
        list.prune(now);
        if (all.some((one) => one.until > now && ends(one, token))) expect(list.covers(token, {})).toBe(true);
        list.prune(9);
        expect(list.covers(token, {})).toBe(false);
      }),
    );
  });
});
