import type { FastifyReply } from 'fastify';
import type { Secret } from '../crypto/secret.js';
import { addToLog } from '../http/api-server.js';
import { isAnswered, rememberAnswer } from '../login/answered.js';
import { askToSignIn, isEnough } from '../login/browser-login.js';
import { browserSession } from '../login/cookies.js';
import { type Flow, leave, newFlow, openFlow } from '../login/flow.js';
import type { ActionStatus, RequestContext } from '../login/request-context.js';
import { showRequestForm } from '../login/request-pages.js';
import { isAllowed, NOT_ALLOWED } from '../realms/clients/clients.js';
import { offersRegistration } from '../realms/mailing/email-links.js';
import { issueCode } from '../realms/sessions/codes.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import { effectiveRoles } from '../realms/users/account.js';
import { actionFields, stepDuringLogin, takeAction } from './app-actions.js';
import { type Decision, readDecision } from './approval.js';
import {
  type AuthorizationRequest,
  type Recipient,
  readRecipient,
  readRequest,
  withShortHint,
} from './authorization-request.js';
import { respond } from './authorization-response.js';
import { obtainConsent } from './consent.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import { Parameters } from './parameters.js';
import {
  asUnpushed,
  namesPushedRequest,
  openPushedRequest,
  pushOf,
  requireUnspent,
  spendPush,
} from './pushed-requests.js';
import { grantedAcr } from './requested-level.js';

/** What the user has done just now, on the way back to a request. */
interface Done {
  signedIn?: SignedIn | undefined;
  /** Whether that login was held to the request's demands, so that it need not be judged again. */
  hasMetDemand?: boolean;
  /** The time of the login that met them before the pages of the app's action. */
  metAt?: number | undefined;
  actionStatus?: ActionStatus | undefined;
  decision?: Decision | 'stale';
  /** The flow of the page that the decision comes from. */
  flow?: Flow;
}

type Outcome = { page: FastifyReply } | { answer: Record<string, string>; sessionId?: string };

/** The authorization endpoint: where an app sends the browser to begin a login. */
export async function authorizationEndpoint(
  context: RequestContext,
  sent: Parameters,
  gatewaySecret: Secret | undefined,
): Promise<FastifyReply> {
  return namesPushedRequest(sent)
    ? openPushedRequest(context, sent)
    : authorize(context, asUnpushed(sent), gatewaySecret);
}

export async function submitConsent(context: RequestContext, gatewaySecret: Secret | undefined): Promise<FastifyReply> {
  const flow = openFlow(context);
  const { returnTo } = flow;
  if ('url' in returnTo || returnTo.protocol !== 'oidc') throw invalidRequest('This is not a request for consent.');
  if (context.request.method !== 'POST' && isAnswered(context, flow)) return leave(context, flow);
  const decision = await readDecision(context, flow);
  const parameters = new Parameters(new URLSearchParams(returnTo.request));
  return authorize(context, parameters, gatewaySecret, {
    signedIn: decision?.signedIn,
    hasMetDemand: true,
    actionStatus: flow.actionStatus,
    decision: decision ?? 'stale',
    flow,
  });
}

/** The code flow's first half. It runs when the app sends the browser here, and again, from the top, after each page. */
export async function authorize(
  context: RequestContext,
  parameters: Parameters,
  gatewaySecret: Secret | undefined,
  done: Done = {},
): Promise<FastifyReply> {
  const { realm } = context;
  const recipient = await readRecipient(realm, parameters, gatewaySecret);
  addToLog(context.request, { clientId: recipient.client.id });
  const push = pushOf(parameters);
  if (push) await requireUnspent(realm, push);
  let outcome: Outcome;
  try {
    if (recipient.client.requirePar && !push)
      throw invalidRequest('This client must use pushed authorization requests (PAR).');
    outcome = await carryOn(context, parameters, recipient, done);
  } catch (error) {
    if (!(error instanceof OAuthError)) throw error;
    addToLog(context.request, { reason: error.code, detail: error.message });
    outcome = { answer: { error: error.code, error_description: error.message } };
  }
  if ('page' in outcome) return outcome.page;
  // Another tab has already answered the app. The user's decision has been recorded, but the app must not get a second
  // answer.
  if (done.flow && isAnswered(context, done.flow)) return leave(context, done.flow);
  if (push) await spendPush(realm, push);
  if (mayWaitElsewhere(parameters)) rememberAnswer(context, { protocol: 'oidc', request: parameters.toString() });
  return respond(context, recipient, outcome.answer, outcome.sessionId);
}

