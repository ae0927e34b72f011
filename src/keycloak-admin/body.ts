import { isMap } from '../config/as-written.js';

/** Deep enough for a credential's data. A limit keeps a body of nested brackets from overflowing the stack. */
const MAX_DEPTH = 6;

/** Keycloak takes a field that is `null` for one that was left out, and some clients send every field. */
export function withoutNulls(sent: unknown): unknown {
  return withoutNullsDownTo(MAX_DEPTH, sent);
}

export function withoutNullsDownTo(maxDepth: number, sent: unknown): unknown {
  const strip = (value: unknown, depth: number): unknown => {
    if (depth === maxDepth) return value;
    if (Array.isArray(value)) return value.map((item) => strip(item, depth + 1));
    if (!isMap(value)) return value;
    const given = Object.entries(value).filter(([, item]) => item !== null);
    return Object.fromEntries(given.map(([key, item]) => [key, strip(item, depth + 1)]));
  };
  return strip(sent, 0);
}
