import type { FastifyReply } from 'fastify';
import { GATEWAY_CLIENT_ID } from '../config/realm.js';
import { Sealer } from '../crypto/sealer.js';
import { type Secret, sameSecret } from '../crypto/secret.js';
import { sendPage } from '../http/api-server.js';
import { isCrossOrigin } from '../http/cross-site.js';
import { queryOf } from '../http/form.js';
import { signOutPage } from '../http/notice-pages.js';
import { logoutProof } from '../link/contract.js';
import { browserSessionId, forgetSession } from '../login/cookies.js';
import { type BrowserLogin, browserLoginOf, endSessions, sayFarewell } from '../login/farewell.js';
import { endKeycloakSession } from '../login/keycloak-cookie.js';
import type { RequestContext } from '../login/request-context.js';
import { settingOf } from '../login/setting.js';
import { migrateRefreshToken } from '../login/token-migration.js';
import { requireClientArrived } from '../realms/clients/client-arrival.js';
import type { Client } from '../realms/clients/clients.js';
import { isRedirectAllowed } from '../realms/clients/redirects.js';
import { sessionKind } from '../realms/kinds/sessions.js';
import type { Realm } from '../realms/realm.js';
import { readRefreshToken } from '../realms/sessions/refresh-token.js';
import { logOut } from '../realms/sessions/sessions.js';
import { keepUntoldApps, takeUntoldApps } from '../realms/sessions/untold-apps.js';
import { type IdTokenHint, readIdTokenHint } from '../realms/tokens/presented-tokens.js';
import { withQuery } from './authorization-response.js';
import { authenticateClient } from './client-authentication.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import type { Parameters } from './parameters.js';

interface Logout {
  /** The session that the browser would lose, and the one that the app's `id_token_hint` names. */
  browserSessionId: string | undefined;
  hintedSessionId: string | undefined;
  returnTo: string | undefined;
  clientId: string | undefined;
}

function logoutSealer(realm: Realm): Sealer<Logout> {
  return new Sealer(realm.masterKey, 'logout');
}

/** OpenID Connect RP-Initiated Logout. Any site can link here, so without proof the user is asked first. */
export async function logoutInBrowser(
  context: RequestContext,
  parameters: Parameters,
  gatewaySecret: Secret | undefined,
): Promise<FastifyReply> {
  const { realm, reply } = context;
  parameters.requireFitForForm();
  const hint = await readHint(realm, parameters);
  const client = await readClient(realm, parameters, hint);
  const gatewayAddress = client?.id === GATEWAY_CLIENT_ID ? readGatewayAddress(parameters, gatewaySecret) : undefined;
  const browser = await browserLoginOf(context);
  const logout: Logout = {
    returnTo: gatewayAddress ?? readReturnAddress(realm, parameters, client),
    clientId: client?.id,
    browserSessionId: browser.atStake,
    hintedSessionId: await loginSessionOf(realm, hint),
  };
  const isMeant =
    logout.browserSessionId === logout.hintedSessionId || (gatewayAddress && comesFrom(context, gatewayAddress));
  if (logout.browserSessionId === undefined || isMeant) return finish(context, browser, logout);
  const action = `${realm.issuer}/logout?confirm=${logoutSealer(realm).seal(realm.name, logout)}`;
  return sendPage(reply, signOutPage(settingOf(context), action));
}

/** The confirmation names the session that it was shown to, so no other site can make one for this browser. */
export async function confirmLogout(context: RequestContext): Promise<FastifyReply> {
  const { realm, request } = context;
  const logout = logoutSealer(realm).open(realm.name, queryOf(request).get('confirm') ?? '');
  const browser = await browserLoginOf(context);
  const held = [browser.atStake, browserSessionId(context)];
  if (!logout || (browser.atStake !== undefined && !held.includes(logout.browserSessionId))) {
    throw invalidRequest('This sign-out page is out of date.');
  }
  // A second click, or a second tab, finds the browser signed out already, and goes on all the same.
  return finish(context, browser, logout);
}

