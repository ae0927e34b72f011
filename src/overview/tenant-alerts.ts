/** What is wrong with a realm's own servers, and which of them matter most. */

import type { TenantReport } from '../link/report.js';
import { BREAKER_LEVELS } from '../outbound/breaker.js';
import type { FaultCode } from '../outbound/call-fault.js';
import { severityOf, some, type Verdict } from './alert.js';
import { heaviest } from './series.js';

const STALLED_SECONDS = 5;

const CHECK_SERVER = 'Ask the tenant to check its server. Other tenants are not affected.';
const OVERLOADED = 'Its server is too slow for the load. Ask the tenant to check it, or raise its maxConcurrent.';

/** The outcomes that are failures, each with what to do. */
export const FAULT_ADVICE: Record<FaultCode, string> = {
  dns: "Its host name does not resolve. Check the address in the realm's settings.",
  blocked: "The address guard refuses its address. Correct it, or add it to the realm's outbound.allow.",
  connect: `It takes no connections. ${CHECK_SERVER}`,
  tls: 'TLS fails. Check whether its certificate has expired or changed.',
  reset: `It closes connections without a reply. ${CHECK_SERVER}`,
  timeout: `It does not answer in time. ${CHECK_SERVER}`,
  bad_reply: `It answers with errors. ${CHECK_SERVER}`,
  bind: "It refuses Ballast's own credentials. Renew them in the realm's settings.",
  queue_full: OVERLOADED,
  queue_timeout: OVERLOADED,
  over_budget: 'The node has too many calls in flight. Raise its open-file limit, or add a node.',
  breaker_open: CHECK_SERVER,
};

function holdsUpLogins(purpose: string): boolean {
  return ['passwords', 'legacy', 'keycloak'].includes(purpose) || purpose.startsWith('provider:');
}

function serverOf({ realm, purpose }: TenantReport): string {
  return purpose === 'passwords' ? `The password server of ${realm}` : `The server of ${realm} for ${purpose}`;
}

export function judgeTenant(tenant: TenantReport): Verdict | undefined {
  const { purpose, endpoints, calls, failures, queued, inFlight, stalledSeconds } = tenant;
  const server = serverOf(tenant);
  const advice = FAULT_ADVICE[tenant.lastFault as FaultCode] ?? FAULT_ADVICE.breaker_open;
  const open = endpoints.filter(({ level }) => level === BREAKER_LEVELS.open).map(({ name }) => name);
  const failing = severityOf(failures, calls);
  const gravest = holdsUpLogins(purpose) ? 'critical' : 'warning';
  if (open.length > 0 && open.length === endpoints.length) {
    return { severity: gravest, code: 'tenant_down', summary: `${server} is down: its breaker is open.`, advice };
  }
  if (failing) {
    const summary = `${server} failed ${failures} of ${calls} calls in the last minute.`;
    return { severity: failing === 'critical' ? gravest : failing, code: 'tenant_failing', summary, advice };
  }
  if (stalledSeconds >= STALLED_SECONDS) {
    const summary = `${server} has answered nothing for ${stalledSeconds} s. Calls that wait: ${inFlight + queued}.`;
    return { severity: 'warning', code: 'tenant_stalled', summary, advice: FAULT_ADVICE.timeout };
  }
  if (queued > 0) {
    const summary = `${server} does not keep up. Calls in its queue: ${queued}.`;
    return { severity: 'warning', code: 'tenant_queueing', summary, advice: FAULT_ADVICE.queue_full };
  }
  // A quiet tenant has too few calls for a failure rate. Its alert must not disappear between one timeout and the next.
  if (failures > 0 && endpoints.every(({ level }) => level > 0)) {
    const summary = `${server} has not answered since a call to it failed.`;
    return { severity: 'warning', code: 'tenant_failing', summary, advice };
  }
  if (open.length === 0) return undefined;
  return { severity: 'warning', code: 'tenant_endpoint_down', summary: `${server} is down at ${some(open)}.`, advice };
}

/**
 * A failing password server ranks first. A realm has only one, and its many other servers must not crowd it out of the
 * list.
 */
export function worstTenants(tenants: Iterable<TenantReport>, limit: number): TenantReport[] {
  return heaviest(tenants, limit, (tenant) => {
    const { purpose, endpoints, failures, stalledSeconds, queued, inFlight, calls } = tenant;
    const verdict = judgeTenant(tenant);
    const gravity = [verdict && purpose === 'passwords', verdict?.severity === 'critical', verdict];
    const worstBreaker = Math.max(0, ...endpoints.map(({ level }) => level));
    return [
      ...gravity.map((holds) => (holds ? 1 : 0)),
      worstBreaker,
      failures,
      queued,
      stalledSeconds,
      inFlight,
      calls,
    ];
  });
}
