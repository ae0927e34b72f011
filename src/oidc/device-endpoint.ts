import { SECOND } from '../config/values.js';
import { type RequestContext, sourceOf } from '../login/request-context.js';
import { knownScopes } from '../realms/clients/offered-scopes.js';
import { DEVICE_CODE_LIFE, POLL_INTERVAL, STARTS, startDeviceLogin } from '../realms/sessions/device-logins.js';
import { readChallenge, readNonce } from './authorization-request.js';
import { authenticateClient } from './client-authentication.js';
import { DEVICE_PATH } from './device-pages.js';
import { OAuthError } from './oauth-error.js';
import { Parameters } from './parameters.js';
import { plainDemandOf } from './requested-level.js';

/** RFC 8628, section 3.1. As in Keycloak, a device may add PKCE and a nonce. */
export async function deviceEndpoint(context: RequestContext): Promise<Record<string, unknown>> {
  const { realm, request, reply } = context;
  const parameters = Parameters.of(request);
  const client = await authenticateClient(context, parameters);
  if (!client.grants.includes('device_code')) {
    throw new OAuthError('unauthorized_client', "The client's grants do not list device_code.");
  }
  const started = await startDeviceLogin(realm, sourceOf(context), {
    clientId: client.id,
    scopes: knownScopes(client, parameters.list('scope')),
    needsSecondFactor: plainDemandOf(realm, client, parameters).secondFactor !== undefined,
    challenge: readChallenge(parameters, client.requirePkce),
    nonce: readNonce(parameters),
  });
  if (started === 'throttled') {
    reply.header('retry-after', STARTS.per / SECOND);
    throw new OAuthError('slow_down', 'Too many device logins were started from this address.', 429);
  }
  const { deviceCode, userCode, copy } = started;
  const page = realm.issuer + DEVICE_PATH;
  return {
    device_code: deviceCode,
    user_code: userCode,
    verification_uri: page,
    verification_uri_complete: `${page}?${new URLSearchParams({ user_code: userCode, ...(copy && { copy }) })}`,
    expires_in: DEVICE_CODE_LIFE / SECOND,
    interval: POLL_INTERVAL / SECOND,
  };
}
