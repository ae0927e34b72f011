import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Secret } from '../crypto/secret.js';
import { explainError, sendPage } from '../http/api-server.js';
import { bearerToken } from '../http/bearer.js';
import { formOf, queryOf } from '../http/form.js';
import { renderPage } from '../http/page.js';
import { spellingsOf } from '../http/spellings.js';
import { PATHS } from '../login/flow.js';
import { accountPage } from '../login/pages.js';
import type { ContextHandler, ContextOptions } from '../login/request-context.js';
import { inBrowser, type Methods, type Protocol, REALM, type Routes, sendErrorPage } from '../login/server.js';
import { homeOf } from '../realms/clients/client-home.js';
import { authorizationEndpoint, authorize, submitConsent } from './authorization-endpoint.js';
import { CONSENT_PATH } from './consent.js';
import { preflight, publicPreflight, shareWithAnyClient } from './cors.js';
import { deviceEndpoint } from './device-endpoint.js';
import { certsEndpoint, discoveryEndpoint, realmEndpoint } from './discovery.js';
import { introspectionEndpoint } from './introspection-endpoint.js';
import { confirmLogout, logoutByRefreshToken, logoutInBrowser } from './logout-endpoint.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import { Parameters } from './parameters.js';
import { pushEndpoint } from './pushed-requests.js';
import { revocationEndpoint } from './revocation-endpoint.js';
import { tokenEndpoint } from './token-endpoint.js';
import { profileEndpoint, userinfoEndpoint } from './userinfo-endpoint.js';

const OIDC = `${REALM}/protocol/openid-connect`;
const OAUTH_METADATA = '/.well-known/oauth-authorization-server';

interface ApiOptions extends ContextOptions {
  errorHandler?: typeof sendOAuthError;
  /** A part of the server that reads bodies in its own way. */
  scope?: FastifyInstance;
}

/**
 * `keycloak-js` waits for this frame to say whether it may watch the session through third-party cookies. The answer is
 * always no. It then notices a logout at its next refresh, as it does in every browser that blocks such cookies.
 */
const COOKIE_PROBE = renderPage(
  { title: 'Cookie check', scripts: ["parent.postMessage('unsupported', '*')"], embeddable: true },
  null,
);

const PASSWORD_GRANT: ContextOptions = { isLogin: (request) => formOf(request).get('grant_type') === 'password' };

/** With `prompt=none` an app only asks whether there is a session. */
const UNLESS_SILENT: ContextOptions = {
  isLogin: (request) => (formOf(request).get('prompt') ?? queryOf(request).get('prompt')) !== 'none',
};

function forApp(handle: ContextHandler): ContextHandler {
  return async (context) => {
    await shareWithAnyClient(context);
    return handle(context);
  };
}

export function openIdConnect(gatewaySecret: Secret | undefined): Protocol {
  return {
    addRoutes: (routes) => addRoutes(routes, gatewaySecret),
    resume: (context, request, signedIn, interlude) =>
      authorize(context, new Parameters(new URLSearchParams(request)), gatewaySecret, {
        signedIn,
        // A flow that only holds a request, such as a pushed one, has asked nothing of the login.
        hasMetDemand: interlude?.demand !== undefined,
        metAt: interlude?.demand?.metAt,
        actionStatus: interlude?.actionStatus,
      }),
    async homeOf({ clients }, request) {
      const parameters = new URLSearchParams(request);
      const client = await clients.get(parameters.get('client_id') ?? '');
      return client && homeOf(client, parameters.get('redirect_uri') ?? '', parameters.get('state') ?? '');
    },
  };
}

