import { UnsecuredJWT } from 'jose';
import { PASSWORD } from '../../../keycloak/exports.js';
import { CALLBACK, callbackFields } from '../../../support/app.js';
import type { Side } from '../both.js';
import { type Answer, answerOf, type Cases, destinationOf, onlyOutcome } from './answers.js';
import { appAt, decide, logIn, PATTERNS, signedIn } from './realm.js';

type Fields = Record<string, string | undefined>;

const NO_PKCE = { code_challenge: undefined, code_challenge_method: undefined };

/** From a browser that is signed in, so a good request gets its code at once. */
function asking(fields: Fields, extra = '') {
  return async (side: Side): Promise<Answer> => {
    const url = appAt(side).authorizationUrl({ state: 's', ...fields }) + extra;
    return destinationOf(await (await signedIn(side)).open(url));
  };
}

function askingSignedOut(fields: Fields) {
  return async (side: Side) => destinationOf(await side.browser().open(appAt(side).authorizationUrl(fields)));
}

function signingIn(username: string, password = PASSWORD) {
  return async (side: Side) =>
    destinationOf(await side.browser().signIn(appAt(side).authorizationUrl(), username, password));
}

function consenting(isAllowed: boolean) {
  return async (side: Side) => {
    const browser = await signedIn(side);
    const page = await browser.open(appAt(side, 'third-party').authorizationUrl({ state: 's' }));
    return destinationOf(await decide(browser, page, isAllowed));
  };
}

const ADDRESSES: Record<keyof typeof PATTERNS, string[]> = {
  exact: ['/cb', '/cb/', '/CB', '/cb?x=1', '/cb#x', ':443/cb']
    .map((end) => `https://app.test${end}`)
    .concat('https://APP.test/cb', 'http://app.test/cb'),
  query: ['https://app.test/cb?tenant=a', 'https://app.test/cb?tenant=b', 'https://app.test/cb'],
  path: [
    '',
    '/',
    'le',
    '/a/b?x=1&y=a%20b',
    '?x=1',
    '#x',
    '/a%20b',
    '/a b',
    '/ü',
    '/../x',
    '/%2e%2e/x',
    '/a/./b',
    '/a%2Fb',
    '/100%25',
    '/a;b',
    '/?next=/../x',
    '/?state=old',
    '/?code=old',
    '/#/a/../b',
    '/#/a?state=old',
    '/#/a&code=old',
    '/?iss=other',
    '/?session_state=old',
  ]
    .map((end) => `https://app.test/app${end}`)
    .concat('https://user@app.test/app/', 'https://app.test:8443/app/'),
  prefix: ['https://app.test/apple'],
  root: [
    'https://app.test',
    'https://app.test?x=1',
    'https://app.test/#/inbox',
    'https://app.test/?x=1#/inbox?y=2',
    'https://app.test/#',
    'https://app.test/?',
  ],
  host: ['https://app.test/x', 'https://app.test:8443/x', 'https://app.test.other.test/'],
  loopback: ['http://127.0.0.1:40123/cb', 'http://127.0.0.1:40123/other', 'http://localhost:40123/cb'],
  'loopback-any': ['http://127.0.0.1:40123/done', 'http://127.0.0.1:40123', 'https://127.0.0.1:40123/done'],
  'loopback-bare': ['http://127.0.0.1:40123', 'http://127.0.0.1:40123/', 'http://127.0.0.1:40123/cb'],
  'loopback-port': ['http://127.0.0.1:8000/cb', 'http://127.0.0.1:8001/cb'],
  'loopback-v6': ['http://[::1]:40123/done'],
  localhost: ['http://localhost:40123/cb'],
  'localhost-any': ['http://localhost:40123/done'],
  'localhost-tls': ['https://localhost:40123/done'],
  'any-port': ['http://localhost:3000/cb', 'http://localhost/cb'],
  native: ['com.example.app:/cb'],
  'native-any': ['myapp://cb/x'],
  anything: ['http://localhost:3000/cb', 'https://app.test/cb', 'myapp://cb'],
};

const REDIRECTS = Object.entries(ADDRESSES).flatMap(([client_id, addresses]) =>
  addresses.map((redirect_uri) => [
    `${redirect_uri} under ${PATTERNS[client_id]}`,
    asking({ client_id, redirect_uri }),
  ]),
);

