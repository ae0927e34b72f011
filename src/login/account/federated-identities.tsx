/** How an account's owner links and unlinks outside providers. Each takes a fresh login. */

import type { FastifyReply } from 'fastify';
import { signsInAlone } from '../../realms/credentials/factor-types.js';
import { factorsOf } from '../../realms/credentials/factors.js';
import { addBrokeredIdentity } from '../../realms/federation/federated-accounts.js';
import { findProvider, letsLinkOthers, type NamedProvider } from '../../realms/federation/providers.js';
import type { FederatedIdentity, User } from '../../realms/kinds/users.js';
import { writeTo } from '../../realms/mailing/outbox.js';
import { isProvisioned, provisionedAccountOf } from '../../realms/provisioning/scim-matches.js';
import type { Realm } from '../../realms/realm.js';
import { raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { noticeOfChange } from '../../realms/self-service/own-changes.js';
import { findLiveSession, type SignedIn } from '../../realms/sessions/sessions.js';
import {
  federatedIdentitiesOf,
  findFederatedUser,
  isFederatedOnly,
  removeFederatedIdentity,
} from '../../realms/users/federated-identities.js';
import type { Phrase } from '../../wording/en.js';
import { offerPath, pathOf } from '../broker/addresses.js';
import { isOwnBrokerState, offers, type Welcome } from '../broker/broker-state.js';
import { goToProvider } from '../broker/federated-login.js';
import { providerName, resumeLostBrokerState, showForeignBrokerState } from '../broker/pages.js';
import { Links, PostButton } from '../controls.js';
import { accountUrl, flowUrl, newFlow, PATHS, todoOf } from '../flow.js';
import { proceed, settle } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { languageOf } from '../setting.js';
import { show } from '../show.js';
import { begin } from '../sign-in.js';
import { afterChange, wayBack } from './app-flow.js';
import { ask, changeAndStay } from './changes.js';
import { formToken } from './owner.js';

function providersOf(realm: Realm, federatedIdentities: FederatedIdentity[]): Promise<(NamedProvider | undefined)[]> {
  return Promise.all(federatedIdentities.map(({ identity }) => findProvider(realm, identity.alias)));
}

/** The path is relative to the account page's address. */
export function linkPath(alias: string, change: 'add' | 'remove'): string {
  return `/links/${encodeURIComponent(alias)}/${change}`;
}

/** Nothing is linked until the owner comes back and agrees. */
export function startLinking(context: RequestContext): Promise<FastifyReply> {
  // A login to an identity that is not the account's yet must not count as a fresh login to the account.
  return goToProvider(context, afterChange(context), pathOf(context).alias, { isLinking: true, isFresh: false });
}

export async function mayLinkMore(
  realm: Realm,
  user: User,
  federatedIdentities: FederatedIdentity[],
): Promise<boolean> {
  return !isFederatedOnly(user) || (await providersOf(realm, federatedIdentities)).every(letsLinkOthers);
}

async function obstacleToLink(
  realm: Realm,
  user: User,
  { alias, outsider: brokered }: Welcome,
): Promise<Phrase | undefined> {
  // If SCIM has provisioned an account for this identity, the identity cannot be linked to another account.
  const holder =
    (await findFederatedUser(realm.store, alias, brokered.subject)) ??
    (await provisionedAccountOf(realm, realm.store, brokered));
  if (holder) return holder.id === user.id ? undefined : 'broker.taken';
  const federatedIdentities = await federatedIdentitiesOf(realm.store, user);
  if (federatedIdentities.some(({ identity }) => identity.alias === alias)) return 'broker.oneEach';
  return (await mayLinkMore(realm, user, federatedIdentities)) ? undefined : 'broker.noOthers';
}

/** This browser has proved both the federated identity and the account. */
export async function answerOffer(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request } = context;
  const { key } = pathOf(context);
  const offer = await offers.find(realm, realm.store, key);
  if (!offer || !(await findProvider(realm, offer.alias))) return resumeLostBrokerState(context);
  if (!isOwnBrokerState(context, offer)) return showForeignBrokerState(context, offer);
  const { outsider: brokered } = offer;
  const provider = await providerName(context, offer.alias);
  const name = brokered.knownAs ?? brokered.email?.address ?? brokered.subject;
  const showing = { title: 'broker.linkTitle', values: { provider, name, username: owner.user.username } } as const;

  const alert = await obstacleToLink(realm, owner.user, offer);
  if (alert || request.method !== 'POST') {
    // A user who came from an app goes on to it even without linking, as the account that they have signed in to.
    const withoutIdentity = offer.isLinking
      ? wayBack(context, alert ? 'error' : 'cancelled', offer.flow)
      : flowUrl(realm, PATHS.login, offer.flow);
    const text = alert ? { alert, status: 409 } : ({ intro: 'broker.linkText' } as const);
    return show(context, { ...showing, ...text }, ({ say }) => (
      <>
        {!alert && (
          <PostButton action={accountUrl(realm) + offerPath(key)} fields={formToken(context, owner)}>
            {say('broker.link')}
          </PostButton>
        )}
        <Links to={[[withoutIdentity, say('common.cancel')]]} />
      </>
    ));
  }

  const flow = newFlow(context, offer.flow);
  const settled = await realm.store.transact(async (transaction) => {
    const { session, assurance } = owner;
    if (!(await findLiveSession(realm, transaction, session.id))) return undefined;
    if (!(await offers.spend(transaction, key))) return undefined;
    const letter = { topic: 'factorAdded', language: languageOf(context), values: { factor: provider } } as const;
    await noticeOfChange(realm, transaction, owner.user, letter);
    const user = await addBrokeredIdentity(realm, transaction, owner.user.id, brokered);
    // The login at the provider has met the app's demand for a fresh login, if there was one.
    const earlier = offer.isFresh ? undefined : { at: assurance.at, since: session.start.at, sessionId: session.id };
    const progress = begin(realm, user, assurance.methods, {
      earlier,
      isResumed: !offer.isFresh,
      provider: session.start.provider,
      rememberMe: session.start.rememberMe,
      todo: todoOf(flow, user),
    });
    return settle(context, transaction, { flow, user, progress });
  });
  return settled ? proceed(context, flow, settled) : resumeLostBrokerState(context);
}

