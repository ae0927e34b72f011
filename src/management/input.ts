import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { type Fault, validate } from '../config/faults.js';
import { count, isFileKey } from '../config/values.js';
import type { Repeatable } from '../realms/limits/receipts.js';
import { countInPage, type Page } from '../store/queries/page.js';
import { BadFields, type Failure } from '../telemetry/errors.js';

const MAX_REPORTED_FAULTS = 20;
/** A fault names its key, which the caller chose, and goes into the log. */
const MAX_FAULT_LENGTH = 500;

/** Groups nest, two levels of JSON for each. Whatever walks a body may then call itself without overflowing the stack. */
const MAX_BODY_DEPTH = 100;
/** Each key may be a fault, and 80,000 faults would hold the event loop for half a second. */
const MAX_KEYS_IN_MAP = 5000;

/** @param mayBeWide For an operator, who may declare a realm with more clients than that. */
export function requireBounded(body: unknown, mayBeWide: boolean): void {
  const check = (value: unknown, depth: number): void => {
    if (typeof value !== 'object' || value === null) return;
    if (depth === MAX_BODY_DEPTH) throw badInput([{ path: [], message: `must nest at most ${depth} levels deep` }]);
    const items: unknown[] = Array.isArray(value) ? value : Object.values(value);
    if (items.length > MAX_KEYS_IN_MAP && !mayBeWide && !Array.isArray(value)) {
      throw badInput([{ path: [], message: `must have at most ${MAX_KEYS_IN_MAP} keys in a map` }]);
    }
    for (const item of items) check(item, depth + 1);
  };
  check(body, 0);
}

/** A request with no body counts as an empty map, but a body of `null` does not. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const checked = validate(schema, input === undefined ? {} : input);
  if (checked.faults) throw badInput(checked.faults);
  return checked.value;
}

export function badInput(faults: Fault[]): Failure {
  const reported = faults.slice(0, MAX_REPORTED_FAULTS).map(({ path, message }) => ({
    field: z.core.toDotPath(path).slice(0, MAX_FAULT_LENGTH),
    detail: message.slice(0, MAX_FAULT_LENGTH),
  }));
  return new BadFields('invalid_input', reported);
}

export function repeatableOf({ headers, method, url, body }: FastifyRequest): Repeatable | undefined {
  const key = headers['idempotency-key'];
  return typeof key === 'string' && key ? { key, request: JSON.stringify([method, url, body]) } : undefined;
}

export const pageQuery = z.strictObject({
  limit: count(1, 1000).default(100),
  cursor: z
    .base64url('must be the "next" of the page before')
    .transform((cursor) => Buffer.from(cursor, 'base64url').toString())
    .optional(),
});

export const searchQuery = pageQuery.extend({
  search: z.string().max(255).toLowerCase().optional().describe('Part of the id, in any letter case.'),
});

export interface List<Item> {
  items: Item[];
  next: string | null;
  /** The shards that did not answer, whose items are missing. */
  unavailableShards?: string[] | undefined;
}

/** For a name that becomes part of a path. A URL cannot hold these, even percent-encoded. */
export function addressable<Schema extends z.ZodType<string>>(schema: Schema): Schema {
  return schema.refine((name) => !/^\.\.?(\/|$)/.test(name), 'must not be . or ..');
}

/** For the name of something new that the file writes as a key. Otherwise its realm could not be exported. */
export function requireFileKey(field: string, name: string): void {
  if (isFileKey(name)) return;
  const message = 'must not be __proto__, or have a { after a $: the config file cannot have such a key';
  throw badInput([{ path: [field], message }]);
}

/** The keys of a merge patch (RFC 7396): what is left out stays, and `null` clears. */
export function clearable<Shape extends Record<string, z.ZodType>>(
  shape: Shape,
): { [Key in keyof Shape]: z.ZodOptional<z.ZodNullable<Shape[Key]>> } {
  return Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, schema.nullish()])) as never;
}

/** @param found Ask for one more than `limit`, so that a list which ends with a full page has no `next`. */
export function listOf<Item>(
  found: Pick<Page<Item>, 'items' | 'isLast'>,
  limit: number,
  positionOf: (item: Item, index: number) => string,
  unavailable: string[] = [],
): List<Item> {
  const sizeOf = (item: Item): number => Buffer.byteLength(JSON.stringify(item));
  const items = found.items.slice(0, countInPage(found.items.slice(0, limit), sizeOf));
  const last = found.isLast && items.length === found.items.length ? undefined : items.at(-1);
  return {
    items,
    next: last ? Buffer.from(positionOf(last, items.length - 1)).toString('base64url') : null,
    unavailableShards: unavailable.length > 0 ? unavailable : undefined,
  };
}
