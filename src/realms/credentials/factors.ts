import { randomUUID } from 'node:crypto';
import { derivedId } from '../../crypto/secret.js';
import type { Records } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Translator } from '../../wording/translator.js';
import { type Factor, factorKind, type User, userKind } from '../kinds/users.js';
import { raiseUserEpoch } from '../sessions/sessions.js';

/** Each code is tried against all of a user's authenticator apps, so each app makes a guess likelier to hit. */
export const MAX_FACTORS = { totp: 5, passkey: 20 };

export type FactorType = Factor['credential']['type'];
export type FactorOf<Type extends FactorType> = Factor & { credential: { type: Type } };
export type NewFactor = Pick<Factor, 'credential'> & Partial<Pick<Factor, 'id' | 'label' | 'createdAt' | 'counter'>>;

export function passkeyId(credentialId: string): string {
  return derivedId('passkey', credentialId);
}

/** In the order in which they were added. */
export async function factorsOf(records: Records, user: User): Promise<Factor[]> {
  const factors = await Promise.all(user.factors.map((id) => records.get(factorKind, id)));
  return factors.filter((factor) => factor !== undefined);
}

export function ofType<Type extends FactorType>(factors: readonly Factor[], type: Type): FactorOf<Type>[] {
  return factors.filter((factor): factor is FactorOf<Type> => factor.credential.type === type);
}

/** Gives the user as they are now, or nothing if such a factor exists or ever did. */
export async function addFactor(
  transaction: Transaction,
  userId: string,
  { id = randomUUID(), createdAt = transaction.now, ...fields }: NewFactor,
): Promise<User | undefined> {
  const factorId = fields.credential.type === 'passkey' ? passkeyId(fields.credential.credentialId) : id;
  if (await transaction.isTaken(factorKind, factorId)) return undefined;
  await transaction.patch(factorKind, factorId, { ...fields, userId, createdAt });
  const { factors, reset } = await transaction.patch(userKind, userId, { factors: { add: [factorId] } });
  return transaction.patch(userKind, userId, { reset: reset && { ...reset, factors } });
}

export async function dropFactors(transaction: Transaction, userId: string, factors: readonly Factor[]): Promise<void> {
  for (const { id } of factors) await transaction.delete(factorKind, id);
  if (factors.length > 0)
    await transaction.patch(userKind, userId, { factors: { remove: factors.map(({ id }) => id) } });
}

export function isLastFactor(all: readonly Factor[], factor: Factor): boolean {
  return all.every(({ id, credential }) => id === factor.id || credential.type === 'recovery-codes');
}

/**
 * Ends the user's sessions and trusted devices too, since whoever has the factor now may have used it.
 * Recovery codes go with the last factor that they stand in for.
 */
export async function removeFactor(transaction: Transaction, user: User, factor: Factor): Promise<void> {
  const all = await factorsOf(transaction, user);
  await dropFactors(transaction, user.id, isLastFactor(all, factor) ? all : [factor]);
  await raiseUserEpoch(transaction, user.id);
}

/** @param among The user's factors. Those that would have the same name are numbered, from the second on. */
export function factorName({ say }: Translator, factor: NewFactor, among: readonly Factor[] = []): string {
  const { type } = factor.credential;
  const kind = say(type === 'recovery-codes' ? 'account.recovery' : `account.${type}`);
  const namesakes = ofType(among, type).filter(({ label }) => label === factor.label);
  const position = namesakes.findIndex(({ id }) => id === factor.id);
  const name = position > 0 ? `${kind} ${position + 1}` : kind;
  return factor.label ? `${name} (${factor.label})` : name;
}
