/** Has a provider's answer checked. Any failure becomes a message on the login page, with the cause in the log. */

import { SECOND } from '../../config/values.js';
import { brokeredIdentityOf } from '../../connectors/providers/brokered-identity.js';
import type { Memo } from '../../connectors/providers/provider.js';
import { describeWithheld } from '../../connectors/providers/withheld-claims.js';
import { addToLog } from '../../http/api-server.js';
import { CallFault } from '../../outbound/call-fault.js';
import { findProvider } from '../../realms/federation/providers.js';
import { MAX_SUBJECT_LENGTH } from '../../realms/users/federated-identities.js';
import { recordOutage, recordRefusal, viaOf } from '../login-events.js';
import type { RequestContext } from '../request-context.js';
import { callbackUrlOf, unknownProvider } from './addresses.js';
import type { BrokerResult, BrokerState, Setback } from './broker-state.js';

/** How far a provider's clock may be behind. */
const CLOCK_SKEW = 60 * SECOND;

/** Whether the provider answered from a session that the user had there before being sent there. */
export function isFromEarlier(
  { startedAt }: BrokerState,
  authenticatedAt: number | undefined,
): authenticatedAt is number {
  return authenticatedAt !== undefined && authenticatedAt < startedAt - CLOCK_SKEW;
}

export function outage({ request }: RequestContext, error: unknown): 'unavailable' {
  if (!(error instanceof CallFault)) throw error;
  addToLog(request, { reason: 'provider_unavailable', err: error });
  return 'unavailable';
}

export function outageAtProvider(
  context: RequestContext,
  { flow, alias, isLinking }: BrokerState,
  error: unknown,
): 'unavailable' {
  const setback = outage(context, error);
  if (!isLinking) recordOutage(context.realm, { ...viaOf(flow), provider: alias }, 'provider_unavailable');
  return setback;
}

export async function readAnswer(
  context: RequestContext,
  { memo, ...brokerState }: BrokerState & { memo: Memo },
  state: string,
  parameters: URLSearchParams,
): Promise<BrokerResult> {
  const { realm, connectors, request } = context;
  const settings = (await findProvider(realm, brokerState.alias)) ?? unknownProvider();
  const provider = (await connectors.providerOf(realm, brokerState.alias)) ?? unknownProvider();
  const providerContext = { ...viaOf(brokerState.flow), provider: brokerState.alias };
  const refuse = async (setback: Setback, detail: string): Promise<BrokerResult> => {
    const reason = `provider_${setback === 'notFresh' ? 'not_fresh' : setback}`;
    addToLog(request, { reason, detail });
    if (!brokerState.isLinking) await recordRefusal(realm, providerContext, reason);
    return { ...brokerState, setback };
  };
  const answer = await provider
    .finish({ realm, callbackUrl: callbackUrlOf(realm, brokerState.alias), state }, parameters, memo)
    .catch((error) => outageAtProvider(context, brokerState, error));
  if (answer === 'unavailable') return { ...brokerState, setback: answer };
  if (answer.outcome !== 'accepted') return refuse(answer.outcome, answer.reason);

  const { subject, authenticatedAt } = answer.asserted;
  if (subject === '' || subject.length > MAX_SUBJECT_LENGTH) {
    return refuse('invalid', `the user's id is empty, or longer than ${MAX_SUBJECT_LENGTH} characters`);
  }
  if (brokerState.isFresh && settings.type === 'saml' && authenticatedAt === undefined) {
    return refuse('invalid', 'a fresh login was asked for, and the assertion has no AuthnInstant');
  }
  if (brokerState.isFresh && isFromEarlier(brokerState, authenticatedAt)) {
    return refuse('notFresh', 'a fresh login was asked for, and the provider answered with an earlier one');
  }
  const brokered = await brokeredIdentityOf(realm, settings, answer.asserted);
  if (brokered.withheld) addToLog(request, describeWithheld(brokered.withheld));
  return { ...brokerState, outsider: brokered, authenticatedAt };
}
