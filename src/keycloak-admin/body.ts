import { isMap } from '../config/as-written.js';

/** Keycloak takes a field that is `null` for one that was left out, and some clients send every field. */
export function withoutNulls(sent: unknown): unknown {
  if (Array.isArray(sent)) return sent.map(withoutNulls);
  if (!isMap(sent)) return sent;
  const given = Object.entries(sent).filter(([, value]) => value !== null);
  return Object.fromEntries(given.map(([key, value]) => [key, withoutNulls(value)]));
}
