import { isMap, withoutNulls } from '../config/as-written.js';

/** Keycloak takes a field that is `null` for one that was left out, at any depth, and some clients send every field. */
export function givenFields(sent: unknown): unknown {
  if (Array.isArray(sent)) return sent.map(givenFields);
  if (!isMap(sent)) return sent;
  return Object.fromEntries(Object.entries(withoutNulls(sent)).map(([key, value]) => [key, givenFields(value)]));
}
