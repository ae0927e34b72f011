/** Ballast tells an app that a session has ended: by a job, and in a frame if a browser is at hand. */

import type { Element } from '@xmldom/xmldom';
import type { FastifyReply } from 'fastify';
import { addToLog, sendPage } from '../http/api-server.js';
import { renderPage } from '../http/page.js';
import { depart } from '../login/depart.js';
import { openNotice } from '../login/farewell.js';
import type { IdentityParts, RequestContext } from '../login/request-context.js';
import type { HttpRequest } from '../outbound/http-target.js';
import type { Client } from '../realms/clients/clients.js';
import type { Realm } from '../realms/realm.js';
import { LOGOUT_POLICY, type Participant } from '../realms/sessions/participants.js';
import { type JobType, PermanentError } from '../store/jobs/job-type.js';
import { writePost, writeRedirect } from '../xml/bindings.js';
import type { Endpoint } from '../xml/metadata.js';
import { type Binding, NS, STATUS } from '../xml/saml-names.js';
import { signXml } from '../xml/signature.js';
import { type Markup, tag } from '../xml/xml.js';
import { isApp, loadApp } from './apps.js';
import { nameIdTag } from './assertion.js';
import { instant, issued, MESSAGE_LIFE, newId, signerOf } from './messages.js';
import { attributeOf, invalid } from './request.js';
import { readSoap, SOAP_TYPE, writeSoap } from './soap.js';

const TOLD = renderPage(
  { title: 'Done', scripts: ["parent.postMessage('told', location.origin)"], embeddable: true },
  null,
);
const TRY_LATER = [408, 429];

/**
 * Request ids that carry a MAC, one for each master key. So Ballast recognises an answer to its own request without
 * storing anything.
 */
function ownIds({ masterKey, name }: Realm, nonce: string): string[] {
  return masterKey.macs('saml logout request', `${name} ${nonce}`).map((mac) => `${nonce}.${mac.slice(0, 22)}`);
}

function logoutRequest(realm: Realm, { nameId, sid }: Participant, url: string): Markup {
  const attributes = {
    ID: ownIds(realm, newId())[0],
    Destination: url,
    NotOnOrAfter: instant(realm.store.now + MESSAGE_LIFE),
  };
  return issued(
    realm,
    'samlp:LogoutRequest',
    attributes,
    nameId && nameIdTag(nameId),
    tag('samlp:SessionIndex', {}, sid),
  );
}

/** Disabling a client does not end the app's own sessions, so the app is still told. */
async function serviceOf(
  reach: Pick<RequestContext, 'realm' | 'connectors'>,
  client: Client | undefined,
  preferred: Binding[],
): Promise<Endpoint | undefined> {
  const services = isApp(client) ? (await loadApp(reach, client)).logoutServices : [];
  return preferred.flatMap((wanted) => services.filter(({ binding }) => binding === wanted))[0];
}

function statusCodes(response: Element): string[] {
  const codes = [...response.getElementsByTagNameNS(NS.protocol, 'StatusCode')];
  return codes.map((code) => attributeOf(code, 'Value')?.replace(STATUS, '') ?? '');
}

export async function tellInFrame(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const participant = openNotice(context);
  addToLog(request, { clientId: participant.clientId });
  const client = await realm.clients.get(participant.clientId);
  const service = await serviceOf(context, client, ['redirect', 'post']);
  if (!service) return sendPage(reply, TOLD);
  const { url, binding } = service;
  const write = binding === 'post' ? writePost : writeRedirect;
  const message = logoutRequest(realm, participant, url);
  return depart(context, write({ url, field: 'SAMLRequest', message, signer: signerOf(realm, client) }));
}

/**
 * The app has answered in its frame. That only lets the logout page move on, so the answer's signature is not checked.
 */
export function acceptAnswer({ realm, request, reply }: RequestContext, answer: Element): FastifyReply {
  const id = attributeOf(answer, 'InResponseTo') ?? '';
  if (!ownIds(realm, id.split('.')[0] ?? '').includes(id)) {
    throw invalid('unsolicited', 'This LogoutResponse answers no request of this realm.');
  }
  if (statusCodes(answer)[0] !== 'Success') addToLog(request, { reason: 'logout_refused' });
  return sendPage(reply, TOLD);
}

/**
 * For an app with no SOAP endpoint, Ballast sends the request that a browser would. That works if the app can find its
 * session without a cookie.
 */
function callFor(
  realm: Realm,
  client: Client,
  participant: Participant,
  { binding, url }: Endpoint,
): [string, HttpRequest] {
  const [message, signer] = [logoutRequest(realm, participant, url), signerOf(realm, client)];
  if (binding === 'soap') {
    const headers = { 'content-type': SOAP_TYPE, soapaction: '"http://www.oasis-open.org/committees/security"' };
    return [url, { method: 'POST', headers, body: writeSoap(signXml(message, signer)) }];
  }
  const outgoing = { url, field: 'SAMLRequest', message, signer } as const;
  if (binding === 'redirect') return [writeRedirect(outgoing).redirect, { method: 'GET', headers: {} }];
  // Keycloak's adapters send no LogoutResponse if they see this field.
  const form = new URLSearchParams({ ...writePost(outgoing).fields, BACK_CHANNEL_LOGOUT: 'BACK_CHANNEL_LOGOUT' });
  return [
    url,
    { method: 'POST', headers: { 'content-type': 'application/x-www-form-urlencoded' }, body: String(form) },
  ];
}

function requireDone(clientId: string, soap: string): void {
  const [code, cause] = statusCodes(readSoap(soap).root);
  // An app that does not know the session has none to end.
  if (code === 'Success' || cause === 'UnknownPrincipal') return;
  throw new (code === 'Responder' ? Error : PermanentError)(`the app ${clientId} refused the logout`);
}

export function samlLogoutJob({ realms, connectors }: IdentityParts): JobType {
  return {
    ...LOGOUT_POLICY,
    async run({ realm: name, payload, signal }) {
      const participant = payload as Participant;
      const realm = await realms.find(name);
      const client = await realm?.clients.get(participant.clientId);
      const service = realm && (await serviceOf({ realm, connectors }, client, ['soap', 'post', 'redirect']));
      if (!realm || !client || !service) return;
      const { status, text } = await connectors
        .appsOf(realm, client)
        .ask(...callFor(realm, client, participant, service), signal);
      const isSoap = service.binding === 'soap';
      // A redirect is how a browser's binding answers.
      if (status >= (isSoap ? 300 : 400)) {
        throw new (TRY_LATER.includes(status) ? Error : PermanentError)(
          `the app ${participant.clientId} answered ${status}`,
        );
      }
      if (isSoap) requireDone(participant.clientId, text);
    },
  };
}