const HASH_ROUTE = { client_id: 'root', redirect_uri: 'https://app.test/#/inbox' };

export const AUTHORIZATION: Cases = {
  'good request': asking({}),
  'no state': asking({ state: undefined }),
  'odd state': asking({ state: 'a b+c&d=ü%/#' }),
  'client that excludes fields': asking({ client_id: 'old-adapter' }),
  'signed out': askingSignedOut({}),
  async 'posted request'(side) {
    const [url, query] = appAt(side).authorizationUrl().split('?');
    return destinationOf(await (await signedIn(side)).open(url, { form: new URLSearchParams(query) }));
  },
  'right password': signingIn('ada'),
  'email address as username': signingIn('ADA@example.test'),
  'wrong password on the page': signingIn('bob', 'wrong'),
  'disabled user on the page': signingIn('disabled'),
  'required action on the page': signingIn('expired'),

  'no client_id': asking({ client_id: undefined }),
  'unknown client': asking({ client_id: 'nobody' }),
  'disabled client': asking({ client_id: 'off' }),
  'bearer-only client': asking({ client_id: 'api' }),
  'client without the code flow': asking({ client_id: 'no-flows' }),
  'no redirect_uri': asking({ redirect_uri: undefined }),
  'repeated state': asking({}, '&state=t'),
  'repeated scope': asking({}, '&scope=email'),
  'repeated redirect_uri': asking({}, `&redirect_uri=${CALLBACK}`),
  'unknown parameter': asking({ colour: 'red' }),

  'no response_type': asking({ response_type: undefined }),
  'unknown response_type': asking({ response_type: 'other' }),
  'response_type none': asking({ response_type: 'none' }),
  'implicit flow, not allowed': asking({ response_type: 'id_token token', nonce: 'n' }),
  'implicit flow': asking({ client_id: 'implicit', response_type: 'id_token token', nonce: 'n' }),
  'hybrid flow': asking({ client_id: 'implicit', response_type: 'code id_token', nonce: 'n' }),
  'response_mode query': asking({ response_mode: 'query' }),
  'response_mode fragment': asking({ response_mode: 'fragment' }),
  'response_mode form_post': asking({ response_mode: 'form_post' }),
  'response_mode jwt': asking({ response_mode: 'jwt' }),
  'unknown response_mode': asking({ response_mode: 'other' }),
  'error by fragment': askingSignedOut({ response_mode: 'fragment', prompt: 'none' }),
  'error by form_post': askingSignedOut({ response_mode: 'form_post', prompt: 'none' }),
  'hash route by fragment': asking({ ...HASH_ROUTE, response_mode: 'fragment' }),
  'hash route with a query, by fragment': asking({
    ...HASH_ROUTE,
    redirect_uri: 'https://app.test/#/inbox?y=2',
    response_mode: 'fragment',
  }),
  'empty hash by fragment': asking({ ...HASH_ROUTE, redirect_uri: 'https://app.test/#', response_mode: 'fragment' }),
  'hash route by form_post': asking({ ...HASH_ROUTE, response_mode: 'form_post' }),
  async 'code for a hash route'(side) {
    const app = appAt(side, HASH_ROUTE.client_id, HASH_ROUTE.redirect_uri);
    const { headers } = await (await signedIn(side)).open(app.authorizationUrl());
    const code = new URL(headers.location ?? CALLBACK).searchParams.get('code') ?? '';
    const fields = { code, redirect_uri: app.redirectUri, code_verifier: app.verifier };
    return onlyOutcome(await app.post('token', { grant_type: 'authorization_code', ...fields }));
  },

  'no scope': asking({ scope: undefined }),
  'unknown scope': asking({ scope: 'openid other' }),
  'prompt none': asking({ prompt: 'none' }),
  'prompt none, signed out': askingSignedOut({ prompt: 'none', state: 's' }),
  'prompt none, without consent': asking({ client_id: 'third-party', prompt: 'none' }),
  'prompt none and login': asking({ prompt: 'none login' }),
  'prompt login': asking({ prompt: 'login' }),
  'prompt consent': asking({ prompt: 'consent' }),
  'prompt select_account': asking({ prompt: 'select_account' }),
  'prompt create, with sign-up off': askingSignedOut({ prompt: 'create' }),
  'unknown prompt': asking({ prompt: 'other' }),
  'long max_age': asking({ max_age: '3600' }),
  'bad max_age': asking({ max_age: 'soon' }),
  'unknown acr_values': asking({ acr_values: 'gold' }),
  'unknown kc_idp_hint': askingSignedOut({ kc_idp_hint: 'nobody' }),
  'unknown ui_locales': asking({ ui_locales: 'tlh' }),
  'long nonce': asking({ nonce: 'n'.repeat(600) }),
  'bad id_token_hint': asking({ id_token_hint: 'junk' }),
  async "another user's id_token_hint"(side) {
    return asking({ prompt: 'none', id_token_hint: (await logIn(side, 'app', 'openid', 'bob')).tokens.id_token })(side);
  },
  kc_action: asking({ kc_action: 'UPDATE_PASSWORD' }),
  async 'kc_action, cancelled'(side) {
    const browser = await signedIn(side);
    const page = await browser.open(appAt(side).authorizationUrl({ state: 's', kc_action: 'UPDATE_PROFILE' }));
    const reply = await browser.submit(page, { cancel: 'true', 'cancel-aia': 'true' });
    const { kc_action, kc_action_status } = callbackFields(reply);
    return { outcome: { ...destinationOf(reply), kc_action, kc_action_status } };
  },
  'unknown kc_action': asking({ kc_action: 'unknown' }),
  'kc_action for the terms': asking({ kc_action: 'TERMS_AND_CONDITIONS' }),
  'kc_action with prompt none': asking({ kc_action: 'UPDATE_PROFILE', prompt: 'none' }),
  'claims parameter that is not JSON': asking({ claims: 'junk' }),
  'claims parameter': asking({ claims: '{"id_token":{"acr":{"essential":true,"values":["gold"]}}}' }),
  'request object': asking({ request: new UnsecuredJWT({ client_id: 'app', response_type: 'code' }).encode() }),
  'consent denied': consenting(false),
  'consent given': consenting(true),

  'no PKCE, with a secret': asking(NO_PKCE),
  'no PKCE, public': asking({ client_id: 'spa', ...NO_PKCE }),
  'no PKCE, where it is required': asking({ client_id: 'strict', ...NO_PKCE }),
  'plain PKCE': asking({ code_challenge_method: 'plain' }),
  'PKCE without a method': asking({ code_challenge_method: undefined }),
  'PKCE without a challenge': asking({ code_challenge: undefined }),
  'PKCE by an unknown method': asking({ code_challenge_method: 'S512' }),
  'short PKCE challenge': asking({ code_challenge: 'short' }),

  ...Object.fromEntries(REDIRECTS),
};

