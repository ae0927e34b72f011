/** Finds the resources that refer to one, and takes the reference out of them. */
import { isDeepStrictEqual } from 'node:util';
import { definitionOf } from '../../config/resources/all.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { mapReferences, type Named, referencesIn } from '../../config/resources/paths.js';
import { settingsResource } from '../../config/resources/settings.js';
import { changeTo } from '../../store/records/fields.js';
import { LAYERS, type LayerName } from '../kinds/layers.js';
import { keyIn, kindIn, membersField, resourceId, storedSettings, TERMS } from '../kinds/resources.js';
import type { AnyRecord, Resource } from './open-resource.js';
import type { Resources } from './resources.js';

export interface Holder {
  definition: AnyDefinition;
  record: AnyRecord;
}

/** A reference that is in force. Its path begins at the realm, and its name is the target's. */
export interface Use extends Named {
  holderId: string;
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

/** Where one holder's settings name the target. */
export function usesIn({ definition, record }: Holder, { kind }: AnyDefinition, target: Resource): Use[] {
  const place = definition.name ? [definition.kind, record.identity.name] : [];
  return referencesIn(definition, storedSettings(definition, record))
    .filter(
      ({ reference, name }) => reference.to === kind && name === (reference.isOptional ? target.name : target.key),
    )
    .map(({ reference, path }) => ({ reference, name: target.name, path: [...place, ...path], holderId: record.id }));
}

export async function usesOf(resources: Resources, definition: AnyDefinition, target: Resource): Promise<Use[]> {
  const named = (await resources.withTerm(TERMS.naming(definition.kind, target.name))).map(asHolder);
  const holders = [...(await holdersOf(resources, target.record.id)), ...named];
  return holders.flatMap((holder) => usesIn(holder, definition, target));
}

/** Gives the key that takes a reference's place: its own, another, or `undefined` to remove the reference. */
export type Replace = (id: string, layer: LayerName) => string | undefined;

/** Another site may have changed the holder meanwhile, and tidying up must not undo that. */
export async function replaceReferences(
  resources: Resources,
  { definition, record }: Holder,
  replace: Replace,
): Promise<void> {
  const { transaction } = resources;
  const [{ kind, members }, key] = [definition, keyIn(record.id)];
  for (const layer of LAYERS) {
    const convert = ({ reference: { to, isOptional, whenDeleted }, name }: Named): string | undefined =>
      isOptional ? name : (replace(resourceId(to, name), layer) ?? (whenDeleted === 'keep-name' ? name : undefined));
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
