import { CALLBACK } from '../support/app.js';
import { queryString } from '../support/http.js';
import { SIGNED_OUT } from './acme.js';
import type { Case, Side } from './oracle-side.js';

const NO_PKCE = { code_challenge: undefined, code_challenge_method: undefined };
const CODE = 'query: code+state+iss';
const refused = (error: string) => `query: ${error}+state+iss`;
const INVALID = refused('invalid_request');

const asking = (fields) => (side: Side) => side.authorize(fields);
const repeating = (pair: string) => (side: Side) =>
  side.browser.open(`${side.shop.authorizationUrl({ state: 'xyz' })}&${pair}`);
const signedInAsking = (fields) => async (side: Side) => {
  await side.code();
  return side.authorize(fields);
};

export const AUTHORIZATION: Case[] = [
  ['a good request', asking({}), 'login page'],
  ['a login', (side) => side.code(), CODE],
  ['a login with no state', (side) => side.code({ state: undefined }), 'query: code+iss'],
  ['a login with an empty state', (side) => side.code({ state: '' }), 'query: code+iss'],
  ['response_mode=fragment', (side) => side.code({ response_mode: 'fragment' }), 'fragment: code+state+iss'],
  ['response_mode=form_post', (side) => side.code({ response_mode: 'form_post' }), 'form: code+state+iss'],
  [
    'an unknown response_mode',
    asking({ response_mode: 'pigeon' }),
    '400 page',
    { oracle: refused('unsupported_response_mode'), because: 'OpenID Connect Core, 3.1.2.6 asks for a 400.' },
  ],
  [
    'a POST',
    ({ browser, shop }) => browser.open(shop.endpoint('auth'), { form: new URL(shop.authorizationUrl()).searchParams }),
    'login page',
  ],
  ['an unknown parameter', asking({ colour: 'blue' }), 'login page'],
  ['an unknown parameter, twice', repeating('colour=blue&colour=red'), 'login page'],
  ['hints that may be ignored', asking({ display: 'popup', ui_locales: 'fr', acr_values: '1' }), 'login page'],
  ['no client_id', asking({ client_id: undefined }), '400 page'],
  ['an unknown client', asking({ client_id: 'nobody' }), '400 page'],
  ['two client ids', repeating('client_id=mobile'), '400 page'],
  [
    'no redirect_uri',
    asking({ redirect_uri: undefined }),
    '400 page',
    { oracle: 'login page', because: 'OpenID Connect Core, 3.1.2.1 requires it, even with only one registered.' },
  ],
  [
    'two redirect addresses',
    repeating(`redirect_uri=${CALLBACK}`),
    '400 page',
    { oracle: INVALID, because: 'No error goes to an address that is in doubt (RFC 6749, 4.1.2.1).' },
  ],
  ['a foreign redirect_uri', asking({ redirect_uri: 'https://evil.test/callback' }), '400 page'],
  ['a longer redirect_uri', asking({ redirect_uri: `${CALLBACK}/more` }), '400 page'],
  ['a redirect_uri with a query', asking({ redirect_uri: `${CALLBACK}?a=b` }), '400 page'],
  ['a redirect_uri with a fragment', asking({ redirect_uri: `${CALLBACK}#a` }), '400 page'],
  ['a redirect_uri in capitals', asking({ redirect_uri: 'https://APP.test/callback' }), '400 page'],
  ['a foreign redirect_uri and another fault', asking({ redirect_uri: 'https://evil.test', prompt: 'x' }), '400 page'],
  ['no response_type', asking({ response_type: undefined }), INVALID],
  ['response_type=none', asking({ response_type: 'none' }), refused('unsupported_response_type')],
  ['the implicit flow', asking({ response_type: 'token' }), 'fragment: unsupported_response_type+state+iss'],
  ['the hybrid flow', asking({ response_type: 'code id_token' }), 'fragment: unsupported_response_type+state+iss'],
  ['an error by form_post', asking({ response_mode: 'form_post', max_age: 'x' }), 'form: invalid_request+state+iss'],
  ['two scopes', repeating('scope=email'), INVALID],
  ['two states', repeating('state=abc'), 'query: invalid_request+iss'],
  ['two response types', repeating('response_type=code'), INVALID],
  ['two response modes', repeating('response_mode=query&response_mode=query'), INVALID],
  [
    'a client without the grant',
    (side) => side.authorize({}, side.robot),
    refused('unauthorized_client'),
    { oracle: INVALID, because: 'RFC 6749, 4.1.2.1 has unauthorized_client for this.' },
  ],
  ['an unknown scope', (side) => side.code({ scope: 'openid unheard-of' }), CODE],
  [
    'no scope',
    (side) => side.code({ scope: undefined }),
    CODE,
    { oracle: refused('access_denied'), because: "As in Keycloak, the client's default scopes apply (RFC 6749, 3.3)." },
  ],
  [
    'a nonce without openid',
    asking({ scope: 'email', nonce: 'n' }),
    'login page',
    { oracle: INVALID, because: 'Keycloak ignores it, and a nonce with no ID token does no harm.' },
  ],
  [
    'a nonce of 600 characters',
    asking({ nonce: 'n'.repeat(600) }),
    INVALID,
    { oracle: 'login page', because: 'The nonce travels in the code, which must fit in a URL.' },
  ],
  ['no PKCE from a confidential client', asking(NO_PKCE), 'login page'],
  ['no PKCE from a public client', (side) => side.authorize(NO_PKCE, side.mobile), INVALID],
  ['plain PKCE', asking({ code_challenge_method: 'plain' }), INVALID],
  ['a challenge with no method', asking({ code_challenge_method: undefined }), INVALID],
  ['a method with no challenge', asking({ code_challenge: undefined }), INVALID],
  ['a short challenge', asking({ code_challenge: 'abc' }), INVALID],
  [
    'a challenge longer than a digest',
    asking({ code_challenge: 'a'.repeat(64) }),
    INVALID,
    { oracle: 'login page', because: 'No verifier could match it, so the user is spared the login.' },
  ],
  ['a request object', asking({ request: 'a.b.c' }), refused('request_not_supported')],
  ['a request_uri', asking({ request_uri: 'urn:example:request' }), refused('request_uri_not_supported')],
  ['a registration', asking({ registration: '{}' }), refused('registration_not_supported')],
  ['a claims parameter', asking({ claims: '{"userinfo":{"email":null}}' }), 'login page'],
  [
    'an unknown prompt',
    asking({ prompt: 'dance' }),
    'login page',
    { oracle: INVALID, because: 'OpenID Connect Core, 3.1.2.1 allows either, and Keycloak ignores it.' },
  ],
  ['prompt=none beside another', asking({ prompt: 'none login' }), INVALID],
  ['prompt=none, signed out', asking({ prompt: 'none' }), refused('login_required')],
  ['prompt=none, signed in', signedInAsking({ prompt: 'none' }), CODE],
  ['prompt=login, signed in', signedInAsking({ prompt: 'login' }), 'login page'],
  [
    'prompt=consent, signed in',
    signedInAsking({ prompt: 'consent' }),
    CODE,
    { oracle: 'consent page', because: 'As in Keycloak, a client that needs no consent gets no page for it.' },
  ],
  [
    'prompt=select_account, signed in',
    signedInAsking({ prompt: 'select_account' }),
    'login page',
    { oracle: INVALID, because: 'The login page is where a user picks another account.' },
  ],
  ['another client, signed in', signedInAsking({ client_id: 'mobile' }), CODE],
  ['a long max_age, signed in', signedInAsking({ max_age: '3600' }), CODE],
  ['max_age=0, signed in', signedInAsking({ max_age: '0' }), 'login page'],
  ['max_age=0 and prompt=none', signedInAsking({ max_age: '0', prompt: 'none' }), refused('login_required')],
  ['a negative max_age', asking({ max_age: '-1' }), INVALID],
  ['a fractional max_age', asking({ max_age: '1.5' }), INVALID],
  ['a malformed id_token_hint', asking({ id_token_hint: 'a.b.c' }), INVALID],
  [
    "the user's own id_token_hint",
    async (side) => side.authorize({ prompt: 'none', id_token_hint: (await side.tokens()).id_token }),
    CODE,
  ],
  [
    "another client's id_token_hint",
    async (side) => side.authorize({ id_token_hint: (await side.tokens(side.mobile)).id_token }),
    INVALID,
  ],
  [
    "another user's id_token_hint, with prompt=none",
    async (side) => signedInAsking({ prompt: 'none', id_token_hint: await side.bobsIdToken() })(side),
    refused('login_required'),
  ],
  [
    'a login as someone other than the hinted user',
    async (side) => side.code({ id_token_hint: await side.bobsIdToken() }),
    refused('login_required'),
    { oracle: CODE, because: 'OpenID Connect Core, 3.1.2.2 forbids tokens for any other user.' },
  ],
];