/** Keycloak's paths. */
function addRoutes({ server, inRealm, page }: Routes, gatewaySecret: Secret | undefined): void {
  const api = (
    method: Methods,
    path: string,
    handle: ContextHandler,
    { errorHandler = sendOAuthError, isLogin, scope = server }: ApiOptions = {},
  ): void => {
    for (const url of spellingsOf(path)) {
      scope.route({ method, url, handler: inRealm(forApp(handle), { isLogin }), errorHandler });
      scope.options(url, inRealm(preflight));
    }
  };
  const publicDocument = (path: string, handle: ContextHandler): void => {
    for (const url of spellingsOf(path)) {
      server.get(url, { errorHandler: sendOAuthError }, inRealm(handle));
      server.options(url, inRealm(publicPreflight));
    }
  };
  publicDocument(`${REALM}/.well-known/openid-configuration`, discoveryEndpoint);
  // RFC 8414 puts its name before the issuer's path. Keycloak also has it after.
  publicDocument(OAUTH_METADATA + REALM, discoveryEndpoint);
  publicDocument(REALM + OAUTH_METADATA, discoveryEndpoint);
  publicDocument(REALM, realmEndpoint);
  publicDocument(`${OIDC}/certs`, certsEndpoint);
  api(['POST'], `${OIDC}/token`, tokenEndpoint, PASSWORD_GRANT);
  api(['POST'], `${OIDC}/token/introspect`, introspectionEndpoint);
  api(['POST'], `${OIDC}/revoke`, revocationEndpoint);
  api(['POST'], `${OIDC}/auth/device`, deviceEndpoint);
  api(['POST'], `${OIDC}/ext/par/request`, pushEndpoint);
  server.register(async (scope) => {
    // With the token in a header, a POST needs no form. Many HTTP libraries then send an empty JSON body, which is
    // ignored.
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, _body, done) => done(null));
    api(['GET', 'POST'], `${OIDC}/userinfo`, userinfoEndpoint, { errorHandler: sendBearerError, scope });
  });

  const authorization: ContextHandler = (context) =>
    authorizationEndpoint(context, Parameters.of(context.request), gatewaySecret);
  for (const url of spellingsOf(`${OIDC}/auth`)) page(['GET', 'POST'], url, authorization, UNLESS_SILENT);
  page(['GET'], `${OIDC}/registrations`, (context) =>
    authorizationEndpoint(context, Parameters.of(context.request).with('prompt', 'create'), gatewaySecret),
  );
  page(['GET', 'POST'], REALM + CONSENT_PATH, (context) => submitConsent(context, gatewaySecret));
  page(['POST'], `${REALM}/logout`, confirmLogout);
  server.get(`${OIDC}/3p-cookies/step1.html`, (_request, reply) => sendPage(reply, COOKIE_PROBE));

  // Browsers and apps share each of these addresses.
  const shared = (
    method: Methods,
    url: string,
    browser: ContextHandler,
    app: { isCalling(request: FastifyRequest): boolean; handle: ContextHandler; sendError: typeof sendOAuthError },
  ): void => {
    server.options(url, inRealm(preflight));
    server.route({
      method,
      url,
      handler: inRealm((context) =>
        (app.isCalling(context.request) ? forApp(app.handle) : inBrowser(browser))(context),
      ),
      errorHandler: (error, request, reply) =>
        (app.isCalling(request) ? app.sendError : sendErrorPage)(error, request, reply),
    });
  };
  for (const url of spellingsOf(`${OIDC}/logout`)) {
    shared(['GET', 'POST'], url, (context) => logoutInBrowser(context, Parameters.of(context.request), gatewaySecret), {
      isCalling: (request) => formOf(request).has('refresh_token'),
      handle: (context) => logoutByRefreshToken(context, Parameters.of(context.request)),
      sendError: sendOAuthError,
    });
  }
  shared(['GET'], REALM + PATHS.account, accountPage, {
    isCalling: ({ headers }) =>
      bearerToken(headers.authorization) !== undefined || !headers.accept?.includes('text/html'),
    handle: profileEndpoint,
    sendError: sendBearerError,
  });
}

/** An outage must never read as `invalid_grant`: on that, clients throw their tokens away. */
function asOAuthError(request: FastifyRequest, error: unknown): OAuthError {
  const { status, message } = explainError(request, error);
  if (error instanceof OAuthError) return error;
  if (status === 415) return invalidRequest('Send a form.');
  const code = status === 503 ? 'temporarily_unavailable' : status === 500 ? 'server_error' : 'invalid_request';
  return new OAuthError(code, message, status);
}

function sendRefusal(reply: FastifyReply, { statusCode, code, message, challenge }: OAuthError): FastifyReply {
  if (challenge) reply.header('www-authenticate', challenge);
  return reply.status(statusCode).send({ error: code, error_description: message });
}

function sendOAuthError(error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  return sendRefusal(reply, asOAuthError(request, error));
}

/** Clients of a protected resource look for the error in the challenge (RFC 6750, section 3). */
function sendBearerError(error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const refusal = asOAuthError(request, error);
  if (refusal.statusCode === 400) reply.header('www-authenticate', `Bearer error="${refusal.code}"`);
  return sendRefusal(reply, refusal);
}
