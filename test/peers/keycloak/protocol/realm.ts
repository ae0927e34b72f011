/** The realm in which the protocol is compared, and the ways into it that the cases share. */

import { generateKeyPairSync } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { client, otp, PASSWORD, realm, SECRET, SEED, user } from '../../../keycloak/exports.js';
import { type App, admin, CALLBACK } from '../../../support/app.js';
import { type Reply, serve } from '../../../support/http.js';
import type { PlainBrowser } from '../../../support/plain-browser.js';
import { hiddenFields } from '../../../support/plain-browser.js';
import type { Side } from '../both.js';
import { keycloak } from '../server.js';

export const REALM = 'protocol';
export const SPA = 'https://spa.test';
export const ODD_SECRET = 'a+b c%41:ü';
export const CLIENT_KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' });

/** Each is the only redirect address of a client of the same name. */
export const PATTERNS = {
  exact: 'https://app.test/cb',
  query: 'https://app.test/cb?tenant=a',
  path: 'https://app.test/app/*',
  prefix: 'https://app.test/app*',
  root: 'https://app.test/*',
  host: 'https://app.test*',
  loopback: 'http://127.0.0.1/cb',
  'loopback-any': 'http://127.0.0.1/*',
  'loopback-bare': 'http://127.0.0.1',
  'loopback-port': 'http://127.0.0.1:8000/*',
  'loopback-v6': 'http://[::1]/*',
  localhost: 'http://localhost/cb',
  'localhost-any': 'http://localhost/*',
  'localhost-tls': 'https://localhost/*',
  'any-port': 'http://localhost:*',
  native: 'com.example.app:/cb',
  'native-any': 'myapp://*',
  anything: '*',
};

/** What apps were sent over the back channel, oldest first. */
export const logoutNotices: { type: string | undefined; form: URLSearchParams }[] = [];

function person(username: string, rest: object = {}) {
  const profile = { email: `${username}@example.test`, emailVerified: true, firstName: 'A', lastName: 'B' };
  return user(username, { id: `${REALM}-${username}`, ...profile, realmRoles: ['offline_access'], ...rest });
}

export async function protocolRealm() {
  const backChannel = await serve(async (request, response) => {
    logoutNotices.push({ type: request.headers['content-type'], form: new URLSearchParams(await text(request)) });
    response.end();
  });
  const device = { 'oauth2.device.authorization.grant.enabled': 'true' };
  const audience = (name: string) => ({
    name,
    protocol: 'openid-connect',
    protocolMapper: 'oidc-audience-mapper',
    config: { 'included.client.audience': name, 'access.token.claim': 'true', 'introspection.token.claim': 'true' },
  });
  const protocolMappers = [audience('app'), audience('api')];
  const jwks = { keys: [{ ...CLIENT_KEY.publicKey.export({ format: 'jwk' }), kid: 'k', use: 'sig', alg: 'ES256' }] };
  return realm(REALM, {
    // The default, Argon2, would only make each login slower.
    passwordPolicy: 'hashAlgorithm(pbkdf2-sha256) and hashIterations(10)',
    roles: { realm: [{ name: 'offline_access' }] },
    users: [
      person('ada'),
      person('bob'),
      person('leaver'),
      person('disabled', { enabled: false }),
      person('expired', { requiredActions: ['UPDATE_PASSWORD'] }),
      person('careful', {
        credentials: [
          ...user('').credentials,
          otp({ subType: 'totp', digits: 6, period: 30, counter: 0, algorithm: 'HmacSHA1' }, SEED, {
            userLabel: 'phone',
          }),
        ],
      }),
    ],
    clients: [
      client('app', {
        serviceAccountsEnabled: true,
        protocolMappers,
        attributes: { ...device, 'post.logout.redirect.uris': 'https://app.test/bye##https://app.test/out/*' },
      }),
      client('other'),
      client('api', { bearerOnly: true }),
      client('spa', {
        publicClient: true,
        redirectUris: [CALLBACK, `${SPA}/*`],
        webOrigins: [SPA],
        attributes: device,
      }),
      client('strict', { attributes: { 'pkce.code.challenge.method': 'S256' } }),
      client('pushing', { attributes: { 'require.pushed.authorization.requests': 'true' } }),
      client('third-party', { consentRequired: true }),
      client('implicit', { implicitFlowEnabled: true }),
      client('no-flows', { standardFlowEnabled: false, directAccessGrantsEnabled: false }),
      client('no-refresh', { attributes: { 'use.refresh.tokens': 'false' } }),
      client('old-adapter', {
        attributes: { 'exclude.session.state.from.auth.response': 'true', 'exclude.issuer.from.auth.response': 'true' },
      }),
      client('off', { enabled: false }),
      client('retired', { protocolMappers }),
      client('odd', { secret: ODD_SECRET, serviceAccountsEnabled: true }),
      client('signer', {
        serviceAccountsEnabled: true,
        clientAuthenticatorType: 'client-jwt',
        attributes: { 'use.jwks.string': 'true', 'jwks.string': JSON.stringify(jwks) },
      }),
      client('listener', {
        attributes: { 'backchannel.logout.url': backChannel, 'backchannel.logout.session.required': 'true' },
      }),
      client('framed', {
        frontchannelLogout: true,
        attributes: { 'frontchannel.logout.url': 'https://app.test/frame' },
      }),
      ...Object.entries(PATTERNS).map(([name, pattern]) => client(name, { redirectUris: [pattern] })),
    ],
  });
}

/** The client of that name, with its right secret. */
export function appAt(side: Side, clientId = 'app', redirectUri?: string): App {
  return side.app(clientId, clientId === 'spa' ? undefined : SECRET, redirectUri);
}

export interface Login {
  app: App;
  browser: PlainBrowser;
  tokens: Reply['json'];
}

/** A new session, in a new browser. */
export async function logIn(side: Side, clientId = 'app', scope = 'openid', username = 'ada'): Promise<Login> {
  const [app, browser] = [appAt(side, clientId), side.browser()];
  return { app, browser, tokens: await app.signIn(username, PASSWORD, { scope }, browser) };
}

const browsers = new WeakMap<Side, Promise<PlainBrowser>>();

/** A browser in which Ada is signed in. The cases that leave her session alone share it. */
export function signedIn(side: Side): Promise<PlainBrowser> {
  const browser = browsers.get(side) ?? logIn(side).then((login) => login.browser);
  browsers.set(side, browser);
  return browser;
}

/** Presses a button of the page that asks for consent, or for a device's approval. */
export function decide(browser: PlainBrowser, page: Reply, isAllowed: boolean): Promise<Reply> {
  const buttons = { [isAllowed ? 'accept' : 'cancel']: 'yes', decision: isAllowed ? 'allow' : 'deny' };
  return browser.submit(page, { ...hiddenFields(page), ...buttons });
}

/** As each server's admin would. */
export async function disable(side: Side, kind: 'users' | 'clients', id: string): Promise<void> {
  const path = `/realms/${REALM}/${kind}`;
  if (side.server === 'ballast') {
    const reply = await admin(side.urls, 'PATCH', `${path}/${id}`, { enabled: false });
    if (reply.status !== 200) throw new Error(`Ballast did not disable ${id}: ${reply.text}`);
    return;
  }
  const found = await keycloak.admin('GET', kind === 'users' ? `${path}/${id}` : `${path}?clientId=${id}`);
  const [current] = [found.json].flat();
  await keycloak.admin('PUT', `${path}/${current.id}`, { ...current, enabled: false });
}
