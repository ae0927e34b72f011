/** Renames and moves resources. Only what lies below one changes with it, since references hold keys. */

import type { AnyDefinition, Name } from '../../config/resources/definition.js';
import { MAX_NAME_LENGTH } from '../../config/values.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { keyIn, type ResourceName, TERMS } from '../kinds/resources.js';
import type { AnyRecord, Resource } from './open-resource.js';
import type { Resources } from './resources.js';

/** Each gets its new name in the same commit. */
const MAX_MOVED = 2000;

export function nameTaken({ noun }: AnyDefinition): Failure {
  return new Failure('conflict', `${noun.replaceAll(' ', '_')}_exists`, `The realm has a ${noun} of that name.`);
}

export async function identityOf(
  resources: Resources,
  definition: AnyDefinition,
  { name, parent }: Name,
): Promise<ResourceName> {
  if (parent === undefined || !definition.parent) return { name };
  return {
    name,
    parent: await resources.keyFor(definition.parent.kind, parent),
    ownName: name.slice(parent.length + 1),
  };
}

export async function requireFewBelow(
  resources: Resources,
  { noun }: AnyDefinition,
  { record }: Resource,
  what = 'renamed or moved',
): Promise<void> {
  const ids = [record.id];
  // An array's iterator also visits what is added along the way.
  for (const id of ids) {
    await endOfSlice();
    for (const child of await resources.withTerm(TERMS.childOf(id), MAX_MOVED + 1)) ids.push(child.id);
    if (ids.length - 1 <= MAX_MOVED) continue;
    throw new Failure(
      'conflict',
      'too_many_below',
      `A ${noun} with over ${MAX_MOVED} below it cannot be ${what}. Move some of those first.`,
    );
  }
}

export async function requireMovable(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource,
  name: string,
): Promise<void> {
  if (await resources.has(definition.kind, name)) throw nameTaken(definition);
  const fixed = definition.fixedNames?.find((one) => one.name === resource.name);
  if (fixed)
    throw new Failure('conflict', 'in_use', `The ${definition.noun} ${fixed.name} cannot be renamed: ${fixed.reason}.`);
  await requireFewBelow(resources, definition, resource);
  if (definition.parentOf && name.startsWith(resource.name + definition.parent?.separator)) {
    throw new BadFields('invalid_input', [{ field: 'name', detail: `cannot lie below the ${definition.noun} itself` }]);
  }
}

/** Gives each resource below this one the name that now follows for it, and gives those that changed. */
export async function renameBelow(
  resources: Resources,
  definition: AnyDefinition,
  top: AnyRecord,
): Promise<AnyRecord[]> {
  const renamed = [top];
  // An array's iterator also visits what is added along the way.
  for (const { id, identity } of renamed) {
    for (const child of await resources.childrenOf(id)) {
      await endOfSlice();
      const name = `${identity.name}${definition.parent?.separator}${child.identity.ownName}`;
      if (name === child.identity.name) continue;
      // Another site may have renamed or moved the child meanwhile, and that must hold.
      const patch = { identity: { ...child.identity, name } };
      renamed.push(await resources.transaction.weakly(() => resources.patch(definition.kind, keyIn(child.id), patch)));
    }
  }
  return renamed.slice(1);
}

export async function rename(
  resources: Resources,
  definition: AnyDefinition,
  { key, name: oldName }: Resource,
  name: Name,
): Promise<Resource> {
  const record = await resources.patch(definition.kind, key, {
    identity: await identityOf(resources, definition, name),
  });
  for (const { identity } of await renameBelow(resources, definition, record)) {
    if ((await resources.namesakes(definition.kind, identity.name)).length > 1) throw nameTaken(definition);
    // The file and the API could not name it. An import may have made it too long already.
    if (identity.name.length <= MAX_NAME_LENGTH || name.name.length <= oldName.length) continue;
    const detail = `would give a ${definition.noun} below it a name of over ${MAX_NAME_LENGTH} characters`;
    throw new BadFields('invalid_input', [{ field: 'name', detail }]);
  }
  return resources.open(definition, record);
}
