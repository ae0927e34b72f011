/** Finds and replaces the parts of a resource's settings that its definition points at. */
import type { Path } from '../faults.js';
import type { Reference, ResourceDefinition } from './definition.js';

/** No resource can have this name, since no name can hold a NUL. See `Reference.whenDeleted`. */
export const NOBODY = '\0nobody';

/** By pattern. Only definitions have patterns, so these are few. */
const stepsOf = new Map<string, string[]>();

/** Gives `undefined` to remove the part. */
type Convert = (part: unknown, path: Path) => unknown;

function mapSteps(value: unknown, [step, ...rest]: string[], path: Path, convert: Convert): unknown {
  if (value === null) return value;
  if (step === undefined) return convert(value, path);
  if (Array.isArray(value)) {
    const items = value.map((item, index) => mapSteps(item, rest, [...path, index], convert));
    return items.filter((item) => item !== undefined);
  }
  if (typeof value !== 'object') return value;
  const mapped: Record<string, unknown> = { ...value };
  for (const key of step === '*' ? Object.keys(value) : [step]) {
    if (!Object.hasOwn(value, key) || mapped[key] === undefined) continue;
    mapped[key] = mapSteps(mapped[key], rest, [...path, key], convert);
    if (mapped[key] !== undefined) continue;
    if (typeof path.at(-1) === 'number') return undefined;
    delete mapped[key];
  }
  return mapped;
}

/** A copy with each part at the pattern converted. An item of a list that loses one of its keys is removed whole. */
export function mapAt<Settings>(settings: Settings, pattern: string, convert: Convert): Settings {
  const steps = stepsOf.get(pattern) ?? pattern.split('.');
  stepsOf.set(pattern, steps);
  // Most settings have few of the parts that their definition points at.
  if (steps[0] !== '*' && (settings as Record<string, unknown> | undefined)?.[steps[0] as string] === undefined)
    return settings;
  return mapSteps(settings, steps, [], convert) as Settings;
}

export interface Named {
  reference: Reference;
  /** A name, or in stored settings a key. */
  name: string;
  path: Path;
}

type Referring = Pick<ResourceDefinition, 'references'>;

/** A copy with each reference converted. @param convert Gives `undefined` for one whose resource is deleted. */
export function mapReferences<Settings>(
  { references = [] }: Referring,
  settings: Settings,
  convert: (named: Named) => string | undefined,
): Settings {
  if (settings === undefined) return settings;
  return references.reduce((current, reference) => {
    const convertOne = (name: string, path: Path): string | undefined =>
      name === NOBODY ? name : convert({ reference, name, path });
    const standIn = reference.whenDeleted === 'nobody' ? NOBODY : undefined;
    return mapAt(current, reference.at, (part, path) => {
      if (!Array.isArray(part)) return convertOne(part as string, path) ?? standIn;
      const left = part.flatMap((name, index) => convertOne(name, [...path, index]) ?? []);
      return standIn && part.length > 0 && left.length === 0 ? [standIn] : left;
    });
  }, settings);
}

export function referencesIn(definition: Referring, settings: unknown): Named[] {
  const found: Named[] = [];
  mapReferences(definition, settings, (named) => {
    found.push(named);
    return named.name;
  });
  return found;
}

/** A copy with what `hide` gives in place of each secret. */
export function mapSecrets<Settings>(
  { secrets = [] }: Pick<ResourceDefinition, 'secrets'>,
  settings: Settings,
  hide: (path: Path) => unknown,
): Settings {
  return secrets.reduce(
    (current, { at, when }) => mapAt(current, at, (part, path) => (!when || when(String(part)) ? hide(path) : part)),
    settings,
  );
}

/** Some servers take a key in the query. */
export function hasQuery(url: string): boolean {
  return url.includes('?');
}
