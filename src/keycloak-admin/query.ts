/** The parts of a query that Keycloak's calls share. As there, a parameter that a call does not know is ignored. */

import { z } from 'zod';
import { flag, integer } from '../keycloak/read/export-values.js';

export const pagingQuery = z.object({ first: integer, max: integer, briefRepresentation: flag });

export type Paging = z.output<typeof pagingQuery>;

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
