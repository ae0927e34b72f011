/** Lets a caller edit the reply of a `GET`, and send it back whole. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { isMap } from '../config/as-written.js';
import { badInput } from './input.js';

/** Takes out the keys that the reply has and `schema` does not. Throws if the body changes one of them. */
export function withoutReadOnly(body: unknown, shown: object, { shape }: Pick<z.ZodObject, 'shape'>): unknown {
  if (!isMap(body)) return body;
  const isReadOnly = (key: string): boolean => Object.hasOwn(shown, key) && !Object.hasOwn(shape, key);
  const changed = Object.keys(body).filter((key) => isReadOnly(key) && !isAsShown(body[key], Reflect.get(shown, key)));
  if (changed.length > 0) throw badInput(changed.map((key) => ({ path: [key], message: 'is read-only' })));
  return Object.fromEntries(Object.entries(body).filter(([key]) => !isReadOnly(key)));
}

/**
 * Takes out the keys that are sent as the reply shows them. They are then neither checked nor stored, so a value that an
 * import left is no fault, and a default stays a default. `enabled: false` always counts, since it outlasts a declaration.
 */
export function withoutUnchangedKeys(body: unknown, shown: object): unknown {
  if (!isMap(body)) return body;
  const counts = ([key, value]: [string, unknown]): boolean =>
    (key === 'enabled' && value === false) || !Object.hasOwn(shown, key) || !isAsShown(value, Reflect.get(shown, key));
  return Object.fromEntries(Object.entries(body).filter(counts));
}

/** Compares them as JSON, which has no `undefined`. */
export function isAsShown(sent: unknown, shown: unknown): boolean {
  return shown !== undefined && isDeepStrictEqual(sent, JSON.parse(JSON.stringify(shown)));
}
