/** Which attributes a reply has (RFC 7644, section 3.9). */
import { isMap } from '../config/as-written.js';
import { type Attribute, chainOf, type ResourceType } from './schemas.js';
import type { Complex } from './values.js';

const ALWAYS = ['schemas', 'id'];

/** Keeps only what the paths name, or else all but that. */
function select(value: unknown, paths: string[][], keepsNamed: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => select(item, paths, keepsNamed));
  if (!isMap(value)) return value;
  const parts = Object.entries(value).flatMap(([name, part]) => {
    const below = paths.filter(([first]) => first === name).map((path) => path.slice(1));
    if (below.length === 0) return keepsNamed ? [] : [[name, part]];
    if (below.some((path) => path.length === 0)) return keepsNamed ? [[name, part]] : [];
    return [[name, select(part, below, keepsNamed)]];
  });
  return Object.fromEntries(parts);
}

export class Selection {
  readonly #keepsNamed: boolean;
  readonly #paths: string[][];

  constructor(type: ResourceType, query: URLSearchParams) {
    const asked = query.get('attributes');
    const texts = new Set((asked || query.get('excludedAttributes'))?.toLowerCase().split(','));
    const chains = [...texts].map((text) => chainOf(type, text.trim())).filter((chain) => chain !== undefined);
    const paths = chains.map((chain) => chain.map(({ name }) => name));
    this.#keepsNamed = Boolean(asked);
    this.#paths = asked
      ? [...paths, ...ALWAYS.map((name) => [name])]
      : paths.filter(([first]) => !ALWAYS.includes(first as string));
  }

  /** Whether the reply will have this attribute. Callers ask before a costly read, such as a group's members. */
  includes({ name }: Attribute): boolean {
    const named = this.#paths.filter(([first]) => first === name);
    return this.#keepsNamed ? named.length > 0 : named.every((path) => path.length > 1);
  }

  /** Whether `attributes` has this very path, as an attribute that is returned only on request needs. */
  names(...chain: Attribute[]): boolean {
    const wanted = chain.map(({ name }) => name).join('.');
    return this.#keepsNamed && this.#paths.some((path) => path.join('.') === wanted);
  }

  of(resource: Complex): Complex {
    return select(resource, this.#paths, this.#keepsNamed) as Complex;
  }
}
