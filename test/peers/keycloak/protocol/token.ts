import { randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import { codeOf, PASSWORD, SECRET } from '../../../keycloak/exports.js';
import { type Sending, send } from '../../../support/http.js';
import type { Side } from '../both.js';
import { answerOf, type Cases, onlyOutcome } from './answers.js';
import { appAt, CLIENT_KEY, decide, logIn, ODD_SECRET, SPA, signedIn } from './realm.js';

type Fields = Record<string, string | undefined>;

const FOR_ITSELF = { grant_type: 'client_credentials' };
const AS_ADA = { grant_type: 'password', username: 'ada', password: PASSWORD };

function basic(id: string, secret: string): Fields {
  return { authorization: `Basic ${Buffer.from(`${id}:${secret}`).toString('base64')}` };
}

function sending(request: Sending, path = 'token') {
  return async (side: Side) => answerOf(await send(appAt(side).endpoint(path), request));
}

function posting(clientId: string, fields: Fields, headers?: Fields) {
  return async (side: Side) => answerOf(await appAt(side, clientId).post('token', fields, headers));
}

async function assertion(side: Side, claims: object = {}): Promise<Fields> {
  const usual = { iss: 'signer', sub: 'signer', aud: side.issuer, jti: randomUUID() };
  const jwt = new SignJWT({ ...usual, ...claims }).setProtectedHeader({ alg: 'ES256', kid: 'k' });
  return {
    ...FOR_ITSELF,
    client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
    client_assertion: await jwt.setIssuedAt().setExpirationTime('1m').sign(CLIENT_KEY.privateKey),
  };
}

function asserting(claimsAt: (side: Side) => object) {
  return async (side: Side) => sending({ form: await assertion(side, claimsAt(side)) })(side);
}

export const CLIENT_AUTHENTICATION: Cases = {
  'secret in the form': posting('app', FOR_ITSELF),
  'secret by Basic': sending({ form: FOR_ITSELF, headers: basic('app', SECRET) }),
  'Basic beside client_id': posting('app', { ...FOR_ITSELF, client_secret: undefined }, basic('app', SECRET)),
  'Basic beside another client_id': posting('other', { ...FOR_ITSELF, client_secret: undefined }, basic('app', SECRET)),
  'one secret in both places': posting('app', FOR_ITSELF, basic('app', SECRET)),
  'right secret by Basic, wrong in the form': posting(
    'app',
    { ...FOR_ITSELF, client_secret: 'wrong' },
    basic('app', SECRET),
  ),
  'wrong secret by Basic, right in the form': posting('app', FOR_ITSELF, basic('app', 'wrong')),
  'encoded secret by Basic': sending({ form: FOR_ITSELF, headers: basic('odd', encodeURIComponent(ODD_SECRET)) }),
  'raw secret by Basic': sending({ form: FOR_ITSELF, headers: basic('odd', ODD_SECRET) }),
  'wrong secret in the form': posting('app', { ...FOR_ITSELF, client_secret: 'wrong' }),
  'wrong secret by Basic': sending({ form: FOR_ITSELF, headers: basic('app', 'wrong') }),
  'no secret': posting('app', { ...FOR_ITSELF, client_secret: undefined }),
  'no client': sending({ form: FOR_ITSELF }),
  'unknown client at token': posting('nobody', FOR_ITSELF),
  'disabled client at token': posting('off', AS_ADA),
  'bearer-only client at token': posting('api', AS_ADA),
  'broken Basic': sending({ form: FOR_ITSELF, headers: { authorization: 'Basic bm8tY29sb24=' } }),
  'bearer token beside a secret': posting('app', FOR_ITSELF, { authorization: 'Bearer junk' }),
  'public client with a secret': posting('spa', { ...AS_ADA, client_secret: 'any' }),
  'public client by Basic': sending({ form: AS_ADA, headers: basic('spa', '') }),
  'assertion for the issuer': asserting(() => ({})),
  'assertion for the token endpoint': asserting((side) => ({ aud: appAt(side).endpoint('token') })),
  'assertion for another server': asserting(() => ({ aud: 'https://other.test' })),
  'assertion for two servers': asserting((side) => ({ aud: [side.issuer, 'https://other.test'] })),
  'assertion without jti': asserting(() => ({ jti: undefined })),
  async 'assertion, again'(side) {
    const request = sending({ form: await assertion(side) });
    await request(side);
    return request(side);
  },
  'secret in place of an assertion': posting('signer', FOR_ITSELF),
};

async function codeAt(side: Side, clientId = 'app', fields: Fields = {}) {
  const app = appAt(side, clientId);
  return { app, redirect: await (await signedIn(side)).open(app.authorizationUrl(fields)) };
}

function redeeming(fields: Fields, clientId?: string, asked?: Fields) {
  return async (side: Side) => {
    const { app, redirect } = await codeAt(side, clientId, asked);
    return answerOf(await app.redeem(redirect, fields));
  };
}

function refreshing(fields: Fields, clientId?: string, scope?: string) {
  return async (side: Side) => {
    const { app, tokens } = await logIn(side, clientId, scope);
    return answerOf(await app.refresh(tokens.refresh_token, fields));
  };
}

function refreshingWithSpentToken(clientId: string) {
  return async (side: Side) => {
    const { app, tokens } = await logIn(side, clientId);
    const second = await app.refresh(tokens.refresh_token);
    await app.refresh(second.json.refresh_token);
    return onlyOutcome(await app.refresh(tokens.refresh_token));
  };
}

export const GRANTS: Cases = {
  'no grant_type': posting('app', {}),
  'unknown grant_type': posting('app', { grant_type: 'other' }),
  'repeated grant_type': sending({
    form: new URLSearchParams('grant_type=password&grant_type=password'),
    headers: basic('app', SECRET),
  }),
  'token by GET': async (side) => ({ outcome: (await send(appAt(side).endpoint('token'))).status }),
  'token by JSON': sending({ json: FOR_ITSELF, headers: basic('app', SECRET) }),
  'token, with a slash': sending({ form: FOR_ITSELF, headers: basic('app', SECRET) }, 'token/'),
  'token in an unknown realm': async (side) =>
    answerOf(await send(`${side.issuer}-none/protocol/openid-connect/token`, { form: FOR_ITSELF })),

  code: redeeming({}),
  'code of a public client': redeeming({}, 'spa'),
  'code without openid': redeeming({}, 'app', { scope: 'email' }),
  'code with optional scopes': redeeming({}, 'app', { scope: 'openid phone address' }),
  'code with offline_access': redeeming({}, 'other', { scope: 'openid offline_access' }),
  'code of a client without refresh tokens': redeeming({}, 'no-refresh'),
  'no code': redeeming({ code: undefined }),
  'unknown code': redeeming({ code: 'junk' }),
  'code of another client': redeeming({ client_id: 'other' }),
  'code without redirect_uri': redeeming({ redirect_uri: undefined }),
  'code with another redirect_uri': redeeming({ redirect_uri: 'https://app.test/other' }),
  'code without its verifier': redeeming({ code_verifier: undefined }),
  'code with a wrong verifier': redeeming({ code_verifier: 'v'.repeat(43) }),
  'verifier without a challenge': redeeming({}, 'app', { code_challenge: undefined, code_challenge_method: undefined }),
  async 'code, again'(side) {
    const { app, redirect } = await codeAt(side);
    await app.redeem(redirect);
    return answerOf(await app.redeem(redirect));
  },

  refresh: refreshing({}),
  'refresh of a public client': refreshing({}, 'spa'),
  'refresh of an offline token': refreshing({}, 'app', 'openid offline_access'),
  'refresh with fewer scopes': refreshing({ scope: 'openid phone' }, 'app', 'openid phone address'),
  'refresh without openid': refreshing({ scope: 'email' }),
  'refresh with more scopes': refreshing({ scope: 'openid phone' }),
  'refresh with an unknown scope': refreshing({ scope: 'openid other' }),
  'refresh by another client': refreshing({ client_id: 'other' }),
  'no refresh token': refreshing({ refresh_token: undefined }),
  'unknown refresh token': refreshing({ refresh_token: 'junk' }),
  async 'access token as refresh token'(side) {
    const { app, tokens } = await logIn(side);
    return answerOf(await app.refresh(tokens.access_token));
  },
  async 'refresh after one with fewer scopes'(side) {
    const { app, tokens } = await logIn(side, 'app', 'openid phone');
    const narrowed = await app.refresh(tokens.refresh_token, { scope: 'openid' });
    return answerOf(await app.refresh(narrowed.json.refresh_token));
  },
  'spent refresh token, with a secret': refreshingWithSpentToken('app'),
  'spent refresh token, public': refreshingWithSpentToken('spa'),

  password: posting('app', { ...AS_ADA, scope: 'openid' }),
  'password without a scope': posting('app', AS_ADA),
  'password with an unknown scope': posting('app', { ...AS_ADA, scope: 'other' }),
  'password, not allowed': posting('no-flows', AS_ADA),
  'password, where consent is needed': posting('third-party', AS_ADA),
  'wrong password': posting('app', { ...AS_ADA, username: 'bob', password: 'wrong' }),
  'no password': posting('app', { ...AS_ADA, password: undefined }),
  'no username': posting('app', { ...AS_ADA, username: undefined }),
  'unknown user': posting('app', { ...AS_ADA, username: 'nobody' }),
  'disabled user': posting('app', { ...AS_ADA, username: 'disabled' }),
  'required action': posting('app', { ...AS_ADA, username: 'expired' }),
  'no one-time code': posting('app', { ...AS_ADA, username: 'careful' }),
  'one-time code': (side) => posting('app', { ...AS_ADA, username: 'careful', otp: codeOf() })(side),

  'client credentials, not allowed': posting('other', FOR_ITSELF),
  'client credentials, public': posting('spa', FOR_ITSELF),
  'token exchange, not allowed': posting('app', {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token: 'junk',
    subject_token_type: 'urn:ietf:params:oauth:token-type:access_token',
  }),
};

function preflighting(path: string, origin: string, header = 'authorization') {
  return async (side: Side) => {
    const asked = { origin, 'access-control-request-method': 'POST', 'access-control-request-headers': header };
    const { status, headers } = await send(appAt(side).endpoint(path), { method: 'OPTIONS', headers: asked });
    // What a browser looks for.
    const allowsHeader = headers['access-control-allow-headers']?.toLowerCase().split(/, */).includes(header);
    const allowsOrigin = headers['access-control-allow-origin'] === origin;
    const outcome = status < 300 && allowsOrigin && allowsHeader ? 'allowed' : 'refused';
    return { outcome, details: { credentials: headers['access-control-allow-credentials'] } };
  };
}

export const CORS: Cases = {
  "client's origin": posting('spa', AS_ADA, { origin: SPA }),
  "error for the client's origin": posting(
    'spa',
    { grant_type: 'refresh_token', refresh_token: 'junk' },
    { origin: SPA },
  ),
  'foreign origin': posting('spa', AS_ADA, { origin: 'https://other.test' }),
  "another client's origin": posting('app', AS_ADA, { origin: SPA }),
  'origin of a redirect address': posting('app', AS_ADA, { origin: 'https://app.test' }),
  ...Object.fromEntries(
    ['token', 'userinfo', 'logout', 'revoke', 'auth/device'].map((path) => [
      `preflight of ${path}`,
      preflighting(path, SPA),
    ]),
  ),
  'preflight from a foreign origin': preflighting('token', 'https://other.test'),
  'preflight for DPoP': preflighting('token', SPA, 'dpop'),
};

async function startDevice(side: Side) {
  const app = appAt(side, 'spa');
  const { json } = await app.post('auth/device', { scope: 'openid' });
  const grant = { grant_type: 'urn:ietf:params:oauth:grant-type:device_code', device_code: json.device_code };
  return {
    poll: (fields?: Fields) => app.post('token', { ...grant, ...fields }),
    async decide(isAllowed: boolean) {
      const browser = await signedIn(side);
      await decide(browser, await browser.open(json.verification_uri_complete), isAllowed);
    },
  };
}

function polling(fields?: Fields, isAllowed?: boolean) {
  return async (side: Side) => {
    const device = await startDevice(side);
    if (isAllowed !== undefined) await device.decide(isAllowed);
    return answerOf(await device.poll(fields));
  };
}

export const DEVICES: Cases = {
  device: sending({ form: { client_id: 'spa' } }, 'auth/device'),
  'device, not allowed': sending({ form: {}, headers: basic('other', SECRET) }, 'auth/device'),
  'device of an unknown client': sending({ form: { client_id: 'nobody' } }, 'auth/device'),
  'device that waits': polling(),
  'device that was allowed': polling({}, true),
  'device that was denied': polling({}, false),
  'unknown device code': polling({ device_code: 'junk' }),
  'no device code': polling({ device_code: undefined }),
  'device code of another client': polling({ client_id: 'app', client_secret: SECRET }, true),
  async 'device code, again'(side) {
    const device = await startDevice(side);
    await device.decide(true);
    await device.poll();
    return answerOf(await device.poll());
  },
};
