import type { FactorType } from '../../realms/credentials/factors.js';
import type { FactorPages, FactorSetup } from './factor-pages.js';
import { passkeyPages } from './passkey.js';
import { recoveryCodePages } from './recovery-codes.js';
import { totpPages } from './totp.js';

/** In the order in which they are offered. The compiler demands an entry for each type that `factorKind` stores. */
export const FACTOR_PAGES: Record<FactorType, FactorPages> = {
  passkey: passkeyPages,
  totp: totpPages,
  'recovery-codes': recoveryCodePages,
};

export const TYPES_AS_OFFERED = Object.keys(FACTOR_PAGES) as FactorType[];

/** The setup of each type that a user can choose as their second factor. */
export const SETUPS: (FactorSetup & { type: FactorType })[] = TYPES_AS_OFFERED.flatMap((type) => {
  const { setup } = FACTOR_PAGES[type];
  return setup ? [{ ...setup, type }] : [];
});
