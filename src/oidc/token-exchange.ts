/** Reads a request for a token exchange (RFC 8693), and holds it to the client's policy. */
import { addToLog } from '../http/api-server.js';
import type { RequestContext } from '../login/request-context.js';
import type { Client } from '../realms/clients/clients.js';
import type { Realm } from '../realms/realm.js';
import type { Denial } from '../realms/sessions/access.js';
import { accessBehind } from '../realms/tokens/claims.js';
import {
  ACCESS_TOKEN_TYPE,
  type Exchanged,
  exchangeToken,
  type Subject,
  unacceptable,
} from '../realms/tokens/exchanged-tokens.js';
import { checkAccessToken } from '../realms/tokens/presented-tokens.js';
import { readAssertion } from './client-assertion.js';
import { federatedSubject } from './federated-subject.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import type { Parameters } from './parameters.js';

const JWT_TYPE = 'urn:ietf:params:oauth:token-type:jwt';
const ID_TOKEN_TYPE = 'urn:ietf:params:oauth:token-type:id_token';

function readAudiences({ exchange }: Client, parameters: Parameters): string[] {
  const listed = exchange?.audiences ?? [];
  const asked = [...new Set(parameters.all('audience'))];
  if (parameters.all('resource').length > 0) {
    throw new OAuthError('invalid_target', 'Name the target in audience. The parameter resource is not supported.');
  }
  if (asked.some((audience) => !listed.includes(audience))) {
    throw new OAuthError('invalid_target', "The client's exchange.audiences do not list this audience.");
  }
  if (asked.length === 0 && listed.length !== 1 && !exchange?.audienceOptional)
    throw invalidRequest('The parameter audience is missing.');
  return asked.length > 0 ? asked : listed;
}

function refuseUnsupported(parameters: Parameters): void {
  // The last two are how Keycloak asks to impersonate a user, and for a provider's own token.
  for (const name of ['actor_token', 'requested_subject', 'requested_issuer']) {
    if (parameters.optional(name)) throw invalidRequest(`The parameter ${name} is not supported.`);
  }
  if ((parameters.optional('requested_token_type') ?? ACCESS_TOKEN_TYPE) !== ACCESS_TOKEN_TYPE) {
    throw invalidRequest('The only requested_token_type is an access token.');
  }
}

async function ownSubject(realm: Realm, client: Client, token: string): Promise<Subject | Denial> {
  const live = await checkAccessToken(realm, token);
  if (!live) return unacceptable('The subject_token is not a valid access token, has expired or was revoked.');
  const { claims } = live;
  if (claims.azp !== client.id && ![claims.aud].flat().includes(client.id)) {
    return unacceptable("The client is neither the subject_token's audience nor its holder.");
  }
  return { claims, access: await accessBehind(realm, live) };
}

export async function exchange(
  context: RequestContext,
  client: Client,
  parameters: Parameters,
): Promise<Exchanged | Denial> {
  const { realm } = context;
  if (!client.confidential) throw new OAuthError('unauthorized_client', 'A public client cannot exchange tokens.');
  refuseUnsupported(parameters);
  const wish = { client, audiences: readAudiences(client, parameters), scopes: parameters.list('scope') };
  const token = parameters.required('subject_token');
  if (![ACCESS_TOKEN_TYPE, JWT_TYPE, ID_TOKEN_TYPE].includes(parameters.required('subject_token_type'))) {
    throw invalidRequest('The subject_token_type must be that of an access token, a JWT or an ID token.');
  }
  // Unchecked. It only picks the keys that must then verify the token.
  const claimed = readAssertion(token)?.claims;
  if (!claimed) return unacceptable('The subject_token is not a JWT.');
  const subject =
    claimed.iss === realm.issuer
      ? await ownSubject(realm, client, token)
      : await federatedSubject(context, wish, token, claimed);
  if ('denied' in subject) return subject;
  addToLog(context.request, { userId: subject.claims.sub });
  return exchangeToken(realm, subject, wish);
}
