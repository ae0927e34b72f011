/** The end of a logout in a browser, whichever protocol asked for it. */
import type { FastifyReply } from 'fastify';
import { MINUTE } from '../config/values.js';
import type { Departure } from '../connectors/providers/provider.js';
import { Sealer } from '../crypto/sealer.js';
import { queryOf } from '../http/form.js';
import { homeOf } from '../realms/clients/client-home.js';
import { sessionKind } from '../realms/kinds/sessions.js';
import type { Realm } from '../realms/realm.js';
import { awaitingBrowser, type Participant } from '../realms/sessions/participants.js';
import { logOut } from '../realms/sessions/sessions.js';
import type { Transaction } from '../store/transaction.js';
import { Failure } from '../telemetry/errors.js';
import { Links } from './controls.js';
import { browserSession, browserSessionId } from './cookies.js';
import { depart } from './depart.js';
import { accountUrl, PATHS } from './flow.js';
import { migratedSessionOf, readKeycloakCookie } from './keycloak-cookie.js';
import type { RequestContext } from './request-context.js';
import { show } from './show.js';

/** The address that a hidden frame loads to tell one SAML app of the logout. */
export const NOTICE_PATH = '/protocol/saml/notice';
const NOTICE_LIFE = 5 * MINUTE;
const MAX_FRAMES = 50;

/**
 * Goes on when every app has answered, or after five seconds. A SAML app's frame reports back. An OpenID Connect app's
 * only loads, which the page's own `load` waits for.
 */
const GO_ON = `{
  const next = document.getElementById('next');
  const reporting = [...document.querySelectorAll('[data-reports]')].map((frame) => frame.contentWindow);
  const waiting = new Set([window, ...reporting]);
  const go = () => (next.submit ? next.submit() : location.replace(next.href));
  const timer = setTimeout(go, 5000);
  const hear = (source) => {
    if (!waiting.delete(source) || waiting.size > 0) return;
    clearTimeout(timer);
    go();
  };
  addEventListener('load', () => hear(window));
  addEventListener('message', ({ source, origin }) => origin === location.origin && hear(source));
}`;

function noticeSealer(realm: Realm): Sealer<{ participant: Participant; until: number }> {
  return new Sealer(realm.masterKey, 'logout notice');
}

export function openNotice({ realm, request }: RequestContext): Participant {
  const notice = noticeSealer(realm).open(realm.name, queryOf(request).get('notice') ?? '');
  if (notice && notice.until > realm.store.now) return notice.participant;
  throw new Failure('invalid', 'expired', 'This sign-out page is out of date.');
}

/** What a logout would take from a browser. */
export interface BrowserLogin {
  /** The session to end. */
  sessionId: string | undefined;
  /** Who is signed in to Ballast. */
  userId?: string | undefined;
  /**
   * The session that a request must name, or else the user is asked first. It may be one that only Keycloak's cookie
   * names: without that cookie, no later logout could find it.
   */
  atStake: string | undefined;
}

export async function browserLoginOf(context: RequestContext): Promise<BrowserLogin> {
  const { store } = context.realm;
  const id = browserSessionId(context);
  // A session that this site has not heard of, or takes for idle, may be alive at another. It must end all the same.
  const mayLiveElsewhere = id !== undefined && store.peers.length > 0 && !(await store.knows(sessionKind, id));
  if (mayLiveElsewhere) return { sessionId: id, atStake: id };
  const signedIn = await browserSession(context);
  const sessionId = signedIn?.session.id ?? (await migratedSessionOf(context, store));
  return { sessionId, userId: signedIn?.user.id, atStake: sessionId ?? readKeycloakCookie(context)?.sid };
}

/**
 * Ends sessions, and returns the apps that the browser should notify in frames. Jobs notify those apps too where they
 * can, since the tab may be closed.
 */
export async function endSessions(transaction: Transaction, ids: (string | undefined)[]): Promise<Participant[]> {
  const apps: Participant[] = [];
  for (const id of new Set(ids)) {
    if (id === undefined) continue;
    const session = await transaction.get(sessionKind, id);
    if (session) apps.push(...awaitingBrowser(session));
    await logOut(transaction, id);
  }
  return apps;
}

/** The last page of a logout for which no app gave a return address. It changes nothing, so a reload is harmless. */
export async function showSignedOut(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  if (await browserSession(context)) return reply.redirect(accountUrl(realm), 303);
  const query = queryOf(request);
  const client = await realm.clients.get(query.get('client_id') ?? '');
  const url = (client && homeOf(client, client.redirectUris[0])) ?? accountUrl(realm);
  const title = query.has('deleted') ? 'delete.doneTitle' : 'signOut.doneTitle';
  return show(context, { title, intro: 'signOut.doneText' }, ({ say }) => (
    <Links to={[[url, say(query.has('deleted') ? 'signIn.submit' : 'signOut.signInAgain')]]} />
  ));
}

/** Where the app's frame leads. Disabling a client does not end the app's own sessions, so the app is still told. */
async function frameUrlOf(realm: Realm, participant: Participant): Promise<string | undefined> {
  if (participant.protocol === 'saml') {
    const notice = noticeSealer(realm).seal(realm.name, { participant, until: realm.store.now + NOTICE_LIFE });
    return `${realm.issuer}${NOTICE_PATH}?notice=${notice}`;
  }
  // OpenID Connect Front-Channel Logout 1.0, section 2.
  const url = (await realm.clients.get(participant.clientId))?.frontchannelLogoutUrl;
  const fields = new URLSearchParams({ iss: realm.issuer, sid: participant.sid });
  return url && `${url}${url.includes('?') ? '&' : '?'}${fields}`;
}

/**
 * Each app gets a frame of its own. A chain of redirects would stop for good at the first one that is down.
 *
 * @param wanted Where the app that asked wants the browser. Left out: a page from which it can return to `clientId`.
 */
export async function sayFarewell(
  context: RequestContext,
  apps: Participant[],
  wanted: Departure | undefined,
  clientId?: string,
): Promise<FastifyReply> {
  const { realm } = context;
  const query = clientId === undefined ? '' : `?${new URLSearchParams({ client_id: clientId })}`;
  const next = wanted ?? { redirect: realm.issuer + PATHS.signedOut + query };
  const framed = apps.slice(0, MAX_FRAMES).map(async (app) => ({ ...app, url: await frameUrlOf(realm, app) }));
  const frames = (await Promise.all(framed)).filter(({ url }) => url !== undefined);
  if (frames.length === 0) return depart(context, next, 'signOut.doneTitle');
  const showing = { title: 'signOut.doneTitle', intro: 'signOut.telling', hasFrames: true } as const;
  return show(context, { ...showing, scripts: [GO_ON] }, ({ say }) => (
    <>
      {frames.map((frame) => (
        <iframe
          hidden
          title={frame.clientId}
          sandbox="allow-forms allow-same-origin allow-scripts"
          src={frame.url}
          data-reports={frame.protocol === 'saml' || undefined}
        />
      ))}
      {'redirect' in next && (
        <a id="next" class="button" href={next.redirect}>
          {say('common.continue')}
        </a>
      )}
      {'post' in next && (
        <form id="next" method="post" action={next.post}>
          {Object.entries(next.fields).map(([name, value]) => (
            <input type="hidden" name={name} value={value} />
          ))}
          <button type="submit">{say('common.continue')}</button>
        </form>
      )}
    </>
  ));
}
