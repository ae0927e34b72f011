import { MINUTE, SECOND } from '../config/values.js';
import { MOST, type TenantReport } from '../link/report.js';
import type { CallOrigin, Destination } from '../outbound/destination.js';
import type { DestinationReading } from '../outbound/outbound.js';
import { heaviest, sum } from './series.js';
import { FAULT_ADVICE, worstTenants } from './tenant-alerts.js';

interface Past {
  caller: CallOrigin;
  recent: { at: number; calls: number; failures: number }[];
  lastFault: string | null;
  /** Since when calls have been in flight without any of them ending. */
  waitingSince: number | undefined;
}

function addTenants(first: TenantReport, second: TenantReport): TenantReport {
  const worstLast = [...first.endpoints, ...second.endpoints].sort((one, other) => one.level - other.level);
  const endpoints = new Map(worstLast.map((endpoint) => [endpoint.name, endpoint]));
  return {
    ...first,
    queued: first.queued + second.queued,
    inFlight: first.inFlight + second.inFlight,
    calls: first.calls + second.calls,
    failures: first.failures + second.failures,
    lastFault: (first.failures > 0 && first.lastFault) || second.lastFault || first.lastFault,
    stalledSeconds: Math.max(first.stalledSeconds, second.stalledSeconds),
    endpoints: [...endpoints.values()].slice(-MOST.endpoints),
  };
}

/** One for each realm and purpose, the worst first. */
export function sumTenants(tenants: TenantReport[]): TenantReport[] {
  const sums = new Map<string, TenantReport>();
  for (const tenant of tenants) {
    const key = `${tenant.realm}\n${tenant.purpose}`;
    const known = sums.get(key);
    sums.set(key, known ? addTenants(known, tenant) : tenant);
  }
  return worstTenants(sums.values(), sums.size);
}

function inFlightAt({ endpoints }: Destination): number {
  return sum(endpoints.map(({ inFlight }) => inFlight));
}

function addReading(past: Past, { destination, outcomes, hasEnded }: DestinationReading, now: number): void {
  const step = { at: now, calls: 0, failures: 0 };
  for (const [outcome, count] of outcomes) {
    step.calls += count;
    if (!Object.hasOwn(FAULT_ADVICE, outcome)) continue;
    step.failures += count;
    // An open breaker only repeats the fault that opened it.
    if (outcome !== 'breaker_open') past.lastFault = outcome;
  }
  past.recent = past.recent.filter(({ at }) => at > now - MINUTE);
  if (step.calls > 0) past.recent.push(step);
  if (hasEnded) past.waitingSince = undefined;
  past.waitingSince = inFlightAt(destination) > 0 ? (past.waitingSince ?? now) : undefined;
}

function reportOf(destination: Destination, past: Past, now: number): TenantReport {
  const { caller, recent, lastFault, waitingSince = now } = past;
  const endpoints = destination.endpoints.map(({ name, breaker }) => ({
    name: name.slice(0, MOST.characters),
    level: breaker.level,
  }));
  return {
    realm: caller.realm,
    purpose: caller.purpose,
    queued: destination.queued,
    inFlight: inFlightAt(destination),
    calls: sum(recent.map(({ calls }) => calls)),
    failures: sum(recent.map(({ failures }) => failures)),
    lastFault,
    stalledSeconds: Math.max(0, Math.round((now - waitingSince) / SECOND)),
    endpoints:
      endpoints.length > MOST.endpoints ? heaviest(endpoints, MOST.endpoints, ({ level }) => [level]) : endpoints,
  };
}

/** One process's calls to realms' own servers. A server that is closed or idle is forgotten, with its failures. */
export class TenantHistory {
  #pasts = new Map<Destination, Past>();

  add(readings: DestinationReading[], now: number): void {
    const before = this.#pasts;
    this.#pasts = new Map();
    for (const reading of readings) {
      const { caller, destination } = reading;
      const past = before.get(destination) ?? { caller, recent: [], lastFault: null, waitingSince: undefined };
      addReading(past, reading, now);
      this.#pasts.set(destination, past);
    }
  }

  report(now: number): TenantReport[] {
    const all = Array.from(this.#pasts, ([destination, past]) => reportOf(destination, past, now));
    return sumTenants(all).slice(0, MOST.tenants);
  }
}
