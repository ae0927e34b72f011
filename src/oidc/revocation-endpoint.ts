import type { FastifyReply } from 'fastify';
import type { RequestContext } from '../login/request-context.js';
import { migrateRefreshToken } from '../login/token-migration.js';
import { announceRevocation } from '../realms/revocations/revocations.js';
import { endGrant } from '../realms/sessions/grants.js';
import { closeToEarlierTokens } from '../realms/sessions/keycloak-logins.js';
import { readRefreshToken } from '../realms/sessions/refresh-token.js';
import { adoptCopy } from '../realms/sessions/session-copy.js';
import { authenticateClient } from './client-authentication.js';
import { invalidRequest } from './oauth-error.js';
import { Parameters } from './parameters.js';

/**
 * RFC 7009. Revoking a refresh token also revokes its grant's access tokens. An invalid token is answered with success.
 */
export async function revocationEndpoint(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const parameters = Parameters.of(request);
  const client = await authenticateClient(context, parameters);
  const token = parameters.required('token');
  const refresh = readRefreshToken(realm, token) ?? (await migrateRefreshToken(context, client, token));
  const check = await realm.verifier.verifyAccessToken(token, realm.store.now);
  // An expired token is revoked too, since a gateway on its battery may still accept it during an outage.
  const access = check.fault === 'invalid' ? undefined : check.claims;

  if ((refresh?.clientId ?? access?.azp ?? client.id) !== client.id) {
    throw invalidRequest('The token was issued to another client.');
  }
  await realm.store.transact(async (transaction) => {
    if (refresh) {
      // Only the grant says whether an offline session ends with it.
      await adoptCopy(transaction, refresh);
      await endGrant(transaction, refresh.grantId, refresh.endsAt);
      await closeToEarlierTokens(realm, transaction, refresh);
    }
    if (access) await announceRevocation(transaction, { subject: 'token', id: access.jti });
  });
  return reply.send();
}
