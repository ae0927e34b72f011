import type { ExportedUser } from '../read/export-schema.js';
import { WEBAUTHN_TYPES } from '../read/export-schema.js';

/** What the realm's own settings depend on among its users. It is complete once all of them are planned. */
export class Census {
  /** The number of credentials of each WebAuthn type. */
  readonly passkeys = new Map<string, number>();
  hasFederationLinks = false;
  latestNotBefore = 0;
  /** The number of records of users who are only in a store that is no LDAP directory, where an id need not be a name. */
  unnamedUsers = 0;

  count({ credentials, federationLink, isUncopied, notBefore = 0 }: ExportedUser): void {
    for (const { type } of credentials) {
      if (WEBAUTHN_TYPES.includes(type)) this.passkeys.set(type, (this.passkeys.get(type) ?? 0) + 1);
    }
    if (federationLink || isUncopied) this.hasFederationLinks = true;
    this.latestNotBefore = Math.max(this.latestNotBefore, notBefore);
  }
}
