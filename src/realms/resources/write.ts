/** The one way to write a resource. The file, the API, an import and SCIM all come here. */

import type { AnyDefinition, Name, ResourceDefinition } from '../../config/resources/definition.js';
import { mapReferences, referencesIn } from '../../config/resources/paths.js';
import { endOfSlice, mapInSlices } from '../../queues/time-slice.js';
import { changeTo, ifChanged } from '../../store/records/fields.js';
import { Failure } from '../../telemetry/errors.js';
import { withKeyTimes } from '../kinds/key-times.js';
import type { Layer } from '../kinds/layers.js';
import { LAYERS, type LayerName, type Values } from '../kinds/layers.js';
import { membersField, resourceId } from '../kinds/resources.js';
import { checkEdit, requireFewReferences } from './checks.js';
import { effectsOf } from './effects-by-kind.js';
import { type Change, type Edit, isEdit, layersAfter } from './layer-changes.js';
import type { AnyRecord, Layers, Resource } from './open-resource.js';
import { requireChangeable, requireUndeclared } from './ownership.js';
import { identityOf, rename, requireMovable } from './rename.js';
import { uidOf } from './resource-keys.js';
import type { ResourcePatch, Resources } from './resources.js';
import { readTotals } from './totals.js';

/** @param name Left out for a kind of which a realm has one. Makes the resource if the realm has none of that name. */
export async function writeResource<Settings>(
  resources: Resources,
  typed: ResourceDefinition<Settings>,
  name: string | Name | undefined,
  wanted: Change<NoInfer<Settings>>,
): Promise<Resource<Settings>> {
  const definition = typed as AnyDefinition;
  const named =
    typeof name === 'object' ? name : { name: name ?? definition.kind, parent: definition.parentOf?.(name ?? '') };
  await endOfSlice();
  await readTotals(resources.transaction);
  const before = await resources.find(definition, named.name);
  const change = wanted as Change<Values>;
  if (before && isEdit(change)) await requireEditable(resources, definition, before, change);
  if (isEdit(change)) requireFewReferences(definition, before, change.settings);

  const effects = effectsOf(definition);
  const planned = layersAfter(definition, (before?.layers ?? {}) as Layers<Values>, change);
  const layers = (await effects.adjust?.({ resources, name: named.name, before, change }, planned)) ?? planned;
  // A realm's own record is there before its settings are.
  const key = before?.record.uid ? before.key : await create(resources, definition, named, change);
  const patch = bookkeeping(definition, change, before?.record);
  for (const layer of LAYERS) {
    if (layers[layer] === before?.layers[layer] || (layer === 'declared' && 'keepsDeclaration' in change)) continue;
    Object.assign(
      patch,
      await storeLayer(resources, definition, layer, layers[layer] as Values | undefined, before?.record, change),
    );
  }
  let after = await resources.open(definition, await resources.patch(definition.kind, key, patch));

  const moved = isEdit(change) ? placeAfter(definition, after, change) : after;
  if (moved.name !== after.name) after = await move(resources, definition, after, moved, change);
  else if (before && typeof name === 'object' && !definition.parentOf && name.parent !== before.parent) {
    after = await rename(resources, definition, after, name);
  }
  if (isEdit(change)) await checkEdit(resources, definition, before, after);
  if (!effects.afterWrite) return after as Resource<Settings>;
  await effects.afterWrite(resources, before, after);
  return (await resources.findByKey(typed, key)) as Resource<Settings>;
}

function placeAfter({ parentOf }: AnyDefinition, resource: Resource, { name = resource }: Edit<Values>): Name {
  return typeof name === 'object' ? name : { name, parent: parentOf ? parentOf(name) : resource.parent };
}

async function requireEditable(
  resources: Resources,
  definition: AnyDefinition,
  before: Resource,
  edit: Edit<Values>,
): Promise<void> {
  const { settings } = edit;
  if (placeAfter(definition, before, edit).name !== before.name) await requireUndeclared(resources, definition, before);
  if (settings) await requireChangeable(resources, definition, before, settings);
}

