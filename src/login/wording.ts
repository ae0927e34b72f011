import type { Phrase } from '../wording/en.js';
import type { LoginRefusal } from './password-verifier.js';

/** What a person is told, on the page or through an app. */
export const REFUSAL_PHRASE: Record<LoginRefusal, Phrase> = {
  wrong_password: 'refusal.wrongPassword',
  locked_out: 'refusal.wrongPassword',
  throttled: 'common.throttled',
  disabled: 'refusal.disabled',
  on_hold: 'refusal.onHold',
  password_expired: 'refusal.passwordExpired',
  password_needed: 'refusal.passwordNeeded',
  name_taken: 'refusal.nameTaken',
  second_factor_required: 'refusal.secondFactor',
  action_required: 'refusal.action',
  code_required: 'enrol.text',
  wrong_code: 'factor.wrongCode',
  too_many_codes: 'factor.locked',
  wrong_passkey: 'passkey.failed',
};
