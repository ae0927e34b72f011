import type { FastifyInstance, FastifyReply, FastifyRequest, onRequestAsyncHookHandler } from 'fastify';
import { sameSecret } from '../crypto/secret.js';
import { type ApiServerOptions, createApiServer, explainError } from '../http/api-server.js';
import { bearerToken } from '../http/bearer.js';
import { PROBLEM_TYPE, problem } from '../http/problem.js';
import { BadFields, Failure } from '../telemetry/errors.js';

export const MAX_BODY_BYTES = 1024 * 1024;

/** The management listener, with no routes yet. Each role adds its own. */
export function createManagementServer(options: ApiServerOptions): FastifyInstance {
  const server = createApiServer(options, MAX_BODY_BYTES, sendProblem);
  acceptOnlyJson(server);
  return server;
}

export function acceptOnlyJson(server: FastifyInstance): void {
  const parseJson = server.getDefaultJsonParser('error', 'error');
  server.removeAllContentTypeParsers();
  // Many clients send their usual Content-Type on a DELETE too, with no body.
  server.addContentTypeParser<string>(
    ['application/json', 'application/merge-patch+json'],
    { parseAs: 'string' },
    (request, body, done) => (body === '' ? done(null) : parseJson(request, body, done)),
  );
}

function sendProblem(error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const { status, code, message } = explainError(request, error);
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  return reply
    .status(status)
    .type(PROBLEM_TYPE)
    .send(problem(status, code, message, request.id, error instanceof BadFields ? error.faults : undefined));
}

/** Refuses a request that lacks `accepted`, before its body is read. With no token set, it refuses all. */
export function requireBearer(accepted: string | undefined, variable: string): onRequestAsyncHookHandler {
  return async (request) => {
    const given = bearerToken(request.headers.authorization) ?? '';
    if (accepted !== undefined && sameSecret(given, accepted)) return;
    const message =
      accepted === undefined ? `This is closed until ${variable} is set.` : `This needs the right ${variable}.`;
    throw new Failure('unauthorized', 'unauthorized', message);
  };
}
