/** Opens a realm that a migration has closed, by deleting the resources whose rows it could not read. */
import { clientResource } from '../../config/resources/client.js';
import type { MasterKey } from '../../crypto/master-key.js';
import { everyPage } from '../../store/queries/page.js';
import type { RealmStore } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import { Failure } from '../../telemetry/errors.js';
import { damagedRowKind } from '../kinds/damaged-rows.js';
import { MIXED, realmKind } from '../kinds/realm-record.js';
import { clientEpochKind, keyIn, kindIn, resourceId, resourceKind } from '../kinds/resources.js';
import { type User, userKind } from '../kinds/users.js';
import { clearAfter } from '../resources/delete.js';
import { nameInKey } from '../resources/resource-keys.js';
import type { Resources } from '../resources/resources.js';
import { raiseClientEpoch, raiseUserEpoch } from '../revocations/epochs.js';
import { editResources, readResources } from './edit.js';
import { deletedBy } from './take-from-users.js';

const USERS_PER_PAGE = 500;
/** A client's epoch was lost with its row. No client has been revoked this often, so every old token is behind. */
const EPOCH_LEAP = 1_000_000;

/** Each list has kinds and names, such as `roles/staff`. */
export interface Reopening {
  /** With what lay below them. */
  deleted: string[];
  /** Those of which another site has sent a whole copy, or the deletion. */
  kept: string[];
}

/** Only a client's row had the id of its account, and no index finds one by its client. So this reads every user. */
async function serviceAccountsIn(store: RealmStore): Promise<User[]> {
  const accounts: User[] = [];
  const pages = everyPage<User>((last) => store.page(userKind, { after: last?.id, limit: USERS_PER_PAGE }));
  for await (const page of pages) accounts.push(...page.filter((user) => user.serviceAccountOf !== undefined));
  return accounts;
}

/** Otherwise the next client of this name would get its tokens, and its service account's roles. */
async function endClient(transaction: Transaction, name: string, accounts: User[]): Promise<void> {
  await transaction.patch(clientEpochKind, name, { epoch: EPOCH_LEAP, isEpochOnly: true });
  await raiseClientEpoch(transaction, name);
  for (const { id } of accounts.filter(({ serviceAccountOf }) => serviceAccountOf === name)) {
    await raiseUserEpoch(transaction, id);
    await transaction.delete(userKind, id, { freesId: true });
  }
}

/** @param ids Of the damaged rows. Each is also the id that its resource would have had. */
async function giveUp(resources: Resources, ids: string[], accounts: User[]): Promise<Reopening> {
  const { transaction } = resources;
  const [lost, kept]: [string[], string[]] = [[], []];
  for (const id of ids) {
    await transaction.delete(damagedRowKind, id, { freesId: true });
    ((await transaction.knows(resourceKind, id)) ? kept : lost).push(id);
  }
  for (const id of lost) {
    await transaction.delete(resourceKind, id);
    if (kindIn(id) === clientResource.kind) await endClient(transaction, keyIn(id), accounts);
    await clearAfter(resources, id, keyIn(id));
  }
  const source = (await transaction.get(realmKind, transaction.realm))?.source;
  // `apply` would skip a realm whose declaration is unchanged, and not make again what it declares.
  if (source?.by === 'file' && source.fingerprint)
    await transaction.patch(realmKind, transaction.realm, { source: { ...source, fingerprint: MIXED } });
  // This tells the gateways that the realm is open.
  await transaction.touch(realmKind, transaction.realm);
  const below = deletedBy(transaction).map((id) => resourceId(kindIn(id), nameInKey(keyIn(id))));
  return { deleted: [...lost, ...below], kept };
}

export async function reopenRealm(store: RealmStore, masterKey: MasterKey, isDryRun: boolean): Promise<Reopening> {
  const { realm } = store;
  const ids = (await store.find(damagedRowKind)).map(({ id }) => id);
  if (ids.length === 0) throw new Failure('conflict', 'realm_not_closed', `No migration has closed ${realm}.`);
  if (ids.some((id) => kindIn(id) === realmKind.table)) {
    const remedy = 'Mend that row in the database from before the upgrade and upgrade again, or delete the realm.';
    throw new Failure(
      'conflict',
      'realm_damaged',
      `The settings of ${realm} are damaged, so it stays closed. ${remedy}`,
    );
  }
  const accounts = ids.some((id) => kindIn(id) === clientResource.kind) ? await serviceAccountsIn(store) : [];
  const run = isDryRun ? readResources : editResources;
  return run({ store, masterKey }, (resources) => giveUp(resources, ids, accounts));
}
