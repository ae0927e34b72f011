/** What the account page's buttons do. */

import type { FastifyReply } from 'fastify';
import { formOf } from '../../http/form.js';
import { needsSecondFactor } from '../../realms/credentials/assurance.js';
import { factorName, isLastFactor, removeFactor, signsInAlone } from '../../realms/credentials/factor-types.js';
import { factorsOf } from '../../realms/credentials/factors.js';
import { distrustDevice } from '../../realms/credentials/trusted-devices.js';
import { type Factor, type User, userKind } from '../../realms/kinds/users.js';
import { writeTo } from '../../realms/mailing/outbox.js';
import type { Realm } from '../../realms/realm.js';
import { raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { endSession, findLiveSession, type SignedIn } from '../../realms/sessions/sessions.js';
import { effectiveRoles } from '../../realms/users/account.js';
import type { Action } from '../../realms/users/actions.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { askToSignIn } from '../browser-login.js';
import { Links, PostButton } from '../controls.js';
import { browserSession, forgetSession } from '../cookies.js';
import { endSessions, sayFarewell } from '../farewell.js';
import { accountUrl, newFlow } from '../flow.js';
import { endKeycloakSession } from '../keycloak-cookie.js';
import { proceed, settle } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { type Showing, show } from '../show.js';
import { begin } from '../sign-in.js';
import { accountPageUrl, afterChange, wayBack } from './app-flow.js';
import { outcomeUrl } from './outcome.js';
import { formToken } from './owner.js';
import { rememberReferrer } from './referrer.js';

/** An action is a step of a login, so it has one page whether a user chooses it or is required to take it. */
export async function startAction(context: RequestContext, action: Action): Promise<FastifyReply> {
  await rememberReferrer(context);
  const signedIn = await browserSession(context);
  return askToSignIn(context, { returnTo: { url: accountUrl(context.realm, true) }, action }, { signedIn });
}

/**
 * Makes a change that ends all of the owner's sessions, and keeps this browser signed in with a new one. The new
 * session expires no later than the old one would have.
 */
export async function changeAndStay(
  context: RequestContext,
  { session, assurance }: SignedIn,
  change: (transaction: Transaction, user: User) => Promise<void>,
): Promise<FastifyReply> {
  const { realm } = context;
  const flow = newFlow(context, afterChange(context));
  const settled = await realm.store.transact(async (transaction) => {
    const live = await findLiveSession(realm, transaction, session.id);
    if (!live) return undefined;
    await change(transaction, live.user);
    const user = (await transaction.get(userKind, live.user.id)) as User;
    const progress = begin(realm, user, assurance.methods, {
      earlier: { at: assurance.at, since: session.start.at },
      isResumed: true,
      provider: session.start.provider,
      rememberMe: session.start.rememberMe,
    });
    return settle(context, transaction, { flow, user, progress });
  });
  return settled ? proceed(context, flow, settled) : context.reply.redirect(outcomeUrl(realm, 'expired'), 303);
}

export function signOutOthers(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  return changeAndStay(context, owner, (transaction, user) => raiseUserEpoch(transaction, user.id));
}

/** A device that is signed out from afar may be lost, so it is no longer trusted either. */
export async function signOutDevice(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request } = context;
  const named = formOf(request).get('session') ?? '';
  // What the page took for this browser's session may have been replaced since, in another tab.
  const id = named === formOf(request).get('own') ? owner.session.id : named;
  const isThisDevice = id === owner.session.id;
  const apps = await realm.store.transact(async (transaction) => {
    if (isThisDevice) await endKeycloakSession(context, transaction, owner.user.id);
    const live = await findLiveSession(realm, transaction, id);
    if (live?.user.id !== owner.user.id) return [];
    if (isThisDevice) return endSessions(transaction, [id]);
    if (live.session.device !== undefined) await distrustDevice(transaction, live.session.device);
    await endSession(transaction, id);
    return [];
  });
  if (!isThisDevice) return context.reply.redirect(accountUrl(realm, true), 303);
  forgetSession(context);
  return sayFarewell(context, apps, undefined);
}

/** Asks the owner to confirm a change. Without `button`, the page only says why the change cannot be made. */
export function ask(
  context: RequestContext,
  owner: SignedIn,
  showing: Showing & { note?: Phrase | undefined },
  path: string,
  button?: Phrase,
): FastifyReply {
  return show(context, showing, ({ say }) => (
    <>
      {showing.note && <p>{say(showing.note)}</p>}
      {button && (
        <PostButton action={accountPageUrl(context, path)} fields={formToken(context, owner)} look="danger">
          {say(button)}
        </PostButton>
      )}
      <Links to={[[wayBack(context, button ? 'cancelled' : 'error'), say('common.cancel')]]} />
    </>
  ));
}

/** Whether the user could not sign in, or would fall short of the realm's rule, without this factor. */
function isNeeded(realm: Realm, user: User, factors: Factor[], factor: Factor): boolean {
  const rest = factors.filter(({ id }) => id !== factor.id);
  const canStart = user.password || user.delegated || user.identities.length > 0 || rest.some(signsInAlone);
  return !canStart || (isLastFactor(factors, factor) && needsSecondFactor(realm, effectiveRoles(realm, user)));
}

export function pathOfFactor(id: string): string {
  return `/factors/${encodeURIComponent(id)}`;
}

export function factorPath({ request }: RequestContext): string {
  return pathOfFactor((request.params as { id: string }).id);
}

export async function removeOwnFactor(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request } = context;
  const factors = await factorsOf(realm.store, owner.user);
  const factor = factors.find(({ id }) => id === (request.params as { id: string }).id);
  if (!factor) return context.reply.redirect(wayBack(context, 'error'), 303);
  const translator = translatorOf(context);
  const values = { factor: factorName(translator, factor, factors) };
  if (isNeeded(realm, owner.user, factors, factor)) {
    return ask(context, owner, { title: 'remove.title', alert: 'remove.needed', values }, '');
  }
  if (request.method !== 'POST') {
    const note = factors.length > 1 && isLastFactor(factors, factor) ? 'remove.codesToo' : undefined;
    return ask(
      context,
      owner,
      { title: 'remove.title', intro: 'remove.text', note, values },
      factorPath(context),
      'account.remove',
    );
  }
  // Any other removal meanwhile would have ended this session. So the check above still holds.
  return changeAndStay(context, owner, async (transaction, user) => {
    await removeFactor(transaction, user, factor);
    await writeTo(realm, transaction, user, { topic: 'factorRemoved', language: translator.language, values });
  });
}
