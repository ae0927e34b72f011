import type { FastifyReply } from 'fastify';
import { addToLog } from '../http/api-server.js';
import { rememberAnswer } from '../login/answered.js';
import { askToSignIn, isEnough } from '../login/browser-login.js';
import { browserSession } from '../login/cookies.js';
import type { Demand } from '../login/demand.js';
import { depart } from '../login/depart.js';
import type { Purpose } from '../login/flow.js';
import type { RequestContext } from '../login/request-context.js';
import { recordSingleSignOn } from '../realms/audit/events.js';
import { type Client, isAllowed, NOT_ALLOWED } from '../realms/clients/clients.js';
import type { Session } from '../realms/kinds/sessions.js';
import type { Realm } from '../realms/realm.js';
import { joinSession } from '../realms/sessions/participants.js';
import { findLiveSession, recordUse, type SignedIn } from '../realms/sessions/sessions.js';
import { effectiveRoles } from '../realms/users/account.js';
import { publishedUser } from '../realms/users/published-user.js';
import { writePost } from '../xml/bindings.js';
import type { Markup } from '../xml/xml.js';
import { type App, assertionUrl, loadApp, requireApp } from './apps.js';
import { writeAssertion } from './assertion.js';
import type { LoginRequest } from './login-request.js';
import { response, type Status, SUCCESS, signerOf } from './messages.js';
import { type NameId, nameIdOf } from './subject.js';

const REFUSALS = {
  binding: { code: 'Requester', cause: 'UnsupportedBinding', message: 'Responses are sent only by the POST binding.' },
  passive: { code: 'Responder', cause: 'NoPassive', message: 'The user must sign in.' },
  role: { code: 'Responder', cause: 'RequestDenied', message: NOT_ALLOWED },
  name: {
    code: 'Responder',
    cause: 'InvalidNameIDPolicy',
    message: 'The user has no NameID of this format. An email address must be verified.',
  },
} satisfies Record<string, Status>;

/** Answers a checked request. It runs when the browser arrives, and again, from the top, with `justSignedIn`. */
export async function logIn(
  context: RequestContext,
  request: LoginRequest,
  justSignedIn?: SignedIn,
): Promise<FastifyReply> {
  const { realm } = context;
  addToLog(context.request, { clientId: request.clientId });
  // The client may have changed while its user was signing in.
  const client = requireApp(await realm.clients.get(request.clientId));
  const app = await loadApp(context, client);
  assertionUrl(realm, app, request);
  const answer = (status: Status, assertion?: Markup): FastifyReply =>
    respond(context, app, request, status, assertion);
  if (request.wantsOtherBinding) return answer(REFUSALS.binding);

  const purpose = {
    returnTo: returnToOf(request),
    clientId: client.id,
    appName: client.name,
    demand: demandOf(client, request),
    provider: request.providerHint,
  };
  const ask = async (signedIn?: SignedIn): Promise<FastifyReply> =>
    request.isPassive
      ? answer(REFUSALS.passive)
      : askToSignIn(context, purpose, { signedIn, username: request.username });
  const signedIn = justSignedIn ?? (await browserSession(context));
  if (!signedIn || !(justSignedIn || isEnough(context, purpose, signedIn))) return ask(signedIn);

  addToLog(context.request, { userId: signedIn.user.id });
  if (!isAllowed(client, effectiveRoles(realm, signedIn.user))) return answer(REFUSALS.role);
  const user = await publishedUser(realm, signedIn.user);
  const nameId = nameIdOf(realm, app, { ...signedIn, user }, request.nameId);
  if (!nameId) return answer(REFUSALS.name);
  const joined = await join(realm, app, signedIn, nameId, justSignedIn === undefined);
  if (!joined) return ask();
  return answer(
    SUCCESS,
    await writeAssertion(realm, app, { request, signedIn: { ...signedIn, user, session: joined }, nameId }),
  );
}

function returnToOf(request: LoginRequest): Purpose['returnTo'] {
  return { protocol: 'saml', request: JSON.stringify(request) };
}

function demandOf({ stepUp }: Client, { isForced, mfaClass }: LoginRequest): Demand {
  return {
    secondFactor: stepUp?.secondFactor || mfaClass ? 'always' : undefined,
    maxAge: isForced ? 0 : stepUp?.maxAge,
  };
}

/**
 * Adds the app to the session's participants. Returns nothing if the session has just ended, since the app would never
 * be told of that logout.
 */
function join(
  realm: Realm,
  app: App,
  { session: { id: sid } }: SignedIn,
  nameId: NameId,
  isSingleSignOn: boolean,
): Promise<Session | undefined> {
  const bindings = app.logoutServices.map(({ binding }) => binding);
  const needsBrowser = (bindings.length > 0 && !bindings.includes('soap')) || undefined;
  const participant = {
    protocol: 'saml',
    clientId: app.client.id,
    sid,
    nameId,
    needsBrowser,
    site: realm.store.site,
  } as const;
  return realm.store.transact(async (transaction) => {
    const live = await findLiveSession(realm, transaction, sid);
    if (!live) return undefined;
    const session = await recordUse(realm, transaction, live.session);
    await joinSession(transaction, sid, participant);
    // If the app asks again within a minute, nothing has changed and no event is written. So that works at a read-only
    // site too.
    if (isSingleSignOn && transaction.hasOwnChanges)
      recordSingleSignOn(transaction, live.user, { protocol: 'saml', clientId: app.client.id, sessionId: sid });
    return session;
  });
}

function respond(
  context: RequestContext,
  app: App,
  request: LoginRequest,
  status: Status,
  assertion?: Markup,
): FastifyReply {
  const { realm } = context;
  if (status.code !== 'Success') addToLog(context.request, { reason: status.cause, detail: status.message });
  if (request.requestId !== undefined) rememberAnswer(context, returnToOf(request));
  const message = response(realm, 'samlp:Response', request, status, assertion);
  const signer = assertion && app.client.saml.sign === 'assertion' ? undefined : signerOf(realm, app.client);
  return depart(
    context,
    writePost({ url: request.url, field: 'SAMLResponse', message, relayState: request.relayState, signer }),
  );
}
