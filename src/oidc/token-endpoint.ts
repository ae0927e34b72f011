import { GRANTS, type GrantType } from '../config/realm.js';
import { orderedId } from '../crypto/secret.js';
import { addToLog } from '../http/api-server.js';
import { signInDirectly } from '../login/direct-login.js';
import { callerOf, publicSourceOf, type RequestContext } from '../login/request-context.js';
import { migrateRefreshToken } from '../login/token-migration.js';
import { migrateCode } from '../login/token-migration-code.js';
import { REFUSAL_PHRASE } from '../login/wording.js';
import type { Client } from '../realms/clients/clients.js';
import { knownScopes } from '../realms/clients/offered-scopes.js';
import type { Access, Denial } from '../realms/sessions/access.js';
import { redeemCode } from '../realms/sessions/codes.js';
import { pollDeviceLogin } from '../realms/sessions/device-logins.js';
import { openGrant, refreshGrant, serviceAccess } from '../realms/sessions/grants.js';
import { readRefreshToken } from '../realms/sessions/refresh-token.js';
import type { Exchanged } from '../realms/tokens/exchanged-tokens.js';
import { issueTokens, type TokenResponse } from '../realms/tokens/tokens.js';
import { en } from '../wording/en.js';
import { authenticateClient, tooManyGuesses } from './client-authentication.js';
import { OAuthError } from './oauth-error.js';
import { Parameters } from './parameters.js';
import { plainDemandOf } from './requested-level.js';
import { exchange } from './token-exchange.js';

/** Each grant's `grant_type`. */
export const GRANT_TYPES: Record<GrantType, string> = {
  authorization_code: 'authorization_code',
  refresh_token: 'refresh_token',
  client_credentials: 'client_credentials',
  password: 'password',
  device_code: 'urn:ietf:params:oauth:grant-type:device_code',
  token_exchange: 'urn:ietf:params:oauth:grant-type:token-exchange',
};

type GrantHandler = (
  context: RequestContext,
  client: Client,
  parameters: Parameters,
) => Promise<Access | Exchanged | Denial>;

const HANDLERS: Record<GrantType, GrantHandler> = {
  async authorization_code(context, client, parameters) {
    const presented = {
      code: parameters.required('code'),
      redirectUri: parameters.required('redirect_uri'),
      verifier: parameters.optional('code_verifier'),
    };
    return (await migrateCode(context, client, presented)) ?? redeemCode(context.realm, client, presented);
  },

  async refresh_token(context, client, parameters) {
    const [{ realm }, text] = [context, parameters.required('refresh_token')];
    const token = readRefreshToken(realm, text) ?? (await migrateRefreshToken(context, client, text));
    if (!token) return { denied: 'The refresh token is not valid, or has expired.' };
    const requested = parameters.list('scope');
    return refreshGrant(realm, client, token, requested.length > 0 ? knownScopes(client, requested) : undefined);
  },

  async client_credentials({ realm, request }, client, parameters) {
    if (!client.confidential)
      throw new OAuthError('unauthorized_client', 'A public client cannot use the client_credentials grant.');
    return { ...(await serviceAccess(realm, client, parameters.list('scope'))), address: request.ip };
  },

  device_code({ realm }, client, parameters) {
    const presented = {
      deviceCode: parameters.required('device_code'),
      verifier: parameters.optional('code_verifier'),
    };
    return pollDeviceLogin(realm, client, presented);
  },

  token_exchange: exchange,

  async password(context, client, parameters) {
    const { realm, request } = context;
    const scopes = parameters.list('scope');
    const attempt = {
      username: parameters.required('username'),
      password: parameters.required('password'),
      // Keycloak accepts the one-time code under either name.
      code: parameters.optional('otp') ?? parameters.optional('totp'),
      // As in Keycloak, the client's default level is for logins in a browser.
      demand: plainDemandOf(realm, { ...client, defaultAcr: undefined }, parameters),
      via: { protocol: 'password', clientId: client.id } as const,
      // A confidential client is a server, with one address for all its users. So its guesses are not limited by
      // address.
      source: client.confidential ? undefined : publicSourceOf(context),
      ...callerOf(context),
    };
    const outcome = await signInDirectly(context, attempt, (transaction, signedIn) =>
      openGrant(realm, transaction, signedIn, { id: orderedId(transaction.now), client, scopes }),
    );
    if (outcome.is === 'admitted') return outcome.result;
    addToLog(request, { refusal: outcome.refusal });
    if (outcome.refusal === 'throttled') throw tooManyGuesses(context);
    const advice =
      outcome.refusal === 'code_required' ? " Send an authenticator app's code as otp, or use a browser." : '';
    return { denied: en[REFUSAL_PHRASE[outcome.refusal]] + advice };
  },
};

const UMA_GRANT = 'urn:ietf:params:oauth:grant-type:uma-ticket';

export async function tokenEndpoint(context: RequestContext): Promise<TokenResponse | Exchanged> {
  const parameters = Parameters.of(context.request);
  // Its caller sends a user's token in place of a client's credentials, and `invalid_client` would hide the real cause.
  if (parameters.optional('grant_type') === UMA_GRANT) {
    throw new OAuthError('unsupported_grant_type', "Ballast does not have Keycloak's authorization services.");
  }
  const client = await authenticateClient(context, parameters);
  const requested = parameters.required('grant_type');
  const grantType = GRANTS.find((type) => GRANT_TYPES[type] === requested);
  if (!grantType) throw new OAuthError('unsupported_grant_type', 'This grant_type is not supported.');
  if (!client.grants.includes(grantType)) {
    throw new OAuthError('unauthorized_client', `The client's grants do not list ${grantType}.`);
  }

  const access = await HANDLERS[grantType](context, client, parameters);
  if ('denied' in access) throw new OAuthError(access.error ?? 'invalid_grant', access.denied);
  addToLog(context.request, 'user' in access ? { grantType, userId: access.user.id } : { grantType });
  context.reply.header('pragma', 'no-cache');
  if ('access_token' in access) return access;
  return issueTokens(context.realm, access);
}
