/** The two transactions around a realm's users. */

import type { Algorithm } from '../../config/realm.js';
import type { ResourceDefinition } from '../../config/resources/definition.js';
import { groupResource } from '../../config/resources/group.js';
import { roleResource } from '../../config/resources/role.js';
import { addKey, algorithmsWithKey } from '../../realms/keys/signing-keys.js';
import { realmKind } from '../../realms/kinds/realm-record.js';
import { type KeyRecord, keyKind } from '../../realms/kinds/signing-keys.js';
import { writeResource } from '../../realms/resources/write.js';
import { writeClientScopes } from './client-scopes.js';
import { writeClients } from './clients.js';
import type { Counterpart } from './counterparts.js';
import { noteTokenMigration } from './prerequisites.js';
import { isImported, releaseSettings, writeSettings } from './settings.js';
import { writeSources } from './sources.js';
import type { Writing } from './writing.js';
import { type RealmResource, realmIn } from './writing.js';

/** What users refer to, and the settings that restrict them. */
export async function writeRules(writing: Writing, { isDryRun = false } = {}): Promise<void> {
  const { transaction, plan } = writing;
  const isFirst = !isImported(await transaction.get(realmKind, plan.name));
  await writeSettings(writing, isFirst);
  const roles = new Map(plan.roles.map(({ id, identity: _, ...settings }) => [id, settings]));
  const groups = new Map(plan.groups.map(({ id, parent: _, ...settings }) => [id, settings]));
  countHeld(writing, 'roles', roles.keys());
  countHeld(writing, 'groups', groups.keys());
  // Matching them with Ballast's has found any clash, so writing them would tell a dry run nothing more.
  if (isDryRun) return;
  await writeHeld(writing, roleResource, roles, isFirst);
  await writeHeld(writing, groupResource, groups, isFirst);
}

/** Gives the algorithms for which the realm has a key. It writes what lets anyone in. Under Keycloak's keys, for one, the tokens of a disabled user pass until that user is written. */
export async function writeWaysIn(writing: Writing, existingKeys: KeyRecord[]): Promise<Algorithm[]> {
  const before = (await realmIn(writing.resources)) as RealmResource;
  const isFirst = !isImported(before.record);
  const realm = await writeSources(writing, isFirst ? await releaseSettings(writing, before) : before, isFirst);
  noteTokenMigration(writing, realm);
  await writeClients(writing, await writeClientScopes(writing, isFirst));
  return writeKeys(writing, existingKeys, isFirst);
}

function countHeld({ counterparts, added, present }: Writing, kind: 'roles' | 'groups', names: Iterable<string>): void {
  for (const name of names) (counterparts.get(kind, name)?.isPresent ? present : added)[kind]++;
}

/** Roles or groups. @param planned By their names in the export. */
async function writeHeld<Settings>(
  { resources, counterparts }: Writing,
  definition: ResourceDefinition<Settings>,
  planned: ReadonlyMap<string, Partial<Settings>>,
  isFirst: boolean,
): Promise<void> {
  const due = [...planned]
    .map(([name, settings]) => ({
      name,
      settings,
      counterpart: counterparts.get(definition.kind, name) as Counterpart,
    }))
    .filter(({ counterpart }) => isFirst || !counterpart.isPresent);
  await resources.readAhead(
    definition.kind,
    due.map(({ counterpart }) => counterpart.name),
  );
  for (const { name, settings, counterpart } of due) {
    const written = await writeResource(resources, definition, counterpart, {
      by: 'import',
      settings: counterparts.translate(definition, settings),
      uid: counterparts.freeUid(definition, name),
    });
    counterpart.key = written.key;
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
