/** Ways to say which mismatches a row explains. */
import { isDeepStrictEqual } from 'node:util';
import type { Difference } from '../differences.js';

export type Explains = Difference['explains'];

/** A mismatch whose path ends like this. Each side is a value, or a function that judges the value. */
export function at(end: string, keycloak: unknown, ballast: unknown): Explains {
  const fits = (expected: unknown, value: unknown): boolean =>
    typeof expected === 'function' ? expected(value) : isDeepStrictEqual(expected, value);
  return (found) => found.path.endsWith(end) && fits(keycloak, found.keycloak) && fits(ballast, found.ballast);
}

export function anyOf(...choices: Explains[]): Explains {
  return (mismatch) => choices.some((explains) => explains(mismatch));
}
