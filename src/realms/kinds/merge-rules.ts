/**
 * Shorthands for merge rules. When two sites write one field at once, the field's rule says which value is the safe one,
 * and that value wins. Each rule stands beside its kind.
 */
import type { Rules } from '../../store/records/register.js';

/** `null` is a write that cleared the field. */
export type MergeRule<Value> = Rules<Value | null>;

export const OPTIONAL = { optional: true } as const;

export function safeIf<Value>(isSafe: (value: Value | null) => boolean | undefined): MergeRule<Value> {
  return { rank: (value) => [isSafe(value) ? 1 : 0] };
}
