import type { FastifyReply } from 'fastify';
import { MINUTE } from '../../config/values.js';
import type { SignedOut } from '../../connectors/providers/provider.js';
import { addToLog } from '../../http/api-server.js';
import { formOf } from '../../http/form.js';
import { type Allowance, isWithin } from '../../realms/limits/throttle.js';
import type { Participant } from '../../realms/sessions/participants.js';
import { allSessions } from '../../realms/sessions/sessions.js';
import { findFederatedUser } from '../../realms/users/federated-identities.js';
import { Failure } from '../../telemetry/errors.js';
import { endSessions, sayFarewell } from '../farewell.js';
import type { RequestContext } from '../request-context.js';
import { callbackUrlOf, unknownProvider } from './addresses.js';
import { outage } from './answer.js';

/**
 * Each notice works once, and is remembered for longer than it is valid. So replaying it from a browser's history ends
 * no later login.
 */
const ONCE: Allowance = { limit: 1, per: 15 * MINUTE };

async function endAll(
  { realm, request }: RequestContext,
  alias: string,
  { id, subject, before }: SignedOut,
): Promise<Participant[]> {
  const user = await findFederatedUser(realm.store, alias, subject);
  if (!user) return [];
  // An offline session is meant to outlive a logout.
  const due = (await allSessions(realm, user)).filter(
    ({ start }) => start.offlineFrom === undefined && start.at <= before,
  );
  return realm.store.transact(async (transaction) => {
    const isNew = await isWithin(realm, transaction, `outside logout ${alias} ${id}`, ONCE);
    if (!isNew) addToLog(request, { reason: 'replayed' });
    return endSessions(transaction, isNew ? due.map((session) => session.id) : []);
  });
}

/** A provider says that a user has signed out there. It needs no cookie, which a frame or a cross-site post lacks. */
export async function signOutForProvider(context: RequestContext, alias: string): Promise<FastifyReply> {
  const { realm, connectors, request } = context;
  const sent = request.method === 'POST' ? formOf(request) : request.url.slice(request.url.indexOf('?') + 1);
  const provider = await connectors.providerOf(realm, alias);
  const notice = await provider
    ?.readLogout?.({ realm, callbackUrl: callbackUrlOf(realm, alias) }, sent)
    .catch((error) => outage(context, error));
  if (!notice) unknownProvider();
  if (notice === 'unavailable') {
    throw new Failure('unavailable', 'provider_unavailable', "The provider's metadata cannot be fetched.");
  }
  if (notice.outcome === 'invalid') throw new Failure('invalid', 'provider_invalid', notice.reason);
  return sayFarewell(context, await endAll(context, alias, notice), notice.departure);
}
