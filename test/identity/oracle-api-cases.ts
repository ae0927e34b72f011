import { bearer, send } from '../support/http.js';
import { PASSWORD, SHOP_SECRET } from './acme.js';
import { ODD_SECRET } from './oracle.js';
import type { Case, Side } from './oracle-side.js';

const TOKENS = '200 access id refresh';
const INVALID = '400 invalid_request';
const BAD_GRANT = '400 invalid_grant';
const BAD_CLIENT = '401 invalid_client';
const BAD_TOKEN = '401 invalid_token challenge';
const MISMATCH = 'RFC 7636, 4.6 answers every verifier that does not match with invalid_grant.';
const NO_JWTS = 'The library refuses every JWT here. To Ballast it is one more token that is not valid.';
const UNREADABLE = 'The browser enforces CORS. No cookie counts here, so the page gains nothing.';
const FOR_ITSELF = { grant_type: 'client_credentials' };

const basic = (id: string, secret: string) => ({ authorization: `Basic ${btoa(`${id}:${secret}`)}` });
const SHOP = basic('shop', SHOP_SECRET);
const posting = (form, headers?) => (side: Side) => send(side.shop.endpoint('token'), { form, headers });
const redeeming = (fields, request?) => async (side: Side) => side.shop.redeem(await side.code(request), fields);
const refreshing = (fields) => async (side: Side) => side.shop.refresh((await side.tokens()).refresh_token, fields);
const NO_PKCE = { code_challenge: undefined, code_challenge_method: undefined };

