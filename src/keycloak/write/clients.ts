import { clientOf } from '../../realms/clients.js';
import { type ClientRecord, clientKind } from '../../realms/kinds/setup.js';
import { userKind } from '../../realms/kinds/users.js';
import { raiseClientEpoch } from '../../realms/sessions/revocations.js';
import { raiseUserEpoch } from '../../realms/sessions/sessions.js';
import { Failure } from '../../telemetry/errors.js';
import type { PlannedClient } from '../plan/clients/clients.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import { addUser, revokeDisabled } from './users.js';
import type { Writing } from './writing.js';

/** Gives the records of the clients that got their imported settings now. */
export async function writeClients(writing: Writing): Promise<ClientRecord[]> {
  const { transaction, plan, added, present } = writing;
  const written: ClientRecord[] = [];
  await Promise.all([
    ...plan.clients.map(({ id }) => transaction.isTaken(clientKind, id)),
    ...plan.serviceAccounts.map(({ id }) => transaction.isTaken(userKind, id)),
  ]);
  for (const client of plan.clients) {
    const { id, base } = client;
    const before = await transaction.get(clientKind, id);
    if (before ? before.base : await transaction.isTaken(clientKind, id)) {
      present.clients++;
      if (before) await fillInSecret(writing, before, client);
      continue;
    }
    // The file may have declared another kind of client under this id.
    if (base.saml && before?.declared && !before.declared.saml) {
      writing.notices.add('client_left_out', id, 'the realm has an OpenID Connect client of this id');
      continue;
    }
    added.clients++;
    const account = plan.serviceAccounts.find(({ fields }) => fields.serviceAccountOf === id);
    const serviceAccountId = account && (await writeServiceAccount(writing, account, before?.serviceAccountId));
    const after = await transaction.patch(clientKind, id, { base, serviceAccountId });
    written.push(after);
    // It may have tokens about, from Keycloak or from the config file's client of this name.
    if (!clientOf(after).enabled) await raiseClientEpoch(transaction, id);
  }
  return written;
}

/** The first import may have come from the admin console, which masks secrets. */
async function fillInSecret(
  { transaction, added }: Writing,
  record: ClientRecord,
  planned: PlannedClient,
): Promise<void> {
  const { secretDigest } = planned.base;
  if (!secretDigest || !record.base?.confidential || clientOf(record).secretDigest) return;
  await transaction.patch(clientKind, record.id, { base: { ...record.base, secretDigest } });
  added.secrets++;
}

/** Gives the id of the account, if it is new. One that the config file caused keeps its id, and gains the roles. */
async function writeServiceAccount(
  { transaction, plan, notices }: Writing,
  account: PlannedUser,
  existingId: string | undefined,
): Promise<string | undefined> {
  const { roles, groups, enabled, serviceAccountOf, username } = account.fields;
  if (existingId !== undefined) {
    if (existingId !== account.id) notices.add('service_account', serviceAccountOf);
    await transaction.patch(userKind, existingId, { roles: { add: roles }, groups: { add: groups } });
    if (!enabled) {
      await transaction.patch(userKind, existingId, { enabled });
      await raiseUserEpoch(transaction, existingId);
    }
    return undefined;
  }
  if (plan.roster.has(account.id) || (await transaction.isTaken(userKind, account.id))) {
    const message = `The service account ${username} has the id of another user.`;
    throw new Failure('conflict', 'id_taken', message);
  }
  await addUser(transaction, account);
  await revokeDisabled(transaction, [account]);
  return account.id;
}
