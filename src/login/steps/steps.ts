/** The one address at which a browser takes whichever step its login has come to. */
import type { FastifyReply } from 'fastify';
import { addToLog } from '../../http/api-server.js';
import { formOf, queryOf } from '../../http/form.js';
import { outcomeUrl } from '../account/outcome.js';
import { browserSession } from '../cookies.js';
import type { Step } from '../due-steps.js';
import { type Flow, leave, newFlow, openFlow, undone } from '../flow.js';
import { showLoginPage } from '../login-page.js';
import { advance, findPending, type Pending, stepUrl } from '../pending-login.js';
import { actAs, requireOwnForm, type Visit } from '../visit.js';
import { isConfirmedMeanwhile, newEmailPage, verifyEmailPage } from './address.js';
import { enrolPage, replaceFactorPage } from './factor-choice.js';
import { passkeyPage } from './new-passkey.js';
import { passwordPage } from './new-password.js';
import { totpPage } from './new-totp.js';
import { profilePage, termsPage } from './profile.js';
import { recoveryCodesPage } from './recovery-codes.js';
import { secondFactorPage } from './second-factor.js';
import { mayCancel, type StepPage } from './step-page.js';
import { undoPage } from './undo.js';

const PAGES: Record<Step, StepPage> = {
  second_factor: secondFactorPage,
  undo: undoPage,
  TERMS_AND_CONDITIONS: termsPage,
  VERIFY_EMAIL: verifyEmailPage,
  UPDATE_PASSWORD: passwordPage,
  UPDATE_PROFILE: profilePage,
  UPDATE_EMAIL: newEmailPage,
  CONFIGURE_TOTP: totpPage,
  'webauthn-register': passkeyPage,
  'webauthn-register-passwordless': passkeyPage,
  CONFIGURE_RECOVERY_AUTHN_CODES: recoveryCodesPage,
  enrol: enrolPage,
  replace_factor: replaceFactorPage,
};

function cancel(visit: Visit, pending: Pending): Promise<FastifyReply> {
  const isLeftUndone = pending.flow.action === pending.step && !isConfirmedMeanwhile(visit, pending.user);
  const flow = isLeftUndone ? undone(visit, pending.flow) : pending.flow;
  return advance(visit, { ...pending, flow }, async (_, { progress }) => ({
    ...progress,
    todo: progress.todo.filter((action) => action !== pending.step),
  }));
}

/** The login has expired or ended, or another tab has finished it. Whoever sent a form is told that it did nothing. */
async function startOver(visit: Visit, flow: Flow): Promise<FastifyReply> {
  if (visit.request.method !== 'POST') return leave(visit, undone(visit, flow));
  const signedIn = await browserSession(visit);
  if (!signedIn) return showLoginPage(visit, newFlow(visit, flow), { alert: 'signIn.expired' });
  const isUndone = (flow.action || flow.disputes) && !isConfirmedMeanwhile(visit, signedIn.user);
  return isUndone ? visit.reply.redirect(outcomeUrl(visit.realm, 'expired'), 303) : leave(visit, flow);
}

export async function takeStep(visit: Visit): Promise<FastifyReply> {
  const { realm, request, reply } = visit;
  const [flow, query] = [openFlow(visit), queryOf(request)];
  const pending = await findPending(visit, realm.store, flow, query.get('id') ?? '');
  if (!pending) return startOver(visit, flow);
  addToLog(request, { userId: pending.user.id, step: pending.step });
  actAs(visit, pending.user);
  if (pending.step === undefined) return advance(visit, pending, async (_, { progress }) => progress);

  const page = PAGES[pending.step];
  if (request.method !== 'POST') return page.show(visit, pending);
  requireOwnForm(visit);
  if (query.get('step') !== pending.step) return reply.redirect(stepUrl(realm, pending), 303);
  if (formOf(request).has('cancel') && mayCancel(pending)) return cancel(visit, pending);
  const outcome = await page.submit(visit, pending);
  if (typeof outcome !== 'string') return outcome;
  addToLog(request, { reason: outcome });
  return page.show(visit, pending, outcome);
}
