/** The one way to delete a resource. A reference to it means nothing from then on, so what follows only tidies up. */

import { DEFINITIONS } from '../../config/resources/all.js';
import type { AnyDefinition, ResourceDefinition } from '../../config/resources/definition.js';
import { endOfSlice, mapInSlices } from '../../queues/time-slice.js';
import { Failure } from '../../telemetry/errors.js';
import { LAYERS } from '../kinds/layers.js';
import { keyIn, kindIn, membersField, resourceId, resourceKind, TERMS } from '../kinds/resources.js';
import { stillInUse } from './checks.js';
import { effectsOf } from './effects-by-kind.js';
import {
  type Deleted,
  holdersOf,
  referrersOf,
  replaceReferences,
  type Use,
  usesOf,
  withoutDeleted,
} from './holders.js';
import type { Resource } from './open-resource.js';
import { requireUndeclared } from './ownership.js';
import { requireFewBelow } from './rename.js';
import { nameInKey, uidOf } from './resource-keys.js';
import type { Resources } from './resources.js';
import { readTotals } from './totals.js';
import { takeFromUsersSoon } from './user-holders.js';

/**
 * Deletes a resource with its children, and removes every reference to it. It makes no checks: `deleteByApi` has those.
 */
export async function deleteResource(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource,
): Promise<void> {
  await endOfSlice();
  await readTotals(resources.transaction);
  await resources.transaction.delete(resourceKind, resource.record.id);
  await effectsOf(definition).afterDelete?.(resources, resource);
  await clearAfter(resources, resource.record.id, resource.name);
}

/** For a resource that this transaction has deleted, or has heard from another site is deleted. */
export async function clearAfter(resources: Resources, id: string, name: string): Promise<void> {
  for (const child of await resources.childrenOf(id))
    await deleteResource(resources, ...(await resources.openAny(child)));
  const deleted = await asDeleted(resources, id, name);
  for (const holder of await referrersOf(resources, deleted.kind, deleted)) {
    await endOfSlice();
    await replaceReferences(resources, holder, withoutDeleted([deleted]));
  }
  takeFromUsersSoon(resources.transaction, id);
}

/** @param name Left out if this site never had the resource, or no longer knows its last name. */
export async function asDeleted(
  resources: Resources,
  id: string,
  name: string = nameInKey(keyIn(id)),
): Promise<Deleted> {
  const kind = kindIn(id);
  return {
    kind,
    key: keyIn(id),
    name,
    successor: await resources.keyFor(kind, name),
    isReplaced: await resources.has(kind, name),
  };
}

/** The API's deletion, which is refused if the realm would no longer pass the checks that a file does. */
export async function deleteByApi<Settings>(
  resources: Resources,
  typed: ResourceDefinition<Settings>,
  found: Resource<Settings>,
): Promise<void> {
  const [definition, resource] = [typed as AnyDefinition, found as Resource];
  await readTotals(resources.transaction);
  await requireUndeclared(resources, definition, resource);
  const { id } = resource.record;
  const [below] = definition.parent?.kind === definition.kind ? await resources.withTerm(TERMS.childOf(id), 1) : [];
  if (below) {
    throw new Failure(
      'conflict',
      'in_use',
      `The ${definition.noun} ${below.identity.name} lies below it. Delete that first.`,
    );
  }

  const broken = await usesBrokenBy(resources, await withAllBelow(resources, definition, resource));
  if (broken.length > 0) throw stillInUse(broken);
  await deleteResource(resources, definition, resource);
}

/**
 * Deletes as Keycloak does: with all that lies below, and whatever uses them. It is refused if a declaration has one of
 * them or names one, since the next `apply` would undo it or fail.
 */
export async function deleteDespiteUses<Settings>(
  resources: Resources,
  typed: ResourceDefinition<Settings>,
  found: Resource<Settings>,
): Promise<void> {
  const [definition, resource] = [typed as AnyDefinition, found as Resource];
  await readTotals(resources.transaction);
  const fixed = definition.fixedNames?.find(({ name }) => name === resource.name);
  if (fixed)
    throw new Failure('conflict', 'in_use', `The ${definition.noun} ${fixed.name} cannot be deleted: ${fixed.reason}.`);
  if (definition.parent?.kind === definition.kind) await requireFewBelow(resources, definition, resource, 'deleted');
  const going = await withAllBelow(resources, definition, resource);
  await mapInSlices(going, (one) => requireUndeclared(resources, ...one));
  const declared = (await usesBrokenBy(resources, going)).filter(({ isDeclared }) => isDeclared);
  if (declared.length > 0) throw stillInUse(declared);
  await deleteResource(resources, definition, resource);
}

type Going = [AnyDefinition, Resource][];

async function withAllBelow(resources: Resources, definition: AnyDefinition, resource: Resource): Promise<Going> {
  const going: Going = [[definition, resource]];
  // An array's iterator also visits what is added along the way.
  for (const [{ kind }, { record }] of going) {
    if (!DEFINITIONS.some(({ parent }) => parent?.kind === kind)) continue;
    await endOfSlice();
    going.push(...(await mapInSlices(await resources.childrenOf(record.id), (child) => resources.openAny(child))));
  }
  return going;
}

/** Where other resources name those that are going, and need them. */
async function usesBrokenBy(resources: Resources, going: Going): Promise<Use[]> {
  const ids = new Set(going.map(([, { record }]) => record.id));
  const uses = (await mapInSlices(going, (one) => usesOf(resources, ...one))).flat();
  return uses.filter(({ reference, holderId }) => !reference.allowsDeletion && !ids.has(holderId));
}

/**
 * Replaces a resource by a copy under a new key, so that it loses every holder but those that a declaration gives it.
 * Tells whether there are such.
 */
export async function renewResource(resources: Resources, definition: AnyDefinition, name: string): Promise<boolean> {
  const { transaction } = resources;
  const { kind } = definition;
  // Nobody edited the resource, so the copy gets no audit events.
  transaction.isSummarised = true;
  const old = await resources.find(definition, name);
  if (!old) {
    // Another site may be making it just now.
    if (transaction.peers.length > 0)
      await transaction.delete(resourceKind, resourceId(kind, await resources.keyFor(kind, name)));
    return false;
  }
  const { id, identity, imported, declared, edited, declaredBy } = old.record;
  const holders = await holdersOf(resources, id);
  await transaction.delete(resourceKind, id);
  const key = await resources.keyFor(kind, name);
  const uid = await uidOf(transaction, kind, key);
  const members = LAYERS.map(membersField).map((field) => [field, { add: old.record[field] }]);
  await resources.patch(kind, key, {
    identity,
    uid,
    imported,
    declared,
    edited,
    declaredBy,
    ...Object.fromEntries(members),
  });
  let isDeclared = false;
  for (const holder of holders.filter(({ record }) => record.id !== id)) {
    await replaceReferences(resources, holder, ({ reference, name: referred }, layer) => {
      if (resourceId(reference.to, referred) !== id) return referred;
      isDeclared ||= layer === 'declared';
      return layer === 'declared' ? key : undefined;
    });
  }
  takeFromUsersSoon(transaction, id);
  return isDeclared;
}
