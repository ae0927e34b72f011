/** Where "This was not me" in a notice leads: to a hold on the account, and to a login that may undo the changes. */

import type { FastifyReply } from 'fastify';
import type { User } from '../realms/kinds/users.js';
import { checkEmailLink, type SentEmailLink } from '../realms/mailing/email-links.js';
import { disputedCheckpoint, putOnHold } from '../realms/self-service/disputes.js';
import type { Checkpoint } from '../realms/users/checkpoints.js';
import { isFederatedOnly } from '../realms/users/federated-identities.js';
import { disputing } from './dispute-proof.js';
import { accountUrl, flowUrl, newFlow, PATHS } from './flow.js';
import { proceed, settle } from './pending-login.js';
import type { RequestContext } from './request-context.js';
import { begin } from './sign-in.js';

/**
 * For a user whose credentials Ballast holds, the link is the login's first proof. Other users sign in at their
 * directory or provider.
 */
export async function startDispute(
  context: RequestContext,
  emailLink: SentEmailLink,
): Promise<FastifyReply | undefined> {
  const { realm, reply } = context;
  const flow = newFlow(context, { returnTo: { url: accountUrl(realm, true) }, disputes: emailLink.id });
  const settled = await realm.store.transact(async (transaction) => {
    const checked = await checkEmailLink(realm, transaction, emailLink);
    if (typeof checked === 'string') return undefined;
    const user = await putOnHold(realm, transaction, checked.user as User, emailLink.address);
    const checkpoint = (await disputedCheckpoint(realm, transaction, user)) as Checkpoint;
    const isLocal = checkpoint.password || (checkpoint.factors.length > 0 && !isFederatedOnly(user));
    if (user.delegated || !isLocal) return 'elsewhere';
    const progress = disputing(begin(realm, user, ['link'], { link: { epoch: user.linkEpoch } }), checkpoint);
    return settle(context, transaction, { flow, user, progress });
  });
  if (settled === 'elsewhere') return reply.redirect(flowUrl(realm, PATHS.login, flow), 303);
  return settled && proceed(context, flow, settled);
}
