import { identityKind } from '../../realms/kinds/users.js';
import { addFederatedIdentity, federatedIdentityId } from '../../realms/users/federated-identities.js';
import { Failure } from '../../telemetry/errors.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import type { Writing } from './writing.js';

/** A link that the user lost in Ballast stays lost. */
export async function writeFederatedIdentities(writing: Writing, user: PlannedUser, isNewUser: boolean): Promise<void> {
  const { transaction, notices, added } = writing;
  for (const { given, ...identity } of user.links ?? []) {
    const id = federatedIdentityId(identity.alias, identity.subject);
    const isNew = !(await transaction.get(identityKind, id));
    if (isNew && !isNewUser && (await transaction.knows(identityKind, id))) continue;
    try {
      await addFederatedIdentity(transaction, { ...identity, userId: user.id });
    } catch (error) {
      if (!(error instanceof Failure) || error.kind !== 'conflict') throw error;
      notices.add('link_left_out', user.fields.username, error.message);
      continue;
    }
    if (!isNew) continue;
    if (Object.values(given).some((names) => names.length > 0)) await transaction.patch(identityKind, id, { given });
    added.links++;
  }
}
