/** Values as Keycloak reads them: it takes `"true"` for true, `"300"` for 300 and 1234 for `"1234"`. */
import { z } from 'zod';
import { isMap } from '../../config/as-written.js';
import { MAX_NAME_LENGTH, name } from '../../config/values.js';

function toText(input: unknown): unknown {
  return typeof input === 'number' || typeof input === 'boolean' ? String(input) : input;
}

export const text = z.preprocess(toText, z.string());

export const identifier = z.preprocess(toText, name);

/** Names something that an `identifier` defines, so it loses its outer spaces too. Unlike one, it may be empty. */
export const reference = z.preprocess(toText, z.string().trim());

export const flag = z
  .preprocess((input) => {
    if (input === '') return undefined;
    return typeof input === 'string' && /^(true|false)$/i.test(input) ? input.toLowerCase() === 'true' : input;
  }, z.boolean().optional())
  .optional();

export const integer = z
  .preprocess((input) => {
    if (input === '') return undefined;
    return typeof input === 'string' && /^-?\d+$/.test(input) ? Number(input) : input;
  }, z.number().transform(Math.trunc).optional())
  .optional();

export function list<Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodArray<Item>> {
  return z.array(item).default([]);
}

type Placed = [path: PropertyKey[], name: unknown];

/**
 * Keycloak tells `staff` from `staff `, but a name in Ballast has no outer spaces. Taking the two for one would give
 * each one's holders what the other grants.
 */
function refuseLookalikes(names: Placed[], context: z.RefinementCtx): void {
  const spellings = new Map<string, string>();
  for (const [path, given] of names) {
    const spelling = toText(given);
    if (typeof spelling !== 'string') continue;
    const first = spellings.get(spelling.trim()) ?? spelling;
    spellings.set(spelling.trim(), first);
    if (first === spelling) continue;
    const [one, other] = [first, spelling].map((text) => JSON.stringify(text.slice(0, MAX_NAME_LENGTH)));
    const message = `${one} and ${other} differ only by outer spaces, which Ballast drops; rename one`;
    context.addIssue({ code: 'custom', path, message });
  }
}

/** A list of things that the export defines, each under its `name`. */
export function definitions<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((input, context) => {
    const items = Array.isArray(input) ? input : [];
    refuseLookalikes(
      items.map((one, index) => [[index, 'name'], one?.name]),
      context,
    );
    return input;
  }, z.array(item));
}

export function map<Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodType<Record<string, z.output<Item>>>> {
  return z
    .preprocess(
      (input, context) => {
        const keys = isMap(input) ? Object.keys(input) : [];
        refuseLookalikes(
          keys.map((key) => [[key], key]),
          context,
        );
        return input;
      },
      z.record(name, item),
    )
    .default({});
}

/** Older versions write one value where newer ones write a list. */
export const texts = z.preprocess((input) => [input].flat().filter((item) => item !== null), z.array(text));

/** Keycloak's maps of settings. It writes an empty text for one that is not set. */
export const settings = z
  .record(z.string(), texts)
  .default({})
  .transform((all): Partial<Record<string, string>> => {
    const firstValues = Object.entries(all).map(([key, [first]]) => [key, first]);
    return Object.fromEntries(firstValues.filter(([, first]) => first));
  });

export function isOn(setting: string | undefined): boolean {
  return setting?.toLowerCase() === 'true';
}

/** Keycloak lets tabs and line breaks into names that Ballast shows on one line. */
export function oneLine(given: string | undefined): string | undefined {
  return (
    given
      ?.slice(0, MAX_NAME_LENGTH)
      .replace(/[\p{Cc}\p{Cs}]+/gu, ' ')
      .trim() || undefined
  );
}

/** Keycloak drops a certificate's PEM labels. */
export function asCertificate(text: string): string {
  const lines = text.replace(/-----[A-Z ]+-----|\s/g, '').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
}

/** JSON inside a string. */
export function embedded<Schema extends z.ZodType>(
  schema: Schema,
): z.ZodOptional<z.ZodType<z.output<Schema> | undefined>> {
  return z
    .preprocess((input, context) => {
      if (typeof input !== 'string') return input;
      try {
        return input === '' ? undefined : JSON.parse(input, (_key, value) => value ?? undefined);
      } catch {
        context.addIssue('must hold valid JSON');
        return z.NEVER;
      }
    }, schema.optional())
    .optional();
}
