/** Asks a provider what its answer means. Whatever goes wrong ends as a setback, with the cause in the log. */

import { SECOND } from '../../config/values.js';
import { outsiderOf } from '../../connectors/providers/outsider.js';
import type { Memo } from '../../connectors/providers/provider.js';
import { describeWithheld } from '../../connectors/providers/withheld-claims.js';
import { addToLog } from '../../http/api-server.js';
import { CallFault } from '../../outbound/call-fault.js';
import { findProvider } from '../../realms/providers.js';
import { MAX_SUBJECT_LENGTH } from '../../realms/users/outside-links.js';
import { recordOutage, recordRefusal, viaOf } from '../login-events.js';
import type { Visit } from '../visit.js';
import { callbackUrlOf, unknownProvider } from './addresses.js';
import type { Arrival, Setback, Trip } from './trips.js';

/** How far a provider's clock may be behind. */
const CLOCK_SKEW = 60 * SECOND;

/** Whether the provider answered from a session that the user had there before the trip. */
export function isFromEarlier({ startedAt }: Trip, authenticatedAt: number | undefined): authenticatedAt is number {
  return authenticatedAt !== undefined && authenticatedAt < startedAt - CLOCK_SKEW;
}

export function outage({ request }: Visit, error: unknown): 'unavailable' {
  if (!(error instanceof CallFault)) throw error;
  addToLog(request, { reason: 'provider_unavailable', err: error });
  return 'unavailable';
}

export function outageOnTrip(visit: Visit, { flow, alias, isLinking }: Trip, error: unknown): 'unavailable' {
  const setback = outage(visit, error);
  if (!isLinking) recordOutage(visit.realm, { ...viaOf(flow), provider: alias }, 'provider_unavailable');
  return setback;
}

export async function readAnswer(
  visit: Visit,
  { memo, ...trip }: Trip & { memo: Memo },
  state: string,
  parameters: URLSearchParams,
): Promise<Arrival> {
  const { realm, connectors, request } = visit;
  const settings = findProvider(realm, trip.alias) ?? unknownProvider();
  const provider = connectors.providerOf(realm, trip.alias) ?? unknownProvider();
  const context = { ...viaOf(trip.flow), provider: trip.alias };
  const refuse = async (setback: Setback, detail: string): Promise<Arrival> => {
    const reason = `provider_${setback === 'notFresh' ? 'not_fresh' : setback}`;
    addToLog(request, { reason, detail });
    if (!trip.isLinking) await recordRefusal(realm, context, reason);
    return { ...trip, setback };
  };
  const answer = await provider
    .finish({ realm, callbackUrl: callbackUrlOf(realm, trip.alias), state }, parameters, memo)
    .catch((error) => outageOnTrip(visit, trip, error));
  if (answer === 'unavailable') return { ...trip, setback: answer };
  if (answer.outcome !== 'accepted') return refuse(answer.outcome, answer.reason);

  const { subject, authenticatedAt } = answer.asserted;
  if (subject === '' || subject.length > MAX_SUBJECT_LENGTH) {
    return refuse('invalid', `the user's id is empty, or longer than ${MAX_SUBJECT_LENGTH} characters`);
  }
  if (trip.isFresh && settings.type === 'saml' && authenticatedAt === undefined) {
    return refuse('invalid', 'a fresh login was asked for, and the assertion has no AuthnInstant');
  }
  if (trip.isFresh && isFromEarlier(trip, authenticatedAt)) {
    return refuse('notFresh', 'a fresh login was asked for, and the provider answered with an earlier one');
  }
  const outsider = outsiderOf(realm, settings, answer.asserted);
  if (outsider.withheld) addToLog(request, describeWithheld(outsider.withheld));
  return { ...trip, outsider, authenticatedAt };
}
