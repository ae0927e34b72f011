/** What the rules that find trouble share. */

import { heaviest } from './series.js';
import type { Trouble } from './views.js';

const MAX_TROUBLES = 100;
const MAX_NAMED = 3;
/** Fewer failures in a minute are noise, whatever their share. */
const MIN_FAILURES = 3;
const WARNING_SHARE = 0.05;
const CRITICAL_SHARE = 0.5;
/** Causes come before what they cause. */
const ORDER: Trouble['subject']['type'][] = ['shard', 'site', 'node', 'tenant', 'service', 'battery', 'jobs', 'errors'];

export type Verdict = Pick<Trouble, 'severity' | 'code' | 'summary' | 'advice'>;

export function about(
  type: Trouble['subject']['type'],
  name: string,
  verdict: Verdict,
  realm: string | null = null,
): Trouble {
  return { ...verdict, subject: { type, name }, realm };
}

export function severityOf(failures: number, all: number): Trouble['severity'] | undefined {
  if (failures < MIN_FAILURES || failures < all * WARNING_SHARE) return undefined;
  return failures < all * CRITICAL_SHARE ? 'warning' : 'critical';
}

/** Those that are alike keep their order. */
export function ranked(troubles: Trouble[]): Trouble[] {
  return heaviest(troubles, MAX_TROUBLES, ({ severity, subject }) => [
    Number(severity === 'critical'),
    -ORDER.indexOf(subject.type),
  ]);
}

/** "a, b, c and 4 more". */
export function some(names: string[]): string {
  const distinct = [...new Set(names)];
  const rest = distinct.length - MAX_NAMED;
  return distinct.slice(0, MAX_NAMED).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
