import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/config/values.js';
import { admin, browserFor } from '../support/app.js';
import { skipAhead, startInProcess } from '../support/in-process.js';
import { ACME, appsOf, INVALID_GRANT, isLoginPage, PASSWORD, usersNamed } from './acme.js';

const sessions = { idle: '1h', max: '3h', offlineIdle: '2d', offlineMax: '5d' };
const gated = {
  ...ACME,
  roles: ['offline_access'],
  users: [{ ...usersNamed('ada')[0], roles: ['offline_access'] }, ...usersNamed('bob')],
};
const { urls } = await startInProcess({ realms: { acme: { ...ACME, sessions }, gated } });
const { shop, mobile } = appsOf(urls);
const OFFLINE = { scope: 'openid offline_access' };

async function refreshed(app, { refresh_token }, fields?) {
  const reply = await app.refresh(refresh_token, fields);
  expect(reply.status, reply.text).toBe(200);
  return reply.json;
}

async function expectEnded(app, tokens) {
  expect((await app.userinfo(tokens.access_token)).status).toBe(401);
  expect(await app.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
}

describe('a code', () => {
  const newCode = () => browserFor(urls).signIn(mobile.authorizationUrl(), 'ada', PASSWORD);

  test('that is redeemed many times at once succeeds once, and then its tokens end', async () => {
    const code = await newCode();
    const replies = await Promise.all(Array.from({ length: 8 }, () => mobile.redeem(code)));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, ...Array(7).fill(400)]);
    await expectEnded(mobile, replies.find(({ status }) => status === 200).json);
  });

  test('stays spent after its tokens are revoked', async () => {
    const code = await newCode();
    await mobile.post('revoke', { token: (await mobile.redeem(code)).json.refresh_token });
    expect(await mobile.redeem(code)).toMatchObject(INVALID_GRANT);
  });

  test('that is replayed without its verifier harms nobody', async () => {
    const code = await newCode();
    const tokens = (await mobile.redeem(code)).json;
    expect(await mobile.redeem(code, { code_verifier: 'a'.repeat(43) })).toMatchObject(INVALID_GRANT);
    await refreshed(mobile, tokens);
  });

  test('lasts a minute', async () => {
    const code = await newCode();
    skipAhead(MINUTE);
    expect(await mobile.redeem(code)).toMatchObject(INVALID_GRANT);
  });
});

describe('rotation', () => {
  test('a confidential client keeps one refresh token', async () => {
    const first = await shop.signIn('ada', PASSWORD);
    skipAhead(MINUTE);
    expect((await refreshed(shop, await refreshed(shop, first))).refresh_token).toBe(first.refresh_token);
  });

  test('two tabs with a code flow each refresh in turn', async () => {
    const browser = browserFor(urls);
    let left = await mobile.signIn('ada', PASSWORD, {}, browser);
    let right = (await mobile.redeem(await browser.open(mobile.authorizationUrl()))).json;
    for (let turn = 0; turn < 3; turn++) {
      skipAhead(MINUTE);
      left = await refreshed(mobile, left);
      right = await refreshed(mobile, right);
    }
    expect(left.session_state).toBe(right.session_state);
  });

  test('tabs that refresh at once all get the same successor', async () => {
    const first = await mobile.signIn('ada', PASSWORD);
    const successors = await Promise.all(Array.from({ length: 8 }, () => refreshed(mobile, first)));
    const distinct = new Set(successors.map(({ refresh_token }) => refresh_token));
    expect([distinct.size, distinct.has(first.refresh_token)]).toEqual([1, false]);
    await refreshed(mobile, successors[0]);
  });

  test('a refresh whose reply was lost succeeds a minute later, and voids what was lost', async () => {
    const first = await mobile.signIn('ada', PASSWORD);
    const lost = await refreshed(mobile, first);
    skipAhead(MINUTE);
    const latest = await refreshed(mobile, await refreshed(mobile, first));
    expect(await mobile.refresh(lost.refresh_token)).toMatchObject(INVALID_GRANT);
    await expectEnded(mobile, latest);
  });

  test('an old token ends its grant alone, and the next login works', async () => {
    const browser = browserFor(urls);
    const first = await mobile.signIn('ada', PASSWORD, {}, browser);
    const shopTokens = (await shop.redeem(await browser.open(shop.authorizationUrl()))).json;
    const third = await refreshed(mobile, await refreshed(mobile, first));

    expect(await mobile.refresh(first.refresh_token)).toMatchObject(INVALID_GRANT);
    await expectEnded(mobile, third);
    await refreshed(shop, shopTokens);
    await refreshed(mobile, (await mobile.redeem(await browser.open(mobile.authorizationUrl()))).json);
  });

  test('a narrower scope holds for one refresh only', async () => {
    const first = await shop.signIn('ada', PASSWORD, { scope: 'openid orders' });
    const narrow = await refreshed(shop, first, { scope: 'openid' });
    expect([narrow.scope, (await refreshed(shop, narrow)).scope]).toEqual(['openid profile email', first.scope]);
  });
});

