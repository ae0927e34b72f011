/** Every kind of record that a realm stores, by whether it travels to other sites and whether it expires. */

import type { AnyKind } from '../../store/records/kind.js';
import { eventKind, tallyKind } from './audit.js';
import { batteryKind, legacyKind, stashKind } from './gateways.js';
import { declarationKind, realmKind } from './realm-record.js';
import { clientEpochKind, resourceKind } from './resources.js';
import { scimGroupKind, scimMemberEntryKind, scimUserKind } from './scim.js';
import {
  consentKind,
  deviceLoginKind,
  failureKind,
  grantKind,
  loginKind,
  receiptKind,
  revocationKind,
  sessionKind,
  throttleKind,
} from './sessions.js';
import { keyKind } from './signing-keys.js';
import { factorKind, identityKind, nameKind, userKind } from './users.js';

/**
 * Logins in progress, parked forms and events stay at their site. A copy takes these in order: first what ends
 * access, and last the realm's own record, so that a new realm appears only when it is whole.
 */
export const REPLICATED_KINDS: AnyKind[] = [
  revocationKind,
  receiptKind,
  batteryKind,
  keyKind,
  clientEpochKind,
  resourceKind,
  declarationKind,
  nameKind,
  factorKind,
  identityKind,
  userKind,
  scimUserKind,
  scimGroupKind,
  scimMemberEntryKind,
  consentKind,
  sessionKind,
  grantKind,
  deviceLoginKind,
  legacyKind,
  failureKind,
  throttleKind,
  realmKind,
];

export const EXPIRING_KINDS: AnyKind[] = [
  eventKind,
  tallyKind,
  sessionKind,
  grantKind,
  deviceLoginKind,
  loginKind,
  failureKind,
  throttleKind,
  revocationKind,
  receiptKind,
  stashKind,
  legacyKind,
  batteryKind,
];

/** Those that have terms. Whatever copies rows past the write path must index them. */
export const INDEXED_KINDS = [...new Set([...REPLICATED_KINDS, ...EXPIRING_KINDS])].filter(({ terms }) => terms);
