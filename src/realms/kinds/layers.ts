/** How a resource's layers add up to its settings. */
import { isMap, withoutNulls } from '../../config/as-written.js';
import type { AnyDefinition } from '../../config/resources/definition.js';

/** The lowest first. */
export const LAYERS = ['imported', 'declared', 'edited'] as const;

export type LayerName = (typeof LAYERS)[number];
export type Values = Record<string, unknown>;

export interface Layer {
  /** Tells a merge whose rules to follow. */
  kind: string;
  /** With keys where the settings have names. */
  values: Values;
  /** The keys that the definition seals. */
  sealed?: string | undefined;
  /** Where a definition seals only a few keys, those that `sealed` has. A query across realms can see these. */
  sealedKeys?: Record<string, true> | undefined;
  /** Those of a `PUT`'s keys that come from its template, such as `tokens.accessTtl`. */
  fromTemplate?: string[] | undefined;
  /** When each key was last set or cleared, in a layer that merges key by key. See `key-times.ts`. */
  keyTimes?: Record<string, number> | undefined;
}

/** `Object.assign` would take a key named `__proto__` for the prototype. */
function overlay(maps: Values[]): Values {
  let all: Values = {};
  for (const map of maps) all = { ...all, ...map };
  return all;
}

/** A `null` takes away what a lower layer states. @param layers The lowest first. */
export function combine(definition: AnyDefinition, layers: (Values | undefined)[], isSuspended = false): Values {
  const { layering, sections = [], members } = definition;
  const present = layers.filter((layer) => layer !== undefined).slice(layering === 'whole' ? -1 : 0);
  const combined = overlay(present);
  for (const key of sections) {
    const maps = present.map((layer) => layer[key]).filter(isMap);
    if (maps.length > 0) combined[key] = withoutNulls(overlay(maps));
  }
  if (members) combined[members] = [...new Set(present.flatMap((layer) => (layer[members] ?? []) as string[]))].sort();
  if (isSuspended) combined.enabled = false;
  return withoutNulls(combined);
}
