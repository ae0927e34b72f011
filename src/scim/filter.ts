/** Filters (RFC 7644, section 3.4.2.2), with each path resolved to the attributes along it. */
import { LRUCache } from 'lru-cache';
import { type Compare, type Filter as Parsed, parse } from 'scim2-parse-filter';
import { normalizeName } from '../config/user.js';
import { BadRequest } from './errors.js';
import { type Attribute, attributeNamed, chainIn } from './schemas.js';
import { booleanIn, type Complex, listOf } from './values.js';

const MAX_LENGTH = 2048;
const MAX_DEPTH = 8;
const QUOTED = /"(?:[^"\\]|\\.)*"/g;

export interface Comparison {
  op: Compare['op'];
  chain: Attribute[];
  value: Compare['compValue'];
}

export type Filter =
  | Comparison
  | { op: 'pr'; chain: Attribute[] }
  | { op: '[]'; chain: Attribute[]; filter: Filter }
  | { op: 'not'; filter: Filter }
  | { op: 'and'; filters: Filter[] }
  | { op: 'or'; filters: Filter[] };

type Resolve = (path: string) => Attribute[] | undefined;

function refuse(message: string): never {
  throw new BadRequest('invalidFilter', message);
}

function depthOf(outline: string): number {
  let [depth, deepest] = [0, 0];
  for (const character of outline) {
    if ('(['.includes(character)) deepest = Math.max(deepest, ++depth);
    else if (')]'.includes(character)) depth--;
  }
  return deepest;
}

/**
 * The library misreads escapes, as in `"CORP\\ada"`, and can take exponential time over a string that never ends.
 * So each string is replaced by its index before parsing, and put back afterwards.
 */
function parseOutline(text: string): { parsed: Parsed; strings: string[] } {
  if (text.length > MAX_LENGTH) refuse(`A filter has at most ${MAX_LENGTH} characters.`);
  const bare = text.replace(QUOTED, ' ');
  if (bare.includes('"')) refuse('A string in the filter does not end.');
  if (depthOf(bare) > MAX_DEPTH) refuse(`A filter has at most ${MAX_DEPTH} levels of brackets.`);
  try {
    const strings: string[] = [];
    return { parsed: parse(text.replace(QUOTED, (quoted) => `"${strings.push(JSON.parse(quoted)) - 1}"`)), strings };
  } catch {
    return refuse('The filter cannot be read.');
  }
}

function resolved(parsed: Parsed, strings: string[], resolve: Resolve): Filter {
  if ('filters' in parsed) {
    return { op: parsed.op, filters: parsed.filters.map((part) => resolved(part, strings, resolve)) };
  }
  if (parsed.op === 'not') return { op: 'not', filter: resolved(parsed.filter, strings, resolve) };
  const chain = resolve(parsed.attrPath) ?? refuse(`There is no attribute ${parsed.attrPath}.`);
  const parts = chain.at(-1)?.subAttributes;
  if (parsed.op === 'pr') return { op: 'pr', chain };
  if (parsed.op === '[]') {
    return { op: '[]', chain, filter: resolved(parsed.valFilter, strings, (path) => chainIn(parts, path)) };
  }
  const { op, compValue } = parsed;
  // A complex attribute is compared by its `value`.
  const inner = parts ? [attributeNamed(parts, 'value') ?? refuse(`${parsed.attrPath} has no value to compare.`)] : [];
  const value = typeof compValue === 'string' ? (strings[Number(compValue)] as string) : compValue;
  return { op, chain: [...chain, ...inner], value };
}

export function parseFilter(text: string, resolve: Resolve): Filter {
  const { parsed, strings } = parseOutline(text);
  return resolved(parsed, strings, resolve);
}

function valuesAt(resource: Complex, chain: Attribute[]): unknown[] {
  let values: unknown[] = [resource];
  for (const { name } of chain) values = values.flatMap((value) => listOf((value as Complex)[name]));
  return values;
}

const TESTS: Record<Exclude<Comparison['op'], 'ne'>, (held: string, asked: string) => boolean> = {
  eq: (held, asked) => held === asked,
  co: (held, asked) => held.includes(asked),
  sw: (held, asked) => held.startsWith(asked),
  ew: (held, asked) => held.endsWith(asked),
  gt: (held, asked) => held > asked,
  ge: (held, asked) => held >= asked,
  lt: (held, asked) => held < asked,
  le: (held, asked) => held <= asked,
};

/** Each term of a filter folds the same few values, which costs far more than comparing them. */
const folded = new LRUCache<string, string>({ max: 1000, memoMethod: normalizeName });

function compare(resource: Complex, { op, chain, value }: Comparison): boolean {
  if (op === 'ne') return !compare(resource, { op: 'eq', chain, value });
  const values = valuesAt(resource, chain);
  if (value === null) return op === 'eq' && values.length === 0;
  const { type, caseExact } = chain.at(-1) as Attribute;
  if (type === 'boolean') return op === 'eq' && values.includes(booleanIn(value));
  const fold = (text: unknown): string => (caseExact ? String(text) : folded.memo(String(text)));
  return values.some((held) => TESTS[op](fold(held), fold(value)));
}

export function matches(resource: Complex, filter: Filter): boolean {
  switch (filter.op) {
    case 'and':
      return filter.filters.every((part) => matches(resource, part));
    case 'or':
      return filter.filters.some((part) => matches(resource, part));
    case 'not':
      return !matches(resource, filter.filter);
    case 'pr':
      return valuesAt(resource, filter.chain).length > 0;
    case '[]':
      return valuesAt(resource, filter.chain).some((item) => matches(item as Complex, filter.filter));
    default:
      return compare(resource, filter);
  }
}

/** A test of one attribute, with its whole path. A `pr` has no value. */
export interface Term {
  op: Comparison['op'] | 'pr';
  path: string;
  value: string;
}

export function termsIn(filter: Filter, above: Attribute[] = []): Term[] {
  if ('filters' in filter) return filter.filters.flatMap((part) => termsIn(part, above));
  if (filter.op === 'not') return termsIn(filter.filter, above);
  const chain = [...above, ...filter.chain];
  if (filter.op === '[]') return termsIn(filter.filter, chain);
  // A colon follows an extension's URN (RFC 7644, section 3.10).
  const path = chain
    .map(({ name }) => name)
    .reduce((start, name, index) => start + (index === 1 && start.includes(':') ? ':' : '.') + name);
  return [{ op: filter.op, path, value: filter.op === 'pr' ? '' : String(filter.value) }];
}

/** The `eq` tests on `paths` by which an index can find every match. Gives `undefined` if only a scan could. */
export function keysOf(filter: Filter, paths: string[], above: Attribute[] = []): Term[] | undefined {
  if (filter.op === '[]') return keysOf(filter.filter, paths, [...above, ...filter.chain]);
  if ('filters' in filter) {
    const ofEach = filter.filters.map((part) => keysOf(part, paths, above));
    if (filter.op === 'and') return ofEach.find((keys) => keys !== undefined);
    return ofEach.every((keys) => keys !== undefined) ? ofEach.flat() : undefined;
  }
  if (filter.op !== 'eq' || filter.value === null) return undefined;
  const terms = termsIn(filter, above);
  return terms.every(({ path }) => paths.includes(path)) ? terms : undefined;
}
