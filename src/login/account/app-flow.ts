/** An app can send its user to one of the account's pages. The app's flow then travels in that page's address. */
import { accountUrl, type Flow, findFlow, flowUrl, PATHS, type Purpose, undone } from '../flow.js';
import type { ActionStatus, RequestContext } from '../request-context.js';

function isApps(flow: Flow | undefined): flow is Flow {
  return flow !== undefined && 'protocol' in flow.returnTo && flow.returnTo.protocol === 'oidc';
}

/** The flow of the app that sent the user to this page, if one did. */
export function appFlowOf(context: RequestContext): Flow | undefined {
  const flow = findFlow(context);
  return isApps(flow) ? flow : undefined;
}

/** An address under the account's, which keeps this page's way back to the app. */
export function accountPageUrl(context: RequestContext, path: string): string {
  const flow = appFlowOf(context);
  return flow ? flowUrl(context.realm, PATHS.account + path, flow) : accountUrl(context.realm) + path;
}

/** Where the user goes if the page changes nothing: to the app that sent them, or else to the account page. */
export function wayBack(context: RequestContext, status: ActionStatus, flow = findFlow(context)): string {
  return isApps(flow) ? flowUrl(context.realm, PATHS.login, undone(context, flow, status)) : accountUrl(context.realm);
}

/** The flow to follow once the page has made its change. */
export function afterChange(context: RequestContext): Purpose {
  const flow = appFlowOf(context);
  return flow
    ? { ...flow, action: undefined, actionStatus: 'success' }
    : { returnTo: { url: accountUrl(context.realm, true) } };
}
