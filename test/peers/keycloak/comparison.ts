/** Compares what Keycloak and Ballast answered to the same request, value by value. */
import { isDeepStrictEqual } from 'node:util';
import { DIFFERENCES, type Difference, type Mismatch, type Topic } from './differences.js';

function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function mismatches(path: string, keycloak: unknown, ballast: unknown): Mismatch[] {
  if (isMap(keycloak) && isMap(ballast)) {
    const keys = Object.keys({ ...keycloak, ...ballast });
    return keys.flatMap((key) => mismatches(`${path}.${key}`, keycloak[key], ballast[key]));
  }
  return isDeepStrictEqual(keycloak, ballast) ? [] : [{ path, keycloak, ballast }];
}

/** The comparisons of one test file. It remembers which rows of the table they have shown. */
export class Comparison {
  readonly #shown = new Set<Difference>();

  /** The mismatches that no row of the table explains. Their paths begin with `name`. */
  unexplained(name: string, keycloak: unknown, ballast: unknown): Mismatch[] {
    return mismatches(name, keycloak, ballast).filter((mismatch) => {
      const row = DIFFERENCES.find(({ explains }) => explains(mismatch));
      if (row) this.#shown.add(row);
      return !row;
    });
  }

  /** The rows of these topics that nothing has shown, and that may therefore be untrue. */
  notShown(...topics: Topic[]): string[] {
    return DIFFERENCES.filter((row) => topics.includes(row.topic) && !this.#shown.has(row)).map((row) => row.subject);
  }
}
