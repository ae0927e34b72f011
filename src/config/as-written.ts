import { describeInput, type JsonSchema } from './json-schema.js';
import type { AnyDefinition } from './resources/definition.js';
import { formatDuration } from './values.js';

export type Written = Record<string, unknown>;

type Described = Pick<AnyDefinition, 'name' | 'section' | 'schema'>;

export function isMap(value: unknown): value is Written {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Without the keys that are `null` or `undefined`. A map that has none is not copied. */
export function withoutNulls(map: Written = {}): Written {
  const isStated = (value: unknown): boolean => value !== null && value !== undefined;
  if (Object.values(map).every(isStated)) return map;
  return Object.fromEntries(Object.entries(map).filter(([, value]) => isStated(value)));
}

function written(value: unknown, node: JsonSchema | undefined): unknown {
  if (typeof value === 'number' && node?.format === 'duration') return formatDuration(value);
  if (!node || !isMap(value)) return value;
  const own = (node.oneOf ?? node.anyOf)?.find(({ properties }) => properties?.type?.const === value.type) ?? node;
  const { properties = {}, additionalProperties: further } = own;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const child = Object.hasOwn(properties, key) ? properties[key] : further;
    return item === undefined || child === false ? [] : [[key, written(item, child === true ? undefined : child)]];
  });
  return Object.fromEntries(entries);
}

const inputs = new Map<Described, JsonSchema | undefined>();

function inputOf({ name, section, schema }: Described): JsonSchema | undefined {
  const node = describeInput(section ?? schema);
  return name && section ? (node.items ?? (node.additionalProperties as JsonSchema)) : node;
}

/** One resource's settings as the file writes them: with durations as text, and without the keys that it does not have. */
export function asWritten(definition: Described, settings: object): Written {
  if (!inputs.has(definition)) inputs.set(definition, inputOf(definition));
  return written(settings, inputs.get(definition)) as Written;
}