/** A parent that a name implies is made with it. A declaration and an import state their own. */
async function makeParent(
  resources: Resources,
  definition: AnyDefinition,
  { parent }: Name,
  change: Change<Values>,
): Promise<void> {
  if (parent === undefined || !definition.parentOf || !isEdit(change) || (await resources.has(definition.kind, parent)))
    return;
  await writeResource(resources, definition, parent, { by: change.by, settings: change.by === 'api' ? {} : undefined });
}

async function create(
  resources: Resources,
  definition: AnyDefinition,
  name: Name,
  change: Change<Values>,
): Promise<string> {
  const { transaction } = resources;
  await makeParent(resources, definition, name, change);
  const key = await resources.keyFor(definition.kind, name.name);
  const identity = await identityOf(resources, definition, name);
  const chosen = isEdit(change) ? change.uid : undefined;
  if (chosen !== undefined && (await resources.findByUid(definition, chosen))) {
    throw new Failure('conflict', 'id_taken', `Another ${definition.noun} has this id.`);
  }
  const uid = chosen ?? (await uidOf(transaction, definition.kind, key));
  // Another site may have made it first, and renamed it since. A file or an import means that very resource, so it
  // yields. An admin may have meant another, so operators get to see a conflict.
  await transaction.weakly(() => resources.patch(definition.kind, key, { identity, uid }));
  if (change.by === 'api') await resources.patch(definition.kind, key, { identity });
  return key;
}

async function move(
  resources: Resources,
  definition: AnyDefinition,
  resource: Resource,
  { name, parent }: Name,
  change: Change<Values>,
): Promise<Resource> {
  await requireMovable(resources, definition, resource, name);
  await makeParent(resources, definition, { name, parent }, change);
  return rename(resources, definition, resource, { name, parent });
}

function bookkeeping(
  { whenUndeclared }: AnyDefinition,
  change: Change<Values>,
  record: AnyRecord | undefined,
): ResourcePatch {
  if (change.by === 'import')
    return { uid: ifChanged(change.uid, record?.uid), serviceAccountId: change.serviceAccountId };
  if (isEdit(change)) return { suspended: ifChanged(change.suspended, record?.suspended ?? false) };
  // What has left the file stays the file's to prune.
  const awaitsPrune = record?.declaredBy === 'file' && whenUndeclared !== 'delete';
  const declaredBy = change.settings ? change.by : awaitsPrune ? 'file' : null;
  return { declaredBy: ifChanged(declaredBy, record?.declaredBy ?? null) };
}

async function withKeys(resources: Resources, definition: AnyDefinition, settings: Values): Promise<Values> {
  const named = referencesIn(definition, settings).filter(({ reference }) => !reference.isOptional);
  const targets = new Map(named.map(({ reference: { to }, name }) => [resourceId(to, name), [to, name] as const]));
  const keys = new Map(
    await mapInSlices([...targets], async ([id, target]) => [id, await resources.keyFor(...target)] as const),
  );
  return mapReferences(definition, settings, ({ reference, name }) =>
    reference.isOptional ? name : keys.get(resourceId(reference.to, name)),
  );
}

/** Writing a value again would compete with another site's change of it, so this patches only what differs. */
async function storeLayer(
  resources: Resources,
  definition: AnyDefinition,
  layer: LayerName,
  settings: Values | undefined,
  record: AnyRecord | undefined,
  change: Change<Values>,
): Promise<ResourcePatch> {
  const { [definition.members ?? '']: members = [], ...values } = settings
    ? await withKeys(resources, definition, settings)
    : {};
  const fromTemplate =
    layer === 'declared' && 'fromTemplate' in change && change.fromTemplate?.length
      ? { fromTemplate: change.fromTemplate }
      : {};
  let stored: Layer | null = settings
    ? { ...resources.seal.seal(definition, values, record?.[layer]), ...fromTemplate }
    : null;
  if (stored && layer === 'edited' && definition.isDeclaredByKey)
    stored = withKeyTimes(stored, record?.edited, resources.transaction.now);
  return {
    [layer]: ifChanged(stored, record?.[layer] ?? null),
    [membersField(layer)]: changeTo(members as string[], record?.[membersField(layer)] ?? []),
  };
}
