/**
 * The order of a login through an outside provider.
 *
 * 1. `goToProvider` stores a trip under a random state, marks the browser, and sends it off.
 * 2. `returnFromProvider` spends the state, and has the provider's answer checked.
 * 3. `arrive` runs only in the browser that set out. It asks if someone else has come back than was typed. Then it finds
 *    the linked account or makes one. If the user may have one already, it offers to link that, which
 *    `account/links.tsx` does once they have signed in to it.
 * 4. `enter` hands the user to `settle`, as every other proof does.
 */

import type { FastifyReply } from 'fastify';
import { randomToken } from '../../crypto/secret.js';
import { addToLog } from '../../http/api-server.js';
import { formOf, queryOf } from '../../http/form.js';
import type { User } from '../../realms/kinds/users.js';
import { findProvider } from '../../realms/providers.js';
import { accountAwaiting } from '../../realms/provisioning/scim-matches.js';
import { type Allowance, isWithin } from '../../realms/throttle.js';
import {
  createOutsideAccount,
  isLinkOfAnother,
  likenessOf,
  linkOutsider,
  syncOutsideAccount,
} from '../../realms/users/outside-accounts.js';
import { findLinkedUser } from '../../realms/users/outside-links.js';
import type { Transaction } from '../../store/transaction.js';
import { depart } from '../depart.js';
import { rememberErrand } from '../errand.js';
import { accountUrl, findFlow, newFlow, type Purpose } from '../flow.js';
import { proceed, type Settled, settle } from '../pending-login.js';
import { begin, refused } from '../sign-in.js';
import { requireOwnForm, sourceOf, type Visit } from '../visit.js';
import { brokerPath, callbackUrlOf, offerPath, pathOf, unknownProvider } from './addresses.js';
import { isFromEarlier, outageOnTrip, readAnswer } from './answer.js';
import { directoryRefusal } from './directory.js';
import { isOtherUser, showOtherUser } from './other-user.js';
import { signOutForProvider } from './outside-logout.js';
import { resumeLostTrip, showForeignTrip, showOffer, showSetback } from './pages.js';
import {
  type Arrival,
  arrivals,
  departures,
  isOwnTrip,
  markBrowser,
  offers,
  otherUsers,
  TRIP_LIFE,
  type Trip,
  type Welcome,
} from './trips.js';

/** Anyone can start a trip, and each is stored. A whole company may share one address. */
const TRIPS_PER_SOURCE: Allowance = { limit: 10_000, per: TRIP_LIFE };
const MAX_HINT_LENGTH = 255;

export async function goToProvider(
  visit: Visit,
  purpose: Purpose,
  alias: string,
  options: { loginHint?: string | undefined; isFresh?: boolean; isLinking?: boolean } = {},
): Promise<FastifyReply> {
  const { realm, connectors, request } = visit;
  const provider = connectors.providerOf(realm, alias) ?? unknownProvider();
  addToLog(request, { provider: alias });
  const { isFresh = purpose.demand?.maxAge !== undefined || purpose.action !== undefined, isLinking = false } = options;
  const loginHint = options.loginHint?.trim().slice(0, MAX_HINT_LENGTH);
  const typed = loginHint?.includes('@') ? loginHint : undefined;
  const trip: Trip = { alias, flow: newFlow(visit, purpose), startedAt: realm.store.now, isFresh, isLinking, typed };
  const state = randomToken();
  const started = await provider
    .start({ realm, callbackUrl: callbackUrlOf(realm, alias), state, isFresh, loginHint })
    .catch((error) => outageOnTrip(visit, trip, error));
  if (started === 'unavailable') return showSetback(visit, trip, started, loginHint);

  const isStored = await realm.store.transact(async (transaction) => {
    if (!(await isWithin(realm, transaction, `trips ${sourceOf(visit)}`, TRIPS_PER_SOURCE))) return false;
    departures.put(realm, transaction, state, { ...trip, memo: started.memo });
    return true;
  });
  if (!isStored) return showSetback(visit, trip, 'throttled', loginHint);
  markBrowser(visit, trip);
  // These two would lead to a change that says it is saved, or to an offer that may have expired by then.
  if (isLinking) rememberErrand(visit, { flow: newFlow(visit) });
  else if (purpose.links === undefined) rememberErrand(visit, { flow: trip.flow });
  return depart(visit, started.departure, 'signIn.title');
}