const logout = (side: Side, fields, extra = '') =>
  side.browser.open(`${side.shop.endpoint('logout')}?${queryString(fields)}${extra}`);
const leaving = (fields) => async (side: Side) => {
  await side.code();
  return logout(side, fields);
};
const leavingWithHint = (fields) => async (side: Side) =>
  logout(side, { id_token_hint: (await side.tokens()).id_token, ...fields });
const BACK = { post_logout_redirect_uri: SIGNED_OUT, state: 'xyz' };

export const LOGOUT: Case[] = [
  ['no parameters', leaving({}), 'confirmation page'],
  [
    'no session',
    (side) => logout(side, {}),
    'notice page',
    { oracle: 'confirmation page', because: 'There is nothing to confirm. The library posts its form by script.' },
  ],
  ['a client_id and its address', leaving({ client_id: 'shop', ...BACK }), 'confirmation page'],
  [
    'a hint and its address',
    leavingWithHint(BACK),
    'query: state',
    {
      oracle: 'confirmation page',
      because: "As in Keycloak, an ID token of the browser's own session is proof enough.",
    },
  ],
  [
    "another user's hint",
    async (side) => leaving({ id_token_hint: await side.bobsIdToken(), ...BACK })(side),
    'confirmation page',
  ],
  [
    'a POST',
    async (side) => {
      await side.code();
      return side.browser.open(side.shop.endpoint('logout'), { form: { client_id: 'shop', ...BACK } });
    },
    'confirmation page',
  ],
  [
    'an address with no client',
    leaving(BACK),
    '400 page',
    {
      oracle: 'confirmation page',
      because: 'As in Keycloak. Ignoring the address would hide the mistake from the developer.',
    },
  ],
  ['an unknown client', leaving({ client_id: 'nobody' }), '400 page'],
  ['a foreign address', leavingWithHint({ post_logout_redirect_uri: 'https://evil.test/' }), '400 page'],
  ['the login address in place of the logout one', leavingWithHint({ post_logout_redirect_uri: CALLBACK }), '400 page'],
  ['a hint of another client', leavingWithHint({ client_id: 'mobile' }), '400 page'],
  ['a malformed hint', leaving({ id_token_hint: 'a.b.c' }), '400 page'],
  [
    'a hint with a broken signature',
    async (side) => logout(side, { id_token_hint: (await side.tokens()).id_token.replace(/[^.]+$/, 'AAAA') }),
    '400 page',
  ],
  [
    'an access token as the hint',
    async (side) => logout(side, { id_token_hint: (await side.tokens()).access_token }),
    '400 page',
  ],
  ['two states', (side) => logout(side, { client_id: 'shop', ...BACK }, '&state=abc'), '400 page'],
];
