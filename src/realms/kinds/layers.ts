/** How a resource's layers add up to its settings. */
import { isMap } from '../../config/as-written.js';
import type { AnyDefinition } from '../../config/resources/definition.js';

/** The lowest first. */
export const LAYERS = ['imported', 'declared', 'edited'] as const;

export type LayerName = (typeof LAYERS)[number];
export type Values = Record<string, unknown>;

/** `Object.assign` would take a key named `__proto__` for the prototype. */
function overlay(maps: Values[]): Values {
  return Object.fromEntries(maps.flatMap((map) => Object.entries(map)));
}

function withoutNulls(values: Values): Values {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null && value !== undefined));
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
