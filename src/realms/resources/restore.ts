/** Brings back a value that lost a conflict. The realm may have changed since, so it is checked as an edit would be. */
import type { AnyDefinition } from '../../config/resources/definition.js';
import { BadFields, Failure } from '../../telemetry/errors.js';
import { LAYERS } from '../kinds/layers.js';
import type { ResourceName } from '../kinds/resources.js';
import { dropDeleted } from './after-merge.js';
import { checkEdit } from './checks.js';
import { effectsOf } from './effects-by-kind.js';
import type { Resource } from './open-resource.js';
import { requireUndeclared } from './ownership.js';
import { rename, requireMovable } from './rename.js';
import type { ResourcePatch, Resources } from './resources.js';
import { readTotals } from './totals.js';

async function restoreName(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource,
  { name: former, parent: parentKey, ownName }: ResourceName,
): Promise<void> {
  const under = parentKey === undefined ? undefined : definition.parent;
  const parent = under && (await resources.nameOf(under.kind, parentKey as string));
  if (under && parent === undefined)
    throw new Failure('conflict', 'deleted', `What ${former} lay below has been deleted since.`);
  // The parent may have been renamed since.
  const name = under ? `${parent}${under.separator}${ownName}` : former;
  if (name !== before.name) {
    await requireUndeclared(resources, definition, before);
    await requireMovable(resources, definition, before, name);
  }
  await rename(resources, definition, before, { name, parent });
}

async function restoreFields(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource,
  patch: ResourcePatch,
): Promise<void> {
  const record = await resources.patch(definition.kind, before.key, patch);
  if (definition.layering === 'whole' && LAYERS.every((layer) => !record[layer]))
    throw new Failure(
      'conflict',
      'no_settings',
      `That would leave the ${definition.noun} with no settings. Delete it instead.`,
    );
  await dropDeleted(resources, { definition, record });
}

export async function restoreValue(
  resources: Resources,
  definition: AnyDefinition,
  key: string,
  patch: ResourcePatch,
): Promise<void> {
  await readTotals(resources.transaction);
  const current = async (): Promise<Resource> => (await resources.findByKey(definition, key)) as Resource;
  const before = await current();
  try {
    if (patch.identity) await restoreName(resources, definition, before, patch.identity);
    else await restoreFields(resources, definition, before, patch);
    await checkEdit(resources, definition, before, await current());
  } catch (error) {
    // The caller sent no such field. It is the realm's state that stands in the way.
    if (error instanceof BadFields)
      throw new Failure('conflict', 'no_longer_fits', `That value no longer fits. ${error.message}`);
    throw error;
  }
  await effectsOf(definition).afterWrite?.(resources, before, await current());
}
