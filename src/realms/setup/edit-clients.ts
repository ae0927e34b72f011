/** The API's changes to one client. */
import type { StatedClientSettings } from '../../config/realm.js';
import { ifChanged } from '../../store/records/fields.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { clientOf, secretDigest, statedSettings } from '../clients.js';
import { type ClientEdits, type ClientRecord, clientKind, roleKind } from '../kinds/setup.js';
import { raiseClientEpoch } from '../sessions/revocations.js';
import { removeClient } from './prune.js';
import { requireChangeable, requireRemovable, type Setup } from './setup.js';

export type ClientChanges = Pick<ClientEdits, keyof StatedClientSettings> & { secret?: string | null | undefined };

function editsOf(transaction: Transaction, id: string, { secret, ...settings }: ClientChanges, setAt = 0): ClientEdits {
  if (secret === undefined) return settings;
  return {
    ...settings,
    confidential: secret !== null,
    secretDigest: secret && secretDigest(transaction.realm, id, secret),
    secretSetAt: Math.max(transaction.now, setAt + 1),
  };
}

export async function addClient(
  transaction: Transaction,
  setup: Setup,
  id: string,
  settings: ClientChanges,
): Promise<void> {
  if (setup.clients.has(id)) throw new Failure('conflict', 'client_exists', 'The realm has a client with this id.');
  await transaction.patch(clientKind, id, { edited: editsOf(transaction, id, settings) });
}

/** Disabling is always allowed, and outlasts every declaration. It ends the client's tokens. */
export async function changeClient(
  transaction: Transaction,
  setup: Setup,
  before: ClientRecord,
  { enabled, ...changes }: ClientChanges,
): Promise<void> {
  const { id } = before;
  const suspended = enabled === undefined ? undefined : enabled === false;
  const edits = editsOf(transaction, id, changes, statedSettings(before).secretSetAt);
  if (suspended === false && !clientOf({ ...before, suspended }).enabled) edits.enabled = true;
  const isEdited = Object.keys(edits).length > 0;
  if (isEdited) requireChangeable(setup, ['clients', id]);
  const after = await transaction.patch(clientKind, id, {
    suspended: ifChanged(suspended, before.suspended ?? false),
    edited: isEdited ? ifChanged({ ...before.edited, ...edits }, before.edited) : undefined,
  });
  if (clientOf(before).enabled && !clientOf(after).enabled) await raiseClientEpoch(transaction, id);
}

/** Its own roles go with it. */
export async function deleteClient(transaction: Transaction, setup: Setup, client: ClientRecord): Promise<void> {
  requireRemovable(setup, ['clients', client.id]);
  await removeClient(transaction, client);
  for (const { id, identity } of setup.roles.values()) {
    if (identity.client === client.id) await transaction.release(roleKind, id);
  }
}
