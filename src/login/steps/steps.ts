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
import { actAs, type RequestContext, requireOwnForm } from '../request-context.js';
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

function cancel(context: RequestContext, pending: Pending): Promise<FastifyReply> {
  const isLeftUndone = pending.flow.action === pending.step && !isConfirmedMeanwhile(context, pending.user);
  const flow = isLeftUndone ? undone(context, pending.flow) : pending.flow;
  return advance(context, { ...pending, flow }, async (_, { progress }) => ({
    ...progress,
    todo: progress.todo.filter((action) => action !== pending.step),
  }));
}

/** The login has expired or ended, or another tab has finished it. Whoever sent a form is told that it did nothing. */
async function startOver(context: RequestContext, flow: Flow): Promise<FastifyReply> {
  if (context.request.method !== 'POST') return leave(context, undone(context, flow));
  const signedIn = await browserSession(context);
  if (!signedIn) return showLoginPage(context, newFlow(context, flow), { alert: 'signIn.expired' });
  const isUndone = (flow.action || flow.disputes) && !isConfirmedMeanwhile(context, signedIn.user);
  return isUndone ? context.reply.redirect(outcomeUrl(context.realm, 'expired'), 303) : leave(context, flow);
}

export async function takeStep(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const [flow, query] = [openFlow(context), queryOf(request)];
  const pending = await findPending(context, realm.store, flow, query.get('id') ?? '');
  if (!pending) return startOver(context, flow);
  addToLog(request, { userId: pending.user.id, step: pending.step });
  actAs(context, pending.user);
  if (pending.step === undefined) return advance(context, pending, async (_, { progress }) => progress);

  const page = PAGES[pending.step];
  if (request.method !== 'POST') return page.show(context, pending);
  requireOwnForm(context);
  if (query.get('step') !== pending.step) return reply.redirect(stepUrl(realm, pending), 303);
  if (formOf(request).has('cancel') && mayCancel(pending)) return cancel(context, pending);
  const outcome = await page.submit(context, pending);
  if (typeof outcome !== 'string') return outcome;
  addToLog(request, { reason: outcome });
  return page.show(context, pending, outcome);
}
