import { bearerToken } from '../http/bearer.js';
import { formOf } from '../http/form.js';
import type { RequestContext } from '../login/request-context.js';
import { accessBehind, userinfoClaims } from '../realms/tokens/claims.js';
import type { Claims } from '../realms/tokens/mappers.js';
import { checkAccessToken, type LiveToken } from '../realms/tokens/presented-tokens.js';
import { shareWithClient } from './cors.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import { Parameters } from './parameters.js';

async function authenticate(context: RequestContext, neededScope?: string): Promise<LiveToken> {
  const { realm, request } = context;
  const challenge = `Bearer realm="${realm.issuer}"`;
  const refusal = (code: string, description: string, status: number): OAuthError =>
    new OAuthError(code, description, status, `${challenge}, error="${code}", error_description="${description}"`);

  const inHeader = bearerToken(request.headers.authorization);
  const inForm = new Parameters(formOf(request)).optional('access_token');
  if (inHeader !== undefined && inForm !== undefined) throw invalidRequest('Send the token in only one way.');
  const token = inHeader ?? inForm;
  // RFC 6750, section 3.1: the challenge names no error when no token was sent.
  if (token === undefined) throw new OAuthError('invalid_token', 'No access token was sent.', 401, challenge);

  const live = await checkAccessToken(realm, token);
  if (!live) throw refusal('invalid_token', 'The access token is not valid, has expired or was revoked.', 401);
  const { claims, client } = live;
  shareWithClient(context, client);
  const listed = claims.scope?.split(' ') ?? [];
  if (neededScope !== undefined && !listed.includes(neededScope)) {
    throw refusal('insufficient_scope', `The token lacks the ${neededScope} scope.`, 403);
  }
  return live;
}

export async function userinfoEndpoint(context: RequestContext): Promise<Record<string, unknown>> {
  const access = await accessBehind(context.realm, await authenticate(context, 'openid'));
  return { sub: access.user.id, ...userinfoClaims(context.realm, access) };
}

/** The same facts under Keycloak's names, for `loadUserProfile` in keycloak-js. */
export async function profileEndpoint(context: RequestContext): Promise<Record<string, unknown>> {
  const live = await authenticate(context);
  // A token from an exchange reveals only the claims that it carries itself.
  const claims: Claims = live.claims.ballast?.via
    ? { ...live.claims }
    : userinfoClaims(context.realm, await accessBehind(context.realm, live));
  const { preferred_username, given_name, family_name, email, email_verified } = claims;
  return {
    id: live.user.id,
    username: preferred_username,
    firstName: given_name,
    lastName: family_name,
    email,
    emailVerified: email_verified,
  };
}
