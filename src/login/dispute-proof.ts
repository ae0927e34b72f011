import type { Progress } from '../realms/kinds/sessions.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { disputedCheckpoint } from '../realms/self-service/disputes.js';
import type { Checkpoint } from '../realms/users/checkpoints.js';
import { federatedIdentitiesOf } from '../realms/users/federated-identities.js';
import type { Transaction } from '../store/transaction.js';
import type { Flow } from './flow.js';

export function disputing(progress: Progress, { factors }: Checkpoint): Progress {
  // A passkey that signed in alone may be the thief's. So `mfa` is dropped, and a factor from before the changes is
  // asked for.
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
  const identities = await federatedIdentitiesOf(transaction, user);
  return identities.some(({ id, identity }) => identity.alias === provider && checkpoint.identities.includes(id));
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
