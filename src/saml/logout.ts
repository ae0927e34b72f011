/** An app asks for a logout. */
import type { FastifyReply } from 'fastify';
import type { Departure } from '../connectors/providers/provider.js';
import { Sealer } from '../crypto/sealer.js';
import { digest } from '../crypto/secret.js';
import { addToLog, sendPage } from '../http/api-server.js';
import { queryOf } from '../http/form.js';
import { signOutPage } from '../http/notice-pages.js';
import { forgetSession } from '../login/cookies.js';
import { browserLoginOf, endSessions, sayFarewell } from '../login/farewell.js';
import { endKeycloakSession } from '../login/keycloak-cookie.js';
import type { RequestContext } from '../login/request-context.js';
import { settingOf } from '../login/setting.js';
import { sessionKind } from '../realms/kinds/sessions.js';
import { spend } from '../realms/limits/receipts.js';
import type { Realm } from '../realms/realm.js';
import { leaveSession, type Participant, participantsOf } from '../realms/sessions/participants.js';
import type { Records } from '../store/realm-store.js';
import type { Transaction } from '../store/transaction.js';
import { type Received, writePost, writeRedirect } from '../xml/bindings.js';
import type { Endpoint } from '../xml/metadata.js';
import { NS } from '../xml/saml-names.js';
import { signXml } from '../xml/signature.js';
import { childrenNamed } from '../xml/xml.js';
import { endpointOf, response, type Status, SUCCESS, signerOf } from './messages.js';
import { type AppRequest, invalid, REQUEST_WINDOW, textOf } from './request.js';
import { SOAP_TYPE, writeSoap } from './soap.js';

const MAX_INDEXES = 20;
const SESSION_ID = /^[\da-f-]{36}$/;
const UNPROVEN: Status = {
  code: 'Requester',
  cause: 'RequestDenied',
  message: "Outside the user's browser, a logout must be signed and name a SessionIndex with its NameID.",
};

interface Logout {
  clientId: string;
  requestId: string;
  isSigned: boolean;
  /** A digest, since this travels in an address. */
  nameId: string;
  /** Missing if the request names no session. It then means whichever session the browser has. */
  sessionIds: string[] | undefined;
}

interface BrowserLogout extends Logout {
  until: number;
  relayState: string | undefined;
  answerAt: Endpoint | undefined;
  /** The session for which the user was asked to confirm. */
  asked?: string;
}

function logoutSealer(realm: Realm): Sealer<BrowserLogout> {
  return new Sealer(realm.masterKey, 'saml logout');
}

function urlOf(realm: Realm, logout: BrowserLogout): string {
  return `${endpointOf(realm)}/logout?request=${logoutSealer(realm).seal(realm.name, logout)}`;
}

function readLogout({ app, root, id, isSigned }: AppRequest): Logout {
  const nameId = textOf(root, 'NameID');
  const indexes = childrenNamed(root, NS.protocol, 'SessionIndex').map((index) => index.textContent?.trim() ?? '');
  if (nameId === undefined || indexes.length > MAX_INDEXES) {
    throw invalid('bad_request', `A LogoutRequest needs a plain NameID, and may name up to ${MAX_INDEXES} sessions.`);
  }
  const sessionIds = indexes.length > 0 ? indexes.filter((index) => SESSION_ID.test(index)) : undefined;
  return { clientId: app.client.id, requestId: id, isSigned, nameId: digest(nameId), sessionIds };
}

function isSender({ clientId }: Logout, participant: Participant): boolean {
  return participant.protocol === 'saml' && participant.clientId === clientId;
}

/**
 * The sessions that the request may end without asking: it must be signed, by an app that is in the session under this
 * NameID.
 */
async function provenOf(records: Records, logout: Logout, sessionIds: string[]): Promise<string[]> {
  const proven: string[] = [];
  for (const id of logout.isSigned ? sessionIds : []) {
    const session = await records.get(sessionKind, id);
    const own = session ? participantsOf(session).filter((participant) => isSender(logout, participant)) : [];
    // Another site may have let the app in a moment ago.
    const mayBeOnItsWay = own.length === 0 && records.peers.length > 0 && logout.sessionIds !== undefined;
    if (mayBeOnItsWay || own.some(({ nameId }) => digest(nameId?.value ?? '') === logout.nameId)) proven.push(id);
  }
  return proven;
}

