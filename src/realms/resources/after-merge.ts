/**
 * Each site keeps the rules between resources for its own writes, but two sites' writes together can break one. These
 * steps mend that, in the merge's own transaction. Their writes are weak, so whatever an admin did meanwhile holds.
 */

import { isDeepStrictEqual } from 'node:util';
import { definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { referencesIn } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import { endOfSlice, mapInSlices } from '../../queues/time-slice.js';
import { realmKind } from '../kinds/realm-record.js';
import {
  keyIn,
  kindIn,
  parentIdOf,
  type ResourceName,
  referredIds,
  resourceId,
  resourceKind,
} from '../kinds/resources.js';
import { userKind } from '../kinds/users.js';
import { asDeleted, clearAfter, deleteResource } from './delete.js';
import { asHolder, type Deleted, type Holder, replaceReferences, withoutDeleted } from './holders.js';
import type { AnyRecord } from './open-resource.js';
import { keysOfFile } from './ownership.js';
import { renameBelow } from './rename.js';
import { nameInKey, numberInKey } from './resource-keys.js';
import type { Resources } from './resources.js';
import { HELD_KINDS } from './user-holders.js';
import { writeResource } from './write.js';

/** Of the uid, in the name of a resource that has lost its own. */
const SUFFIX_LENGTH = 8;

async function deletedAmong(resources: Resources, ids: string[]): Promise<Set<string>> {
  const verdicts = await mapInSlices(ids, (id) => resources.isDeleted(id));
  return new Set(ids.filter((_, index) => verdicts[index]));
}

/** For a reference that arrives after its target's deletion. */
export async function dropDeleted(resources: Resources, holder: Holder): Promise<void> {
  const deleted = await deletedAmong(resources, referredIds(holder.definition, holder.record));
  if (deleted.has(parentIdOf(holder.record) ?? ''))
    await deleteResource(resources, ...(await resources.openAny(holder.record)));
  else {
    const gone = await mapInSlices([...deleted], (id) => asDeleted(resources, id));
    await replaceReferences(resources, holder, withoutDeleted([...gone, ...(await deletedNames(resources, holder))]));
  }
}

/** Of the references that are stored as names, those that the API gave to a resource which has been deleted. */
async function deletedNames(resources: Resources, { definition, record }: Holder): Promise<Deleted[]> {
  const named = referencesIn(definition, record.edited?.values).filter(({ reference }) => reference.isOptional);
  const found = await mapInSlices(named, async ({ reference: { to: kind }, name }) =>
    (await resources.isNameDeleted(kind, name)) ? { kind, key: name, name, successor: name, isReplaced: false } : [],
  );
  return found.flat();
}

/** Whether the API's edits have changed in a resource that was declared here already. */
function bringsEdit({ before, after }: { before?: AnyRecord; after?: AnyRecord }): boolean {
  if (!before?.declaredBy || before.declaredBy !== after?.declaredBy) return false;
  return !isDeepStrictEqual([before.edited, before.editedMembers], [after.edited, after.editedMembers]);
}

/** An edit that meets the file's taking over is undone, as it would be had it come first. The API could not undo it. */
async function dropOverruledEdits(resources: Resources, definition: AnyDefinition, key: string): Promise<void> {
  const resource = await resources.findByKey(definition, key);
  const { declared, declaredBy } = resource?.record ?? {};
  // A client that has left the file keeps its declaration, disabled.
  if (!resource || !declaredBy || !declared || declared.values.enabled === false) return;
  const held = await keysOfFile(resources, definition, resource);
  if (held.length === 0) return;
  const overrules = held === 'all' ? [] : held;
  const change = { by: declaredBy, settings: resource.layers.declared, overrules, keepsDeclaration: true } as const;
  await writeResource(resources, definition, definition.name && resource.name, change);
}

async function dropDeletedFromUsers(resources: Resources): Promise<void> {
  const { transaction } = resources;
  const changes = transaction.changes(userKind);
  for (const kind of HELD_KINDS) {
    const added = changes.map(({ id, before, after }) => {
      const had = new Set(before?.[kind]);
      return { id, keys: after?.[kind].filter((key) => !had.has(key)) ?? [] };
    });
    const ids = new Set(added.flatMap(({ keys }) => keys.map((key) => resourceId(kind, key))));
    const deleted = await deletedAmong(resources, [...ids]);
    for (const { id, keys } of added) {
      const remove = keys.filter((key) => deleted.has(resourceId(kind, key)));
      if (remove.length > 0) await transaction.weakly(() => transaction.patch(userKind, id, { [kind]: { remove } }));
    }
  }
}

function setIdentity(
  resources: Resources,
  { kind }: AnyDefinition,
  { id }: AnyRecord,
  identity: ResourceName,
): Promise<AnyRecord> {
  return resources.transaction.weakly(() => resources.patch(kind, keyIn(id), { identity }));
}

async function parentOf({ transaction }: Resources, record: AnyRecord): Promise<AnyRecord | undefined> {
  const id = parentIdOf(record);
  return id === undefined ? undefined : transaction.get(resourceKind, id);
}

/** Two sites may each have moved a group below the other. */
async function circleAbove(resources: Resources, record: AnyRecord): Promise<AnyRecord[]> {
  const line = [record];
  for (const current of line) {
    const parent = await parentOf(resources, current);
    const start = line.findIndex(({ id }) => id === parent?.id);
    if (start >= 0) return line.slice(start);
    if (parent) line.push(parent);
  }
  return [];
}

/** Gives the records whose names it has changed. */
async function followParent(resources: Resources, { definition, record }: Holder): Promise<AnyRecord[]> {
  const circle = await circleAbove(resources, record);
  const [top] = circle.toSorted((first, second) => (first.id < second.id ? -1 : 1));
  if (top) return [await setIdentity(resources, definition, top, { name: top.identity.ownName as string }), record];
  const [{ identity }, parent] = [record, await parentOf(resources, record)];
  const name = parent ? `${parent.identity.name}${definition.parent?.separator}${identity.ownName}` : identity.name;
  if (name !== identity.name) return [await setIdentity(resources, definition, record, { ...identity, name })];
  return renameBelow(resources, definition, record);
}

/**
 * Of two with one name, a declared one keeps it, or else the one that took it last. A site that has yet to hear of a
 * rename or a deletion then takes the name from the very resource that is about to lose it anyway.
 */
async function settleNamesakes(resources: Resources, { definition, record }: Holder): Promise<AnyRecord[]> {
  const namesakes = await resources.namesakes(definition.kind, record.identity.name);
  if (namesakes.length < 2) return [];
  const times = new Map<string, number>();
  for (const { id } of namesakes) times.set(id, await resources.transaction.writtenAt(resourceKind, id, 'identity'));
  const [, ...losers] = namesakes.toSorted(
    (first, second) =>
      (nameInKey(first.id) === nameInKey(second.id) ? numberInKey(second.id) - numberInKey(first.id) : 0) ||
      Number(second.declaredBy !== undefined) - Number(first.declaredBy !== undefined) ||
      (times.get(second.id) ?? 0) - (times.get(first.id) ?? 0) ||
      (first.id < second.id ? -1 : 1),
  );
  const renamed: AnyRecord[] = [];
  for (const loser of losers) {
    const [{ name, parent, ownName }, suffix] = [loser.identity, ` (${loser.uid.slice(0, SUFFIX_LENGTH)})`];
    const identity =
      parent === undefined ? { name: name + suffix } : { name: name + suffix, parent, ownName: ownName + suffix };
    renamed.push(await setIdentity(resources, definition, loser, identity));
  }
  return renamed;
}

async function mendNames(resources: Resources, ids: string[]): Promise<void> {
  const { transaction } = resources;
  // Paths settle before namesakes do, or a group would lose a name that its parent's new name was about to free.
  const [moved, named] = [new Set(ids), new Set(ids)];
  while (moved.size + named.size > 0) {
    const [queue, mend] = moved.size > 0 ? [moved, followParent] : [named, settleNamesakes];
    const [id = ''] = queue;
    queue.delete(id);
    const record = await transaction.get(resourceKind, id);
    const holder = record && asHolder(record);
    for (const changed of holder?.definition.canRename ? await mend(resources, holder) : []) {
      moved.add(changed.id);
      named.add(changed.id);
    }
  }
}

export async function mendResources(resources: Resources): Promise<void> {
  const { transaction } = resources;
  const changes = transaction.changes(resourceKind);
  for (const { id, before, after } of changes) {
    if (!after) await clearAfter(resources, id, before?.identity.name ?? nameInKey(keyIn(id)));
  }
  const settings = transaction.changes(realmKind);
  for (const { id } of changes) {
    await endOfSlice();
    const record = await transaction.get(resourceKind, id);
    if (record) await dropDeleted(resources, asHolder(record));
  }
  for (const { after: record } of settings)
    if (record) await dropDeleted(resources, { definition: settingsResource, record });
  for (const { id } of changes.filter(bringsEdit))
    await dropOverruledEdits(resources, definitionOf(kindIn(id)), keyIn(id));
  for (const { id } of settings.filter(bringsEdit)) await dropOverruledEdits(resources, settingsResource, id);
  await dropDeletedFromUsers(resources);
  const renamed = changes.filter(({ before, after }) => after && !isDeepStrictEqual(before?.identity, after.identity));
  const lengthOf = ({ after }: (typeof changes)[number]): number => after?.identity.name.length ?? 0;
  // Parents come first.
  await mendNames(
    resources,
    renamed.sort((first, second) => lengthOf(first) - lengthOf(second)).map(({ id }) => id),
  );
}
