import { ResultCodeError } from 'ldapts';
import { badReply, type Verdict } from './connector.js';

export type Rejection = Extract<Verdict, { outcome: 'rejected' }>;

/** RFC 4511, appendix A. */
const RESULTS = {
  operationsError: 1,
  protocolError: 2,
  timeLimitExceeded: 3,
  sizeLimitExceeded: 4,
  strongerAuthRequired: 8,
  referral: 10,
  adminLimitExceeded: 11,
  confidentialityRequired: 13,
  constraintViolation: 19,
  noSuchObject: 32,
  invalidDNSyntax: 34,
  inappropriateAuthentication: 48,
  invalidCredentials: 49,
  insufficientAccessRights: 50,
  busy: 51,
  unavailable: 52,
  unwillingToPerform: 53,
  other: 80,
};

type ResultName = keyof typeof RESULTS;

/**
 * The results that mean "no": a wrong password, a locked entry, an entry with no password, or a name that has no entry.
 */
const REJECTIONS: ResultName[] = [
  'invalidCredentials',
  'constraintViolation',
  'inappropriateAuthentication',
  'noSuchObject',
  'invalidDNSyntax',
];

/**
 * The Windows errors that Active Directory gives for the right password alone. 525 (no such user), 52e (wrong
 * password) and 775 (locked out) come for any password, so telling them apart would inform a guesser.
 */
const WINDOWS_REASONS = new Map<string | undefined, 'disabled' | 'password_expired'>([
  ['530', 'disabled'], // ERROR_INVALID_LOGON_HOURS
  ['531', 'disabled'], // ERROR_INVALID_WORKSTATION
  ['532', 'password_expired'], // ERROR_PASSWORD_EXPIRED
  ['533', 'disabled'], // ERROR_ACCOUNT_DISABLED
  ['701', 'disabled'], // ERROR_ACCOUNT_EXPIRED
  ['773', 'password_expired'], // ERROR_PASSWORD_MUST_CHANGE
]);

export function isResult(error: unknown, ...names: ResultName[]): error is ResultCodeError {
  return error instanceof ResultCodeError && names.some((name) => RESULTS[name] === error.code);
}

/** Names a result by its code alone. The error's message is the server's own text, and must not reach the log. */
export function describeResult({ code }: ResultCodeError): string {
  const [name = 'result'] = Object.entries(RESULTS).find(([, known]) => known === code) ?? [];
  return `${name} (${code})`;
}

/** Words a server's refusal of `step` as a fault. Any other error stays as it is. */
export function failedStep(step: string, error: unknown): unknown {
  return error instanceof ResultCodeError ? badReply(`${step} failed: ${describeResult(error)}`) : error;
}

/**
 * Turns the failure of a user's own bind into a rejection. Throws if the failure is the server's and not the user's.
 */
export function rejectionOf(error: unknown, isKnownDisabled: boolean): Rejection {
  // 389 Directory Server gives this result for a disabled entry. Other servers give it when they cannot serve at all.
  if (isKnownDisabled && isResult(error, 'unwillingToPerform')) return { outcome: 'rejected' };
  if (!isResult(error, ...REJECTIONS)) throw failedStep("the user's bind", error);
  const reason = WINDOWS_REASONS.get(/AcceptSecurityContext error, data (\w+)/.exec(error.message)?.[1]);
  return { outcome: 'rejected', reason };
}
