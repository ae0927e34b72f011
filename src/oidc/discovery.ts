import { createPublicKey } from 'node:crypto';
import { PATHS } from '../login/flow.js';
import type { RequestContext } from '../login/request-context.js';
import { OFFLINE_ACCESS, STANDARD_SCOPES } from '../realms/clients/standard-scopes.js';
import { levelsOf } from '../realms/credentials/acr-levels.js';
import { offersRegistration } from '../realms/mailing/email-links.js';
import { LANGUAGES } from '../wording/languages.js';
import { PROMPTS, RESPONSE_MODES } from './authorization-request.js';
import { ASSERTION_ALGORITHMS } from './client-assertion.js';
import { shareWithEveryone } from './cors.js';
import { GRANT_TYPES } from './token-endpoint.js';

const CLIENT_AUTHENTICATION = ['client_secret_basic', 'client_secret_post', 'private_key_jwt'];

/** These documents are public. They may be cached briefly: a new key is published long before it signs. */
async function publish(context: RequestContext): Promise<void> {
  const { isNamed } = await shareWithEveryone(context);
  // Some shared caches ignore `Vary`, and would give one origin's reply to another.
  context.reply.header('cache-control', `${isNamed ? 'private' : 'public'}, max-age=60`);
}

export async function discoveryEndpoint(context: RequestContext): Promise<Record<string, unknown>> {
  const { issuer, settings } = context.realm;
  const endpoints = `${issuer}/protocol/openid-connect`;
  await publish(context);
  return {
    issuer,
    authorization_endpoint: `${endpoints}/auth`,
    token_endpoint: `${endpoints}/token`,
    userinfo_endpoint: `${endpoints}/userinfo`,
    jwks_uri: `${endpoints}/certs`,
    end_session_endpoint: `${endpoints}/logout`,
    revocation_endpoint: `${endpoints}/revoke`,
    introspection_endpoint: `${endpoints}/token/introspect`,
    device_authorization_endpoint: `${endpoints}/auth/device`,
    pushed_authorization_request_endpoint: `${endpoints}/ext/par/request`,
    require_pushed_authorization_requests: false,
    grant_types_supported: Object.values(GRANT_TYPES),
    response_types_supported: ['code'],
    response_modes_supported: RESPONSE_MODES,
    prompt_values_supported: PROMPTS.filter((prompt) => prompt !== 'create' || offersRegistration(context.realm)),
    acr_values_supported: levelsOf(context.realm).map(({ name }) => name),
    ui_locales_supported: LANGUAGES,
    subject_types_supported: ['public'],
    scopes_supported: [
      ...new Set([
        'openid',
        ...STANDARD_SCOPES.map((scope) => scope.name),
        OFFLINE_ACCESS,
        ...context.realm.clientScopes
          .entries()
          .flatMap(([name, { isForSaml }]) => (isForSaml ? [] : name))
          .sort(),
      ]),
    ],
    claims_supported: [
      ...['iss', 'sub', 'aud', 'azp', 'sid', 'iat', 'exp', 'nonce', 'auth_time', 'acr', 'amr'],
      ...['preferred_username', 'name', 'given_name', 'family_name', 'email', 'email_verified'],
    ],
    id_token_signing_alg_values_supported: [settings.tokens.algorithm],
    code_challenge_methods_supported: ['S256'],
    token_endpoint_auth_methods_supported: [...CLIENT_AUTHENTICATION, 'none'],
    revocation_endpoint_auth_methods_supported: [...CLIENT_AUTHENTICATION, 'none'],
    introspection_endpoint_auth_methods_supported: CLIENT_AUTHENTICATION,
    token_endpoint_auth_signing_alg_values_supported: ASSERTION_ALGORITHMS,
    revocation_endpoint_auth_signing_alg_values_supported: ASSERTION_ALGORITHMS,
    introspection_endpoint_auth_signing_alg_values_supported: ASSERTION_ALGORITHMS,
    authorization_response_iss_parameter_supported: true,
    backchannel_logout_supported: true,
    backchannel_logout_session_supported: true,
    frontchannel_logout_supported: true,
    frontchannel_logout_session_supported: true,
    claims_parameter_supported: true,
    request_parameter_supported: false,
    request_uri_parameter_supported: false,
  };
}

/** Keycloak's summary of a realm. Libraries that take one key in place of a JWKS read `public_key` here. */
export async function realmEndpoint(context: RequestContext): Promise<Record<string, unknown>> {
  const { name, issuer, keys, settings, store } = context.realm;
  const signing = keys.current(settings.tokens.algorithm, store.now);
  const key = signing && createPublicKey({ key: signing.jwk, format: 'jwk' });
  await publish(context);
  return {
    realm: name,
    public_key: key?.export({ type: 'spki', format: 'der' }).toString('base64'),
    'token-service': `${issuer}/protocol/openid-connect`,
    'account-service': issuer + PATHS.account,
    // Ballast revokes by epoch, not by time.
    'tokens-not-before': 0,
  };
}

export async function certsEndpoint(context: RequestContext): Promise<{ keys: object[] }> {
  const { keys, settings, store } = context.realm;
  const signing = keys.current(settings.tokens.algorithm, store.now);
  await publish(context);
  return {
    keys: keys
      .published(store.now)
      // Some clients take the first key and ignore `kid`.
      .sort((first, second) => Number(second === signing) - Number(first === signing))
      .map((key) => keys.publicJwk(key)),
  };
}
