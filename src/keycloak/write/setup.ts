/** The two transactions around a realm's users. */

import type { Algorithm } from '../../config/realm.js';
import { DEFINITIONS } from '../../config/resources/all.js';
import { groupResource } from '../../config/resources/group.js';
import { roleResource } from '../../config/resources/role.js';
import { type KeyRecord, keyKind, realmKind } from '../../realms/kinds/setup.js';
import { writeResource } from '../../realms/resources/write.js';
import { addKey, algorithmsWithKey } from '../../realms/tokens/keys.js';
import { Failure } from '../../telemetry/errors.js';
import { writeClients } from './clients.js';
import { noteTokenMigration } from './prerequisites.js';
import { isImported, releaseSettings, writeSettings } from './settings.js';
import { writeSources } from './sources.js';
import type { Writing } from './writing.js';
import { type RealmResource, realmIn } from './writing.js';

/** One read for each kind, in place of one for each name. */
async function loadResources({ resources }: Writing): Promise<void> {
  await Promise.all(DEFINITIONS.map((definition) => resources.records(definition)));
}

/** What users refer to, and the settings that restrict them. */
export async function writeRules(writing: Writing): Promise<void> {
  const isFirst = !isImported(await writing.transaction.get(realmKind, writing.plan.name));
  await loadResources(writing);
  await writeSettings(writing, isFirst);
  await writeRoles(writing, isFirst);
  await writeGroups(writing, isFirst);
}

/** Gives the algorithms for which the realm has a key. It writes what lets anyone in. Under Keycloak's keys, for one, the tokens of a disabled user pass until that user is written. */
export async function writeWaysIn(writing: Writing, existingKeys: KeyRecord[]): Promise<Algorithm[]> {
  await loadResources(writing);
  const before = (await realmIn(writing.resources)) as RealmResource;
  const isFirst = !isImported(before.record);
  const realm = await writeSources(writing, isFirst ? await releaseSettings(writing, before) : before);
  noteTokenMigration(writing, realm);
  await writeClients(writing);
  return writeKeys(writing, existingKeys, isFirst);
}

async function writeRoles({ resources, plan, added, present }: Writing, isFirst: boolean): Promise<void> {
  await Promise.all(plan.roles.map(({ id }) => resources.keyFor(roleResource.kind, id)));
  for (const {
    id: name,
    identity: { client: parent },
    includes,
  } of plan.roles) {
    const current = await resources.find(roleResource, name);
    if (current && current.parent !== parent) {
      throw new Failure('conflict', 'role_clash', `"${name}" names one role in the export and another in Ballast.`);
    }
    (current ? present : added).roles++;
    if (isFirst || !current)
      await writeResource(resources, roleResource, { name, parent }, { by: 'import', settings: { includes } });
  }
}

async function writeGroups({ resources, plan, added, present }: Writing, isFirst: boolean): Promise<void> {
  await Promise.all(plan.groups.map(({ id }) => resources.keyFor(groupResource.kind, id)));
  for (const { id: name, parent, ...settings } of plan.groups) {
    const isThere = await resources.has(groupResource.kind, name);
    (isThere ? present : added).groups++;
    if (isFirst || !isThere)
      await writeResource(resources, groupResource, { name, parent }, { by: 'import', settings });
  }
}

/** Gives the algorithms for which the realm has a key. Only the first import adds keys, so none undoes a rotation. */
async function writeKeys(writing: Writing, existing: KeyRecord[], isFirst: boolean): Promise<Algorithm[]> {
  const { transaction, plan, masterKey, added, present, notices } = writing;
  const algorithms = algorithmsWithKey(existing);
  for (const [rank, key] of plan.keys.entries()) {
    if (await transaction.isTaken(keyKind, key.kid)) {
      present.keys++;
    } else if (isFirst) {
      // The key that started last is the one that signs.
      await addKey(transaction, masterKey, key, transaction.now - rank, key.certificate);
      if (key.certificate) notices.add('certificate_kept', key.kid);
      algorithms.push(key.algorithm);
      added.keys++;
    } else {
      notices.add('signing_key', key.kid, 'only the first import of a realm adds keys');
    }
  }
  return algorithms;
}
