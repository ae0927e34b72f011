import { expect, test } from 'vitest';
import { outcome } from '../gateway/fixture.js';
import { send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';

const gateway = {
  defaults: { auth: 'none' },
  routes: [
    { path: '/open' },
    { path: '/proxied', upstream: 'http://127.0.0.1:1' },
    { path: '/small', maxBody: '1KB' },
    { path: '/once', rateLimit: { by: 'address', limit: 1, per: '1h' } },
  ],
};
const { urls } = await startInProcess({ trustedProxies: ['127.0.0.1'], gateway });

function ask(headers: Record<string, string | undefined>, at = urls.gateway) {
  return send(`${at}/.ballast/auth`, {
    headers: { 'x-forwarded-method': 'GET', 'x-forwarded-uri': '/open', ...headers },
  });
}

test('only a trusted proxy may ask', async () => {
  const untrusting = await startInProcess({ gateway });
  expect(outcome(await ask({}, untrusting.urls.gateway))).toBe('untrusted_proxy');
});

test.each([
  [{ 'x-forwarded-method': undefined }, 'bad_forward_auth'],
  [{ 'x-forwarded-uri': undefined }, 'bad_forward_auth'],
  [{ 'x-forwarded-uri': '/open, /other' }, 'bad_forward_auth'],
  [{ 'x-forwarded-uri': '/other' }, 'no_route'],
  [{ 'x-forwarded-uri': '/proxied' }, 'no_route'],
  [{ 'x-forwarded-uri': '/small', 'x-forwarded-method': 'POST' }, 'needs_proxy'],
  [{ 'x-ballast-proxy': 'nginx-again' }, 'try_again'],
])('%o gets %s', async (headers, code) => {
  expect(outcome(await ask(headers))).toBe(code);
});

test("nginx's second question is not counted, and its first gets only statuses that it knows", async () => {
  const status = async (proxy: string) => (await ask({ 'x-forwarded-uri': '/once', 'x-ballast-proxy': proxy })).status;
  expect([
    await status('nginx-again'),
    await status('nginx'),
    await status('nginx'),
    await status('nginx-again'),
  ]).toEqual([503, 200, 401, 429]);
});

test('the answer has every header that a proxy overwrites', async () => {
  const { headers } = await ask({ cookie: 'a=1; ballast_login=2', 'x-user-id': 'forged' });
  expect(headers).toMatchObject({ 'x-user-id': '', authorization: '', cookie: 'a=1', 'x-ballast-cookie': 'a=1' });
});

test('a route with no upstream serves nothing itself', async () => {
  expect(outcome(await send(`${urls.gateway}/open`))).toBe('no_route');
});

test('Traefik is told no empty header, since it would pass that on', async () => {
  const { headers } = await ask({ 'x-ballast-proxy': 'traefik', cookie: 'a=1; ballast_login=2' });
  expect(Object.keys(headers).filter((name) => headers[name] === '')).toEqual([]);
  expect(headers.cookie).toBe('a=1');
});
