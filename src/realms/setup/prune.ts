/** Deletes the clients, roles and groups that the file once declared and no longer does. */

import { patchEach } from '../../store/patch-each.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Fields, Kind, Patch, View } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { serviceAccountIdOf } from '../clients.js';
import { type ClientRecord, clientKind, groupKind, realmKind, roleKind } from '../kinds/setup.js';
import { userKind } from '../kinds/users.js';
import { dissolveGroupsAt } from '../provisioning/scim-members.js';
import { HOLDERS, type Holder, USERS } from '../references/references.js';
import { raiseClientEpoch } from '../sessions/revocations.js';
import { raiseUserEpoch } from '../sessions/sessions.js';
import { type Applying, declaredRoles } from './apply.js';

const RECORDS_PER_COMMIT = 500;
/** For what has left the file, and stays because it was imported or something lies below it. */
const LEFT_TO_THE_API = { declaredBy: null };

export interface Pruned {
  roles: Set<string>;
  groups: Set<string>;
}

/** An import always writes a role's `includes` and a group's `roles`, even empty ones. The file never does. */
async function importedIds({ store, transaction }: Applying, kind: Kind, field: string): Promise<Set<string>> {
  if (!(await transaction.get(realmKind, store.realm))?.base) return new Set();
  return new Set((await store.find(kind, { containing: `"${field}":` })).map(({ id }) => id));
}

/** Ends its tokens, and takes its service account along. */
export async function removeClient(transaction: Transaction, { id, serviceAccountId }: ClientRecord): Promise<void> {
  await raiseClientEpoch(transaction, id);
  await transaction.release(clientKind, id);
  // Another site may be making the account just now. The tombstone keeps it from the next client of this name.
  const accountId = serviceAccountId ?? serviceAccountIdOf(transaction.realm, id);
  await raiseUserEpoch(transaction, accountId);
  await transaction.release(userKind, accountId);
}

async function pruneClients({ store, transaction, declaration }: Applying): Promise<void> {
  for (const { id } of await store.find(clientKind)) {
    const client = Object.hasOwn(declaration?.clients ?? {}, id) ? undefined : await transaction.get(clientKind, id);
    if (client?.declaredBy !== 'file') continue;
    await (client.base ? transaction.patch(clientKind, id, LEFT_TO_THE_API) : removeClient(transaction, client));
  }
}

async function pruneRoles(applying: Applying): Promise<Set<string>> {
  const { store, transaction, declaration } = applying;
  const [wanted, imported] = [declaredRoles(declaration), await importedIds(applying, roleKind, 'includes')];
  const pruned = new Set<string>();
  for (const { id, declaredBy } of await store.find(roleKind)) {
    if (declaredBy !== 'file' || wanted.has(id)) continue;
    if (imported.has(id)) await transaction.patch(roleKind, id, LEFT_TO_THE_API);
    else pruned.add(id);
  }
  for (const id of pruned) await transaction.release(roleKind, id);
  return pruned;
}

async function pruneGroups(applying: Applying): Promise<Set<string>> {
  const { store, transaction, declaration } = applying;
  const [stored, imported] = [await store.find(groupKind), await importedIds(applying, groupKind, 'roles')];
  const staying = new Set(declaration?.groups.map(({ name }) => name));
  const addParents = async (): Promise<void> => {
    for (const path of staying) {
      const parent = (await transaction.get(groupKind, path))?.parent;
      if (parent !== undefined) staying.add(parent);
    }
  };
  await addParents();
  const left = stored.filter(({ id, declaredBy }) => declaredBy === 'file' && !staying.has(id)).map(({ id }) => id);
  for (const { id, declaredBy } of stored) if (declaredBy !== 'file' || imported.has(id)) staying.add(id);
  await addParents();
  for (const id of left) {
    await (staying.has(id) ? transaction.patch(groupKind, id, LEFT_TO_THE_API) : transaction.release(groupKind, id));
  }
  return new Set(left.filter((id) => !staying.has(id)));
}

export async function prune(applying: Applying): Promise<Pruned> {
  await pruneClients(applying);
  return { roles: await pruneRoles(applying), groups: await pruneGroups(applying) };
}

/** What a declaration states is left to that declaration. */
function patchWithout({ references }: Holder, record: View<Fields>, pruned: Pruned): Patch<Fields> | undefined {
  const changes = references.flatMap((reference) => {
    const { target, field, isDeclared } = reference;
    const gone = reference.names(record).filter((id) => target !== 'clients' && pruned[target].has(id));
    return gone.length > 0 && reference.without && !isDeclared ? [[field, reference.without(record, gone)]] : [];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/** Takes the roles and groups from all who hold them, or they would have them again when the names come back. */
export async function dropHolders(store: RealmStore, pruned: Pruned, progress?: (read: number) => void): Promise<void> {
  if (pruned.roles.size + pruned.groups.size === 0) return;
  await dissolveGroupsAt(store, pruned.groups);
  // No index tells who holds a role, so every record is read.
  for (const holder of HOLDERS) {
    const pace = { recordsPerCommit: RECORDS_PER_COMMIT, progress: holder === USERS ? progress : undefined };
    await patchEach(store, holder.kind, (record) => patchWithout(holder, record, pruned), pace);
  }
}
