import querystring from 'node:querystring';
import { SECOND } from '../config/values.js';
import { addToLog } from '../http/api-server.js';
import { publicSourceOf, type RequestContext } from '../login/request-context.js';
import { requireClientArrived } from '../realms/clients/client-arrival.js';
import { type Client, secretMatches } from '../realms/clients/clients.js';
import { secretDigest } from '../realms/kinds/client-digests.js';
import { GUESS_WINDOW } from '../realms/limits/guessers.js';
import type { Realm } from '../realms/realm.js';
import { isCodeFor } from '../realms/sessions/codes.js';
import { readDeviceCode } from '../realms/sessions/device-logins.js';
import { readRefreshToken } from '../realms/sessions/refresh-token.js';
import { ASSERTION_TYPE, type Assertion, faultIn, readAssertion } from './client-assertion.js';
import { shareWithClient } from './cors.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import type { Parameters } from './parameters.js';

/** The length of the secrets that Ballast's API and Keycloak make. */
const UNGUESSABLE_LENGTH = 32;
const MAX_GUESSES = 200;

interface Credentials {
  id: string | undefined;
  /** The secret as it was sent, and its decoded form if it may have been encoded. */
  secrets: string[];
  assertion?: Assertion;
}

export function invalidClient(
  { realm }: RequestContext,
  description = 'The client is unknown, or its secret is wrong.',
): OAuthError {
  return new OAuthError('invalid_client', description, 401, `Basic realm="${realm.issuer}"`);
}

export function tooManyGuesses({ reply }: RequestContext): OAuthError {
  reply.header('retry-after', GUESS_WINDOW / SECOND);
  return new OAuthError('slow_down', 'Too many wrong guesses have come from this address.', 429);
}

function refuse(context: RequestContext, { id: clientId }: Client, reason: string, description?: string): OAuthError {
  const { realm } = context;
  // Not awaited. Otherwise the response time would show which clients exist.
  void realm.audit.recordFailure(realm, { type: 'client.refused', clientId, reason });
  return invalidClient(context, description);
}

function basicCredentials(authorization: string): Credentials {
  const encoded = /^basic +([\w+/=-]+)$/i.exec(authorization)?.[1];
  const [, id, secret] = /^([^:]*):(.*)$/s.exec(Buffer.from(encoded ?? '', 'base64').toString()) ?? [];
  if (id === undefined || secret === undefined) throw invalidRequest('The Authorization header is not valid Basic.');
  const formDecode = (text: string): string => querystring.unescape(text.replaceAll('+', ' '));
  // RFC 6749, section 2.3.1 wants both parts form-encoded, but curl and many libraries send them as they are.
  return { id: formDecode(id), secrets: [formDecode(secret), secret] };
}

function assertedCredentials(context: RequestContext, parameters: Parameters, text: string): Credentials {
  if (parameters.required('client_assertion_type') !== ASSERTION_TYPE) {
    throw invalidClient(context, `The client_assertion_type must be ${ASSERTION_TYPE}.`);
  }
  const assertion = readAssertion(text);
  if (typeof assertion?.claims.sub !== 'string')
    throw invalidClient(context, 'The client_assertion must be a JWT that has a sub claim.');
  return { id: parameters.optional('client_id') ?? assertion.claims.sub, secrets: [], assertion };
}

function credentialsOf(context: RequestContext, parameters: Parameters): Credentials {
  const [id, secret] = [parameters.optional('client_id'), parameters.optional('client_secret')];
  const { authorization = '' } = context.request.headers;
  const assertion = parameters.optional('client_assertion');
  // A browser app may add its bearer token to every call. Only a Basic header is client authentication.
  const isBasic = /^basic\b/i.test(authorization);
  if (assertion !== undefined && (isBasic || secret !== undefined)) {
    throw invalidRequest('The client must authenticate in only one way.');
  }
  if (assertion !== undefined) return assertedCredentials(context, parameters, assertion);
  if (!isBasic) return { id, secrets: secret === undefined ? [] : [secret] };
  const basic = basicCredentials(authorization);
  if (id !== undefined && id !== basic.id) throw invalidRequest('The client_id differs from the Authorization header.');
  if (secret === undefined) return basic;
  // RFC 6749 allows one way only, but some libraries use both and Keycloak lets them.
  if (!basic.secrets.includes(secret)) throw invalidRequest('The client_secret differs from the Authorization header.');
  return { id: basic.id, secrets: [secret] };
}

/** Whether the request holds a genuine code or token of this client, which shows that some site knows it. */
async function holdsTokenOf(realm: Realm, id: string, parameters: Parameters): Promise<boolean> {
  const text = (name: string): string => parameters.optional(name) ?? '';
  if (isCodeFor(realm, id, text('redirect_uri'), text('code'))) return true;
  if (readDeviceCode(realm, text('device_code'))?.clientId === id) return true;
  if (readRefreshToken(realm, text('refresh_token') || text('token'))?.clientId === id) return true;
  const check = await realm.verifier.verifyAccessToken(text('token'), realm.store.now);
  return check.fault !== 'invalid' && check.claims.azp === id;
}

/**
 * Guesses are limited for each address (RFC 6749, section 2.3.1). Only short secrets count as guesses, so an attacker
 * cannot lock out a client that has a long one.
 */
function requireSecret(context: RequestContext, client: Client, secrets: string[]): void {
  const { realm } = context;
  const isGuessable = secrets.some(({ length }) => length < UNGUESSABLE_LENGTH);
  const source = isGuessable ? publicSourceOf(context) : undefined;
  const guesser = realm.guessers.of(realm, source, `client ${client.id}`, MAX_GUESSES);
  if (guesser.isOverLimit()) throw tooManyGuesses(context);
  if (secrets.some((secret) => secretMatches(realm.name, client, secret))) {
    guesser.exempt();
    return;
  }
  guesser.fail(secretDigest(realm.name, client.id, JSON.stringify(secrets)));
  throw refuse(context, client, 'wrong_secret');
}

/**
 * A public client only names itself. As in Keycloak, a secret that it sends is ignored. A client that another site
 * has just made, and given a code or a token, gets a 503 and is not called unknown.
 */
export async function authenticateClient(context: RequestContext, parameters: Parameters): Promise<Client> {
  const { realm } = context;
  const { id = '', secrets, assertion } = credentialsOf(context, parameters);
  const client = await realm.clients.get(id);
  if (!client && realm.store.peers.length > 0 && (await holdsTokenOf(realm, id, parameters))) {
    await requireClientArrived(realm.store, id);
  }
  if (!client?.enabled) throw invalidClient(context);
  addToLog(context.request, { clientId: client.id });
  shareWithClient(context, client);
  if (assertion) {
    const fault = await faultIn(context, client, assertion);
    if (fault) throw refuse(context, client, 'wrong_assertion', `The client_assertion ${fault}.`);
  } else if (client.confidential) {
    requireSecret(context, client, secrets);
  }
  return client;
}
