/** What the steps' pages have in common. */
import type { FastifyReply } from 'fastify';
import type { VNode } from 'preact';
import { queryOf } from '../../http/form.js';
import type { Realm } from '../../realms/realm.js';
import type { Translator } from '../../wording/translator.js';
import { Links, PostButton } from '../controls.js';
import { flowUrl, PATHS, switchUserUrl } from '../flow.js';
import type { RequestContext } from '../request-context.js';
import type { Pending } from './step.js';

function stepUrl(realm: Realm, { flow, id }: Pick<Pending, 'flow' | 'id'>): string {
  return `${flowUrl(realm, PATHS.step, flow)}&id=${id}`;
}

/** Sends the browser to whichever step its login has come to. */
export function redirectToStep({ realm, reply }: RequestContext, login: Pick<Pending, 'flow' | 'id'>): FastifyReply {
  return reply.redirect(stepUrl(realm, login), 303);
}

/** Which of a step's pages is meant, where it has several. */
export function choiceOf({ request }: RequestContext): string {
  return queryOf(request).get('use') ?? '';
}

/** It names the step, so that a form left open in another tab cannot answer a later one. */
export function pageUrl(context: RequestContext, pending: Pending, use = choiceOf(context)): string {
  return `${stepUrl(context.realm, pending)}&${new URLSearchParams({ step: pending.step?.name ?? '', use })}`;
}

/** Users can cancel only a step that they chose. After a mailed link they can cancel none, or the link alone would sign them in. */
export function mayCancel({ step, progress, user }: Pending): boolean {
  return (
    step !== undefined &&
    !progress.link &&
    progress.todo.includes(step.name) &&
    !user.requiredActions.includes(step.name)
  );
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
