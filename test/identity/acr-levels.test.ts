import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../src/config/values.js';
import { claimsAfter, enrolApp, startAccounts, titleOf } from '../accounts/fixture.js';
import { client, planOf, user } from '../keycloak/exports.js';
import { claimsFor, withLevels } from '../keycloak/level-realm.js';
import { App, callbackFields } from '../support/app.js';
import { bearer, queryString, send, serveEcho } from '../support/http.js';
import { skipAhead } from '../support/in-process.js';
import { CLIENTS, isLoginPage, PASSWORD, SHOP_SECRET } from './acme.js';

const SET_UP = 'Set up an authenticator app';
const UNMET = 'unmet_authentication_requirements';
const essential = (...values: string[]) => claimsFor({ essential: true, values });

const route = {
  path: '/',
  realm: 'acme',
  upstream: await serveEcho(),
  clients: ['shop'],
  stepUp: { secondFactor: true },
};
const acme = await startAccounts(
  {
    tokens: { algorithm: 'ES256', accessTtl: '1h' },
    acrLevels: { silver: {}, gold: { secondFactor: true, maxAge: '5m' } },
    clients: {
      ...CLIENTS,
      bank: { ...CLIENTS.shop, defaultAcr: 'gold' },
      typo: { ...CLIENTS.shop, defaultAcr: 'glod' },
      numbers: { ...CLIENTS.shop, acrLevels: {} },
      strict: { ...CLIENTS.shop, acrLevels: { 1: { secondFactor: true } } },
      vault: { ...CLIENTS.shop, acrLevels: { now: { maxAge: '0s' } } },
    },
  },
  { gateway: { routes: [route] } },
);
const { shop } = acme;
const { urls } = acme.ballast;
const appNamed = (id: string) => new App(urls, 'acme', id, SHOP_SECRET);

const { username, id: userId } = await acme.newUser();
const weak = acme.browser();
await weak.signIn(shop.authorizationUrl(), username, PASSWORD);
const strong = (await enrolApp(shop, (await acme.newUser()).username)).browser;

/** The `acr`, the error or the page that a signed-in browser gets. */
async function outcome(browser: typeof weak, clientId: string, fields: Record<string, string>) {
  const app = appNamed(clientId);
  const reply = await browser.open(app.authorizationUrl(fields));
  if (reply.status === 200) return titleOf(reply);
  return callbackFields(reply).error ?? (await claimsAfter(app, reply)).acr;
}

test.each([
  ['shop', {}, 'silver', 'gold'],
  ['shop', essential('gold'), SET_UP, 'gold'],
  ['shop', claimsFor({ essential: true, value: 'gold' }), SET_UP, 'gold'],
  ['shop', { ...essential('gold'), acr_values: 'silver' }, SET_UP, 'gold'],
  ['shop', { ...essential('gold'), prompt: 'none' }, 'login_required', 'gold'],
  ['shop', essential('silver'), 'silver', 'silver'],
  ['shop', essential('gold', 'silver'), 'silver', 'gold'],
  ['shop', essential('platinum', '2'), SET_UP, '2'],
  ['shop', essential('platinum'), UNMET, UNMET],
  ['shop', essential('constructor'), UNMET, UNMET],
  ['shop', claimsFor({ essential: true }), 'silver', 'gold'],
  ['shop', claimsFor({ values: ['gold'] }), SET_UP, 'gold'],
  ['shop', claimsFor({ values: ['platinum'] }), 'silver', 'gold'],
  ['shop', { acr_values: 'platinum gold silver' }, SET_UP, 'gold'],
  ['shop', { claims: '{"id_token":{"acr":null},"userinfo":{"email":null}}' }, 'silver', 'gold'],
  ['shop', { claims: '{"id_token":' }, 'invalid_request', 'invalid_request'],
  ['shop', claimsFor({ essential: 'true', values: ['gold'] }), 'invalid_request', 'invalid_request'],
  ['shop', { claims: JSON.stringify({ id_token: { sub: { value: userId } } }) }, 'silver', 'Sign in'],
  ['bank', {}, SET_UP, 'gold'],
  ['bank', { acr_values: 'silver' }, 'silver', 'silver'],
  ['typo', {}, UNMET, UNMET],
  ['strict', {}, '0', '1'],
  ['shop', { acr_values: '1' }, '1', '2'],
  ['numbers', { acr_values: '1' }, '1', '2'],
  ['numbers', essential('1'), '1', '1'],
  ['numbers', essential('gold'), UNMET, UNMET],
])('%s, asking %j, gets %s after a password and %s after a second factor', async (id, fields, ...expected) => {
  expect([await outcome(weak, id, fields), await outcome(strong, id, fields)]).toEqual(expected);
});

test('a level lapses at its maxAge, and a refresh keeps the one that was granted', async () => {
  const { json } = await shop.redeem(await strong.open(shop.authorizationUrl()));
  skipAhead(6 * MINUTE);
  expect([await outcome(strong, 'shop', {}), await outcome(strong, 'shop', essential('gold'))]).toEqual([
    'silver',
    'Sign in',
  ]);
  expect(decodeJwt((await shop.refresh(json.refresh_token)).json.access_token).acr).toBe('gold');
});

