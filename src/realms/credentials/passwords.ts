import {
  CURRENT_SCHEME,
  deriveHash,
  hashPassword,
  isCostly,
  type PasswordHash,
  passwordMatches,
  schemeText,
} from '../../crypto/password-hash.js';
import type { FairQueue } from '../../queues/fair-queue.js';
import { inSpan, type Outline } from '../../telemetry/trace.js';
import type { Realm } from '../realm.js';

const DECOY_SALT = Buffer.alloc(16);
const CURRENT = schemeText(CURRENT_SCHEME);
/** The span includes the wait in the queue. */
const hashing = (): Outline => ({ name: 'hash password', kind: 'internal' });

function queueFor({ hashQueues }: Realm, scheme: string): FairQueue {
  if (scheme === CURRENT) return hashQueues.current;
  return isCostly(JSON.parse(scheme)) ? hashQueues.costly : hashQueues.imported;
}

export function newPasswordHash(realm: Realm, password: string): Promise<PasswordHash> {
  return inSpan(hashing, () => realm.hashQueues.current.run(realm.name, () => hashPassword(password)));
}

/**
 * Every refusal in a realm does the same work, one hash in each scheme that the realm holds. So its duration
 * tells neither whether the account exists nor whether its hash was imported.
 */
export async function verifyPassword(
  realm: Realm,
  password: string,
  stored: PasswordHash | undefined,
  hangUp: AbortSignal,
): Promise<boolean> {
  const queued = <Result>(scheme: string, work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> =>
    inSpan(hashing, () => queueFor(realm, scheme).run(realm.name, work, signal));
  const own = stored ? schemeText(stored.scheme) : CURRENT;
  const decoy = (scheme: string) => (): Promise<boolean> =>
    deriveHash(password, DECOY_SALT, JSON.parse(scheme)).then(() => false);

  if (await queued(own, stored ? () => passwordMatches(password, stored) : decoy(own), hangUp)) return true;
  // The guess has been checked, so it must go on to be counted even if its caller leaves.
  for (const scheme of [CURRENT, ...realm.hashSchemes]) {
    if (scheme !== own && !hangUp.aborted) await queued(scheme, decoy(scheme)).catch(() => false);
  }
  return false;
}

export function isOutdated(stored: PasswordHash): boolean {
  return schemeText(stored.scheme) !== CURRENT;
}
