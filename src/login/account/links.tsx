/** How an account's owner links and unlinks outside providers. Each takes a fresh login. */
import type { FastifyReply } from 'fastify';
import { factorsOf, ofType } from '../../realms/credentials/factors.js';
import type { OutsideLink, User } from '../../realms/kinds/users.js';
import { writeTo } from '../../realms/mailing/outbox.js';
import { findProvider, letsLinkOthers } from '../../realms/providers.js';
import { isProvisioned, provisionedAccountOf } from '../../realms/provisioning/scim-matches.js';
import type { Realm } from '../../realms/realm.js';
import { findLiveSession, raiseUserEpoch, type SignedIn } from '../../realms/sessions/sessions.js';
import { linkOutsider } from '../../realms/users/outside-accounts.js';
import { findLinkedUser, isOutsideOnly, outsideLinksOf, removeOutsideLink } from '../../realms/users/outside-links.js';
import { noticeOfChange } from '../../realms/users/self-service.js';
import type { Phrase } from '../../wording/en.js';
import { offerPath, pathOf } from '../broker/addresses.js';
import { goToProvider } from '../broker/outside-login.js';
import { providerName, resumeLostTrip, showForeignTrip } from '../broker/pages.js';
import { isOwnTrip, offers, type Welcome } from '../broker/trips.js';
import { Links, PostButton } from '../controls.js';
import { accountUrl, flowUrl, newFlow, PATHS } from '../flow.js';
import { proceed, settle } from '../pending-login.js';
import { languageOf } from '../setting.js';
import { show } from '../show.js';
import { begin } from '../sign-in.js';
import type { Visit } from '../visit.js';
import { ask, changeAndStay } from './changes.js';
import { formToken } from './owner.js';

/** Under the account's address. */
export function linkPath(alias: string, change: 'add' | 'remove'): string {
  return `/links/${encodeURIComponent(alias)}/${change}`;
}

/** Nothing is linked until the owner comes back and agrees. */
export function startLinking(visit: Visit): Promise<FastifyReply> {
  const purpose = { returnTo: { url: accountUrl(visit.realm, true) } };
  return goToProvider(visit, purpose, pathOf(visit).alias, { isLinking: true });
}

export function mayLinkMore(realm: Realm, user: User, links: OutsideLink[]): boolean {
  return !isOutsideOnly(user) || links.every(({ identity }) => letsLinkOthers(findProvider(realm, identity.alias)));
}

async function obstacleToLink(realm: Realm, user: User, { alias, outsider }: Welcome): Promise<Phrase | undefined> {
  // An identity that a directory has made an account for is not free for a private one.
  const holder =
    (await findLinkedUser(realm.store, alias, outsider.subject)) ??
    (await provisionedAccountOf(realm, realm.store, outsider));
  if (holder) return holder.id === user.id ? undefined : 'broker.taken';
  const links = await outsideLinksOf(realm.store, user);
  if (links.some(({ identity }) => identity.alias === alias)) return 'broker.oneEach';
  return mayLinkMore(realm, user, links) ? undefined : 'broker.noOthers';
}

/** This browser has proved both the outside identity and the account. */
export async function answerOffer(visit: Visit, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request } = visit;
  const { key } = pathOf(visit);
  const offer = await offers.find(realm, realm.store, key);
  if (!offer || !findProvider(realm, offer.alias)) return resumeLostTrip(visit);
  if (!isOwnTrip(visit, offer)) return showForeignTrip(visit, offer);
  const { outsider } = offer;
  const provider = providerName(visit, offer.alias);
  const name = outsider.knownAs ?? outsider.email?.address ?? outsider.subject;
  const showing = { title: 'broker.linkTitle', values: { provider, name, username: owner.user.username } } as const;

  const alert = await obstacleToLink(realm, owner.user, offer);
  if (alert || request.method !== 'POST') {
    // Whoever came from an app goes on to it all the same, as the account that they have signed in to.
    const withoutLink = offer.isLinking ? accountUrl(realm) : flowUrl(realm, PATHS.login, offer.flow);
    const text = alert ? { alert, status: 409 } : ({ intro: 'broker.linkText' } as const);
    return show(visit, { ...showing, ...text }, ({ say }) => (
      <>
        {!alert && (
          <PostButton action={accountUrl(realm) + offerPath(key)} fields={formToken(visit, owner)}>
            {say('broker.link')}
          </PostButton>
        )}
        <Links to={[[withoutLink, say('common.cancel')]]} />
      </>
    ));
  }

  const flow = newFlow(visit, offer.flow);
  const settled = await realm.store.transact(async (transaction) => {
    const { session, assurance } = owner;
    if (!(await findLiveSession(realm, transaction, session.id))) return undefined;
    if (!(await offers.spend(transaction, key))) return undefined;
    const letter = { topic: 'factorAdded', language: languageOf(visit), values: { factor: provider } } as const;
    await noticeOfChange(realm, transaction, owner.user, letter);
    const user = await linkOutsider(realm, transaction, owner.user.id, outsider);
    // The trip has met the app's demand for a fresh login, if there was one.
    const earlier = offer.isFresh ? undefined : { at: assurance.at, since: session.start.at, sessionId: session.id };
    const progress = begin(realm, user, assurance.methods, {
      earlier,
      isResumed: !offer.isFresh,
      provider: session.start.provider,
      todo: flow.action ? [flow.action] : [],
    });
    return settle(visit, transaction, { flow, user, progress });
  });
  return settled ? proceed(visit, flow, settled) : resumeLostTrip(visit);
}

async function hasAnotherWayIn({ realm }: Visit, user: User, others: OutsideLink[]): Promise<boolean> {
  if (user.password || user.delegated || others.some(({ identity }) => findProvider(realm, identity.alias)))
    return true;
  return ofType(await factorsOf(realm.store, user), 'passkey').some(({ credential }) => credential.passwordless);
}

export async function removeOwnLink(visit: Visit, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request, reply } = visit;
  const { alias } = pathOf(visit);
  const links = await outsideLinksOf(realm.store, owner.user);
  const link = links.find(({ identity }) => identity.alias === alias);
  if (!link) return reply.redirect(accountUrl(realm), 303);
  const values = { factor: providerName(visit, alias) };
  const others = links.filter((other) => other !== link);
  if (alias === realm.settings.scim?.provider && (await isProvisioned(realm, realm.store, owner.user))) {
    return ask(visit, owner, { title: 'remove.title', alert: 'remove.managed', values }, '');
  }
  if (!(await hasAnotherWayIn(visit, owner.user, others))) {
    return ask(visit, owner, { title: 'remove.title', alert: 'remove.needed', values }, '');
  }
  if (request.method !== 'POST') {
    const showing = { title: 'remove.title', intro: 'remove.text', values } as const;
    return ask(visit, owner, showing, linkPath(alias, 'remove'), 'account.remove');
  }
  // Another removal would have ended this session, so the links are still those that were judged above.
  return changeAndStay(visit, owner, async (transaction, user) => {
    await removeOutsideLink(transaction, user, link);
    await raiseUserEpoch(transaction, user.id);
    await writeTo(realm, transaction, user, { topic: 'factorRemoved', language: languageOf(visit), values });
  });
}
