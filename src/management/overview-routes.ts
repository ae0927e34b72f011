import { SECOND, timestamp } from '../config/values.js';
import { MOST, STEP, STEPS, type TenantReport } from '../link/report.js';
import { ranked } from '../overview/alert.js';
import { batteryReport } from '../overview/battery.js';
import type { Board } from '../overview/board.js';
import { stepAt } from '../overview/series.js';
import { siteAlerts } from '../overview/site-alerts.js';
import { type Workload, workloadIn } from '../overview/summary.js';
import type { Summary } from '../overview/survey.js';
import { type Alert, errorView, type NodeView, type Overview, overviewView, statusView } from '../overview/views.js';
import { workloadAlerts } from '../overview/workload-alerts.js';
import { Failure } from '../telemetry/errors.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

const BREAKER_STATES = ['closed', 'suspect', 'open'] as const;

function tenantView(tenant: TenantReport): Overview['tenants'][number] {
  const { realm, purpose, queued, inFlight, calls, failures } = tenant;
  const endpoints = tenant.endpoints.map(({ name, level }) => ({ name, breaker: BREAKER_STATES[level] ?? 'open' }));
  const breaker = BREAKER_STATES.find((state) => endpoints.some(({ breaker }) => breaker === state)) ?? 'closed';
  return { realm, purpose, queued, inFlight, calls, failures, breaker, endpoints };
}

function workloadView(workload: Workload, now: number): Pick<Overview, 'at' | 'traffic' | 'tenants'> {
  const { total, routes, consumers, tenants } = workload;
  return {
    at: timestamp(now),
    traffic: {
      from: timestamp((stepAt(now) + 1 - STEPS) * STEP),
      stepSeconds: STEP / SECOND,
      total,
      routes: routes.slice(0, MOST.series).map(({ name, ...series }) => ({ route: name, ...series })),
      consumers: consumers.slice(0, MOST.series).map(({ name, ...series }) => ({ consumer: name, ...series })),
    },
    tenants: tenants.slice(0, MOST.tenants).map(tenantView),
  };
}

function allAlerts({ findings, fleet, workload }: Summary): Alert[] {
  return ranked([...siteAlerts(findings, fleet), ...workloadAlerts(workload)]);
}

function wholeOverview(summary: Summary): Overview {
  const { findings, fleet, workload } = summary;
  return {
    site: findings.site.name,
    complete: findings.complete,
    troubles: allAlerts(summary),
    nodes: fleet.nodes,
    sites: findings.site.links.map(({ site, shard, state, inTouch, lagSeconds, backlog: { unmerged } }) => ({
      site,
      shard,
      state,
      inTouch,
      lagSeconds,
      unmerged,
    })),
    battery: batteryReport(fleet.battery),
    ...workloadView(workload, findings.now),
  };
}

/** The rules see only these realms' share, so no sentence of theirs can tell of another. */
function overviewIn(realms: readonly string[], { findings, workload }: Summary): Overview {
  const share = workloadIn(realms, workload);
  return {
    site: null,
    complete: findings.complete,
    troubles: ranked(workloadAlerts(share)),
    nodes: [],
    sites: [],
    battery: null,
    ...workloadView(share, findings.now),
  };
}

/** Every process serves this one. */
export function statusRoute(look: () => Promise<Summary>): Route {
  return route({
    method: 'GET',
    path: '/status',
    summary: 'Say what is wrong, with or without the database',
    access: 'emergency',
    reply: statusView,
    async handle() {
      const summary = await look();
      const { own, complete } = summary.findings;
      const { nodes } = summary.fleet;
      return {
        node: nodes.find(({ id }) => id === own.id) as NodeView,
        complete,
        troubles: allAlerts(summary),
        nodes,
      };
    },
  });
}

export function overviewRoutes(look: () => Promise<Summary>, board: Board): Route[] {
  return [
    route({
      method: 'GET',
      path: '/overview',
      summary: "Show the site's troubles, nodes, traffic, tenants and links",
      access: 'filtered',
      reply: overviewView,
      handle: async ({ caller }) =>
        caller.readsAll ? wholeOverview(await look()) : overviewIn(caller.adminOf, await look()),
    }),
    route({
      method: 'GET',
      path: '/errors',
      summary: 'List unexpected errors, grouped across nodes, the latest first',
      reply: listReply(errorView),
      async handle() {
        const groups = await board.errors();
        const items = groups.map((group) => ({
          ...group,
          firstAt: timestamp(group.firstAt),
          lastAt: timestamp(group.lastAt),
        }));
        return { items, next: null };
      },
    }),
    route({
      method: 'DELETE',
      path: '/errors/:fingerprint',
      summary: 'Dismiss an error, until it happens again',
      async handle({ params }) {
        if (!(await board.dismiss(params.fingerprint)))
          throw new Failure('not-found', 'unknown_error', 'There is no such error.');
      },
    }),
  ];
}
