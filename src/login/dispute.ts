/** Where "This was not me" in a notice leads: to a hold on the account, and to a login that may undo the changes. */
import type { FastifyReply } from 'fastify';
import type { Progress } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import { checkEmailLink, type SentEmailLink } from '../realms/mailing/email-links.js';
import type { Realm } from '../realms/realm.js';
import type { Checkpoint } from '../realms/users/checkpoints.js';
import { disputedCheckpoint, putOnHold } from '../realms/users/disputes.js';
import { federatedIdentitiesOf, isFederatedOnly } from '../realms/users/federated-identities.js';
import type { Transaction } from '../store/transaction.js';
import { accountUrl, type Flow, flowUrl, newFlow, PATHS } from './flow.js';
import { proceed, settle } from './pending-login.js';
import type { RequestContext } from './request-context.js';
import { begin } from './sign-in.js';

function disputing(progress: Progress, { factors }: Checkpoint): Progress {
  // A passkey that signed in alone may be the thief's, so an earlier factor is asked for all the same.
  return { ...progress, methods: progress.methods.filter((method) => method !== 'mfa'), dispute: { factors } };
}

/** Whether the login's first proof is one that the account had at the checkpoint, and that another server checked. */
async function isEarlierProof(
  transaction: Transaction,
  user: User,
  { methods, provider }: Progress,
  checkpoint: Checkpoint,
): Promise<boolean> {
  if (methods.includes('pwd')) return user.delegated !== undefined;
  const links = await federatedIdentitiesOf(transaction, user);
  return links.some(({ id, identity }) => identity.alias === provider && checkpoint.identities.includes(id));
}

/**
 * Lets a login to an account that is on hold go on, if it can tell the owner from the thief: by a factor from before the
 * changes, or by the notice's link together with a first proof from before them.
 */
export async function withDispute(
  realm: Realm,
  transaction: Transaction,
  { flow, user, progress }: { flow: Flow; user: User; progress: Progress },
): Promise<Progress> {
  const checkpoint = progress.dispute ? undefined : await disputedCheckpoint(realm, transaction, user);
  if (!checkpoint) return progress;
  const mayGoOn =
    checkpoint.factors.length > 0 ||
    (flow.disputes === checkpoint.id && (await isEarlierProof(transaction, user, progress, checkpoint)));
  return mayGoOn ? disputing(progress, checkpoint) : progress;
}

/** The link is the first proof for a user whose credentials Ballast holds. Any other signs in where they usually do. */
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