export function pressButton(visit: Visit): Promise<FastifyReply> {
  return goToProvider(visit, findFlow(visit) ?? newFlow(visit), pathOf(visit).alias);
}

export async function returnFromProvider(visit: Visit): Promise<FastifyReply> {
  const { realm, request, reply } = visit;
  const { alias } = findProvider(realm, pathOf(visit).alias) ?? unknownProvider();
  addToLog(request, { provider: alias });
  const isPost = request.method === 'POST';
  const parameters = isPost ? formOf(request) : queryOf(request);
  if (parameters.has('SAMLRequest')) return signOutForProvider(visit, alias);
  const state = parameters.get('state') ?? parameters.get('RelayState') ?? '';

  const trip = await departures.find(realm, realm.store, state);
  const isKnown = trip?.alias === alias;
  if (isKnown && !isPost && !isOwnTrip(visit, trip)) return showForeignTrip(visit, trip);
  // A cross-site post carries no `SameSite=Lax` cookie, and the redirect after it does. The key is new, since
  // whoever began the trip knows the state, and may have had someone else finish it.
  const key = randomToken();
  const withCookies = realm.issuer + brokerPath('arrival', alias, key);
  if (!isKnown || !(await realm.store.transact((transaction) => departures.spend(transaction, state)))) {
    return isPost ? reply.redirect(withCookies, 303) : resumeLostTrip(visit);
  }
  const arrival = await readAnswer(visit, trip, state, parameters);
  if (isOwnTrip(visit, trip)) return arrive(visit, arrival);
  await realm.store.transact(async (transaction) => arrivals.put(realm, transaction, key, arrival));
  return reply.redirect(withCookies, 303);
}

export async function arriveAfterPost(visit: Visit): Promise<FastifyReply> {
  const { realm } = visit;
  const { key } = pathOf(visit);
  const arrival = await realm.store.transact(async (transaction) => {
    const found = await arrivals.find(realm, transaction, key);
    await arrivals.spend(transaction, key);
    return found;
  });
  if (!arrival) return resumeLostTrip(visit);
  return isOwnTrip(visit, arrival) ? arrive(visit, arrival) : showForeignTrip(visit, arrival);
}

async function arrive(visit: Visit, arrival: Arrival): Promise<FastifyReply> {
  if ('setback' in arrival) return showSetback(visit, arrival, arrival.setback);
  const { realm, reply } = visit;
  const { alias, outsider } = arrival;
  const { createUsers } = findProvider(realm, alias) ?? unknownProvider();
  const key = randomToken();
  if (arrival.isLinking) {
    await realm.store.transact(async (transaction) => offers.put(realm, transaction, key, arrival));
    return reply.redirect(accountUrl(realm) + offerPath(key), 303);
  }
  const known = await findLinkedUser(realm.store, alias, outsider.subject);
  if (isOtherUser(arrival, known)) {
    await realm.store.transact(async (transaction) => otherUsers.put(realm, transaction, key, arrival));
    return reply.redirect(realm.issuer + brokerPath('otherUser', alias, key), 303);
  }
  const isAnothers = known && (await isLinkOfAnother(realm.store, known, outsider));
  const refusal = isAnothers ? 'name_taken' : await directoryRefusal(visit, known);
  if (refusal) return proceed(visit, newFlow(visit, arrival.flow), refused(refusal, known));

  const outcome = await realm.store.transact(async (transaction) => {
    const linked = await findLinkedUser(transaction, alias, outsider.subject);
    if (linked)
      return enter(visit, transaction, arrival, await syncOutsideAccount(realm, transaction, linked, outsider));
    const provisioned = await accountAwaiting(realm, transaction, outsider);
    if (provisioned) {
      return enter(visit, transaction, arrival, await linkOutsider(realm, transaction, provisioned.id, outsider));
    }
    const likeness = await likenessOf(transaction, outsider);
    if (createUsers && !likeness) {
      return enter(visit, transaction, arrival, await createOutsideAccount(realm, transaction, outsider));
    }
    offers.put(realm, transaction, key, arrival);
    return { maySeparate: createUsers && likeness !== 'certain' };
  });
  return 'maySeparate' in outcome ? showOffer(visit, arrival, key, outcome.maySeparate) : goOn(visit, arrival, outcome);
}