export const TOKEN: Case[] = [
  ['a secret in the form', ({ shop }) => shop.post('token', FOR_ITSELF), '200 access'],
  ['a secret in the header', posting(FOR_ITSELF, SHOP), '200 access'],
  ['a form-encoded Basic secret', posting(FOR_ITSELF, basic('robot', encodeURIComponent(ODD_SECRET))), '200 access'],
  [
    'a raw Basic secret',
    posting(FOR_ITSELF, basic('robot', ODD_SECRET)),
    '200 access',
    { oracle: BAD_CLIENT, because: 'curl and many libraries skip the form encoding of RFC 6749, 2.3.1.' },
  ],
  ['Basic and the same client_id', posting({ ...FOR_ITSELF, client_id: 'shop' }, SHOP), '200 access'],
  ['Basic and another client_id', posting({ ...FOR_ITSELF, client_id: 'robot' }, SHOP), INVALID],
  [
    'one secret in both places',
    posting({ ...FOR_ITSELF, client_secret: SHOP_SECRET }, SHOP),
    '200 access',
    { oracle: INVALID, because: 'Some libraries send both, and Keycloak lets them.' },
  ],
  [
    'one secret in both places, form-encoded in Basic',
    posting({ ...FOR_ITSELF, client_secret: ODD_SECRET }, basic('robot', encodeURIComponent(ODD_SECRET))),
    '200 access',
    { oracle: INVALID, because: 'Some libraries send both, and Keycloak lets them.' },
  ],
  ['the right secret in Basic, and another', posting({ ...FOR_ITSELF, client_secret: 'wrong' }, SHOP), INVALID],
  [
    'the right secret in the form, and another',
    posting({ ...FOR_ITSELF, client_secret: SHOP_SECRET }, basic('shop', 'wrong')),
    INVALID,
  ],
  ['malformed Basic', posting(FOR_ITSELF, { authorization: `Basic ${btoa('no colon')}` }), INVALID],
  [
    'a stray bearer token',
    ({ shop }) => shop.post('token', FOR_ITSELF, bearer('stray')),
    '200 access',
    { oracle: INVALID, because: 'Browser apps add their token to every call, and Keycloak lets them.' },
  ],
  ['a wrong Basic secret', posting(FOR_ITSELF, basic('shop', 'wrong')), BAD_CLIENT],
  ['a wrong secret in the form', posting({ ...FOR_ITSELF, client_id: 'shop', client_secret: 'wrong' }), BAD_CLIENT],
  ['no secret', posting({ ...FOR_ITSELF, client_id: 'shop' }), BAD_CLIENT],
  ['an unknown client', posting(FOR_ITSELF, basic('nobody', 'secret')), BAD_CLIENT],
  [
    'no client',
    posting(FOR_ITSELF),
    BAD_CLIENT,
    { oracle: INVALID, because: 'RFC 6749, 5.2 lists "no client authentication included" under invalid_client.' },
  ],
  [
    'a secret in the query',
    ({ shop }) =>
      send(`${shop.endpoint('token')}?client_secret=${SHOP_SECRET}`, { form: { ...FOR_ITSELF, client_id: 'shop' } }),
    BAD_CLIENT,
  ],
  [
    'a secret from a public client',
    async (side) => side.mobile.redeem(await side.code({}, side.mobile), { client_secret: 'any' }),
    TOKENS,
    { oracle: BAD_CLIENT, because: 'Keycloak ignores it, and some libraries insist on sending one.' },
  ],
  ['JSON', ({ shop }) => send(shop.endpoint('token'), { json: FOR_ITSELF, headers: SHOP }), INVALID],
  ['a GET', ({ shop }) => send(`${shop.endpoint('token')}?grant_type=client_credentials`, { headers: SHOP }), '404'],
  ['no grant_type', posting({}, SHOP), INVALID],
  ['two grant types', posting(new URLSearchParams('grant_type=client_credentials&grant_type=password'), SHOP), INVALID],
  ['an unknown grant_type', posting({ grant_type: 'wish' }, SHOP), '400 unsupported_grant_type'],
  ['a grant that the client lacks', ({ robot }) => robot.refresh('token'), '400 unauthorized_client'],
  ['a public client for itself', ({ mobile }) => mobile.post('token', FOR_ITSELF), '400 unauthorized_client'],
  [
    'client credentials with openid',
    posting({ ...FOR_ITSELF, scope: 'openid offline_access' }, SHOP),
    '200 access id',
    { oracle: '200 access', because: 'Keycloak gives one, and services that sign in with an ID token rely on it.' },
  ],
  [
    'the password grant',
    ({ shop }) => shop.passwordGrant('ada', PASSWORD),
    TOKENS,
    {
      oracle: '400 unsupported_grant_type',
      because: "Keycloak's users rely on it. It is off unless the client lists it.",
    },
  ],

  ['a code', redeeming({}), TOKENS],
  ["a public client's code", async (side) => side.mobile.redeem(await side.code({}, side.mobile)), TOKENS],
  ['a code without openid', redeeming({}, { scope: 'orders' }), '200 access refresh'],
  ['a code without PKCE', redeeming({ code_verifier: undefined }, NO_PKCE), TOKENS],
  ['no code', redeeming({ code: undefined }), INVALID],
  ['a made-up code', redeeming({ code: 'made-up' }), BAD_GRANT],
  [
    'a code with no redirect_uri',
    redeeming({ redirect_uri: undefined }),
    INVALID,
    { oracle: TOKENS, because: 'RFC 6749, 4.1.3 requires it when the first request had one.' },
  ],
  ['a code with another redirect_uri', redeeming({ redirect_uri: 'https://app.test/other' }), BAD_GRANT],
  ["another client's code", redeeming({ client_id: 'mobile', client_secret: undefined }), BAD_GRANT],
  ['no verifier', redeeming({ code_verifier: undefined }), BAD_GRANT],
  ['a wrong verifier', redeeming({ code_verifier: 'a'.repeat(43) }), BAD_GRANT],
  ['a malformed verifier', redeeming({ code_verifier: 'short' }), BAD_GRANT, { oracle: INVALID, because: MISMATCH }],
  ['a verifier with no challenge', redeeming({}, NO_PKCE), BAD_GRANT, { oracle: INVALID, because: MISMATCH }],
  [
    'a code after a wrong verifier',
    async (side) => {
      const code = await side.code();
      await side.shop.redeem(code, { code_verifier: 'a'.repeat(43) });
      return side.shop.redeem(code);
    },
    TOKENS,
  ],
  [
    'the tokens of a code that was used again',
    async (side) => {
      const code = await side.code();
      const first = await side.shop.redeem(code);
      await side.shop.redeem(code);
      return side.shop.refresh(first.json.refresh_token);
    },
    BAD_GRANT,
  ],

  ['a refresh', refreshing({}), TOKENS],
  ['no refresh token', refreshing({ refresh_token: undefined }), INVALID],
  ['a made-up refresh token', refreshing({ refresh_token: 'made-up' }), BAD_GRANT],
  ["another client's refresh token", refreshing({ client_id: 'mobile', client_secret: undefined }), BAD_GRANT],
  ['an access token to refresh', async (side) => side.shop.refresh((await side.tokens()).access_token), BAD_GRANT],
  ['a refresh with a wider scope', refreshing({ scope: 'openid orders' }), '400 invalid_scope'],
  [
    'a refresh with an unknown scope',
    refreshing({ scope: 'openid unheard-of' }),
    TOKENS,
    {
      oracle: '400 invalid_scope',
      because: 'The login ignored it too, and clients repeat the scope that they first sent.',
    },
  ],
  [
    'a refresh that drops openid',
    async (side) => {
      const { refresh_token } = await side.tokens(side.shop, { scope: 'openid orders' });
      return side.shop.refresh(refresh_token, { scope: 'orders' });
    },
    TOKENS,
    { oracle: '200 access refresh', because: 'As in Keycloak, the scope of a refresh narrows only the access token.' },
  ],
  [
    'a rotated token whose successor is unused',
    async (side) => {
      const { refresh_token } = await side.tokens(side.mobile);
      await side.mobile.refresh(refresh_token);
      return side.mobile.refresh(refresh_token);
    },
    TOKENS,
    { oracle: BAD_GRANT, because: 'A second tab or a lost reply must sign nobody out.' },
  ],
  [
    'a rotated token whose successor was used',
    async (side) => {
      const { refresh_token } = await side.tokens(side.mobile);
      await side.mobile.refresh((await side.mobile.refresh(refresh_token)).json.refresh_token);
      return side.mobile.refresh(refresh_token);
    },
    BAD_GRANT,
  ],
];

