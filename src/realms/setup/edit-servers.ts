/** The API's changes to a realm's delegate, identity providers and webhooks. */
import type { MasterKey } from '../../crypto/master-key.js';
import type { Transaction } from '../../store/transaction.js';
import { realmKind, type ServerEdit } from '../kinds/setup.js';
import { type Server, type ServerPart, sealSettings, withServer } from '../sealed-settings.js';
import { requireChangeable, type Setup } from './setup.js';

/** @param server Left out: it is removed. */
export async function setServer(
  transaction: Transaction,
  setup: Setup,
  masterKey: MasterKey,
  part: ServerPart,
  server: Server | undefined,
): Promise<void> {
  requireChangeable(setup, part);
  const [{ id, edited }, place] = [setup.realm, part.join('.')];
  const edit: ServerEdit = {};
  const removals = (edited[place]?.removals ?? 0) + (server ? 0 : 1);
  if (removals > 0) edit.removals = removals;
  if (server) edit.sealed = sealSettings(masterKey, id, withServer({}, part, server), edited[place]?.sealed);
  if (server && 'enabled' in server && !server.enabled) edit.isDisabled = true;
  await transaction.patch(realmKind, id, { edited: { [place]: edit } });
}
