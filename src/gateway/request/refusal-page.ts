import { faultPage, type Onward, type Setting } from '../../http/notice-pages.js';
import type { Page } from '../../http/page.js';
import type { Account } from '../../link/contract.js';
import type { Phrase } from '../../wording/en.js';
import type { Translator } from '../../wording/translator.js';
import type { Credential } from '../authentication/credential.js';
import { LOGIN_PATH, LOGOUT_PATH, withFields } from '../endpoints/own-addresses.js';
import { type Arrival, originOf } from './arrival.js';
import type { ReasonCode, Refusal } from './refusal.js';

/** What the page needs to know of an `Exchange`. */
interface RefusedRequest {
  id: string;
  method: string;
  url: string;
  path: string;
  arrival: Arrival | undefined;
  setting: Setting;
  realm: { name: string } | undefined;
  credential: Credential | undefined;
  account: Account | undefined;
  waitingForm: { state: 'unsent' | 'sent' } | undefined;
}

const CURED_BY_LOGIN: ReasonCode[] = [
  'signed_out',
  'revoked_token',
  'insufficient_user_authentication',
  'login_failed',
  'step_up_failed',
];
const PASSING_STATUSES = [429, 502, 503, 504];
/** The texts of these refusals already say what became of the form. */
const ABOUT_FORMS: ReasonCode[] = ['form_lost', 'too_many_forms'];
const FORM_NOTES: Record<'unsent' | 'sent', Phrase> = { unsent: 'error.formNotSent', sent: 'error.formMaybeSent' };

function waysOn(exchange: RefusedRequest, { code, reason, details }: Refusal, { say }: Translator): Onward[] {
  const { arrival, realm, credential, url, path, method, waitingForm } = exchange;
  // The request was too malformed to tell where it is from.
  if (!arrival) return [];
  const origin = originOf(arrival);
  const home = path === '/' && !waitingForm ? [] : [{ label: say('error.home'), url: `${origin}/` }];
  // A link that retries a POST would open the form's address without the form.
  const isRepeatable = method === 'GET' && !waitingForm;
  if (realm && arrival.isListed) {
    const returnTo = details.returnTo ?? (isRepeatable && !url.startsWith('//') ? url : '/');
    const login = withFields(LOGIN_PATH, { realm: realm.name, returnTo });
    if (CURED_BY_LOGIN.includes(code)) return [{ label: say('signIn.submit'), url: login, keepsFragment: true }];
    if (code === 'missing_role' && credential?.via === 'cookie') {
      // The user's identity provider keeps its session, and would sign the same user straight back in.
      const freshLogin = withFields(LOGIN_PATH, { realm: realm.name, returnTo, prompt: 'login' });
      const logout = withFields(LOGOUT_PATH, { realm: realm.name, returnTo: freshLogin });
      return [{ label: say('factor.otherUser'), url: logout, isPost: true, keepsFragment: true }, ...home];
    }
  }
  const mayPassLater = isRepeatable && PASSING_STATUSES.includes(reason.status);
  return mayPassLater ? [{ label: say('error.retry'), url: origin + url }] : home;
}

/** A refusal as a person sees it: what happened, to whom, and where to go from here. */
export function refusalPage(exchange: RefusedRequest, refusal: Refusal): Page {
  const { setting, account, waitingForm, id } = exchange;
  const { translator } = setting;
  const notes = [
    refusal.code === 'missing_role' && account && translator.say('error.signedInAs', { name: account.username }),
    waitingForm && !ABOUT_FORMS.includes(refusal.code) && translator.say(FORM_NOTES[waitingForm.state]),
  ];
  return faultPage(setting, {
    status: refusal.reason.status,
    detail: refusal.text,
    requestId: id,
    notes: notes.filter((note) => typeof note === 'string'),
    onward: waysOn(exchange, refusal, translator),
  });
}
