/** What the rules that raise alerts share. */

import { heaviest } from './series.js';
import type { Alert } from './views.js';

const MAX_ALERTS = 100;
const MAX_NAMED = 3;
/** Fewer failures in a minute are noise, whatever their share. */
const MIN_FAILURES = 3;
const WARNING_SHARE = 0.05;
const CRITICAL_SHARE = 0.5;
/** The order of alerts of one severity. Causes come before their effects. */
const ORDER: Alert['subject']['type'][] = ['shard', 'site', 'node', 'tenant', 'service', 'battery', 'jobs', 'errors'];

export type Verdict = Pick<Alert, 'severity' | 'code' | 'summary' | 'advice'>;

export function about(
  type: Alert['subject']['type'],
  name: string,
  verdict: Verdict,
  realm: string | null = null,
): Alert {
  return { ...verdict, subject: { type, name }, realm };
}

export function severityOf(failures: number, all: number): Alert['severity'] | undefined {
  if (failures < MIN_FAILURES || failures < all * WARNING_SHARE) return undefined;
  return failures < all * CRITICAL_SHARE ? 'warning' : 'critical';
}

/** The gravest first. Alerts of equal rank keep their order. */
export function ranked(alerts: Alert[]): Alert[] {
  return heaviest(alerts, MAX_ALERTS, ({ severity, subject }) => [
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
