/** What every transaction of a realm does as it commits, so that no writer can forget it. */

import type { MasterKey } from '../../crypto/master-key.js';
import { type CommitHook, NO_REALM } from '../../store/realm-store.js';
import type { Transaction } from '../../store/transaction.js';
import type { Audit } from '../audit/audit.js';
import { firstLifeOfEra } from '../kinds/eras.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import type { Realm } from '../realm.js';
import { Resources } from '../resources/resources.js';
import { keepTotals } from '../resources/totals.js';
import { refuseEscalation } from '../roles/escalation.js';

/** Nothing if the realm is deleted, or being deleted. Whatever is written to it then belongs to no later realm. */
async function lifeOfRealm(transaction: Transaction, loaded: Realm | undefined): Promise<number | undefined> {
  if (loaded?.settings.enabled && !transaction.hasChanged(realmKind)) return loaded.life;
  const record = await transaction.get(realmKind, transaction.realm);
  return record && !isDeleting(record) ? transaction.lifeOf(realmKind, transaction.realm) : undefined;
}

/**
 * Notes which realm of this name a transaction's records belong to, and keeps its totals.
 *
 * @param loaded The realm, if this process has it, which saves a login from reading its record.
 */
async function followLives(transaction: Transaction, loaded: Realm | undefined): Promise<void> {
  const life = await lifeOfRealm(transaction, loaded);
  if (life === undefined) return;
  transaction.beginLivesAt(firstLifeOfEra(life));
  await keepTotals(transaction);
}

/** @param loaded Gives a realm only if it is in memory. */
export function realmCommitHook(
  masterKey: MasterKey,
  audit: Audit,
  loaded: (name: string) => Realm | undefined,
): CommitHook {
  return {
    async beforeCommit(transaction: Transaction): Promise<void> {
      const { realm } = transaction;
      if (realm === NO_REALM) return;
      if (transaction.actor?.adminRoles) await refuseEscalation(Resources.of(transaction, masterKey));
      await followLives(transaction, loaded(realm));
      await audit.addEvents(transaction, () => loaded(realm));
    },
    afterCommit: (transaction) => audit.countLogins(transaction),
  };
}
