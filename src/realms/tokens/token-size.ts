import { decodeJwt } from 'jose';
import { Failure } from '../../telemetry/errors.js';

/** It leaves room for a refresh token, cookies and other headers in the 32 KB that Ballast's listeners read. */
const MAX_TOKEN_LENGTH = 24 * 1024;

const TOKEN_TOO_LARGE = 'token_too_large';

export function isTooLarge(error: unknown): boolean {
  return error instanceof Failure && error.code === TOKEN_TOO_LARGE;
}

function remedyFor(claim: string): string {
  if (claim === 'realm_access' || claim === 'resource_access') {
    return "List the roles that the app needs in its client's roleScope.";
  }
  if (claim === 'aud') return "Shorten the client's audience, or its roleScope: each role's client is an audience too.";
  if (claim === 'scope') return 'Ask for fewer scopes.';
  return 'Give its mapper in: [userinfo], or shorten its value.';
}

/** Cutting a list short could drop the very group that an app denies by, so the whole token is refused. */
export function withinLimit(token: string): string {
  if (token.length <= MAX_TOKEN_LENGTH) return token;
  const sizes = Object.entries(decodeJwt(token)).map(([name, value]) => ({ name, size: JSON.stringify(value).length }));
  const { name } = sizes.reduce((first, second) => (second.size > first.size ? second : first));
  const fault = `The token would be over the limit of ${MAX_TOKEN_LENGTH / 1024} KB. Its largest claim is ${name}.`;
  throw new Failure('invalid', TOKEN_TOO_LARGE, `${fault} ${remedyFor(name)}`);
}