/** Keycloak's way for an app to end a session without the browser. */
export async function logoutByRefreshToken(context: RequestContext, parameters: Parameters): Promise<FastifyReply> {
  const { realm, reply } = context;
  const client = await authenticateClient(context, parameters);
  const text = parameters.required('refresh_token');
  const token = readRefreshToken(realm, text) ?? (await migrateRefreshToken(context, client, text));
  if (token?.clientId !== client.id) throw new OAuthError('invalid_grant', 'The refresh token is not valid.');
  await realm.store.transact(async (transaction) => {
    const loginId = ((await transaction.get(sessionKind, token.sessionId)) ?? token.copy)?.start.offlineFrom;
    await keepUntoldApps(realm, transaction, loginId ?? token.sessionId);
    await logOut(transaction, token.sessionId, token.endsAt);
    // End the login that the offline token came from too. Otherwise the app's next request would sign the user straight
    // in again.
    if (loginId !== undefined) await logOut(transaction, loginId);
  });
  return reply.status(204).send();
}

async function readHint(realm: Realm, parameters: Parameters): Promise<IdTokenHint | undefined> {
  const token = parameters.optional('id_token_hint');
  if (token === undefined) return undefined;
  const hint = await readIdTokenHint(realm, token);
  if (!hint) throw invalidRequest('The id_token_hint is not an ID token of this realm.');
  return hint;
}

async function readClient(
  realm: Realm,
  parameters: Parameters,
  hint: IdTokenHint | undefined,
): Promise<Client | undefined> {
  const id = parameters.optional('client_id') ?? hint?.clientId;
  if (id === undefined) return undefined;
  if (hint && hint.clientId !== id) throw invalidRequest('The id_token_hint was issued to another client.');
  const client = await realm.clients.get(id);
  if (!client && hint) await requireClientArrived(realm.store, id);
  if (!client) throw new OAuthError('invalid_client', 'The app that sent you here is unknown.');
  return client;
}

/**
 * A gateway that has no cookie for the browser sends it here, with a MAC that proves that the gateway chose the return
 * address.
 */
function readGatewayAddress(parameters: Parameters, gatewaySecret: Secret | undefined): string {
  const address = parameters.required('post_logout_redirect_uri');
  const proof = parameters.required('redirect_proof');
  if (gatewaySecret && sameSecret(proof, logoutProof(gatewaySecret, address))) return address;
  throw invalidRequest('The redirect_proof does not match the post_logout_redirect_uri.');
}

/**
 * Anyone can get a link with a gateway's proof. So the request's headers must also show that no third site sent the
 * browser here.
 */
function comesFrom({ request: { headers } }: RequestContext, address: string): boolean {
  const { origin } = new URL(address);
  return !isCrossOrigin(headers, origin) || URL.parse(headers.referer ?? '')?.origin === origin;
}

function readReturnAddress(realm: Realm, parameters: Parameters, client: Client | undefined): string | undefined {
  const asked = parameters.optional('post_logout_redirect_uri');
  if (asked === undefined) return undefined;
  // keycloak-js returns to the page that the user is on, which an app may name in the fragment.
  const [uri = ''] = asked.split('#', 1);
  if (!client) throw invalidRequest('A post_logout_redirect_uri needs an id_token_hint or a client_id.');
  if (!client.enabled || !isRedirectAllowed(client.postLogoutRedirectUris, uri, realm.issuer)) {
    throw invalidRequest('The app asked to return to a post_logout_redirect_uri that it has not registered.');
  }
  const state = parameters.optional('state');
  return withQuery(asked, new URLSearchParams(state === undefined ? {} : { state }));
}

/**
 * An offline session is meant to outlive a logout. So a hint from one ends the login that the offline session came
 * from.
 */
async function loginSessionOf(realm: Realm, hint: IdTokenHint | undefined): Promise<string | undefined> {
  const session = hint?.sessionId === undefined ? undefined : await realm.store.get(sessionKind, hint.sessionId);
  // The session may have been made at another site, and not be replicated here yet.
  return session?.start.offlineFrom ?? hint?.offlineFrom ?? hint?.sessionId;
}

async function finish(
  context: RequestContext,
  browser: BrowserLogin,
  { hintedSessionId, returnTo, clientId }: Logout,
): Promise<FastifyReply> {
  const apps = await context.realm.store.transact(async (transaction) => {
    await endKeycloakSession(context, transaction, browser.userId);
    const untold = await takeUntoldApps(context.realm, transaction, browserSessionId(context));
    return [...untold, ...(await endSessions(transaction, [browser.sessionId, hintedSessionId]))];
  });
  if (browser.atStake !== undefined) forgetSession(context);
  return sayFarewell(context, apps, returnTo === undefined ? undefined : { redirect: returnTo }, clientId);
}
