/** Finds the resources that refer to one, and takes the reference out of them. */
import { isDeepStrictEqual } from 'node:util';
import { DEFINITIONS, definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { mapReferences, type Named, referencesIn } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import { changeTo } from '../../store/records/fields.js';
import { LAYERS, type LayerName } from '../kinds/layers.js';
import { keyIn, kindIn, membersField, resourceId, storedLayer, storedSettings, TERMS } from '../kinds/resources.js';
import type { AnyRecord, Resource } from './open-resource.js';
import type { Resources } from './resources.js';

export interface Holder {
  definition: AnyDefinition;
  record: AnyRecord;
}

/** A reference that is in force. Its path begins at the realm, and its name is the target's. */
export interface Use extends Named {
  holderId: string;
  /** Whether the holder's declaration has it. */
  isDeclared: boolean;
}

export function asHolder(record: AnyRecord): Holder {
  return { definition: definitionOf(kindIn(record.id)), record };
}

/**
 * The resources that the index has under the term. A realm's settings are not in the index, so they are always
 * included.
 */
export async function holdersOf(resources: Resources, term: string): Promise<Holder[]> {
  const settings = await resources.records(settingsResource);
  const own = settings.map((record) => ({ definition: settingsResource as AnyDefinition, record }));
  return [...own, ...(await resources.withTerm(term)).map(asHolder)];
}

/** Those that may refer to a resource, by its key or by its name. */
export async function referrersOf(
  resources: Resources,
  kind: string,
  { key, name }: Pick<Resource, 'key' | 'name'>,
): Promise<Holder[]> {
  const isNamed = DEFINITIONS.some(({ references }) =>
    references?.some(({ to, isOptional }) => isOptional && to === kind),
  );
  const naming = isNamed ? await resources.withTerm(TERMS.naming(kind, name)) : [];
  const holders = [...(await holdersOf(resources, resourceId(kind, key))), ...naming.map(asHolder)];
  return [...new Map(holders.map((holder) => [holder.record.id, holder])).values()];
}

/** Where one holder's settings name the target. */
export function usesIn({ definition, record }: Holder, { kind }: AnyDefinition, target: Resource): Use[] {
  const place = definition.name ? [definition.kind, record.identity.name] : [];
  const settings = storedSettings(definition, record);
  const isOfTarget = ({ reference, name }: Named): boolean =>
    reference.to === kind && name === (reference.isOptional ? target.name : target.key);
  const declared = referencesIn(definition, storedLayer(definition, record, 'declared')).filter(isOfTarget);
  return referencesIn(definition, settings)
    .filter((named) => isOfTarget(named) && !named.reference.isUnused?.(settings as never))
    .map(({ reference, path }) => ({
      reference,
      name: target.name,
      path: [...place, ...path],
      holderId: record.id,
      isDeclared: declared.some((named) => named.reference === reference),
    }));
}

export async function usesOf(resources: Resources, definition: AnyDefinition, target: Resource): Promise<Use[]> {
  const holders = await referrersOf(resources, definition.kind, target);
  return holders.flatMap((holder) => usesIn(holder, definition, target));
}

/** Gives what takes a stored reference's place: the same, another, or `undefined` to remove the reference. */
export type Replace = (named: Named, layer: LayerName) => string | undefined;

/** A deleted resource, as far as references to it need. */
export interface Deleted {
  kind: string;
  key: string;
  name: string;
  /** The key of whatever has its name next. */
  successor: string;
  /** Whether that one exists already. */
  isReplaced: boolean;
}

export function withoutDeleted(all: Deleted[]): Replace {
  const byKey = new Map(all.map((one) => [resourceId(one.kind, one.key), one]));
  const names = new Set(all.flatMap(({ kind, name, isReplaced }) => (isReplaced ? [] : resourceId(kind, name))));
  return ({ reference: { to, isOptional, whenDeleted }, name }, layer) => {
    // Without its resource such a name would be open to everyone. A declaration that keeps it says so on purpose.
    if (isOptional) return layer !== 'declared' && names.has(resourceId(to, name)) ? undefined : name;
    const deleted = byKey.get(resourceId(to, name));
    if (!deleted) return name;
    return whenDeleted === 'keep-name' ? deleted.successor : undefined;
  };
}

/** Another site may have changed the holder meanwhile, and tidying up must not undo that. */
export async function replaceReferences(
  resources: Resources,
  { definition, record }: Holder,
  replace: Replace,
): Promise<void> {
  const { transaction } = resources;
  const [{ kind, members }, key] = [definition, keyIn(record.id)];
  for (const layer of LAYERS) {
    const convert = (named: Named): string | undefined => replace(named, layer);
    const [stored, listed] = [record[layer], record[membersField(layer)]];
    const values = mapReferences(definition, stored?.values, convert);
    // The write is backdated, and not weak. A layer also holds keys such as `enabled: false`, and a weak write would
    // lose those to another site's write without a conflict.
    if (stored && values && !isDeepStrictEqual(values, stored.values)) {
      await transaction.backdated(() => resources.patch(kind, key, { [layer]: { ...stored, values } }));
    }
    const wanted = members ? (mapReferences(definition, { [members]: listed }, convert)[members] as string[]) : listed;
    const change = changeTo(wanted, listed);
    if (change) await transaction.weakly(() => resources.patch(kind, key, { [membersField(layer)]: change }));
  }
}
