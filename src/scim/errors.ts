import type { FastifyReply, FastifyRequest } from 'fastify';
import { explainError } from '../http/api-server.js';
import { Failure } from '../telemetry/errors.js';

export const MEDIA_TYPE = 'application/scim+json; charset=utf-8';
const ERROR = 'urn:ietf:params:scim:api:messages:2.0:Error';

/** From RFC 7644, section 3.12. */
type ScimType =
  'invalidFilter' | 'tooMany' | 'invalidSyntax' | 'invalidPath' | 'noTarget' | 'invalidValue' | 'mutability';

/** Its message goes to the log as well, so it never repeats a value that may be a password. */
export class BadRequest extends Failure {
  constructor(
    readonly scimType: ScimType,
    message: string,
  ) {
    super('invalid', scimType, message);
  }
}

export function sendRefusal(reply: FastifyReply, status: number, detail: string, scimType?: string): FastifyReply {
  return reply
    .status(status)
    .type(MEDIA_TYPE)
    .send({ schemas: [ERROR], status: String(status), scimType, detail });
}

function scimTypeOf(error: unknown, status: number): string | undefined {
  if (error instanceof BadRequest) return error.scimType;
  if (status === 400) return error instanceof Failure ? 'invalidValue' : 'invalidSyntax';
  return status === 409 ? 'uniqueness' : undefined;
}

/** The API answers a full realm with 409. To a directory that means "it exists already" (RFC 7644, section 3.3). */
function inScimTerms(error: unknown): unknown {
  const isFull = error instanceof Failure && error.code === 'realm_full';
  return isFull ? new Failure('invalid', error.code, error.message) : error;
}

export function sendError(thrown: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const error = inScimTerms(thrown);
  const { status, message } = explainError(request, error);
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  return sendRefusal(reply, status, message, scimTypeOf(error, status));
}
