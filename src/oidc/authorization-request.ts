import { GATEWAY_CLIENT_ID, isBuiltIn } from '../config/realm.js';
import { SECOND } from '../config/values.js';
import { type Secret, sameSecret } from '../crypto/secret.js';
import { redirectProof } from '../link/contract.js';
import type { Demand } from '../login/demand.js';
import type { Client } from '../realms/clients/clients.js';
import { knownScopes } from '../realms/clients/offered-scopes.js';
import { EXPOSES_LOGIN, exposesLogin, isRedirectAllowed, MAX_URI_LENGTH } from '../realms/clients/redirects.js';
import type { Realm } from '../realms/realm.js';
import { needsPkce } from '../realms/sessions/codes.js';
import { readIdTokenHint } from '../realms/tokens/presented-tokens.js';
import { type AppAction, readAction } from './app-actions.js';
import { readClaims } from './claims-parameter.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import type { Parameters } from './parameters.js';
import { demandOf, type RequestedLevel, readLevel } from './requested-level.js';

export const RESPONSE_MODES = ['query', 'fragment', 'form_post'] as const;
const RESPONSE_FIELDS = ['code', 'state', 'iss', 'session_state', 'kc_action', 'kc_action_status'];
export const PROMPTS = ['none', 'login', 'consent', 'select_account', 'create'];
/** The nonce travels in the code and the ID token. */
const MAX_NONCE_LENGTH = 512;
/**
 * Replaces a verified `id_token_hint` with its user's id. A forged value is harmless: it can only restrict who may sign
 * in.
 */
const HINTED_USER = 'ballast_user';

/** Where the answer goes. Until this is known to be the client's own address, no error may be sent there. */
export interface Recipient {
  client: Client;
  redirectUri: string;
  mode: (typeof RESPONSE_MODES)[number];
  state: string | undefined;
}

export interface AuthorizationRequest {
  scopes: string[];
  challenge: string | undefined;
  nonce: string | undefined;
  /** No page may be shown. */
  isSilent: boolean;
  /** The user wants to create an account. */
  isSignUp: boolean;
  /** The user is asked for consent even if they have given it. A client that needs none gets no page. */
  asksAgain: boolean;
  level: RequestedLevel | undefined;
  demand: Demand;
  /** The only user whom the client expects. */
  userId: string | undefined;
  loginHint: string | undefined;
  /** The alias of the outside provider to sign in with. */
  provider: string | undefined;
  action: AppAction | undefined;
}

export async function readRecipient(
  realm: Realm,
  parameters: Parameters,
  gatewaySecret: Secret | undefined,
): Promise<Recipient> {
  parameters.requireFitForForm();
  const client = await realm.clients.get(parameters.required('client_id'));
  if (!client?.enabled) throw new OAuthError('invalid_client', 'The app that sent you here is unknown or disabled.');
  const redirectUri = parameters.required('redirect_uri');
  const isAllowed =
    client.id === GATEWAY_CLIENT_ID
      ? gatewaySecret && sameSecret(parameters.required('redirect_proof'), redirectProof(gatewaySecret, redirectUri))
      : isRedirectAllowed(client.redirectUris, redirectUri, realm.issuer);
  if (!isAllowed) {
    const fault =
      redirectUri.length > MAX_URI_LENGTH ? `is over ${MAX_URI_LENGTH} characters` : 'it has not registered';
    throw new OAuthError('invalid_redirect_uri', `The app asked to return to a redirect_uri that ${fault}.`);
  }
  // Ballast's built-in clients are exempt: they have no settings, and the operator chose their addresses.
  if (!isBuiltIn(client.id) && exposesLogin(client, redirectUri, realm.issuer)) {
    throw new OAuthError('invalid_redirect_uri', EXPOSES_LOGIN);
  }
  const askedMode = parameters.unlessRepeated('response_mode');
  const mode = RESPONSE_MODES.find((known) => known === askedMode);
  // With an unknown response mode, the error cannot be sent to the client (OpenID Connect Core, section 3.1.2.6).
  if (askedMode !== undefined && mode === undefined) {
    throw new OAuthError('unsupported_response_mode', `The response_mode must be one of ${RESPONSE_MODES.join(', ')}.`);
  }
  // A client that asks for tokens here looks for the refusal in the fragment.
  const defaultMode = parameters.unlessRepeated('response_type')?.includes('token') ? 'fragment' : 'query';
  const recipient = { client, redirectUri, mode: mode ?? defaultMode, state: parameters.unlessRepeated('state') };
  refuseForgedAnswer(recipient);
  return recipient;
}

/**
 * If a client has a wildcard redirect URI, an attacker can put fields such as `code` in the address, and the app might
 * read those in place of Ballast's. Libraries differ in where they look, so both the query and the fragment are
 * checked, as in Keycloak.
 */
