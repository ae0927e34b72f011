/** What is wrong with tenants' servers, services and jobs. A realm's admin gets these too, of their own realms. */
import type { FailingLane } from '../store/reports.js';
import { about, severityOf, some, type Verdict } from './alert.js';
import { inLastMinute } from './series.js';
import type { Workload } from './summary.js';
import { judgeTenant } from './tenant-alerts.js';
import type { Alert } from './views.js';

function judgeRoute(route: string, { routes, upstreamsDown }: Workload): Verdict | undefined {
  const series = routes.find(({ name }) => name === route);
  const [errors, requests] = [inLastMinute(series?.errors ?? []), inLastMinute(series?.requests ?? [])];
  const failing = severityOf(errors, requests);
  const failed = `${errors} of ${requests} requests to ${route || 'the gateway itself'} failed in the last minute.`;
  const down = upstreamsDown.filter((upstream) => upstream.route === route);
  if (down.length > 0) {
    const isGone = down.some(({ isLast }) => isLast);
    const where = some(down.map(({ upstream }) => upstream));
    return {
      severity: isGone ? 'critical' : (failing ?? 'warning'),
      code: isGone ? 'service_down' : 'upstream_down',
      summary: `The service behind ${route} is down at ${where}.${errors > 0 ? ` ${failed}` : ''}`,
      advice: 'Check that the service runs, and that the gateways can reach it.',
    };
  }
  const advice = "Check the service. If the gateway refused them, its log gives each one's reason and fix.";
  return failing && { severity: failing, code: 'service_failing', summary: failed, advice };
}

function judgeLane({ realm, type, dead, retrying, overdue }: FailingLane): Verdict {
  const jobs = `Jobs of the type ${type}${realm && ` in ${realm}`}`;
  if (dead > 0) {
    const advice = 'Read the last error of the dead jobs, remove its cause, and retry them.';
    return {
      severity: 'warning',
      code: 'jobs_dead',
      summary: `${jobs} were given up: ${dead} in the last hour.`,
      advice,
    };
  }
  if (retrying > 0) {
    const advice = 'Read the last error of the retrying jobs. They go on by themselves once its cause is gone.';
    return { severity: 'warning', code: 'jobs_failing', summary: `${jobs} keep failing: ${retrying} so far.`, advice };
  }
  const advice = 'Check whether the server that they call is slow.';
  return {
    severity: 'warning',
    code: 'jobs_overdue',
    summary: `${jobs} are over 10 minutes late: ${overdue} wait.`,
    advice,
  };
}

export function workloadAlerts(workload: Workload): Alert[] {
  const { tenants, routes, upstreamsDown, lanes } = workload;
  const realms = new Map(routes.map(({ name, realm }) => [name, realm]));
  const routeNames = new Set([...realms.keys(), ...upstreamsDown.map(({ route }) => route)]);
  return [
    ...tenants.flatMap((tenant) => {
      const verdict = judgeTenant(tenant);
      return verdict ? about('tenant', tenant.realm, verdict, tenant.realm) : [];
    }),
    ...[...routeNames].flatMap((route) => {
      const verdict = judgeRoute(route, workload);
      return verdict ? about('service', route, verdict, realms.get(route)) : [];
    }),
    ...lanes.map((lane) => about('jobs', lane.type, judgeLane(lane), lane.realm || null)),
  ];
}
