/** The parts of a query that Keycloak's calls share. As there, a parameter that a call does not know is ignored. */

import { z } from 'zod';
import { DAY } from '../config/values.js';
import { flag, integer } from '../keycloak/read/export-values.js';

export const pagingQuery = z.object({ first: integer, max: integer, briefRepresentation: flag });

export type Paging = z.output<typeof pagingQuery>;

/** A day in UTC, or milliseconds since 1970. Gives the first millisecond, and the one after the last. */
export const period = z
  .string()
  .transform((text) => {
    if (/^\d{1,15}$/.test(text)) return { start: Number(text), end: Number(text) + 1 };
    const start = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : Number.NaN;
    return { start, end: start + DAY };
  })
  .refine(({ start }) => !Number.isNaN(start), 'must be a date such as 2030-01-31, or milliseconds since 1970');

/**
 * The part of a list that `first` and `max` ask for. Keycloak takes a negative number for none.
 *
 * @param usualMax Left out: the whole list.
 */
export function windowOf(
  { first = 0, max }: Paging,
  usualMax = Number.POSITIVE_INFINITY,
): [start: number, end: number] {
  const [start, count] = [Math.max(first, 0), max ?? usualMax];
  return [start, count < 0 ? Number.POSITIVE_INFINITY : start + count];
}

/** `q` is pairs such as `team:web "home town":"San José"`. */
export function pairsIn(q: string): [name: string, value: string][] {
  const pairs = q.matchAll(/\s*("(?:\\.|[^"\\])*"|(?!\s)(?:\\.|[^:\\])*):("(?:\\.|[^"\\])*"|(?:\\.|[^\s\\])*)/gsy);
  const plain = (text = ''): string => text.replace(/^"(.*)"$/s, '$1').replace(/\\(.)/gs, '$1');
  return [...pairs].map(([, name, value]) => [plain(name), plain(value)]);
}

/** For a search with `*` between its parts: whether the value starts with the first part, and has the others after it, in order. */
export function hasInOrder(value: string, [start = '', ...parts]: string[]): boolean {
  if (!value.startsWith(start)) return false;
  let position = start.length;
  for (const part of parts) {
    position = value.indexOf(part, position);
    if (position < 0) return false;
    position += part.length;
  }
  return true;
}
