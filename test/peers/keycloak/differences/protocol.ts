/** The rows that protocol.test.ts shows. A path is the name of a case, then the part of its answer. */
import { isDeepStrictEqual } from 'node:util';
import type { Difference, Mismatch } from '../differences.js';
import { anyOf, at, type Explains } from './matching.js';

/** For each path, exactly what Keycloak gives and what Ballast gives. */
function exactly(values: Record<string, [keycloak: unknown, ballast: unknown]>): Explains {
  return ({ path, keycloak, ballast }) => isDeepStrictEqual(values[path], [keycloak, ballast]);
}

/** The same pair of values in each of these cases. */
function inCases(names: string[], keycloak: unknown, ballast: unknown): Explains {
  return exactly(Object.fromEntries(names.map((name) => [name, [keycloak, ballast]])));
}

/** One part of the answer, in any case that has it. */
function inPart(part: string, keycloak: unknown[], ballast: unknown[]): Explains {
  return (found) =>
    found.path.endsWith(`.${part}`) && keycloak.includes(found.keycloak) && ballast.includes(found.ballast);
}

/** A list in discovery, by what only Keycloak has in it and what only Ballast has. */
function listed(name: RegExp, onlyKeycloak: string[], onlyBallast: string[] = []): Explains {
  const without = (all: unknown, some: unknown) =>
    (all as string[]).filter((item) => !(some as string[]).includes(item));
  return ({ path, keycloak, ballast }: Mismatch) =>
    new RegExp(`^discovery\\.body\\.${name.source}_supported$`).test(path) &&
    [keycloak, ballast].every(Array.isArray) &&
    isDeepStrictEqual([without(keycloak, ballast), without(ballast, keycloak)], [onlyKeycloak, onlyBallast]);
}

const UNANNOUNCED = new RegExp(
  `^discovery\\.body\\.(${[
    'check_session_iframe',
    '(id_token|userinfo|request_object|authorization)_encryption_(alg|enc)_values_supported',
    '(userinfo|request_object|authorization|dpop|backchannel_authentication_request)_signing_alg_values_supported',
    'backchannel_token_delivery_modes_supported|backchannel_authentication_endpoint',
    'registration_endpoint|require_request_uri_registration|claim_types_supported',
    'tls_client_certificate_bound_access_tokens|mtls_endpoint_aliases',
  ].join('|')})$`,
);

const GRANT = 'urn:ietf:params:oauth:grant-type';
const HMAC = ['HS256', 'HS384', 'HS512'];
const underPath = (...ends: string[]) => ends.map((end) => `https://app.test/app/${end} under https://app.test/app/*`);
const OTHER_TAB = ["after revoking another tab's refresh token", "after another tab's code is used twice"];
const ABOUT_THE_USER =
  /^introspect (a refresh|an offline) token\.body\.(aud|auth_time|acr|allowed-origins|realm_access|email(_verified)?|(given_|family_|preferred_user)?name)$/;

