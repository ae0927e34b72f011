/** The schemes of the password hashes that came from other systems. Each refused login costs one hash in every one. */
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { realmKind } from '../kinds/realm-record.js';

export const MAX_SCHEMES = 8;

/** Commits with the first hash in each scheme, since a refusal's duration would reveal a user of an unlisted one. */
export async function recordSchemes(transaction: Transaction, used: Iterable<string>): Promise<void> {
  const known = (await transaction.get(realmKind, transaction.realm))?.hashSchemes ?? [];
  const add = [...used].filter((scheme) => !known.includes(scheme));
  if (add.length === 0) return;
  if (known.length + add.length > MAX_SCHEMES) {
    throw new Failure('conflict', 'too_many_schemes', `The realm has ${MAX_SCHEMES} hash settings already.`);
  }
  await transaction.patch(realmKind, transaction.realm, { hashSchemes: { add } });
}
