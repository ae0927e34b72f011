/** Adds the nodes' reports up to one summary of the site. Pure, and the time is passed in. */
import { MAX_REPORT_INTERVAL } from '../config/timers.js';
import { timestamp } from '../config/values.js';
import { type BatteryState, latestOf } from '../link/battery.js';
import { type NamedSeries, type NodeReport, type Series, STEP, type TenantReport } from '../link/report.js';
import type { ShardStatus, SiteLinkStatus } from '../sites/status.js';
import type { FailingLane } from '../store/reports.js';
import type { BoardReading, Heard } from './board.js';
import { addSeries, emptySeries, stepAt, worstSeries } from './series.js';
import { sumTenants } from './tenant-history.js';
import type { NodeView } from './views.js';

/** A node counts as silent after this long, which allows for two lost reports. */
const SILENCE = 3 * MAX_REPORT_INTERVAL;

export interface SiteFacts {
  name: string | null;
  links: SiteLinkStatus[];
  shards: ShardStatus[];
  /** The database has joined other sites, of which this node's file says nothing. */
  lacksSites: boolean;
}

export const NO_SITES: SiteFacts = { name: null, links: [], shards: [], lacksSites: false };

/** All that the answering node has found out. */
export interface Findings extends BoardReading {
  now: number;
  own: NodeReport;
  site: SiteFacts;
}

/** The figures that can be split by realm. */
export interface Workload {
  total: Series;
  routes: NamedSeries[];
  consumers: NamedSeries[];
  tenants: TenantReport[];
  lanes: FailingLane[];
  upstreamsDown: NodeReport['upstreamsDown'];
}

export interface Fleet {
  nodes: NodeView[];
  /** The reports that are fresh enough to be believed. */
  live: NodeReport[];
  /** The name of each process that ended without a last report, and has been started again. */
  crashed: string[];
  battery: BatteryState;
}

function allHeard({ heard, own, now }: Findings): Heard[] {
  return [{ report: own, at: now }, ...heard.filter(({ report }) => report.id !== own.id)];
}

function isLive({ report, at }: Heard, now: number): boolean {
  return !report.hasStopped && now - at <= SILENCE;
}

function stateOf(heard: Heard, { now, listeningSince }: Findings): NodeView['state'] {
  if (!isLive(heard, now)) return now - listeningSince > SILENCE ? 'silent' : 'unknown';
  if (heard.report.unready.length === heard.report.roles.length) return 'not-ready';
  return heard.report.faults.length > 0 ? 'degraded' : 'ready';
}

function nodeView(heard: Heard, findings: Findings): NodeView {
  const { id, name, roles, version, faults, startedAt } = heard.report;
  const times = { startedAt: timestamp(startedAt), reportedAt: timestamp(heard.at) };
  return { id, name, roles, version, state: stateOf(heard, findings), faults, ...times };
}

/** A report may predate the last use of the switch. So its `on` counts only where the `auto` mode caused it. */
function batteryOf(live: NodeReport[], now: number): BatteryState {
  const { until, setAt } = latestOf(live.map(({ battery }) => battery));
  const isAutomatic = live.some(({ battery, at }) => battery.on && battery.mode === 'auto' && battery.until <= at);
  return { until, setAt, on: until > now || isAutomatic, mode: live.find(({ battery }) => battery.mode)?.battery.mode };
}

export function fleetOf(findings: Findings): Fleet {
  const all = allHeard(findings);
  const isReplaced = ({ report }: Heard): boolean =>
    all.some(
      ({ report: other }) => other.id !== report.id && other.name === report.name && other.startedAt > report.at,
    );
  const stopped = new Set(all.flatMap(({ report }) => report.stoppedUnheard));
  const running = all.filter(({ report }) => !report.hasStopped && !stopped.has(report.id));
  const current = running.filter((heard) => !isReplaced(heard));
  const live = current.filter((heard) => isLive(heard, findings.now)).map(({ report }) => report);
  return {
    nodes: current
      .map((heard) => nodeView(heard, findings))
      .sort((first, second) => first.name.localeCompare(second.name)),
    live,
    crashed: running.filter(isReplaced).map(({ report }) => report.name),
    battery: batteryOf(live, findings.now),
  };
}

/** How many steps ago a report's series end. A node's own clock counts only if it is nearly right. */
function ageOf({ report, at }: Heard, now: number): number {
  return stepAt(now) - stepAt(Math.abs(at - report.at) < STEP ? report.at : at);
}

function sumSeries(all: Heard[], part: 'routes' | 'consumers', now: number): NamedSeries[] {
  const sums = new Map<string, NamedSeries>();
  for (const heard of all) {
    for (const series of heard.report[part]) {
      const { name, realm } = series;
      const sum = sums.get(`${realm}\n${name}`) ?? { name, realm, ...emptySeries() };
      sums.set(`${realm}\n${name}`, sum);
      addSeries(sum, series, ageOf(heard, now));
    }
  }
  return worstSeries(sums.values(), sums.size);
}

/** A node's past traffic counts even if the node has gone since. Its queues and breakers do not. */
export function workloadOf(findings: Findings, { live }: Fleet): Workload {
  const all = allHeard(findings);
  const total = emptySeries();
  for (const heard of all) addSeries(total, heard.report.total, ageOf(heard, findings.now));
  return {
    total,
    routes: sumSeries(all, 'routes', findings.now),
    consumers: sumSeries(all, 'consumers', findings.now),
    tenants: sumTenants(live.flatMap(({ tenants }) => tenants)),
    lanes: findings.lanes,
    upstreamsDown: live.flatMap(({ upstreamsDown }) => upstreamsDown),
  };
}

/**
 * What a realm's admin may see. A route that several realms share belongs to none of them, and upstreams' addresses are
 * for operators only.
 */
export function workloadIn(realms: readonly string[], workload: Workload): Workload {
  const theirs = <Item extends { realm: string | null }>(items: Item[]): Item[] =>
    items.filter(({ realm }) => realm !== null && realms.includes(realm));
  const routes = theirs(workload.routes);
  const total = emptySeries();
  for (const route of routes) addSeries(total, route);
  const { consumers, tenants, lanes } = workload;
  return {
    total,
    routes,
    consumers: theirs(consumers),
    tenants: theirs(tenants),
    lanes: theirs(lanes),
    upstreamsDown: [],
  };
}