const presenting = (sendingOf) => async (side: Side) =>
  send(side.shop.endpoint('userinfo'), sendingOf((await side.tokens()).access_token));

export const USERINFO: Case[] = [
  ['a GET', presenting((token) => ({ headers: bearer(token) })), '200'],
  ['a POST with no body', presenting((token) => ({ method: 'POST', headers: bearer(token) })), '200'],
  [
    'a POST with a JSON body',
    presenting((token) => ({ json: {}, headers: bearer(token) })),
    '200',
    { oracle: '400 invalid_request challenge', because: 'As in Keycloak, a body that is no form is ignored.' },
  ],
  ['a token in the form', presenting((access_token) => ({ form: { access_token } })), '200'],
  ['the scheme in lower case', presenting((token) => ({ headers: { authorization: `bearer ${token}` } })), '200'],
  [
    'a token in both places',
    presenting((access_token) => ({ form: { access_token }, headers: bearer(access_token) })),
    '400 invalid_request challenge',
  ],
  [
    'two tokens in the form',
    presenting((token) => ({ form: new URLSearchParams(`access_token=${token}&access_token=${token}`) })),
    '400 invalid_request challenge',
  ],
  [
    'a token in the query',
    async (side) => send(`${side.shop.endpoint('userinfo')}?access_token=${(await side.tokens()).access_token}`),
    '401 invalid_token bare challenge',
  ],
  ['no token', ({ shop }) => send(shop.endpoint('userinfo')), '401 invalid_token bare challenge'],
  [
    'Basic',
    ({ shop }) => send(shop.endpoint('userinfo'), { headers: SHOP }),
    '401 invalid_token bare challenge',
    {
      oracle: '400 invalid_request challenge',
      because: 'RFC 6750, 3.1 treats an unsupported scheme as no authentication at all.',
    },
  ],
  ['a made-up token', ({ shop }) => shop.userinfo('made-up'), BAD_TOKEN],
  ['an ID token', async (side) => side.shop.userinfo((await side.tokens()).id_token), BAD_TOKEN],
  ['a refresh token', async (side) => side.shop.userinfo((await side.tokens()).refresh_token), BAD_TOKEN],
  [
    'a token without openid',
    async (side) => side.shop.userinfo((await side.tokens(side.shop, { scope: 'orders' })).access_token),
    '403 insufficient_scope challenge',
  ],
  [
    "a client's own token",
    async ({ shop }) => shop.userinfo((await shop.post('token', FOR_ITSELF)).json.access_token),
    '403 insufficient_scope challenge',
    { oracle: BAD_TOKEN, because: 'As in Keycloak, the token is valid, and belongs to a service account.' },
  ],
];

