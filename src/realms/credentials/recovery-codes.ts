import { normalizeText } from '../../config/unicode.js';
import type { Sealer } from '../../crypto/sealer.js';
import { digest } from '../../crypto/secret.js';
import type { Transaction } from '../../store/transaction.js';
import { storedSealer } from '../kinds/stored-seals.js';
import { type Factor, factorKind, type User } from '../kinds/users.js';
import { SPENT_FOR } from '../limits/receipts.js';
import type { Realm } from '../realm.js';
import { addFactor, dropFactors, type FactorOf, type FactorRules, factorsOf, ofType } from './factors.js';

export const recoveryCodeRules: FactorRules<'recovery-codes'> = {
  type: 'recovery-codes',
  name: 'account.recovery',
  // One factor holds a whole set of codes, and a new set replaces it.
  max: 1,
  isGuessable: true,
  isBackup: true,
  isUsedUp: (codes) => codesLeft(codes) === 0,
  details: (codes) => ({ unused: codesLeft(codes) }),
};

const COUNT = 10;
/** Crockford's base 32, which has no two characters that look alike. Sixteen of them make 80 bits. */
const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';
const LENGTH = 16;

function sealer(realm: Realm): Sealer<string[]> {
  return storedSealer(realm.masterKey, 'recovery codes');
}

function digestOf(user: User, code: string): string {
  const bare = normalizeText(code)
    .toLowerCase()
    .replace(/[^a-z\d]/g, '');
  return digest(`${user.id} ${bare.replaceAll('o', '0').replace(/[il]/g, '1')}`);
}

/** The same codes for the same `nonce`, so that a page can show them before they are saved. */
export function drawRecoveryCodes(realm: Realm, nonce: string): string[] {
  return Array.from({ length: COUNT }, (_, index) => {
    const bytes = Buffer.from(realm.masterKey.mac('recovery code', `${nonce} ${index}`), 'base64url');
    const code = [...bytes.subarray(0, LENGTH)].map((byte) => ALPHABET[byte % ALPHABET.length]).join('');
    return code.replace(/.{4}(?!$)/g, '$&-');
  });
}

/** They replace the user's earlier codes. */
export async function saveRecoveryCodes(
  realm: Realm,
  transaction: Transaction,
  user: User,
  codes: string[],
): Promise<void> {
  await dropFactors(transaction, user.id, recoveryCodesIn(await factorsOf(transaction, user)));
  const digests = codes.map((code) => digestOf(user, code));
  const sealed = sealer(realm).seal(realm.name, digests);
  await addFactor(transaction, user.id, {
    credential: { type: 'recovery-codes', sealed, count: codes.length, home: realm.store.site },
  });
}

export function recoveryCodesIn(factors: readonly Factor[]): FactorOf<'recovery-codes'>[] {
  return ofType(factors, 'recovery-codes');
}

export function hasUnusedCode(factors: readonly Factor[]): boolean {
  return recoveryCodesIn(factors).some((codes) => codesLeft(codes) > 0);
}

export function codesLeft({ credential, spent }: FactorOf<'recovery-codes'>): number {
  return credential.count - spent.length;
}

/** Gives how many codes are left after this one, or nothing if it is wrong or was used. */
export async function spendRecoveryCode(
  realm: Realm,
  transaction: Transaction,
  user: User,
  typed: string,
): Promise<number | undefined> {
  for (const factor of recoveryCodesIn(await factorsOf(transaction, user))) {
    const digests = sealer(realm).open(realm.name, factor.credential.sealed);
    if (!digests) throw new Error('the master key does not open these recovery codes');
    const position = digests.indexOf(digestOf(user, typed));
    if (position < 0 || factor.spent.includes(String(position))) continue;
    const token = { id: `${factor.id}/${position}`, home: factor.credential.home, until: transaction.now + SPENT_FOR };
    if (!(await realm.store.reserve(token))) continue;
    await transaction.patch(factorKind, factor.id, { spent: { add: [String(position)] }, lastUsedAt: transaction.now });
    return codesLeft(factor) - 1;
  }
  return undefined;
}
