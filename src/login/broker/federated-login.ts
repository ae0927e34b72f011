/**
 * The order of a login through an outside provider.
 *
 * 1. `goToProvider` stores the broker state under a random `state`, marks the browser, and sends it off.
 * 2. `returnFromProvider` spends the state, and has the provider's answer checked.
 * 3. `arrive` runs only in the browser that set out. It asks if someone else has come back than was typed. Then it finds
 *    the linked account or makes one. If the user may have one already, it offers to link that, which
 *    `account/federated-identities.tsx` does once they have signed in to it.
 * 4. `enter` hands the user to `settle`, as every other proof does.
 */

import type { FastifyReply } from 'fastify';
import { randomToken } from '../../crypto/secret.js';
import { addToLog } from '../../http/api-server.js';
import { formOf, queryOf } from '../../http/form.js';
import {
  addBrokeredIdentity,
  createFederatedAccount,
  isIdentityOfAnother,
  likenessOf,
  syncFederatedAccount,
} from '../../realms/federation/federated-accounts.js';
import { findProvider } from '../../realms/federation/providers.js';
import type { User } from '../../realms/kinds/users.js';
import { type Allowance, isWithin } from '../../realms/limits/throttle.js';
import { accountAwaiting } from '../../realms/provisioning/scim-matches.js';
import { findFederatedUser } from '../../realms/users/federated-identities.js';
import type { Transaction } from '../../store/transaction.js';
import { identifyBrowser } from '../cookies.js';
import { depart } from '../depart.js';
import { accountUrl, appUrlOf, findFlow, newFlow, type Purpose, todoOf, viaAccount } from '../flow.js';
import { proceed, type Settled, settle } from '../pending-login.js';
import { readChoice } from '../remember-me.js';
import { type RequestContext, requireOwnForm, sourceOf } from '../request-context.js';
import { setResumeCookie } from '../resume-cookie.js';
import { begin, refused } from '../sign-in.js';
import { brokerPath, callbackUrlOf, offerPath, pathOf, unknownProvider } from './addresses.js';
import { isFromEarlier, outageAtProvider, readAnswer } from './answer.js';
import {
  BROKER_STATE_LIFE,
  type BrokerResult,
  type BrokerState,
  brokerResults,
  departures,
  isOwnBrokerState,
  markBrowser,
  offers,
  otherUsers,
  type Welcome,
} from './broker-state.js';
import { directoryRefusal } from './directory.js';
import { signOutForProvider } from './federated-logout.js';
import { isOtherUser, showOtherUser } from './other-user.js';
import { resumeLostBrokerState, showForeignBrokerState, showOffer, showSetback } from './pages.js';

/** Anyone can start a login, and each stores a broker state. A whole company may share one address. */
const BROKER_STATES_PER_SOURCE: Allowance = { limit: 10_000, per: BROKER_STATE_LIFE };
const MAX_HINT_LENGTH = 255;

export async function goToProvider(
  context: RequestContext,
  purpose: Purpose,
  alias: string,
  options: { loginHint?: string | undefined; isFresh?: boolean; isLinking?: boolean } = {},
): Promise<FastifyReply> {
  const { realm, connectors, request } = context;
  const provider = (await connectors.providerOf(realm, alias)) ?? unknownProvider();
  addToLog(request, { provider: alias });
  const { isFresh = purpose.demand?.maxAge !== undefined || purpose.action !== undefined, isLinking = false } = options;
  const loginHint = options.loginHint?.trim().slice(0, MAX_HINT_LENGTH);
  const typed = loginHint?.includes('@') ? loginHint : undefined;
  const brokerState: BrokerState = {
    alias,
    flow: newFlow(context, purpose),
    startedAt: realm.store.now,
    isFresh,
    isLinking,
    typed,
  };
  const state = randomToken();
  const started = await provider
    .start({ realm, callbackUrl: callbackUrlOf(realm, alias), state, isFresh, loginHint })
    .catch((error) => outageAtProvider(context, brokerState, error));
  if (started === 'unavailable') return showSetback(context, brokerState, started, loginHint);

  const isStored = await realm.store.transact(async (transaction) => {
    if (!(await isWithin(realm, transaction, `trips ${sourceOf(context)}`, BROKER_STATES_PER_SOURCE))) return false;
    departures.put(realm, transaction, state, { ...brokerState, memo: started.memo });
    return true;
  });
  if (!isStored) return showSetback(context, brokerState, 'throttled', loginHint);
  markBrowser(context, brokerState);
  // A login that links a provider is not resumed later. It would end on a page that says "saved", or at an offer that
  // has expired. It leads to the account page, or to the home of the app that asked for the link.
  if (isLinking)
    setResumeCookie(context, { flow: newFlow(context, viaAccount(context, await appUrlOf(context, purpose))) });
  else if (purpose.links === undefined) setResumeCookie(context, { flow: brokerState.flow });
  return depart(context, started.departure, 'signIn.title');
}