/** `caller` sends one of the tokens that `owner` got to the endpoint at `path`. */
const sending =
  (path: string) =>
  (kind: string, { owner = 'shop', caller = owner, ...fields }: Record<string, string> = {}) =>
  async (side: Side) =>
    side[caller].post(path, { token: (await side.tokens(side[owner]))[kind], ...fields });
const introspecting = sending('token/introspect');
const revoking = sending('revoke');

export const INTROSPECTION: Case[] = [
  ['an access token', introspecting('access_token'), '200 active'],
  ['a refresh token', introspecting('refresh_token'), '200 active'],
  ['a wrong hint', introspecting('access_token', { token_type_hint: 'refresh_token' }), '200 active'],
  ['an unknown hint', introspecting('access_token', { token_type_hint: 'ticket' }), '200 active'],
  [
    'an ID token',
    introspecting('id_token'),
    '200 inactive',
    { oracle: '400 unsupported_token_type', because: NO_JWTS },
  ],
  ['a made-up token', ({ shop }) => shop.post('token/introspect', { token: 'made-up' }), '200 inactive'],
  ['no token', ({ shop }) => shop.post('token/introspect', {}), INVALID],
  ['a wrong secret', introspecting('access_token', { client_secret: 'wrong' }), BAD_CLIENT],
  ["another client's access token", introspecting('access_token', { caller: 'robot' }), '200 active'],
  [
    "another client's refresh token",
    introspecting('refresh_token', { caller: 'robot' }),
    '200 inactive',
    { oracle: '200 active', because: 'Services never get refresh tokens, so only the holder may ask (RFC 7662, 4).' },
  ],
  [
    'a public client',
    introspecting('access_token', { owner: 'mobile' }),
    BAD_CLIENT,
    { oracle: '200 active', because: 'RFC 7662, 2.1 requires authorization, and a client id is no secret.' },
  ],
];

const afterRevoking = (revoked: string, asked: string) => async (side: Side) => {
  const tokens = await side.tokens();
  await side.shop.post('revoke', { token: tokens[revoked] });
  return side.shop.post('token/introspect', { token: tokens[asked] });
};