/**
 * Ends the sessions. The status is success if every session that the request names is gone, even one that had ended
 * earlier.
 */
async function end(
  transaction: Transaction,
  logout: Logout,
  ids: string[],
): Promise<{ apps: Participant[]; status: Status }> {
  const receipt = `saml logout/${digest(JSON.stringify([logout.clientId, logout.requestId]))}`;
  if (logout.isSigned && !(await spend(transaction, receipt, transaction.now + 3 * REQUEST_WINDOW))) {
    throw invalid('replayed', 'This request to sign out has been used already.');
  }
  for (const id of ids) {
    const session = await transaction.get(sessionKind, id);
    if (session) await leaveSession(transaction, session, (participant) => isSender(logout, participant));
  }
  const apps = await endSessions(transaction, ids);
  const left = await Promise.all((logout.sessionIds ?? []).map((id) => transaction.get(sessionKind, id)));
  const isUnnamed = logout.sessionIds === undefined && ids.length === 0;
  return { apps, status: isUnnamed || left.some(Boolean) ? UNPROVEN : SUCCESS };
}

function logStatus({ request }: RequestContext, status: Status): void {
  if (status.code !== 'Success') addToLog(request, { reason: status.cause, detail: status.message });
}

/** The address at which the browser carries on. */
export function logoutUrl({ realm }: RequestContext, request: AppRequest, { binding, relayState }: Received): string {
  const services = request.app.logoutServices.filter((service) => service.binding !== 'soap');
  const answerAt = services.find((service) => service.binding === binding) ?? services[0];
  return urlOf(realm, { ...readLogout(request), until: realm.store.now + REQUEST_WINDOW, relayState, answerAt });
}

async function answerOf(
  realm: Realm,
  { answerAt, clientId, requestId, relayState }: BrowserLogout,
  status: Status,
): Promise<Departure | undefined> {
  if (!answerAt) return undefined;
  const url = answerAt.responseUrl ?? answerAt.url;
  const message = response(realm, 'samlp:LogoutResponse', { url, requestId }, status);
  const write = answerAt.binding === 'post' ? writePost : writeRedirect;
  const signer = signerOf(realm, await realm.clients.get(clientId));
  return write({ url, field: 'SAMLResponse', message, relayState, signer });
}

/**
 * Any site can send a browser here with an unsigned request, or with a signed one for its own author's session.
 * So unless the request proves that it is about this browser's session, the user is asked first.
 */
export async function logOutInBrowser(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const logout = logoutSealer(realm).open(realm.name, queryOf(request).get('request') ?? '');
  if (!logout || (logout.asked === undefined && logout.until <= realm.store.now)) {
    throw invalid('expired', 'This sign-out page is out of date.');
  }
  addToLog(request, { clientId: logout.clientId });
  const { sessionId, userId, atStake } = await browserLoginOf(context);
  const ownIds = sessionId === undefined ? [] : [sessionId];
  const proven = await provenOf(realm.store, logout, logout.sessionIds ?? ownIds);
  const isConfirmed = request.method === 'POST' && logout.asked === atStake;
  if (atStake !== undefined && !proven.includes(atStake) && !isConfirmed) {
    return sendPage(reply, signOutPage(settingOf(context), urlOf(realm, { ...logout, asked: atStake })));
  }
  const { apps, status } = await realm.store.transact(async (transaction) => {
    await endKeycloakSession(context, transaction, userId);
    return end(transaction, logout, [...proven, ...ownIds]);
  });
  logStatus(context, status);
  if (atStake !== undefined) forgetSession(context);
  const answer = await answerOf(realm, logout, status);
  if (!answer && atStake === undefined && status.code !== 'Success') throw invalid('unsigned', status.message);
  return sayFarewell(context, apps, answer);
}

export async function logOutBySoap(context: RequestContext, request: AppRequest): Promise<FastifyReply> {
  const { realm, reply } = context;
  const logout = readLogout(request);
  const proven = logout.isSigned && logout.sessionIds && (await provenOf(realm.store, logout, logout.sessionIds));
  const { status } = proven
    ? await realm.store.transact((transaction) => end(transaction, logout, proven))
    : { status: UNPROVEN };
  logStatus(context, status);
  const message = response(realm, 'samlp:LogoutResponse', logout, status);
  return reply.type(SOAP_TYPE).send(writeSoap(signXml(message, signerOf(realm, request.app.client))));
}
