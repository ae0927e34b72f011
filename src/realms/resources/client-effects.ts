/** A client has a secret, a service account and tokens, which must all follow its settings. */
import { CLIENT_DEFAULTS } from '../../config/realm.js';
import { type ClientSettings, clientResource, serviceAccountName } from '../../config/resources/client.js';
import { secretDigest, serviceAccountIdOf } from '../kinds/client-digests.js';
import { realmKind } from '../kinds/realm-record.js';
import { clientEpochKind } from '../kinds/resources.js';
import { userKind } from '../kinds/users.js';
import { raiseClientEpoch, raiseUserEpoch } from '../revocations/epochs.js';
import type { Effects, PendingWrite } from './effects.js';
import type { Edits, Layers, Resource } from './open-resource.js';
import { plainSettings } from './realm-settings.js';
import type { Resources } from './resources.js';

type Client = Resource<ClientSettings>;

/** The time lets sites agree on which of two secrets replaced the other. */
function nextSecretTime({ transaction }: Resources, last: number | undefined): number {
  return Math.max(transaction.now, (last ?? 0) + 1);
}

function declaredWithDigest(
  { resources, name, before }: PendingWrite<ClientSettings>,
  { secret, ...stated }: ClientSettings,
): ClientSettings {
  // If there are both, the digest is from the realm's own declaration and the secret is from its template. The realm's
  // wins.
  const digest =
    stated.secretDigest ?? (secret === undefined ? undefined : secretDigest(resources.transaction.realm, name, secret));
  const last = before?.layers.declared;
  const secretSetAt =
    !last || digest === last.secretDigest ? last?.secretSetAt : nextSecretTime(resources, last.secretSetAt);
  return { ...stated, ...(digest !== undefined && { confidential: true, secretDigest: digest }), secretSetAt };
}

/**
 * Callers of Keycloak's admin API expect to read a secret back. That never holds for a declared one, since a template gives
 * the same secret to the realms of many tenants.
 */
export async function keepsSecrets({ transaction }: Resources): Promise<boolean> {
  const realm = await transaction.get(realmKind, transaction.realm);
  return realm !== undefined && plainSettings(realm).keycloakAdminApi === true;
}

/** Nothing if only the digest is known. A lower layer may still hold a secret that has been replaced since. */
export function readableSecretOf(realm: string, { name, settings }: Client): string | undefined {
  const { readableSecret: secret } = settings;
  return secret !== undefined && secretDigest(realm, name, secret) === settings.secretDigest ? secret : undefined;
}

async function editedWithDigest(
  { resources, name, before }: PendingWrite<ClientSettings>,
  edited: Edits<ClientSettings>,
  secret: string | null,
): Promise<Edits<ClientSettings>> {
  // An operator may use Keycloak's admin API on any realm. That API then states the secret under both keys.
  const isKept = secret !== null && (edited.readableSecret === secret || (await keepsSecrets(resources)));
  return {
    ...edited,
    readableSecret: isKept ? secret : undefined,
    secret: undefined,
    confidential: secret !== null,
    secretDigest: secret && secretDigest(resources.transaction.realm, name, secret),
    secretSetAt: nextSecretTime(resources, before?.settings.secretSetAt),
  };
}

/** The old secret may have leaked, so a `PUT` that still has it does not bring it back. */
function replacedSecret(before: Client | undefined, declared: ClientSettings): Edits<ClientSettings> | undefined {
  const { confidential, secretDigest, readableSecret, secretSetAt } = before?.layers.edited ?? {};
  const isSame = before?.layers.declared && before.layers.declared.secretDigest === declared.secretDigest;
  return isSame && secretDigest ? { confidential, secretDigest, readableSecret, secretSetAt } : undefined;
}

async function adjust(
  pending: PendingWrite<ClientSettings>,
  layers: Layers<ClientSettings>,
): Promise<Layers<ClientSettings>> {
  const { change, before } = pending;
  if (change.by === 'import' || !change.settings) return layers;
  if (change.by === 'api' || change.by === 'scim') {
    const { secret } = change.settings;
    return secret === undefined
      ? layers
      : { ...layers, edited: await editedWithDigest(pending, layers.edited ?? {}, secret) };
  }
  const declared = declaredWithDigest(pending, change.settings as ClientSettings);
  return {
    ...layers,
    declared,
    edited: layers.edited ?? (change.by === 'file' ? undefined : replacedSecret(before, declared)),
  };
}

/** Gives a client that may use `client_credentials` the account that its tokens name. */
async function ensureServiceAccount(resources: Resources, { key, name, settings, record }: Client): Promise<void> {
  const { transaction } = resources;
  if (record.serviceAccountId !== undefined || !settings.grants?.includes('client_credentials')) return;
  const id = serviceAccountIdOf(transaction.realm, name);
  const account = { username: serviceAccountName(name), enabled: true, serviceAccountOf: name };
  await transaction.weakly(() => transaction.patch(userKind, id, { ...account, createdAt: transaction.now }));
  await resources.patch(clientResource.kind, key, { serviceAccountId: id });
}

function isEnabled({ settings }: Client): boolean {
  return settings.enabled ?? CLIENT_DEFAULTS.enabled;
}

async function afterWrite(resources: Resources, before: Client | undefined, after: Client): Promise<void> {
  const { transaction } = resources;
  if (!before) await transaction.patch(clientEpochKind, after.name, { isEpochOnly: true });
  await ensureServiceAccount(resources, after);
  // A client that is imported disabled may have tokens about, from Keycloak.
  const mayHaveTokens = (before && isEnabled(before)) || (after.layers.imported && !before?.layers.imported);
  if (mayHaveTokens && !isEnabled(after)) await raiseClientEpoch(transaction, after.name);
}

/** Ends its tokens, and takes its service account along. */
async function afterDelete({ transaction }: Resources, { name, record }: Client): Promise<void> {
  await raiseClientEpoch(transaction, name);
  // Another site may be making the account just now. The tombstone keeps it from the next client of this name.
  const accountId = record.serviceAccountId ?? serviceAccountIdOf(transaction.realm, name);
  await raiseUserEpoch(transaction, accountId);
  await transaction.delete(userKind, accountId, { freesId: true });
}

export const CLIENT_EFFECTS: Effects<ClientSettings> = { adjust, afterWrite, afterDelete };
