/** The types of factor, and the rules that hold across them. */
import type { Transaction } from '../../store/transaction.js';
import type { Translator } from '../../wording/translator.js';
import type { Factor, User } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { raiseUserEpoch } from '../revocations/epochs.js';
import { dropFactors, type FactorRules, type FactorType, factorsOf, type NewFactor, ofType } from './factors.js';
import { passkeyRules } from './passkeys.js';
import { recoveryCodeRules } from './recovery-codes.js';
import { totpRules } from './totp.js';

/** The compiler demands an entry for each type of credential that `factorKind` stores. */
export const FACTOR_RULES: { [Type in FactorType]: FactorRules<Type> } = {
  totp: totpRules,
  passkey: passkeyRules,
  'recovery-codes': recoveryCodeRules,
};

export const FACTOR_TYPES = Object.keys(FACTOR_RULES) as FactorType[];

export function rulesOf({ credential }: NewFactor): FactorRules {
  return FACTOR_RULES[credential.type];
}

export function isAvailable(realm: Realm, type: FactorType): boolean {
  return FACTOR_RULES[type].isAvailable?.(realm) ?? true;
}

export function isUsable(realm: Realm, factor: Factor): boolean {
  return isAvailable(realm, factor.credential.type) && !rulesOf(factor).isUsedUp?.(factor);
}

export function signsInAlone(factor: Factor): boolean {
  return rulesOf(factor).signsInAlone?.(factor) ?? false;
}

/** Whether the user would have only backups left without this factor. */
export function isLastFactor(all: readonly Factor[], factor: Factor): boolean {
  return all.every((other) => other.id === factor.id || rulesOf(other).isBackup);
}

/**
 * Ends the user's sessions and trusted devices too, since whoever has the factor now may have used it.
 * Backups are removed with the last factor that they stand in for.
 */
export async function removeFactor(transaction: Transaction, user: User, factor: Factor): Promise<void> {
  const all = await factorsOf(transaction, user);
  await dropFactors(transaction, user.id, isLastFactor(all, factor) ? all : [factor]);
  await raiseUserEpoch(transaction, user.id);
}

/** @param among The user's factors. Those that would have the same name are numbered, from the second on. */
export function factorName({ say }: Translator, factor: NewFactor, among: readonly Factor[] = []): string {
  const { type, name } = rulesOf(factor);
  const namesakes = ofType(among, type).filter(({ label }) => label === factor.label);
  const position = namesakes.findIndex(({ id }) => id === factor.id);
  const numbered = position > 0 ? `${say(name)} ${position + 1}` : say(name);
  return factor.label ? `${numbered} (${factor.label})` : numbered;
}