/**
 * Whether the same request may be open in another tab. One with `prompt=none` shows no page, so it cannot be. One with
 * neither `state` nor `nonce` cannot be told from the app's next request.
 */
function mayWaitElsewhere(parameters: Parameters): boolean {
  const isUnique = ['state', 'nonce'].some((name) => parameters.unlessRepeated(name) !== undefined);
  return isUnique && parameters.unlessRepeated('prompt') !== 'none';
}

async function carryOn(
  context: RequestContext,
  parameters: Parameters,
  recipient: Recipient,
  done: Done,
): Promise<Outcome> {
  const { realm } = context;
  const { client, redirectUri } = recipient;
  const request = await readRequest(realm, client, parameters);
  if (done.signedIn && !isExpectedUser(request, done.signedIn)) {
    throw new OAuthError('login_required', 'The user who signed in is not the one that the request names.');
  }
  // Without `prompt=create`, a user who goes back from the sign-up form gets the login page and not the form again.
  const again = request.isSignUp ? parameters.with('prompt', undefined) : parameters;
  const returnTo = { protocol: 'oidc', request: withShortHint(again, request).toString() } as const;
  const purpose = {
    returnTo,
    clientId: client.id,
    appName: client.name,
    demand: { ...request.demand, metAt: done.metAt },
    actionFor: request.action && request.userId,
    provider: request.provider,
    actionStatus: done.actionStatus,
  };
  if (request.isSignUp) {
    if (!offersRegistration(realm)) throw invalidRequest('This realm does not let users create accounts.');
    return { page: showRequestForm(context, 'register', newFlow(context, purpose)) };
  }
  const signedIn = done.signedIn ?? (await expectedSession(context, request));
  if (!signedIn || !((done.signedIn && done.hasMetDemand) || isEnough(context, purpose, signedIn))) {
    if (request.isSilent) throw new OAuthError('login_required', 'The user must sign in.');
    const action = done.actionStatus ? undefined : stepDuringLogin(request.action);
    return { page: await askToSignIn(context, { ...purpose, action }, { signedIn, username: request.loginHint }) };
  }
  const { user } = signedIn;
  if (!isAllowed(client, effectiveRoles(realm, user))) throw new OAuthError('access_denied', NOT_ALLOWED);
  const { action, isSilent } = request;
  const acted = action && (await takeAction(context, signedIn, { action, purpose, isSilent }));
  if (acted && 'page' in acted) return acted;
  const { decision } = done;
  const agreed =
    client.consent || decision
      ? await obtainConsent(context, signedIn, { client, request, purpose, decision })
      : undefined;
  if (agreed && 'page' in agreed) return agreed;
  const resumedFrom = done.signedIn ? undefined : context.request.ip;
  const acr = grantedAcr(realm, request.level, signedIn.assurance);
  const code = issueCode(realm, signedIn, { ...request, client, redirectUri, resumedFrom, acr, ...agreed });
  return { answer: { code, ...(acted && actionFields(action, acted.status)) }, sessionId: signedIn.session.id };
}

/** A request that names a user is never answered for another (OpenID Connect Core, section 3.1.2.2). */
function isExpectedUser({ userId }: AuthorizationRequest, { user }: SignedIn): boolean {
  return userId === undefined || userId === user.id;
}

async function expectedSession(context: RequestContext, request: AuthorizationRequest): Promise<SignedIn | undefined> {
  const signedIn = await browserSession(context);
  return signedIn && isExpectedUser(request, signedIn) ? signedIn : undefined;
}