describe('expiry', () => {
  test('an access token ends on time, and its session goes on', async () => {
    const tokens = await shop.signIn('ada', PASSWORD);
    skipAhead(5 * MINUTE);
    expect((await shop.userinfo(tokens.access_token)).status).toBe(401);
    expect((await shop.userinfo((await refreshed(shop, tokens)).access_token)).status).toBe(200);
  });

  test('an idle session ends', async () => {
    const browser = browserFor(urls);
    const tokens = await shop.signIn('ada', PASSWORD, {}, browser);
    skipAhead(HOUR + SECOND);
    await expectEnded(shop, tokens);
    expect(isLoginPage(await browser.open(shop.authorizationUrl()))).toBe(true);
  });

  test('a refresh token lasts as long as refresh_expires_in says', async () => {
    const first = await shop.signIn('ada', PASSWORD);
    // Too soon for this use to be recorded.
    skipAhead(30 * SECOND);
    const second = await refreshed(shop, first);
    skipAhead((second.refresh_expires_in - 20) * SECOND);
    await refreshed(shop, second);
  });

  test('a session in use lasts until its maximum, and no token outlasts it', async () => {
    let tokens = await mobile.signIn('ada', PASSWORD);
    const end = (decodeJwt(tokens.id_token).auth_time as number) + (3 * HOUR) / SECOND;
    for (const minutes of [50, 50, 50, 27]) {
      skipAhead(minutes * MINUTE);
      tokens = await refreshed(mobile, tokens);
    }
    expect(decodeJwt(tokens.access_token).exp).toBe(end);
    expect(tokens.refresh_expires_in).toBeLessThanOrEqual(180);
    skipAhead(3 * MINUTE);
    await expectEnded(mobile, tokens);
  });

  test("one client's token idles out while another keeps the session alive", async () => {
    const browser = browserFor(urls);
    const busy = await shop.signIn('ada', PASSWORD, {}, browser);
    const idle = (await mobile.redeem(await browser.open(mobile.authorizationUrl()))).json;
    for (const minutes of [40, 40]) {
      skipAhead(minutes * MINUTE);
      await refreshed(shop, busy);
    }
    await expectEnded(mobile, idle);
    expect((await mobile.redeem(await browser.open(mobile.authorizationUrl()))).status).toBe(200);
  });
});

describe('an offline token', () => {
  test('outlives the logout and the lifetime of its login', async () => {
    const browser = browserFor(urls);
    const tokens = await mobile.signIn('ada', PASSWORD, OFFLINE, browser);
    expect([decodeJwt(tokens.refresh_token).typ, tokens.refresh_expires_in]).toEqual(['Offline', (2 * DAY) / SECOND]);
    await browser.open(`${mobile.endpoint('logout')}?id_token_hint=${tokens.id_token}`);
    expect(isLoginPage(await browser.open(mobile.authorizationUrl()))).toBe(true);
    skipAhead(DAY);
    expect((await mobile.userinfo((await refreshed(mobile, tokens)).access_token)).status).toBe(200);
  });

  test('has an idle time and a maximum of its own', async () => {
    const [busy, idle] = [await shop.signIn('ada', PASSWORD, OFFLINE), await shop.signIn('ada', PASSWORD, OFFLINE)];
    for (const days of [1.5, 1.5, 1.5]) {
      skipAhead(days * DAY);
      await refreshed(shop, busy);
    }
    await expectEnded(shop, idle);
    skipAhead(DAY);
    await expectEnded(shop, busy);
  });

  test.each([
    ['revocation', (tokens) => shop.post('revoke', { token: tokens.refresh_token })],
    ['a logout by that token', ({ refresh_token }) => shop.post('logout', { refresh_token })],
    [
      "ending the user's sessions",
      (tokens) => admin(urls, 'DELETE', `/realms/acme/users/${decodeJwt(tokens.id_token).sub}/sessions`),
    ],
  ])('ends by %s', async (_name, end) => {
    const tokens = (await shop.passwordGrant('bob', PASSWORD, OFFLINE.scope)).json;
    await refreshed(shop, tokens);
    await end(tokens);
    await expectEnded(shop, tokens);
  });

  test('is only for holders of the role offline_access, in a realm that has it', async () => {
    const app = appsOf(urls, 'gated').shop;
    const [ada, bob] = [await app.signIn('ada', PASSWORD, OFFLINE), await app.signIn('bob', PASSWORD, OFFLINE)];
    expect([ada, bob].map((tokens) => decodeJwt(tokens.refresh_token).typ)).toEqual(['Offline', 'Refresh']);
    await admin(urls, 'PATCH', `/realms/gated/users/${decodeJwt(ada.id_token).sub}`, { roles: [] });
    expect(await app.refresh(ada.refresh_token)).toMatchObject(INVALID_GRANT);
  });
});
