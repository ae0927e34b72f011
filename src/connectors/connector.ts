import { formatFault, validate } from '../config/faults.js';
import { CallFault, UnusableRecord } from '../outbound/call-fault.js';
import type { CallDeadline, Destination } from '../outbound/destination.js';
import { type Identity, identitySchema } from '../realms/federation/identity.js';

/** A server's answer about a password. "Could not ask" is no answer: it is a thrown `CallFault`. */
export type Verdict =
  /** `passwordChangedAt` is the directory's time, as `Person` gives it. */
  | { outcome: 'accepted'; identity: Identity; passwordChangedAt?: number }
  /**
   * There is a reason only where the server reveals it after the right password, so that it tells a guesser nothing.
   */
  | { outcome: 'rejected'; reason?: 'disabled' | 'password_expired' };

export const REJECTED: Verdict = { outcome: 'rejected' };

/** Someone whose password can be checked. */
export interface Candidate {
  /** Their identity's subject, if the server tells that without a password. Lock-out then counts by it. */
  subject?: string;
  verify(password: string, sourceIp: string): Promise<Verdict>;
}

/** Asks a realm's own server who a user is. */
export interface Connector {
  readonly destination: Destination;
  /**
   * Gives `undefined` if there can be no such user.
   *
   * @param name As typed, and normalised.
   * @param knownAs The username of the account that has this name or address, if there is one.
   */
  identify(name: string, knownAs: string | undefined, callDeadline: CallDeadline): Promise<Candidate | undefined>;
  /** Tries each endpoint, with no real user's password. */
  probe(): ReturnType<Destination['probe']>;
  close(): void;
}

export function badReply(message: string): CallFault {
  return new CallFault('bad_reply', message);
}

export function parseJsonObject(text: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(text) };
  } catch {
    throw badReply('the reply is not JSON');
  }
}

/** Checks what a server said of a user. */
export function toIdentity(said: Record<string, unknown>): Identity {
  const checked = validate(identitySchema, said);
  if (!checked.faults) return checked.value;
  // Only the first part of each path is shown. Deeper parts are the server's own text, which must not reach the log.
  const faults = checked.faults
    .slice(0, 3)
    .map(({ path, message }) => formatFault({ path: path.slice(0, 1), message }));
  throw new UnusableRecord(`the user's record cannot be used: ${faults.join('; ')}`);
}
