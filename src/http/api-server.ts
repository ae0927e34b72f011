import { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import type { Logger } from 'pino';
import { NOT_FOUND, unroutedError } from './allowed-methods.js';
import { isProbe } from './api-traffic.js';
import { dropForwardedPorts } from './forwarded-for.js';
import type { Page } from './page.js';
import { RETRY_AFTER_SECONDS } from './problem.js';
import { newRequestId } from './request-id.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** What the handler wants said in this request's log line. */
    logged: Record<string, unknown> | undefined;
  }
}

export interface ApiServerOptions {
  log: Logger;
  trustedProxies: string[];
  /** Paths at which a proxy in front may have mounted the server. */
  prefixes?: string[];
}

/** What lies under such a prefix. */
const MOUNTED = ['/realms/', '/admin/realms', '/admin/serverinfo'];

function noSchemas(): never {
  throw new Error('Routes check their input with zod, and take no JSON Schema.');
}

/** Fastify as the identity and management listeners use it: bounded, and with one log line a request. */
export function createApiServer(
  { log, trustedProxies, prefixes = [] }: ApiServerOptions,
  maxBodyBytes: number,
  sendError: (error: unknown, request: FastifyRequest, reply: FastifyReply) => unknown,
): FastifyInstance {
  const server = fastify({
    bodyLimit: maxBodyBytes,
    trustProxy: trustedProxies.length > 0 && trustedProxies,
    genReqId: newRequestId,
    // For a URL that the router cannot decode. Fastify's own reply would echo it.
    frameworkErrors: (_error, request, reply) => sendError(NOT_FOUND, request, reply),
    // No route has a JSON Schema. Fastify would load its compilers all the same, which slows every start.
    schemaController: { compilersFactory: { buildValidator: noSchemas, buildSerializer: noSchemas } },
    routerOptions: { maxParamLength: 2048 },
    rewriteUrl: ({ url = '/' }) =>
      url.slice(prefixes.find((prefix) => MOUNTED.some((path) => url.startsWith(prefix + path)))?.length),
  });
  server.decorateRequest('logged');
  server.setErrorHandler(sendError);
  server.addHook('onRequest', (request, reply, done) => {
    dropForwardedPorts(request.raw);
    reply.header('x-request-id', request.id);
    reply.header('cache-control', 'no-store');
    reply.header('x-content-type-options', 'nosniff');
    done();
  });
  // Answers an unrouted request before its body is read. A not-found handler would run only after the body was parsed.
  server.addHook('preParsing', (request, reply, _payload, done) => {
    if (request.is404) sendError(unroutedError(request, reply), request, reply);
    else done();
  });
  server.addHook('onSend', (_request, reply, _payload, done) => {
    if (reply.statusCode === 503) reply.header('retry-after', RETRY_AFTER_SECONDS);
    done();
  });
  server.addHook('onResponse', (request, reply, done) => {
    logRequest(log, request, reply);
    done();
  });
  return server;
}

/** A 501 answers a call that Ballast lacks. Its caller must not be able to fill the log with errors. */
export function isOwnFault(status: number): boolean {
  return status >= 500 && status !== 501;
}

function logRequest(log: Logger, request: FastifyRequest, reply: FastifyReply): void {
  if (isProbe(request.url)) return;
  const status = reply.statusCode;
  // The query is left out: it carries codes and token hints.
  const [path] = request.url.split('?', 1);
  const { id: requestId, method, ip } = request;
  const line = { requestId, method, path, status, ip, ms: Math.round(reply.elapsedTime) };
  log[isOwnFault(status) ? 'error' : 'info'](Object.assign(line, request.logged), 'request');
}

export function addToLog(request: FastifyRequest, fields: Record<string, unknown>): void {
  request.logged = Object.assign(request.logged ?? {}, fields);
}

export function sendPage(reply: FastifyReply, page: Page, status = 200): FastifyReply {
  return reply.status(status).headers(page.headers).send(page.html);
}

/** What the caller is told of an error. */
export interface Explained {
  status: number;
  code: string;
  message: string;
}

/** An error that carries its status is meant for the caller, as Fastify's own are. Any other is a bug. */
export function explainError(request: FastifyRequest, error: unknown): Explained {
  const { statusCode, code, message } = error as FastifyError;
  const isExpected = statusCode !== undefined && (statusCode < 500 || statusCode === 503);
  const explained = isExpected
    ? { status: statusCode, code: code?.startsWith('FST_') === false ? code : 'bad_request', message }
    : { status: 500, code: 'internal_error', message: 'Something went wrong on our side.' };
  addToLog(request, explained.status < 500 ? { reason: explained.code, detail: message } : { err: error });
  return explained;
}
