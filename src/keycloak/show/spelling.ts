/** Shows a value as it was written, for as long as the setting that it became stays the same. */
import type { Spelling } from '../../config/resources/original.js';
import { digest } from '../../crypto/secret.js';

/** Two states of one setting must differ in it, and nothing more depends on it. */
const DIGEST_LENGTH = 12;

function digestOf(plain: unknown): string | undefined {
  return plain === undefined ? undefined : digest(JSON.stringify(plain)).slice(0, DIGEST_LENGTH);
}

/** @param plain What the settings alone show in its place. */
export function spelled<Value>(value: Value | undefined, plain: unknown): Spelling<Value> {
  const insteadOf = digestOf(plain);
  return { value: value ?? null, ...(insteadOf && { insteadOf }) };
}

export function stillHolds<Value>(spelling: Spelling<Value> | undefined, plain: unknown): spelling is Spelling<Value> {
  return spelling !== undefined && spelling.insteadOf === digestOf(plain);
}

export function withSpellings<Plain extends object>(plain: Plain, spellings: Record<string, Spelling> = {}): Plain {
  const all = new Map<string, unknown>(Object.entries(plain));
  for (const [key, spelling] of Object.entries(spellings)) {
    if (stillHolds(spelling, all.get(key))) all.set(key, spelling.value ?? undefined);
  }
  return Object.fromEntries([...all].filter(([, value]) => value !== undefined)) as Plain;
}
