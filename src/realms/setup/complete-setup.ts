import type { Algorithm } from '../../config/realm.js';
import { definitionOf } from '../../config/resources/all.js';
import { scheduleRechecksOfChanged } from '../federation/recheck-schedule.js';
import { addKey, algorithmsWithKey, GATEWAY_ALGORITHM, generateKey } from '../keys/signing-keys.js';
import { isDeleting, type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { kindIn, resourceKind, storedSettings } from '../kinds/resources.js';
import { keyKind } from '../kinds/signing-keys.js';
import { plainSettings } from '../resources/realm-settings.js';
import type { Resources } from '../resources/resources.js';
import { addAdminRoles } from './admin-roles.js';
import { admitAwaitingSoon } from './awaited-groups.js';
import { halfDeleted } from './deletion-steps.js';

/**
 * The last step of a transaction that writes resources. It adds what they imply: the admin API's roles, a key for each
 * algorithm in use, the longest life of a token, the rounds in which other systems vouch for their users again, and a new
 * group's members.
 *
 * @param withKey The algorithms that have a key, if the stored keys do not tell.
 */
export async function completeSetup(resources: Resources, withKey?: readonly Algorithm[]): Promise<void> {
  const { transaction, masterKey } = resources;
  const realm = (await transaction.get(realmKind, transaction.realm)) as RealmRecord;
  if (isDeleting(realm)) throw halfDeleted(realm.id);
  if (transaction.hasChanged(realmKind) && plainSettings(realm).keycloakAdminApi) await addAdminRoles(resources);
  const needs = transaction.changes(resourceKind).flatMap(({ id, after }) => {
    const definition = definitionOf(kindIn(id));
    return (after && definition.tokens?.(storedSettings(definition, after))) ?? [];
  });
  needs.push(plainSettings(realm).tokens, { algorithm: GATEWAY_ALGORITHM });

  const present = withKey ?? algorithmsWithKey(await transaction.findStored(keyKind));
  for (const algorithm of new Set(needs.flatMap(({ algorithm }) => algorithm ?? []))) {
    if (present.includes(algorithm)) continue;
    await addKey(transaction, masterKey, await generateKey(realm.id, algorithm), transaction.now);
  }
  const longestAccessTtl = needs.reduce((longest, { accessTtl = 0 }) => Math.max(longest, accessTtl), 0);
  if (longestAccessTtl > realm.longestAccessTtl) await transaction.patch(realmKind, realm.id, { longestAccessTtl });
  await scheduleRechecksOfChanged(resources);
  await admitAwaitingSoon(resources);
}
