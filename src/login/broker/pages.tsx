/** What a user sees when a trip to a provider does not end in a login. */
import type { FastifyReply } from 'fastify';
import { addToLog } from '../../http/api-server.js';
import { findProvider } from '../../realms/providers.js';
import type { Phrase } from '../../wording/en.js';
import { Links } from '../controls.js';
import { browserSession } from '../cookies.js';
import { FRESH_LOGIN } from '../due-steps.js';
import { findErrand } from '../errand.js';
import { accountUrl, appUrlOf, flowUrl, leave, newFlow, PATHS, undone, wayOn } from '../flow.js';
import { showLoginPage } from '../login-page.js';
import { show } from '../show.js';
import type { Visit } from '../visit.js';
import { offerPath } from './addresses.js';
import type { Setback, Trip } from './trips.js';

const SETBACKS: Record<Setback, [Phrase, status: number]> = {
  declined: ['broker.declined', 403],
  invalid: ['broker.invalid', 400],
  notFresh: ['broker.notFresh', 403],
  unavailable: ['broker.unavailable', 503],
  throttled: ['common.throttled', 429],
};

export function providerName({ realm }: Visit, alias: string): string {
  return findProvider(realm, alias)?.displayName ?? alias;
}

/** The login page again, so that the user can retry or choose another way. */
export function showSetback(visit: Visit, trip: Trip, setback: Setback, username?: string): FastifyReply {
  const [alert, status] = SETBACKS[setback];
  const showing = { alert, status, values: { provider: providerName(visit, trip.alias) } };
  if (!trip.isLinking) return showLoginPage(visit, newFlow(visit, trip.flow), { ...showing, username });
  return show(visit, { title: 'broker.linkTitle', ...showing }, ({ say }) => (
    <Links to={[[accountUrl(visit.realm), say('account.title')]]} />
  ));
}

function showStartAgain(visit: Visit, alert: Phrase, trip?: Trip): FastifyReply {
  return show(visit, { title: 'signIn.title', alert, status: 400 }, (voice) => {
    const { url, label } = wayOn(visit, trip?.flow, voice);
    return (
      <>
        <p>{voice.say('broker.startAgain')}</p>
        <Links to={[[url, label]]} />
      </>
    );
  });
}

export function showForeignTrip(visit: Visit, trip: Trip): FastifyReply {
  addToLog(visit.request, { reason: 'foreign_state', detail: 'the answer belongs to a login in another browser' });
  return showStartAgain(visit, 'signIn.unbound', trip);
}

/** The answer is worth nothing, as after a reload, Back or a long stay at the provider. The browser's own login goes on. */
export async function resumeLostTrip(visit: Visit): Promise<FastifyReply> {
  const detail = 'the answer is unsolicited, replayed or expired: no login waits for it';
  addToLog(visit.request, { reason: 'unknown_state', detail });
  const flow = findErrand(visit)?.flow;
  if (!flow) return showStartAgain(visit, 'signIn.expired');
  if (await browserSession(visit)) {
    const appUrl = appUrlOf(visit, flow);
    return appUrl === undefined ? leave(visit, undone(visit, flow)) : visit.reply.redirect(appUrl, 303);
  }
  return showLoginPage(visit, newFlow(visit, flow), { alert: 'broker.interrupted', status: 400 });
}

/** Asks for a login to the account that the identity is to be linked to. */
export function showOffer(visit: Visit, { alias }: Trip, key: string, maySeparate: boolean): FastifyReply {
  const { realm, reply } = visit;
  const returnTo = { url: accountUrl(realm) + offerPath(key) };
  const flow = newFlow(visit, {
    returnTo,
    demand: FRESH_LOGIN,
    links: alias,
    separable: maySeparate ? key : undefined,
  });
  return reply.redirect(flowUrl(realm, PATHS.login, flow), 303);
}
