/** The two transactions around a realm's users. */
import type { Algorithm } from '../../config/realm.js';
import {
  type ClientRecord,
  groupKind,
  type KeyRecord,
  keyKind,
  type RealmRecord,
  realmKind,
  roleKind,
} from '../../realms/kinds/setup.js';
import { addKey, algorithmsWithKey } from '../../realms/tokens/keys.js';
import { Failure } from '../../telemetry/errors.js';
import { writeClients } from './clients.js';
import { noteTokenMigration } from './prerequisites.js';
import { isImported, releaseSettings, writeSettings } from './settings.js';
import { writeSources } from './sources.js';
import type { Writing } from './writing.js';

export interface WrittenSetup {
  realm: RealmRecord;
  clients: ClientRecord[];
  algorithms: Algorithm[];
}

/** What users refer to, and the settings that restrict them. */
export async function writeRules(writing: Writing): Promise<void> {
  const isFirst = !isImported(await writing.transaction.get(realmKind, writing.plan.name));
  await writeSettings(writing, isFirst);
  await writeRoles(writing, isFirst);
  await writeGroups(writing, isFirst);
}

/** What lets anyone in. Under Keycloak's keys, for one, the tokens of a disabled user pass until that user is written. */
export async function writeWaysIn(writing: Writing, existingKeys: KeyRecord[]): Promise<WrittenSetup> {
  const before = (await writing.transaction.get(realmKind, writing.plan.name)) as RealmRecord;
  const isFirst = !isImported(before);
  const realm = await writeSources(writing, isFirst ? await releaseSettings(writing, before) : before);
  noteTokenMigration(writing, realm);
  const clients = await writeClients(writing);
  return { realm, clients, algorithms: await writeKeys(writing, existingKeys, isFirst) };
}

async function writeRoles({ transaction, plan, added, present }: Writing, isFirst: boolean): Promise<void> {
  await Promise.all(plan.roles.map(({ id }) => transaction.isTaken(roleKind, id)));
  for (const { id, identity, includes } of plan.roles) {
    const current = await transaction.get(roleKind, id);
    if (current && current.identity.client !== identity.client) {
      throw new Failure('conflict', 'role_clash', `"${id}" names one role in the export and another in Ballast.`);
    }
    const isTaken = await transaction.isTaken(roleKind, id);
    (isTaken ? present : added).roles++;
    if (isFirst || !isTaken) await transaction.patch(roleKind, id, { identity, includes: { add: includes } });
  }
}

async function writeGroups({ transaction, plan, added, present }: Writing, isFirst: boolean): Promise<void> {
  await Promise.all(plan.groups.map(({ id }) => transaction.isTaken(groupKind, id)));
  for (const { id, parent, roles, attributes } of plan.groups) {
    const isTaken = await transaction.isTaken(groupKind, id);
    (isTaken ? present : added).groups++;
    if (isFirst || !isTaken) await transaction.patch(groupKind, id, { parent, roles: { add: roles }, attributes });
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