function push(side: Side, fields: Fields = {}, app = appAt(side, 'pushing')) {
  const query = new URL(app.authorizationUrl({ state: 's', ...fields })).searchParams;
  return app.post('ext/par/request', Object.fromEntries(query));
}

async function follow(side: Side, request_uri: string, client_id = 'pushing') {
  const url = `${appAt(side).endpoint('auth')}?${new URLSearchParams({ client_id, request_uri })}`;
  return destinationOf(await (await signedIn(side)).open(url));
}

export const PUSHED_REQUESTS: Cases = {
  push: async (side) => answerOf(await push(side)),
  'push with a wrong secret': async (side) => answerOf(await push(side, {}, side.app('pushing', 'wrong'))),
  'push with a wrong redirect_uri': async (side) => answerOf(await push(side, { redirect_uri: 'https://other.test/' })),
  'push with a request_uri': async (side) => answerOf(await push(side, { request_uri: 'urn:other' })),
  'push with an unknown response_type': async (side) => answerOf(await push(side, { response_type: 'other' })),
  'pushed request': async (side) => follow(side, (await push(side)).json.request_uri),
  'pushed request of another client': async (side) => follow(side, (await push(side)).json.request_uri, 'app'),
  async 'pushed request, again'(side) {
    const { request_uri } = (await push(side)).json;
    await follow(side, request_uri);
    return follow(side, request_uri);
  },
  'unknown pushed request': (side) => follow(side, 'urn:ietf:params:oauth:request_uri:other'),
  'request that should have been pushed': asking({ client_id: 'pushing' }),
};
