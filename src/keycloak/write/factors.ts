import type { MasterKey } from '../../crypto/master-key.js';
import { FACTOR_RULES } from '../../realms/credentials/factor-types.js';
import { addFactor, factorsOf, type NewFactor, ofType } from '../../realms/credentials/factors.js';
import { sealTotp } from '../../realms/credentials/totp.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import type { Notices } from '../notices.js';
import { SECOND_FACTOR_STEPS } from '../plan/flows.js';
import type { PlannedFactor } from '../plan/users/factors.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import { asksAsMuch } from './settings.js';
import type { RealmResource, Writing } from './writing.js';

/** The marks of a flow or of `requiredCredentials` that the setting `secondFactor` stands for. */
const RULE_MARKS = [...SECOND_FACTOR_STEPS, 'totp'];

export function storedFactor(masterKey: MasterKey, realm: string, factor: PlannedFactor): NewFactor {
  const { credential } = factor;
  if (!('seed' in credential)) return { ...factor, credential };
  return {
    ...factor,
    credential: sealTotp(masterKey, realm, Buffer.from(credential.seed, 'hex'), credential.parameters),
  };
}

/** Tells whether it added any. */
async function addFactors(writing: Writing, userId: string, factors: PlannedFactor[]): Promise<boolean> {
  const { transaction, plan, masterKey, added, factorIds } = writing;
  const before = added.factors;
  for (const factor of factors) {
    if (plan.roster.isFactorClaimed(factor.id)) continue;
    if (!(await addFactor(transaction, userId, storedFactor(masterKey, transaction.realm, factor)))) continue;
    factorIds.push(factor.id);
    added.factors++;
  }
  return added.factors > before;
}

/** For a user who was just added. */
export async function writeFactors(writing: Writing, user: PlannedUser): Promise<void> {
  const { id, factors } = user;
  if (!factors || factors.carried.length === 0 || (await addFactors(writing, id, factors.carried))) return;
  await writing.transaction.patch(userKind, id, { secondFactors: { add: factors.marks } });
  noteLostPasskeys(writing.notices, user);
}

/** For a user none of whose factors could be added. */
export function noteLostPasskeys(notices: Notices, { fields, factors }: PlannedUser): void {
  notices.add('factor_left_out', fields.username, 'another user has or had this passkey');
  notices.add('second_factor', fields.username, factors?.marks.join(', '));
}

/** Exchanges an existing user's marks for the factors and settings that they stand for. Gives the user as they are then. */
export async function liftMarks(
  writing: Writing,
  realm: RealmResource,
  user: User,
  planned: PlannedUser,
): Promise<User> {
  const { transaction, plan, notices } = writing;
  const { carried = [], marks = [] } = planned.factors ?? {};
  const isRuled = plan.settings.secondFactor !== undefined && asksAsMuch(writing, realm);
  const stillDue = planned.fields.secondFactors;
  const lifted = user.secondFactors.filter(
    (mark) => (marks.includes(mark) || (isRuled && RULE_MARKS.includes(mark))) && !stillDue.includes(mark),
  );
  if (lifted.length === 0 || (user.enabled && !planned.fields.enabled)) return user;

  const own = await factorsOf(transaction, user);
  const fitting = Object.values(FACTOR_RULES).flatMap(({ type, max }) =>
    carried.filter(({ credential }) => credential.type === type).slice(0, Math.max(0, max - ofType(own, type).length)),
  );
  // With no factor to take the marks' place, the password alone would let this user in, or let them enrol.
  if (marks.length > 0 && !(await addFactors(writing, user.id, fitting))) return user;
  notices.add('marks_lifted', user.username, lifted.join(', '));
  return transaction.patch(userKind, user.id, { secondFactors: { remove: lifted, add: stillDue } });
}
