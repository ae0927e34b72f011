import type { FastifyReply } from 'fastify';
import { Sealer } from '../crypto/sealer.js';
import { queryOf } from '../http/form.js';
import type { Onward } from '../http/notice-pages.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import type { Action } from '../realms/users/actions.js';
import { Failure } from '../telemetry/errors.js';
import type { Translator } from '../wording/translator.js';
import { isAnswered } from './answered.js';
import { identifyBrowser } from './cookies.js';
import type { Demand } from './demand.js';
import type { ActionStatus, RequestContext } from './request-context.js';
import type { ReturnTo } from './return-to.js';

/** Under a realm's issuer. Those that apps link to are Keycloak's. */
export const PATHS = {
  login: '/login',
  step: '/login-actions/step',
  forgot: '/login-actions/reset-credentials',
  register: '/login-actions/registration',
  account: '/account',
  signedOut: '/logout',
};

/** Why the user is signing in. */
export interface Purpose {
  returnTo: ReturnTo;
  clientId?: string | undefined;
  appName?: string | undefined;
  /** The app that the user came from, if `returnTo` only offers a button to it. */
  appUrl?: string | undefined;
  demand?: Demand | undefined;
  /** What the user came to do. */
  action?: Action | undefined;
  /** The id of the only user who may take the app's action, if its request names one. */
  actionFor?: string | undefined;
  /** Set once the action that an app asked for is over. Until then, the app's request starts the action. */
  actionStatus?: ActionStatus | undefined;
  /** A mailed link's key. Its address is confirmed once its user has signed in. */
  confirms?: string | undefined;
  /** The id of the checkpoint whose link was opened in this browser. */
  disputes?: string | undefined;
  /** The alias of the provider that the app asks for, in place of the login page. */
  provider?: string | undefined;
  /** The alias of the provider that the user signs in to link. */
  links?: string | undefined;
  /**
   * Set if the user may make a separate account in place of linking that provider. It is the key of the offer to link.
   */
  separable?: string | undefined;
  /** Whether "Remember me" was ticked, once the user has left a login page that has the checkbox. */
  rememberMe?: boolean | undefined;
}

/** A purpose, in one browser. It is sealed into each form's address, so each tab has its own and none expires. */
export type Flow = Purpose & { browser: string; startedAt: number };

function flowSealer(realm: Realm): Sealer<Flow> {
  return new Sealer(realm.masterKey, 'flow');
}

export function accountUrl(realm: Realm, isSaved = false): string {
  return `${realm.issuer}${PATHS.account}${isSaved ? '?saved' : ''}`;
}

/** @param purpose Left out: to see the account page. */
export function newFlow(
  context: RequestContext,
  purpose: Purpose = { returnTo: { url: accountUrl(context.realm) } },
): Flow {
  // A flow that is passed in keeps its start.
  return { startedAt: context.realm.store.now, ...purpose, browser: identifyBrowser(context) };
}

export function isActionFor({ actionFor }: Purpose, user: User): boolean {
  return actionFor === undefined || actionFor === user.id;
}

/** The actions that this user's login takes on its way. */
export function todoOf(purpose: Purpose, user: User): Action[] {
  return purpose.action && isActionFor(purpose, user) ? [purpose.action] : [];
}

/**
 * The flow to follow if the user has not done what they came for. The original return address would say that a change
 * was saved.
 *
 * @param actionStatus What an app is told. Left out: its action starts again.
 */
export function undone({ realm }: RequestContext, flow: Flow, actionStatus?: ActionStatus): Flow {
  if ('protocol' in flow.returnTo) return { ...flow, action: undefined, actionStatus };
  return flow.action || flow.disputes ? { ...flow, action: undefined, returnTo: { url: accountUrl(realm) } } : flow;
}

/** The flow of a login that has ended, with these actions still to do. They are those that did not apply to its user. */
export function concluded(context: RequestContext, flow: Flow, todo: string[]): Flow {
  if (flow.action === undefined) return flow;
  return todo.includes(flow.action) ? undone(context, flow, 'error') : { ...flow, actionStatus: 'success' };
}

export function flowUrl(realm: Realm, path: string, flow: Flow): string {
  return `${realm.issuer}${path}?flow=${flowSealer(realm).seal(realm.name, flow)}`;
}

/** The login page, even if the browser has a session. The flow then goes on for whoever signs in. */
export function switchUserUrl(context: RequestContext, purpose: Purpose): string {
  // Demand a fresh login. Otherwise a provider would answer from its session, with the same user again.
  const flow = newFlow(context, { ...purpose, demand: { ...purpose.demand, maxAge: 0 }, rememberMe: undefined });
  return `${flowUrl(context.realm, PATHS.login, undone(context, flow))}&another-user`;
}

export function isSwitchingUser({ request }: RequestContext): boolean {
  return queryOf(request).has('another-user');
}

export function findFlow({ realm, request }: RequestContext): Flow | undefined {
  return flowSealer(realm).open(realm.name, queryOf(request).get('flow') ?? '');
}

export function openFlow(context: RequestContext): Flow {
  const flow = findFlow(context);
  if (!flow) throw new Failure('invalid', 'unknown_flow', 'This sign-in link is not valid. Start again from the app.');
  return flow;
}

/** The address of the app that the user came from. It works in any browser, and at any later time. */
export async function appUrlOf(
  { realm, requestsOf }: RequestContext,
  { returnTo, appUrl }: Purpose,
): Promise<string | undefined> {
  if ('url' in returnTo) return returnTo.url.startsWith(accountUrl(realm)) ? appUrl : returnTo.url;
  return requestsOf(returnTo.protocol).homeOf?.(realm, returnTo.request);
}

/** To the account page, which shows that the user is signed in, and has a button to the app if there is one. */
export function viaAccount(
  context: RequestContext,
  appUrl: string | undefined,
): Purpose & { returnTo: { url: string } } {
  const { realm } = context;
  if (appUrl === undefined) return { returnTo: { url: accountUrl(realm) } };
  return { returnTo: { url: flowUrl(realm, PATHS.account, newFlow(context, { returnTo: { url: appUrl } })) }, appUrl };
}

/** For a page that would otherwise be a dead end: to the app if that is known, and else to the account. */
export function wayOn(context: RequestContext, url: string | undefined, { say }: Translator): Onward {
  return url ? { url, label: say('common.toApp') } : { url: accountUrl(context.realm), label: say('account.title') };
}

/**
 * Sends the browser where the flow leads. Pass `signedIn` after a login. Without it, the app's request starts again.
 */
export async function leave(context: RequestContext, flow: Flow, signedIn?: SignedIn): Promise<FastifyReply> {
  const { realm, reply } = context;
  const { returnTo } = flow;
  if ('url' in returnTo) return reply.redirect(returnTo.url, 303);
  if (isAnswered(context, flow)) return reply.redirect((await appUrlOf(context, flow)) ?? accountUrl(realm), 303);
  return context.requestsOf(returnTo.protocol).resume(context, returnTo.request, signedIn, flow);
}
