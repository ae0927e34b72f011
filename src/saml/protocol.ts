/** The SAML 2.0 identity provider: its addresses, which are Keycloak's, and the order of a request. */

import type { FastifyReply, FastifyRequest } from 'fastify';
import { Sealer } from '../crypto/sealer.js';
import { explainError } from '../http/api-server.js';
import { formOf, queryOf } from '../http/form.js';
import { NOTICE_PATH } from '../login/farewell.js';
import { type ContextHandler, LOGIN, type RequestContext } from '../login/request-context.js';
import { inBrowser, type Protocol, REALM, type Routes, sendErrorPage } from '../login/server.js';
import { homeOf } from '../realms/clients/client-home.js';
import { waitForTurn } from '../realms/limits/realm-turns.js';
import type { Realm } from '../realms/realm.js';
import { REQUEST_LIMITS, type Received, readPost, readRedirect } from '../xml/bindings.js';
import { sendDescriptor } from './descriptor.js';
import { logIn } from './login.js';
import { type LoginRequest, readLink, readLoginRequest } from './login-request.js';
import { logOutBySoap, logOutInBrowser, logoutUrl } from './logout.js';
import { acceptAnswer, tellInFrame } from './logout-notice.js';
import { endpointOf, SAML_PATH } from './messages.js';
import { checkRequest, invalid, isKind } from './request.js';
import { readSoap, SOAP_TYPE, writeSoapFault } from './soap.js';

const SAML = REALM + SAML_PATH;

export const saml: Protocol = {
  addRoutes,
  resume: (context, request, signedIn) => logIn(context, JSON.parse(request), signedIn),
  async homeOf({ clients }, request) {
    const { clientId, url }: LoginRequest = JSON.parse(request);
    const client = await clients.get(clientId);
    return client && homeOf(client, url);
  },
};

/**
 * Decodes and checks a request, seals the fields that matter, and redirects the browser to an address that holds them.
 * The redirect is needed because a post from another site brings no SameSite=Lax cookie, and because a login may take
 * longer than a SAML request is valid.
 */
async function receiveInBrowser(context: RequestContext): Promise<FastifyReply> {
  const message = decode(context.request);
  if (isKind(message, 'LogoutResponse')) return acceptAnswer(context, message.root);
  if (!isKind(message, 'AuthnRequest') && !isKind(message, 'LogoutRequest')) {
    throw invalid('unsupported_message', 'The message is not an AuthnRequest, a LogoutRequest or a LogoutResponse.');
  }
  const request = await checkRequest(context, message, 'browser');
  const next = isKind(message, 'AuthnRequest')
    ? loginUrl(context.realm, readLoginRequest(context, request, message.relayState))
    : logoutUrl(context, request, message);
  return context.reply.redirect(next, 303);
}

async function receiveBySoap(context: RequestContext): Promise<FastifyReply> {
  const message = readSoap(formOf(context.request).get('envelope') ?? '');
  if (!isKind(message, 'LogoutRequest')) throw invalid('unsupported_message', 'Only a LogoutRequest may come by SOAP.');
  return logOutBySoap(context, await checkRequest(context, message, 'soap'));
}

function decode(request: FastifyRequest): Received {
  if (request.method === 'POST') return readPost(formOf(request), REQUEST_LIMITS);
  return readRedirect(request.url.replace(/^[^?]*\??/, ''), REQUEST_LIMITS);
}

function loginSealer(realm: Realm): Sealer<LoginRequest> {
  return new Sealer(realm.masterKey, 'saml login');
}

function loginUrl(realm: Realm, request: LoginRequest): string {
  return `${endpointOf(realm)}/login?request=${loginSealer(realm).seal(realm.name, request)}`;
}

function openLogin({ realm, request }: RequestContext): LoginRequest {
  const opened = loginSealer(realm).open(realm.name, queryOf(request).get('request') ?? '');
  if (!opened) throw invalid('unknown_flow', 'This sign-in link is not valid. Start again from the app.');
  return opened;
}

function isSoap({ method, headers }: FastifyRequest): boolean {
  return method === 'POST' && /^text\/xml\b/i.test(headers['content-type'] ?? '');
}

async function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
  if (!isSoap(request)) return sendErrorPage(error, request, reply);
  const { status, message } = explainError(request, error);
  return reply
    .status(status)
    .type(SOAP_TYPE)
    .send(writeSoapFault(status >= 500, message));
}

/** Reading, checking and signing XML takes milliseconds on the event loop, and anyone can ask for it. */
function inTurn(handle: ContextHandler): ContextHandler {
  return async (context) => {
    await waitForTurn(context.realm.name);
    return handle(context);
  };
}

function addRoutes({ server, inRealm, page }: Routes): void {
  // In its own scope, so that no other route accepts XML. The XML is wrapped in a form, since shared code expects every
  // body to be one.
  server.register(async (scope) => {
    scope.addContentTypeParser('text/xml', { parseAs: 'string' }, (_request, body, done) =>
      done(null, new URLSearchParams({ envelope: body as string })),
    );
    const receive: ContextHandler = (context) =>
      (isSoap(context.request) ? receiveBySoap : inBrowser(receiveInBrowser))(context);
    const handler = inRealm(inTurn(receive), {
      // If the realm cannot be loaded, the message is never read. So a browser's logout is then counted as an
      // unavailable login too.
      isLogin: (request) => !isSoap(request),
    });
    scope.route({ method: ['GET', 'POST'], url: SAML, handler, errorHandler: sendError });
  });
  server.get(`${SAML}/descriptor`, inRealm(inTurn(sendDescriptor)));
  page(
    ['GET'],
    `${SAML}/clients/:name`,
    inTurn(async (context) => logIn(context, await readLink(context))),
    LOGIN,
  );
  page(
    ['GET'],
    `${SAML}/login`,
    inTurn((context) => logIn(context, openLogin(context))),
    LOGIN,
  );
  page(['GET', 'POST'], `${SAML}/logout`, inTurn(logOutInBrowser));
  page(['GET'], REALM + NOTICE_PATH, inTurn(tellInFrame));
}
