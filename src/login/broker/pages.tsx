/** What a user sees when a redirect to a provider does not end in a login. */

import type { FastifyReply } from 'fastify';
import { addToLog } from '../../http/api-server.js';
import { findProvider } from '../../realms/federation/providers.js';
import type { Phrase } from '../../wording/en.js';
import { wayBack } from '../account/app-flow.js';
import { Links } from '../controls.js';
import { browserSession } from '../cookies.js';
import { FRESH_LOGIN } from '../demand.js';
import { accountUrl, appUrlOf, flowUrl, leave, newFlow, PATHS, undone, wayOn } from '../flow.js';
import { showLoginPage } from '../login-page.js';
import type { RequestContext } from '../request-context.js';
import { readResumeCookie } from '../resume-cookie.js';
import { show } from '../show.js';
import { offerPath } from './addresses.js';
import type { BrokerState, Setback } from './broker-state.js';

const SETBACKS: Record<Setback, [Phrase, status: number]> = {
  declined: ['broker.declined', 403],
  invalid: ['broker.invalid', 400],
  notFresh: ['broker.notFresh', 403],
  unavailable: ['broker.unavailable', 503],
  throttled: ['common.throttled', 429],
};

export async function providerName({ realm }: RequestContext, alias: string): Promise<string> {
  return (await findProvider(realm, alias))?.displayName ?? alias;
}

/** The login page again, so that the user can retry or choose another way. */
export async function showSetback(
  context: RequestContext,
  brokerState: BrokerState,
  setback: Setback,
  username?: string,
): Promise<FastifyReply> {
  const [alert, status] = SETBACKS[setback];
  const showing = { alert, status, values: { provider: await providerName(context, brokerState.alias) } };
  if (!brokerState.isLinking)
    return showLoginPage(context, newFlow(context, brokerState.flow), { ...showing, username });
  const url = wayBack(context, setback === 'declined' ? 'cancelled' : 'error', brokerState.flow);
  const label = 'url' in brokerState.flow.returnTo ? 'account.title' : 'common.toApp';
  return show(context, { title: 'broker.linkTitle', ...showing }, ({ say }) => <Links to={[[url, say(label)]]} />);
}

async function showStartAgain(
  context: RequestContext,
  alert: Phrase,
  brokerState?: BrokerState,
): Promise<FastifyReply> {
  const appUrl = brokerState && (await appUrlOf(context, brokerState.flow));
  return show(context, { title: 'signIn.title', alert, status: 400 }, (translator) => {
    const { url, label } = wayOn(context, appUrl, translator);
    return (
      <>
        <p>{translator.say('broker.startAgain')}</p>
        <Links to={[[url, label]]} />
      </>
    );
  });
}

export function showForeignBrokerState(context: RequestContext, brokerState: BrokerState): Promise<FastifyReply> {
  addToLog(context.request, { reason: 'foreign_state', detail: 'the answer belongs to a login in another browser' });
  return showStartAgain(context, 'signIn.unbound', brokerState);
}

/**
 * For a provider's answer whose state is gone, as after a reload, Back or a long stay at the provider. The browser
 * resumes its own login.
 */
export async function resumeLostBrokerState(context: RequestContext): Promise<FastifyReply> {
  const detail = 'the answer is unsolicited, replayed or expired: no login waits for it';
  addToLog(context.request, { reason: 'unknown_state', detail });
  const flow = readResumeCookie(context)?.flow;
  if (!flow) return showStartAgain(context, 'signIn.expired');
  if (await browserSession(context)) {
    const appUrl = await appUrlOf(context, flow);
    return appUrl === undefined ? leave(context, undone(context, flow)) : context.reply.redirect(appUrl, 303);
  }
  return showLoginPage(context, newFlow(context, flow), { alert: 'broker.interrupted', status: 400 });
}

/** Asks for a login to the account that the identity is to be linked to. */
export function showOffer(
  context: RequestContext,
  { alias, flow: { rememberMe } }: BrokerState,
  key: string,
  maySeparate: boolean,
): FastifyReply {
  const { realm, reply } = context;
  const returnTo = { url: accountUrl(realm) + offerPath(key) };
  const flow = newFlow(context, {
    returnTo,
    demand: FRESH_LOGIN,
    links: alias,
    separable: maySeparate ? key : undefined,
    rememberMe,
  });
  return reply.redirect(flowUrl(realm, PATHS.login, flow), 303);
}
