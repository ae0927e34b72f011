/** Two values in a client's record that are computed from its id. They are stored, so the formulas must never change. */

import { derivedId, digest } from '../../crypto/secret.js';

/** A fast digest is enough for a random secret, and a client proves its secret on every call. */
export function secretDigest(realm: string, clientId: string, secret: string): string {
  return digest(JSON.stringify([realm, clientId, secret]));
}

/** Derived, so that two sites make one account. An imported account keeps Keycloak's id instead. */
export function serviceAccountIdOf(realm: string, clientId: string): string {
  return derivedId('service account', realm, clientId);
}