export function pressButton(context: RequestContext): Promise<FastifyReply> {
  const flow = findFlow(context);
  // Anyone can write a link. Only one from this browser's login page may say that "Remember me" was ticked.
  const chosen =
    flow?.browser === identifyBrowser(context)
      ? readChoice(context, flow, queryOf(context.request))
      : { ...(flow ?? newFlow(context)), rememberMe: undefined };
  return goToProvider(context, chosen, pathOf(context).alias);
}

export async function returnFromProvider(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const { alias } = (await findProvider(realm, pathOf(context).alias)) ?? unknownProvider();
  addToLog(request, { provider: alias });
  const isPost = request.method === 'POST';
  const parameters = isPost ? formOf(request) : queryOf(request);
  if (parameters.has('SAMLRequest')) return signOutForProvider(context, alias);
  const state = parameters.get('state') ?? parameters.get('RelayState') ?? '';

  const brokerState = await departures.find(realm, realm.store, state);
  const isKnown = brokerState?.alias === alias;
  if (isKnown && !isPost && !isOwnBrokerState(context, brokerState))
    return showForeignBrokerState(context, brokerState);
  // A cross-site post carries no `SameSite=Lax` cookie, and the redirect after it does. The key is new, since
  // whoever began the login knows the state, and may have had someone else finish it.
  const key = randomToken();
  const withCookies = realm.issuer + brokerPath('arrival', alias, key);
  if (!isKnown || !(await realm.store.transact((transaction) => departures.spend(transaction, state)))) {
    return isPost ? reply.redirect(withCookies, 303) : resumeLostBrokerState(context);
  }
  const brokerResult = await readAnswer(context, brokerState, state, parameters);
  if (isOwnBrokerState(context, brokerState)) return arrive(context, brokerResult);
  await realm.store.transact(async (transaction) => brokerResults.put(realm, transaction, key, brokerResult));
  return reply.redirect(withCookies, 303);
}

export async function arriveAfterPost(context: RequestContext): Promise<FastifyReply> {
  const { realm } = context;
  const { key } = pathOf(context);
  const brokerResult = await realm.store.transact(async (transaction) => {
    const found = await brokerResults.find(realm, transaction, key);
    await brokerResults.spend(transaction, key);
    return found;
  });
  if (!brokerResult) return resumeLostBrokerState(context);
  return isOwnBrokerState(context, brokerResult)
    ? arrive(context, brokerResult)
    : showForeignBrokerState(context, brokerResult);
}

async function arrive(context: RequestContext, brokerResult: BrokerResult): Promise<FastifyReply> {
  if ('setback' in brokerResult) return showSetback(context, brokerResult, brokerResult.setback);
  const { realm, reply } = context;
  const { alias, outsider: brokered } = brokerResult;
  const { createUsers } = (await findProvider(realm, alias)) ?? unknownProvider();
  const key = randomToken();
  if (brokerResult.isLinking) {
    await realm.store.transact(async (transaction) => offers.put(realm, transaction, key, brokerResult));
    return reply.redirect(accountUrl(realm) + offerPath(key), 303);
  }
  const known = await findFederatedUser(realm.store, alias, brokered.subject);
  if (isOtherUser(brokerResult, known)) {
    await realm.store.transact(async (transaction) => otherUsers.put(realm, transaction, key, brokerResult));
    return reply.redirect(realm.issuer + brokerPath('otherUser', alias, key), 303);
  }
  const isAnothers = known && (await isIdentityOfAnother(realm.store, known, brokered));
  const refusal = isAnothers ? 'name_taken' : await directoryRefusal(context, known);
  if (refusal) return proceed(context, newFlow(context, brokerResult.flow), refused(refusal, known));

  const outcome = await realm.store.transact(async (transaction) => {
    const enterAs = (user: User): Promise<Settled> => enter(context, transaction, brokerResult, user);
    const linked = await findFederatedUser(transaction, alias, brokered.subject);
    if (linked) return enterAs(await syncFederatedAccount(realm, transaction, linked, brokered));
    const provisioned = await accountAwaiting(realm, transaction, brokered);
    if (provisioned) return enterAs(await addBrokeredIdentity(realm, transaction, provisioned.id, brokered));
    const likeness = await likenessOf(transaction, brokered);
    if (createUsers && !likeness) return enterAs(await createFederatedAccount(realm, transaction, brokered));
    offers.put(realm, transaction, key, brokerResult);
    return { maySeparate: createUsers && likeness !== 'certain' };
  });
  return 'maySeparate' in outcome
    ? showOffer(context, brokerResult, key, outcome.maySeparate)
    : goOn(context, brokerResult, outcome);
}

