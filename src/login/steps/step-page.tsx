import type { FastifyReply } from 'fastify';
import type { VNode } from 'preact';
import { queryOf } from '../../http/form.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import type { Action } from '../../realms/users/actions.js';
import type { Transaction } from '../../store/transaction.js';
import type { Phrase } from '../../wording/en.js';
import type { Translator } from '../../wording/translator.js';
import { Links, PostButton } from '../controls.js';
import { switchUserUrl } from '../flow.js';
import { type Pending, stepUrl } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';

/** The page of one step. When `submit` gives a phrase, the page is shown again with that as its alert. */
export interface StepPage {
  show(context: RequestContext, pending: Pending, alert?: Phrase): FastifyReply | Promise<FastifyReply>;
  submit(context: RequestContext, pending: Pending): Promise<FastifyReply | Phrase>;
}

/** Which of a step's pages is meant, where it has several. */
export function choiceOf({ request }: RequestContext): string {
  return queryOf(request).get('use') ?? '';
}

/** It names the step, so that a form left open in another tab cannot answer a later one. */
export function pageUrl(context: RequestContext, pending: Pending, use = choiceOf(context)): string {
  return `${stepUrl(context.realm, pending)}&${new URLSearchParams({ step: pending.step ?? '', use })}`;
}

/** Only what users chose to do can be left undone, and not the password after a mailed link. */
export function mayCancel({ step, progress, user }: Pending): boolean {
  return step !== undefined && !progress.link && progress.todo.includes(step) && !user.requiredActions.includes(step);
}

/** The way out of a step. One that must be taken can only be left for another account. */
export function Cancel({
  context,
  pending,
  translator,
}: {
  context: RequestContext;
  pending: Pending;
  translator: Translator;
}): VNode {
  if (!mayCancel(pending))
    return <Links to={[[switchUserUrl(context, pending.flow), translator.say('factor.otherUser')]]} />;
  return (
    <PostButton action={pageUrl(context, pending)} fields={{ cancel: 'true' }} look="quiet">
      {translator.say('common.cancel')}
    </PostButton>
  );
}

/** Strikes actions off both the login's list and the user's. */
export async function finished(transaction: Transaction, progress: Progress, ...actions: Action[]): Promise<Progress> {
  const { id, requiredActions } = (await transaction.get(userKind, progress.userId)) as User;
  const remove = actions.filter((action) => requiredActions.includes(action));
  if (remove.length > 0) await transaction.patch(userKind, id, { requiredActions: { remove } });
  return { ...progress, todo: progress.todo.filter((action) => !actions.includes(action as Action)) };
}