test('a level with a maxAge of 0s needs a login each time, and is then granted', async () => {
  const vault = appNamed('vault');
  const page = await weak.open(vault.authorizationUrl(essential('now')));
  expect(isLoginPage(page)).toBe(true);
  expect((await claimsAfter(vault, await weak.submit(page, { username, password: PASSWORD }))).acr).toBe('now');
});

test("a password that is posted to a pushed request's first address does not skip its level", async () => {
  const fields = Object.fromEntries(new URL(shop.authorizationUrl(essential('gold'))).searchParams);
  const { request_uri } = (await shop.post('ext/par/request', fields)).json;
  const browser = acme.browser();
  const { headers } = await browser.request(
    `${shop.endpoint('auth')}?${queryString({ client_id: 'shop', request_uri })}`,
  );
  expect(titleOf(await browser.open(headers.location, { form: { username, password: PASSWORD } }))).toBe(SET_UP);
});

test('the gateway knows a second factor under any name', async () => {
  const statusFor = async (browser: typeof weak) => {
    const { json } = await shop.redeem(await browser.open(shop.authorizationUrl(essential('silver'))));
    return (await send(urls.gateway, { headers: bearer(json.access_token) })).status;
  };
  expect([await statusFor(weak), await statusFor(strong)]).toEqual([401, 200]);
  expect((await strong.open(`${urls.gateway}/.ballast/login?realm=acme`)).status).toBe(200);
});

test('the password grant names its level, and takes neither a default nor an essential one', async () => {
  const grant = (fields = {}) =>
    appNamed('bank').post('token', { grant_type: 'password', username, password: PASSWORD, ...fields });
  expect(decodeJwt((await grant()).json.access_token).acr).toBe('silver');
  expect((await grant(essential('silver'))).json.error).toBe(UNMET);
});

test('discovery lists the levels, and "2" cannot be made weaker', async () => {
  expect((await send(`${shop.issuer}/.well-known/openid-configuration`)).json).toMatchObject({
    claims_parameter_supported: true,
    acr_values_supported: ['1', '2', 'silver', 'gold'],
  });
  expect((await acme.api('POST', '/clients', { id: 'weak', acrLevels: { 2: {} } })).text).toContain(
    'needs secondFactor',
  );
});

describe('an import', () => {
  const [SILVER, GOLD] = [
    { secondFactor: false, maxAge: 10 * HOUR },
    { secondFactor: true, maxAge: 5 * MINUTE },
  ];
  const NAMES = { silver: 1, gold: 2, platinum: 3 };
  const PASSWORD_FORM = 'auth-username-password-form';

  test('reads what each level means from the flow, and asks a second factor of nobody for that', () => {
    const { settings, items } = planOf({ ...withLevels(NAMES), users: [user('ada')] });
    expect(settings.acrLevels).toEqual({ 1: SILVER, 2: GOLD, silver: SILVER, gold: GOLD });
    expect([settings.secondFactor, items.login_flow]).toEqual([undefined, undefined]);
    expect(items.unsupported).toEqual(['the level of authentication platinum']);
  });

  test.each([
    ['a third factor', [PASSWORD_FORM, 'auth-otp-form', 'webauthn-authenticator'], ['platinum', '3']],
    ['an unknown step', [PASSWORD_FORM, 'sms-code'], ['platinum', 'gold', '2']],
    ['no password at first', ['auth-otp-form', PASSWORD_FORM], ['platinum', 'gold', '2', 'silver', '1']],
  ])('leaves out the levels that need %s', (_name, steps, lost) => {
    const { items } = planOf(
      withLevels(
        NAMES,
        steps.map((step) => [0, step]),
      ),
    );
    expect(items.unsupported.filter((item) => item.startsWith('the level')).sort()).toEqual(
      lost.map((name) => `the level of authentication ${name}`).sort(),
    );
  });

  test.each([
    [{ 'default.acr.values': 'gold##silver' }, { enabled: true, defaultAcr: 'silver' }],
    [
      { 'minimum.acr.value': 'gold', 'default.acr.values': 'silver' },
      { enabled: true, defaultAcr: 'gold', stepUp: GOLD },
    ],
    [{ 'minimum.acr.value': 'platinum' }, { enabled: false }],
    [{ 'default.acr.values': 'unknown' }, { enabled: false }],
    [{ 'acr.loa.map': '{}' }, { enabled: true }],
    [{ 'acr.loa.map': '{"mfa":2}' }, { enabled: true, acrLevels: { 1: SILVER, 2: GOLD, mfa: GOLD } }],
  ])('gives a client with %j the settings %j', (attributes, expected) => {
    const { clients } = planOf({ ...withLevels(NAMES), clients: [client('app', { attributes })] });
    const { enabled, defaultAcr, stepUp, acrLevels } = clients.find(({ id }) => id === 'app').base;
    expect({ enabled, defaultAcr, stepUp, acrLevels }).toEqual(expected);
  });
});
