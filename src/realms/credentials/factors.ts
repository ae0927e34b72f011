/** A user's stored factors, and what each type of factor must define. `factor-types.ts` lists the types. */
import { randomUUID } from 'node:crypto';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import { type Factor, factorKind, type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';

export type FactorType = Factor['credential']['type'];
export type FactorOf<Type extends FactorType> = Factor & { credential: { type: Type } };
export type NewFactor = Pick<Factor, 'credential'> & Partial<Pick<Factor, 'id' | 'label' | 'createdAt' | 'counter'>>;

/** The half of a factor type that needs no HTTP. The other half is its `FactorPages`, in `login/factors/`. */
export interface FactorRules<Type extends FactorType = FactorType> {
  type: Type;
  /** What users call a factor of this type. */
  name: Phrase;
  /** How many a user may have. */
  max: number;
  /** Set if the user types a code. Wrong codes are counted for each type, and lead to a wait. */
  isGuessable?: true;
  /** Set if it only stands in for a lost factor. It is offered last, and removed with the user's last other factor. */
  isBackup?: true;
  /** Whether the realm's users can set it up and use it. Default: always. */
  isAvailable?(realm: Realm): boolean;
  /** Default: never. */
  isUsedUp?(factor: FactorOf<Type>): boolean;
  /** Whether it can start a login, with no password. Default: never. */
  signsInAlone?(factor: FactorOf<Type>): boolean;
  /** What the API shows of it, beyond the fields that every factor has. */
  details?(factor: FactorOf<Type>): Record<string, boolean | number>;
}

/** In the order in which they were added. */
export async function factorsOf(records: Records, user: User): Promise<Factor[]> {
  const factors = await Promise.all(user.factors.map((id) => records.get(factorKind, id)));
  return factors.filter((factor) => factor !== undefined);
}

export function ofType<Type extends FactorType>(factors: readonly Factor[], type: Type): FactorOf<Type>[] {
  return factors.filter((factor): factor is FactorOf<Type> => factor.credential.type === type);
}

/** Returns the changed user, or nothing if a factor with this id exists or ever did. */
export async function addFactor(
  transaction: Transaction,
  userId: string,
  { id = randomUUID(), createdAt = transaction.now, ...fields }: NewFactor,
): Promise<User | undefined> {
  if (await transaction.isTaken(factorKind, id)) return undefined;
  await transaction.patch(factorKind, id, { ...fields, userId, createdAt });
  const { factors, reset } = await transaction.patch(userKind, userId, { factors: { add: [id] } });
  return transaction.patch(userKind, userId, { reset: reset && { ...reset, factors } });
}

export async function dropFactors(transaction: Transaction, userId: string, factors: readonly Factor[]): Promise<void> {
  for (const { id } of factors) await transaction.delete(factorKind, id);
  if (factors.length > 0)
    await transaction.patch(userKind, userId, { factors: { remove: factors.map(({ id }) => id) } });
}
