/** The identity listener: the pages, and each protocol's addresses. */

import type { FastifyInstance, FastifyReply, FastifyRequest, RouteHandlerMethod } from 'fastify';
import { type ApiServerOptions, createApiServer, explainError, sendPage } from '../http/api-server.js';
import { acceptOnlyForms } from '../http/form.js';
import { faultPage } from '../http/notice-pages.js';
import { Failure } from '../telemetry/errors.js';
import { en } from '../wording/en.js';
import { appUrlOf, findFlow, wayOn } from './flow.js';
import type { PageOptions } from './pages.js';
import { PAGES } from './pages.js';
import {
  type ContextHandler,
  type ContextOptions,
  contextOf,
  type IdentityParts,
  inRealm,
  type ProtocolName,
  type WaitingRequests,
} from './request-context.js';
import { rememberLanguage, settingAfterFault } from './setting.js';

const MAX_BODY_BYTES = 64 * 1024;
export const REALM = '/realms/:realm';

export type Methods = ('GET' | 'POST')[];

export interface Routes {
  server: FastifyInstance;
  /** Makes a handler for a path that has `REALM` in it. */
  inRealm(handle: ContextHandler, options?: ContextOptions): RouteHandlerMethod;
  /** Adds an address for browsers, whose faults are pages. */
  page(methods: Methods, url: string, handle: ContextHandler, options?: PageOptions): void;
}

/** What apps speak. Every protocol shares the session and the steps of a login. */
export interface Protocol extends WaitingRequests {
  addRoutes(routes: Routes): void;
}

export function inBrowser(handle: ContextHandler): ContextHandler {
  return (context) => {
    rememberLanguage(context);
    return handle(context);
  };
}

export async function sendErrorPage(
  error: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<FastifyReply> {
  const { status, message } = explainError(request, error);
  const [setting, context] = [settingAfterFault(request), contextOf(request)];
  const flow = context && findFlow(context);
  // The fault may be an outage, in which the app cannot be looked up either.
  const appUrl = flow && (await appUrlOf(context, flow).catch(() => undefined));
  const onward = context ? [wayOn(context, appUrl, setting.translator)] : [];
  const fault = { status, detail: status === 503 ? undefined : message, requestId: request.id, onward };
  return sendPage(reply, faultPage(setting, fault), status);
}

export function createIdentityServer(
  identity: IdentityParts,
  protocols: Partial<Record<ProtocolName, Protocol>>,
  options: ApiServerOptions,
): FastifyInstance {
  const server = createApiServer(options, MAX_BODY_BYTES, sendErrorPage);
  acceptOnlyForms(server);
  const parts = { ...identity, requestsOf: (name: ProtocolName) => protocols[name] as Protocol };
  const routes: Routes = {
    server,
    inRealm: (handle, more) => inRealm(parts, handle, more),
    page: (method, url, handle, { isLogin, ...more } = {}) =>
      server.route({ method, url, handler: inRealm(parts, inBrowser(handle), { isLogin }), ...more }),
  };
  for (const [methods, path, handle, more] of PAGES) routes.page(methods, REALM + path, handle, more);
  // A route for unknown paths, so that the "not found" page has the realm's look and a link onward.
  routes.page(['GET'], `${REALM}/*`, () => {
    throw new Failure('not-found', 'not_found', en['error.notFoundText']);
  });
  for (const protocol of Object.values(protocols)) protocol.addRoutes(routes);
  return server;
}
