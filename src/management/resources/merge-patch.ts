/** Turns a JSON merge patch (RFC 7396) of a resource, as the API shows it, into an edit of only the keys that it changes. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { asWritten, isMap, type Written } from '../../config/as-written.js';
import type { Path } from '../../config/faults.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { mapSecrets } from '../../config/resources/paths.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import { BadFields } from '../../telemetry/errors.js';
import { parse } from '../input.js';

type Shape = Record<string, z.ZodType>;

function mapValues<From, To>(all: Record<string, From>, convert: (value: From, key: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(all).map(([key, value]) => [key, convert(value, key)]));
}

export function valueAt(value: unknown, path: Path): unknown {
  const step = (part: unknown, key: PropertyKey): unknown =>
    typeof part === 'object' && part !== null && Object.hasOwn(part, key) ? Reflect.get(part, key) : undefined;
  return path.reduce(step, value);
}

/** In a patch, every key of every map may be left out or be null. */
function patchSchemaOf(schema: z.ZodType): z.ZodType {
  let inner = schema;
  while (inner instanceof z.ZodOptional || inner instanceof z.ZodDefault || inner instanceof z.ZodPrefault) {
    inner = inner.unwrap() as z.ZodType;
  }
  if (inner instanceof z.ZodObject) inner = z.strictObject(mapValues(inner.shape, patchSchemaOf));
  if (inner instanceof z.ZodRecord) inner = z.partialRecord(inner.keyType, patchSchemaOf(inner.valueType as z.ZodType));
  return schema.description ? inner.nullish().describe(schema.description) : inner.nullish();
}

/** A secret is shown as null, so sending that null back keeps it. An empty text removes it instead. */
function withoutUnchanged(patch: unknown, shown: unknown): unknown {
  if (shown === null && patch === '') return null;
  if (!isMap(patch) || !isMap(shown)) return isDeepStrictEqual(patch, shown) ? undefined : patch;
  const changed = Object.entries(mapValues(patch, (value, key) => withoutUnchanged(value, valueAt(shown, [key]))));
  const left = changed.filter(([, value]) => value !== undefined);
  return left.length > 0 ? Object.fromEntries(left) : undefined;
}

function merged(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch ?? undefined;
  const patched = mapValues(patch, (value, key) => merged(valueAt(target, [key]), value));
  const entries = Object.entries({ ...(isMap(target) && target), ...patched });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export class MergePatch {
  /** It checks each value by itself. Whether the values fit together shows only once they are merged. */
  readonly schema: z.ZodObject;
  readonly #shape: Shape;

  /** @param further Keys that the patch may have besides the settings. */
  constructor(
    private readonly definition: AnyDefinition,
    further: Shape = {},
  ) {
    this.#shape = (definition.schema as z.ZodObject).shape;
    this.schema = z.strictObject({ ...further, ...mapValues(this.#shape, patchSchemaOf) });
  }

  /**
   * The part of a body that differs from what the API shows. Only that part is checked, so a reply can be sent back even
   * if an import has left a value in it that the file would refuse.
   */
  changesTo(shown: object, body: unknown): Written {
    const changes = withoutUnchanged(body, shown);
    parse(this.schema, changes);
    return (changes ?? {}) as Written;
  }

  /** Gives nothing if there are no changes. */
  editFor({ settings }: Resource, changes: Written): Written | undefined {
    if (Object.keys(changes).length === 0) return undefined;
    const before = asWritten(this.definition, settings);
    const after = merged(before, changes) as Written;
    this.#requireSecretsAgain(before, after, changes);

    // Of a section only the changed keys count, and of anything else the whole value.
    const ownKeys = mapValues(changes, (change, key) =>
      this.definition.sections?.includes(key) ? ((change ?? before[key] ?? {}) as Written) : undefined,
    );
    const wanted = mapValues(ownKeys, (own, key) =>
      own
        ? merged(
            {},
            mapValues(own, (_, ownKey) => valueAt(after, [key, ownKey])),
          )
        : after[key],
    );
    const checked = parse(z.object(mapValues(changes, (_, key) => this.#shape[key] as z.ZodType)), wanted);
    return mapValues(ownKeys, (own, key) =>
      own ? mapValues(own, (_, ownKey) => valueAt(checked, [key, ownKey]) ?? null) : (checked[key] ?? null),
    );
  }

  /** Otherwise whoever may change an address could have a secret that they don't know sent to a server of their own. */
  #requireSecretsAgain(before: Written, after: Written, changes: Written): void {
    const hasChanged = (at: string): boolean =>
      !isDeepStrictEqual(valueAt(before, at.split('.')), valueAt(after, at.split('.')));
    const faults: { field: string; detail: string }[] = [];
    for (const secret of this.definition.secrets ?? []) {
      const cause = secret.sentTo?.find(hasChanged);
      if (cause === undefined) continue;
      mapSecrets({ secrets: [secret] }, after, (path) => {
        if (valueAt(changes, path) !== undefined) return;
        faults.push({ field: z.core.toDotPath(path), detail: `must be sent again, since ${cause} changes` });
      });
    }
    if (faults.length > 0) throw new BadFields('secret_required', faults);
  }
}
