import { generateKeyPairSync } from 'node:crypto';
import { createLocalJWKSet, decodeJwt, jwtVerify } from 'jose';
import { Registry } from 'prom-client';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { identityProviderSchema } from '../../src/config/identity-provider.js';
import { googleProvider } from '../../src/connectors/providers/presets.js';
import { Outbound } from '../../src/outbound/outbound.js';
import { Web } from '../../src/outbound/web.js';
import { click } from '../accounts/fixture.js';
import { alertOf, appsOf, CLIENTS } from '../identity/acme.js';
import { type App, admin } from '../support/app.js';
import { Installation } from '../support/command.js';
import { type Reply, send } from '../support/http.js';
import { type InProcess, logLineOf, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { reservePort } from '../support/ports.js';
import { PASSWORD, PEOPLE, SERVICE, Slapd } from '../support/slapd.js';
import { CLIENT, startMock } from './outside-provider.js';

const [TENANT, OTHER_TENANT] = ['11111111-2222-3333-4444-555555555555', '99999999-2222-3333-4444-555555555555'];

let ballast: InProcess;
let mock: Awaited<ReturnType<typeof startMock>>;
let shop: App;
let oidc: object;
let nowhere: string;

beforeAll(async () => {
  mock = await startMock();
  nowhere = `http://127.0.0.1:${await reservePort()}`;
  oidc = { type: 'oidc', issuer: mock.url, ...CLIENT };
  const endpoints = { authorizationUrl: `${mock.url}/authorize`, tokenUrl: `${mock.url}/token` };
  const entra = { type: 'entra', authority: mock.url, ...CLIENT };
  const identityProviders = {
    oidc,
    info: { ...oidc, ...endpoints, jwksUrl: `${mock.url}/keys`, userinfoUrl: `${mock.url}/me` },
    slow: { ...oidc, ...endpoints, jwksUrl: `${mock.url}/keys`, timeout: '50ms' },
    keyed: { ...oidc, clientSecret: undefined, clientAuth: 'private_key_jwt' },
    curved: {
      ...oidc,
      clientSecret: undefined,
      clientAuth: 'private_key_jwt',
      assertionAlgorithm: 'ES256',
      assertionAudience: mock.url,
    },
    dead: { ...oidc, issuer: nowhere },
    misnamed: { ...oidc, issuer: `${mock.url}/other` },
    plain: { type: 'oauth2', ...endpoints, userinfoUrl: `${mock.url}/me`, ...CLIENT, profile: { id: 'data.id' } },
    single: { ...entra, tenant: TENANT },
    multi: { ...entra, tenant: 'organizations', allowedTenants: [TENANT] },
    // Each keeps the keys that it first fetched.
    anyKey: { ...entra, tenant: 'common', createUsers: true },
    ownKey: { ...entra, tenant: 'common', createUsers: true },
    foreignKey: { ...entra, tenant: 'common' },
    github: { type: 'github', serverUrl: mock.url, ...CLIENT, social: false },
  };
  ballast = await startInProcess({
    realms: { acme: { tokens: { algorithm: 'ES256' }, clients: CLIENTS, identityProviders } },
  });
  ({ shop } = appsOf(ballast.urls));
});

beforeEach(() => mock.reset());

function comeBy(kc_idp_hint: string, fields = {}, browser = new PlainBrowser([ballast.urls.identity, mock.url])) {
  return browser.open(shop.authorizationUrl({ kc_idp_hint, ...fields }));
}

const claimsAfter = async (reply: Reply) => decodeJwt((await shop.redeem(reply)).json.id_token);
const logOf = (reply: Reply) => expect.poll(() => JSON.stringify(logLineOf(ballast, reply)));
const secondsAgo = (seconds: number) => Math.floor(Date.now() / 1000) - seconds;

describe('OpenID Connect', () => {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const unsigned = { access_token: 'a', token_type: 'bearer', id_token: 'eyJhbGciOiJub25lIn0.e30.' };
  test.each([
    ['another nonce', { claims: { nonce: 'other' } }, 'nonce'],
    ['another issuer', { claims: { iss: 'https://other.test' } }, 'iss'],
    ['another audience', { claims: { aud: 'other' } }, 'aud'],
    ["another client's token", { claims: { aud: ['ballast', 'other'], azp: 'other' } }, 'azp'],
    ['an expired token', { claims: { exp: 1000 } }, 'exp'],
    ['an endless id', { claims: { sub: 'x'.repeat(2000) } }, 'longer'],
    ['another key', { signingKey: privateKey }, 'signature'],
    ['no signature', { replies: { token: unsigned } }, 'signature'],
    ['no ID token', { replies: { token: { ...unsigned, id_token: undefined } } }, 'no ID token'],
    ['a mix-up', { callback: { iss: 'https://other.test' } }, 'iss'],
    ['a refused code', { replies: { token: { error: 'invalid_grant' } } }, 'invalid_grant'],
  ])('%s is refused, with the cause in the log', async (_, answers, cause) => {
    mock.reset(answers);
    const reply = await comeBy('oidc');
    expect([reply.status, alertOf(reply)]).toEqual([400, expect.stringContaining('could not be accepted')]);
    await logOf(reply).toMatch(new RegExp(`"detail":".*${cause}`));
    expect(JSON.stringify(ballast.logLines)).not.toMatch(/the-code|the-access-token|a secret/);
  });

  test("userinfo must be the same user's, and lends no proof to another address", async () => {
    mock.reset({ replies: { me: { sub: 'other' } } });
    expect((await comeBy('info')).status).toBe(400);
    const me = { sub: 'someone', email: 'proved@home.test', email_verified: true };
    mock.reset({ claims: { email: 'typed@home.test' }, replies: { me } });
    expect(await claimsAfter(await comeBy('info'))).toMatchObject({ email: 'typed@home.test', email_verified: false });
  });

  test('a login is as old as the provider says, and a fresh one is checked', async () => {
    const auth_time = secondsAgo(3600);
    mock.reset({ claims: { auth_time } });
    expect((await claimsAfter(await comeBy('oidc'))).auth_time).toBe(auth_time);
    expect(alertOf(await comeBy('oidc', { prompt: 'login' }))).toContain('needs a new sign-in');
    expect(mock.asked).toMatchObject({ prompt: 'login', max_age: '0' });
    mock.reset();
    await logOf(await comeBy('oidc', { max_age: '60' })).toContain('no auth_time');
  });

  test.each([
    ['slow', { token: null }, 'timeout|in time|deadline'],
    ['dead', {}, 'cannot connect'],
    ['misnamed', {}, 'another issuer'],
    ['info', { token: 502 }, '502'],
    ['oidc', { token: 401 }, 'client id or secret'],
  ])('trouble at the provider "%s" gives a 503', async (alias, replies, cause) => {
    mock.reset({ replies });
    const reply = await comeBy(alias);
    expect([reply.status, alertOf(reply)]).toEqual([503, expect.stringContaining(`${alias} is not answering`)]);
    expect(reply.headers['retry-after']).toBeDefined();
    await logOf(reply).toMatch(new RegExp(cause));
  });
});

test.each([
  { refresh_token: null },
  { refresh_token: '' },
  { scope: null, expires_in: null, error: null, id_token: null },
  { scope: ['email'], expires_in: 0, token_type: undefined },
])('a token response with %j signs the user in', async (odd) => {
  const token = { access_token: 'a', token_type: 'bearer', ...odd };
  mock.reset({ replies: { token, me: { data: { id: 8 }, username: 'eight' } } });
  expect((await claimsAfter(await comeBy('plain'))).preferred_username).toBe('eight');
});

test('a null in an ID token counts as a claim that is left out', async () => {
  const me = { sub: 'nulls', email: 'nulls@corp.test', name: null };
  mock.reset({ claims: { sub: 'nulls', azp: null, email: null }, replies: { me } });
  expect((await claimsAfter(await comeBy('info'))).email).toBe(me.email);
});

test.each([
  ['keyed', 'RS256', '/token'],
  ['curved', 'ES256', ''],
])(
  'with private_key_jwt, "%s" gets a new %s assertion each time, which the realm\'s keys verify',
  async (alias, alg, path) => {
    mock.reset({ claims: { sub: alias }, discovery: { userinfo_endpoint: null } });
    for (const _ of [1, 2]) expect((await claimsAfter(await comeBy(alias))).sub).toBeDefined();
    const keys = (await send(shop.endpoint('certs'))).json;
    const expected = {
      issuer: CLIENT.clientId,
      subject: CLIENT.clientId,
      audience: mock.url + path,
      algorithms: [alg],
    };
    const ids = new Set<string>();
    for (const { form, headers } of mock.calls.filter((call) => call.path === '/token')) {
      const { payload, protectedHeader } = await jwtVerify(form.client_assertion, createLocalJWKSet(keys), expected);
      expect(protectedHeader.x5t).toBe(keys.keys.find(({ kid }) => kid === protectedHeader.kid).x5t);
      expect(headers).not.toHaveProperty('authorization');
      ids.add(payload.jti);
    }
    expect(ids.size).toBe(2);
  },
);

test.each([
  [{ clientAuth: 'private_key_jwt' }, 'clientSecret: cannot stand beside'],
  [{ assertionAudience: 'x' }, 'assertionAudience: needs clientAuth'],
])('a provider with a secret and %j is refused', async (keys, fault) => {
  const reply = await admin(ballast.urls, 'PUT', '/realms/acme/identity-providers/mixed', { ...oidc, ...keys });
  expect(reply.json.detail).toContain(fault);
});

test('plain OAuth 2 reads the id where the profile says, and never a rounded one', async () => {
  mock.reset({ replies: { me: { data: { id: 7 }, username: 'Seven', name: 'Seven of Nine' } } });
  const expected = { preferred_username: 'seven', given_name: 'Seven', family_name: 'of Nine' };
  expect(await claimsAfter(await comeBy('plain'))).toMatchObject(expected);
  mock.reset({ replies: { me: { data: { id: 2 ** 60 } } } });
  await logOf(await comeBy('plain')).toContain('profile.id');
});

test('GitHub gives the primary address from its own call, and errors with the status 200', async () => {
  const emails = [
    { email: 'old@home.test', primary: false, verified: true },
    { email: 'octo@home.test', primary: true, verified: true },
  ];
  mock.reset({
    replies: { '/api/v3/user': { id: 1, login: 'Octo', email: 'shown@home.test' }, '/user/emails': emails },
  });
  const claims = await claimsAfter(await comeBy('github'));
  expect(claims).toMatchObject({ preferred_username: 'octo', email: 'octo@home.test', email_verified: true });
  expect(mock.asked.scope).toBe('user:email');
  expect(mock.calls.slice(1, 3)).toMatchObject([
    { path: '/login/oauth/access_token', headers: { accept: 'application/json' }, form: { client_id: 'ballast' } },
    { headers: { 'user-agent': 'Ballast', authorization: 'Bearer the-access-token' } },
  ]);
  const links = await admin(ballast.urls, 'GET', `/realms/acme/users/${claims.sub}/identities`);
  expect(links.json.items).toMatchObject([{ subject: '1', username: 'octo' }]);
  mock.reset({ replies: { token: { error: 'bad_verification_code' } } });
  await logOf(await comeBy('github')).toContain('bad_verification_code');
});

describe('Entra', () => {
  function answerAs(discovered: string, tid: string, claims: object = {}) {
    const discovery = { issuer: `${mock.url}/${discovered}/v2.0` };
    mock.reset({ discovery, claims: { iss: `${mock.url}/${tid}/v2.0`, tid, oid: 'the-oid', ...claims } });
  }

  test('an address is verified only by xms_edov, and the id is oid', async () => {
    answerAs(TENANT, TENANT, { email: 'eve@entra.test', email_verified: true });
    const first = await claimsAfter(await comeBy('single'));
    expect(first).toMatchObject({ email: 'eve@entra.test', email_verified: false });
    answerAs(TENANT, TENANT, { email: 'eve@entra.test', xms_edov: true, sub: 'for another registration' });
    expect(await claimsAfter(await comeBy('single'))).toMatchObject({ sub: first.sub, email_verified: true });
    answerAs(TENANT, OTHER_TENANT);
    expect((await comeBy('single')).status).toBe(400);
  });

  test("with many tenants, the issuer must be the token's own, and an allowed one", async () => {
    answerAs('{tenantid}', TENANT);
    expect((await comeBy('multi')).status).toBe(303);
    answerAs('{tenantid}', OTHER_TENANT);
    await logOf(await comeBy('multi')).toContain('allowedTenants');
    answerAs('{tenantid}', OTHER_TENANT, { tid: TENANT });
    expect((await comeBy('multi')).status).toBe(400);
  });

  test.each([
    ['anyKey', '{tenantid}', 303],
    ['ownKey', TENANT, 303],
    ['foreignKey', OTHER_TENANT, 400],
  ])('with many tenants, a key signs only for the issuer that it names: %s', async (alias, owner, status) => {
    answerAs('{tenantid}', TENANT);
    mock.replies = { keys: { keys: [{ ...mock.publicJwk, issuer: `${mock.url}/${owner}/v2.0` }] } };
    expect((await comeBy(alias)).status).toBe(status);
  });
});

test('Google has two spellings of its issuer, and only its claim proves a hosted domain', async () => {
  const hosts = new Set<string>();
  /** Every call goes to the mock, whichever host it names. */
  class Redirected extends Web {
    override ask(url: string, request) {
      hosts.add(new URL(url).host);
      return super.ask(mock.url + new URL(url).pathname, request);
    }
  }
  const web = new Redirected(new Outbound(1024, new Registry()), { realm: 'acme', purpose: 'google' });
  const googleWith = (keys: object) =>
    googleProvider(web, identityProviderSchema.parse({ type: 'google', ...keys, ...CLIENT }));
  let google = googleWith({ hostedDomains: ['corp.test'] });
  const discovery = {
    issuer: 'https://accounts.google.com',
    authorization_endpoint: 'https://accounts.google.com/authorize',
    token_endpoint: 'https://oauth2.googleapis.com/token',
    jwks_uri: 'https://www.googleapis.com/keys',
  };
  const answerTo = async (claims: object) => {
    mock.reset({ discovery, claims });
    const invitation = { callbackUrl: 'https://login.test/endpoint', state: 'state', isFresh: true };
    const { departure, memo } = await google.start(invitation);
    const back = await send(`${mock.url}/authorize${new URL(departure.redirect).search}`);
    return google.finish(invitation, new URL(back.headers.location).searchParams, memo);
  };
  const user = { hd: 'corp.test', email: 'g@corp.test', email_verified: true };
  for (const iss of ['accounts.google.com', 'https://accounts.google.com']) {
    expect(await answerTo({ ...user, iss })).toMatchObject({ asserted: { subject: 'someone', emailVerified: true } });
  }
  expect(mock.asked).toMatchObject({ hd: 'corp.test', prompt: 'select_account', scope: 'openid profile email' });
  expect((await answerTo({ ...user, iss: 'accounts.google.com', hd: undefined })).outcome).toBe('declined');
  google = googleWith({});
  const isVerified = async (email: string) =>
    (await answerTo({ iss: 'accounts.google.com', email, email_verified: true })).asserted.emailVerified;
  expect([await isVerified('g@gmail.com'), await isVerified('g@corp.test')]).toEqual([true, false]);
  expect([...hosts]).toEqual(['accounts.google.com', 'oauth2.googleapis.com', 'www.googleapis.com']);
  web.close();
});

describeWith(['slapd'], "a directory's user", () => {
  test('can link, and the link does not outlive their entry', async () => {
    const slapd = await Slapd.start();
    const dn = await slapd.addPerson('ada');
    const delegate = { type: 'ldap', endpoints: [slapd.url], baseDn: PEOPLE, ...SERVICE };
    const realm = { clients: CLIENTS, delegate, identityProviders: { oidc: { ...oidc, createUsers: false } } };
    const { urls } = await startInProcess({ realms: { acme: realm } });
    const url = appsOf(urls).shop.authorizationUrl({ kc_idp_hint: 'oidc' });
    const newBrowser = () => new PlainBrowser([urls.identity, mock.url]);
    const browser = newBrowser();
    await click(browser, await browser.signIn(url, 'ada', PASSWORD), 'Link');
    expect((await newBrowser().open(url)).headers.location).toContain('code=');
    await slapd.asAdmin((client) => client.del(dn));
    expect(alertOf(await newBrowser().open(url))).toContain('disabled');
  });
});

describe('check', () => {
  const check = async (identityProviders: object, ...args: string[]) => {
    const { code, stdout, stderr } = await (await Installation.create({ realms: { acme: { identityProviders } } })).run(
      ['check', ...args],
    );
    return { code, output: stdout + stderr };
  };

  test('refuses unknown roles and groups, and one domain at two providers', async () => {
    const rules = [{ roles: ['chief'], groups: ['board'] }];
    const { code, output } = await check({
      one: { ...oidc, domains: ['a.test'], rules },
      two: { ...oidc, domains: ['A.test'] },
    });
    expect(code).toBe(2);
    for (const fault of ['no role "chief"', 'no group "board"', '"a.test" appears twice'])
      expect(output).toContain(fault);
  });

  test.each([
    [{ type: 'entra', tenant: 'common', trustEmail: true }, 'needs allowedTenants'],
    [{ type: 'google', rules: [{ equals: 'admin', roles: ['admin'] }] }, 'needs a claim'],
    [{ type: 'google', domains: ['@a.test'] }, 'must be a domain'],
  ])('refuses %j', (settings, message) => {
    expect(identityProviderSchema.safeParse({ ...settings, ...CLIENT }).error.message).toContain(message);
  });

  test('--connect tries each provider', async () => {
    const { code, output } = await check({ up: oidc, down: { ...oidc, issuer: nowhere } }, '--connect');
    expect(code).toBe(1);
    expect(output).toMatch(/ok +acme +identityProviders.up/);
    expect(output).toMatch(/FAILED +acme +identityProviders.down +connect/);
  });
});
