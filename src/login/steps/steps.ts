/** What a login may still need once its user is known, and the order in which it is asked for. */
import { ACTIONS, type Action, isAction, obstacleToAction } from '../../realms/users/actions.js';
import { ON_HOLD } from '../../realms/users/checkpoints.js';
import { FRESH_LOGIN } from '../demand.js';
import { newPasskeyStep, newPasswordlessStep } from '../factors/passkey.js';
import { recoveryCodesStep } from '../factors/recovery-codes.js';
import { newTotpStep } from '../factors/totp.js';
import type { ActionStep } from './action-step.js';
import { newEmailStep, verifyEmailStep } from './address.js';
import { enrolStep, replaceFactorStep } from './factor-choice.js';
import { newPasswordStep } from './new-password.js';
import { profileStep, termsStep } from './profile.js';
import { secondFactorStep } from './second-factor.js';
import type { Login, Step } from './step.js';
import { undoStep } from './undo.js';

/**
 * In the order of asking. The second factor comes first, so that without it nothing about an account can change.
 * The compiler demands a step for each required action.
 */
export const STEPS: { [Name in Action]: ActionStep<Name> } & Record<string, Step> = {
  second_factor: secondFactorStep,
  undo: undoStep,
  TERMS_AND_CONDITIONS: termsStep,
  VERIFY_EMAIL: verifyEmailStep,
  UPDATE_PASSWORD: newPasswordStep,
  UPDATE_PROFILE: profileStep,
  UPDATE_EMAIL: newEmailStep,
  CONFIGURE_TOTP: newTotpStep,
  'webauthn-register': newPasskeyStep,
  'webauthn-register-passwordless': newPasswordlessStep,
  CONFIGURE_RECOVERY_AUTHN_CODES: recoveryCodesStep,
  enrol: enrolStep,
  replace_factor: replaceFactorStep,
};

export const ACTION_STEPS: ActionStep[] = ACTIONS.map((action) => STEPS[action]);

const LAST_TO_FIRST = Object.values(STEPS).toReversed();

/** In the order of asking. They are judged from the last to the first, since a step may guard those that follow it. */
export function dueSteps(login: Login): Step[] {
  const due: Step[] = [];
  for (const step of LAST_TO_FIRST) {
    if (login.progress.dispute && !step.isPartOfDispute) continue;
    if (step.isDue(login, due)) due.unshift(step);
  }
  return due;
}

/** An action that is required and cannot be taken keeps the user out. An import may bring one that Ballast lacks. */
export function hasImpossibleAction(login: Login): boolean {
  const { realm, user } = login;
  return (
    user.requiredActions.some((name) => !isAction(name) && name !== ON_HOLD) ||
    ACTION_STEPS.some((step) => step.mustTake(login) && obstacleToAction(realm, step.name) !== undefined)
  );
}

/** Whether the user must sign in anew, because the session that the login builds on is too old. */
export function isStale({ realm, progress, demand }: Login, due: Step[]): boolean {
  const { earlier, startedAt, recovery } = progress;
  // A user who has spent their last recovery code could not sign in anew.
  if (!earlier || recovery) return false;
  const { metAt = Infinity, maxAge: asked = Infinity } = demand;
  const maxAge = asked === 0 && earlier.at >= metAt ? FRESH_LOGIN.maxAge : asked;
  if (maxAge === 0 || realm.store.now - earlier.at > maxAge) return true;
  // The age counts as of the login's start, so that a user can take their time over a page.
  return due.some((step) => !step.isHarmless) && startedAt - earlier.at > FRESH_LOGIN.maxAge;
}
