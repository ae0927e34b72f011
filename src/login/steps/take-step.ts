/** The one address at which a browser takes whichever step its login has come to. */
import type { FastifyReply } from 'fastify';
import { addToLog } from '../../http/api-server.js';
import { formOf, queryOf } from '../../http/form.js';
import { outcomeWithApp } from '../account/outcome.js';
import { browserSession } from '../cookies.js';
import { appUrlOf, type Flow, leave, newFlow, openFlow, undone } from '../flow.js';
import { showLoginPage } from '../login-page.js';
import { advance, findPending } from '../pending-login.js';
import { actAs, type RequestContext, requireOwnForm } from '../request-context.js';
import { isConfirmedMeanwhile } from './address.js';
import type { Pending } from './step.js';
import { mayCancel, redirectToStep } from './step-page.js';

function cancel(context: RequestContext, pending: Pending): Promise<FastifyReply> {
  const name = pending.step?.name;
  const isLeftUndone = pending.flow.action === name && !isConfirmedMeanwhile(context, pending.user);
  const flow = isLeftUndone ? undone(context, pending.flow, 'cancelled') : pending.flow;
  return advance(context, { ...pending, flow }, async (_, { progress }) => ({
    ...progress,
    todo: progress.todo.filter((action) => action !== name),
  }));
}

/** The login has expired or ended, or another tab has finished it. Whoever sent a form is told that it did nothing. */
async function startOver(context: RequestContext, flow: Flow): Promise<FastifyReply> {
  if (context.request.method !== 'POST') return leave(context, undone(context, flow));
  const signedIn = await browserSession(context);
  if (!signedIn) return showLoginPage(context, newFlow(context, flow), { alert: 'signIn.expired' });
  const isUndone = (flow.action || flow.disputes) && !isConfirmedMeanwhile(context, signedIn.user);
  if (!isUndone) return leave(context, flow);
  return context.reply.redirect(outcomeWithApp(context, 'expired', await appUrlOf(context, flow)), 303);
}

export async function takeStep(context: RequestContext): Promise<FastifyReply> {
  const { realm, request } = context;
  const [flow, query] = [openFlow(context), queryOf(request)];
  const pending = await findPending(context, realm.store, flow, query.get('id') ?? '');
  if (!pending) return startOver(context, flow);
  const { user, step } = pending;
  addToLog(request, { userId: user.id, step: step?.name });
  actAs(context, user);
  if (!step) return advance(context, pending, async (_, { progress }) => progress);

  if (request.method !== 'POST') return step.show(context, pending);
  requireOwnForm(context);
  if (query.get('step') !== step.name) return redirectToStep(context, pending);
  if (formOf(request).has('cancel') && mayCancel(pending)) return cancel(context, pending);
  const outcome = await step.submit(context, pending, (take) => advance(context, pending, take));
  if (typeof outcome !== 'string') return outcome;
  addToLog(request, { reason: outcome });
  return step.show(context, pending, outcome);
}
