import { isDeepStrictEqual } from 'node:util';
import { type ClientSettings, clientResource } from '../../config/resources/client.js';
import { userKind } from '../../realms/kinds/users.js';
import { keepsSecrets } from '../../realms/resources/client-effects.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { writeResource } from '../../realms/resources/write.js';
import { raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { Failure } from '../../telemetry/errors.js';
import type { PlannedClient } from '../plan/clients/clients.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import { type WrittenScopes, withoutDeletedScopes, withSharedScopes } from './client-scopes.js';
import { addUser, revokeDisabled, withKeys } from './users.js';
import type { Writing } from './writing.js';

export async function writeClients(writing: Writing, scopes: WrittenScopes): Promise<void> {
  const { transaction, resources, plan, counterparts, added, present } = writing;
  await Promise.all([
    resources.readAhead(
      clientResource.kind,
      plan.clients.map(({ id }) => id),
    ),
    ...plan.serviceAccounts.map(({ id }) => transaction.isTaken(userKind, id)),
  ]);
  const accounts = new Map(plan.serviceAccounts.map((account) => [account.fields.serviceAccountOf, account]));
  for (const client of plan.clients) {
    const { id, base: settings } = client;
    const before = await resources.find(clientResource, id);
    if (before?.layers.imported) {
      present.clients++;
      await fillInSecret(writing, await shareScopes(writing, scopes, before), client);
      continue;
    }
    // The file may have declared another kind of client under this id.
    if (settings.saml && before?.layers.declared && !before.layers.declared.saml) {
      writing.notices.add('client_left_out', id, 'the realm has an OpenID Connect client of this id');
      continue;
    }
    added.clients++;
    const account = accounts.get(id);
    const serviceAccountId =
      account && (await writeServiceAccount(writing, withKeys(writing, account), before?.record.serviceAccountId));
    const translated = counterparts.translate(clientResource, withoutDeletedScopes(writing, scopes, id, settings));
    await writeResource(resources, clientResource, id, {
      by: 'import',
      settings: { ...withSharedScopes(scopes, translated), ...(await readable(resources, client)) },
      uid: counterparts.freeUid(clientResource, id),
      serviceAccountId,
    });
  }
}

/** A client that was stored with copies of its scopes gives up those that equal the realm's. */
async function shareScopes(
  { resources }: Writing,
  scopes: WrittenScopes,
  client: Resource<ClientSettings>,
): Promise<Resource<ClientSettings>> {
  const { imported = {} } = client.layers;
  const settings = withSharedScopes(scopes, imported);
  if (isDeepStrictEqual(settings.baseScopes, imported.baseScopes)) return client;
  return writeResource(resources, clientResource, client.name, { by: 'import', settings });
}

async function readable(resources: Resources, { secret }: PlannedClient): Promise<ClientSettings> {
  return secret !== undefined && (await keepsSecrets(resources)) ? { readableSecret: secret } : {};
}

/**
 * The first import may have come from the admin console, which masks secrets. Or it came before the realm had
 * `keycloakAdminApi`, and so kept only their digests.
 */
async function fillInSecret(
  { resources, added }: Writing,
  { name, settings, layers }: Resource<ClientSettings>,
  planned: PlannedClient,
): Promise<void> {
  const { secretDigest } = planned.base;
  if (!secretDigest || !layers.imported?.confidential || (settings.secretDigest ?? secretDigest) !== secretDigest)
    return;
  const filled = { ...layers.imported, secretDigest, ...(await readable(resources, planned)) };
  if (settings.secretDigest && filled.readableSecret === layers.imported.readableSecret) return;
  await writeResource(resources, clientResource, name, { by: 'import', settings: filled });
  added.secrets++;
}

/** Gives the id of the account, if it is new. One that the config file caused keeps its id, and gains the roles. */
async function writeServiceAccount(
  { transaction, plan }: Writing,
  account: PlannedUser,
  existingId: string | undefined,
): Promise<string | undefined> {
  const { roles, groups, enabled, username } = account.fields;
  if (existingId !== undefined) {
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