/**
 * The provider returned another user than the one who was typed. The user continues as that one, or signs in at the
 * provider anew.
 */
export async function decideOnOtherUser(context: RequestContext): Promise<FastifyReply> {
  const { realm, request } = context;
  const { key } = pathOf(context);
  const welcome = await otherUsers.find(realm, realm.store, key);
  if (!welcome) return resumeLostBrokerState(context);
  if (!isOwnBrokerState(context, welcome)) return showForeignBrokerState(context, welcome);
  if (request.method !== 'POST') return showOtherUser(context, welcome, key);
  requireOwnForm(context);
  if (!(await realm.store.transact((transaction) => otherUsers.spend(transaction, key))))
    return resumeLostBrokerState(context);
  if (formOf(request).has('accept')) return arrive(context, { ...welcome, typed: undefined });
  return goToProvider(context, welcome.flow, welcome.alias, { loginHint: welcome.typed, isFresh: true });
}

/** The user says that the account with their name is someone else's. */
export async function createSeparateAccount(context: RequestContext): Promise<FastifyReply> {
  const { realm } = context;
  const { key } = pathOf(context);
  requireOwnForm(context);
  const offer = await offers.find(realm, realm.store, key);
  if (!offer || offer.isLinking) return resumeLostBrokerState(context);
  if (!isOwnBrokerState(context, offer)) return showForeignBrokerState(context, offer);
  const { alias, outsider: brokered } = offer;
  const settled = await realm.store.transact(async (transaction) => {
    const isAllowed =
      (await findProvider(realm, alias))?.createUsers &&
      !(await findFederatedUser(transaction, alias, brokered.subject)) &&
      (await likenessOf(transaction, brokered)) !== 'certain';
    if (!isAllowed || !(await offers.spend(transaction, key))) return undefined;
    return enter(context, transaction, offer, await createFederatedAccount(realm, transaction, brokered));
  });
  return settled ? goOn(context, offer, settled) : resumeLostBrokerState(context);
}

/** The login gets the time that the provider reports, so that an old session there does not count as a fresh login. */
function enter(context: RequestContext, transaction: Transaction, welcome: Welcome, user: User): Promise<Settled> {
  const { flow, alias: provider, authenticatedAt: at } = welcome;
  const earlier = isFromEarlier(welcome, at) ? { at, since: transaction.now } : undefined;
  const progress = begin(context.realm, user, ['outside'], {
    earlier,
    provider,
    todo: todoOf(flow, user),
    rememberMe: flow.rememberMe,
  });
  return settle(context, transaction, { flow, user, progress });
}

function goOn(context: RequestContext, { flow, alias }: BrokerState, settled: Settled): Promise<FastifyReply> {
  // A step is due that needs a fresh login. A provider's answer to `isFresh` is refused unless it is fresh, so this
  // cannot loop.
  if (settled.is === 'stale') return goToProvider(context, flow, alias, { isFresh: true });
  return proceed(context, newFlow(context, flow), settled);
}

export async function sendDescriptor(context: RequestContext): Promise<FastifyReply> {
  const { realm, connectors, reply } = context;
  const { alias } = pathOf(context);
  const callbackUrl = callbackUrlOf(realm, alias);
  const provider = await connectors.providerOf(realm, alias);
  const xml = (await provider?.descriptor?.({ realm, callbackUrl })) ?? unknownProvider();
  return reply.type('application/xml; charset=utf-8').send(xml);
}