export const REVOCATION: Case[] = [
  ['a refresh token', revoking('refresh_token'), '200'],
  ["a public client's token", revoking('refresh_token', { owner: 'mobile' }), '200'],
  ['a wrong hint', revoking('refresh_token', { token_type_hint: 'access_token' }), '200'],
  ['an ID token', revoking('id_token'), '200', { oracle: '400 unsupported_token_type', because: NO_JWTS }],
  ['a made-up token', ({ shop }) => shop.post('revoke', { token: 'made-up' }), '200'],
  ['no token', ({ shop }) => shop.post('revoke', {}), INVALID],
  ['a wrong secret', revoking('refresh_token', { client_secret: 'wrong' }), BAD_CLIENT],
  ["another client's refresh token", revoking('refresh_token', { caller: 'robot' }), INVALID],
  ["another client's access token", revoking('access_token', { caller: 'robot' }), INVALID],
  [
    "another client's token, from a public client",
    revoking('refresh_token', { caller: 'mobile' }),
    INVALID,
    { oracle: '200', because: 'RFC 7009, 2.1 tells the client. A signed token cannot be guessed.' },
  ],
  ['a revoked access token', afterRevoking('access_token', 'access_token'), '200 inactive'],
  ['a revoked refresh token', afterRevoking('refresh_token', 'refresh_token'), '200 inactive'],
  ['the access token of a revoked refresh token', afterRevoking('refresh_token', 'access_token'), '200 inactive'],
  [
    'the refresh token of a revoked access token',
    afterRevoking('access_token', 'refresh_token'),
    '200 active',
    { oracle: '200 inactive', because: 'RFC 7009, 2.1 allows either, and Keycloak keeps it.' },
  ],
];

const OWN = { origin: 'https://app.test' };
const FOREIGN = { origin: 'https://evil.test' };
const preflight =
  (path: string, origin, method = 'POST') =>
  ({ shop }: Side) =>
    send(shop.endpoint(path), { method: 'OPTIONS', headers: { ...origin, 'access-control-request-method': method } });
const refreshingFrom =
  (origin, name = 'mobile') =>
  async (side: Side) => {
    const { refresh_token } = await side.tokens(side[name]);
    return side[name].post('token', { grant_type: 'refresh_token', refresh_token }, origin);
  };
const userinfoFrom = (origin) => presenting((token) => ({ headers: { ...bearer(token), ...origin } }));

export const CORS: Case[] = [
  ['the keys, from anywhere', ({ shop }) => send(shop.endpoint('certs'), { headers: FOREIGN }), '200, shared'],
  ['a preflight for the keys', preflight('certs', FOREIGN, 'GET'), '204, shared'],
  ['a preflight for tokens', preflight('token', OWN), '204, shared'],
  ['a preflight for userinfo', preflight('userinfo', OWN, 'GET'), '204, shared'],
  ['a preflight for revocation', preflight('revoke', OWN), '204, shared'],
  [
    'a foreign preflight',
    preflight('token', FOREIGN),
    '204',
    { oracle: '204, shared', because: "An origin that none of the realm's clients has needs no further request." },
  ],
  ["tokens, from the app's origin", refreshingFrom(OWN), `${TOKENS}, shared`],
  ['tokens, from a foreign origin', refreshingFrom(FOREIGN), TOKENS, { oracle: INVALID, because: UNREADABLE }],
  [
    'tokens, from the null origin',
    refreshingFrom({ origin: 'null' }),
    TOKENS,
    { oracle: INVALID, because: UNREADABLE },
  ],
  [
    "a confidential client's tokens",
    refreshingFrom(OWN, 'shop'),
    `${TOKENS}, shared`,
    { oracle: INVALID, because: 'As in Keycloak, webOrigins apply to every kind of client.' },
  ],
  [
    "an error, from the app's origin",
    ({ mobile }) => mobile.post('token', { grant_type: 'refresh_token', refresh_token: 'made-up' }, OWN),
    `${BAD_GRANT}, shared`,
  ],
  ["userinfo, from the app's origin", userinfoFrom(OWN), '200, shared'],
  [
    'userinfo, from a foreign origin',
    userinfoFrom(FOREIGN),
    '200',
    { oracle: '400 invalid_request challenge', because: UNREADABLE },
  ],
  [
    "a refused token, from the app's origin",
    ({ shop }) => send(shop.endpoint('userinfo'), { headers: { ...bearer('made-up'), ...OWN } }),
    `${BAD_TOKEN}, shared`,
  ],
  [
    'the authorization endpoint',
    ({ browser, shop }) => browser.open(shop.authorizationUrl({ prompt: 'none' }), { headers: OWN }),
    'query: login_required+iss',
  ],
];