/** Someone else came back than was typed. The user goes on as them, or has the provider ask for a new login. */
export async function decideOnOtherUser(visit: Visit): Promise<FastifyReply> {
  const { realm, request } = visit;
  const { key } = pathOf(visit);
  const welcome = await otherUsers.find(realm, realm.store, key);
  if (!welcome) return resumeLostTrip(visit);
  if (!isOwnTrip(visit, welcome)) return showForeignTrip(visit, welcome);
  if (request.method !== 'POST') return showOtherUser(visit, welcome, key);
  requireOwnForm(visit);
  if (!(await realm.store.transact((transaction) => otherUsers.spend(transaction, key)))) return resumeLostTrip(visit);
  if (formOf(request).has('accept')) return arrive(visit, { ...welcome, typed: undefined });
  return goToProvider(visit, welcome.flow, welcome.alias, { loginHint: welcome.typed, isFresh: true });
}

/** The user says that the account with their name is someone else's. */
export async function createSeparateAccount(visit: Visit): Promise<FastifyReply> {
  const { realm } = visit;
  const { key } = pathOf(visit);
  requireOwnForm(visit);
  const offer = await offers.find(realm, realm.store, key);
  if (!offer || offer.isLinking) return resumeLostTrip(visit);
  if (!isOwnTrip(visit, offer)) return showForeignTrip(visit, offer);
  const { alias, outsider } = offer;
  const settled = await realm.store.transact(async (transaction) => {
    const isAllowed =
      findProvider(realm, alias)?.createUsers &&
      !(await findLinkedUser(transaction, alias, outsider.subject)) &&
      (await likenessOf(transaction, outsider)) !== 'certain';
    if (!isAllowed || !(await offers.spend(transaction, key))) return undefined;
    return enter(visit, transaction, offer, await createOutsideAccount(realm, transaction, outsider));
  });
  return settled ? goOn(visit, offer, settled) : resumeLostTrip(visit);
}

/** A login is as old as the provider says, so that its session there does not pass for a password just typed. */
function enter(visit: Visit, transaction: Transaction, welcome: Welcome, user: User): Promise<Settled> {
  const { flow, alias: provider, authenticatedAt: at } = welcome;
  const earlier = isFromEarlier(welcome, at) ? { at, since: transaction.now } : undefined;
  const progress = begin(visit.realm, user, ['outside'], { earlier, provider, todo: flow.action ? [flow.action] : [] });
  return settle(visit, transaction, { flow, user, progress });
}

function goOn(visit: Visit, { flow, alias }: Trip, settled: Settled): Promise<FastifyReply> {
  // A step is due that needs a fresh login. The answer to such a trip is never from earlier, so this cannot loop.
  if (settled.is === 'stale') return goToProvider(visit, flow, alias, { isFresh: true });
  return proceed(visit, newFlow(visit, flow), settled);
}

export async function sendDescriptor(visit: Visit): Promise<FastifyReply> {
  const { realm, connectors, reply } = visit;
  const { alias } = pathOf(visit);
  const callbackUrl = callbackUrlOf(realm, alias);
  const xml = (await connectors.providerOf(realm, alias)?.descriptor?.({ realm, callbackUrl })) ?? unknownProvider();
  return reply.type('application/xml; charset=utf-8').send(xml);
}
