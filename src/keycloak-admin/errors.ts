/** Errors as Keycloak's clients read them. Ballast's own reason is always in `error_description`. */

import { STATUS_CODES } from 'node:http';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { explainError } from '../http/api-server.js';

interface Wording {
  /** Keycloak has its text under one of these two keys, depending on the error. */
  error?: string;
  errorMessage?: string;
  /** For a fault in one of a user's fields. */
  field?: string;
  params?: string[];
  /** Left out: the failure's own. */
  status?: number;
}

/** Keycloak's words for Ballast's codes, since admin code often compares them. */
const BY_CODE: Record<string, Wording> = {
  unknown_realm: { error: 'Realm not found.' },
  unknown_user: { error: 'User not found' },
  username_taken: { errorMessage: 'User exists with same username' },
  email_taken: { errorMessage: 'User exists with same email' },
  password_too_short: { error: 'invalidPasswordMinLengthMessage' },
  no_password: { error: 'Credential not found' },
  unknown_factor: { error: 'Credential not found' },
  already_linked: { errorMessage: 'User is already linked with provider' },
  unknown_link: { error: 'Link not found' },
  unknown_consent: { error: 'Consent nor offline token not found' },
  unknown_session: { error: 'Sesssion not found' },
  no_address: { errorMessage: 'User email missing' },
  user_disabled: { errorMessage: 'User is disabled' },
  mailed_too_often: { errorMessage: 'Too many emails', status: 429 },
};

/** For an error whose text depends on the call. */
export class KeycloakError extends Error {
  constructor(
    readonly statusCode: number,
    readonly code: string,
    message: string,
    readonly wording: Wording,
  ) {
    super(message);
  }
}

function usualWording(status: number, message: string): Wording {
  if ([400, 409].includes(status)) return { errorMessage: message };
  return { error: `HTTP ${status} ${STATUS_CODES[status]}` };
}

export function sendError(failure: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const { code, message, status: ownStatus } = explainError(request, failure);
  const known = failure instanceof KeycloakError ? failure.wording : BY_CODE[code];
  const { status = ownStatus, ...texts } = known ?? usualWording(ownStatus, message);
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  return reply.status(status).send({ ...texts, error_description: message });
}