function refuseForgedAnswer({ client, redirectUri }: Recipient): void {
  if (client.redirectUris.includes(redirectUri)) return;
  const { search, hash } = new URL(redirectUri);
  const present = new URLSearchParams(`${search}&${hash.slice(1)}`);
  const forged = RESPONSE_FIELDS.find((name) => present.has(name));
  if (forged) throw new OAuthError('invalid_redirect_uri', `The redirect_uri already has the parameter ${forged}.`);
}

export async function readRequest(realm: Realm, client: Client, parameters: Parameters): Promise<AuthorizationRequest> {
  parameters.refuseRepeated('state');
  parameters.refuseRepeated('response_mode');
  refuseUnsupported(parameters);
  if (!client.grants.includes('authorization_code')) {
    throw new OAuthError('unauthorized_client', "The client's grants do not list authorization_code.");
  }
  const prompts = readPrompts(parameters);
  const maxAge = readMaxAge(parameters);
  const isNewLogin = prompts.includes('login') || prompts.includes('select_account');
  const claims = readClaims(parameters);
  const level = readLevel(realm, client, parameters, claims);
  const userId = (await readHintedUser(realm, client, parameters)) ?? claims.sub;
  if (claims.sub !== undefined && claims.sub !== userId) {
    throw invalidRequest('The id_token_hint and the claims parameter name different users.');
  }
  const action = parameters.optional('kc_action');
  return {
    scopes: knownScopes(client, parameters.list('scope')),
    challenge: readChallenge(parameters, needsPkce(client)),
    nonce: readNonce(parameters),
    isSilent: prompts.includes('none'),
    isSignUp: prompts.includes('create'),
    asksAgain: prompts.includes('consent'),
    level,
    demand: demandOf(client, level, isNewLogin ? 0 : maxAge),
    userId,
    loginHint: parameters.optional('login_hint'),
    provider: parameters.optional('kc_idp_hint'),
    action: action === undefined ? undefined : readAction(action),
  };
}

/**
 * The parameters with `id_token_hint` replaced by its user's id. They travel on in addresses, for which an ID token may
 * be too long.
 */
export function withShortHint(parameters: Parameters, { userId }: AuthorizationRequest): Parameters {
  return parameters.with('id_token_hint', undefined).with(HINTED_USER, userId);
}

function refuseUnsupported(parameters: Parameters): void {
  for (const name of ['request', 'request_uri', 'registration']) {
    if (parameters.optional(name))
      throw new OAuthError(`${name}_not_supported`, `The parameter ${name} is not supported.`);
  }
  if (parameters.required('response_type') !== 'code') {
    throw new OAuthError('unsupported_response_type', 'The only response_type is code.');
  }
}

function readPrompts(parameters: Parameters): string[] {
  // As in Keycloak, an unknown prompt is ignored. OpenID Connect Core, section 3.1.2.1 allows that.
  const prompts = parameters.list('prompt').filter((prompt) => PROMPTS.includes(prompt));
  if (prompts.includes('none') && prompts.length > 1)
    throw invalidRequest('prompt=none cannot be combined with another prompt.');
  return prompts;
}

function readMaxAge(parameters: Parameters): number {
  const seconds = parameters.optional('max_age');
  if (seconds === undefined) return Number.POSITIVE_INFINITY;
  if (!/^\d{1,15}$/.test(seconds)) throw invalidRequest('The max_age must be a whole number of seconds.');
  return Number(seconds) * SECOND;
}

export function readChallenge(parameters: Parameters, isRequired: boolean): string | undefined {
  const [challenge, method] = [parameters.optional('code_challenge'), parameters.optional('code_challenge_method')];
  if (challenge === undefined && method === undefined && !isRequired) return undefined;
  if (challenge === undefined) throw invalidRequest('This client must use PKCE: code_challenge is missing.');
  if (method !== 'S256') throw invalidRequest('The code_challenge_method must be S256.');
  if (!/^[\w-]{43}$/.test(challenge)) throw invalidRequest('The code_challenge must be a SHA-256 digest in base64url.');
  return challenge;
}

export function readNonce(parameters: Parameters): string | undefined {
  const nonce = parameters.optional('nonce');
  if (nonce && nonce.length > MAX_NONCE_LENGTH)
    throw invalidRequest(`The nonce is over ${MAX_NONCE_LENGTH} characters.`);
  return nonce;
}

async function readHintedUser(realm: Realm, client: Client, parameters: Parameters): Promise<string | undefined> {
  const token = parameters.optional('id_token_hint');
  if (token === undefined) return parameters.optional(HINTED_USER);
  const hint = await readIdTokenHint(realm, token);
  if (hint?.clientId !== client.id) throw invalidRequest('The id_token_hint was not issued to this client.');
  return hint.userId;
}