export const PROTOCOL: Difference[] = [
  {
    topic: 'Discovery',
    subject: 'Features in discovery',
    keycloak:
      'Also the implicit, hybrid, CIBA, UMA and JWT bearer grants, request objects, signed or encrypted responses, DPoP, client certificates, `client_secret_jwt`, plain PKCE, pairwise subjects, client registration and the session iframe',
    ballast: 'None of those',
    reason: 'Ballast announces only what it has, so a library that reads discovery does not try them.',
    explains: anyOf(
      ({ path, ballast }) => UNANNOUNCED.test(path) && ballast === undefined,
      inCases(
        ['request', 'request_uri'].map((name) => `discovery.body.${name}_parameter_supported`),
        true,
        false,
      ),
      listed(/grant_types/, [
        'implicit',
        `${GRANT}:jwt-bearer`,
        `${GRANT}:uma-ticket`,
        'urn:openid:params:grant-type:ciba',
      ]),
      listed(/response_types/, [
        'code id_token',
        'code id_token token',
        'code token',
        'id_token',
        'id_token token',
        'none',
        'token',
      ]),
      listed(/response_modes/, ['form_post.jwt', 'fragment.jwt', 'jwt', 'query.jwt']),
      listed(/subject_types/, ['pairwise']),
      listed(/code_challenge_methods/, ['plain']),
      listed(/(token|revocation)_endpoint_auth_methods/, ['client_secret_jwt', 'tls_client_auth'], ['none']),
      listed(/introspection_endpoint_auth_methods/, ['client_secret_jwt', 'tls_client_auth']),
      listed(/\w+_endpoint_auth_signing_alg_values/, HMAC, ['Ed25519']),
    ),
  },
  {
    topic: 'Discovery',
    subject: 'Algorithms, claims and other values in discovery',
    keycloak: 'Every signature algorithm. `acr` is `0` or `1`.',
    ballast:
      "The realm's one algorithm. `acr` is `1` or `2`. More claims, `select_account` and the languages are listed.",
    reason: 'Ballast announces what it does, so a library that reads discovery can rely on it.',
    explains: anyOf(
      listed(/id_token_signing_alg_values/, [
        'ES256',
        'ES384',
        'ES512',
        'EdDSA',
        ...HMAC,
        'PS256',
        'PS384',
        'PS512',
        'RS384',
        'RS512',
      ]),
      listed(/acr_values/, ['0'], ['2']),
      listed(/claims/, [], ['amr', 'email_verified', 'sid']),
      listed(/prompt_values/, [], ['select_account']),
      ({ path, keycloak }) => path === 'discovery.body.ui_locales_supported' && keycloak === undefined,
    ),
  },
  {
    topic: 'Discovery',
    subject: 'The keys at `certs`, besides the one that signs',
    keycloak: 'An RSA key for encryption',
    ballast: 'An ES256 key',
    reason: "Apps encrypt nothing for Ballast. The ES256 key signs the gateway's sessions.",
    explains: exactly({
      'certs.body.keys': [
        ['enc RSA-OAEP', 'sig RS256'],
        ['sig ES256', 'sig RS256'],
      ],
    }),
  },
  {
    topic: 'Discovery',
    subject: 'Caching',
    keycloak: 'Nothing may be cached. Errors have `Pragma` too, and a few replies have no `Cache-Control`.',
    ballast: "Discovery, the keys and the realm's summary may be cached for a minute. All else has `no-store`.",
    reason: 'A new key is published long before it signs.',
    explains: anyOf(
      exactly({
        'discovery.cache-control': ['no-cache, must-revalidate, no-transform, no-store', 'private, max-age=60'],
        'realm.cache-control': ['no-cache', 'private, max-age=60'],
        'certs.cache-control': ['no-cache', 'private, max-age=60'],
      }),
      inPart(
        'cache-control',
        [undefined, 'no-cache', 'no-store, no-cache', 'no-store, must-revalidate, max-age=0'],
        ['no-store'],
      ),
      inPart('pragma', ['no-cache'], [undefined]),
    ),
  },
  {
    topic: 'Discovery',
    subject: 'The admin API',
    keycloak: 'Under `/admin`, beside the login pages',
    ballast: '404, unless the realm has `keycloakAdminApi`',
    reason: 'It is there only in a realm that [turns it on](keycloak-admin-api.md), since it faces the internet.',
    explains: exactly({ 'admin API': [401, 404] }),
  },
  {
    topic: 'Errors',
    subject: '`error_description`',
    keycloak: 'Its own words, or none',
    ballast: 'Other words, and always there',
    reason: 'The text is for people. An app should act on `error`.',
    explains: ({ path, ballast }) => path.endsWith('.error_description') && typeof ballast === 'string',
  },
  {
    topic: 'Errors',
    subject: 'The redirect back to the app',
    keycloak: 'Status 302. A client can be set to get no `iss` or `session_state`.',
    ballast: 'Status 303. Every client gets both.',
    reason: 'RFC 9700 advises 303, so that no browser posts a password on. `iss` stops mix-up attacks.',
    explains: anyOf(
      inPart('status', [302], [303]),
      exactly({
        'client that excludes fields.fields.iss': [undefined, '{server}/realms/protocol'],
        'client that excludes fields.fields.session_state': [undefined, 'a string'],
      }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'The implicit and hybrid flows, `response_type=none`, `response_mode=jwt` and request objects',
    keycloak: 'Answered. The first two need a setting of the client.',
    ballast: 'Refused',
    reason:
      'Ballast has only the code flow. RFC 9700 advises against tokens in addresses, and a pushed request protects its parameters.',
    explains: exactly({
      'implicit flow': ['access_token id_token', 'unsupported_response_type'],
      'implicit flow, not allowed': ['unauthorized_client', 'unsupported_response_type'],
      'hybrid flow': ['code id_token', 'unsupported_response_type'],
      'response_type none': ['back at the app', 'unsupported_response_type'],
      'response_mode jwt': ['back at the app', 'page 400'],
      'request object': ['code', 'request_not_supported'],
    }),
  },
  {
    topic: 'Errors',
    subject: 'A public client without PKCE, and plain PKCE',
    keycloak: 'A code, unless the client is set to require S256',
    ballast: '`invalid_request`. The import names the public clients to check, and `allowWithoutPkce` exempts one.',
    reason: 'Without S256, whoever sees the request and its code can redeem the code.',
    explains: inCases(['no PKCE, public', 'plain PKCE', 'PKCE without a method'], 'code', 'invalid_request'),
  },
  {
    topic: 'Errors',
    subject: 'An unknown level in `claims` or `acr_values`, and a `claims` that is not JSON',
    keycloak: 'An error page if the level is essential, and else the login page. What it cannot read is ignored.',
    ballast:
      '`unmet_authentication_requirements` if the level is essential, and else it is passed over. What it cannot read gets `invalid_request`.',
    reason: 'The app hears why it got no code, and never gets a weaker token than it demanded.',
    explains: exactly({
      'claims parameter': ['page 400', 'unmet_authentication_requirements'],
      'claims parameter that is not JSON': ['code', 'invalid_request'],
      'unknown acr_values': ['login page', 'code'],
    }),
  },
  {
    topic: 'Errors',
    subject: '`prompt=select_account`, and `id_token_hint` at a login',
    keycloak: 'Both are ignored.',
    ballast: 'The first shows the login page. The hint must be valid, and only its user gets a code.',
    reason: 'OpenID Connect defines them so.',
    explains: exactly({
      'prompt select_account': ['code', 'login page'],
      'bad id_token_hint': ['code', 'invalid_request'],
      "another user's id_token_hint": ['code', 'login_required'],
    }),
  },
  {
    topic: 'Errors',
    subject: '`prompt=none` while consent is missing',
    keycloak: '`interaction_required`',
    ballast: '`consent_required`',
    reason: 'OpenID Connect has that error for this case. Both mean: ask again without `prompt=none`.',
    explains: exactly({ 'prompt none, without consent': ['interaction_required', 'consent_required'] }),
  },
  {
    topic: 'Errors',
    subject: 'A `nonce` of over 512 characters',
    keycloak: 'Accepted',
    ballast: '`invalid_request`',
    reason: 'The nonce travels in the code, which must fit in an address.',
    explains: exactly({ 'long nonce': ['code', 'invalid_request'] }),
  },
  {
    topic: 'Errors',
    subject: 'An unknown scope',
    keycloak: '`invalid_scope`',
    ballast: 'It is ignored.',
    reason: 'OpenID Connect asks for that. `scope` in the response says what was granted.',
    explains: anyOf(
      exactly({ 'unknown scope': ['invalid_scope', 'code'] }),
      inCases(['refresh with an unknown scope', 'password with an unknown scope'], '400 invalid_scope', '200'),
    ),
  },
  {
    topic: 'Errors',
    subject: 'Redirect addresses under a wildcard',
    keycloak: '`*` alone matches any address. A path may have `/./`, `%2F` or `%25`.',
    ballast:
      '`*` alone matches only loopback, and such paths are refused. `http://localhost:*` also matches with no port.',
    reason: 'A code must reach only the app. Servers disagree on where such a path leads.',
    explains: anyOf(
      inCases([...underPath('a/./b', 'a%2Fb', '100%25'), 'https://app.test/cb under *'], 'code', 'page 400'),
      exactly({ 'http://localhost/cb under http://localhost:*': ['page 400', 'code'] }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'Who is told of a faulty login request',
    keycloak:
      'The user, for a bad `max_age`, a bearer-only client, or `prompt=create` with sign-up off. The app, for two `redirect_uri`s or an unknown `response_mode`.',
    ballast: 'The other way round. A repeated `state` is not sent back, and `prompt=none login` is `invalid_request`.',
    reason: 'The app is told whenever it is certain where and how to tell it, as RFC 6749 asks.',
    explains: anyOf(
      inCases(['bad max_age', 'prompt create, with sign-up off'], 'page 400', 'invalid_request'),
      inCases(['repeated redirect_uri', 'unknown response_mode'], 'invalid_request', 'page 400'),
      exactly({
        'bearer-only client': ['page 403', 'unauthorized_client'],
        'repeated state.fields.state': ['s', undefined],
        'prompt none and login': ['login_required', 'invalid_request'],
      }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'A client that fails to authenticate',
    keycloak:
      '`unauthorized_client` for a wrong secret and `invalid_client` for an unknown client. Other cases get 400, 401 or 403.',
    ballast: 'Always 401 `invalid_client`, with `WWW-Authenticate`',
    reason: 'RFC 6749 has that error for it, and one answer does not show which clients exist.',
    explains: anyOf(
      at('.refused: the old secret.body.error', 'unauthorized_client', 'invalid_client'),
      inCases(
        [
          'wrong secret in the form',
          'wrong secret by Basic',
          'no secret',
          'revoke with a wrong secret',
          'logout with a wrong secret',
        ],
        '401 unauthorized_client',
        '401 invalid_client',
      ),
      inCases(
        [
          'assertion for another server',
          'assertion for two servers',
          'assertion without jti',
          'assertion, again',
          'secret in place of an assertion',
        ],
        '400 invalid_client',
        '401 invalid_client',
      ),
      exactly({
        'push with a wrong secret': ['401 invalid_request', '401 invalid_client'],
        'introspect as a public client': ['403 invalid_request', '401 invalid_client'],
      }),
      inPart('challenge', [undefined], ['Basic realm="{server}/realms/protocol"']),
    ),
  },
  {
    topic: 'Errors',
    subject: 'HTTP Basic',
    keycloak: 'A client or secret in the form overrides it. Its secret must be form-encoded.',
    ballast: '`invalid_request` if the form disagrees with it. Its secret may be encoded or not.',
    reason: 'A request must not name two clients or two secrets. curl and many libraries skip the encoding.',
    explains: anyOf(
      inCases(
        ['Basic beside another client_id', 'right secret by Basic, wrong in the form'],
        '401 unauthorized_client',
        '400 invalid_request',
      ),
      exactly({
        'wrong secret by Basic, right in the form': ['200', '400 invalid_request'],
        'raw secret by Basic': ['401 unauthorized_client', '200'],
      }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'A grant that the client may not use',
    keycloak: '`unauthorized_client`, `invalid_client` or `invalid_request`, with 400 or 401',
    ballast: 'Always 400 `unauthorized_client`',
    reason: 'RFC 6749 has that error for it.',
    explains: anyOf(
      inCases(
        ['bearer-only client at token', 'password, where consent is needed'],
        '400 invalid_client',
        '400 unauthorized_client',
      ),
      inCases(
        ['client credentials, not allowed', 'client credentials, public'],
        '401 unauthorized_client',
        '400 unauthorized_client',
      ),
      exactly({ 'token exchange, not allowed': ['400 invalid_request', '400 unauthorized_client'] }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'A malformed call, such as one that lacks a parameter',
    keycloak: 'Some get `invalid_grant` or 401. A GET of `token` gets 405, and an unknown realm a sentence as `error`.',
    ballast: '400 `invalid_request`, or `unsupported_response_type` for a push. The last two get 404.',
    reason: "These are RFC 6749's errors. Apps throw their tokens away on `invalid_grant`.",
    explains: anyOf(
      inCases(['code without redirect_uri', 'no password'], '400 invalid_grant', '400 invalid_request'),
      inCases(
        ['discovery in an unknown realm', 'realm, unknown', 'token in an unknown realm'],
        '404 Realm does not exist',
        '404 invalid_request',
      ),
      exactly({
        'no username': ['401 invalid_request', '400 invalid_request'],
        'broken Basic': ['401 invalid_client', '400 invalid_request'],
        'token by GET': [405, 404],
        'push with an unknown response_type': ['400 invalid_request', '400 unsupported_response_type'],
      }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'A refresh that asks for a scope that the login did not get',
    keycloak: 'Tokens without that scope',
    ballast: '`invalid_scope`',
    reason: 'RFC 6749 forbids the request. Leave `scope` out to get what the login had.',
    explains: exactly({ 'refresh with more scopes': ['200', '400 invalid_scope'] }),
  },
  {
    topic: 'Errors',
    subject: "A public client's refresh token, after its successor has been used",
    keycloak: 'It works, unless "Revoke refresh token" is on.',
    ballast: '`invalid_grant`, and its successors end too.',
    reason: 'RFC 9700 requires this of a public client, so that a stolen token is noticed. Store each new token.',
    explains: exactly({ 'spent refresh token, public': ['200', '400 invalid_grant'] }),
  },
  {
    topic: 'Errors',
    subject: "A page whose origin is not among the client's",
    keycloak: 'Its preflight passes, and its call gets 403. For the keys, any origin is named in the reply.',
    ballast:
      'Its preflight fails unless another client has that origin. Its call is answered, but the browser hides the reply. The keys have `*`.',
    reason: 'No cookie counts at these endpoints, so such a page gains nothing.',
    explains: anyOf(
      inCases(['foreign origin', "another client's origin"], '403 Invalid origin', '200'),
      exactly({
        'preflight from a foreign origin': ['allowed', 'refused'],
        'certs for a foreign origin': ['https://other.test', '*'],
      }),
    ),
  },
  {
    topic: 'Errors',
    subject: 'A refusal at userinfo',
    keycloak: "No body. `realm` in `WWW-Authenticate` is the realm's name.",
    ballast: 'The same status and error, also as JSON. `realm` is the issuer, or is left out for a malformed call.',
    reason: 'Some libraries read only the body.',
    explains: anyOf(
      exactly({
        'userinfo without a token': ['401', '401 invalid_token'],
        'userinfo with the token twice.challenge': [
          'Bearer realm="protocol", error="invalid_request"',
          'Bearer error="invalid_request"',
        ],
      }),
      ({ path, keycloak, ballast }) => /^userinfo.*\.body$/.test(path) && keycloak === '' && 'error' in Object(ballast),
      ({ path, keycloak, ballast }) => /^userinfo.*\.type$/.test(path) && !keycloak && ballast === 'application/json',
      ({ path, keycloak, ballast }) =>
        /^userinfo.*\.challenge$/.test(path) &&
        ballast === String(keycloak).replace('"protocol"', '"{server}/realms/protocol"'),
    ),
  },
  {
    topic: 'Introspection',
    subject: "A caller that is not in the access token's `aud`",
    keycloak: 'Not active',
    ballast: 'Active',
    reason:
      'Any client with a secret may ask, as in earlier versions of Keycloak. A service must check `aud` in the reply.',
    explains: exactly({ 'introspect as a client outside aud': ['inactive', 'active'] }),
  },
  {
    topic: 'Introspection',
    subject: 'A wrong or unknown `token_type_hint`, or none for a refresh token',
    keycloak: 'Not active, or an error',
    ballast: 'The hint is ignored.',
    reason: 'RFC 7662 has the server try every type. `token_type` is `Bearer` only for an access token.',
    explains: anyOf(
      inCases(['introspect with a wrong hint', 'introspect a refresh token, with no hint'], 'inactive', 'active'),
      exactly({ 'introspect with an unknown hint': ['400 invalid_request', 'active'] }),
    ),
  },
  {
    topic: 'Introspection',
    subject: 'An ID token',
    keycloak: 'Active',
    ballast: 'Not active',
    reason: 'A service that trusts `active` would take an ID token for an access token.',
    explains: exactly({ 'introspect an ID token': ['active', 'inactive'] }),
  },
  {
    topic: 'Introspection',
    subject: 'A refresh or offline token',
    keycloak: "With the user's profile and roles, and with hidden scopes. An offline token has no `exp`.",
    ballast: 'With `sub`, `username`, and the `scope` of the token response. `exp` is the latest end of its session.',
    reason: 'A refresh token opens nothing by itself. Introspect the access token for claims.',
    explains: anyOf(
      ({ path, ballast }) => ABOUT_THE_USER.test(path) && ballast === undefined,
      exactly({
        'introspect a refresh token.body.scope': [
          'acr basic email openid profile roles service_account web-origins',
          'email openid profile',
        ],
        'introspect an offline token.body.scope': [
          'acr basic email offline_access openid profile roles service_account web-origins',
          'email offline_access openid profile',
        ],
        'introspect an offline token.body.exp': [undefined, 'a number'],
      }),
    ),
  },
  {
    topic: 'Logout',
    subject: 'Revoking an ID token, or a token that is not valid',
    keycloak: '400, or 200 with an error in the body',
    ballast: '200 with no body',
    reason: 'RFC 7009 asks for 200 when there is nothing to revoke.',
    explains: anyOf(
      exactly({ 'revoke an ID token': ['400 unsupported_token_type', '200'] }),
      inCases(['revoke junk', 'revoke again'], '200 invalid_token', '200'),
    ),
  },
  {
    topic: 'Logout',
    subject: 'Revoking a refresh token, or using a code twice',
    keycloak: "Ends all of that client's tokens in the browser's session",
    ballast: 'Ends the tokens that came from that code',
    reason: 'Each tab has tokens of its own, so one does not sign out another. A logout ends them all.',
    explains: anyOf(
      inCases(
        OTHER_TAB.map((name) => `${name}.userinfo`),
        '401 invalid_token',
        '200',
      ),
      inCases(
        OTHER_TAB.map((name) => `${name}.active`),
        false,
        true,
      ),
      inCases(
        OTHER_TAB.map((name) => `${name}.refresh`),
        '400 invalid_grant',
        '200',
      ),
    ),
  },
  {
    topic: 'Logout',
    subject: 'A login whose first app asks for `offline_access`',
    keycloak: 'The browser is not left signed in.',
    ballast: 'It is, as after any login.',
    reason: "The offline token has a session of its own, beside the browser's.",
    explains: exactly({ 'after an offline login alone.session': [false, true] }),
  },
  {
    topic: 'Logout',
    subject: 'Parameters of a logout',
    keycloak: 'An unknown `client_id` is ignored. An address with a fragment needs a wildcard.',
    ballast: 'An unknown `client_id` gets an error page. Any registered address may have a fragment.',
    reason: "The error shows a mistake in the app's settings. A fragment cannot lead to another site.",
    explains: exactly({
      'logout with an unknown client_id': ['question page, signed in', 'page 400, signed in'],
      'logout to a hash route of an exact address': ['page 400, signed in', 'back at the app, signed out'],
    }),
  },
];
