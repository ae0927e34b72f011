import { isBehind } from '../link/access-token.js';
import { withSecondFactor } from '../realms/credentials/assurance.js';
import { spendTotp, totpRules } from '../realms/credentials/totp.js';
import type { Via } from '../realms/kinds/audit.js';
import type { Progress } from '../realms/kinds/sessions.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Denial } from '../realms/sessions/access.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import type { Transaction } from '../store/transaction.js';
import type { Demand } from './demand.js';
import { guessCode } from './guessing.js';
import { recordingOutage, recordRefusal, undoLogin } from './login-events.js';
import type { Attempt } from './password-verifier.js';
import type { RequestContext } from './request-context.js';
import { admit, begin, checkPassword, type Refused, refused } from './sign-in.js';

type DirectAttempt = Attempt & { code: string | undefined; demand: Demand; via: Via };
/** Adds the protocol's own writes. If it returns a denial, the login is undone. */
type Finish<Result> = (transaction: Transaction, signedIn: SignedIn) => Promise<Result | Denial>;
type Outcome<Result> = { is: 'admitted'; result: Result | Denial; user: User } | Refused;

/**
 * A login in one request, with no page to show: a password, and the code of an authenticator app if the user has
 * one. Any other step that is due refuses it.
 */
export async function signInDirectly<Result extends object>(
  context: RequestContext,
  attempt: DirectAttempt,
  finish: Finish<Result>,
): Promise<Outcome<Result>> {
  const { realm } = context;
  const outcome = await recordingOutage(realm, attempt.via, tryDirectly(context, attempt, finish));
  if (outcome.is === 'refused') await recordRefusal(realm, attempt.via, outcome.refusal, outcome.user);
  else if ('denied' in outcome.result) await recordRefusal(realm, attempt.via, 'not_allowed', outcome.user);
  return outcome;
}

async function tryDirectly<Result extends object>(
  context: RequestContext,
  attempt: DirectAttempt,
  finish: Finish<Result>,
): Promise<Outcome<Result>> {
  const { realm } = context;
  const { code, demand } = attempt;
  const conclude = async (transaction: Transaction, user: User, progress: Progress): Promise<Outcome<Result>> => {
    const admission = await admit(realm, transaction, { user, progress, demand }, attempt);
    if (admission.is === 'admitted') {
      const result = await finish(transaction, admission.signedIn);
      if ('denied' in result) await undoLogin(transaction, admission.signedIn.session.id);
      return { is: 'admitted', result, user };
    }
    if (admission.is === 'refused') return refused(admission.refusal, user);
    const step = admission.is === 'due' ? admission.step : undefined;
    return refused(step?.refusal ?? 'action_required', user);
  };

  const first = await checkPassword(context, attempt, async (transaction, user) => {
    const progress = begin(realm, user, ['pwd']);
    const hasCode = code !== undefined && user.factors.length > 0;
    return hasCode ? ({ is: 'halfway', user, progress, code } as const) : conclude(transaction, user, progress);
  });
  if (first.is !== 'halfway') return first;

  const { progress } = first;
  const second = await guessCode(realm, first.user, totpRules.type, (forgive) =>
    realm.store.transact(async (transaction) => {
      const user = await transaction.get(userKind, progress.userId);
      if (!user || isBehind(progress.epochs.user, user.epoch)) return refused('wrong_password', first.user);
      if (!(await spendTotp(realm, transaction, user, first.code))) return 'wrong';
      await forgive(transaction);
      return conclude(transaction, user, withSecondFactor(progress, 'otp'));
    }),
  );
  return typeof second === 'string'
    ? refused(second === 'wrong' ? 'wrong_code' : 'too_many_codes', first.user)
    : second;
}
