/** Keycloak's brute-force detection is Ballast's lock-out. */
import { SECOND } from '../../config/values.js';
import type { Route } from '../../management/route.js';
import { failuresOf, forgiveAll, forgiveEveryone, lockedUntil } from '../../realms/credentials/unlock.js';
import { adminRoute, REALM } from '../route.js';

const LOCKOUTS = `${REALM}/attack-detection/brute-force/users` as const;

/** As in Keycloak, an id that no user has is no error. */
export const lockoutRoutes: Route[] = [
  adminRoute({
    method: 'GET',
    path: `${LOCKOUTS}/:id`,
    async handle({ realm, params }) {
      const [until, { passwords, codes, lastAt }] = await Promise.all([
        lockedUntil(realm, params.id),
        failuresOf(realm, params.id),
      ]);
      return {
        disabled: until !== undefined,
        failedLoginNotBefore: Math.ceil((until ?? 0) / SECOND),
        numFailures: passwords,
        numSecondaryAuthFailures: codes,
        numTemporaryLockouts: Math.max(0, passwords - realm.settings.lockout.failures + 1),
        lastFailure: lastAt,
        // The audit log has the address.
        lastIPFailure: 'n/a',
      };
    },
  }),
  adminRoute({
    method: 'DELETE',
    path: `${LOCKOUTS}/:id`,
    handle: ({ realm, params }) => forgiveAll(realm, params.id),
  }),
  adminRoute({ method: 'DELETE', path: LOCKOUTS, handle: ({ realm }) => forgiveEveryone(realm) }),
];