async function hasAnotherWayIn({ realm }: RequestContext, user: User, others: FederatedIdentity[]): Promise<boolean> {
  if (user.password || user.delegated || (await providersOf(realm, others)).some(Boolean)) return true;
  return (await factorsOf(realm.store, user)).some(signsInAlone);
}

export async function removeOwnFederatedIdentity(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const { alias } = pathOf(context);
  const federatedIdentities = await federatedIdentitiesOf(realm.store, owner.user);
  const federated = federatedIdentities.find(({ identity }) => identity.alias === alias);
  if (!federated) return reply.redirect(accountUrl(realm), 303);
  const values = { factor: await providerName(context, alias) };
  const others = federatedIdentities.filter((other) => other !== federated);
  if (alias === realm.settings.scim?.provider && (await isProvisioned(realm, realm.store, owner.user))) {
    return ask(context, owner, { title: 'remove.title', alert: 'remove.managed', values }, '');
  }
  if (!(await hasAnotherWayIn(context, owner.user, others))) {
    return ask(context, owner, { title: 'remove.title', alert: 'remove.needed', values }, '');
  }
  if (request.method !== 'POST') {
    const showing = { title: 'remove.title', intro: 'remove.text', values } as const;
    return ask(context, owner, showing, linkPath(alias, 'remove'), 'account.remove');
  }
  // Any other removal meanwhile would have ended this session. So the check above still holds.
  return changeAndStay(context, owner, async (transaction, user) => {
    await removeFederatedIdentity(transaction, user, federated);
    await raiseUserEpoch(transaction, user.id);
    await writeTo(realm, transaction, user, { topic: 'factorRemoved', language: languageOf(context), values });
  });
}
