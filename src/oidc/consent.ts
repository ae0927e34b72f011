/** The step of the code flow in which a user lets a third party in. */
import type { FastifyReply } from 'fastify';
import type { Epoch } from '../link/access-token.js';
import type { Purpose } from '../login/flow.js';
import { actAs, type RequestContext } from '../login/request-context.js';
import type { Client } from '../realms/clients/clients.js';
import { denyConsent, findConsent, giveConsent, rolesAtStake } from '../realms/sessions/consents.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import { askForApproval, type Decision, scopesAtStake } from './approval.js';
import type { AuthorizationRequest } from './authorization-request.js';
import { OAuthError } from './oauth-error.js';

export const CONSENT_PATH = '/login-actions/consent';

interface Asking {
  client: Client;
  request: AuthorizationRequest;
  purpose: Purpose;
  /**
   * What came back from the consent page. It is `stale` if the page was old, or was shown to another login. The user is
   * then asked, whatever they have allowed before: the button that was pressed may have been Deny.
   */
  decision: Decision | 'stale' | undefined;
}

/**
 * Returns the consent page if the user must be asked, or else what the code is issued for. Throws if the user denied
 * access.
 */
export async function obtainConsent(
  context: RequestContext,
  signedIn: SignedIn,
  { client, request, purpose, decision }: Asking,
): Promise<{ page: FastifyReply } | { scopes: string[]; consent: Epoch }> {
  const { user } = signedIn;
  actAs(context, user);
  const { realm } = context;
  const isDecided = typeof decision === 'object';
  if (isDecided) await record(context, client, request, decision);

  const scopes = scopesAtStake(realm, client, signedIn, request.scopes);
  const roleKeys = realm.roleGraph.roles.keysOf(rolesAtStake(realm, client, user, scopes));
  const consent = await findConsent(realm.store, user.id, client, scopes, roleKeys);
  const mustAsk = !isDecided && (request.asksAgain || decision === 'stale');
  if (consent && !mustAsk) return { scopes: scopes.map(({ name }) => name), consent };
  if (request.isSilent) throw new OAuthError('consent_required', 'The user must consent.');

  const atRisk = request.asksAgain ? await findConsent(realm.store, user.id, client, []) : consent;
  const question = { path: CONSENT_PATH, purpose, client, scopes, isAllowedBefore: atRisk !== undefined };
  return { page: askForApproval(context, signedIn, question) };
}

async function record(
  { realm }: RequestContext,
  client: Client,
  request: AuthorizationRequest,
  decision: Decision,
): Promise<void> {
  const { signedIn, isAllowed, scopes, roles } = decision;
  const [userId, roleKeys] = [signedIn.user.id, realm.roleGraph.roles.keysOf(roles)];
  await realm.store.transact(async (transaction) => {
    if (isAllowed) await giveConsent(transaction, userId, client, scopes, roleKeys);
    else await denyConsent(transaction, userId, client, { scopes, roleKeys, isAskedAgain: request.asksAgain });
  });
  if (!isAllowed) throw new OAuthError('access_denied', 'The user did not consent.');
}
