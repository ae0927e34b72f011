import type { FastifyReply } from 'fastify';
import { sameSecret } from '../../crypto/secret.js';
import { addToLog } from '../../http/api-server.js';
import { formOf } from '../../http/form.js';
import type { SignedIn } from '../../realms/sessions/sessions.js';
import { askToSignIn, isEnough } from '../browser-login.js';
import { browserSession, identifyBrowser } from '../cookies.js';
import type { Demand } from '../demand.js';
import { accountUrl, isActionFor, leave } from '../flow.js';
import { actAs, type ContextHandler, type RequestContext, requireOwnForm } from '../request-context.js';
import { accountPageUrl, appFlowOf } from './app-flow.js';
import { outcomeUrl } from './outcome.js';
import { rememberReferrer } from './referrer.js';

export type OwnerHandler = (context: RequestContext, owner: SignedIn) => FastifyReply | Promise<FastifyReply>;

/**
 * Browsers send the session's cookie with posts from any site, so each form also carries this. It names the user and not
 * the session, which a new password in another tab replaces.
 */
export function formToken(context: RequestContext, { user }: SignedIn): { token: string } {
  const { masterKey, name } = context.realm;
  return { token: masterKey.mac('account form', JSON.stringify([name, user.id, identifyBrowser(context)])) };
}

/**
 * A page for the account's owner, who signs in first if they have to.
 *
 * @param page Where they come back to, under the account's address. A form is never sent again for them. Left out: the
 * account page, which after a form says that nothing was done.
 */
export function asOwner(
  handle: OwnerHandler,
  demand?: Demand,
  page?: (context: RequestContext) => string,
): ContextHandler {
  return async (context) => {
    const { realm, request, reply } = context;
    const isPost = request.method === 'POST';
    if (isPost) requireOwnForm(context);
    else await rememberReferrer(context);
    const notDone = outcomeUrl(realm, 'expired');
    const url = page ? accountPageUrl(context, page(context)) : isPost ? notDone : accountUrl(realm);
    const purpose = { returnTo: { url }, demand };
    const signedIn = await browserSession(context);
    if (!signedIn || !isEnough(context, purpose, signedIn)) return askToSignIn(context, purpose, { signedIn });
    // Someone else has signed in since the app sent its user here, so the app's request starts again.
    const appFlow = appFlowOf(context);
    if (appFlow && !isActionFor(appFlow, signedIn.user)) return leave(context, appFlow);
    addToLog(request, { userId: signedIn.user.id });
    actAs(context, signedIn.user);
    const isOutOfDate = isPost && !sameSecret(formOf(request).get('token') ?? '', formToken(context, signedIn).token);
    return isOutOfDate ? reply.redirect(notDone, 303) : handle(context, signedIn);
  };
}
