/** What a login still needs, once it is known whose it is. */
import { MINUTE } from '../config/values.js';
import type { Progress } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { hasSecondFactor, needsSecondFactor } from '../realms/sessions/assurance.js';
import { effectiveRoles } from '../realms/users/account.js';
import { ACTIONS, type Action, obstacleToAction } from '../realms/users/actions.js';
import { ON_HOLD } from '../realms/users/checkpoints.js';
import { isFederatedOnly } from '../realms/users/federated-identities.js';

/** How recent a login must be for a sensitive change. */
const FRESH = 10 * MINUTE;

/** `enrol` sets up a first factor of the user's choice, and `replace_factor` one for a lost one. `undo` ends a dispute. */
export type Step = 'second_factor' | 'undo' | Action | 'enrol' | 'replace_factor';

/** What a client, a route or a page asks of a login, beyond what the realm does. */
export interface Demand {
  /** With either, a trusted device is not enough. With `always`, a user who has no factor sets one up. */
  secondFactor?: 'always' | 'ifHeld' | undefined;
  maxAge?: number | undefined;
}

/** What a sensitive change asks for. */
export const FRESH_LOGIN: Demand = { maxAge: FRESH, secondFactor: 'ifHeld' };

/** Whoever finds an unlocked browser may take these. Every other step changes how the account is reached. */
const HARMLESS: Step[] = ['second_factor', 'TERMS_AND_CONDITIONS', 'VERIFY_EMAIL', 'UPDATE_PROFILE'];

/** An action that makes no sense for a user is passed over. A directory keeps its own users' names and passwords. */
function applies(action: string, user: User): boolean {
  if (action === 'VERIFY_EMAIL') return user.email?.verified === false;
  if (action === 'CONFIGURE_RECOVERY_AUTHN_CODES') return user.factors.length > 0;
  return !(user.delegated && action.startsWith('UPDATE_'));
}

/** An action that applies and cannot be taken keeps the user out. */
function isPossible(realm: Realm, action: string): boolean {
  return obstacleToAction(realm, action) === undefined;
}

/** Whether the user may take this action of their own accord. */
export function mayChoose(realm: Realm, user: User, action: Action): boolean {
  const { editProfile, changeEmail } = realm.settings.accounts;
  if (action === 'UPDATE_PASSWORD' && isFederatedOnly(user)) return false;
  const isAllowed = action === 'UPDATE_PROFILE' ? editProfile : action !== 'UPDATE_EMAIL' || changeEmail;
  return isAllowed && applies(action, user) && isPossible(realm, action);
}

function requiredActions(realm: Realm, user: User, { link }: Progress): string[] {
  const all = [...user.requiredActions, ...(realm.settings.accounts.verifyEmail ? ['VERIFY_EMAIL'] : [])];
  const due = all.filter((action) => action !== ON_HOLD && applies(action, user));
  // A login that began with a mailed link has shown the address already. One that is to be replaced may reach nobody.
  return link || due.includes('UPDATE_EMAIL') ? due.filter((action) => action !== 'VERIFY_EMAIL') : due;
}

export function hasImpossibleAction(realm: Realm, user: User, progress: Progress): boolean {
  return requiredActions(realm, user, progress).some((action) => !isPossible(realm, action));
}

/** In the order of asking. The second factor comes first, so that without it nothing about an account can change. */
export function dueSteps(realm: Realm, user: User, progress: Progress, demand: Demand): Step[] {
  const { methods, todo, dispute } = progress;
  if (dispute) return dispute.factors.length > 0 && !methods.includes('mfa') ? ['second_factor', 'undo'] : ['undo'];
  const required = requiredActions(realm, user, progress);
  const actions = ACTIONS.filter(
    (action) => required.includes(action) || (todo.includes(action) && mayChoose(realm, user, action)),
  );
  if (user.factors.length === 0) {
    const isNeeded = demand.secondFactor === 'always' || needsSecondFactor(realm, effectiveRoles(realm, user));
    return isNeeded && !methods.includes('mfa') ? [...actions, 'enrol'] : actions;
  }
  const trustsDevice = demand.secondFactor === undefined && !actions.some(isSensitive);
  const isShown = trustsDevice ? hasSecondFactor(methods) : methods.includes('mfa');
  if (!isShown) return ['second_factor', ...actions];
  return progress.recovery === 'due' ? [...actions, 'replace_factor'] : actions;
}

function isSensitive(step: Step): boolean {
  return !HARMLESS.includes(step);
}

/** Whether the session that a login builds on is too old for the demand, or was for what is due when the login began. */
export function isStale(
  { earlier, startedAt, recovery }: Progress,
  { maxAge = Infinity }: Demand,
  due: Step[],
  now: number,
): boolean {
  // A user who has spent their last recovery code could not sign in anew.
  if (!earlier || recovery) return false;
  return maxAge === 0 || now - earlier.at > maxAge || (due.some(isSensitive) && startedAt - earlier.at > FRESH);
}
